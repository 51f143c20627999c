//! What a script does with one instance, as far as an executable can do the same.
//!
//! An executable cannot go on after a trap, so the calls after a trapping call are replayed as if that call
//! had not been made. The same goes for a call that cannot be replayed at all. The state that such a call may
//! have written is *unknown* from then on, and a call that may use unknown state is left out in its turn.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use anyhow::Result;
use rustc_hash::FxHashMap;
use wast::WastInvoke;

use super::footprint::{Footprint, Part};
use super::splice;
use super::stand_in::{Source, StandIn};
use super::start::{Action, Start, Step};
use crate::ir::{Entity, FuncId, Module, Type};
use crate::load::instance::Value;
use crate::runtime::imports::START;
use crate::settings::Settings;
use crate::testing::wast::directive::{Expectation, no_export};
use crate::testing::wast::launcher::{Ending, Launcher, trap_error};
use crate::testing::wast::outcome::{Outcome, Setback, fail};
use crate::testing::wast::values;

/// Why a directive cannot be replayed.
#[derive(Clone, Copy)]
pub enum Obstacle {
    Linking,
    SharedState,
    HostReference,
    WriteBeforeTrap,
    TooManyResults,
}

impl From<Obstacle> for Setback {
    fn from(obstacle: Obstacle) -> Setback {
        let need = match obstacle {
            Obstacle::Linking => "linking with another module",
            Obstacle::SharedState => "state that another module may change",
            Obstacle::HostReference => "an externref from the host",
            Obstacle::WriteBeforeTrap => "what a call may have written before it trapped",
            Obstacle::TooManyResults => "more results than an executable can print",
        };
        Setback::Skipped(format!("cannot be replayed: it depends on {need}"))
    }
}

/// A step, with the directive that it comes from.
struct Assertion<'a> {
    position: usize,
    expectation: Expectation<'a>,
}

pub struct Recording<'a> {
    source: Rc<Source>,
    /// One for each import.
    stand_ins: Vec<StandIn>,
    footprints: FxHashMap<FuncId, Rc<Footprint>>,
    /// The state that a replay may have wrong by now, and why.
    unknown: BTreeMap<Part, Obstacle>,
    steps: Vec<Step>,
    /// One for each step.
    assertions: Vec<Assertion<'a>>,
}

