//! Comparing a WASI program under wasmtime with its executable: output, ending and files.

mod component;
mod reference;
mod threads;
mod tree;

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitStatus, Output, Stdio};
use std::{env, fmt, thread};

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::driver::native::{self, Directory, Grants, Options};
use crate::runtime::abi::Trap;
use crate::settings::Settings;
use crate::support::output::{self, Kind};

/// How much of a line that differs is shown.
const EXCERPT_BYTES: usize = 100;

/// One run of a program, as both sides are to make it.
pub struct Invocation<'a> {
    pub module: &'a [u8],
    /// The program's name comes first.
    pub arguments: &'a [String],
    pub input: &'a [u8],
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Ending {
    Exit(i32),
    Trap(Trap),
    /// A trap that is not one of core WebAssembly's. Its wording is each engine's own.
    Refused,
    Killed(ExitStatus),
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Ending::Exit(code) => write!(f, "exit code {code}"),
            Ending::Trap(trap) => write!(f, "the trap \"{}\"", trap.message()),
            Ending::Refused => f.write_str("a trap of the canonical ABI or of the host"),
            Ending::Killed(status) => status.fmt(f),
        }
    }
}

struct Run {
    stdout: Vec<u8>,
    /// What the program itself wrote there, without the report of a trap.
    stderr: Vec<u8>,
    ending: Ending,
}

/// Runs the program both ways, each on its own copies of the granted directories, and describes each way in
/// which the runs differ.
pub fn compare(invocation: &Invocation, grants: &Grants, settings: &Settings) -> Result<Vec<String>> {
    let scratch = TempDir::with_prefix("wasmelt-").context("cannot make a scratch directory")?;
    let theirs = copy_grants(grants, scratch.path(), "wasmtime")?;
    let ours = copy_grants(grants, scratch.path(), "wasmelt")?;

    let options = Options { grants: ours, ..Options::default() };
    let program = scratch.path().join("program");
    output::write(&program, &native::build(invocation.module, &options, settings)?.bytes, Kind::Executable)?;
    let expected = reference::run(invocation, &theirs).context("wasmtime cannot run it")?;
    let found = execute(&program, invocation)?;

    let mut differences = vec![];
    if expected.ending != found.ending {
        differences.push(contrast("the ending", expected.ending, found.ending));
    }
    differences.extend(contrast_bytes("standard output", &expected.stdout, &found.stdout));
    differences.extend(contrast_bytes("standard error", &expected.stderr, &found.stderr));
    for (theirs, ours) in theirs.directories.iter().zip(&options.grants.directories) {
        differences.extend(contrast_trees(theirs, ours)?);
    }
    Ok(differences)
}

/// The same grants, but of new copies of the directories, and with the value of each variable filled in.
fn copy_grants(grants: &Grants, scratch: &Path, side: &str) -> Result<Grants> {
    let mut directories = vec![];
    for (index, Directory { host, guest, .. }) in grants.directories.iter().enumerate() {
        let copy = scratch.join(format!("{side}-{index}"));
        tree::copy(host, &copy, scratch).with_context(|| format!("cannot copy {}", host.display()))?;
        directories.push(Directory { host: copy, guest: guest.clone(), ..Directory::default() });
    }
    let variables = grants.variables.iter().filter_map(with_value).collect();
    Ok(Grants { directories, variables, sealed: true, ..Grants::default() })
}

/// `variable` as `NAME=VALUE`. A bare name takes its value from our environment, if it has one there.
fn with_value(variable: &OsString) -> Option<OsString> {
    if variable.as_encoded_bytes().contains(&b'=') {
        return Some(variable.clone());
    }
    Some([variable.clone(), env::var_os(variable)?].join("=".as_ref()))
}

fn execute(program: &Path, invocation: &Invocation) -> Result<Run> {
    let (name, arguments) = invocation.arguments.split_first().expect("a program has a name");
    let mut command = Command::new(program);
    command.arg0(name).args(arguments);
    let output = run_with_input(&mut command, invocation.input).context("cannot run the executable")?;

    let mut stderr = output.stderr.clone();
    let ending = if let Some((report_start, trap)) = native::reported_trap(name, &output) {
        stderr.truncate(report_start);
        Ending::Trap(trap)
    } else if let Some((report_start, _)) = native::reported_reason(name, &output) {
        stderr.truncate(report_start);
        Ending::Refused
    } else if let Some(code) = output.status.code() {
        Ending::Exit(code)
    } else {
        Ending::Killed(output.status)
    };
    Ok(Run { stdout: output.stdout, stderr, ending })
}

/// The input goes through a pipe, since that is what wasmtime's looks like. A file would have a size.
fn run_with_input(command: &mut Command, input: &[u8]) -> io::Result<Output> {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let mut pipe = child.stdin.take().expect("it was asked for");
    thread::scope(|scope| {
        // The write fails only if the program ends without reading everything, which it may.
        thread::Builder::new().spawn_scoped(scope, move || pipe.write_all(input))?;
        child.wait_with_output()
    })
}

fn contrast(what: &str, expected: impl fmt::Display, found: impl fmt::Display) -> String {
    format!("{what} differs\n    wasmtime: {expected}\n    wasmelt:  {found}")
}

/// Shows the first place where two texts differ, if they do.
fn contrast_bytes(what: &str, expected: &[u8], found: &[u8]) -> Option<String> {
    if expected == found {
        return None;
    }
    let common = &expected[..expected.iter().zip(found).take_while(|(a, b)| a == b).count()];
    let line_start = common.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1);
    let start = line_start.max(common.len().saturating_sub(EXCERPT_BYTES / 2));
    let excerpt = |bytes: &[u8]| {
        let line = bytes[start..].split_inclusive(|&byte| byte == b'\n').next().unwrap_or_default();
        format!("\"{}\"", line[..line.len().min(EXCERPT_BYTES)].escape_ascii())
    };
    let line = 1 + common.iter().filter(|&&byte| byte == b'\n').count();
    Some(contrast(&format!("line {line} of {what}"), excerpt(expected), excerpt(found)))
}

fn contrast_trees(theirs: &Directory, ours: &Directory) -> Result<Vec<String>> {
    let mut differences = vec![];
    for path in tree::paths(&theirs.host)?.union(&tree::paths(&ours.host)?) {
        let name = Path::new(&theirs.guest).join(path).display().to_string();
        match (tree::read(&theirs.host.join(path))?, tree::read(&ours.host.join(path))?) {
            (tree::Entry::File(expected), tree::Entry::File(found)) => {
                differences.extend(contrast_bytes(&name, &expected, &found));
            }
            (expected, found) if expected != found => differences.push(contrast(&name, expected, found)),
            _ => {}
        }
    }
    Ok(differences)
}
