//! From the way in which a function ends to the result in its row. Errors are Linux's until then, where they can be.

use rustix::io::Errno;

use crate::runtime::preview2::types::{FileError, NetworkError};
use crate::runtime::wasi::error::{Error, Stop};

/// What a function may return if its row has the result `R`.
pub trait Outcome<R> {
    fn conclude(self) -> Result<R, Stop>;
}

/// A function that has no way to report an error can only trap.
impl<R> Outcome<R> for Result<R, Error> {
    fn conclude(self) -> Result<R, Stop> {
        match self {
            Ok(result) => Ok(result),
            Err(Error::Errno(_)) => Err(Stop::Trap("the system has refused the call")),
            Err(Error::Stop(stop)) => Err(stop),
        }
    }
}

impl<T> Outcome<Result<T, FileError>> for Result<T, Error> {
    fn conclude(self) -> Result<Result<T, FileError>, Stop> {
        match self {
            Ok(value) => Ok(Ok(value)),
            Err(Error::Errno(errno)) => Ok(Err(file_error(errno))),
            Err(Error::Stop(stop)) => Err(stop),
        }
    }
}

impl<T> Outcome<Result<T, NetworkError>> for NetworkResult<T> {
    fn conclude(self) -> Result<Result<T, NetworkError>, Stop> {
        match self {
            Ok(value) => Ok(Ok(value)),
            Err(NetworkFailure::Code(code)) => Ok(Err(code)),
            Err(NetworkFailure::Stop(stop)) => Err(stop),
        }
    }
}

/// Sockets have errors for which Linux has no number.
pub type NetworkResult<T = ()> = Result<T, NetworkFailure>;

pub enum NetworkFailure {
    Code(NetworkError),
    Stop(Stop),
}

impl From<NetworkError> for NetworkFailure {
    fn from(code: NetworkError) -> Self {
        NetworkFailure::Code(code)
    }
}

impl From<Errno> for NetworkFailure {
    fn from(errno: Errno) -> Self {
        NetworkFailure::Code(network_error(errno))
    }
}

impl From<Stop> for NetworkFailure {
    fn from(stop: Stop) -> Self {
        NetworkFailure::Stop(stop)
    }
}

impl From<Error> for NetworkFailure {
    fn from(error: Error) -> Self {
        match error {
            Error::Errno(errno) => errno.into(),
            Error::Stop(stop) => stop.into(),
        }
    }
}

pub fn file_error(errno: Errno) -> FileError {
    match errno {
        Errno::ACCESS => FileError::Access,
        Errno::AGAIN => FileError::WouldBlock,
        Errno::ALREADY => FileError::Already,
        Errno::BADF => FileError::BadDescriptor,
        Errno::BUSY => FileError::Busy,
        Errno::DEADLK => FileError::Deadlock,
        Errno::DQUOT => FileError::Quota,
        Errno::EXIST => FileError::Exist,
        Errno::FBIG => FileError::FileTooLarge,
        Errno::ILSEQ => FileError::IllegalByteSequence,
        Errno::INPROGRESS => FileError::InProgress,
        Errno::INTR => FileError::Interrupted,
        Errno::INVAL => FileError::Invalid,
        Errno::ISDIR => FileError::IsDirectory,
        Errno::LOOP => FileError::Loop,
        Errno::MLINK => FileError::TooManyLinks,
        Errno::MSGSIZE => FileError::MessageSize,
        Errno::NAMETOOLONG => FileError::NameTooLong,
        Errno::NODEV => FileError::NoDevice,
        Errno::NOENT => FileError::NoEntry,
        Errno::NOLCK => FileError::NoLock,
        Errno::NOMEM => FileError::InsufficientMemory,
        Errno::NOSPC => FileError::InsufficientSpace,
        Errno::NOTDIR => FileError::NotDirectory,
        Errno::NOTEMPTY => FileError::NotEmpty,
        Errno::NOTRECOVERABLE => FileError::NotRecoverable,
        Errno::NOTSUP | Errno::NOSYS => FileError::Unsupported,
        Errno::NOTTY => FileError::NoTty,
        Errno::NXIO => FileError::NoSuchDevice,
        Errno::OVERFLOW => FileError::Overflow,
        Errno::PERM => FileError::NotPermitted,
        Errno::PIPE => FileError::Pipe,
        Errno::ROFS => FileError::ReadOnly,
        Errno::SPIPE => FileError::InvalidSeek,
        Errno::TXTBSY => FileError::TextFileBusy,
        Errno::XDEV => FileError::CrossDevice,
        _ => FileError::Io,
    }
}

pub fn network_error(errno: Errno) -> NetworkError {
    match errno {
        Errno::ACCESS | Errno::PERM => NetworkError::AccessDenied,
        Errno::NOTSUP | Errno::AFNOSUPPORT | Errno::PROTONOSUPPORT | Errno::NOPROTOOPT => {
            NetworkError::NotSupported
        }
        Errno::INVAL | Errno::DESTADDRREQ => NetworkError::InvalidArgument,
        Errno::NOMEM | Errno::NOBUFS => NetworkError::OutOfMemory,
        Errno::TIMEDOUT => NetworkError::Timeout,
        Errno::ALREADY => NetworkError::ConcurrencyConflict,
        Errno::AGAIN => NetworkError::WouldBlock,
        Errno::NOTCONN | Errno::ISCONN => NetworkError::InvalidState,
        Errno::MFILE | Errno::NFILE => NetworkError::NewSocketLimit,
        Errno::ADDRNOTAVAIL => NetworkError::AddressNotBindable,
        Errno::ADDRINUSE => NetworkError::AddressInUse,
        Errno::HOSTUNREACH | Errno::HOSTDOWN | Errno::NETUNREACH | Errno::NETDOWN | Errno::NONET => {
            NetworkError::RemoteUnreachable
        }
        Errno::CONNREFUSED => NetworkError::ConnectionRefused,
        Errno::CONNRESET | Errno::NETRESET => NetworkError::ConnectionReset,
        Errno::CONNABORTED | Errno::PROTO => NetworkError::ConnectionAborted,
        Errno::MSGSIZE => NetworkError::DatagramTooLarge,
        _ => NetworkError::Unknown,
    }
}
