//! The values that pass between the host and an instance.

use std::num::NonZero;
use std::{fmt, ptr};

use anyhow::{Result, bail};

use super::Id;
use crate::ir::{Const, Heap, Reference, Type, TypeId};
use crate::runtime::abi::{self, Ref, Slot};

/// A WebAssembly value. Floats are held as their bits, so equality tells NaNs and zeros apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value {
    I32(i32),
    I64(i64),
    F32(u32),
    F64(u64),
    V128(u128),
    FuncRef(Option<FuncRef>),
    /// A number that means something to the host only.
    ExternRef(Option<u32>),
    /// The host only sees whether there is an exception, and can pass in only null.
    ExnRef {
        is_null: bool,
    },
}

/// A reference to a function, which can only be passed back to the store that it came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FuncRef {
    store: Id,
    address: NonZero<Ref>,
    /// The number of its type in the store.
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
            Value::ExnRef { .. } => Type::ExnRef,
        }
    }

    /// The least type that it has.
    fn narrowest_type(self) -> Type {
        let (heap, nullable) = match self {
            Value::FuncRef(Some(func)) => (Heap::Signature(func.ty), false),
            Value::FuncRef(None) => (Heap::NoFunc, true),
            Value::ExternRef(Some(_)) => (Heap::Extern, false),
            Value::ExternRef(None) => (Heap::NoExtern, true),
            Value::ExnRef { is_null: false } => (Heap::Exn, false),
            Value::ExnRef { is_null: true } => (Heap::NoExn, true),
            _ => return self.ty(),
        };
        Reference { heap, nullable }.into()
    }

    pub(super) fn to_slot(self) -> Slot {
        match self {
            Value::I32(value) => value.cast_unsigned().into(),
            Value::I64(value) => value.cast_unsigned().into(),
            Value::F32(bits) => bits.into(),
            Value::F64(bits) => bits.into(),
            Value::V128(bits) => bits,
            Value::FuncRef(Some(func)) => func.address.get() as Slot,
            // Zero is null, so the host's numbers are stored one higher.
            Value::ExternRef(Some(number)) => Slot::from(number) + 1,
            Value::FuncRef(None) | Value::ExternRef(None) | Value::ExnRef { .. } => 0,
        }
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
                Value::FuncRef(Some(FuncRef { store, address, ty: TypeId::from_u32(record.type_id) }))
            }
            // SAFETY: the value also has the top of its type.
            Type::Narrow(_) => unsafe { Value::from_slot(ty.top(), slot, store) },
            Type::ExternRef => Value::ExternRef((slot as Ref).checked_sub(1).map(|number| number as u32)),
            Type::ExnRef => Value::ExnRef { is_null: slot as Ref == 0 },
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Value::FuncRef(Some(_)) => f.write_str("funcref"),
            Value::ExternRef(Some(number)) => write!(f, "externref {number}"),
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
pub fn check(values: &[Value], types: &[Type], store: Id) -> Result<()> {
    let fits = |(value, &ty): (&Value, &Type)| value.narrowest_type().is_subtype_of(ty);
    if values.len() != types.len() || !values.iter().zip(types).all(fits) {
        let found: Vec<_> = values.iter().map(|value| value.ty()).collect();
        bail!("expected ({}), found ({})", list(types), list(&found));
    }
    for value in values {
        match value {
            Value::FuncRef(Some(func)) if func.store != store => {
                bail!("a function reference belongs to another store")
            }
            Value::ExnRef { is_null: false } => bail!("the host cannot pass an exception back"),
            _ => {}
        }
    }
    Ok(())
}

fn list(types: &[Type]) -> String {
    types.iter().map(Type::to_string).collect::<Vec<_>>().join(", ")
}
