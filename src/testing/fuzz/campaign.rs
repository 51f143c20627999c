//! Testing many cases on several threads, and keeping count.

use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Instant;
use std::{fmt, fs, panic, thread};

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressStyle};

use super::child::Scratch;
use super::components;
use super::configuration::Configuration;
use super::finding::{Conclusion, Finding, Investigator};
use super::generate::{Generator, Origin};
use super::oracle::Oracle;
use super::screen::{Screened, Verdict, screen};
use super::script::pretty;
use super::subject::{self, Failure};
use crate::support::output::{self, Kind};

/// How many cases share the cost of starting a process. More would make a campaign slow to stop.
const BATCH_LEN: usize = 50;

pub struct Campaign {
    pub jobs: usize,
    /// No batch starts after this.
    pub deadline: Option<Instant>,
    /// No batch starts once there are this many findings.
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
    /// Cases that failed in their batch, but passed by themselves.
    unrepeatable: u64,
    /// Cases from our own generators that passed, and those of them in which nothing trapped.
    programs: u64,
    finished: u64,
}

impl Summary {
    fn add(&mut self, origin: Origin, verdict: Verdict) {
        self.cases += 1;
        if verdict == Verdict::Discarded {
            self.discarded += 1;
        } else if !matches!(origin, Origin::Operator(_)) && origin.generator() != Some(Generator::Smith) {
            self.programs += 1;
            self.finished += u64::from(verdict == Verdict::Finished);
        }
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Summary { cases, findings, discarded, unrepeatable, programs, finished } = *self;
        write!(f, "{cases} cases, {findings} findings, {discarded} discarded")?;
        if unrepeatable > 0 {
            write!(f, ", {unrepeatable} unrepeatable")?;
        }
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
            origins: Mutex::new(origins),
            summary: Mutex::default(),
            progress: ProgressBar::no_length().with_style(style),
        };
        let outcome = thread::scope(|scope| {
            let mut jobs = vec![];
            for _ in 0..self.jobs {
                let job = thread::Builder::new().spawn_scoped(scope, || shared.work());
                jobs.push(job.context("cannot start a thread")?);
            }
            for job in jobs {
                job.join().unwrap_or_else(|panic| panic::resume_unwind(panic))?;
            }
            Ok(shared.summary())
        });
        shared.progress.finish_and_clear();
        outcome
    }

    /// Saves the script of each case from `origins`, so that another engine or version can be given it.
    pub fn save_untested(&self, origins: impl Iterator<Item = Origin>) -> Result<()> {
        let oracle = Oracle::careful()?;
        for origin in origins {
            if let Origin::Component(seed) = origin
                && let Some(observed) = components::observe(seed, oracle.engine())?
            {
                self.write(origin, &observed.script)?;
            } else if let Some(case) = origin.case()
                && let Ok(script) = oracle.observe(case)
            {
                self.write(origin, &pretty(&script.text()))?;
            }
        }
        Ok(())
    }

    fn path(&self, origin: Origin) -> PathBuf {
        self.directory.join(format!("{origin}.wast"))
    }

    fn write(&self, origin: Origin, text: &str) -> Result<()> {
        let directory = &self.directory;
        fs::create_dir_all(directory).with_context(|| format!("cannot make {}", directory.display()))?;
        output::write(&self.path(origin), text.as_bytes(), Kind::Data)
    }
}

/// What the jobs of a campaign have in common.
struct Shared<'a, Origins> {
    campaign: &'a Campaign,
    origins: Mutex<Origins>,
    summary: Mutex<Summary>,
    progress: ProgressBar,
}

