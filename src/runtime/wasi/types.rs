//! WASI's flags and file types. As an argument, a set of flags refuses unknown bits.

use bitflags::bitflags;
use rustix::fs::FileType;
use rustix::io::Errno;

use super::arguments::Argument;
use super::error::Result;

macro_rules! flags {
    ($($(#[$doc:meta])* $name:ident: $raw:ty { $($flag:ident = $bit:literal),* $(,)? })*) => {$(
        bitflags! {
            $(#[$doc])*
            #[derive(Clone, Copy)]
            pub struct $name: $raw { $(const $flag = 1 << $bit;)* }
        }

        impl Argument<$raw> for $name {
            fn decode(raw: $raw) -> Result<Self> {
                Ok($name::from_bits(raw).ok_or(Errno::INVAL)?)
            }
        }
    )*};
}

flags! {
    FdFlags: u32 { APPEND = 0, DSYNC = 1, NONBLOCK = 2, RSYNC = 3, SYNC = 4 }
    LookupFlags: u32 { SYMLINK_FOLLOW = 0 }
    OpenFlags: u32 { CREAT = 0, DIRECTORY = 1, EXCL = 2, TRUNC = 3 }
    TimeFlags: u32 { ATIM = 0, ATIM_NOW = 1, MTIM = 2, MTIM_NOW = 3 }
    ClockFlags: u32 { ABSTIME = 0 }

    /// Rights are reported but not enforced. Only `FD_READ` and `FD_WRITE` have an effect: they choose
    /// the mode in which a file is opened.
    Rights: u64 {
        FD_DATASYNC = 0, FD_READ = 1, FD_SEEK = 2, FD_FDSTAT_SET_FLAGS = 3, FD_SYNC = 4, FD_TELL = 5,
        FD_WRITE = 6, FD_ADVISE = 7, FD_ALLOCATE = 8, PATH_CREATE_DIRECTORY = 9, PATH_CREATE_FILE = 10,
        PATH_LINK_SOURCE = 11, PATH_LINK_TARGET = 12, PATH_OPEN = 13, FD_READDIR = 14, PATH_READLINK = 15,
        PATH_RENAME_SOURCE = 16, PATH_RENAME_TARGET = 17, PATH_FILESTAT_GET = 18,
        PATH_FILESTAT_SET_SIZE = 19, PATH_FILESTAT_SET_TIMES = 20, FD_FILESTAT_GET = 21,
        FD_FILESTAT_SET_SIZE = 22, FD_FILESTAT_SET_TIMES = 23, PATH_SYMLINK = 24,
        PATH_REMOVE_DIRECTORY = 25, PATH_UNLINK_FILE = 26, POLL_FD_READWRITE = 27, SOCK_SHUTDOWN = 28,
        SOCK_ACCEPT = 29,
    }
}

impl FdFlags {
    /// The flags that ask for synchronized I/O, which is not offered.
    pub const SYNCHRONIZED: FdFlags = FdFlags::DSYNC.union(FdFlags::RSYNC).union(FdFlags::SYNC);
}

/// WASI's number for a type of file.
pub fn file_type_number(file_type: FileType) -> u8 {
    match file_type {
        FileType::Unknown | FileType::Fifo => 0,
        FileType::BlockDevice => 1,
        FileType::CharacterDevice => 2,
        FileType::Directory => 3,
        FileType::RegularFile => 4,
        FileType::Socket => 6,
        FileType::Symlink => 7,
    }
}
