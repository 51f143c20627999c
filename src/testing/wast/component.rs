//! Calling the functions of a linked component, with a script's values.
//!
//! The script is the host: it puts the arguments in the exchange memory, and finds the results there.

use std::fmt;

use anyhow::Context;
use wast::component::WastVal;
use wast::core::{NanPattern, WastArgCore, WastRetCore};
use wast::{WastArg, WastInvoke, WastRet};

use super::directive::{Attempt, Expectation, no_export};
use super::outcome::{Outcome, fail, skip};
use super::values::Observed;
use crate::component::types::{Shape, Type, TypeId, Types};
use crate::component::{Encoding, Linked, Trap, export_name};
use crate::ir::{Import, Signature};
use crate::load::instance::{self, Extern, InstanceId, Store};
use crate::runtime::imports::MEMORY;
use crate::testing::component_value::{self, Value, Writer};

/// The exchange memory starts with the address of its first free byte, and then a gap.
const ARENA_HEADER: usize = 8;

/// The error for a trap of the canonical ABI.
#[derive(Debug)]
pub struct CanonicalTrap(Trap);

impl fmt::Display for CanonicalTrap {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "wasm trap: {}", self.0.message())
    }
}

impl std::error::Error for CanonicalTrap {}

impl CanonicalTrap {
    /// The trap for which an executable gives this reason.
    pub fn reported_as(reason: &str) -> Option<CanonicalTrap> {
        let (module, name) = reason.split_once(": ")?;
        Trap::of_import(module, name).map(CanonicalTrap)
    }

    /// The specification has no wording for these traps, so scripts have wasmtime's, of which one may have several.
    pub fn is_meant_by(&self, text: &str) -> bool {
        let phrases: &[&str] = match self.0 {
            Trap::OutOfBounds => &["out of bounds", "out-of-bounds", "beyond end of memory"],
            Trap::Unaligned => &["not aligned"],
            Trap::InvalidUtf8 => &["utf-8", "utf8"],
            Trap::InvalidUtf16 => &["utf-16", "utf16"],
            Trap::WrongHandleType => &["wrong type"],
            _ => &[],
        };
        text.contains(self.0.message()) || phrases.iter().any(|phrase| text.contains(phrase))
    }
}

/// The function for `import`, if it is one of a linked component's traps.
pub fn provide(store: &mut Store, import: &Import) -> Option<Extern> {
    let trap = Trap::of_import(&import.module, &import.name)?;
    Some(store.host_function(Signature::default(), move |_, _| Err(CanonicalTrap(trap).into())))
}

pub fn invoke(
    store: &mut Store,
    instance: InstanceId,
    linked: &Linked,
    call: &WastInvoke,
    expectation: &Expectation,
) -> Outcome {
    let (Some(ty), Some(func)) =
        (linked.functions.get(call.name), store.export(instance, &export_name(call.name)))
    else {
        return no_export(call.name);
    };
    let types = &linked.types;
    let arguments = tuple(types, ty.params, &call.args, argument)?;
    let mut writer = Writer { types, encoding: Encoding::Utf8, bytes: vec![0; ARENA_HEADER] };
    let results = types.layout(ty.results);
    let addresses = [writer.append(ty.params, &arguments), writer.allocate(results.size, results.align)];
    let mut bytes = writer.bytes;
    let first_free = bytes.len() as u32;
    bytes[..4].copy_from_slice(&first_free.to_le_bytes());
    let memory = store.memory_mut(instance, MEMORY).context("there is no exchange memory")?;
    let Some(start) = memory.get_mut(..bytes.len()) else { return skip("arguments of more than a page") };
    start.copy_from_slice(&bytes);

    let attempt = store.call(func, &addresses.map(|address| instance::Value::I32(address.cast_signed())));
    let Expectation::Results(expected) = expectation else {
        return expectation.judge(attempt.map(|_| vec![]));
    };
    attempt?;
    let memory = store.memory(instance, MEMORY).context("there is no exchange memory")?;
    let found = component_value::load(types, memory, addresses[1], ty.results)?;
    expect(types, ty.results, expected, found)
}

/// Judges a call of the function `name`, which returns at most one number, by its core results.
pub fn judge_flat(linked: &Linked, name: &str, attempt: Attempt, expectation: &Expectation) -> Outcome {
    let Expectation::Results(expected) = expectation else { return expectation.judge(attempt) };
    let (types, ty) = (&linked.types, linked.functions[name].results);
    let mut found = vec![];
    for result in attempt? {
        let bits = match result {
            Observed::Value(instance::Value::I32(bits)) => bits.cast_unsigned().into(),
            Observed::Value(instance::Value::I64(bits)) => bits.cast_unsigned(),
            Observed::Value(instance::Value::F32(bits)) => bits.into(),
            Observed::Value(instance::Value::F64(bits)) => bits,
            _ => return mismatch(),
        };
        found.push(Value::Scalar(bits & u64::MAX >> (64 - 8 * types.layout(ty).size)));
    }
    expect(types, ty, expected, Value::Items(found))
}

fn expect(types: &Types, ty: TypeId, expected: &[WastRet], found: Value) -> Outcome {
    let expected = tuple(types, ty, expected, result)?;
    if found == expected { Ok(()) } else { fail(format!("expected {expected:?}, got {found:?}")) }
}

/// The value of the tuple `ty` whose fields are `items`.
fn tuple<T>(
    types: &Types,
    ty: TypeId,
    items: &[T],
    convert: impl Fn(&Types, TypeId, &T) -> Outcome<Value>,
) -> Outcome<Value> {
    match &types[ty] {
        Type::Tuple(fields) if fields.len() == items.len() => {
            let values = fields.iter().zip(items).map(|(&ty, item)| convert(types, ty, item));
            Ok(Value::Items(values.collect::<Outcome<_>>()?))
        }
        _ => mismatch(),
    }
}

