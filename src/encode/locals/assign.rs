//! Giving each web a local.
//!
//! Webs are coloured in the order of how densely they are accessed, so temporaries come first and share a few locals.
//! Each takes the local that [`Precedents`] suggest, and otherwise the first that is free; it tries a bounded number.
//! The busiest locals get one-byte indices. Those with indices of one length are grouped by type, which shortens
//! their declarations.

use std::cmp::Reverse;

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use rustc_hash::{FxHashMap, FxHashSet};

use super::bounds::Bounds;
use super::precedents::Precedents;
use super::webs::{Web, WebData, Webs};
use crate::analysis::live_ranges::SpanSet;
use crate::encode::context::Context;
use crate::encode::prepare::references::NarrowTypes;
use crate::encode::stack::instr::Local;
use crate::encode::stack::stackify::StackBlocks;
use crate::ir::{Block, Function, Heap, Type, Types, Value};

/// How many indices fit one byte.
const SHORT_INDICES: usize = 128;
/// A web tries every colour of its type, unless there are more than this.
const MAX_TRIES: usize = 4 * SHORT_INDICES;
/// Then nearly all of them would be taken, and it tries only this many of the oldest and of the newest.
const FEW_TRIES: usize = 16;

pub struct Locals {
    /// The parameters come first.
    pub types: PrimaryMap<Local, Type>,
    locals: PrimaryMap<Web, Local>,
    webs: SecondaryMap<Value, Web>,
}

impl Locals {
    pub fn of_web(&self, web: Web) -> Local {
        self.locals[web]
    }

    pub fn of_value(&self, value: Value) -> Local {
        self.of_web(self.webs[value])
    }
}

pub fn assign(context: &Context, function: &Function, blocks: &StackBlocks, mut webs: Webs) -> Locals {
    let mut precedents = Precedents::new(blocks, &webs);
    let mut palette = Palette::default();
    let mut colours: SecondaryMap<Web, Option<Colour>> = SecondaryMap::new();
    let params = function.params(Block::ENTRY);
    for &param in params {
        let web = webs.of[param];
        let colour = palette.add(function.ty(param));
        palette.paint(colour, &mut webs.data[web], precedents.accesses(web));
        precedents.note(web, colour);
        colours[web] = Some(colour);
    }

    let mut order: Vec<Web> = webs.data.keys().filter(|&web| colours[web].is_none()).collect();
    order.sort_by_cached_key(|&web| {
        let accesses = precedents.accesses(web);
        (Reverse(density(accesses)), accesses.first().copied())
    });
    let exact = order.iter().map(|&web| webs.data[web].bounds);
    let exact = exact.filter(|bounds| bounds.least.with_null() == bounds.greatest);
    let unavoidable: FxHashSet<Type> = exact.map(|bounds| bounds.greatest).collect();
    for web in order {
        let data = &mut webs.data[web];
        let colour = if context.narrow_types == NarrowTypes::WithCasts && data.bounds.least.is_reference() {
            palette.choose_for_reference(&context.module.types, data, &unavoidable)
        } else {
            // A declared local needs a default value.
            let ty = data.bounds.least.with_null();
            let suggested = precedents.suggestions(web).find(|&colour| palette.fits(colour, ty, &data.range));
            suggested.or_else(|| palette.first_fit(ty, &data.range)).unwrap_or_else(|| palette.declare(ty))
        };
        palette.paint(colour, data, precedents.accesses(web));
        precedents.note(web, colour);
        colours[web] = Some(colour);
    }

    let mut types = PrimaryMap::new();
    let mut local_of_colour = SecondaryMap::with_default(Local::from_u32(0));
    let mut order: Vec<Colour> = palette.colours.keys().collect();
    let describe = |colour: Colour| (palette.colours[colour].ty, palette.colours[colour].accesses);
    group_by_type(&mut order, params.len(), describe);
    for colour in order {
        local_of_colour[colour] = types.push(palette.colours[colour].ty);
    }
    let locals =
        webs.data.keys().map(|web| local_of_colour[colours[web].expect("each web has a colour")]).collect();
    Locals { types, locals, webs: webs.of }
}

