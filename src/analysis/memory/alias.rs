//! May-alias analysis of linear memory.
//!
//! An address is described four ways at once. For `p + (i & 12) + 16`, with `q = p + (i & 12)`:
//!
//! | Description | Example |
//! |---|---|
//! | a value plus a constant | `q + 16` |
//! | a value plus a range, which flows through additions, selects and joins | `p + 16..=28` |
//! | a range by itself | that of `p`, moved up by `16..=28` |
//! | its low bits | two zeros, if `p` has them |
//!
//! Two accesses are apart if any one description shows it, or if it does for each value that a select or a
//! join may choose.
//!
//! Offsets are taken modulo 2^32, which can prove accesses apart but never the same, since a static offset
//! does not wrap. That holds for 64-bit addresses too, of which only a [`Place`] keeps all the bits.
//! Alignment hints promise nothing.
//!
//! A base stands for its latest value, so regions compare only between points with no new definition
//! of that base between them. One pass, linear.

use cranelift_entity::PrimaryMap;

use crate::analysis::{Cfg, Range, Ranges, Touched};
use crate::ir::{Access, Block, Const, Family, Function, Op, Prim, Type, Value};

/// How many selects and joins a comparison may take apart, one within another, and how many ways into each.
const MAX_SPLITS: u32 = 2;
const MAX_WAYS: usize = 8;
/// An index that ranges over more than this says so little that the sum is more useful as a base of its own.
const MAX_INDEX_SPAN: u64 = u32::MAX as u64 / 4;

/// A value plus a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sum {
    pub base: Value,
    pub addend: u64,
}

/// A value plus any of some offsets.
#[derive(Clone, Copy, Debug)]
pub struct Relative {
    pub base: Value,
    pub offsets: Range,
}

impl Relative {
    fn is_apart_from(self, other: Relative) -> bool {
        self.base == other.base && !self.offsets.overlaps(other.offsets)
    }
}

/// Some bytes of memory.
#[derive(Clone, Copy, Debug)]
pub struct Region {
    /// From the value that the address is a constant away from.
    constant_base: Relative,
    /// How many low bits of that value are zero.
    low_zeros: u8,
    /// From the value that the address is a range away from, which may be further back.
    pub range_base: Relative,
    pub absolute: Range,
}

impl Region {
    fn may_overlap(&self, other: &Region) -> bool {
        let known_bits = self.low_zeros.min(other.low_zeros).into();
        self.absolute.overlaps(other.absolute)
            && !self.constant_base.is_apart_from(other.constant_base)
            && !self.range_base.is_apart_from(other.range_base)
            && self.constant_base.offsets.overlaps_in_low(known_bits, other.constant_base.offsets)
    }
}

/// Exactly which bytes a load or store touches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    /// None for a constant address.
    pub base: Option<Value>,
    /// The first byte's distance from the base, in the arithmetic of `address_type`.
    pub position: u64,
    address_type: Type,
    pub access: Access,
}

/// Where one place lies within another.
#[derive(Clone, Copy, Debug)]
pub struct Within {
    /// How many bytes in it starts.
    pub shift: u32,
    /// Whether the inner access must succeed when the outer one does. If not, it either touches these
    /// bytes or lies beyond all addresses, and traps.
    pub in_bounds: bool,
}

impl Place {
    pub fn within(&self, outer: &Place) -> Option<Within> {
        if self.base != outer.base || { self.access.memory } != { outer.access.memory } {
            return None;
        }
        let shift = wrapped(self.address_type, self.position.wrapping_sub(outer.position));
        if shift.saturating_add(self.access.bytes.into()) > outer.access.bytes.into() {
            return None;
        }
        // The address is at least the outer static offset, so taking off no more than that cannot wrap.
        let in_bounds = self.access.offset <= outer.access.offset.saturating_add(shift);
        Some(Within { shift: shift as u32, in_bounds })
    }
}

/// What is known of a value as an address, besides its range.
#[derive(Clone, Copy)]
struct Description {
    constant_base: Sum,
    range_base: Relative,
    low_zeros: u8,
}

