//! The engines, and the command lines with which each compiles and runs a program.

use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, anyhow, bail};
use fs_err as fs;

use crate::compile::{Compilation, Tool};
use crate::manifest::{CORPUS, Module, Program};
use crate::training::{self, Input};
use crate::workload::Runner;
use crate::{cache, digest, process, revision};

/// The wasmelt that cargo built with the race.
pub const THIS_BUILD: &str = env!("CARGO_BIN_EXE_wasmelt");
const INSTALL_WASMTIME: &str = "cargo install wasmtime-cli --locked";
const INSTALL_NODE: &str = "conda install -c conda-forge nodejs";
const INSTALL_WASMER: &str = "conda install -c conda-forge wasmer";

/// The largest module that wasmer gets. LLVM takes over ten times wasmtime's compile time.
const LLVM_MODULE_BYTES: u64 = 5_000_000;

/// The passes that `no-interprocedural` leaves out.
const INTERPROCEDURAL: &[&str] =
    &["devirtualize", "inline", "propagate", "prune", "resumable", "signatures", "specialize"];
/// The passes that `no-forwarding` leaves out, which remove accesses on the word of alias analysis.
const FORWARDING: &[&str] = &["forward", "dead-stores"];
const ASSUME_C_MEMORY: &str = "--assume=c-memory";

pub struct Engine {
    /// As written on the command line, with a number if it is there more than once. No two engines share a
    /// name, and so none share their artifacts.
    name: String,
    kind: Kind,
}

enum Kind {
    Wasmelt(Wasmelt),
    Wasmtime {
        version: String,
    },
    Wasmer {
        version: String,
    },
    Node {
        version: String,
    },
    /// With the input that its profile is from, if it has one.
    Native(Option<Input>),
}

/// A build of wasmelt, and the way in which it is used.
#[derive(Default)]
pub struct Wasmelt {
    binary: PathBuf,
    /// The binary's digest.
    version: String,
    flags: Vec<String>,
    /// It compiles on one thread.
    one_thread: bool,
    /// Its executables run without huge pages.
    small_pages: bool,
    /// It compiles by a profile from this input.
    profile: Option<Input>,
    /// Its executables write a profile.
    trains: bool,
}

/// Finds or builds each engine, so that a missing one is reported before any race. A plain `wasmelt` stands
/// for `default_binary`.
pub fn find_all(names: &[String], default_binary: &Path) -> Result<Vec<Engine>> {
    let mut engines = vec![];
    for (position, name) in names.iter().enumerate() {
        let kind = match name.as_str() {
            "wasmtime" => Engine::wasmtime()?.kind,
            "wasmer" => Kind::Wasmer { version: find_peer(name, INSTALL_WASMER)? },
            "node" => Kind::Node { version: format!("node {}", find_peer(name, INSTALL_NODE)?) },
            "native" => Kind::Native(None),
            "native:profile" => Kind::Native(Some(Input::Same)),
            "native:other-profile" => Kind::Native(Some(Input::Other)),
            _ => Kind::Wasmelt(Wasmelt::parse(name, default_binary)?),
        };
        let name = match names[..position].iter().filter(|earlier| *earlier == name).count() {
            0 => name.clone(),
            earlier => format!("{name} #{}", earlier + 1),
        };
        engines.push(Engine { name, kind });
    }
    Ok(engines)
}

/// The engines that race when none are named.
pub fn default_field() -> Vec<String> {
    let mut field = vec!["wasmtime".into(), "wasmelt".into()];
    match find_peer("wasmer", INSTALL_WASMER) {
        Ok(_) => field.push("wasmer".into()),
        Err(error) => eprintln!("racing without wasmer: {error}"),
    }
    field.push("native".into());
    field
}

/// Returns the version of the peer that is on `PATH`.
pub fn find_peer(name: &str, install: &str) -> Result<String> {
    let version = process::run(Command::new(name).arg("--version"))
        .map_err(|error| anyhow!("{error}; install it with `{install}` and put it on PATH"))?;
    Ok(String::from_utf8_lossy(&version).trim().into())
}

