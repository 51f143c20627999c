//! Has tools turn a module into artifacts, or finds that they have done so before.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::Result;
use fs_err as fs;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use crate::code::Code;
use crate::contest::{self, Contestant, Rules};
use crate::process::{self, Finished, Usage};
use crate::{cache, digest};

/// Several times what wasmtime needs for the largest program.
const CPU_LIMIT: Duration = Duration::from_mins(30);

/// A compiler or an optimizer, which is run as `PROGRAM ARGS INPUT -o OUTPUT`.
pub struct Tool {
    program: PathBuf,
    /// What tells this tool from any other.
    version: String,
    pub args: Vec<String>,
    pub env: Vec<(&'static str, &'static str)>,
}

#[derive(Clone)]
pub struct Cost {
    pub usage: Usage,
    /// It was measured by an earlier race.
    pub reused: bool,
    /// Only `wasmelt compile -v` tells.
    pub code: Option<Code>,
}

pub struct Compilation {
    tool: Tool,
    input: PathBuf,
    artifact: PathBuf,
    /// Where the tool writes. A run may be killed, so only a complete output takes the artifact's name.
    scratch: TempDir,
    /// The standard error of the last complete run.
    log: String,
}

/// What is kept beside an artifact, once that is complete.
#[derive(Deserialize, Serialize)]
struct Record {
    /// The tool, and the digest of its input.
    origin: String,
    usage: Usage,
    code: Option<Code>,
}

/// Makes the artifacts in one contest, less those that may be reused, and returns what each cost.
pub fn race(compilations: Vec<Compilation>, rules: Rules, reuse: bool) -> Result<Vec<Result<Cost>>> {
    let mut earlier_costs = vec![];
    let mut contestants = vec![];
    for compilation in compilations {
        let earlier = if reuse { compilation.earlier_cost()? } else { None };
        if earlier.is_none() {
            contestants.push(compilation);
        }
        earlier_costs.push(earlier);
    }

    let mut fresh = contest::hold(&mut contestants, rules)?.into_iter().zip(contestants);
    let mut costs = vec![];
    for earlier in earlier_costs {
        if let Some(cost) = earlier {
            costs.push(Ok(cost));
        } else {
            let (usage, compilation) = fresh.next().expect("each contestant has a result");
            costs.push(usage.and_then(|usage| compilation.record(usage)));
        }
    }
    Ok(costs)
}

impl Tool {
    pub fn new(program: impl Into<PathBuf>, version: &str, args: &[&str]) -> Tool {
        let args = args.iter().map(|&arg| arg.into()).collect();
        Tool { program: program.into(), version: version.into(), args, env: vec![] }
    }
}

impl Compilation {
    pub fn new(tool: Tool, input: &Path, artifact: &Path) -> Result<Compilation> {
        let folder = artifact.parent().expect("a file is in a folder");
        fs::create_dir_all(folder)?;
        let scratch = tempfile::tempdir_in(folder)?;
        Ok(Compilation { tool, input: input.into(), artifact: artifact.into(), scratch, log: String::new() })
    }

    /// Makes the artifact where its cost is of no interest, unless it may be reused.
    pub fn make(mut self, reuse: bool) -> Result<()> {
        if !reuse || self.earlier_cost()?.is_none() {
            let usage = contest::run_once(&mut self)?;
            self.record(usage)?;
        }
        Ok(())
    }

    fn output(&self) -> PathBuf {
        self.scratch.path().join(self.artifact.file_name().expect("a file has a name"))
    }

    fn record_path(&self) -> PathBuf {
        self.artifact.with_added_extension("toml")
    }

    fn origin(&self) -> Result<String> {
        let Tool { version, args, env, .. } = &self.tool;
        Ok(format!("{version} {args:?} {env:?} {}", digest::of_file(&self.input)?))
    }

    /// What the artifact cost, if the same tool has made it from the same input.
    fn earlier_cost(&self) -> Result<Option<Cost>> {
        if self.artifact.exists()
            && let Ok(text) = fs::read_to_string(self.record_path())
            && let Ok(Record { origin, usage, code }) = toml::from_str(&text)
            && origin == self.origin()?
        {
            return Ok(Some(Cost { usage, reused: true, code }));
        }
        Ok(None)
    }

    fn record(&self, usage: Usage) -> Result<Cost> {
        let record = Record { origin: self.origin()?, usage, code: Code::read(&self.log, &self.artifact)? };
        fs::write(self.record_path(), toml::to_string(&record)?)?;
        Ok(Cost { usage, reused: false, code: record.code })
    }
}

impl Contestant for Compilation {
    fn command(&self) -> Result<Command> {
        let mut command = Command::new(&self.tool.program);
        command.args(&self.tool.args).arg(&self.input).arg("-o").arg(self.output());
        command.envs(self.tool.env.iter().copied()).stdin(Stdio::null());
        process::limit_cpu(&mut command, CPU_LIMIT);
        Ok(command)
    }

    fn accept(&mut self, finished: Finished) -> Result<()> {
        cache::discard(&self.record_path())?;
        fs::rename(self.output(), &self.artifact)?;
        self.log = finished.stderr;
        Ok(())
    }
}
