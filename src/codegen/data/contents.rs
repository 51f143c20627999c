//! The bytes that an image's data starts with, and the pointers among them.

use cranelift_entity::EntityRef;

use super::shapes::ShapeTable;
use crate::codegen::machine::asm::{DataOffset, RoutineId};
use crate::ir::ImportIndex;
use crate::runtime::abi::{Helper, Root, Slot};

pub const POINTER: usize = size_of::<usize>();

/// What a pointer in the data points at.
#[derive(Clone, Copy)]
pub enum Target {
    Routine(RoutineId),
    Data(DataOffset),
    Import(ImportIndex),
    Helper(Helper),
    Execution,
}

#[derive(Default)]
pub struct Data {
    /// Zeros follow, up to `len`.
    pub bytes: Vec<u8>,
    pub len: usize,
    pub pointers: Vec<(DataOffset, Target)>,
    /// Where it holds an offset in itself, which each instance's copy has as an address.
    pub own_pointers: Vec<u32>,
    /// Their records are offsets in the data.
    pub roots: Vec<Root>,
    /// Those of the types that the code allocates.
    pub shapes: ShapeTable,
}

impl Data {
    /// Adds `bytes` zeros, aligned for any record.
    pub(super) fn reserve(&mut self, bytes: usize) -> DataOffset {
        let start = self.len.next_multiple_of(align_of::<Slot>());
        self.len = start + bytes;
        DataOffset::new(start)
    }

    pub(super) fn write(&mut self, at: DataOffset, bytes: &[u8]) {
        let range = at.index()..at.index() + bytes.len();
        if self.bytes.len() < range.end {
            self.bytes.resize(range.end, 0);
        }
        self.bytes[range].copy_from_slice(bytes);
    }

    pub(super) fn write_word(&mut self, at: DataOffset, word: u64) {
        self.write(at, &word.to_le_bytes());
    }

    pub(super) fn write_pointer(&mut self, at: DataOffset, target: Target) {
        self.write(at, &[0; POINTER]);
        self.pointers.push((at, target));
    }

    pub(super) fn write_own_pointer(&mut self, at: DataOffset, target: DataOffset) {
        self.write_word(at, target.as_u32().into());
        self.own_pointers.push(at.as_u32());
    }

    /// Adds the part of `other` that is not zeros, and returns where it starts. Its pointers point into `self`.
    pub(super) fn append(&mut self, other: &Data) -> DataOffset {
        let start = self.reserve(other.bytes.len());
        self.write(start, &other.bytes);
        for &(at, target) in &other.pointers {
            self.pointers.push((start.plus(at.index()), target));
        }
        start
    }

    /// Adds an array of pointers.
    pub(super) fn add_pointers(&mut self, targets: impl IntoIterator<Item = Target>) -> DataOffset {
        let start = self.reserve(0);
        for target in targets {
            self.write_pointer(DataOffset::new(self.len), target);
            self.len += POINTER;
        }
        start
    }
}
