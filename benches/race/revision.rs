//! Builds wasmelt as it was at a git revision, without touching the checkout.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use fs_err as fs;

use crate::{cache, process};

/// Returns a release binary. Each commit is built once, and all share their dependencies.
pub fn build(revision: &str) -> Result<PathBuf> {
    let wanted = format!("{revision}^{{commit}}");
    let commit = process::run(git().args(["rev-parse", "--verify", "--end-of-options", &wanted]))?;
    let commit = str::from_utf8(&commit)?.trim();
    let home = cache::in_checkout().join("revisions");
    let binary = home.join(commit);
    if binary.exists() {
        return Ok(binary);
    }

    eprintln!("building {revision}");
    fs::create_dir_all(&home)?;
    let source = tempfile::tempdir_in(&home)?;
    let archive = source.path().join("source.tar");
    process::run(git().args(["archive", commit, "--output"]).arg(&archive))?;
    // With their commit's old dates, the files could pass for those that cargo built last.
    process::run(Command::new("tar").args(["--touch", "-xf"]).arg(&archive).current_dir(&source))?;
    let target = home.join("target");
    let build = ["build", "--release", "--locked", "--bin=wasmelt", "--target-dir"];
    process::run(Command::new(env!("CARGO")).args(build).arg(&target).current_dir(&source))?;
    fs::rename(target.join("release/wasmelt"), &binary)?;
    Ok(binary)
}

fn git() -> Command {
    let mut command = Command::new("git");
    command.current_dir(env!("CARGO_MANIFEST_DIR"));
    command
}
