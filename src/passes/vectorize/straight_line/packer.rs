//! Packing the runs of stores in one block, for as long as that pays.

use rustc_hash::{FxHashMap, FxHashSet};

use super::accesses::{Located, runs_of_stores};
use super::order::{self, Check, Moved};
use crate::analysis::Ranges;
use crate::ir::{Block, Function, Module, Op, Type, Value};
use crate::passes::vectorize::graph::{Builder, Graph, Kind, NodeId, Scope};
use crate::passes::vectorize::vectors::{Vectors, are_all_the_same};
use crate::passes::vectorize::widen::{Widener, integer_widths};
use crate::passes::vectorize::{Obstacle, cost};

/// What a packing must save. A wide load waits for narrower stores to its bytes to retire, so a small gain on
/// paper is often a loss.
const MIN_SAVING: u32 = 6;
/// What a guard's comparison of two bases costs.
const CHECK_COST: u32 = 4;
const MAX_ATTEMPTS: u32 = 24;

const DOES_NOT_PAY: Obstacle = Obstacle("the vector code would be no faster");

pub struct Packer<'a> {
    pub module: &'a Module,
    pub function: &'a mut Function,
    pub ranges: &'a mut Ranges,
    /// Its instructions only compute, load and store.
    pub block: Block,
    /// Every value from this one on is defined in the block, or is a constant.
    pub first_value: Value,
    /// The values of the block that other blocks use.
    pub results: Vec<Value>,
    /// What must hold for the packed block to do what the original did.
    pub checks: Vec<Check>,
}

/// Stores to adjacent addresses, one for each lane.
type Group = Vec<Located>;

impl Packer<'_> {
    /// Returns how many groups of stores it has packed.
    pub fn pack(&mut self) -> usize {
        let mut packed = 0;
        let mut attempts = 0;
        for lanes in [16, 8, 4, 2] {
            let runs = runs_of_stores(self.module, self.function, &self.function.blocks[self.block].insts);
            let mut groups: Vec<Group> =
                runs.iter().flat_map(|run| run.chunks_exact(lanes)).map(<[_]>::to_vec).collect();
            groups.retain(|group| is_promising(self.function, group));
            // Groups that share their operands pay only together, since the scalars stay until the last has gone.
            if groups.len() > 1 && self.try_groups(&groups) {
                packed += groups.len();
                continue;
            }
            for group in groups {
                attempts += 1;
                if attempts <= MAX_ATTEMPTS && self.try_groups(&[group]) {
                    packed += 1;
                }
            }
        }
        packed
    }

    fn try_groups(&mut self, groups: &[Group]) -> bool {
        let insts = self.function.blocks[self.block].insts.clone();
        let indices: FxHashMap<Value, usize> = insts.iter().copied().zip(0..).collect();
        self.ranges.add_new_values(self.function);
        let scope = BlockScope { module: self.module, function: self.function, indices: &indices };
        let mut builder = Builder::new(self.function, self.ranges, &scope);
        let mut roots = vec![];
        for group in groups {
            let pack = group.iter().map(|store| self.function.accessed_value(store.inst)).collect();
            let Ok(node) = builder.add_root(pack) else { return false };
            roots.push(Root { group, node });
        }
        let attempt = Attempt { insts, indices: &indices, graph: builder.finish(), roots };

        let mut checks = self.checks.clone();
        if !order::require_apart(&attempt.moves(self.function), &mut checks, |base| base < self.first_value) {
            return false;
        }
        let min_saving = MIN_SAVING + CHECK_COST * (checks.len() - self.checks.len()) as u32;
        let old_cost = self.cost(&attempt.insts);
        for integer_bits in integer_widths(attempt.min_integer_bits()) {
            let checkpoint = self.function.checkpoint();
            if let Ok(insts) = attempt.rewrite(self.function, integer_bits) {
                let insts = self.without_dead(insts);
                if self.cost(&insts) + min_saving <= old_cost {
                    self.function.blocks[self.block].insts = insts;
                    self.checks = checks;
                    return true;
                }
            }
            self.function.roll_back(checkpoint);
        }
        false
    }

    /// Drops what nothing uses. A load can go too: if it was in a pack, the vector load has its trap.
    fn without_dead(&self, mut insts: Vec<Value>) -> Vec<Value> {
        let function = &*self.function;
        let old = &function.blocks[self.block].insts;
        let mut was_used: FxHashSet<Value> =
            old.iter().flat_map(|&inst| function.args(inst)).copied().collect();
        was_used.extend(&self.results);
        let mut needed: FxHashSet<Value> = self.results.iter().copied().collect();
        for &inst in insts.iter().rev() {
            let stays_for_its_effect = match function.op(inst) {
                Op::Load(_) => !was_used.contains(&inst),
                op => !op.effects().is_removable(),
            };
            if stays_for_its_effect || needed.contains(&inst) {
                needed.insert(inst);
                needed.extend(function.args(inst));
            }
        }
        insts.retain(|inst| needed.contains(inst));
        insts
    }

    fn cost(&self, insts: &[Value]) -> u32 {
        let has_effect = |inst: &Value| !self.function.op(*inst).effects().is_removable();
        let needed = insts.iter().copied().filter(has_effect).chain(self.results.iter().copied());
        cost::of_needed(self.function, insts, needed)
    }
}

