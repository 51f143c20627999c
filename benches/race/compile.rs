//! Has an engine compile a program, or finds that a peer has compiled it before.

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
    let Some(version) = engine.peer_version() else {
        return match measure(engine, program, &mut command) {
            Ok(usage) => Ok(Outcome::Ready(Some(Cost { usage, reused: false }))),
            Err(error) => refused_feature(program, &error).map(Outcome::Refused).ok_or(error),
        };
    };

    let path = engine.artifact(program).with_added_extension("toml");
    let origin = format!("{version} {command:?} {}", digest::of_file(&program.wasm())?);
    if reuse
        && engine.artifact(program).exists()
        && let Ok(text) = fs::read_to_string(&path)
        && let Ok(record) = toml::from_str::<Record>(&text)
        && record.origin == origin
    {
        return Ok(Outcome::Ready(Some(Cost { usage: record.usage, reused: true })));
    }
    cache::discard(&path)?;
    let usage = measure(engine, program, &mut command)?;
    fs::write(path, toml::to_string(&Record { origin, usage })?)?;
    Ok(Outcome::Ready(Some(Cost { usage, reused: false })))
}

fn measure(engine: &Engine, program: &Program, command: &mut Command) -> Result<Usage> {
    let artifact = engine.artifact(program);
    cache::discard(&artifact)?;
    fs::create_dir_all(artifact.parent().expect("a file is in a folder"))?;
    Ok(process::measure(command.stdin(Stdio::null()), CPU_LIMIT)?.usage)
}

fn refused_feature(program: &Program, error: &Error) -> Option<String> {
    let stderr = &error.downcast_ref::<Failure>()?.stderr;
    program.needs.iter().find(|feature| stderr.contains(&format!("unsupported feature: {feature}"))).cloned()
}
