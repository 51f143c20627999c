//! `wasmelt run`: compiles a module and becomes that program, so it behaves as `compile`'s does.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result};
use clap::Args;

use super::exec::{exec_bytes, exec_file};
use super::executable::ExecutableFlags;
use super::profile::ProfileFlags;
use super::settings::SettingsFlags;
use super::{files, input, meter};
use crate::api::Compiler;
use crate::decode::{self, MAX_MODULE_LEN};
use crate::driver::cache::{Cache, Recipe, digest};
use crate::driver::native::{self, Built, Options, Tree};

/// Compile a WASI module or component, and run it
#[derive(Args)]
#[command(after_help = "\
Examples:
  wasmelt run --dir . app.wasm input.txt
  wasmelt run --no-sandbox app.wasm /etc/hosts ../notes.txt
  wasmelt run --invoke gcd math.wat 12 18")]
pub struct Run {
    #[command(flatten)]
    executable: ExecutableFlags,

    /// Compile even if the result is in the cache, and do not keep it there
    #[arg(long)]
    no_cache: bool,

    #[command(flatten)]
    profile: ProfileFlags,

    #[command(flatten)]
    settings: SettingsFlags,

    /// The module, as .wasm or .wat, or - for standard input. All that follows it goes to the program
    #[arg(value_names = ["MODULE", "ARGS"], required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

enum Program {
    Cached(File),
    Compiled(Built),
}

impl Run {
    pub fn run(self) -> Result<ExitCode> {
        let (name, arguments) = self.command.split_first().expect("the module is required");
        let path = Path::new(name);
        let mut compiler = self.executable.compiler(self.profile.add_to(self.settings.into())?);
        if let Some(path) = &mut compiler.options.profile_output {
            // The cache must tell the same name in two working directories apart.
            *path = std::path::absolute(&*path).context("cannot have a profile at that path")?;
        }
        place_grants_beside(path, &mut compiler.options);
        // Whoever asks for a dump wants the passes to run.
        let use_cache = !self.no_cache && compiler.settings.dump_after.is_empty();

        let Err(error) = match meter::during(&compiler.settings, |_| obtain(path, &compiler, use_cache))? {
            Program::Cached(file) => exec_file(file, name, arguments),
            Program::Compiled(built) => {
                files::print_notes(&built.notes);
                exec_bytes(&built.bytes, name, arguments)
            }
        };
        Err(error).with_context(|| format!("cannot start {}", path.display()))
    }
}

/// The executable has no folder of its own, so the module's stands for it.
fn place_grants_beside(module: &Path, options: &mut Options) {
    for directory in &mut options.grants.directories {
        if directory.beside_executable {
            directory.host = folder_of(module).join(&directory.host);
            directory.beside_executable = false;
        }
    }
}

/// For a module that comes through a pipe, that is the working directory.
fn folder_of(module: &Path) -> PathBuf {
    match fs::canonicalize(module) {
        Ok(file) if !files::is_standard_stream(module) => file.with_file_name(""),
        _ => ".".into(),
    }
}

fn obtain(path: &Path, compiler: &Compiler, use_cache: bool) -> Result<Program> {
    let Compiler { options, settings } = compiler;
    let start = Instant::now();
    settings.progress.begin("reading", 1);
    let embedded = native::read_embedded(options)?;
    let cache = if use_cache { open_cache(compiler, &embedded).ok() } else { None };
    let Some((cache, recipe)) = cache else {
        return Ok(Program::Compiled(compile(path, input::read(path)?, compiler, &embedded)?));
    };
    let look_up = |module| {
        let entry = cache.get(recipe.key(module)).ok()?;
        settings.log("cache", start, || "found".into());
        Some(Program::Cached(entry))
    };

    if let Some(program) = digest_of_regular_file(path).ok().and_then(look_up) {
        return Ok(program);
    }
    // The file may have changed since, so the key is that of the very bytes which are compiled.
    let source = input::read(path)?;
    let module = digest::of_bytes(&source);
    if let Some(program) = look_up(module) {
        return Ok(program);
    }
    let program = compile(path, source, compiler, &embedded)?;
    let start = Instant::now();
    if let Err(error) = cache.put(recipe.key(module), &program.bytes) {
        settings.log("cache", start, || format!("not stored: {error}"));
    }
    Ok(Program::Compiled(program))
}

fn open_cache(compiler: &Compiler, embedded: &Tree) -> io::Result<(Cache, Recipe)> {
    Ok((Cache::open()?, Recipe::for_executable(&compiler.options, &compiler.settings, embedded)?))
}

/// Fails for anything that cannot be read twice.
fn digest_of_regular_file(path: &Path) -> io::Result<blake3::Hash> {
    let metadata = fs::metadata(path)?;
    if files::is_standard_stream(path) || !metadata.is_file() || metadata.len() > MAX_MODULE_LEN {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    digest::of_file(&File::open(path)?, metadata.len())
}

fn compile(path: &Path, source: Vec<u8>, compiler: &Compiler, embedded: &Tree) -> Result<Built> {
    let build =
        |module: Vec<u8>| native::build_with(&module, embedded, &compiler.options, &compiler.settings);
    decode::text::to_binary(path, source).and_then(build).context(files::input_name(path))
}
