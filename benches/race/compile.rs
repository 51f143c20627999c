//! Has an engine compile a program, or finds that it has done so before.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::Result;
use fs_err as fs;
use serde::{Deserialize, Serialize};

use crate::engine::Engine;
use crate::manifest::Program;
use crate::process::{self, Finished, Usage};
use crate::{cache, digest};

/// Several times what wasmtime needs for the largest program.
const CPU_LIMIT: Duration = Duration::from_mins(30);

pub enum Outcome {
    /// The artifact is ready. It has no cost if it was built with the corpus.
    Ready(Option<Cost>),
    /// The engine does not take part on this program.
    Absent,
}

#[derive(Clone, Copy)]
pub struct Cost {
    pub usage: Usage,
    /// It was measured by an earlier race.
    pub reused: bool,
    /// Only wasmelt tells.
    pub code: Option<Code>,
}

/// The machine code of a module's functions, without the runtime.
#[derive(Clone, Copy, Deserialize, Serialize)]
pub struct Code {
    pub bytes: u64,
    pub spills: u64,
}

impl Code {
    /// Finds the line `code  T ms  N bytes, M spills` in the log of `wasmelt compile -v`.
    fn from_log(log: &str) -> Option<Code> {
        log.lines().find_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["code", .., bytes, "bytes,", spills, "spills"] => {
                Some(Code { bytes: bytes.parse().ok()?, spills: spills.parse().ok()? })
            }
            _ => None,
        })
    }
}

/// What is kept beside an artifact, once that is complete.
#[derive(Deserialize, Serialize)]
struct Record {
    /// The compiler's version, its command line and the module's digest.
    origin: String,
    usage: Usage,
    code: Option<Code>,
}

pub fn run(engine: &Engine, program: &Program, reuse: bool) -> Result<Outcome> {
    if !engine.enters(program)? {
        return Ok(Outcome::Absent);
    }
    let Some(mut command) = engine.compiler(program) else { return Ok(Outcome::Ready(None)) };
    let artifact = engine.artifact(program);
    Ok(Outcome::Ready(Some(reuse_or_make(engine.version(), program, &artifact, &mut command, reuse)?)))
}

/// Has `command`, of a tool with this version, make `artifact`, unless it did so before and may be reused.
/// Returns what the artifact cost, now or when it was made.
pub fn reuse_or_make(
    version: &str,
    program: &Program,
    artifact: &Path,
    command: &mut Command,
    reuse: bool,
) -> Result<Cost> {
    let path = artifact.with_added_extension("toml");
    let origin = format!("{version} {command:?} {}", digest::of_file(&program.wasm())?);
    if reuse
        && artifact.exists()
        && let Ok(text) = fs::read_to_string(&path)
        && let Ok(record) = toml::from_str::<Record>(&text)
        && record.origin == origin
    {
        return Ok(Cost { usage: record.usage, reused: true, code: record.code });
    }
    cache::discard(&path)?;
    let Finished { usage, stderr, .. } = make(artifact, command)?;
    let code = Code::from_log(&stderr);
    fs::write(path, toml::to_string(&Record { origin, usage, code })?)?;
    Ok(Cost { usage, reused: false, code })
}

/// Has `command` make `artifact` anew.
pub fn measure(artifact: &Path, command: &mut Command) -> Result<Usage> {
    Ok(make(artifact, command)?.usage)
}

fn make(artifact: &Path, command: &mut Command) -> Result<Finished> {
    cache::discard(artifact)?;
    fs::create_dir_all(artifact.parent().expect("a file is in a folder"))?;
    process::measure(command.stdin(Stdio::null()), CPU_LIMIT)
}
