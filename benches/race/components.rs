//! Building components with the toolchains that their users have.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use fs_err as fs;
use serde::Deserialize;

use crate::cache::{self, Transfer};
use crate::manifest::{Member, Program};
use crate::package::Package;
use crate::{engine, process};

const RUST_TARGET: &str = "wasm32-wasip2";
const INSTALL_WASM_TOOLS: &str = "cargo install wasm-tools --locked";

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "lowercase")]
pub enum Build {
    /// A published module for preview 1, wrapped with an adapter.
    Adapted { module: Member, adapter: Member },
    /// The binary of this name in a crate.
    Rust { package: Package, binary: String },
    /// Our `app.py`, for the world in our `command.wit`. `tool` is componentize-py.
    Python { tool: Package, libraries: Vec<Package> },
}

pub fn build(program: &Program, build: &Build) -> Result<()> {
    let scratch = tempfile::tempdir_in(program.home())?;
    match build {
        Build::Adapted { module, adapter } => adapt(program, module, adapter),
        Build::Rust { package, binary } => cargo(program, package, binary, scratch.path()),
        Build::Python { tool, libraries } => componentize_py(program, tool, libraries, scratch.path()),
    }
}

fn adapt(program: &Program, module: &Member, adapter: &Member) -> Result<()> {
    engine::find_peer("wasm-tools", INSTALL_WASM_TOOLS)?;
    let adapter = adapter.package.fetch()?.join(&adapter.path);
    let mut command = Command::new("wasm-tools");
    command.args(["component", "new"]).arg(module.package.fetch()?.join(&module.path));
    command.arg(format!("--adapt=wasi_snapshot_preview1={}", adapter.display()));
    process::run(command.arg("-o").arg(program.wasm()))?;
    Ok(())
}

fn cargo(program: &Program, package: &Package, binary: &str, scratch: &Path) -> Result<()> {
    let source = scratch.join("source");
    cache::copy_tree(&package.fetch()?, &source, Transfer::Copy)?;
    // It is no part of any workspace that the cache may lie in.
    let manifest = source.join("Cargo.toml");
    fs::write(&manifest, fs::read_to_string(&manifest)? + "\n[workspace]\n")?;
    let mut command = Command::new(env!("CARGO"));
    command.args(["build", "--release", "--locked", "--target", RUST_TARGET, "--bin", binary]);
    process::run(command.arg("--target-dir").arg(scratch).current_dir(source))
        .with_context(|| format!("it needs `rustup target add {RUST_TARGET}`"))?;
    fs::copy(scratch.join(RUST_TARGET).join("release").join(binary).with_extension("wasm"), program.wasm())?;
    Ok(())
}

/// It runs the imports of `app.py`, and saves the heap, which may differ from one build to the next.
fn componentize_py(program: &Program, tool: &Package, libraries: &[Package], scratch: &Path) -> Result<()> {
    // It writes beside the source.
    fs::copy(program.own_files().join("app.py"), scratch.join("app.py"))?;
    let mut command = Command::new("python3");
    command.env("PYTHONPATH", tool.fetch()?).args(["-c", "import componentize_py; componentize_py.script()"]);
    command.arg("-d").arg(program.own_files().join("command.wit"));
    command.args(["-w", "command", "componentize", "app", "-p"]).arg(scratch);
    for library in libraries {
        command.arg("-p").arg(library.fetch()?);
    }
    process::run(command.arg("-o").arg(program.wasm()))?;
    Ok(())
}
