//! Packing straight-line code: equal work that ends in stores to adjacent addresses, such as on four channels.
//!
//! A *stretch* is a part of a block in which only loads and stores can trap, and nothing else uses memory. Within
//! one, accesses change order, so which of them traps first may change too. They all trap alike, and this runs only
//! where a trap ends the process, so nothing can tell.
//!
//! The work is done on a copy of the stretch. If that is right only while some bases are apart, a guard chooses
//! between the two at run time:
//!
//! ```text
//! store p+0, f(load q+0)               if p - q is not within 1..16
//! store p+4, f(load q+4)       =>          store p, f(load q), as vectors
//! ...                                  else the original
//! ```

mod accesses;
mod order;
mod packer;

use std::ops::Range;

use cranelift_entity::EntityRef;

use self::accesses::runs_of_stores;
use self::order::Check;
use self::packer::{Packer, is_promising};
use crate::analysis::{Cfg, Ranges};
use crate::ir::{Block, Edge, Family, Function, List, Module, Op, State, Substitution, Type, Value, Weight};
use crate::passes::edit::ssa_repair::{self, Copies, WorkBudget};

/// A longer stretch is cut, which keeps the work on each bounded.
const MAX_STRETCH: usize = 1024;
const MAX_CHECKS: usize = 4;
/// How often the guard finds two bases apart, for each time that it does not.
const ODDS_OF_SAFETY: f32 = 256.0;

/// Returns how many groups of stores have become one.
pub fn pack(module: &Module, function: &mut Function) -> usize {
    let mut stretches = vec![];
    for block in function.blocks.keys() {
        find_stretches(module, function, block, &mut stretches);
    }
    if stretches.is_empty() {
        return 0;
    }
    let mut state = FunctionPacker {
        module,
        ranges: Ranges::new(function, &Cfg::new(function)),
        uses: function.use_counts(),
        work: WorkBudget::new(function),
        copies: Copies::default(),
    };
    let mut packed = 0;
    // From the last, so that splitting a block leaves the indices of its other stretches as they are.
    for stretch in stretches.into_iter().rev() {
        packed += state.pack(function, stretch);
    }
    if packed > 0 {
        ssa_repair::repair(function, state.copies);
        function.compact(Substitution::default());
    }
    packed
}

/// Whether `function` looks like work on the lanes of a vector, which ends in at least four adjacent stores.
pub fn works_on_lanes(module: &Module, function: &Function) -> bool {
    let mut stretches = vec![];
    for block in function.blocks.keys() {
        find_stretches(module, function, block, &mut stretches);
    }
    stretches.into_iter().any(|Stretch { block, insts }| {
        let runs = runs_of_stores(module, function, &function.blocks[block].insts[insts]);
        runs.iter().flat_map(|run| run.chunks_exact(4)).any(|group| is_promising(function, group))
    })
}

struct Stretch {
    block: Block,
    /// The indices of its instructions.
    insts: Range<usize>,
}

/// Adds the stretches of `block` that have something to pack.
fn find_stretches(module: &Module, function: &Function, block: Block, stretches: &mut Vec<Stretch>) {
    let insts = &function.blocks[block].insts;
    let (mut start, mut end, mut stores) = (0, 0, 0);
    for index in 0..=insts.len() {
        if index < insts.len()
            && index - start < MAX_STRETCH
            && may_be_in_stretch(module, function, insts[index])
        {
            if let Op::Store(_) = function.op(insts[index]) {
                end = index + 1;
                stores += 1;
            }
            continue;
        }
        if stores > 1 {
            let runs = runs_of_stores(module, function, &insts[start..end]);
            let mut groups = runs.iter().flat_map(|run| run.chunks_exact(4).chain(run.chunks_exact(2)));
            if groups.any(|group| is_promising(function, group)) {
                stretches.push(Stretch { block, insts: start..end });
            }
        }
        (start, stores) = (index + 1, 0);
    }
}

fn may_be_in_stretch(module: &Module, function: &Function, inst: Value) -> bool {
    let op = function.op(inst);
    match op {
        Op::Load(access) | Op::Store(access) => {
            let is_plain = op.effects_in(module).reads != State::AllMemories;
            is_plain && module.memories[access.memory].limits.index == Type::I32
        }
        Op::GlobalGet(_) | Op::GlobalSet(_) => true,
        // It must stay next to its call.
        Op::Result(_) => false,
        _ => op.effects().is_repeatable() && !function.effects(module, inst).may_trap,
    }
}

