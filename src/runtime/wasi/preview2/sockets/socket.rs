//! What TCP and UDP sockets have in common.

use core::cell::Cell;
use core::net::SocketAddr;

use rustix::event::Timespec;
use rustix::fd::AsFd;
use rustix::net::{self, AddressFamily, SocketFlags, SocketType, sockopt};

use super::super::host::Host;
use super::super::objects::Stored;
use super::super::outcome::NetworkResult;
use super::super::state::{Phase, Socket, Tcp, Udp};
use super::network;
use crate::runtime::preview2::types::{IpAddressFamily, IpSocketAddress, NetworkError};
use crate::runtime::preview2::wit::Borrow;
use crate::runtime::wasi::error::Result;
use crate::runtime::wasi::streams::Direction;
use crate::runtime::wasi::transfer::{Blocking, Channel};

impl Socket {
    pub fn new(host: &Host, family: IpAddressFamily, kind: SocketType) -> NetworkResult<Socket> {
        network::ensure_granted(host)?;
        let is_v6 = family == IpAddressFamily::Ipv6;
        let domain = if is_v6 { AddressFamily::INET6 } else { AddressFamily::INET };
        let fd = net::socket_with(domain, kind, SocketFlags::NONBLOCK, None)?;
        if is_v6 {
            sockopt::set_ipv6_v6only(&fd, true)?;
        }
        Ok(Socket { fd, family, phase: Cell::new(Phase::Unbound) })
    }

    /// `address`, if it is of this socket's family. One of IPv4 in the form of IPv6 is of neither.
    pub fn usable_address(&self, address: IpSocketAddress) -> NetworkResult<SocketAddr> {
        match (self.family, SocketAddr::from(address)) {
            (IpAddressFamily::Ipv4, address @ SocketAddr::V4(_)) => Ok(address),
            (IpAddressFamily::Ipv6, SocketAddr::V6(v6)) if v6.ip().to_ipv4_mapped().is_none() => {
                Ok(v6.into())
            }
            _ => Err(NetworkError::InvalidArgument.into()),
        }
    }

    /// The same for the address of a peer, no part of which can be left open.
    pub fn peer_address(&self, address: IpSocketAddress) -> NetworkResult<SocketAddr> {
        let address = self.usable_address(address)?;
        if address.ip().is_unspecified() || address.port() == 0 {
            return Err(NetworkError::InvalidArgument.into());
        }
        Ok(address)
    }

    /// Checks that an operation which needs one of these phases can start.
    pub fn ensure_phase(&self, allowed: &[Phase]) -> NetworkResult {
        match self.phase.get() {
            phase if allowed.contains(&phase) => Ok(()),
            Phase::BindStarted | Phase::ListenStarted | Phase::ConnectStarted => {
                Err(NetworkError::ConcurrencyConflict.into())
            }
            _ => Err(NetworkError::InvalidState.into()),
        }
    }

    /// Ends an operation that did all its work when it was started.
    pub fn finish(&self, started: Phase, finished: Phase) -> NetworkResult {
        if self.phase.get() != started {
            return Err(NetworkError::NotInProgress.into());
        }
        self.phase.set(finished);
        Ok(())
    }

    pub fn start_bind(&self, address: SocketAddr) -> NetworkResult {
        net::bind(&self.fd, &address)?;
        self.phase.set(Phase::BindStarted);
        Ok(())
    }

    pub fn local_address(&self) -> NetworkResult<SocketAddr> {
        Ok(net::getsockname(&self.fd)?.try_into()?)
    }

    pub fn is_writable(&self) -> NetworkResult<bool> {
        let channel = Channel { fd: self.fd.as_fd(), direction: Direction::Write, blocking: Blocking::Never };
        Ok(channel.poll(Some(&Timespec::default()))?)
    }
}

/// A resource that has a [`Socket`].
pub trait HasSocket: Stored<State: AsRef<Socket>> + 'static {}

impl<R: Stored<State: AsRef<Socket>> + 'static> HasSocket for R {}

impl AsRef<Socket> for Tcp {
    fn as_ref(&self) -> &Socket {
        &self.socket
    }
}

impl AsRef<Socket> for Udp {
    fn as_ref(&self) -> &Socket {
        &self.socket
    }
}

pub fn socket<'a, R: HasSocket>(host: &'a Host, this: Borrow<R>) -> Result<&'a Socket> {
    Ok(host.objects.get(this)?.as_ref())
}

pub fn finish_bind(host: &mut Host, this: Borrow<impl HasSocket>) -> NetworkResult {
    socket(host, this)?.finish(Phase::BindStarted, Phase::Bound)
}

pub fn address_family(host: &mut Host, this: Borrow<impl HasSocket>) -> Result<IpAddressFamily> {
    Ok(socket(host, this)?.family)
}

pub fn local_address(host: &mut Host, this: Borrow<impl HasSocket>) -> NetworkResult<IpSocketAddress> {
    let socket = socket(host, this)?;
    if matches!(socket.phase.get(), Phase::Unbound | Phase::BindStarted | Phase::Closed) {
        return Err(NetworkError::InvalidState.into());
    }
    Ok(socket.local_address()?.into())
}

pub fn hop_limit(host: &mut Host, this: Borrow<impl HasSocket>) -> NetworkResult<u8> {
    let socket = socket(host, this)?;
    match socket.family {
        IpAddressFamily::Ipv4 => Ok(sockopt::ip_ttl(&socket.fd)? as u8),
        IpAddressFamily::Ipv6 => Ok(sockopt::ipv6_unicast_hops(&socket.fd)?),
    }
}

pub fn set_hop_limit(host: &mut Host, this: Borrow<impl HasSocket>, limit: u8) -> NetworkResult {
    let (socket, limit) = (socket(host, this)?, setting(limit.into(), u8::MAX.into())?);
    match socket.family {
        IpAddressFamily::Ipv4 => Ok(sockopt::set_ip_ttl(&socket.fd, limit)?),
        IpAddressFamily::Ipv6 => Ok(sockopt::set_ipv6_unicast_hops(&socket.fd, Some(limit as u8))?),
    }
}

// Linux doubles the size that it is given, to allow for its bookkeeping, and reports the double.

pub fn receive_buffer_size(host: &mut Host, this: Borrow<impl HasSocket>) -> NetworkResult<u64> {
    Ok(sockopt::socket_recv_buffer_size(&socket(host, this)?.fd)? as u64 / 2)
}

pub fn set_receive_buffer_size(host: &mut Host, this: Borrow<impl HasSocket>, size: u64) -> NetworkResult {
    Ok(sockopt::set_socket_recv_buffer_size(&socket(host, this)?.fd, setting(size, MAX_INT)? as usize)?)
}

pub fn send_buffer_size(host: &mut Host, this: Borrow<impl HasSocket>) -> NetworkResult<u64> {
    Ok(sockopt::socket_send_buffer_size(&socket(host, this)?.fd)? as u64 / 2)
}

pub fn set_send_buffer_size(host: &mut Host, this: Borrow<impl HasSocket>, size: u64) -> NetworkResult {
    Ok(sockopt::set_socket_send_buffer_size(&socket(host, this)?.fd, setting(size, MAX_INT)? as usize)?)
}

pub const MAX_INT: u32 = i32::MAX.cast_unsigned();

/// The value for an option. Only zero is an error, and one over Linux's limit becomes that.
pub fn setting(value: u64, limit: u32) -> NetworkResult<u32> {
    if value == 0 {
        return Err(NetworkError::InvalidArgument.into());
    }
    Ok(value.min(limit.into()) as u32)
}
