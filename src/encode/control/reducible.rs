//! Making a graph reducible, as structured control flow requires.
//!
//! A strongly connected component with several entries gets a *dispatcher* as its only entry. An edge
//! from outside sets a label variable and goes there. One entry is the main one: edges to it from inside
//! go through the dispatcher too, which tests for it first. The other edges inside stay as they are, and
//! the cycles that avoid the main entry are treated in their turn.
//!
//! No code is copied. The cost is the size of the graph times the depth of its loops.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::smallvec;

use super::graph::{Graph, Node, Transfer};
use crate::encode::stack::instr::{Instr, Local};
use crate::ir::{Block, Const, Type};

/// Inside this many dispatchers, every entry is treated as the main one is. That bounds the nesting,
/// with each level of which an entry gains a case.
const MAX_NESTING: u32 = 4;

pub fn reduce(graph: &mut Graph) {
    let mut preds: SecondaryMap<Block, Vec<Block>> = SecondaryMap::new();
    for (block, node) in graph.nodes.iter() {
        node.targets.iter().for_each(|&target| preds[target].push(block));
    }
    let label = graph.locals.push(Type::I32);
    let mut regions = vec![(graph.nodes.keys().collect::<Vec<_>>(), 0)];
    let mut reducer = Reducer { graph, preds, label, marks: SecondaryMap::new(), mark: 0 };
    while let Some((region, nesting)) = regions.pop() {
        for mut cycle in reducer.cycles(&region) {
            let inside = reducer.mark_all(&cycle);
            let is_entry =
                |&block: &Block| reducer.preds[block].iter().any(|&pred| reducer.marks[pred] != inside);
            let mut entries: Vec<Block> = cycle.iter().copied().filter(is_entry).collect();
            if let [header] = entries[..] {
                cycle.retain(|&block| block != header);
                regions.push((cycle, nesting));
            } else {
                entries.sort_by_key(|&entry| (reducer.graph.nodes[entry].rank, entry));
                reducer.add_dispatcher(&entries, if nesting < MAX_NESTING { 1 } else { entries.len() });
                regions.push((cycle, nesting + 1));
            }
        }
    }
    graph.tidy();
}

struct Reducer<'a> {
    graph: &'a mut Graph,
    /// Kept up to date for the graph's original nodes.
    preds: SecondaryMap<Block, Vec<Block>>,
    label: Local,
    /// A set of nodes is those that have one mark.
    marks: SecondaryMap<Block, u32>,
    mark: u32,
}

impl Reducer<'_> {
    fn mark_all(&mut self, blocks: &[Block]) -> u32 {
        self.mark += 1;
        blocks.iter().for_each(|&block| self.marks[block] = self.mark);
        self.mark
    }

    /// The strongly connected components of `region` that have several nodes, by Kosaraju's algorithm.
    fn cycles(&mut self, region: &[Block]) -> Vec<Vec<Block>> {
        let (finished, unseen) = (self.mark_all(&[]), self.mark_all(region));
        let mut postorder = vec![];
        let mut stack: Vec<_> = region.iter().map(|&block| (block, false)).collect();
        while let Some((block, leaving)) = stack.pop() {
            if leaving {
                postorder.push(block);
            } else if self.marks[block] == unseen {
                self.marks[block] = finished;
                stack.push((block, true));
                stack.extend(self.graph.nodes[block].targets.iter().map(|&target| (target, false)));
            }
        }

        let mut cycles = vec![];
        for root in postorder.into_iter().rev() {
            let (mut component, mut stack) = (vec![], vec![root]);
            while let Some(block) = stack.pop() {
                if self.marks[block] == finished {
                    self.marks[block] = unseen;
                    component.push(block);
                    stack.extend(&self.preds[block]);
                }
            }
            cycles.extend((component.len() > 1).then_some(component));
        }
        cycles
    }

    /// Gives the marked component a dispatcher. Edges from inside use it for the first `routed` entries.
    fn add_dispatcher(&mut self, entries: &[Block], routed: usize) {
        let rank = self.graph.nodes[entries[0]].rank;
        let test = |transfer, targets| Node {
            input: None,
            code: vec![Instr::Get(self.label)],
            transfer,
            targets,
            rank,
        };
        let switch = self.graph.nodes.push(test(Transfer::Switch, entries.iter().copied().collect()));
        let dispatcher = self.graph.nodes.push(test(Transfer::Branch, smallvec![switch, entries[0]]));
        // The switch never sees a zero.
        self.graph.nodes[switch].targets[0] = entries[1];

        // The node that sets the label, by its entry and by whether it serves the inside.
        let mut stubs = FxHashMap::default();
        let mut sources = vec![];
        for (number, &entry) in entries.iter().enumerate() {
            let mut preds = vec![if number == 0 { dispatcher } else { switch }];
            for pred in std::mem::take(&mut self.preds[entry]) {
                let inside = self.marks[pred] == self.mark;
                if inside && number >= routed {
                    preds.push(pred);
                    continue;
                }
                sources.push(pred);
                stubs.entry((entry, inside)).or_insert_with(|| {
                    let code =
                        vec![Instr::Const(Const::int(Type::I32, number as i64)), Instr::Set(self.label)];
                    let rank = self.graph.nodes[pred].rank;
                    self.graph.nodes.push(Node::jump(code, dispatcher, rank))
                });
            }
            self.preds[entry] = preds;
        }
        sources.sort_unstable();
        sources.dedup();
        for source in sources {
            let inside = self.marks[source] == self.mark;
            for target in &mut self.graph.nodes[source].targets {
                *target = stubs.get(&(*target, inside)).copied().unwrap_or(*target);
            }
        }
    }
}
