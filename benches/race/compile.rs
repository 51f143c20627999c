//! Has an engine compile a program, or finds that a peer has compiled it before.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Error, Result};
use fs_err as fs;
use serde::{Deserialize, Serialize};

use crate::engine::Engine;
use crate::manifest::Program;
use crate::process::{self, Failure, Usage};
use crate::{cache, digest};

/// Several times what wasmtime needs for the largest program.
const CPU_LIMIT: Duration = Duration::from_mins(30);

pub enum Outcome {
    /// The artifact is ready. It has no cost if it was built with the corpus.
    Ready(Option<Cost>),
    /// The engine does not take part on this program.
    Absent,
    /// wasmelt lacks this feature, which the manifest says that the program needs.
    Refused(String),
}

#[derive(Clone, Copy)]
pub struct Cost {
    pub usage: Usage,
    /// It was measured by an earlier race.
    pub reused: bool,
}

/// What is kept beside a peer's artifact, once that is complete.
#[derive(Deserialize, Serialize)]
struct Record {
    /// The peer's version, its command line and the module's digest.
    origin: String,
    usage: Usage,
}

pub fn run(engine: &Engine, program: &Program, reuse: bool) -> Result<Outcome> {
    if !engine.enters(program)? {
        return Ok(Outcome::Absent);
    }
    let Some(mut command) = engine.compiler(program) else { return Ok(Outcome::Ready(None)) };
    let artifact = engine.artifact(program);
    let cost = match engine.peer_version() {
        Some(version) => run_peer(version, program, &artifact, &mut command, reuse)?,
        None => match measure(&artifact, &mut command) {
            Ok(usage) => Cost { usage, reused: false },
            Err(error) => return refused_feature(program, &error).map(Outcome::Refused).ok_or(error),
        },
    };
    Ok(Outcome::Ready(Some(cost)))
}

/// Has `command`, of a peer with this version, make `artifact`, unless it did so before and may be reused.
pub fn run_peer(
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
        return Ok(Cost { usage: record.usage, reused: true });
    }
    cache::discard(&path)?;
    let usage = measure(artifact, command)?;
    fs::write(path, toml::to_string(&Record { origin, usage })?)?;
    Ok(Cost { usage, reused: false })
}

/// Has `command` make `artifact` anew.
pub fn measure(artifact: &Path, command: &mut Command) -> Result<Usage> {
    cache::discard(artifact)?;
    fs::create_dir_all(artifact.parent().expect("a file is in a folder"))?;
    Ok(process::measure(command.stdin(Stdio::null()), CPU_LIMIT)?.usage)
}

pub fn refused_feature(program: &Program, error: &Error) -> Option<String> {
    let stderr = &error.downcast_ref::<Failure>()?.stderr;
    program.needs.iter().find(|feature| stderr.contains(&format!("unsupported feature: {feature}"))).cloned()
}
