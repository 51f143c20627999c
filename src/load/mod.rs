//! The two places that an image can go: into an executable, or into this process.

pub mod elf;
pub mod instance;
