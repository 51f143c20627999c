//! The values that a host and a module exchange.

use anyhow::{Result, bail, ensure};

use crate::ir;
use crate::load::instance;
use crate::runtime::abi::Slot;

/// An argument or a result. Every bit of a float survives a call, a NaN's payload included.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// An `i32`, which the module may just as well treat as unsigned.
    I32(i32),
    /// An `i64`, which the module may just as well treat as unsigned.
    I64(i64),
    /// An `f32`.
    F32(f32),
    /// An `f64`.
    F64(f64),
    /// A `v128`, with lane 0 in the lowest bits.
    V128(u128),
}

/// The type of a [`Value`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ValueType {
    /// That of [`Value::I32`].
    I32,
    /// That of [`Value::I64`].
    I64,
    /// That of [`Value::F32`].
    F32,
    /// That of [`Value::F64`].
    F64,
    /// That of [`Value::V128`].
    V128,
    /// Any type of reference. A module may list one, but no value of it passes to or from the host.
    Reference,
}

pub fn to_types(types: &[ValueType]) -> Vec<ir::Type> {
    let convert = |ty: &ValueType| match ty {
        ValueType::I32 => ir::Type::I32,
        ValueType::I64 => ir::Type::I64,
        ValueType::F32 => ir::Type::F32,
        ValueType::F64 => ir::Type::F64,
        ValueType::V128 => ir::Type::V128,
        ValueType::Reference => ir::Type::ExternRef,
    };
    types.iter().map(convert).collect()
}

pub fn from_type(ty: &ir::Type) -> ValueType {
    match ty {
        ir::Type::I32 => ValueType::I32,
        ir::Type::I64 => ValueType::I64,
        ir::Type::F32 => ValueType::F32,
        ir::Type::F64 => ValueType::F64,
        ir::Type::V128 => ValueType::V128,
        _ => ValueType::Reference,
    }
}

impl Value {
    fn in_store(&self) -> instance::Value {
        match *self {
            Value::I32(value) => instance::Value::I32(value),
            Value::I64(value) => instance::Value::I64(value),
            Value::F32(value) => instance::Value::F32(value.to_bits()),
            Value::F64(value) => instance::Value::F64(value.to_bits()),
            Value::V128(bits) => instance::Value::V128(bits),
        }
    }
}

pub fn check(values: &[Value], types: &[ir::Type]) -> Result<()> {
    let found = || values.iter().map(|value| value.in_store().ty());
    let list = instance::list_types;
    ensure!(
        found().eq(types.iter().copied()),
        "expected ({}), found ({})",
        list(types),
        list(&Vec::from_iter(found()))
    );
    Ok(())
}

pub fn to_slot(value: &Value) -> Slot {
    value.in_store().to_slot()
}

/// # Safety
/// `slot` must hold a value of type `ty`, which must be no reference. Its other bytes are not read.
pub unsafe fn read(ty: ir::Type, slot: *const Slot) -> Value {
    // SAFETY: the caller vouches for the value.
    unsafe {
        match from_type(&ty) {
            ValueType::I32 => Value::I32(slot.cast::<i32>().read()),
            ValueType::I64 => Value::I64(slot.cast::<i64>().read()),
            ValueType::F32 => Value::F32(slot.cast::<f32>().read()),
            ValueType::F64 => Value::F64(slot.cast::<f64>().read()),
            ValueType::V128 => Value::V128(slot.read()),
            ValueType::Reference => unreachable!("no reference passes to the host"),
        }
    }
}

/// # Safety
/// As for [`read`], for each of `types` and its slot.
pub unsafe fn read_all(types: &[ir::Type], slots: *const Slot) -> Vec<Value> {
    // SAFETY: the caller vouches for each.
    types.iter().enumerate().map(|(position, &ty)| unsafe { read(ty, slots.add(position)) }).collect()
}

pub fn to_store(values: &[Value]) -> Vec<instance::Value> {
    values.iter().map(Value::in_store).collect()
}

pub fn from_store(values: &[instance::Value]) -> Result<Vec<Value>> {
    let convert = |value: &instance::Value| {
        Ok(match *value {
            instance::Value::I32(value) => Value::I32(value),
            instance::Value::I64(value) => Value::I64(value),
            instance::Value::F32(bits) => Value::F32(f32::from_bits(bits)),
            instance::Value::F64(bits) => Value::F64(f64::from_bits(bits)),
            instance::Value::V128(bits) => Value::V128(bits),
            reference => bail!("a value of type {} cannot pass to the host", reference.ty()),
        })
    };
    values.iter().map(convert).collect()
}