/// Puts `locals` in the order of their indices, given the type of each and the number of its accesses. The first
/// `params` keep their places.
pub fn group_by_type<Id: Copy>(locals: &mut [Id], params: usize, describe: impl Fn(Id) -> (Type, u32)) {
    let (ty, accesses) = (|local| describe(local).0, |local| describe(local).1);
    let declared = &mut locals[params..];
    declared.sort_by_key(|&local| Reverse(accesses(local)));
    let short_count = SHORT_INDICES.saturating_sub(params).min(declared.len());
    let (short, long) = declared.split_at_mut(short_count);
    // With the second half reversed, one declaration may span both.
    short.sort_by_key(|&local| ty(local));
    long.sort_by_key(|&local| Reverse(ty(local)));
}

/// The logarithm of the share of instructions that are `accesses`, from the first of those to the last. It is coarse,
/// so that webs which are alike keep the order of the code.
fn density(accesses: &[u32]) -> u32 {
    /// Added to each span, so that the shortest ones do not differ.
    const MARGIN: u64 = 8;
    const SCALE: u64 = 1024;
    let (Some(first), Some(last)) = (accesses.first(), accesses.last()) else { return 0 };
    let share = SCALE * accesses.len() as u64 / (MARGIN + u64::from(last - first));
    u64::BITS - share.leading_zeros()
}

/// A local that has no index yet.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Colour(u32);
entity_impl!(Colour, "colour");

struct ColourData {
    ty: Type,
    /// The ranges of its webs.
    taken: SpanSet,
    accesses: u32,
}

#[derive(Default)]
struct Palette {
    colours: PrimaryMap<Colour, ColourData>,
    by_type: FxHashMap<Type, Vec<Colour>>,
    /// The types of the colours that are no parameters. One more colour of such a type costs nothing.
    declared: FxHashSet<Type>,
}

impl Palette {
    fn add(&mut self, ty: Type) -> Colour {
        let colour = self.colours.push(ColourData { ty, taken: SpanSet::default(), accesses: 0 });
        self.by_type.entry(ty).or_default().push(colour);
        colour
    }

    fn declare(&mut self, ty: Type) -> Colour {
        self.declared.insert(ty);
        self.add(ty)
    }

    /// The colour that adds the fewest bytes. Some other web will need each of the `unavoidable` types anyway.
    fn choose_for_reference(
        &mut self,
        types: &Types,
        web: &WebData,
        unavoidable: &FxHashSet<Type>,
    ) -> Colour {
        let Bounds { least, non_null_uses, .. } = web.bounds;
        let heaps = web.bounds.heaps(types);
        let mut suitable: Vec<Type> = vec![];
        if least.excludes_null() {
            suitable.extend(heaps.iter().map(|heap| Type::from(heap.non_null())));
        }
        // Whether it pays to declare a type for these uses is best seen later, for all its locals together.
        let excludes_null = least.excludes_null() && non_null_uses > 0;
        if !excludes_null {
            suitable.extend(heaps.iter().map(|heap| Type::from(heap.or_null())));
        }
        if let Some(colour) = suitable.iter().find_map(|&ty| self.first_fit(ty, &web.range)) {
            return colour;
        }
        if let Some(&ty) = suitable.iter().find(|ty| self.declared.contains(ty)) {
            return self.declare(ty);
        }
        let is_unavoidable = |heap: &&Heap| unavoidable.contains(&heap.or_null().into());
        let heap = *heaps.iter().find(is_unavoidable).unwrap_or(&heaps[heaps.len() - 1]);
        self.declare(if excludes_null { heap.non_null() } else { heap.or_null() }.into())
    }

    /// A colour of type `ty` that is free over all of `range`, if one is quickly found.
    fn first_fit(&self, ty: Type, range: &SpanSet) -> Option<Colour> {
        let all = self.by_type.get(&ty)?;
        let count = if all.len() <= MAX_TRIES { MAX_TRIES / 2 } else { FEW_TRIES };
        let (oldest, others) = all.split_at(all.len().min(count));
        let newest = others.iter().rev().take(count);
        oldest.iter().chain(newest).copied().find(|&colour| self.fits(colour, ty, range))
    }

    fn fits(&self, colour: Colour, ty: Type, range: &SpanSet) -> bool {
        self.colours[colour].ty == ty && !self.colours[colour].taken.intersects(range)
    }

    /// Gives `colour` to a web, and uses up the web's range.
    fn paint(&mut self, colour: Colour, web: &mut WebData, accesses: &[u32]) {
        self.colours[colour].taken.absorb(std::mem::take(&mut web.range));
        self.colours[colour].accesses += accesses.len() as u32;
    }
}
