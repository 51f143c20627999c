//! Leaving runs of zeros out of data segments, when the aim is size.
//!
//! A memory of the module's own starts as zeros, so a segment need not write them, provided that no other
//! segment wrote there first. The pass holds back unless every segment is active, in such a memory, at a
//! constant offset, in bounds and apart from the others, and no code names one. That goes for a shared memory
//! too, since no other thread can have it before instantiation ends. Linear, after a sort.

use std::ops::Range;

use cranelift_entity::PrimaryMap;
use rayon::prelude::*;

use crate::analysis::Placement;
use crate::ir::*;
use crate::passes::Context;

/// A run of zeros any shorter costs less than the header of another segment.
const MIN_GAP: usize = 9;
/// The most that engines accept.
const MAX_SEGMENTS: usize = 100_000;

pub fn run(program: &mut Program, context: &Context) {
    if !context.for_size || names_a_segment(program) {
        return;
    }
    let module = &program.module;
    let Some(placements) = disjoint_placements(module) else { return };
    let mut packed = PrimaryMap::new();
    for (data, Placement { target, start, .. }) in module.datas.values().zip(placements) {
        let address_type = module.memories[target].limits.index;
        let mut name = data.name.clone();
        for piece in pieces(&data.bytes) {
            let offset = Init::Const(Const::new(address_type, (start + piece.start as u64).into()));
            let mode = SegmentMode::Active { target, offset };
            packed.push(DataSegment { mode, bytes: data.bytes[piece].to_vec(), name: name.take() });
        }
    }
    if packed.len() <= MAX_SEGMENTS {
        program.module.datas = packed;
    }
}

fn names_a_segment(program: &Program) -> bool {
    program
        .par_functions()
        .any(|(_, function)| function.ops().any(|op| matches!(op, Op::MemoryInit(..) | Op::DataDrop(_))))
}

/// Where each segment goes, if all of them go over zeros.
fn disjoint_placements(module: &Module) -> Option<Vec<Placement<MemoryId>>> {
    let mut placements = vec![];
    for data in module.datas.values() {
        placements.push(Placement::of_data(module, data)?);
    }
    let mut sorted = placements.clone();
    sorted.sort_unstable();
    let overlap = sorted.array_windows().any(|[a, b]| a.target == b.target && a.end > b.start);
    if overlap { None } else { Some(placements) }
}

/// The parts of `bytes` that are worth writing.
fn pieces(bytes: &[u8]) -> Vec<Range<usize>> {
    let mut pieces: Vec<Range<usize>> = vec![];
    for position in (0..bytes.len()).filter(|&position| bytes[position] != 0) {
        match pieces.last_mut() {
            Some(piece) if position - piece.end < MIN_GAP => piece.end = position + 1,
            _ => pieces.push(position..position + 1),
        }
    }
    pieces
}
