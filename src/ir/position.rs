//! Where in the input each instruction came from.
//!
//! Positions are for backtraces, line tables and profiles. Only through a profile, which names operators by
//! them, do they change what machine code is generated.

use smallvec::{SmallVec, smallvec};

use super::{Block, Function, Value};

/// The place of an instruction in the input, with the calls that it was inlined through.
///
/// It is either an offset in the input's bytes, which also tells the module and the function, or an index
/// into the program's [`Inlinings`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Position(u32);

/// Positions from here on are indices. Every offset is lower, since the size of an input is limited.
const FIRST_INLINED: u32 = 1 << 31;

/// The most offsets that one position stands for. Past this, calls in the middle are forgotten, so that a long
/// chain of inlined calls costs no more to describe than a short one.
const MAX_DEPTH: u8 = 64;

impl Position {
    /// For constants and parameters, and for code that stands for nothing in the input.
    pub const UNKNOWN: Position = Position(u32::MAX);

    pub fn at_offset(offset: u64) -> Position {
        match u32::try_from(offset) {
            Ok(offset) if offset < FIRST_INLINED => Position(offset),
            _ => Position::UNKNOWN,
        }
    }

    pub fn is_known(self) -> bool {
        self != Position::UNKNOWN
    }
}

impl Default for Position {
    fn default() -> Self {
        Position::UNKNOWN
    }
}

/// What the positions of inlined code stand for.
///
/// An entry names two earlier positions, so a copy of a copy costs one more entry however deep the calls
/// are nested. With `f` inlined into `g` and then `g` into `h`, an instruction of `f` is at
/// `((offset in f, call in g), call in h)`.
#[derive(Clone, Debug, Default)]
pub struct Inlinings {
    entries: Vec<Inlined>,
    /// How many offsets each entry stands for.
    depths: Vec<u8>,
}

#[derive(Clone, Copy, Debug)]
struct Inlined {
    in_callee: Position,
    call: Position,
}

/// The positions for one copy of a callee's body.
#[derive(Clone, Copy)]
pub struct InlinedPositions {
    first_value: usize,
    first_exit: usize,
}

impl InlinedPositions {
    /// The position for the copy of the callee's instruction `inst`.
    pub fn of_inst(self, inst: Value) -> Position {
        Position::of_entry(self.first_value + inst.as_u32() as usize)
    }

    /// The position for the copy of the exit of the callee's `block`.
    pub fn of_exit(self, block: Block) -> Position {
        Position::of_entry(self.first_exit + block.as_u32() as usize)
    }
}

impl Position {
    fn of_entry(index: usize) -> Position {
        Position(u32::try_from(FIRST_INLINED as usize + index).unwrap_or(u32::MAX))
    }

    fn entry(self) -> Option<usize> {
        if self.is_known() { Some(self.0.checked_sub(FIRST_INLINED)? as usize) } else { None }
    }
}

impl Inlinings {
    /// Makes positions for a copy of `callee` that takes the place of the call at `call`.
    pub fn add(&mut self, callee: &Function, call: Position) -> InlinedPositions {
        let first_value = self.entries.len();
        for value in callee.values() {
            self.push(callee.position(value), call);
        }
        let first_exit = self.entries.len();
        for block in callee.blocks.values() {
            self.push(block.exit_position, call);
        }
        InlinedPositions { first_value, first_exit }
    }

    fn push(&mut self, mut in_callee: Position, mut call: Position) {
        while self.depth(in_callee) + self.depth(call) > MAX_DEPTH {
            match (in_callee.entry(), call.entry()) {
                (Some(entry), _) => in_callee = self.entries[entry].in_callee,
                (None, Some(entry)) => call = self.entries[entry].call,
                (None, None) => unreachable!("two offsets are within the limit"),
            }
        }
        self.depths.push(self.depth(in_callee) + self.depth(call));
        self.entries.push(Inlined { in_callee, call });
    }

    fn depth(&self, position: Position) -> u8 {
        position.entry().map_or(1, |entry| self.depths[entry])
    }

    /// The offset of the instruction at `position`, and then that of each call that it was inlined through,
    /// from the innermost outward.
    pub fn offsets(&self, position: Position) -> SmallVec<[u32; 4]> {
        let mut offsets = SmallVec::new();
        let mut pending: SmallVec<[Position; 4]> = smallvec![position];
        while let Some(position) = pending.pop() {
            if let Some(entry) = position.entry() {
                let Inlined { in_callee, call } = self.entries[entry];
                pending.extend([call, in_callee]);
            } else if position.is_known() {
                offsets.push(position.0);
            }
        }
        offsets
    }
}
