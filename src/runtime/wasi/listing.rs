//! Listing a directory.
//!
//! `.` and `..` come first, at cookies 0 and 1. The embedded entries follow, with a cookie each. Every later
//! cookie stands for a [`Place`] in the host's directory.

use core::mem::MaybeUninit;

use rustix::fs::{self, AtFlags, FileType, RawDir, SeekFrom};
use rustix::io::Errno;

use super::context::Context;
use super::cookies::{Cookies, Place};
use super::descriptor::{Descriptor, Directory, Fd};
use super::embedded::Node;
use super::error::Result;
use super::guest::{Out, Output, Plain, Room, bytes_of};
use super::scope::HAS_PATHS;
use super::types::file_type_number;

const DOT: u64 = 0;
const DOT_DOT: u64 = 1;
const AFTER_DOTS: u64 = 2;

/// With more places than this, a listing from the start forgets them all, as POSIX allows after `rewinddir`.
/// That bounds the memory of a program that watches a busy directory.
const MAX_KEPT_PLACES: Place = 1 << 20;

/// How many bytes of entries to take from the kernel at a time.
const BATCH_SIZE: usize = 4096;

/// What comes before each name.
#[derive(Clone, Copy)]
#[repr(C)]
struct Header {
    next: u64,
    inode: u64,
    name_len: u32,
    /// A byte, and three of padding.
    file_type: u32,
}

// SAFETY: integers that leave no gaps.
unsafe impl Plain for Header {}

/// What takes the entries.
pub trait Sink {
    fn is_full(&self) -> bool;
    /// `next` is the cookie of the entry after this one.
    fn put_entry(&mut self, next: u64, inode: u64, file_type: FileType, name: &[u8]);
}

impl Sink for Room<'_> {
    fn is_full(&self) -> bool {
        self.is_empty()
    }

    fn put_entry(&mut self, next: u64, inode: u64, file_type: FileType, name: &[u8]) {
        let file_type = file_type_number(file_type).into();
        self.put(bytes_of(&Header { next, inode, name_len: name.len() as u32, file_type }));
        self.put(name);
    }
}

/// The last entry is cut short if it does not fit, so only the end of the directory leaves room over.
pub fn fd_readdir(cx: &mut Context, fd: Fd, buffer: Output, cookie: u64, len_out: Out<u32>) -> Result {
    let descriptor = cx.descriptors.get(fd)?;
    let mut room = cx.memory.room(buffer)?;
    let capacity = room.len();
    list(descriptor, cookie, &mut room)?;
    let len = capacity - room.len();
    cx.memory.write(len_out, len as u32)
}

/// Lists the entries from `cookie` on, until the `sink` is full.
pub fn list(descriptor: &Descriptor, cookie: u64, sink: &mut impl Sink) -> Result {
    match descriptor {
        Descriptor::Directory(directory) => list_host(directory, cookie, sink)?,
        Descriptor::Embedded(open) if HAS_PATHS && !open.node.is_file() => {
            put_dots(sink, cookie, open.node.inode(), open.node.parent().inode());
            list_embedded(open.node, cookie, sink);
        }
        Descriptor::Ungranted => {}
        _ => return Err(Errno::NOTDIR.into()),
    }
    Ok(())
}

fn list_host(directory: &Directory, cookie: u64, sink: &mut impl Sink) -> Result {
    if cookie < AFTER_DOTS {
        list_dots(directory, cookie, sink)?;
    }
    let mut first_place = AFTER_DOTS;
    if HAS_PATHS && let Some(overlay) = directory.overlay {
        list_embedded(overlay, cookie, sink);
        first_place += u64::from(overlay.child_count());
    }
    list_places(directory, cookie, first_place, sink)
}

fn list_embedded(directory: Node, cookie: u64, sink: &mut impl Sink) {
    for number in cookie.saturating_sub(AFTER_DOTS)..directory.child_count().into() {
        if sink.is_full() {
            break;
        }
        let child = directory.nth_child(number as u32);
        sink.put_entry(AFTER_DOTS + number + 1, child.inode(), child.file_type(), child.name());
    }
}

fn list_dots(directory: &Directory, cookie: u64, sink: &mut impl Sink) -> Result {
    let own = fs::fstat(&directory.fd)?;
    let is_removed = own.st_nlink == 0;
    if is_removed {
        return Ok(());
    }
    // This fails for a directory that can be read but not searched.
    let parent = fs::statat(&directory.fd, c"..", AtFlags::empty()).unwrap_or(own);
    put_dots(sink, cookie, own.st_ino, parent.st_ino);
    Ok(())
}

/// Lists the host's entries from `cookie` on. `first_place` is the cookie of place 0.
fn list_places(directory: &Directory, cookie: u64, first_place: u64, sink: &mut impl Sink) -> Result {
    let mut cookies = directory.cookies.lock();
    if cookie == DOT && cookies.last() > MAX_KEPT_PLACES {
        *cookies = Cookies::new();
    }
    let wanted = cookie.saturating_sub(first_place) as Place;
    // A place that is not known yet is from another descriptor's first pass, so it can be counted off.
    let mut place = wanted.min(cookies.last());
    let mut to_skip = wanted - place;
    fs::seek(&directory.fd, SeekFrom::Start(cookies.offset(place)))?;

    let mut space = [MaybeUninit::uninit(); BATCH_SIZE];
    let mut entries = RawDir::new(&directory.fd, &mut space);
    while !sink.is_full() {
        let entry = match entries.next() {
            // The error means that the directory has been removed.
            None | Some(Err(Errno::NOENT)) => break,
            Some(entry) => entry?,
        };
        let name = entry.file_name().to_bytes();
        let is_hidden = HAS_PATHS && directory.overlay.is_some_and(|overlay| overlay.child(name).is_some());
        if name == b"." || name == b".." || is_hidden {
            continue;
        }
        place = cookies.place_after(place, entry.next_entry_cookie())?;
        if to_skip > 0 {
            to_skip -= 1;
        } else {
            sink.put_entry(first_place + place as u64, entry.ino(), entry.file_type(), name);
        }
    }
    Ok(())
}

/// Puts those of `.` and `..` that are at `cookie` or after it.
fn put_dots(sink: &mut impl Sink, cookie: u64, inode: u64, parent_inode: u64) {
    if cookie == DOT {
        sink.put_entry(DOT_DOT, inode, FileType::Directory, b".");
    }
    if cookie <= DOT_DOT {
        sink.put_entry(AFTER_DOTS, parent_inode, FileType::Directory, b"..");
    }
}
