//! The addresses that code names, and that only the linker knows.

use cranelift_entity::entity_impl;

/// A routine of the image: one for each function, and then the glue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RoutineId(u32);
entity_impl!(RoutineId);

/// A place in the image's data, in bytes from its start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DataOffset(u32);
entity_impl!(DataOffset);

impl DataOffset {
    pub fn plus(self, bytes: usize) -> DataOffset {
        DataOffset(self.0 + bytes as u32)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Symbol {
    Routine(RoutineId),
    /// The byte at this offset of the routine itself, as its hot part names one of its cold part, or the reverse.
    OtherPart(u32),
    Data(DataOffset),
    /// One of the routine's own 16-byte constants.
    Constant(u32),
    /// One of the routine's own jump tables.
    JumpTable(u32),
}
