//! The open `try_table`s, and which of their clauses are in force.

use std::rc::Rc;

use rustc_hash::FxHashSet;

use crate::analysis::Pred;
use crate::ir::{Clause, Module};

/// A call whose landings cost no more than this always has them. C++, with `longjmp`, needs half as much.
const FREE_LANDING_COST: usize = 16;

/// An open construct, by the number of those around it. The function itself is 0.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Level(pub usize);

/// A clause, with the construct that it branches to.
#[derive(Clone, Copy)]
pub struct Handler {
    pub clause: Clause,
    pub target: Level,
}

pub struct TryTable {
    level: Level,
    /// Its own handlers.
    pub handlers: Vec<Handler>,
    /// Those and the handlers around it, unless listing them was too costly.
    in_force: Option<InForce>,
    /// The edges to its shared pad.
    pub edges_to_pad: Vec<Pred>,
}

struct InForce {
    handlers: Rc<[Handler]>,
    /// One for each handler, and one for each value that it delivers.
    landing_cost: usize,
}

/// How a call reaches its handlers.
pub enum Route {
    /// Through a landing of its own for each of these, of which there may be none.
    Landings(Rc<[Handler]>),
    /// Through the shared pad of the innermost `try_table`.
    Pad,
}

pub struct TryTables {
    open: Vec<TryTable>,
    /// What the function may still spend on costly landings. It keeps them linear in the function's size.
    allowance: usize,
}

impl TryTables {
    pub fn new(body_len: usize) -> TryTables {
        TryTables { open: vec![], allowance: body_len }
    }

    pub fn begin(&mut self, module: &Module, level: Level, handlers: Vec<Handler>) {
        let handlers = without_shadowed(handlers);
        // Listing the outer handlers costs as much as a call's landings for them, and is charged alike.
        let outer = if catches_everything(&handlers) { None } else { self.route() };
        let in_force = match outer {
            None => Some(InForce::new(module, handlers.clone())),
            Some(Route::Landings(outer)) => {
                Some(InForce::new(module, without_shadowed([&handlers[..], &outer].concat())))
            }
            Some(Route::Pad) => None,
        };
        self.open.push(TryTable { level, handlers, in_force, edges_to_pad: vec![] });
    }

    /// Ends the construct at `level`, and returns it if it is a `try_table`.
    pub fn end(&mut self, level: Level) -> Option<TryTable> {
        self.open.pop_if(|table| table.level == level)
    }

    pub fn innermost(&mut self) -> Option<&mut TryTable> {
        self.open.last_mut()
    }

    /// Chooses the route from the present place, if that is in a `try_table`, and pays for it.
    pub fn route(&mut self) -> Option<Route> {
        let Some(InForce { handlers, landing_cost }) = &self.open.last()?.in_force else {
            return Some(Route::Pad);
        };
        if *landing_cost > FREE_LANDING_COST {
            if *landing_cost > self.allowance {
                return Some(Route::Pad);
            }
            self.allowance -= landing_cost;
        }
        Some(Route::Landings(handlers.clone()))
    }
}

impl InForce {
    fn new(module: &Module, handlers: Vec<Handler>) -> InForce {
        let mut landing_cost = 0;
        for Handler { clause, .. } in &handlers {
            landing_cost += 1 + usize::from(clause.keeps_exception);
            if let Some(tag) = clause.tag {
                landing_cost += module.payload(tag).len();
            }
        }
        InForce { handlers: handlers.into(), landing_cost }
    }
}

pub fn catches_everything(handlers: &[Handler]) -> bool {
    handlers.iter().any(|handler| handler.clause.tag.is_none())
}

/// A clause after one for the same tag, or after one for every tag, never applies.
fn without_shadowed(handlers: Vec<Handler>) -> Vec<Handler> {
    let mut caught = FxHashSet::default();
    let mut applicable = vec![];
    for handler in handlers {
        if caught.insert(handler.clause.tag) {
            applicable.push(handler);
        }
        if handler.clause.tag.is_none() {
            break;
        }
    }
    applicable
}