impl<Origins: Iterator<Item = Origin>> Shared<'_, Origins> {
    fn summary(&self) -> Summary {
        *self.summary.lock().expect("no holder panics")
    }

    fn count(&self, change: impl FnOnce(&mut Summary)) {
        change(&mut self.summary.lock().expect("no holder panics"));
        self.progress.set_message(self.summary().to_string());
    }

    fn say(&self, origin: Origin, lines: &[String]) -> Result<()> {
        self.progress.suspend(|| output::print(format!("{origin}: {}\n", lines.join("\n    ")).as_bytes()))
    }

    fn may_go_on(&self) -> bool {
        self.campaign.deadline.is_none_or(|deadline| Instant::now() < deadline)
            && self.campaign.max_findings.is_none_or(|most| self.summary().findings < most)
    }

    /// One job: it screens a batch after another, and investigates each case in doubt.
    fn work(&self) -> Result<()> {
        let scratch = Scratch::new()?;
        let investigator = Investigator::new(&scratch)?;
        let mut batch = vec![];
        while self.may_go_on() {
            let room = BATCH_LEN - batch.len();
            batch.extend(self.origins.lock().expect("no holder panics").by_ref().take(room));
            if batch.is_empty() {
                break;
            }
            let Screened { verdicts, complaint } = screen(&batch, &scratch)?;
            for (origin, verdict) in batch.drain(..verdicts.len()).zip(verdicts) {
                self.count(|summary| summary.add(origin, verdict));
            }
            if batch.is_empty() {
                continue;
            }
            match batch.remove(0) {
                Origin::Component(seed) => self.investigate_component(seed, &complaint, &scratch)?,
                origin => self.investigate(origin, &complaint, &investigator)?,
            }
        }
        Ok(())
    }

    fn investigate(&self, origin: Origin, complaint: &str, investigator: &Investigator) -> Result<()> {
        let conclusion = investigator.examine(origin)?;
        self.count(|summary| summary.cases += 1);
        match conclusion {
            Conclusion::Undecidable => self.count(|summary| summary.discarded += 1),
            Conclusion::Passes => self.report_unrepeatable(origin, complaint)?,
            Conclusion::Fails(mut finding) => {
                self.count(|summary| summary.findings += 1);
                self.say(origin, &[format!("{}; reducing it", finding.failure.symptom)])?;
                investigator.reduce(&mut finding)?;
                self.save(origin, &finding, investigator.blame(&finding)?)?;
            }
        }
        Ok(())
    }

    fn investigate_component(&self, seed: u64, complaint: &str, scratch: &Scratch) -> Result<()> {
        let origin = Origin::Component(seed);
        self.count(|summary| summary.cases += 1);
        let Some(observed) = components::observe(seed, Oracle::careful()?.engine())? else {
            self.count(|summary| summary.discarded += 1);
            return Ok(());
        };
        for configuration in Configuration::all_for(origin) {
            let Some(failure) = subject::check_text(&observed.script, configuration, scratch)? else {
                continue;
            };
            self.count(|summary| summary.findings += 1);
            let mut notes = vec![format!("{configuration} {}", self.campaign.path(origin).display())];
            notes.extend(failure.detail);
            self.campaign.write(origin, &format!(";; {}\n{}", notes.join("\n;; "), observed.script))?;
            return self.say(origin, &notes);
        }
        self.report_unrepeatable(origin, complaint)
    }

    fn report_unrepeatable(&self, origin: Origin, complaint: &str) -> Result<()> {
        self.count(|summary| summary.unrepeatable += 1);
        let mut lines = vec!["it failed in its batch, but passes by itself".into()];
        lines.extend(Failure::from_report(complaint).detail);
        self.say(origin, &lines)
    }

    fn save(&self, origin: Origin, finding: &Finding, blamed_pass: Option<&str>) -> Result<()> {
        let path = self.campaign.path(origin);
        let blame = match blamed_pass {
            Some(pass) => format!("It passes without the pass `{pass}`."),
            None => "It fails whichever pass is left out.".into(),
        };
        let mut notes = vec![format!("{} {}", finding.configuration, path.display()), blame];
        notes.extend_from_slice(&finding.failure.detail);
        self.campaign.write(origin, &finding.text(&notes))?;
        self.say(origin, &notes)
    }
}
