//! Which bytes of memory an operator touches, in terms of its operands.
//!
//! The operator's effects say *whether* it reads or writes memory. This file only narrows *where*, for the
//! operators that it knows. Any other may touch every byte.

use crate::ir::{Access, MemoryId, Module, Op, State};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Touched {
    /// Exactly the bytes of this load or store, whose address is its first operand.
    Access(Access),
    /// As many bytes as the operand at the position `length` says, from the one at the position `address`.
    Bulk { memory: MemoryId, address: usize, length: usize },
    /// Any byte of any memory.
    Anywhere,
}

impl Touched {
    /// The bytes that `op` may read, if any.
    #[inline(always)]
    pub fn read_by(module: &Module, op: Op) -> Option<Touched> {
        match (op.effects_in(module).reads, op) {
            (State::Memory(_), Op::Load(access)) => Some(Touched::Access(access)),
            (State::Memory(memory), Op::MemoryCopy { .. }) => {
                Some(Touched::Bulk { memory, address: 1, length: 2 })
            }
            (state, _) => Touched::all_of(state),
        }
    }

    /// The bytes that `op` may change, if any.
    #[inline(always)]
    pub fn written_by(module: &Module, op: Op) -> Option<Touched> {
        match (op.effects_in(module).writes, op) {
            (State::Memory(_), Op::Store(access)) => Some(Touched::Access(access)),
            (State::Memory(memory), Op::MemoryCopy { .. } | Op::MemoryFill(_) | Op::MemoryInit(..)) => {
                Some(Touched::Bulk { memory, address: 0, length: 2 })
            }
            (state, _) => Touched::all_of(state),
        }
    }

    fn all_of(state: State) -> Option<Touched> {
        match state {
            State::Memory(_) | State::AllMemories | State::Everything => Some(Touched::Anywhere),
            State::Nothing
            | State::MemorySize(_)
            | State::Global(_)
            | State::Table(_)
            | State::Segments
            | State::Counters
            | State::Fields
            | State::Identity
            | State::Unwinding => None,
        }
    }

    /// The memory that the bytes are in, if that is known.
    pub fn memory(self) -> Option<MemoryId> {
        match self {
            Touched::Access(access) => Some(access.memory),
            Touched::Bulk { memory, .. } => Some(memory),
            Touched::Anywhere => None,
        }
    }
}
