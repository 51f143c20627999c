//! Instantiating a component at compile time.
//!
//! A component's definitions are carried out in order, as an engine would, but on symbols: to instantiate a core
//! module is to add it to the merged one, and to lower a function is to generate its adapter.

mod host;
mod scope;
mod types;

use std::collections::BTreeSet;
use std::rc::Rc;

use anyhow::{Result, bail, ensure};
use cranelift_entity::PrimaryMap;
use rustc_hash::FxHashMap;
use wasmparser::{self as wp, CanonicalFunction, CanonicalOption, ComponentAlias, Payload};

use self::host::Host;
use self::scope::{Closure, CoreInstance, ExportsId, Func, Item, Items, Scope, ScopeId};
use super::abi::{Abi, Callee, Encoding, Instance, Lifted, Passing, Side};
use super::read::{ComponentId, Definition, Tree};
use crate::ir::{Entity, FuncId};

/// The most instances of components and core modules that there may be, and how deeply they may nest.
const MAX_INSTANCES: usize = 10_000;
const MAX_DEPTH: usize = 100;

/// What the outermost component turned out to be.
pub struct Instantiated<'a> {
    pub abi: Abi<'a>,
    /// The functions that it exports, and those of the instances that it exports, as `interface#name`.
    pub functions: Vec<(String, Rc<Lifted>)>,
    pub unknown_imports: BTreeSet<String>,
}

pub fn instantiate<'a>(tree: &'a Tree<'a>) -> Result<Instantiated<'a>> {
    let has_exceptions = tree.modules.values().any(|module| !module.tags.is_empty());
    let mut instantiator = Instantiator {
        tree,
        abi: Abi::new(has_exceptions),
        scopes: PrimaryMap::new(),
        exports: PrimaryMap::new(),
        host: Host::default(),
        instance_count: 0,
    };
    let outermost = Closure { component: ComponentId::OUTERMOST, outer: None };
    let exports = instantiator.component(outermost, None, None)?;
    let functions = instantiator.functions(exports)?;
    Ok(Instantiated { abi: instantiator.abi, functions, unknown_imports: instantiator.host.unknown })
}

struct Instantiator<'a> {
    tree: &'a Tree<'a>,
    abi: Abi<'a>,
    scopes: PrimaryMap<ScopeId, Scope<'a>>,
    exports: PrimaryMap<ExportsId, Items<'a>>,
    host: Host,
    instance_count: usize,
}

/// The component instance that is being made.
#[derive(Clone, Copy)]
struct Current {
    scope: ScopeId,
    instance: Instance,
    depth: usize,
}

impl<'a> Instantiator<'a> {
    /// Without `arguments`, the imports are the host's.
    fn component(
        &mut self,
        closure: Closure,
        arguments: Option<&Items<'a>>,
        parent: Option<Current>,
    ) -> Result<ExportsId> {
        self.count_instance()?;
        let depth = parent.map_or(1, |parent| parent.depth + 1);
        ensure!(
            depth <= MAX_DEPTH,
            "the component's instances nest more deeply than the limit of {MAX_DEPTH}"
        );
        let scope = self.scopes.push(Scope::inside(closure.outer));
        let instance = self.abi.add_instance(parent.map(|parent| parent.instance));
        let current = Current { scope, instance, depth };
        let mut exports = Items::new();
        for definition in &self.tree.components[closure.component] {
            match *definition {
                Definition::Module(module) => self.scopes[scope].modules.push(module),
                Definition::Component(component) => {
                    self.scopes[scope].components.push(Closure { component, outer: Some(scope) });
                }
                Definition::Section(ref section) => {
                    self.section(current, section, arguments, &mut exports)?
                }
            }
        }
        Ok(self.exports.push(exports))
    }

    fn count_instance(&mut self) -> Result<()> {
        self.instance_count += 1;
        ensure!(
            self.instance_count <= MAX_INSTANCES,
            "the component has more instances than the limit of {MAX_INSTANCES}"
        );
        Ok(())
    }

