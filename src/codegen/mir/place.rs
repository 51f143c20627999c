//! What selection asks of the allocator, and what it gets back. Nothing here depends on an instruction set.

use std::fmt::{self, Display, Formatter};

use cranelift_entity::entity_impl;

use crate::codegen::machine::asm::{Class, Reg, RegSet, Width};

/// A virtual register: a value that the allocator must find places for.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct VReg(u32);
entity_impl!(VReg, "%");

#[derive(Clone, Copy, Debug)]
pub struct VRegData {
    pub width: Width,
    /// The index in `Mir::constants` of its value, if it is a constant. Such a register has no definition,
    /// and appears only as a fixed use or on an edge.
    pub constant: Option<u32>,
}

impl VRegData {
    pub fn class(self) -> Class {
        self.width.class()
    }
}

/// Room in the frame for one register of some width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SpillSlot {
    /// In bytes from the start of the spill area.
    pub offset: u32,
}

/// Where a value is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Location {
    Reg(Reg),
    Spill(SpillSlot),
    /// This many bytes into the stack arguments and results of a call that this function makes.
    Outgoing(u32),
    /// This many bytes into this function's own stack arguments and results.
    Incoming(u32),
    /// Nowhere: it is this entry of `Mir::constants`.
    Constant(u32),
}

impl Location {
    pub fn register(self) -> Option<Reg> {
        match self {
            Location::Reg(reg) => Some(reg),
            _ => None,
        }
    }

    /// Its register as a set, which is empty for any other place.
    pub fn registers(self) -> RegSet {
        self.register().map_or(RegSet::EMPTY, RegSet::from)
    }

    pub fn is_spill_slot(self) -> bool {
        matches!(self, Location::Spill(_))
    }
}

impl Display for Location {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Location::Reg(reg) => write!(f, "{reg:?}"),
            Location::Spill(slot) => write!(f, "slot[{}]", slot.offset),
            Location::Outgoing(offset) => write!(f, "outgoing[{offset}]"),
            Location::Incoming(offset) => write!(f, "incoming[{offset}]"),
            Location::Constant(index) => write!(f, "constant[{index}]"),
        }
    }
}

/// What an instruction does with an operand, and so where the operand may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Read from a register or, if `spillable`, from a slot. A `late` use shares its register with no
    /// definition or clobber.
    Use { spillable: bool, late: bool },
    /// Written to a register.
    Def,
    /// Read from a given place. A register must be among the instruction's clobbers.
    FixedUse(Location),
    /// Written to a given place. A register must be among the instruction's clobbers.
    FixedDef(Location),
}

impl Role {
    pub fn defines(self) -> bool {
        matches!(self, Role::Def | Role::FixedDef(_))
    }
}
