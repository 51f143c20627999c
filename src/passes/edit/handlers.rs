//! Putting code under the handlers of a call, as when it is inlined there.
//!
//! Each call and throw gains the outer clauses after its own, which is the order in which an exception would
//! have met them. Each gets a copy of their edges, so the cost is the product of the two.

use std::ops::Range;

use crate::ir::*;

/// Lets the `outer` handlers catch whatever escapes `blocks`.
pub fn enclose(
    function: &mut Function,
    blocks: Range<Block>,
    outer: &Outcomes,
    substitution: &mut Substitution,
) {
    for mut block in (blocks.start.as_u32()..blocks.end.as_u32()).map(Block::from_u32) {
        let mut insts = std::mem::take(&mut function.blocks[block].insts).into_iter().peekable();
        while let Some(inst) = insts.next() {
            function.blocks[block].insts.push(inst);
            if !function.op(inst).may_throw() {
                continue;
            }
            while let Some(part) =
                insts.next_if(|&next| matches!(function.op(next), Op::Result(_) | Op::Caught))
            {
                function.blocks[block].insts.push(part);
            }
            function.current_position = function.position(inst);
            let caught = match function.final_suffix(block) {
                Some(caught) => caught,
                None => function.append(block, Op::Caught, &[inst], Some(Type::I32)),
            };
            let catching = block;
            if insts.peek().is_some() || function.outcomes(block).is_none() {
                block = function.switch_to_rest(block, caught, substitution);
            }
            add_clauses(function, catching, outer);
        }
    }
}

/// Adds those of the `outer` clauses that the suffix which decides the exit of `block` does not shadow.
fn add_clauses(function: &mut Function, block: Block, outer: &Outcomes) {
    let caught = function.final_suffix(block).expect("the block ends in a suffix");
    let own = function.outcomes(block).expect("the suffix decides the exit");
    if own.clauses.iter().any(|clause| clause.tag.is_none()) {
        return;
    }
    let mut own_tags: Vec<_> = own.clauses.iter().map(|clause| clause.tag).collect();
    own_tags.sort_unstable();
    let mut args = function.args(caught).to_vec();
    let mut edges = vec![own.returned];
    edges.extend(own.caught);
    for (clause, &edge) in outer.clauses.iter().zip(&outer.caught) {
        if own_tags.binary_search(&clause.tag).is_err() {
            args.push(function.add_const(clause.to_const()));
            edges.push(edge);
        }
    }
    // Lists are changed in place, so no two edges may share one.
    for edge in &mut edges {
        *edge = Edge::new(edge.target, function.extended_list(edge.args, []));
    }
    function.replace(caught, Op::Caught, &args);
    function.set_exit(block, Exit::Switch((0..edges.len() as u32).collect()), &[caught], &edges);
}