    fn section(
        &mut self,
        current: Current,
        section: &Payload<'a>,
        arguments: Option<&Items<'a>>,
        exports: &mut Items<'a>,
    ) -> Result<()> {
        let scope = current.scope;
        if let Some((_, range)) = section.as_section() {
            self.abi.merger.position = range.start as u32;
            self.abi.merger.charge(range.end - range.start + 1)?;
        }
        match section {
            Payload::ComponentImportSection(imports) => {
                for import in imports.clone() {
                    let wp::ComponentImport { name, ty } = import?;
                    let item = match arguments {
                        Some(arguments) => arguments[name.name].clone(),
                        None => self.host_import(scope, name.name, ty)?,
                    };
                    self.scopes[scope].push(item);
                }
            }
            Payload::ComponentExportSection(section) => {
                for export in section.clone() {
                    let wp::ComponentExport { name, kind, index, .. } = export?;
                    let item = self.scopes[scope].get_as(kind, index, name.name);
                    self.scopes[scope].push(item.clone());
                    exports.insert(name.name, item);
                }
            }
            Payload::ComponentTypeSection(types) => {
                let len = types.range().end - types.range().start;
                for ty in types.clone() {
                    self.define_type(scope, current.instance, &ty?, len);
                }
            }
            Payload::ComponentAliasSection(aliases) => {
                for alias in aliases.clone() {
                    self.alias(scope, &alias?);
                }
            }
            Payload::InstanceSection(instances) => {
                for instance in instances.clone() {
                    let instance = self.core_instance(scope, instance?)?;
                    self.scopes[scope].core_instances.push(instance);
                }
            }
            Payload::ComponentInstanceSection(instances) => {
                for instance in instances.clone() {
                    let instance = self.instance(current, instance?)?;
                    self.scopes[scope].instances.push(instance);
                }
            }
            Payload::ComponentCanonicalSection(functions) => {
                for function in functions.clone().into_iter_with_offsets() {
                    let (offset, function) = function?;
                    self.abi.merger.position = offset as u32;
                    self.canon(current, function)?;
                }
            }
            // Core types matter only to validation.
            _ => {}
        }
        Ok(())
    }

    fn alias(&mut self, scope: ScopeId, alias: &ComponentAlias) {
        match *alias {
            ComponentAlias::InstanceExport { instance_index, name, .. } => {
                let instance = self.scopes[scope].instances[instance_index as usize];
                self.scopes[scope].push(self.exports[instance][name].clone());
            }
            ComponentAlias::CoreInstanceExport { instance_index, name, .. } => {
                let entity = self.core_export(scope, instance_index, name);
                self.scopes[scope].push_core(entity);
            }
            ComponentAlias::Outer { kind, count, index } => {
                let kind = match kind {
                    wp::ComponentOuterAliasKind::CoreType => return,
                    wp::ComponentOuterAliasKind::CoreModule => wp::ComponentExternalKind::Module,
                    wp::ComponentOuterAliasKind::Type => wp::ComponentExternalKind::Type,
                    wp::ComponentOuterAliasKind::Component => wp::ComponentExternalKind::Component,
                };
                let mut outer = scope;
                for _ in 0..count {
                    outer = self.scopes[outer].outer.expect("validation has counted the scopes");
                }
                let item = self.scopes[outer].get(kind, index);
                self.scopes[scope].push(item);
            }
        }
    }

    fn core_export(&self, scope: ScopeId, instance: u32, name: &str) -> Entity {
        match &self.scopes[scope].core_instances[instance as usize] {
            CoreInstance::OfModule(instance) => self.abi.merger.export_of(*instance, name),
            CoreInstance::Bundle(exports) => exports[name],
        }
    }

