//! Receiving datagrams.

use core::net::SocketAddr;

use rustix::net::{self, RecvFlags};

use super::super::host::Host;
use super::super::outcome::{NetworkFailure, NetworkResult};
use super::super::state::Event;
use super::udp::MAX_DATAGRAMS;
use crate::runtime::preview2::types::{IncomingDatagram, NetworkError};
use crate::runtime::preview2::wit::{Borrow, List, Own};
use crate::runtime::preview2::{IncomingDatagramStream, Pollable};
use crate::runtime::wasi::error::Result;
use crate::runtime::wasi::streams::Direction;

type This = Borrow<IncomingDatagramStream>;

/// No datagram is longer.
const MAX_LEN: u64 = u16::MAX as u64;

pub fn receive(host: &mut Host, this: This, most: u64) -> NetworkResult<List<IncomingDatagram>> {
    let room = host.new_list(most.min(MAX_DATAGRAMS.into()))?;
    let mut count = 0;
    while count < room.len {
        match receive_one(host, this) {
            Ok(datagram) => host.set_element(room, count, datagram)?,
            Err(NetworkFailure::Code(code)) if code == NetworkError::WouldBlock || count > 0 => break,
            Err(failure) => return Err(failure),
        }
        count += 1;
    }
    Ok(List { len: count, ..room })
}

fn receive_one(host: &mut Host, this: This) -> NetworkResult<IncomingDatagram> {
    let buffer = host.new_list(MAX_LEN)?;
    let udp = host.objects.get(this)?.udp(host.objects)?;
    loop {
        let bytes = host.cx.memory.bytes_mut(buffer.output())?;
        let (len, _, sender) = net::recvfrom(&udp.socket.fd, bytes, RecvFlags::empty())?;
        let sender = SocketAddr::try_from(sender.ok_or(NetworkError::Unknown)?)?;
        // What arrived before the peer was chosen may be from anybody.
        let is_peer = |peer: SocketAddr| peer.ip() == sender.ip() && peer.port() == sender.port();
        if udp.peer.get().is_none_or(is_peer) {
            return Ok(IncomingDatagram { data: host.shorten(buffer, len)?, remote_address: sender.into() });
        }
    }
}

pub fn subscribe(host: &mut Host, this: This) -> Result<Own<Pollable>> {
    let socket = host.objects.get(this)?.socket;
    Ok(host.objects.insert_child(this, Event::Datagram(socket, Direction::Read))?)
}
