//! Value types, signatures and constants.

use std::fmt;
use std::hash::{Hash, Hasher};

use super::Narrow;
use crate::runtime::object::I31_TAG;

/// The type of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Type {
    I32,
    I64,
    F32,
    F64,
    V128,
    /// Two `v128`s in one register. Only the vectorizer makes one.
    V256,
    FuncRef,
    ExternRef,
    ExnRef,
    AnyRef,
    /// Any other reference type.
    Narrow(Narrow),
}

impl Type {
    /// The number of bits that a value of this type occupies.
    pub fn bits(self) -> u32 {
        match self {
            Type::I32 | Type::F32 => 32,
            Type::I64 | Type::F64 => 64,
            Type::FuncRef | Type::ExternRef | Type::ExnRef | Type::AnyRef | Type::Narrow(_) => 64,
            Type::V128 => 128,
            Type::V256 => 256,
        }
    }

    pub fn is_reference(self) -> bool {
        matches!(self, Type::FuncRef | Type::ExternRef | Type::ExnRef | Type::AnyRef | Type::Narrow(_))
    }

    pub fn is_vector(self) -> bool {
        matches!(self, Type::V128 | Type::V256)
    }

    pub fn is_integer(self) -> bool {
        matches!(self, Type::I32 | Type::I64)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Type::I32 => "i32",
            Type::I64 => "i64",
            Type::F32 => "f32",
            Type::F64 => "f64",
            Type::V128 => "v128",
            Type::V256 => "v256",
            Type::FuncRef => "funcref",
            Type::ExternRef => "externref",
            Type::ExnRef => "exnref",
            Type::AnyRef => "anyref",
            Type::Narrow(narrow) => return narrow.unpack().fmt(f),
        })
    }
}

/// The type of a function.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Signature {
    pub params: Vec<Type>,
    pub results: Vec<Type>,
}

impl Signature {
    pub fn types(&self) -> impl Iterator<Item = Type> {
        self.params.iter().chain(&self.results).copied()
    }

    pub fn map(&self, change: impl Fn(Type) -> Type) -> Signature {
        let list = |types: &[Type]| types.iter().map(|&ty| change(ty)).collect();
        Signature { params: list(&self.params), results: list(&self.results) }
    }

    /// The result, if there is exactly one.
    pub fn sole_result(&self) -> Option<Type> {
        if let [result] = self.results[..] { Some(result) } else { None }
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let list = |types: &[Type]| types.iter().map(Type::to_string).collect::<Vec<_>>().join(", ");
        write!(f, "({}) -> ({})", list(&self.params), list(&self.results))
    }
}

/// A number, a vector, a null reference or an `i31`, as its bits. The bits above the type's width are zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Const {
    ty: Type,
    bits: u128,
}

/// Only a few types can share their bits, so the bits are enough to hash.
impl Hash for Const {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u128(self.bits);
    }
}

impl Const {
    /// The constant of type `ty` that has the low bits of `bits`.
    pub fn new(ty: Type, bits: u128) -> Const {
        Const { ty, bits: bits & (u128::MAX >> (128 - ty.bits())) }
    }

    /// The integer of type `ty` that `value` wraps to.
    pub fn int(ty: Type, value: i64) -> Const {
        Const::new(ty, value as u128)
    }

    /// Zero, or the null reference.
    pub fn zero(ty: Type) -> Const {
        Const { ty, bits: 0 }
    }

    /// The `i31` that has the low bits of `value`. Its bits are those that it has at run time.
    pub fn i31(value: u32) -> Const {
        Const { ty: Type::AnyRef, bits: (value << 1 | I31_TAG).into() }
    }

    /// The value, sign-extended, of a reference that is an `i31` or has been converted from one.
    pub fn as_i31(self) -> Option<i32> {
        if self.ty.is_reference() && self.bits != 0 { Some(self.bits as i32 >> 1) } else { None }
    }

    /// Its low `bytes`, extended to its width again.
    pub fn extended_from(self, bytes: u8, signed: bool) -> Const {
        let unused = 128 - u32::from(bytes) * 8;
        let top = self.bits << unused;
        Const::new(self.ty, if signed { (top as i128 >> unused) as u128 } else { top >> unused })
    }

    pub fn ty(self) -> Type {
        self.ty
    }

    pub fn bits(self) -> u128 {
        self.bits
    }

    /// A scalar's bits, zero-extended.
    pub fn unsigned(self) -> u64 {
        self.bits as u64
    }

    /// A scalar's bits, sign-extended.
    pub fn signed(self) -> i64 {
        if self.ty.bits() == 32 { i64::from(self.bits as i32) } else { self.bits as i64 }
    }
}

impl fmt::Display for Const {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (single, double) = (f32::from_bits(self.bits as u32), f64::from_bits(self.bits as u64));
        match self.ty {
            Type::I32 | Type::I64 => write!(f, "{}", self.signed()),
            Type::F32 if !single.is_nan() => write!(f, "{single:?}"),
            Type::F64 if !double.is_nan() => write!(f, "{double:?}"),
            Type::F32 | Type::F64 => write!(f, "nan:{:#x}", self.bits),
            Type::V128 | Type::V256 => write!(f, "{:#034x}", self.bits),
            _ if let Some(value) = self.as_i31() => write!(f, "i31:{value}"),
            Type::FuncRef | Type::ExternRef | Type::ExnRef | Type::AnyRef | Type::Narrow(_) => {
                f.write_str("null")
            }
        }
    }
}
