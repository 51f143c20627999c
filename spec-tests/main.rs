//! Runs the official test suite and `tests/cases` through `wasmelt wast`, with the verifiers on.
//!
//! Each script is a test in each of the [`CONFIGURATIONS`], named like `simd/simd_lane/O2/fixed`. Exactly the
//! directives that `pins.txt` lists may not pass. In `tests/cases` all must, but for those that cannot be
//! replayed, which are counted.

mod pins;
mod suites;

use std::collections::BTreeMap;
use std::env;
use std::process::{Command, ExitCode};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};
use libtest_mimic::{Arguments, Trial};

use self::pins::{Exceptions, Pins};
use self::suites::Script;

/// A level, and a route.
const CONFIGURATIONS: [(&str, Route); 16] = [
    ("O0", Route::Fixed),
    ("O0", Route::Based),
    ("O1", Route::Fixed),
    ("O2", Route::Fixed),
    ("O2", Route::Based),
    ("O0", Route::StressedHosted),
    ("O2", Route::Hosted),
    ("O0", Route::OptForSpeed),
    ("O2", Route::OptForSpeed),
    ("O2", Route::OptForSize),
    ("O0", Route::Replay),
    ("O2", Route::Replay),
    ("Oz", Route::Replay),
    ("O1", Route::Threaded),
    ("O0", Route::Stressed),
    ("O2", Route::StressedReplay),
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Route {
    Fixed,
    Based,
    /// As plug-ins and object files run.
    Hosted,
    OptForSpeed,
    OptForSize,
    Replay,
    /// Replayed, with the code and the runtime for threads.
    Threaded,
    /// With a collector that runs very often, and poisons what it frees.
    Stressed,
    StressedHosted,
    StressedReplay,
}

impl Route {
    fn name(self) -> &'static str {
        match self {
            Route::Fixed => "fixed",
            Route::Based => "based",
            Route::Hosted => "hosted",
            Route::OptForSpeed => "opt-speed",
            Route::OptForSize => "opt-size",
            Route::Replay => "replay",
            Route::Threaded => "threaded",
            Route::Stressed => "stressed",
            Route::StressedHosted => "stressed-hosted",
            Route::StressedReplay => "stressed-replay",
        }
    }

    fn flags(self) -> &'static [&'static str] {
        match self {
            Route::Fixed => &["--addressing=fixed"],
            Route::Based => &["--addressing=based"],
            Route::Hosted => &["--addressing=hosted"],
            Route::OptForSpeed => &["--round-trip=speed"],
            Route::OptForSize => &["--round-trip=size"],
            Route::Replay => &["--replay"],
            Route::Threaded => &["--replay", "--threaded"],
            Route::Stressed => &["--gc-stress"],
            Route::StressedHosted => &["--addressing=hosted", "--gc-stress"],
            Route::StressedReplay => &["--replay", "--gc-stress"],
        }
    }

    /// Routes with one scope have the same directives that do not pass.
    fn scope(self) -> &'static str {
        if matches!(self, Route::Replay | Route::Threaded | Route::StressedReplay) {
            "replay"
        } else {
            "instances"
        }
    }
}

/// What the tests share.
struct Ledger {
    pins: Pins,
    /// Whether what is found replaces the pins.
    is_blessing: bool,
    /// How each script that was replayed ended.
    replayed: BTreeMap<String, Totals>,
}

#[derive(Clone, Copy)]
struct Totals {
    passed: usize,
    skipped: usize,
}

fn main() -> Result<ExitCode> {
    let scratch = tempfile::tempdir()?;
    let is_blessing = env::var_os("BLESS").is_some();
    let ledger = Arc::new(Mutex::new(Ledger { pins: Pins::load()?, is_blessing, replayed: BTreeMap::new() }));
    let mut trials = vec![];
    for script in suites::scripts(scratch.path())? {
        for (level, route) in CONFIGURATIONS {
            let (script, ledger) = (script.clone(), ledger.clone());
            let name = format!("{}/{level}/{}", script.name, route.name());
            trials.push(Trial::test(name, move || {
                check(&script, level, route, &ledger).map_err(|error| format!("{error:#}").into())
            }));
        }
    }
    let conclusion = libtest_mimic::run(&Arguments::from_args(), trials);

    let ledger = ledger.lock().expect("no test panics");
    if !ledger.replayed.is_empty() {
        let passed: usize = ledger.replayed.values().map(|totals| totals.passed).sum();
        let skipped: usize = ledger.replayed.values().map(|totals| totals.skipped).sum();
        println!("replayed as executables: {passed} directives passed, {skipped} skipped");
    }
    if is_blessing {
        ledger.pins.save()?;
    }
    Ok(conclusion.exit_code())
}

fn check(script: &Script, level: &str, route: Route, ledger: &Mutex<Ledger>) -> Result<()> {
    let output = Command::new(env!("CARGO_BIN_EXE_wasmelt"))
        .args(["wast", "--verify", &format!("-{level}")])
        .args(route.flags())
        .arg(&script.path)
        .output()?;
    let report = String::from_utf8(output.stdout)? + &String::from_utf8_lossy(&output.stderr);
    let totals = totals(&report).with_context(|| format!("there are no totals:\n{report}"))?;
    let found = Exceptions::reported(&report, &script.path.display().to_string()).context(report.clone())?;
    check_addressing(script, route, &report)?;

    let mut ledger = ledger.lock().expect("no test panics");
    if route == Route::Replay {
        ledger.replayed.insert(script.name.clone(), totals);
    }
    if !script.is_official {
        ensure!(found.are_of_replay_only(), "{report}");
    } else if ledger.is_blessing {
        ledger.pins.set(&script.name, route.scope(), found);
    } else {
        let expected = ledger.pins.get(&script.name, route.scope());
        ensure!(found == expected, "expected only {expected:?}:\n{report}");
    }
    Ok(())
}

fn totals(report: &str) -> Option<Totals> {
    let line = report.lines().rfind(|line| line.ends_with(" skipped"))?;
    let numbers: Vec<usize> = line.split(' ').filter_map(|word| word.parse().ok()).collect();
    let [passed, _failed, skipped] = numbers.try_into().ok()?;
    Some(Totals { passed, skipped })
}

/// Checks that the script's memories were reached in the way that the route is to test.
fn check_addressing(script: &Script, route: Route, report: &str) -> Result<()> {
    let some_ran_fixed = !report.contains(" 0 ran fixed");
    let some_ran_based = !report.contains(" 0 ran based");
    if matches!(route, Route::Fixed | Route::Stressed) {
        // A memory runs based only if it is 64-bit, or while an earlier one holds the fixed address.
        let text = fs_err::read_to_string(&script.path)?;
        let has_wide_memory = text.lines().any(|line| line.contains("(memory") && line.contains(" i64"));
        ensure!(some_ran_fixed || !some_ran_based || has_wide_memory, "no memory ran fixed:\n{report}");
    } else {
        ensure!(!some_ran_fixed, "a memory ran fixed:\n{report}");
    }
    Ok(())
}
