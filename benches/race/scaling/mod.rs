//! `--scaling`: ten times the input must cost at most twenty times the CPU time, the memory and the report.
//!
//! In the last step that goes for each stage too, since a stage that is small there would dominate at the
//! next factor of ten. In earlier steps a stage may be steeper, until it reaches its budget.
//!
//! A module may instead be refused, at once and by a stated limit, at any size but the smallest.
//!
//! [`shapes`] lists the modules, and [`job`] measures one command on one of them. This file judges.

mod bodies;
mod handlers;
mod job;
mod module;
mod objects;
mod shapes;

use std::num::NonZeroU32;
use std::path::Path;

use anyhow::{Context, Result, bail};
use fs_err as fs;

pub use job::Job;
use job::{Cost, Outcome};
use shapes::Shape;

const MAX_GROWTH: f64 = 20.0;

// A smaller cost counts as this much, because below it caches and chance decide the ratio.
const LEAST_SECONDS: f64 = 0.01;
const LEAST_STAGE_SECONDS: f64 = 0.005;
const LEAST_OUTPUT_BYTES: f64 = 1000.0;

pub struct Trial<'a> {
    pub wasmelt: &'a Path,
    /// The jobs to take, or none for all.
    pub jobs: &'a [Job],
    /// Take only the two smallest sizes, and judge no single stage.
    pub quick: bool,
    /// Take this size and ten times it, in place of each shape's own.
    pub size: Option<u32>,
    /// How often a step is measured before it counts as too steep.
    pub attempts: NonZeroU32,
}

/// The costs at one size and at ten times that size.
struct Step {
    size: u32,
    small: Cost,
    large: Cost,
    /// The bound holds for each stage, as well as for the totals.
    bounds_stages: bool,
}

/// How far a job got through a shape's sizes.
struct Climb {
    last_step: Option<Step>,
    verdict: Verdict,
}

enum Verdict {
    Within,
    Refused { size: u32, message: String },
    TooSteep,
}

/// Writes the module of one shape, as text if the file's name ends in `.wat`.
pub fn write(names: &[String], size: Option<u32>, path: &Path) -> Result<()> {
    let [shape] = shapes::select(names)?[..] else { bail!("name one shape to write") };
    let module = shape.module(size.unwrap_or(shape.sizes[1]))?;
    if path.extension().is_some_and(|extension| extension == "wat") {
        fs::write(path, wasmprinter::print_bytes(module)?)?;
    } else {
        fs::write(path, module)?;
    }
    Ok(())
}

