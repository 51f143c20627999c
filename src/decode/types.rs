//! Decoding types. The validator accepts those of garbage collection, so they are refused here.

use anyhow::{Result, bail};
use rustc_hash::FxHashMap;
use wasmparser::{self as wp, AbstractHeapType, CompositeInnerType, HeapType};

use super::context::Context;
use super::features::Unsupported;
use crate::ir::{Heap, Reference, Signature, Type};

impl Context {
    pub fn type_section(&mut self, groups: wp::TypeSectionReader) -> Result<()> {
        let mut known = FxHashMap::default();
        for group in groups {
            let group = group?;
            for ty in group.types() {
                let CompositeInnerType::Func(func) = &ty.composite_type.inner else { bail!(Unsupported::GC) };
                if group.types().len() > 1 || !ty.is_final || !ty.supertype_idxs.is_empty() {
                    bail!(Unsupported::GC);
                }
                let params = self.value_types(func.params())?;
                let results = self.value_types(func.results())?;
                let entry = known.entry(Signature { params, results });
                let id = *entry.or_insert_with_key(|new| self.module.types.push(new.clone()));
                self.type_ids.push(id);
            }
        }
        Ok(())
    }

    fn value_types(&self, types: &[wp::ValType]) -> Result<Vec<Type>> {
        types.iter().map(|&ty| self.value_type(ty)).collect()
    }

    pub fn value_type(&self, ty: wp::ValType) -> Result<Type> {
        Ok(match ty {
            wp::ValType::I32 => Type::I32,
            wp::ValType::I64 => Type::I64,
            wp::ValType::F32 => Type::F32,
            wp::ValType::F64 => Type::F64,
            wp::ValType::V128 => Type::V128,
            wp::ValType::Ref(ty) => {
                let heap = match ty.heap_type() {
                    // Only a recursive type names one that has not been decoded.
                    HeapType::Concrete(wp::UnpackedIndex::Module(index)) => {
                        Heap::Signature(*self.type_ids.get(index as usize).ok_or(Unsupported::GC)?)
                    }
                    heap => abstract_heap(heap)?,
                };
                Reference { heap, nullable: ty.is_nullable() }.into()
            }
        })
    }
}

/// The type that a null of `heap` has as a value.
pub fn null_type(heap: HeapType) -> Result<Type, Unsupported> {
    Ok(Type::from(Reference { heap: abstract_heap(heap)?, nullable: true }).top())
}

/// `heap`, or the least abstract heap above it.
fn abstract_heap(heap: HeapType) -> Result<Heap, Unsupported> {
    let HeapType::Abstract { ty, .. } = heap else { return Ok(Heap::Func) };
    match ty {
        AbstractHeapType::Func => Ok(Heap::Func),
        AbstractHeapType::NoFunc => Ok(Heap::NoFunc),
        AbstractHeapType::Extern => Ok(Heap::Extern),
        AbstractHeapType::NoExtern => Ok(Heap::NoExtern),
        AbstractHeapType::Exn => Ok(Heap::Exn),
        AbstractHeapType::NoExn => Ok(Heap::NoExn),
        _ => Err(Unsupported::GC),
    }
}

/// The type of the addresses of a memory, or of the indices of a table.
pub fn index_type(is_64: bool) -> Type {
    if is_64 { Type::I64 } else { Type::I32 }
}