pub struct Addresses<'a> {
    function: &'a Function,
    cfg: &'a Cfg,
    /// Each parameter of a join that is not a loop's header, with its block, in order.
    joins: Vec<(Value, Block)>,
    ranges: Ranges,
    values: PrimaryMap<Value, Description>,
}

impl<'a> Addresses<'a> {
    pub fn new(function: &'a Function, cfg: &'a Cfg) -> Self {
        let as_its_own_base = |value| Description {
            constant_base: Sum { base: value, addend: 0 },
            range_base: Relative { base: value, offsets: offsets(0, 1) },
            low_zeros: function.int(value).map_or(0, |int| int.trailing_zeros() as u8),
        };
        let mut addresses = Addresses {
            function,
            cfg,
            joins: vec![],
            ranges: Ranges::new(function, cfg),
            values: function.values().map(as_its_own_base).collect(),
        };
        for (block, data) in function.blocks.iter() {
            if block != Block::ENTRY && !cfg.has_back_edge_to(block) {
                for (position, &param) in function.params(block).iter().enumerate() {
                    addresses.joins.push((param, block));
                    let args = cfg.preds(block).iter().map(|pred| pred.args(function)[position]);
                    addresses.describe_choice(param, args);
                }
            }
            for &inst in &data.insts {
                addresses.describe(inst);
            }
        }
        addresses
    }

    fn describe(&mut self, inst: Value) {
        match (self.function.op(inst), self.function.args(inst)) {
            (Op::Select, &[a, b, _]) => self.describe_choice(inst, [a, b].into_iter()),
            (Op::Prim(prim), &[a, b]) if prim.shape().ty().is_integer() => {
                self.values[inst].low_zeros = self.low_zeros(prim, a, b);
                match prim.family() {
                    // The operand with the wider range is taken for the pointer.
                    Family::Add if self.ranges[a].span() < self.ranges[b].span() => {
                        self.describe_sum(inst, b, self.ranges[a]);
                    }
                    Family::Add => self.describe_sum(inst, a, self.ranges[b]),
                    Family::Sub => self.describe_sum(inst, a, self.ranges[b].negated()),
                    _ => {}
                }
            }
            _ => {}
        }
    }

    fn describe_sum(&mut self, sum: Value, pointer: Value, index: Range) {
        let Description { constant_base, range_base, .. } = self.values[pointer];
        if let Some(constant) = index.single() {
            let addend = wrapped(self.function.ty(sum), constant_base.addend.wrapping_add(constant));
            self.values[sum].constant_base = Sum { addend, ..constant_base };
        }
        let offsets = range_base.offsets.plus(index.low_half());
        if offsets.span() <= MAX_INDEX_SPAN {
            self.values[sum].range_base = Relative { offsets, ..range_base };
        }
    }

    /// A value that is one of `sources` has their base, if they agree on one.
    fn describe_choice(&mut self, value: Value, mut sources: impl Iterator<Item = Value>) {
        let mut all = self.values[sources.next().expect("a join has a source")].range_base;
        for source in sources {
            let other = self.values[source].range_base;
            if other.base != all.base {
                return;
            }
            all.offsets = all.offsets.union(other.offsets);
        }
        self.values[value].range_base = all;
    }

    /// How many low bits are zero in the result of an integer operator.
    fn low_zeros(&self, prim: Prim, a: Value, b: Value) -> u8 {
        let (left, right) = (self.values[a].low_zeros, self.values[b].low_zeros);
        match prim.family() {
            Family::Add | Family::Sub | Family::Or | Family::Xor => left.min(right),
            Family::And => left.max(right),
            Family::Mul => left.saturating_add(right),
            Family::Shl if let Some(count) = self.function.int(b) => {
                left.saturating_add((count as u32 % prim.shape().ty().bits()) as u8)
            }
            _ => 0,
        }
    }

    /// `value` as another value plus a constant.
    pub fn as_sum(&self, value: Value) -> Sum {
        self.values[value].constant_base
    }

