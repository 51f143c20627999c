//! The library's public face. Each item here is a promise, so none shows the IR or a dependency's type.

#[cfg(native)]
mod compiler;
mod error;
#[cfg(native)]
mod grant;
#[cfg(native)]
mod instance;
mod optimizer;
#[cfg(native)]
mod plugin;
mod profile;
#[cfg(native)]
mod trap;
#[cfg(native)]
mod value;

use std::borrow::Cow;
use std::path::Path;

pub use self::error::Error;
pub use self::optimizer::{Optimized, Optimizer};
pub use self::profile::Profile;
#[cfg(native)]
pub use self::{
    compiler::{Compiler, Executable, Object},
    grant::Grant,
    instance::{Caller, Instance, Linker},
    plugin::*,
    trap::Trap,
    value::{Value, ValueType},
};

use crate::decode;

/// The binary form of a module that is in either format.
fn binary(module: &[u8]) -> anyhow::Result<Cow<'_, [u8]>> {
    if decode::text::is_binary(module) {
        return Ok(module.into());
    }
    Ok(decode::text::to_binary(Path::new(""), module.into())?.into())
}
