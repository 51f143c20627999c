//! A function as a graph of stack code, with locals in place of SSA values.

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
use smallvec::{SmallVec, smallvec};

use crate::analysis::Cfg;
use crate::encode::locals::assign::Locals;
use crate::encode::locals::webs::{Move, Webs};
use crate::encode::stack::instr::{Instr, Local, producer};
use crate::encode::stack::spelling::Operand;
use crate::encode::stack::stackify::StackBlocks;
use crate::ir::{Block, Exit, Function, Signature, Type, reverse_postorder};

/// How a node ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Transfer {
    Jump,
    /// To the first target if the condition is nonzero, and otherwise to the second.
    Branch,
    /// The targets are the whole table, with the default last.
    Switch,
    /// To the first target, unless the code throws to one of the others. It has the number of its landings.
    Try(u32),
    /// The node has no code and no targets, and every return is a jump to it.
    Return,
    #[default]
    Unreachable,
}

#[derive(Clone, Default)]
pub struct Node {
    /// The type of the value that it finds on the stack. Only forward jumps lead to a node that has one.
    pub input: Option<Type>,
    /// Leaves only a condition, an index, or the input of the target.
    pub code: Vec<Instr>,
    pub transfer: Transfer,
    pub targets: SmallVec<[Block; 2]>,
    /// Its place in the order of the source, which stands where nothing else decides.
    pub rank: u32,
}

impl Node {
    pub fn jump(code: Vec<Instr>, target: Block, rank: u32) -> Node {
        Node { input: None, code, transfer: Transfer::Jump, targets: smallvec![target], rank }
    }
}

pub struct Graph {
    /// Nothing leads to the first, which is the entry.
    pub nodes: PrimaryMap<Block, Node>,
    /// The parameters come first.
    pub locals: PrimaryMap<Local, Type>,
}

impl Graph {
    pub fn new(
        function: &Function,
        signature: &Signature,
        cfg: &Cfg,
        mut blocks: StackBlocks,
        webs: &Webs,
        locals: Locals,
    ) -> Graph {
        let local = |value| locals.of_web[webs.of(value)];
        // The stack makes a parallel copy: push every source, then store them all.
        let copies = |moves: &[Move]| {
            let pairs = moves.iter().map(|step| (step.from.push().map(local), local(step.to)));
            let (mut code, targets): (Vec<_>, Vec<_>) =
                pairs.filter(|&(from, to)| from != Instr::Get(to)).unzip();
            code.extend(targets.into_iter().rev().map(Instr::Set));
            code
        };
        let rank = |block: Block| block.as_u32() * 2 + 1;

        let mut nodes: PrimaryMap<Block, Node> = cfg.blocks().map(|_| Node::default()).collect();
        let input = signature.sole_result();
        let exit = nodes.push(Node { input, transfer: Transfer::Return, rank: u32::MAX, ..Node::default() });
        for (block, data) in function.blocks.iter() {
            let mut code: Vec<_> = blocks[block].code.drain(..).map(|instr| instr.map(local)).collect();
            code.extend(copies(&webs.before_exit[block]));
            let mut targets = SmallVec::new();
            for (edge, number) in data.edges.iter().zip(cfg.edges(block)) {
                let on_edge = copies(&webs.on_edge[number.index()]);
                targets.push(if data.exit == Exit::Jump {
                    code.extend(on_edge);
                    edge.target
                } else {
                    let arg = blocks[edge.target].stack_param.map(|position| function[edge.args][position]);
                    let pushed = arg.map(|arg| Operand::of(function, arg).push().map(local));
                    let code: Vec<_> = pushed.into_iter().chain(on_edge).collect();
                    let rank = rank(edge.target.max(block)) - 1;
                    if code.is_empty() {
                        edge.target
                    } else {
                        nodes.push(Node::jump(code, edge.target, rank))
                    }
                });
            }
            let (transfer, targets) = match &data.exit {
                Exit::Jump => (Transfer::Jump, targets),
                Exit::Branch => (Transfer::Branch, targets),
                Exit::Switch(cases) => {
                    (Transfer::Switch, cases.iter().map(|&case| targets[case as usize]).collect())
                }
                Exit::Return => (Transfer::Jump, smallvec![exit]),
                Exit::Unreachable => (Transfer::Unreachable, targets),
            };
            let input =
                blocks[block].stack_param.map(|position| function.ty(function.params(block)[position]));
            nodes[block] = Node { input, code, transfer, targets, rank: rank(block) };
        }
        Graph { nodes, locals: locals.types }
    }

