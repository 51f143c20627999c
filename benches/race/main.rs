//! `cargo bench`: races wasmelt against other engines on a corpus of real programs.
//!
//! This file is the command line. [`manifest`] describes the programs and [`prepare`] puts them in the
//! cache. An [`engine`] turns each into an artifact ([`compile`]) that runs its [`workload`]. [`race`] and
//! [`startup`] take times, which [`report`] prints and [`chart`] draws, each as a [`figure`]; [`check`] only
//! verifies. [`opt`] measures `wasmelt opt` instead, and [`scaling`] how costs grow with the size of
//! generated [`shapes`].

mod cache;
mod chart;
mod check;
mod compile;
mod digest;
mod engine;
mod figure;
mod manifest;
mod opt;
mod package;
mod prepare;
mod process;
mod race;
mod report;
mod scaling;
mod shapes;
mod startup;
mod workload;

use std::env;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use crate::engine::Engine;

/// Races wasmelt against other engines on real programs, and checks every output.
///
/// Each engine compiles a program once, ahead of time, so a run holds no compilation. The engines then take
/// turns to run it, and the geometric mean of the rounds counts. The tables are Markdown.
#[derive(Parser)]
#[command(bin_name = "cargo bench --", after_long_help = LONG_HELP)]
struct Options {
    /// The programs to take, by their names in benches/corpus/corpus.toml [default: all]
    #[arg(value_name = "NAME")]
    names: Vec<String>,

    /// The engines, separated by commas; figures are ratios to the first
    ///
    /// Each is `wasmtime`, `wasmer` (its LLVM back end), `native` (clang, on the programs built from C) or
    /// `wasmelt[=PATH][:OPTION]...`: this build or the one at PATH. An option is a flag for `wasmelt compile`,
    /// or one of those listed below. If the first engine is wasmelt, code size, spills and compile wall time
    /// are compared too.
    ///
    /// [default: wasmtime,wasmelt,wasmer,native, less wasmer if it is not on PATH; with --check, wasmelt]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    engines: Vec<Engine>,

    /// How many times each engine runs each program
    #[arg(long, value_name = "N", default_value = "5")]
    rounds: NonZeroU32,

    /// Reuse what the same build of a compiler made earlier with the same flags, and its cost
    #[arg(long)]
    reuse: bool,

    /// Run nothing: only measure the compilers
    #[arg(long, conflicts_with_all = ["rounds", "check", "opt"])]
    compile_only: bool,

    /// Also draw the run times, as an SVG bar chart in this file
    #[arg(long, value_name = "FILE", conflicts_with_all = ["compile_only", "check", "opt"])]
    chart: Option<PathBuf>,

    /// Time nothing: compile each program, run it once and verify its output
    #[arg(long, conflicts_with_all = ["rounds", "reuse"])]
    check: bool,

    /// Measure `wasmelt opt`: its sizes against wasm-opt's, and its output's speed under wasmtime and node
    #[arg(long, conflicts_with = "engines")]
    opt: bool,

    /// Measure how compile time and memory grow on generated modules; the names are then those of shapes
    #[arg(long, conflicts_with_all = ["engines", "reuse", "check", "opt"])]
    scaling: bool,

    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

const LONG_HELP: &str = "\
The corpus is downloaded and built on first use, into $WASM_CORPUS or ~/.cache/wasm-corpus. That takes
python3 with pip, npm, and clang 19 with wasi-libc.

Options of the engine wasmelt:
  no-interprocedural  Skip the passes that work across calls
  no-forwarding       Skip the passes that remove loads and stores
  c-memory            Compile with `--assume c-memory`, the programs that keep that promise
  one-thread          Compile on one thread
  small-pages         Run without transparent huge pages

Examples:
  cargo bench -- --reuse sqlite lua
  cargo bench -- --reuse --chart race.svg
  cargo bench -- --engines wasmelt:-O1,wasmelt
  cargo bench -- --engines wasmelt,wasmelt:no-interprocedural,wasmelt:no-forwarding,wasmelt:c-memory
  cargo bench -- --engines wasmelt,wasmelt:one-thread --compile-only
  cargo bench -- --engines wasmelt=../before/wasmelt,wasmelt
  cargo bench -- --opt --reuse
  cargo bench -- --scaling locals
  cargo bench --profile dev -- --check lua     # with the compiler's verifiers on";

fn main() -> ExitCode {
    // `cargo test --all-targets` starts benchmarks too, without `--bench` and with options meant for tests.
    if !env::args_os().any(|argument| argument == "--bench") {
        eprintln!("The race runs only under `cargo bench`.");
        return ExitCode::SUCCESS;
    }
    let passed = run(Options::parse()).unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        false
    });
    if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Returns whether every program gave its expected output.
fn run(options: Options) -> Result<bool> {
    if options.scaling {
        return scaling::run(&options.names, options.rounds);
    }
    let programs = manifest::select(&options.names, options.opt)?;
    if options.opt {
        prepare::all(&programs)?;
        return opt::Trial { rounds: (!options.check).then_some(options.rounds), reuse: options.reuse }
            .run(&programs);
    }
    let engines = match options.engines {
        chosen if !chosen.is_empty() => chosen,
        _ if options.check => vec![Engine::this_build()],
        _ => Engine::default_field()?,
    };
    prepare::all(&programs)?;
    if options.check {
        return Ok(check::run(&programs, &engines));
    }

    let rounds = (!options.compile_only).then_some(options.rounds);
    let results = race::run(&programs, &engines, rounds, options.reuse);
    report::race(&results);
    if let Some(path) = &options.chart {
        chart::write(&results, path)?;
    }
    report::startup(&startup::measure(&results)?);
    Ok(results.all_passed())
}
