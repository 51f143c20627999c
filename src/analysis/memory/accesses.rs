//! How the instructions of a function bear on one location: a global, a field, or some bytes of memory.
//!
//! A call is judged by its callee's summary, and every other instruction by its effects.

use std::cmp::Reverse;

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use crate::analysis::{
    Addresses, Cfg, FieldPlace, Footprint, Globals, Memories, ModRef, Place, PrivateObjects, Region, Touched,
    Within, is_allocation,
};
use crate::ir::{
    Block, FieldId, Function, Gc, GlobalId, GlobalSource, MemoryId, Module, Op, State, Type, TypeId, Value,
};

#[derive(Clone, Copy, Debug)]
pub enum Location {
    Global(GlobalId),
    Memory(Place, Region),
    Field(FieldPlace),
}

impl Location {
    /// The value that the address depends on, or the later of the two.
    pub fn base(&self) -> Option<Value> {
        match self {
            Location::Global(_) => None,
            Location::Memory(place, _) => place.base,
            Location::Field(place) => Some(place.base),
        }
    }
}

/// The accesses that have one location and type, in order.
pub struct Group {
    pub members: SmallVec<[Value; 4]>,
    /// Whether there is more than one access to these bytes, or to bytes around them. An allocation counts as one.
    pub is_repeated: bool,
    /// Nothing that comes before this instruction accesses all of these bytes by the same base, or allocates them.
    pub earliest: Value,
    /// Whether the location is a global or has a constant address.
    pub is_absolute: bool,
    /// Whether one of the accesses to these bytes, or to bytes around them, stores a constant.
    pub stores_constant: bool,
}

/// Sorts an access after those that contain it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    space: Space,
    start: u64,
    end: Reverse<u64>,
    /// None for a global.
    form: Option<Form>,
}

impl Key {
    /// A number that never falls as keys rise.
    fn prefix(&self) -> u64 {
        let (space, start) = match self.space {
            Space::Globals => (0, self.start),
            Space::Memory { memory, base } if memory.as_u32() == 0 => {
                (base.map_or(1, |base| base.as_u32() + 2), self.start)
            }
            Space::Memory { .. } | Space::Field { .. } => (u32::MAX, 0),
        };
        u64::from(space) << 32 | start.min(u32::MAX.into())
    }

    /// Whether `later`, which sorts after this key, starts within it.
    fn reaches(&self, later: &Key) -> bool {
        let Reverse(our_end) = self.end;
        self.space == later.space && later.start < our_end
    }

    /// Whether `later`, which sorts after this key, lies within it.
    fn contains(&self, later: &Key) -> bool {
        let (Reverse(our_end), Reverse(their_end)) = (self.end, later.end);
        self.space == later.space && their_end <= our_end
    }
}

/// What the positions in a [`Key`] count from.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Space {
    Globals,
    Memory { memory: MemoryId, base: Option<Value> },
    Field { object: Value, index: Option<Value>, id: FieldId },
}

/// What sets apart two accesses to the same bytes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Form {
    static_offset: u64,
    signed: bool,
    ty: Type,
}

pub struct Accesses<'a> {
    pub module: &'a Module,
    pub function: &'a Function,
    pub mod_ref: &'a ModRef,
    pub addresses: Addresses<'a>,
    private: PrivateObjects,
    homes: SecondaryMap<Value, Block>,
}

impl<'a> Accesses<'a> {
    pub fn new(module: &'a Module, mod_ref: &'a ModRef, function: &'a Function, cfg: &'a Cfg) -> Self {
        Accesses {
            module,
            function,
            mod_ref,
            addresses: Addresses::new(function, cfg),
            private: PrivateObjects::of(function),
            homes: function.homes(),
        }
    }

    /// What a load, a store, or an access to a global or a mutable field touches, if that is all that it does.
    pub fn location(&self, inst: Value) -> Option<Location> {
        match self.function.op(inst) {
            Op::GlobalGet(global) | Op::GlobalSet(global) => Some(Location::Global(global)),
            Op::Load(access) | Op::Store(access) => {
                let region = self.addresses.accessed(self.function.args(inst)[0], access);
                Some(Location::Memory(self.place(inst)?, region))
            }
            Op::Gc(_) => FieldPlace::of(self.module, self.function, inst).map(Location::Field),
            _ => None,
        }
    }

