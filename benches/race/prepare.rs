//! Puts programs in the cache: downloads or builds each module, and lays its inputs beside it.
//!
//! A program counts as prepared when its folder has a stamp of everything that went into it. The stamp is
//! removed first and written last, so work that was interrupted or has gone out of date is done again.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::slice;

use anyhow::{Context, Result, ensure};
use fs_err as fs;
use wast::Wat;
use wast::parser::{self, ParseBuffer};

use crate::cache::Transfer;
use crate::manifest::{CBuild, Library, Module, Program};
use crate::{cache, components, dart, digest, itself, kotlin, manifest, process, wasi_libc};

const CLANG: &str = "/usr/bin/clang-19";
const CLANG_PACKAGES: &str = include_str!("../corpus/debian-packages.txt");
const C_FLAGS: &[&str] = &["-O2", "-w", "-DNDEBUG"];
const NATIVE_FLAGS: &[&str] = &["-march=x86-64-v3", "-ffp-contract=off", "-lm"];
const WASM_FLAGS: &[&str] = &[
    "--target=wasm32-wasi",
    "--sysroot=/usr",
    "-fuse-ld=/usr/bin/wasm-ld-19",
    "-Wl,-z,stack-size=1048576,--strip-debug",
    // The features that current toolchains switch on by default.
    "-mbulk-memory",
    "-mnontrapping-fptoint",
];

/// What a module with threads needs besides. Its target and its `--sysroot` replace those above.
const THREADS_FLAGS: &[&str] =
    &["-Wl,--shared-memory,--import-memory,--export-memory,--max-memory=1073741824"];

/// Prepares each program's module and inputs.
pub fn modules(programs: &[Program]) -> Result<()> {
    for program in programs {
        if let Module::Itself(job) = &program.module {
            modules(&manifest::select(slice::from_ref(&job.subject), false)?)?;
        }
        refresh(program, "module", || {
            make_module(program)?;
            lay_inputs(program)
        })?;
    }
    Ok(())
}

/// Builds for the host each program that is built from C.
pub fn natives(programs: &[Program]) -> Result<()> {
    for program in programs {
        if let Module::C(build) = &program.module {
            refresh(program, "native", || build_native(program, build))?;
        }
    }
    Ok(())
}

/// Calls `make`, unless the stamp of this `part` of the program is up to date.
fn refresh(program: &Program, part: &str, make: impl FnOnce() -> Result<()>) -> Result<()> {
    let stamp = program.home().join(format!(".{part}.stamp"));
    let recipe = recipe_digest(program)?;
    let is_fresh = || fs::read_to_string(&stamp).is_ok_and(|stamped| stamped == recipe);
    if is_fresh() {
        return Ok(());
    }
    let _lock = cache::lock()?;
    // Whoever held the lock may have done the work.
    if is_fresh() {
        return Ok(());
    }
    eprintln!("preparing {} ({part})", program.name);
    cache::discard(&stamp)?;
    fs::create_dir_all(program.home())?;
    make().with_context(|| format!("cannot prepare {}", program.name))?;
    Ok(fs::write(stamp, recipe)?)
}

/// Sums up all that decides what is in the program's folder.
fn recipe_digest(program: &Program) -> Result<String> {
    let Program { module, inputs, generated, data, .. } = program;
    let mut recipe = format!("{:?}", (module, inputs, generated, data, C_FLAGS, NATIVE_FLAGS, WASM_FLAGS));
    if program.spawns_threads {
        recipe += &format!("{:?}", (THREADS_FLAGS, wasi_libc::VERSION));
    }
    match module {
        Module::Kotlin(_) => recipe += &format!("{:?}", kotlin::LINK_FLAGS),
        Module::Dart(_) => recipe += &format!("{:?}", (dart::HOST, dart::BODIES)),
        Module::Itself(job) => {
            recipe += &format!("{:?}", (&program.args, wasi_libc::VERSION, digest::of_file(&job.input())?))
        }
        Module::C(_) | Module::Component(_) | Module::Wat(_) | Module::Published { .. } => {}
    }
    for file in own_sources(program)? {
        recipe += &digest::of_file(&file)?;
    }
    Ok(digest::of_stream(recipe.as_bytes())?)
}

/// The files in the checkout that go into the program.
fn own_sources(program: &Program) -> Result<Vec<PathBuf>> {
    let Module::Itself(_) = program.module else { return files_matching(&program.own_files(), "**/*") };
    let mut files = vec![];
    for pattern in itself::SOURCES {
        files.extend(files_matching(Path::new(itself::CHECKOUT), pattern)?);
    }
    Ok(files)
}

