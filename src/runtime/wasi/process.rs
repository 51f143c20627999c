//! The calls on the process as a whole.

use linux_raw_sys::general::__NR_getrandom;
use rustix::io::Errno;

use super::context::Context;
use super::error::{Result, Stop};
use super::guest::Output;
use super::surroundings::check_interrupt;
use crate::runtime::arch::x64::syscall;
use crate::runtime::lock::HAS_THREADS;

pub fn proc_exit(_: &mut Context, code: u32) -> Result {
    Err(Stop::Exit(code).into())
}

pub fn proc_raise(_: &mut Context, _signal: u32) -> Result {
    Err(Errno::NOTSUP.into())
}

pub fn sched_yield(_: &mut Context) -> Result {
    #[cfg(stub)]
    if HAS_THREADS {
        rustix::thread::sched_yield();
    }
    Ok(())
}

pub fn random_get(cx: &mut Context, buffer: Output) -> Result {
    let mut room = cx.memory.room(buffer)?;
    while !room.is_empty() {
        check_interrupt()?;
        // SAFETY: the call writes only within the room. rustix would need a reference to that.
        let result = unsafe { syscall(__NR_getrandom, [room.address(), room.len(), 0, 0]) };
        match usize::try_from(result) {
            Ok(filled) => room.skip(filled),
            Err(_) if -result as i32 == Errno::INTR.raw_os_error() => {}
            Err(_) => return Err(Errno::from_raw_os_error(-result as i32).into()),
        }
    }
    Ok(())
}
