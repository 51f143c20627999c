//! Deciding where a path from the module leads, and whether the call may do there what it intends.
//!
//! Embedded files lie over the host's. With `--dir . --embed assets::/usr/share`:
//!
//! | Path | Leads to |
//! |---|---|
//! | `usr/share`, `usr/share/x` | the embedded folder, whether or not it has an `x` |
//! | `.`, `usr` | the host's directory with the embedded names added, or those alone if the host has none |
//! | `usr/lib`, `other` | the host |

use rustix::fd::AsFd;
use rustix::io::Errno;

use super::beneath::Path;
use super::context::Context;
use super::denials::Denial;
use super::descriptor::{Descriptor, Directory, Fd};
use super::embedded::{Lookup, Node, OpenNode};
use super::error::Result;
use super::guest::Input;
use super::host_path::HostPath;
use super::lexical::is_absolute;
use super::scope::{HAS_PATHS, Intent, Reach};
use super::types::{LookupFlags, file_type};
use super::unconfined::Base;

pub enum Place<'a> {
    Host(HostPath<'a>),
    Embedded(Node),
}

pub fn to_read<'a>(cx: &'a Context, start: Fd, path: Input) -> Result<Place<'a>> {
    route(cx, start, path, Intent::Read)
}

pub fn to_change<'a>(cx: &'a Context, start: Fd, path: Input) -> Result<HostPath<'a>> {
    match route(cx, start, path, Intent::Change)? {
        Place::Host(host) if !host.scope.read_only => Ok(host),
        _ => Err(Errno::ROFS.into()),
    }
}

/// As on Linux, that the name is taken counts for more than that it cannot be written.
pub fn to_make_directory<'a>(cx: &'a Context, start: Fd, path: Input) -> Result<HostPath<'a>> {
    match route(cx, start, path, Intent::MakeDirectory)? {
        Place::Host(host) if !host.scope.read_only => Ok(host),
        Place::Host(host) if host.stat(LookupFlags::empty()).is_err() => Err(Errno::ROFS.into()),
        _ => Err(Errno::EXIST.into()),
    }
}

fn route<'a>(cx: &'a Context, start: Fd, path: Input, intent: Intent) -> Result<Place<'a>> {
    match cx.descriptors.get(start)? {
        Descriptor::Directory(directory) => from_host(cx, directory, Path::read(&cx.memory, path)?, intent),
        Descriptor::Embedded(open) if HAS_PATHS && !open.node.is_file() => {
            from_embedded(cx, open, Path::read(&cx.memory, path)?, intent)
        }
        Descriptor::Ungranted => {
            cx.files.denials.note(Denial::Outside, b"/", Path::read(&cx.memory, path)?.bytes());
            Err(Errno::NOENT.into())
        }
        _ => Err(Errno::NOTDIR.into()),
    }
}

fn from_embedded<'a>(cx: &Context, start: &OpenNode, path: Path, intent: Intent) -> Result<Place<'a>> {
    match start.node.lookup(path.bytes()) {
        Lookup::Found(node) => Ok(Place::Embedded(node)),
        Lookup::Missing(error) => Err(missing(error, intent).into()),
        Lookup::Elsewhere => {
            if start.is_granted {
                let denial = if intent == Intent::Read { Denial::NotEmbedded } else { Denial::Outside };
                cx.files.denials.note(denial, b"/", path.bytes());
            }
            Err(missing(Errno::NOENT, intent).into())
        }
    }
}

fn from_host<'a>(cx: &'a Context, start: &'a Directory, path: Path<'a>, intent: Intent) -> Result<Place<'a>> {
    let mut host = HostPath {
        start: start.fd.as_fd(),
        path,
        scope: start.scope,
        overlay: None,
        grant: start.granted_as,
        denials: &cx.files.denials,
    };
    if !HAS_PATHS {
        return Ok(Place::Host(host));
    }

    let mut overlay = if is_absolute(path.bytes()) { cx.files.embedded } else { start.overlay };
    let mut embedded_path = path.bytes();
    if let Some(machine) = &cx.files.machine {
        if host.scope.reach == Reach::FromEither {
            let base = machine.base(path.bytes(), intent)?;
            if base != Base::Working {
                host.start = machine.root();
                host.scope.reach = Reach::FromRoot;
                // Else a removal of `etc` that first opens it would go on to empty `/etc`.
                host.scope.read_only = base == Base::GuessedRoot;
                overlay = cx.files.embedded;
            }
        }
        if host.scope.reach == Reach::FromRoot
            && let Some((working, rest)) = machine.embedded_in_working_directory(path.bytes())
        {
            (overlay, embedded_path) = (Some(working), rest);
        }
    }

    let Some(overlay) = overlay else { return Ok(Place::Host(host)) };
    match overlay.lookup(embedded_path) {
        Lookup::Elsewhere => Ok(Place::Host(host)),
        Lookup::Missing(error) => Err(missing(error, intent).into()),
        Lookup::Found(node) if node.hides_the_host() && node != overlay => Ok(Place::Embedded(node)),
        Lookup::Found(node) if intent == Intent::Read && !is_directory(host) => Ok(Place::Embedded(node)),
        Lookup::Found(node) => Ok(Place::Host(HostPath { overlay: Some(node), ..host })),
    }
}

/// Whether the host has a directory there. That it has none is no cause for a hint.
fn is_directory(host: HostPath) -> bool {
    let stat = HostPath { grant: None, ..host }.stat(LookupFlags::SYMLINK_FOLLOW);
    stat.is_ok_and(|stat| file_type(&stat).is_dir())
}

/// The error for a path that leads to nothing among the embedded files, where nothing can be made either.
fn missing(error: Errno, intent: Intent) -> Errno {
    if error == Errno::NOENT && intent != Intent::Read { Errno::ROFS } else { error }
}
