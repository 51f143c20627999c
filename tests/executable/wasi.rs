//! WASI preview 1 as its specification gives it, apart from the runtime's own table, and the tests of
//! its effects, streams and waits.

mod effects;
pub mod openat2;
mod streams;
mod waiting;

use Param::*;

use crate::guest::{Argument, BUFFER, OUT, ROOT};

pub mod errno {
    pub const AGAIN: u16 = 6;
    pub const BADF: u16 = 8;
    pub const EXIST: u16 = 20;
    pub const INVAL: u16 = 28;
    pub const ISDIR: u16 = 31;
    pub const LOOP: u16 = 32;
    pub const NAMETOOLONG: u16 = 37;
    pub const NOENT: u16 = 44;
    pub const NOTDIR: u16 = 54;
    pub const NOTEMPTY: u16 = 55;
    pub const NOTSOCK: u16 = 57;
    pub const NXIO: u16 = 60;
    pub const PERM: u16 = 63;
    pub const ROFS: u16 = 69;
    pub const SPIPE: u16 = 70;
}

pub mod file_type {
    pub const CHARACTER_DEVICE: u64 = 2;
    pub const REGULAR: u64 = 4;
    pub const SYMLINK: u64 = 7;
}

pub const FOLLOW: u64 = 1;

pub const CREAT: u64 = 1;
pub const DIRECTORY: u64 = 2;
pub const EXCL: u64 = 4;
pub const TRUNC: u64 = 8;

pub const RIGHT_READ: u64 = 1 << 1;
pub const RIGHT_SEEK: u64 = 1 << 2;
pub const RIGHT_WRITE: u64 = 1 << 6;

pub const APPEND: u64 = 1;
pub const NONBLOCK: u64 = 4;
pub const SYNC: u64 = 16;

/// What a parameter is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Param {
    /// An `i32` for which 1 is a valid value.
    Int,
    /// An `i64` for which 0 is.
    Long,
    File,
    Dir,
    Socket,
    Pointer,
    /// A pointer and a length, as are the two below.
    Buffer,
    Path,
    Iovecs,
}

/// Every function that returns.
pub const FUNCTIONS: &[(&str, &[Param])] = &[
    ("args_get", &[Pointer, Pointer]),
    ("args_sizes_get", &[Pointer, Pointer]),
    ("environ_get", &[Pointer, Pointer]),
    ("environ_sizes_get", &[Pointer, Pointer]),
    ("clock_res_get", &[Int, Pointer]),
    ("clock_time_get", &[Int, Long, Pointer]),
    ("fd_advise", &[File, Long, Long, Int]),
    ("fd_allocate", &[File, Long, Long]),
    ("fd_close", &[File]),
    ("fd_datasync", &[File]),
    ("fd_fdstat_get", &[File, Pointer]),
    ("fd_fdstat_set_flags", &[File, Int]),
    ("fd_fdstat_set_rights", &[File, Long, Long]),
    ("fd_filestat_get", &[File, Pointer]),
    ("fd_filestat_set_size", &[File, Long]),
    ("fd_filestat_set_times", &[File, Long, Long, Int]),
    ("fd_pread", &[File, Iovecs, Long, Pointer]),
    ("fd_prestat_get", &[Dir, Pointer]),
    ("fd_prestat_dir_name", &[Dir, Buffer]),
    ("fd_pwrite", &[File, Iovecs, Long, Pointer]),
    ("fd_read", &[File, Iovecs, Pointer]),
    ("fd_readdir", &[Dir, Buffer, Long, Pointer]),
    ("fd_renumber", &[File, File]),
    ("fd_seek", &[File, Long, Int, Pointer]),
    ("fd_sync", &[File]),
    ("fd_tell", &[File, Pointer]),
    ("fd_write", &[File, Iovecs, Pointer]),
    ("path_create_directory", &[Dir, Path]),
    ("path_filestat_get", &[Dir, Int, Path, Pointer]),
    ("path_filestat_set_times", &[Dir, Int, Path, Long, Long, Int]),
    ("path_link", &[Dir, Int, Path, Dir, Path]),
    ("path_open", &[Dir, Int, Path, Int, Long, Long, Int, Pointer]),
    ("path_readlink", &[Dir, Path, Buffer, Pointer]),
    ("path_remove_directory", &[Dir, Path]),
    ("path_rename", &[Dir, Path, Dir, Path]),
    ("path_symlink", &[Path, Dir, Path]),
    ("path_unlink_file", &[Dir, Path]),
    ("poll_oneoff", &[Pointer, Pointer, Int, Pointer]),
    ("proc_raise", &[Int]),
    ("sched_yield", &[]),
    ("random_get", &[Buffer]),
    ("sock_accept", &[Socket, Int, Pointer]),
    ("sock_recv", &[Socket, Iovecs, Int, Pointer, Pointer]),
    ("sock_send", &[Socket, Iovecs, Int, Pointer]),
    ("sock_shutdown", &[Socket, Int]),
];

impl Param {
    /// Something valid to pass, given an open `file`, a `list` of one buffer and a symbolic link `link`.
    pub fn valid_arguments(self, file: u64, list: &[u8]) -> Vec<Argument<'_>> {
        match self {
            Int => vec![1.into()],
            Long => vec![0.into()],
            File | Socket => vec![file.into()],
            Dir => vec![ROOT.into()],
            Pointer => vec![OUT.into()],
            Buffer => vec![BUFFER.into(), 100.into()],
            Path => vec!["link".into()],
            Iovecs => vec![Argument::Record(list), 1.into()],
        }
    }

    pub fn types(self) -> &'static [&'static str] {
        match self {
            Long => &["i64"],
            Buffer | Path | Iovecs => &["i32", "i32"],
            Int | File | Dir | Socket | Pointer => &["i32"],
        }
    }
}
