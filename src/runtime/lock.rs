//! Mutual exclusion, which costs no atomic instruction in a stub without threads.
//!
//! It is the mutex of three states in Drepper's "Futexes Are Tricky". No call that waits for input, for room
//! or for another thread is made with one held.

use core::cell::UnsafeCell;
use core::ops::{Deref, DerefMut};
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

#[cfg(stub)]
use rustix::thread::futex::{self, Flags};

/// Whether this build of the stub has the feature `threads`. In one that has not, a test of this leaves out the
/// code behind it.
pub const HAS_THREADS: bool = cfg!(feature = "threads");

const FREE: u32 = 0;
const HELD: u32 = 1;
/// It is held, and some thread may be asleep until it is free.
const CONTENDED: u32 = 2;

/// How often to look again before sleeping. Most holders need only a few instructions.
const SPINS: u32 = 100;

/// A free lock adds only zeros to its value, so it keeps a static of zeros out of the file.
pub struct Lock<T> {
    state: AtomicU32,
    value: UnsafeCell<T>,
}

// SAFETY: only a guard reaches the value, and there is one guard at a time.
unsafe impl<T: Send> Sync for Lock<T> {}

impl<T> Lock<T> {
    pub const fn new(value: T) -> Lock<T> {
        Lock { state: AtomicU32::new(FREE), value: UnsafeCell::new(value) }
    }

    pub fn lock(&self) -> Guard<'_, T> {
        if !try_acquire(&self.state) {
            if !HAS_THREADS {
                panic!("the only thread holds the lock already");
            }
            acquire_slowly(&self.state);
        }
        Guard(self)
    }

    pub fn try_lock(&self) -> Option<Guard<'_, T>> {
        if try_acquire(&self.state) { Some(Guard(self)) } else { None }
    }
}

pub struct Guard<'a, T>(&'a Lock<T>);

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: this is the only guard.
        unsafe { &*self.0.value.get() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: this is the only guard.
        unsafe { &mut *self.0.value.get() }
    }
}

impl<T> Drop for Guard<'_, T> {
    fn drop(&mut self) {
        release(&self.0.state);
    }
}

fn try_acquire(state: &AtomicU32) -> bool {
    if HAS_THREADS {
        return state.compare_exchange(FREE, HELD, Acquire, Relaxed).is_ok();
    }
    let was_free = state.load(Relaxed) == FREE;
    state.store(HELD, Relaxed);
    was_free
}

#[cold]
fn acquire_slowly(state: &AtomicU32) {
    for _ in 0..SPINS {
        if state.load(Relaxed) == FREE && try_acquire(state) {
            return;
        }
        core::hint::spin_loop();
    }
    while state.swap(CONTENDED, Acquire) != FREE {
        // However the sleep ends, the loop looks again.
        #[cfg(stub)]
        let _ = futex::wait(state, Flags::PRIVATE, CONTENDED, None);
    }
}

fn release(state: &AtomicU32) {
    if !HAS_THREADS {
        state.store(FREE, Relaxed);
    } else if state.swap(FREE, Release) == CONTENDED {
        // It fails only for an address that is no futex.
        #[cfg(stub)]
        let _ = futex::wake(state, Flags::PRIVATE, 1);
    }
}
