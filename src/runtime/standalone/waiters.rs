//! `memory.atomic.wait` and `notify`, in a program that has threads.
//!
//! A futex on the module's own word would not do. It compares only 32 bits, it wakes spuriously, and a thread
//! that a signal takes out of its queue is missed by the count. So the queues are ours. A hash of the address
//! picks one, a waiter is a node on its thread's stack, and it sleeps on a futex in that node.
//!
//! A waiter compares the value and joins the queue under the queue's lock, so no notify falls between the two.
//! Whoever takes it out of the queue decides how its wait ends. A wait takes constant time, and a notify time in
//! proportion to the waiters that it wakes or passes.

use core::cell::Cell;
use core::ptr;
use core::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use core::sync::atomic::{AtomicU32, AtomicU64};

use linux_raw_sys::general::{__NR_futex, FUTEX_BITSET_MATCH_ANY, FUTEX_WAKE_PRIVATE};
use rustix::io::Errno;
use rustix::thread::futex::{self, Flags, Timespec};
use rustix::time::ClockId;

use super::ending;
use crate::runtime::abi::Waited;
use crate::runtime::arch::x64::syscall;
use crate::runtime::lock::Lock;
use crate::runtime::wasi::{now, timespec};

const QUEUE_COUNT: usize = 256;

/// Each has a cache line to itself.
#[repr(align(64))]
struct Bucket(Lock<Queue>);

static BUCKETS: [Bucket; QUEUE_COUNT] = [const { Bucket(Lock::new(Queue::EMPTY)) }; _];

/// The states of a waiter's futex.
const ASLEEP: u32 = 0;
const WOKEN: u32 = 1;

/// Its thread keeps it in place until it is out of the queue, and if a notify took it out, until it is `WOKEN`.
struct Waiter {
    address: *mut u8,
    state: AtomicU32,
    /// These three belong to whoever holds the queue's lock, or has taken the waiter out.
    is_queued: Cell<bool>,
    previous: Cell<*const Waiter>,
    next: Cell<*const Waiter>,
}

/// A doubly linked list of live waiters, from the oldest on.
struct Queue {
    first: *const Waiter,
    last: *const Waiter,
}

// SAFETY: the links of the waiters go with the queue, and their other fields are constant or atomic.
unsafe impl Send for Queue {}

impl Queue {
    const EMPTY: Queue = Queue { first: ptr::null(), last: ptr::null() };

    fn of(address: *mut u8) -> &'static Lock<Queue> {
        /// 2^64 over the golden ratio, for Fibonacci hashing.
        const MULTIPLIER: usize = 0x9e37_79b9_7f4a_7c15;
        &BUCKETS[address.addr().wrapping_mul(MULTIPLIER) >> (usize::BITS - QUEUE_COUNT.ilog2())].0
    }

    /// # Safety
    /// `waiter` must be in no queue, and stay in place for as long as it is in this one.
    unsafe fn push(&mut self, waiter: &Waiter) {
        waiter.previous.set(self.last);
        waiter.next.set(ptr::null());
        // SAFETY: a waiter in the queue is live.
        match unsafe { self.last.as_ref() } {
            Some(last) => last.next.set(waiter),
            None => self.first = waiter,
        }
        self.last = waiter;
    }

    /// # Safety
    /// `waiter` must be in this queue.
    unsafe fn remove(&mut self, waiter: &Waiter) {
        let (previous, next) = (waiter.previous.get(), waiter.next.get());
        // SAFETY: its neighbours are in the queue, and so are live.
        unsafe {
            match previous.as_ref() {
                Some(previous) => previous.next.set(next),
                None => self.first = next,
            }
            match next.as_ref() {
                Some(next) => next.previous.set(previous),
                None => self.last = previous,
            }
        }
    }
}

/// `ThreadHeader::wait`
///
/// # Safety
/// There must be `bytes` bytes at `address`, either 4 or 8, aligned and in a memory.
pub unsafe extern "C" fn wait(address: *mut u8, expected: u64, nanoseconds: i64, bytes: usize) -> Waited {
    // This comes before the load, so a thread that has ended cannot have changed the value in between.
    let is_alone = ending::is_alone();
    let waiter = Waiter {
        address,
        state: AtomicU32::new(ASLEEP),
        is_queued: Cell::new(true),
        previous: Cell::new(ptr::null()),
        next: Cell::new(ptr::null()),
    };
    let mut queue = Queue::of(address).lock();
    // SAFETY: the caller vouches for the bytes.
    if unsafe { load(address, bytes) } != expected {
        return Waited::NotEqual;
    }
    let deadline = match u64::try_from(nanoseconds) {
        Ok(0) => return Waited::TimedOut,
        Ok(duration) => Some(timespec(now(ClockId::Monotonic).saturating_add(duration))),
        Err(_) if is_alone => return Waited::Endless,
        Err(_) => None,
    };
    // SAFETY: each way out of this function sees to it that the waiter has left the queue.
    unsafe { queue.push(&waiter) };
    drop(queue);

    if !sleep(&waiter.state, deadline.as_ref()) {
        let mut queue = Queue::of(address).lock();
        if waiter.is_queued.get() {
            // SAFETY: no notify has taken it out.
            unsafe { queue.remove(&waiter) };
            return Waited::TimedOut;
        }
        drop(queue);
        // A notify has counted this waiter, and has yet to let go of it.
        sleep(&waiter.state, None);
    }
    Waited::Notified
}

/// `ThreadHeader::notify`
pub extern "C" fn notify(address: *mut u8, count: u32) -> u64 {
    // They are woken once the lock is free, since a thread that wakes often waits again at once.
    let mut chosen = Queue::EMPTY;
    let mut woken = 0;
    let mut queue = Queue::of(address).lock();
    let mut next = queue.first;
    while woken < count && !next.is_null() {
        // SAFETY: the waiter is in the queue, and once it is taken out it stays in place until it is woken.
        unsafe {
            let waiter = &*next;
            next = waiter.next.get();
            if waiter.address == address {
                queue.remove(waiter);
                waiter.is_queued.set(false);
                chosen.push(waiter);
                woken += 1;
            }
        }
    }
    drop(queue);

    let mut next = chosen.first;
    while !next.is_null() {
        // SAFETY: the waiter is live up to the store, after which only its address is used. If that has become
        // another futex, that one gets a spurious wake-up, which every user of a futex here allows for.
        unsafe {
            let state = &raw const (*next).state;
            next = (*next).next.get();
            (*state).store(WOKEN, Release);
            syscall(__NR_futex, [state.addr(), FUTEX_WAKE_PRIVATE as usize, 1, 0]);
        }
    }
    woken.into()
}

/// # Safety
/// As for [`wait`].
unsafe fn load(address: *mut u8, bytes: usize) -> u64 {
    // SAFETY: the caller vouches for the bytes, to which Rust has no other reference.
    unsafe {
        if bytes == size_of::<u64>() {
            AtomicU64::from_ptr(address.cast()).load(SeqCst)
        } else {
            AtomicU32::from_ptr(address.cast()).load(SeqCst).into()
        }
    }
}

/// Sleeps until `state` is `WOKEN`, or the monotonic clock reaches `deadline`. Returns whether it was woken.
fn sleep(state: &AtomicU32, deadline: Option<&Timespec>) -> bool {
    let any_waker = FUTEX_BITSET_MATCH_ANY.try_into().expect("it is not zero");
    while state.load(Acquire) == ASLEEP {
        if futex::wait_bitset(state, Flags::PRIVATE, ASLEEP, deadline, any_waker) == Err(Errno::TIMEDOUT) {
            return false;
        }
    }
    true
}
