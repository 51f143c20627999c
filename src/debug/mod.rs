//! From positions to names and lines, for backtraces, debuggers and profilers.
//!
//! A [`Source`] is what a module's bytes say about each offset in them. Together with the positions in an image,
//! it gives the [`Sites`] that a backtrace reads, and the DWARF that other programs do. For an optimized module it
//! gives DWARF too, and a [`SourceMap`] of the input gives one of the output.

#[cfg(native)]
mod image_dwarf;
mod metered;
mod read_dwarf;
#[cfg(native)]
mod sites;
mod source;
mod source_map;
#[cfg(test)]
mod tests;
mod texts;
mod write_dwarf;

#[cfg(native)]
pub use self::{image_dwarf::dwarf_sections, sites::Sites};
pub use source::{Lines, Source};
pub use source_map::SourceMap;
pub use write_dwarf::dwarf_of_module;

use crate::ir::Position;

/// A function of a module that has been written. Its offsets count from the start of that module.
pub struct Body {
    /// From each offset to the next, the code stands for the position.
    pub steps: Vec<(u32, Position)>,
    pub end: u32,
}
