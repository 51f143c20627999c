//! The type section.

use wasm_encoder as we;

use crate::encode::census::delivered_types;
use crate::encode::indices::Indices;
use crate::encode::layout::groups::Member;
use crate::encode::operators::value_type;
use crate::ir::{Composite, Field, Module, Signature, Type};

pub fn section(module: &Module, indices: &Indices) -> we::TypeSection {
    let mut section = we::TypeSection::new();
    let define = |member| definition(module, indices, member);
    for group in &indices.groups {
        match &group[..] {
            [member] => section.ty().subtype(&define(member)),
            members => section.ty().rec(members.iter().map(define)),
        }
    }
    for &clause in &indices.clauses {
        let results = delivered_types(module, clause);
        section.ty().function([], results.iter().map(|&ty| value_type(ty, indices)));
    }
    section
}

fn definition(module: &Module, indices: &Indices, &Member { ty, is_final }: &Member) -> we::SubType {
    let value = |&ty: &Type| value_type(ty, indices);
    let field = |field: &Field| {
        let element_type = match field.bytes {
            1 => we::StorageType::I8,
            2 => we::StorageType::I16,
            _ => we::StorageType::Val(value(&field.ty)),
        };
        we::FieldType { element_type, mutable: field.mutable }
    };
    let inner = match &module.types[ty].composite {
        Composite::Func(Signature { params, results }) => we::CompositeInnerType::Func(we::FuncType::new(
            params.iter().map(value),
            results.iter().map(value),
        )),
        Composite::Struct(fields) => {
            we::CompositeInnerType::Struct(we::StructType { fields: fields.iter().map(field).collect() })
        }
        Composite::Array(element) => we::CompositeInnerType::Array(we::ArrayType(field(element))),
    };
    we::SubType {
        is_final,
        supertype_idxs: module.types[ty].supertype.iter().map(|&ty| indices.types.of(ty)).collect(),
        composite_type: we::CompositeType { inner, shared: false, descriptor: None, describes: None },
    }
}
