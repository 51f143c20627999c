//! The clock that measures durations.

use rustix::time::{self, ClockId};

use super::host::Host;
use super::state::Event;
use crate::runtime::preview2::Pollable;
use crate::runtime::preview2::wit::Own;
use crate::runtime::wasi::clocks;
use crate::runtime::wasi::error::Result;

pub fn now(_: &mut Host) -> Result<u64> {
    Ok(clocks::now(ClockId::Monotonic))
}

pub fn resolution(_: &mut Host) -> Result<u64> {
    Ok(clocks::nanoseconds(time::clock_getres(ClockId::Monotonic)))
}

pub fn subscribe_instant(host: &mut Host, when: u64) -> Result<Own<Pollable>> {
    Ok(host.objects.insert(Event::Deadline(when))?)
}

pub fn subscribe_duration(host: &mut Host, duration: u64) -> Result<Own<Pollable>> {
    subscribe_instant(host, clocks::now(ClockId::Monotonic).saturating_add(duration))
}
