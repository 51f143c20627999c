//! The values that a host and a module exchange.

use anyhow::{Result, bail};

use crate::ir;
use crate::load::instance;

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
}

pub fn to_types(types: &[ValueType]) -> Vec<ir::Type> {
    let convert = |ty: &ValueType| match ty {
        ValueType::I32 => ir::Type::I32,
        ValueType::I64 => ir::Type::I64,
        ValueType::F32 => ir::Type::F32,
        ValueType::F64 => ir::Type::F64,
        ValueType::V128 => ir::Type::V128,
    };
    types.iter().map(convert).collect()
}

pub fn to_store(values: &[Value]) -> Vec<instance::Value> {
    let convert = |value: &Value| match *value {
        Value::I32(value) => instance::Value::I32(value),
        Value::I64(value) => instance::Value::I64(value),
        Value::F32(value) => instance::Value::F32(value.to_bits()),
        Value::F64(value) => instance::Value::F64(value.to_bits()),
        Value::V128(bits) => instance::Value::V128(bits),
    };
    values.iter().map(convert).collect()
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
