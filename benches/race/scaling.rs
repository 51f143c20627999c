//! `--scaling`: ten times the input must cost at most twenty times the processor time and the memory.
//!
//! That goes for each stage too, since a stage that is small here would dominate at the next factor of ten.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::process::{self, Usage};
use crate::shapes::{self, Shape};

const SIZES: [u32; 2] = [4_000, 40_000];
const MAX_GROWTH: f64 = 20.0;
const COMMANDS: [&str; 2] = ["compile", "opt"];
const CPU_LIMIT: Duration = Duration::from_secs(20);

/// A stage counts as taking at least this long, because below it caches decide the ratio.
const LEAST_SECONDS: f64 = 0.005;

struct Cost {
    usage: Usage,
    /// The processor seconds of each stage, over all the times that it ran.
    stages: BTreeMap<String, f64>,
}

/// Prints a table for the shapes with these `names`, and returns whether they all stay within the bound.
pub fn run(names: &[String], rounds: NonZeroU32) -> Result<bool> {
    let known = shapes::ALL.map(|shape| shape.name);
    for name in names {
        ensure!(known.contains(&&**name), "there is no shape `{name}`; the shapes are {}", known.join(", "));
    }
    let [small, large] = SIZES;
    let sizes = format!("at {small} | at {large} | Growth");
    println!("| Shape | Command | ms {sizes} | MB {sizes} | Worst stage |");
    println!("|---|---|--:|--:|--:|--:|--:|--:|---|");
    let folder = tempfile::tempdir()?;
    let mut passed = true;
    for shape in
        shapes::ALL.iter().filter(|shape| names.is_empty() || names.iter().any(|it| it == shape.name))
    {
        for command in COMMANDS {
            let cost = |size| least_cost(shape, size, command, rounds, folder.path());
            let (cells, within) = match cost(small).and_then(|before| Ok((before, cost(large)?))) {
                Ok((before, after)) => compare(&before, &after),
                Err(error) => (format!("failed: {error:#}"), false),
            };
            println!("| {} | {command} | {cells} |{}", shape.name, if within { "" } else { " too steep" });
            passed &= within;
        }
    }
    Ok(passed)
}

/// The cells of a row, and whether the growth is within the bound.
fn compare(before: &Cost, after: &Cost) -> (String, bool) {
    let columns = |figure: fn(&Usage) -> f64| {
        let (before, after) = (figure(&before.usage), figure(&after.usage));
        (format!("{before:.0} | {after:.0} | {:.1}", after / before), after / before)
    };
    let (time, time_growth) = columns(|usage| usage.cpu_seconds * 1e3);
    let (memory, memory_growth) = columns(|usage| usage.peak_bytes as f64 / 1e6);
    let stages = after.stages.iter().map(|(name, seconds)| {
        (name.as_str(), seconds / before.stages.get(name).map_or(LEAST_SECONDS, |it| it.max(LEAST_SECONDS)))
    });
    let (stage, stage_growth) = stages.max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default();
    let within = time_growth.max(memory_growth).max(stage_growth) <= MAX_GROWTH;
    (format!("{time} | {memory} | {stage} {stage_growth:.1}"), within)
}

/// The cost of the quickest of several runs.
fn least_cost(shape: &Shape, size: u32, command: &str, rounds: NonZeroU32, folder: &Path) -> Result<Cost> {
    let input = folder.join("input.wasm");
    fs_err::write(&input, shape.module(size))?;
    let measure = |_| {
        let mut wasmelt = Command::new(env!("CARGO_BIN_EXE_wasmelt"));
        wasmelt
            .args([command, "--verbose", "--verify=false"])
            .arg(&input)
            .arg("-o")
            .arg(folder.join("output"));
        // Threads that wait for work spin, which would count as time.
        let finished = process::measure(wasmelt.env("RAYON_NUM_THREADS", "1"), CPU_LIMIT)?;
        Ok(Cost { usage: finished.usage, stages: stages(&finished.stderr) })
    };
    let costs = (0..rounds.get()).map(measure).collect::<Result<Vec<_>>>()?;
    costs.into_iter().min_by(|a, b| a.usage.cpu_seconds.total_cmp(&b.usage.cpu_seconds)).context("no run")
}

/// Reads a log, in which each line has a stage's name and the processor time that had been used by its end.
fn stages(log: &str) -> BTreeMap<String, f64> {
    let (mut stages, mut earlier) = (BTreeMap::new(), 0.0);
    for line in log.lines() {
        if let [name, _, "ms", total, "s", ..] = line.split_whitespace().collect::<Vec<_>>()[..]
            && let Ok(total) = total.parse::<f64>()
        {
            *stages.entry(name.into()).or_default() += total - earlier;
            earlier = total;
        }
    }
    stages
}
