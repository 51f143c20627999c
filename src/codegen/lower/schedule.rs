//! Reorders straight-line code that needs more registers than there are.
//!
//! A compiler orders WebAssembly to suit its operand stack, which tends to load and multiply everything before it
//! adds anything. A list scheduler turns that round:
//!
//! ```text
//! a = load; b = load; c = load      c = load; s1 = s0 + c
//! s3 = a + (b + (c + s0))           b = load; s2 = s1 + b
//!                                   a = load; s3 = s2 + a
//! ```
//!
//! Of the instructions that are ready, it takes the one that frees the most registers. If none frees any, it starts on
//! the longest chain that is left. The processor hides latencies by itself, so they play no part, and the new order
//! is kept only if it lowers the pressure.
//!
//! Stores keep their order, and no load crosses one. Loads may pass each other, since they all trap alike. Anything
//! else with an effect ends a *run*, and nothing leaves its run. Runs are bounded in length, so the cost is linear.

use std::cmp::Reverse;

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::codegen::flow::Flow;
use crate::codegen::machine::asm::Class;
use crate::codegen::machine::convention::class_of;
use crate::ir::{Function, Module, Op, State, Value};

/// A shorter run is seldom crowded.
const MIN_RUN: usize = 24;
const MAX_RUN: usize = 256;
/// How often a block must run, per call of its function, to be worth the time.
const MIN_FREQUENCY: f32 = 0.25;
/// How many registers of each [`Class`] a run can count on. The rest hold what only lives through it.
const REGISTERS: [i32; 2] = [10, 12];
/// A new order is kept if it leaves at most this share of the excess pressure.
const MAX_EXCESS_LEFT: f32 = 0.75;

pub fn reduce_pressure(module: &Module, function: &mut Function, flow: &Flow) {
    let mut use_counts = None;
    for block in flow.cfg.blocks() {
        if function.blocks[block].insts.len() < MIN_RUN || flow.frequencies.block(block) < MIN_FREQUENCY {
            continue;
        }
        let use_counts = use_counts.get_or_insert_with(|| function.use_counts());
        let mut insts = std::mem::take(&mut function.blocks[block].insts);
        for between_effects in insts.split_mut(|&inst| !can_schedule(module, function.op(inst))) {
            for run in between_effects.chunks_mut(MAX_RUN).filter(|run| run.len() >= MIN_RUN) {
                Graph::new(function, use_counts, function.params(block), run).reorder(run);
            }
        }
        function.blocks[block].insts = insts;
    }
}

fn can_schedule(module: &Module, op: Op) -> bool {
    let effects = op.effects_in(module);
    match op {
        // An access to a shared memory happens in its order.
        Op::Load(_) | Op::Store(_) => effects.writes != State::AllMemories,
        // Selection expects these next to what they belong to.
        Op::Result(_) | Op::MulHigh { .. } => false,
        _ => effects.is_repeatable() && !effects.may_trap,
    }
}

/// A position in a run. The values that the run takes from outside are numbered after its instructions.
type Node = usize;

#[derive(Default)]
struct NodeData {
    /// The class of its value, if it yields one.
    class: Option<Class>,
    /// Its distinct operands.
    operands: SmallVec<[Node; 3]>,
    /// The instructions that must come after it.
    successors: SmallVec<[Node; 4]>,
    /// How many instructions of the run use its value.
    users: u32,
    /// Whether its value is still needed after the run.
    is_live_out: bool,
    /// The length of the longest chain of instructions that it starts.
    height: u32,
}

/// The dependences among the instructions of a run.
struct Graph {
    nodes: Vec<NodeData>,
    len: usize,
}

impl Graph {
    /// `params` are those of the run's block. Any other value from outside may be needed on the next trip of a loop.
    fn new(function: &Function, use_counts: &[u32], params: &[Value], run: &[Value]) -> Graph {
        let node_for =
            |value| NodeData { class: function.result_type(value).map(class_of), ..NodeData::default() };
        let mut graph = Graph { nodes: run.iter().copied().map(node_for).collect(), len: run.len() };
        let mut values = run.to_vec();
        let mut nodes: FxHashMap<Value, Node> = run.iter().copied().zip(0..).collect();
        let mut uses_seen = vec![0; run.len()];
        for (node, &inst) in run.iter().enumerate() {
            for &arg in function.args(inst).iter().filter(|&&arg| function.constant(arg).is_none()) {
                let operand = *nodes.entry(arg).or_insert_with(|| {
                    graph.nodes.push(node_for(arg));
                    values.push(arg);
                    uses_seen.push(0);
                    values.len() - 1
                });
                uses_seen[operand] += 1;
                graph.add_operand(node, operand);
            }
        }
        let first_of_block = params.first().copied().unwrap_or(run[0]);
        for (node, value) in values.into_iter().enumerate() {
            graph.nodes[node].is_live_out =
                uses_seen[node] < use_counts[value.index()] || value < first_of_block;
        }
        graph.order_accesses(function, run);
        for node in (0..run.len()).rev() {
            let heights = graph.nodes[node].successors.iter().map(|&successor| graph.nodes[successor].height);
            graph.nodes[node].height = heights.max().unwrap_or(0) + 1;
        }
        graph
    }

