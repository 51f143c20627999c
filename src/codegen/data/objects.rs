//! The records of garbage collection: the span, the places of fields, and the objects that lie in the image.
//!
//! The collector neither moves nor frees an object of the image. If code can store a reference in it, it is a root.

use cranelift_entity::EntityRef;

use super::contents::POINTER;
use super::implied_fields::ImpliedFields;
use super::layout::{FieldPlace, ObjectPlace};
use super::shapes::StructLayout;
use super::type_numbers::Subtypes;
use super::usage::Usage;
use super::{Area, Builder};
use crate::codegen::instantiate::Initial;
use crate::codegen::machine::asm::DataOffset;
use crate::ir::{FieldId, Heap, Init, Object, Program, TypeId, World};
use crate::runtime::abi::Root;
use crate::runtime::object::{ELEMENTS_OFFSET, GRANULE, LENGTH_OFFSET, Span};

impl Builder<'_> {
    pub(super) fn add_heap(&mut self, program: &Program, initial: &Initial, usage: &Usage) {
        self.layout.uses_collector = usage.keeps_exceptions || usage.allocates;
        if !usage.has_gc && self.module.objects.is_empty() {
            return;
        }
        let data = self.area(self.unshared);
        let span = data.reserve(size_of::<Span>());
        data.roots.push(Root { record: span.as_u32(), words: Root::SPAN });
        self.layout.span = Some(self.unshared.record(span));

        if let World::Open = program.world {
            self.place_fields(usage, |_| true);
            self.add_objects(initial, usage);
            return;
        }
        // With no other module to read it, a field that this one never reads needs no room.
        let implied = ImpliedFields::of(program, initial, usage);
        self.place_fields(usage, |id| usage.read_fields.contains(id) && !implied.fields.contains(id));
        self.add_objects(initial, usage);
        for ty in self.module.types.keys() {
            self.add_implied_fields(ty, &implied);
        }
    }

    fn place_fields(&mut self, usage: &Usage, takes_room: impl Fn(FieldId) -> bool + Copy) {
        let types = &self.module.types;
        for ty in types.keys().filter(|&ty| types.heap(ty) == Heap::Aggregate(ty)) {
            if usage.allocated.contains(ty) {
                self.data.shapes.add(self.layout.type_numbers.of(ty), types, ty, takes_room);
            }
            if !types[ty].is_array() {
                let StructLayout { offsets, bytes } = StructLayout::of(types, ty, takes_room);
                self.layout.struct_bytes[ty] = bytes;
                for (&id, offset) in types.field_ids(ty).iter().zip(offsets) {
                    self.layout.fields[id] = offset.map_or(FieldPlace::Nowhere, FieldPlace::InObject);
                }
            }
        }
    }

    /// Fills in the entry of `ty` for each of its implied fields. The type that declares one adds its table.
    fn add_implied_fields(&mut self, ty: TypeId, implied: &ImpliedFields) {
        let number = self.layout.type_numbers.of(ty);
        for (index, &id) in self.module.types.field_ids(ty).iter().enumerate() {
            if !implied.fields.contains(id) {
                continue;
            }
            if let FieldPlace::Nowhere = self.layout.fields[id] {
                let Subtypes::Consecutive(count) = self.layout.type_numbers.subtypes(ty) else {
                    unreachable!("a closed world has all its types")
                };
                let table = self.data.reserve(count as usize * POINTER);
                self.layout.fields[id] = FieldPlace::ByType { table, first_number: number };
            }
            if let FieldPlace::ByType { table, first_number } = self.layout.fields[id]
                && let Some(value) = implied.value(ty, index)
            {
                self.initialize(Area::Image, table.plus((number - first_number) as usize * POINTER), value);
            }
        }
    }

    fn add_objects(&mut self, initial: &Initial, usage: &Usage) {
        for (id, object) in self.module.objects.iter() {
            let place = match initial.object_globals[id] {
                Some(global) => ObjectPlace::InGlobal(global),
                None => ObjectPlace::InImage(self.add_object(object, usage)),
            };
            self.layout.objects.push(place);
        }
    }

    fn add_object(&mut self, object: &Object, usage: &Usage) -> DataOffset {
        let types = &self.module.types;
        let (fields, ids) = (types[object.ty].fields(), types.field_ids(object.ty));
        let len = object.len().expect("an object of the image has a constant length");
        let is_array = types[object.ty].is_array();
        let bytes = if is_array {
            (ELEMENTS_OFFSET + len as usize * usize::from(fields[0].bytes)).next_multiple_of(GRANULE)
        } else {
            self.layout.struct_bytes[object.ty] as usize
        };
        let start = self.data.reserve(bytes);
        self.data.write(start, &self.layout.type_numbers.header(types, object.ty).to_le_bytes());
        if is_array {
            self.data.write(start.plus(LENGTH_OFFSET), &len.to_le_bytes());
        }

        for index in 0..len as usize {
            let (field, offset) = if is_array {
                (fields[0], ELEMENTS_OFFSET + index * usize::from(fields[0].bytes))
            } else if let FieldPlace::InObject(offset) = self.layout.fields[ids[index]] {
                (fields[index], offset as usize)
            } else {
                continue;
            };
            match object.value(index as u32).expect("it has so many") {
                Init::Const(constant) => {
                    self.data.write(start.plus(offset), &constant.bits().to_le_bytes()[..field.bytes.into()]);
                }
                reference => self.initialize(Area::Image, start.plus(offset), reference),
            }
        }
        let mut writable = fields.iter().zip(ids).filter(|&(_, &id)| usage.written_fields.contains(id));
        if writable.any(|(field, _)| field.ty.is_traced()) {
            self.data.roots.push(Root { record: start.index() as u32, words: (bytes / GRANULE) as u32 });
        }
        start
    }
}
