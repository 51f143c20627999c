//! What embedded files, and `wasmelt run` with its cache, add to the time that a program takes to start.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use fs_err as fs;
use tempfile::TempDir;

use crate::startup::{self, bare, take_turns};
use crate::{manifest, prepare, process, table};

const EMBEDDED_FILES: usize = 10_000;
/// The most that they may add, as a share of the time without them.
const MAX_EMBEDDING_COST: f64 = 0.1;

/// A large module, and arguments that leave it nothing to do.
const LARGE_PROGRAM: &str = "python";
const IDLE_ARGUMENTS: [&str; 2] = ["-c", "pass"];
const LARGE_RUNS: usize = 50;
const MAX_CACHE_COST: Duration = Duration::from_millis(30);

/// Prints the figures, and returns whether they are within their limits.
pub fn run(wasmelt: &Path) -> Result<bool> {
    let scratch = TempDir::new_in(env!("CARGO_TARGET_TMPDIR"))?;
    let [plain, embedding] = time_embedding(wasmelt, scratch.path())?;
    let [compiled, cached] = time_cache(wasmelt, scratch.path())?;

    let row = |name: String, before: Duration, after: Duration| {
        let ratio = format!("{:.2}", after.div_duration_f64(before));
        vec![name, before.as_micros().to_string(), after.as_micros().to_string(), ratio]
    };
    table::print(&[
        ["Start-up", "plain executable, µs", "this way, µs", "ratio"].map(String::from).into(),
        row(format!("{} with {EMBEDDED_FILES} embedded files", startup::PROGRAM), plain, embedding),
        row(format!("{LARGE_PROGRAM} by a second `run`"), compiled, cached),
    ]);
    Ok(embedding <= plain.mul_f64(1.0 + MAX_EMBEDDING_COST) && cached <= compiled + MAX_CACHE_COST)
}

fn time_embedding(wasmelt: &Path, scratch: &Path) -> Result<[Duration; 2]> {
    for number in 0..EMBEDDED_FILES {
        let folder = scratch.join(format!("files/{}", number % 100));
        fs::create_dir_all(&folder)?;
        fs::write(folder.join(number.to_string()), number.to_string().repeat(250))?;
    }
    let module = module(startup::PROGRAM)?;
    let compile = || compiler(wasmelt, &module, scratch);
    process::run(compile().args(["-o", "plain"]))?;
    process::run(compile().args(["-o", "embedding", "--embed", "files::/files"]))?;
    take_turns([bare(&scratch.join("plain")), bare(&scratch.join("embedding"))], startup::RUNS)
}

fn time_cache(wasmelt: &Path, scratch: &Path) -> Result<[Duration; 2]> {
    let module = module(LARGE_PROGRAM)?;
    process::run(compiler(wasmelt, &module, scratch).args(["-o", "large"]))?;
    let (mut compiled, mut cached) = (bare(&scratch.join("large")), bare(wasmelt));
    compiled.args(IDLE_ARGUMENTS);
    // Its first run fills the cache, which does not move a median.
    cached.env("XDG_CACHE_HOME", scratch).arg("run").arg(module).args(IDLE_ARGUMENTS);
    take_turns([compiled, cached], LARGE_RUNS)
}

fn module(name: &str) -> Result<PathBuf> {
    let programs = manifest::select(&[name.into()], false)?;
    prepare::modules(&programs)?;
    Ok(programs[0].wasm())
}

fn compiler(wasmelt: &Path, module: &Path, folder: &Path) -> Command {
    let mut command = Command::new(wasmelt);
    command.arg("compile").arg(module).current_dir(folder);
    command
}
