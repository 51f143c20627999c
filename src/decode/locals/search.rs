//! Finding the value of each local wherever it is read.
//!
//! Each local is resolved on its own, by looking backward from its placeholders as in Braun et al., *Simple
//! and Efficient Construction of Static Single Assignment Form*. The search steps over any construct that
//! does not write the local, and leaps over a row of them in logarithmic time. At a join that it cannot step
//! over, it looks at every edge, and is charged a phi operand for each, whether or not their values differ.

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
use smallvec::smallvec;

use super::join_trees::{Entries, MAX_WIDTH, Stretches};
use super::notes::{Binding, Construct, Local, Notes};
use crate::analysis::Cfg;
use crate::decode::budget::{Budget, TooComplex};
use crate::ir::{Block, Const, Function, Substitution, Value};

pub enum Outcome {
    /// The function has the parameters that it needs, and the placeholders stand for these values.
    Resolved(Substitution),
    /// A wide join needs too many parameters. The function's blocks are as they were.
    WideJoin,
}

/// The writes and the placeholders of `notes` must be sorted by their locals.
pub fn run(
    function: &mut Function,
    notes: &Notes,
    stretches: &Stretches,
    budget: &mut Budget,
) -> Result<Outcome, TooComplex> {
    let cfg = Cfg::new(function);
    let mut search = Search {
        function,
        cfg: &cfg,
        notes,
        stretches,
        leaps: leaps(&cfg, notes),
        local: Local::new(0),
        writes: &[],
        at_start: BlockValues::new(cfg.block_count()),
        at_end: BlockValues::new(cfg.block_count()),
        stack: vec![],
        incomplete: vec![],
        uncharged: 0,
        visits: SecondaryMap::new(),
        found_wide_join: false,
    };
    let mut substitution = Substitution::default();
    let mut phis = vec![];
    let mut operands = vec![];
    for placeholders in notes.placeholders.chunk_by(|a, b| a.local == b.local) {
        search.begin(placeholders[0].local);
        for placeholder in placeholders {
            substitution.replace(placeholder.value, search.value_at_start(placeholder.block));
        }
        while let Some(Binding { block, value: param, .. }) = search.incomplete.pop() {
            phis.push(Phi { block, param, first_operand: operands.len() });
            for pred in cfg.preds(block) {
                operands.push(search.value_at_end(pred.block));
            }
        }
        // One local costs no more than the function has edges, so it is soon enough to pay now.
        budget.spend(std::mem::take(&mut search.uncharged))?;
        if search.found_wide_join {
            return Ok(Outcome::WideJoin);
        }
    }
    add_phis(function, &cfg, phis, &operands);
    Ok(Outcome::Resolved(substitution))
}

/// A new parameter of a block.
struct Phi {
    block: Block,
    param: Value,
    /// Where its operands, one for each edge into the block, start in the list of all.
    first_operand: usize,
}

fn add_phis(function: &mut Function, cfg: &Cfg, mut phis: Vec<Phi>, operands: &[Value]) {
    phis.sort_by_key(|phi| phi.block);
    for phis in phis.chunk_by(|a, b| a.block == b.block) {
        let block = phis[0].block;
        let params = function.blocks[block].params;
        function.blocks[block].params = function.extended_list(params, phis.iter().map(|phi| phi.param));
        for (index, pred) in cfg.preds(block).iter().enumerate() {
            let more = phis.iter().map(|phi| operands[phi.first_operand + index]);
            let args = function.extended_list(pred.edge(function).args, more);
            function.blocks[pred.block].edges[pred.position].args = args;
        }
    }
}

/// A way back from a block, over a construct that may span many of the body's own.
#[derive(Clone, Copy)]
struct Leap {
    over: Construct,
    steps: u32,
}

/// The leap from each block.
///
/// A step leads from a block to the entry of its construct, or to its only predecessor. Leaps join steps in
/// the pattern of skew-binary numbers (Myers, *An Applicative Random-Access Stack*), so that a search which
/// leaps where it can, and steps otherwise, gets anywhere in a logarithmic number of moves.
fn leaps(cfg: &Cfg, notes: &Notes) -> PrimaryMap<Block, Option<Leap>> {
    let mut leaps = PrimaryMap::with_capacity(cfg.block_count());
    for block in cfg.blocks() {
        let step = match (notes.constructs[block], cfg.preds(block)) {
            (None, [pred]) if pred.block < block => Some(Construct { entry: pred.block, end: block }),
            (construct, _) => construct,
        };
        let leap = step.map(|step| leap_from(step, &leaps));
        leaps.push(leap);
    }
    leaps
}

/// A step and the two leaps that follow it make one leap, if those two are equally long.
fn leap_from(step: Construct, leaps: &PrimaryMap<Block, Option<Leap>>) -> Leap {
    if let Some(near) = leaps[step.entry]
        && let Some(far) = leaps[near.over.entry]
        && near.steps == far.steps
    {
        let end = step.end.max(near.over.end).max(far.over.end);
        return Leap { over: Construct { entry: far.over.entry, end }, steps: 1 + near.steps + far.steps };
    }
    Leap { over: step, steps: 1 }
}

/// A value for each block, of one local at a time. What was set for an earlier local needs no clearing.
struct BlockValues(SecondaryMap<Block, Option<(Local, Value)>>);

