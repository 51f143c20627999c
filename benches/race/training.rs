//! Profiles, for the engines that compile by one.
//!
//! A program is trained on its own workload, or on another. For that, `corpus/training` has a folder of its name, whose
//! files stand in for our own files of the same names. Nothing checks what it prints then.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use fs_err as fs;

use crate::compile::{Compilation, Tool};
use crate::contest::{self, Contestant};
use crate::manifest::{CBuild, CORPUS, Program};
use crate::workload::{Runner, Workload};
use crate::{cache, prepare, process};

const LLVM_PROFDATA: &str = "/usr/bin/llvm-profdata-19";

/// What a program is trained on.
#[derive(Clone, Copy, PartialEq)]
pub enum Input {
    /// The workload that is then timed.
    Same,
    Other,
}

impl Input {
    pub fn exists_for(self, program: &Program) -> bool {
        self == Input::Same || other_files(program).exists()
    }
}

fn other_files(program: &Program) -> PathBuf {
    Path::new(CORPUS).join("training").join(&program.name)
}

/// Writes a new `profile`. `compiler` is a `wasmelt compile` without a profile.
pub fn train_wasmelt(mut compiler: Tool, program: &Program, input: Input, profile: &Path) -> Result<()> {
    let executable = profile.with_extension("training");
    // The counts are the same at every level.
    compiler.args.extend(["-O1".into(), format!("--profile-generate={}", profile.display())]);
    Compilation::new(compiler, &program.wasm(), &executable)?.make(true)?;
    cache::discard(profile)?;
    run(program, executable, input)
}

/// Builds the program for the host as `output`, with clang's own profile.
pub fn build_native(program: &Program, build: &CBuild, input: Input, output: &Path) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let [executable, counts, profile] =
        ["training", "counts", "profile"].map(|name| scratch.path().join(name));
    let generate = format!("-fprofile-generate={}", counts.display());
    process::run(prepare::native_clang(program, build, &executable)?.arg(generate))?;
    run(program, executable, input)?;
    process::run(Command::new(LLVM_PROFDATA).arg("merge").arg(counts).arg("-o").arg(&profile))?;

    fs::create_dir_all(output.parent().expect("a file is in a folder"))?;
    let use_profile = format!("-fprofile-use={}", profile.display());
    process::run(prepare::native_clang(program, build, output)?.arg(use_profile))?;
    Ok(())
}

fn run(program: &Program, executable: PathBuf, input: Input) -> Result<()> {
    let mut workload = Workload::new(program, Runner::Executable { path: executable, huge_pages: true })?;
    match input {
        Input::Same => _ = contest::run_once(&mut workload)?,
        Input::Other => {
            replace_inputs(program, workload.folder())?;
            process::measure(workload.command()?)?.ensure_success()?;
        }
    }
    Ok(())
}

/// The files in `folder` may be links to the corpus's own, so each is removed and not overwritten.
fn replace_inputs(program: &Program, folder: &Path) -> Result<()> {
    let other = other_files(program);
    for name in program.inputs.iter().filter(|name| other.join(name).exists()) {
        cache::discard(&folder.join(name))?;
        fs::copy(other.join(name), folder.join(name))?;
    }
    for (name, script) in program.generated.iter().filter(|(_, script)| other.join(script).exists()) {
        cache::discard(&folder.join(name))?;
        fs::write(folder.join(name), process::run(Command::new("python3").arg(other.join(script)))?)?;
    }
    Ok(())
}
