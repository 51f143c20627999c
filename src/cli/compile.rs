//! `wasmelt compile`: from a module to an executable or an object file, or to a listing of a stage on the way.

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use clap::{Args, ValueEnum};

use super::executable::ExecutableFlags;
use super::files;
use super::input::with_module;
use super::profile::ProfileFlags;
use super::settings::SettingsFlags;
use crate::api::Compiler;
use crate::codegen;
use crate::driver::native;
use crate::support::output::Kind;

/// Compile a WASI module or component to a static executable
#[derive(Args)]
#[command(override_usage = "wasmelt compile [OPTIONS] <MODULE> [-- <ARGS>...]")]
#[command(after_help = "\
Examples:
  wasmelt compile app.wasm -o app --dir .
  wasmelt compile python.wasm -o tool --no-sandbox --embed src::/app -- /app/main.py
  wasmelt compile math.wat --invoke gcd && ./math 12 18
  wasmelt compile lib.wasm --emit object -o count.o && cc main.c count.o
  wasmelt compile app.wasm --profile-generate app.profile -o train && ./train typical-input
  wasmelt compile app.wasm --profile-use app.profile -o app
  wasmelt compile app.wasm --emit asm | less")]
pub struct Compile {
    /// The module, as .wasm or .wat, or - for standard input
    #[arg(required_unless_present = "arguments")]
    module: Option<PathBuf>,

    /// Arguments that come before those which the program is started with
    #[arg(value_name = "ARGS", last = true)]
    arguments: Vec<OsString>,

    /// Where to write, or - for standard output [default: the module's name without its extension; for an
    /// object, with .o; for a listing, standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Write an object file or a listing in place of the executable
    #[arg(long, value_name = "STAGE")]
    emit: Option<Stage>,

    #[command(flatten)]
    executable: ExecutableFlags,

    #[command(flatten)]
    profile: ProfileFlags,

    #[command(flatten)]
    settings: SettingsFlags,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Stage {
    /// The optimized program in SSA form
    Ir,
    /// Machine instructions, with their registers and live ranges
    Mir,
    /// The machine code
    Asm,
    /// An object file for C programs, with its header beside it
    Object,
}

impl Compile {
    pub fn is_verbose(&self) -> bool {
        self.settings.verbose
    }

    pub fn run(mut self) -> Result<ExitCode> {
        // A module whose name starts with a dash comes after the `--` itself.
        let path = self.module.take().unwrap_or_else(|| self.arguments.remove(0).into());
        let output = self.output_path(&path)?;
        if files::is_same_file(&path, &output) {
            bail!("{} is the input: name another output with `-o`", output.display());
        }
        self.profile.protect_from(&output)?;
        let mut compiler = self.executable.compiler(self.profile.add_to(self.settings.into())?);
        compiler.options.arguments = self.arguments;
        compiler.options.output = Some(output.clone());
        let settings = &compiler.settings;
        if self.emit == Some(Stage::Object) {
            write_object(&path, &output, &compiler)?;
        } else if let Some(stage) = self.emit {
            let text = with_module(&path, settings, |module| listing(stage, module, &compiler))?;
            files::write(&output, &text, Kind::Data)?;
        } else {
            let program = with_module(&path, settings, |module| Ok(compiler.compile(module)?))?;
            files::write(&output, program.bytes(), Kind::Executable)?;
            files::print_notes(program.notes());
        }
        Ok(ExitCode::SUCCESS)
    }

    fn output_path(&self, module: &Path) -> Result<PathBuf> {
        if let Some(output) = &self.output {
            return Ok(output.clone());
        }
        let is_object = self.emit == Some(Stage::Object);
        if self.emit.is_some() && !is_object {
            return Ok(files::STANDARD_STREAM.into());
        }
        match module.file_stem() {
            Some(stem) if stem != files::STANDARD_STREAM => {
                Ok(Path::new(stem).with_added_extension(if is_object { "o" } else { "" }))
            }
            _ => bail!("name the output with `-o`"),
        }
    }
}

fn write_object(input: &Path, output: &Path, compiler: &Compiler) -> Result<()> {
    let stem = match output.file_stem() {
        Some(stem) if !files::is_standard_stream(output) => stem.to_string_lossy(),
        _ => bail!("an object needs the name of a file, from which its header and its functions get theirs"),
    };
    let header = output.with_extension("h");
    ensure!(header != output, "{} would be the header too: name another output with `-o`", header.display());
    ensure!(
        !files::is_same_file(input, &header),
        "{} is the input: name another output with `-o`",
        header.display()
    );
    let object =
        with_module(input, &compiler.settings, |module| Ok(compiler.compile_object(module, &stem)?))?;
    files::print_notes(object.notes());
    files::write(output, object.bytes(), Kind::Data)?;
    files::write(&header, object.header().as_bytes(), Kind::Data)
}

fn listing(stage: Stage, module: &[u8], Compiler { options, settings }: &Compiler) -> Result<Vec<u8>> {
    let mut text = vec![];
    match stage {
        Stage::Ir => write!(text, "{}", native::optimized(module, options, settings)?)?,
        Stage::Mir => text = native::machine_ir(module, options, settings)?.into(),
        Stage::Asm => codegen::disassemble(&native::image(module, options, settings)?, &mut text)?,
        Stage::Object => unreachable!("an object is no listing"),
    }
    Ok(text)
}
