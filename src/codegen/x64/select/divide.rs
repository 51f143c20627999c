//! Division and remainder. A constant divisor becomes a multiplication by its reciprocal.

use super::Selector;
use super::draft::{op, tied};
use crate::codegen::machine::asm::opcodes::*;
use crate::codegen::machine::asm::{Class, Mem, Reg};
use crate::codegen::mir::{Kind, VReg};
use crate::ir::{Family, Value};
use crate::runtime::abi::Trap;
use crate::support::Reciprocal;

impl Selector<'_> {
    pub(super) fn divide(&mut self, family: Family, size: Size, a: Value, b: Value) -> VReg {
        let signed = matches!(family, Family::DivS | Family::RemS);
        let wants_remainder = matches!(family, Family::RemS | Family::RemU);
        let magnitude =
            self.function.constant(b).map(|b| if signed { b.signed().unsigned_abs() } else { b.unsigned() });
        let Some(magnitude) = magnitude.filter(|magnitude| (2..1 << 63).contains(magnitude)) else {
            return self.divide_by_variable(family, size, a, b);
        };

        let n = self.reg(a);
        if family == Family::RemU && magnitude.is_power_of_two() {
            return self.with_constant(Alu::And, size, n, magnitude as i64 - 1);
        }
        let quotient = if signed {
            self.signed_quotient(size, n, magnitude)
        } else {
            self.unsigned_quotient(size, n, magnitude)
        };
        if wants_remainder {
            tied(Alu::Sub.to_reg().sized(size), n, self.times(size, quotient, magnitude as i64)).gpr(self)
        } else if signed && self.function.int(b) < Some(0) {
            op(NEG.sized(size)).tied(quotient).gpr(self)
        } else {
            quotient
        }
    }

    fn divide_by_variable(&mut self, family: Family, size: Size, a: Value, b: Value) -> VReg {
        let signed = matches!(family, Family::DivS | Family::RemS);
        let (n, mut divisor) = (self.low(a), self.low(b));
        op(TEST.sized(size)).reg(divisor).rm(divisor).run(self);
        self.trap_if(Cc::Equal, Trap::DivideByZero);

        let may_overflow =
            signed && [a, b].iter().all(|&value| self.facts.bound(value) >> (size.bits() - 1) != 0);
        if may_overflow && family == Family::DivS {
            let unless_least = self.with_constant(Alu::Xor, size, n, -1 << (size.bits() - 1));
            let unless_minus_one = op(LEA.sized(size)).rm(Mem::at(divisor, 1)).gpr(self);
            tied(Alu::Or.to_reg().sized(size).comparing(), unless_least, unless_minus_one).gpr(self);
            self.trap_if(Cc::Equal, Trap::IntegerOverflow);
        } else if may_overflow {
            // The remainder by -1 is the remainder by 1, which the processor can always compute.
            let one = self.integer_constant(size, 1);
            op(Alu::Cmp.imm().sized(size)).rm(divisor).imm(-1).run(self);
            divisor = tied(CMOV.when(Cc::NotEqual).sized(size), one, divisor).gpr(self);
        }
        let result = if matches!(family, Family::DivS | Family::DivU) { Reg::RAX } else { Reg::RDX };
        self.with_accumulator(Kind::Divide { size, signed }, n, divisor, result)
    }

    fn unsigned_quotient(&mut self, size: Size, n: VReg, divisor: u64) -> VReg {
        if divisor.is_power_of_two() {
            return self.shift_by(SHR_IMM, size, n, divisor.ilog2());
        }
        let Reciprocal { multiplier, shift } = Reciprocal::of(divisor, size.bits(), size.bits());
        match (size, multiplier >> size.bits() == 0) {
            (Size::B32, true) => {
                let product = self.times(Size::B64, n, multiplier as i64);
                self.shift_by(SHR_IMM, Size::B64, product, shift)
            }
            (Size::B32, false) => self.high_product(MUL_WIDE, n, Reciprocal::of(divisor, 32, 64).multiplier),
            (_, true) => {
                let high = self.high_product(MUL_WIDE, n, multiplier);
                self.shift_by(SHR_IMM, size, high, shift - 64)
            }
            // The multiplier's 65th bit adds `n` to the high half. Halving first keeps that from carrying.
            (_, false) => {
                let high = self.high_product(MUL_WIDE, n, multiplier);
                let difference = tied(Alu::Sub.to_reg().wide(), n, high).gpr(self);
                let mean = tied(Alu::Add.to_reg().wide(), self.shift_by(SHR_IMM, size, difference, 1), high)
                    .gpr(self);
                self.shift_by(SHR_IMM, size, mean, shift - 65)
            }
        }
    }

    fn signed_quotient(&mut self, size: Size, n: VReg, divisor: u64) -> VReg {
        let bits = size.bits();
        if divisor.is_power_of_two() {
            let biased = self.with_constant(Alu::Add, size, n, divisor as i64 - 1);
            op(TEST.sized(size)).reg(n).rm(n).run(self);
            let toward_zero = tied(CMOV.when(Cc::NoSign).sized(size), biased, n).gpr(self);
            return self.shift_by(SAR_IMM, size, toward_zero, divisor.ilog2());
        }
        let Reciprocal { multiplier, shift } = Reciprocal::of(divisor, bits - 1, bits);
        let floor = if size == Size::B32 {
            let wide = op(MOVSX32).rm(n).gpr(self);
            let product = self.times(Size::B64, wide, multiplier as i64);
            self.shift_by(SAR_IMM, Size::B64, product, shift)
        } else {
            let mut high = self.high_product(IMUL_WIDE, n, multiplier);
            if multiplier >> 63 != 0 {
                // The processor read the multiplier as 2^64 less.
                high = tied(Alu::Add.to_reg().wide(), high, n).gpr(self);
            }
            self.shift_by(SAR_IMM, size, high, shift - 64)
        };
        tied(Alu::Add.to_reg().sized(size), floor, self.shift_by(SHR_IMM, size, n, bits - 1)).gpr(self)
    }

    /// The high half of `n` times the low 64 bits of `multiplier`.
    fn high_product(&mut self, opcode: Opcode, n: VReg, multiplier: u128) -> VReg {
        let multiplier = self.moved_constant(Class::Gpr, (multiplier as u64).into());
        self.with_accumulator(Kind::Op { opcode: opcode.wide(), mem: None, imm: 0 }, multiplier, n, Reg::RDX)
    }
}