impl Wasmelt {
    /// Reads `wasmelt[=PATH|@REVISION][:OPTION]...`.
    fn parse(name: &str, default_binary: &Path) -> Result<Wasmelt> {
        let mut parts = name.split(':');
        let binary = match parts.next().and_then(|build| build.strip_prefix("wasmelt")) {
            Some("") => default_binary.into(),
            Some(rest) if let Some(path) = rest.strip_prefix('=') => fs::canonicalize(path)?,
            Some(rest) if let Some(revision) = rest.strip_prefix('@') => revision::build(revision)?,
            _ => bail!(
                "`{name}` is none of wasmtime, wasmer, node, native, wasmelt[=PATH|@REVISION][:OPTION]..."
            ),
        };
        let mut wasmelt = Wasmelt { version: digest::of_file(&binary)?, binary, ..Wasmelt::default() };
        for option in parts {
            match option {
                "no-interprocedural" => wasmelt.skip(INTERPROCEDURAL),
                "no-forwarding" => wasmelt.skip(FORWARDING),
                "no-vectorizer" => wasmelt.skip(&["vectorize"]),
                "c-memory" => wasmelt.flags.push(ASSUME_C_MEMORY.into()),
                "one-thread" => wasmelt.one_thread = true,
                "small-pages" => wasmelt.small_pages = true,
                "profile" => wasmelt.profile = Some(Input::Same),
                "other-profile" => wasmelt.profile = Some(Input::Other),
                "training" => wasmelt.trains = true,
                flag if flag.starts_with('-') => wasmelt.flags.push(flag.into()),
                _ => bail!("`{option}` is neither a flag nor one of the options that --help lists"),
            }
        }
        Ok(wasmelt)
    }

    fn skip(&mut self, passes: &[&str]) {
        self.flags.extend(passes.iter().map(|pass| format!("--skip-pass={pass}")));
    }

    fn compiler(&self, program: &Program) -> Tool {
        let mut tool = self.tool(&["compile", "--dir=."]);
        tool.args.extend(env_flags(program));
        tool
    }

    /// One of its commands, with the engine's flags after `args`.
    pub fn tool(&self, args: &[&str]) -> Tool {
        let mut tool = Tool::new(&self.binary, &self.version, args);
        tool.args.extend_from_slice(&self.flags);
        if self.one_thread {
            tool.env.push(("RAYON_NUM_THREADS", "1"));
        }
        tool
    }
}

impl fmt::Display for Engine {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&self.name)
    }
}

impl Engine {
    pub fn wasmtime() -> Result<Engine> {
        let version = find_peer("wasmtime", INSTALL_WASMTIME)?;
        Ok(Engine { name: "wasmtime".into(), kind: Kind::Wasmtime { version } })
    }

    /// The name and version, if this is another project's engine.
    pub fn peer_version(&self) -> Option<&str> {
        match &self.kind {
            Kind::Wasmtime { version } | Kind::Wasmer { version } | Kind::Node { version } => Some(version),
            Kind::Wasmelt(_) | Kind::Native(_) => None,
        }
    }

    pub fn as_wasmelt(&self) -> Option<&Wasmelt> {
        match &self.kind {
            Kind::Wasmelt(wasmelt) => Some(wasmelt),
            _ => None,
        }
    }

    pub fn is_native(&self) -> bool {
        matches!(self.kind, Kind::Native(_))
    }

    pub fn is_node(&self) -> bool {
        matches!(self.kind, Kind::Node { .. })
    }

    /// Whether its artifacts are executables that need nothing done for them at their start.
    pub fn is_standalone(&self) -> bool {
        matches!(self.kind, Kind::Wasmelt(Wasmelt { small_pages: false, .. }) | Kind::Native(_))
    }

    /// Whether this is a wasmelt that verifies its own work, and so compiles slowly.
    pub fn is_debug_build(&self) -> bool {
        cfg!(debug_assertions) && self.as_wasmelt().is_some_and(|wasmelt| wasmelt.binary == *THIS_BUILD)
    }

    /// Whether the engine takes part on this program.
    pub fn enters(&self, program: &Program) -> Result<bool> {
        if self.profile().is_some_and(|input| !input.exists_for(program)) {
            return Ok(false);
        }
        Ok(match &self.kind {
            Kind::Wasmelt(Wasmelt { flags, .. }) => {
                !(program.breaks_c_memory && flags.iter().any(|flag| flag == ASSUME_C_MEMORY))
            }
            Kind::Node { .. } => program.uses_gc(),
            _ if program.uses_gc() => false,
            _ if program.spawns_threads || program.legacy_exceptions => self.is_native(),
            Kind::Wasmtime { .. } => true,
            Kind::Wasmer { .. } | Kind::Native(_) if program.aside => false,
            Kind::Wasmer { .. } if program.is_component() => false,
            Kind::Wasmer { .. } => {
                !program.breaks_wasmer && fs::metadata(program.wasm())?.len() <= LLVM_MODULE_BYTES
            }
            Kind::Native(_) => matches!(program.module, Module::C(_)),
        })
    }

    fn profile(&self) -> Option<Input> {
        match self.kind {
            Kind::Wasmelt(Wasmelt { profile, .. }) | Kind::Native(profile) => profile,
            _ => None,
        }
    }

