//! The IR as text, for people and for snapshot tests. Nothing parses it.

use std::fmt::{self, Display, Formatter};

use super::{Access, Block, Edge, Exit, FuncId, Function, Inlinings, Module, Op, Position, Program, Value};
use crate::support::escape::printable;

/// The column at which a note starts.
const NOTE_COLUMN: usize = 64;

impl Display for Program {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        for (id, function) in self.functions() {
            writeln!(f, "{}", function.display(&self.module, id))?;
        }
        Ok(())
    }
}

/// What it takes to print each line's position, and how often each block runs, beside the code.
#[derive(Clone, Copy)]
pub struct Notes<'a> {
    pub inlinings: &'a Inlinings,
    pub frequency: &'a dyn Fn(Block) -> f32,
}

impl Function {
    pub fn display_inst(&self, module: &Module, inst: Value) -> String {
        Printer { module, function: self, notes: None }.inst(inst)
    }

    pub fn display<'a>(&'a self, module: &'a Module, id: FuncId) -> impl Display + 'a {
        fmt::from_fn(move |f| Printer { module, function: self, notes: None }.function(f, id))
    }

    pub fn display_with_notes<'a>(
        &'a self,
        module: &'a Module,
        id: FuncId,
        notes: Notes<'a>,
    ) -> impl Display {
        fmt::from_fn(move |f| Printer { module, function: self, notes: Some(notes) }.function(f, id))
    }
}

impl Inlinings {
    /// Such as `@0x4f in @0x72`, for an instruction at offset 0x4f that was inlined by the call at 0x72.
    pub fn describe(&self, position: Position) -> String {
        let offsets: Vec<String> =
            self.offsets(position).iter().map(|offset| format!("@{offset:#x}")).collect();
        offsets.join(" in ")
    }
}

struct Printer<'a> {
    module: &'a Module,
    function: &'a Function,
    notes: Option<Notes<'a>>,
}

