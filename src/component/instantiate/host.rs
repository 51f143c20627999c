//! The imports of the outermost component, which the host provides.
//!
//! A function of WASI 0.2 must have the type of its row in `runtime::preview2`, and becomes a core import from its
//! interface without the version. Any other is *unknown*. Its module is one that no row has: the interface with its
//! version, or after a `$` if it has none.

use std::collections::BTreeSet;
use std::rc::Rc;

use anyhow::{Result, bail, ensure};
use rustc_hash::FxHashMap;
use wasmparser::{ComponentTypeRef, InstanceTypeDeclaration, TypeBounds};

use super::scope::{ExportsId, Func, InstanceType, Item, Items, Scope, ScopeId, TypeItem};
use super::{Instantiator, MAX_DEPTH};
use crate::component::abi::{Callee, Instance, Lifted, Resource};
use crate::component::types::{FuncType, ResourceId, Type, TypeId};
use crate::component::without_compatible_version;
use crate::runtime::preview2::{self, FUNCTIONS, RESOURCES};

#[derive(Default)]
pub struct Host {
    /// Each of WASI's resources is the same in every compatible version.
    resources: FxHashMap<(&'static str, &'static str), ResourceId>,
    pub unknown: BTreeSet<String>,
}

/// What an import is called.
#[derive(Clone, Copy)]
struct Path<'p, 'a> {
    /// The instance that it is in, if any.
    interface: Option<&'p str>,
    name: &'a str,
    depth: usize,
}

impl Path<'_, '_> {
    fn is(self, interface: &str, name: &str) -> bool {
        self.name == name && self.interface.and_then(without_compatible_version) == Some(interface)
    }

    fn whole(self) -> String {
        match self.interface {
            Some(interface) => format!("{interface}#{}", self.name),
            None => self.name.into(),
        }
    }
}

