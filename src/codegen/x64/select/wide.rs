//! Arithmetic on the halves of 128-bit integers.

use cranelift_entity::EntityRef;

use super::Selector;
use super::draft::{fixed_def, fixed_use, op, tied};
use crate::codegen::machine::asm::opcodes::*;
use crate::codegen::machine::asm::{Class, Reg, RegSet};
use crate::codegen::mir::{Field, Kind, Location, Operand, Role, VReg};
use crate::ir::{Family, Op, Prim, Value};

impl Selector<'_> {
    /// The high half of a product. The same instruction yields the low half, if that comes just before.
    pub(super) fn multiply_high(&mut self, inst: Value, signed: bool) -> VReg {
        let (function, args) = (self.function, self.function.args(inst));
        let before = Value::new(inst.index().saturating_sub(1));
        let is_low_half = function.op(before) == Op::Prim(Prim::I64Mul)
            && function.args(before) == args
            && self.is_near(before);
        let low = if is_low_half { self.demanded[before].take() } else { None };

        let high = self.temporary(Class::Gpr);
        let operands = [
            fixed_use(self.moved(args[0]), Location::Reg(Reg::RAX)),
            Operand {
                vreg: self.reg(args[1]),
                role: Role::Use { spillable: true, late: true },
                field: Field::Rm,
            },
            fixed_def(high, Location::Reg(Reg::RDX)),
        ];
        let operands = operands.into_iter().chain(low.map(|low| fixed_def(low, Location::Reg(Reg::RAX))));
        let opcode = if signed { IMUL_WIDE } else { MUL_WIDE }.wide();
        self.push_clobbering(
            Kind::Op { opcode, mem: None, imm: 0 },
            RegSet::of(&[Reg::RAX, Reg::RDX]),
            operands,
        );
        high
    }

    /// `a + b + (x <u y)` => `cmp x, y; adc a, b`, and likewise for subtraction.
    pub(super) fn with_carry(&mut self, family: Family, rest: Value, carry: Value) -> Option<VReg> {
        let (Family::ExtendU, &[carry]) = self.as_private_prim(carry)? else { return None };
        let (Family::LtU, &[x, y]) = self.as_private_prim(carry)? else { return None };
        let alu = if family == Family::Add { Alu::Adc } else { Alu::Sbb };
        let draft = match self.as_private_prim(rest) {
            Some((inner, &[a, b])) if inner == family => {
                tied(alu.to_reg().wide(), self.reg(a), self.source(b))
            }
            _ => op(alu.imm().wide()).tied(self.reg(rest)),
        };
        // Whatever may change the flags is done by now.
        op(Alu::Cmp.to_reg().wide()).reg(self.reg(x)).rm(self.reg(y)).run(self);
        Some(draft.gpr(self))
    }
}