    fn add_operand(&mut self, user: Node, operand: Node) {
        if self.nodes[user].operands.contains(&operand) {
            return;
        }
        self.nodes[user].operands.push(operand);
        self.nodes[operand].users += 1;
        self.nodes[operand].successors.push(user);
    }

    /// Keeps each access on its side of every store.
    fn order_accesses(&mut self, function: &Function, run: &[Value]) {
        let mut last_store: Option<Node> = None;
        let mut loads_since: Vec<Node> = vec![];
        for (node, &inst) in run.iter().enumerate() {
            let op = function.op(inst);
            if let (Op::Load(_) | Op::Store(_), Some(store)) = (op, last_store) {
                self.nodes[store].successors.push(node);
            }
            match op {
                Op::Load(_) => loads_since.push(node),
                Op::Store(_) => {
                    for load in loads_since.drain(..) {
                        self.nodes[load].successors.push(node);
                    }
                    last_store = Some(node);
                }
                _ => {}
            }
        }
    }

    fn reorder(&self, run: &mut [Value]) {
        let before = self.excess_pressure(0..self.len);
        if before == 0 {
            return;
        }
        let order = self.schedule();
        if self.excess_pressure(order.iter().copied()) as f32 <= before as f32 * MAX_EXCESS_LEFT {
            let reordered: Vec<Value> = order.iter().map(|&node| run[node]).collect();
            run.copy_from_slice(&reordered);
        }
    }

    fn schedule(&self) -> Vec<Node> {
        let mut waits_for = vec![0; self.len];
        for data in &self.nodes[..self.len] {
            for &successor in &data.successors {
                waits_for[successor] += 1;
            }
        }
        let mut ready: Vec<Node> = (0..self.len).rev().filter(|&node| waits_for[node] == 0).collect();
        let mut pressure = Pressure::at_start(self);
        let mut order = Vec::with_capacity(self.len);
        // Among equals the last is taken, which has become ready most recently.
        while let Some(best) = (0..ready.len()).max_by_key(|&index| pressure.priority(ready[index])) {
            let node = ready.remove(best);
            pressure.execute(node);
            order.push(node);
            for &successor in self.nodes[node].successors.iter().rev() {
                waits_for[successor] -= 1;
                if waits_for[successor] == 0 {
                    ready.push(successor);
                }
            }
        }
        order
    }

    /// The values that find no register, summed over the instructions in this order.
    fn excess_pressure(&self, order: impl Iterator<Item = Node>) -> i32 {
        let mut pressure = Pressure::at_start(self);
        let mut excess = 0;
        for node in order {
            pressure.execute(node);
            for (live, registers) in pressure.live.into_iter().zip(REGISTERS) {
                excess += (live - registers).max(0);
            }
        }
        excess
    }
}

/// What is live at some point of an order.
struct Pressure<'a> {
    graph: &'a Graph,
    /// For each value, how many of its users are still to come.
    users_left: Vec<u32>,
    /// How many values of each class are live.
    live: [i32; 2],
}

impl<'a> Pressure<'a> {
    fn at_start(graph: &'a Graph) -> Self {
        let mut live = [0; 2];
        for class in graph.nodes[graph.len..].iter().filter_map(|data| data.class) {
            live[class as usize] += 1;
        }
        Pressure { graph, users_left: graph.nodes.iter().map(|data| data.users).collect(), live }
    }

    /// Whether `value` dies at its next use.
    fn has_last_use_next(&self, value: Node) -> bool {
        self.users_left[value] == 1 && !self.graph.nodes[value].is_live_out
    }

    /// The ready instruction with the greatest priority goes next.
    fn priority(&self, node: Node) -> (Reverse<i32>, u32) {
        let data = &self.graph.nodes[node];
        let freed = data.operands.iter().filter(|&&operand| self.has_last_use_next(operand)).count();
        let growth = i32::from(data.class.is_some()) - freed as i32;
        (Reverse(growth), if growth > 0 { data.height } else { 0 })
    }

    fn execute(&mut self, node: Node) {
        let data = &self.graph.nodes[node];
        for &operand in &data.operands {
            if self.has_last_use_next(operand)
                && let Some(class) = self.graph.nodes[operand].class
            {
                self.live[class as usize] -= 1;
            }
            self.users_left[operand] -= 1;
        }
        if let Some(class) = data.class {
            self.live[class as usize] += 1;
        }
    }
}
