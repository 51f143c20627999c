//! What a component may import when it becomes an executable: the world `wasi:cli/command` of WASI 0.2.
//!
//! The compiler checks imports against this table, and the stub builds its dispatch from it. A row is written
//! with Rust's names and types, so a function of the stub that disagrees with its row does not compile.
//!
//! The host is a leaf. Each function is as if lifted, with UTF-8, over a memory of its own: the *exchange
//! memory*. Generated code copies arguments into that, and results out of it. A handle is passed as its *rep*,
//! a number that the host chose. The exchange memory is an arena, whose first free address is the `u32` at
//! address 0.

mod name;
pub mod types;
pub mod wit;

use self::name::name;
use self::types::*;
use self::wit::{Borrow, IsResource, List, Never, Own, Payload, String, Wit};
pub use self::wit::{Resource, Type};

#[derive(Debug)]
pub struct Function {
    /// It has no version, since all of 0.2 are compatible.
    pub interface: &'static str,
    /// Such as `[method]output-stream.write`. To drop a resource, call its `[dtor]NAME` with the rep.
    pub name: &'static str,
    pub params: &'static [Type],
    pub result: Option<Type>,
    /// If not, it ends the process.
    pub returns: bool,
}

/// Hands the table to the macro `$consumer`. After `in` comes the module of the stub that implements the rows.
/// A method also takes a `Borrow` of its resource, first.
macro_rules! with_functions {
    ($consumer:ident) => {
        $consumer! {
            resource "wasi:io/error" Error in errors {
                to_debug_string() -> String;
            }
            resource "wasi:io/poll" Pollable in poll {
                ready() -> bool;
                block() -> ();
            }
            resource "wasi:io/streams" InputStream in input {
                read(u64) -> Result<List<u8>, StreamError>;
                blocking_read(u64) -> Result<List<u8>, StreamError>;
                skip(u64) -> Result<u64, StreamError>;
                blocking_skip(u64) -> Result<u64, StreamError>;
                subscribe() -> Own<Pollable>;
            }
            resource "wasi:io/streams" OutputStream in output {
                check_write() -> Result<u64, StreamError>;
                write(List<u8>) -> Result<(), StreamError>;
                blocking_write_and_flush(List<u8>) -> Result<(), StreamError>;
                flush() -> Result<(), StreamError>;
                blocking_flush() -> Result<(), StreamError>;
                subscribe() -> Own<Pollable>;
                write_zeroes(u64) -> Result<(), StreamError>;
                blocking_write_zeroes_and_flush(u64) -> Result<(), StreamError>;
                splice(Borrow<InputStream>, u64) -> Result<u64, StreamError>;
                blocking_splice(Borrow<InputStream>, u64) -> Result<u64, StreamError>;
            }
            resource "wasi:cli/terminal-input" TerminalInput in cli {}
            resource "wasi:cli/terminal-output" TerminalOutput in cli {}
            resource "wasi:filesystem/types" Descriptor in filesystem {
                read_via_stream(u64) -> Result<Own<InputStream>, FileError>;
                write_via_stream(u64) -> Result<Own<OutputStream>, FileError>;
                append_via_stream() -> Result<Own<OutputStream>, FileError>;
                advise(u64, u64, Advice) -> Result<(), FileError>;
                sync_data() -> Result<(), FileError>;
                get_flags() -> Result<DescriptorFlags, FileError>;
                get_type() -> Result<DescriptorType, FileError>;
                set_size(u64) -> Result<(), FileError>;
                set_times(NewTimestamp, NewTimestamp) -> Result<(), FileError>;
                read(u64, u64) -> Result<(List<u8>, bool), FileError>;
                write(List<u8>, u64) -> Result<u64, FileError>;
                read_directory() -> Result<Own<DirectoryEntryStream>, FileError>;
                sync() -> Result<(), FileError>;
                create_directory_at(String) -> Result<(), FileError>;
                stat() -> Result<DescriptorStat, FileError>;
                stat_at(PathFlags, String) -> Result<DescriptorStat, FileError>;
                set_times_at(PathFlags, String, NewTimestamp, NewTimestamp) -> Result<(), FileError>;
                link_at(PathFlags, String, Borrow<Descriptor>, String) -> Result<(), FileError>;
                open_at(PathFlags, String, OpenFlags, DescriptorFlags) -> Result<Own<Descriptor>, FileError>;
                readlink_at(String) -> Result<String, FileError>;
                remove_directory_at(String) -> Result<(), FileError>;
                rename_at(String, Borrow<Descriptor>, String) -> Result<(), FileError>;
                symlink_at(String, String) -> Result<(), FileError>;
                unlink_file_at(String) -> Result<(), FileError>;
                is_same_object(Borrow<Descriptor>) -> bool;
                metadata_hash() -> Result<MetadataHashValue, FileError>;
                metadata_hash_at(PathFlags, String) -> Result<MetadataHashValue, FileError>;
            }
            resource "wasi:filesystem/types" DirectoryEntryStream in entries {
                read_directory_entry() -> Result<Option<DirectoryEntry>, FileError>;
            }
            resource "wasi:sockets/network" Network in network {}
            resource "wasi:sockets/ip-name-lookup" ResolveAddressStream in lookup {
                resolve_next_address() -> Result<Option<IpAddress>, NetworkError>;
                subscribe() -> Own<Pollable>;
            }
            resource "wasi:sockets/tcp" TcpSocket in tcp {
                start_bind(Borrow<Network>, IpSocketAddress) -> Result<(), NetworkError>;
                finish_bind() -> Result<(), NetworkError>;
                start_connect(Borrow<Network>, IpSocketAddress) -> Result<(), NetworkError>;
                finish_connect() -> Result<(Own<InputStream>, Own<OutputStream>), NetworkError>;
                start_listen() -> Result<(), NetworkError>;
                finish_listen() -> Result<(), NetworkError>;
                accept() -> Result<(Own<TcpSocket>, Own<InputStream>, Own<OutputStream>), NetworkError>;
                local_address() -> Result<IpSocketAddress, NetworkError>;
                remote_address() -> Result<IpSocketAddress, NetworkError>;
                is_listening() -> bool;
                address_family() -> IpAddressFamily;
                set_listen_backlog_size(u64) -> Result<(), NetworkError>;
                keep_alive_enabled() -> Result<bool, NetworkError>;
                set_keep_alive_enabled(bool) -> Result<(), NetworkError>;
                keep_alive_idle_time() -> Result<u64, NetworkError>;
                set_keep_alive_idle_time(u64) -> Result<(), NetworkError>;
                keep_alive_interval() -> Result<u64, NetworkError>;
                set_keep_alive_interval(u64) -> Result<(), NetworkError>;
                keep_alive_count() -> Result<u32, NetworkError>;
                set_keep_alive_count(u32) -> Result<(), NetworkError>;
                hop_limit() -> Result<u8, NetworkError>;
                set_hop_limit(u8) -> Result<(), NetworkError>;
                receive_buffer_size() -> Result<u64, NetworkError>;
                set_receive_buffer_size(u64) -> Result<(), NetworkError>;
                send_buffer_size() -> Result<u64, NetworkError>;
                set_send_buffer_size(u64) -> Result<(), NetworkError>;
                subscribe() -> Own<Pollable>;
                shutdown(ShutdownType) -> Result<(), NetworkError>;
            }
            resource "wasi:sockets/udp" UdpSocket in udp {
                start_bind(Borrow<Network>, IpSocketAddress) -> Result<(), NetworkError>;
                finish_bind() -> Result<(), NetworkError>;
                stream(Option<IpSocketAddress>)
                    -> Result<(Own<IncomingDatagramStream>, Own<OutgoingDatagramStream>), NetworkError>;
                local_address() -> Result<IpSocketAddress, NetworkError>;
                remote_address() -> Result<IpSocketAddress, NetworkError>;
                address_family() -> IpAddressFamily;
                unicast_hop_limit() -> Result<u8, NetworkError>;
                set_unicast_hop_limit(u8) -> Result<(), NetworkError>;
                receive_buffer_size() -> Result<u64, NetworkError>;
                set_receive_buffer_size(u64) -> Result<(), NetworkError>;
                send_buffer_size() -> Result<u64, NetworkError>;
                set_send_buffer_size(u64) -> Result<(), NetworkError>;
                subscribe() -> Own<Pollable>;
            }
            resource "wasi:sockets/udp" IncomingDatagramStream in incoming {
                receive(u64) -> Result<List<IncomingDatagram>, NetworkError>;
                subscribe() -> Own<Pollable>;
            }
            resource "wasi:sockets/udp" OutgoingDatagramStream in outgoing {
                check_send() -> Result<u64, NetworkError>;
                send(List<OutgoingDatagram>) -> Result<u64, NetworkError>;
                subscribe() -> Own<Pollable>;
            }

            functions "wasi:io/poll" in poll {
                poll(List<Borrow<Pollable>>) -> List<u32>;
            }
            functions "wasi:cli/environment" in cli {
                get_environment() -> List<(String, String)>;
                get_arguments() -> List<String>;
                initial_cwd() -> Option<String>;
            }
            functions "wasi:cli/exit" in cli {
                exit(Result<(), ()>) -> Never;
                exit_with_code(u8) -> Never;
            }
            functions "wasi:cli/stdin" in cli { get_stdin() -> Own<InputStream>; }
            functions "wasi:cli/stdout" in cli { get_stdout() -> Own<OutputStream>; }
            functions "wasi:cli/stderr" in cli { get_stderr() -> Own<OutputStream>; }
            functions "wasi:cli/terminal-stdin" in cli { get_terminal_stdin() -> Option<Own<TerminalInput>>; }
            functions "wasi:cli/terminal-stdout" in cli { get_terminal_stdout() -> Option<Own<TerminalOutput>>; }
            functions "wasi:cli/terminal-stderr" in cli { get_terminal_stderr() -> Option<Own<TerminalOutput>>; }
            functions "wasi:clocks/monotonic-clock" in monotonic_clock {
                now() -> u64;
                resolution() -> u64;
                subscribe_instant(u64) -> Own<Pollable>;
                subscribe_duration(u64) -> Own<Pollable>;
            }
            functions "wasi:clocks/wall-clock" in wall_clock {
                now() -> Datetime;
                resolution() -> Datetime;
            }
            functions "wasi:random/random" in random {
                get_random_bytes(u64) -> List<u8>;
                get_random_u64() -> u64;
            }
            functions "wasi:random/insecure" in random {
                get_insecure_random_bytes(u64) -> List<u8>;
                get_insecure_random_u64() -> u64;
            }
            functions "wasi:random/insecure-seed" in random {
                insecure_seed() -> (u64, u64);
            }
            functions "wasi:filesystem/types" in errors {
                filesystem_error_code(Borrow<Error>) -> Option<FileError>;
            }
            functions "wasi:filesystem/preopens" in filesystem {
                get_directories() -> List<(Own<Descriptor>, String)>;
            }
            functions "wasi:sockets/network" in errors {
                network_error_code(Borrow<Error>) -> Option<NetworkError>;
            }
            functions "wasi:sockets/instance-network" in network {
                instance_network() -> Own<Network>;
            }
            functions "wasi:sockets/ip-name-lookup" in lookup {
                resolve_addresses(Borrow<Network>, String) -> Result<Own<ResolveAddressStream>, NetworkError>;
            }
            functions "wasi:sockets/tcp-create-socket" in tcp {
                create_tcp_socket(IpAddressFamily) -> Result<Own<TcpSocket>, NetworkError>;
            }
            functions "wasi:sockets/udp-create-socket" in udp {
                create_udp_socket(IpAddressFamily) -> Result<Own<UdpSocket>, NetworkError>;
            }
        }
    };
}
#[cfg(stub)]
pub(super) use with_functions;

