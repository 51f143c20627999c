//! Puts programs in the cache: downloads or builds each module, and lays its inputs beside it.
//!
//! A program counts as prepared when its folder has a stamp of everything that went into it. The stamp is
//! removed first and written last, so work that was interrupted or has gone out of date is done again.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;

use anyhow::{Context, Result, ensure};
use fs_err as fs;
use wast::Wat;
use wast::parser::{self, ParseBuffer};

use crate::manifest::{CBuild, Module, Program};
use crate::{cache, digest, process};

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

pub fn all(programs: &[Program]) -> Result<()> {
    let _lock = cache::lock()?;
    for program in programs {
        refresh(program).with_context(|| format!("cannot prepare {}", program.name))?;
    }
    Ok(())
}

fn refresh(program: &Program) -> Result<()> {
    let (stamp, recipe) = (program.home().join(".stamp"), recipe_digest(program)?);
    if fs::read_to_string(&stamp).is_ok_and(|stamped| stamped == recipe) {
        return Ok(());
    }
    eprintln!("preparing {}", program.name);
    cache::discard(&stamp)?;
    fs::create_dir_all(program.home())?;
    match &program.module {
        Module::C(build) => build_c(program, build)?,
        Module::Wat(name) => {
            let text = fs::read_to_string(program.own_files().join(name))?;
            fs::write(program.wasm(), parser::parse::<Wat>(&ParseBuffer::new(&text)?)?.encode()?)?;
        }
        Module::Published { package, path, sha256 } => {
            let module = package.fetch()?.join(path);
            ensure!(digest::of_file(&module)? == *sha256, "{} is not the pinned module", module.display());
            fs::copy(module, program.wasm())?;
        }
    }
    lay_inputs(program)?;
    Ok(fs::write(stamp, recipe)?)
}

/// Sums up all that decides what is in the program's folder.
fn recipe_digest(program: &Program) -> Result<String> {
    let Program { module, inputs, generated, data, .. } = program;
    let mut recipe = format!("{:?}", (module, inputs, generated, data, C_FLAGS, NATIVE_FLAGS, WASM_FLAGS));
    for file in files_matching(&program.own_files(), "*")? {
        recipe += &digest::of_file(&file)?;
    }
    Ok(digest::of_stream(recipe.as_bytes())?)
}

fn build_c(program: &Program, build: &CBuild) -> Result<()> {
    process::run(Command::new(CLANG).arg("--version")).with_context(|| {
        format!("it is built from C; on Debian, run `apt-get install {}`", CLANG_PACKAGES.trim())
    })?;
    let own_files = program.own_files();
    let mut sources: Vec<PathBuf> = build.driver.iter().map(|name| own_files.join(name)).collect();
    let mut includes = vec![own_files];
    if let Some(library) = &build.library {
        let root = library.package.fetch()?;
        for pattern in &library.sources {
            sources.extend(files_matching(&root, pattern)?);
        }
        includes.push(root.join(&library.include));
    }
    let clang = |output: PathBuf| {
        let mut command = Command::new(CLANG);
        command.args(C_FLAGS).args(&build.flags).args(&sources).arg("-o").arg(output);
        for folder in &includes {
            command.arg("-I").arg(folder);
        }
        command
    };
    thread::scope(|scope| {
        let native = scope.spawn(|| process::run(clang(program.native()).args(NATIVE_FLAGS)));
        // clang runs any wasm-opt on PATH, which would make the module depend on the machine. In this
        // version, `--no-wasm-opt` skips the linker too.
        process::run(clang(program.wasm()).args(WASM_FLAGS).args(&build.wasm_flags).env("PATH", ""))?;
        native.join().expect("the native build does not panic").map(drop)
    })
}

fn lay_inputs(program: &Program) -> Result<()> {
    let (own_files, home) = (program.own_files(), program.home());
    for name in &program.inputs {
        fs::copy(own_files.join(name), home.join(name))?;
    }
    for (name, script) in &program.generated {
        fs::write(home.join(name), process::run(Command::new("python3").arg(own_files.join(script)))?)?;
    }
    for (path, member) in &program.data {
        copy_tree(&member.package.fetch()?.join(&member.path), &home.join(path))?;
    }
    Ok(())
}

fn copy_tree(source: &Path, target: &Path) -> Result<()> {
    if source.is_dir() {
        for entry in fs::read_dir(source)? {
            let entry = entry?;
            copy_tree(&entry.path(), &target.join(entry.file_name()))?;
        }
    } else {
        fs::create_dir_all(target.parent().expect("a file is in a folder"))?;
        fs::copy(source, target)?;
    }
    Ok(())
}

/// Returns the files under `root` that match a glob pattern, in alphabetical order.
fn files_matching(root: &Path, pattern: &str) -> Result<Vec<PathBuf>> {
    let full_pattern = format!("{}/{pattern}", glob::Pattern::escape(&root.to_string_lossy()));
    let mut files: Vec<PathBuf> = glob::glob(&full_pattern)?.collect::<Result<_, _>>()?;
    files.retain(|path| path.is_file());
    ensure!(!files.is_empty(), "nothing in {} matches {pattern}", root.display());
    Ok(files)
}
