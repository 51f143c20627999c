//! What many plug-ins leave behind, and how soon an interrupt takes effect.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use wasmelt::{Module, Trap};

use super::load::{self, Holdings};
use crate::table;

const ALIVE: usize = 1000;
const MADE: usize = 100_000;
const INTERRUPTS: usize = 200;

/// Returns whether nothing leaked.
pub fn run() -> Result<bool> {
    let module = Module::new(load::MODULE)?;
    // The first threads make the C library's caches.
    load::crowd(&module, 8 * load::THREADS);
    let before = Holdings::now();
    load::crowd(&module, ALIVE);
    load::procession(&module, MADE);
    let after = Holdings::now();
    let mut lines =
        vec![["Held", "mappings", "descriptors", "timers", "resident, KiB"].map(String::from).to_vec()];
    for (name, it) in
        [("before".into(), before), (format!("after {ALIVE} at once and {MADE} in turn"), after)]
    {
        let counts = [it.mappings, it.descriptors, it.timers, it.resident_kib].map(|count| count.to_string());
        lines.push([name].into_iter().chain(counts).collect());
    }
    table::print(&lines);

    let mut lines =
        vec![["From an interrupt to the return", "median, ms", "longest"].map(String::from).to_vec()];
    for export in ["spin", "sleep"] {
        let mut delays = (0..INTERRUPTS).map(|_| delay(&module, export)).collect::<Result<Vec<_>>>()?;
        delays.sort();
        let milliseconds = |position: usize| table::number(Some(delays[position].as_secs_f64() * 1e3), 3);
        lines.push(vec![export.into(), milliseconds(INTERRUPTS / 2), milliseconds(INTERRUPTS - 1)]);
    }
    table::print(&lines);
    Ok(after.is_about(before))
}

fn delay(module: &Module, export: &str) -> Result<Duration> {
    let mut plugin = load::host().instantiate(module, ())?;
    let handle = plugin.interrupt_handle();
    let interrupter = thread::spawn(move || {
        thread::sleep(Duration::from_millis(2));
        let start = Instant::now();
        handle.interrupt();
        start
    });
    let outcome = plugin.call(export, &[]);
    let end = Instant::now();
    ensure!(
        outcome.is_err_and(|error| error.trap() == Some(Trap::Interrupted)),
        "`{export}` ended otherwise"
    );
    Ok(end - interrupter.join().expect("it does not panic"))
}