    pub fn cfg(&self) -> Cfg {
        Cfg::from_successors(self.nodes.values().map(|node| node.targets.iter().copied()))
    }

    /// Bypasses empty nodes, joins straight lines, and numbers what is left in reverse postorder.
    pub fn tidy(&mut self) {
        self.bypass_empty_nodes();
        self.nodes.values_mut().for_each(simplify_transfer);
        self.sort();
        self.join_lines();
        self.sort();
    }

    fn bypass_empty_nodes(&mut self) {
        let mut ends: SecondaryMap<Block, Option<Block>> = SecondaryMap::new();
        let mut path = vec![];
        for start in self.nodes.keys() {
            let mut block = start;
            while ends[block].is_none() {
                // Until the path is done, this ends a cycle of empty nodes at its first.
                ends[block] = Some(block);
                path.push(block);
                let node = &self.nodes[block];
                if node.code.is_empty() && node.transfer == Transfer::Jump {
                    block = node.targets[0];
                }
            }
            let end = ends[block];
            path.drain(..).for_each(|block| ends[block] = end);
        }
        for target in self.nodes.values_mut().flat_map(|node| &mut node.targets) {
            *target = ends[*target].expect("every node has been on a path");
        }
    }

    fn join_lines(&mut self) {
        let cfg = self.cfg();
        for block in cfg.blocks() {
            while let (Transfer::Jump, &[target]) =
                (self.nodes[block].transfer, &self.nodes[block].targets[..])
            {
                let next = &self.nodes[target];
                let only_traps = next.transfer == Transfer::Unreachable && next.code.is_empty();
                if matches!(next.transfer, Transfer::Return | Transfer::Try(_))
                    || cfg.preds(target).len() > 1 && !only_traps
                {
                    break;
                }
                let mut next =
                    if only_traps { Node::default() } else { std::mem::take(&mut self.nodes[target]) };
                let node = &mut self.nodes[block];
                node.code.append(&mut next.code);
                (node.transfer, node.targets) = (next.transfer, next.targets);
            }
        }
    }

    /// Drops unreachable nodes, and numbers the others in reverse postorder.
    pub fn sort(&mut self) {
        let successors = |block: Block| self.nodes[block].targets.iter().copied();
        let order = reverse_postorder(self.nodes.len(), successors, |block| (self.nodes[block].rank, block));
        let mut numbers = SecondaryMap::with_default(Block::ENTRY);
        order.iter().enumerate().for_each(|(number, &block)| numbers[block] = Block::new(number));
        self.nodes = order.into_iter().map(|block| std::mem::take(&mut self.nodes[block])).collect();
        self.nodes
            .values_mut()
            .flat_map(|node| &mut node.targets)
            .for_each(|target| *target = numbers[*target]);
    }
}

/// Drops the cases that the default covers, and turns a short switch into a branch or a jump.
fn simplify_transfer(node: &mut Node) {
    if !matches!(node.transfer, Transfer::Branch | Transfer::Switch) {
        return;
    }
    while let [.., case, default] = node.targets[..]
        && case == default
    {
        node.targets.pop();
    }
    match (node.transfer, node.targets.len()) {
        (_, 1) => {
            node.transfer = Transfer::Jump;
            match node.code.last() {
                Some(Instr::Get(_) | Instr::Const(_)) => _ = node.code.pop(),
                _ => node.code.push(Instr::Drop),
            }
        }
        (Transfer::Switch, 2) => {
            node.transfer = Transfer::Branch;
            node.targets.swap(0, 1);
        }
        _ => {}
    }
    // A branch asks only whether its condition is zero.
    if node.transfer == Transfer::Branch
        && let Some(last @ 1..) = producer(&node.code)
        && node.code[last - 1..=last] == [Instr::IsZero(Type::I32); 2]
    {
        node.code.drain(last - 1..=last);
    }
}
