//! Liveness, one variable at a time (Morgan, *Building an Optimizing Compiler*).
//!
//! From each use, walk predecessors back to the definition. A block remembers the last variable that
//! was live in it, so the cost follows the size of the live range and there are no bit vectors.
//!
//! Thousands of variables that are live across thousands of blocks would make that quadratic, so the walks
//! share a budget. One that outruns it reports a stretch of blocks that covers the range.

use cranelift_entity::EntityRef;

use crate::analysis::Cfg;
use crate::ir::Block;

/// How many edges the walks may follow for each edge of the function, and for each variable.
const STEPS: usize = 128;
/// What they may follow besides, so that the answers for small functions are always exact.
const SPARE_STEPS: usize = 1 << 18;

/// A block boundary at which a variable is live.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Live {
    In(Block),
    Out(Block),
    /// It may be live anywhere from its definition to the end of this block, and is live nowhere else.
    Until(Block),
}

pub struct Liveness<'a> {
    cfg: &'a Cfg,
    /// Counts the variables traced.
    variable: u32,
    /// For each block's index, the last variable that was live on entry, and the last that was live on exit.
    last_live_in: Vec<u32>,
    last_live_out: Vec<u32>,
    stack: Vec<Block>,
    budget: usize,
    /// The target and the source of each edge that goes back, sorted.
    back_edges: Vec<(Block, Block)>,
}

impl<'a> Liveness<'a> {
    pub fn new(cfg: &'a Cfg) -> Self {
        let edges =
            cfg.blocks().flat_map(|block| cfg.preds(block).iter().map(move |pred| (block, pred.block)));
        Liveness {
            cfg,
            variable: 0,
            last_live_in: vec![0; cfg.block_count()],
            last_live_out: vec![0; cfg.block_count()],
            stack: vec![],
            budget: SPARE_STEPS + STEPS * cfg.edge_count(),
            back_edges: edges.filter(|(target, source)| target <= source).collect(),
        }
    }

    /// Reports, once each, the boundaries at which a variable with one definition is live.
    pub fn trace(
        &mut self,
        definition: Block,
        uses: impl Iterator<Item = Block>,
        mut report: impl FnMut(Live),
    ) {
        self.variable += 1;
        self.budget += STEPS;
        self.stack.extend(uses);
        let last_use = self.stack.iter().copied().fold(definition, Block::max);
        while let Some(block) = self.stack.pop() {
            if block == definition || self.last_live_in[block.index()] == self.variable {
                continue;
            }
            self.last_live_in[block.index()] = self.variable;
            let Some(budget) = self.budget.checked_sub(self.cfg.preds(block).len()) else {
                self.stack.clear();
                return report(Live::Until(self.horizon(definition, last_use)));
            };
            self.budget = budget;
            report(Live::In(block));
            for pred in self.cfg.preds(block) {
                if self.last_live_out[pred.block.index()] != self.variable {
                    self.last_live_out[pred.block.index()] = self.variable;
                    report(Live::Out(pred.block));
                    self.stack.push(pred.block);
                }
            }
        }
    }

    /// A block after which none leads to a use without passing the definition.
    ///
    /// The definition dominates such a path, so each edge that it goes back by has a later target.
    fn horizon(&self, definition: Block, last_use: Block) -> Block {
        let later = &self.back_edges[self.back_edges.partition_point(|&(target, _)| target <= definition)..];
        let mut horizon = last_use;
        for (steps, &(target, source)) in later.iter().enumerate() {
            if target > horizon {
                break;
            } else if steps == STEPS {
                return Block::new(self.cfg.block_count() - 1);
            }
            horizon = horizon.max(source);
        }
        horizon
    }
}
