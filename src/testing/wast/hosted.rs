//! Running a script's modules as hosted instances, which are what plug-ins and object files have.
//!
//! Such an instance cannot be linked to another. So it is for the modules that import nothing, and that no later one
//! can import from.

use std::ptr;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use rustc_hash::{FxHashMap, FxHashSet};

use super::directive::Directive;
use crate::debug::Source;
use crate::driver::hosted as driver;
use crate::driver::native::DEFAULT_STACK_SIZE;
use crate::ir::{Module, Program};
use crate::load::hosted::{Export, ItemType, Loaded, Owned, Package, failure};
use crate::load::instance::Value;
use crate::runtime::abi::Slot;
use crate::runtime::hosted::{EntryPoint, Limits};
use crate::runtime::imports::INITIALIZE;
use crate::settings::Settings;

/// The positions of the directives that make an instance which the script goes on to register.
pub fn registered(directives: &[Directive]) -> FxHashSet<usize> {
    let (mut latest, mut named) = (None, FxHashMap::default());
    let mut registered = FxHashSet::default();
    for (position, directive) in directives.iter().enumerate() {
        let name = match directive {
            Directive::Module(module) => module.name(),
            Directive::Instance { name, .. } => *name,
            Directive::Register { instance, .. } => {
                registered.extend(instance.map_or(latest, |name| named.get(name.name()).copied()));
                continue;
            }
            _ => continue,
        };
        latest = Some(position);
        named.extend(name.map(|name| (name.name(), position)));
    }
    registered
}

/// Whether a hosted instance of `module` does just what a script expects. One would call `_initialize` unasked.
pub fn suits(module: &Module) -> bool {
    module.imports.is_empty() && module.export(INITIALIZE).is_none()
}

pub struct Hosted(Owned);

impl Hosted {
    /// An instance that has run no code. `program` has no imports.
    pub fn new(program: Program, source: &Source, settings: &Settings) -> Result<Hosted> {
        // It goes through the form that the cache has, to test that too.
        let package = Package::from_bytes(&driver::package_of(program, source, settings)?.to_bytes())?;
        let limits = Limits { max_memory: Limits::NO_MAXIMUM, stack_size: DEFAULT_STACK_SIZE };
        Ok(Hosted(Owned::new(Arc::new(Loaded::new(package)?), limits)?))
    }

    pub fn start(&self) -> Result<()> {
        for &initializer in self.0.initializers() {
            // SAFETY: an initializer takes and returns nothing.
            unsafe { self.run(initializer, ptr::dangling_mut())? };
        }
        Ok(())
    }

    pub fn export(&self, name: &str) -> Option<&Export> {
        self.0.module().interface.export(name)
    }

    pub fn call(&self, export: &Export, args: &[Value]) -> Result<Vec<Value>> {
        let ItemType::Function(signature) = &export.ty else { bail!("not a function") };
        ensure!(args.iter().map(|arg| arg.ty()).eq(signature.params.iter().copied()), "wrong arguments");
        let mut slots: Vec<Slot> = args.iter().map(|arg| arg.to_slot()).collect();
        slots.resize(args.len().max(signature.results.len()), 0);
        // SAFETY: the slots suit the function, which leaves its results in them.
        unsafe {
            self.run(export.target, slots.as_mut_ptr())?;
            Ok(signature
                .results
                .iter()
                .zip(slots)
                .map(|(&ty, slot)| Value::outside_stores(ty, slot))
                .collect())
        }
    }

    pub fn global(&self, export: &Export) -> Result<Value> {
        let ItemType::Global(ty) = export.ty else { bail!("not a global") };
        // SAFETY: the record is that of a global of this type.
        Ok(unsafe { Value::outside_stores(ty, self.0.record::<Slot>(export.record).read_unaligned()) })
    }

    /// # Safety
    /// `target` must be of this instance, and `slots` must suit it.
    unsafe fn run(&self, target: EntryPoint, slots: *mut Slot) -> Result<()> {
        // SAFETY: it has no import, nothing borrows a memory, and the caller vouches for the rest.
        unsafe { self.0.call(target, slots) }.map_err(|stop| failure(&self.0, stop))
    }
}
