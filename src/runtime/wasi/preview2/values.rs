//! The canonical ABI, for the types of WASI: how a value lies in flat parameters and in memory.

use core::marker::PhantomData;

use crate::runtime::abi::Slot;
use crate::runtime::preview2::Error;
use crate::runtime::preview2::types::*;
use crate::runtime::preview2::wit::{Borrow, List, Never, Own, String};
use crate::runtime::wasi::error::Stop;

const BAD_DISCRIMINANT: Stop = Stop::Trap("a discriminant is out of range");

pub trait Value: Sized {
    const LAYOUT: Layout;

    fn lift(source: Source) -> Result<Self, Stop>;

    /// Writes it at the start of `bytes`, and leaves its padding as it is.
    fn lower(self, bytes: &mut [u8]);
}

#[derive(Clone, Copy)]
pub struct Layout {
    pub size: usize,
    pub alignment: usize,
    /// How many core values it flattens to.
    pub flat_len: usize,
}

impl Layout {
    const fn integer(size: usize) -> Layout {
        Layout { size, alignment: size, flat_len: 1 }
    }

    pub const fn record(mut fields: &[Layout]) -> Layout {
        let mut whole = Layout { size: 0, alignment: 1, flat_len: 0 };
        while let [field, rest @ ..] = fields {
            whole.size = whole.size.next_multiple_of(field.alignment) + field.size;
            whole.alignment = max(whole.alignment, field.alignment);
            whole.flat_len += field.flat_len;
            fields = rest;
        }
        Layout { size: whole.size.next_multiple_of(whole.alignment), ..whole }
    }

    /// No variant of WASI has too many cases for a discriminant of one byte.
    const fn variant(mut payloads: &[Layout]) -> Layout {
        let mut union = <()>::LAYOUT;
        while let [payload, rest @ ..] = payloads {
            union.size = max(union.size, payload.size);
            union.alignment = max(union.alignment, payload.alignment);
            union.flat_len = max(union.flat_len, payload.flat_len);
            payloads = rest;
        }
        Layout::record(&[u8::LAYOUT, union])
    }
}

const fn max(left: usize, right: usize) -> usize {
    if left > right { left } else { right }
}

/// Where a value starts.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    Flat(&'a [Slot]),
    Memory(&'a [u8]),
}

impl<'a> Source<'a> {
    fn integer(self, size: usize) -> u64 {
        match self {
            Source::Flat(slots) => slots[0] as u64,
            Source::Memory(bytes) => {
                let mut word = [0; 8];
                word[..size].copy_from_slice(&bytes[..size]);
                u64::from_le_bytes(word)
            }
        }
    }

    /// The discriminant of the variant `V` that starts here, and where its payload starts.
    fn case<V: Value>(self) -> (u8, Source<'a>) {
        let payload = match self {
            Source::Flat(slots) => Source::Flat(&slots[1..]),
            Source::Memory(bytes) => Source::Memory(&bytes[V::LAYOUT.alignment..]),
        };
        (self.integer(1) as u8, payload)
    }
}

fn lower_case<V: Value, P: Value>(discriminant: u8, payload: P, bytes: &mut [u8]) {
    bytes[0] = discriminant;
    payload.lower(&mut bytes[V::LAYOUT.alignment..]);
}

/// Lifts the fields of a record, or the arguments of a call, one after another.
pub struct Fields<'a> {
    source: Source<'a>,
    /// In slots or in bytes.
    used: usize,
}

impl<'a> Fields<'a> {
    pub fn of(source: Source<'a>) -> Fields<'a> {
        Fields { source, used: 0 }
    }

    pub fn take<T: Value>(&mut self) -> Result<T, Stop> {
        T::lift(self.next(T::LAYOUT))
    }

    fn next(&mut self, field: Layout) -> Source<'a> {
        match self.source {
            Source::Flat(slots) => {
                let start = self.used;
                self.used += field.flat_len;
                Source::Flat(&slots[start..])
            }
            Source::Memory(bytes) => Source::Memory(&bytes[place(&mut self.used, field)..]),
        }
    }
}

/// The offset of the next `field` of a record, of which `used` bytes are taken.
fn place(used: &mut usize, field: Layout) -> usize {
    let offset = used.next_multiple_of(field.alignment);
    *used = offset + field.size;
    offset
}

fn lower_field<T: Value>(value: T, record: &mut [u8], used: &mut usize) {
    value.lower(&mut record[place(used, T::LAYOUT)..]);
}

macro_rules! integers {
    ($($integer:ty)*) => {$(
        impl Value for $integer {
            const LAYOUT: Layout = Layout::integer(size_of::<$integer>());

            fn lift(source: Source) -> Result<Self, Stop> {
                Ok(source.integer(size_of::<$integer>()) as $integer)
            }

            fn lower(self, bytes: &mut [u8]) {
                bytes[..size_of::<$integer>()].copy_from_slice(&self.to_le_bytes());
            }
        }
    )*};
}
integers!(u8 u16 u32 u64);

/// Types that pass as another does. Each has a conversion from that, and one to it.
macro_rules! represented {
    ($([$($generics:tt)*] $type:ty as $raw:ty: $from_raw:expr, $to_raw:expr;)*) => {$(
        impl<$($generics)*> Value for $type {
            const LAYOUT: Layout = <$raw>::LAYOUT;

            fn lift(source: Source) -> Result<Self, Stop> {
                <$raw>::lift(source).map($from_raw)
            }

            fn lower(self, bytes: &mut [u8]) {
                <$raw>::lower($to_raw(self), bytes);
            }
        }
    )*};
}

