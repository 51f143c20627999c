//! Images for hosted instances, and running those in this process.
//!
//! A [`Package`] is such an image with its plan, and holds no address. It is what the cache keeps, what an object
//! file is made from, and what a [`Loaded`] module places here. `runtime::hosted` does the rest.

mod encoding;
mod instance;
mod interface;
mod loaded;
mod package;
mod plan;
mod registry;

pub use self::instance::{Halted, Owned, failure};
pub use self::interface::{Export, Import, Interface, ItemType};
pub use self::loaded::Loaded;
pub use self::package::{Package, Pointee};
