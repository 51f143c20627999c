//! WIT's types as data, and the Rust types that stand for those that have no name of their own.

use core::marker::PhantomData;

/// The types that WASI uses. They are compared by structure, and resources by name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Type {
    Bool,
    U8,
    U16,
    U32,
    U64,
    String,
    List(&'static Type),
    Tuple(&'static [Type]),
    Record(&'static [(&'static str, Type)]),
    Variant(&'static [(&'static str, Option<Type>)]),
    Enum(&'static [&'static str]),
    Flags(&'static [&'static str]),
    Option(&'static Type),
    Result { ok: &'static Option<Type>, error: &'static Option<Type> },
    Own(Resource),
    Borrow(Resource),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Resource {
    /// The one that defines it, with no version.
    pub interface: &'static str,
    pub name: &'static str,
}

/// A Rust type that stands for one of WIT's.
pub trait Wit {
    const TYPE: Type;
}

/// A Rust type that stands for a resource.
pub trait IsResource {
    const RESOURCE: Resource;
}

/// What a function returns, or a case carries. It may be nothing.
pub trait Payload {
    const PAYLOAD: Option<Type>;
    const IS_INHABITED: bool = true;
}

impl<T: Wit> Payload for T {
    const PAYLOAD: Option<Type> = Some(T::TYPE);
}

impl Payload for () {
    const PAYLOAD: Option<Type> = None;
}

/// The result of a function that ends the process.
pub enum Never {}

impl Payload for Never {
    const PAYLOAD: Option<Type> = None;
    const IS_INHABITED: bool = false;
}

/// Elements in the exchange memory.
#[cfg_attr(not(stub), expect(dead_code, reason = "the compiler needs only the type"))]
pub struct List<T> {
    pub address: u32,
    pub len: u32,
    pub element: PhantomData<T>,
}

#[derive(Clone, Copy)]
#[cfg_attr(not(stub), expect(dead_code, reason = "the compiler needs only the type"))]
pub struct String(pub List<u8>);

/// A resource's rep.
#[cfg_attr(not(stub), expect(dead_code, reason = "the compiler needs only the type"))]
pub struct Own<R>(pub u32, pub PhantomData<R>);

#[cfg_attr(not(stub), expect(dead_code, reason = "the compiler needs only the type"))]
pub struct Borrow<R>(pub u32, pub PhantomData<R>);

// A derived `Copy` would ask the same of the parameter.
macro_rules! always_copy {
    ($($name:ident)*) => {$(
        impl<T> Clone for $name<T> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<T> Copy for $name<T> {}
    )*};
}
always_copy!(List Borrow);

macro_rules! stand_for {
    ($([$($generics:tt)*] $rust:ty => $wit:expr;)*) => {
        $(impl<$($generics)*> Wit for $rust {
            const TYPE: Type = $wit;
        })*
    };
}

stand_for! {
    [] bool => Type::Bool;
    [] u8 => Type::U8;
    [] u16 => Type::U16;
    [] u32 => Type::U32;
    [] u64 => Type::U64;
    [] String => Type::String;
    [T: Wit] List<T> => Type::List(&T::TYPE);
    [A: Wit, B: Wit] (A, B) => Type::Tuple(&[A::TYPE, B::TYPE]);
    [A: Wit, B: Wit, C: Wit] (A, B, C) => Type::Tuple(&[A::TYPE, B::TYPE, C::TYPE]);
    [T: Wit, const N: usize] [T; N] => Type::Tuple(&[T::TYPE; N]);
    [T: Wit] Option<T> => Type::Option(&T::TYPE);
    [T: Payload, E: Payload] Result<T, E> => Type::Result { ok: &T::PAYLOAD, error: &E::PAYLOAD };
    [R: IsResource] Own<R> => Type::Own(R::RESOURCE);
    [R: IsResource] Borrow<R> => Type::Borrow(R::RESOURCE);
}
