//! `wasmelt compile`: from a module to an executable, or to a listing of a stage on the way.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};

use super::executable::ExecutableFlags;
use super::input::with_module;
use super::settings::SettingsFlags;
use crate::executable::{self, Options};
use crate::output::{self, Kind};
use crate::settings::Settings;
use crate::x64;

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
        let (options, settings) = (self.executable.into(), self.settings.into());
        let (bytes, kind) = with_module(&self.module, |module| match self.emit {
            None => Ok((executable::build(module, &options, &settings)?, Kind::Executable)),
            Some(stage) => Ok((listing(stage, module, &options, &settings)?, Kind::Data)),
        })?;

        let default = || self.module.file_stem().filter(|_| self.emit.is_none()).map(PathBuf::from);
        match self.output.or_else(default) {
            Some(path) => {
                let overwrites = is_same_file(&path, &self.module);
                ensure!(!overwrites, "{} is the input: name another output with `-o`", path.display());
                output::write(&path, &bytes, kind)?;
            }
            None => print(&bytes).context("cannot write to standard output")?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn listing(stage: Stage, module: &[u8], options: &Options, settings: &Settings) -> Result<Vec<u8>> {
    let mut text = vec![];
    match stage {
        Stage::Ir => write!(text, "{}", executable::optimized(module, options, settings)?)?,
        Stage::Asm => x64::disassemble(&executable::image(module, options, settings)?, &mut text)?,
    }
    Ok(text)
}

fn is_same_file(one: &Path, other: &Path) -> bool {
    let identity = |path| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
    identity(one).is_some_and(|one| Some(one) == identity(other))
}

/// A reader that leaves early, as `head` does, is no error.
pub fn print(bytes: &[u8]) -> io::Result<()> {
    match io::stdout().write_all(bytes) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome,
    }
}
