//! A script's arguments, and its patterns for results.

use std::fmt;

use wast::core::{AbstractHeapType, HeapType, NanPattern, V128Const, V128Pattern, WastArgCore, WastRetCore};
use wast::token::{F32, F64};
use wast::{WastArg, WastRet};

use super::outcome::{Outcome, Setback};
use crate::ir::{Heap, Type};
use crate::load::instance::{Managed, Value};

fn unsupported() -> Setback {
    Setback::Skipped("a value of an unsupported type".into())
}

pub fn arguments(args: &[WastArg]) -> Outcome<Vec<Value>> {
    args.iter().map(argument).collect()
}

fn argument(arg: &WastArg) -> Outcome<Value> {
    let WastArg::Core(arg) = arg else { return Err(unsupported()) };
    Ok(match arg {
        WastArgCore::I32(value) => Value::I32(*value),
        WastArgCore::I64(value) => Value::I64(*value),
        WastArgCore::F32(value) => Value::F32(value.bits),
        WastArgCore::F64(value) => Value::F64(value.bits),
        WastArgCore::V128(vector) => vector_value(vector),
        WastArgCore::RefNull(ty) => null(ty)?,
        WastArgCore::RefExtern(number) => Value::ExternRef(Some(Managed::Host(*number))),
        WastArgCore::RefHost(number) => Value::AnyRef(Some(Managed::Host(*number))),
    })
}

fn vector_value(vector: &V128Const) -> Value {
    Value::V128(u128::from_le_bytes(vector.to_le_bytes()))
}

fn null(ty: &HeapType) -> Outcome<Value> {
    match ty {
        HeapType::Abstract { shared: false, ty: AbstractHeapType::Func | AbstractHeapType::NoFunc }
        | HeapType::Concrete(_) => Ok(Value::FuncRef(None)),
        HeapType::Abstract { shared: false, ty: AbstractHeapType::Extern | AbstractHeapType::NoExtern } => {
            Ok(Value::ExternRef(None))
        }
        HeapType::Abstract { shared: false, ty: AbstractHeapType::Exn | AbstractHeapType::NoExn } => {
            Ok(Value::ExnRef { is_null: true })
        }
        HeapType::Abstract { shared: false, ty: AbstractHeapType::Cont | AbstractHeapType::NoCont } => {
            Err(unsupported())
        }
        HeapType::Abstract { shared: false, .. } => Ok(Value::AnyRef(None)),
        _ => Err(unsupported()),
    }
}

/// A result, as far as the route can see it.
#[derive(Clone, Copy, PartialEq)]
pub enum Observed {
    Value(Value),
    /// A reference of this top type, which stayed inside an executable.
    NotNull(Type),
}

impl Observed {
    /// The null reference of type `ty`.
    pub fn null(ty: Type) -> Observed {
        Observed::Value(match ty.top() {
            Type::FuncRef => Value::FuncRef(None),
            Type::ExternRef => Value::ExternRef(None),
            Type::AnyRef => Value::AnyRef(None),
            _ => Value::ExnRef { is_null: true },
        })
    }
}

impl fmt::Display for Observed {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Observed::Value(value) => value.fmt(f),
            Observed::NotNull(ty) => ty.fmt(f),
        }
    }
}

/// A set of values, any of which is a right result.
pub enum Pattern {
    Exactly(Value),
    /// The values of this type that equal `bits` wherever `mask` is set. Sets of NaNs are of this form.
    Masked {
        ty: Type,
        bits: u128,
        mask: u128,
    },
    NotNull(Type),
    /// Any `i31`, struct or array. An executable shows only that it is not null.
    Kind(Heap),
    Either(Vec<Pattern>),
}

impl Pattern {
    pub fn new(result: &WastRet) -> Outcome<Pattern> {
        let WastRet::Core(result) = result else { return Err(unsupported()) };
        Pattern::of_core(result)
    }

