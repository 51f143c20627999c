//! Finds what a location holds just before an access to it.
//!
//! The search goes backward from the access until each path meets a store or load that covers the
//! location, or something that may change it. Where paths bring different values, the answer is a join.
//! Accesses to one location share their answers for whole blocks, and each search has a budget of steps,
//! so the cost is linear.

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap, entity_impl};

use crate::analysis::{Accesses, Cfg, FieldPlace, InitialState, Location, Site};
use crate::ir::{Block, Const, Gc, Op, Type, Value};
use crate::support::Grouped;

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

/// What to make of a join that has a source that is not known.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outlook {
    /// The answer is not known either.
    Pessimistic,
    /// The join stays if it has a constant source too, in the hope that the other edge proves dead.
    Optimistic,
}

pub struct Search<'a> {
    accesses: &'a Accesses<'a>,
    cfg: &'a Cfg,
    initial: &'a InitialState<'a>,
    /// Whether the function starts with the module's initial state.
    runs_first: bool,
    /// The instructions that touch state.
    events: Grouped<Block, Value>,
    memos: SecondaryMap<Block, [Memo; 2]>,
    /// Counts the locations, so that moving on to the next one need not clear `memos`.
    epoch: u32,
    /// Whether every source of the present location so far shows it to be in bounds.
    in_bounds: bool,
    pub joins: Joins,
}

/// What the location of one epoch holds at one side of a block.
#[derive(Clone, Copy)]
struct Memo {
    epoch: u32,
    source: Source,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Start,
    End,
}

/// The state of the search from one access.
struct Query {
    access: Value,
    location: Location,
    ty: Type,
    budget: u32,
    /// The memos that it has set.
    visited: Vec<(Block, Side)>,
    /// The joins from this one on are those that it has made.
    first_join: JoinId,
}

impl Query {
    /// Takes one step from the budget, and says whether there was one.
    fn spend(&mut self) -> bool {
        if self.budget == 0 {
            return false;
        }
        self.budget -= 1;
        true
    }

    fn made(&self, source: Source) -> bool {
        matches!(source, Source::Join(join) if join >= self.first_join)
    }
}

/// What flows into a query's joins from outside them.
#[derive(Clone, Copy)]
enum Inflow {
    Nothing,
    /// One source, which is known.
    One(Source),
    /// Several sources, which are all known.
    Several,
    /// This source is not known.
    Obstructed(Source),
}

impl Inflow {
    fn with(self, source: Source) -> Inflow {
        match self {
            Inflow::Obstructed(_) => self,
            _ if !source.is_known() => Inflow::Obstructed(source),
            Inflow::Nothing => Inflow::One(source),
            Inflow::One(only) if only == source => self,
            Inflow::One(_) | Inflow::Several => Inflow::Several,
        }
    }
}

impl<'a> Search<'a> {
    pub fn new(accesses: &'a Accesses, cfg: &'a Cfg, initial: &'a InitialState, runs_first: bool) -> Self {
        let function = accesses.function;
        let mut events = Grouped::with_capacity(cfg.block_count(), 0);
        for data in function.blocks.values() {
            let insts = data.insts.iter().copied();
            events.push(insts.filter(|&inst| !function.op(inst).effects().is_repeatable()));
        }
        Search {
            accesses,
            cfg,
            initial,
            runs_first,
            events,
            memos: SecondaryMap::with_default([Memo { epoch: 0, source: Source::Unknown }; 2]),
            epoch: 0,
            in_bounds: true,
            joins: PrimaryMap::new(),
        }
    }

    /// Starts on another location, or on another type for it.
    pub fn next_location(&mut self) {
        self.epoch += 1;
        self.in_bounds = true;
    }

    /// What the location of `access` holds just before it.
    pub fn before(&mut self, access: Value, outlook: Outlook) -> Answer {
        let function = self.accesses.function;
        let mut query = Query {
            access,
            location: self.accesses.location(access).expect("this is an access"),
            ty: function.ty(function.accessed_value(access)),
            budget: BUDGET,
            visited: vec![],
            first_join: self.joins.next_key(),
        };
        if self.accesses.is_constant(&query.location)
            && let source @ Source::Const(_) = self.initial(&query)
        {
            return Answer { source, in_bounds: true };
        }
        let block = self.accesses.home(access);
        let earlier_events = self.events[block].partition_point(|&event| event < access);
        let mut source = match self.scan(&mut query, block, earlier_events) {
            Some(source) => source,
            None => self.at(&mut query, block, Side::Start),
        };
        if let Some(simpler) = self.fill_joins(&mut query, outlook) {
            self.replace_joins(&query, simpler);
            source = simpler;
        }
        Answer { source, in_bounds: self.in_bounds }
    }

    /// Finds the sources of the query's joins, which may make more joins. Returns what to use instead of them
    /// all, if they have just one source or are of no use.
    fn fill_joins(&mut self, query: &mut Query, outlook: Outlook) -> Option<Source> {
        let mut inflow = Inflow::Nothing;
        let mut has_constant = false;
        let mut join = query.first_join;
        while self.joins.is_valid(join) {
            for pred in self.cfg.preds(self.joins[join].block) {
                let source = self.at(query, pred.block, Side::End);
                self.joins[join].sources.push(source);
                // What comes round a loop unchanged brings nothing new.
                if query.made(source) || source == Source::Value(query.access) {
                    continue;
                }
                if !source.is_known() && (outlook == Outlook::Pessimistic || query.budget == 0) {
                    return Some(source);
                }
                inflow = inflow.with(source);
                has_constant |= matches!(source, Source::Const(_));
            }
            join = JoinId::new(join.index() + 1);
        }
        match inflow {
            Inflow::One(only) => Some(only),
            // Only a constant could decide a branch, and so prove the obstacle's edge dead.
            Inflow::Obstructed(obstacle) if !has_constant => Some(obstacle),
            Inflow::Nothing | Inflow::Several | Inflow::Obstructed(_) => None,
        }
    }

