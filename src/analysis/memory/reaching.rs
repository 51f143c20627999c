//! Finds what a location holds just before an access to it.
//!
//! The search goes backward from the access until each path meets a store or load that covers the
//! location, or something that may change it. Where paths bring different values, the answer is a join.
//! Accesses to one location share their answers for whole blocks, and each search has a budget of steps,
//! so the cost is linear.

use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};

use crate::analysis::{Accesses, Cfg, InitialState, Location, Site};
use crate::ir::{Block, Const, Op, State, Type, Value};

/// How many blocks and accesses the search from one access may look at.
const BUDGET: u32 = 400;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct JoinId(u32);
entity_impl!(JoinId, "join");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Value(Value),
    Const(Const),
    /// Some bytes, from `shift` on, of what a wider or differently typed access read or wrote.
    Part {
        access: Site,
        shift: u32,
    },
    Join(JoinId),
    /// This instruction may change the location.
    Blocked(Value),
    /// The search left the function, passed the definition of the address, or gave up.
    Unknown,
}

impl Source {
    pub fn is_known(self) -> bool {
        !matches!(self, Source::Blocked(_) | Source::Unknown)
    }
}

pub type Joins = PrimaryMap<JoinId, Join>;

pub struct Join {
    pub block: Block,
    /// An access whose location and type the join has.
    pub access: Value,
    /// One for each edge into the block.
    pub sources: Vec<Source>,
}

#[derive(Clone, Copy)]
pub struct Answer {
    pub source: Source,
    /// Whether the access cannot trap where the source is known.
    pub in_bounds: bool,
}

pub struct Search<'a> {
    accesses: &'a Accesses<'a>,
    cfg: &'a Cfg,
    initial: &'a InitialState<'a>,
    /// Whether the function starts with the module's initial state.
    runs_first: bool,
    /// The instructions that touch state, block after block, and where each block's begin.
    events: Vec<Value>,
    event_starts: Vec<u32>,
    /// What the present location holds at each block's start and end, if marked with `epoch`.
    known: Vec<[(u32, Source); 2]>,
    epoch: u32,
    /// Whether every source of the present location so far shows it to be in bounds.
    in_bounds: bool,
    pub joins: Joins,
}

/// The state of the search from one access.
struct Query {
    access: Value,
    location: Location,
    ty: Type,
    budget: u32,
    /// The entries of `known` that it has set.
    visited: Vec<(Block, usize)>,
}

const START: usize = 0;
const END: usize = 1;

impl<'a> Search<'a> {
    pub fn new(accesses: &'a Accesses, cfg: &'a Cfg, initial: &'a InitialState, runs_first: bool) -> Self {
        let function = accesses.function;
        let (mut events, mut event_starts) = (vec![], vec![]);

        for data in function.blocks.values() {
            event_starts.push(events.len() as u32);
            events.extend(data.insts.iter().filter(|&&inst| !function.op(inst).effects().is_repeatable()));
        }
        event_starts.push(events.len() as u32);
        let known = vec![[(0, Source::Unknown); 2]; cfg.block_count()];
        let joins = PrimaryMap::new();
        Search {
            accesses,
            cfg,
            initial,
            runs_first,
            events,
            event_starts,
            known,
            epoch: 0,
            in_bounds: true,
            joins,
        }
    }

    /// Starts on another location, or on another type for it.
    pub fn next_location(&mut self) {
        (self.epoch, self.in_bounds) = (self.epoch + 1, true);
    }

    /// What the location of `access` holds just before it. If `hopeful` is set, a join may have sources that
    /// are not known, in the hope that their edges prove dead.
    pub fn before(&mut self, access: Value, hopeful: bool) -> Answer {
        let location = self.accesses.location(access).expect("this is an access");
        let ty = self.accesses.function.ty(self.accesses.function.accessed_value(access));
        let mut query = Query { access, location, ty, budget: BUDGET, visited: vec![] };
        if self.accesses.is_constant(&location)
            && let source @ Source::Const(_) = self.initial(&query)
        {
            return Answer { source, in_bounds: true };
        }
        let (block, first_join) = (self.accesses.home(access), self.joins.len());
        let position = self.events_of(block).partition_point(|&event| event < access);
        let mut source =
            self.scan(&mut query, block, position).unwrap_or_else(|| self.at(&mut query, block, START));
        if self.joins.len() > first_join
            && let Some(simpler) = self.fill_joins(&mut query, first_join, hopeful)
        {
            source = simpler;
            for (block, side) in query.visited {
                let known = &mut self.known[block.index()][side].1;
                if matches!(*known, Source::Join(join) if join.index() >= first_join) {
                    *known = simpler;
                }
            }
            (first_join..self.joins.len()).for_each(|join| self.joins[JoinId::new(join)].sources = vec![]);
        }
        Answer { source, in_bounds: self.in_bounds }
    }

