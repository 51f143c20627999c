//! A test case: modules, and the calls to make on their instances.

use std::fmt;

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};
use wasmparser::Validator;

use super::sexp::{Sexp, spaced};
use crate::decode::SUPPORTED;
use crate::decode::text::assemble;
use crate::ir::{Const, Type};

/// Only results and traps are compared, so a generator ends a case with calls that return digests of its
/// globals and memories.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Case {
    pub stages: Vec<Stage>,
}

/// A module to instantiate, and the calls that follow.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Stage {
    /// Whatever it defines has a name that no other module of the case uses, and is exported, if at all,
    /// under that name. An import names the module of an earlier stage. A function that is called need not be
    /// exported yet.
    pub module: Sexp,
    /// Each is of a function that this module or an earlier one defines.
    pub calls: Vec<Call>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Call {
    /// The function's name, without its `$`. None of its results is a reference.
    pub function: String,
    pub args: Vec<Const>,
}

impl From<Stage> for Case {
    fn from(stage: Stage) -> Case {
        Case { stages: vec![stage] }
    }
}

impl Case {
    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        self.stages.iter().flat_map(|stage| &stage.calls)
    }

    /// For each function, the position of the stage whose module defines it.
    pub fn homes(&self) -> FxHashMap<&str, usize> {
        let mut homes = FxHashMap::default();
        for (position, stage) in self.stages.iter().enumerate() {
            for name in stage.module.lists("func").filter_map(Sexp::name) {
                homes.insert(name, position);
            }
        }
        homes
    }

    /// The text of the fields of a stage's module, with an export for each function that is called.
    pub fn fields(&self, stage: &Stage) -> impl fmt::Display {
        let mut to_export: FxHashSet<&str> = self.calls().map(|call| call.function.as_str()).collect();
        for export in stage.module.lists("export") {
            if let Some(name) = export.string_at(1) {
                to_export.remove(name);
            }
        }
        fmt::from_fn(move |f| {
            for field in stage.module.inner_lists() {
                match field.name() {
                    Some(name) if field.is("func") && to_export.contains(name) => {
                        write!(f, " (func ${name} (export \"{name}\") {})", spaced(&field.items()[2..]))?;
                    }
                    _ => write!(f, " {field}")?,
                }
            }
            Ok(())
        })
    }

    /// The binary form of each module. It is an error if one is invalid.
    pub fn encode(&self) -> Result<Vec<Vec<u8>>> {
        let mut binaries = vec![];
        for stage in &self.stages {
            let text = format!("(module {})", self.fields(stage));
            let binary = assemble(&text)?;
            Validator::new_with_features(SUPPORTED).validate_all(&binary)?;
            binaries.push(binary);
        }
        Ok(binaries)
    }
}

/// The instruction that gives exactly `value`.
pub fn literal(value: Const) -> impl fmt::Display {
    let (ty, bits) = (value.ty(), value.bits());
    fmt::from_fn(move |f| match ty {
        Type::F32 if f32::from_bits(bits as u32).is_nan() => write_nan(f, value, f32::MANTISSA_DIGITS - 1),
        Type::F64 if f64::from_bits(bits as u64).is_nan() => write_nan(f, value, f64::MANTISSA_DIGITS - 1),
        Type::V128 => write!(f, "(v128.const i64x2 {:#x} {:#x})", bits as u64, bits >> 64),
        Type::FuncRef | Type::Narrow(_) => f.write_str("(ref.null func)"),
        Type::ExternRef => f.write_str("(ref.null extern)"),
        Type::AnyRef => f.write_str("(ref.null any)"),
        Type::ExnRef => f.write_str("(ref.null exn)"),
        _ => write!(f, "({ty}.const {value})"),
    })
}

fn write_nan(f: &mut fmt::Formatter, nan: Const, payload_bits: u32) -> fmt::Result {
    let sign = if nan.signed() < 0 { "-" } else { "" };
    let payload = nan.bits() & ((1 << payload_bits) - 1);
    write!(f, "({}.const {sign}nan:{payload:#x})", nan.ty())
}

pub fn literals(values: &[Const]) -> impl fmt::Display {
    spaced(values.iter().copied().map(literal))
}
