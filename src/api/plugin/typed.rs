//! Rust's numbers and tuples as arguments and results.

use std::fmt;
use std::marker::PhantomData;

use anyhow::{Result, ensure};

use super::module::Module;
use crate::api::value::{self, ValueType};
use crate::ir::Signature;
use crate::runtime::abi::Slot;
use crate::runtime::hosted::EntryPoint;

/// The length of the longest tuple.
pub const MAX_VALUES: usize = 16;

/// The arguments or the results of a typed function: `()`, one number, or a tuple of up to 16.
///
/// | WebAssembly | Rust |
/// |---|---|
/// | `i32`, `i64` | `i32` or `u32`, `i64` or `u64` |
/// | `f32`, `f64` | `f32`, `f64` |
/// | `v128` | `u128`, with lane 0 in the lowest bits |
pub trait Values: Sealed {}

impl<T: Sealed> Values for T {}

#[expect(unnameable_types, reason = "no other crate may implement it, or use its items")]
pub trait Sealed: Sized {
    #[doc(hidden)]
    const TYPES: &[ValueType];

    /// # Safety
    /// There must be a slot for each value.
    #[doc(hidden)]
    unsafe fn write(self, slots: *mut Slot);

    /// # Safety
    /// The slots must hold values of these types.
    #[doc(hidden)]
    unsafe fn read(slots: *const Slot) -> Self;
}

#[expect(unnameable_types, reason = "no other crate may implement it")]
pub trait Number: Copy {
    const TYPE: ValueType;
}

macro_rules! numbers {
    ($($number:ident $ty:ident)*) => {$(
        impl Number for $number {
            const TYPE: ValueType = ValueType::$ty;
        }

        impl Sealed for $number {
            const TYPES: &[ValueType] = &[ValueType::$ty];

            #[inline]
            unsafe fn write(self, slots: *mut Slot) {
                // SAFETY: the caller vouches for the slot.
                unsafe { slots.cast::<$number>().write(self) }
            }

            #[inline]
            unsafe fn read(slots: *const Slot) -> $number {
                // SAFETY: the caller vouches for the value.
                unsafe { slots.cast::<$number>().read() }
            }
        }
    )*};
}
numbers!(i32 I32 u32 I32 i64 I64 u64 I64 f32 F32 f64 F64 u128 V128);

impl Sealed for () {
    const TYPES: &[ValueType] = &[];

    unsafe fn write(self, _: *mut Slot) {}

    unsafe fn read(_: *const Slot) {}
}

/// Implements the tuple of these fields, and each shorter one.
macro_rules! tuples {
    ([$($done:tt)*]) => {};
    ([$($field:ident $position:tt)*] $next:ident $next_position:tt $($rest:tt)*) => {
        tuples!(@one $($field $position)* $next $next_position);
        tuples!([$($field $position)* $next $next_position] $($rest)*);
    };
    (@one $($field:ident $position:tt)*) => {
        impl<$($field: Number),*> Sealed for ($($field,)*) {
            const TYPES: &[ValueType] = &[$($field::TYPE),*];

            #[inline]
            unsafe fn write(self, slots: *mut Slot) {
                // SAFETY: the caller vouches for the slots.
                unsafe { $(slots.add($position).cast::<$field>().write(self.$position);)* }
            }

            #[inline]
            unsafe fn read(slots: *const Slot) -> Self {
                // SAFETY: the caller vouches for the values.
                unsafe { ($(slots.add($position).cast::<$field>().read(),)*) }
            }
        }
    };
}
tuples!([] A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10 L 11 M 12 N 13 O 14 P 15);

pub fn signature<Params: Values, Results: Values>() -> Signature {
    Signature { params: value::to_types(Params::TYPES), results: value::to_types(Results::TYPES) }
}

/// An exported function whose type has been checked. [`Module::function`] makes one, and
/// [`Plugin::call_typed`](crate::Plugin::call_typed) calls it in any plug-in of that module.
#[derive(Clone)]
pub struct Function<Params, Results> {
    pub(super) module: Module,
    pub(super) target: EntryPoint,
    signature: PhantomData<fn(Params) -> Results>,
}

impl<Params: Values, Results: Values> Function<Params, Results> {
    pub(super) fn new(module: &Module, name: &str) -> Result<Self> {
        let ((found, target), wanted) = (module.exported_function(name)?, signature::<Params, Results>());
        ensure!(*found == wanted, "`{}` has type {found}, and not {wanted}", name.escape_debug());
        Ok(Function { module: module.clone(), target, signature: PhantomData })
    }
}

impl<Params, Results> fmt::Debug for Function<Params, Results> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Function").finish_non_exhaustive()
    }
}
