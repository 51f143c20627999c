//! Evaluating the definitions of types, with the resources of the instance at hand.

use wasmparser::{ComponentDefinedType as Defined, ComponentType, ComponentValType, PrimitiveValType};

use super::Instantiator;
use super::scope::{InstanceType, Scope, ScopeId, TypeItem};
use crate::component::abi::{Callee, Instance, Resource};
use crate::component::types::{Type, TypeId, Types};

impl<'a> Instantiator<'a> {
    /// `len` is the size of the section that holds the definition.
    pub(super) fn define_type(&mut self, id: ScopeId, instance: Instance, ty: &ComponentType<'a>, len: u64) {
        let scope = &self.scopes[id];
        let mut evaluator = Evaluator { scope, types: &mut self.abi.types };
        let item = match ty {
            ComponentType::Defined(ty) => TypeItem::Value(evaluator.defined(ty)),
            ComponentType::Func(ty) => {
                let params = ty.params.iter().map(|&(_, ty)| evaluator.value(ty)).collect();
                let result = evaluator.optional(ty.result);
                TypeItem::Func(self.abi.types.func(params, result))
            }
            ComponentType::Resource { dtor, .. } => {
                let destructor = dtor.map(|func| Callee::Core(scope.core_funcs[func as usize]));
                TypeItem::Resource(self.abi.resources.push(Resource { instance, destructor }))
            }
            ComponentType::Instance(declarations) => {
                TypeItem::Instance(InstanceType { declarations: declarations.clone(), scope: id, len }.into())
            }
            ComponentType::Component(_) => TypeItem::Component,
        };
        self.scopes[id].types.push(item);
    }
}

struct Evaluator<'s, 'a> {
    scope: &'s Scope<'a>,
    types: &'s mut Types,
}

impl Evaluator<'_, '_> {
    fn defined(&mut self, ty: &Defined) -> TypeId {
        let owned = |names: &[&str]| names.iter().map(|&name| name.into()).collect();
        let ty = match *ty {
            Defined::Primitive(ty) => primitive(ty),
            Defined::Record(ref fields) => {
                Type::Record(fields.iter().map(|&(name, ty)| (name.into(), self.value(ty))).collect())
            }
            Defined::Variant(ref cases) => {
                Type::Variant(cases.iter().map(|case| (case.name.into(), self.optional(case.ty))).collect())
            }
            Defined::List(element) => Type::List(self.value(element)),
            Defined::FixedLengthList(element, len) => Type::FixedList(self.value(element), len),
            Defined::Map(key, value) => {
                let entry = Type::Tuple(vec![self.value(key), self.value(value)]);
                Type::Map(self.types.intern(entry))
            }
            Defined::Tuple(ref fields) => Type::Tuple(fields.iter().map(|&ty| self.value(ty)).collect()),
            Defined::Flags(ref names) => Type::Flags(owned(names)),
            Defined::Enum(ref names) => Type::Enum(owned(names)),
            Defined::Option(payload) => Type::Option(self.value(payload)),
            Defined::Result { ok, err } => Type::Result(self.optional(ok), self.optional(err)),
            Defined::Own(resource) => Type::Own(self.scope.resource(resource)),
            Defined::Borrow(resource) => Type::Borrow(self.scope.resource(resource)),
            Defined::Future(_) | Defined::Stream(_) => unreachable!("asynchronous types do not validate"),
        };
        self.types.intern(ty)
    }

    fn value(&mut self, ty: ComponentValType) -> TypeId {
        match ty {
            ComponentValType::Primitive(ty) => self.types.intern(primitive(ty)),
            ComponentValType::Type(index) => match self.scope.types[index as usize] {
                TypeItem::Value(ty) => ty,
                _ => unreachable!("it is a value's type"),
            },
        }
    }

    fn optional(&mut self, ty: Option<ComponentValType>) -> Option<TypeId> {
        ty.map(|ty| self.value(ty))
    }
}

fn primitive(ty: PrimitiveValType) -> Type {
    match ty {
        PrimitiveValType::Bool => Type::Bool,
        PrimitiveValType::S8 => Type::Integer { bytes: 1, signed: true },
        PrimitiveValType::U8 => Type::Integer { bytes: 1, signed: false },
        PrimitiveValType::S16 => Type::Integer { bytes: 2, signed: true },
        PrimitiveValType::U16 => Type::Integer { bytes: 2, signed: false },
        PrimitiveValType::S32 => Type::Integer { bytes: 4, signed: true },
        PrimitiveValType::U32 => Type::Integer { bytes: 4, signed: false },
        PrimitiveValType::S64 => Type::Integer { bytes: 8, signed: true },
        PrimitiveValType::U64 => Type::Integer { bytes: 8, signed: false },
        PrimitiveValType::F32 => Type::Float { bytes: 4 },
        PrimitiveValType::F64 => Type::Float { bytes: 8 },
        PrimitiveValType::Char => Type::Char,
        PrimitiveValType::String => Type::String,
        PrimitiveValType::ErrorContext => unreachable!("asynchronous types do not validate"),
    }
}
