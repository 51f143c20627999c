//! The open `try_table`s and `try`s, and which of their clauses are in force.

use std::rc::Rc;

use cranelift_entity::{PrimaryMap, entity_impl};
use rustc_hash::FxHashSet;

use crate::analysis::Pred;
use crate::ir::{Clause, Module};

/// A call may always list clauses that cost no more than this. C++, with `longjmp`, needs half as much.
const FREE_COST: usize = 16;

/// An open construct, by the number of those around it. The function itself is 0.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Level(pub usize);

/// A landing or a pad. Its block comes after the code that throws to it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Destination(u32);
entity_impl!(Destination, "destination");

#[derive(Clone, Copy)]
pub struct Handler {
    pub clause: Clause,
    pub destination: Destination,
}

/// A construct with clauses, for as long as its body lasts.
pub struct Try {
    /// Its own handlers that can apply.
    pub handlers: Vec<Handler>,
    pub pad: Destination,
    /// Those and the handlers around it, unless its calls are all to go to the pad.
    in_force: Option<InForce>,
}

struct InForce {
    handlers: Rc<[Handler]>,
    cost: usize,
}

impl InForce {
    fn new(module: &Module, handlers: &[Handler]) -> InForce {
        let handlers = without_shadowed(handlers);
        let cost = handlers.iter().map(|handler| handler.clause.cost(module)).sum();
        InForce { handlers: handlers.into(), cost }
    }
}

/// A construct that decides where exceptions go.
struct Region {
    level: Level,
    /// The position of the [`Try`] that gets them first: its own, or the one that it delegates to.
    first_try: Option<usize>,
    is_try: bool,
}

pub struct Tries {
    open: Vec<Try>,
    regions: Vec<Region>,
    /// The edges that wait for the block of each destination.
    pub edges: PrimaryMap<Destination, Vec<Pred>>,
    /// What the function may still spend on long lists of clauses. It keeps them linear in its size.
    allowance: usize,
}

impl Tries {
    pub fn new(body_len: usize) -> Tries {
        Tries { open: vec![], regions: vec![], edges: PrimaryMap::new(), allowance: body_len }
    }

    /// Gives `clause` a landing.
    pub fn add_handler(&mut self, clause: Clause) -> Handler {
        Handler { clause, destination: self.edges.push(vec![]) }
    }

    /// Begins a body whose calls list the clauses in force, as far as the allowance goes.
    pub fn begin(&mut self, module: &Module, level: Level, handlers: &[Handler]) {
        let mut in_force = Some(handlers.to_vec());
        if !catches_everything(handlers)
            && let Some(outer) = self.first_try()
        {
            // Listing the outer handlers here costs as much as it does for a call, and is charged alike.
            in_force = self.pay_for_list(outer).map(|outer| [handlers, &outer].concat());
        }
        self.push(level, handlers, in_force.map(|all| InForce::new(module, &all)));
    }

    /// Begins a body whose calls all go to its pad.
    pub fn begin_with_pad(&mut self, level: Level, handlers: &[Handler]) {
        self.push(level, handlers, None);
    }

    fn push(&mut self, level: Level, handlers: &[Handler], in_force: Option<InForce>) {
        self.regions.push(Region { level, first_try: Some(self.open.len()), is_try: true });
        self.open.push(Try { handlers: without_shadowed(handlers), pad: self.edges.push(vec![]), in_force });
    }

    /// Begins a body whose exceptions are handled as if they were thrown just inside `target`.
    pub fn begin_delegating(&mut self, level: Level, target: Level) {
        let around_target = &self.regions[..self.regions.partition_point(|region| region.level <= target)];
        let first_try = around_target.last().and_then(|region| region.first_try);
        self.regions.push(Region { level, first_try, is_try: false });
    }

    /// Ends the body of the construct at `level`, and returns it if it has clauses.
    pub fn end(&mut self, level: Level) -> Option<Try> {
        let region = self.regions.pop_if(|region| region.level == level)?;
        if region.is_try { self.open.pop() } else { None }
    }

    /// The handlers for a call at the present place, if it has any.
    pub fn handlers_of_call(&mut self) -> Option<Rc<[Handler]>> {
        let first = self.first_try()?;
        Some(self.pay_for_list(first).unwrap_or_else(|| Rc::new([self.way_to_pad(first)])))
    }

    /// The handlers for the pad of `ended`: its own, and then the next pad.
    pub fn handlers_of_pad(&self, ended: Try) -> Vec<Handler> {
        let mut handlers = ended.handlers;
        if !catches_everything(&handlers)
            && let Some(outer) = self.first_try()
        {
            handlers.push(self.way_to_pad(outer));
        }
        handlers
    }

    fn first_try(&self) -> Option<usize> {
        self.regions.last()?.first_try
    }

    fn way_to_pad(&self, position: usize) -> Handler {
        Handler { clause: Clause::CLEANUP, destination: self.open[position].pad }
    }

    /// The handlers in force in the open `try` at `position`, if they may be listed once more.
    fn pay_for_list(&mut self, position: usize) -> Option<Rc<[Handler]>> {
        let InForce { handlers, cost } = self.open[position].in_force.as_ref()?;
        if *cost > FREE_COST {
            self.allowance = self.allowance.checked_sub(*cost)?;
        }
        Some(handlers.clone())
    }
}

fn catches_everything(handlers: &[Handler]) -> bool {
    handlers.iter().any(|handler| handler.clause.tag.is_none())
}

/// A clause after one for the same tag, or after one for every tag, never applies.
fn without_shadowed(handlers: &[Handler]) -> Vec<Handler> {
    let mut caught = FxHashSet::default();
    let mut applicable = vec![];
    for &handler in handlers {
        if caught.insert(handler.clause.tag) {
            applicable.push(handler);
        }
        if handler.clause.tag.is_none() {
            break;
        }
    }
    applicable
}
