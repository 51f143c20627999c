//! Times several commands so that they can be compared within 1%, even on a busy machine.
//!
//! A shared machine's speed drifts by 20% within seconds, so commands that take turns meet different
//! machines. Here they run at the same time on one core. The kernel switches between them every few
//! milliseconds, whatever slows one slows all alike, and their CPU times are compared.
//!
//! Each starts again as soon as it ends, until all have met the quota. The runs that are then under way are
//! killed, so no run that counts has had the core to itself:
//!
//! ```text
//! slow  |--------|--------|     a quota of two rounds
//! fast  |---|---|---|---|-x
//! ```

use std::num::NonZeroU32;
use std::process::Command;

use anyhow::Result;

use crate::process::{self, Exit, Finished, Running, Usage};

/// A contest lasts until each contestant has had this much CPU time, so that it spans many time slices.
const LEAST_SECONDS: f64 = 2.0;

pub trait Contestant {
    /// Makes ready for one more run.
    fn command(&self) -> Result<Command>;

    /// Checks and keeps the result of a run that exited with 0.
    fn accept(&mut self, finished: Finished) -> Result<()>;
}

#[derive(Clone, Copy)]
pub struct Rules {
    /// How many runs each contestant makes at least.
    pub rounds: NonZeroU32,
    pub schedule: Schedule,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Schedule {
    /// All at once on one core.
    Together,
    /// In turns, each with all the cores. That is far noisier, but shows what threads gain.
    Apart,
}

/// One contestant's part in a contest.
struct Lane<'a, C> {
    contestant: &'a mut C,
    /// The core that it must stay on.
    core: Option<usize>,
    running: Option<Running>,
    /// The runs so far, or the failure that put the contestant out.
    runs: Result<Vec<Usage>>,
}

/// Returns each contestant's mean times and highest peak of memory. One that fails is out, and the others
/// go on. This process must have no other children.
pub fn hold<C: Contestant>(contestants: &mut [C], rules: Rules) -> Result<Vec<Result<Usage>>> {
    let core = match rules.schedule {
        Schedule::Together => Some(process::current_core()?),
        Schedule::Apart => None,
    };
    let mut lanes = vec![];
    for contestant in contestants {
        lanes.push(Lane { contestant, core, running: None, runs: Ok(vec![]) });
    }
    if rules.schedule == Schedule::Together && lanes.len() > 1 {
        run_together(&mut lanes, rules.rounds)?;
    } else {
        take_turns(&mut lanes, rules.rounds)?;
    }
    Ok(lanes.into_iter().map(|lane| Ok(summary(&lane.runs?))).collect())
}

/// Has a contestant make one run, by itself and with all the cores.
pub fn run_once(contestant: &mut impl Contestant) -> Result<Usage> {
    let finished = process::measure(contestant.command()?)?;
    judge(contestant, finished)
}

fn run_together(lanes: &mut [Lane<impl Contestant>], rounds: NonZeroU32) -> Result<()> {
    loop {
        for lane in lanes.iter_mut().filter(|lane| lane.running.is_none()) {
            lane.start();
        }
        if lanes.iter().any(|lane| lane.running.is_some()) {
            let exit = process::wait_for_any()?;
            if let Some(lane) = lanes.iter_mut().find(|lane| lane.has_ended_in(&exit)) {
                lane.finish(exit);
            }
        }
        if lanes.iter().all(|lane| lane.is_done(rounds)) {
            break;
        }
    }
    for lane in lanes {
        lane.running = None;
    }
    Ok(())
}

fn take_turns(lanes: &mut [Lane<impl Contestant>], rounds: NonZeroU32) -> Result<()> {
    for _ in 0..rounds.get() {
        for lane in lanes.iter_mut() {
            lane.start();
            if lane.running.is_some() {
                lane.finish(process::wait_for_any()?);
            }
        }
    }
    Ok(())
}

impl<C: Contestant> Lane<'_, C> {
    /// Starts a run, unless the contestant is out.
    fn start(&mut self) {
        if self.runs.is_err() {
            return;
        }
        match self.spawn() {
            Ok(running) => self.running = Some(running),
            Err(error) => self.runs = Err(error),
        }
    }

    fn spawn(&self) -> Result<Running> {
        let mut command = self.contestant.command()?;
        if let Some(core) = self.core {
            process::pin(&mut command, core);
        }
        Running::start(command)
    }

    fn has_ended_in(&self, exit: &Exit) -> bool {
        self.running.as_ref().is_some_and(|running| running.has_ended_in(exit))
    }

    fn finish(&mut self, exit: Exit) {
        let running = self.running.take().expect("only a run that started can end");
        let judged = running.finish(exit).and_then(|finished| judge(self.contestant, finished));
        match judged {
            Ok(usage) => self.runs.as_mut().expect("one that is out does not run").push(usage),
            Err(error) => self.runs = Err(error),
        }
    }

    /// Whether the contestant has met the quota, or is out.
    fn is_done(&self, rounds: NonZeroU32) -> bool {
        let Ok(runs) = &self.runs else { return true };
        let seconds: f64 = runs.iter().map(|run| run.cpu_seconds).sum();
        runs.len() >= rounds.get() as usize && seconds >= LEAST_SECONDS
    }
}

fn judge(contestant: &mut impl Contestant, finished: Finished) -> Result<Usage> {
    finished.ensure_success()?;
    let usage = finished.usage;
    contestant.accept(finished)?;
    Ok(usage)
}

/// The means are arithmetic, so that each moment of the contest weighs the same for every contestant.
fn summary(runs: &[Usage]) -> Usage {
    let count = runs.len() as f64;
    Usage {
        wall_seconds: runs.iter().map(|run| run.wall_seconds).sum::<f64>() / count,
        cpu_seconds: runs.iter().map(|run| run.cpu_seconds).sum::<f64>() / count,
        peak_bytes: runs.iter().map(|run| run.peak_bytes).max().unwrap_or_default(),
    }
}
