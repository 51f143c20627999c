//! Jumps through tables.

use super::Selector;
use super::draft::{IN_REGISTER, op};
use crate::codegen::machine::asm::opcodes::*;
use crate::codegen::machine::asm::{Mem, Symbol};
use crate::codegen::mir::{Field, Kind, Operand};
use crate::ir::{Family, Value};

/// A table may grow to this many times its length, if it then covers its index and needs no test.
const MAX_PADDING: u64 = 4;

impl Selector<'_> {
    pub(super) fn switch(&mut self, selector: Value, cases: &[u32]) {
        let count = cases.len() - 1;
        let covered = self.covered_index(selector, count);
        let (index, targets) = match covered {
            Some((value, bias)) => {
                let case = |index: u64| cases[((index as u32).wrapping_add_signed(bias) as usize).min(count)];
                (value, (0..=self.facts.bound(value)).map(case).collect())
            }
            None => (selector, cases.into()),
        };

        let index = self.reg(index);
        let table = self.mir.jump_tables.len() as u32;
        self.mir.jump_tables.push(targets);
        let base = op(LEA.wide()).rm(Mem::symbol(Symbol::JumpTable(table))).gpr(self);
        let mut default_if = None;
        if covered.is_none() {
            op(Alu::Cmp.imm()).rm(index).imm(count as i32).run(self);
            default_if = Some(Cc::AboveOrEqual);
        }
        let operand = |vreg, field| Operand { vreg, role: IN_REGISTER, field };
        self.push(
            Kind::Switch { table, default_if },
            [operand(base, Field::Base), operand(index, Field::Index)],
        );
    }

    /// A value and a bias that add up to `selector`, if a table of about `count` entries can cover all
    /// that the value may be.
    fn covered_index(&self, selector: Value, count: usize) -> Option<(Value, i32)> {
        let is_covered = |value| self.facts.bound(value) < MAX_PADDING * count as u64;
        // An index is often a byte less the first case, and then the byte itself has the narrower range.
        if let Some((Family::Add, &[value, bias])) = self.function.as_prim(selector)
            && let Some(bias) = self.imm(bias)
            && is_covered(value)
        {
            return Some((value, bias));
        }
        if is_covered(selector) { Some((selector, 0)) } else { None }
    }
}
