//! The types that WASI 0.2 names. `FileError` and `NetworkError` are the two that it calls `error-code`.

#![cfg_attr(not(stub), expect(dead_code, reason = "the compiler needs only the types"))]

use super::Error;
use super::name::name;
use super::wit::{List, Own, Payload, String, Type, Wit};

/// Hands each type to the macro `$consumer`.
macro_rules! with_types {
    ($consumer:ident) => {
        $consumer!(variant StreamError { LastOperationFailed(Own<Error>), Closed });
        $consumer!(record Datetime { seconds: u64, nanoseconds: u32 });

        $consumer!(enum DescriptorType {
            Unknown, BlockDevice, CharacterDevice, Directory, Fifo, SymbolicLink, RegularFile, Socket
        });
        $consumer!(flags DescriptorFlags {
            read, write, file_integrity_sync, data_integrity_sync, requested_write_sync, mutate_directory
        });
        $consumer!(flags PathFlags { symlink_follow });
        $consumer!(flags OpenFlags { create, directory, exclusive, truncate });
        $consumer!(record DescriptorStat {
            r#type: DescriptorType,
            link_count: u64,
            size: u64,
            data_access_timestamp: Option<Datetime>,
            data_modification_timestamp: Option<Datetime>,
            status_change_timestamp: Option<Datetime>
        });
        $consumer!(variant NewTimestamp { NoChange, Now, Timestamp(Datetime) });
        $consumer!(record DirectoryEntry { r#type: DescriptorType, name: String });
        $consumer!(enum FileError {
            Access, WouldBlock, Already, BadDescriptor, Busy, Deadlock, Quota, Exist, FileTooLarge,
            IllegalByteSequence, InProgress, Interrupted, Invalid, Io, IsDirectory, Loop, TooManyLinks,
            MessageSize, NameTooLong, NoDevice, NoEntry, NoLock, InsufficientMemory, InsufficientSpace,
            NotDirectory, NotEmpty, NotRecoverable, Unsupported, NoTty, NoSuchDevice, Overflow, NotPermitted,
            Pipe, ReadOnly, InvalidSeek, TextFileBusy, CrossDevice
        });
        $consumer!(enum Advice { Normal, Sequential, Random, WillNeed, DontNeed, NoReuse });
        $consumer!(record MetadataHashValue { lower: u64, upper: u64 });

        $consumer!(enum NetworkError {
            Unknown, AccessDenied, NotSupported, InvalidArgument, OutOfMemory, Timeout, ConcurrencyConflict,
            NotInProgress, WouldBlock, InvalidState, NewSocketLimit, AddressNotBindable, AddressInUse,
            RemoteUnreachable, ConnectionRefused, ConnectionReset, ConnectionAborted, DatagramTooLarge,
            NameUnresolvable, TemporaryResolverFailure, PermanentResolverFailure
        });
        $consumer!(enum IpAddressFamily { Ipv4, Ipv6 });
        $consumer!(variant IpAddress { Ipv4([u8; 4]), Ipv6([u16; 8]) });
        $consumer!(record Ipv4SocketAddress { port: u16, address: [u8; 4] });
        $consumer!(record Ipv6SocketAddress { port: u16, flow_info: u32, address: [u16; 8], scope_id: u32 });
        $consumer!(variant IpSocketAddress { Ipv4(Ipv4SocketAddress), Ipv6(Ipv6SocketAddress) });
        $consumer!(enum ShutdownType { Receive, Send, Both });
        $consumer!(record IncomingDatagram { data: List<u8>, remote_address: IpSocketAddress });
        $consumer!(record OutgoingDatagram { data: List<u8>, remote_address: Option<IpSocketAddress> });
    };
}
#[cfg(stub)]
pub(in crate::runtime) use with_types;

macro_rules! declare {
    (record $name:ident { $($field:ident: $type:ty),* }) => {
        pub struct $name {
            $(pub $field: $type),*
        }

        impl Wit for $name {
            const TYPE: Type = Type::Record(&[$((name!($field), <$type>::TYPE)),*]);
        }
    };
    (variant $name:ident { $($case:ident $(($payload:ty))?),* }) => {
        pub enum $name {
            $($case $(($payload))?),*
        }

        #[allow(unused_parens, reason = "without a payload they are the unit type")]
        impl Wit for $name {
            const TYPE: Type = Type::Variant(&[$((name!($case), <($($payload)?)>::PAYLOAD)),*]);
        }
    };
    (enum $name:ident { $($case:ident),* }) => {
        #[derive(Clone, Copy, PartialEq)]
        pub enum $name {
            $($case),*
        }

        impl Wit for $name {
            const TYPE: Type = Type::Enum(&[$(name!($case)),*]);
        }
    };
    (flags $name:ident { $($flag:ident),* }) => {
        #[derive(Clone, Copy, Default)]
        pub struct $name {
            $(pub $flag: bool),*
        }

        impl Wit for $name {
            const TYPE: Type = Type::Flags(&[$(name!($flag)),*]);
        }
    };
}
with_types!(declare);
