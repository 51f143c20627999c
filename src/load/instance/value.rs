//! The values that pass between the host and an instance.

use std::num::NonZero;
use std::{fmt, ptr};

use anyhow::{Result, bail};

use super::Id;
use crate::codegen::type_in_store;
use crate::ir::{Const, Heap, Reference, Type, TypeId, Types};
use crate::runtime::abi::{self, Ref, Slot};
use crate::runtime::object::{HOST_TAG, I31_TAG, TAG_MASK, flags};

/// A WebAssembly value. Floats are held as their bits, so equality tells NaNs and zeros apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value {
    I32(i32),
    I64(i64),
    F32(u32),
    F64(u64),
    V128(u128),
    FuncRef(Option<FuncRef>),
    ExternRef(Option<Managed>),
    AnyRef(Option<Managed>),
    /// The host only sees whether there is an exception, and can pass in only null.
    ExnRef {
        is_null: bool,
    },
}

/// What an `anyref` or an `externref` refers to. The collector cannot see the host's references, so the host only
/// learns what kind of object there is, and cannot pass one back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Managed {
    /// A number that means something to the host only.
    Host(u32),
    I31(i32),
    Struct,
    Array,
}

impl Managed {
    const HOST_SHIFT: u32 = TAG_MASK.count_ones();

    fn to_slot(self) -> Slot {
        match self {
            Managed::Host(number) => Slot::from(number) << Managed::HOST_SHIFT | Slot::from(HOST_TAG),
            Managed::I31(value) => Const::i31(value as u32).bits(),
            Managed::Struct | Managed::Array => 0,
        }
    }

    /// # Safety
    /// `reference` must be an `anyref` or an `externref`, and no collection may have run since it was read.
    unsafe fn of(reference: Ref) -> Option<Managed> {
        let low = reference as u32;
        if reference == 0 {
            None
        } else if low & I31_TAG != 0 {
            Const::new(Type::AnyRef, low.into()).as_i31().map(Managed::I31)
        } else if low & TAG_MASK == HOST_TAG {
            Some(Managed::Host((reference >> Managed::HOST_SHIFT) as u32))
        } else {
            // SAFETY: any other reference is the address of an object's header.
            let header: u32 = unsafe { *ptr::with_exposed_provenance(reference) };
            Some(if header & flags::ARRAY != 0 { Managed::Array } else { Managed::Struct })
        }
    }
}

/// A reference to a function, which can only be passed back to the store that it came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FuncRef {
    store: Id,
    address: NonZero<Ref>,
    /// The id of its type in the store.
    ty: TypeId,
}

impl Value {
    pub fn ty(self) -> Type {
        match self {
            Value::I32(_) => Type::I32,
            Value::I64(_) => Type::I64,
            Value::F32(_) => Type::F32,
            Value::F64(_) => Type::F64,
            Value::V128(_) => Type::V128,
            Value::FuncRef(_) => Type::FuncRef,
            Value::ExternRef(_) => Type::ExternRef,
            Value::AnyRef(_) => Type::AnyRef,
            Value::ExnRef { .. } => Type::ExnRef,
        }
    }

    /// The least type that it is known to have, for a comparison with `wanted`. That may be the host's, and then
    /// comes without the store's types.
    fn narrowest_type(self, wanted: Type) -> Type {
        let (heap, nullable) = match self {
            Value::FuncRef(Some(func)) if wanted.defined().is_some() => (Heap::Signature(func.ty), false),
            Value::FuncRef(Some(_)) => (Heap::Func, false),
            Value::AnyRef(Some(Managed::I31(_))) => (Heap::I31, false),
            Value::AnyRef(Some(_)) => (Heap::Any, false),
            Value::AnyRef(None) => (Heap::None, true),
            Value::FuncRef(None) => (Heap::NoFunc, true),
            Value::ExternRef(Some(_)) => (Heap::Extern, false),
            Value::ExternRef(None) => (Heap::NoExtern, true),
            Value::ExnRef { is_null: false } => (Heap::Exn, false),
            Value::ExnRef { is_null: true } => (Heap::NoExn, true),
            _ => return self.ty(),
        };
        Reference { heap, nullable }.into()
    }

