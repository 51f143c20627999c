//! Waiting for clocks and descriptors.
//!
//! Files are always ready, so however many subscriptions there are, the kernel is asked about the three
//! standard streams at most. One pass over the subscriptions finds what to wait for, and a second
//! reports those that are ready.

use rustix::event::{self, PollFd};
use rustix::fd::BorrowedFd;
use rustix::fs;
use rustix::io::Errno;
use rustix::time::ClockId;

use super::arguments::Argument;
use super::clocks::{now, timespec};
use super::context::Context;
use super::descriptors::{Descriptor, Descriptors, Direction, Stream};
use super::error::Result;
use super::guest::{Plain, Ptr};
use super::types::ClockFlags;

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

const CLOCK: u8 = 0;
const FD_READ: u8 = 1;
const FD_WRITE: u8 = 2;

/// The flag of an event that says that the input has ended.
const HANGUP: u64 = 1;

/// What a subscription waits for.
enum Wait<'a> {
    /// This many nanoseconds from the start of the call.
    Time(u64),
    Stream(Stream),
    File(BorrowedFd<'a>, Direction),
}

/// The clocks at the start of the call.
struct Start {
    realtime: u64,
    monotonic: u64,
}

pub fn poll_oneoff(
    cx: &mut Context,
    subscriptions: Ptr<Subscription>,
    events: Ptr<Event>,
    count: u32,
    count_out: Ptr<u32>,
) -> Result {
    if count == 0 {
        return Err(Errno::INVAL.into());
    }
    let (subscriptions, events) = (subscriptions.array(count), events.array(count));
    let start = Start { realtime: now(ClockId::Realtime), monotonic: now(ClockId::Monotonic) };

    let (mut timeout, mut watched) = (u64::MAX, [false; Stream::ALL.len()]);
    for subscription in cx.memory.slice(subscriptions)? {
        match subscription.wait(cx.descriptors, &start)? {
            Wait::Time(time) => timeout = timeout.min(time),
            Wait::Stream(stream) => watched[stream as usize] = true,
            Wait::File(..) => timeout = 0,
        }
    }
    let ready = wait_for(watched, timeout)?;
    let elapsed = now(ClockId::Monotonic) - start.monotonic;

    let mut reported = 0;
    for position in 0..count as usize {
        let subscription = cx.memory.slice(subscriptions)?[position];
        let event = Event { user_data: subscription.user_data, kind: subscription.kind, ..Event::default() };
        let event = match subscription.wait(cx.descriptors, &start)? {
            Wait::Time(time) if time > elapsed => continue,
            Wait::Stream(stream) if !ready[stream as usize] => continue,
            Wait::Time(_) => event,
            Wait::File(fd, Direction::Read) if is_at_end(fd) => {
                Event { available: 1, flags: HANGUP, ..event }
            }
            Wait::Stream(_) | Wait::File(..) => Event { available: 1, ..event },
        };
        cx.memory.slice_mut(events)?[reported] = event;
        reported += 1;
    }
    cx.memory.write(count_out, reported as u32)
}

impl Subscription {
    fn wait<'a>(&self, descriptors: &'a Descriptors, start: &Start) -> Result<Wait<'a>> {
        let direction = match self.kind {
            CLOCK => return self.duration(start).map(Wait::Time),
            FD_READ => Direction::Read,
            FD_WRITE => Direction::Write,
            _ => return Err(Errno::INVAL.into()),
        };
        match descriptors.get(self.subject)? {
            Descriptor::Stream(stream) if stream.direction() == direction => Ok(Wait::Stream(*stream)),
            _ => Ok(Wait::File(descriptors.file(self.subject)?, direction)),
        }
    }

    fn duration(&self, start: &Start) -> Result<u64> {
        let clock = ClockId::decode(self.subject).map_err(|_| Errno::INVAL)?;
        if !ClockFlags::decode(self.flags.into())?.contains(ClockFlags::ABSTIME) {
            return Ok(self.timeout);
        }
        Ok(self.timeout.saturating_sub(if clock == ClockId::Realtime {
            start.realtime
        } else {
            start.monotonic
        }))
    }
}

/// Waits until a watched stream is ready or `timeout` has passed, and says which streams are ready.
fn wait_for(watched: [bool; 3], timeout: u64) -> Result<[bool; 3]> {
    // The kernel reports a hang-up on any descriptor that it is shown, so it sees only the watched ones.
    let streams = Stream::ALL.into_iter().filter(|&stream| watched[stream as usize]);
    let request = |stream: Stream| PollFd::from_borrowed_fd(stream.fd(), stream.direction().readiness());
    let mut requests = Stream::ALL.map(request);
    requests.iter_mut().zip(streams.clone()).for_each(|(slot, stream)| *slot = request(stream));
    event::poll(&mut requests[..streams.clone().count()], Some(&timespec(timeout)))?;

    let mut ready = [false; 3];
    for (stream, request) in streams.zip(requests) {
        ready[stream as usize] = !request.revents().is_empty();
    }
    Ok(ready)
}

fn is_at_end(fd: BorrowedFd) -> bool {
    let (Ok(position), Ok(stat)) = (fs::tell(fd), fs::fstat(fd)) else { return false };
    position >= stat.st_size.cast_unsigned()
}
