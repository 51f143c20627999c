//! Computes what a load would yield from the bytes of a scalar.

use smallvec::SmallVec;

use crate::ir::*;

/// What a load of a `ty` yields from `shift` bytes into `value`. `link` gets each new instruction in turn.
pub fn extract(
    function: &mut Function,
    mut value: Value,
    shift: u32,
    access: Access,
    ty: Type,
    mut link: impl FnMut(Value),
) -> Value {
    let from = function.ty(value);
    let mut apply = |prim: Prim, constant: Option<i64>| {
        let mut args = SmallVec::<[Value; 2]>::from_slice(&[value]);
        if let Some(constant) = constant {
            args.push(function.add_int(prim.shape().ty(), constant));
        }
        value = function.add_inst(Op::Prim(prim), &args, Some(prim.result().ty()));
        link(value);
    };
    match from {
        Type::F32 => apply(Prim::I32ReinterpretF32, None),
        Type::F64 => apply(Prim::I64ReinterpretF64, None),
        _ => {}
    }
    let is_wide = from.bits() == 64;
    if shift > 0 {
        apply(if is_wide { Prim::I64ShrU } else { Prim::I32ShrU }, Some((shift * 8).into()));
    }
    if is_wide && access.bytes < 8 {
        apply(Prim::I32WrapI64, None);
    }
    if access.bytes < 4 {
        // Shifts do for sign extension, whose own operators the input may not have had.
        let unused = 32 - i64::from(access.bytes) * 8;
        apply(Prim::I32Shl, Some(unused));
        apply(if access.signed { Prim::I32ShrS } else { Prim::I32ShrU }, Some(unused));
    }
    match ty {
        Type::I64 if access.bytes < 8 && access.signed => apply(Prim::I64ExtendI32S, None),
        Type::I64 if access.bytes < 8 => apply(Prim::I64ExtendI32U, None),
        Type::F32 => apply(Prim::F32ReinterpretI32, None),
        Type::F64 => apply(Prim::F64ReinterpretI64, None),
        _ => {}
    }
    value
}
