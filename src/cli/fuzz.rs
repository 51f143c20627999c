//! `wasmelt fuzz`: comparing wasmelt with wasmtime on generated modules.

use std::num::NonZero;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

/// Compare wasmelt with wasmtime on generated modules
#[derive(Args)]
#[command(after_help = "\
Examples:
  wasmelt fuzz --seconds 600
  wasmelt fuzz --seed 50000 --cases 50000 --jobs 4
  wasmelt fuzz --operators
  wasmelt fuzz --components --cases 20000")]
pub struct Fuzz {
    /// The first case's seed. Each later case has the next one
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,

    /// How many cases to test
    #[arg(long, value_name = "N", default_value_t = 1000)]
    cases: usize,

    /// Test cases for this long, however many that is
    #[arg(long, value_name = "N", conflicts_with = "cases")]
    seconds: Option<u32>,

    /// Take only the seeds of this generator
    #[cfg(feature = "fuzz")]
    #[arg(long, value_name = "NAME", conflicts_with_all = ["operators", "components"])]
    generator: Option<crate::testing::fuzz::Generator>,

    /// Test every operator on edge values, in place of random cases
    #[arg(long, conflicts_with_all = ["seed", "cases", "seconds"])]
    operators: bool,

    /// Pass random values between components, in place of running core modules
    #[arg(long, conflicts_with = "operators")]
    components: bool,

    /// How many cases to test at once [default: the number of processors]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZero<usize>>,

    /// Stop once there are this many findings
    #[arg(long, value_name = "N")]
    max_findings: Option<NonZero<u64>>,

    /// Save the script of every case, and test nothing
    #[arg(long, conflicts_with_all = ["seconds", "jobs", "max_findings"])]
    generate_only: bool,

    /// Where to save findings
    #[arg(short, long, value_name = "DIR", default_value = "findings")]
    output: PathBuf,

    /// Test these cases in this process, up to the first that fails
    #[arg(long, hide = true, value_name = "CASE", num_args = 1..)]
    screen: Vec<String>,
}

impl Fuzz {
    #[cfg(feature = "fuzz")]
    pub fn run(self) -> Result<ExitCode> {
        use std::thread::available_parallelism;
        use std::time::{Duration, Instant};

        use crate::support::output;
        use crate::testing::fuzz::{Campaign, Origin, screen_here};

        if !self.screen.is_empty() {
            screen_here(&self.screen)?;
            return Ok(ExitCode::SUCCESS);
        }
        let campaign = Campaign {
            jobs: self.jobs.or(available_parallelism().ok()).map_or(1, NonZero::get),
            deadline: self.seconds.map(|seconds| Instant::now() + Duration::from_secs(seconds.into())),
            max_findings: self.max_findings.map(NonZero::get),
            directory: self.output,
        };
        let origins: Box<dyn Iterator<Item = Origin> + Send> = if self.operators {
            Box::new(Origin::operators())
        } else {
            let cases = if self.seconds.is_some() { usize::MAX } else { self.cases };
            let of_seed = if self.components { Origin::Component } else { Origin::Seed };
            let is_wanted =
                |origin: &Origin| self.generator.is_none() || origin.generator() == self.generator;
            Box::new((self.seed..=u64::MAX).map(of_seed).filter(is_wanted).take(cases))
        };
        if self.generate_only {
            campaign.save_untested(origins)?;
            return Ok(ExitCode::SUCCESS);
        }
        let summary = campaign.run(origins)?;
        output::print(format!("{summary}\n").as_bytes())?;
        Ok(if summary.findings == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    #[cfg(not(feature = "fuzz"))]
    pub fn run(self) -> Result<ExitCode> {
        Err(missing_feature("fuzz"))
    }
}

/// What a command that needs wasmtime says in a build that lacks it.
#[cfg(not(feature = "fuzz"))]
pub fn missing_feature(command: &str) -> anyhow::Error {
    anyhow::anyhow!(
        "`wasmelt {command}` needs wasmtime, which this build leaves out\n\
         To get it, install again with `cargo install --features fuzz --path .`"
    )
}