    fn of_core(result: &WastRetCore) -> Outcome<Pattern> {
        use Pattern::{Either, Exactly, NotNull};
        Ok(match result {
            WastRetCore::I32(value) => Exactly(Value::I32(*value)),
            WastRetCore::I64(value) => Exactly(Value::I64(*value)),
            WastRetCore::F32(NanPattern::Value(value)) => Exactly(Value::F32(value.bits)),
            WastRetCore::F64(NanPattern::Value(value)) => Exactly(Value::F64(value.bits)),
            WastRetCore::F32(nan) => floats(Type::F32, &[*nan]),
            WastRetCore::F64(nan) => floats(Type::F64, &[*nan]),
            WastRetCore::V128(vector) => match *vector {
                V128Pattern::I8x16(lanes) => Exactly(vector_value(&V128Const::I8x16(lanes))),
                V128Pattern::I16x8(lanes) => Exactly(vector_value(&V128Const::I16x8(lanes))),
                V128Pattern::I32x4(lanes) => Exactly(vector_value(&V128Const::I32x4(lanes))),
                V128Pattern::I64x2(lanes) => Exactly(vector_value(&V128Const::I64x2(lanes))),
                V128Pattern::F32x4(lanes) => floats(Type::V128, &lanes),
                V128Pattern::F64x2(lanes) => floats(Type::V128, &lanes),
            },
            WastRetCore::RefNull(Some(ty)) => Exactly(null(ty)?),
            WastRetCore::RefNull(None) => Either(
                [
                    Value::FuncRef(None),
                    Value::ExternRef(None),
                    Value::AnyRef(None),
                    Value::ExnRef { is_null: true },
                ]
                .map(Exactly)
                .into(),
            ),
            WastRetCore::RefExtern(Some(number)) => Exactly(Value::ExternRef(Some(Managed::Host(*number)))),
            WastRetCore::RefHost(number) => Exactly(Value::AnyRef(Some(Managed::Host(*number)))),
            WastRetCore::RefAny => NotNull(Type::AnyRef),
            WastRetCore::RefEq => Either([Heap::I31, Heap::Struct, Heap::Array].map(Pattern::Kind).into()),
            WastRetCore::RefI31 => Pattern::Kind(Heap::I31),
            WastRetCore::RefStruct => Pattern::Kind(Heap::Struct),
            WastRetCore::RefArray => Pattern::Kind(Heap::Array),
            WastRetCore::RefExtern(None) => NotNull(Type::ExternRef),
            WastRetCore::RefFunc(None) => NotNull(Type::FuncRef),
            WastRetCore::Either(choices) => {
                Either(choices.iter().map(Pattern::of_core).collect::<Result<_, _>>()?)
            }
            _ => return Err(unsupported()),
        })
    }

    pub fn matches(&self, found: Observed) -> bool {
        match *self {
            Pattern::Exactly(expected) => found == Observed::Value(expected),
            Pattern::Masked { ty, bits, mask } => {
                let Observed::Value(value) = found else { return false };
                let found_bits = match value {
                    Value::F32(bits) => bits.into(),
                    Value::F64(bits) => bits.into(),
                    Value::V128(bits) => bits,
                    _ => return false,
                };
                value.ty() == ty && found_bits & mask == bits
            }
            Pattern::NotNull(ty) => match found {
                Observed::Value(value) => value.ty() == ty && found != Observed::null(ty),
                Observed::NotNull(found_type) => found_type == ty,
            },
            Pattern::Kind(heap) => match found {
                Observed::Value(Value::AnyRef(Some(Managed::I31(_)))) => heap == Heap::I31,
                Observed::Value(Value::AnyRef(Some(Managed::Struct))) => heap == Heap::Struct,
                Observed::Value(Value::AnyRef(Some(Managed::Array))) => heap == Heap::Array,
                _ => found == Observed::NotNull(Type::AnyRef),
            },
            Pattern::Either(ref choices) => choices.iter().any(|choice| choice.matches(found)),
        }
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Pattern::Exactly(value) => value.fmt(f),
            Pattern::Masked { bits, mask: u128::MAX, .. } => Value::V128(bits).fmt(f),
            Pattern::Masked { ty, bits, mask } => write!(f, "{ty} {bits:#x} under the mask {mask:#x}"),
            Pattern::NotNull(ty) => write!(f, "{ty} other than null"),
            Pattern::Kind(heap) => heap.non_null().fmt(f),
            Pattern::Either(ref choices) => {
                f.write_str(&choices.iter().map(Pattern::to_string).collect::<Vec<_>>().join(" or "))
            }
        }
    }
}

trait Float {
    const WIDTH: usize;
    /// The exponent and the top bit of the fraction, which every arithmetic NaN has set.
    const QUIET_NAN: u128;

    fn bits(&self) -> u128;
}

impl Float for F32 {
    const WIDTH: usize = 32;
    const QUIET_NAN: u128 = 0x7fc0_0000;

    fn bits(&self) -> u128 {
        self.bits.into()
    }
}

impl Float for F64 {
    const WIDTH: usize = 64;
    const QUIET_NAN: u128 = 0x7ff8_0000_0000_0000;

    fn bits(&self) -> u128 {
        self.bits.into()
    }
}

/// The pattern for a value of type `ty` that consists of these `lanes`.
fn floats<F: Float>(ty: Type, lanes: &[NanPattern<F>]) -> Pattern {
    let whole_lane = (1 << F::WIDTH) - 1;
    let (mut bits, mut mask) = (0, 0);
    for (position, lane) in lanes.iter().enumerate() {
        let (lane_bits, lane_mask) = match lane {
            NanPattern::Value(value) => (value.bits(), whole_lane),
            // It may have either sign.
            NanPattern::CanonicalNan => (F::QUIET_NAN, whole_lane >> 1),
            NanPattern::ArithmeticNan => (F::QUIET_NAN, F::QUIET_NAN),
        };
        bits |= lane_bits << (position * F::WIDTH);
        mask |= lane_mask << (position * F::WIDTH);
    }
    Pattern::Masked { ty, bits, mask }
}
