//! `wasmelt compile`: from a module to an executable, or to a listing of a stage on the way.

use std::fs;
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use clap::{Args, ValueEnum};

use super::executable::ExecutableFlags;
use super::input::with_module;
use super::settings::SettingsFlags;
use crate::api::Compiler;
use crate::codegen;
use crate::driver::native;
use crate::support::output::{self, Kind};

/// Compile a WASI module to a static executable
#[derive(Args)]
#[command(after_help = "\
Examples:
  wasmelt compile app.wasm -o app --dir .
  wasmelt compile math.wat --invoke gcd && ./math 12 18
  wasmelt compile app.wasm --emit asm | less")]
pub struct Compile {
    /// The module, as .wasm or .wat
    module: PathBuf,

    /// Where to write [default: the module's name without its extension; for a listing, standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Write a listing in place of the executable
    #[arg(long, value_name = "STAGE")]
    emit: Option<Stage>,

    #[command(flatten)]
    executable: ExecutableFlags,

    #[command(flatten)]
    settings: SettingsFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum Stage {
    /// The optimized program in SSA form
    Ir,
    /// The machine code
    Asm,
}

impl Compile {
    pub fn run(self) -> Result<ExitCode> {
        let compiler = self.executable.compiler(self.settings.into());
        let default = || self.module.file_stem().filter(|_| self.emit.is_none()).map(PathBuf::from);
        let path = self.output.or_else(default);
        if let Some(path) = path.as_ref().filter(|path| is_same_file(path, &self.module)) {
            bail!("{} is the input: name another output with `-o`", path.display());
        }

        if let Some(stage) = self.emit {
            let text =
                with_module(&self.module, &compiler.settings, |module| listing(stage, module, &compiler))?;
            path.map_or_else(|| output::print(&text), |path| output::write(&path, &text, Kind::Data))?;
        } else {
            let program =
                with_module(&self.module, &compiler.settings, |module| Ok(compiler.compile(module)?))?;
            program.write(path.context("name the output with `-o`")?)?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn listing(stage: Stage, module: &[u8], Compiler { options, settings }: &Compiler) -> Result<Vec<u8>> {
    let mut text = vec![];
    match stage {
        Stage::Ir => write!(text, "{}", native::optimized(module, options, settings)?)?,
        Stage::Asm => codegen::disassemble(&native::image(module, options, settings)?, &mut text)?,
    }
    Ok(text)
}

fn is_same_file(one: &Path, other: &Path) -> bool {
    let identity = |path| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
    identity(one).is_some_and(|one| Some(one) == identity(other))
}
