//! Waiting for pollables. One pass over them finds what to wait for, and a second reports those that are ready.

use rustix::event::{PollFd, PollFlags};
use rustix::fd::{AsFd, AsRawFd, BorrowedFd};

use super::host::Host;
use super::state::{ByteStream, Endpoint, Event, Phase};
use crate::runtime::preview2::Pollable;
use crate::runtime::preview2::wit::{Borrow, List};
use crate::runtime::wasi::error::{Result, Stop};
use crate::runtime::wasi::list::List as Vector;
use crate::runtime::wasi::streams::Direction;
use crate::runtime::wasi::wait::{Requests, Times, wait};

type This = Borrow<Pollable>;

pub fn ready(host: &mut Host, this: This) -> Result<bool> {
    wait_for_one(host, this, Times::PAST)
}

pub fn block(host: &mut Host, this: This) -> Result {
    wait_for_one(host, this, Times::NEVER)?;
    Ok(())
}

/// Returns whether the pollable was ready by the `deadline`.
fn wait_for_one(host: &Host, pollable: This, deadline: Times) -> Result<bool> {
    let condition = Condition::of(host, pollable)?;
    let mut watch = Watch::until(deadline);
    watch.add(condition)?;
    watch.wait()?;
    Ok(watch.has_met(condition))
}

pub fn poll(host: &mut Host, pollables: List<This>) -> Result<List<u32>> {
    if pollables.len == 0 {
        return Err(Stop::Trap("the list is empty").into());
    }
    let ready = wait_for_any(host, pollables)?;
    let list = host.new_list(ready.len() as u64)?;
    for (position, &index) in (0..).zip(ready.iter()) {
        host.set_element(list, position, index)?;
    }
    Ok(list)
}

/// Returns the indices of those that are ready.
fn wait_for_any(host: &Host, pollables: List<This>) -> Result<Vector<u32, 64>> {
    let mut watch = Watch::until(Times::NEVER);
    for index in 0..pollables.len {
        watch.add(Condition::of(host, host.element(pollables, index)?)?)?;
    }
    watch.wait()?;
    let mut ready = Vector::new();
    for index in 0..pollables.len {
        if watch.has_met(Condition::of(host, host.element(pollables, index)?)?) {
            ready.push(index)?;
        }
    }
    Ok(ready)
}

/// What a pollable waits for, as things stand.
#[derive(Clone, Copy)]
enum Condition<'a> {
    /// A time by the monotonic clock.
    Deadline(u64),
    Ready(BorrowedFd<'a>, Direction),
}

impl<'a> Condition<'a> {
    const MET: Self = Condition::Deadline(0);

    fn of(host: &'a Host, pollable: This) -> Result<Self> {
        let objects = &*host.objects;
        match *objects.get(pollable)? {
            Event::Immediate => Ok(Condition::MET),
            Event::Deadline(time) => Ok(Condition::Deadline(time)),
            Event::Input(stream) => Condition::of_stream(host, objects.get(stream)?, Direction::Read),
            Event::Output(stream) => Condition::of_stream(host, objects.get(stream)?, Direction::Write),
            Event::Connection(socket) => {
                let tcp = objects.get(socket)?;
                match tcp.socket.phase.get() {
                    Phase::Listening => Ok(Condition::Ready(tcp.socket.fd.as_fd(), Direction::Read)),
                    Phase::ConnectStarted => Ok(Condition::Ready(tcp.socket.fd.as_fd(), Direction::Write)),
                    _ => Ok(Condition::MET),
                }
            }
            Event::Datagram(socket, direction) => {
                Ok(Condition::Ready(objects.get(socket)?.socket.fd.as_fd(), direction))
            }
        }
    }

    fn of_stream(host: &'a Host, stream: &ByteStream, direction: Direction) -> Result<Self> {
        let is_file = matches!(stream.endpoint, Endpoint::Positioned(_) | Endpoint::Appended(_));
        if is_file || stream.ensure_open(host.objects, direction).is_err() {
            return Ok(Condition::MET);
        }
        Ok(Condition::Ready(stream.fd(host.objects, &host.cx.descriptors)?, direction))
    }
}

/// Some conditions. However many of them name a descriptor, the kernel is asked about it once.
struct Watch<'a> {
    /// The deadline. After the wait, it is the time at which that ended.
    time: Times,
    /// What is wanted of each descriptor. After the wait, it is what was found.
    descriptors: Vector<(BorrowedFd<'a>, PollFlags), 32>,
    /// The position of each descriptor in that list, by the kernel's number.
    positions: Vector<Option<u32>, 64>,
}

impl<'a> Watch<'a> {
    fn until(deadline: Times) -> Self {
        Watch { time: deadline, descriptors: Vector::new(), positions: Vector::new() }
    }

    fn add(&mut self, condition: Condition<'a>) -> Result {
        match condition {
            Condition::Deadline(monotonic) => {
                self.time = self.time.earliest(Times { monotonic, ..Times::NEVER })
            }
            Condition::Ready(fd, direction) => {
                let number = fd.as_raw_fd() as usize;
                self.positions.pad(number + 1, None)?;
                if let Some(position) = self.positions[number] {
                    self.descriptors[position as usize].1 |= direction.readiness();
                } else {
                    self.positions[number] = Some(self.descriptors.len() as u32);
                    self.descriptors.push((fd, direction.readiness()))?;
                }
            }
        }
        Ok(())
    }

    fn wait(&mut self) -> Result {
        let mut requests = Requests::new();
        for &(fd, wanted) in self.descriptors.iter() {
            requests.push(PollFd::from_borrowed_fd(fd, wanted))?;
        }
        self.time = wait(&mut requests, self.time)?;
        for ((_, flags), request) in self.descriptors.iter_mut().zip(requests.iter()) {
            *flags = request.revents();
        }
        Ok(())
    }

    fn has_met(&self, condition: Condition) -> bool {
        match condition {
            Condition::Deadline(deadline) => self.time.monotonic >= deadline,
            Condition::Ready(fd, direction) => {
                let position = self.positions[fd.as_raw_fd() as usize].expect("the condition was added");
                let (_, found) = self.descriptors[position as usize];
                direction.is_ready(found)
            }
        }
    }
}
