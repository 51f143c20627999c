//! Carrying out a script with one executable for each instance, so that its calls test the closed world.
//!
//! The script is first read to its end, and each instance gets a [`Recording`] of what is done with it. Then
//! each recording becomes a command whose `_start` does the same, and that is compiled and run.
//!
//! | File | Job |
//! |---|---|
//! | `stand_in` | A definition in place of each import, since an executable has no other module to link with |
//! | `footprint` | Which state a call may use, write, and leave changed if it traps |
//! | `recording` | The calls of one instance, less those that depend on state which a replay cannot have |
//! | `start` | The generated `_start`, and how its results come out |
//! | `splice` | The module's bytes with the stand-ins and `_start` added |
//!
//! What cannot be replayed faithfully is skipped, with the reason.

mod footprint;
mod recording;
mod splice;
mod stand_in;
mod start;
#[cfg(test)]
mod tests;

use std::rc::Rc;

use anyhow::Result;
use cranelift_entity::{PrimaryMap, entity_impl};
use rustc_hash::{FxHashMap, FxHashSet};
use wast::token::Id;
use wast::{QuoteWat, WastExecute};

use self::recording::{Obstacle, Recording};
use self::stand_in::{Source, StandIn};
use super::directive::{self, Directive, Expectation, expect_refusal};
use super::launcher::{Launcher, Threading};
use super::outcome::{Outcome, fail, skip};
use super::scope::Scope;
use super::spectest;
use crate::ir::{Entity, Import};
use crate::runtime::imports;
use crate::settings::Settings;

/// The outcome of each directive.
pub fn run<'a>(
    directives: impl Iterator<Item = Directive<'a>>,
    settings: &'a Settings,
    threading: Threading,
) -> Result<Vec<Outcome>> {
    let mut recorder = Recorder::new(settings)?;
    let mut outcomes = vec![];
    for (position, directive) in directives.enumerate() {
        outcomes.push(recorder.record(position, directive));
    }
    let launcher = Launcher::new(threading)?;
    for recording in recorder.recordings.values() {
        for (position, outcome) in recording.play(&launcher, settings) {
            outcomes[position] = outcome;
        }
    }
    Ok(outcomes)
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Instance(u32);
entity_impl!(Instance);

struct Recorder<'a> {
    settings: &'a Settings,
    recordings: PrimaryMap<Instance, Recording<'a>>,
    definitions: Scope<'a, Rc<Source>>,
    instances: Scope<'a, Instance>,
    /// The instances that modules can import from.
    registered: FxHashMap<&'a str, Outcome<Instance>>,
    spectest: Instance,
    /// The tables and memories of `spectest` that have had an importer, and so may have changed.
    taken: FxHashSet<Entity>,
}

impl<'a> Recorder<'a> {
    fn new(settings: &'a Settings) -> Result<Recorder<'a>> {
        let source = Rc::new(Source::new(spectest::binary()?, settings)?);
        let prints = vec![StandIn::empty_function(); source.program.module.imports.len()];
        let mut recordings = PrimaryMap::new();
        let spectest = recordings.push(Recording::new(source, prints));
        Ok(Recorder {
            settings,
            recordings,
            definitions: Scope::new(),
            instances: Scope::new(),
            registered: FxHashMap::from_iter([(spectest::NAME, Ok(spectest))]),
            spectest,
            taken: FxHashSet::default(),
        })
    }

    /// The outcome so far of the directive at `position`. If that has become a step of a recording, playing
    /// the recording gives the final outcome.
    fn record(&mut self, position: usize, directive: Directive<'a>) -> Outcome {
        match directive {
            Directive::Module(module) => self.make_latest(position, module.name(), self.decode(module)),
            Directive::Definition(module) => self.definitions.bind(module.name(), self.decode(module)),
            Directive::Instance { name, definition } => {
                self.make_latest(position, name, self.definitions.find(definition))
            }
            Directive::Register { name, instance } => {
                let instance = self.instances.find(instance);
                self.registered.insert(name, instance.clone());
                instance.map(drop)
            }
            Directive::Action(WastExecute::Wat(module), expectation) => {
                self.instantiate(position, self.decode(QuoteWat::Wat(module))?, expectation).map(drop)
            }
            Directive::Action(WastExecute::Invoke(call), expectation) => {
                let instance = self.instances.find(call.module)?;
                self.recordings[instance].call(position, &call, expectation)
            }
            Directive::Action(WastExecute::Get { module, global, .. }, expectation) => {
                let instance = self.instances.find(module)?;
                self.recordings[instance].get(position, global, expectation)
            }
            Directive::Refusal { module, message } => expect_refusal(self.decode(module), message),
            Directive::Unlinkable { module, .. } => {
                self.decode(module)?;
                Err(Obstacle::Linking.into())
            }
            Directive::Unsupported => skip("an unsupported directive"),
        }
    }

    fn decode(&self, mut module: QuoteWat) -> Outcome<Rc<Source>> {
        Ok(Rc::new(Source::new(directive::encode(&mut module)?, self.settings)?))
    }

    fn make_latest(&mut self, position: usize, name: Option<Id<'a>>, source: Outcome<Rc<Source>>) -> Outcome {
        let instance = source.and_then(|source| self.instantiate(position, source, Expectation::NoTrap));
        self.instances.bind(name, instance)
    }

    fn instantiate(
        &mut self,
        position: usize,
        source: Rc<Source>,
        expectation: Expectation<'a>,
    ) -> Outcome<Instance> {
        // Each import is resolved even after one has failed, so that each exporter learns what it shares.
        let resolved: Vec<_> = source.program.module.imports.iter().map(|it| self.resolve(it)).collect();
        let stand_ins = resolved.into_iter().collect::<Outcome<Vec<_>>>()?;
        if !splice::keeps_indices(&source, &stand_ins) {
            return Err(Obstacle::Linking.into());
        }
        let mut recording = Recording::new(source, stand_ins);
        recording.instantiate(position, expectation);
        Ok(self.recordings.push(recording))
    }

    fn resolve(&mut self, import: &Import) -> Outcome<StandIn> {
        let unknown = || fail(format!("unknown import `{}.{}`", import.module, import.name));
        let exporter = match self.registered.get(import.module.as_str()) {
            Some(exporter) => exporter.clone()?,
            None if import.module == imports::MODULE => return Ok(StandIn::Wasi),
            None => return unknown(),
        };
        let recording = &mut self.recordings[exporter];
        let Some(entity) = recording.module().export(&import.name) else { return unknown() };
        if let Some(copy) = recording.copy_of(entity) {
            return Ok(copy);
        }
        if exporter == self.spectest
            && self.taken.insert(entity)
            && let Some(fresh) = StandIn::fresh(recording.module(), entity)
        {
            return Ok(fresh);
        }
        recording.share();
        Err(Obstacle::Linking.into())
    }
}
