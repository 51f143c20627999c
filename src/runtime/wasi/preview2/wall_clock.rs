//! The clock that tells the date.

use rustix::time::{self, ClockId};

use super::host::Host;
use crate::runtime::preview2::types::Datetime;
use crate::runtime::wasi::clocks;
use crate::runtime::wasi::error::Result;

pub fn now(_: &mut Host) -> Result<Datetime> {
    Ok(datetime(clocks::now(ClockId::Realtime)))
}

pub fn resolution(_: &mut Host) -> Result<Datetime> {
    Ok(datetime(clocks::nanoseconds(time::clock_getres(ClockId::Realtime))))
}

pub fn datetime(nanoseconds: u64) -> Datetime {
    let time = clocks::timespec(nanoseconds);
    Datetime { seconds: time.tv_sec.cast_unsigned(), nanoseconds: time.tv_nsec as u32 }
}