impl Trial<'_> {
    /// Prints a table for the shapes with these `names`, and returns whether they all pass.
    pub fn run(&self, names: &[String]) -> Result<bool> {
        let shapes = shapes::select(names)?;
        println!(
            "| Shape | Job | Size | ms | Growth | MB | Growth | Output growth | Worst stage | Verdict |"
        );
        println!("|---|---|--:|--:|--:|--:|--:|--:|---|---|");
        let (mut passed, mut failed) = (0, 0);
        for shape in shapes {
            for job in shape.jobs() {
                if !self.jobs.is_empty() && !self.jobs.contains(job) {
                    continue;
                }
                if self.print_row(shape, *job) {
                    passed += 1;
                } else {
                    failed += 1;
                }
            }
        }
        if passed + failed == 0 {
            bail!("none of these jobs applies to these shapes");
        }
        println!("\n{passed} passed, {failed} failed");
        Ok(failed == 0)
    }

    /// Returns whether the job passes.
    fn print_row(&self, shape: &Shape, job: Job) -> bool {
        const NO_CELLS: &str = "| | | | | |";
        let Climb { last_step, verdict } = match self.climb(shape, job) {
            Ok(climb) => climb,
            Err(error) => {
                println!("| {} | {job} | {NO_CELLS} | FAILED {error:#} |", shape.name);
                return false;
            }
        };
        let cells = match last_step {
            Some(step) => step.cells(),
            None => NO_CELLS.into(),
        };
        let text = match &verdict {
            Verdict::Within => "ok".into(),
            Verdict::Refused { size, message } => format!("ok, refused at {size}: {message}"),
            Verdict::TooSteep => "FAILED: too steep".into(),
        };
        println!("| {} | {job} | {cells} | {text} |", shape.name);
        !matches!(verdict, Verdict::TooSteep)
    }

    fn sizes(&self, shape: &Shape) -> Vec<u32> {
        match self.size {
            Some(size) => vec![size, size.saturating_mul(10)],
            None if self.quick => shape.sizes[..2].to_vec(),
            None => shape.sizes.to_vec(),
        }
    }

    /// Goes up the sizes, until a step is too steep or the module is refused.
    fn climb(&self, shape: &Shape, job: Job) -> Result<Climb> {
        let sizes = self.sizes(shape);
        let mut small = self.cost(shape, job, sizes[0])?;
        let mut last_step = None;
        for &size in &sizes[1..] {
            let large = match self.measure(shape, job, size)? {
                Outcome::Done(cost) => cost,
                Outcome::Refused(message) => {
                    return Ok(Climb { last_step, verdict: Verdict::Refused { size, message } });
                }
            };
            let bounds_stages = !self.quick && sizes.last() == Some(&size);
            let mut step = Step { size, small, large, bounds_stages };
            if !self.confirm_within_bound(shape, job, &mut step)? {
                return Ok(Climb { last_step: Some(step), verdict: Verdict::TooSteep });
            }
            small = step.large.clone();
            last_step = Some(step);
        }
        Ok(Climb { last_step, verdict: Verdict::Within })
    }

    /// A busy machine can double one time, which takes linear growth to the bound and leaves quadratic growth
    /// far above it. So a step that seems too steep is measured again. Both sizes are taken afresh: the least
    /// of several times would favour the short run, which more easily fits in a quiet moment.
    fn confirm_within_bound(&self, shape: &Shape, job: Job, step: &mut Step) -> Result<bool> {
        for _ in 1..self.attempts.get() {
            if step.is_within_bound() {
                break;
            }
            step.small = self.cost(shape, job, step.size / 10)?;
            step.large = self.cost(shape, job, step.size)?;
        }
        Ok(step.is_within_bound())
    }

    fn measure(&self, shape: &Shape, job: Job, size: u32) -> Result<Outcome> {
        job.measure(self.wasmelt, &shape.module(size)?, size).with_context(|| format!("at {size}"))
    }

    /// The cost at a size that must not be refused.
    fn cost(&self, shape: &Shape, job: Job, size: u32) -> Result<Cost> {
        match self.measure(shape, job, size)? {
            Outcome::Done(cost) => Ok(cost),
            Outcome::Refused(message) => bail!("at {size}, which is too small to refuse: {message}"),
        }
    }
}

impl Step {
    fn is_within_bound(&self) -> bool {
        let mut growths = vec![self.time_growth(), self.memory_growth(), self.output_growth()];
        if self.bounds_stages
            && let Some((_, growth)) = self.worst_stage()
        {
            growths.push(growth);
        }
        growths.iter().all(|&growth| growth <= MAX_GROWTH)
    }

    fn time_growth(&self) -> f64 {
        self.large.seconds / self.small.seconds.max(LEAST_SECONDS)
    }

    fn memory_growth(&self) -> f64 {
        self.large.peak_bytes as f64 / self.small.peak_bytes as f64
    }

    fn output_growth(&self) -> f64 {
        self.large.output_bytes as f64 / (self.small.output_bytes as f64).max(LEAST_OUTPUT_BYTES)
    }

    /// The name and the growth of the stage that grew most.
    fn worst_stage(&self) -> Option<(&str, f64)> {
        let growths = self.large.stages.iter().map(|(name, seconds)| {
            let before = self.small.stages.get(name).copied().unwrap_or_default();
            (name.as_str(), seconds / before.max(LEAST_STAGE_SECONDS))
        });
        growths.max_by(|(_, a), (_, b)| a.total_cmp(b))
    }

    /// The costs at the larger size, each with its growth.
    fn cells(&self) -> String {
        let time = format!("{:.0} | {:.1}", self.large.seconds * 1e3, self.time_growth());
        let memory = format!("{:.0} | {:.1}", self.large.peak_bytes as f64 / 1e6, self.memory_growth());
        let output = match self.large.output_bytes {
            0 => "-".into(),
            _ => format!("{:.1}", self.output_growth()),
        };
        let stage = match self.worst_stage() {
            Some((name, growth)) => format!("{name} {growth:.1}"),
            None => "-".into(),
        };
        format!("{} | {time} | {memory} | {output} | {stage}", self.size)
    }
}
