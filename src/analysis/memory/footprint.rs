//! A set of parts of an instance's state, in a form whose size is bounded.

use std::fmt;

use smallvec::SmallVec;

use super::alias::Relative;
use crate::analysis::{Addresses, Range, Region, Touched};
use crate::ir::{Block, FieldId, Function, GlobalId, GlobalSource, MemoryId, Module, State, Type, Value};

/// More areas than this are merged.
const MAX_AREAS: usize = 4;

/// Some bytes of memory, as a function's callers can name them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Area {
    pub memories: Memories,
    /// The parameter that the offsets count from. Without one they are addresses.
    pub param: Option<u32>,
    pub offsets: Range,
    /// Where the bytes lie whatever the parameter is.
    addresses: Range,
}

impl Area {
    /// In any memory.
    pub fn from_param(param: u32, offsets: Range) -> Area {
        Area { memories: Memories::ALL, param: Some(param), offsets, addresses: Range::full(Type::I32) }
    }

    fn at(memories: Memories, addresses: Range) -> Area {
        Area { memories, param: None, offsets: addresses, addresses }
    }

    /// The bytes in a caller that passes `args`, if they depend on those.
    fn in_caller(&self, addresses: &Addresses, args: &[Value]) -> Option<Region> {
        let mut region = addresses.region(args[self.param? as usize], self.offsets);
        region.absolute = region.absolute.intersection(self.addresses);
        Some(region)
    }

    /// How far apart the two lie. It is 1 if they just touch.
    fn distance_to(&self, other: Area) -> u64 {
        self.offsets.union(other.offsets).span().saturating_sub(self.offsets.span() + other.offsets.span())
    }

    fn widen_to(&mut self, other: Area) {
        if !self.offsets.includes(other.offsets) {
            self.offsets = self.offsets.union(other.offsets);
        }
        if !self.addresses.includes(other.addresses) {
            self.addresses = self.addresses.union(other.addresses);
        }
    }
}