impl<'a> Instantiator<'a> {
    pub(super) fn host_import(
        &mut self,
        scope: ScopeId,
        name: &'a str,
        ty: ComponentTypeRef,
    ) -> Result<Item<'a>> {
        self.host_item(scope, Path { interface: None, name, depth: 0 }, ty)
    }

    fn host_item(&mut self, scope: ScopeId, path: Path<'_, 'a>, ty: ComponentTypeRef) -> Result<Item<'a>> {
        self.abi.merger.charge(path.whole().len() as u64)?;
        let scope = &self.scopes[scope];
        Ok(match ty {
            ComponentTypeRef::Func(ty) => Item::Func(self.host_func(path, scope.func_type(ty))?),
            ComponentTypeRef::Type(TypeBounds::Eq(ty)) => Item::Type(scope.types[ty as usize].clone()),
            ComponentTypeRef::Type(TypeBounds::SubResource) => {
                Item::Type(TypeItem::Resource(self.host_resource(path)))
            }
            ComponentTypeRef::Instance(ty) => {
                let TypeItem::Instance(ty) = scope.types[ty as usize].clone() else {
                    unreachable!("it is an instance's type")
                };
                Item::Instance(self.host_instance(path, &ty)?)
            }
            ComponentTypeRef::Module(_) | ComponentTypeRef::Component(_) | ComponentTypeRef::Value(_) => {
                bail!(
                    "the import `{}` is a module or a component, which no host provides; compose it in first",
                    path.whole().escape_debug()
                )
            }
        })
    }

    fn host_instance(&mut self, path: Path, ty: &InstanceType<'a>) -> Result<ExportsId> {
        self.count_instance()?;
        self.abi.merger.charge(ty.len)?;
        let depth = path.depth + 1;
        ensure!(depth <= MAX_DEPTH, "the component's imports nest more deeply than the limit of {MAX_DEPTH}");
        let scope = self.scopes.push(Scope::inside(Some(ty.scope)));
        let interface = path.whole();
        let mut items = Items::new();
        for declaration in &ty.declarations {
            match declaration {
                InstanceTypeDeclaration::CoreType(_) => {}
                InstanceTypeDeclaration::Type(inner) => {
                    self.define_type(scope, Instance::HOST, inner, ty.len)
                }
                InstanceTypeDeclaration::Alias(alias) => self.alias(scope, alias),
                InstanceTypeDeclaration::Export { name, ty } => {
                    let path = Path { interface: Some(&interface), name: name.name, depth };
                    let item = self.host_item(scope, path, *ty)?;
                    self.scopes[scope].push(item.clone());
                    items.insert(name.name, item);
                }
            }
        }
        Ok(self.exports.push(items))
    }

    fn host_func(&mut self, path: Path<'_, 'a>, ty: FuncType) -> Result<Func<'a>> {
        let module = match FUNCTIONS.iter().find(|row| path.is(row.interface, row.name)) {
            Some(row) => {
                let params = row.params.iter().map(|ty| self.wasi_type(ty)).collect();
                let result = row.result.map(|ty| self.wasi_type(&ty));
                ensure!(
                    ty == self.abi.types.func(params, result),
                    "the import `{}` does not have the type that WASI 0.2 gives it",
                    path.whole().escape_debug()
                );
                row.interface.into()
            }
            None => self.note_unknown(path),
        };
        let callee = Callee::Import { module, name: path.name.into() };
        let lifted = Lifted { ty, callee, side: self.abi.host()?, post_return: None };
        Ok(Func { lifted: Rc::new(lifted), name: path.name })
    }

    fn host_resource(&mut self, path: Path) -> ResourceId {
        if let Some(&resource) = RESOURCES.iter().find(|known| path.is(known.interface, known.name)) {
            return self.wasi_resource(resource);
        }
        let module = self.note_unknown(path);
        self.abi.resources.push(resource_of_host(module, path.name))
    }

    /// Returns the core module to import it from.
    fn note_unknown(&mut self, path: Path) -> String {
        let is_wasi = |interface| {
            FUNCTIONS.iter().any(|row| Some(row.interface) == without_compatible_version(interface))
        };
        self.host.unknown.insert(match path.interface {
            Some(interface) if !is_wasi(interface) => interface.into(),
            _ => path.whole(),
        });
        match path.interface {
            Some(interface) if interface.contains('@') => interface.into(),
            Some(interface) => format!("${interface}"),
            None => "$".into(),
        }
    }

    fn wasi_resource(&mut self, resource: preview2::Resource) -> ResourceId {
        let preview2::Resource { interface, name } = resource;
        let add = || self.abi.resources.push(resource_of_host(interface.into(), name));
        *self.host.resources.entry((interface, name)).or_insert_with(add)
    }

    fn wasi_type(&mut self, ty: &preview2::Type) -> TypeId {
        use preview2::Type as Wit;
        let unsigned = |bytes| Type::Integer { bytes, signed: false };
        let owned = |names: &[&str]| names.iter().map(|&name| name.into()).collect();
        let ty = match *ty {
            Wit::Bool => Type::Bool,
            Wit::U8 => unsigned(1),
            Wit::U16 => unsigned(2),
            Wit::U32 => unsigned(4),
            Wit::U64 => unsigned(8),
            Wit::String => Type::String,
            Wit::List(element) => Type::List(self.wasi_type(element)),
            Wit::Tuple(fields) => Type::Tuple(fields.iter().map(|ty| self.wasi_type(ty)).collect()),
            Wit::Record(fields) => {
                Type::Record(fields.iter().map(|&(name, ty)| (name.into(), self.wasi_type(&ty))).collect())
            }
            Wit::Variant(cases) => {
                Type::Variant(cases.iter().map(|&(name, ty)| (name.into(), self.wasi_payload(ty))).collect())
            }
            Wit::Enum(names) => Type::Enum(owned(names)),
            Wit::Flags(names) => Type::Flags(owned(names)),
            Wit::Option(payload) => Type::Option(self.wasi_type(payload)),
            Wit::Result { ok, error } => Type::Result(self.wasi_payload(*ok), self.wasi_payload(*error)),
            Wit::Own(resource) => Type::Own(self.wasi_resource(resource)),
            Wit::Borrow(resource) => Type::Borrow(self.wasi_resource(resource)),
        };
        self.abi.types.intern(ty)
    }

    fn wasi_payload(&mut self, ty: Option<preview2::Type>) -> Option<TypeId> {
        ty.map(|ty| self.wasi_type(&ty))
    }
}

fn resource_of_host(module: String, name: &str) -> Resource {
    let destructor = Callee::Import { module, name: format!("[dtor]{name}") };
    Resource { instance: Instance::HOST, destructor: Some(destructor) }
}
