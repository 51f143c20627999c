//! Instruction selection: the shortest spelling of one IR instruction as stack code.

use smallvec::{SmallVec, smallvec};
use wasmparser::WasmFeatures;

use super::instr::Instr;
use crate::encode::prepare::references::only_excludes_null;
use crate::ir::{Const, Family, Function, Gc, Module, Op, Position, Prim, Type, Value};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Operand {
    Value(Value),
    Const(Const),
}

impl Operand {
    pub fn of(function: &Function, value: Value) -> Operand {
        match function.constant(value) {
            Some(constant) => Operand::Const(constant),
            None => Operand::Value(value),
        }
    }

    /// Whether it is what a local or a field starts as.
    pub fn is_zero(&self) -> bool {
        matches!(self, Operand::Const(constant) if constant.bits() == 0)
    }

    pub fn push(self) -> Instr<Value> {
        match self {
            Operand::Value(value) => Instr::Get(value),
            Operand::Const(constant) => Instr::Const(constant),
        }
    }
}

/// Code that expects its operands on the stack. They include every argument that is not a constant.
pub struct Selection {
    pub operands: SmallVec<[Operand; 4]>,
    pub code: SmallVec<[Instr<Value>; 2]>,
}

impl Selection {
    pub fn set_position(&mut self, new: Position) {
        for instr in &mut self.code {
            if let Instr::Op { position, .. } = instr {
                *position = new;
            }
        }
    }

    /// Exchanges two operands, if an instruction exists that takes them the other way round.
    pub fn swap_operands(&mut self) {
        if let [instr] = self.code[..]
            && let Some(swapped) = instr.swapped()
        {
            self.code[0] = swapped;
            self.operands.swap(0, 1);
        }
    }
}

pub fn select(module: &Module, function: &Function, features: WasmFeatures, inst: Value) -> Selection {
    let args = function.args(inst);
    let mut operands: SmallVec<_> = args.iter().map(|&arg| Operand::of(function, arg)).collect();
    let mut op = function.op(inst);
    let ty = if let Op::Store(_) = op { Some(function.ty(args[1])) } else { function.result_type(inst) };
    match (&mut op, &mut operands[..]) {
        (&mut Op::Prim(prim), [_]) if !features.sign_extension() => {
            if let Some(code) = extension_by_shifts(prim) {
                return Selection { operands, code };
            }
        }
        (&mut Op::Prim(prim), &mut [left, Operand::Const(right)]) if right.ty().is_integer() => {
            return with_constant(prim, left, right);
        }
        (Op::Shuffle, &mut [a, b, Operand::Const(lanes)]) => {
            return Selection { operands: smallvec![a, b], code: smallvec![Instr::Shuffle(lanes)] };
        }
        (Op::Load(access) | Op::Store(access), [Operand::Const(address), ..]) => {
            // An offset is unsigned, so it is never longer than the same number as a constant.
            let offset = access.offset.saturating_add(address.unsigned());
            if u32::try_from(offset).is_ok() {
                access.offset = offset;
                *address = Const::zero(address.ty());
            }
        }
        (Op::Gc(Gc::StructNew(_)), fields) if fields.iter().all(Operand::is_zero) => operands.clear(),
        (Op::Gc(Gc::ArrayNew(_)), [element, _]) if element.is_zero() => {
            operands.remove(0);
        }
        (&mut Op::Gc(Gc::Cast(cast)), _) if only_excludes_null(cast) => op = Op::RefAsNonNull,
        _ => {}
    }
    let pushes = result_count(module, function, inst) as u16;
    Selection {
        code: smallvec![Instr::Op {
            op,
            ty,
            pops: operands.len() as u32,
            pushes,
            position: Position::UNKNOWN
        }],
        operands,
    }
}

pub fn result_count(module: &Module, function: &Function, inst: Value) -> usize {
    match function.op(inst) {
        Op::Wide(_) => 2,
        op if let Some(signature) = module.callee_signature(op) => signature.results.len(),
        _ => function.result_type(inst).is_some().into(),
    }
}

/// `extend8_s x` => `(x << 24) >>s 24`
fn extension_by_shifts(prim: Prim) -> Option<SmallVec<[Instr<Value>; 2]>> {
    let bits = match prim.family() {
        Family::Extend8S => 8,
        Family::Extend16S => 16,
        Family::Extend32S => 32,
        _ => return None,
    };
    let ty = prim.shape().ty();
    let count = Instr::Const(Const::int(ty, (ty.bits() - bits).into()));
    let shift = |family| Prim::find(family, prim.shape()).map(Instr::prim);
    Some(smallvec![count, shift(Family::Shl)?, count, shift(Family::ShrS)?])
}

/// `x == 0` => `eqz x`, `x + 64` => `x - -64`, `x < 64` => `x <= 63`
fn with_constant(mut prim: Prim, left: Operand, mut right: Const) -> Selection {
    let is_zero = Instr::IsZero(right.ty());
    match (prim.family(), right.signed()) {
        (Family::Eq, 0) => return Selection { operands: smallvec![left], code: smallvec![is_zero] },
        (Family::Ne, 0) => {
            return Selection {
                operands: smallvec![left],
                code: smallvec![is_zero, Instr::IsZero(Type::I32)],
            };
        }
        _ => {}
    }
    if let Some((other_prim, other_right)) = equivalent(prim, right)
        && leb_len(other_right.signed()) < leb_len(right.signed())
    {
        prim = other_prim;
        right = other_right;
    }
    Selection { operands: smallvec![left, Operand::Const(right)], code: smallvec![Instr::prim(prim)] }
}

/// Another operator and right operand that give the same result as these, for any left operand.
fn equivalent(prim: Prim, right: Const) -> Option<(Prim, Const)> {
    use Family::*;
    let value = right.signed();
    let (family, other) = match (prim.family(), value) {
        (Add, _) => (Sub, value.wrapping_neg()),
        (Sub, _) => (Add, value.wrapping_neg()),
        // A step toward zero wraps neither as signed nor as unsigned.
        (LtS, 1..) => (LeS, value - 1),
        (LtU, 1..) => (LeU, value - 1),
        (GeS, 1..) => (GtS, value - 1),
        (GeU, 1..) => (GtU, value - 1),
        (GtS, ..-1) => (GeS, value + 1),
        (GtU, ..-1) => (GeU, value + 1),
        (LeS, ..-1) => (LtS, value + 1),
        (LeU, ..-1) => (LtU, value + 1),
        _ => return None,
    };
    Some((Prim::find(family, prim.shape())?, Const::int(right.ty(), other)))
}

/// How many bytes `value` takes as a signed LEB128.
pub fn leb_len(value: i64) -> u32 {
    let magnitude = if value < 0 { !value } else { value };
    let bits_with_sign = i64::BITS - magnitude.leading_zeros() + 1;
    bits_with_sign.div_ceil(7)
}