    /// Finds the sources of the joins from `first` on. Returns what to use instead of them all, if they
    /// have just one source or are of no use.
    fn fill_joins(&mut self, query: &mut Query, first: usize, hopeful: bool) -> Option<Source> {
        let (mut only, mut several, mut obstacle, mut constant) = (None, false, None, false);
        let mut next = first;
        while next < self.joins.len() {
            let join = JoinId::new(next);
            next += 1;
            for pred in self.cfg.preds(self.joins[join].block) {
                let source = self.at(query, pred.block, END);
                self.joins[join].sources.push(source);
                match source {
                    Source::Join(other) if other.index() >= first => {}
                    Source::Value(value) if value == query.access => {}
                    _ if !source.is_known() && (!hopeful || query.budget == 0) => return Some(source),
                    _ if !source.is_known() => obstacle = obstacle.or(Some(source)),
                    _ => several |= *only.get_or_insert(source) != source,
                }
                constant |= matches!(source, Source::Const(_));
            }
        }
        if obstacle.is_some() { obstacle.filter(|_| !constant) } else { only.filter(|_| !several) }
    }

    /// What the location holds at one side of `block`. A join that this makes has no sources yet.
    fn at(&mut self, query: &mut Query, mut block: Block, mut side: usize) -> Source {
        let first_visited = query.visited.len();
        let source = loop {
            let (epoch, known) = self.known[block.index()][side];
            if query.budget == 0 {
                break Source::Unknown;
            }
            query.budget -= 1;
            if epoch == self.epoch {
                break known;
            }
            query.visited.push((block, side));
            if side == END {
                match self.scan(query, block, usize::MAX) {
                    Some(source) => break source,
                    None => side = START,
                }
                continue;
            }
            match self.cfg.preds(block) {
                _ if query.location.base().is_some_and(|base| self.accesses.home(base) == block) => {
                    break Source::Unknown;
                }
                [] if self.runs_first => break self.initial(query),
                [] => break Source::Unknown,
                [pred] => (block, side) = (pred.block, END),
                _ => {
                    break Source::Join(self.joins.push(Join {
                        block,
                        access: query.access,
                        sources: vec![],
                    }));
                }
            }
        };
        for &(block, side) in &query.visited[first_visited..] {
            self.known[block.index()][side] = (self.epoch, source);
        }
        source
    }

    fn events_of(&self, block: Block) -> &[Value] {
        &self.events[self.event_starts[block.index()] as usize..self.event_starts[block.index() + 1] as usize]
    }

    /// Looks back through the first `count` events of `block`.
    fn scan(&mut self, query: &mut Query, block: Block, count: usize) -> Option<Source> {
        let (accesses, events) = (self.accesses, self.events_of(block));
        for &inst in events[..count.min(events.len())].iter().rev() {
            if query.budget == 0 {
                return Some(Source::Unknown);
            }
            query.budget -= 1;
            if let Some(within) = accesses.covers(inst, &query.location)
                && let Some(source) = self.source(query, Site { block, inst }, within.shift)
            {
                self.in_bounds &= within.in_bounds;
                return Some(source);
            }
            let writes = accesses.function.op(inst).effects().writes != State::Nothing;
            if writes && accesses.may_write(inst, &query.location) && !accesses.is_constant(&query.location) {
                return Some(Source::Blocked(inst));
            }
        }
        None
    }

    /// What the location holds after an access that covers it.
    fn source(&self, query: &Query, access: Site, shift: u32) -> Option<Source> {
        let function = self.accesses.function;
        let value = self.accesses.function.accessed_value(access.inst);
        let (Location::Memory(place, _), op) = (query.location, function.op(access.inst)) else {
            return Some(function.constant(value).map_or(Source::Value(value), Source::Const));
        };
        let whole = u32::from(place.access.bytes) * 8 == query.ty.bits();
        let same_load = matches!(op, Op::Load(load) if (load.bytes, load.signed) == (place.access.bytes, place.access.signed));
        if let Some(constant) = function.constant(value) {
            Some(Source::Const(place.access.extend(constant.bits() >> (shift * 8), query.ty)))
        } else if function.ty(value) == query.ty && (whole || same_load) {
            Some(Source::Value(value))
        } else {
            (function.ty(value) != Type::V128 && query.ty != Type::V128)
                .then_some(Source::Part { access, shift })
        }
    }

    fn initial(&self, query: &Query) -> Source {
        let constant = match query.location {
            Location::Global(global) => self.initial.global(global),
            Location::Memory(place, _) if place.base.is_none() => self.initial.load(place.access, query.ty),
            Location::Memory(..) => None,
        };
        constant.map_or(Source::Unknown, Source::Const)
    }
}
