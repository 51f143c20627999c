//! TCP sockets.
//!
//! ```text
//! Unbound -> BindStarted -> Bound -> ListenStarted -> Listening
//!    |                        |
//!    +------------------------+----> ConnectStarted -> Connected, or Closed
//! ```

use core::cell::Cell;
use core::net::{IpAddr, SocketAddr};
use core::time::Duration;

use rustix::io::Errno;
use rustix::net::{self, Shutdown, SocketFlags, SocketType, sockopt};

pub use super::socket::{
    address_family, finish_bind, hop_limit, local_address, receive_buffer_size, send_buffer_size,
    set_hop_limit, set_receive_buffer_size, set_send_buffer_size,
};

use super::super::host::Host;
use super::super::outcome::NetworkResult;
use super::super::state::{ByteStream, Endpoint, Event, Phase, Socket, Tcp};
use super::socket::{MAX_INT, setting, socket};
use crate::runtime::preview2::types::{IpAddressFamily, IpSocketAddress, NetworkError, ShutdownType};
use crate::runtime::preview2::wit::{Borrow, Own};
use crate::runtime::preview2::{InputStream, Network, OutputStream, Pollable, TcpSocket};
use crate::runtime::wasi::error::Result;

type This = Borrow<TcpSocket>;

const DEFAULT_BACKLOG: i32 = 128;

/// Linux's limits on keeping a connection alive.
const MAX_KEEP_ALIVE_SECONDS: u32 = 32767;
const MAX_KEEP_ALIVE_COUNT: u32 = 127;

impl Tcp {
    fn new(socket: Socket) -> Tcp {
        Tcp {
            socket,
            backlog: Cell::new(DEFAULT_BACKLOG),
            may_receive: Cell::new(true),
            may_send: Cell::new(true),
        }
    }
}

pub fn create_tcp_socket(host: &mut Host, family: IpAddressFamily) -> NetworkResult<Own<TcpSocket>> {
    let socket = Socket::new(host, family, SocketType::STREAM)?;
    Ok(host.objects.insert(Tcp::new(socket))?)
}

pub fn start_bind(
    host: &mut Host,
    this: This,
    network: Borrow<Network>,
    address: IpSocketAddress,
) -> NetworkResult {
    host.objects.get(network)?;
    let socket = socket(host, this)?;
    socket.ensure_phase(&[Phase::Unbound])?;
    let address = unicast(socket.usable_address(address)?)?;
    // A port is free as soon as its last socket has closed.
    sockopt::set_socket_reuseaddr(&socket.fd, address.port() != 0)?;
    socket.start_bind(address)
}

fn unicast(address: SocketAddr) -> NetworkResult<SocketAddr> {
    let is_broadcast = matches!(address.ip(), IpAddr::V4(v4) if v4.is_broadcast());
    if is_broadcast || address.ip().is_multicast() {
        return Err(NetworkError::InvalidArgument.into());
    }
    Ok(address)
}

pub fn start_connect(
    host: &mut Host,
    this: This,
    network: Borrow<Network>,
    peer: IpSocketAddress,
) -> NetworkResult {
    host.objects.get(network)?;
    let socket = socket(host, this)?;
    socket.ensure_phase(&[Phase::Unbound, Phase::Bound])?;
    match net::connect(&socket.fd, &unicast(socket.peer_address(peer)?)?) {
        Ok(()) | Err(Errno::INPROGRESS) => {
            socket.phase.set(Phase::ConnectStarted);
            Ok(())
        }
        Err(errno) => {
            socket.phase.set(Phase::Closed);
            // That is how Linux says that it has no port left.
            Err(if errno == Errno::ADDRNOTAVAIL { Errno::ADDRINUSE } else { errno }.into())
        }
    }
}

pub fn finish_connect(host: &mut Host, this: This) -> NetworkResult<(Own<InputStream>, Own<OutputStream>)> {
    let socket = socket(host, this)?;
    if socket.phase.get() == Phase::ConnectStarted && !socket.is_writable()? {
        return Err(NetworkError::WouldBlock.into());
    }
    socket.finish(Phase::ConnectStarted, Phase::Connected)?;
    if let Err(errno) = sockopt::socket_error(&socket.fd)? {
        socket.phase.set(Phase::Closed);
        return Err(errno.into());
    }
    streams(host, this)
}

fn streams(host: &mut Host, this: This) -> NetworkResult<(Own<InputStream>, Own<OutputStream>)> {
    let input = host.objects.insert_child(this, ByteStream::new(Endpoint::Socket(this)))?;
    let output = host.objects.insert_child(this, ByteStream::new(Endpoint::Socket(this)))?;
    Ok((input, output))
}

pub fn start_listen(host: &mut Host, this: This) -> NetworkResult {
    let tcp = host.objects.get(this)?;
    tcp.socket.ensure_phase(&[Phase::Bound])?;
    net::listen(&tcp.socket.fd, tcp.backlog.get())?;
    tcp.socket.phase.set(Phase::ListenStarted);
    Ok(())
}

pub fn finish_listen(host: &mut Host, this: This) -> NetworkResult {
    socket(host, this)?.finish(Phase::ListenStarted, Phase::Listening)
}

