//! Builds a Kotlin program as a WASI command. The compiler needs Java 17 or later.

use std::process::Command;

use anyhow::{Context, Result};
use fs_err as fs;

use crate::manifest::{Program, Source};
use crate::process;

/// The flags of the second step, which links. Without range checks, a bad index would trap and not throw.
pub const LINK_FLAGS: &[&str] =
    &["-Xir-produce-js", "-Xir-dce", "-Xwasm-use-new-exception-proposal", "-Xwasm-enable-array-range-checks"];

pub fn build(program: &Program, Source { compiler, source }: &Source) -> Result<()> {
    process::run(Command::new("java").arg("-version")).context("Kotlin's compiler needs java on PATH")?;
    let root = compiler.fetch()?.join("package");
    let scratch = tempfile::tempdir()?;
    let (library, linked) = (scratch.path().join("library"), scratch.path().join("linked"));
    fs::copy(program.own_files().join(source), scratch.path().join(source))?;

    let kotlinc = || {
        let mut command = Command::new("bash");
        command.arg(root.join("bin/kotlinc-wasm")).current_dir(scratch.path());
        // For so short a job, these start Java sooner.
        command.env("JAVA_OPTS", "-Xmx1g -XX:TieredStopAtLevel=1 -XX:+UseSerialGC");
        command.args(["-Xwasm-target=wasm-wasi", "-ir-output-name", "main", "-libraries"]);
        command.arg(root.join("lib/kotlin-stdlib-wasm-wasi.klib"));
        command
    };
    process::run(kotlinc().arg("-ir-output-dir").arg(&library).arg(source))?;
    let include = format!("-Xinclude={}", library.join("main.klib").display());
    process::run(kotlinc().arg("-ir-output-dir").arg(&linked).arg(include).args(LINK_FLAGS))?;
    fs::copy(linked.join("main.wasm"), program.wasm())?;
    Ok(())
}
