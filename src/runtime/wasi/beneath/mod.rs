//! Resolving the module's paths so that none leaves the directory it starts from.
//!
//! Where it can, the kernel does the walking: `openat2` with `RESOLVE_BENEATH` refuses absolute paths, and
//! any `..` or symbolic link that leads out, without races. Where that call is missing or filtered, `walk`
//! does the same one component at a time.
//!
//! A call other than `open` gets an [`Entry`]: a directory that was reached in one of those ways, and one
//! name in it, which the kernel is not asked to follow.

mod entry;
mod walk;

use core::sync::atomic::{AtomicU8, Ordering};

use rustix::fd::{BorrowedFd, OwnedFd};
use rustix::fs::{self, Mode, OFlags, ResolveFlags, Stat};
use rustix::io::{Errno, Result};

pub use self::entry::{CString, Entry, PATH_MAX};
pub use self::walk::LEADS_OUT;
use self::walk::walk;
use super::error;
use super::guest::{Guest, Input};
use super::surroundings::OPEN_FLAGS;
use super::types::{LookupFlags, file_type};

const RESOLVE: ResolveFlags = ResolveFlags::BENEATH.union(ResolveFlags::NO_MAGICLINKS);

/// A path from the module: any bytes that Linux would take. It may lead anywhere.
#[derive(Clone, Copy)]
pub struct Path<'a>(&'a [u8]);

impl<'a> Path<'a> {
    pub fn read(memory: &'a Guest, path: Input) -> error::Result<Path<'a>> {
        let bytes = memory.path(path)?;
        if bytes.is_empty() {
            return Err(Errno::NOENT.into());
        }
        if bytes.contains(&0) {
            return Err(Errno::INVAL.into());
        }
        Ok(Path(bytes))
    }

    pub fn bytes(self) -> &'a [u8] {
        self.0
    }

    /// Opens the path. A final symbolic link is followed unless `flags` has `NOFOLLOW`.
    pub fn open(self, start: BorrowedFd, flags: OFlags) -> Result<OwnedFd> {
        let (flags, mode) = (flags | OPEN_FLAGS, creation_mode(flags));
        if kernel_confines_paths(start) {
            match fs::openat2(start, CString::new(self.0)?.as_c_str(), flags, mode, RESOLVE) {
                // Some rename raced with the kernel's walk, so it could not vouch for a `..`. Ours can.
                Err(Errno::AGAIN) => {}
                Err(Errno::XDEV) => return Err(LEADS_OUT),
                outcome => return outcome,
            }
        }
        loop {
            let entry = walk(start, self.0, flags)?;
            match fs::openat(entry.directory(), entry.name(), flags | OFlags::NOFOLLOW, mode) {
                // The entry has become a link since the walk looked at it.
                Err(Errno::LOOP) if !flags.contains(OFlags::NOFOLLOW) => {}
                outcome => return outcome,
            }
        }
    }

    /// The attributes of the file that the path leads to.
    pub fn stat(self, start: BorrowedFd, lookup: LookupFlags) -> Result<Stat> {
        // Most files are not links. Then a path of one component needs one system call, and no descriptor.
        if !self.ends_in_slash() {
            let stat = self.entry(start)?.stat()?;
            if !file_type(&stat).is_symlink() || !lookup.follows() {
                return Ok(stat);
            }
        }
        fs::fstat(self.open(start, lookup.open_flags() | OFlags::PATH)?)
    }

    /// The entry of the file that the path leads to, for a call that acts on a file which exists.
    pub fn target(self, start: BorrowedFd<'a>, lookup: LookupFlags) -> Result<Entry<'a>> {
        if lookup.follows() || self.ends_in_slash() {
            walk(start, self.0, lookup.open_flags())
        } else {
            self.entry(start)
        }
    }

    /// The entry that the path spells, for a call that creates, removes or renames one. The name keeps the
    /// slashes that end it. Those calls never follow it, whereas any other would follow `link/`.
    pub fn entry(self, start: BorrowedFd<'a>) -> Result<Entry<'a>> {
        let (mut parent, mut name) = self.0.split_at(self.last_component_start());
        // These name a directory by walking into it, which only `open` may do.
        if self.ends_in_dot_dot() || name.starts_with(b"/") {
            parent = self.0;
            name = b".";
        }
        if parent.is_empty() {
            return Entry::new(start, None, name);
        }
        let directory = Path(parent).open(start, OFlags::PATH | OFlags::DIRECTORY)?;
        Entry::new(start, Some(directory), name)
    }

    /// The path as the contents of a new symbolic link. An absolute one could never be followed from
    /// here, but it could mislead a program outside the sandbox.
    pub fn link_contents(self) -> Result<CString> {
        if self.0.starts_with(b"/") { Err(LEADS_OUT) } else { CString::new(self.0) }
    }

    pub fn ends_in_dot_dot(self) -> bool {
        matches!(self.0[self.last_component_start()..], [b'.', b'.'] | [b'.', b'.', b'/', ..])
    }

    fn ends_in_slash(self) -> bool {
        self.0.ends_with(b"/")
    }

    /// Where the last name starts: at `c` in `a/b/c//`. With no name, as in `/`, that is 0.
    fn last_component_start(self) -> usize {
        self.0.windows(2).rposition(|pair| pair[0] == b'/' && pair[1] != b'/').map_or(0, |slash| slash + 1)
    }
}

/// The mode to pass with `flags`. `openat2` refuses one for a file that it is not to create.
pub fn creation_mode(flags: OFlags) -> Mode {
    Mode::from_raw_mode(if flags.contains(OFlags::CREATE) { 0o666 } else { 0 })
}

/// Whether `openat2` can be relied on. Filters and emulators refuse it with all sorts of errors, so the
/// test is that it gives the one right answer for a path that leads out.
fn kernel_confines_paths(start: BorrowedFd) -> bool {
    const UNKNOWN: u8 = 0;
    const YES: u8 = 1;
    const NO: u8 = 2;
    static ANSWER: AtomicU8 = AtomicU8::new(UNKNOWN);

    if ANSWER.load(Ordering::Relaxed) == UNKNOWN {
        let outcome = fs::openat2(start, c"/", OFlags::PATH, Mode::empty(), RESOLVE);
        ANSWER.store(if matches!(outcome, Err(Errno::XDEV)) { YES } else { NO }, Ordering::Relaxed);
    }
    ANSWER.load(Ordering::Relaxed) == YES
}
