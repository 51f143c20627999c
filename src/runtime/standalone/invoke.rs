//! The main function's arguments and results as text, in the forms of `wasmtime run --invoke`.

use core::fmt;

use super::console::{self, lossy};
use crate::runtime::abi::Slot;
use crate::runtime::manifest::ValueType;
use crate::runtime::wasi::{Invocation, Stream};

/// Fills `values` from the command line. Arguments beyond `params` are for the module to read.
pub fn read_arguments(invocation: &Invocation, params: &[ValueType], values: &mut [Slot]) {
    let mut arguments = invocation.arguments().skip(1);
    for (position, (&ty, value)) in params.iter().zip(values).enumerate() {
        let Some(text) = arguments.next() else {
            let wanted = params.len();
            console::fail(invocation, format_args!("too few arguments: found {position}, expected {wanted}"))
        };
        let Some(bits) = parse(ty, text) else {
            console::fail(invocation, format_args!("`{}` is not a valid {}", lossy(text), name(ty)))
        };
        *value = bits.into();
    }
}

/// Prints a line for each of `results`.
pub fn print_results(invocation: &Invocation, results: &[ValueType], values: &[Slot]) {
    for (&ty, &value) in results.iter().zip(values) {
        if console::print_line(Stream::Output, format_args!("{}", show(ty, value))).is_err() {
            console::fail(invocation, format_args!("cannot write to standard output"));
        }
    }
}

fn parse(ty: ValueType, text: &[u8]) -> Option<u64> {
    let text = str::from_utf8(text).ok()?;
    match ty {
        ValueType::I32 => integer(text, 32),
        ValueType::I64 => integer(text, 64),
        ValueType::F32 => Some(text.parse::<f32>().ok()?.to_bits().into()),
        ValueType::F64 => Some(text.parse::<f64>().ok()?.to_bits()),
        ValueType::V128
        | ValueType::FuncRef
        | ValueType::ExternRef
        | ValueType::ExnRef
        | ValueType::AnyRef => None,
    }
}

/// A decimal or hexadecimal integer that fits in `bits`, whether as signed or as unsigned.
fn integer(text: &str, bits: u32) -> Option<u64> {
    let value = match text.strip_prefix("0x").or(text.strip_prefix("0X")) {
        Some(digits) => i128::from_str_radix(digits, 16).ok()?,
        None => text.parse().ok()?,
    };
    let least_signed = -1 << (bits - 1);
    let greatest_unsigned = (1 << bits) - 1;
    if value < least_signed || value > greatest_unsigned {
        return None;
    }
    Some(value as u64)
}

fn show(ty: ValueType, value: Slot) -> impl fmt::Display {
    fmt::from_fn(move |f| match ty {
        ValueType::I32 => write!(f, "{}", value as i32),
        ValueType::I64 => write!(f, "{}", value as i64),
        ValueType::F32 => write!(f, "{}", f32::from_bits(value as u32)),
        ValueType::F64 => write!(f, "{}", f64::from_bits(value as u64)),
        ValueType::V128 => write!(f, "{value}"),
        ValueType::FuncRef | ValueType::ExternRef | ValueType::ExnRef | ValueType::AnyRef => {
            write!(f, "<{}{}>", if value as usize == 0 { "null " } else { "" }, name(ty))
        }
    })
}

fn name(ty: ValueType) -> &'static str {
    match ty {
        ValueType::I32 => "i32",
        ValueType::I64 => "i64",
        ValueType::F32 => "f32",
        ValueType::F64 => "f64",
        ValueType::V128 => "v128",
        ValueType::FuncRef => "funcref",
        ValueType::ExternRef => "externref",
        ValueType::ExnRef => "exnref",
        ValueType::AnyRef => "anyref",
    }
}
