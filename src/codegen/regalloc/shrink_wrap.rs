//! Shrink-wrapping: finding the part of a function that can return before it calls anything.
//!
//! If no value there is in a callee-saved register, its paths need no frame. So a value that lives on
//! across a call is split where that part ends, and enters its callee-saved register only there.

use cranelift_entity::SecondaryMap;

use crate::codegen::flow::Flow;
use crate::codegen::mir::Mir;
use crate::ir::Block;
use crate::support::reachable;

/// Where a block lies, among the function's calls.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Zone {
    /// It makes no call, and none can come before it.
    #[default]
    BeforeCalls,
    /// It only returns. A call can come before it, but paths without one can have a copy of their own.
    SharedReturn,
    /// It makes a call, or one can come before it.
    FromCalls,
}

/// The zone of each block, unless the function calls on every path that returns, or on none.
pub fn zones(mir: &Mir, flow: &Flow) -> Option<SecondaryMap<Block, Zone>> {
    let cfg = &flow.cfg;
    let calling = cfg.blocks().filter(|&block| mir.calls(block));
    let from_calls = reachable(calling, |block, successors| successors.extend(cfg.succs(block)));
    if from_calls.is_empty() {
        return None;
    }
    let mut zones = SecondaryMap::new();
    for block in from_calls.iter() {
        zones[block] = if mir.only_returns(block) { Zone::SharedReturn } else { Zone::FromCalls };
    }
    for block in cfg.blocks().filter(|&block| zones[block] == Zone::BeforeCalls) {
        if mir.returns(block) || cfg.succs(block).iter().any(|&succ| zones[succ] == Zone::SharedReturn) {
            return Some(zones);
        }
    }
    None
}
