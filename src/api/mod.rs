//! The library's public face. Each item here is a promise, so none shows the IR or a dependency's type.

mod compiler;
mod error;
mod grant;
mod instance;
mod optimizer;
mod value;

use std::borrow::Cow;
use std::path::Path;

pub use compiler::{Compiler, Executable};
pub use error::{Error, Trap};
pub use grant::Grant;
pub use instance::{Caller, Instance, Linker};
pub use optimizer::{Optimized, Optimizer};
pub use value::{Value, ValueType};

use crate::decode;

/// The binary form of a module that is in either format.
fn binary(module: &[u8]) -> anyhow::Result<Cow<'_, [u8]>> {
    if decode::text::is_binary(module) {
        return Ok(module.into());
    }
    Ok(decode::text::to_binary(Path::new(""), module.into())?.into())
}