pub fn is_listening(host: &mut Host, this: This) -> Result<bool> {
    Ok(socket(host, this)?.phase.get() == Phase::Listening)
}

pub fn set_listen_backlog_size(host: &mut Host, this: This, size: u64) -> NetworkResult {
    let tcp = host.objects.get(this)?;
    let backlog = setting(size, MAX_INT)?.cast_signed();
    match tcp.socket.phase.get() {
        Phase::Unbound | Phase::BindStarted | Phase::Bound => {}
        Phase::ListenStarted | Phase::Listening => net::listen(&tcp.socket.fd, backlog)?,
        Phase::ConnectStarted | Phase::Connected | Phase::Closed => {
            return Err(NetworkError::InvalidState.into());
        }
    }
    tcp.backlog.set(backlog);
    Ok(())
}

/// Linux gives the new socket the options of the listener.
pub fn accept(
    host: &mut Host,
    this: This,
) -> NetworkResult<(Own<TcpSocket>, Own<InputStream>, Own<OutputStream>)> {
    let listener = socket(host, this)?;
    if listener.phase.get() != Phase::Listening {
        return Err(NetworkError::InvalidState.into());
    }
    let fd = net::accept_with(&listener.fd, SocketFlags::NONBLOCK)?;
    let socket = Socket { fd, family: listener.family, phase: Cell::new(Phase::Connected) };
    let accepted = host.objects.insert(Tcp::new(socket))?;
    let (input, output) = streams(host, accepted.borrow())?;
    Ok((accepted, input, output))
}

pub fn remote_address(host: &mut Host, this: This) -> NetworkResult<IpSocketAddress> {
    let peer = net::getpeername(&connected(host, this)?.socket.fd)?.ok_or(NetworkError::InvalidState)?;
    Ok(SocketAddr::try_from(peer)?.into())
}

pub fn shutdown(host: &mut Host, this: This, which: ShutdownType) -> NetworkResult {
    let tcp = connected(host, this)?;
    if which != ShutdownType::Send {
        tcp.may_receive.set(false);
    }
    if which != ShutdownType::Receive {
        tcp.may_send.set(false);
    }
    let how = match which {
        ShutdownType::Receive => Shutdown::Read,
        ShutdownType::Send => Shutdown::Write,
        ShutdownType::Both => Shutdown::Both,
    };
    match net::shutdown(&tcp.socket.fd, how) {
        // The connection has ended already.
        Ok(()) | Err(Errno::NOTCONN) => Ok(()),
        Err(errno) => Err(errno.into()),
    }
}

fn connected<'a>(host: &'a Host, this: This) -> NetworkResult<&'a Tcp> {
    let tcp = host.objects.get(this)?;
    if tcp.socket.phase.get() != Phase::Connected {
        return Err(NetworkError::InvalidState.into());
    }
    Ok(tcp)
}

pub fn subscribe(host: &mut Host, this: This) -> Result<Own<Pollable>> {
    Ok(host.objects.insert_child(this, Event::Connection(this))?)
}

pub fn keep_alive_enabled(host: &mut Host, this: This) -> NetworkResult<bool> {
    Ok(sockopt::socket_keepalive(&socket(host, this)?.fd)?)
}

pub fn set_keep_alive_enabled(host: &mut Host, this: This, is_enabled: bool) -> NetworkResult {
    Ok(sockopt::set_socket_keepalive(&socket(host, this)?.fd, is_enabled)?)
}

pub fn keep_alive_idle_time(host: &mut Host, this: This) -> NetworkResult<u64> {
    Ok(sockopt::tcp_keepidle(&socket(host, this)?.fd)?.as_nanos() as u64)
}

pub fn set_keep_alive_idle_time(host: &mut Host, this: This, nanoseconds: u64) -> NetworkResult {
    Ok(sockopt::set_tcp_keepidle(&socket(host, this)?.fd, whole_seconds(nanoseconds)?)?)
}

pub fn keep_alive_interval(host: &mut Host, this: This) -> NetworkResult<u64> {
    Ok(sockopt::tcp_keepintvl(&socket(host, this)?.fd)?.as_nanos() as u64)
}

pub fn set_keep_alive_interval(host: &mut Host, this: This, nanoseconds: u64) -> NetworkResult {
    Ok(sockopt::set_tcp_keepintvl(&socket(host, this)?.fd, whole_seconds(nanoseconds)?)?)
}

pub fn keep_alive_count(host: &mut Host, this: This) -> NetworkResult<u32> {
    Ok(sockopt::tcp_keepcnt(&socket(host, this)?.fd)?)
}

pub fn set_keep_alive_count(host: &mut Host, this: This, count: u32) -> NetworkResult {
    Ok(sockopt::set_tcp_keepcnt(&socket(host, this)?.fd, setting(count.into(), MAX_KEEP_ALIVE_COUNT)?)?)
}

fn whole_seconds(nanoseconds: u64) -> NetworkResult<Duration> {
    Ok(Duration::from_secs(setting(nanoseconds.div_ceil(1_000_000_000), MAX_KEEP_ALIVE_SECONDS)?.into()))
}
