//! Registers and sets of them.

use std::fmt;
use std::ops::{BitAnd, BitOr, BitOrAssign, Index, IndexMut, Sub, SubAssign};

const REGISTERS_PER_CLASS: u8 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Gpr,
    Xmm,
}

impl Class {
    /// The width of every value of the class but a `v256`.
    pub const fn width(self) -> Width {
        match self {
            Class::Gpr => Width::Word,
            Class::Xmm => Width::Xmm,
        }
    }

    /// The room that an argument or a result takes on the stack.
    pub const fn bytes(self) -> u32 {
        self.width().bytes()
    }
}

/// How much of a register a value may fill, and so how much a move must copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Width {
    Word,
    Xmm,
    /// An XMM register with its upper half.
    Ymm,
}

impl Width {
    pub fn class(self) -> Class {
        match self {
            Width::Word => Class::Gpr,
            Width::Xmm | Width::Ymm => Class::Xmm,
        }
    }

    pub const fn bytes(self) -> u32 {
        match self {
            Width::Word => 8,
            Width::Xmm => 16,
            Width::Ymm => 32,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Reg(u8);

macro_rules! general_registers {
    ($($name:ident $number:literal)*) => {
        impl Reg { $(pub const $name: Reg = Reg($number);)* }
        const NAMES: [&str; REGISTERS_PER_CLASS as usize] = [$(stringify!($name)),*];
    };
}

general_registers! {
    RAX 0 RCX 1 RDX 2 RBX 3 RSP 4 RBP 5 RSI 6 RDI 7 R8 8 R9 9 R10 10 R11 11 R12 12 R13 13 R14 14 R15 15
}

impl Reg {
    pub const fn xmm(number: u8) -> Reg {
        Reg(REGISTERS_PER_CLASS + number)
    }

    pub fn class(self) -> Class {
        if self.0 < REGISTERS_PER_CLASS { Class::Gpr } else { Class::Xmm }
    }

    /// Its number within its class.
    pub fn number(self) -> u8 {
        self.0 % REGISTERS_PER_CLASS
    }
}

impl fmt::Debug for Reg {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.class() {
            Class::Gpr => f.write_str(&NAMES[usize::from(self.0)].to_lowercase()),
            Class::Xmm => write!(f, "xmm{}", self.number()),
        }
    }
}

/// Something for each register of one class.
#[derive(Clone, Copy, Default)]
pub struct PerReg<T>([T; REGISTERS_PER_CLASS as usize]);

impl<T: PartialEq> PerReg<T> {
    /// The registers, of either class, for which the two have the same.
    #[inline]
    pub fn agreeing(&self, other: &PerReg<T>) -> RegSet {
        let mut numbers = 0;
        for (number, (a, b)) in self.0.iter().zip(&other.0).enumerate() {
            numbers |= u32::from(a == b) << number;
        }
        RegSet(numbers | numbers << REGISTERS_PER_CLASS)
    }
}

impl<T: Copy> PerReg<T> {
    pub fn all(value: T) -> Self {
        PerReg([value; _])
    }
}

impl<T> Index<Reg> for PerReg<T> {
    type Output = T;

    fn index(&self, reg: Reg) -> &T {
        &self.0[usize::from(reg.number())]
    }
}

impl<T> IndexMut<Reg> for PerReg<T> {
    fn index_mut(&mut self, reg: Reg) -> &mut T {
        &mut self.0[usize::from(reg.number())]
    }
}

/// A set of registers. It iterates in the order of their numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegSet(u32);

impl RegSet {
    pub const EMPTY: RegSet = RegSet(0);

    pub const fn of(mut regs: &[Reg]) -> RegSet {
        let mut bits = 0;
        while let [first, rest @ ..] = regs {
            bits |= 1 << first.0;
            regs = rest;
        }
        RegSet(bits)
    }

    /// `xmm0` and those after it, `count` in all.
    pub const fn xmms(count: u8) -> RegSet {
        RegSet(((1 << count) - 1) << REGISTERS_PER_CLASS)
    }

    pub const fn union(self, other: RegSet) -> RegSet {
        RegSet(self.0 | other.0)
    }

    pub fn in_class(self, class: Class) -> RegSet {
        let xmms = RegSet::xmms(REGISTERS_PER_CLASS);
        match class {
            Class::Gpr => self - xmms,
            Class::Xmm => self & xmms,
        }
    }

    pub fn contains(self, reg: Reg) -> bool {
        self.0 >> reg.0 & 1 != 0
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn iter(mut self) -> impl Iterator<Item = Reg> {
        std::iter::from_fn(move || {
            if self.is_empty() {
                return None;
            }
            let lowest = Reg(self.0.trailing_zeros() as u8);
            self.0 &= self.0 - 1;
            Some(lowest)
        })
    }
}

impl From<Reg> for RegSet {
    fn from(reg: Reg) -> RegSet {
        RegSet(1 << reg.0)
    }
}

impl<T: Into<RegSet>> BitOr<T> for RegSet {
    type Output = RegSet;

    fn bitor(self, other: T) -> RegSet {
        self.union(other.into())
    }
}

impl<T: Into<RegSet>> Sub<T> for RegSet {
    type Output = RegSet;

    fn sub(self, other: T) -> RegSet {
        RegSet(self.0 & !other.into().0)
    }
}

impl BitAnd for RegSet {
    type Output = RegSet;

    fn bitand(self, other: RegSet) -> RegSet {
        RegSet(self.0 & other.0)
    }
}

impl<T: Into<RegSet>> BitOrAssign<T> for RegSet {
    fn bitor_assign(&mut self, other: T) {
        *self = *self | other;
    }
}

impl<T: Into<RegSet>> SubAssign<T> for RegSet {
    fn sub_assign(&mut self, other: T) {
        *self = *self - other;
    }
}
