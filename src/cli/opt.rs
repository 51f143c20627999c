//! `wasmelt opt`: writes optimized WebAssembly.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::files;
use super::input::with_module;
use super::settings::SettingsFlags;
use super::wasm_opt::FeatureSwitch;
use crate::api::Optimizer;
use crate::driver::rewrite::{Options, Subject};
use crate::support::output::{self, Kind};

/// Optimize a module into another module, or each module of a component
#[derive(Args)]
#[command(args_override_self = true, after_help = AFTER_HELP)]
pub struct Opt {
    /// The module, in the binary or the text format, or - for standard input
    input: PathBuf,

    /// Where to write the result, as text if the name ends in .wat; it may be the input, or - for standard
    /// output
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,

    /// Take the module for a WASI command, whose `_start` runs once; other exports but the memory go
    #[arg(long)]
    command: bool,

    /// Optimize again for as long as that makes the module smaller
    #[arg(short, long)]
    converge: bool,

    /// Write legacy `try` and `catch` as `try_table`
    #[arg(long, alias = "emit-exnref", alias = "translate-to-new-eh")]
    translate_to_exnref: bool,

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
    settings: SettingsFlags,
}

const AFTER_HELP: &str = "\
The output uses no feature that the input does not. --disable-FEATURE and -mvp forbid one in the output,
and fail if the module still needs it once it is optimized. --enable-FEATURE and -all allow it again.

Linked or copied as `wasm-opt`, wasmelt is this command.

Examples:
  wasmelt opt lib.wasm -o lib.opt.wasm
  wasmelt opt -Oz --strip-debug --command app.wasm -o app.wasm";

impl Opt {
    pub fn run(self) -> Result<ExitCode> {
        let options = Options {
            stripped: self.stripped(),
            disabled: FeatureSwitch::disabled(&self.features),
            command: self.command,
            converge: self.converge,
            translate_to_exnref: self.translate_to_exnref,
            settings: self.settings.into(),
        };
        let optimizer = Optimizer { options };
        let optimize = |module: &[u8]| Ok((module.len(), optimizer.optimize(module)?));
        let (before, optimized) = with_module(&self.input, &optimizer.options.settings, optimize)?;
        let bytes = optimized.bytes();
        if self.output.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("wat")) {
            files::write(&self.output, wasmprinter::print_bytes(bytes)?.as_bytes(), Kind::Data)?;
        } else {
            files::write(&self.output, bytes, Kind::Data)?;
        }

        if !self.quiet {
            for note in optimized.notes() {
                output::log(format_args!("note: {note}"));
            }
            let after = bytes.len();
            let change = (after as f64 / before as f64 - 1.0) * 100.0;
            output::log(format_args!("{}: {before} -> {after} bytes ({change:+.1}%)", self.output.display()));
        }
        Ok(ExitCode::SUCCESS)
    }

    fn stripped(&self) -> Vec<Subject> {
        let mut subjects = vec![];
        if self.strip_debug {
            subjects.extend([Subject::Names, Subject::SourceMap]);
        }
        if self.strip_debug || self.strip_dwarf {
            subjects.push(Subject::Dwarf);
        }
        if self.strip_producers {
            subjects.push(Subject::Producers);
        }
        subjects
    }
}
