//! What the fields of structs and the elements of arrays can hold.
//!
//! A field holds what its object was made with, or what some instruction has written. The first is kept for each
//! type, so that a field which differs between subtypes, as a vtable does, is still a constant where the subtype is
//! known. The second is kept for each `FieldId`, since a write through a supertype may reach any subtype.
//!
//! ```text
//! struct.new $Circle (global.get $circle_methods) ...     Exactly($Circle, 0) = $circle_methods
//! struct.new $Square (global.get $square_methods) ...     Below($Shape, 0)    = some (ref $ShapeMethods)
//! ```
//!
//! If the outside can see objects, it can make them and write to them, and only immutable fields of the module's own
//! objects are known.

use cranelift_entity::EntitySet;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Task;
use crate::analysis::{Fact, Referent, outside_sees_objects, references};
use crate::ir::*;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key {
    /// What the field at this position starts as in the objects of just this type.
    Exactly(TypeId, usize),
    /// And in those of this type and of its subtypes.
    Below(TypeId, usize),
    Written(FieldId),
}

#[derive(Default)]
struct Cell {
    value: Fact,
    readers: Vec<Task>,
}

pub struct Fields<'a> {
    module: &'a Module,
    is_shared: bool,
    cells: FxHashMap<Key, Cell>,
    /// Which cells a read depends on can change, so it registers each time, and this keeps out the repeats.
    registered: FxHashSet<(Key, Task)>,
    /// The reads that must be evaluated again.
    pub stale: Vec<Task>,
}

impl<'a> Fields<'a> {
    pub fn new(program: &'a Program) -> Fields<'a> {
        let module = &program.module;
        let mut fields = Fields {
            module,
            is_shared: outside_sees_objects(program),
            cells: FxHashMap::default(),
            registered: FxHashSet::default(),
            stale: vec![],
        };
        for object in module.objects.values() {
            let definition = &module.types[object.ty];
            for (position, init) in object.values.iter().enumerate() {
                let index = if definition.is_array() { 0 } else { position };
                fields.initialize(
                    object.ty,
                    index,
                    Fact::of_init(module, init, definition.fields()[index].ty),
                );
            }
        }
        fields
    }

    /// Notes what `gc` puts in objects, and returns what it gets from them. That is varying if it gets nothing.
    pub fn evaluate(&mut self, gc: Gc, args: &[Fact], reader: Task) -> Fact {
        match gc {
            Gc::StructGet(member) | Gc::ArrayGet(member) => {
                return self.read(member, args[0], args.get(1).copied(), reader);
            }
            Gc::StructNew(ty) => {
                for (index, &value) in args.iter().enumerate() {
                    self.initialize(ty, index, value);
                }
            }
            Gc::ArrayNewFixed(ty) => {
                for &value in args {
                    self.initialize(ty, 0, value);
                }
            }
            Gc::ArrayNew(ty) => self.initialize(ty, 0, args[0]),
            Gc::ArrayNewData(ty, _) | Gc::ArrayNewElem(ty, _) => self.initialize(ty, 0, Fact::Varying),
            Gc::StructSet(member) => self.write(member.ty, member.index.into(), args[1]),
            Gc::ArraySet(Member { ty, .. }) | Gc::ArrayFill(ty) => self.write(ty, 0, args[2]),
            Gc::ArrayInitData(ty, _) | Gc::ArrayInitElem(ty, _) => self.write(ty, 0, Fact::Varying),
            Gc::ArrayCopy { to, from } => {
                let value = self.read(Member::new(&self.module.types, from, 0, false), args[2], None, reader);
                self.write(to, 0, value);
            }
            _ => {}
        }
        Fact::Varying
    }

    /// The mutable fields that can change, or none if any can.
    pub fn into_written(self) -> Option<EntitySet<FieldId>> {
        if self.is_shared {
            return None;
        }
        let mut written = EntitySet::new();
        for (key, cell) in self.cells {
            if let Key::Written(id) = key
                && cell.value != Fact::Unreached
            {
                written.insert(id);
            }
        }
        Some(written)
    }

    fn initialize(&mut self, ty: TypeId, index: usize, value: Fact) {
        let types = &self.module.types;
        let value = as_stored(types[ty].fields()[index], value, types);
        if self.lower(Key::Exactly(ty, index), value) {
            for ancestor in types.lineage(ty).take_while(|&ancestor| index < types[ancestor].fields().len()) {
                self.lower(Key::Below(ancestor, index), value);
            }
        }
    }

    fn write(&mut self, ty: TypeId, index: usize, value: Fact) {
        let types = &self.module.types;
        self.lower(
            Key::Written(types.field_ids(ty)[index]),
            as_stored(types[ty].fields()[index], value, types),
        );
    }

    fn lower(&mut self, key: Key, value: Fact) -> bool {
        let cell = self.cells.entry(key).or_default();
        let changed = cell.value.meet(value, &self.module.types);
        if changed {
            self.stale.extend(&cell.readers);
        }
        changed
    }

    fn read(&mut self, member: Member, object: Fact, index: Option<Fact>, reader: Task) -> Fact {
        let types = &self.module.types;
        let object: Referent =
            object.referent(Type::AnyRef).narrowed(Heap::Aggregate(member.ty).non_null(), types);
        let Heap::Aggregate(ty) = object.ty.heap else { return Fact::Unreached };
        if self.is_shared && (member.mutable || !object.has_exact_type()) {
            return Fact::Varying;
        }
        // The elements that a copy reads have no one index.
        let index = if types[ty].is_array() { index.or(Some(Fact::Varying)) } else { None };
        let unsigned = Member { signed: false, ..member };
        let mut value = match references::initial_member(self.module, unsigned, object, index) {
            Some(value) => value,
            None if object.has_exact_type() => self.get(Key::Exactly(ty, member.index.into()), reader),
            None => self.get(Key::Below(ty, member.index.into()), reader),
        };
        if member.mutable {
            value.meet(self.get(Key::Written(member.field_id(types)), reader), types);
        }
        match value {
            Fact::Const(constant) => Fact::Const(member.field(types).read_back(constant, member.signed)),
            _ => value,
        }
    }

    fn get(&mut self, key: Key, reader: Task) -> Fact {
        let cell = self.cells.entry(key).or_default();
        if cell.value != Fact::Varying && self.registered.insert((key, reader)) {
            cell.readers.push(reader);
        }
        cell.value
    }
}

/// What `field` holds once `value` has been put in it.
fn as_stored(field: Field, value: Fact, types: &Types) -> Fact {
    match value {
        Fact::Const(constant) => Fact::Const(field.read_back(constant, false)),
        _ => value.within(field.ty, types),
    }
}
