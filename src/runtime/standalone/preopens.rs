//! The directories that the module starts with, which WASI calls preopens.
//!
//! WASI has no working directory, so each library finds a path's preopen in a way of its own:
//!
//! | Library | Takes | And passes |
//! |---|---|---|
//! | Zig's | the first | the path as it is |
//! | Go's | the first of the longest names that start the path, once it is joined to `$PWD` | the rest |
//! | wasi-libc | the last of the longest names that start the path, where `/`, `.` and `./` are empty | the rest |
//!
//! So a module without a sandbox gets `.`, `/` and `./`, in that order, and each library picks the one that
//! reads paths as it writes them.

use rustix::fd::OwnedFd;
use rustix::fs::{self, CWD, Mode, OFlags};
use rustix::io::{Errno, Result};
use rustix::termios;

use super::console::{describe, fail, lossy};
use super::whereabouts;
use crate::runtime::manifest::Embedded;
use crate::runtime::wasi::lexical::{climbs_out, is_absolute, is_top};
use crate::runtime::wasi::{
    CString, Denials, Descriptors, Files, Grant, HAS_PATHS, Invocation, Lookup, Machine, Node, Reach, Scope,
    Stream,
};

/// Opens the standard streams and all of these, and settles the module's `PWD`.
pub fn open(descriptors: &mut Descriptors, invocation: &mut Invocation) -> Result<Files> {
    descriptors.grant_streams()?;
    if invocation.is_confined() {
        open_confined(descriptors, invocation)
    } else {
        open_unconfined(descriptors, invocation)
    }
}

fn open_confined(descriptors: &mut Descriptors, invocation: &mut Invocation) -> Result<Files> {
    let embedded = Node::top(&invocation.manifest.embedded, Embedded::ROOT);
    let mut go_directory = None;
    if is_go(invocation)
        && invocation.directories().any(|grant| is_top(grant.guest) && !is_absolute(grant.guest))
    {
        let directory = confined_working_path(invocation)?;
        set_pwd(invocation, directory)?;
        go_directory = Some(directory);
    }
    let grants_root = open_grants(descriptors, invocation, embedded, go_directory)?;

    let denials = Denials::new(termios::isatty(Stream::Error.fd()));
    if !grants_root && (embedded.is_some() || denials.is_kept) {
        descriptors.grant_root(embedded)?;
    }
    Ok(Files { embedded, machine: None, denials })
}

/// The absolute path by which a confined Go program is to know `.`. That is `/`, as for wasi-libc, unless the
/// program is told another, or a grant needs room above it.
fn confined_working_path(invocation: &Invocation) -> Result<&'static [u8]> {
    if let Some(pwd) = invocation.variable(b"PWD")
        && is_absolute(pwd)
    {
        return Ok(pwd);
    }
    for Grant { guest, .. } in invocation.directories() {
        if climbs_out(guest) || is_top(guest) && is_absolute(guest) {
            return whereabouts::working_directory();
        }
    }
    Ok(b"/")
}

fn open_unconfined(descriptors: &mut Descriptors, invocation: &mut Invocation) -> Result<Files> {
    let working_path = unconfined_working_path(invocation)?;
    let embedded = Node::top(&invocation.manifest.embedded, Embedded::ROOT);
    let embedded_working = Node::top(&invocation.manifest.embedded, Embedded::WORKING);
    let scope = |reach| Scope { reach, read_only: false };

    descriptors.grant_directory(open_working()?, b".", scope(Reach::Anywhere), embedded_working)?;
    descriptors.grant_directory(open_somehow(b"/")?, b"/", scope(Reach::FromRoot), embedded)?;
    let go_directory = if is_go(invocation) { Some(working_path) } else { None };
    open_grants(descriptors, invocation, embedded_working, go_directory)?;
    descriptors.grant_directory(open_working()?, b"./", scope(Reach::FromEither), embedded_working)?;

    let machine = Machine::new(invocation, working_path)?;
    Ok(Files { embedded, machine: Some(machine), denials: Denials::new(false) })
}

