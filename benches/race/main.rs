//! `cargo bench`: races wasmelt against other engines, or against itself, on a corpus of real programs.
//!
//! This file is the command line. [`manifest`] describes the programs and [`prepare`] puts them in the
//! cache. An [`engine`] turns each into an artifact ([`compile`]) that runs its [`workload`]. A [`race`]
//! times both steps, each as a [`contest`]. [`report`] prints the results and [`chart`] draws them, each as
//! a [`figure`]; [`check`] only verifies. [`opt`] measures `wasmelt opt` instead, and [`scaling`] how costs
//! grow with the size of generated modules. [`launch`] times what embedded files and `run` add to a start, and
//! `embedding` the library.

mod cache;
mod chart;
mod check;
mod code;
mod compile;
mod components;
mod contest;
mod dart;
mod digest;
#[cfg(feature = "fuzz")]
mod embedding;
mod engine;
mod figure;
mod itself;
mod kotlin;
mod launch;
mod manifest;
mod opt;
mod package;
mod prepare;
mod process;
mod race;
mod report;
mod revision;
mod scaling;
mod startup;
mod table;
mod training;
mod wasi_libc;
mod workload;

use std::env;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, Parser};
use fs_err as fs;

use crate::contest::{Rules, Schedule};
use crate::engine::Engine;
use crate::race::Plan;
use crate::scaling::Job;

/// Races wasmelt against other engines on real programs, and checks every output.
///
/// Each engine but node compiles a program ahead of time, so a run holds no compilation. The engines compile, and then
/// run, at the same time on one core, and their CPU times are compared. The tables are Markdown.
#[derive(Parser)]
#[command(bin_name = "cargo bench --", after_long_help = LONG_HELP)]
struct Options {
    /// The programs to take, by their names in benches/corpus/corpus.toml [default: all]
    #[arg(value_name = "NAME")]
    names: Vec<String>,

    /// The engines, separated by commas; figures are ratios to the first
    ///
    /// Each is `wasmtime`, `wasmer` (its LLVM back end), `native` (clang, on the programs built from C), `node`
    /// (on the programs with garbage collection, which the other peers are not given) or
    /// `wasmelt[=PATH|@REVISION][:OPTION]...`: this build, the binary at PATH, or a release build of a git
    /// revision. An option is a flag of wasmelt's, or one of those listed below. An engine may be named
    /// twice. If the first is wasmelt, the code of the builds is compared too.
    ///
    /// [default: wasmtime,wasmelt,wasmer,native, less wasmer if it is not on PATH; with --check or --opt,
    /// wasmelt]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    engines: Vec<String>,

    /// Use this binary in place of the wasmelt that cargo built
    #[arg(long, value_name = "PATH")]
    wasmelt: Option<PathBuf>,

    /// How often the slowest engine runs each program, or with --compile-only compiles it
    #[arg(long, value_name = "N", default_value = "3")]
    rounds: NonZeroU32,

    /// Let the engines take turns, each with all the cores, and show wall times too; this is far noisier
    #[arg(long, conflicts_with = "reuse")]
    apart: bool,

    /// Reuse what the same build of a compiler made earlier with the same flags, and its cost
    #[arg(long)]
    reuse: bool,

    /// Run nothing: only measure the compilers
    #[arg(long, conflicts_with_all = ["check", "opt"])]
    compile_only: bool,

    /// Also draw the run times, as an SVG bar chart in this file
    #[arg(long, value_name = "FILE", conflicts_with_all = ["compile_only", "check", "opt"])]
    chart: Option<PathBuf>,

    /// Time nothing: compile each program, run it once and verify its output
    #[arg(long, conflicts_with_all = ["rounds", "apart", "reuse"])]
    check: bool,

    /// Measure `wasmelt opt`: its sizes against wasm-opt's, and its output's speed under wasmtime and node
    #[arg(long)]
    opt: bool,

    /// Measure what embedded files, and `wasmelt run` with its cache, add to the time that a start takes
    #[arg(long, conflicts_with_all = ["names", "engines", "compile_only", "chart", "check", "opt", "scaling"])]
    launch: bool,

    /// Measure the library's plug-ins beside wasmtime's library, which takes `--features fuzz`
    #[arg(long, conflicts_with_all = ["engines", "compile_only", "chart", "check", "opt", "scaling", "launch"])]
    embedding: bool,

    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,

    #[command(flatten)]
    growth: ScalingOptions,
}

#[derive(Args)]
#[command(next_help_heading = "Scaling")]
struct ScalingOptions {
    /// Check how costs grow on generated modules, and fail if too steeply
    ///
    /// The names are then those of shapes, and a step that seems too steep is measured up to --rounds times.
    #[arg(long, conflicts_with_all = ["engines", "apart", "reuse", "compile_only", "chart", "check", "opt"])]
    scaling: bool,

    /// Take only each shape's two smallest sizes, and judge no single stage
    #[arg(long, requires = "scaling")]
    quick: bool,

    /// Take only these jobs, separated by commas
    #[arg(long, value_name = "LIST", value_delimiter = ',', requires = "scaling")]
    jobs: Vec<Job>,

    /// Take this size and ten times it, or with --write this size, in place of the shape's own
    #[arg(long, value_name = "N", requires = "scaling")]
    size: Option<NonZeroU32>,

