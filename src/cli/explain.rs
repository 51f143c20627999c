//! `wasmelt explain`: what the optimizer proves and does, without writing a program.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};

use super::files;
use super::input::with_module;
use super::profile::ProfileFlags;
use super::settings::SettingsFlags;
use crate::component::Entry;
use crate::driver::explain::{self, Extent};
use crate::driver::input::Input;
use crate::ir::{Entity, FuncId, Module, World};
use crate::profile;
use crate::runtime::imports::START;
use crate::support::demangle::{QUALIFIER, readable};
use crate::support::output;

/// Say what the optimizer proves about a module and does to it
#[derive(Args)]
#[command(after_help = "\
Examples:
  wasmelt explain app.wasm --command
  wasmelt explain app.wasm --command --function main
  wasmelt explain lib.wasm --json --readonly-import env.log
  wasmelt explain app.wasm --emit callgraph | dot -Tsvg > calls.svg")]
pub struct Explain {
    /// The module, as .wasm or .wat, or - for standard input. It may have any imports
    module: PathBuf,

    /// Only this function and its clones, with their optimized bodies: a name, an export, or `func` and an
    /// index
    #[arg(long, value_name = "NAME")]
    function: Option<String>,

    /// After the summary, report on every function
    #[arg(long, conflicts_with_all = ["function", "emit"])]
    all: bool,

    /// The module is a command: `_start` runs once, and no other export is used
    #[arg(long)]
    command: bool,

    /// Write the summary and the report on every function as JSON
    #[arg(long)]
    json: bool,

    /// Write this in place of the report
    #[arg(long, value_name = "WHAT", conflicts_with = "json")]
    emit: Option<Listing>,

    #[command(flatten)]
    profile: ProfileFlags,

    #[command(flatten)]
    settings: SettingsFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum Listing {
    /// The input's call graph, for Graphviz
    Callgraph,
}

impl Explain {
    pub fn run(self) -> Result<ExitCode> {
        let settings = self.profile.add_to(self.settings.into())?;
        let world = if self.command { World::Closed { entries: vec![START.into()] } } else { World::Open };
        let (mut output, mut note) = (vec![], None);
        with_module(&self.module, &settings, |module| {
            let entry = if self.command { Entry::Command } else { Entry::All };
            let mut program = Input::new(module, entry, &settings)?.decode(world, &settings)?;
            note = profile::check_fit(&program)?;
            if self.command {
                program.module.limit_fixed_memory();
            }
            let starts = matches!(program.module.export(START), Some(Entity::Func(_)));
            ensure!(starts || !self.command, "it is not a command: it exports no function `{START}`");
            let only = self.function.as_deref().map(|name| find(&program.module, name)).transpose()?;
            let extent = match only {
                Some(func) => Extent::Function(func),
                None if self.all || self.json => Extent::All,
                None => Extent::Summary,
            };
            match self.emit {
                Some(Listing::Callgraph) => explain::call_graph(&program, only, &mut output)?,
                None if self.json => {
                    explain::json(&explain::explain(program, extent, &settings)?, &mut output)?
                }
                None => explain::text(&explain::explain(program, extent, &settings)?, &mut output)?,
            }
            Ok(())
        })?;
        files::print_notes(note);
        output::print(&output)?;
        Ok(ExitCode::SUCCESS)
    }
}

fn find(module: &Module, name: &str) -> Result<FuncId> {
    let named = module.funcs.keys().find(|&func| module.name(func) == name);
    let exported = || module.export(name).and_then(Entity::func);
    let numbered = || module.funcs.keys().find(|func| func.to_string() == name);
    let demangled = || module.funcs.keys().find(|&func| readable(&module.name(func)) == name);
    let in_any_module = || {
        let is_named = |whole: &str| whole.split_once(QUALIFIER).is_some_and(|(_, own)| own == name);
        module
            .funcs
            .keys()
            .find(|&func| is_named(&module.name(func)) || is_named(&readable(&module.name(func))))
    };
    named
        .or_else(exported)
        .or_else(numbered)
        .or_else(demangled)
        .or_else(in_any_module)
        .with_context(|| format!("it has no function `{name}`"))
}
