//! What reads and writes which parts of memory and which globals.

pub mod accesses;
pub mod alias;
pub mod c_memory;
pub mod constant_bytes;
pub mod fields;
pub mod footprint;
pub mod mod_ref;
pub mod reaching;
pub mod restored_globals;
#[cfg(test)]
mod tests;
pub mod touched;