    /// The bytes at these offsets from `address`.
    pub fn region(&self, address: Value, offsets: Range) -> Region {
        let Description { constant_base: Sum { base, addend }, range_base, .. } = self.values[address];
        Region {
            constant_base: Relative { base, offsets: offsets.plus(self::offsets(addend, 1)) },
            low_zeros: self.values[base].low_zeros,
            range_base: Relative { offsets: offsets.plus(range_base.offsets), ..range_base },
            absolute: offsets.plus(self.ranges[address].low_half()),
        }
    }

    /// The bytes that `inst` touches.
    pub fn region_of(&self, inst: Value, touched: Touched) -> Region {
        let args = self.function.args(inst);
        match touched {
            Touched::Access(access) => self.accessed(args[0], access),
            Touched::Bulk { address, length, .. } => {
                self.region(args[address], offsets(0, self.ranges[args[length]].max().max(1)))
            }
            Touched::Anywhere => self.region(inst, Range::full(Type::I32)),
        }
    }

    /// The bytes of a load or store at `address`. A static offset does not wrap, so none lies below it.
    pub fn accessed(&self, address: Value, access: Access) -> Region {
        let mut region = self.region(address, offsets(access.offset, access.bytes.into()));
        if self.function.ty(address) == Type::I32 {
            region.absolute =
                region.absolute.intersection(Range::between(Type::I32, access.offset, u64::MAX));
        }
        region
    }

    pub fn may_overlap(&self, a: &Region, b: &Region) -> bool {
        self.may_overlap_after(MAX_SPLITS, a, b)
    }

    /// Whether the regions still may overlap once so many selects and joins have been taken apart.
    fn may_overlap_after(&self, splits: u32, a: &Region, b: &Region) -> bool {
        if !a.may_overlap(b) {
            return false;
        }
        splits == 0 || self.some_choice_overlaps(splits, a, b) && self.some_choice_overlaps(splits, b, a)
    }

    /// Whether `region` may overlap `other` for some value that its base may choose.
    fn some_choice_overlaps(&self, splits: u32, region: &Region, other: &Region) -> bool {
        let Relative { base, offsets } = region.constant_base;
        let overlaps = |choice| self.may_overlap_after(splits - 1, &self.region(choice, offsets), other);
        match self.function.op(base) {
            Op::Select => self.function.args(base)[..2].iter().copied().any(overlaps),
            Op::Param if let Some(mut args) = self.incoming_args(base) => args.any(overlaps),
            _ => true,
        }
    }

    /// The arguments that `param` may receive, if it belongs to a small join.
    fn incoming_args(&self, param: Value) -> Option<impl Iterator<Item = Value>> {
        let index = self.joins.binary_search_by_key(&param, |&(param, _)| param).ok()?;
        let (_, block) = self.joins[index];
        let preds = self.cfg.preds(block);
        if preds.len() > MAX_WAYS {
            return None;
        }
        let position = self.function.params(block).binary_search(&param).ok()?;
        Some(preds.iter().map(move |pred| pred.args(self.function)[position]))
    }

    /// The place of a load or store at `address`.
    pub fn place(&self, address: Value, mut access: Access) -> Place {
        let address_type = self.function.ty(address);
        if let Some(constant) = self.ranges[address].single() {
            access.offset = access.offset.saturating_add(constant);
            return Place {
                base: None,
                position: wrapped(address_type, access.offset),
                address_type,
                access,
            };
        }
        let Sum { base, addend } = self.as_sum(address);
        let position = wrapped(address_type, addend.wrapping_add(access.offset));
        Place { base: Some(base), position, address_type, access }
    }
}

fn wrapped(ty: Type, number: u64) -> u64 {
    Const::new(ty, number.into()).unsigned()
}

/// `length` offsets, from `first` on, modulo 2^32.
pub fn offsets(first: u64, length: u64) -> Range {
    Range::between(Type::I64, first, first.wrapping_add(length - 1)).low_half()
}