represented! {
    [] bool as u8: |byte| byte != 0, u8::from;
    [] String as List<u8>: String, |String(bytes)| bytes;
    [R] Own<R> as u32: |rep| Own(rep, PhantomData), |Own(rep, _)| rep;
    [R] Borrow<R> as u32: |rep| Borrow(rep, PhantomData), |Borrow(rep, _)| rep;
    [T] List<T> as (u32, u32):
        |(address, len)| List { address, len, element: PhantomData },
        |List { address, len, .. }| (address, len);
    [T: Value] Option<T> as Result<(), T>: Result::err, |option: Option<T>| option.map_or(Ok(()), Err);
}

macro_rules! tuples {
    ($(($($element:ident $position:tt),*))*) => {$(
        impl<$($element: Value),*> Value for ($($element,)*) {
            const LAYOUT: Layout = Layout::record(&[$($element::LAYOUT),*]);

            fn lift(source: Source) -> Result<Self, Stop> {
                let _fields = &mut Fields::of(source);
                Ok(($(_fields.take::<$element>()?,)*))
            }

            fn lower(self, _bytes: &mut [u8]) {
                let _used = &mut 0;
                $(lower_field(self.$position, _bytes, _used);)*
            }
        }
    )*};
}
tuples!(() (A 0, B 1) (A 0, B 1, C 2));

impl<T: Value + Copy + Default, const N: usize> Value for [T; N] {
    const LAYOUT: Layout = Layout::record(&[T::LAYOUT; N]);

    fn lift(source: Source) -> Result<Self, Stop> {
        let mut fields = Fields::of(source);
        let mut elements = [T::default(); N];
        for element in &mut elements {
            *element = fields.take()?;
        }
        Ok(elements)
    }

    fn lower(self, bytes: &mut [u8]) {
        let mut used = 0;
        for element in self {
            lower_field(element, bytes, &mut used);
        }
    }
}

impl<T: Value, E: Value> Value for Result<T, E> {
    const LAYOUT: Layout = Layout::variant(&[T::LAYOUT, E::LAYOUT]);

    fn lift(source: Source) -> Result<Self, Stop> {
        match source.case::<Self>() {
            (0, payload) => Ok(Ok(T::lift(payload)?)),
            (1, payload) => Ok(Err(E::lift(payload)?)),
            _ => Err(BAD_DISCRIMINANT),
        }
    }

    fn lower(self, bytes: &mut [u8]) {
        match self {
            Ok(value) => lower_case::<Self, T>(0, value, bytes),
            Err(error) => lower_case::<Self, E>(1, error, bytes),
        }
    }
}

impl Value for Never {
    const LAYOUT: Layout = <()>::LAYOUT;

    fn lift(_: Source) -> Result<Self, Stop> {
        Err(BAD_DISCRIMINANT)
    }

    fn lower(self, _: &mut [u8]) {}
}

/// The first of its arguments. It lets a macro repeat that for each of some other tokens.
macro_rules! first {
    ($first:tt $(, $_rest:tt)*) => {
        $first
    };
}

macro_rules! implement {
    (record $name:ident { $($field:ident: $type:ty),* }) => {
        impl Value for $name {
            const LAYOUT: Layout = Layout::record(&[$(<$type>::LAYOUT),*]);

            fn lift(source: Source) -> Result<Self, Stop> {
                let mut fields = Fields::of(source);
                Ok($name { $($field: fields.take()?),* })
            }

            fn lower(self, bytes: &mut [u8]) {
                let mut used = 0;
                $(lower_field(self.$field, bytes, &mut used);)*
            }
        }
    };
    (variant $name:ident { $($case:ident $(($payload:ty))?),* }) => {
        const _: () = {
            enum Case { $($case),* }

            impl Value for $name {
                const LAYOUT: Layout = Layout::variant(&[$($(<$payload>::LAYOUT,)?)*]);

                fn lift(source: Source) -> Result<Self, Stop> {
                    let (discriminant, payload) = source.case::<Self>();
                    $(if discriminant == Case::$case as u8 {
                        return Ok($name::$case $((<$payload>::lift(payload)?))?);
                    })*
                    Err(BAD_DISCRIMINANT)
                }

                fn lower(self, bytes: &mut [u8]) {
                    match self {
                        $($name::$case $((first!(payload, $payload)))? => {
                            let payload = first!($((first!(payload, $payload)),)? ());
                            lower_case::<Self, _>(Case::$case as u8, payload, bytes)
                        })*
                    }
                }
            }
        };
    };
    (enum $name:ident { $($case:ident),* }) => {
        impl Value for $name {
            const LAYOUT: Layout = u8::LAYOUT;

            fn lift(source: Source) -> Result<Self, Stop> {
                [$($name::$case),*].get(usize::from(u8::lift(source)?)).copied().ok_or(BAD_DISCRIMINANT)
            }

            fn lower(self, bytes: &mut [u8]) {
                (self as u8).lower(bytes);
            }
        }
    };
    // No set of WASI's has over eight flags.
    (flags $name:ident { $($flag:ident),* }) => {
        const _: () = {
            #[expect(non_camel_case_types, reason = "they are named as the fields are")]
            enum Bit { $($flag),* }

            represented! {
                [] $name as u8:
                    |bits| $name { $($flag: bits & (1 << Bit::$flag as u8) != 0),* },
                    |flags: $name| $(u8::from(flags.$flag) << Bit::$flag as u8)|*;
            }
        };
    };
}
with_types!(implement);