    /// The place of a load or store. One in a shared memory has none, since its effects go beyond its bytes.
    #[inline]
    fn place(&self, inst: Value) -> Option<Place> {
        let touched = match self.function.op(inst) {
            op @ Op::Load(_) => Touched::read_by(self.module, op),
            op @ Op::Store(_) => Touched::written_by(self.module, op),
            _ => None,
        };
        let Some(Touched::Access(access)) = touched else { return None };
        Some(self.addresses.place(self.function.args(inst)[0], access))
    }

    /// The block that defines `value`.
    pub fn home(&self, value: Value) -> Block {
        self.homes[value]
    }

    /// The function's accesses, by location and type.
    pub fn groups(&self) -> Vec<Group> {
        let function = self.function;
        let mut accesses = Vec::with_capacity(function.value_count() / 3);
        for inst in function.values() {
            let op = function.op(inst);
            if matches!(op, Op::Load(_) | Op::Store(_) | Op::GlobalGet(_) | Op::GlobalSet(_) | Op::Gc(_))
                && let Some(key) = self.key(inst)
            {
                accesses.push((key, inst));
            }
        }
        // Keys are large and slow to compare, so most of the sorting is done on one word.
        let mut order: Vec<(u64, u32)> =
            accesses.iter().zip(0..).map(|((key, _), index)| (key.prefix(), index)).collect();
        order.sort_unstable_by_key(|&(prefix, _)| prefix);
        for alike in order.chunk_by_mut(|(a, _), (b, _)| a == b).filter(|alike| alike.len() > 1) {
            alike.sort_unstable_by_key(|&(_, index)| &accesses[index as usize]);
        }
        let accesses: Vec<(Key, Value)> = order.iter().map(|&(_, index)| accesses[index as usize]).collect();

        let mut groups = Vec::with_capacity(accesses.len());
        let mut rest = &accesses[..];
        // The last outermost access, and the earliest of those that overlap it, directly or by way of others.
        let mut previous: Option<(&Key, Value)> = None;
        while let [(outer, first), ..] = rest {
            let count = rest.iter().take_while(|(key, _)| outer.contains(key)).count();
            let (nested, after) = rest.split_at(count);
            let is_absolute = matches!(outer.space, Space::Globals | Space::Memory { base: None, .. });
            let allocation = match outer.space {
                Space::Field { object, .. } if is_allocation(function.op(object)) => Some(object),
                _ => None,
            };
            let is_repeated = count > 1 || allocation.is_some();
            let mut earliest =
                nested.iter().map(|&(_, inst)| inst).fold(allocation.unwrap_or(*first), Value::min);
            if let Some((key, earlier)) = previous
                && key.reaches(outer)
            {
                earliest = earliest.min(earlier);
            }
            previous = Some((outer, earliest));
            let stores_constant = nested
                .iter()
                .any(|&(_, inst)| matches!(function.op(function.accessed_value(inst)), Op::Const(_)));
            for same in nested.chunk_by(|(a, _), (b, _)| a == b) {
                let mut members = SmallVec::new();
                for &(_, inst) in same {
                    members.push(inst);
                }
                groups.push(Group { members, is_repeated, earliest, is_absolute, stores_constant });
            }
            rest = after;
        }
        groups
    }

    fn key(&self, inst: Value) -> Option<Key> {
        if let Op::GlobalGet(global) | Op::GlobalSet(global) = self.function.op(inst) {
            let start = u64::from(global.as_u32());
            return Some(Key { space: Space::Globals, start, end: Reverse(start + 1), form: None });
        }
        if let Some(FieldPlace { object, index, id, member, .. }) =
            FieldPlace::of(self.module, self.function, inst)
        {
            let form = Form {
                static_offset: 0,
                signed: member.signed,
                ty: member.field(&self.module.types).ty.top(),
            };
            return Some(Key {
                space: Space::Field { object, index, id },
                start: 0,
                end: Reverse(1),
                form: Some(form),
            });
        }
        let Place { base, position, access, .. } = self.place(inst)?;
        let ty = self.function.ty(self.function.accessed_value(inst));
        Some(Key {
            space: Space::Memory { memory: access.memory, base },
            start: position,
            end: Reverse(position.saturating_add(access.bytes.into())),
            form: Some(Form { static_offset: access.offset, signed: access.signed, ty }),
        })
    }

    /// Where `location` lies in what `inst` reads or writes, if that is all of it.
    pub fn covers(&self, inst: Value, location: &Location) -> Option<Within> {
        match (self.function.op(inst), location) {
            (Op::GlobalGet(id) | Op::GlobalSet(id), Location::Global(global)) if id == *global => {
                Some(Within { shift: 0, in_bounds: true })
            }
            (_, Location::Field(place))
                if FieldPlace::of(self.module, self.function, inst)?.is_same(place) =>
            {
                Some(Within { shift: 0, in_bounds: true })
            }
            (_, Location::Memory(place, _)) => place.within(&self.place(inst)?),
            _ => None,
        }
    }

