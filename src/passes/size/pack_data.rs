//! Leaving runs of zeros out of data segments, when the aim is size.
//!
//! A memory of the module's own starts as zeros, so a segment need not write them, provided that no other
//! segment wrote there first. The pass holds back unless every segment is active, in such a memory, at a
//! constant offset, in bounds and apart from the others, and no code names one. Linear, after a sort.

use std::ops::Range;

use cranelift_entity::PrimaryMap;
use rayon::prelude::*;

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
    let Some(places) = places(&program.module) else { return };
    let mut packed = PrimaryMap::new();
    for (data, (target, start)) in program.module.datas.values().zip(places) {
        let mut name = data.name.clone();
        for piece in pieces(&data.bytes) {
            let offset = Init::Const(Const::new(start.ty(), start.bits() + piece.start as u128));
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
fn places(module: &Module) -> Option<Vec<(MemoryId, Const)>> {
    let (mut places, mut extents) = (vec![], vec![]);
    for data in module.datas.values() {
        let SegmentMode::Active { target, offset: Init::Const(start) } = data.mode else { return None };
        let (memory, end) = (&module.memories[target], start.bits() + data.bytes.len() as u128);
        if memory.import.is_some() || end > memory.initial_bytes().into() {
            return None;
        }
        places.push((target, start));
        extents.push(((target, start.bits()), (target, end)));
    }
    extents.sort_unstable();
    extents.windows(2).all(|pair| pair[0].1 <= pair[1].0).then_some(places)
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
