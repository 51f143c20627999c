//! A compiled module, and the lists of what it imports and exports.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use anyhow::{Result, bail};

use super::typed::{Function, Values};
use crate::api::value::{self, ValueType};
use crate::api::{Error, binary};
use crate::driver::hosted as driver;
use crate::ir::Signature;
use crate::load::hosted::{self, Loaded};
use crate::runtime::hosted::EntryPoint;
use crate::settings::{OptLevel, Settings};

/// A module that has been compiled, from which a [`Host`](crate::Host) makes any number of plug-ins.
///
/// A clone is only another handle, and any thread may have one.
///
/// ```
/// use wasmelt::{Host, Module};
///
/// let module = Module::new(r#"(func (export "add") (param i32 i32) (result i32) local.get 0 local.get 1 i32.add)"#)?;
/// let add = module.function::<(i32, i32), i32>("add")?;
/// let mut plugin = Host::new().instantiate(&module, ())?;
/// assert_eq!(plugin.call_typed(&add, (40, 2))?, 42);
/// # Ok::<(), wasmelt::Error>(())
/// ```
#[derive(Clone)]
pub struct Module(pub(super) Arc<Shared>);

pub(super) struct Shared {
    pub loaded: Arc<Loaded>,
    /// The position of each export, by its name.
    positions: HashMap<String, usize>,
    imports: Vec<Import>,
    exports: Vec<Export>,
}

impl Module {
    /// Compiles a module in the binary or the text format. It optimizes fully, and uses no cache.
    ///
    /// # Errors
    /// As for [`ModuleOptions::compile`].
    pub fn new(module: impl AsRef<[u8]>) -> Result<Module, Error> {
        ModuleOptions::new().compile(module)
    }

    fn of(loaded: Loaded) -> Module {
        let mut imports = vec![];
        for hosted::Import { module, name, ty } in &loaded.interface.imports {
            imports.push(Import { module: module.clone(), name: name.clone(), ty: ItemType::of(ty) });
        }
        let (mut exports, mut positions) = (vec![], HashMap::new());
        for hosted::Export { name, ty, .. } in &loaded.interface.exports {
            positions.insert(name.clone(), exports.len());
            exports.push(Export { name: name.clone(), ty: ItemType::of(ty) });
        }
        Module(Arc::new(Shared { loaded: Arc::new(loaded), positions, imports, exports }))
    }

    /// What it imports, in the module's order.
    pub fn imports(&self) -> &[Import] {
        &self.0.imports
    }

    /// What it exports, in the module's order.
    pub fn exports(&self) -> &[Export] {
        &self.0.exports
    }

    /// Finds an exported function and checks its type, once for all plug-ins of this module.
    ///
    /// # Errors
    /// Fails if there is no such function, or if it does not take `Params` and return `Results`.
    pub fn function<Params: Values, Results: Values>(
        &self,
        export: &str,
    ) -> Result<Function<Params, Results>, Error> {
        Function::new(self, export).map_err(Error::new)
    }

    pub(super) fn export(&self, name: &str) -> Option<&hosted::Export> {
        Some(&self.0.loaded.interface.exports[*self.0.positions.get(name)?])
    }

    pub(super) fn exported_function(&self, name: &str) -> Result<(&Signature, EntryPoint)> {
        let Some(export) = self.export(name) else { bail!("there is no export `{}`", name.escape_debug()) };
        let hosted::ItemType::Function(signature) = &export.ty else {
            bail!("the export `{}` is {}, and not a function", name.escape_debug(), export.ty);
        };
        Ok((signature, export.target))
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Module").finish_non_exhaustive()
    }
}

/// How to compile a [`Module`].
#[derive(Clone, Debug, Default)]
pub struct ModuleOptions {
    settings: Settings,
    uses_cache: bool,
}

impl ModuleOptions {
    /// The options of [`Module::new`].
    pub fn new() -> ModuleOptions {
        ModuleOptions::default()
    }

    /// Sets how hard to optimize.
    pub fn level(&mut self, level: OptLevel) -> &mut ModuleOptions {
        self.settings.level = level;
        self
    }

    /// Sets whether to use the cache of `wasmelt run`, in `$XDG_CACHE_HOME/wasmelt`. An entry serves only the build
    /// of the program that made it. If the cache cannot be used, the module is simply compiled.
    pub fn cache(&mut self, cache: bool) -> &mut ModuleOptions {
        self.uses_cache = cache;
        self
    }

    /// Compiles a module in the binary or the text format.
    ///
    /// # Errors
    /// Fails if the module is invalid, unsupported or too large, if it is a component or spawns threads, or if the
    /// processor lacks x86-64-v3.
    pub fn compile(&self, module: impl AsRef<[u8]>) -> Result<Module, Error> {
        let compile = if self.uses_cache { driver::cached_package } else { driver::package };
        let package = binary(module.as_ref()).and_then(|binary| compile(&binary, &self.settings));
        package.and_then(Loaded::new).map(Module::of).map_err(Error::new)
    }
}

/// Something that a module imports.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Import {
    /// The first of its two names.
    pub module: String,
    /// The second.
    pub name: String,
    /// What it must be.
    pub ty: ItemType,
}

/// Something that a module exports.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Export {
    /// Its name, which no other export has.
    pub name: String,
    /// What it is.
    pub ty: ItemType,
}

/// What an import or an export is.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ItemType {
    /// A function.
    Function {
        /// What it takes.
        params: Vec<ValueType>,
        /// What it returns.
        results: Vec<ValueType>,
    },
    /// A linear memory.
    Memory,
    /// A global, with a value of this type.
    Global(ValueType),
    /// A table.
    Table,
    /// The tag of an exception.
    Tag,
}

impl ItemType {
    fn of(ty: &hosted::ItemType) -> ItemType {
        match ty {
            hosted::ItemType::Function(Signature { params, results }) => ItemType::Function {
                params: params.iter().map(value::from_type).collect(),
                results: results.iter().map(value::from_type).collect(),
            },
            hosted::ItemType::Memory => ItemType::Memory,
            hosted::ItemType::Global(ty) => ItemType::Global(value::from_type(ty)),
            hosted::ItemType::Table => ItemType::Table,
            hosted::ItemType::Tag => ItemType::Tag,
        }
    }
}