    fn core_instance(&mut self, scope: ScopeId, instance: wp::Instance<'a>) -> Result<CoreInstance<'a>> {
        match instance {
            wp::Instance::Instantiate { module_index, args } => {
                self.count_instance()?;
                let module = &self.tree.modules[self.scopes[scope].modules[module_index as usize]];
                let args: FxHashMap<&str, u32> = args.iter().map(|arg| (arg.name, arg.index)).collect();
                let resolve = |import: &wp::Import| self.core_export(scope, args[import.module], import.name);
                let imports: Vec<Entity> = module.imports.iter().map(resolve).collect();
                Ok(CoreInstance::OfModule(self.abi.merger.instantiate(module, &imports)?))
            }
            wp::Instance::FromExports(exports) => {
                let scope = &self.scopes[scope];
                let entities =
                    exports.iter().map(|export| (export.name, scope.get_core(export.kind, export.index)));
                Ok(CoreInstance::Bundle(entities.collect()))
            }
        }
    }

    fn instance(&mut self, current: Current, instance: wp::ComponentInstance<'a>) -> Result<ExportsId> {
        let scope = &self.scopes[current.scope];
        match instance {
            wp::ComponentInstance::Instantiate { component_index, args } => {
                let arguments = args.iter().map(|arg| (arg.name, scope.get(arg.kind, arg.index))).collect();
                self.component(scope.components[component_index as usize], Some(&arguments), Some(current))
            }
            wp::ComponentInstance::FromExports(exports) => {
                let mut items = Items::new();
                for wp::ComponentExport { name, kind, index, .. } in exports {
                    items.insert(name.name, scope.get_as(kind, index, name.name));
                }
                Ok(self.exports.push(items))
            }
        }
    }

    fn canon(&mut self, current: Current, function: CanonicalFunction) -> Result<()> {
        let (abi, scope, instance) = (&mut self.abi, &mut self.scopes[current.scope], current.instance);
        let core_func = match function {
            CanonicalFunction::Lift { core_func_index, type_index, options } => {
                let (side, post_return) = read_options(scope, instance, &options);
                let callee = Callee::Core(scope.core_funcs[core_func_index as usize]);
                let lifted = Lifted { ty: scope.func_type(type_index), callee, side, post_return };
                scope.funcs.push(Func { lifted: Rc::new(lifted), name: "adapter" });
                return Ok(());
            }
            CanonicalFunction::Lower { func_index, options } => {
                let (side, _) = read_options(scope, instance, &options);
                let Func { lifted, name } = &scope.funcs[func_index as usize];
                abi.adapter(name, lifted, side, Passing::Canonical)?
            }
            CanonicalFunction::ResourceNew { resource } => {
                abi.resource_new(instance, scope.resource(resource))?
            }
            CanonicalFunction::ResourceRep { resource } => {
                abi.resource_rep(instance, scope.resource(resource))?
            }
            CanonicalFunction::ResourceDrop { resource } => {
                abi.resource_drop(instance, scope.resource(resource))?
            }
            other => bail!("unsupported built-in function: {other:?}"),
        };
        scope.core_funcs.push(core_func);
        Ok(())
    }

    fn functions(&mut self, exports: ExportsId) -> Result<Vec<(String, Rc<Lifted>)>> {
        let mut functions = vec![];
        for (&name, item) in &self.exports[exports] {
            match item {
                Item::Func(func) => functions.push((name.into(), func.lifted.clone())),
                Item::Instance(inner) => {
                    for (inner_name, item) in &self.exports[*inner] {
                        self.abi.merger.charge((name.len() + inner_name.len()) as u64)?;
                        if let Item::Func(func) = item {
                            functions.push((format!("{name}#{inner_name}"), func.lifted.clone()));
                        }
                    }
                }
                Item::Module(_) | Item::Type(_) | Item::Component(_) => {}
            }
        }
        Ok(functions)
    }
}

/// One side of a call, and its `post-return` function.
fn read_options(scope: &Scope, instance: Instance, options: &[CanonicalOption]) -> (Side, Option<FuncId>) {
    let mut side = Side::of(instance);
    let mut post_return = None;
    for &option in options {
        match option {
            CanonicalOption::UTF8 => side.encoding = Encoding::Utf8,
            CanonicalOption::UTF16 => side.encoding = Encoding::Utf16,
            CanonicalOption::CompactUTF16 => side.encoding = Encoding::Latin1OrUtf16,
            CanonicalOption::Memory(memory) => side.memory = Some(scope.memories[memory as usize]),
            CanonicalOption::Realloc(func) => side.realloc = Some(scope.core_funcs[func as usize]),
            CanonicalOption::PostReturn(func) => post_return = Some(scope.core_funcs[func as usize]),
            CanonicalOption::Async
            | CanonicalOption::Callback(_)
            | CanonicalOption::CoreType(_)
            | CanonicalOption::Gc => unreachable!("the option does not validate"),
        }
    }
    (side, post_return)
}
