//! Turning locals into SSA values.
//!
//! While a body is decoded, a read whose value is not at hand yields a placeholder. Afterwards each
//! local is resolved on its own, by looking backward from its placeholders as in Braun et al., *Simple
//! and Efficient Construction of Static Single Assignment Form*. The search steps over any construct
//! that does not set the local, and leaps over a row of them in logarithmic time.

use anyhow::{Result, ensure};
use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use crate::analysis::Cfg;
use crate::ir::{Block, Const, Function, Substitution, Type, Value};

/// How many arguments a function's locals may need on its edges. A body of modest size can need billions,
/// by setting thousands of locals within thousands of nested blocks.
const MAX_ARGS: usize = 10_000_000;

/// A local's value at the end of a block, or a placeholder for its value at the start.
#[derive(Clone, Copy)]
struct Mention {
    local: u32,
    block: Block,
    value: Value,
}

/// The blocks strictly between `entry` and `end`, which control enters only from `entry`.
#[derive(Clone, Copy)]
struct Construct {
    entry: Block,
    end: Block,
}

pub struct Locals {
    types: Vec<Type>,
    /// Each local's value, which is at hand if it was noted in the present `epoch`.
    known: Vec<Option<(u32, Value)>>,
    epoch: u32,
    writes: Vec<Mention>,
    reads: Vec<Mention>,
    /// For each join and loop header, the construct that its predecessors are in.
    constructs: Vec<Option<Construct>>,
}

impl Locals {
    pub fn new(types: Vec<Type>) -> Locals {
        Locals {
            known: vec![None; types.len()],
            types,
            epoch: 0,
            writes: vec![],
            reads: vec![],
            constructs: vec![],
        }
    }

    pub fn get(&mut self, function: &mut Function, block: Block, local: u32) -> Value {
        match self.known[local as usize] {
            Some((epoch, value)) if epoch == self.epoch => value,
            _ => {
                let value = function.add_param(self.types[local as usize]);
                self.reads.push(Mention { local, block, value });
                self.known[local as usize] = Some((self.epoch, value));
                value
            }
        }
    }

    pub fn set(&mut self, block: Block, local: u32, value: Value) {
        self.writes.push(Mention { local, block, value });
        self.known[local as usize] = Some((self.epoch, value));
    }

    /// Notes that the next block is not simply a continuation of the last one.
    pub fn forget(&mut self) {
        self.epoch += 1;
    }

    /// Notes that `join` is the end or the header of the construct between `entry` and `end`.
    pub fn add_construct(&mut self, join: Block, entry: Block, end: Block) {
        self.constructs.resize(self.constructs.len().max(join.index() + 1), None);
        self.constructs[join.index()] = Some(Construct { entry, end });
    }

    /// Adds the block parameters that locals need, and says what each placeholder stands for.
    pub fn resolve(mut self, function: &mut Function) -> Result<Substitution> {
        self.writes.sort_by_key(|write| write.local);
        self.reads.sort_by_key(|read| read.local);
        self.constructs.resize(function.blocks.len(), None);
        let cfg = Cfg::new(function);
        let mut search = Search {
            cfg: &cfg,
            constructs: &self.constructs,
            leaps: leaps(&cfg, &self.constructs),
            ty: Type::I32,
            local: 0,
            writes: &[],
            at_start: vec![None; function.blocks.len()],
            at_end: vec![None; function.blocks.len()],
            stack: vec![],
            open_params: vec![],
            function,
        };

        let mut substitution = Substitution::default();
        // Each new parameter with its block and where its arguments, one per predecessor, start.
        let (mut params, mut args) = (vec![], vec![]);
        for reads in self.reads.chunk_by(|a, b| a.local == b.local) {
            let local = reads[0].local;
            let before = |limit| self.writes.partition_point(|write| write.local < limit);
            search.begin(local, self.types[local as usize], &self.writes[before(local)..before(local + 1)]);
            reads.iter().for_each(|read| substitution.replace(read.value, search.value_at_start(read.block)));
            while let Some((block, param)) = search.open_params.pop() {
                params.push((block, param, args.len()));
                args.extend(cfg.preds(block).iter().map(|pred| search.value_at_end(pred.block)));
            }
            ensure!(args.len() <= MAX_ARGS, "its locals meet more than the limit of {MAX_ARGS} times");
        }

        params.sort_by_key(|&(block, ..)| block);
        for params in params.chunk_by(|a, b| a.0 == b.0) {
            let block = params[0].0;
            let old = function.blocks[block].params;
            function.blocks[block].params =
                function.extended_list(old, params.iter().map(|&(_, param, _)| param));
            for (index, pred) in cfg.preds(block).iter().enumerate() {
                let old = function.blocks[pred.block].edges[pred.position].args;
                let new = function.extended_list(old, params.iter().map(|&(.., start)| args[start + index]));
                function.blocks[pred.block].edges[pred.position].args = new;
            }
        }
        Ok(substitution)
    }
}

