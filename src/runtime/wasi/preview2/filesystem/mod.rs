//! Files and directories. Each stands for a descriptor of preview 1, whose calls do the work.

mod attributes;
mod contents;
mod directories;
pub mod entries;
mod handle;

pub use self::attributes::*;
pub use self::contents::*;
pub use self::directories::*;
