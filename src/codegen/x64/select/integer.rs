//! Scalar integer arithmetic, apart from division.

use super::draft::{Source, op, tied};
use super::{Selector, size_of_type};
use crate::codegen::machine::asm::opcodes::*;
use crate::codegen::machine::asm::{Class, Mem};
use crate::codegen::mir::{Field, VReg};
use crate::ir::{Family, Prim, Value};

pub fn alu(family: Family) -> Option<Alu> {
    Some(match family {
        Family::Add => Alu::Add,
        Family::Sub => Alu::Sub,
        Family::And => Alu::And,
        Family::Or => Alu::Or,
        Family::Xor => Alu::Xor,
        _ => return None,
    })
}

impl Selector<'_> {
    pub(super) fn integer(&mut self, inst: Value, prim: Prim, args: &[Value]) -> VReg {
        use Family::*;
        let (family, size) = (prim.family(), size_of_type(prim.result().ty()));
        let (a, b) = (args[0], args[args.len() - 1]);
        match family {
            Add | Sub if let Some(sum) = self.with_carry(family, a, b) => sum,
            Add => self.add(inst, size, a, b),
            Sub if self.function.int(a) == Some(0) => op(NEG.sized(size)).tied(self.low(b)).gpr(self),
            Xor if self.function.int(b) == Some(-1) => op(NOT.sized(size)).tied(self.low(a)).gpr(self),
            And => self.and(size, a, b),
            Or if let Some(swapped) = self.byte_swap(inst, size) => swapped,
            Sub | Or | Xor => self.binary(alu(family).expect("these have opcodes"), size, a, b),
            Mul => self.multiply(size, a, b),
            DivS | DivU | RemS | RemU => self.divide(family, size, a, b),
            Shl if let Some(memory) = self.memory_measured(a, b) => {
                op(MOV.wide()).rm(self.memory_len(memory)).gpr(self)
            }
            Shl | ShrS | ShrU | Rotl | Rotr => self.shift(family, size, a, b),
            Clz => op(LZCNT.sized(size)).rm(self.source(a)).gpr(self),
            Ctz => op(TZCNT.sized(size)).rm(self.source(a)).gpr(self),
            Popcnt => op(POPCNT.sized(size)).rm(self.source(a)).gpr(self),
            Extend8S => self.extend(a, Size::B8, size, true),
            Extend16S => self.extend(a, Size::B16, size, true),
            Extend32S | ExtendS => self.extend(a, Size::B32, size, true),
            ExtendU => self.reg(a),
            Wrap if self.facts.bound(a) <= u32::MAX.into() => self.reg(a),
            Wrap => self.extend(a, Size::B32, size, false),
            _ => unreachable!("{family:?} is not integer arithmetic"),
        }
    }

    fn extend(&mut self, value: Value, from: Size, to: Size, signed: bool) -> VReg {
        op(extension(from, to, signed)).rm(self.source_of_width(value, from.bits())).gpr(self)
    }

    /// The operands of a commutative operator, with a constant or a load second.
    fn ordered(&self, size: Size, a: Value, b: Value) -> (Value, Value) {
        let rank = |value| (self.imm(value).is_some(), self.absorbable_bits(value) == Some(size.bits()));
        if rank(a) > rank(b) { (b, a) } else { (a, b) }
    }

    fn binary(&mut self, alu: Alu, size: Size, a: Value, b: Value) -> VReg {
        let (a, b) = if alu == Alu::Sub { (a, b) } else { self.ordered(size, a, b) };
        let a = self.low(a);
        match self.imm(b) {
            Some(imm) => op(alu.imm().sized(size)).tied(a).imm(imm).gpr(self),
            None => tied(alu.to_reg().sized(size), a, self.source(b)).gpr(self),
        }
    }

    /// `a op constant`
    pub(super) fn with_constant(&mut self, alu: Alu, size: Size, a: VReg, constant: i64) -> VReg {
        if size == Size::B32 || i32::try_from(constant).is_ok() {
            return op(alu.imm().sized(size)).tied(a).imm(constant as i32).gpr(self);
        }
        tied(alu.to_reg().wide(), a, self.integer_constant(size, constant)).gpr(self)
    }

    pub(super) fn integer_constant(&mut self, size: Size, constant: i64) -> VReg {
        self.constant(Class::Gpr, (constant as u64 & u64::MAX >> (64 - size.bits())).into())
    }

    fn add(&mut self, inst: Value, size: Size, a: Value, b: Value) -> VReg {
        let sum = self.sum(inst, size);
        let saves_an_operator = sum.shift > 0 || sum.index.is_some() && sum.displacement != 0;
        if saves_an_operator {
            op(LEA.sized(size)).rm(self.in_registers(sum)).gpr(self)
        } else {
            self.binary(Alu::Add, size, a, b)
        }
    }

    fn and(&mut self, size: Size, a: Value, b: Value) -> VReg {
        let either_way = [(a, b), (b, a)];
        for (mask, other) in either_way {
            if let Some(count) = self.low_mask_width(mask) {
                return self.keep_low_bits(size, other, count);
            }
        }
        // `(x - 1) & x` clears the lowest set bit.
        for (less, value) in either_way {
            if self.operand_beside_minus_one(Family::Add, less) == Some(value) {
                return op(BLSR.sized(size)).rm(self.low(value)).defining(self, Class::Gpr, Field::Vvvv);
            }
        }
        for (complement, other) in either_way {
            if let Some(inverted) = self.operand_beside_minus_one(Family::Xor, complement) {
                return op(ANDN.sized(size)).vvvv(self.low(inverted)).rm(self.source(other)).gpr(self);
            }
        }
        match self.function.constant(b).map(|mask| mask.unsigned()) {
            Some(0xff) => self.extend(a, Size::B8, size, false),
            Some(0xffff) => self.extend(a, Size::B16, size, false),
            Some(0xffff_ffff) => self.extend(a, Size::B32, size, false),
            Some(mask @ ..0xffff_ffff) => op(Alu::And.imm()).tied(self.low(a)).imm(mask as i32).gpr(self),
            _ => self.binary(Alu::And, size, a, b),
        }
    }

    /// `x`, if `value` is `x family -1` and its one user can do that work.
    fn operand_beside_minus_one(&self, family: Family, value: Value) -> Option<Value> {
        let (found, &[x, constant]) = self.as_private_prim(value)? else { return None };
        if found == family && self.function.int(constant) == Some(-1) { Some(x) } else { None }
    }

    fn keep_low_bits(&mut self, size: Size, value: Value, count: Value) -> VReg {
        let is_reduced = self.facts.bound(count) < size.bits().into();
        let mut count = self.low(count);
        // Unlike a shift, this instruction does not reduce its count.
        if !is_reduced {
            count = self.with_constant(Alu::And, Size::B32, count, i64::from(size.bits()) - 1);
        }
        op(BZHI.sized(size)).vvvv(count).rm(self.source(value)).gpr(self)
    }

    /// `n`, if `mask` is `!(-1 << n)` or `(1 << n) - 1`.
    fn low_mask_width(&self, mask: Value) -> Option<Value> {
        let (outer, &[shifted, ones]) = self.as_private_prim(mask)? else { return None };
        let (Family::Shl, &[start, count]) = self.as_private_prim(shifted)? else { return None };
        match (outer, self.function.int(start)?, self.function.int(ones)?) {
            (Family::Xor, -1, -1) | (Family::Add, 1, -1) => Some(count),
            _ => None,
        }
    }

    fn multiply(&mut self, size: Size, a: Value, b: Value) -> VReg {
        let (a, b) = self.ordered(size, a, b);
        match self.function.int(b) {
            Some(factor) => {
                let a = self.low(a);
                self.times(size, a, factor)
            }
            None => tied(IMUL.sized(size), self.low(a), self.source(b)).gpr(self),
        }
    }

    pub(super) fn times(&mut self, size: Size, a: VReg, factor: i64) -> VReg {
        match (factor, i32::try_from(factor)) {
            (3 | 5 | 9, _) => op(LEA.sized(size)).rm(Mem::indexed(a, a, factor.ilog2() as u8)).gpr(self),
            (2.., _) if factor.count_ones() == 1 => self.shift_by(SHL_IMM, size, a, factor.ilog2()),
            (_, Ok(imm)) => op(IMUL_IMM.sized(size)).rm(a).imm(imm).gpr(self),
            _ => tied(IMUL.sized(size), self.integer_constant(size, factor), a).gpr(self),
        }
    }

    pub(super) fn shift_by(&mut self, opcode: Opcode, size: Size, a: VReg, count: u32) -> VReg {
        if count == 0 {
            return op(MOV.sized(size)).rm(a).gpr(self);
        }
        op(opcode.sized(size)).tied(a).imm(count as i32).gpr(self)
    }

    fn shift(&mut self, family: Family, size: Size, a: Value, count: Value) -> VReg {
        let bits = size.bits();
        let (by_constant, by_register) = match family {
            Family::Shl | Family::Rotl => (SHL_IMM, SHLX),
            Family::ShrU | Family::Rotr => (SHR_IMM, SHRX),
            _ => (SAR_IMM, SARX),
        };
        let rotates = matches!(family, Family::Rotl | Family::Rotr);
        if let Some(count) = self.function.int(count).map(|count| count as u32 % bits) {
            if rotates {
                let right = if family == Family::Rotr { count } else { (bits - count) % bits };
                return op(RORX.sized(size)).rm(self.source(a)).imm(right as i32).gpr(self);
            }
            let a = self.low(a);
            return self.shift_by(by_constant, size, a, count);
        }

        let count = self.shift_count(count, bits);
        if !rotates {
            return op(by_register.sized(size)).rm(self.source(a)).vvvv(count).gpr(self);
        }
        let a = Source::Reg(self.low(a));
        let opposite = if family == Family::Rotl { SHRX } else { SHLX };
        let kept = op(by_register.sized(size)).rm(a).vvvv(count).gpr(self);
        let wrapped = op(opposite.sized(size)).rm(a).vvvv(op(NEG).tied(count).gpr(self)).gpr(self);
        tied(Alu::Or.to_reg().sized(size), kept, wrapped).gpr(self)
    }

    /// A register that equals `count` modulo `bits`, which is all that a shift reads.
    pub(super) fn shift_count(&mut self, mut count: Value, bits: u32) -> VReg {
        let keeps_count =
            |mask| self.function.int(mask).is_some_and(|mask| (!mask as u32).is_multiple_of(bits));
        loop {
            match self.as_private_prim(count) {
                Some((Family::ExtendU | Family::ExtendS | Family::Wrap, &[inner])) => count = inner,
                Some((Family::And, &[inner, mask])) if keeps_count(mask) => count = inner,
                _ => return self.reg(count),
            }
        }
    }
}
