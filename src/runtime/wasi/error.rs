//! How a call fails. Error numbers are Linux's own until they reach the module.

use rustix::io::Errno;

pub type Result<T = (), E = Error> = core::result::Result<T, E>;

pub enum Error {
    /// The module is told, and carries on.
    Errno(Errno),
    Stop(Stop),
}

/// Why a call does not return to the module.
pub enum Stop {
    Exit(u32),
    /// It was given a pointer that cannot be followed, for this reason.
    Trap(&'static str),
}

impl From<Errno> for Error {
    fn from(errno: Errno) -> Error {
        Error::Errno(errno)
    }
}

impl From<Stop> for Error {
    fn from(stop: Stop) -> Error {
        Error::Stop(stop)
    }
}

macro_rules! errnos {
    ($($name:ident)*) => { &[$(Errno::$name),*] };
}

/// The errors in WASI's order, which numbers them from 1.
const ORDER: &[Errno] = errnos! {
    TOOBIG ACCESS ADDRINUSE ADDRNOTAVAIL AFNOSUPPORT AGAIN ALREADY BADF BADMSG BUSY
    CANCELED CHILD CONNABORTED CONNREFUSED CONNRESET DEADLK DESTADDRREQ DOM DQUOT EXIST
    FAULT FBIG HOSTUNREACH IDRM ILSEQ INPROGRESS INTR INVAL IO ISCONN
    ISDIR LOOP MFILE MLINK MSGSIZE MULTIHOP NAMETOOLONG NETDOWN NETRESET NETUNREACH
    NFILE NOBUFS NODEV NOENT NOEXEC NOLCK NOLINK NOMEM NOMSG NOPROTOOPT
    NOSPC NOSYS NOTCONN NOTDIR NOTEMPTY NOTRECOVERABLE NOTSOCK NOTSUP NOTTY NXIO
    OVERFLOW OWNERDEAD PERM PIPE PROTO PROTONOSUPPORT PROTOTYPE RANGE ROFS SPIPE
    SRCH STALE TIMEDOUT TXTBSY XDEV
};

/// WASI's number for `errno`. An error that only Linux has counts as an I/O error.
pub fn number(errno: Errno) -> u16 {
    match ORDER.iter().position(|&known| known == errno) {
        Some(position) => position as u16 + 1,
        None => number(Errno::IO),
    }
}
