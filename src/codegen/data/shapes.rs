//! Where the fields of structs lie, and the table from which the collector learns it.

use crate::ir::{FieldId, TypeId, Types};
use crate::runtime::object::{GRANULE, HEADER_BYTES, Shape, Shapes};

pub struct StructLayout {
    /// For each field its offset, if it takes room.
    pub offsets: Vec<Option<u32>>,
    pub bytes: u32,
}

impl StructLayout {
    /// Each field's offset depends only on the fields before it, so a subtype agrees with its supertypes. Fields
    /// that are narrower than a word share words, of which the first is the header's.
    pub fn of(types: &Types, ty: TypeId, takes_room: impl Fn(FieldId) -> bool) -> StructLayout {
        const WORD: u32 = GRANULE as u32;
        let mut layout = StructLayout { offsets: vec![], bytes: WORD };
        // The free part of the last shared word.
        let mut gap = HEADER_BYTES as u32..WORD;
        for (field, &id) in types[ty].fields().iter().zip(types.field_ids(ty)) {
            if !takes_room(id) {
                layout.offsets.push(None);
                continue;
            }
            let bytes = u32::from(field.bytes);
            let mut offset = gap.start.next_multiple_of(bytes);
            if offset + bytes <= gap.end {
                gap.start = offset + bytes;
            } else {
                offset = layout.bytes;
                layout.bytes += bytes.max(WORD);
                if bytes < WORD {
                    gap = offset + bytes..layout.bytes;
                }
            }
            layout.offsets.push(Some(offset));
        }
        layout
    }
}

/// The shape of each type, by its number. It is empty until one is added.
#[derive(Debug, Default)]
pub struct ShapeTable {
    pub shapes: Vec<Shape>,
    pub offsets: Vec<u32>,
}

impl ShapeTable {
    /// Describes `ty` as the type with this `number`. A signature needs no description.
    pub fn add(&mut self, number: u32, types: &Types, ty: TypeId, takes_room: impl Fn(FieldId) -> bool) {
        let first_offset = self.offsets.len() as u32;
        let shape = if types[ty].is_array() {
            let element = types.element(ty);
            Shape { bytes: element.bytes.into(), first_offset, offset_count: element.ty.is_traced().into() }
        } else {
            let layout = StructLayout::of(types, ty, takes_room);
            for (field, offset) in types[ty].fields().iter().zip(layout.offsets) {
                if field.ty.is_traced() {
                    self.offsets.extend(offset);
                }
            }
            Shape {
                bytes: layout.bytes,
                first_offset,
                offset_count: self.offsets.len() as u32 - first_offset,
            }
        };
        if self.shapes.len() <= number as usize {
            self.shapes.resize(number as usize + 1, Shape::default());
        }
        self.shapes[number as usize] = shape;
    }

    pub fn as_shapes(&self) -> Shapes<'_> {
        Shapes { shapes: &self.shapes, offsets: &self.offsets }
    }
}
