//! Structured code as a flat list, in which branches name scopes rather than depths.

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};

use super::graph::ReferenceTest;
use crate::encode::prepare::call_suffixes::Unwind;
use crate::encode::stack::instr::{Catch, Instr};
use crate::ir::Type;

/// A `block`, `loop`, `if` or `try`, or the function's body.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Scope(u32);
entity_impl!(Scope, "scope");

impl Scope {
    pub const BODY: Scope = Scope(0);
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Block,
    Loop,
    If,
    /// A legacy `try` that has clauses.
    Try,
    /// A `block` whose results are what this clause of a `try_table` delivers.
    Landing(Catch),
}

pub struct ScopeData {
    pub kind: Kind,
    pub result: Option<Type>,
    /// How many steps name it.
    pub branches: u32,
    /// Where a `try` sends what it does not catch.
    pub uncaught: Unwind<Scope>,
    /// After a landing, that of the next clause.
    pub next_landing: Option<Scope>,
}

pub type Scopes = PrimaryMap<Scope, ScopeData>;

pub enum Step {
    Code(Instr),
    Begin(Scope, Kind, Option<Type>),
    Else,
    Catch(Scope, Catch),
    End(Scope),
    Br(Scope),
    BrIf(Scope),
    /// Whether the condition of the next `br_if` or `if` is likely to hold.
    Hint(bool),
    BrOn(Scope, ReferenceTest),
    BrTable(Box<[Scope]>),
    Unreachable,
    /// Begins a `try_table` with this result, whose first clause has this landing.
    TryTable(Option<Type>, Scope),
    EndTryTable,
    /// Begins a `try` with this result, which a `Delegate` ends.
    TryDelegate(Option<Type>),
    Delegate(Scope),
    /// The marks around code that throws, with what is on the stack there. `guards` replaces them. A pad goes
    /// by its `try`, or by its first landing.
    Throwing {
        unwind: Unwind<Scope>,
        input: Option<Type>,
    },
    EndThrowing {
        result: Option<Type>,
    },
    /// A place where the innermost scope has nothing on the stack. None is left after [`begin_blocks`].
    Boundary,
    /// A place that must be within this scope. None is left after [`begin_blocks`].
    Within(Scope),
}

impl Step {
    /// The scopes that it branches or throws to.
    fn targets_mut(&mut self) -> &mut [Scope] {
        match self {
            Step::Br(scope) | Step::BrIf(scope) | Step::BrOn(scope, _) | Step::Within(scope) => {
                std::slice::from_mut(scope)
            }
            Step::Throwing { unwind: Unwind::To(scope), .. } => std::slice::from_mut(scope),
            Step::BrTable(targets) => targets,
            _ => &mut [],
        }
    }
}

/// Completes `steps`, in which each `block` and `try` has only its end. It begins at the last boundary that is
/// before all its branches and at its own depth. Loops and ifs get their final results.
pub fn begin_blocks(steps: Vec<Step>, scopes: &mut Scopes) -> Vec<Step> {
    let mut reversed = Vec::with_capacity(steps.len());
    let mut open = vec![];
    for mut step in steps.into_iter().rev() {
        for &mut scope in step.targets_mut() {
            scopes[scope].branches -= 1;
        }
        match &mut step {
            Step::End(scope) => open.push(*scope),
            Step::Begin(scope, _, result) => {
                *result = scopes[*scope].result;
                open.pop();
            }
            Step::Boundary => {
                let is_complete = |scope: &mut Scope| {
                    !matches!(scopes[*scope].kind, Kind::Loop | Kind::If) && scopes[*scope].branches == 0
                };
                while let Some(scope) = open.pop_if(is_complete) {
                    reversed.push(Step::Begin(scope, scopes[scope].kind, scopes[scope].result));
                }
                continue;
            }
            Step::Within(_) => continue,
            _ => {}
        }
        reversed.push(step);
    }
    reversed.reverse();
    reversed
}

/// Removes each `block` that holds nothing but a `try`, whose own label then serves its branches.
pub fn remove_blocks_around_tries(steps: &mut Vec<Step>) {
    let mut first_inside: SecondaryMap<Scope, Option<Scope>> = SecondaryMap::new();
    let mut replacements: SecondaryMap<Scope, Option<Scope>> = SecondaryMap::new();
    for pair in steps.windows(2) {
        match *pair {
            [Step::Begin(block, Kind::Block, _), Step::Begin(inner, Kind::Try, _)] => {
                first_inside[block] = Some(inner)
            }
            [Step::End(inner), Step::End(block)] if first_inside[block] == Some(inner) => {
                replacements[block] = Some(inner)
            }
            _ => {}
        }
    }
    steps.retain_mut(|step| {
        for scope in step.targets_mut() {
            *scope = replacements[*scope].unwrap_or(*scope);
        }
        !matches!(*step, Step::Begin(scope, ..) | Step::End(scope) if replacements[scope].is_some())
    });
}
