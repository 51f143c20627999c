//! wasmelt as a program of the corpus: this checkout, built for `wasm32-wasip1`.
//!
//! It optimizes another program's module, and must write the same bytes as the native build of the same source. That
//! tests the compiler on a large Rust program, and the optimizer on a host with 32 bits and one thread.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use fs_err as fs;
use serde::Deserialize;

use crate::manifest::Program;
use crate::{cache, engine, process, wasi_libc};

pub const CHECKOUT: &str = env!("CARGO_MANIFEST_DIR");
/// Glob patterns for what in the checkout decides the module.
pub const SOURCES: [&str; 4] = ["Cargo.toml", "Cargo.lock", "build.rs", "src/**/*"];

const TARGET: &str = "wasm32-wasip1";

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Job {
    /// The program whose module it finds as `input.wasm`.
    pub subject: String,
    /// The file that its arguments tell it to write.
    pub output: String,
}

impl Job {
    pub fn input(&self) -> PathBuf {
        cache::program(&self.subject).join("module.wasm")
    }

    /// What the native build has written.
    pub fn expected(&self, program: &Program) -> PathBuf {
        program.home().join(&self.output).with_added_extension("expected")
    }
}

/// The subject must have been prepared.
pub fn build(program: &Program, job: &Job) -> Result<()> {
    let target = cache::in_checkout().join("itself");
    let mut cargo = Command::new(Path::new(CHECKOUT).join(".ci/cargo-std"));
    cargo.args(["rustc", "--release", "--bin=wasmelt", "--target", TARGET, "--target-dir"]).arg(&target);
    // The standard library names `pthread_create`, for which this wasi-libc has a stub that fails.
    cargo.args(["--", "-lwasi-emulated-pthread", "-L"]).arg(wasi_libc::libraries()?);
    process::run(cargo.env("CARGO_PROFILE_RELEASE_LTO", "false"))?;
    fs::copy(target.join(TARGET).join("release/wasmelt.wasm"), program.wasm())?;

    fs::copy(job.input(), program.home().join("input.wasm"))?;
    let mut native = Command::new(engine::THIS_BUILD);
    process::run(native.args(&program.args).env_clear().current_dir(program.home()))?;
    fs::rename(program.home().join(&job.output), job.expected(program))?;
    Ok(())
}
