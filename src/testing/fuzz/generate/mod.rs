//! Where cases come from.

mod arrays;
mod edges;
mod features;
mod handlers;
mod linked;
mod objects;
mod operators;
mod program;
mod random;
mod smith;
pub mod state;
#[cfg(test)]
mod tests;

use std::fmt;
use std::str::FromStr;

use anyhow::{Error, Result, bail};
pub use program::NO_TIME;
pub use random::Random;
use wasmparser::WasmFeatures;

use super::case::Case;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Generator {
    /// One module with much code.
    Program,
    /// Several small modules that share their parts.
    Linked,
    /// Kernels for the vectorizer.
    Arrays,
    /// Legacy exception handling, and little else.
    Handlers,
    /// Graphs of garbage-collected objects.
    Objects,
    /// wasm-smith.
    Smith,
}

impl Generator {
    /// The generators take the seeds in this order, over and over.
    const TURNS: [Generator; 9] = {
        use Generator::*;
        [Program, Linked, Arrays, Smith, Program, Arrays, Handlers, Objects, Objects]
    };

    fn of_seed(seed: u64) -> Generator {
        Generator::TURNS[(seed % Generator::TURNS.len() as u64) as usize]
    }

    /// The features that a case may use.
    fn features(self, random: &mut Random) -> WasmFeatures {
        let percent_restricted = match self {
            Generator::Program => 25,
            Generator::Linked => 70,
            Generator::Arrays | Generator::Handlers | Generator::Objects => 0,
            Generator::Smith => 50,
        };
        if random.percent(percent_restricted) { features::subset(random) } else { features::all() }
    }

    fn generate(self, random: &mut Random) -> Option<Case> {
        let features = self.features(random);
        match self {
            Generator::Program => Some(program::generate(random, features)),
            Generator::Linked => Some(linked::generate(random, features)),
            Generator::Arrays => Some(arrays::generate(random)),
            Generator::Handlers => Some(handlers::generate(random)),
            Generator::Objects => Some(objects::generate(random)),
            Generator::Smith => smith::generate(random, features),
        }
    }
}

/// Everything that is needed to make a case again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Seed(u64),
    /// The operator check's case with this index.
    Operator(usize),
    /// The case between components that has this seed.
    Component(u64),
}

impl Origin {
    /// All the cases of the operator check.
    pub fn operators() -> impl ExactSizeIterator<Item = Origin> {
        (0..edges::count()).map(Origin::Operator)
    }

    pub fn generator(self) -> Option<Generator> {
        match self {
            Origin::Seed(seed) => Some(Generator::of_seed(seed)),
            Origin::Operator(_) | Origin::Component(_) => None,
        }
    }

    /// The case, unless it is a component. Only wasm-smith may fail to make one.
    pub fn case(self) -> Option<Case> {
        match self {
            Origin::Seed(seed) => Generator::of_seed(seed).generate(&mut Random::new(seed)),
            Origin::Operator(index) => Some(edges::generate(index)),
            Origin::Component(_) => None,
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Origin::Seed(seed) => write!(f, "seed-{seed}"),
            Origin::Operator(index) => write!(f, "operator-{index}"),
            Origin::Component(seed) => write!(f, "component-{seed}"),
        }
    }
}

impl FromStr for Origin {
    type Err = Error;

    fn from_str(text: &str) -> Result<Origin> {
        match text.split_once('-') {
            Some(("seed", seed)) => Ok(Origin::Seed(seed.parse()?)),
            Some(("component", seed)) => Ok(Origin::Component(seed.parse()?)),
            Some(("operator", index)) if index.parse::<usize>()? < edges::count() => {
                Ok(Origin::Operator(index.parse()?))
            }
            _ => bail!("there is no case `{text}`"),
        }
    }
}
