//! Polling, sleeping and FIFOs.

use std::fs::File;
use std::io::Write;
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use super::errno::*;
use super::{CREAT, FOLLOW, NONBLOCK, RIGHT_READ, RIGHT_WRITE};
use crate::guest::{Argument, BUFFER, Guest, OUT, ROOT, call};
use crate::scratch::Scratch;

const REALTIME: u64 = 0;
const MONOTONIC: u64 = 1;
const HOUR: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy)]
enum Subscription {
    After(u64, Duration),
    At(SystemTime),
    Readable(u64),
    Writable(u64),
}
use Subscription::*;

#[derive(Debug, Default, PartialEq)]
struct Event {
    /// The position of its subscription.
    source: u64,
    error: u16,
    available: u64,
    has_hung_up: bool,
}

fn send_poll(guest: &mut Guest, subscriptions: &[Subscription]) {
    let mut bytes = vec![];
    for (position, &subscription) in (0..).zip(subscriptions) {
        let [kind, subject, timeout, flags] = match subscription {
            After(clock, duration) => [0, clock, duration.as_nanos() as u64, 0],
            At(time) => {
                [0, REALTIME, time.duration_since(SystemTime::UNIX_EPOCH).unwrap().as_nanos() as u64, 1]
            }
            Readable(fd) => [1, fd, 0, 0],
            Writable(fd) => [2, fd, 0, 0],
        };
        bytes.extend([position, kind, subject, timeout, 0, flags].map(u64::to_le_bytes).as_flattened());
    }
    let count = subscriptions.len() as u64;
    guest.send("poll_oneoff", &[Argument::Record(&bytes), BUFFER.into(), count.into(), OUT.into()]);
}

fn receive_events(guest: &mut Guest) -> Vec<Event> {
    guest.receive().unwrap();
    let event_at = |address| Event {
        source: guest.number(address, 8),
        error: guest.number(address + 8, 2) as u16,
        available: guest.number(address + 16, 8),
        has_hung_up: guest.number(address + 24, 2) == 1,
    };
    (0..guest.number(OUT, 4)).map(|position| event_at(BUFFER + 32 * position)).collect()
}

fn poll(guest: &mut Guest, subscriptions: &[Subscription]) -> Vec<Event> {
    send_poll(guest, subscriptions);
    receive_events(guest)
}

fn event(source: u64, available: u64) -> Event {
    Event { source, available, ..Event::default() }
}

fn open_fifo(guest: &mut Guest, right: u64) -> Result<u64, u16> {
    call!(guest.path_open(ROOT, FOLLOW, "fifo", 0, right, 0, NONBLOCK, OUT))?;
    Ok(guest.number(OUT, 4))
}

fn with_fifo() -> (Guest, Scratch) {
    let (guest, scratch) = Guest::with_root();
    scratch.make_fifo("root/fifo");
    (guest, scratch)
}

#[test]
fn polling_waits_for_the_first_event() {
    let (mut guest, _scratch) = Guest::with_root();
    let short = Duration::from_millis(30);
    let start = Instant::now();
    assert_eq!(
        poll(&mut guest, &[After(MONOTONIC, HOUR), Readable(0), After(REALTIME, short)]),
        [event(2, 0)]
    );
    assert!(start.elapsed() >= short);

    let soon = SystemTime::now() + short;
    assert_eq!(poll(&mut guest, &[At(soon), After(MONOTONIC, HOUR)]), [event(0, 0)]);
    assert!(SystemTime::now() >= soon);

    assert_eq!(poll(&mut guest, &[After(MONOTONIC, HOUR), Writable(1)]), [event(1, 1)]);
    assert_eq!(call!(guest.poll_oneoff(OUT, BUFFER, 0, OUT)), Err(INVAL));
}

#[test]
fn a_file_is_always_ready_and_a_bad_descriptor_is_an_event() {
    let (mut guest, scratch) = Guest::with_root();
    scratch.write("root/file", "text");
    let fd = guest.open(ROOT, "file", CREAT).unwrap();
    assert_eq!(poll(&mut guest, &[Readable(fd), After(MONOTONIC, HOUR)]), [event(0, 4)]);
    guest.read(fd).unwrap();
    assert_eq!(poll(&mut guest, &[Readable(fd), Writable(fd)]), [event(0, 0), event(1, 1)]);
    assert_eq!(poll(&mut guest, &[Readable(0), Readable(99)]), [Event { error: BADF, ..event(1, 0) }]);
}

#[test]
fn a_fifo_is_polled_and_need_not_block() {
    let (mut guest, scratch) = with_fifo();
    assert_eq!(open_fifo(&mut guest, RIGHT_WRITE), Err(NXIO));
    let fd = open_fifo(&mut guest, RIGHT_READ).unwrap();
    assert_eq!(guest.flags(fd), NONBLOCK);
    let mut writer = File::create(scratch.path("root/fifo")).unwrap();
    assert_eq!(poll(&mut guest, &[Readable(fd), After(MONOTONIC, Duration::ZERO)]), [event(1, 0)]);
    assert_eq!(guest.read(fd), Err(AGAIN));

    send_poll(&mut guest, &[Readable(fd)]);
    guest.await_blocking();
    writer.write_all(b"abc").unwrap();
    assert_eq!(receive_events(&mut guest), [event(0, 3)]);
    assert_eq!(guest.read(fd).unwrap(), "abc");
    drop(writer);
    assert_eq!(poll(&mut guest, &[Readable(fd)]), [Event { has_hung_up: true, ..event(0, 0) }]);
}

#[test]
fn many_descriptors_are_polled_at_once() {
    let (mut guest, _scratch) = with_fifo();
    let mut subscriptions = vec![];
    for _ in 0..100 {
        subscriptions.push(Readable(open_fifo(&mut guest, RIGHT_READ).unwrap()));
    }
    let writer = open_fifo(&mut guest, RIGHT_WRITE).unwrap();
    subscriptions.push(After(MONOTONIC, Duration::from_millis(1)));
    assert_eq!(poll(&mut guest, &subscriptions), [event(100, 0)]);
    guest.write(writer, "ab").unwrap();
    assert_eq!(
        poll(&mut guest, &subscriptions[..100]),
        Vec::from_iter((0..100).map(|source| event(source, 2)))
    );
}

#[test]
fn time_spent_stopped_counts_toward_a_timeout() {
    let (mut guest, _scratch) = Guest::with_root();
    let timeout = Duration::from_millis(300);
    for others in [&[][..], &[Readable(0)]] {
        send_poll(&mut guest, &[&[After(MONOTONIC, timeout)], others].concat());
        guest.while_stopped(|| thread::sleep(timeout));
        guest.await_blocking();
        assert!(guest.has_replied(), "it went back to sleep");
        assert_eq!(receive_events(&mut guest), [event(0, 0)]);
    }
}
