//! Blocking until a descriptor is ready or a deadline has passed.

use rustix::event::{self, PollFd, PollFlags};
use rustix::fd::OwnedFd;
use rustix::io::{self, Errno, Result};
use rustix::time::{self, ClockId, Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec};

use super::clocks::{now, timespec};
use super::list::List;
use super::surroundings::{OPEN_FLAGS, check_interrupt};

pub type Requests<'a> = List<PollFd<'a>, 32>;

/// A time by each of the clocks that can be waited on.
#[derive(Clone, Copy)]
pub struct Times {
    pub realtime: u64,
    pub monotonic: u64,
}

impl Times {
    pub const NEVER: Times = Times { realtime: u64::MAX, monotonic: u64::MAX };
    pub const PAST: Times = Times { realtime: 0, monotonic: 0 };

    pub fn now() -> Times {
        Times { realtime: now(ClockId::Realtime), monotonic: now(ClockId::Monotonic) }
    }

    pub fn earliest(self, other: Times) -> Times {
        Times { realtime: self.realtime.min(other.realtime), monotonic: self.monotonic.min(other.monotonic) }
    }

    /// How long it is until either clock reaches `deadline`, or 0 if one has.
    pub fn until(self, deadline: Times) -> u64 {
        let by_realtime = deadline.realtime.saturating_sub(self.realtime);
        let by_monotonic = deadline.monotonic.saturating_sub(self.monotonic);
        by_realtime.min(by_monotonic)
    }
}

/// Waits until one of `requests` has an event or `deadline` has passed. Returns the time at which it had.
pub fn wait(requests: &mut [PollFd], deadline: Times) -> Result<Times> {
    loop {
        let is_ready = !requests.is_empty() && poll_now(requests)? > 0;
        let now = Times::now();
        let remaining = now.until(deadline);
        if is_ready || remaining == 0 {
            return Ok(now);
        }
        check_interrupt()?;
        sleep(requests, deadline, remaining)?;
    }
}

fn poll_now(requests: &mut [PollFd]) -> Result<usize> {
    io::retry_on_intr(|| event::poll(requests, Some(&Timespec::default())))
}

/// Blocks as [`wait`] does, but may return early.
///
/// The timeout of `ppoll` stands still while the process is stopped, and takes no notice when the real-time
/// clock is set. So timers watch the deadline, and the timeout serves only if none can be made.
fn sleep(requests: &[PollFd], deadline: Times, remaining: u64) -> Result<()> {
    let timers = [
        timer(TimerfdClockId::Realtime, deadline.realtime),
        timer(TimerfdClockId::Monotonic, deadline.monotonic),
    ];
    let mut all = Requests::new();
    all.extend(requests)?;
    for timer in timers.iter().flatten() {
        all.push(PollFd::new(timer, PollFlags::IN))?;
    }
    match event::poll(&mut all, Some(&timespec(remaining))) {
        Ok(_) | Err(Errno::INTR) => Ok(()),
        Err(error) => Err(error),
    }
}

/// A descriptor that becomes readable when `clock` reaches `time`.
fn timer(clock: TimerfdClockId, time: u64) -> Option<OwnedFd> {
    if time == u64::MAX {
        return None;
    }
    let timer = time::timerfd_create(clock, TimerfdFlags::from_bits_retain(OPEN_FLAGS.bits())).ok()?;
    let once = Itimerspec { it_interval: Timespec::default(), it_value: timespec(time) };
    time::timerfd_settime(&timer, TimerfdTimerFlags::ABSTIME, &once).ok()?;
    Some(timer)
}
