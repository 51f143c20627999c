//! Hosted instances: any number of them share one image, in a process that belongs to some other program.
//!
//! The library's plug-ins and the instances of an object file are both these. Unlike the rest of the runtime, this
//! part calls the C library, since the host has one.
//!
//! Nothing here belongs to a thread. An instance has its own stack, checks that stack's limit in code, and is found
//! through `gs`. So any thread can call it with no preparation, and leaves nothing behind when it ends.

mod call;
pub mod chain;
mod helpers;
mod instance;
mod interrupt;
#[cfg(feature = "object")]
mod object;
mod plan;
mod signals;
mod space;
mod system;

pub use self::call::Stop;
pub use self::helpers::helper_address;
pub use self::instance::{Instance, Limits};
pub use self::plan::*;
pub use self::signals::{TOO_OLD, install};
pub use self::space::Space;
pub use self::system::Stream;
pub use super::wasi::PipeEnd;
