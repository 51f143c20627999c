//! `--embedding`: the library's plug-ins beside wasmtime's library, both in this process.
//!
//! wasmtime has its default settings, so it checks for no interrupt. As in a race, the two work at the same time on
//! one core, and their CPU times are compared.

mod costs;
#[path = "../../../tests/churn/load.rs"]
mod load;
mod programs;
mod stress;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use rustix::time::{ClockId, clock_gettime};

use crate::manifest::{self, Module};
use crate::prepare;

/// Returns whether nothing leaked.
pub fn run(names: &[String]) -> Result<bool> {
    let mut programs = manifest::select(names, false)?;
    programs.retain(|program| matches!(program.module, Module::C(_)) && !program.aside);
    let sqlite = manifest::select(&["sqlite".into()], false)?;
    prepare::modules(&programs)?;
    prepare::modules(&sqlite)?;

    let engine = wasmtime::Engine::default();
    costs::run(&engine, &sqlite[0])?;
    programs::run(&engine, &programs)?;
    stress::run()
}

type Work<'a> = Box<dyn FnMut() -> Result<()> + Send + 'a>;

/// The mean CPU time of each piece of work. Each is repeated until all have been done once and had `least` in all.
fn side_by_side(works: [Work; 2], least: Duration) -> Result<[Duration; 2]> {
    let unfinished = AtomicUsize::new(works.len());
    // SAFETY: it takes nothing.
    let core = unsafe { libc::sched_getcpu() };
    let repeat = |mut work: Work| -> Result<Duration> {
        stay_on(core);
        let (start, mut rounds, mut spent) = (cpu_time(), 0, Duration::ZERO);
        let mut outcome = Ok(());
        while outcome.is_ok() && spent < least {
            outcome = work();
            (rounds, spent) = (rounds + 1, cpu_time() - start);
        }
        // It goes on unmeasured, so that the other never has the core to itself.
        unfinished.fetch_sub(1, Ordering::Relaxed);
        while outcome.is_ok() && unfinished.load(Ordering::Relaxed) > 0 {
            outcome = work();
        }
        outcome.map(|()| spent / rounds)
    };
    let [first, second] = thread::scope(|scope| {
        works
            .map(|work| scope.spawn(|| repeat(work)))
            .map(|thread| thread.join().expect("the work does not panic"))
    });
    Ok([first?, second?])
}

fn stay_on(core: libc::c_int) {
    // SAFETY: zeros are an empty set, and the call only reads it.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::CPU_SET(core as usize, &mut set);
        libc::sched_setaffinity(0, size_of_val(&set), &set);
    }
}

fn cpu_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().expect("the time is not negative")
}
