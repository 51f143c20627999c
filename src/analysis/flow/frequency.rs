//! How often each block runs per call of its function: an estimate, which steers but proves nothing.
//!
//! An exit whose edges all have weights divides its runs by them. For any other, heuristics in the manner of
//! Ball and Larus guess the weights. Frequencies then follow as in Wu and Larus: the chance of going round
//! each loop again, inner loops first, gives its trip count.

use cranelift_entity::{EntitySet, SecondaryMap};

use crate::analysis::{Cfg, EdgeId, Loop, LoopShape, Loops, Pred};
use crate::ir::{Block, Exit, Family, Function, Op};

/// The weight of an edge from which every path traps, against 1 for an ordinary edge.
const DOOMED: f32 = 1.0 / 4096.0;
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
    blocks: SecondaryMap<Block, f32>,
    edges: SecondaryMap<EdgeId, f32>,
    doomed: EntitySet<Block>,
}

impl Frequencies {
    pub fn new(function: &Function, cfg: &Cfg, loops: &Loops) -> Frequencies {
        let doomed = doomed_blocks(function, cfg);
        let chances = Heuristics { function, cfg, loops, doomed: &doomed }.edge_chances();
        let mut blocks = SecondaryMap::new();
        blocks.resize(cfg.block_count());
        let mut solver = Solver { cfg, loops, chances, blocks, trips: SecondaryMap::with_default(1.0) };
        for shape in loops.shapes(cfg) {
            solver.count_trips(&shape);
        }
        solver.blocks[Block::ENTRY] = 1.0;
        for block in cfg.blocks().skip(1) {
            solver.propagate_to(block);
        }

        let Solver { chances: mut edges, blocks, .. } = solver;
        for block in cfg.blocks() {
            for edge in cfg.edges(block) {
                edges[edge] *= blocks[block];
            }
        }
        Frequencies { blocks, edges, doomed }
    }

    pub fn block(&self, block: Block) -> f32 {
        self.blocks[block]
    }

    /// Whether every path from `block` soon traps.
    pub fn is_doomed(&self, block: Block) -> bool {
        self.doomed.contains(block)
    }

    pub fn edge(&self, edge: EdgeId) -> f32 {
        self.edges[edge]
    }
}

struct Solver<'a> {
    cfg: &'a Cfg,
    loops: &'a Loops,
    /// For each edge, the chance that its block leaves by it.
    chances: SecondaryMap<EdgeId, f32>,
    blocks: SecondaryMap<Block, f32>,
    /// How many trips each loop makes each time that it is entered.
    trips: SecondaryMap<Loop, f32>,
}

impl Solver<'_> {
    /// Follows one run of the header through the loop. If a share `p` of it comes back, the loop makes
    /// `1 / (1 - p)` trips.
    fn count_trips(&mut self, shape: &LoopShape) {
        self.blocks[shape.header] = 1.0;
        for &block in &shape.blocks[1..] {
            self.propagate_to(block);
        }
        let comes_back: f32 = shape.latches.iter().map(|&latch| self.flow_along(latch)).sum();
        self.trips[shape.id] = 1.0 / (1.0 - comes_back).max(1.0 / MAX_TRIPS);
        for &block in &shape.blocks {
            self.blocks[block] = 0.0;
        }
    }

    /// A block runs as often as control flows forward into it, times the trips of the loop that it heads.
    fn propagate_to(&mut self, block: Block) {
        let forward = self.cfg.preds(block).iter().filter(|pred| pred.block < block);
        let inflow: f32 = forward.map(|&pred| self.flow_along(pred)).sum();
        self.blocks[block] = inflow.max(MIN_FREQUENCY);
        if let Some(id) = self.loops.headed_by(block) {
            self.blocks[block] *= self.trips[id];
        }
    }

    fn flow_along(&self, edge: Pred) -> f32 {
        self.blocks[edge.block] * self.chances[self.cfg.edge(edge)]
    }
}

