//! The contestants, and the command lines with which each compiles and runs a program.

use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::str::FromStr;

use anyhow::{Error, Result, anyhow, bail};
use fs_err as fs;

use crate::manifest::{Module, Program};
use crate::{cache, digest, process};

pub const THIS_BUILD: &str = env!("CARGO_BIN_EXE_wasmelt");
const INSTALL_WASMTIME: &str = "cargo install wasmtime-cli --version 48.0.8 --locked";
const INSTALL_WASMER: &str = "conda install -c conda-forge wasmer";

/// The largest module that wasmer gets. LLVM takes over ten times wasmtime's compile time.
const LLVM_MODULE_BYTES: u64 = 5_000_000;

/// The passes that `no-interprocedural` leaves out.
const INTERPROCEDURAL: &[&str] =
    &["devirtualize", "entries", "inline", "propagate", "prune", "signatures", "specialize"];
/// The passes that `no-forwarding` leaves out, which remove accesses on the word of alias analysis.
const FORWARDING: &[&str] = &["forward", "dead-stores"];
const ASSUME_C_MEMORY: &str = "--assume=c-memory";

#[derive(Clone)]
pub struct Engine {
    /// As written on the command line.
    name: String,
    kind: Kind,
}

#[derive(Clone)]
enum Kind {
    Wasmelt(Wasmelt),
    Wasmtime { version: String },
    Wasmer { version: String },
    Native,
}

/// A build of wasmelt, and the way in which it is used.
#[derive(Clone, Default)]
struct Wasmelt {
    binary: PathBuf,
    /// The binary's digest.
    version: String,
    flags: Vec<String>,
    /// It compiles on one thread.
    one_thread: bool,
    /// Its executables run without huge pages.
    small_pages: bool,
}

impl Wasmelt {
    fn parse(name: &str) -> Result<Wasmelt> {
        let mut parts = name.split(':');
        let binary = match parts.next().and_then(|build| build.strip_prefix("wasmelt")) {
            Some("") => THIS_BUILD.into(),
            Some(rest) if let Some(path) = rest.strip_prefix('=') => fs::canonicalize(path)?,
            _ => bail!("the engines are wasmtime, wasmer, native and wasmelt[=PATH][:OPTION]..."),
        };
        let mut wasmelt = Wasmelt { version: digest::of_file(&binary)?, binary, ..Wasmelt::default() };
        let skip = |pass| format!("--skip-pass={pass}");
        for option in parts {
            match option {
                "no-interprocedural" => wasmelt.flags.extend(INTERPROCEDURAL.iter().map(skip)),
                "no-forwarding" => wasmelt.flags.extend(FORWARDING.iter().map(skip)),
                "c-memory" => wasmelt.flags.push(ASSUME_C_MEMORY.into()),
                "one-thread" => wasmelt.one_thread = true,
                "small-pages" => wasmelt.small_pages = true,
                flag if flag.starts_with('-') => wasmelt.flags.push(flag.into()),
                _ => bail!("`{option}` is neither a flag nor one of the options that --help lists"),
            }
        }
        Ok(wasmelt)
    }
}

/// Parsing also finds the engine, so that a missing one is reported before any work is done.
impl FromStr for Engine {
    type Err = Error;

    fn from_str(name: &str) -> Result<Engine> {
        let kind = match name {
            "wasmtime" => Kind::Wasmtime { version: find_peer(name, INSTALL_WASMTIME)? },
            "wasmer" => Kind::Wasmer { version: find_peer(name, INSTALL_WASMER)? },
            "native" => Kind::Native,
            _ => Kind::Wasmelt(Wasmelt::parse(name)?),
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

    /// What tells this compiler from any other. A peer's has its name.
    pub fn version(&self) -> &str {
        match &self.kind {
            Kind::Wasmelt(Wasmelt { version, .. })
            | Kind::Wasmtime { version }
            | Kind::Wasmer { version } => version,
            Kind::Native => &self.name,
        }
    }

    pub fn peer_version(&self) -> Option<&str> {
        self.is_peer().then(|| self.version())
    }

    /// Whether this is another project's engine, whose artifacts need it in order to run.
    pub fn is_peer(&self) -> bool {
        matches!(self.kind, Kind::Wasmtime { .. } | Kind::Wasmer { .. })
    }

    pub fn is_wasmelt(&self) -> bool {
        matches!(self.kind, Kind::Wasmelt(_))
    }

    /// Whether its artifacts are executables that need nothing done for them at their start.
    pub fn is_standalone(&self) -> bool {
        matches!(self.kind, Kind::Wasmelt(Wasmelt { small_pages: false, .. }) | Kind::Native)
    }

    /// Whether this is a wasmelt that verifies its own work, and so compiles slowly.
    pub fn is_debug_build(&self) -> bool {
        cfg!(debug_assertions)
            && matches!(&self.kind, Kind::Wasmelt(wasmelt) if wasmelt.binary == *THIS_BUILD)
    }

    /// Whether the engine takes part on this program.
    pub fn enters(&self, program: &Program) -> Result<bool> {
        Ok(match &self.kind {
            Kind::Wasmelt(Wasmelt { flags, .. }) => {
                !(program.breaks_c_memory && flags.iter().any(|flag| flag == ASSUME_C_MEMORY))
            }
            Kind::Wasmtime { .. } => true,
            Kind::Wasmer { .. } | Kind::Native if program.aside => false,
            Kind::Wasmer { .. } => {
                !program.breaks_wasmer && fs::metadata(program.wasm())?.len() <= LLVM_MODULE_BYTES
            }
            Kind::Native => matches!(program.module, Module::C(_)),
        })
    }

    /// The compiled program. The peers' outlast the checkout; wasmelt's belong to it.
    pub fn artifact(&self, program: &Program) -> PathBuf {
        // The size of pages makes no difference until the program runs.
        let folder = self.name.replace(":small-pages", "").replace('/', "%");
        let under = |root: &Path| root.join(&folder).join(&program.name);
        match self.kind {
            Kind::Wasmelt(_) => under(&Path::new(env!("CARGO_TARGET_TMPDIR")).join("race")),
            Kind::Wasmtime { .. } => under(&cache::compiled()),
            Kind::Wasmer { .. } => under(&cache::compiled()).with_added_extension("wasmu"),
            Kind::Native => program.native(),
        }
    }

    /// The command that writes the artifact, unless it was built with the corpus.
    pub fn compiler(&self, program: &Program) -> Option<Command> {
        let mut command;
        match &self.kind {
            Kind::Wasmelt(Wasmelt { binary, flags, one_thread, .. }) => {
                command = Command::new(binary);
                command.args(["compile", "-v", "--dir=."]).args(env_flags(program)).args(flags);
                command.envs(one_thread.then_some(("RAYON_NUM_THREADS", "1")));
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
            Kind::Wasmelt(Wasmelt { small_pages, .. }) => {
                command = Command::new(artifact);
                if small_pages {
                    process::deny_huge_pages(&mut command);
                }
            }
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
