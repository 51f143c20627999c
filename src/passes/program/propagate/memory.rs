//! Memory, as constant propagation sees it: a load from a constant address yields the initial bytes, until
//! something that may write them turns out to be reachable.
//!
//! In `if (limit != 1.5) report()`, the import `report` could write `limit`, but only after it has been
//! called. So it never is, and the load is a constant in whichever function it stands.

use rustc_hash::FxHashMap;

use super::Task;
use crate::analysis::{
    CallGraph, Callee, Cfg, ConstantBytes, Fact, InitialState, Ranges, Touched, import_effects,
};
use crate::ir::*;

/// An instruction that the solver has reached, with what it knows of the operands.
#[derive(Clone, Copy)]
pub struct Reached<'a> {
    pub func: FuncId,
    pub function: &'a Function,
    pub inst: Value,
    pub args: &'a [Fact],
}

/// The least and the greatest that an integer can be, read as unsigned.
struct Bounds {
    min: u64,
    max: u64,
}

pub struct Memories<'a> {
    program: &'a Program,
    graph: &'a CallGraph,
    initial: &'a InitialState<'a>,
    bytes: ConstantBytes<'a, Task>,
    /// The memories that the outside could write, until it has had the chance.
    exported: Vec<MemoryId>,
    /// Whether a call of an unknown function may leave the module for other code than WASI's.
    has_foreign_code: bool,
    /// Only for the functions that have written at an address that varies.
    ranges: FxHashMap<FuncId, Ranges>,
    /// The loads whose constants have proved wrong.
    pub stale: Vec<Task>,
}

impl<'a> Memories<'a> {
    pub fn new(program: &'a Program, graph: &'a CallGraph, initial: &'a InitialState) -> Self {
        let mut exported = vec![];
        for export in program.live_exports() {
            if let Entity::Memory(memory) = export.entity {
                exported.push(memory);
            }
        }
        let mut memories = Memories {
            program,
            graph,
            initial,
            bytes: ConstantBytes::new(&program.module, initial),
            exported,
            has_foreign_code: !import_effects::is_the_host(program),
            ranges: FxHashMap::default(),
            stale: vec![],
        };
        if let World::Open = program.world {
            memories.let_the_outside_write();
        }
        // Only direct calls of imports are followed.
        for func in program.module.imports.iter().filter_map(|import| import.entity.func()) {
            if graph.is_exposed(func) {
                memories.call_import(func, None);
            }
        }
        memories
    }

    /// Whether any byte is still constant. Once none is, no access matters.
    pub fn has_constants(&self) -> bool {
        self.bytes.has_any()
    }

    /// Notes what an instruction may write, and returns the constant that it loads, if any. `reader` becomes
    /// stale if that changes.
    pub fn evaluate(&mut self, reached: Reached, reader: Option<Task>) -> Option<Const> {
        let module = &self.program.module;
        let op = reached.function.op(reached.inst);
        if let Some(node) = self.graph.called_by(op) {
            match self.graph.nodes()[node] {
                Callee::Func(func) if module.funcs[func].import.is_some() => {
                    self.call_import(func, Some(reached))
                }
                Callee::Unknown if self.has_foreign_code => self.let_the_outside_write(),
                _ => {}
            }
            return None;
        }
        if let Some(touched) = Touched::written_by(module, op) {
            self.write(reached, touched);
            return None;
        }
        let (Some(Touched::Access(access)), &[Fact::Const(address)]) =
            (Touched::read_by(module, op), reached.args)
        else {
            return None;
        };
        self.bytes.load(at_address(access, address), reached.function.ty(reached.inst), reader)
    }

    fn write(&mut self, reached: Reached, touched: Touched) {
        match touched {
            Touched::Access(access) if self.stores_initial_bytes(access, reached.args) => {}
            Touched::Access(access) => {
                let address = self.bounds(reached, 0);
                let start = address.min.saturating_add(access.offset);
                let end = address.max.saturating_add(access.offset).saturating_add(access.bytes.into());
                self.bytes.write(access.memory, start..end, &mut self.stale);
            }
            Touched::Bulk { memory, address, length } => {
                let address = self.bounds(reached, address);
                let end = address.max.saturating_add(self.bounds(reached, length).max);
                self.bytes.write(memory, address.min..end, &mut self.stale);
            }
            Touched::Anywhere => self.write_in_every_memory(0, u64::MAX),
        }
    }

    fn stores_initial_bytes(&self, access: Access, args: &[Fact]) -> bool {
        let &[Fact::Const(address), Fact::Const(value)] = args else { return false };
        self.initial.load(at_address(access, address), value.ty())
            == Some(access.extend(value.bits(), value.ty()))
    }

    /// Notes what the import `func` may write when `call`, or else any call, reaches it.
    fn call_import(&mut self, func: FuncId, call: Option<Reached>) {
        if self.program.is_readonly_import(func) {
            return;
        }
        if !import_effects::provides(self.program, func) {
            self.let_the_outside_write();
            return;
        }
        let module = &self.program.module;
        let written = import_effects::writes(module, func);
        for memory in written.whole_memories().members(module) {
            self.bytes.write(memory, 0..u64::MAX, &mut self.stale);
        }
        for area in written.areas() {
            if let (Some(call), Some(param)) = (call, area.param) {
                let pointer = self.bounds(call, param as usize);
                self.write_in_every_memory(
                    pointer.min + area.offsets.min(),
                    pointer.max + area.offsets.max() + 1,
                );
            } else {
                self.write_in_every_memory(0, u64::MAX);
            }
        }
    }

    fn let_the_outside_write(&mut self) {
        for memory in self.exported.drain(..) {
            self.bytes.write(memory, 0..u64::MAX, &mut self.stale);
        }
    }

    fn write_in_every_memory(&mut self, start: u64, end: u64) {
        for memory in self.program.module.memories.keys() {
            self.bytes.write(memory, start..end, &mut self.stale);
        }
    }

    /// The bounds of the operand at `position`.
    fn bounds(&mut self, reached: Reached, position: usize) -> Bounds {
        let Reached { func, function, inst, args } = reached;
        if let Fact::Const(constant) = args[position] {
            return Bounds { min: constant.unsigned(), max: constant.unsigned() };
        }
        let ranges = self.ranges.entry(func).or_insert_with(|| Ranges::new(function, &Cfg::new(function)));
        let range = ranges[function.args(inst)[position]];
        Bounds { min: range.min(), max: range.max() }
    }
}

/// `access` with the address folded into its offset.
fn at_address(access: Access, address: Const) -> Access {
    Access { offset: address.unsigned().saturating_add(access.offset), ..access }
}
