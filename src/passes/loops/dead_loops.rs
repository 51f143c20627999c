//! Removes a loop that has no effect, computes nothing that is used after it, has one way out, and provably
//! ends. A loop that may run forever stays. Linear, since loops nest only so deep.

use cranelift_entity::EntityRef;

use crate::analysis::{self, Cfg, Dominators, Loop, Loops, Pred};
use crate::ir::{Block, Function, Module, Substitution, Value};

pub fn run(module: &Module, function: &mut Function) {
    if !function.has_loop() {
        return;
    }
    let cfg = Cfg::new(function);
    let loops = Loops::new(&cfg);
    let mut idle = vec![true; loops.bound()];
    for (block, data) in function.blocks.iter().filter(|&(block, _)| loops.innermost(block).is_some()) {
        if !data.insts.iter().all(|&inst| function.effects(module, inst).is_removable()) {
            loops.around(block).for_each(|id| idle[id.index()] = false);
        }
    }
    if !loops.iter().any(|id| idle[id.index()]) {
        return;
    }

    let (dominators, homes) = (Dominators::new(&cfg), function.homes());
    let mut used_after = vec![false; loops.bound()];
    let mut note_use = |value: Value, block: Block| {
        let left = loops.around(homes[value.index()]).take_while(|&id| !loops.contains(id, block));
        left.for_each(|id| used_after[id.index()] = true);
    };
    for (block, data) in function.blocks.iter() {
        function.uses_in(block).for_each(|value| note_use(value, block));
        for edge in &data.edges {
            let leaving = function[edge.args]
                .iter()
                .filter(|_| !loops.innermost(block).is_some_and(|id| loops.contains(id, edge.target)));
            leaving.for_each(|&arg| note_use(arg, edge.target));
        }
    }

    let members = loops.members();
    let mut finite = vec![false; cfg.block_count()];
    let mut dead = vec![];
    for id in loops.iter().filter(|id| idle[id.index()]) {
        let (header, members, inside) =
            (loops.header(id), &members[id.index()], |block| loops.contains(id, block));
        let Some(exit) = only_exit(&cfg, &loops, id, members) else { continue };
        let is_tame = |&block: &Block| {
            let mut repeated =
                cfg.succs(block).iter().filter(|&&succ| succ <= block && succ != header && inside(succ));
            dominators.dominates(header, block) && repeated.all(|succ| finite[succ.index()])
        };
        finite[header.index()] = members.iter().all(is_tame)
            && analysis::ends(function, (&cfg, &dominators, &homes), inside, header, exit.block);
        if finite[header.index()] && !used_after[id.index()] {
            dead.push((header, function.blocks[exit.block].edges[exit.position]));
        }
    }
    for &(header, exit) in &dead {
        let args = function[exit.args].to_vec();
        function.blocks[header].insts.clear();
        function.jump(header, exit.target, &args);
    }
    if !dead.is_empty() {
        function.compact(Substitution::default());
    }
}

fn only_exit(cfg: &Cfg, loops: &Loops, id: Loop, members: &[Block]) -> Option<Pred> {
    let mut exits = members.iter().flat_map(|&block| {
        let leaving = cfg.succs(block).iter().enumerate().filter(|&(_, &succ)| !loops.contains(id, succ));
        leaving.map(move |(position, _)| Pred { block, position })
    });
    exits.next().filter(|_| exits.next().is_none())
}
