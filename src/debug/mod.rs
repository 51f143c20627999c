//! From positions to names and lines, for backtraces, debuggers and profilers.
//!
//! A [`Source`] is what a module's bytes say about each offset in them. Together with the positions in an image,
//! it gives the [`Sites`] that a backtrace reads, and the DWARF that other programs do.

mod metered;
mod read_dwarf;
mod sites;
mod source;
#[cfg(test)]
mod tests;
mod texts;
mod write_dwarf;

pub use sites::Sites;
pub use source::{Lines, Source};
pub use write_dwarf::dwarf_sections;
