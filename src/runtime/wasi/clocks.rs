//! The calls that read clocks, and WASI's unit of time.

use rustix::io::Errno;
use rustix::time::{self, ClockId, Timespec};

use super::arguments::Argument;
use super::context::Context;
use super::error::Result;
use super::guest::Out;

const NANOSECONDS_PER_SECOND: u64 = 1_000_000_000;

impl Argument<u32> for ClockId {
    fn decode(raw: u32) -> Result<ClockId> {
        match raw {
            0 => Ok(ClockId::Realtime),
            1 => Ok(ClockId::Monotonic),
            2 => Ok(ClockId::ProcessCPUTime),
            3 => Ok(ClockId::ThreadCPUTime),
            _ => Err(Errno::INVAL.into()),
        }
    }
}

pub fn clock_res_get(cx: &mut Context, clock: ClockId, out: Out<u64>) -> Result {
    cx.memory.write(out, nanoseconds(time::clock_getres(clock)))
}

pub fn clock_time_get(cx: &mut Context, clock: ClockId, _precision: u64, out: Out<u64>) -> Result {
    cx.memory.write(out, now(clock))
}

pub fn now(clock: ClockId) -> u64 {
    nanoseconds(time::clock_gettime(clock))
}

/// `time` in WASI's unit. A time that the unit cannot express becomes the nearest that it can.
pub fn nanoseconds(time: Timespec) -> u64 {
    let Ok(seconds) = u64::try_from(time.tv_sec) else { return 0 };
    seconds.saturating_mul(NANOSECONDS_PER_SECOND).saturating_add(time.tv_nsec.cast_unsigned())
}

pub fn timespec(nanoseconds: u64) -> Timespec {
    Timespec {
        tv_sec: (nanoseconds / NANOSECONDS_PER_SECOND).cast_signed(),
        tv_nsec: (nanoseconds % NANOSECONDS_PER_SECOND).cast_signed(),
    }
}
