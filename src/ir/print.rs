//! The IR as text, for people and for snapshot tests. Nothing parses it.

use std::fmt::{self, Display, Formatter};

use super::{Access, Block, Edge, Exit, FuncId, Function, Module, Op, Program, Value};
use crate::support::escape::printable;

impl Display for Program {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        self.functions().try_for_each(|(id, function)| writeln!(f, "{}", function.display(&self.module, id)))
    }
}

impl Function {
    pub fn display_inst(&self, module: &Module, inst: Value) -> String {
        Printer { module, function: self }.inst(inst)
    }

    pub fn display<'a>(&'a self, module: &'a Module, id: FuncId) -> impl Display + 'a {
        fmt::from_fn(move |f| {
            writeln!(f, "function {}{}", printable(&module.name(id)), module.signature(id))?;
            self.blocks.keys().try_for_each(|block| Printer { module, function: self }.block(f, block))
        })
    }
}

struct Printer<'a> {
    module: &'a Module,
    function: &'a Function,
}

impl Printer<'_> {
    fn block(&self, f: &mut Formatter, block: Block) -> fmt::Result {
        let function = self.function;
        let data = &function.blocks[block];
        let params = function.params(block).iter().map(|&param| format!("{param}: {}", function.ty(param)));
        writeln!(f, "  {block}{}:", parenthesized(commas(params)))?;
        for &inst in &data.insts {
            writeln!(f, "    {}", self.inst(inst))?;
        }
        let operands = self.values(function.operands(block));
        let edges = commas(data.edges.iter().map(|edge| self.edge(edge)));
        let exit = match &data.exit {
            Exit::Jump => format!("jump {edges}"),
            Exit::Branch => format!("branch {operands}, {edges}"),
            Exit::Switch(cases) => format!("switch {operands}, {cases:?}, {edges}"),
            Exit::Return => format!("return {operands}"),
            Exit::Unreachable => "unreachable".to_string(),
        };
        writeln!(f, "    {}", exit.trim_end())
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

    fn edge(&self, edge: &Edge) -> String {
        let hint = if edge.unlikely { " unlikely" } else { "" };
        format!("{}{}{hint}", edge.target, parenthesized(self.values(&self.function[edge.args])))
    }

    fn values(&self, values: &[Value]) -> String {
        commas(values.iter().map(|&v| self.function.constant(v).map_or(v.to_string(), |c| c.to_string())))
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
            Op::Load(load) => access("load", load),
            Op::Store(store) => access("store", store),
            Op::Atomic(atomic, Access { memory, offset, .. }) => {
                format!("{} {memory}+{offset}", atomic.text())
            }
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
