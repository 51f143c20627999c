//! What a module may import when it becomes an executable: the functions of WASI preview 1, each with its
//! signature and its effects, and the one function of wasi-threads.
//!
//! The compiler checks imports against this table, the optimizer takes their effects from it, and the stub
//! builds its dispatch from it. `opt --command` trusts it for other hosts too, so a row gives all that the
//! specification lets a function do, even where ours does less.

/// The module name of every function in the table.
pub const MODULE: &str = "wasi_snapshot_preview1";
/// The export at which a command starts.
pub const START: &str = "_start";
/// The export that readies a reactor for its other exports.
pub const INITIALIZE: &str = "_initialize";
/// The export that is the memory for WASI's functions.
pub const MEMORY: &str = "memory";
/// The module of the imports by which a linked component traps. The name of each is its message.
pub const CANONICAL_TRAPS: &str = "canonical ABI";
/// The import that starts a thread, as `module.name`.
pub const THREAD_SPAWN_NAME: &str = "wasi.thread-spawn";
/// The export at which each later thread starts, with its id and the argument of the spawn.
pub const THREAD_START: &str = "wasi_thread_start";

/// How an argument is passed.
#[derive(Clone, Copy, Debug)]
pub enum Param {
    I32,
    I64,
    /// Two `i32`s: an address and a count.
    Array,
}

/// What a function does with an argument. It touches no memory but what its arguments' roles say.
#[derive(Clone, Copy, Debug)]
pub enum Role {
    I32,
    I64,
    /// The address of a result of this many bytes, which are written.
    Out(u32),
    /// An address and a number of bytes, which are read.
    Input,
    /// An address and a number of bytes, which are written.
    Output,
    /// An address from which bytes are read. The row does not say how many.
    InputFrom,
    /// An address from which bytes are written. The row does not say how many.
    OutputFrom,
    /// The address and length of a list of buffers. The list and the buffers are read.
    Gather,
    /// The address and length of a list of buffers. The list is read, and the buffers are written.
    Scatter,
}

/// The memory that a function reads, or writes, through one argument.
#[derive(Clone, Copy, Debug)]
pub enum Extent {
    Nothing,
    /// This many bytes, from the address that is the argument.
    Bytes(u32),
    /// It depends on values that are known only when the call is made.
    Unknown,
}

impl Role {
    pub const fn param(self) -> Param {
        match self {
            Role::I32 | Role::Out(_) | Role::InputFrom | Role::OutputFrom => Param::I32,
            Role::I64 => Param::I64,
            Role::Input | Role::Output | Role::Gather | Role::Scatter => Param::Array,
        }
    }

    pub fn reads(self) -> Extent {
        match self {
            Role::I32 | Role::I64 | Role::Out(_) | Role::Output | Role::OutputFrom => Extent::Nothing,
            Role::Input | Role::InputFrom | Role::Gather | Role::Scatter => Extent::Unknown,
        }
    }

    pub fn writes(self) -> Extent {
        match self {
            Role::I32 | Role::I64 | Role::Input | Role::InputFrom | Role::Gather => Extent::Nothing,
            Role::Out(size) => Extent::Bytes(size),
            Role::Output | Role::OutputFrom | Role::Scatter => Extent::Unknown,
        }
    }
}

#[derive(Debug)]
pub struct Function {
    pub name: &'static str,
    pub roles: &'static [Role],
    /// How the argument in each role is passed.
    pub params: &'static [Param],
    /// Whether it returns an error number, as an `i32`. If not, it ends the process.
    pub returns: bool,
    /// Whether it may call a function of the module, and so do whatever that function does.
    pub calls_back: bool,
    /// Whether it may read, write and grow the exported memory, whatever its roles are.
    pub uses_arena: bool,
}

/// The effects of an import that is not in the table, if a call of it is a trap.
pub const UNKNOWN: Function =
    Function { name: "", roles: &[], params: &[], returns: false, calls_back: false, uses_arena: false };

/// The effects of a function of [WASI 0.2](super::preview2) that returns, and of one that does not.
pub const PREVIEW2: Function = Function { returns: true, uses_arena: true, ..UNKNOWN };
pub const PREVIEW2_EXIT: Function = UNKNOWN;

/// The effects of starting a thread, which returns its id in place of an error number.
///
/// The thread runs another instance, so it calls nothing of this one's and sees none of its globals. It can
/// touch only shared memories, where no access is moved or removed in any case.
pub const THREAD_SPAWN: Function = Function {
    name: THREAD_SPAWN_NAME,
    roles: &[Role::I32],
    params: &[Param::I32],
    returns: true,
    calls_back: false,
    uses_arena: false,
};

