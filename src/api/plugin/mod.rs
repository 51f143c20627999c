//! Plug-ins: a module that is compiled once, and cheap instances of it that can move between threads.

mod context;
mod host;
mod instance;
mod interrupt;
mod module;
mod typed;
mod wasi;

pub use self::context::Context;
pub use self::host::{Host, HostResult};
pub use self::instance::Plugin;
pub use self::interrupt::Interrupt;
pub use self::module::{Export, Import, ItemType, Module, ModuleOptions};
pub use self::typed::{Function, Values};
pub use self::wasi::{Capture, Wasi};
