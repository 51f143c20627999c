//! Cases that pass random values of random types from one component to another, and back.
//!
//! A case is one component, whose `run` makes one call and returns a digest of all that the two sides saw: their
//! memories, their core arguments and results, and each call of `realloc`, `post-return` and the destructor. Some
//! cases have a fault, such as a bad pointer or handle, which may make the call trap. They are small as they are, so
//! a finding is not reduced.

mod text;
mod types;
mod values;

use anyhow::{Result, anyhow};
use wasmtime::component::{Component, Linker};
use wasmtime::{Engine, Store};

use super::generate::Random;
use super::oracle::catching_panics;
use crate::decode::text::assemble;

/// The script that asserts what wasmtime does with a case.
pub struct Observed {
    pub script: String,
    pub trapped: bool,
}

/// Gives `None` if wasmtime panics.
pub fn observe(seed: u64, engine: &Engine) -> Result<Option<Observed>> {
    let component = text::generate(&mut Random::new(seed));
    let binary = assemble(&component)?;
    let Ok(outcome) = catching_panics(|| run(engine, &binary)) else { return Ok(None) };
    let outcome =
        outcome.map_err(|error| anyhow!("internal error: wasmtime cannot start case {seed}: {error:#}"))?;
    let assertion = match &outcome {
        Ok(digest) => format!("(assert_return (invoke \"run\") (u64.const {digest:#x}))"),
        Err(trap) => format!("(assert_trap (invoke \"run\") {:?})", wording(trap)),
    };
    Ok(Some(Observed { script: format!("{component}\n{assertion}\n"), trapped: outcome.is_err() }))
}

/// The inner error is a trap.
fn run(engine: &Engine, binary: &[u8]) -> wasmtime::Result<wasmtime::Result<u64>> {
    let mut store = Store::new(engine, ());
    if engine.get_consume_fuel() {
        store.set_fuel(u64::MAX)?;
    }
    let instance = Linker::new(engine).instantiate(&mut store, &Component::new(engine, binary)?)?;
    let run = instance.get_typed_func::<(), (u64,)>(&mut store, "run")?;
    Ok(run.call(&mut store, ()).map(|(digest,)| digest))
}

/// A damaged pointer and length may well have both faults, and either may be reported.
fn wording(trap: &wasmtime::Error) -> String {
    let text = trap.root_cause().to_string();
    let is_bad_pointer = text.contains("unaligned pointer") || text.contains("content out-of-bounds");
    if is_bad_pointer { "unaligned pointer, or out of bounds".into() } else { text }
}