/// The last column of the table: where control can go from a call.
struct Control {
    returns: bool,
    calls_back: bool,
}

const LEAF: Control = Control { returns: true, calls_back: false };
const EXIT: Control = Control { returns: false, calls_back: false };

/// Hands the table to the macro `$consumer`. A row starts with the file of `wasi` that implements it.
macro_rules! with_functions {
    ($consumer:ident) => {
        $consumer! {
            environment args_get                (OutputFrom OutputFrom)                LEAF;
            environment args_sizes_get          (Out<4> Out<4>)                        LEAF;
            environment environ_get             (OutputFrom OutputFrom)                LEAF;
            environment environ_sizes_get       (Out<4> Out<4>)                        LEAF;
            clocks      clock_res_get           (I32 Out<8>)                           LEAF;
            clocks      clock_time_get          (I32 I64 Out<8>)                       LEAF;
            files       fd_advise               (I32 I64 I64 I32)                      LEAF;
            files       fd_allocate             (I32 I64 I64)                          LEAF;
            control     fd_close                (I32)                                  LEAF;
            files       fd_datasync             (I32)                                  LEAF;
            control     fd_fdstat_get           (I32 Out<24>)                          LEAF;
            control     fd_fdstat_set_flags     (I32 I32)                              LEAF;
            control     fd_fdstat_set_rights    (I32 I64 I64)                          LEAF;
            metadata    fd_filestat_get         (I32 Out<64>)                          LEAF;
            files       fd_filestat_set_size    (I32 I64)                              LEAF;
            metadata    fd_filestat_set_times   (I32 I64 I64 I32)                      LEAF;
            transfer    fd_pread                (I32 Scatter I64 Out<4>)               LEAF;
            control     fd_prestat_dir_name     (I32 Output)                           LEAF;
            control     fd_prestat_get          (I32 Out<8>)                           LEAF;
            transfer    fd_pwrite               (I32 Gather I64 Out<4>)                LEAF;
            transfer    fd_read                 (I32 Scatter Out<4>)                   LEAF;
            listing     fd_readdir              (I32 Output I64 Out<4>)                LEAF;
            control     fd_renumber             (I32 I32)                              LEAF;
            files       fd_seek                 (I32 I64 I32 Out<8>)                   LEAF;
            files       fd_sync                 (I32)                                  LEAF;
            files       fd_tell                 (I32 Out<8>)                           LEAF;
            transfer    fd_write                (I32 Gather Out<4>)                    LEAF;
            paths       path_create_directory   (I32 Input)                            LEAF;
            metadata    path_filestat_get       (I32 I32 Input Out<64>)                LEAF;
            metadata    path_filestat_set_times (I32 I32 Input I64 I64 I32)            LEAF;
            paths       path_link               (I32 I32 Input I32 Input)              LEAF;
            paths       path_open               (I32 I32 Input I32 I64 I64 I32 Out<4>) LEAF;
            paths       path_readlink           (I32 Input Output Out<4>)              LEAF;
            paths       path_remove_directory   (I32 Input)                            LEAF;
            paths       path_rename             (I32 Input I32 Input)                  LEAF;
            paths       path_symlink            (Input I32 Input)                      LEAF;
            paths       path_unlink_file        (I32 Input)                            LEAF;
            poll        poll_oneoff             (InputFrom OutputFrom I32 Out<4>)      LEAF;
            process     proc_exit               (I32)                                  EXIT;
            process     proc_raise              (I32)                                  LEAF;
            process     random_get              (Output)                               LEAF;
            process     sched_yield             ()                                     LEAF;
            sockets     sock_accept             (I32 I32 Out<4>)                       LEAF;
            sockets     sock_recv               (I32 Scatter I32 Out<4> Out<2>)        LEAF;
            sockets     sock_send               (I32 Gather I32 Out<4>)                LEAF;
            sockets     sock_shutdown           (I32 I32)                              LEAF;
        }
    };
}
#[cfg(native)]
pub(super) use with_functions;

macro_rules! declare {
    ($($file:ident $name:ident ($($role:ident $(<$size:literal>)?)*) $control:ident;)*) => {
        /// Every function. Its position here is its number.
        pub const FUNCTIONS: &[Function] = &[$(Function {
            name: stringify!($name),
            roles: &[$(Role::$role $(($size))?),*],
            params: &[$(Role::$role $(($size))?.param()),*],
            returns: $control.returns,
            calls_back: $control.calls_back,
            uses_arena: false,
        }),*];
    };
}
with_functions!(declare);