/// The path of the working directory. A `PWD` that names another is put right, as a shell does. Go needs one
/// in any case, and with no link in it, since it resolves `..` by dropping a name.
fn unconfined_working_path(invocation: &mut Invocation) -> Result<&'static [u8]> {
    let pwd = invocation.variable(b"PWD");
    if let Some(pwd) = pwd
        && !is_go(invocation)
        && whereabouts::is_working_directory(pwd)
    {
        return Ok(pwd);
    }
    let path = whereabouts::working_directory()?;
    if pwd.is_some() || is_go(invocation) {
        set_pwd(invocation, path)?;
    }
    Ok(path)
}

/// Opens the granted directories, and returns whether one of them stands for the root.
///
/// A relative name starts from `embedded` among the embedded files. Go matches only absolute names, so for
/// Go it is joined to `go_directory`.
fn open_grants(
    descriptors: &mut Descriptors,
    invocation: &Invocation,
    embedded: Option<Node>,
    go_directory: Option<&[u8]>,
) -> Result<bool> {
    let mut grants_root = false;
    for grant in invocation.directories() {
        // Without a sandbox the module has these already, and Zig allows no name twice.
        if !invocation.is_confined() && is_top(grant.guest) {
            continue;
        }
        let Some(fd) = open_grant(invocation, grant)? else { continue };
        let name = match go_directory {
            Some(directory) if HAS_PATHS && !is_absolute(grant.guest) => {
                whereabouts::absolute(directory, grant.guest)?
            }
            _ => grant.guest,
        };
        let reach = if invocation.is_confined() { Reach::Beneath } else { Reach::Anywhere };
        let scope = Scope { reach, read_only: grant.read_only };
        descriptors.grant_directory(fd, name, scope, overlay(embedded, grant.guest))?;
        grants_root |= is_top(name);
    }
    Ok(grants_root)
}

/// Ends the process if the directory cannot be opened, unless it is optional and absent.
fn open_grant(invocation: &Invocation, grant: Grant) -> Result<Option<OwnedFd>> {
    let mut host = grant.host;
    if HAS_PATHS && grant.beside_executable {
        host = whereabouts::beside_executable(host)?;
    }
    match open_directory(host, OFlags::RDONLY) {
        Ok(fd) => Ok(Some(fd)),
        Err(Errno::NOENT | Errno::NOTDIR) if grant.optional => Ok(None),
        Err(error) => fail(invocation, format_args!("cannot open `{}`: {}", lossy(host), describe(error))),
    }
}

/// The embedded directory at `path`, if there is one.
fn overlay(start: Option<Node>, path: &[u8]) -> Option<Node> {
    if !HAS_PATHS {
        return None;
    }
    match start?.lookup(path) {
        Lookup::Found(node) if !node.is_file() => Some(node),
        _ => None,
    }
}

/// A native program starts even in a directory that it may not search.
fn open_working() -> Result<OwnedFd> {
    open_somehow(b".").or_else(|_| open_somehow(b"/proc/self/cwd"))
}

/// Opens a directory to list it, or if that is not allowed, only to start paths from.
fn open_somehow(path: &[u8]) -> Result<OwnedFd> {
    open_directory(path, OFlags::RDONLY).or_else(|_| open_directory(path, OFlags::PATH))
}

fn open_directory(path: &[u8], access: OFlags) -> Result<OwnedFd> {
    fs::openat(CWD, CString::new(path)?.as_c_str(), access | OFlags::DIRECTORY, Mode::empty())
}

fn is_go(invocation: &Invocation) -> bool {
    HAS_PATHS && invocation.manifest.is_go != 0
}

fn set_pwd(invocation: &mut Invocation, path: &[u8]) -> Result<()> {
    invocation.pwd = Some(whereabouts::concatenate(&[b"PWD=", path])?);
    Ok(())
}