    /// Runs the program for a profile, if the engine goes by one. A native build is then made too.
    pub fn train(&self, program: &Program, reuse: bool) -> Result<()> {
        let Some(input) = self.profile() else { return Ok(()) };
        match (&self.kind, &program.module) {
            (Kind::Wasmelt(wasmelt), _) if !(reuse && self.profile_path(program).exists()) => {
                training::train_wasmelt(
                    wasmelt.compiler(program),
                    program,
                    input,
                    &self.profile_path(program),
                )
            }
            (Kind::Native(_), Module::C(build)) if !(reuse && self.artifact(program).exists()) => {
                training::build_native(program, build, input, &self.artifact(program))
            }
            _ => Ok(()),
        }
    }

    fn profile_path(&self, program: &Program) -> PathBuf {
        self.artifact(program).with_added_extension("profile")
    }

    /// The folder for what it makes. The peers' outlast the checkout; wasmelt's belong to it.
    pub fn folder(&self) -> PathBuf {
        let root = if self.as_wasmelt().is_some() { cache::in_checkout() } else { cache::compiled() };
        root.join(self.name.replace('/', "%"))
    }

    /// The compiled program.
    pub fn artifact(&self, program: &Program) -> PathBuf {
        match self.kind {
            Kind::Wasmelt(_) | Kind::Wasmtime { .. } | Kind::Native(Some(_)) => {
                self.folder().join(&program.name)
            }
            Kind::Wasmer { .. } => self.folder().join(&program.name).with_added_extension("wasmu"),
            Kind::Node { .. } => program.wasm(),
            Kind::Native(None) => program.native(),
        }
    }

    /// The work that makes the artifact, unless that is built with the corpus or compiled as it runs.
    ///
    /// Only its log tells of the code that wasmelt makes. It has one only if `with_log`, since that slows it by a
    /// twentieth.
    pub fn compilation(&self, program: &Program, with_log: bool) -> Result<Option<Compilation>> {
        let Some(mut tool) = self.compiler(program) else { return Ok(None) };
        if with_log && self.as_wasmelt().is_some() {
            tool.args.push("-v".into());
        }
        Ok(Some(Compilation::new(tool, &program.wasm(), &self.artifact(program))?))
    }

    pub fn compiler(&self, program: &Program) -> Option<Tool> {
        match &self.kind {
            Kind::Wasmelt(wasmelt) => {
                let mut tool = wasmelt.compiler(program);
                let profile = self.profile_path(program);
                if wasmelt.profile.is_some() {
                    tool.args.push(format!("--profile-use={}", profile.display()));
                } else if wasmelt.trains {
                    tool.args.push(format!("--profile-generate={}", profile.display()));
                }
                Some(tool)
            }
            Kind::Wasmtime { version } => Some(Tool::new("wasmtime", version, &["compile"])),
            Kind::Wasmer { version } => {
                let args = ["compile", "--quiet", "--llvm", "--enable-pass-params-opt"];
                Some(Tool::new("wasmer", version, &args))
            }
            Kind::Node { .. } | Kind::Native(_) => None,
        }
    }

    /// How to run what this engine compiled for the program.
    pub fn runner(&self, program: &Program, artifact: PathBuf) -> Runner {
        match self.kind {
            Kind::Wasmelt(Wasmelt { small_pages, .. }) => {
                Runner::Executable { path: artifact, huge_pages: !small_pages }
            }
            Kind::Native(_) => Runner::Executable { path: artifact, huge_pages: true },
            Kind::Wasmtime { .. } => {
                let mut args = peer_args(&["run", "--allow-precompiled", "--dir=."], program);
                args.push(artifact.into());
                Runner::Peer { name: "wasmtime", args }
            }
            Kind::Wasmer { .. } => {
                let mut args = peer_args(&["run", "--llvm", "--volume=.:/"], program);
                args.extend([artifact.into(), "--".into()]);
                Runner::Peer { name: "wasmer", args }
            }
            Kind::Node { .. } => command_under_node(&artifact),
        }
    }
}

/// How node runs a WASI command.
pub fn command_under_node(module: &Path) -> Runner {
    let args = vec!["--no-warnings".into(), format!("{CORPUS}/run-command.mjs").into(), module.into()];
    Runner::Peer { name: "node", args }
}

fn peer_args(first: &[&str], program: &Program) -> Vec<OsString> {
    first.iter().map(OsString::from).chain(env_flags(program).map(OsString::from)).collect()
}

fn env_flags(program: &Program) -> impl Iterator<Item = String> {
    program.env.iter().map(|(name, value)| format!("--env={name}={value}"))
}
