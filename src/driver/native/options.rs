//! What the user decides about an executable, and the checks on those choices.

use std::ffi::{OsStr, OsString};
use std::ops::RangeInclusive;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use anyhow::{Result, ensure};

use crate::load::elf::{Directory, Grants};
use crate::runtime::abi::HOST_STACK;

/// The sizes that a stack may have. The least leaves the module as much as the runtime keeps for itself.
const STACK_SIZES: RangeInclusive<u64> = 2 * HOST_STACK as u64..=4 << 30;
pub const DEFAULT_STACK_SIZE: u64 = 8 << 20;

#[derive(Clone, Debug)]
pub struct Options {
    pub grants: Grants,
    /// The export to call in place of `_start`.
    pub invoke: Option<String>,
    /// The size in bytes past which no memory grows, nor the garbage-collected heap.
    pub max_memory: Option<u64>,
    /// The size in bytes of the stack that holds the frames of calls.
    pub stack_size: u64,
    pub embeds: Vec<Embed>,
    /// Where the executable will be written, if that is known. It is not embedded in itself.
    pub output: Option<PathBuf>,
    /// What comes before the arguments that the program is started with.
    pub arguments: Vec<OsString>,
    /// Whether the module may import functions that WASI lacks, each of which traps.
    pub trap_unknown_imports: bool,
    /// Whether to ignore the module's DWARF.
    pub strip_debug: bool,
    /// The profile that each run adds its counts to, if the executable is for training.
    pub profile_output: Option<PathBuf>,
    /// For tests: whether a module that spawns no thread gets the code and the runtime of one that does.
    pub as_if_threaded: bool,
}

/// The file or folder that is at `host` now. The module knows it as `guest`.
#[derive(Clone, Debug)]
pub struct Embed {
    pub host: PathBuf,
    pub guest: PathBuf,
}

impl Default for Options {
    fn default() -> Self {
        Options {
            grants: Grants::default(),
            invoke: None,
            max_memory: None,
            stack_size: DEFAULT_STACK_SIZE,
            embeds: vec![],
            output: None,
            arguments: vec![],
            trap_unknown_imports: false,
            strip_debug: false,
            profile_output: None,
            as_if_threaded: false,
        }
    }
}

impl Options {
    /// Checks that no option is set that means something only to an executable.
    pub fn check_for_object(&self) -> Result<()> {
        let Grants { directories, variables, sealed, unconfined, network } = &self.grants;
        let grants = !directories.is_empty() || !variables.is_empty() || *sealed || *unconfined || *network;
        ensure!(
            !grants && self.arguments.is_empty(),
            "an object has no grants or arguments compiled in: its host gives them to each instance"
        );
        ensure!(
            self.profile_output.is_none(),
            "only an executable can be trained, but an object can use its profile"
        );
        ensure!(self.embeds.is_empty(), "an object cannot have embedded files");
        ensure!(
            self.invoke.is_none(),
            "an object has no one function to invoke: its host can call each export"
        );
        check_stack_size(self.stack_size)
    }

    pub(super) fn check(&self) -> Result<()> {
        check_stack_size(self.stack_size)?;
        for variable in &self.grants.variables {
            check_variable(variable)?;
        }
        for argument in &self.arguments {
            ensure!(!argument.as_bytes().contains(&0), "an argument holds a zero byte");
        }
        for directory in &self.grants.directories {
            check_directory(directory)?;
            if self.grants.unconfined {
                check_without_sandbox(directory)?;
            }
        }
        Ok(())
    }
}

pub fn check_directory(directory: &Directory) -> Result<()> {
    ensure!(!directory.host.as_os_str().as_bytes().contains(&0), "a directory's path holds a zero byte");
    let is_misplaced = directory.beside_executable && directory.host.is_absolute();
    ensure!(!is_misplaced, "a path from the executable's folder cannot be absolute");
    Ok(())
}

/// Without a sandbox `.` and `/` are the machine's own, so a grant of that name can only say so again.
fn check_without_sandbox(directory: &Directory) -> Result<()> {
    let guest = Path::new(&directory.guest);
    let is_top = guest.components().all(|name| matches!(name, Component::RootDir | Component::CurDir));
    let changes_nothing = directory.host == guest && !directory.read_only && !directory.beside_executable;
    ensure!(
        !is_top || changes_nothing,
        "without a sandbox, no grant can take the place of `{}`",
        guest.display()
    );
    Ok(())
}

pub fn check_stack_size(bytes: u64) -> Result<()> {
    let (least, most) = (STACK_SIZES.start() >> 10, STACK_SIZES.end() >> 30);
    ensure!(STACK_SIZES.contains(&bytes), "a stack has from {least}K to {most}G");
    Ok(())
}

pub fn check_variable(variable: &OsStr) -> Result<()> {
    ensure!(!matches!(variable.as_bytes(), [] | [b'=', ..]), "the name of a variable is empty");
    ensure!(!variable.as_bytes().contains(&0), "a variable holds a zero byte");
    Ok(())
}
