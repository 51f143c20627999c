//! Sinking arithmetic to the one block that uses it, where it may need no local.
//!
//! ```text
//! odd = n & 1                 loop ...
//! loop ...              =>    if n & 1 ...
//! if odd ...
//! ```
//!
//! Only what has no effects moves, to a place that its old one dominates, so its operands are still there. It enters
//! a loop only if speed need not be spared. A backward walk sees each user's new place before it decides on the
//! operands, so whole trees move. Linear, apart from sorting the moves.

use cranelift_entity::{EntitySet, SecondaryMap};

use crate::analysis::{Cfg, Loops};
use crate::ir::{Block, Exit, Function, Op, Substitution, Value};

/// Just before the instruction at `position`, or before the exit if there is none.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    block: Block,
    position: usize,
}

/// Where a value is used.
#[derive(Clone, Copy, Default)]
enum Uses {
    #[default]
    Nowhere,
    /// In one block, from this place on.
    From(Place),
    /// In several blocks, or where no instruction can be put.
    Scattered,
}

impl Uses {
    fn add(&mut self, place: Place) {
        *self = match *self {
            Uses::Nowhere => Uses::From(place),
            Uses::From(first) if first.block == place.block => Uses::From(first.min(place)),
            Uses::From(_) | Uses::Scattered => Uses::Scattered,
        };
    }
}

/// The function with its instructions sunk, unless none would move.
pub fn sink(function: &Function, may_enter_loops: bool) -> Option<Function> {
    let loops = if may_enter_loops { None } else { Some(Loops::new(&Cfg::new(function))) };
    let mut uses = uses_by_exits(function);
    let mut moves = vec![];
    for (block, data) in function.blocks.iter().rev() {
        for (position, &inst) in data.insts.iter().enumerate().rev() {
            let mut place = Place { block, position };
            if let Uses::From(first) = uses[inst]
                && first.block != block
                && is_arithmetic(function.op(inst))
                && !loops.as_ref().is_some_and(|loops| enters_loop(loops, block, first.block))
            {
                place = first;
                moves.push((place, inst));
            }
            for &arg in function.args(inst) {
                uses[arg].add(place);
            }
        }
    }
    if moves.is_empty() { None } else { Some(with_moves(function, moves)) }
}

fn uses_by_exits(function: &Function) -> SecondaryMap<Value, Uses> {
    let mut uses: SecondaryMap<Value, Uses> = SecondaryMap::with_capacity(function.value_count());
    for (block, data) in function.blocks.iter() {
        let end = Place { block, position: data.insts.len() };
        // A suffix must stay last.
        let has_room = function.final_suffix(block).is_none();
        for &operand in function.operands(block) {
            if has_room { uses[operand].add(end) } else { uses[operand] = Uses::Scattered }
        }
        // What a conditional edge passes goes through a local in any case. An empty block may lie on the way from a
        // call to its legacy pad, where no code can run.
        let is_plain_jump = has_room && data.exit == Exit::Jump && !data.insts.is_empty();
        for &arg in data.edges.iter().flat_map(|edge| &function[edge.args]) {
            if is_plain_jump { uses[arg].add(end) } else { uses[arg] = Uses::Scattered }
        }
    }
    uses
}

/// Whether `op` only computes one value from its operands.
fn is_arithmetic(op: Op) -> bool {
    let effects = op.effects();
    matches!(op, Op::Prim(_) | Op::Select | Op::ExtractLane { .. } | Op::ReplaceLane { .. } | Op::Shuffle)
        && effects.is_removable()
}

fn enters_loop(loops: &Loops, from: Block, to: Block) -> bool {
    loops.innermost(to).is_some_and(|innermost| !loops.contains(innermost, from))
}

fn with_moves(function: &Function, mut moves: Vec<(Place, Value)>) -> Function {
    let mut moved = EntitySet::with_capacity(function.value_count());
    for &(_, inst) in &moves {
        moved.insert(inst);
    }
    // Values are numbered after their operands, so those that move to one place keep a valid order.
    moves.sort_unstable();
    let mut moves = moves.into_iter().peekable();
    let mut function = function.clone();
    for (block, data) in function.blocks.iter_mut() {
        let old = std::mem::take(&mut data.insts);
        for position in 0..=old.len() {
            while let Some((_, inst)) = moves.next_if(|&(place, _)| place == Place { block, position }) {
                data.insts.push(inst);
            }
            if let Some(&inst) = old.get(position)
                && !moved.contains(inst)
            {
                data.insts.push(inst);
            }
        }
    }
    function.compact(Substitution::default());
    function
}
