//! Gives a freshly decoded program its counts: weights for its edges and entries, and its common values.
//!
//! A branch that never ran keeps its hint, or is left to the optimizer's guess. So code that training did not reach
//! still has its loops and its likely paths. Linear.

use rayon::prelude::*;

use super::Counted;
use super::matching::Matching;
use super::outline::{FunctionOutline, Outline, main_table};
use crate::analysis::executed_instructions;
use crate::ir::{CommonValue, Function, Measurements, Op, Position, Program, Weight};
use crate::runtime::profile::leaders;

pub fn annotate(program: &mut Program, outline: &Outline, matching: &Matching) {
    program.transform_functions(|_, func, function| {
        let number = outline.number_of(func);
        if let Some(counted) = matching.counts[number] {
            weigh(function, &outline.functions[number], counted);
        }
    });

    let surveys: Vec<_> = program
        .par_functions()
        .filter_map(|(func, function)| {
            let number = outline.number_of(func);
            let counted = matching.counts[number].filter(|counted| counted.entries() > 0)?;
            let values = common_values(function, &outline.functions[number], counted, matching);
            Some((executed_instructions(function), values))
        })
        .collect();
    // The sum is made by one thread, so that it rounds in the same way on every run.
    let mut measurements = Measurements { coverage: matching.coverage, ..Measurements::default() };
    for (executed, values) in surveys {
        measurements.executed += executed;
        measurements.common_values.extend(values);
    }
    program.measurements = Some(measurements);
}

fn weigh(function: &mut Function, outline: &FunctionOutline, counted: &Counted) {
    function.entry_count = Some(Weight::measured(counted.entries() as f32));
    if counted.entries() == 0 {
        return;
    }
    for (block, first) in outline.branches(function) {
        let edges = &mut function.blocks[block].edges;
        let numbers = first..first + edges.len();
        if numbers.clone().any(|number| counted.edge(number) > 0) {
            for (edge, number) in edges.iter_mut().zip(numbers) {
                edge.weight = Some(Weight::measured(counted.edge(number) as f32));
            }
        }
    }
}

fn common_values(
    function: &Function,
    outline: &FunctionOutline,
    counted: &Counted,
    matching: &Matching,
) -> Vec<(Position, Vec<CommonValue>)> {
    let mut found = vec![];
    for inst in function.instructions() {
        let Some(number) = outline.sample_of(function, inst) else { continue };
        let sample = counted.sample(number);
        let mut values = vec![];
        for [mut value, votes] in leaders(sample) {
            if let Op::CallIndirect(table, _) = function.op(inst)
                && table == main_table()
                && let Some(moved_slots) = &matching.moved_slots
            {
                let Some(&slot) = moved_slots.get(&value) else { continue };
                value = slot;
            }
            values.push(CommonValue { value, share: votes as f32 / sample[0].max(votes) as f32 });
        }
        if !values.is_empty() {
            values.sort_by(|a, b| b.share.total_cmp(&a.share));
            found.push((function.position(inst), values));
        }
    }
    found
}
