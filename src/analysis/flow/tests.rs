//! Dominators, loops, liveness and frequencies against their definitions, on random graphs.

use std::collections::BTreeSet;

use cranelift_entity::EntityRef;

use crate::analysis::{Cfg, Dominators, Frequencies, Live, Liveness, Loops, Pred};
use crate::ir::{Block, Edge, Exit, Function, List, Substitution, Type, Weight};

/// Runs `check` on compact functions whose blocks lead anywhere, by edges of random weights.
fn for_random_functions(mut check: impl FnMut(&Function, &Cfg)) {
    for seed in 0..600 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut function = Function::default();
        let entry = function.add_block(&[Type::I32]);
        let selector = function.params(entry)[0];
        let count = random.usize(2..12);
        for _ in 1..count {
            function.add_block(&[]);
        }
        for index in 0..count - 1 {
            // An edge to the next block gives every block a way to the return.
            let mut targets = vec![index + 1];
            targets.extend((0..random.usize(..3)).map(|_| random.usize(1..count)));
            let mut edges = vec![];
            for target in targets {
                let weight = Some(Weight::estimate(f32::from(random.u8(1..3))));
                edges.push(Edge { target: Block::new(target), args: List::default(), weight });
            }
            let exit = Exit::Switch((0..edges.len() as u32).collect());
            function.set_exit(Block::new(index), exit, &[selector], &edges);
        }
        function.set_exit(Block::new(count - 1), Exit::Return, &[], &[]);
        function.compact(Substitution::default());
        check(&function, &Cfg::new(&function));
    }
}

/// Whether a path leads from `start` to `goal` on which `is_allowed` accepts every block.
fn has_path(cfg: &Cfg, start: Block, goal: Block, is_allowed: impl Fn(Block) -> bool) -> bool {
    let mut seen = BTreeSet::new();
    let mut stack = vec![start];
    while let Some(block) = stack.pop() {
        if is_allowed(block) && seen.insert(block) {
            stack.extend(cfg.succs(block));
        }
    }
    seen.contains(&goal)
}

/// The sources and positions of the edges that `is_wanted` accepts by their two ends.
fn edges_where(cfg: &Cfg, is_wanted: impl Fn(Block, Block) -> bool) -> BTreeSet<(Block, usize)> {
    let mut edges = BTreeSet::new();
    for source in cfg.blocks() {
        for (position, &target) in cfg.succs(source).iter().enumerate() {
            if is_wanted(source, target) {
                edges.insert((source, position));
            }
        }
    }
    edges
}

#[test]
fn a_block_dominates_those_that_cannot_be_reached_without_it() {
    for_random_functions(|_, cfg| {
        let dominators = Dominators::new(cfg);
        for a in cfg.blocks() {
            for b in cfg.blocks() {
                assert_eq!(dominators.dominates(a, b), !has_path(cfg, Block::ENTRY, b, |block| block != a));
            }
        }
    });
}

#[test]
fn a_loop_has_the_later_blocks_that_reach_its_header_and_the_edges_at_their_border() {
    let (mut natural, mut irreducible) = (0, 0);
    for_random_functions(|_, cfg| {
        let (loops, dominators) = (Loops::new(cfg), Dominators::new(cfg));
        let shapes = loops.shapes(cfg);
        let is_reducible =
            edges_where(cfg, |from, to| from >= to && !dominators.dominates(to, from)).is_empty();
        assert_eq!(shapes.len(), cfg.blocks().filter(|&block| cfg.has_back_edge_to(block)).count());
        for shape in shapes {
            let header = shape.header;
            for block in cfg.blocks() {
                assert_eq!(shape.contains(block), loops.contains(shape.id, block));
                let reaches_header = has_path(cfg, block, header, |block| block >= header);
                // An irreducible inner loop is taken in whole or not at all, by its own header.
                assert!(!shape.is_natural || shape.contains(block) == reaches_header);
            }
            let as_set = |edges: &[Pred]| edges.iter().map(|edge| (edge.block, edge.position)).collect();
            let inside = |block| shape.contains(block);
            assert_eq!(edges_where(cfg, |from, to| !inside(from) && inside(to)), as_set(&shape.entries));
            assert_eq!(edges_where(cfg, |from, to| inside(from) && !inside(to)), as_set(&shape.exits));
            assert_eq!(edges_where(cfg, |from, to| inside(from) && to == header), as_set(&shape.latches));
            let inner_back_edges = edges_where(cfg, |from, to| inside(to) && to != header && from >= to);
            assert_eq!(shape.is_innermost, inner_back_edges.is_empty());
            let header_dominates = shape.blocks.iter().all(|&block| dominators.dominates(header, block));
            assert!(header_dominates || !shape.is_natural);
            assert!(shape.is_natural || !is_reducible);
            if shape.is_natural { natural += 1 } else { irreducible += 1 }
        }
    });
    assert!(natural > 100 && irreducible > 100, "{natural} natural and {irreducible} irreducible loops");
}

#[test]
fn a_value_is_live_where_a_path_leads_to_its_use_without_its_definition() {
    for_random_functions(|_, cfg| {
        let (dominators, mut liveness) = (Dominators::new(cfg), Liveness::new(cfg));
        for definition in cfg.blocks() {
            for user in cfg.blocks().filter(|&user| dominators.dominates(definition, user)) {
                let mut found = vec![];
                liveness.trace(definition, [user].into_iter(), |live| found.push(live));
                let is_live_in = |start: Block| has_path(cfg, start, user, |block| block != definition);
                for block in cfg.blocks() {
                    assert_eq!(found.contains(&Live::In(block)), is_live_in(block));
                    let is_live_out = cfg.succs(block).iter().any(|&succ| is_live_in(succ));
                    assert_eq!(found.contains(&Live::Out(block)), is_live_out);
                }
            }
        }
    });
}

/// The expected number of visits to each block, by following the weights until nearly all runs have returned.
fn visits(function: &Function) -> Vec<f64> {
    let mut total = vec![0.0; function.blocks.len()];
    let mut present = total.clone();
    present[0] = 1.0;
    while present.iter().sum::<f64>() > 1e-5 {
        let mut next = vec![0.0; present.len()];
        for (block, data) in function.blocks.iter() {
            total[block.index()] += present[block.index()];
            let count = |edge: &Edge| f64::from(edge.weight.unwrap().count);
            let sum: f64 = data.edges.iter().map(count).sum();
            for edge in &data.edges {
                next[edge.target.index()] += present[block.index()] * count(edge) / sum;
            }
        }
        present = next;
    }
    total
}

#[test]
fn frequencies_of_a_reducible_graph_are_the_expected_visits() {
    let mut with_loops = 0;
    for_random_functions(|function, cfg| {
        let loops = Loops::new(cfg);
        let shapes = loops.shapes(cfg);
        if shapes.iter().any(|shape| !shape.is_natural) {
            return;
        }
        let frequencies = Frequencies::new(function, cfg, &loops);
        let expected = visits(function);
        // The estimate caps the trips of a loop.
        if expected.iter().any(|&visits| visits > 200.0) {
            return;
        }
        for block in cfg.blocks() {
            let ratio = f64::from(frequencies.block(block)) / expected[block.index()];
            assert!((0.99..1.01).contains(&ratio), "{block} is off by a factor of {ratio}");
        }
        with_loops += usize::from(!shapes.is_empty());
    });
    assert!(with_loops > 100, "{with_loops}");
}
