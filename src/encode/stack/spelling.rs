//! Instruction selection: the shortest spelling of one IR instruction as stack code.

use smallvec::{SmallVec, smallvec};
use wasmparser::WasmFeatures;

use super::instr::Instr;
use crate::ir::{Access, Const, Family, Function, Module, Op, Prim, Type, Value};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Operand {
    Value(Value),
    Const(Const),
}

impl Operand {
    pub fn of(function: &Function, value: Value) -> Operand {
        function.constant(value).map_or(Operand::Value(value), Operand::Const)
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
    /// Exchanges two operands, if an instruction exists that takes them the other way round.
    pub fn swap_operands(&mut self) {
        if let [Instr::Op { op: Op::Prim(prim), .. }] = self.code[..]
            && let Some(swapped) = prim.family().swapped().and_then(|family| Prim::find(family, prim.shape()))
        {
            self.code[0] = Instr::prim(swapped);
            self.operands.swap(0, 1);
        }
    }
}

pub fn select(module: &Module, function: &Function, features: WasmFeatures, inst: Value) -> Selection {
    let args = function.args(inst);
    let mut operands: SmallVec<_> = args.iter().map(|&arg| Operand::of(function, arg)).collect();
    let (mut op, mut ty) = (function.op(inst), function.result_type(inst));
    if let Op::Store(_) = op {
        ty = Some(function.ty(args[1]));
    }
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
                (*access, *address) = (Access { offset, ..*access }, Const::zero(address.ty()));
            }
        }
        _ => {}
    }
    let pushes = result_count(module, function, inst) as u16;
    Selection { code: smallvec![Instr::Op { op, ty, pops: operands.len() as u16, pushes }], operands }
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
fn with_constant(prim: Prim, left: Operand, right: Const) -> Selection {
    use Family::*;
    let (ty, value) = (right.ty(), right.signed());
    let is_zero = Instr::IsZero(ty);
    let alternative = match (prim.family(), value) {
        (Eq, 0) => return Selection { operands: smallvec![left], code: smallvec![is_zero] },
        (Ne, 0) => {
            return Selection {
                operands: smallvec![left],
                code: smallvec![is_zero, Instr::IsZero(Type::I32)],
            };
        }
        (Add, _) => Some((Sub, value.wrapping_neg())),
        (Sub, _) => Some((Add, value.wrapping_neg())),
        // A step toward zero wraps neither as signed nor as unsigned.
        (LtS, 1..) => Some((LeS, value - 1)),
        (LtU, 1..) => Some((LeU, value - 1)),
        (GeS, 1..) => Some((GtS, value - 1)),
        (GeU, 1..) => Some((GtU, value - 1)),
        (GtS, ..-1) => Some((GeS, value + 1)),
        (GtU, ..-1) => Some((GeU, value + 1)),
        (LeS, ..-1) => Some((LtS, value + 1)),
        (LeU, ..-1) => Some((LtU, value + 1)),
        _ => None,
    };
    let (prim, right) = alternative
        .and_then(|(family, other)| Some((Prim::find(family, prim.shape())?, Const::int(ty, other))))
        .filter(|(_, other)| leb_len(other.signed()) < leb_len(value))
        .unwrap_or((prim, right));
    Selection { operands: smallvec![left, Operand::Const(right)], code: smallvec![Instr::prim(prim)] }
}

fn leb_len(value: i64) -> u32 {
    (65 - (value ^ (value >> 63)).leading_zeros()).div_ceil(7)
}