impl<'a> Recording<'a> {
    pub fn new(source: Rc<Source>, stand_ins: Vec<StandIn>) -> Recording<'a> {
        Recording {
            source,
            stand_ins,
            footprints: FxHashMap::default(),
            unknown: BTreeMap::new(),
            steps: vec![],
            assertions: vec![],
        }
    }

    pub fn module(&self) -> &Module {
        &self.source.program.module
    }

    /// See [`StandIn::copy_of`].
    pub fn copy_of(&self, entity: Entity) -> Option<StandIn> {
        StandIn::copy_of(entity, &self.source, &self.stand_ins)
    }

    /// Notes that another module has got hold of a part of this instance.
    pub fn share(&mut self) {
        self.unknown.entry(Part::Any).or_insert(Obstacle::SharedState);
    }

    pub fn instantiate(&mut self, position: usize, expectation: Expectation<'a>) {
        self.push(position, Action::Instantiate, &Footprint::default(), expectation);
    }

    pub fn get(&mut self, position: usize, name: &str, expectation: Expectation<'a>) -> Outcome {
        let Entity::Global(global) = self.export(name)? else {
            return fail(format!("\"{name}\" is not a global"));
        };
        let footprint = Footprint::of_global(global);
        if let Some(obstacle) = self.obstacle_in_state(&footprint) {
            return Err(obstacle.into());
        }
        self.push(position, Action::Get(global), &footprint, expectation);
        Ok(())
    }

    pub fn call(&mut self, position: usize, call: &WastInvoke, expectation: Expectation<'a>) -> Outcome {
        let Entity::Func(func) = self.export(call.name)? else {
            return fail(format!("\"{}\" is not a function", call.name));
        };
        let (args, signature) = (values::arguments(&call.args)?, self.module().signature(func));
        if !args.iter().map(|arg| arg.ty()).eq(signature.params.iter().map(|param| param.top())) {
            return fail(format!("the arguments do not fit the type {signature}"));
        }
        let obstacle = obstacle_in_values(&args, &signature.results);
        let footprint = self.footprint(func);
        if let Some(obstacle) = obstacle.or_else(|| self.obstacle_in_state(&footprint)) {
            self.make_unknown(&footprint.written, obstacle);
            return Err(obstacle.into());
        }
        if let Expectation::Trap(_) = expectation {
            self.make_unknown(&footprint.written_before_trap, Obstacle::WriteBeforeTrap);
        }
        self.push(position, Action::Call(func, args), &footprint, expectation);
        Ok(())
    }

    fn export(&self, name: &str) -> Outcome<Entity> {
        match self.module().export(name) {
            Some(entity) => Ok(entity),
            None => no_export(name),
        }
    }

    fn footprint(&mut self, func: FuncId) -> Rc<Footprint> {
        let compute = || Rc::new(Footprint::of_call(func, &self.source.program, &self.stand_ins));
        self.footprints.entry(func).or_insert_with(compute).clone()
    }

    /// Why some state that a step uses is unknown, if any is.
    fn obstacle_in_state(&self, footprint: &Footprint) -> Option<Obstacle> {
        if footprint.used.is_empty() {
            return None;
        }
        if footprint.used.contains(&Part::Any) {
            return self.unknown.values().next().copied();
        }
        footprint.used.iter().chain([&Part::Any]).find_map(|part| self.unknown.get(part).copied())
    }

    fn make_unknown(&mut self, parts: &BTreeSet<Part>, obstacle: Obstacle) {
        for &part in parts {
            self.unknown.entry(part).or_insert(obstacle);
        }
    }

    fn push(&mut self, position: usize, action: Action, footprint: &Footprint, expectation: Expectation<'a>) {
        let traps = matches!(expectation, Expectation::Trap(_));
        self.steps.push(Step { action, traps, writes: !footprint.written.is_empty() });
        self.assertions.push(Assertion { position, expectation });
    }

    /// Builds and runs the executable. Returns the position and the outcome of each recorded directive.
    pub fn play(&self, launcher: &Launcher, settings: &Settings) -> Vec<(usize, Outcome)> {
        if self.steps.is_empty() {
            return vec![];
        }
        let start = Start::plan(self.module(), &self.steps);
        let built = self.build(&start, launcher, settings).map_err(Setback::from);
        let mut outcomes = vec![];
        for run in start.runs() {
            let ending =
                built.clone().and_then(|()| Ok(launcher.run(&[run.argument()], start.slot_count())?));
            for step in run.steps() {
                let Assertion { position, expectation } = &self.assertions[step];
                let outcome = match &ending {
                    Ok(Ending::Returned(slots)) => expectation.judge(start.results(step, slots)),
                    Ok(Ending::Trapped(trap)) => expectation.judge(Err(trap_error(*trap))),
                    Err(setback) => Err(setback.clone()),
                };
                outcomes.push((*position, outcome));
            }
        }
        outcomes
    }

    fn build(&self, start: &Start, launcher: &Launcher, settings: &Settings) -> Result<()> {
        launcher.build(&splice::command(&self.source, &self.stand_ins, start)?, START, settings)?;
        Ok(())
    }
}

fn obstacle_in_values(args: &[Value], results: &[Type]) -> Option<Obstacle> {
    if args.iter().any(|arg| matches!(arg, Value::ExternRef(Some(_)) | Value::AnyRef(Some(_)))) {
        Some(Obstacle::HostReference)
    } else if !Start::has_room_for(results) {
        Some(Obstacle::TooManyResults)
    } else {
        None
    }
}