fn make_module(program: &Program) -> Result<()> {
    match &program.module {
        Module::C(build) => {
            let mut command = clang(program, build, &program.wasm())?;
            command.args(WASM_FLAGS).args(&build.wasm_flags);
            if program.spawns_threads {
                link_with_threads(&mut command)?;
            }
            // clang runs any wasm-opt on PATH, which would make the module depend on the machine. In this
            // version, `--no-wasm-opt` skips the linker too.
            process::run(command.env("PATH", ""))?;
        }
        Module::Kotlin(source) => kotlin::build(program, source)?,
        Module::Dart(source) => dart::build(program, source)?,
        Module::Component(build) => components::build(program, build)?,
        Module::Itself(job) => itself::build(program, job)?,
        Module::Wat(name) => {
            let text = fs::read_to_string(program.own_files().join(name))?;
            fs::write(program.wasm(), assemble(&text)?)?;
        }
        Module::Published { package, path, sha256 } => {
            let module = package.fetch()?.join(path);
            ensure!(digest::of_file(&module)? == *sha256, "{} is not the pinned module", module.display());
            fs::copy(module, program.wasm())?;
        }
    }
    Ok(())
}

fn link_with_threads(clang: &mut Command) -> Result<()> {
    clang.arg(format!("--target={}", wasi_libc::THREADS_TARGET)).args(THREADS_FLAGS);
    clang.arg("--sysroot").arg(wasi_libc::sysroot_with_threads(CLANG)?);
    // Debian has the compiler's own library only for the target without threads, which serves.
    let builtins = process::run(Command::new(CLANG).args(WASM_FLAGS).arg("-print-libgcc-file-name"))?;
    clang.args(["-nodefaultlibs", "-lc", String::from_utf8(builtins)?.trim_end()]);
    Ok(())
}

pub fn assemble(text: &str) -> Result<Vec<u8>> {
    Ok(parser::parse::<Wat>(&ParseBuffer::new(text)?)?.encode()?)
}

fn build_native(program: &Program, build: &CBuild) -> Result<()> {
    process::run(&mut native_clang(program, build, &program.native())?)?;
    Ok(())
}

/// The command that builds the program for the host.
pub fn native_clang(program: &Program, build: &CBuild, output: &Path) -> Result<Command> {
    let mut command = clang(program, build, output)?;
    command.args(NATIVE_FLAGS);
    Ok(command)
}

/// The command that builds the program, less the flags of the target.
fn clang(program: &Program, build: &CBuild, output: &Path) -> Result<Command> {
    process::run(Command::new(CLANG).arg("--version")).with_context(|| {
        format!("it is built from C; on Debian, run `apt-get install {}`", CLANG_PACKAGES.trim())
    })?;
    let own_files = program.own_files();
    let mut command = Command::new(CLANG);
    command.args(C_FLAGS).args(&build.flags).arg("-o").arg(output).arg("-I").arg(&own_files);
    for name in &build.driver {
        command.arg(own_files.join(name));
    }
    if let Some(library) = &build.library {
        let root = library.package.fetch()?;
        command.args(library_sources(library, &root)?);
        for folder in &library.includes {
            command.arg("-I").arg(root.join(folder));
        }
    }
    Ok(command)
}

fn library_sources(library: &Library, root: &Path) -> Result<Vec<PathBuf>> {
    let mut sources = vec![];
    for pattern in &library.sources {
        sources.extend(files_matching(root, pattern)?);
    }
    for pattern in &library.except {
        let unwanted = glob::Pattern::new(&under(root, pattern))?;
        sources.retain(|source| !unwanted.matches_path(source));
    }
    Ok(sources)
}

fn lay_inputs(program: &Program) -> Result<()> {
    let (own_files, home) = (program.own_files(), program.home());
    for name in &program.inputs {
        fs::copy(own_files.join(name), home.join(name))?;
    }
    for (path, member) in &program.data {
        cache::copy_tree(&member.package.fetch()?.join(&member.path), &home.join(path), Transfer::Copy)?;
    }
    for (name, script) in &program.generated {
        let mut python = Command::new("python3");
        fs::write(home.join(name), process::run(python.arg(own_files.join(script)).current_dir(&home))?)?;
    }
    Ok(())
}

/// Returns the files under `root` that match a glob pattern, in alphabetical order.
fn files_matching(root: &Path, pattern: &str) -> Result<Vec<PathBuf>> {
    let mut files: Vec<PathBuf> = glob::glob(&under(root, pattern))?.collect::<Result<_, _>>()?;
    files.retain(|path| path.is_file());
    ensure!(!files.is_empty(), "nothing in {} matches {pattern}", root.display());
    Ok(files)
}

/// Anchors a glob pattern at a folder.
fn under(root: &Path, pattern: &str) -> String {
    format!("{}/{pattern}", glob::Pattern::escape(&root.to_string_lossy()))
}
