//! The places that an image can go: into an executable, into an object file, or into this process.

pub mod elf;
pub mod hosted;
pub mod instance;
pub mod object;

/// Lets these records of the runtime be written to a file as they lie in memory.
macro_rules! without_padding {
    ($($record:ty),*) => {$(
        // SAFETY: its layout is declared, and its fields leave no gaps.
        unsafe impl bytemuck::NoUninit for $record {}
    )*};
}
use without_padding;