/// Whether `group` stores the results of one operator, and its bytes fit a vector. To pack mere copies or constants
/// gains nothing.
pub fn is_promising(function: &Function, group: &[Located]) -> bool {
    let operator = |store: &Located| function.op(function.accessed_value(store.inst));
    let first = operator(&group[0]);
    let computes = matches!(first, Op::Prim(_) | Op::Select | Op::Avx(_));
    let bytes = group.len() as i64 * group[0].bytes();
    computes && (4..=32).contains(&bytes) && group.iter().all(|store| operator(store) == first)
}

struct Root<'a> {
    group: &'a [Located],
    node: NodeId,
}

/// One way to pack some groups with the same number of lanes.
struct Attempt<'a> {
    insts: Vec<Value>,
    indices: &'a FxHashMap<Value, usize>,
    graph: Graph,
    roots: Vec<Root<'a>>,
}

impl Attempt<'_> {
    /// The index of the last of `values` that is in the block. Their vector is computed just after that one.
    fn last_index(&self, values: impl IntoIterator<Item = Value>) -> Option<usize> {
        values.into_iter().filter_map(|value| self.indices.get(&value).copied()).max()
    }

    fn index_of_store(&self, root: &Root) -> usize {
        self.last_index(root.group.iter().map(|store| store.inst)).expect("the stores are in the block")
    }

    fn min_integer_bits(&self) -> u32 {
        let stored = self.roots.iter().filter(|root| self.graph.nodes[root.node].ty == Type::I32);
        stored.map(|root| root.group[0].bytes() as u32 * 8).fold(self.graph.widest_integer_load(), u32::max)
    }

    /// Every access of the block, in order, with where it moves to.
    fn moves(&self, function: &Function) -> Vec<Moved> {
        let mut destinations: Vec<usize> = (0..self.insts.len()).collect();
        let mut move_to = |inst: Value, to: usize| {
            let destination = &mut destinations[self.indices[&inst]];
            *destination = to.max(*destination);
        };
        for node in self.graph.nodes.values().filter(|node| matches!(node.kind, Kind::Load(_))) {
            let to = self.last_index(node.pack.iter().copied()).expect("the loads are in the block");
            for &load in &node.pack {
                move_to(load, to);
            }
        }
        for root in &self.roots {
            for store in root.group {
                move_to(store.inst, self.index_of_store(root));
            }
        }
        let mut moves = vec![];
        for (from, &inst) in self.insts.iter().enumerate() {
            if let Some(access) = Located::new(function, inst) {
                moves.push(Moved { access, from, to: destinations[from] });
            }
        }
        moves
    }

    /// The block's instructions with the vector ones among them, and without the stores that those replace.
    fn rewrite(&self, function: &mut Function, integer_bits: u32) -> Result<Vec<Value>, Obstacle> {
        let lanes = self.roots[0].group.len() as u32;
        if lanes * self.graph.widest_lane(integer_bits) > 256 {
            return Err(DOES_NOT_PAY);
        }
        // Each step comes after the instruction at some index, or else before them all.
        let mut steps: Vec<(Option<usize>, Step)> = vec![];
        for (id, node) in self.graph.nodes.iter() {
            steps.push((self.last_index(node.pack.iter().copied()), Step::Compute(id)));
        }
        steps.extend(self.roots.iter().map(|root| (Some(self.index_of_store(root)), Step::Store(root))));
        steps.sort_by_key(|&(index, _)| index);

        let replaced: FxHashSet<Value> =
            self.roots.iter().flat_map(|root| root.group).map(|store| store.inst).collect();
        let block = function.add_block(&[]);
        let mut widener =
            Widener::new(Vectors { function, block, setup: block, lanes }, &self.graph, integer_bits);
        let mut copied = 0;
        for (index, step) in steps {
            let end = index.map_or(0, |index| index + 1);
            let kept = self.insts[copied..end].iter().filter(|inst| !replaced.contains(inst));
            widener.vectors.function.blocks[block].insts.extend(kept);
            copied = end;
            self.take_step(&mut widener, step)?;
        }
        let mut insts = std::mem::take(&mut function.blocks[block].insts);
        insts.extend(&self.insts[copied..]);
        Ok(insts)
    }

    fn take_step(&self, widener: &mut Widener, step: Step) -> Result<(), Obstacle> {
        let function = &mut *widener.vectors.function;
        match step {
            Step::Store(Root { group, node }) => {
                function.current_position = function.position(group[0].inst);
                let address = function.args(group[0].inst)[0];
                let (op, vector) = widener.store(*node, group[0].access)?;
                widener.vectors.function.append(widener.vectors.block, op, &[address, vector], None);
            }
            Step::Compute(id) => {
                let node = &self.graph.nodes[id];
                if self.indices.contains_key(&node.pack[0]) {
                    function.current_position = function.position(node.pack[0]);
                }
                match node.kind {
                    Kind::Load(access) => {
                        let address = function.args(node.pack[0])[0];
                        widener.load(id, access, address)?;
                    }
                    Kind::Scalars | Kind::Counters { .. } => widener.define_scalars(id, &node.pack),
                    Kind::Operation { op, ref operands } => widener.operation(id, op, operands)?,
                }
            }
        }
        Ok(())
    }
}

