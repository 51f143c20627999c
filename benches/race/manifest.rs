//! The schema of `corpus.toml`: where each program comes from, how it runs and what it must produce.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use fs_err as fs;
use serde::Deserialize;

use crate::package::Package;
use crate::{cache, components, digest, itself};

pub const CORPUS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/corpus");

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Manifest {
    program: Vec<Program>,
    library: Vec<Program>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Program {
    pub name: String,
    /// The folder beside the manifest that has our own files for it, if not the one of its name.
    folder: Option<String>,
    pub module: Module,
    /// It is no WASI command, and a script drives it under node.
    #[serde(skip)]
    pub is_library: bool,
    /// It probes one thing, or is a component, so it counts in no mean. Of the other engines, only wasmtime
    /// takes it.
    #[serde(default)]
    pub aside: bool,
    /// It is built from C for wasi-threads. Only wasmelt and its build for the host take it, even if it is aside.
    #[serde(default)]
    pub spawns_threads: bool,
    /// Its language does not keep the promise of `--assume c-memory`.
    #[serde(default)]
    pub breaks_c_memory: bool,
    /// wasmer does not run it correctly.
    #[serde(default)]
    pub breaks_wasmer: bool,
    /// It uses legacy `try`, which wasmtime does not run. Its yardstick is its native build, and under `--opt` it
    /// runs in node.
    #[serde(default)]
    pub legacy_exceptions: bool,

    /// Input files of our own.
    #[serde(default)]
    pub inputs: Vec<String>,
    /// Input files that a Python script of our own prints: the script, by the file's name. It runs in the folder
    /// that has the other inputs.
    #[serde(default)]
    pub generated: BTreeMap<String, String>,
    /// Input files and folders out of packages, by the path at which the program finds them.
    #[serde(default)]
    pub data: BTreeMap<String, Member>,

    pub args: Vec<String>,
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// The input file to read as standard input.
    pub stdin: Option<String>,
    pub stdout_sha256: String,
    /// The SHA-256 of each file that it must write, by the file's name.
    #[serde(default)]
    outputs: BTreeMap<String, String>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "lowercase")]
pub enum Module {
    /// Built here, both for wasm and for the host.
    C(CBuild),
    /// Built here from Kotlin.
    Kotlin(Source),
    /// Built here from Dart.
    Dart(Source),
    /// A component for WASI 0.2, built here.
    Component(components::Build),
    /// wasmelt itself, built here. It changes with every commit and takes minutes to build, so it is taken only by name.
    Itself(itself::Job),
    /// Assembled here from this file of our own.
    Wat(String),
    /// Taken as its authors built it, from `path` in their package.
    Published { package: Package, path: String, sha256: String },
}

/// A source file of our own, and the package that has its language's compiler.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Source {
    pub source: String,
    pub compiler: Package,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CBuild {
    /// Source files of our own.
    pub driver: Vec<String>,
    pub library: Option<Library>,
    /// Flags for both builds.
    #[serde(default)]
    pub flags: Vec<String>,
    #[serde(default)]
    pub wasm_flags: Vec<String>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Library {
    pub package: Package,
    /// Glob patterns for the package's files to compile.
    pub sources: Vec<String>,
    /// Glob patterns for those of them to leave out. Here `*` matches `/` too.
    #[serde(default)]
    pub except: Vec<String>,
    /// The package's folders of headers.
    pub includes: Vec<String>,
}

/// A file or folder in a package.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Member {
    pub package: Package,
    pub path: String,
}

impl Program {
    /// The folder in the checkout with our own files for it.
    pub fn own_files(&self) -> PathBuf {
        Path::new(CORPUS).join(self.folder.as_ref().unwrap_or(&self.name))
    }

    pub fn is_component(&self) -> bool {
        matches!(self.module, Module::Component(_))
    }

    /// Whether it uses garbage collection. If so, its peer is node, which is several times as fast as the others.
    pub fn uses_gc(&self) -> bool {
        matches!(self.module, Module::Kotlin(_) | Module::Dart(_))
    }

    /// The folder in which it is prepared.
    pub fn home(&self) -> PathBuf {
        cache::program(&self.name)
    }

    pub fn wasm(&self) -> PathBuf {
        self.home().join("module.wasm")
    }

    /// The SHA-256 of each file that it must write, by the file's name. It must have been prepared.
    pub fn expected_outputs(&self) -> Result<BTreeMap<String, String>> {
        let mut outputs = self.outputs.clone();
        if let Module::Itself(job) = &self.module {
            outputs.insert(job.output.clone(), digest::of_file(&job.expected(self))?);
        }
        Ok(outputs)
    }

    /// The build for the host, which only a [`Module::C`] has.
    pub fn native(&self) -> PathBuf {
        self.home().join("native")
    }
}

/// Returns the named programs in the manifest's order, or the usual ones if there are no names.
pub fn select(names: &[String], with_libraries: bool) -> Result<Vec<Program>> {
    let path = Path::new(CORPUS).join("corpus.toml");
    let Manifest { program: mut programs, library: libraries } =
        toml::from_str(&fs::read_to_string(&path)?).with_context(|| format!("in {}", path.display()))?;
    if with_libraries {
        programs.extend(libraries.into_iter().map(|library| Program { is_library: true, ..library }));
    }
    let known: Vec<&str> = programs.iter().map(|program| program.name.as_str()).collect();
    if let Some(name) = names.iter().find(|name| !known.contains(&name.as_str())) {
        bail!("the corpus has no `{name}`; it has {}", known.join(", "));
    }
    if names.is_empty() {
        programs.retain(|program| !matches!(program.module, Module::Itself(_)));
    } else {
        programs.retain(|program| names.contains(&program.name));
    }
    Ok(programs)
}
