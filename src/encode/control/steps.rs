//! Structured code as a flat list, in which branches name scopes rather than depths.

use cranelift_entity::{PrimaryMap, entity_impl};

use super::graph::TryId;
use crate::encode::stack::instr::Instr;
use crate::ir::Type;

/// A `block`, `loop` or `if`, or the function's body.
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
}

pub struct ScopeData {
    pub kind: Kind,
    pub result: Option<Type>,
    /// How many branches name it.
    pub branches: u32,
}

pub enum Step {
    Code(Instr),
    Begin(Scope, Kind, Option<Type>),
    Else,
    End(Scope),
    Br(Scope),
    BrIf(Scope),
    BrTable(Box<[Scope]>),
    /// Code that goes on to the first target, unless it throws to one of the others.
    Try {
        id: TryId,
        code: Vec<Instr>,
        targets: Box<[Scope]>,
    },
    Unreachable,
    /// A place where the innermost scope has nothing on the stack. None is left after [`begin_blocks`].
    Boundary,
}

/// Completes `steps`, in which each `block` has only its end. It begins at the last boundary that is before
/// all its branches and at its own depth. Loops and ifs get their final results.
pub fn begin_blocks(steps: Vec<Step>, mut scopes: PrimaryMap<Scope, ScopeData>) -> Vec<Step> {
    let mut reversed = Vec::with_capacity(steps.len());
    let mut open = vec![];
    for mut step in steps.into_iter().rev() {
        match &mut step {
            Step::End(scope) => open.push(*scope),
            Step::Begin(scope, _, result) => {
                *result = scopes[*scope].result;
                open.pop();
            }
            Step::Br(scope) | Step::BrIf(scope) => scopes[*scope].branches -= 1,
            Step::BrTable(targets) | Step::Try { targets, .. } => {
                for &scope in targets.iter() {
                    scopes[scope].branches -= 1;
                }
            }
            Step::Boundary => {
                let is_complete =
                    |scope: &mut Scope| scopes[*scope].kind == Kind::Block && scopes[*scope].branches == 0;
                while let Some(scope) = open.pop_if(is_complete) {
                    reversed.push(Step::Begin(scope, Kind::Block, scopes[scope].result));
                }
                continue;
            }
            Step::Code(_) | Step::Else | Step::Unreachable => {}
        }
        reversed.push(step);
    }
    reversed.reverse();
    reversed
}