#[derive(Clone, Copy)]
enum Step<'a> {
    Compute(NodeId),
    Store(&'a Root<'a>),
}

struct BlockScope<'a> {
    module: &'a Module,
    function: &'a Function,
    indices: &'a FxHashMap<Value, usize>,
}

impl Scope for BlockScope<'_> {
    fn leaf(&self, pack: &[Value]) -> Result<Option<Kind>, Obstacle> {
        if self.function.ty(pack[0]).is_vector() {
            return Err(DOES_NOT_PAY);
        }
        if are_all_the_same(pack) || !pack.iter().all(|value| self.indices.contains_key(value)) {
            return Ok(Some(Kind::Scalars));
        }
        let loads: Vec<Located> =
            pack.iter().filter_map(|&value| Located::new(self.function, value)).collect();
        if loads.len() == pack.len()
            && loads.windows(2).all(|pair| pair[0].is_followed_by(pair[1], self.module))
        {
            return Ok(Some(Kind::Load(loads[0].access)));
        }
        Ok(None)
    }

    fn fallback(&self, _: Obstacle) -> Result<Kind, Obstacle> {
        Ok(Kind::Scalars)
    }

    fn are_neighbors(&self, a: Value, b: Value) -> bool {
        match (Located::new(self.function, a), Located::new(self.function, b)) {
            (Some(a), Some(b)) => a.base == b.base && (a.start() - b.start()).abs() < 32,
            _ => false,
        }
    }
}
