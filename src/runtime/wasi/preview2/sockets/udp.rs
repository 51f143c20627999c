//! UDP sockets.

use core::cell::Cell;

use rustix::net::{self, SocketType};

pub use super::socket::{
    address_family, finish_bind, hop_limit as unicast_hop_limit, local_address, receive_buffer_size,
    send_buffer_size, set_hop_limit as set_unicast_hop_limit, set_receive_buffer_size, set_send_buffer_size,
};

use super::super::host::Host;
use super::super::objects::Objects;
use super::super::outcome::NetworkResult;
use super::super::state::{DatagramStream, Event, Phase, Socket, Udp};
use super::socket::socket;
use crate::runtime::preview2::types::{IpAddressFamily, IpSocketAddress, NetworkError};
use crate::runtime::preview2::wit::{Borrow, Own};
use crate::runtime::preview2::{
    IncomingDatagramStream, Network, OutgoingDatagramStream, Pollable, UdpSocket,
};
use crate::runtime::wasi::error::Result;

type This = Borrow<UdpSocket>;

/// The most datagrams that one call receives or sends.
pub const MAX_DATAGRAMS: u32 = 16;

pub fn create_udp_socket(host: &mut Host, family: IpAddressFamily) -> NetworkResult<Own<UdpSocket>> {
    let socket = Socket::new(host, family, SocketType::DGRAM)?;
    Ok(host.objects.insert(Udp { socket, peer: Cell::new(None), pairs: Cell::new(0) })?)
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
    socket.start_bind(socket.usable_address(address)?)
}

pub fn stream(
    host: &mut Host,
    this: This,
    peer: Option<IpSocketAddress>,
) -> NetworkResult<(Own<IncomingDatagramStream>, Own<OutgoingDatagramStream>)> {
    let udp = host.objects.get(this)?;
    if udp.socket.phase.get() != Phase::Bound {
        return Err(NetworkError::InvalidState.into());
    }
    let peer = match peer {
        Some(address) => Some(udp.socket.peer_address(address)?),
        None => None,
    };
    if udp.peer.take().is_some() {
        disconnect(&udp.socket)?;
    }
    if let Some(address) = peer {
        net::connect(&udp.socket.fd, &address)?;
        udp.peer.set(peer);
    }

    let pair = udp.pairs.get() + 1;
    udp.pairs.set(pair);
    let stream = || DatagramStream { socket: this, pair, permit: Cell::new(0) };
    Ok((host.objects.insert_child(this, stream())?, host.objects.insert_child(this, stream())?))
}

/// Linux takes back a port that it chose itself, whereas in WASI the socket stays bound. So it is bound again.
fn disconnect(socket: &Socket) -> NetworkResult {
    let port = socket.local_address()?.port();
    net::connect_unspec(&socket.fd)?;
    let mut address = socket.local_address()?;
    if address.port() == 0 {
        address.set_port(port);
        net::bind(&socket.fd, &address)?;
    }
    Ok(())
}

pub fn remote_address(host: &mut Host, this: This) -> NetworkResult<IpSocketAddress> {
    Ok(host.objects.get(this)?.peer.get().ok_or(NetworkError::InvalidState)?.into())
}

/// No operation of the socket itself takes any time.
pub fn subscribe(host: &mut Host, this: This) -> Result<Own<Pollable>> {
    Ok(host.objects.insert_child(this, Event::Immediate)?)
}

impl DatagramStream {
    /// Its socket, unless that has made a later pair of streams.
    pub fn udp<'a>(&self, objects: &'a Objects) -> NetworkResult<&'a Udp> {
        let udp = objects.get(self.socket)?;
        if udp.pairs.get() != self.pair {
            return Err(NetworkError::InvalidState.into());
        }
        Ok(udp)
    }
}