fn doomed_blocks(function: &Function, cfg: &Cfg) -> EntitySet<Block> {
    let mut doomed = EntitySet::new();
    for (block, data) in function.blocks.iter().rev() {
        if data.exit != Exit::Return && cfg.succs(block).iter().all(|&succ| doomed.contains(succ)) {
            doomed.insert(block);
        }
    }
    doomed
}

struct Heuristics<'a> {
    function: &'a Function,
    cfg: &'a Cfg,
    loops: &'a Loops,
    doomed: &'a EntitySet<Block>,
}

impl Heuristics<'_> {
    fn edge_chances(&self) -> SecondaryMap<EdgeId, f32> {
        let mut chances = SecondaryMap::with_default(1.0);
        chances.resize(self.cfg.edge_count());
        for (block, data) in self.function.blocks.iter() {
            if data.edges.len() < 2 {
                continue;
            }
            let is_weighted = data.edges.iter().all(|edge| edge.weight.is_some());
            let mut total = 0.0;
            for (position, edge) in self.cfg.edges(block).enumerate() {
                chances[edge] = match data.edges[position].weight {
                    Some(weight) if is_weighted => weight.count.max(MIN_FREQUENCY),
                    _ => self.guess(block, position),
                };
                total += chances[edge];
            }
            for edge in self.cfg.edges(block) {
                chances[edge] /= total;
            }
        }
        chances
    }

    /// The weight of the edge of `block` at `position`.
    fn guess(&self, block: Block, position: usize) -> f32 {
        let succ = self.cfg.succs(block)[position];
        let is_branch = self.function.blocks[block].exit == Exit::Branch;
        if is_branch && !self.catches(block) {
            if self.is_guarded_call(block, position) {
                return GUARDED_CALL;
            }
            if self.is_guarded_call(block, 1 - position) {
                return 1.0;
            }
        }
        let weight = if self.doomed.contains(succ) || self.is_exceptional(block, position) {
            DOOMED
        } else if self.loops.left_between(block, succ).next().is_some() {
            LEAVES_LOOP
        } else if self.is_sole_way_to_call(succ) {
            CALLS
        } else {
            1.0
        };
        if is_branch && self.special_edge(block) == Some(position) { weight * SPECIAL_VALUE } else { weight }
    }

    /// Whether the branch's edge at `position` is the true edge of `if (c) call();`.
    fn is_guarded_call(&self, block: Block, position: usize) -> bool {
        let succs = self.cfg.succs(block);
        self.cfg.succs(succs[position]) == [succs[1 - position]] && self.is_sole_way_to_call(succs[position])
    }

    /// Whether `block` makes a call and has only one edge into it.
    fn is_sole_way_to_call(&self, block: Block) -> bool {
        self.cfg.preds(block).len() == 1 && self.function.makes_call(block)
    }

    /// Whether the exit of `block` tests what a call threw.
    fn catches(&self, block: Block) -> bool {
        self.function.op(self.function.operands(block)[0]) == Op::Caught
    }

    /// Whether only an exception takes the block's edge at `position`.
    fn is_exceptional(&self, block: Block, position: usize) -> bool {
        let normal = match &self.function.blocks[block].exit {
            Exit::Switch(cases) => cases[0] as usize,
            _ => 1,
        };
        position != normal && self.catches(block)
    }

    /// The edge of a branch that is taken on a null, an error code or some other one value out of many.
    fn special_edge(&self, block: Block) -> Option<usize> {
        let condition = self.function.operands(block)[0];
        let Some((family, args)) = self.function.as_prim(condition) else { return Some(1) };
        match (family, self.function.int(args[args.len() - 1])) {
            (Family::Eq | Family::FEq, _) | (Family::LtS | Family::LeS, Some(-1..=1)) => Some(0),
            (Family::Ne | Family::FNe, _) | (Family::GtS | Family::GeS, Some(-1..=1)) => Some(1),
            _ => None,
        }
    }
}
