//! How often each block runs per call of its function, which steers but proves nothing.
//!
//! An exit whose edges all have weights divides its runs by them. For any other, heuristics in the manner of
//! Ball and Larus guess the weights. Frequencies then follow as in Wu and Larus: the chance of going round
//! each loop again, inner loops first, gives its trip count.

use cranelift_entity::{EntitySet, SecondaryMap};

use crate::analysis::{Cfg, EdgeId, Loop, LoopShape, Loops, Pred};
use crate::ir::{Block, Exit, Family, Function, Op, Weight};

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
/// The most trips of a loop, unless a profile has counted more.
const MAX_TRIPS: f64 = 256.0;
/// Keeps long chains of branches from rounding to zero.
const MIN_FREQUENCY: f64 = 1e-9;
/// These keep deep nests of loops finite.
const MAX_FREQUENCY: f64 = 1e25;
const MAX_RUNS: f32 = 1e20;
/// Code is cold if training ran it fewer times than this, or in a smaller share of its function's calls.
const COLD_RUNS: f32 = 0.5;
const COLD_FREQUENCY: f32 = 1e-5;

pub struct Frequencies {
    blocks: SecondaryMap<Block, f32>,
    edges: SecondaryMap<EdgeId, f32>,
    doomed: EntitySet<Block>,
    /// How often the function was entered in training.
    entries: Option<f32>,
}

impl Frequencies {
    pub fn new(function: &Function, cfg: &Cfg, loops: &Loops) -> Frequencies {
        let doomed = doomed_blocks(function, cfg);
        let chances = Heuristics { function, cfg, loops, doomed: &doomed }.edge_chances();
        let mut blocks = SecondaryMap::new();
        blocks.resize(cfg.block_count());
        let mut solver = Solver { cfg, loops, chances, blocks, trips: SecondaryMap::with_default(1.0) };
        for shape in loops.shapes(cfg) {
            solver.count_trips(&shape, max_trips(function, &shape));
        }
        solver.blocks[Block::ENTRY] = 1.0;
        for block in cfg.blocks().skip(1) {
            solver.propagate_to(block);
        }

        let mut blocks = SecondaryMap::with_capacity(cfg.block_count());
        let mut edges = SecondaryMap::with_capacity(cfg.edge_count());
        for block in cfg.blocks() {
            blocks[block] = solver.blocks[block] as f32;
            for edge in cfg.edges(block) {
                edges[edge] = (solver.chances[edge] * solver.blocks[block]) as f32;
            }
        }
        Frequencies { blocks, edges, doomed, entries: function.measured_entries() }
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

    /// Whether they are from counts, which takes a profile in which the function ran.
    pub fn are_measured(&self) -> bool {
        self.entries.is_some_and(|entries| entries > 0.0)
    }

    /// How often code of this `frequency` ran in training, if a profile has counts for the function.
    pub fn runs(&self, frequency: f32) -> Option<f32> {
        Some((self.entries? * frequency).min(MAX_RUNS))
    }

    /// Whether a profile says that code of this `frequency` hardly ran, or never.
    pub fn is_cold(&self, frequency: f32) -> bool {
        self.runs(frequency).is_some_and(|runs| runs < COLD_RUNS || frequency < COLD_FREQUENCY)
    }
}

/// How many instructions `function` ran in training. Without a profile that is none.
pub fn executed_instructions(function: &Function) -> f32 {
    if function.measured_entries().is_none() || function.never_ran() {
        return 0.0;
    }
    let cfg = Cfg::new(function);
    let frequencies = Frequencies::new(function, &cfg, &Loops::new(&cfg));
    let mut executed = 0.0;
    for (block, data) in function.blocks.iter() {
        executed += frequencies.runs(frequencies.block(block)).unwrap_or(0.0) * data.size() as f32;
    }
    executed
}

/// A loop that training never left, as the program ended inside it, still made no more trips than were counted.
fn max_trips(function: &Function, shape: &LoopShape) -> f64 {
    let mut most = MAX_TRIPS;
    if function.measured_entries().is_some() {
        for &block in &shape.blocks {
            let counts =
                function.blocks[block].edges.iter().filter_map(|edge| Weight::if_measured(edge.weight));
            most = most.max(counts.map(f64::from).sum());
        }
    }
    most
}

/// Its numbers are wide, since the chance of leaving an interpreter's loop may be one in billions.
struct Solver<'a> {
    cfg: &'a Cfg,
    loops: &'a Loops,
    /// For each edge, the chance that its block leaves by it.
    chances: SecondaryMap<EdgeId, f64>,
    blocks: SecondaryMap<Block, f64>,
    /// How many trips each loop makes each time that it is entered.
    trips: SecondaryMap<Loop, f64>,
}

impl Solver<'_> {
    /// Follows one run of the header through the loop. If a share `p` of it comes back, the loop makes
    /// `1 / (1 - p)` trips.
    fn count_trips(&mut self, shape: &LoopShape, max_trips: f64) {
        self.blocks[shape.header] = 1.0;
        for &block in &shape.blocks[1..] {
            self.propagate_to(block);
        }
        let comes_back: f64 = shape.latches.iter().map(|&latch| self.flow_along(latch)).sum();
        self.trips[shape.id] = 1.0 / (1.0 - comes_back).max(1.0 / max_trips);
        for &block in &shape.blocks {
            self.blocks[block] = 0.0;
        }
    }

    /// A block runs as often as control flows forward into it, times the trips of the loop that it heads.
    fn propagate_to(&mut self, block: Block) {
        let forward = self.cfg.preds(block).iter().filter(|pred| pred.block < block);
        let inflow: f64 = forward.map(|&pred| self.flow_along(pred)).sum();
        self.blocks[block] = inflow.clamp(MIN_FREQUENCY, MAX_FREQUENCY);
        if let Some(id) = self.loops.headed_by(block) {
            self.blocks[block] = (self.blocks[block] * self.trips[id]).min(MAX_FREQUENCY);
        }
    }

    fn flow_along(&self, edge: Pred) -> f64 {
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
    fn edge_chances(&self) -> SecondaryMap<EdgeId, f64> {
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
                    Some(weight) if is_weighted => f64::from(weight.count).max(MIN_FREQUENCY),
                    _ => self.guess(block, position).into(),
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
