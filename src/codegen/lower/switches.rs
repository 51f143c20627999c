//! Small switches become branches, before selection: a few comparisons, or a test of one bit in a mask,
//! cost less than a jump through a table. With a profile, the commonest case is tested first, and one that took most
//! runs of a large switch is tested before the jump. Linear.

use smallvec::SmallVec;

use crate::ir::{Block, BlockData, Edge, Exit, Family, Function, Prim, Substitution, Type, Value, Weight};

/// The most tests that stand in for one jump through a table.
const MAX_TESTS: usize = 3;
/// The share of a switch's runs from which a case is peeled off.
const MIN_PEELED_SHARE: f32 = 0.5;

/// Consecutive cases that take one edge.
struct Run {
    first: u32,
    len: u32,
    edge: u32,
}

/// The runs of `cases` that do not take the edge `default`.
fn runs(cases: &[u32], default: u32) -> Vec<Run> {
    let mut runs = vec![];
    let mut first = 0;
    for same in cases.chunk_by(PartialEq::eq) {
        let run = Run { first, len: same.len() as u32, edge: same[0] };
        first += run.len;
        if run.edge != default {
            runs.push(run);
        }
    }
    runs
}

pub fn lower(function: &mut Function) {
    let mut changed = false;
    for block in function.blocks.keys() {
        let Exit::Switch(cases) = &function.blocks[block].exit else { continue };
        if function.final_suffix(block).is_some() {
            continue;
        }
        let (&default, cases) = cases.split_last().expect("a switch has a default");
        let mut runs = runs(cases, default);
        let count = |run: &Run| Weight::if_measured(function.blocks[block].edges[run.edge as usize].weight);
        if runs.len() <= MAX_TESTS {
            runs.sort_by(|a, b| count(b).unwrap_or(0.0).total_cmp(&count(a).unwrap_or(0.0)));
        }
        let fits_masks = cases.len() <= u64::BITS as usize && function.blocks[block].edges.len() <= MAX_TESTS;
        if runs.len() <= MAX_TESTS || fits_masks {
            let (len, index) = (cases.len(), function.operands(block)[0]);
            let edges = std::mem::take(&mut function.blocks[block].edges);
            function.current_position = function.blocks[block].exit_position;
            let mut chain = Chain { function, block, index, edges, tests: vec![] };
            if runs.len() <= MAX_TESTS {
                chain.compare(&runs)
            } else {
                chain.test_bits(&runs, len, default)
            }
            chain.finish(default);
            changed = true;
        } else if let Some(run) = dominant_run(&function.blocks[block].edges, &runs) {
            peel(function, block, run);
            changed = true;
        }
    }
    if changed {
        function.compact(Substitution::default());
    }
}

/// The only run of the edge that took most runs of a switch in training, if there is one.
fn dominant_run<'a>(edges: &[Edge], runs: &'a [Run]) -> Option<&'a Run> {
    let total = Weight::if_measured(Weight::sum(edges.iter().map(|edge| edge.weight)))?;
    let is_dominant = |edge: &Edge| Weight::if_measured(edge.weight) > Some(total * MIN_PEELED_SHARE);
    let dominant = edges.iter().position(is_dominant)? as u32;
    let mut own = runs.iter().filter(|run| run.edge == dominant);
    match (own.next(), own.next()) {
        (Some(run), None) => Some(run),
        _ => None,
    }
}

/// Tests for `run` before the switch that ends `block`.
fn peel(function: &mut Function, block: Block, run: &Run) {
    function.current_position = function.blocks[block].exit_position;
    let index = function.operands(block)[0];
    let mut switch = BlockData::default();
    switch.take_exit_of(&mut function.blocks[block]);

    let mut chain = Chain { function, block, index, edges: switch.edges.clone(), tests: vec![] };
    chain.compare(std::slice::from_ref(run));
    let rest = chain.block;

    let peeled = switch.edges[run.edge as usize].weight.replace(Weight::measured(0.0));
    function.weigh_branch(block, peeled, Weight::sum(switch.edges.iter().map(|edge| edge.weight)));
    function.blocks[rest].take_exit_of(&mut switch);
}

/// Tests in a row, each of which leaves by one of the switch's edges.
struct Chain<'a> {
    function: &'a mut Function,
    /// Where the next test goes.
    block: Block,
    index: Value,
    edges: SmallVec<[Edge; 2]>,
    /// The block of each test so far, with the edge that it leaves by.
    tests: Vec<(Block, u32)>,
}

impl Chain<'_> {
    fn compare(&mut self, runs: &[Run]) {
        // An index is usually some value less the first case, and that value can be compared itself.
        let (value, bias) = match self.function.as_prim(self.index) {
            Some((Family::Add, &[value, bias])) if let Some(bias) = self.function.int(bias) => (value, bias),
            _ => (self.index, 0),
        };
        for run in runs {
            let first = i64::from(run.first) - bias;
            let condition = if run.len == 1 {
                self.with_constant(Family::Eq, value, first)
            } else {
                let distance =
                    if first == 0 { value } else { self.with_constant(Family::Add, value, -first) };
                self.with_constant(Family::LtU, distance, run.len.into())
            };
            self.leave_if(condition, run.edge);
        }
    }

    fn test_bits(&mut self, runs: &[Run], len: usize, default: u32) {
        let is_past_the_end = self.with_constant(Family::GeU, self.index, len as i64);
        self.leave_if(is_past_the_end, default);
        let one = self.function.add_int(Type::I64, 1);
        let count = self.function.append_prim(self.block, Prim::I64ExtendI32U, &[self.index]);
        let bit = self.function.append_binary(self.block, Family::Shl, one, count);
        for edge in (0..self.edges.len() as u32).filter(|&edge| edge != default) {
            let mask: u64 = runs
                .iter()
                .filter(|run| run.edge == edge)
                .map(|run| u64::MAX >> (64 - run.len) << run.first)
                .sum();
            let common = self.with_constant(Family::And, bit, mask as i64);
            let is_member = self.with_constant(Family::Ne, common, 0);
            self.leave_if(is_member, edge);
        }
    }

    fn leave_if(&mut self, condition: Value, edge: u32) {
        self.tests.push((self.block, edge));
        self.block = self.function.side_exit(self.block, condition, true, self.edges[edge as usize]);
    }

    /// Takes the edge `default` after the last test, and weighs the tests. The ways out by one edge share its
    /// weight equally, and going on from a test weighs as much as all the later ways out.
    fn finish(self, default: u32) {
        self.function.set_exit(self.block, Exit::Jump, &[], &[self.edges[default as usize]]);
        let share = |edge: u32| {
            let tests = self.tests.iter().filter(|&&(_, other)| other == edge).count();
            let ways_out = tests + usize::from(edge == default);
            Some(self.edges[edge as usize].weight?.scaled(1.0 / ways_out as f32))
        };
        let mut later = share(default);
        for &(block, edge) in self.tests.iter().rev() {
            self.function.weigh_branch(block, share(edge), later);
            later = Weight::sum([share(edge), later]);
        }
    }

    fn with_constant(&mut self, family: Family, value: Value, constant: i64) -> Value {
        self.function.append_with_constant(self.block, family, value, constant)
    }
}
