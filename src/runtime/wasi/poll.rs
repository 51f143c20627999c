//! `poll_oneoff`. One pass over the subscriptions finds what to wait for, and a second reports those that
//! are ready.

use rustix::event::{PollFd, PollFlags};
use rustix::fd::BorrowedFd;
use rustix::fs;
use rustix::io::{self, Errno};
use rustix::time::ClockId;

use super::arguments::Argument;
use super::clocks::now;
use super::context::Context;
use super::descriptor::{Descriptor, Fd};
use super::descriptors::Descriptors;
use super::error::{self, Result};
use super::guest::{InputFrom, Out, OutputFrom, Plain};
use super::list::List;
use super::streams::Direction;
use super::types::{ClockFlags, file_type};
use super::wait::{Requests, Times, wait};

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Subscription {
    user_data: u64,
    kind: u8,
    padding_after_kind: [u8; 7],
    /// A clock or a descriptor. The fields after it are for clocks alone.
    subject: u32,
    padding_after_subject: u32,
    timeout: u64,
    precision: u64,
    flags: u16,
    padding_after_flags: [u16; 3],
}

// SAFETY: integers, with the padding spelled out.
unsafe impl Plain for Subscription {}

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Event {
    user_data: u64,
    error: u16,
    kind: u8,
    padding: [u8; 5],
    /// How many bytes can be moved at least.
    available: u64,
    /// Two bytes, and six of padding.
    flags: u64,
}

// SAFETY: integers, with the padding spelled out.
unsafe impl Plain for Event {}

/// The kinds of subscription and event.
const CLOCK: u8 = 0;
const FD_READ: u8 = 1;
const FD_WRITE: u8 = 2;

/// The flag of an event that says that the other end has closed.
const HANGUP: u64 = 1;

/// What a subscription waits for.
enum Condition {
    Deadline(Times),
    Ready(Fd, Direction),
}

/// Flags for each descriptor, by the module's number. However many subscriptions name a descriptor, the
/// kernel is asked about it once.
type FlagsByFd = List<PollFlags, 64>;

pub fn poll_oneoff(
    cx: &mut Context,
    subscriptions: InputFrom<Subscription>,
    events: OutputFrom<Event>,
    count: u32,
    count_out: Out<u32>,
) -> Result {
    if count == 0 {
        return Err(Errno::INVAL.into());
    }
    let subscriptions = subscriptions.with_len(count);
    let events = events.with_len(count);
    let start = now(ClockId::Monotonic);

    let mut deadline = Times::NEVER;
    let mut wanted = FlagsByFd::new();
    for position in 0..count as usize {
        match cx.memory.read_at(subscriptions, position)?.condition(start)? {
            Condition::Deadline(time) => deadline = deadline.earliest(time),
            // A bad descriptor is an event and an embedded file is ready, so there is no need to wait.
            Condition::Ready(fd, _) if cx.descriptors.get(fd).and_then(Descriptor::fd).is_err() => {
                deadline = Times::PAST
            }
            Condition::Ready(fd, direction) => {
                wanted.pad(fd as usize + 1, PollFlags::empty())?;
                wanted[fd as usize] |= direction.readiness();
            }
        }
    }
    let outcome = Outcome::wait_for(&cx.descriptors, wanted, deadline)?;

    let mut reported = 0;
    for position in 0..count as usize {
        let subscription = cx.memory.read_at(subscriptions, position)?;
        if let Some(event) = outcome.event(&cx.descriptors, subscription.condition(start)?) {
            let event = Event { user_data: subscription.user_data, kind: subscription.kind, ..event };
            cx.memory.write_at(events, reported, event)?;
            reported += 1;
        }
    }
    cx.memory.write(count_out, reported as u32)
}

impl Subscription {
    /// `start` is the monotonic time at which the call was made.
    fn condition(&self, start: u64) -> Result<Condition> {
        match self.kind {
            CLOCK => Ok(Condition::Deadline(self.deadline(start)?)),
            FD_READ => Ok(Condition::Ready(self.subject, Direction::Read)),
            FD_WRITE => Ok(Condition::Ready(self.subject, Direction::Write)),
            _ => Err(Errno::INVAL.into()),
        }
    }

