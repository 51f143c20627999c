//! The limit on how many operands a module's IR may have.
//!
//! Most operators cost a few operands, but not all. A branch has a phi operand for each value that it carries
//! and for each local that differs at its target, and a call may have a thousand operands. So a small module
//! can ask for billions. Each such cost is charged here, which keeps the IR linear in the input.
//!
//! Only the sum over all functions counts, so the verdict does not depend on the order in which threads
//! decode them.

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};

/// The larger programs of the benchmark corpus need from 0.02 to 0.24.
const OPERANDS_PER_BYTE: usize = 16;
/// What any module may have besides, however small it is.
const BASE_OPERANDS: usize = 1_000_000;
/// A function reports to the module's budget in batches of this many, so that threads seldom contend.
const BATCH: usize = 4096;

/// The operands that all of a module's functions share.
pub struct ModuleBudget {
    limit: usize,
    spent: AtomicUsize,
}

impl ModuleBudget {
    pub fn new(code_len: usize) -> ModuleBudget {
        ModuleBudget { limit: BASE_OPERANDS + code_len * OPERANDS_PER_BYTE, spent: AtomicUsize::new(0) }
    }

    pub fn check(&self) -> Result<(), TooComplex> {
        if self.spent.load(Ordering::Relaxed) > self.limit {
            return Err(TooComplex);
        }
        Ok(())
    }
}

/// One function's access to the budget of its module.
pub struct Budget<'a> {
    module: &'a ModuleBudget,
    unreported: usize,
}

impl<'a> Budget<'a> {
    pub fn new(module: &'a ModuleBudget) -> Self {
        Budget { module, unreported: 0 }
    }

    pub fn spend(&mut self, operands: usize) -> Result<(), TooComplex> {
        self.unreported += operands;
        if self.unreported >= BATCH {
            self.report()?;
        }
        Ok(())
    }

    /// Brings the module's sum up to date. A function must do so when it is complete.
    pub fn report(&mut self) -> Result<(), TooComplex> {
        self.module.spent.fetch_add(std::mem::take(&mut self.unreported), Ordering::Relaxed);
        self.module.check()
    }
}

#[derive(Debug)]
pub struct TooComplex;

impl fmt::Display for TooComplex {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "the module is too complex: its phi operands and call operands pass the limit of \
             {OPERANDS_PER_BYTE} for each byte of code and {BASE_OPERANDS} besides"
        )
    }
}

impl std::error::Error for TooComplex {}