/// For each block, a construct around it or just before it, which may span many of the body's own.
///
/// A step leads from a block to the entry of its construct, or to its only predecessor. Leaps join steps in
/// the pattern of skew-binary numbers (Myers, *An Applicative Random-Access Stack*), so that a search which
/// leaps where it can, and steps otherwise, gets anywhere in a logarithmic number of moves.
fn leaps(cfg: &Cfg, constructs: &[Option<Construct>]) -> Vec<Option<Leap>> {
    let mut leaps: Vec<Option<Leap>> = Vec::with_capacity(cfg.block_count());
    for (block, &construct) in cfg.blocks().zip(constructs) {
        let step = match cfg.preds(block) {
            [pred] if pred.block < block => construct.or(Some(Construct { entry: pred.block, end: block })),
            _ => construct,
        };
        leaps.push(step.map(|step| {
            let near = leaps[step.entry.index()];
            match (near, near.and_then(|near| leaps[near.over.entry.index()])) {
                (Some(near), Some(far)) if near.steps == far.steps => {
                    let end = step.end.max(near.over.end).max(far.over.end);
                    Leap { over: Construct { end, ..far.over }, steps: 1 + near.steps + far.steps }
                }
                _ => Leap { over: step, steps: 1 },
            }
        }));
    }
    leaps
}

#[derive(Clone, Copy)]
struct Leap {
    over: Construct,
    steps: u32,
}

/// The search for the values of one local after another.
struct Search<'a> {
    function: &'a mut Function,
    cfg: &'a Cfg,
    constructs: &'a [Option<Construct>],
    leaps: Vec<Option<Leap>>,
    local: u32,
    ty: Type,
    /// The local's writes, in order.
    writes: &'a [Mention],
    /// For each block, a local and its value at the start.
    at_start: Vec<Option<(u32, Value)>>,
    /// For each block, a local that it writes and the last value written.
    at_end: Vec<Option<(u32, Value)>>,
    stack: Vec<Block>,
    /// New parameters that have no arguments yet.
    open_params: Vec<(Block, Value)>,
}

impl<'a> Search<'a> {
    fn begin(&mut self, local: u32, ty: Type, writes: &'a [Mention]) {
        (self.local, self.ty, self.writes) = (local, ty, writes);
        writes.iter().for_each(|write| self.at_end[write.block.index()] = Some((local, write.value)));
        let param = self.function.params(Block::ENTRY).get(local as usize).copied();
        self.at_start[0] = Some((local, param.unwrap_or_else(|| self.function.add_const(Const::zero(ty)))));
    }

    fn known(&self, entry: Option<(u32, Value)>) -> Option<Value> {
        entry.filter(|&(local, _)| local == self.local).map(|(_, value)| value)
    }

    fn known_at_end(&self, block: Block) -> Option<Value> {
        self.known(self.at_end[block.index()]).or(self.known(self.at_start[block.index()]))
    }

    fn value_at_end(&mut self, block: Block) -> Value {
        self.known_at_end(block).unwrap_or_else(|| self.value_at_start(block))
    }

    fn value_at_start(&mut self, wanted: Block) -> Value {
        self.stack.push(wanted);
        while let Some(&block) = self.stack.last() {
            if self.known(self.at_start[block.index()]).is_some() {
                self.stack.pop();
            } else if let Some(value) = self.meet(block) {
                self.at_start[block.index()] = Some((self.local, value));
            }
        }
        self.known(self.at_start[wanted.index()]).expect("the search ends with an answer")
    }

    /// The value at the start of `block`, or none after stacking the earlier blocks that it depends on.
    fn meet(&mut self, block: Block) -> Option<Value> {
        let leap = self.leaps[block.index()].filter(|leap| leap.steps > 1 && !self.is_written_in(leap.over));
        let sources: SmallVec<[Block; 8]> = match self.constructs[block.index()] {
            _ if let Some(leap) = leap => SmallVec::from_slice(&[leap.over.entry]),
            Some(construct) if !self.is_written_in(construct) => SmallVec::from_slice(&[construct.entry]),
            Some(construct) if construct.end > block => return Some(self.add_param(block)),
            _ => self.cfg.preds(block).iter().map(|pred| pred.block).collect(),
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
        if sources.iter().all(|&source| self.known_at_end(source) == first) {
            first
        } else {
            Some(self.add_param(block))
        }
    }

    fn is_written_in(&self, construct: Construct) -> bool {
        let first_inside = self.writes.partition_point(|write| write.block <= construct.entry);
        self.writes.get(first_inside).is_some_and(|write| write.block < construct.end)
    }

    fn add_param(&mut self, block: Block) -> Value {
        let param = self.function.add_param(self.ty);
        self.open_params.push((block, param));
        param
    }
}
