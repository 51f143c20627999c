//! The calls on the process as a whole.

use rustix::io::{Errno, retry_on_intr};
use rustix::rand::{GetRandomFlags, getrandom};

use super::context::Context;
use super::error::{Result, Stop};
use super::guest::Output;

pub fn proc_exit(_: &mut Context, code: u32) -> Result {
    Err(Stop::Exit(code).into())
}

pub fn proc_raise(_: &mut Context, _signal: u32) -> Result {
    Err(Errno::NOTSUP.into())
}

/// The module has one thread, so there is nothing to yield to.
pub fn sched_yield(_: &mut Context) -> Result {
    Ok(())
}

pub fn random_get(cx: &mut Context, buffer: Output) -> Result {
    let mut rest = cx.memory.slice_mut(buffer)?;
    while !rest.is_empty() {
        let filled = retry_on_intr(|| getrandom(&mut *rest, GetRandomFlags::empty()))?;
        rest = &mut rest[filled..];
    }
    Ok(())
}
