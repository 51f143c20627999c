//! The contestants, and the command lines with which each compiles and runs a program.

use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::str::FromStr;

use anyhow::{Error, Result, anyhow, bail};
use fs_err as fs;

use crate::manifest::{Module, Program};
use crate::{cache, process};

pub const THIS_BUILD: &str = env!("CARGO_BIN_EXE_wasmelt");
const INSTALL_WASMTIME: &str = "cargo install wasmtime-cli --version 48.0.8 --locked";
const INSTALL_WASMER: &str = "conda install -c conda-forge wasmer";

/// The largest module that wasmer gets. LLVM takes over ten times wasmtime's compile time.
const LLVM_MODULE_BYTES: u64 = 5_000_000;

#[derive(Clone)]
pub struct Engine {
    /// As written on the command line.
    name: String,
    kind: Kind,
}

#[derive(Clone)]
enum Kind {
    Wasmelt { binary: PathBuf, flags: Vec<String> },
    Wasmtime { version: String },
    Wasmer { version: String },
    Native,
}

/// Parsing also finds the engine, so that a missing one is reported before any work is done.
impl FromStr for Engine {
    type Err = Error;

    fn from_str(name: &str) -> Result<Engine> {
        let kind = match name {
            "wasmtime" => Kind::Wasmtime { version: find_peer(name, INSTALL_WASMTIME)? },
            "wasmer" => Kind::Wasmer { version: find_peer(name, INSTALL_WASMER)? },
            "native" => Kind::Native,
            _ => {
                let mut parts = name.split(':');
                let binary = match parts.next().and_then(|build| build.strip_prefix("wasmelt")) {
                    Some("") => THIS_BUILD.into(),
                    Some(rest) if let Some(path) = rest.strip_prefix('=') => fs::canonicalize(path)?,
                    _ => bail!("the engines are wasmtime, wasmer, native and wasmelt[=PATH][:FLAG]..."),
                };
                Kind::Wasmelt { binary, flags: parts.map(String::from).collect() }
            }
        };
        Ok(Engine { name: name.into(), kind })
    }
}

/// Returns the version of the peer that is on `PATH`.
pub fn find_peer(name: &str, install: &str) -> Result<String> {
    let version = process::run(Command::new(name).arg("--version"))
        .map_err(|error| anyhow!("{error}; install it with `{install}` and put it on PATH"))?;
    Ok(String::from_utf8_lossy(&version).trim().into())
}

impl fmt::Display for Engine {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&self.name)
    }
}

impl Engine {
    pub fn this_build() -> Engine {
        "wasmelt".parse().expect("it is built with the race")
    }

    /// The engines that race when none are named.
    pub fn default_field() -> Result<Vec<Engine>> {
        let mut field = vec!["wasmtime".parse()?, Engine::this_build()];
        match "wasmer".parse() {
            Ok(wasmer) => field.push(wasmer),
            Err(error) => eprintln!("racing without wasmer: {error}"),
        }
        field.push("native".parse()?);
        Ok(field)
    }

    /// The name and version of a peer: another project's engine, whose artifacts need it in order to run.
    pub fn peer_version(&self) -> Option<&str> {
        match &self.kind {
            Kind::Wasmtime { version } | Kind::Wasmer { version } => Some(version),
            Kind::Wasmelt { .. } | Kind::Native => None,
        }
    }

    pub fn is_peer(&self) -> bool {
        self.peer_version().is_some()
    }

    /// Whether this is a wasmelt that verifies its own work, and so compiles slowly.
    pub fn is_debug_build(&self) -> bool {
        cfg!(debug_assertions) && matches!(&self.kind, Kind::Wasmelt { binary, .. } if binary == THIS_BUILD)
    }

    /// Whether the engine takes part on this program.
    pub fn enters(&self, program: &Program) -> Result<bool> {
        Ok(match self.kind {
            Kind::Wasmelt { .. } | Kind::Wasmtime { .. } => true,
            Kind::Wasmer { .. } => fs::metadata(program.wasm())?.len() <= LLVM_MODULE_BYTES,
            Kind::Native => matches!(program.module, Module::C(_)),
        })
    }

    /// The compiled program. The peers' outlast the checkout; wasmelt's belong to it.
    pub fn artifact(&self, program: &Program) -> PathBuf {
        let under = |root: &Path| root.join(self.name.replace('/', "%")).join(&program.name);
        match self.kind {
            Kind::Wasmelt { .. } => under(&Path::new(env!("CARGO_TARGET_TMPDIR")).join("race")),
            Kind::Wasmtime { .. } => under(&cache::compiled()),
            Kind::Wasmer { .. } => under(&cache::compiled()).with_added_extension("wasmu"),
            Kind::Native => program.native(),
        }
    }

    /// The command that writes the artifact, unless it was built with the corpus.
    pub fn compiler(&self, program: &Program) -> Option<Command> {
        let mut command;
        match &self.kind {
            Kind::Wasmelt { binary, flags } => {
                command = Command::new(binary);
                command.args(["compile", "--dir=."]).args(env_flags(program)).args(flags);
            }
            Kind::Wasmtime { .. } => {
                command = Command::new("wasmtime");
                command.arg("compile");
            }
            Kind::Wasmer { .. } => {
                command = Command::new("wasmer");
                command.args(["compile", "--quiet", "--llvm", "--enable-pass-params-opt"]);
            }
            Kind::Native => return None,
        }
        command.arg(program.wasm()).arg("-o").arg(self.artifact(program));
        Some(command)
    }

    /// The command that runs the artifact in the program's folder, less the program's own arguments.
    pub fn runner(&self, program: &Program) -> Command {
        let artifact = self.artifact(program);
        let mut command;
        match self.kind {
            Kind::Wasmelt { .. } => command = Command::new(artifact),
            Kind::Wasmtime { .. } => command = wasmtime_runner(program, &artifact),
            Kind::Wasmer { .. } => {
                command = Command::new("wasmer");
                command.args(["run", "--llvm", "--volume=.:/"]).args(env_flags(program));
                command.arg(artifact).arg("--");
            }
            Kind::Native => {
                command = Command::new(artifact);
                command.envs(&program.env);
            }
        }
        command.current_dir(program.home());
        command
    }
}

pub fn wasmtime_runner(program: &Program, artifact: &Path) -> Command {
    let mut command = Command::new("wasmtime");
    command.args(["run", "--allow-precompiled", "--dir=."]).args(env_flags(program)).arg(artifact);
    command
}

fn env_flags(program: &Program) -> impl Iterator<Item = String> {
    program.env.iter().map(|(name, value)| format!("--env={name}={value}"))
}
