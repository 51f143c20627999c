//! Telling the user why a path did not work, where the module's own message cannot.

use core::fmt;

use rustix::fs::{self, AtFlags, CWD, FileType};

use super::console::{lossy, report};
use super::process::Process;
use crate::runtime::wasi::lexical::{is_absolute, parent};
use crate::runtime::wasi::{CString, Denial, HAS_PATHS, Invocation, List};

/// Says why a call has failed, if that was for a path which was given in both spellings.
pub fn after_call(process: &Process) {
    if HAS_PATHS
        && let Some(machine) = &process.files.machine
        && let Some(path) = machine.take_ambiguous()
    {
        let (name, path) = (lossy(process.invocation.name()), lossy(path));
        report(format_args!(
            "{name}: both `./{path}` and `/{path}` were given, and the program's C library makes one path of \
             the two; spell the first `$PWD/{path}`"
        ));
    }
}

/// Says how to grant the latest path that the module lacked a grant for, if there was one, and the network if it
/// lacked that.
///
/// Only now, when the module can learn nothing from it, is anything outside the sandbox looked at.
pub fn after_failure(process: &Process) {
    let invocation = &process.invocation;
    #[cfg(feature = "components")]
    if process.files.denials.is_kept && crate::runtime::wasi::preview2::network_was_denied() {
        let name = lossy(invocation.name());
        report(format_args!("{name}: hint: the network is not granted; give wasmelt `--net`"));
    }
    process.files.denials.offer(|denial, path| {
        let mut from_root = List::<u8, 0>::new();
        if from_root.push(b'/').is_err() || from_root.extend(path).is_err() {
            return false;
        }
        let meant = if let Some(argument) = argument_for(invocation, path) {
            argument
        } else if file_type(path).is_some() {
            // The module has made it since.
            if denial == Denial::NotInRoot {
                return false;
            }
            path
        } else if file_type(&from_root).is_some() {
            &from_root
        } else if denial == Denial::Outside {
            path
        } else {
            return false;
        };
        say_how_to_grant(invocation, meant);
        true
    });
}

/// The argument that the module's library has made `path` of, by dropping a leading `/` or `../`.
fn argument_for(invocation: &Invocation, path: &[u8]) -> Option<&'static [u8]> {
    for argument in invocation.arguments().skip(1) {
        if let Some(dropped @ [.., b'/']) = argument.strip_suffix(path)
            && dropped.iter().all(|byte| b"./".contains(byte))
            && (is_absolute(dropped) || dropped.starts_with(b"../"))
        {
            return Some(argument);
        }
    }
    None
}

fn file_type(path: &[u8]) -> Option<FileType> {
    let stat = fs::statat(CWD, CString::new(path).ok()?.as_c_str(), AtFlags::empty()).ok()?;
    Some(FileType::from_raw_mode(stat.st_mode))
}

fn say_how_to_grant(invocation: &Invocation, path: &[u8]) {
    let directory = lossy(if file_type(path) == Some(FileType::Directory) { path } else { parent(path) });
    let by_variable = fmt::from_fn(|f| {
        if invocation.is_sealed() { Ok(()) } else { write!(f, "set `WASMELT_DIRS={directory}`, or ") }
    });
    report(format_args!(
        "{}: hint: `{}` is not granted; {by_variable}give wasmelt `--dir {directory}` or `--no-sandbox`",
        lossy(invocation.name()),
        lossy(path)
    ));
}
