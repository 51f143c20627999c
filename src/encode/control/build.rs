//! Putting the stack code, the locals and the copies of a function together as a graph.
//!
//! Each line of blocks becomes the node with the number of its first. In a function with handlers, a further
//! node begins after each statement that may throw. One more node stands for returning, and a conditional edge
//! gets a node of its own if it has code to run. Linear.

use cranelift_entity::{PrimaryMap, SecondaryMap};
use smallvec::smallvec;

use super::graph::{Graph, Node, Rank, Targets, Transfer};
use crate::analysis::{Cfg, Pred};
use crate::encode::context::Context;
use crate::encode::locals::{Copies, Locals, WebCopy};
use crate::encode::prepare::call_suffixes::{CallSuffixes, Pad, Unwind};
use crate::encode::stack::instr::Instr;
use crate::encode::stack::spelling::Operand;
use crate::encode::stack::stackify::StackBlocks;
use crate::ir::{Block, Edge, Exit, Function, Op, Signature, Value, WeightSource};

/// A function, and what the earlier stages have made of it.
pub struct Parts<'a> {
    pub function: &'a Function,
    pub signature: &'a Signature,
    pub cfg: &'a Cfg,
    pub suffixes: &'a CallSuffixes,
    pub blocks: &'a StackBlocks,
    pub copies: &'a Copies,
}

pub fn graph(context: &Context, parts: Parts, locals: Locals) -> Graph {
    let Parts { function, signature, cfg, suffixes, blocks, copies } = parts;
    let mut nodes: PrimaryMap<Block, Node> = cfg.blocks().map(|_| Node::default()).collect();
    let input = signature.sole_result();
    let exit = nodes.push(Node { input, transfer: Transfer::Return, rank: Rank::LAST, ..Node::default() });
    let unwinds = SecondaryMap::new();
    let mut builder =
        Builder { function, cfg, suffixes, blocks, locals: &locals, copies, nodes, exit, unwinds };
    for block in cfg.blocks().rev() {
        if let Some(pad) = suffixes.pads[block] {
            builder.pad(block, pad, context.legacy_exceptions);
        }
    }
    let heads = suffixes.heads(cfg);
    for block in cfg.blocks() {
        if heads[block] == block && suffixes.pads[block].is_none() {
            builder.line(block, context.keeps_positions);
        }
    }
    Graph { nodes: builder.nodes, locals: locals.types }
}

struct Builder<'a> {
    function: &'a Function,
    cfg: &'a Cfg,
    suffixes: &'a CallSuffixes,
    blocks: &'a StackBlocks,
    locals: &'a Locals,
    copies: &'a Copies,
    nodes: PrimaryMap<Block, Node>,
    /// The node that returns.
    exit: Block,
    /// Where an exception that is thrown to each pad goes. That is further out if the pad catches nothing.
    unwinds: SecondaryMap<Block, Unwind>,
}

