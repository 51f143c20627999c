//! Removes a loop that has no effect, computes nothing that is used after it, has one way out, and provably
//! ends. A loop that may run forever stays. Linear, since loops nest only so deep.

use cranelift_entity::EntitySet;

use crate::analysis::{Cfg, Induction, LazyDominators, Loop, LoopShape, Loops};
use crate::ir::{Block, Function, Module, Substitution};

pub fn run(module: &Module, function: &mut Function) {
    if !function.has_loop() {
        return;
    }
    let cfg = Cfg::new(function);
    let loops = Loops::new(&cfg);
    let has_effect = loops_with_effects(module, function, &loops);
    if loops.iter().all(|id| has_effect.contains(id)) {
        return;
    }

    let has_result = loops_with_results(function, &loops);
    let dominators = LazyDominators::new(&cfg);
    let mut finite_headers = EntitySet::new();
    let mut dead = vec![];
    for shape in loops.shapes(&cfg) {
        if has_effect.contains(shape.id) || !inner_loops_end(&cfg, &shape, &finite_headers) {
            continue;
        }
        if !Induction::new(function, &shape).is_some_and(|induction| induction.is_finite(&dominators)) {
            continue;
        }
        finite_headers.insert(shape.header);
        if let Some(exit) = shape.only_exit()
            && !has_result.contains(shape.id)
        {
            dead.push((shape.header, exit.edge(function)));
        }
    }
    if dead.is_empty() {
        return;
    }
    for (header, exit) in dead {
        let args = function[exit.args].to_vec();
        function.blocks[header].insts.clear();
        function.jump(header, exit.target, &args);
    }
    function.compact(Substitution::default());
}

/// The loops that write something or may trap.
fn loops_with_effects(module: &Module, function: &Function, loops: &Loops) -> EntitySet<Loop> {
    let mut found = EntitySet::new();
    for (block, data) in function.blocks.iter() {
        if loops.innermost(block).is_some()
            && !data.insts.iter().all(|&inst| function.effects(module, inst).is_removable())
        {
            found.extend(loops.around(block));
        }
    }
    found
}

/// The loops that define a value that is used outside them, or passed along an edge that leaves them.
fn loops_with_results(function: &Function, loops: &Loops) -> EntitySet<Loop> {
    let homes = function.homes();
    let mut found = EntitySet::new();
    for (block, data) in function.blocks.iter() {
        for value in function.uses_in(block) {
            found.extend(loops.left_between(homes[value], block));
        }
        for edge in &data.edges {
            for &arg in &function[edge.args] {
                found.extend(loops.left_between(homes[arg], edge.target));
            }
        }
    }
    found
}

/// Whether every other cycle within the loop goes through the header of a loop that is known to end.
fn inner_loops_end(cfg: &Cfg, shape: &LoopShape, finite_headers: &EntitySet<Block>) -> bool {
    shape.blocks[1..].iter().all(|&block| !cfg.has_back_edge_to(block) || finite_headers.contains(block))
}