impl Printer<'_> {
    fn function(&self, f: &mut Formatter, id: FuncId) -> fmt::Result {
        let heading = format!("function {}{}", printable(&self.module.name(id)), self.module.signature(id));
        self.line(f, &heading, |notes| {
            let position = notes.inlinings.describe(self.function.entry_position);
            match self.function.entry_count {
                Some(count) => format!("{position}, entries: {count}"),
                None => position,
            }
        })?;
        for block in self.function.blocks.keys() {
            self.block(f, block)?;
        }
        Ok(())
    }

    fn block(&self, f: &mut Formatter, block: Block) -> fmt::Result {
        let function = self.function;
        let data = &function.blocks[block];
        let params = function.params(block).iter().map(|&param| format!("{param}: {}", function.ty(param)));
        let label = format!("  {block}{}:", parenthesized(commas(params)));
        self.line(f, &label, |notes| format!("frequency {:.4}", (notes.frequency)(block)))?;
        for &inst in &data.insts {
            let text = format!("    {}", self.inst(inst));
            self.line(f, &text, |notes| notes.inlinings.describe(function.position(inst)))?;
        }
        let operands = self.values(function.operands(block));
        let edges = commas(data.edges.iter().map(|edge| self.edge(edge, &data.exit)));
        let exit = match &data.exit {
            Exit::Jump => format!("    jump {edges}"),
            Exit::Branch => format!("    branch {operands}, {edges}"),
            Exit::Switch(cases) => format!("    switch {operands}, {cases:?}, {edges}"),
            Exit::Return => format!("    return {operands}"),
            Exit::Unreachable => "    unreachable".to_string(),
        };
        self.line(f, exit.trim_end(), |notes| notes.inlinings.describe(data.exit_position))
    }

    /// Writes `text`, and after it the note, if notes are wanted and it has one.
    fn line(&self, f: &mut Formatter, text: &str, note: impl FnOnce(Notes) -> String) -> fmt::Result {
        let note = self.notes.map(note).unwrap_or_default();
        if note.is_empty() { writeln!(f, "{text}") } else { writeln!(f, "{text:NOTE_COLUMN$} ; {note}") }
    }

    fn inst(&self, inst: Value) -> String {
        let function = self.function;
        let result = match function.result_type(inst) {
            Some(ty) => format!("{inst}: {ty} = "),
            None if self.has_several_results(inst) || function.suffix(inst).is_some() => format!("{inst} = "),
            None => String::new(),
        };
        let line = format!("{result}{} {}", self.op(function.op(inst)), self.values(function.args(inst)));
        line.trim_end().to_string()
    }

    fn has_several_results(&self, inst: Value) -> bool {
        self.module
            .callee_signature(self.function.op(inst))
            .is_some_and(|signature| signature.results.len() > 1)
    }

    fn edge(&self, edge: &Edge, exit: &Exit) -> String {
        let text = format!("{}{}", edge.target, parenthesized(self.values(&self.function[edge.args])));
        match edge.weight {
            Some(weight) if *exit != Exit::Jump => format!("{text} [{weight}]"),
            _ => text,
        }
    }

    fn values(&self, values: &[Value]) -> String {
        commas(values.iter().map(|&value| match self.function.constant(value) {
            Some(constant) => constant.to_string(),
            None => value.to_string(),
        }))
    }

    fn op(&self, op: Op) -> String {
        let name = |func| printable(&self.module.name(func)).to_string();
        let access = |verb, Access { offset, memory, bytes, signed }| {
            format!("{verb}{}{} {memory}+{offset}", u32::from(bytes) * 8, if signed { "_s" } else { "" })
        };
        match op {
            Op::Param => "param".into(),
            Op::Const(_) => "const".into(),
            Op::Prim(prim) => prim.text().into(),
            Op::Select => "select".into(),
            Op::Wide(wide) => format!("wide {wide:?}").to_lowercase(),
            Op::MulHigh { signed } => format!("i64.mul_high_{}", if signed { 's' } else { 'u' }),
            Op::ExtractLane { shape, lane, signed } => {
                format!("{shape:?}.extract_lane{} {lane}", if signed { "_s" } else { "" }).to_lowercase()
            }
            Op::ReplaceLane { shape, lane } => format!("{shape:?}.replace_lane {lane}").to_lowercase(),
            Op::Shuffle => "i8x16.shuffle".into(),
            Op::Avx(avx) => avx.to_string(),
            Op::Load(load) => access("load", load),
            Op::Store(store) => access("store", store),
            Op::Atomic(atomic, Access { memory, offset, .. }) => {
                format!("{} {memory}+{offset}", atomic.text())
            }
            Op::Count(counter) => format!("count counter{counter}"),
            Op::Sample(counter) => format!("sample counter{counter}"),
            Op::Fence => "atomic.fence".into(),
            Op::MemorySize(memory) => format!("memory.size {memory}"),
            Op::MemoryGrow(memory) => format!("memory.grow {memory}"),
            Op::MemoryFill(memory) => format!("memory.fill {memory}"),
            Op::MemoryCopy { to, from } => format!("memory.copy {to} {from}"),
            Op::MemoryInit(memory, data) => format!("memory.init {memory} {data}"),
            Op::DataDrop(data) => format!("data.drop {data}"),
            Op::GlobalGet(global) => format!("global.get {global}"),
            Op::GlobalSet(global) => format!("global.set {global}"),
            Op::RefFunc(func) => format!("ref.func {}", name(func)),
            Op::RefIsNull => "ref.is_null".into(),
            Op::RefAsNonNull => "ref.as_non_null".into(),
            Op::Gc(gc) => gc.to_string(),
            Op::TableGet(table) => format!("table.get {table}"),
            Op::TableSet(table) => format!("table.set {table}"),
            Op::TableSize(table) => format!("table.size {table}"),
            Op::TableGrow(table) => format!("table.grow {table}"),
            Op::TableFill(table) => format!("table.fill {table}"),
            Op::TableCopy { to, from } => format!("table.copy {to} {from}"),
            Op::TableInit(table, elem) => format!("table.init {table} {elem}"),
            Op::ElemDrop(elem) => format!("elem.drop {elem}"),
            Op::Call(func) => format!("call {}", name(func)),
            Op::CallIndirect(table, ty) => format!("call_indirect {table} {ty}"),
            Op::CallRef(ty) => format!("call_ref {ty}"),
            Op::Result(position) => format!("result {position} of"),
            Op::Tail => "tail".into(),
            Op::Caught => "caught".into(),
            Op::Payload(tag, position) => format!("payload {position} of {tag}"),
            Op::Exception => "exception".into(),
            Op::Throw(tag) => format!("throw {tag}"),
            Op::ThrowRef => "throw_ref".into(),
        }
    }
}

fn commas(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

fn parenthesized(text: String) -> String {
    if text.is_empty() { text } else { format!("({text})") }
}
