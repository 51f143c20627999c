//! Decoding types.

use anyhow::Result;
use cranelift_entity::EntityRef;
use wasmparser::{self as wp, AbstractHeapType, CompositeInnerType, HeapType};

use super::context::Context;
use crate::ir::{Composite, Definition, Field, Heap, Reference, Signature, Type, TypeId};

impl Context {
    pub fn type_section(&mut self, groups: wp::TypeSectionReader) -> Result<()> {
        for group in groups {
            self.recursion_group(&group?);
        }
        Ok(())
    }

    /// The group's types can name each other, so they first get the ids that they would have if it were new.
    fn recursion_group(&mut self, group: &wp::RecGroup) {
        let start = self.heaps.len();
        for (position, ty) in group.types().enumerate() {
            let id = TypeId::new(self.module.types.len() + position);
            let is_signature = matches!(ty.composite_type.inner, CompositeInnerType::Func(_));
            self.heaps.push(if is_signature { Heap::Signature(id) } else { Heap::Aggregate(id) });
        }
        let definitions = group.types().map(|ty| self.definition(ty)).collect();
        let first = self.module.types.intern_group(definitions);
        for (position, heap) in self.heaps[start..].iter_mut().enumerate() {
            *heap = self.module.types.heap(TypeId::new(first.index() + position));
        }
    }

    fn definition(&self, ty: &wp::SubType) -> Definition {
        let values = |types: &[wp::ValType]| types.iter().map(|&ty| self.value_type(ty)).collect();
        let composite = match &ty.composite_type.inner {
            CompositeInnerType::Func(func) => {
                Composite::Func(Signature { params: values(func.params()), results: values(func.results()) })
            }
            CompositeInnerType::Struct(ty) => {
                Composite::Struct(ty.fields.iter().map(|&it| self.field(it)).collect())
            }
            CompositeInnerType::Array(ty) => Composite::Array(self.field(ty.0)),
            CompositeInnerType::Cont(_) => unreachable!("continuations do not validate"),
        };
        let supertype = ty.supertype_idxs.first().map(|index| self.type_id(module_index(index.unpack())));
        Definition { composite, supertype, is_final: ty.is_final }
    }

    fn field(&self, field: wp::FieldType) -> Field {
        let ty = self.value_type(field.element_type.unpack());
        let bytes = match field.element_type {
            wp::StorageType::I8 => 1,
            wp::StorageType::I16 => 2,
            wp::StorageType::Val(_) => (ty.bits() / 8) as u8,
        };
        Field { ty, bytes, mutable: field.mutable }
    }

    pub fn value_type(&self, ty: wp::ValType) -> Type {
        match ty {
            wp::ValType::I32 => Type::I32,
            wp::ValType::I64 => Type::I64,
            wp::ValType::F32 => Type::F32,
            wp::ValType::F64 => Type::F64,
            wp::ValType::V128 => Type::V128,
            wp::ValType::Ref(ty) => self.reference(ty).into(),
        }
    }

    pub fn reference(&self, ty: wp::RefType) -> Reference {
        Reference { heap: self.heap(ty.heap_type()), nullable: ty.is_nullable() }
    }

    pub fn heap(&self, heap: HeapType) -> Heap {
        let ty = match heap {
            HeapType::Concrete(index) => return self.heaps[module_index(index) as usize],
            HeapType::Abstract { ty, .. } => ty,
            HeapType::Exact(_) => unreachable!("exact types do not validate"),
        };
        match ty {
            AbstractHeapType::Func => Heap::Func,
            AbstractHeapType::NoFunc => Heap::NoFunc,
            AbstractHeapType::Extern => Heap::Extern,
            AbstractHeapType::NoExtern => Heap::NoExtern,
            AbstractHeapType::Exn => Heap::Exn,
            AbstractHeapType::NoExn => Heap::NoExn,
            AbstractHeapType::Any => Heap::Any,
            AbstractHeapType::Eq => Heap::Eq,
            AbstractHeapType::I31 => Heap::I31,
            AbstractHeapType::Struct => Heap::Struct,
            AbstractHeapType::Array => Heap::Array,
            AbstractHeapType::None => Heap::None,
            AbstractHeapType::Cont | AbstractHeapType::NoCont => {
                unreachable!("continuations do not validate")
            }
        }
    }
}

fn module_index(index: wp::UnpackedIndex) -> u32 {
    index.as_module_index().expect("the parser gives indices as the module has them")
}

/// The type of the addresses of a memory, or of the indices of a table.
pub fn index_type(is_64: bool) -> Type {
    if is_64 { Type::I64 } else { Type::I32 }
}
