//! The calls on sockets. No socket is ever granted, so each of them fails.

use rustix::io::Errno;

use super::context::Context;
use super::descriptor::Fd;
use super::error::Result;
use super::guest::{Gather, Out, Scatter};

pub fn sock_accept(cx: &mut Context, fd: Fd, _flags: u32, _fd_out: Out<Fd>) -> Result {
    refuse(cx, fd)
}

pub fn sock_recv(
    cx: &mut Context,
    fd: Fd,
    _: Scatter,
    _flags: u32,
    _count_out: Out<u32>,
    _flags_out: Out<u16>,
) -> Result {
    refuse(cx, fd)
}

pub fn sock_send(cx: &mut Context, fd: Fd, _: Gather, _flags: u32, _count_out: Out<u32>) -> Result {
    refuse(cx, fd)
}

pub fn sock_shutdown(cx: &mut Context, fd: Fd, _how: u32) -> Result {
    refuse(cx, fd)
}

fn refuse(cx: &Context, fd: Fd) -> Result {
    cx.descriptors.get(fd)?;
    Err(Errno::NOTSOCK.into())
}
