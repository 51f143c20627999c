//! Jumps through tables.

use super::Selector;
use super::draft::op;
use crate::codegen::machine::asm::opcodes::*;
use crate::codegen::machine::asm::{Mem, Symbol};
use crate::codegen::mir::{Field, Kind, Operand, Role};
use crate::ir::{Family, Value};

/// A table may grow to this many times its length, if it then covers its index and needs no test.
const MAX_PADDING: u64 = 4;

impl Selector<'_> {
    pub(super) fn switch(&mut self, selector: Value, cases: &[u32]) {
        let count = cases.len() - 1;
        // An index is often a byte less the first case, and then the byte itself has the narrower range.
        let unbiased = match self.function.as_prim(selector) {
            Some((Family::Add, &[value, bias])) => Some(value).zip(self.imm(bias)),
            _ => None,
        };
        let is_covered = |&(value, _): &(Value, i32)| self.facts.bound(value) < MAX_PADDING * count as u64;
        let covered = unbiased.into_iter().chain([(selector, 0)]).find(is_covered);
        let (index, targets) = match covered {
            Some((value, bias)) => {
                let case = |index: u64| cases[((index as u32).wrapping_add_signed(bias) as usize).min(count)];
                (value, (0..=self.facts.bound(value)).map(case).collect())
            }
            None => (selector, cases.into()),
        };

        let (table, index) = (self.mir.jump_tables.len() as u32, self.reg(index));
        self.mir.jump_tables.push(targets);
        let base = op(LEA.wide()).rm(Mem::symbol(Symbol::JumpTable(table))).gpr(self);
        let default_if = covered.is_none().then(|| {
            op(Alu::Cmp.imm()).rm(index).imm(count as i32).run(self);
            Cc::AboveOrEqual
        });
        let operand =
            |vreg, field| Operand { vreg, role: Role::Use { spillable: false, late: false }, field };
        self.push(
            Kind::Switch { table, default_if },
            [operand(base, Field::Base), operand(index, Field::Index)],
        );
    }
}
