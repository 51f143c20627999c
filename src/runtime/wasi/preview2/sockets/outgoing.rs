//! Sending datagrams.

use rustix::net::{self, SendFlags};

use super::super::host::Host;
use super::super::outcome::{NetworkFailure, NetworkResult};
use super::super::state::{Event, Udp};
use super::udp::MAX_DATAGRAMS;
use crate::runtime::preview2::types::{NetworkError, OutgoingDatagram};
use crate::runtime::preview2::wit::{Borrow, List, Own};
use crate::runtime::preview2::{OutgoingDatagramStream, Pollable};
use crate::runtime::wasi::error::{Result, Stop};
use crate::runtime::wasi::streams::Direction;

type This = Borrow<OutgoingDatagramStream>;

pub fn check_send(host: &mut Host, this: This) -> NetworkResult<u64> {
    let stream = host.objects.get(this)?;
    let permit = if stream.udp(host.objects)?.socket.is_writable()? { MAX_DATAGRAMS } else { 0 };
    stream.permit.set(permit);
    Ok(permit.into())
}

/// An error is reported only if it stops the first datagram. Otherwise the count is short.
pub fn send(host: &mut Host, this: This, datagrams: List<OutgoingDatagram>) -> NetworkResult<u64> {
    let stream = host.objects.get(this)?;
    let udp = stream.udp(host.objects)?;
    let Some(left) = stream.permit.get().checked_sub(datagrams.len) else {
        return Err(Stop::Trap("there are more datagrams than `check-send` permitted").into());
    };
    stream.permit.set(left);
    let mut count = 0;
    while count < datagrams.len {
        match send_one(host, udp, host.element(datagrams, count)?) {
            Ok(()) => count += 1,
            Err(NetworkFailure::Code(code)) if code == NetworkError::WouldBlock || count > 0 => break,
            Err(failure) => return Err(failure),
        }
    }
    Ok(count.into())
}

fn send_one(host: &Host, udp: &Udp, datagram: OutgoingDatagram) -> NetworkResult {
    let bytes = host.cx.memory.bytes(datagram.data.input())?;
    let address = match datagram.remote_address {
        Some(address) => Some(udp.socket.peer_address(address)?),
        None => None,
    };
    match (udp.peer.get(), address) {
        (None, Some(address)) => net::sendto(&udp.socket.fd, bytes, SendFlags::empty(), &address)?,
        (Some(peer), _) if address.is_none() || address == Some(peer) => {
            net::send(&udp.socket.fd, bytes, SendFlags::empty())?
        }
        _ => return Err(NetworkError::InvalidArgument.into()),
    };
    Ok(())
}

pub fn subscribe(host: &mut Host, this: This) -> Result<Own<Pollable>> {
    let socket = host.objects.get(this)?.socket;
    Ok(host.objects.insert_child(this, Event::Datagram(socket, Direction::Write))?)
}
