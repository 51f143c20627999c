//! Running the passes that work on one function at a time.
//!
//! Those that follow each other in the pipeline form a *batch*. Each function goes through a whole batch in one visit,
//! while it is in the cache, and the passes share one set of summaries. A pass leaves out the functions that have
//! changed too little since it saw them.

use super::pipeline::{FunctionPass, Needs, Returns, Step};
use super::{Context, Output, Summaries, Visit};
use crate::analysis::{AfterTrap, InitialState, ModRef};
use crate::ir::{Changes, Function, Program, par_bodies};

/// From this many values on, a program takes long enough to compile for thrift to be felt.
const LARGE_PROGRAM: usize = 100_000;
/// With thrift, a pass returns to a function once one value in so many has changed.
const WORTHWHILE_SHARE: usize = 32;

/// How readily a pass runs again.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effort {
    /// Whenever it could find anything.
    Full,
    /// Only on a function in which much has changed. In code that another compiler has optimized, a second look at the rest removes
    /// about one instruction in a thousand, which shows in a module's size but not in its speed.
    Thrifty,
    /// Thrifty on the functions that a profile says never ran, or even less, and full on the others.
    ByProfile,
}

impl Effort {
    pub fn of(program: &Program, context: &Context) -> Effort {
        let values: usize = program.functions().map(|(_, function)| function.value_count()).sum();
        let is_for_speed = context.output == Output::MachineCode && !context.for_size;
        // No other optimizer has been over a module with structs or arrays.
        if !is_for_speed || values < LARGE_PROGRAM || program.module.types.has_aggregates() {
            Effort::Full
        } else if program.measurements.is_some() {
            Effort::ByProfile
        } else {
            Effort::Thrifty
        }
    }

    fn is_thrifty_on(self, function: &Function) -> bool {
        self == Effort::Thrifty || self == Effort::ByProfile && function.never_ran()
    }
}

/// How many of the first `steps` form a batch. It ends before a pass on the whole program, and before one that needs
/// newer summaries than it has. A step that does not run ends nothing.
pub fn batch_len(steps: &[Step], runs: impl Fn(Step) -> bool) -> usize {
    let mut has_summaries = None;
    for (index, &step) in steps.iter().enumerate().filter(|&(_, &step)| runs(step)) {
        let Some(pass) = step.pass.on_functions() else { return index };
        match (has_summaries, pass.needs) {
            (None, needs) => has_summaries = Some(needs != Needs::Nothing),
            (Some(_), Needs::FreshSummaries) | (Some(false), Needs::Summaries) => return index,
            (Some(_), _) => {}
        }
    }
    steps.len()
}

pub struct Batch<'a> {
    context: &'a Context,
    effort: Effort,
    mod_ref: Option<ModRef>,
}

impl<'a> Batch<'a> {
    pub fn new(program: &Program, context: &'a Context, effort: Effort, passes: &[&FunctionPass]) -> Self {
        let needs_summaries = passes.iter().any(|pass| pass.needs != Needs::Nothing);
        Batch { context, effort, mod_ref: if needs_summaries { Some(ModRef::new(program)) } else { None } }
    }

    /// Takes each function through `passes`, which are some or all of the batch's.
    pub fn run(&self, program: &mut Program, passes: &[&FunctionPass]) {
        if passes.is_empty() {
            return;
        }
        let after_trap = AfterTrap::of(program);
        let Program { module, bodies, measurements, .. } = program;
        let measurements = measurements.as_ref();
        let summaries = self.mod_ref.as_ref().map(|mod_ref| Summaries {
            mod_ref,
            initial: InitialState::new(module),
            first_to_run: mod_ref.graph.first_to_run(),
            after_trap,
        });
        par_bodies(bodies, |func, function| {
            let visit =
                Visit { context: self.context, module, measurements, func, summaries: summaries.as_ref() };
            for pass in passes {
                if self.is_due(pass, function) {
                    self.take_through(pass, &visit, function);
                }
            }
        });
    }

    fn take_through(&self, pass: &FunctionPass, visit: &Visit, function: &mut Function) {
        let (Returns::IfChanged(counter) | Returns::IfWorthwhile(counter)) = pass.returns else {
            return (pass.run)(visit, function);
        };
        function.changes.mark_seen_by(counter);
        (pass.run)(visit, function);
        // A pass's own changes may leave it more to do, but seldom much.
        if self.effort.is_thrifty_on(function) {
            function.changes.mark_seen_by(counter);
        }
    }

    fn is_due(&self, pass: &FunctionPass, function: &Function) -> bool {
        // The passes on memory cost the most. A loop keeps them, since it could come to take any time.
        let is_cold = self.effort == Effort::ByProfile && function.never_ran();
        if is_cold && pass.needs != Needs::Nothing && !function.has_loop() {
            return false;
        }
        match pass.returns {
            Returns::EachTime => true,
            Returns::IfWorthwhile(counter) if self.effort.is_thrifty_on(function) => {
                let unseen = function.changes.unseen_by(counter);
                unseen == Changes::EVERYTHING
                    || usize::from(unseen) > function.value_count() / WORTHWHILE_SHARE
            }
            // Summaries may have come to say more, even of a function that is as it was.
            Returns::IfChanged(counter) | Returns::IfWorthwhile(counter) => {
                pass.needs != Needs::Nothing || function.changes.unseen_by(counter) > 0
            }
        }
    }
}
