//! Making an edge's moves before its branch, where they harm nothing on the other edge.
//!
//! Moves on an edge into a join need a piece of code of their own, and so an extra jump. A move or two that
//! may be wasted cost less. They go before the comparison, so that it stays next to its branch. Linear.

use cranelift_entity::EntityRef;

use super::Move;
use super::resolve::Output;
use crate::analysis::{EdgeId, Pred};
use crate::codegen::machine::asm::RegSet;
use crate::codegen::mir::{Flow, Kind, Location, Mir, Role};

const MAX_MOVES: usize = 2;
/// The least share of its block's runs that the edge must have.
const MIN_CHANCE: f32 = 0.3;

fn register(location: Location) -> RegSet {
    if let Location::Reg(reg) = location { reg.into() } else { RegSet::EMPTY }
}

/// `output.moves` must be sorted by site, and no longer is afterwards.
pub fn speculate(mir: &Mir, flow: &Flow, output: &mut Output) {
    let (cfg, mut changes) = (&flow.cfg, vec![]);
    let at = |site: usize| {
        let start = output.moves.partition_point(|&(other, _)| other < site);
        start..start + output.moves[start..].iter().take_while(|&&(other, _)| other == site).count()
    };
    for block in cfg.blocks().filter(|&block| matches!(mir.terminator(block), Kind::Branch(_))) {
        let test = mir.block(block).end - 2;
        let [first, second] = [0, 1].map(|position| cfg.edge(Pred { block, position }));
        let operands = output.locations[mir.operand_positions(test)].iter();
        let tested = operands.fold(RegSet::EMPTY, |all, &location| all | register(location));

        // The registers that must be as they are when the branch takes `edge`.
        let needed_by = |edge: EdgeId| {
            let held = output.held_on_entry[cfg.target(edge).index()];
            output.moves[at(mir.insts.len() + edge.index())].iter().rev().fold(held, |needed, &(_, step)| {
                match step {
                    Move::Copy { from, to, .. } => (needed - register(to)) | register(from),
                    Move::Swap(a, b) => needed | a | b,
                }
            })
        };
        let movable = |(edge, other): (EdgeId, EdgeId)| {
            let is_likely = flow.frequencies.edge(edge) >= flow.frequencies.block(block) * MIN_CHANCE;
            let moves = (is_likely && cfg.preds(cfg.target(edge)).len() > 1)
                .then(|| at(mir.insts.len() + edge.index()))?;
            let is_harmless = |&(_, step): &(usize, Move)| matches!(step, Move::Copy { to: Location::Reg(to), .. } if !(needed_by(other) | tested).contains(to));
            ((1..=MAX_MOVES).contains(&moves.len()) && output.moves[moves.clone()].iter().all(is_harmless))
                .then_some(moves)
        };
        let only_reads = mir.operands(test).iter().all(|operand| matches!(operand.role, Role::Use { .. }));
        if let Some(moves) = [(first, second), (second, first)].into_iter().find_map(movable)
            && only_reads
            && at(test + 1).is_empty()
        {
            changes.push((moves, test));
        }
    }
    for (moves, test) in changes {
        output.moves[moves].iter_mut().for_each(|(site, _)| *site = test);
    }
}
