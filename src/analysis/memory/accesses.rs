//! How the instructions of a function bear on one location: a global, or some bytes of memory.

use std::cmp::Reverse;

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use crate::analysis::{Addresses, Cfg, Footprint, Globals, ModRef, Place, Region, Within};
use crate::ir::{Block, Function, GlobalId, GlobalSource, MemoryId, Module, Op, State, Type, Value};

#[derive(Clone, Copy, Debug)]
pub enum Location {
    Global(GlobalId),
    Memory(Place, Region),
}

impl Location {
    /// The value that the address depends on.
    pub fn base(&self) -> Option<Value> {
        match self {
            Location::Global(_) => None,
            Location::Memory(place, _) => place.base,
        }
    }
}

/// The accesses that have one location and type, in order.
pub struct Group {
    pub members: SmallVec<[Value; 4]>,
    /// Whether there is more than one access to these bytes, or to bytes around them.
    pub shared: bool,
    /// Whether the location is a global or has a constant address.
    pub absolute: bool,
    pub stores_constant: bool,
}

/// Sorts an access after those that contain it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    /// The memory and the base. Globals have neither.
    space: (Option<MemoryId>, Option<Value>),
    start: u64,
    end: Reverse<u64>,
    /// The static offset, whether it sign-extends, and its type.
    kind: Option<(u64, bool, Type)>,
}

pub struct Accesses<'a> {
    pub module: &'a Module,
    pub function: &'a Function,
    pub mod_ref: &'a ModRef,
    pub addresses: Addresses<'a>,
    homes: SecondaryMap<Value, Block>,
}

impl<'a> Accesses<'a> {
    pub fn new(module: &'a Module, mod_ref: &'a ModRef, function: &'a Function, cfg: &'a Cfg) -> Self {
        Accesses {
            module,
            function,
            mod_ref,
            addresses: Addresses::new(function, cfg),
            homes: function.homes(),
        }
    }

    /// What a load, a store or an access to a global touches.
    pub fn location(&self, inst: Value) -> Option<Location> {
        let region = match self.function.op(inst) {
            Op::GlobalGet(global) | Op::GlobalSet(global) => return Some(Location::Global(global)),
            Op::Load(_) => self.addresses.read_by(inst),
            _ => self.addresses.written_by(inst),
        };
        Some(Location::Memory(self.addresses.place(inst)?, region?))
    }

    /// The block that defines `value`.
    pub fn home(&self, value: Value) -> Block {
        self.homes[value]
    }

    /// The function's accesses, by location and type.
    pub fn groups(&self) -> Vec<Group> {
        let mut accesses: Vec<_> =
            self.function.instructions().filter_map(|inst| Some((self.key(inst)?, inst))).collect();
        accesses.sort_unstable();
        let (mut groups, mut rest) = (vec![], &accesses[..]);
        while let [(outer, _), ..] = rest {
            let count = rest
                .iter()
                .take_while(|(key, _)| key.space == outer.space && key.end.0 <= outer.end.0)
                .count();
            let nested;
            (nested, rest) = rest.split_at(count);
            let is_constant = |inst| self.function.constant(self.function.accessed_value(inst)).is_some();
            let stores_constant = nested.iter().any(|&(_, inst)| is_constant(inst));
            groups.extend(nested.chunk_by(|a, b| a.0 == b.0).map(|same| Group {
                members: same.iter().map(|&(_, inst)| inst).collect(),
                shared: count > 1,
                absolute: outer.space.1.is_none(),
                stores_constant,
            }));
        }
        groups
    }

    fn key(&self, inst: Value) -> Option<Key> {
        let (space, start, length, kind) = match self.function.op(inst) {
            Op::GlobalGet(global) | Op::GlobalSet(global) => ((None, None), global.as_u32().into(), 1, None),
            _ => {
                let Place { base, position, access, .. } = self.addresses.place(inst)?;
                let ty = self.function.ty(self.function.accessed_value(inst));
                (
                    (Some(access.memory), base),
                    position,
                    access.bytes,
                    Some((access.offset, access.signed, ty)),
                )
            }
        };
        Some(Key { space, start, end: Reverse(start.saturating_add(length.into())), kind })
    }

    /// Where `location` lies in what `inst` reads or writes, if that is all of it.
    pub fn covers(&self, inst: Value, location: &Location) -> Option<Within> {
        match (self.function.op(inst), location) {
            (Op::GlobalGet(id) | Op::GlobalSet(id), Location::Global(global)) => {
                (id == *global).then_some(Within { shift: 0, in_bounds: true })
            }
            (_, Location::Memory(place, _)) => place.within(&self.addresses.place(inst)?),
            _ => None,
        }
    }

    pub fn may_read(&self, inst: Value, location: &Location) -> bool {
        match self.function.op(inst) {
            Op::GlobalGet(global) => self.may_be(global, location),
            op if let Some(summary) = self.mod_ref.of_call(op) => {
                self.touches(&summary.reads, inst, location)
            }
            op => self.overlaps(location, op.effects().reads, || self.addresses.read_by(inst)),
        }
    }

    pub fn may_write(&self, inst: Value, location: &Location) -> bool {
        match self.function.op(inst) {
            Op::GlobalSet(global) => self.may_be(global, location),
            // A callee that throws does not put back the globals that it otherwise would.
            Op::Caught => matches!(location, Location::Global(_)),
            op if let Some(summary) = self.mod_ref.of_call(op) => {
                self.touches(&summary.writes, inst, location)
            }
            op => self.overlaps(location, op.effects().writes, || self.addresses.written_by(inst)),
        }
    }

    /// Whether nothing ever writes `location`.
    pub fn is_constant(&self, location: &Location) -> bool {
        match location {
            Location::Global(global) => !self.module.globals[*global].mutable,
            Location::Memory(_, region) => {
                !self.mod_ref.ever_written.may_overlap(&self.addresses, &[], region)
                    || self.mod_ref.c_memory.as_ref().is_some_and(|c| c.is_constant(region))
            }
        }
    }

    fn may_be(&self, global: GlobalId, location: &Location) -> bool {
        let imported = |id| matches!(self.module.globals[id].source, GlobalSource::Import(_));
        matches!(*location, Location::Global(other) if other == global || imported(other) && imported(global))
    }

    fn overlaps(&self, location: &Location, state: State, region: impl FnOnce() -> Option<Region>) -> bool {
        let Location::Memory(place, ours) = location else { return false };
        if matches!(state, State::Memory(memory) if !self.module.may_be_one(memory, place.access.memory)) {
            return false;
        }
        let promised_apart =
            |theirs| self.mod_ref.c_memory.as_ref().is_some_and(|c| c.are_apart(self.function, ours, theirs));
        region()
            .as_ref()
            .is_some_and(|theirs| self.addresses.may_overlap(theirs, ours) && !promised_apart(theirs))
    }

    fn touches(&self, footprint: &Footprint, call: Value, location: &Location) -> bool {
        match location {
            Location::Global(global) => footprint.globals.overlaps(Globals::of(self.module, *global)),
            Location::Memory(_, region) => {
                footprint.may_overlap(&self.addresses, self.function.args(call), region)
            }
        }
    }
}