impl Builder<'_> {
    /// The pads around it must have been built.
    fn pad(&mut self, block: Block, pad: Pad, legacy: bool) {
        let succs = self.cfg.succs(block);
        let clause_count = succs.len() - usize::from(pad.has_outer);
        let mut targets = self.conditional_targets(block, clause_count);
        let mut unwind = Unwind::ToCaller;
        if pad.has_outer {
            let outer = succs[clause_count];
            unwind = self.unwinds[outer];
            // Copies on the way to the outer pad need a clause to stand in.
            let mut code = self.code_on_edge(Pred { block, position: clause_count }, outer);
            if !code.is_empty() {
                code.push(Instr::Rethrow(pad.catch(clause_count)));
                targets.push(self.nodes.push(Node {
                    code,
                    unwind,
                    rank: Rank::of(block),
                    ..Node::default()
                }));
            }
        }
        if targets.is_empty() {
            self.unwinds[block] = unwind;
            return;
        }
        if self.suffixes.clauses[pad.catch(targets.len() - 1)].tag.is_none() {
            unwind = Unwind::Never;
        }
        // A `catch` comes as soon as it can, so that the `try` takes in no more than it must.
        let rank = if legacy { Rank::FIRST } else { Rank::of(block) };
        self.nodes[block] = Node { transfer: Transfer::Catch(pad), targets, unwind, rank, ..Node::default() };
        self.unwinds[block] = Unwind::To(block);
    }

    fn line(&mut self, head: Block, keeps_positions: bool) {
        let function = self.function;
        let has_handlers = self.suffixes.has_handlers();
        let input =
            self.blocks[head].stack_param.map(|position| function.ty(function.params(head)[position]));
        self.nodes[head] = Node { input, rank: Rank::of(head), ..Node::default() };
        let mut node = head;
        let mut height = usize::from(input.is_some());
        let mut last = head;
        for block in self.suffixes.line(function, head) {
            last = block;
            let code = self.code_of(block);
            if !has_handlers {
                self.nodes[node].code = code;
                break;
            }
            for (position, &instr) in code.iter().enumerate() {
                self.nodes[node].code.push(instr);
                if position + 1 == code.len() && self.suffixes.catching.contains(block) {
                    self.nodes[node].unwind = self.unwinds[self.cfg.succs(block)[1]];
                } else if instr.may_throw() {
                    self.nodes[node].unwind = Unwind::ToCaller;
                }
                let (pops, pushes) = instr.arity();
                height = height - pops + pushes;
                if height == 0 && self.nodes[node].unwind != Unwind::Never {
                    let next = self.nodes.push(Node { rank: Rank::of(block), ..Node::default() });
                    self.nodes[node].transfer = Transfer::Jump;
                    self.nodes[node].targets = smallvec![next];
                    node = next;
                }
            }
        }
        if keeps_positions && function.blocks[last].exit == Exit::Unreachable {
            let code = &mut self.nodes[node].code;
            if !code.last().is_some_and(|instr| instr.never_goes_on()) {
                code.push(Instr::Trap(function.blocks[last].exit_position));
            }
        }
        (self.nodes[node].transfer, self.nodes[node].targets) = self.transfer(last);
    }

    /// The code of `block`, with the copies that do not depend on which edge it takes.
    fn code_of(&self, block: Block) -> Vec<Instr> {
        let mut code: Vec<Instr> =
            self.blocks[block].code.iter().map(|&instr| self.with_locals(instr)).collect();
        if self.suffixes.tail_calls.contains(block) {
            end_in_tail_call(&mut code);
        }
        if let Some(catch) = self.suffixes.rethrows[block] {
            for instr in &mut code {
                if let Instr::Op { op: Op::ThrowRef, .. } = instr {
                    *instr = Instr::Rethrow(catch);
                }
            }
        }
        let call = if self.suffixes.catching.contains(block) { code.pop() } else { None };
        self.append_copies(&mut code, &self.copies.before_exit[block]);
        code.extend(call);
        if self.function.blocks[block].exit == Exit::Jump {
            let edge = self.cfg.edge(Pred { block, position: 0 });
            self.append_copies(&mut code, &self.copies.on_edge[edge]);
        }
        code
    }

    fn transfer(&mut self, block: Block) -> (Transfer, Targets) {
        let data = &self.function.blocks[block];
        match &data.exit {
            Exit::Jump => (Transfer::Jump, smallvec![data.edges[0].target]),
            Exit::Branch => {
                (Transfer::Branch(hint(&data.edges)), self.conditional_targets(block, data.edges.len()))
            }
            Exit::Switch(cases) => {
                let targets = self.conditional_targets(block, data.edges.len());
                (Transfer::Switch, cases.iter().map(|&case| targets[case as usize]).collect())
            }
            Exit::Return => (Transfer::Jump, smallvec![self.exit]),
            Exit::Unreachable => (Transfer::Unreachable, smallvec![]),
        }
    }

    /// The node that each of the first `count` edges of a branch, a switch or a pad leads to first.
    fn conditional_targets(&mut self, block: Block, count: usize) -> Targets {
        let mut targets = Targets::new();
        for (position, &target) in self.cfg.succs(block)[..count].iter().enumerate() {
            let code = self.code_on_edge(Pred { block, position }, target);
            if code.is_empty() {
                targets.push(target);
            } else {
                targets.push(self.nodes.push(Node::jump(code, target, Rank::just_before(target.max(block)))));
            }
        }
        targets
    }

    fn code_on_edge(&self, edge: Pred, target: Block) -> Vec<Instr> {
        let mut code = vec![];
        if let Some(position) = self.blocks[target].stack_param {
            let arg = Operand::of(self.function, edge.args(self.function)[position]);
            code.push(self.with_locals(arg.push()));
        }
        self.append_copies(&mut code, &self.copies.on_edge[self.cfg.edge(edge)]);
        code
    }

    /// The stack makes a parallel copy: push every source, then store them all.
    fn append_copies(&self, code: &mut Vec<Instr>, copies: &[WebCopy]) {
        let mut stores = vec![];
        for copy in copies {
            let source = self.with_locals(copy.from.push());
            let destination = self.locals.of_web(copy.to);
            if source != Instr::Get(destination) {
                code.push(source);
                stores.push(Instr::Set(destination));
            }
        }
        code.extend(stores.into_iter().rev());
    }

    fn with_locals(&self, instr: Instr<Value>) -> Instr {
        instr.map(|value| self.locals.of_value(value))
    }
}

/// Whether the first edge of a branch is the likely one, if more than a guess says that one is far likelier. Engines
/// take the other for cold.
fn hint(edges: &[Edge]) -> Option<bool> {
    const MIN_ODDS: f32 = 16.0;
    let (first, second) = (edges[0].weight?, edges[1].weight?);
    let is_known = first.source.min(second.source) > WeightSource::Estimate;
    let is_lopsided = first.count.max(second.count) > first.count.min(second.count) * MIN_ODDS;
    if is_known && is_lopsided { Some(first.count > second.count) } else { None }
}

/// Makes the last operation of `code`, which is a call, a tail call. What follows only stores its results.
fn end_in_tail_call(code: &mut Vec<Instr>) {
    while let Some(last) = code.pop() {
        if let Instr::Op { op, pops, position, .. } = last {
            code.push(Instr::TailCall { op, pops, position });
            return;
        }
    }
}
