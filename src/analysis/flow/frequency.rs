//! How often each block runs per call of its function: an estimate, which steers but proves nothing.
//!
//! Branch hints, or else heuristics in the manner of Ball and Larus, weigh each block's edges. Frequencies then follow as in
//! Wu and Larus: the chance of going round each loop again, inner loops first, gives its trip count.

use cranelift_entity::EntityRef;

use crate::analysis::{Cfg, Loops};
use crate::ir::{Block, Exit, Family, Function, Op};

/// The weight of an edge from which every path traps, against 1 for an ordinary edge.
const DOOMED: f32 = 1.0 / 4096.0;
/// The weight of an edge that the module hints is rarely taken.
const UNLIKELY: f32 = 1.0 / 256.0;
/// The weight of an edge that leaves its loop.
const LEAVES_LOOP: f32 = 1.0 / 12.0;
/// The weight of the edge that is taken when two values are equal, or one is negative.
const SPECIAL_VALUE: f32 = 0.6;
/// The weight of an edge to a block that makes a call and that no other edge reaches.
const CALLS: f32 = 0.5;
/// The same, if the other edge merely skips that block. Such a call is usually a slow path.
const GUARDED_CALL: f32 = 0.3;
const MAX_TRIPS: f32 = 256.0;
/// Keeps long chains of branches from rounding to zero.
const MIN_FREQUENCY: f32 = 1e-9;

pub struct Frequencies {
    blocks: Vec<f32>,
    edges: Vec<f32>,
    doomed: Vec<bool>,
}

impl Frequencies {
    pub fn new(function: &Function, cfg: &Cfg, loops: &Loops) -> Frequencies {
        let doomed = doomed_blocks(function, cfg);
        let chances = edge_chances(function, cfg, loops, &doomed);
        let mut blocks = vec![0.0; cfg.block_count()];
        let mut trips = vec![1.0; loops.bound()];
        // What flows forward into `block`, times the trips of the loop that it heads.
        let inflow = |block: Block, blocks: &[f32], trips: &[f32]| {
            let forward = cfg.preds(block).iter().filter(|pred| pred.block < block);
            let sum: f32 = forward.map(|&pred| blocks[pred.block.index()] * chances[cfg.edge(pred)]).sum();
            sum.max(MIN_FREQUENCY) * loops.headed_by(block).map_or(1.0, |id| trips[id.index()])
        };

        let members = loops.members();
        for id in loops.iter() {
            let (header, members) = (loops.header(id), &members[id.index()]);
            blocks[header.index()] = 1.0;
            members[1..].iter().for_each(|&block| blocks[block.index()] = inflow(block, &blocks, &trips));
            let latches = cfg.preds(header).iter().filter(|pred| pred.block >= header);
            let again: f32 = latches.map(|&pred| blocks[pred.block.index()] * chances[cfg.edge(pred)]).sum();
            trips[id.index()] = 1.0 / (1.0 - again).max(1.0 / MAX_TRIPS);
            members.iter().for_each(|block| blocks[block.index()] = 0.0);
        }
        blocks[0] = 1.0;
        cfg.blocks().skip(1).for_each(|block| blocks[block.index()] = inflow(block, &blocks, &trips));

        let mut edges = chances;
        for block in cfg.blocks() {
            edges[cfg.edges(block)].iter_mut().for_each(|edge| *edge *= blocks[block.index()]);
        }
        Frequencies { blocks, edges, doomed }
    }

    pub fn block(&self, block: Block) -> f32 {
        self.blocks[block.index()]
    }

    /// Whether every path from `block` soon traps.
    pub fn is_doomed(&self, block: Block) -> bool {
        self.doomed[block.index()]
    }

    /// The frequency of the edge with this number in the [`Cfg`].
    pub fn edge(&self, edge: usize) -> f32 {
        self.edges[edge]
    }
}

fn doomed_blocks(function: &Function, cfg: &Cfg) -> Vec<bool> {
    let mut doomed = vec![false; cfg.block_count()];
    for (block, data) in function.blocks.iter().rev() {
        doomed[block.index()] =
            data.exit != Exit::Return && cfg.succs(block).iter().all(|succ| doomed[succ.index()]);
    }
    doomed
}

/// For each edge, the chance that its block leaves by it.
fn edge_chances(function: &Function, cfg: &Cfg, loops: &Loops, doomed: &[bool]) -> Vec<f32> {
    let calls = |block: Block| function.blocks[block].insts.iter().any(|&inst| function.op(inst).is_call());

    let mut chances = vec![1.0; cfg.edge_count()];
    for (block, data) in function.blocks.iter().filter(|(_, data)| data.edges.len() > 1) {
        let is_hinted = data.edges.iter().any(|edge| edge.unlikely);
        let weights = &mut chances[cfg.edges(block)];
        let is_guarded = |position: usize| {
            let (succ, other) = (cfg.succs(block)[position], cfg.succs(block)[1 - position]);
            cfg.succs(succ) == [other] && cfg.preds(succ).len() == 1 && calls(succ)
        };
        if data.exit == Exit::Branch
            && let Some(position) = (0..2).find(|&position| is_guarded(position))
        {
            (weights[position], weights[1 - position]) =
                (GUARDED_CALL / (1.0 + GUARDED_CALL), 1.0 / (1.0 + GUARDED_CALL));
            continue;
        }
        for (position, (weight, &succ)) in weights.iter_mut().zip(cfg.succs(block)).enumerate() {
            if doomed[succ.index()] || is_exceptional(function, block, position) {
                *weight = DOOMED;
            } else if is_hinted {
                *weight = if data.edges[position].unlikely { UNLIKELY } else { 1.0 };
            } else if loops.innermost(block).is_some_and(|id| !loops.contains(id, succ)) {
                *weight = LEAVES_LOOP;
            } else if cfg.preds(succ).len() == 1 && calls(succ) {
                *weight = CALLS;
            }
            if data.exit == Exit::Branch && special_edge(function, block) == Some(position) {
                *weight *= SPECIAL_VALUE;
            }
        }
        let total: f32 = weights.iter().sum();
        weights.iter_mut().for_each(|weight| *weight /= total);
    }
    chances
}

/// Whether only an exception takes the block's edge at `position`.
fn is_exceptional(function: &Function, block: Block, position: usize) -> bool {
    let normal = match &function.blocks[block].exit {
        Exit::Switch(cases) => cases[0] as usize,
        _ => 1,
    };
    position != normal && function.op(function.operands(block)[0]) == Op::Caught
}

/// The edge of a branch that is taken on a null, an error code or some other one value out of many.
fn special_edge(function: &Function, block: Block) -> Option<usize> {
    let condition = function.operands(block)[0];
    let Op::Prim(prim) = function.op(condition) else { return Some(1) };
    let bound = function.args(condition).last().and_then(|&bound| function.int(bound));
    match (prim.family(), bound) {
        (Family::Eq | Family::FEq, _) | (Family::LtS | Family::LeS, Some(-1..=1)) => Some(0),
        (Family::Ne | Family::FNe, _) | (Family::GtS | Family::GeS, Some(-1..=1)) => Some(1),
        _ => None,
    }
}
