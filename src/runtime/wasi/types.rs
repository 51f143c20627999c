//! WASI's flags and file types. As an argument, a set of flags refuses unknown bits.

use bitflags::bitflags;
use rustix::fd::BorrowedFd;
use rustix::fs::{self, FileType, OFlags, Stat};
use rustix::io::{self, Errno};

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
    /// The flags that ask for synchronized I/O.
    pub const SYNCHRONIZED: FdFlags = FdFlags::DSYNC.union(FdFlags::RSYNC).union(FdFlags::SYNC);

    pub fn open_flags(self) -> OFlags {
        // rustix defines its own `DSYNC` as the slower `O_SYNC`.
        const DSYNC: OFlags = OFlags::from_bits_retain(linux_raw_sys::general::O_DSYNC);
        let mut flags = OFlags::empty();
        flags.set(OFlags::APPEND, self.contains(FdFlags::APPEND));
        flags.set(OFlags::NONBLOCK, self.contains(FdFlags::NONBLOCK));
        if self.intersects(FdFlags::RSYNC | FdFlags::SYNC) {
            flags |= OFlags::SYNC;
        } else if self.contains(FdFlags::DSYNC) {
            flags |= DSYNC;
        }
        flags
    }
}

impl LookupFlags {
    /// Whether a final symbolic link is followed.
    pub fn follows(self) -> bool {
        self.contains(LookupFlags::SYMLINK_FOLLOW)
    }

    pub fn open_flags(self) -> OFlags {
        if self.follows() { OFlags::empty() } else { OFlags::NOFOLLOW }
    }
}

impl OpenFlags {
    pub fn open_flags(self) -> OFlags {
        let mut flags = OFlags::empty();
        flags.set(OFlags::CREATE, self.contains(OpenFlags::CREAT));
        flags.set(OFlags::EXCL, self.contains(OpenFlags::CREAT | OpenFlags::EXCL));
        flags.set(OFlags::TRUNC, self.contains(OpenFlags::TRUNC));
        flags.set(OFlags::DIRECTORY, self.contains(OpenFlags::DIRECTORY));
        flags
    }
}

/// The union of some rights, as a constant.
macro_rules! rights {
    ($($right:ident)*) => { Rights::from_bits_retain(0 $(| Rights::$right.bits())*) };
}

impl Rights {
    /// What every file has, whether it was opened to read or to write.
    pub const OF_FILES: Rights = rights! {
        FD_DATASYNC FD_SEEK FD_FDSTAT_SET_FLAGS FD_SYNC FD_TELL FD_ADVISE FD_ALLOCATE FD_FILESTAT_GET
        FD_FILESTAT_SET_SIZE FD_FILESTAT_SET_TIMES POLL_FD_READWRITE
    };

    /// `PATH_FILESTAT_SET_SIZE` is left out: whoever reports it is expected to be able to drop it.
    pub const OF_DIRECTORIES: Rights = rights! {
        FD_DATASYNC FD_FDSTAT_SET_FLAGS FD_SYNC FD_READDIR FD_FILESTAT_GET FD_FILESTAT_SET_TIMES
        PATH_CREATE_DIRECTORY PATH_CREATE_FILE PATH_LINK_SOURCE PATH_LINK_TARGET PATH_OPEN PATH_READLINK
        PATH_RENAME_SOURCE PATH_RENAME_TARGET PATH_FILESTAT_GET PATH_FILESTAT_SET_TIMES PATH_SYMLINK
        PATH_REMOVE_DIRECTORY PATH_UNLINK_FILE
    };

    pub fn open_flags(self) -> OFlags {
        match (self.contains(Rights::FD_READ), self.contains(Rights::FD_WRITE)) {
            (true, true) => OFlags::RDWR,
            (false, true) => OFlags::WRONLY,
            (_, false) => OFlags::RDONLY,
        }
    }
}

pub fn file_type(stat: &Stat) -> FileType {
    FileType::from_raw_mode(stat.st_mode)
}

pub fn type_of(fd: BorrowedFd) -> io::Result<FileType> {
    Ok(file_type(&fs::fstat(fd)?))
}

/// WASI's number for a type of file. It has none for a FIFO, and a socket is taken for a stream socket.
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