    pub fn may_read(&self, inst: Value, location: &Location) -> bool {
        let op = self.function.op(inst);
        if let Some(summary) = self.mod_ref.of_call(op) {
            return self.call_may_touch(inst, &summary.reads, location);
        }
        match location {
            Location::Global(global) => self.may_include(op.effects().reads, *global),
            Location::Field(place) => match op {
                Op::Gc(gc @ Gc::ArrayCopy { .. }) => self.may_be_field(place, gc.read(), inst, 2),
                Op::Gc(gc) => self.may_be_field(place, gc.read(), inst, 0),
                _ => op.effects().reads == State::Everything,
            },
            Location::Memory(place, region) => {
                let Some(touched) = Touched::read_by(self.module, op) else { return false };
                self.may_overlap(inst, touched, place, region)
            }
        }
    }

    pub fn may_write(&self, inst: Value, location: &Location) -> bool {
        let op = self.function.op(inst);
        if let Some(summary) = self.mod_ref.of_call(op) {
            return self.call_may_touch(inst, &summary.writes, location);
        }
        match location {
            Location::Global(global) => self.may_include(op.effects().writes, *global),
            Location::Field(place) => {
                matches!(op, Op::Gc(gc) if self.may_be_field(place, gc.written(), inst, 0))
            }
            Location::Memory(place, region) => {
                let Some(touched) = Touched::written_by(self.module, op) else { return false };
                self.may_overlap(inst, touched, place, region)
            }
        }
    }

    /// Whether nothing ever writes `location`.
    pub fn is_constant(&self, location: &Location) -> bool {
        match location {
            Location::Global(global) => !self.module.globals[*global].mutable,
            Location::Field(_) => false,
            Location::Memory(place, region) => {
                let memory = Memories::of(self.module, place.access.memory);
                !self.mod_ref.ever_written.may_overlap(&self.addresses, &[], memory, region)
                    || self.mod_ref.c_memory.as_ref().is_some_and(|promise| promise.is_constant(region))
            }
        }
    }

    /// Whether `place` may be among what `inst` touches, which is a `field` of its operand at `position`.
    fn may_be_field(
        &self,
        place: &FieldPlace,
        field: Option<(TypeId, usize)>,
        inst: Value,
        position: usize,
    ) -> bool {
        let Some((ty, index)) = field else { return false };
        let args = self.function.args(inst);
        let is_one_element = matches!(self.function.op(inst), Op::Gc(Gc::ArrayGet(_) | Gc::ArraySet(_)));
        let element = if is_one_element { Some(args[1]) } else { None };
        self.private.may_be(
            self.function,
            place,
            self.module.types.field_ids(ty)[index],
            args[position],
            element,
        )
    }

    fn may_include(&self, state: State, global: GlobalId) -> bool {
        let is_imported = |id| matches!(self.module.globals[id].source, GlobalSource::Import(_));
        match state {
            // Any two imports may be one global.
            State::Global(other) => other == global || is_imported(other) && is_imported(global),
            State::Unwinding | State::Everything => true,
            State::Nothing
            | State::Memory(_)
            | State::MemorySize(_)
            | State::AllMemories
            | State::Table(_)
            | State::Segments
            | State::Counters
            | State::Fields
            | State::Identity => false,
        }
    }

    /// Whether the bytes that `inst` touches may be among those of a location.
    fn may_overlap(&self, inst: Value, touched: Touched, place: &Place, region: &Region) -> bool {
        if touched.memory().is_some_and(|memory| !self.module.may_be_one(memory, place.access.memory)) {
            return false;
        }
        let theirs = self.addresses.region_of(inst, touched);
        if !self.addresses.may_overlap(&theirs, region) {
            return false;
        }
        let promise = self.mod_ref.c_memory.as_ref();
        !promise.is_some_and(|promise| promise.are_apart(self.function, region, &theirs))
    }

    fn call_may_touch(&self, call: Value, footprint: &Footprint, location: &Location) -> bool {
        match location {
            Location::Global(global) => footprint.globals.overlaps(Globals::of(self.module, *global)),
            Location::Field(place) => {
                footprint.fields.may_contain(place.id) && !self.private.contains(place.object)
            }
            Location::Memory(place, region) => {
                let memory = Memories::of(self.module, place.access.memory);
                footprint.may_overlap(&self.addresses, self.function.args(call), memory, region)
            }
        }
    }
}
