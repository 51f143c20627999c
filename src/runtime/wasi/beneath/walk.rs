//! Resolving a path one component at a time, with the results of `openat2(RESOLVE_BENEATH)`.
//!
//! It is safe because the walk only ever *descends*. The kernel is shown one name at a time, in a directory
//! that is held open, and never follows a link or sees a `..`:
//!
//! - A symbolic link is read, and its contents take its place in the path.
//! - A `..` removes the last name from the *trail*, the directories that lead from the start to the present
//!   one. The rest of the trail is then opened again from the start. So a directory that another process
//!   moves out of the sandbox is no way to its new parent.
//!
//! With `a/link` pointing at `../b`:
//!
//! ```text
//! trail   rest
//!         a/link/file
//! a/      link/file
//! a/      ../b/file
//!         b/file
//! b/      file           the entry
//! ```
//!
//! However deep the path, at most two descriptors are open at once. The price is that each run of `..`
//! costs a system call per name of the trail.

use core::mem::MaybeUninit;

use rustix::fd::{AsFd, BorrowedFd, OwnedFd};
use rustix::fs::{self, Mode, OFlags};
use rustix::io::{Errno, Result};

use super::super::surroundings::OPEN_FLAGS;
use super::super::types::file_type;
use super::entry::{Bytes, CString, Entry, PATH_MAX};

/// The error for a path that leads out of its directory.
pub const LEADS_OUT: Errno = Errno::PERM;

/// The most links that Linux follows in one path.
const MAX_LINKS: u32 = 40;

/// The most directories that one walk opens again. No path without links needs as many.
const MAX_REOPENED: u32 = 1 << 19;

/// The entry that `openat` with `flags` would open or create. Of those, `NOFOLLOW` and `CREATE` matter.
pub fn walk<'a>(start: BorrowedFd<'a>, path: &[u8], flags: OFlags) -> Result<Entry<'a>> {
    let mut rest = Rest::new(path)?;
    let mut place = Place::new(start);
    loop {
        let Component { name, ending } = rest.next();
        if name == b"." || name == b".." {
            if name == b".." {
                place.ascend()?;
            }
            if ending == Ending::More {
                continue;
            }
            return place.into_entry(b".");
        }

        let mut space = [MaybeUninit::uninit(); PATH_MAX];
        let link = match ending {
            Ending::More => match place.descend(name) {
                Ok(()) => continue,
                Err(error) => read_link(place.directory()?, name, &mut space).ok_or(error)?,
            },
            Ending::Slash if flags.contains(OFlags::CREATE) => return Err(Errno::ISDIR),
            Ending::Bare if flags.contains(OFlags::NOFOLLOW) => return place.into_entry(name),
            Ending::Slash | Ending::Bare => match read_link(place.directory()?, name, &mut space) {
                Some(link) => link,
                None if ending == Ending::Slash => return require_directory(place.into_entry(name)?),
                None => return place.into_entry(name),
            },
        };
        rest.follow(link)?;
    }
}

/// The contents of `name`, if it is a symbolic link.
fn read_link<'a>(directory: BorrowedFd, name: &[u8], space: &'a mut [MaybeUninit<u8>]) -> Option<&'a [u8]> {
    let (contents, _) = fs::readlinkat_raw(directory, CString::new(name).ok()?.as_c_str(), space).ok()?;
    Some(contents)
}

fn require_directory(entry: Entry) -> Result<Entry> {
    if file_type(&entry.stat()?).is_dir() { Ok(entry) } else { Err(Errno::NOTDIR) }
}

struct Component<'a> {
    name: &'a [u8],
    ending: Ending,
}

/// What comes after a name.
#[derive(Clone, Copy, PartialEq)]
enum Ending {
    /// Another name.
    More,
    /// Only slashes, so the name must lead to a directory.
    Slash,
    /// Nothing.
    Bare,
}

/// The part of the path that has yet to be walked.
struct Rest {
    text: Bytes,
    /// The end of the last name that was taken.
    position: usize,
    links_followed: u32,
}

impl Rest {
    fn new(path: &[u8]) -> Result<Rest> {
        Ok(Rest { text: relative(path)?, position: 0, links_followed: 0 })
    }

