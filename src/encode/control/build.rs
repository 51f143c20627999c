//! Putting the stack code, the locals and the copies of a function together as a graph.
//!
//! Each block becomes the node of the same number. One more node stands for returning, and a conditional
//! edge gets a node of its own if it has code to run. Linear.

use cranelift_entity::PrimaryMap;
use smallvec::smallvec;

use super::graph::{Graph, Node, Rank, Targets, Transfer};
use crate::analysis::{Cfg, Pred};
use crate::encode::locals::{Copies, Locals, WebCopy};
use crate::encode::stack::instr::Instr;
use crate::encode::stack::spelling::Operand;
use crate::encode::stack::stackify::StackBlocks;
use crate::ir::{Block, Exit, Function, Signature, Value};

pub fn graph(
    function: &Function,
    signature: &Signature,
    cfg: &Cfg,
    blocks: &StackBlocks,
    locals: Locals,
    copies: &Copies,
) -> Graph {
    let mut nodes: PrimaryMap<Block, Node> = cfg.blocks().map(|_| Node::default()).collect();
    let input = signature.sole_result();
    let exit = nodes.push(Node { input, transfer: Transfer::Return, rank: Rank::LAST, ..Node::default() });
    let mut builder = Builder { function, cfg, blocks, locals: &locals, copies, nodes, exit };
    for block in cfg.blocks() {
        builder.nodes[block] = builder.node(block);
    }
    Graph { nodes: builder.nodes, locals: locals.types }
}

struct Builder<'a> {
    function: &'a Function,
    cfg: &'a Cfg,
    blocks: &'a StackBlocks,
    locals: &'a Locals,
    copies: &'a Copies,
    nodes: PrimaryMap<Block, Node>,
    /// The node that returns.
    exit: Block,
}

impl Builder<'_> {
    fn node(&mut self, block: Block) -> Node {
        let function = self.function;
        let data = &function.blocks[block];
        let mut code: Vec<Instr> =
            self.blocks[block].code.iter().map(|&instr| self.with_locals(instr)).collect();
        self.append_copies(&mut code, &self.copies.before_exit[block]);
        let (transfer, targets) = match &data.exit {
            Exit::Jump => {
                let edge = self.cfg.edge(Pred { block, position: 0 });
                self.append_copies(&mut code, &self.copies.on_edge[edge]);
                (Transfer::Jump, smallvec![data.edges[0].target])
            }
            Exit::Branch => (Transfer::Branch, self.conditional_targets(block)),
            Exit::Switch(cases) => {
                let targets = self.conditional_targets(block);
                (Transfer::Switch, cases.iter().map(|&case| targets[case as usize]).collect())
            }
            Exit::Return => (Transfer::Jump, smallvec![self.exit]),
            Exit::Unreachable => (Transfer::Unreachable, smallvec![]),
        };
        let input =
            self.blocks[block].stack_param.map(|position| function.ty(function.params(block)[position]));
        Node { input, code, transfer, targets, rank: Rank::of(block) }
    }

    /// The node that each edge of a branch or a switch leads to first.
    fn conditional_targets(&mut self, block: Block) -> Targets {
        let mut targets = Targets::new();
        for (position, &target) in self.cfg.succs(block).iter().enumerate() {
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
