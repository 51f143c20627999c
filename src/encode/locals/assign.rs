//! Giving each web a local.
//!
//! Webs are coloured first-fit, the busiest first, so that most accesses have one-byte indices. Locals
//! with indices of one length are then grouped by type, which shortens their declarations. Each web
//! tries a bounded number of locals.

use std::cmp::Reverse;

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;

use super::webs::Webs;
use crate::analysis::live_ranges::SpanSet;
use crate::encode::stack::instr::{Instr, Local};
use crate::encode::stack::stackify::StackBlocks;
use crate::ir::{Block, Function, Type, Value};

/// How many indices fit one byte.
pub const SHORT_INDICES: usize = 128;

pub struct Locals {
    /// The parameters come first.
    pub types: PrimaryMap<Local, Type>,
    /// The local of each web.
    pub of_web: SecondaryMap<Value, Local>,
}

struct Colour {
    ty: Type,
    taken: SpanSet,
    accesses: u32,
}

/// Uses up the ranges of `webs`.
pub fn assign(function: &Function, blocks: &StackBlocks, webs: &mut Webs) -> Locals {
    let mut accesses = SecondaryMap::with_default(0);
    for instr in blocks.values().flat_map(|block| &block.code) {
        if let Instr::Get(value) | Instr::Set(value) | Instr::Tee(value) = *instr {
            accesses[webs.of(value)] += 1;
        }
    }
    let mut colours = vec![];
    let mut colours_by_type: FxHashMap<Type, Vec<usize>> = FxHashMap::default();
    let mut colour_of = SecondaryMap::with_default(0);
    let params = function.params(Block::ENTRY);
    for &param in params {
        let (web, ty) = (webs.of(param), function.ty(param));
        colour_of[web] = colours.len();
        colours_by_type.entry(ty).or_default().push(colours.len());
        colours.push(Colour { ty, taken: std::mem::take(&mut webs.ranges[web]), accesses: 0 });
    }

    let mut order: Vec<Value> = function.values().filter(|&web| !webs.ranges[web].is_empty()).collect();
    order.sort_by_key(|&web| Reverse(accesses[web]));
    for web in order {
        let (ty, ranges) = (function.ty(web).with_null(), std::mem::take(&mut webs.ranges[web]));
        let candidates = colours_by_type.entry(ty).or_default();
        let (first, rest) = candidates.split_at(candidates.len().min(2 * SHORT_INDICES));
        let mut tried = first.iter().chain(rest.iter().rev().take(2 * SHORT_INDICES)).copied();
        let colour = tried.find(|&colour| !colours[colour].taken.intersects(&ranges)).unwrap_or_else(|| {
            candidates.push(colours.len());
            colours.push(Colour { ty, taken: SpanSet::default(), accesses: 0 });
            colours.len() - 1
        });
        colours[colour].taken.absorb(ranges);
        colours[colour].accesses += accesses[web];
        colour_of[web] = colour;
    }

    let mut order: Vec<usize> = (0..colours.len()).collect();
    let declared = &mut order[params.len()..];
    declared.sort_by_key(|&colour| Reverse(colours[colour].accesses));
    let (short, long) = declared.split_at_mut(SHORT_INDICES.saturating_sub(params.len()).min(declared.len()));
    short.sort_by_key(|&colour| colours[colour].ty);
    long.sort_by_key(|&colour| Reverse(colours[colour].ty));

    let mut locals = Locals { types: PrimaryMap::new(), of_web: SecondaryMap::with_default(Local::new(0)) };
    let mut local_of = vec![Local::new(0); colours.len()];
    order.into_iter().for_each(|colour| local_of[colour] = locals.types.push(colours[colour].ty));
    colour_of
        .iter()
        .filter(|_| !colours.is_empty())
        .for_each(|(web, &colour)| locals.of_web[web] = local_of[colour]);
    locals
}
