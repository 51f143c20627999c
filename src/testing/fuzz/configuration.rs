//! The ways in which wasmelt runs a script, and which of them a case takes.

use std::fmt;

use super::generate::Origin;
use super::script::Script;
use crate::codegen::Addressing;
use crate::profile::Guide;
use crate::settings::{OptLevel, Settings};
use crate::testing::wast::{Route, Threading};

/// The processor time for a script of no length, in seconds.
const BASE_SECONDS: u64 = 2;

/// The bytes of script that earn another second.
const BYTES_PER_SECOND: usize = 100_000;

/// The processor time after which a run of a script with this `text` counts as a hang.
pub fn seconds_allowed(text: &str) -> u64 {
    BASE_SECONDS + (text.len() / BYTES_PER_SECOND) as u64
}

#[derive(Clone, Copy, Debug)]
pub struct Configuration {
    pub route: Route,
    pub level: OptLevel,
    pub gc_stress: bool,
    /// The seed of a profile to make up.
    pub random_profile: Option<u64>,
    /// Whether its executables count for a profile.
    pub trains: bool,
    pub skipped_pass: Option<&'static str>,
}

impl Configuration {
    /// A seed runs in process, as an executable and through `opt`. The levels and modes vary from seed to
    /// seed, since a new case finds more than another run of the same one.
    pub fn all_for(origin: Origin) -> Vec<Configuration> {
        use Addressing::{Based, Fixed, Hosted};
        use OptLevel::{O0, O1, O2};
        use Route::{Executables, InProcess, RoundTrip};
        // These periods share no factor with each other, or with that of the generators. Once in the second, a route
        // runs its collector as users do. In the third, it has a profile three times, and trains once.
        const LEVELS: [OptLevel; 5] = [O2, O0, O2, O1, O2];
        const CALM_PERIOD: u64 = 4;
        const PROFILE_PERIOD: u64 = 7;

        let at = |route, level| Configuration {
            route,
            level,
            gc_stress: false,
            random_profile: None,
            trains: false,
            skipped_pass: None,
        };
        let (Origin::Seed(seed) | Origin::Component(seed)) = origin else {
            return vec![
                at(InProcess(Fixed), O0),
                at(InProcess(Based), O0),
                at(InProcess(Fixed), O2),
                at(InProcess(Hosted), O2),
                at(Executables(Threading::AsNeeded), O1),
                at(RoundTrip { for_size: true }, O2),
            ];
        };
        let level = |turn: usize| LEVELS[(seed as usize % LEVELS.len() + turn) % LEVELS.len()];
        // Unlike the seed's own parity, this does not depend on its generator.
        let is_odd = seed.count_ones() % 2 == 1;
        let threading = if seed.count_ones() % 3 == 0 { Threading::Always } else { Threading::AsNeeded };
        let addressing = [Based, Fixed, Hosted][seed.count_ones() as usize % 3];
        let mut configurations = vec![
            at(InProcess(addressing), level(0)),
            at(Executables(threading), level(1)),
            at(RoundTrip { for_size: is_odd }, level(2)),
        ];
        for (turn, configuration) in configurations.iter_mut().enumerate() {
            configuration.gc_stress = (seed % CALM_PERIOD) as usize != turn;
            match (seed % PROFILE_PERIOD + turn as u64) % PROFILE_PERIOD {
                0 | 2 | 4 => configuration.random_profile = Some(seed),
                6 => configuration.trains = configuration.is_closed(),
                _ => {}
            }
        }
        configurations
    }

    /// Whether it can run only a [merged](Script::merged) script.
    pub fn is_closed(self) -> bool {
        matches!(self.route, Route::Executables(_))
    }

    /// The text that passes if wasmelt agrees with `script`.
    pub fn text(self, script: &Script) -> String {
        if self.is_closed() { script.clone().with_main().text() } else { script.text() }
    }

    pub fn settings(self) -> Settings {
        let skipped_passes = Vec::from_iter(self.skipped_pass.map(String::from));
        Settings {
            level: self.level,
            verify: true,
            gc_stress: self.gc_stress,
            guide: self.random_profile.map(Guide::Random),
            trains: self.trains,
            skipped_passes,
            ..Settings::default()
        }
    }

    /// The arguments with which wasmelt takes the same route with the same settings.
    pub fn arguments(self) -> Vec<String> {
        let route = match self.route {
            Route::InProcess(Addressing::Fixed) => "--addressing=fixed",
            Route::InProcess(Addressing::Based) => "--addressing=based",
            Route::InProcess(Addressing::Hosted) => "--addressing=hosted",
            Route::Executables(_) => "--executables",
            Route::Replay(_) => "--replay",
            Route::RoundTrip { for_size: false } => "--round-trip=speed",
            Route::RoundTrip { for_size: true } => "--round-trip=size",
        };
        let mut arguments = vec!["wast".into(), format!("-O{}", self.level), route.into(), "--verify".into()];
        if let Route::Executables(Threading::Always) | Route::Replay(Threading::Always) = self.route {
            arguments.push("--threaded".into());
        }
        if self.gc_stress {
            arguments.push("--gc-stress".into());
        }
        if let Some(seed) = self.random_profile {
            arguments.push(format!("--random-profile={seed}"));
        }
        if self.trains {
            arguments.push("--train".into());
        }
        if let Some(name) = self.skipped_pass {
            arguments.push(format!("--skip-pass={name}"));
        }
        arguments
    }
}

impl fmt::Display for Configuration {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "wasmelt {}", self.arguments().join(" "))
    }
}