/// A float is spelled as in a core module, and so is parsed as one of its values.
fn argument(types: &Types, ty: TypeId, argument: &WastArg) -> Outcome<Value> {
    match argument {
        WastArg::Component(argument) => value(types, ty, argument),
        WastArg::Core(WastArgCore::F32(float)) => value(types, ty, &WastVal::F32(*float)),
        WastArg::Core(WastArgCore::F64(float)) => value(types, ty, &WastVal::F64(*float)),
        _ => mismatch(),
    }
}

fn result(types: &Types, ty: TypeId, result: &WastRet) -> Outcome<Value> {
    match result {
        WastRet::Component(result) => value(types, ty, result),
        WastRet::Core(WastRetCore::F32(NanPattern::Value(float))) => value(types, ty, &WastVal::F32(*float)),
        WastRet::Core(WastRetCore::F64(NanPattern::Value(float))) => value(types, ty, &WastVal::F64(*float)),
        WastRet::Core(WastRetCore::F32(_) | WastRetCore::F64(_)) => skip("a pattern for a component's NaN"),
        _ => mismatch(),
    }
}

fn value(types: &Types, ty: TypeId, text: &WastVal) -> Outcome<Value> {
    let all =
        |values: &mut dyn Iterator<Item = Outcome<Value>>| Ok(Value::Items(values.collect::<Outcome<_>>()?));
    let case = |index: usize, payload_type: Option<TypeId>, payload: &Option<Box<WastVal>>| match (
        &types.layout(ty).shape,
        payload_type,
        payload,
    ) {
        (Shape::Scalar(_), None, None) => Ok(Value::Scalar(index as u64)),
        (_, None, None) => Ok(Value::Case(index as u32, None)),
        (_, Some(ty), Some(payload)) => {
            Ok(Value::Case(index as u32, Some(value(types, ty, payload)?.into())))
        }
        _ => mismatch(),
    };
    match (&types[ty], text) {
        (expected, _) if let Some((found, bits)) = scalar(text) => {
            if *expected == found {
                Ok(Value::Scalar(bits))
            } else {
                mismatch()
            }
        }
        (Type::String, &WastVal::String(text)) => Ok(Value::String(text.into())),
        (&Type::FixedList(_, len), WastVal::List(items)) if items.len() != len as usize => mismatch(),
        (&(Type::List(element) | Type::FixedList(element, _) | Type::Map(element)), WastVal::List(items)) => {
            all(&mut items.iter().map(|item| value(types, element, item)))
        }
        (&Type::Map(entry), WastVal::Map(entries)) => all(&mut entries
            .iter()
            .map(|(key, item)| tuple(types, entry, &[key, item], |types, ty, part| value(types, ty, part)))),
        (Type::Tuple(_), WastVal::Tuple(items)) => tuple(types, ty, items, value),
        (Type::Record(fields), WastVal::Record(items)) if fields.len() == items.len() => {
            all(&mut fields.iter().zip(items).map(|((name, ty), (label, item))| {
                if name == label { value(types, *ty, item) } else { mismatch() }
            }))
        }
        (Type::Variant(cases), WastVal::Variant(label, payload)) => {
            let index = position(cases.iter().map(|(name, _)| name), label)?;
            case(index, cases[index].1, payload)
        }
        (Type::Enum(names), WastVal::Enum(label)) => case(position(names, label)?, None, &None),
        (Type::Option(_), WastVal::Option(None)) => case(0, None, &None),
        (&Type::Option(ty), WastVal::Option(payload)) => case(1, Some(ty), payload),
        (&Type::Result(ty, _), WastVal::Result(Ok(payload))) => case(0, ty, payload),
        (&Type::Result(_, ty), WastVal::Result(Err(payload))) => case(1, ty, payload),
        (Type::Flags(names), WastVal::Flags(labels)) => {
            let mut bits = 0;
            for label in labels {
                bits |= 1 << position(names, label)?;
            }
            Ok(Value::Scalar(bits))
        }
        _ => mismatch(),
    }
}

/// The type and the bits of a primitive value.
fn scalar(text: &WastVal) -> Option<(Type, u64)> {
    let integer = |bytes, signed| Type::Integer { bytes, signed };
    Some(match *text {
        WastVal::Bool(value) => (Type::Bool, value.into()),
        WastVal::U8(value) => (integer(1, false), value.into()),
        WastVal::S8(value) => (integer(1, true), value.cast_unsigned().into()),
        WastVal::U16(value) => (integer(2, false), value.into()),
        WastVal::S16(value) => (integer(2, true), value.cast_unsigned().into()),
        WastVal::U32(value) => (integer(4, false), value.into()),
        WastVal::S32(value) => (integer(4, true), value.cast_unsigned().into()),
        WastVal::U64(value) => (integer(8, false), value),
        WastVal::S64(value) => (integer(8, true), value.cast_unsigned()),
        WastVal::F32(value) => (Type::Float { bytes: 4 }, value.bits.into()),
        WastVal::F64(value) => (Type::Float { bytes: 8 }, value.bits),
        WastVal::Char(value) => (Type::Char, value.into()),
        _ => return None,
    })
}

fn position<'a>(names: impl IntoIterator<Item = &'a String>, label: &str) -> Outcome<usize> {
    names.into_iter().position(|name| name == label).map_or_else(mismatch, Ok)
}

fn mismatch<T>() -> Outcome<T> {
    fail("the values do not have the function's types")
}
