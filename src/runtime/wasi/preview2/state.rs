//! What the host keeps for each kind of resource. A call sees these through shared references.

use core::cell::{Cell, RefCell};
use core::net::{IpAddr, SocketAddr};

use rustix::fd::OwnedFd;
use rustix::io::Errno;

use crate::runtime::preview2::types::IpAddressFamily;
use crate::runtime::preview2::wit::Borrow;
use crate::runtime::preview2::{Descriptor, InputStream, OutputStream, TcpSocket, UdpSocket};
use crate::runtime::wasi::descriptor::Fd;
use crate::runtime::wasi::list::List;
use crate::runtime::wasi::streams::{Direction, Stream};

/// Why a stream failed.
pub struct Cause {
    pub errno: Errno,
    pub is_of_socket: bool,
}

/// What a pollable waits for.
#[derive(Clone, Copy)]
pub enum Event {
    Immediate,
    /// A time by the monotonic clock.
    Deadline(u64),
    Input(Borrow<InputStream>),
    Output(Borrow<OutputStream>),
    /// A connection, made or accepted.
    Connection(Borrow<TcpSocket>),
    /// A datagram, or room for one.
    Datagram(Borrow<UdpSocket>, Direction),
}

pub struct ByteStream {
    pub endpoint: Endpoint,
    /// Where the next transfer is made, in a `Positioned` file.
    pub offset: Cell<u64>,
    /// It closes for good once it has failed.
    pub has_failed: Cell<bool>,
}

#[derive(Clone, Copy)]
pub enum Endpoint {
    Standard(Stream),
    Positioned(Borrow<Descriptor>),
    Appended(Borrow<Descriptor>),
    /// A FIFO or a character device, which has no positions and may block.
    Sequential(Borrow<Descriptor>),
    Socket(Borrow<TcpSocket>),
}

/// A file or a directory.
pub struct File {
    pub fd: Fd,
    /// A grant stays open, since it can be asked for again.
    pub is_granted: bool,
    /// It is looked up for the first stream.
    pub is_sequential: Cell<Option<bool>>,
}

pub struct Listing {
    pub directory: Fd,
    pub batch: RefCell<Batch>,
}

/// Entries that have been read ahead.
pub struct Batch {
    /// For each entry: its `DescriptorType`, its name and a NUL.
    pub entries: List<u8, 0>,
    /// How many of those bytes have been handed out.
    pub used: usize,
    /// Where the next batch starts.
    pub cookie: u64,
}

pub struct Addresses {
    pub all: List<IpAddr, 2>,
    pub used: Cell<usize>,
}

/// The kernel's socket never blocks.
pub struct Socket {
    pub fd: OwnedFd,
    pub family: IpAddressFamily,
    /// For UDP it goes no further than `Bound`.
    pub phase: Cell<Phase>,
}

pub struct Tcp {
    pub socket: Socket,
    pub backlog: Cell<i32>,
    pub may_receive: Cell<bool>,
    pub may_send: Cell<bool>,
}

pub struct Udp {
    pub socket: Socket,
    pub peer: Cell<Option<SocketAddr>>,
    /// How many pairs of streams have been made. Only the latest works.
    pub pairs: Cell<u64>,
}

/// How far a socket has come.
#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    Unbound,
    BindStarted,
    Bound,
    ListenStarted,
    Listening,
    ConnectStarted,
    Connected,
    /// It has failed to connect.
    Closed,
}

pub struct DatagramStream {
    pub socket: Borrow<UdpSocket>,
    /// Which of the socket's pairs it belongs to.
    pub pair: u64,
    /// How many datagrams the next `send` may have.
    pub permit: Cell<u32>,
}
