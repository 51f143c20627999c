//! Liveness, one variable at a time (Morgan, *Building an Optimizing Compiler*).
//!
//! From each use, walk predecessors back to the definition. A block remembers the last variable that
//! was live in it, so the cost follows the size of the live range and there are no bit vectors.

use cranelift_entity::EntityRef;

use super::Cfg;
use crate::ir::Block;

/// A block boundary at which a variable is live.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Live {
    In(Block),
    Out(Block),
}

pub struct Liveness<'a> {
    cfg: &'a Cfg,
    /// Counts the variables traced.
    variable: u32,
    /// For each block, the last variable that was live on entry and the last that was live on exit.
    last: Vec<[u32; 2]>,
    stack: Vec<Block>,
}

impl<'a> Liveness<'a> {
    pub fn new(cfg: &'a Cfg) -> Self {
        Liveness { cfg, variable: 0, last: vec![[0; 2]; cfg.block_count()], stack: vec![] }
    }

    /// Reports, once each, the boundaries at which a variable with one definition is live.
    pub fn trace(
        &mut self,
        definition: Block,
        uses: impl Iterator<Item = Block>,
        mut report: impl FnMut(Live),
    ) {
        self.variable += 1;
        self.stack.extend(uses);
        while let Some(block) = self.stack.pop() {
            if block == definition || !self.mark(block, 0) {
                continue;
            }
            report(Live::In(block));
            for pred in self.cfg.preds(block) {
                if self.mark(pred.block, 1) {
                    report(Live::Out(pred.block));
                    self.stack.push(pred.block);
                }
            }
        }
    }

    /// Marks one side of `block`, and says whether that is news.
    fn mark(&mut self, block: Block, side: usize) -> bool {
        std::mem::replace(&mut self.last[block.index()][side], self.variable) != self.variable
    }
}
