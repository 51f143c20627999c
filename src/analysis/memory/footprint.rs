//! A set of parts of an instance's state, in a form whose size is bounded.

use std::fmt;

use smallvec::SmallVec;

use crate::analysis::{Addresses, Range, Region};
use crate::ir::{Block, Function, GlobalId, GlobalSource, Module, Type, Value};

/// More spans than this are merged.
const MAX_SPANS: usize = 4;

/// Some bytes of memory, as a function's callers can name them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    /// The parameter that the offsets count from. Without one they are addresses.
    pub param: Option<u32>,
    pub offsets: Range,
    /// Where the bytes lie whatever the parameter is.
    addresses: Range,
}

impl Span {
    pub fn from_param(param: u32, offsets: Range) -> Span {
        Span { param: Some(param), offsets, addresses: Range::full(Type::I32) }
    }

    fn at(addresses: Range) -> Span {
        Span { param: None, offsets: addresses, addresses }
    }

    /// The bytes in a caller that passes `args`, if they depend on those.
    fn in_caller(&self, addresses: &Addresses, args: &[Value]) -> Option<Region> {
        let mut region = addresses.region(args[self.param? as usize], self.offsets);
        region.absolute = region.absolute.intersection(self.addresses);
        Some(region)
    }
}

/// All memories count as one, since two imports may be.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Footprint {
    pub globals: Globals,
    /// Tables, segments and the sizes of memories.
    pub other: bool,
    spans: SmallVec<[Span; 1]>,
}

impl Footprint {
    pub fn is_empty(&self) -> bool {
        *self == Footprint::default()
    }

    pub fn has_all_memory(&self) -> bool {
        self.spans.first().is_some_and(|span| span.offsets.is_full())
    }

    pub fn add_all_memory(&mut self) {
        self.spans = SmallVec::from_buf([Span::at(Range::full(Type::I32))]);
    }

    pub fn add_span(&mut self, new: Span) {
        if self.has_all_memory() {
            return;
        }
        let gap = |old: &Span| {
            old.offsets.union(new.offsets).span().saturating_sub(old.offsets.span() + new.offsets.span())
        };
        let room = self.spans.len() < MAX_SPANS;
        let nearest = self.spans.iter_mut().filter(|old| old.param == new.param).min_by_key(|old| gap(old));
        match nearest {
            Some(old) if !room || gap(old) <= 1 => {
                let cover = |old: Range, new| if old.includes(new) { old } else { old.union(new) };
                (old.offsets, old.addresses) =
                    (cover(old.offsets, new.offsets), cover(old.addresses, new.addresses));
            }
            _ if room => self.spans.push(new),
            _ => self.add_all_memory(),
        }
        if self.spans.iter().any(|span| span.offsets.is_full()) {
            self.add_all_memory();
        }
    }

    /// Adds a region of `function`, by its addresses or by its offsets from a parameter.
    pub fn add_region(&mut self, function: &Function, region: Region) {
        let (base, offsets) = region.origin();
        self.add_span(match function.params(Block::ENTRY).binary_search(&base) {
            Ok(param) if offsets.span() < region.absolute.span() => {
                Span { param: Some(param as u32), offsets, addresses: region.absolute }
            }
            _ => Span::at(region.absolute),
        });
    }

    /// Adds the memory of `callee`, which `function` calls with `args`.
    pub fn add_call(
        &mut self,
        function: &Function,
        addresses: &Addresses,
        callee: &Footprint,
        args: &[Value],
    ) {
        for span in &callee.spans {
            match span.in_caller(addresses, args) {
                Some(region) => self.add_region(function, region),
                None => self.add_span(*span),
            }
        }
    }

    /// Adds all but the memory of `other`.
    pub fn add_state(&mut self, other: &Footprint) {
        self.globals = self.globals.union(other.globals);
        self.other |= other.other;
    }

    /// Adds the footprint of a function that has the same parameters.
    pub fn add(&mut self, other: &Footprint) {
        self.add_state(other);
        other.spans.iter().for_each(|&span| self.add_span(span));
    }

    /// Makes the footprint hold whatever the parameters are.
    pub fn forget_params(&mut self) {
        std::mem::take(&mut self.spans).into_iter().for_each(|span| self.add_span(Span::at(span.addresses)));
    }

    /// Whether a call with this footprint and these arguments may touch `region`.
    pub fn may_overlap(&self, addresses: &Addresses, args: &[Value], region: &Region) -> bool {
        self.spans.iter().any(|span| match span.in_caller(addresses, args) {
            Some(theirs) => addresses.may_overlap(&theirs, region),
            None => span.offsets.overlaps(region.absolute),
        })
    }

    /// Each part, in words.
    pub fn describe(&self, module: &Module) -> Vec<String> {
        let mutable = module.globals.iter().filter(|(_, global)| global.mutable).map(|(id, _)| id);
        let globals =
            mutable.filter(|&id| self.globals.overlaps(Globals::of(module, id))).map(|id| id.to_string());
        let other = self.other.then(|| "tables, segments or the memory's size".to_string());
        self.spans.iter().map(Span::to_string).chain(globals).chain(other).collect()
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (first, last) = self.offsets.ends();
        match self.param {
            _ if self.offsets.is_full() => write!(f, "all memory"),
            Some(param) => write!(f, "bytes {} to {} from parameter {param}", first as i32, last as i32),
            None => write!(f, "bytes {first} to {last}"),
        }
    }
}

/// A set of globals, a bit each. The last bit stands for all that have a high index, and for all
/// imported ones, any two of which may be the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Globals(u64);

impl FromIterator<Globals> for Globals {
    fn from_iter<I: IntoIterator<Item = Globals>>(sets: I) -> Globals {
        sets.into_iter().fold(Globals::default(), Globals::union)
    }
}

impl Globals {
    const SHARED: u32 = u64::BITS - 1;

    pub fn of(module: &Module, global: GlobalId) -> Globals {
        match module.globals[global].source {
            GlobalSource::Import(_) => Globals(1 << Globals::SHARED),
            GlobalSource::Init(_) => Globals(1 << global.as_u32().min(Globals::SHARED)),
        }
    }

    /// Whether the set may hold more globals than were put in it.
    pub fn is_approximate(self) -> bool {
        self.0 >> Globals::SHARED != 0
    }

    pub fn union(self, other: Globals) -> Globals {
        Globals(self.0 | other.0)
    }

    pub fn without(self, other: Globals) -> Globals {
        Globals(self.0 & !other.0)
    }

    pub fn overlaps(self, other: Globals) -> bool {
        self.0 & other.0 != 0
    }
}
