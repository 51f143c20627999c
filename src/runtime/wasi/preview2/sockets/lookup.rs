//! Looking up a name: an address in text, a name in the hosts file, or `localhost`. No server is asked.

use core::cell::Cell;
use core::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use rustix::fs::{self, CWD, Mode, OFlags};
use rustix::io;

use super::super::host::Host;
use super::super::outcome::NetworkResult;
use super::super::state::{Addresses, Event};
use super::network;
use crate::runtime::preview2::types::{IpAddress, NetworkError};
use crate::runtime::preview2::wit::{Borrow, Own, String};
use crate::runtime::preview2::{Network, Pollable, ResolveAddressStream};
use crate::runtime::wasi::error::Result;
use crate::runtime::wasi::list::List;

type This = Borrow<ResolveAddressStream>;

/// The limits of a domain name, without a final dot.
const MAX_NAME_LEN: usize = 253;
const MAX_LABEL_LEN: usize = 63;

pub fn resolve_addresses(
    host: &mut Host,
    network: Borrow<Network>,
    name: String,
) -> NetworkResult<Own<ResolveAddressStream>> {
    host.objects.get(network)?;
    network::ensure_granted(host)?;
    let name = host.cx.memory.bytes(name.input())?;
    let mut addresses = Addresses { all: List::new(), used: Cell::new(0) };
    if let Some(address) = parse_address(name) {
        addresses.add(address)?;
    } else {
        let name = name.strip_suffix(b".").unwrap_or(name);
        if !is_domain_name(name) {
            return Err(NetworkError::InvalidArgument.into());
        }
        addresses.add_from_hosts(name)?;
        if addresses.all.is_empty() && is_localhost(name) {
            addresses.add(Ipv4Addr::LOCALHOST.into())?;
            addresses.add(Ipv6Addr::LOCALHOST.into())?;
        }
    }
    Ok(host.objects.insert(addresses)?)
}

pub fn resolve_next_address(host: &mut Host, this: This) -> NetworkResult<Option<IpAddress>> {
    let Addresses { all, used } = host.objects.get(this)?;
    if all.is_empty() {
        return Err(NetworkError::NameUnresolvable.into());
    }
    let Some(&address) = all.get(used.get()) else { return Ok(None) };
    used.set(used.get() + 1);
    Ok(Some(address.into()))
}

pub fn subscribe(host: &mut Host, this: This) -> Result<Own<Pollable>> {
    Ok(host.objects.insert_child(this, Event::Immediate)?)
}

impl Addresses {
    fn add(&mut self, address: IpAddr) -> io::Result<()> {
        let address = address.to_canonical();
        if self.all.contains(&address) { Ok(()) } else { self.all.push(address) }
    }

    /// Each line of the file has an address and then its names.
    fn add_from_hosts(&mut self, name: &[u8]) -> io::Result<()> {
        for line in read_hosts()?.split(|&byte| byte == b'\n') {
            let before_comment = line.split(|&byte| byte == b'#').next().unwrap_or_default();
            let mut words = before_comment.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
            let Some(first) = words.next() else { continue };
            if words.any(|word| word.eq_ignore_ascii_case(name))
                && let Some(address) = parse_address(first)
            {
                self.add(address)?;
            }
        }
        Ok(())
    }
}

/// A file that cannot be opened has no names, as in an empty chroot.
fn read_hosts() -> io::Result<List<u8, 1024>> {
    let mut contents = List::new();
    let Ok(file) = fs::openat(CWD, c"/etc/hosts", OFlags::RDONLY, Mode::empty()) else { return Ok(contents) };
    let mut piece = [0; 4096];
    loop {
        match io::read(&file, &mut piece)? {
            0 => return Ok(contents),
            len => contents.extend(&piece[..len])?,
        }
    }
}

/// One of IPv6 may be in brackets.
fn parse_address(text: &[u8]) -> Option<IpAddr> {
    if let [b'[', inner @ .., b']'] = text {
        return Some(IpAddr::V6(str::from_utf8(inner).ok()?.parse().ok()?));
    }
    str::from_utf8(text).ok()?.parse().ok()
}

fn is_domain_name(name: &[u8]) -> bool {
    let is_allowed = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_".contains(byte) || !byte.is_ascii();
    let is_label = |label: &[u8]| (1..=MAX_LABEL_LEN).contains(&label.len()) && label.iter().all(is_allowed);
    name.len() <= MAX_NAME_LEN && name.split(|&byte| byte == b'.').all(is_label)
}

/// Whether it is `localhost` or lies beneath that.
fn is_localhost(name: &[u8]) -> bool {
    name.rsplit(|&byte| byte == b'.').next().unwrap_or_default().eq_ignore_ascii_case(b"localhost")
}
