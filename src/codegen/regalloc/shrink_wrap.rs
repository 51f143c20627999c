//! The part of a function that can return before it calls anything.
//!
//! If nothing there is in a callee-saved register, its paths need no frame. So a value that lives on
//! across a call is split where that part ends, and enters its callee-saved register only there.

use cranelift_entity::EntityRef;

use crate::codegen::mir::{Flow, Mir};
use crate::ir::Block;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// It makes no call, and none can come before it.
    Early,
    /// It only returns, and both early and late blocks may lead to it.
    Shared,
    Late,
}

/// The stage of each block, unless the function calls on every path that returns, or on none.
pub fn stages(mir: &Mir, flow: &Flow) -> Option<Vec<Stage>> {
    let cfg = &flow.cfg;
    let mut stages = vec![Stage::Early; cfg.block_count()];
    let mut stack: Vec<Block> = cfg.blocks().filter(|&block| mir.calls(block)).collect();
    stack.first()?;
    while let Some(block) = stack.pop() {
        let stage = if mir.only_returns(block) { Stage::Shared } else { Stage::Late };
        if std::mem::replace(&mut stages[block.index()], stage) == Stage::Early {
            stack.extend(cfg.succs(block));
        }
    }
    let leaves = |block: Block| {
        mir.returns(block) || cfg.succs(block).iter().any(|succ| stages[succ.index()] == Stage::Shared)
    };
    cfg.blocks().any(|block| stages[block.index()] == Stage::Early && leaves(block)).then_some(stages)
}