macro_rules! declare {
    (
        $(resource $home:literal $resource:ident in $_methods_module:ident {
            $($method:ident ($($method_param:ty),*) -> $method_result:ty;)*
        })*
        $(functions $interface:literal in $_module:ident {
            $($function:ident ($($param:ty),*) -> $result:ty;)*
        })*
    ) => {
        $(
            pub enum $resource {}

            impl IsResource for $resource {
                const RESOURCE: Resource = Resource { interface: $home, name: name!($resource) };
            }
        )*

        pub const RESOURCES: &[Resource] = &[$($resource::RESOURCE),*];

        /// Every function. Its position here is its number.
        pub const FUNCTIONS: &[Function] = &[
            $(
                function::<()>($home, name!("[dtor]" $resource), &[Type::U32]),
                $(function::<$method_result>(
                    $home,
                    name!("[method]" $resource "." $method),
                    &[<Borrow<$resource>>::TYPE, $(<$method_param>::TYPE),*],
                ),)*
            )*
            $($(function::<$result>($interface, name!($function), &[$(<$param>::TYPE),*]),)*)*
        ];
    };
}
with_functions!(declare);

const fn function<R: Payload>(
    interface: &'static str,
    name: &'static str,
    params: &'static [Type],
) -> Function {
    Function { interface, name, params, result: R::PAYLOAD, returns: R::IS_INHABITED }
}