struct FunctionPacker<'a> {
    module: &'a Module,
    ranges: Ranges,
    /// For each value's index, how often it was used at first, and once more for each guard that uses it.
    uses: Vec<u32>,
    work: WorkBudget,
    copies: Copies,
}

impl FunctionPacker<'_> {
    fn pack(&mut self, function: &mut Function, stretch: Stretch) -> usize {
        let insts = function.blocks[stretch.block].insts[stretch.insts.clone()].to_vec();
        let results = self.used_elsewhere(function, &insts);
        let position = function.position(insts[0]);
        function.current_position = position;
        let checkpoint = function.checkpoint();
        let first_value = Value::new(function.value_count());
        let original = [function.add_block(&[])];
        function.blocks[original[0]].insts = insts.clone();
        let clone = function.clone_region(&original);
        let copy = clone.block(original[0]).expect("the block has been cloned");
        self.ranges.add_new_values(function);
        for &inst in &insts {
            self.ranges[clone.value(inst)] = self.ranges[inst];
        }

        let copied_results: Vec<Value> = results.iter().map(|&result| clone.value(result)).collect();
        let (module, ranges) = (self.module, &mut self.ranges);
        let mut packer = Packer {
            module,
            function,
            ranges,
            block: copy,
            first_value,
            results: copied_results,
            checks: vec![],
        };
        let packed = packer.pack();
        let Packer { checks, results: copied_results, .. } = packer;
        if packed == 0 || checks.len() > MAX_CHECKS || !self.work.try_spend(results.len()) {
            function.roll_back(checkpoint);
            self.ranges.drop_removed_values(function);
            return 0;
        }
        for base in checks.iter().flat_map(|check| [check.first.value, check.second.value]).flatten() {
            self.uses[base.index()] += 1;
        }
        function.current_position = position;
        choose_between(function, stretch, original[0], copy, &checks);
        for (result, copied) in results.into_iter().zip(copied_results) {
            self.copies.insert(result, vec![(copy, copied)]);
        }
        packed
    }

    /// Those of `insts` that have a use which is not among them.
    fn used_elsewhere(&self, function: &Function, insts: &[Value]) -> Vec<Value> {
        let mut uses: Vec<u32> = insts.iter().map(|inst| self.uses[inst.index()]).collect();
        for arg in insts.iter().flat_map(|&inst| function.args(inst)) {
            if let Ok(index) = insts.binary_search(arg) {
                uses[index] -= 1;
            }
        }
        insts.iter().zip(uses).filter(|&(_, uses)| uses > 0).map(|(&inst, _)| inst).collect()
    }
}

/// Splits the block around `stretch`, and goes through `packed` if all `checks` pass and else through `original`.
fn choose_between(
    function: &mut Function,
    stretch: Stretch,
    original: Block,
    packed: Block,
    checks: &[Check],
) {
    let rest = function.add_block(&[]);
    let mut data = std::mem::take(&mut function.blocks[stretch.block]);
    function.blocks[rest].insts = data.insts.split_off(stretch.insts.end);
    function.blocks[rest].take_exit_of(&mut data);
    data.insts.truncate(stretch.insts.start);
    function.blocks[stretch.block] = data;

    let mut block = stretch.block;
    for Check { first, second, unsafe_distances } in checks {
        let [first, second] =
            [first, second].map(|base| base.value.unwrap_or_else(|| function.add_int(Type::I32, 0)));
        let distance = function.append_binary(block, Family::Sub, first, second);
        let within = function.append_with_constant(block, Family::Add, distance, -unsafe_distances.start);
        let width = unsafe_distances.end - unsafe_distances.start;
        let is_safe = function.append_with_constant(block, Family::GeU, within, width);
        let next = function.side_exit(block, is_safe, false, Edge::new(original, List::default()));
        function.weigh_branch(block, Some(Weight::estimate(ODDS_OF_SAFETY)), Some(Weight::estimate(1.0)));
        block = next;
    }
    function.jump(block, packed, &[]);
    function.jump(packed, rest, &[]);
    function.jump(original, rest, &[]);
}
