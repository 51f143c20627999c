//! What only a training executable does: gathering the counts of its threads, and adding them to its profile.
//!
//! Without threads, code counts in the image. With threads, each counts in its own data, so no count is lost and no
//! cache line is shared. A thread's counts join those in the image when it ends, or when the process does.

mod file;

use core::sync::atomic::{AtomicU64, Ordering};
use core::{ptr, slice};

use super::console::{lossy, report};
use super::process::Process;
use super::storage::Storage;
use crate::runtime::lock::{HAS_THREADS, Lock};
use crate::runtime::manifest::TrainingPlan;
use crate::runtime::profile::{SAMPLE_LEN, leaders, vote};

/// The threads that are running. The lock also guards the counters in the image. No thread holds it while it can
/// take a signal, so the report of a trap cannot wait for a thread that it has halted.
static RUNNING: Lock<Members> = Lock::new(Members(ptr::null_mut()));

/// The first of a list.
struct Members(*mut Member);

// SAFETY: the members are only reached under the lock.
unsafe impl Send for Members {}

/// A running thread, in the list.
pub struct Member {
    counters: *const AtomicU64,
    next: *mut Member,
}

impl Member {
    pub fn new(storage: &Storage) -> Member {
        let counters = storage.header.wrapping_byte_add(plan().thread_counters as usize);
        Member { counters: counters.cast(), next: ptr::null_mut() }
    }

    /// # Safety
    /// `member` and its thread's storage must stay in place until it leaves. Signals must be blocked.
    pub unsafe fn join(member: *mut Member) {
        if HAS_THREADS {
            let mut running = RUNNING.lock();
            // SAFETY: the caller vouches for it.
            unsafe { (*member).next = running.0 };
            running.0 = member;
        }
    }

    /// # Safety
    /// `member` must have joined. Signals must be blocked.
    pub unsafe fn leave(member: *mut Member) {
        let mut running = RUNNING.lock();
        let mut link = &raw mut running.0;
        // SAFETY: the lock is held, and the list leads to `member`.
        unsafe {
            while *link != member {
                link = &raw mut (**link).next;
            }
            *link = (*member).next;
            (*member).add_to(totals());
        }
    }

    /// The thread may still be counting, which only makes some counts a little older than others.
    fn add_to(&self, mut totals: &mut [u64]) {
        // SAFETY: a thread has as many counters as the image, and they last as long as it is a member.
        let counters = unsafe { slice::from_raw_parts(self.counters, totals.len()) };
        let mut rest = counters;
        for header in plan().headers.iter() {
            let (own, sums);
            (own, rest) = rest.split_at(header.counter_count());
            (sums, totals) = totals.split_at_mut(own.len());
            if own[0].load(Ordering::Relaxed) == 0 {
                continue;
            }
            let first_sample = 1 + header.edges as usize;
            for (sum, counter) in sums.iter_mut().zip(&own[..first_sample]) {
                *sum += counter.load(Ordering::Relaxed);
            }
            let samples = own[first_sample..].as_chunks::<SAMPLE_LEN>().0;
            for (sum, sample) in sums[first_sample..].chunks_exact_mut(SAMPLE_LEN).zip(samples) {
                let sample = sample.each_ref().map(|counter| counter.load(Ordering::Relaxed));
                sum[0] += sample[0];
                for [value, votes] in leaders(&sample) {
                    vote(sum, value, votes);
                }
            }
        }
    }
}

/// Adds the counts of this run to the profile, or says why it cannot. The caller must have claimed the ending of the
/// process.
pub fn save() {
    let running = RUNNING.lock();
    // SAFETY: the lock is held.
    let totals = unsafe { totals() };
    let mut next = running.0;
    // SAFETY: a member stays in place while it is in the list.
    while let Some(member) = unsafe { next.as_ref() } {
        member.add_to(totals);
        next = member.next;
    }
    if let Err(failure) = file::add(plan(), totals) {
        let (name, path) = (Process::current().invocation.name(), plan().path().to_bytes());
        report(format_args!("{}: cannot add this run to {}: {failure}", lossy(name), lossy(path)));
    }
}

fn plan() -> &'static TrainingPlan {
    &Process::current().manifest.training[0]
}

/// The counters in the image.
///
/// # Safety
/// The caller must hold the lock for as long as it uses them, and this thread must have left generated code for good.
unsafe fn totals() -> &'static mut [u64] {
    let TrainingPlan { counters, counter_count, .. } = *plan();
    // SAFETY: the compiler has put them there. Generated code uses them only in a program with one thread.
    unsafe {
        slice::from_raw_parts_mut(ptr::with_exposed_provenance_mut(counters as usize), counter_count as usize)
    }
}
