//! Removes the functions and globals that the program cannot reach, and writes to globals that nothing
//! reads.
//!
//! A function in a table that no call of its type goes through keeps its slot, so that a call of another
//! type traps as before, and loses only its body. Imports all stay, since instantiation checks them.
//! Linear.

use cranelift_entity::{EntityRef, PrimaryMap};
use rayon::prelude::*;

use crate::analysis::{CMemory, CallGraph};
use crate::ir::*;
use crate::passes::{Context, Remark, edit};

pub fn run(program: &mut Program, context: &Context) {
    program.module.exports = program.live_exports().cloned().collect();
    let funcs = remove_functions(program, context);
    let globals = remove_globals(program);
    renumber_module(&mut program.module, &funcs, &globals);
    if funcs.keeps_all() && globals.keeps_all() {
        return;
    }
    program.transform_functions(|_, _, function| {
        let is_read = |op| !matches!(op, Op::GlobalSet(global) if !globals.keeps(global));
        if !function.ops().all(is_read) {
            edit::retain_insts(function, |function, inst| is_read(function.op(inst)));
            function.compact(Substitution::default());
        }
        for value in function.values() {
            let op = match function.op(value) {
                Op::Call(func) => Op::Call(funcs.of(func)),
                Op::RefFunc(func) => Op::RefFunc(funcs.of(func)),
                Op::GlobalGet(global) => Op::GlobalGet(globals.of(global)),
                Op::GlobalSet(global) => Op::GlobalSet(globals.of(global)),
                _ => continue,
            };
            function.set_op(value, op);
        }
    });
}

/// The new number of each entity that stays.
struct Numbering<Id>(Vec<Option<Id>>);

impl<Id: EntityRef> Numbering<Id> {
    /// Drops the entries of `map` that are not `kept`.
    fn retain<T>(map: &mut PrimaryMap<Id, T>, kept: &[bool]) -> Self {
        let old = std::mem::take(map);
        Numbering(old.into_iter().map(|(id, entry)| kept[id.index()].then(|| map.push(entry))).collect())
    }

    fn keeps_all(&self) -> bool {
        self.0.iter().all(Option::is_some)
    }

    fn keeps(&self, id: Id) -> bool {
        self.0[id.index()].is_some()
    }

    fn of(&self, id: Id) -> Id {
        self.0[id.index()].expect("whatever is still named stays")
    }
}

fn remove_functions(program: &mut Program, context: &Context) -> Numbering<FuncId> {
    let reachable = CallGraph::new(program).reachable();
    let module = &mut program.module;
    let mut kept: Vec<bool> =
        module.funcs.iter().map(|(id, func)| reachable[id.index()] || func.import.is_some()).collect();
    for elem in module.elems.values().filter(|elem| !matches!(elem.mode, SegmentMode::Declared)) {
        elem.items.iter().filter_map(Init::func).for_each(|func| kept[func.index()] = true);
    }
    let filling = module.tables.values().filter_map(|table| table.init.as_ref()?.func());
    filling.for_each(|func| kept[func.index()] = true);
    for elem in module.elems.values_mut() {
        elem.items.retain(|item| item.func().is_none_or(|func| kept[func.index()]));
    }
    for (id, body) in program.bodies.iter_mut() {
        if let Some(function) = body
            && !reachable[id.index()]
        {
            context.note(module, id, || Remark::Removed);
            edit::replace_by_trap(function, module.signature(id));
        }
    }
    Numbering::retain(&mut program.bodies, &kept);
    Numbering::retain(&mut module.funcs, &kept)
}

fn remove_globals(program: &mut Program) -> Numbering<GlobalId> {
    // Constant expressions read only imports, which come first and so keep their numbers.
    let globals = program.module.globals.values();
    let mut kept: Vec<bool> =
        globals.map(|global| matches!(global.source, GlobalSource::Import(_))).collect();
    // The stack pointer may be known only by being first.
    let stack_pointer = CMemory::stack_pointer(&program.module).filter(|_| program.promises.c_memory);
    stack_pointer.into_iter().for_each(|global| kept[global.index()] = true);
    for export in &program.module.exports {
        if let Entity::Global(global) = export.entity {
            kept[global.index()] = true;
        }
    }
    let read = program.par_functions().flat_map_iter(|(_, function)| {
        function.ops().filter_map(|op| match op {
            Op::GlobalGet(global) => Some(global),
            _ => None,
        })
    });
    read.collect::<Vec<_>>().into_iter().for_each(|global| kept[global.index()] = true);
    Numbering::retain(&mut program.module.globals, &kept)
}

fn renumber_module(module: &mut Module, funcs: &Numbering<FuncId>, globals: &Numbering<GlobalId>) {
    module.start = module.start.map(|start| funcs.of(start));
    for export in &mut module.exports {
        match &mut export.entity {
            Entity::Func(func) => *func = funcs.of(*func),
            Entity::Global(global) => *global = globals.of(*global),
            Entity::Table(_) | Entity::Memory(_) | Entity::Tag(_) => {}
        }
    }
    let inits = module.globals.values_mut().filter_map(|global| match &mut global.source {
        GlobalSource::Init(init) => Some(init),
        GlobalSource::Import(_) => None,
    });
    let inits = inits.chain(module.tables.values_mut().filter_map(|table| table.init.as_mut()));
    for init in inits.chain(module.elems.values_mut().flat_map(|elem| &mut elem.items)) {
        if let Init::Func(func) = init {
            *func = funcs.of(*func);
        }
    }
}
