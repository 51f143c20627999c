//! What a module may import when it becomes an executable: the functions of WASI preview 1.
//!
//! The compiler checks imports against this table, and the stub builds its dispatch from it.

/// The module name of every function.
pub const MODULE: &str = "wasi_snapshot_preview1";
/// The export at which a command starts.
pub const START: &str = "_start";

/// How an argument is passed.
#[derive(Clone, Copy, Debug)]
pub enum Param {
    I32,
    I64,
    /// Two `i32`s: an address and a count.
    Array,
}

#[derive(Debug)]
pub struct Function {
    pub name: &'static str,
    pub params: &'static [Param],
    /// Whether it returns an error number, as an `i32`. If not, it never returns.
    pub returns: bool,
}

/// Hands the table to the macro `$consumer`. A row starts with the file of `wasi` that implements it.
macro_rules! with_functions {
    ($consumer:ident) => {
        $consumer! {
            environment args_get                (I32 I32)                           true;
            environment args_sizes_get          (I32 I32)                           true;
            environment environ_get             (I32 I32)                           true;
            environment environ_sizes_get       (I32 I32)                           true;
            clocks      clock_res_get           (I32 I32)                           true;
            clocks      clock_time_get          (I32 I64 I32)                       true;
            files       fd_advise               (I32 I64 I64 I32)                   true;
            files       fd_allocate             (I32 I64 I64)                       true;
            control     fd_close                (I32)                               true;
            files       fd_datasync             (I32)                               true;
            control     fd_fdstat_get           (I32 I32)                           true;
            control     fd_fdstat_set_flags     (I32 I32)                           true;
            control     fd_fdstat_set_rights    (I32 I64 I64)                       true;
            metadata    fd_filestat_get         (I32 I32)                           true;
            files       fd_filestat_set_size    (I32 I64)                           true;
            metadata    fd_filestat_set_times   (I32 I64 I64 I32)                   true;
            files       fd_pread                (I32 Array I64 I32)                 true;
            control     fd_prestat_dir_name     (I32 Array)                         true;
            control     fd_prestat_get          (I32 I32)                           true;
            files       fd_pwrite               (I32 Array I64 I32)                 true;
            files       fd_read                 (I32 Array I32)                     true;
            listing     fd_readdir              (I32 Array I64 I32)                 true;
            control     fd_renumber             (I32 I32)                           true;
            files       fd_seek                 (I32 I64 I32 I32)                   true;
            files       fd_sync                 (I32)                               true;
            files       fd_tell                 (I32 I32)                           true;
            files       fd_write                (I32 Array I32)                     true;
            paths       path_create_directory   (I32 Array)                         true;
            metadata    path_filestat_get       (I32 I32 Array I32)                 true;
            metadata    path_filestat_set_times (I32 I32 Array I64 I64 I32)         true;
            paths       path_link               (I32 I32 Array I32 Array)           true;
            paths       path_open               (I32 I32 Array I32 I64 I64 I32 I32) true;
            paths       path_readlink           (I32 Array Array I32)               true;
            paths       path_remove_directory   (I32 Array)                         true;
            paths       path_rename             (I32 Array I32 Array)               true;
            paths       path_symlink            (Array I32 Array)                   true;
            paths       path_unlink_file        (I32 Array)                         true;
            poll        poll_oneoff             (I32 I32 I32 I32)                   true;
            process     proc_exit               (I32)                               false;
            process     proc_raise              (I32)                               true;
            process     random_get              (Array)                             true;
            process     sched_yield             ()                                  true;
            sockets     sock_accept             (I32 I32 I32)                       true;
            sockets     sock_recv               (I32 Array I32 I32 I32)             true;
            sockets     sock_send               (I32 Array I32 I32)                 true;
            sockets     sock_shutdown           (I32 I32)                           true;
        }
    };
}
#[cfg(stub)]
pub(super) use with_functions;

macro_rules! declare {
    ($($file:ident $name:ident ($($param:ident)*) $returns:literal;)*) => {
        /// Every function. Its position here is its number.
        pub const FUNCTIONS: &[Function] =
            &[$(Function { name: stringify!($name), params: &[$(Param::$param),*], returns: $returns }),*];
    };
}
with_functions!(declare);
