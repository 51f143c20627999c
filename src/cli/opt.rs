//! `wasmelt opt`: writes optimized WebAssembly.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, ValueEnum};

use super::input::with_module;
use super::settings::PassFlags;
use super::wasm_opt::FeatureSwitch;
use crate::api::Optimizer;
use crate::driver::rewrite::{Options, Subject};
use crate::settings::{OptLevel, Settings};
use crate::support::output::{self, Kind};

/// Optimize a module into another module
#[derive(Args)]
#[command(args_override_self = true, after_help = AFTER_HELP)]
pub struct Opt {
    /// The module, in the binary or the text format
    input: PathBuf,

    /// Where to write the result, as text if the name ends in .wat; it may be the input
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,

    /// 1 to 4 aim at speed, s and z at size; a bare -O is -Os
    #[arg(short = 'O', value_name = "LEVEL", default_value = "2")]
    level: Level,

    /// Take the module for a WASI command, whose `_start` runs once; other exports but the memory go
    #[arg(long)]
    command: bool,

    /// Optimize again for as long as that makes the module smaller
    #[arg(short, long)]
    converge: bool,

    /// Leave out names, DWARF and source maps
    #[arg(long, visible_alias = "strip")]
    strip_debug: bool,

    /// Leave out DWARF
    #[arg(long)]
    strip_dwarf: bool,

    /// Leave out the record of the tools that made the module
    #[arg(long)]
    strip_producers: bool,

    /// Keep names, as happens by default
    #[arg(short = 'g', long = "debuginfo")]
    _keep_names: bool,

    /// Print nothing but errors
    #[arg(short, long)]
    quiet: bool,

    /// What `--enable-*` and its kin are respelled as.
    #[arg(long = FeatureSwitch::FLAG, hide = true)]
    features: Vec<FeatureSwitch>,

    #[command(flatten)]
    passes: PassFlags,
}

const AFTER_HELP: &str = "\
The output uses no feature that the input does not. --disable-FEATURE and -mvp refuse an input that uses
one, and --enable-FEATURE and -all allow it again.

Linked or copied as `wasm-opt`, wasmelt is this command.

Examples:
  wasmelt opt lib.wasm -o lib.opt.wasm
  wasmelt opt -Oz --strip-debug --command app.wasm -o app.wasm";

#[derive(Clone, Copy, ValueEnum)]
enum Level {
    #[value(name = "0")]
    O0,
    #[value(name = "1")]
    O1,
    #[value(name = "2")]
    O2,
    #[value(name = "3")]
    O3,
    #[value(name = "4")]
    O4,
    S,
    Z,
}

impl Opt {
    pub fn run(self) -> Result<ExitCode> {
        let (input, output, quiet) = (self.input.clone(), self.output.clone(), self.quiet);
        let optimizer = Optimizer { options: self.options() };
        let optimize = |module: &[u8]| Ok((module.len(), optimizer.optimize(module)?));
        let (before, optimized) = with_module(&input, &optimizer.options.settings, optimize)?;
        let bytes = optimized.bytes();
        if output.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("wat")) {
            output::write(&output, wasmprinter::print_bytes(bytes)?.as_bytes(), Kind::Data)?;
        } else {
            output::write(&output, bytes, Kind::Data)?;
        }

        if !quiet {
            optimized.notes().for_each(|note| eprintln!("note: {note}"));
            let after = bytes.len();
            let change = (after as f64 / before as f64 - 1.0) * 100.0;
            eprintln!("{}: {before} -> {after} bytes ({change:+.1}%)", output.display());
        }
        Ok(ExitCode::SUCCESS)
    }

    fn options(self) -> Options {
        let (level, for_size) = match self.level {
            Level::O0 => (OptLevel::O0, false),
            Level::O1 => (OptLevel::O1, false),
            Level::O2 | Level::O3 | Level::O4 => (OptLevel::O2, false),
            Level::S | Level::Z => (OptLevel::O2, true),
        };
        let strips = [
            (Subject::Names, self.strip_debug),
            (Subject::SourceMap, self.strip_debug),
            (Subject::Dwarf, self.strip_debug || self.strip_dwarf),
            (Subject::Producers, self.strip_producers),
        ];
        let mut settings = Settings { for_size, ..self.passes.settings(level) };
        if let Level::S = self.level {
            // It turns constants into variables, which costs speed.
            settings.skipped_passes.push("merge-similar".into());
        }
        Options {
            settings,
            command: self.command,
            converge: self.converge,
            stripped: strips.into_iter().filter_map(|(subject, strip)| strip.then_some(subject)).collect(),
            disabled: FeatureSwitch::disabled(&self.features),
        }
    }
}
