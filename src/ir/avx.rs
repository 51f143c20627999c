//! The operators that AVX2 has and WebAssembly lacks.
//!
//! Passes make them only on the way to machine code. A `v256` is never a constant, an
//! argument or a result. It comes from one of these operators, from a load, or from a block's parameter.

use std::fmt;

use super::{Family, Prim, Shape, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Avx {
    /// A primitive, done on each half of its `v256` operands by itself. A scalar operand serves both halves.
    EachHalf(Prim),
    /// `(a, b, lanes)`: `i8x16.shuffle` on each half, with the same constant `lanes`.
    ShuffleEachHalf,
    /// `(vector, picks)`: `i8x16.swizzle` on each half, with the same constant `picks`. Each is below 16, or is
    /// [`Avx::PICK_ZERO`].
    PickBytes(VectorType),
    /// The 64-bit products of the low 32 bits of each 64-bit lane.
    MultiplyLowHalves {
        signed: bool,
        ty: VectorType,
    },
    /// `(low, high)`
    Join,
    LowHalf,
    HighHalf,
    /// Extends as many of a `v128`'s first lanes as fill a vector of type `ty`.
    Extend {
        from_bits: u8,
        to_bits: u8,
        signed: bool,
        ty: VectorType,
    },
    /// Four `f32` lanes to four `f64` lanes.
    Promote,
    /// Four `f64` lanes to four `f32` lanes.
    Demote,
    /// Four signed `i32` lanes to four `f64` lanes.
    ConvertToF64,
    /// `(if_set, if_clear, mask)`, where each byte of the mask is all ones or all zeros.
    Blend(VectorType),
    /// A conversion from a float to an integer, without its trap. Where that would trap, the result is the least
    /// integer if it is signed, and otherwise must not be used.
    Truncate(Prim),
    /// The same for each lane, from `f32` to a signed `i32`.
    TruncateLanes(VectorType),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum VectorType {
    V128,
    V256,
}

impl From<VectorType> for Type {
    fn from(ty: VectorType) -> Type {
        match ty {
            VectorType::V128 => Type::V128,
            VectorType::V256 => Type::V256,
        }
    }
}

impl Avx {
    pub const PICK_ZERO: u8 = 0x80;

    /// `prim` on each half, if the back end has that. It has not where the processor's 256-bit form moves
    /// data between the halves, or where the result is not a vector.
    pub fn each_half(prim: Prim) -> Option<Avx> {
        use Family::*;
        let has_f64 = prim.shape() == Shape::F64x2 || prim.result() == Shape::F64x2;
        let is_available = match prim.family() {
            ExtendLowS | ExtendLowU | ExtendHighS | ExtendHighU => false,
            ExtMulLowS | ExtMulLowU | ExtMulHighS | ExtMulHighU => false,
            ConvertS | ConvertU | TruncSatS | TruncSatU | Promote | Demote => !has_f64,
            family => !family.is_relaxed(),
        };
        if is_available && prim.result().ty() == Type::V128 { Some(Avx::EachHalf(prim)) } else { None }
    }

    pub fn operand_types(self) -> Vec<Type> {
        use Type::{V128, V256};
        match self {
            Avx::EachHalf(prim) => {
                prim.args().iter().map(|shape| if shape.ty() == V128 { V256 } else { shape.ty() }).collect()
            }
            Avx::ShuffleEachHalf => vec![V256, V256, V128],
            Avx::PickBytes(ty) => vec![ty.into(), V128],
            Avx::MultiplyLowHalves { ty, .. } => vec![ty.into(); 2],
            Avx::Join => vec![V128, V128],
            Avx::LowHalf | Avx::HighHalf | Avx::Demote => vec![V256],
            Avx::Extend { .. } | Avx::Promote | Avx::ConvertToF64 => vec![V128],
            Avx::Blend(ty) => vec![ty.into(); 3],
            Avx::Truncate(prim) => vec![prim.shape().ty()],
            Avx::TruncateLanes(ty) => vec![ty.into()],
        }
    }

    pub fn result_type(self) -> Type {
        match self {
            Avx::EachHalf(_) | Avx::ShuffleEachHalf | Avx::Join | Avx::Promote | Avx::ConvertToF64 => {
                Type::V256
            }
            Avx::LowHalf | Avx::HighHalf | Avx::Demote => Type::V128,
            Avx::Extend { ty, .. }
            | Avx::PickBytes(ty)
            | Avx::MultiplyLowHalves { ty, .. }
            | Avx::Blend(ty)
            | Avx::TruncateLanes(ty) => ty.into(),
            Avx::Truncate(prim) => prim.result().ty(),
        }
    }
}

impl fmt::Display for Avx {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Avx::EachHalf(prim) => write!(f, "each_half {}", prim.text()),
            Avx::ShuffleEachHalf => f.write_str("each_half i8x16.shuffle"),
            Avx::PickBytes(_) => f.write_str("pick_bytes"),
            Avx::MultiplyLowHalves { signed, .. } => {
                write!(f, "multiply_low_halves_{}", if signed { 's' } else { 'u' })
            }
            Avx::Join => f.write_str("join_halves"),
            Avx::LowHalf => f.write_str("low_half"),
            Avx::HighHalf => f.write_str("high_half"),
            Avx::Extend { from_bits, to_bits, signed, .. } => {
                write!(f, "extend_lanes{from_bits}_to{to_bits}_{}", if signed { 's' } else { 'u' })
            }
            Avx::Promote => f.write_str("f64x4.promote_f32x4"),
            Avx::Demote => f.write_str("f32x4.demote_f64x4"),
            Avx::ConvertToF64 => f.write_str("f64x4.convert_i32x4_s"),
            Avx::Blend(_) => f.write_str("blend"),
            Avx::Truncate(prim) => write!(f, "unchecked {}", prim.text()),
            Avx::TruncateLanes(_) => f.write_str("unchecked trunc_f32_lanes_s"),
        }
    }
}