    pub fn to_slot(self) -> Slot {
        match self {
            Value::I32(value) => value.cast_unsigned().into(),
            Value::I64(value) => value.cast_unsigned().into(),
            Value::F32(bits) => bits.into(),
            Value::F64(bits) => bits.into(),
            Value::V128(bits) => bits,
            Value::FuncRef(Some(func)) => func.address.get() as Slot,
            Value::ExternRef(Some(managed)) | Value::AnyRef(Some(managed)) => managed.to_slot(),
            Value::FuncRef(None) | Value::ExternRef(None) | Value::AnyRef(None) | Value::ExnRef { .. } => 0,
        }
    }

    /// A value that no store takes back.
    ///
    /// # Safety
    /// `slot` must hold a value of type `ty` that comes from a live instance.
    pub unsafe fn outside_stores(ty: Type, slot: Slot) -> Value {
        // SAFETY: the caller vouches for the slot.
        unsafe { Value::from_slot(ty, slot, Id::fresh()) }
    }

    /// # Safety
    /// `slot` must hold a value of type `ty` that comes from a live instance in `store`.
    pub(super) unsafe fn from_slot(ty: Type, slot: Slot, store: Id) -> Value {
        match ty {
            Type::I32 => Value::I32(slot as i32),
            Type::I64 => Value::I64(slot as i64),
            Type::F32 => Value::F32(slot as u32),
            Type::F64 => Value::F64(slot as u64),
            Type::V128 => Value::V128(slot),
            Type::V256 => unreachable!("no module has a value of this type"),
            Type::FuncRef => {
                let Some(address) = NonZero::new(slot as Ref) else { return Value::FuncRef(None) };
                // SAFETY: a function reference is the address of a live record.
                let record: &abi::FuncRef = unsafe { &*ptr::with_exposed_provenance(address.get()) };
                Value::FuncRef(Some(FuncRef { store, address, ty: type_in_store(record.type_number) }))
            }
            // SAFETY: the value also has the top of its type.
            Type::Narrow(_) => unsafe { Value::from_slot(ty.top(), slot, store) },
            // SAFETY: the caller vouches for the reference.
            Type::ExternRef => Value::ExternRef(unsafe { Managed::of(slot as Ref) }),
            // SAFETY: likewise.
            Type::AnyRef => Value::AnyRef(unsafe { Managed::of(slot as Ref) }),
            Type::ExnRef => Value::ExnRef { is_null: slot as Ref == 0 },
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Value::FuncRef(Some(_)) => f.write_str("funcref"),
            Value::ExternRef(Some(managed)) | Value::AnyRef(Some(managed)) => match managed {
                Managed::Host(number) => write!(f, "{} {number}", self.ty()),
                Managed::I31(value) => write!(f, "{} i31:{value}", self.ty()),
                Managed::Struct => write!(f, "{} struct", self.ty()),
                Managed::Array => write!(f, "{} array", self.ty()),
            },
            Value::ExnRef { is_null: false } => f.write_str("exnref"),
            _ => write!(f, "{} {}", self.ty(), Const::new(self.ty(), self.to_slot())),
        }
    }
}

/// The values of these `types` that are at the start of `slots`.
///
/// # Safety
/// As for [`Value::from_slot`], for each of them.
pub unsafe fn from_slots(types: &[Type], slots: &[Slot], store: Id) -> Vec<Value> {
    // SAFETY: the caller vouches for each slot.
    types.iter().zip(slots).map(|(&ty, &slot)| unsafe { Value::from_slot(ty, slot, store) }).collect()
}

/// Checks that the host's `values` have these `types`, and that they mean something in `store`.
pub fn check(values: &[Value], types: &[Type], store: Id, known: &Types) -> Result<()> {
    let fits = |(value, &ty): (&Value, &Type)| known.is_subtype(value.narrowest_type(ty), ty);
    if values.len() != types.len() || !values.iter().zip(types).all(fits) {
        let found: Vec<_> = values.iter().map(|value| value.ty()).collect();
        bail!("expected ({}), found ({})", list_types(types), list_types(&found));
    }
    for value in values {
        match value {
            Value::FuncRef(Some(func)) if func.store != store => {
                bail!("a function reference belongs to another store")
            }
            Value::ExnRef { is_null: false } => bail!("the host cannot pass an exception back"),
            Value::ExternRef(Some(Managed::Struct | Managed::Array))
            | Value::AnyRef(Some(Managed::Struct | Managed::Array)) => {
                bail!("the host cannot pass an object back")
            }
            _ => {}
        }
    }
    Ok(())
}

pub fn list_types(types: &[Type]) -> String {
    types.iter().map(Type::to_string).collect::<Vec<_>>().join(", ")
}
