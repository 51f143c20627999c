//! Testing many cases on several threads, and keeping count.

use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Instant;
use std::{fmt, fs, panic, thread};

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressStyle};

use super::case::finished;
use super::finding::Finding;
use super::generate::Origin;
use super::oracle::Oracle;
use super::subject::{Configuration, Subject};
use crate::codegen::Addressing;
use crate::settings::OptLevel;
use crate::support::output::{self, Kind};
use crate::testing::wast::Route;

pub struct Campaign {
    pub jobs: usize,
    /// No case starts after this.
    pub deadline: Option<Instant>,
    /// No case starts once there are this many findings.
    pub max_findings: Option<u64>,
    /// Where findings are saved.
    pub directory: PathBuf,
}

#[derive(Clone, Copy, Default)]
pub struct Summary {
    pub cases: u64,
    pub findings: u64,
    /// Cases that have no one right behavior.
    discarded: u64,
    /// Cases from our own generator, and those of them in which nothing trapped.
    programs: u64,
    finished: u64,
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Summary { cases, findings, discarded, programs, finished } = *self;
        write!(f, "{cases} cases, {findings} findings, {discarded} discarded")?;
        if let Some(percent) = (finished * 100).checked_div(programs) {
            write!(f, "; {percent}% of {programs} generated programs finished without a trap")?;
        }
        Ok(())
    }
}

impl Campaign {
    /// Tests the cases from `origins` in order, and prints each finding as it is saved.
    pub fn run(&self, origins: impl Iterator<Item = Origin> + Send) -> Result<Summary> {
        let style = ProgressStyle::with_template("{elapsed_precise} {wide_msg}")?;
        let shared = Shared {
            campaign: self,
            oracle: Oracle::new()?,
            summary: Mutex::default(),
            progress: ProgressBar::no_length().with_style(style),
        };
        let origins = Mutex::new(origins);
        let next = || shared.may_start().then(|| origins.lock().expect("no holder panics").next())?;
        let work = || {
            let subject = Subject::new()?;
            std::iter::from_fn(next).try_for_each(|origin| shared.test(origin, &subject))
        };
        let outcome = thread::scope(|scope| {
            let jobs: Vec<_> = (0..self.jobs).map(|_| scope.spawn(work)).collect();
            jobs.into_iter()
                .try_for_each(|job| job.join().unwrap_or_else(|panic| panic::resume_unwind(panic)))
        });
        shared.progress.finish_and_clear();
        outcome.map(|()| shared.summary())
    }
}

/// What the jobs of a campaign have in common.
struct Shared<'a> {
    campaign: &'a Campaign,
    oracle: Oracle,
    summary: Mutex<Summary>,
    progress: ProgressBar,
}

impl Shared<'_> {
    fn summary(&self) -> Summary {
        *self.summary.lock().expect("no holder panics")
    }

    fn count(&self, change: impl FnOnce(&mut Summary)) {
        change(&mut self.summary.lock().expect("no holder panics"));
        self.progress.set_message(self.summary().to_string());
    }

    fn may_start(&self) -> bool {
        self.campaign.deadline.is_none_or(|deadline| Instant::now() < deadline)
            && self.campaign.max_findings.is_none_or(|most| self.summary().findings < most)
    }

    fn test(&self, origin: Origin, subject: &Subject) -> Result<()> {
        let case = origin.case();
        let behavior = case.as_ref().and_then(|case| self.oracle.run(&case.binary()?, &case.calls).ok());
        self.count(|summary| {
            summary.cases += 1;
            summary.discarded += u64::from(behavior.is_none());
            if let Origin::Program(_) = origin {
                summary.programs += 1;
                summary.finished += u64::from(behavior.as_ref().is_some_and(finished));
            }
        });
        let Some((case, behavior)) = case.zip(behavior) else { return Ok(()) };
        for configuration in configurations(origin) {
            if let Some(failure) = subject.check(configuration, &case, &behavior)? {
                return self.investigate(origin, Finding { configuration, case, behavior, failure }, subject);
            }
        }
        Ok(())
    }

    fn investigate(&self, origin: Origin, mut finding: Finding, subject: &Subject) -> Result<()> {
        if !finding.is_genuine(&self.oracle) {
            self.count(|summary| summary.discarded += 1);
            return Ok(());
        }
        self.count(|summary| summary.findings += 1);
        self.progress.suspend(|| println!("{origin}: {}; reducing it", finding.failure.symptom));
        finding.reduce(&self.oracle, subject)?;

        let directory = &self.campaign.directory;
        let path = directory.join(format!("{origin}.wast"));
        let blame = match finding.suspect(subject)? {
            Some(pass) => format!("It passes without the pass `{pass}`."),
            None => "It fails whichever pass is left out.".into(),
        };
        let mut notes = vec![format!("{} {}", finding.configuration, path.display()), blame];
        notes.extend_from_slice(&finding.failure.detail);
        fs::create_dir_all(directory).with_context(|| format!("cannot make {}", directory.display()))?;
        output::write(&path, finding.script(&notes)?.as_bytes(), Kind::Data)?;
        self.progress.suspend(|| println!("{origin}: {}", notes.join("\n    ")));
        Ok(())
    }
}

/// A seed runs in process, as an executable and through `opt`. The levels and modes vary from seed to seed,
/// since a new case finds more than another run of the same one.
fn configurations(origin: Origin) -> Vec<Configuration> {
    use Addressing::{Based, Fixed};
    use OptLevel::{O0, O1, O2};
    use Route::{Executables, InProcess, RoundTrip};
    // Its length shares no factor with the period of the generators.
    const LEVELS: [OptLevel; 5] = [O2, O0, O2, O1, O2];
    let pairs = match origin {
        Origin::Operator(_) => vec![
            (InProcess(Fixed), O0),
            (InProcess(Based), O0),
            (InProcess(Fixed), O2),
            (Executables, O1),
            (RoundTrip { for_size: true }, O2),
        ],
        Origin::Program(seed) | Origin::Smith(seed) => {
            let is_odd = seed.count_ones() % 2 == 1;
            let routes =
                [InProcess(if is_odd { Based } else { Fixed }), Executables, RoundTrip { for_size: is_odd }];
            let levels = LEVELS.into_iter().cycle().skip((seed % LEVELS.len() as u64) as usize);
            routes.into_iter().zip(levels).collect()
        }
    };
    pairs.into_iter().map(|(route, level)| Configuration { route, level, skipped_pass: None }).collect()
}