impl fmt::Display for Area {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (first, last) = self.offsets.ends();
        match self.param {
            Some(param) => write!(f, "bytes {} to {} from parameter {param}", first as i32, last as i32),
            None => write!(f, "bytes {first} to {last}"),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Footprint {
    pub globals: Globals,
    pub fields: Fields,
    /// Tables, segments, the sizes of memories and the exception in flight.
    pub other: bool,
    /// The memories of which it has every byte. No area lies only in those.
    whole: Memories,
    areas: SmallVec<[Area; 1]>,
}

impl Footprint {
    pub fn is_empty(&self) -> bool {
        *self == Footprint::default()
    }

    pub fn areas(&self) -> &[Area] {
        &self.areas
    }

    pub fn whole_memories(&self) -> Memories {
        self.whole
    }

    /// The memories of which it has any byte.
    pub fn memories(&self) -> Memories {
        self.areas.iter().fold(self.whole, |memories, area| memories.union(area.memories))
    }

    pub fn add_whole(&mut self, memories: Memories) {
        if !self.whole.includes(memories) {
            self.whole = self.whole.union(memories);
            self.areas.retain(|area| !self.whole.includes(area.memories));
        }
    }

    pub fn add_all_memory(&mut self) {
        self.add_whole(Memories::ALL);
    }

    pub fn add_area(&mut self, new: Area) {
        if self.whole.includes(new.memories) {
            return;
        }
        let has_room = self.areas.len() < MAX_AREAS;
        let comparable =
            self.areas.iter_mut().filter(|old| (old.memories, old.param) == (new.memories, new.param));
        match comparable.min_by_key(|old| old.distance_to(new)) {
            Some(nearest) if !has_room || nearest.distance_to(new) <= 1 => nearest.widen_to(new),
            _ if has_room => self.areas.push(new),
            _ => self.add_whole(new.memories),
        }
        if self.areas.iter().any(|area| area.offsets.is_full()) {
            self.add_whole(new.memories);
        }
    }

    /// Adds a region of `function`, by its offsets from a parameter if those say more than its addresses.
    pub fn add_region(&mut self, function: &Function, memories: Memories, region: Region) {
        let Relative { base, offsets } = region.range_base;
        self.add_area(match function.params(Block::ENTRY).binary_search(&base) {
            Ok(param) if offsets.span() < region.absolute.span() => {
                Area { memories, param: Some(param as u32), offsets, addresses: region.absolute }
            }
            _ => Area::at(memories, region.absolute),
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
        self.add_whole(callee.whole);
        for area in &callee.areas {
            match area.in_caller(addresses, args) {
                Some(region) => self.add_region(function, area.memories, region),
                None => self.add_area(*area),
            }
        }
    }

    /// Adds what an effect names, but for the bytes of one memory, which the operands may narrow down.
    pub fn add_state(&mut self, module: &Module, state: State) {
        match state {
            State::Nothing | State::Identity | State::Memory(_) => {}
            State::Fields => self.fields = Fields::ALL,
            State::Global(id) => self.globals = self.globals.union(Globals::of(module, id)),
            // Whichever globals an unwound callee leaves changed, its own footprint has them.
            State::MemorySize(_) | State::Table(_) | State::Segments | State::Counters | State::Unwinding => {
                self.other = true
            }
            State::AllMemories => {
                self.add_all_memory();
                self.other = true;
            }
            State::Everything => {
                self.add_all_memory();
                self.other = true;
                self.globals = Globals::ALL;
                self.fields = Fields::ALL;
            }
        }
    }

    /// Adds all of `other` but its areas.
    pub fn add_without_areas(&mut self, other: &Footprint) {
        self.add_whole(other.whole);
        self.globals = self.globals.union(other.globals);
        self.fields.0 |= other.fields.0;
        self.other |= other.other;
    }

    /// Adds the footprint of a function that has the same parameters.
    pub fn add(&mut self, other: &Footprint) {
        self.add_without_areas(other);
        for &area in &other.areas {
            self.add_area(area);
        }
    }

    /// Makes the footprint hold whatever the parameters are.
    pub fn forget_params(&mut self) {
        for area in std::mem::take(&mut self.areas) {
            self.add_area(Area::at(area.memories, area.addresses));
        }
    }

    /// Whether a call with this footprint and these arguments may touch `region` of one of `memories`.
    pub fn may_overlap(
        &self,
        addresses: &Addresses,
        args: &[Value],
        memories: Memories,
        region: &Region,
    ) -> bool {
        if self.whole.overlaps(memories) {
            return true;
        }
        let mut areas = self.areas.iter().filter(|area| area.memories.overlaps(memories));
        areas.any(|area| match area.in_caller(addresses, args) {
            Some(theirs) => addresses.may_overlap(&theirs, region),
            None => area.offsets.overlaps(region.absolute),
        })
    }
}

/// A set of memories, a bit each. As with [`Globals`], the last bit stands for those that have a high index or are
/// imported. A module's only memory has every bit, so that it is the same as any memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Memories(u32);

impl Memories {
    pub const ALL: Memories = Memories(u32::MAX);
    const REST: u32 = u32::BITS - 1;

    pub fn of(module: &Module, memory: MemoryId) -> Memories {
        match module.memories[memory].import {
            _ if module.memories.len() == 1 => Memories::ALL,
            Some(_) => Memories(1 << Memories::REST),
            None => Memories(1 << memory.as_u32().min(Memories::REST)),
        }
    }

    pub fn holding(module: &Module, touched: Touched) -> Memories {
        touched.memory().map_or(Memories::ALL, |memory| Memories::of(module, memory))
    }

    /// Each memory that may be in the set.
    pub fn members(self, module: &Module) -> impl Iterator<Item = MemoryId> {
        module.memories.keys().filter(move |&memory| self.overlaps(Memories::of(module, memory)))
    }

    pub fn includes(self, other: Memories) -> bool {
        self.union(other) == self
    }

    fn union(self, other: Memories) -> Memories {
        Memories(self.0 | other.0)
    }

    fn overlaps(self, other: Memories) -> bool {
        self.0 & other.0 != 0
    }
}

/// A set of fields. Each has a bit, which it shares with others if there are many.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Fields(u128);

impl Fields {
    const ALL: Fields = Fields(u128::MAX);

    pub fn insert(&mut self, field: FieldId) {
        self.0 |= 1 << (field.as_u32() % u128::BITS);
    }

    pub fn may_contain(self, field: FieldId) -> bool {
        self.0 >> (field.as_u32() % u128::BITS) & 1 != 0
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }
}

/// A set of globals, a bit each. The last bit stands for all that have a high index, and for all
/// imported ones, any two of which may be the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Globals(u64);

impl Globals {
    const ALL: Globals = Globals(u64::MAX);
    /// The index of the last bit, and of the first global that has no bit of its own.
    pub const REST: u32 = u64::BITS - 1;

    pub fn of(module: &Module, global: GlobalId) -> Globals {
        match module.globals[global].source {
            GlobalSource::Import(_) => Globals(1 << Globals::REST),
            GlobalSource::Init(_) => Globals(1 << global.as_u32().min(Globals::REST)),
        }
    }

    /// Whether the set may hold more globals than were put in it.
    pub fn is_approximate(self) -> bool {
        self.0 >> Globals::REST != 0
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
