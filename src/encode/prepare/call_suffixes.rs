//! Taking the call suffixes out of a function, so that the stages up to the graph see ordinary calls and edges.
//!
//! Calls that have the same handlers come to share a *pad*: an empty block with an edge for each clause.
//! `table_pads` makes them for `try_table`, and `legacy_pads` finds those of `try`. A call with handlers then
//! ends its block, which has two edges and no operand:
//!
//! ```text
//! b1: call f     -> b2, pad(x)          pad(p): -> the first clause's code, the second's, ...
//! b2: call g     -> b3, pad(y)
//! ```
//!
//! The first edge is the only way into its target, and has no arguments. So such blocks form *lines*, here
//! b1, b2, b3, through which values can stay on the stack.

use cranelift_entity::{EntityRef, EntitySet, PrimaryMap, SecondaryMap};

use super::{legacy_pads, table_pads};
use crate::analysis::Cfg;
use crate::encode::stack::instr::Catch;
use crate::ir::*;

/// Where the exceptions of some code go.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Unwind<Pad = Block> {
    /// It throws none, or its function has no handlers, so that it makes no difference.
    #[default]
    Never,
    ToCaller,
    To(Pad),
}

/// The edges of a pad stand for consecutive [`Catch`]es.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pad {
    pub first: Catch,
    /// Whether its last edge leads to another pad, which gets all that this one does not catch.
    pub has_outer: bool,
}

impl Pad {
    pub fn catch(self, position: usize) -> Catch {
        Catch::new(self.first.index() + position)
    }
}

/// What the suffixes of a function said.
#[derive(Default)]
pub struct CallSuffixes {
    /// The blocks that end in a tail call.
    pub tail_calls: EntitySet<Block>,
    /// The blocks that end in a call or a throw with handlers.
    pub catching: EntitySet<Block>,
    pub pads: SecondaryMap<Block, Option<Pad>>,
    pub clauses: PrimaryMap<Catch, Clause>,
    /// For each block that has a legacy `rethrow`, what that names. It is left as a `ThrowRef` with no operand.
    pub rethrows: SecondaryMap<Block, Option<Catch>>,
}

impl CallSuffixes {
    /// Takes the suffixes out of `function`. It fails if the handlers are to be `legacy` and cannot be.
    pub fn extract(function: &mut Function, legacy: bool) -> Option<CallSuffixes> {
        function.settle_call_suffixes();
        if legacy {
            legacy_pads::find(function)?;
        } else {
            table_pads::make(function);
        }
        form_lines(function);
        function.compact(Substitution::default());

        let mut suffixes = CallSuffixes::default();
        for block in function.blocks.keys() {
            let Some(suffix) = function.final_suffix(block) else { continue };
            if function.op(suffix) == Op::Tail {
                function.set_exit(block, Exit::Unreachable, &[], &[]);
                suffixes.tail_calls.insert(block);
            } else if is_pad(function, block) {
                let first = suffixes.clauses.next_key();
                let has_outer = function.clauses(suffix).count() < function.blocks[block].edges.len();
                suffixes.clauses.extend(function.clauses(suffix));
                if has_outer {
                    suffixes.clauses.push(Clause { tag: None, keeps_exception: false });
                }
                suffixes.pads[block] = Some(Pad { first, has_outer });
            } else {
                suffixes.catching.insert(block);
            }
            function.blocks[block].insts.pop();
        }
        if legacy {
            legacy_pads::name_rethrows(function, &mut suffixes)?;
        }
        Some(suffixes)
    }

    pub fn has_handlers(&self) -> bool {
        !self.catching.is_empty()
    }

    /// The call or throw with handlers that ends `block`, if one does. Only its results follow it.
    pub fn caught_call(&self, function: &Function, block: Block) -> Option<Value> {
        if !self.catching.contains(block) {
            return None;
        }
        function.blocks[block].insts.iter().copied().rfind(|&inst| function.op(inst).may_throw())
    }

    /// The blocks of the line that begins with `head`. All but the last end in a call with handlers.
    pub fn line(&self, function: &Function, head: Block) -> impl Iterator<Item = Block> {
        std::iter::successors(Some(head), |&block| {
            if self.catching.contains(block) { Some(function.blocks[block].edges[0].target) } else { None }
        })
    }

    /// The first block of each block's line.
    pub fn heads(&self, cfg: &Cfg) -> SecondaryMap<Block, Block> {
        let mut heads = SecondaryMap::with_default(Block::ENTRY);
        for block in cfg.blocks() {
            heads[block] = match cfg.preds(block) {
                [pred] if pred.position == 0 && self.catching.contains(pred.block) => heads[pred.block],
                _ => block,
            };
        }
        heads
    }
}

/// Gives the call that ends `block` its two edges.
pub fn set_call_edges(function: &mut Function, block: Block, returned: Edge, to_pad: Edge) {
    function.set_exit(block, Exit::Branch, &[], &[returned, to_pad]);
}

/// Empties `block` and makes it a pad. It has an edge for each clause, and perhaps one more to an outer pad.
///
/// Until the blocks have their last numbers, it is marked by a suffix that has a constant in place of a call.
pub fn set_pad(function: &mut Function, block: Block, clauses: &[Clause], edges: &[Edge]) {
    let mut args = vec![function.add_int(Type::I32, 0)];
    args.extend(clauses.iter().map(|clause| function.add_const(clause.to_const())));
    function.blocks[block].insts.clear();
    function.append(block, Op::Caught, &args, Some(Type::I32));
    function.set_exit(block, Exit::Switch(Box::default()), &[], edges);
}

fn is_pad(function: &Function, block: Block) -> bool {
    function.final_suffix(block).is_some_and(|suffix| function.constant(function.args(suffix)[0]).is_some())
}

/// Splits each edge by which a call with handlers returns, unless it is the only way into its target.
fn form_lines(function: &mut Function) {
    let cfg = Cfg::new(function);
    for block in cfg.blocks() {
        if function.final_suffix(block).is_none() || function.blocks[block].exit != Exit::Branch {
            continue;
        }
        let returned = function.blocks[block].edges[0];
        if cfg.preds(returned.target).len() > 1 || !function.params(returned.target).is_empty() {
            let next = function.add_block(&[]);
            function.set_exit(next, Exit::Jump, &[], &[returned]);
            function.blocks[block].edges[0] = Edge::new(next, List::default());
        }
    }
}
