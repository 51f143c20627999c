//! Making an executable a training one, which adds its counts to a profile.

use std::ffi::{CString, OsString};
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::path::{self, Path};

use anyhow::{Context, Result, ensure};

use crate::ir::Program;
use crate::load::elf::Training;
use crate::profile::{self, Counters};

/// Makes `program`, which has just been decoded from `module`, count for the profile at `path`.
///
/// The path is settled now, so that runs from any working directory add to one file. A link is followed, since each
/// run replaces the file.
pub fn prepare(program: &mut Program, module: &[u8], path: &Path) -> Result<Training> {
    let context = || format!("cannot have a profile at {}", path.display());
    let path = fs::canonicalize(path).or_else(|_| path::absolute(path)).with_context(context)?;
    ensure!(!path.is_dir(), "{}: it is a directory", context());
    let mut draft_name = OsString::from(".");
    draft_name.push(path.file_name().with_context(context)?);
    draft_name.push(".wasmelt-draft");
    let draft_path = path.with_file_name(draft_name);

    let Counters { digest, headers } = profile::instrument(program, module)?;
    Ok(Training {
        path: CString::new(path.into_os_string().into_vec()).with_context(context)?,
        draft_path: CString::new(draft_path.into_os_string().into_vec()).with_context(context)?,
        digest,
        headers,
    })
}
