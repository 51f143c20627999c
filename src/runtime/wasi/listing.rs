//! Listing a directory.
//!
//! A cookie is the number of entries before it, with `.` and `..` first. The kernel's own offsets would
//! not survive a C library that keeps them in 32 bits. A call that resumes where the last one stopped
//! seeks straight there, so a listing takes linear time and skips nothing when entries are removed on
//! the way.

use core::mem::{self, MaybeUninit};

use rustix::fs::{self, FileType, RawDir, SeekFrom};
use rustix::io::Errno;

use super::context::Context;
use super::descriptors::{Cursor, Descriptor, Directory, Fd};
use super::error::Result;
use super::guest::{Array, Plain, Ptr, bytes_of};
use super::types::file_type_number;

const DOTS: [&[u8]; 2] = [b".", b".."];

/// Where the kernel's entries begin.
const FIRST: Cursor = Cursor { cookie: DOTS.len() as u64, offset: 0 };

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

/// The last entry is cut short if it does not fit, so only the end of the directory leaves room over.
pub fn fd_readdir(cx: &mut Context, fd: Fd, buffer: Array<u8>, cookie: u64, len_out: Ptr<u32>) -> Result {
    let Descriptor::Directory(directory) = cx.descriptors.get_mut(fd)? else {
        return Err(Errno::BADF.into());
    };
    let buffer = cx.memory.slice_mut(buffer)?;
    let capacity = buffer.len();
    let mut room = Room(buffer);
    list(directory, cookie, &mut room)?;
    let len = capacity - room.0.len();
    cx.memory.write(len_out, len as u32)
}

fn list(directory: &mut Directory, cookie: u64, room: &mut Room) -> Result {
    for (position, name) in (0..).zip(DOTS).filter(|&(position, _)| position >= cookie) {
        // The parent may lie outside the sandbox, so `..` shows this directory's inode.
        room.put(position, fs::fstat(&directory.fd)?.st_ino, FileType::Directory, name);
    }

    if !(FIRST.cookie..=cookie).contains(&directory.cursor.cookie) {
        directory.cursor = FIRST;
    }
    let cursor = &mut directory.cursor;
    fs::seek(&directory.fd, SeekFrom::Start(cursor.offset))?;
    let mut space = [MaybeUninit::uninit(); 4096];
    let mut entries = RawDir::new(&directory.fd, &mut space);
    while let Some(entry) = entries.next().transpose()? {
        let name = entry.file_name().to_bytes();
        if DOTS.contains(&name) {
            continue;
        }
        if cursor.cookie >= cookie && !room.put(cursor.cookie, entry.ino(), entry.file_type(), name) {
            break;
        }
        *cursor = Cursor { cookie: cursor.cookie + 1, offset: entry.next_entry_cookie() };
    }
    Ok(())
}

/// The part of the module's buffer that is still free.
struct Room<'a>(&'a mut [u8]);

impl Room<'_> {
    /// Adds as much of an entry as fits, and returns whether that was all of it.
    fn put(&mut self, cookie: u64, inode: u64, file_type: FileType, name: &[u8]) -> bool {
        let file_type = file_type_number(file_type).into();
        let header = Header { next: cookie + 1, inode, name_len: name.len() as u32, file_type };
        [bytes_of(&header), name].into_iter().all(|bytes| {
            let len = bytes.len().min(self.0.len());
            let (filled, rest) = mem::take(&mut self.0).split_at_mut(len);
            filled.copy_from_slice(&bytes[..len]);
            self.0 = rest;
            len == bytes.len()
        })
    }
}
