//! Telling `tmp/x` from `/tmp/x`, for a module that runs without a sandbox.
//!
//! wasi-libc takes `/` for the working directory, and hands over both of those as `tmp/x`. What the user
//! typed is the best evidence of which is meant. Where there is none, a read may try both, but a wrong guess
//! on a write would be dangerous: an unpacker's `etc/passwd` must never reach `/etc`.

mod names;

use rustix::fd::{AsFd, BorrowedFd, OwnedFd};
use rustix::fs::{self, AtFlags, CWD, Mode, OFlags};
use rustix::io::{Errno, Result};

use self::names::{Given, Names};
use super::Invocation;
use super::beneath::CString;
use super::embedded::{Lookup, Node};
use super::lexical::{climbs_out, components, is_absolute, is_top, parent, strip_prefix};
use super::scope::Intent;
use crate::runtime::lock::Lock;
use crate::runtime::manifest::Embedded;

/// The directories of the root that programs write in without being told to.
const SHARED_DIRECTORIES: [&[u8]; 2] = [b"tmp", b"dev"];

/// The directory that a path starts from.
#[derive(Clone, Copy, PartialEq)]
pub enum Base {
    Working,
    Root,
    /// The root, on evidence that is too weak to change anything by.
    GuessedRoot,
}

/// How the user spelled a path, or the nearest directory above it.
#[derive(PartialEq)]
enum Spelling {
    Unknown,
    Relative,
    Absolute,
    /// This name was given in both ways.
    Both(&'static [u8]),
}

/// The machine, as a module without a sandbox sees it.
pub struct Machine {
    root: OwnedFd,
    /// The absolute path of the working directory.
    working_path: &'static [u8],
    names: Names,
    embedded_root: Option<Node>,
    embedded_working: Option<Node>,
    /// The name for which the last call failed.
    ambiguous: Lock<Option<&'static [u8]>>,
}

impl Machine {
    #[cfg(stub)]
    pub fn new(invocation: &Invocation, working_path: &'static [u8]) -> Result<Machine> {
        Ok(Machine {
            root: fs::openat(CWD, c"/", OFlags::PATH, Mode::empty())?,
            working_path,
            names: Names::of(invocation)?,
            embedded_root: Node::top(&invocation.manifest.embedded, Embedded::ROOT),
            embedded_working: Node::top(&invocation.manifest.embedded, Embedded::WORKING),
            ambiguous: Lock::new(None),
        })
    }

    /// If a call has just failed because a name was given both with and without a leading slash: that name.
    pub fn take_ambiguous(&self) -> Option<&'static [u8]> {
        strip_prefix(self.ambiguous.lock().take()?, b"/")
    }

