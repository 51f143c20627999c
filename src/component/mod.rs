//! Linking a component into one core module, which then goes the way of any other.
//!
//! ```text
//! read -> instantiate -+-> merge -> a core module
//!                      +-> abi ----^
//! ```
//!
//! `instantiate` carries out the component's definitions at compile time. `merge` joins the core instances that
//! they make, and `abi` generates the canonical ABI between them as ordinary functions. So calls across modules are
//! direct, and the optimizer needs to know nothing of components.
//!
//! The linked module imports only functions: the host's, and one for each [`Trap`]. It exports the host's memory.

mod abi;
mod entries;
mod instantiate;
mod merge;
mod read;
#[cfg(test)]
mod tests;
pub mod types;

use std::ops::Range;

use anyhow::Result;
use rustc_hash::FxHashMap;

pub use self::abi::{Encoding, Trap};
pub use self::entries::export_name;
pub use self::merge::Origins;
pub use self::read::{sections, validate};

use self::instantiate::Instantiated;
use self::read::Tree;
use self::types::{FuncType, Types};
use crate::ir::Entity;
use crate::runtime::imports::MEMORY;

/// What the linked module is to export, besides the exchange memory.
#[derive(Clone, Copy)]
pub enum Entry<'a> {
    /// `_start`, for `wasi:cli/run`.
    Command,
    /// This function, which takes and returns numbers, under its [`export_name`].
    Function(&'a str),
    /// Every function, under its [`export_name`]. Each takes the addresses, in the exchange memory, of a tuple of
    /// its arguments and of room for its result.
    All,
}

pub struct Linked {
    pub module: Vec<u8>,
    pub origins: Origins,
    /// Where each core module is in the component.
    pub module_ranges: Vec<Range<usize>>,
    /// The imports that WASI 0.2 lacks: each is a whole interface, or one `interface#name`.
    pub unknown_imports: Vec<String>,
    /// The type of each function that the component exports.
    pub functions: FxHashMap<String, FuncType>,
    pub types: Types,
}

/// Validates and links a binary component.
pub fn link(component: &[u8], entry: Entry) -> Result<Linked> {
    validate(component)?;
    let tree = Tree::read(component)?;
    let Instantiated { mut abi, functions, unknown_imports } = instantiate::instantiate(&tree)?;
    match entry {
        Entry::Command => entries::export_command(&mut abi, &functions)?,
        Entry::Function(name) => entries::export_function(&mut abi, &functions, name)?,
        Entry::All => entries::export_all(&mut abi, &functions)?,
    }
    if let Some(exchange) = abi.host()?.memory {
        abi.merger.export(MEMORY, Entity::Memory(exchange));
    }
    let (module, origins) = abi.merger.finish()?;
    Ok(Linked {
        module,
        origins,
        module_ranges: tree.module_ranges.clone(),
        unknown_imports: unknown_imports.into_iter().collect(),
        functions: functions.into_iter().map(|(name, lifted)| (name, lifted.ty)).collect(),
        types: abi.types,
    })
}

/// The name of an interface, if its version is compatible with 0.2.0. A pre-release is compatible with nothing.
///
/// `wasi:io/poll@0.2.6` => `wasi:io/poll`
fn without_compatible_version(interface: &str) -> Option<&str> {
    let (name, patch) = interface.split_once("@0.2.")?;
    let patch = patch.split_once('+').map_or(patch, |(patch, _build)| patch);
    if patch.bytes().all(|digit| digit.is_ascii_digit()) { Some(name) } else { None }
}