    /// Takes the next name, of which there must be one.
    fn next(&mut self) -> Component<'_> {
        let start = self.after_slashes(self.position);
        let end = start + first_name(&self.text[start..]).len();
        self.position = end;
        let ending = if end == self.text.len() {
            Ending::Bare
        } else if self.after_slashes(end) == self.text.len() {
            Ending::Slash
        } else {
            Ending::More
        };
        Component { name: &self.text[start..end], ending }
    }

    /// Puts the contents of a link in place of the last name that was taken.
    fn follow(&mut self, link: &[u8]) -> Result<()> {
        if self.links_followed == MAX_LINKS {
            return Err(Errno::LOOP);
        }
        let mut text = relative(link)?;
        text.extend(&self.text[self.position..])?;
        *self = Rest { text, position: 0, links_followed: self.links_followed + 1 };
        Ok(())
    }

    fn after_slashes(&self, position: usize) -> usize {
        position + self.text[position..].iter().take_while(|&&byte| byte == b'/').count()
    }
}

/// A copy of `path`, if it starts with a name.
fn relative(path: &[u8]) -> Result<Bytes> {
    match path.first() {
        None => Err(Errno::NOENT),
        Some(b'/') => Err(LEADS_OUT),
        Some(_) => {
            let mut copy = Bytes::new();
            copy.extend(path)?;
            Ok(copy)
        }
    }
}

fn first_name(path: &[u8]) -> &[u8] {
    path.split(|&byte| byte == b'/').next().unwrap_or(path)
}

/// The directory that the walk has reached.
struct Place<'a> {
    start: BorrowedFd<'a>,
    /// The names that lead here from `start`, each with a slash after it. None was a link.
    trail: Bytes,
    /// The directory at the end of the trail. It is absent at the start, and after a `..` until it is needed.
    opened: Option<OwnedFd>,
    reopened: u32,
}

impl<'a> Place<'a> {
    fn new(start: BorrowedFd<'a>) -> Place<'a> {
        Place { start, trail: Bytes::new(), opened: None, reopened: 0 }
    }

    /// Fails, and stays where it is, if `name` is a link or anything else but a directory.
    fn descend(&mut self, name: &[u8]) -> Result<()> {
        let child = open_directory(self.directory()?, name)?;
        self.trail.extend(name)?;
        self.trail.push(b'/')?;
        self.opened = Some(child);
        Ok(())
    }

    fn ascend(&mut self) -> Result<()> {
        // Looking up `..` takes the right to search the directory, as looking up any name does.
        if let Some(directory) = self.opened.take() {
            open_directory(directory.as_fd(), b".")?;
        }
        let Some((_, without_slash)) = self.trail.split_last() else { return Err(LEADS_OUT) };
        let len = without_slash.iter().rposition(|&byte| byte == b'/').map_or(0, |slash| slash + 1);
        self.trail.truncate(len);
        Ok(())
    }

    fn directory(&mut self) -> Result<BorrowedFd<'_>> {
        if self.opened.is_none() {
            self.opened = self.reopen()?;
        }
        Ok(self.opened.as_ref().map_or(self.start, AsFd::as_fd))
    }

    /// Opens the trail from the start, unless it is empty.
    fn reopen(&mut self) -> Result<Option<OwnedFd>> {
        let mut opened: Option<OwnedFd> = None;
        let mut position = 0;
        while position < self.trail.len() {
            if self.reopened == MAX_REOPENED {
                return Err(Errno::LOOP);
            }
            self.reopened += 1;
            let name = first_name(&self.trail[position..]);
            let parent = opened.as_ref().map_or(self.start, AsFd::as_fd);
            opened = Some(open_directory(parent, name)?);
            position += name.len() + 1;
        }
        Ok(opened)
    }

    fn into_entry(mut self, name: &[u8]) -> Result<Entry<'a>> {
        self.directory()?;
        Entry::new(self.start, self.opened, name)
    }
}

fn open_directory(parent: BorrowedFd, name: &[u8]) -> Result<OwnedFd> {
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::NOFOLLOW | OPEN_FLAGS;
    fs::openat(parent, CString::new(name)?.as_c_str(), flags, Mode::empty())
}