    /// Measure nothing: write the named shape's module to this .wasm or .wat file
    #[arg(long, value_name = "FILE", requires = "scaling")]
    write: Option<PathBuf>,
}

const LONG_HELP: &str = "\
The corpus is downloaded and built on first use, into $WASM_CORPUS or ~/.cache/wasm-corpus. That takes
python3 with pip, npm, and clang 19 with wasi-libc; Kotlin takes java too, and Dart micromamba.

Options of the engine wasmelt:
  no-interprocedural  Skip the passes that work across calls
  no-forwarding       Skip the passes that remove loads and stores
  no-vectorizer       Skip the vectorizer
  c-memory            Compile with `--assume c-memory`, the programs that keep that promise
  one-thread          Compile on one thread, which matters only with --apart
  small-pages         Run without transparent huge pages
  profile             Compile by a profile of the workload that is timed
  other-profile       Compile by a profile of another workload, the programs that have one
  training            Run the executable that writes a profile

The engine native takes `profile` and `other-profile` too, which need Debian's libclang-rt-19-dev and llvm-19.

Examples:
  cargo bench -- --reuse sqlite lua
  cargo bench -- --reuse --chart race.svg
  cargo bench -- --engines wasmelt@HEAD,wasmelt          # what the working tree changes
  cargo bench -- --engines wasmelt=../old/wasmelt,wasmelt
  cargo bench -- --engines wasmelt,wasmelt               # the error of the method
  cargo bench -- --engines wasmelt,wasmelt:-O1,wasmelt:no-forwarding
  cargo bench -- --engines wasmelt,wasmelt:one-thread --compile-only --apart
  cargo bench -- --engines wasmelt,wasmelt:profile,native,native:profile sqlite
  cargo bench -- --engines node,wasmelt                  # the programs with garbage collection
  cargo bench -- --opt --reuse
  cargo bench -- --launch
  cargo bench --features fuzz -- --embedding
  cargo bench -- --scaling locals
  cargo bench -- --scaling tables --size 3 --write tables.wat
  cargo bench --profile dev -- --check lua               # with the compiler's verifiers on";

fn main() -> ExitCode {
    // `cargo test --all-targets` starts benchmarks too, without `--bench` and with options meant for tests.
    if !env::args_os().any(|argument| argument == "--bench") {
        eprintln!("The race runs only under `cargo bench`.");
        return ExitCode::SUCCESS;
    }
    match Options::parse().run() {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

impl Options {
    /// Returns whether everything that was tried passed.
    fn run(&self) -> Result<bool> {
        let wasmelt = match &self.wasmelt {
            Some(path) => fs::canonicalize(path)?,
            None => engine::THIS_BUILD.into(),
        };
        if self.growth.scaling {
            return self.run_scaling(&wasmelt);
        }
        if self.launch {
            return launch::run(&wasmelt);
        }
        if self.embedding {
            #[cfg(feature = "fuzz")]
            return embedding::run(&self.names);
            #[cfg(not(feature = "fuzz"))]
            anyhow::bail!("this needs wasmtime's library: run `cargo bench --features fuzz -- --embedding`");
        }
        let mut programs = manifest::select(&self.names, self.opt)?;
        // The outputs of `opt` run under wasmtime, which starts no threads.
        programs.retain(|program| !(self.opt && program.spawns_threads));
        let engines = engine::find_all(&self.engine_names(), &wasmelt)?;
        // Figures are ratios to the first engine's, so what node does not take would be built in vain.
        programs.retain(|program| !engines[0].is_node() || program.uses_gc());
        if self.opt {
            let trial = opt::Trial::new(&engines)?;
            prepare::modules(&programs)?;
            return if self.check { Ok(trial.check(&programs)) } else { trial.race(&programs, self.plan()) };
        }

        prepare::modules(&programs)?;
        if engines.iter().any(Engine::is_native) {
            prepare::natives(&programs)?;
        }
        if self.check {
            return Ok(check::run(&programs, &engines));
        }
        let results = race::run(&programs, &engines, self.plan())?;
        report::race(&results);
        if let Some(path) = &self.chart {
            chart::write(&results, path)?;
        }
        report::startup(&startup::measure(&results)?);
        Ok(results.all_passed())
    }

    fn run_scaling(&self, wasmelt: &Path) -> Result<bool> {
        let ScalingOptions { quick, jobs, size, write, .. } = &self.growth;
        let size = size.map(NonZeroU32::get);
        if let Some(path) = write {
            scaling::write(&self.names, size, path)?;
            return Ok(true);
        }
        scaling::Trial { wasmelt, jobs, quick: *quick, size, attempts: self.rounds }.run(&self.names)
    }

    fn engine_names(&self) -> Vec<String> {
        if !self.engines.is_empty() {
            self.engines.clone()
        } else if self.check || self.opt {
            vec!["wasmelt".into()]
        } else {
            engine::default_field()
        }
    }

    fn plan(&self) -> Plan {
        let schedule = if self.apart { Schedule::Apart } else { Schedule::Together };
        let rules = Rules { rounds: self.rounds, schedule };
        if self.compile_only {
            return Plan { compiling: rules, running: None, reuse: self.reuse };
        }
        Plan {
            compiling: Rules { rounds: NonZeroU32::MIN, schedule },
            running: Some(rules),
            reuse: self.reuse,
        }
    }
}