    /// Puts `source` wherever one of the query's joins was noted.
    fn replace_joins(&mut self, query: &Query, source: Source) {
        for &(block, side) in &query.visited {
            let memo = &mut self.memos[block][side as usize];
            if query.made(memo.source) {
                memo.source = source;
            }
        }
        for join in self.joins.values_mut().skip(query.first_join.index()) {
            join.sources = vec![];
        }
    }

    /// What the location holds at one side of `block`. A join that this makes has no sources yet.
    fn at(&mut self, query: &mut Query, block: Block, side: Side) -> Source {
        let first_visited = query.visited.len();
        let source = self.walk_back(query, block, side);
        for &(block, side) in &query.visited[first_visited..] {
            self.memos[block][side as usize] = Memo { epoch: self.epoch, source };
        }
        source
    }

    /// Goes back for as long as there is only one way, until it finds a source or a join.
    fn walk_back(&mut self, query: &mut Query, mut block: Block, mut side: Side) -> Source {
        while query.spend() {
            let memo = self.memos[block][side as usize];
            if memo.epoch == self.epoch {
                return memo.source;
            }
            query.visited.push((block, side));
            if side == Side::End {
                if let Some(source) = self.scan(query, block, self.events[block].len()) {
                    return source;
                }
                side = Side::Start;
                continue;
            }
            // Above its definition, the base stands for another address.
            if query.location.base().is_some_and(|base| self.accesses.home(base) == block) {
                return Source::Unknown;
            }
            match self.cfg.preds(block) {
                [] if self.runs_first => return self.initial(query),
                [] => return Source::Unknown,
                [pred] => (block, side) = (pred.block, Side::End),
                _ => {
                    return Source::Join(self.joins.push(Join {
                        block,
                        access: query.access,
                        sources: vec![],
                    }));
                }
            }
        }
        Source::Unknown
    }

    /// Looks back through the first `count` events of `block`.
    fn scan(&mut self, query: &mut Query, block: Block, count: usize) -> Option<Source> {
        let accesses = self.accesses;
        for &inst in self.events[block][..count].iter().rev() {
            if !query.spend() {
                return Some(Source::Unknown);
            }
            if let Location::Field(place) = &query.location {
                if let Some(source) = self.field_source(place, inst) {
                    return Some(source);
                }
            } else if let Some(within) = accesses.covers(inst, &query.location)
                && let Some(source) = self.source(query, Site { block, inst }, within.shift)
            {
                self.in_bounds &= within.in_bounds;
                return Some(source);
            }
            if accesses.may_write(inst, &query.location) && !accesses.is_constant(&query.location) {
                return Some(Source::Blocked(inst));
            }
        }
        None
    }

    /// What the location holds after an access that covers it.
    fn source(&self, query: &Query, access: Site, shift: u32) -> Option<Source> {
        let function = self.accesses.function;
        let value = function.accessed_value(access.inst);
        let constant = function.constant(value);
        let Location::Memory(place, _) = query.location else {
            return Some(constant.map_or(Source::Value(value), Source::Const));
        };
        let wanted = place.access;
        if let Some(constant) = constant {
            return Some(Source::Const(wanted.extend(constant.bits() >> (shift * 8), query.ty)));
        }
        let is_full_width = u32::from(wanted.bytes) * 8 == query.ty.bits();
        let is_extended_alike = match function.op(access.inst) {
            Op::Load(load) => load.bytes == wanted.bytes && load.signed == wanted.signed,
            _ => false,
        };
        if function.ty(value) == query.ty && (is_full_width || is_extended_alike) {
            return Some(Source::Value(value));
        }
        // Only scalars are taken apart.
        if function.ty(value) == Type::V128 || query.ty == Type::V128 {
            return None;
        }
        Some(Source::Part { access, shift })
    }

    /// What a field holds after `inst`, if that makes its object or accesses it.
    fn field_source(&self, place: &FieldPlace, inst: Value) -> Option<Source> {
        let Accesses { module, function, .. } = *self.accesses;
        let value = if inst == place.object {
            place.initial_value(module, function)?
        } else {
            self.accesses.covers(inst, &Location::Field(*place))?;
            function.accessed_value(inst)
        };
        let field = place.member.field(&module.types);
        if let Some(constant) = function.constant(value) {
            return Some(Source::Const(field.read_back(constant, place.member.signed)));
        }
        let is_extended_alike = matches!(
            function.op(inst),
            Op::Gc(Gc::StructGet(read) | Gc::ArrayGet(read)) if read.signed == place.member.signed
        );
        if !field.is_packed() || is_extended_alike { Some(Source::Value(value)) } else { None }
    }

    fn initial(&self, query: &Query) -> Source {
        let constant = match query.location {
            Location::Global(global) => self.initial.global(global),
            Location::Memory(place, _) if place.base.is_none() => self.initial.load(place.access, query.ty),
            Location::Memory(..) | Location::Field(_) => None,
        };
        constant.map_or(Source::Unknown, Source::Const)
    }
}