impl BlockValues {
    fn new(block_count: usize) -> BlockValues {
        BlockValues(SecondaryMap::with_capacity(block_count))
    }

    fn set(&mut self, block: Block, local: Local, value: Value) {
        self.0[block] = Some((local, value));
    }

    fn get(&self, block: Block, local: Local) -> Option<Value> {
        match self.0[block] {
            Some((owner, value)) if owner == local => Some(value),
            _ => None,
        }
    }
}

/// The search for the values of one local after another.
struct Search<'a> {
    function: &'a mut Function,
    cfg: &'a Cfg,
    notes: &'a Notes,
    stretches: &'a Stretches,
    leaps: PrimaryMap<Block, Option<Leap>>,
    local: Local,
    /// The local's writes, in order.
    writes: &'a [Binding],
    /// The local's value at the start of each block, where that has been found.
    at_start: BlockValues,
    /// The last value that each block writes to the local, if it writes any.
    at_end: BlockValues,
    /// The blocks at whose starts the value is wanted.
    stack: Vec<Block>,
    /// New parameters that have no operands yet.
    incomplete: Vec<Binding>,
    /// The phi operands that the budget has yet to pay for.
    uncharged: usize,
    /// For each wide join, for how many locals the search has looked at its edges.
    visits: SecondaryMap<Block, usize>,
    found_wide_join: bool,
}

/// Where a local's value at the start of a block comes from.
enum Origin {
    /// The ends of these blocks. Their values can be found without that of the block itself.
    Ends(Entries),
    /// The block is the header of a loop that writes the local.
    Loop,
}

impl Search<'_> {
    fn begin(&mut self, local: Local) {
        let all = &self.notes.writes;
        let start = all.partition_point(|write| write.local < local);
        let end = all.partition_point(|write| write.local <= local);
        self.local = local;
        self.writes = &all[start..end];
        for write in self.writes {
            self.at_end.set(write.block, local, write.value);
        }
        let initial = match self.function.params(Block::ENTRY).get(local.index()) {
            Some(&param) => param,
            None => self.function.add_const(Const::zero(self.notes.types.of(local))),
        };
        self.at_start.set(Block::ENTRY, local, initial);
    }

    fn known_at_start(&self, block: Block) -> Option<Value> {
        self.at_start.get(block, self.local)
    }

    fn known_at_end(&self, block: Block) -> Option<Value> {
        self.at_end.get(block, self.local).or(self.known_at_start(block))
    }

    fn value_at_end(&mut self, block: Block) -> Value {
        match self.known_at_end(block) {
            Some(value) => value,
            None => self.value_at_start(block),
        }
    }

    fn value_at_start(&mut self, wanted: Block) -> Value {
        self.stack.push(wanted);
        while let Some(&block) = self.stack.last() {
            if self.known_at_start(block).is_some() {
                self.stack.pop();
            } else if let Some(value) = self.settle(block) {
                self.at_start.set(block, self.local, value);
            }
        }
        self.known_at_start(wanted).expect("the search ends with an answer")
    }

    /// The value at the start of `block`, or none after stacking the blocks that it depends on.
    fn settle(&mut self, block: Block) -> Option<Value> {
        let Origin::Ends(sources) = self.origin(block) else {
            return Some(self.add_param(block));
        };
        let depth = self.stack.len();
        for &source in &sources {
            if self.known_at_end(source).is_none() {
                self.stack.push(source);
            }
        }
        if self.stack.len() > depth {
            return None;
        }
        let first = self.known_at_end(sources[0]);
        if sources.iter().any(|&source| self.known_at_end(source) != first) {
            return Some(self.add_param(block));
        }
        if sources.len() > 1 {
            self.count_operands(block, sources.len());
        }
        first
    }

    fn origin(&self, block: Block) -> Origin {
        if let Some(Leap { over, steps }) = self.leaps[block]
            && steps > 1
            && !self.is_written_between(over.entry, over.end)
        {
            return Origin::Ends(smallvec![over.entry]);
        }
        if let Some(Construct { entry, end }) = self.notes.constructs[block] {
            if !self.is_written_between(entry, end) {
                return Origin::Ends(smallvec![entry]);
            }
            if end > block {
                return Origin::Loop;
            }
        }
        if let Some(stretch) = &self.stretches[block]
            && !self.is_written_between(stretch.after, Block::new(stretch.last.index() + 1))
        {
            return Origin::Ends(stretch.entries.clone());
        }
        Origin::Ends(self.cfg.preds(block).iter().map(|pred| pred.block).collect())
    }

    /// Whether a block strictly between these two writes the local.
    fn is_written_between(&self, after: Block, before: Block) -> bool {
        let first_later = self.writes.partition_point(|write| write.block <= after);
        self.writes.get(first_later).is_some_and(|write| write.block < before)
    }

    fn add_param(&mut self, block: Block) -> Value {
        let param = self.function.add_param(self.notes.types.of(self.local));
        self.incomplete.push(Binding { local: self.local, block, value: param });
        self.count_operands(block, self.cfg.preds(block).len());
        param
    }

    fn count_operands(&mut self, join: Block, count: usize) {
        self.uncharged += count;
        if count > MAX_WIDTH {
            self.visits[join] += 1;
            self.found_wide_join |= self.visits[join] > MAX_WIDTH;
        }
    }
}
