//! WASI's addresses, to and from Rust's.

use core::net::{IpAddr, SocketAddr, SocketAddrV4, SocketAddrV6};

use crate::runtime::preview2::types::{IpAddress, IpSocketAddress, Ipv4SocketAddress, Ipv6SocketAddress};

impl From<IpAddr> for IpAddress {
    fn from(address: IpAddr) -> IpAddress {
        match address {
            IpAddr::V4(address) => IpAddress::Ipv4(address.octets()),
            IpAddr::V6(address) => IpAddress::Ipv6(address.segments()),
        }
    }
}

impl From<SocketAddr> for IpSocketAddress {
    fn from(address: SocketAddr) -> IpSocketAddress {
        match address {
            SocketAddr::V4(v4) => {
                IpSocketAddress::Ipv4(Ipv4SocketAddress { port: v4.port(), address: v4.ip().octets() })
            }
            SocketAddr::V6(v6) => IpSocketAddress::Ipv6(Ipv6SocketAddress {
                port: v6.port(),
                flow_info: v6.flowinfo(),
                address: v6.ip().segments(),
                scope_id: v6.scope_id(),
            }),
        }
    }
}

impl From<IpSocketAddress> for SocketAddr {
    fn from(address: IpSocketAddress) -> SocketAddr {
        match address {
            IpSocketAddress::Ipv4(v4) => SocketAddrV4::new(v4.address.into(), v4.port).into(),
            IpSocketAddress::Ipv6(v6) => {
                SocketAddrV6::new(v6.address.into(), v6.port, v6.flow_info, v6.scope_id).into()
            }
        }
    }
}
