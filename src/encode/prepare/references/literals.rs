//! References that code can name anywhere, at about the cost of reading a local.
//!
//! They become constants, so that the later stages write them where they are used, as they do numbers. Their bits
//! are then ones that no null and no `i31` has.

use crate::encode::context::Context;
use crate::ir::*;

#[derive(Clone, Copy)]
pub enum Literal {
    /// An immutable one.
    Global(GlobalId),
    Func(FuncId),
}

const TAG_BITS: u32 = 3;
const GLOBAL_TAG: u64 = 0b010;
const FUNC_TAG: u64 = 0b100;

impl Literal {
    pub fn of(constant: Const) -> Option<Literal> {
        if !constant.ty().is_reference() {
            return None;
        }
        let index = (constant.unsigned() >> TAG_BITS) as u32;
        match constant.unsigned() % (1 << TAG_BITS) {
            GLOBAL_TAG => Some(Literal::Global(GlobalId::from_u32(index))),
            FUNC_TAG => Some(Literal::Func(FuncId::from_u32(index))),
            _ => None,
        }
    }

    fn to_const(self, context: &Context) -> Const {
        let (ty, index, tag) = match self {
            Literal::Global(global) => (context.globals.all[global].ty, global.as_u32(), GLOBAL_TAG),
            Literal::Func(func) => {
                (Heap::Signature(context.module.funcs[func].ty).non_null().into(), func.as_u32(), FUNC_TAG)
            }
        };
        Const::new(ty, (u64::from(index) << TAG_BITS | tag).into())
    }
}

/// Replaces each instruction that yields a literal, and gives each `i31` its precise type.
pub fn introduce(context: &Context, function: &mut Function, substitution: &mut Substitution) {
    for value in function.values() {
        if let Some(constant) = as_constant(context, function, value) {
            substitution.replace(value, function.add_const(constant));
        }
    }
    for data in function.blocks.values_mut() {
        data.insts.retain(|&inst| !substitution.is_replaced(inst));
    }
}

fn as_constant(context: &Context, function: &Function, value: Value) -> Option<Const> {
    let literal = match function.op(value) {
        Op::Gc(Gc::Object(object)) => Literal::Global(context.globals.homes[object]?),
        Op::RefFunc(func) => Literal::Func(func),
        Op::GlobalGet(global)
            if function.ty(value).is_reference() && !context.globals.all[global].mutable =>
        {
            Literal::Global(global)
        }
        _ => {
            let constant = function.constant(value)?;
            constant.as_i31()?;
            let heap = if constant.ty() == Type::ExternRef { Heap::Extern } else { Heap::I31 };
            return Some(Const::new(heap.non_null().into(), constant.bits()));
        }
    };
    Some(literal.to_const(context))
}
