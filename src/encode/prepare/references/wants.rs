//! The types that validation asks of operands.

use crate::ir::*;

/// What `op` wants of its first operands, of which it has `count`, if it is to yield a `result`. Any that the list
/// leaves out is no reference, or may be any of its hierarchy.
pub fn operand_types(module: &Module, op: Op, result: Option<Type>, count: usize) -> Vec<Type> {
    let result = || result.expect("the operation yields a reference");
    let element = |table: TableId| module.tables[table].element;
    let converted = |top: Heap| Reference { heap: top, nullable: !result().excludes_null() }.into();
    match op {
        Op::Call(func) => module.signature(func).params.clone(),
        Op::CallIndirect(_, ty) => module.types.signature(ty).params.clone(),
        Op::CallRef(ty) => {
            let mut types = module.types.signature(ty).params.clone();
            types.push(Heap::Signature(ty).or_null().into());
            types
        }
        Op::Throw(tag) => module.payload(tag).to_vec(),
        Op::GlobalSet(global) => vec![module.globals[global].ty],
        Op::TableSet(table) | Op::TableFill(table) => vec![module.tables[table].limits.index, element(table)],
        Op::TableGrow(table) => vec![element(table)],
        Op::Select => vec![result(); 2],
        Op::RefAsNonNull => vec![result().with_null()],
        Op::Gc(Gc::Cast(cast)) if only_excludes_null(cast) => vec![result().with_null()],
        Op::Gc(Gc::AnyFromExtern) => vec![converted(Heap::Extern)],
        Op::Gc(Gc::ExternFromAny) => vec![converted(Heap::Any)],
        Op::Gc(gc) => gc.operand_types(&module.types, count),
        _ => vec![],
    }
}

/// Whether `cast` is written as a `ref.as_non_null`, which keeps the heap of its operand. Unlike an
/// [`Op::RefAsNonNull`] it is known not to trap.
pub fn only_excludes_null(cast: Cast) -> bool {
    !cast.may_fail() && cast.to() == cast.to().heap.top().non_null()
}

/// Where some operands are, and the types that are wanted of them.
pub struct Wants {
    pub operands: List,
    pub types: Vec<Type>,
}

impl Wants {
    pub fn of_inst(module: &Module, function: &Function, inst: Value) -> Wants {
        let (op, operands) = (function.op(inst), function.arg_list(inst));
        let is_reference = |&arg: &Value| function.result_type(arg).is_some_and(Type::is_reference);
        // The operand of a suffix stands for the call, and not for its result.
        if op.is_call_suffix() || !function[operands].iter().any(is_reference) {
            return Wants { operands, types: vec![] };
        }
        let mut types = operand_types(module, op, function.result_type(inst), operands.len());
        types.extend(function[operands][types.len()..].iter().map(|&arg| function.ty(arg).top()));
        Wants { operands, types }
    }

    /// Those of the exit of `block`, apart from its edges.
    pub fn of_exit(signature: &Signature, function: &Function, block: Block) -> Wants {
        let data = &function.blocks[block];
        // A tail call hands over its results itself. A call with handlers does not.
        let suffix = function.final_suffix(block).map(|suffix| function.op(suffix));
        let returns = data.exit == Exit::Return && suffix != Some(Op::Tail);
        Wants { operands: data.operands, types: if returns { signature.results.clone() } else { vec![] } }
    }

    pub fn of_edge(function: &Function, edge: Edge) -> Wants {
        let types = function.params(edge.target).iter().map(|&param| function.ty(param)).collect();
        Wants { operands: edge.args, types }
    }

    /// Each operand that is a reference, with its type.
    pub fn references(self, function: &Function) -> impl Iterator<Item = (Value, Reference)> {
        let pairs = function[self.operands].iter().zip(self.types);
        pairs.filter_map(|(&operand, ty)| Some((operand, ty.as_reference()?)))
    }
}
