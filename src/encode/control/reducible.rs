//! Making a graph reducible, as structured control flow requires.
//!
//! A strongly connected component with several entries gets a *dispatcher* as its only entry. An edge
//! from outside sets a label variable and goes there. One entry is the main one: edges to it from inside
//! go through the dispatcher too, which tests for it first. The other edges inside stay as they are, and
//! the cycles that avoid the main entry are treated in their turn.
//!
//! ```text
//! x -> a        x: label = 0 -> d        d: label ? b : a
//! y -> b   =>   y: label = 1 -> d        a -> b
//! a <-> b                                b: label = 0 -> d
//! ```
//!
//! No code is copied. The cost is the size of the graph times the depth of its loops.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::smallvec;

use super::graph::{Graph, Node, Targets, Transfer};
use super::tidy::tidy;
use crate::encode::stack::instr::{Instr, Local};
use crate::ir::{Block, Const, Type};

/// Inside this many dispatchers, every entry is treated as the main one is. That bounds the nesting,
/// with each level of which an entry gains a case.
const MAX_NESTING: u32 = 4;

/// Each pad must have only one edge into it, which keeps it from being an entry.
pub fn reduce(graph: &mut Graph) {
    let mut preds: SecondaryMap<Block, Vec<Block>> = SecondaryMap::new();
    for (block, node) in graph.nodes.iter() {
        for target in node.successors() {
            preds[target].push(block);
        }
    }
    let label = graph.locals.push(Type::I32);
    let mut regions = vec![Region { blocks: graph.nodes.keys().collect(), nesting: 0 }];
    let mut reducer = Reducer { graph, preds, label, marks: SecondaryMap::new(), last_mark: Mark::default() };
    while let Some(Region { blocks, nesting }) = regions.pop() {
        for component in reducer.components(&blocks) {
            regions.push(reducer.give_one_entry(component, nesting));
        }
    }
    tidy(graph);
}

/// Nodes whose cycles are yet to be looked at.
struct Region {
    blocks: Vec<Block>,
    /// How many dispatchers are around them.
    nesting: u32,
}

/// Stands for a set: the nodes that have this mark.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Mark(u32);

/// Whether an edge comes from within the component at hand.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Side {
    Inside,
    Outside,
}

/// A step of a depth-first search.
enum Visit {
    Enter(Block),
    Leave(Block),
}

struct Reducer<'a> {
    graph: &'a mut Graph,
    /// Kept up to date for the graph's original nodes.
    preds: SecondaryMap<Block, Vec<Block>>,
    label: Local,
    marks: SecondaryMap<Block, Mark>,
    last_mark: Mark,
}

impl Reducer<'_> {
    fn new_mark(&mut self) -> Mark {
        self.last_mark.0 += 1;
        self.last_mark
    }

    fn mark_all(&mut self, blocks: &[Block]) -> Mark {
        let mark = self.new_mark();
        for &block in blocks {
            self.marks[block] = mark;
        }
        mark
    }

    fn side(&self, block: Block, component: Mark) -> Side {
        if self.marks[block] == component { Side::Inside } else { Side::Outside }
    }

    /// The strongly connected components of `region` that have several nodes, by Kosaraju's algorithm.
    fn components(&mut self, region: &[Block]) -> Vec<Vec<Block>> {
        let unseen = self.mark_all(region);
        let ordered = self.new_mark();
        let assigned = self.new_mark();

        let mut postorder = vec![];
        let mut visits: Vec<_> = region.iter().copied().map(Visit::Enter).collect();
        while let Some(visit) = visits.pop() {
            match visit {
                Visit::Enter(block) if self.marks[block] == unseen => {
                    self.marks[block] = ordered;
                    visits.push(Visit::Leave(block));
                    visits.extend(self.graph.nodes[block].successors().map(Visit::Enter));
                }
                Visit::Enter(_) => {}
                Visit::Leave(block) => postorder.push(block),
            }
        }

        let mut components = vec![];
        for root in postorder.into_iter().rev() {
            let mut component = vec![];
            let mut stack = vec![root];
            while let Some(block) = stack.pop() {
                if self.marks[block] == ordered {
                    self.marks[block] = assigned;
                    component.push(block);
                    stack.extend(&self.preds[block]);
                }
            }
            if component.len() > 1 {
                components.push(component);
            }
        }
        components
    }

    /// Makes a loop of a component, and returns the region in which its inner cycles lie.
    fn give_one_entry(&mut self, mut blocks: Vec<Block>, nesting: u32) -> Region {
        let component = self.mark_all(&blocks);
        let is_entry = |&block: &Block| {
            self.preds[block].iter().any(|&pred| self.side(pred, component) == Side::Outside)
        };
        let mut entries: Vec<Block> = blocks.iter().copied().filter(is_entry).collect();
        if let [header] = entries[..] {
            blocks.retain(|&block| block != header);
            return Region { blocks, nesting };
        }
        entries.sort_by_key(|&entry| (self.graph.nodes[entry].rank, entry));
        let routed = if nesting < MAX_NESTING { 1 } else { entries.len() };
        self.add_dispatcher(component, &entries, routed);
        Region { blocks, nesting: nesting + 1 }
    }

    /// Gives `component` a dispatcher. Edges from inside use it for the first `routed` entries.
    fn add_dispatcher(&mut self, component: Mark, entries: &[Block], routed: usize) {
        let main = entries[0];
        let mut cases = Targets::from_slice(entries);
        // The switch never sees a zero.
        cases[0] = entries[1];
        let switch = self.add_test(Transfer::Switch, cases, main);
        let dispatcher = self.add_test(Transfer::Branch(None), smallvec![switch, main], main);

        // The node that sets the label, for each entry and each side that it is entered from.
        let mut setters = FxHashMap::default();
        let mut sources = vec![];
        for (number, &entry) in entries.iter().enumerate() {
            let mut preds = vec![if entry == main { dispatcher } else { switch }];
            for pred in std::mem::take(&mut self.preds[entry]) {
                let side = self.side(pred, component);
                if side == Side::Inside && number >= routed {
                    preds.push(pred);
                } else {
                    sources.push(pred);
                    setters.entry((entry, side)).or_insert_with(|| self.add_setter(number, dispatcher, pred));
                }
            }
            self.preds[entry] = preds;
        }

        sources.sort_unstable();
        sources.dedup();
        for source in sources {
            let side = self.side(source, component);
            for target in &mut self.graph.nodes[source].targets {
                if let Some(&setter) = setters.get(&(*target, side)) {
                    *target = setter;
                }
            }
        }
    }

    /// Adds a node beside `neighbour` that chooses among `targets` by the label.
    fn add_test(&mut self, transfer: Transfer, targets: Targets, neighbour: Block) -> Block {
        let rank = self.graph.nodes[neighbour].rank;
        self.graph.nodes.push(Node {
            code: vec![Instr::Get(self.label)],
            transfer,
            targets,
            rank,
            ..Node::default()
        })
    }

    /// Adds a node beside `neighbour` that sets the label to `number` and goes to `dispatcher`.
    fn add_setter(&mut self, number: usize, dispatcher: Block, neighbour: Block) -> Block {
        let code = vec![Instr::Const(Const::int(Type::I32, number as i64)), Instr::Set(self.label)];
        let rank = self.graph.nodes[neighbour].rank;
        self.graph.nodes.push(Node::jump(code, dispatcher, rank))
    }
}
