//! Writing pads, and marking the code that throws to them.
//!
//! A pad is a follower like any join, and the calls that throw to it are its branches. It ends the scopes
//! that they need around them:
//!
//! ```text
//! legacy                      with try_table
//! try                         block $second
//!   ... the calls ...           block $first (result i32)
//! catch $tag                      ... the calls, which `guards` puts in a try_table ...
//!   the first handler           end; the first handler
//! catch_all                   end; the second handler
//!   the second handler
//! end
//! ```
//!
//! The body of a `try` may run off its end, past the handlers, as the first arm of an `if` does.

use std::ops::Range;

use super::{Follow, Open, Task, Writer};
use crate::encode::control::graph::{Node, Transfer};
use crate::encode::control::steps::{Kind, Scope, Step};
use crate::encode::prepare::call_suffixes::{Pad, Unwind};
use crate::encode::stack::instr::Catch;
use crate::ir::{Block, Type};

/// A clause that is yet to be written.
pub struct Arm {
    /// Its `try`, or its landing.
    scope: Scope,
    catch: Catch,
    handler: Block,
    follow: Follow,
}

impl Writer<'_> {
    /// The follow of the code before `follower`, whose own is `follow`.
    pub(super) fn follow_before(&self, follower: Block, follow: Follow) -> Follow {
        match self.nodes[follower].transfer {
            Transfer::Catch(_) if self.legacy => self.places[follower].after_catches.or(follow),
            Transfer::Catch(_) => None,
            _ => Some(follower),
        }
    }

    pub(super) fn pad(&mut self, block: Block, pad: Pad, node: &Node, follow: Follow) {
        let mut scope = self.labels[block].expect("something throws to a pad");
        if self.legacy {
            let result = self.input(follow);
            self.close_loops(result);
            self.scopes[scope].result = result;
            self.scopes[scope].uncaught = self.unwind_to(node.unwind);
            if let Unwind::To(outer) = self.scopes[scope].uncaught {
                self.steps.push(Step::Within(outer));
            }
            self.open.push(Open::Arms);
            self.tasks.push(Task::EndArms { scope, labelled: None, outer_label: None });
        }

        let mut arms = vec![];
        for (position, &handler) in node.targets.iter().enumerate() {
            let mut arm = Arm { scope, catch: pad.catch(position), handler, follow };
            if !self.legacy && position + 1 < node.targets.len() {
                arm.follow = None;
                scope = self.add_scope(Kind::Landing(pad.catch(position + 1)), None);
                self.scopes[arm.scope].next_landing = Some(scope);
            }
            arms.push(Task::Arm(arm));
        }
        self.tasks.extend(arms.into_iter().rev());
    }

    pub(super) fn arm(&mut self, Arm { scope, catch, handler, follow }: Arm) {
        self.close_loops(self.scopes[scope].result);
        if self.legacy {
            self.steps.push(Step::Catch(scope, catch));
        } else {
            // Control never gets here, but validation cannot tell.
            if let Some(Step::End(_)) = self.steps.last() {
                self.steps.push(Step::Unreachable);
            }
            if let Some(next) = self.scopes[scope].next_landing {
                self.scopes[next].branches += 1;
                self.steps.push(Step::Within(next));
            }
            self.steps.push(Step::End(scope));
        }
        self.code(&self.catches[catch].code);
        self.steps.push(Step::Boundary);
        self.jump(handler, follow);
    }

    /// Writes the code of `node`, which leaves `result`.
    pub(super) fn node_code(&mut self, node: &Node, result: Option<Type>) {
        if node.unwind == Unwind::Never {
            return self.code(&node.code);
        }
        let Statements { range, input, ends_empty } = throwing_statements(node);
        self.code(&node.code[..range.start]);
        // So that the `try` need not take in the scope which has left the input.
        if node.input.is_some() && input.is_none() {
            self.steps.push(Step::Boundary);
        }
        let unwind = self.unwind_to(node.unwind);
        self.steps.push(Step::Throwing { unwind, input });
        self.code(&node.code[range.clone()]);
        self.steps.push(Step::EndThrowing { result: if ends_empty { None } else { result } });
        self.code(&node.code[range.end..]);
    }

    /// `unwind`, with a scope for its pad. It counts as a branch to that.
    fn unwind_to(&mut self, unwind: Unwind) -> Unwind<Scope> {
        let block = match unwind {
            Unwind::Never => return Unwind::Never,
            Unwind::ToCaller => return Unwind::ToCaller,
            Unwind::To(block) => block,
        };
        if self.labels[block].is_none() {
            let Transfer::Catch(pad) = self.nodes[block].transfer else { unreachable!("{block} is no pad") };
            let kind = if self.legacy { Kind::Try } else { Kind::Landing(pad.first) };
            self.labels[block] = Some(self.add_scope(kind, None));
        }
        Unwind::To(self.label(block))
    }
}

/// Some of a node's code.
struct Statements {
    range: Range<usize>,
    /// What is on the stack before them.
    input: Option<Type>,
    /// Whether nothing is on it after them. Otherwise they end the node.
    ends_empty: bool,
}

/// The statements of `node` from the first that may throw to the last.
fn throwing_statements(node: &Node) -> Statements {
    let mut found = Statements { range: 0..0, input: node.input, ends_empty: false };
    let mut height = usize::from(node.input.is_some());
    let mut has_begun = false;
    let mut statement_throws = false;
    for (position, instr) in node.code.iter().enumerate() {
        let (pops, pushes) = instr.arity();
        height = height - pops + pushes;
        statement_throws |= instr.may_throw();
        if statement_throws {
            has_begun = true;
            found.range.end = position + 1;
            found.ends_empty = height == 0;
            statement_throws = height > 0;
        } else if height == 0 && !has_begun {
            found.range.start = position + 1;
            found.input = None;
        }
    }
    found
}