    pub(super) fn root(&self) -> BorrowedFd<'_> {
        self.root.as_fd()
    }

    /// If `path` leads from the root through the working directory to what is embedded there: the node of that
    /// directory, and the rest of the path.
    pub(super) fn embedded_in_working_directory<'a>(&self, path: &'a [u8]) -> Option<(Node, &'a [u8])> {
        let working = self.embedded_working?;
        let rest = strip_prefix(path, self.working_path)?;
        if matches!(working.lookup(rest), Lookup::Elsewhere) { None } else { Some((working, rest)) }
    }

    pub(super) fn base(&self, path: &[u8], intent: Intent) -> Result<Base> {
        if is_absolute(path) || path.starts_with(b"./") || components(path).next() == Some(b"..") {
            return Ok(Base::Working);
        }
        match self.spelling(path) {
            // An argument `/` may be no more than a separator.
            Spelling::Absolute if is_top(path) => Ok(Base::GuessedRoot),
            Spelling::Absolute => Ok(Base::Root),
            Spelling::Both(_) if is_top(self.working_path) => Ok(Base::Root),
            Spelling::Both(name) => {
                *self.ambiguous.lock() = Some(name);
                Err(Errno::INVAL)
            }
            // An argument `lib` must not cut a program off from the `/lib` that it carries.
            Spelling::Relative if intent == Intent::Read && self.is_only_embedded(path) => Ok(Base::Root),
            Spelling::Relative => Ok(Base::Working),
            Spelling::Unknown => Ok(self.guess(path, intent)),
        }
    }

    fn spelling(&self, path: &[u8]) -> Spelling {
        if is_top(path) {
            return self.spelling_of(path, true);
        }
        let mut prefix = path;
        while !is_top(prefix) {
            let rest = &path[prefix.len()..];
            // `tmp/../etc` is not beneath `tmp`.
            if !climbs_out(rest) {
                let spelling = self.spelling_of(prefix, is_top(rest));
                if spelling != Spelling::Unknown {
                    return spelling;
                }
            }
            prefix = parent(prefix);
        }
        Spelling::Unknown
    }

    /// How `prefix` itself was spelled. It is the whole path, or a directory above it.
    fn spelling_of(&self, prefix: &[u8], is_whole: bool) -> Spelling {
        let name = self.names.get(prefix);
        // The `dev` of `build dev` says nothing about `/dev/null`, unless there is such a directory.
        let is_path = name.given.contains(Given::WORD) && (is_whole || self.is_in_working(prefix));
        match (is_path || name.given.contains(Given::RELATIVE), name.given.contains(Given::ABSOLUTE)) {
            (true, true) => Spelling::Both(name.text),
            (true, false) => Spelling::Relative,
            (false, true) => Spelling::Absolute,
            (false, false) if name.given.contains(Given::PWD) => Spelling::Absolute,
            (false, false) => Spelling::Unknown,
        }
    }

    /// The base of a path that the user did not name.
    fn guess(&self, path: &[u8], intent: Intent) -> Base {
        // A program that has changed its directory to `$PWD` makes `home/me/../x` of the argument `../x`.
        if let Some(rest) = strip_prefix(path, self.working_path)
            && !is_top(rest)
            && self.spelling(rest) == Spelling::Relative
        {
            return Base::Root;
        }
        match lookup(self.embedded_root, path) {
            Lookup::Found(node) if node.hides_the_host() => return Base::Root,
            Lookup::Missing(_) if intent != Intent::Read || !self.is_in_working(path) => return Base::Root,
            _ => {}
        }
        if self.is_in_shared_directory(path) {
            return Base::Root;
        }
        match intent {
            Intent::Read if self.is_read_from_root(path) => Base::GuessedRoot,
            Intent::MakeDirectory if self.is_on_the_way_to_a_name(path) => Base::Root,
            _ => Base::Working,
        }
    }

    fn is_in_shared_directory(&self, path: &[u8]) -> bool {
        for directory in SHARED_DIRECTORIES {
            if let Some(rest) = strip_prefix(path, directory) {
                return !is_top(rest) && !climbs_out(rest) && !self.is_in_working(directory);
            }
        }
        false
    }

    /// The working directory comes first, unless the root is an argument, as in `find /`.
    fn is_read_from_root(&self, path: &[u8]) -> bool {
        let root_comes_first = self.spelling_of(b".", true) == Spelling::Absolute;
        (root_comes_first || !self.is_in_working(path)) && has(self.root(), self.embedded_root, path)
    }

    /// Whether making the directory `path` is a step of making one that was named from the root, as
    /// `mkdir -p /srv/a/b` makes `srv` and `srv/a` first.
    fn is_on_the_way_to_a_name(&self, path: &[u8]) -> bool {
        let would_fail_here = !self.is_in_working(parent(path));
        for name in self.names.absolute() {
            if strip_prefix(name.text, path).is_none() {
                continue;
            }
            if would_fail_here || name.given.contains(Given::ARGUMENT) && !has(self.root(), None, name.text) {
                return true;
            }
        }
        false
    }

    fn is_only_embedded(&self, path: &[u8]) -> bool {
        let is_embedded =
            matches!(lookup(self.embedded_root, path), Lookup::Found(node) if node.hides_the_host());
        is_embedded && !self.is_in_working(path)
    }

    fn is_in_working(&self, path: &[u8]) -> bool {
        has(CWD, self.embedded_working, path)
    }
}

/// Whether there is anything at `path`, in `directory` or in the embedded directory that lies over it.
fn has(directory: BorrowedFd, overlay: Option<Node>, path: &[u8]) -> bool {
    if matches!(lookup(overlay, path), Lookup::Found(_)) {
        return true;
    }
    let Ok(path) = CString::new(path) else { return false };
    fs::statat(directory, path.as_c_str(), AtFlags::SYMLINK_NOFOLLOW).is_ok()
}

fn lookup(start: Option<Node>, path: &[u8]) -> Lookup {
    match start {
        Some(start) => start.lookup(path),
        None => Lookup::Elsewhere,
    }
}