    fn deadline(&self, start: u64) -> Result<Times> {
        let is_absolute = ClockFlags::decode(self.flags.into())?.contains(ClockFlags::ABSTIME);
        match ClockId::decode(self.subject)? {
            ClockId::Realtime if is_absolute => Ok(Times { realtime: self.timeout, ..Times::NEVER }),
            ClockId::Monotonic if is_absolute => Ok(Times { monotonic: self.timeout, ..Times::NEVER }),
            // Setting the real-time clock does not change a duration.
            ClockId::Realtime | ClockId::Monotonic => {
                Ok(Times { monotonic: start.saturating_add(self.timeout), ..Times::NEVER })
            }
            // Processor time stands still while the thread waits.
            _ => Err(Errno::INVAL.into()),
        }
    }
}

/// How things stood when the wait ended.
struct Outcome {
    time: Times,
    found: FlagsByFd,
}

impl Outcome {
    fn wait_for(descriptors: &Descriptors, mut flags: FlagsByFd, deadline: Times) -> Result<Outcome> {
        let mut requests = Requests::new();
        for (fd, &wanted) in (0..).zip(flags.iter()) {
            if !wanted.is_empty() {
                requests.push(PollFd::from_borrowed_fd(descriptors.get(fd)?.fd()?, wanted))?;
            }
        }
        let time = wait(&mut requests, deadline)?;

        // What was found takes the place of what was wanted.
        let watched = flags.iter_mut().filter(|wanted| !wanted.is_empty());
        for (flags, request) in watched.zip(requests.iter()) {
            *flags = request.revents();
        }
        Ok(Outcome { time, found: flags })
    }

    /// The event for `condition`, if that has been met.
    fn event(&self, descriptors: &Descriptors, condition: Condition) -> Option<Event> {
        match condition {
            Condition::Deadline(deadline) if self.time.until(deadline) == 0 => Some(Event::default()),
            Condition::Deadline(_) => None,
            Condition::Ready(fd, direction) => {
                let descriptor = descriptors.get(fd);
                if let Ok(Some(open)) = descriptor.map(Descriptor::embedded) {
                    let available = open.bytes_from(*open.position.lock()).unwrap_or_default().len() as u64;
                    return Some(Event { available, ..Event::default() });
                }
                #[cfg(not(stub))]
                if let Ok(Descriptor::Pipe(_)) = descriptor {
                    return Some(Event { available: 1, ..Event::default() });
                }
                match descriptor.and_then(Descriptor::fd) {
                    Ok(host) => Event::of_descriptor(host, direction, *self.found.get(fd as usize)?),
                    Err(errno) => Some(Event::of_error(errno)),
                }
            }
        }
    }
}

impl Event {
    fn of_error(errno: Errno) -> Event {
        Event { error: error::number(errno), ..Event::default() }
    }

    fn of_descriptor(fd: BorrowedFd, direction: Direction, found: PollFlags) -> Option<Event> {
        if !direction.is_ready(found) {
            return None;
        }
        let available = match direction {
            Direction::Read => readable_bytes(fd).unwrap_or(1),
            // Such as a pipe with no reader. C libraries turn this error back into `POLLERR`.
            Direction::Write if found.contains(PollFlags::ERR) => return Some(Event::of_error(Errno::IO)),
            Direction::Write => 1,
        };
        let flags = if found.contains(PollFlags::HUP) { HANGUP } else { 0 };
        Some(Event { available, flags, ..Event::default() })
    }
}

fn readable_bytes(fd: BorrowedFd) -> io::Result<u64> {
    let stat = fs::fstat(fd)?;
    // `FIONREAD` has only 32 bits.
    if file_type(&stat).is_file() {
        return Ok(stat.st_size.cast_unsigned().saturating_sub(fs::tell(fd)?));
    }
    io::ioctl_fionread(fd)
}
