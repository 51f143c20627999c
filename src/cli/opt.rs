//! `wasmelt opt`: writes optimized WebAssembly.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Args;

use super::files;
use super::input::with_module;
use super::profile::ProfileFlags;
use super::settings::SettingsFlags;
use super::wasm_opt::{self, FeatureSwitch};
use crate::debug::SourceMap;
use crate::driver::rewrite::{self, Options, Subject};
use crate::settings::{OptLevel, Settings};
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

    /// Write the text format, whatever the name of the output
    #[arg(short = 'S', long)]
    emit_text: bool,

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

    /// Leave out the record of the features that the module was built with
    #[arg(long)]
    strip_target_features: bool,

    #[arg(long, hide = true)]
    strip_toolchain_annotations: bool,

    /// Keep the lines, functions and inlined calls of DWARF, and names
    #[arg(short = 'g', long = "debuginfo")]
    keep_debug: bool,

    /// The source map of the input; also -ism
    #[arg(long, value_name = "FILE")]
    input_source_map: Option<PathBuf>,

    /// Where to write the source map of the output; also -osm
    #[arg(long, value_name = "FILE")]
    output_source_map: Option<PathBuf>,

    /// Where the output says that its source map is; also -osu
    #[arg(long, value_name = "URL")]
    output_source_map_url: Option<String>,

    /// Replace the operators of this feature by older ones, and forbid it in the output
    #[arg(long = "lower", value_name = "FEATURE", value_parser = rewrite::LOWERABLE)]
    lowered: Vec<String>,

    /// Binaryen's two numbers for a level.
    #[arg(long, hide = true)]
    optimize_level: Option<u8>,
    #[arg(short, long, hide = true)]
    shrink_level: Option<u8>,

    /// What the name of one of Binaryen's passes is respelled as.
    #[arg(long, hide = true)]
    run_passes: bool,

    /// Print no sizes, since build tools pass on what `wasm-opt` prints.
    #[arg(long, hide = true)]
    as_wasm_opt: bool,

    /// Print nothing but errors
    #[arg(short, long)]
    quiet: bool,

    /// What `--enable-*` and its kin are respelled as.
    #[arg(long = FeatureSwitch::FLAG, hide = true)]
    features: Vec<FeatureSwitch>,

    #[command(flatten)]
    profile: ProfileFlags,

    #[command(flatten)]
    settings: SettingsFlags,
}

/// Names that nobody has asked for get a note if they are more than one part in this many of the output.
const NAMES_WORTH_A_NOTE: usize = 20;

const AFTER_HELP: &str = "\
The output uses no feature that the input does not. --disable-FEATURE and -mvp forbid one in the output,
and fail if the module still needs it once it is optimized. --enable-FEATURE and -all allow it again.

Linked or copied as `wasm-opt`, wasmelt is this command. It takes Binaryen's flags, apart from those that
would change the module's interface or behaviour. WASMELT_OPT_FLAGS gives default flags.

Examples:
  wasmelt opt lib.wasm -o lib.opt.wasm
  wasmelt opt -Oz --strip-debug --command app.wasm -o app.wasm";

impl Opt {
    pub fn run(self) -> Result<ExitCode> {
        self.profile.protect_from(&self.output)?;
        let options = self.options()?;
        let optimize = |module: &[u8]| Ok((module.len(), rewrite::optimize(module, &options)?));
        let (before, mut optimized) = with_module(&self.input, &options.settings, optimize)?;
        let bytes = &optimized.bytes;
        let is_text = self.emit_text
            || self.output.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("wat"));
        // The map comes first, so that a module is never replaced while its old map stays.
        if let (Some(path), Some(map)) = (&self.output_source_map, &optimized.source_map) {
            files::write(path, map.to_json().as_bytes(), Kind::Data)?;
        }
        if is_text {
            files::write(&self.output, wasmprinter::print_bytes(bytes)?.as_bytes(), Kind::Data)?;
        } else {
            files::write(&self.output, bytes, Kind::Data)?;
        }
        if self.quiet {
            return Ok(ExitCode::SUCCESS);
        }

        let (after, names) = (bytes.len(), rewrite::size_of_names(bytes));
        if !self.keep_debug && !is_text && names * NAMES_WORTH_A_NOTE > after {
            let share = names * 100 / after;
            optimized.notes.push(format!(
                "names are {share}% of the output; --strip-debug, also in WASMELT_OPT_FLAGS, drops them"
            ));
        }
        match (&self.input_source_map, &self.output_source_map) {
            (Some(_), None) => optimized.notes.push("wrote no source map, as that takes -osm".into()),
            (None, Some(_)) => {
                optimized.notes.push("the source map is empty, as no -ism gave the input's".into())
            }
            _ => {}
        }
        files::print_notes(&optimized.notes);
        if !self.as_wasm_opt {
            let change = (after as f64 / before as f64 - 1.0) * 100.0;
            output::log(format_args!("{}: {before} -> {after} bytes ({change:+.1}%)", self.output.display()));
        }
        Ok(ExitCode::SUCCESS)
    }

    fn options(&self) -> Result<Options> {
        let mut switches = self.features.clone();
        switches.extend(self.lowered.iter().map(|name| FeatureSwitch::off(name)));
        let source_map = match (&self.input_source_map, &self.output_source_map) {
            (_, None) => None,
            (None, Some(_)) => Some(SourceMap::empty()),
            (Some(path), Some(_)) => Some(read_source_map(path)?),
        };
        Ok(Options {
            settings: self.profile.add_to(self.settings())?,
            stripped: self.stripped(),
            disabled: FeatureSwitch::disabled(&switches),
            lowered: self.lowered.clone(),
            command: self.command,
            converge: self.converge,
            translate_to_exnref: self.translate_to_exnref,
            keep_lines: self.keep_debug,
            source_map,
            source_map_url: self.output_source_map_url.clone(),
        })
    }

    fn settings(&self) -> Settings {
        let mut settings = Settings::from(self.settings.clone());
        match self.optimize_level {
            None => {}
            Some(0) => settings.level = OptLevel::O0,
            Some(1) => settings.level = OptLevel::O1,
            Some(_) => settings.level = OptLevel::O2,
        }
        if let Some(level) = self.shrink_level {
            settings.for_size = level > 0;
            settings.spares_speed = level == 1;
        }
        if self.run_passes || settings.for_size {
            settings.level = OptLevel::O2;
        }
        let skipped = settings.skipped_passes.iter().filter_map(|name| wasm_opt::pass_to_skip(name));
        settings.skipped_passes = skipped.map(String::from).collect();
        settings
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
        if self.strip_target_features {
            subjects.push(Subject::TargetFeatures);
        }
        if self.strip_toolchain_annotations {
            subjects.push(Subject::ToolchainAnnotations);
        }
        subjects
    }
}

fn read_source_map(path: &Path) -> Result<SourceMap> {
    let read = || SourceMap::parse(&fs::read_to_string(path)?);
    read().with_context(|| format!("cannot read the source map {}", path.display()))
}
