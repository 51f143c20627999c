//! May-alias analysis of linear memory.
//!
//! An address is described four ways at once: as a value plus a constant; as a value plus a range, which flows
//! through additions, selects and joins; as a range by itself; and by its low bits. Two accesses are apart if any
//! one description shows it, or if it does for each value that a select or a join may choose.
//!
//! Offsets are taken modulo 2^32, which can prove accesses apart but never the same, since a static offset does not
//! wrap. That holds for 64-bit addresses too, of which only a [`Place`] keeps all the bits. Alignment hints promise
//! nothing. An atomic access or a fence may touch anything, since it is where the writes of other threads appear.
//!
//! A base stands for its latest value, so regions compare only between points with no new definition
//! of that base between them. One pass, linear.

use cranelift_entity::EntityRef;

use crate::analysis::{Cfg, Range, Ranges};
use crate::ir::{Access, Block, Const, Family, Function, Op, Prim, Type, Value};

/// How many selects and joins a comparison may take apart, one within another, and how many ways into each.
const MAX_SPLITS: u32 = 2;
const MAX_WAYS: usize = 8;

/// Some bytes of memory.
#[derive(Clone, Copy, Debug)]
pub struct Region {
    /// Offsets from the value that the address is a constant away from.
    near: (Value, Range),
    /// How many low bits of that value are zero.
    zeros: u8,
    /// Offsets from a value further back.
    far: (Value, Range),
    pub absolute: Range,
}

impl Region {
    fn may_overlap(&self, other: &Region) -> bool {
        let apart = |a: (Value, Range), b: (Value, Range)| a.0 == b.0 && !a.1.overlaps(b.1);
        self.absolute.overlaps(other.absolute)
            && !apart(self.near, other.near)
            && !apart(self.far, other.far)
            && self.near.1.overlaps_in_low(self.zeros.min(other.zeros).into(), other.near.1)
    }

    /// The value that the address comes from, and the offsets from it.
    pub fn origin(&self) -> (Value, Range) {
        self.far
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
        let shift = wrapped(self.address_type, self.position.wrapping_sub(outer.position));
        let inside = shift.saturating_add(self.access.bytes.into()) <= outer.access.bytes.into();
        let same_space = self.base == outer.base && { self.access.memory } == { outer.access.memory };
        // The address is at least the outer static offset, so taking off no more than that cannot wrap.
        let in_bounds = self.access.offset <= outer.access.offset.saturating_add(shift);
        (inside && same_space).then_some(Within { shift: shift as u32, in_bounds })
    }
}

pub struct Addresses<'a> {
    function: &'a Function,
    cfg: &'a Cfg,
    /// The block of each parameter of a join that is not a loop's header, in order.
    joins: Vec<(Value, Block)>,
    ranges: Ranges,
    zeros: Vec<u8>,
    near: Vec<(Value, u64)>,
    far: Vec<(Value, Range)>,
}

impl<'a> Addresses<'a> {
    pub fn new(function: &'a Function, cfg: &'a Cfg) -> Self {
        let mut addresses = Addresses {
            function,
            cfg,
            joins: vec![],
            ranges: Ranges::new(function, cfg),
            zeros: function
                .values()
                .map(|value| function.int(value).map_or(0, |int| int.trailing_zeros() as u8))
                .collect(),
            near: function.values().map(|value| (value, 0)).collect(),
            far: function.values().map(|value| (value, offsets(0, 1))).collect(),
        };
        for (block, data) in function.blocks.iter() {
            if block != Block::ENTRY && !cfg.has_back_edge_to(block) {
                for (position, &param) in function.params(block).iter().enumerate() {
                    addresses.joins.push((param, block));
                    addresses.join(param, cfg.preds(block).iter().map(|pred| pred.args(function)[position]));
                }
            }
            for &inst in &data.insts {
                addresses.inst(inst);
            }
        }
        addresses
    }

    fn inst(&mut self, inst: Value) {
        let Some(ty) = self.function.result_type(inst) else { return };
        let (op, args) = (self.function.op(inst), self.function.args(inst));
        self.zeros[inst.index()] = self.low_zeros(inst).unwrap_or(0);
        match op {
            Op::Select => self.join(inst, args[..2].iter().copied()),
            Op::Prim(prim @ (Prim::I32Add | Prim::I32Sub | Prim::I64Add | Prim::I64Sub)) => {
                let (mut base, mut index) = (args[0], args[1]);
                let adds = prim.family() == Family::Add;
                if adds && self.ranges[base].span() < self.ranges[index].span() {
                    std::mem::swap(&mut base, &mut index);
                }
                let index = if adds { self.ranges[index] } else { self.ranges[index].negated() };
                if let Some(constant) = index.single() {
                    let (root, addend) = self.near[base.index()];
                    self.near[inst.index()] = (root, wrapped(ty, addend.wrapping_add(constant)));
                }
                let ((root, range), index) = (self.far[base.index()], index.low_half());
                if range.plus(index).span() <= u64::from(u32::MAX / 4) {
                    self.far[inst.index()] = (root, range.plus(index));
                }
            }
            _ => {}
        }
    }

    fn low_zeros(&self, inst: Value) -> Option<u8> {
        let (Op::Prim(prim), &[x, y]) = (self.function.op(inst), self.function.args(inst)) else {
            return None;
        };
        let (left, right) = (self.zeros[x.index()], self.zeros[y.index()]);
        Some(match prim.family() {
            _ if !prim.shape().ty().is_integer() => return None,
            Family::Add | Family::Sub | Family::Or | Family::Xor => left.min(right),
            Family::And => left.max(right),
            Family::Mul => left.saturating_add(right),
            Family::Shl => {
                left.saturating_add((self.function.int(y)? as u32 % prim.shape().ty().bits()) as u8)
            }
            _ => return None,
        })
    }

    fn join(&mut self, value: Value, mut sources: impl Iterator<Item = Value>) {
        let (base, mut offsets) = self.far[sources.next().expect("a join has a source").index()];
        for source in sources {
            let (other_base, other_offsets) = self.far[source.index()];
            if other_base != base {
                return;
            }
            offsets = offsets.union(other_offsets);
        }
        self.far[value.index()] = (base, offsets);
    }

    /// `value` as another value plus a constant.
    pub fn split(&self, value: Value) -> (Value, u64) {
        self.near[value.index()]
    }

    /// The bytes at these offsets from `address`.
    pub fn region(&self, address: Value, offsets: Range) -> Region {
        let ((near, addend), (far, range)) = (self.near[address.index()], self.far[address.index()]);
        Region {
            near: (near, offsets.plus(self::offsets(addend, 1))),
            zeros: self.zeros[near.index()],
            far: (far, offsets.plus(range)),
            absolute: offsets.plus(self.ranges[address].low_half()),
        }
    }

    pub fn may_overlap(&self, a: &Region, b: &Region) -> bool {
        self.overlaps_within(MAX_SPLITS, a, b)
    }

    fn overlaps_within(&self, splits: u32, a: &Region, b: &Region) -> bool {
        let some_way_overlaps = |(base, offsets): (Value, Range), other| {
            let overlaps = |way| self.overlaps_within(splits - 1, &self.region(way, offsets), other);
            match self.function.op(base) {
                Op::Select => self.function.args(base)[..2].iter().copied().any(overlaps),
                Op::Param if let Some(mut ways) = self.ways_into(base) => ways.any(overlaps),
                _ => true,
            }
        };
        a.may_overlap(b) && (splits == 0 || some_way_overlaps(a.near, b) && some_way_overlaps(b.near, a))
    }

    /// The arguments that `param` may receive, if it belongs to a small join.
    fn ways_into(&self, param: Value) -> Option<impl Iterator<Item = Value>> {
        let (_, block) = self.joins[self.joins.binary_search_by_key(&param, |join| join.0).ok()?];
        let (preds, position) =
            (self.cfg.preds(block), self.function.params(block).binary_search(&param).ok()?);
        (preds.len() <= MAX_WAYS).then(|| preds.iter().map(move |pred| pred.args(self.function)[position]))
    }

    /// The bytes of a load or store at `address`. A static offset does not wrap, so none lies below it.
    fn accessed(&self, address: Value, access: Access) -> Region {
        let mut region = self.region(address, offsets(access.offset, access.bytes.into()));
        if self.function.ty(address) == Type::I32 {
            region.absolute =
                region.absolute.intersection(Range::between(Type::I32, access.offset, u64::MAX));
        }
        region
    }

    /// The bytes that `inst` may read, unless it is a call or reads no memory.
    pub fn read_by(&self, inst: Value) -> Option<Region> {
        let args = self.function.args(inst);
        match self.function.op(inst) {
            Op::Load(access) => Some(self.accessed(args[0], access)),
            Op::MemoryCopy { .. } => Some(self.bulk(args[1], args[2])),
            Op::Atomic(..) | Op::Fence => Some(self.region(inst, Range::full(Type::I32))),
            _ => None,
        }
    }

    /// The bytes that `inst` may change, unless it is a call or changes none.
    pub fn written_by(&self, inst: Value) -> Option<Region> {
        let args = self.function.args(inst);
        match self.function.op(inst) {
            Op::Store(access) => Some(self.accessed(args[0], access)),
            Op::MemoryCopy { .. } | Op::MemoryFill(_) | Op::MemoryInit(..) => {
                Some(self.bulk(args[0], args[2]))
            }
            Op::Atomic(..) | Op::Fence => self.read_by(inst),
            _ => None,
        }
    }

    fn bulk(&self, address: Value, length: Value) -> Region {
        self.region(address, offsets(0, self.ranges[length].max().max(1)))
    }

    /// The place of a load or store.
    pub fn place(&self, inst: Value) -> Option<Place> {
        let (Op::Load(mut access) | Op::Store(mut access)) = self.function.op(inst) else { return None };
        let address = self.function.args(inst)[0];
        let (base, addend) = match self.ranges[address].single() {
            Some(constant) => {
                access.offset = access.offset.saturating_add(constant);
                (None, 0)
            }
            None => (Some(self.split(address).0), self.split(address).1),
        };
        let address_type = self.function.ty(address);
        Some(Place {
            base,
            position: wrapped(address_type, addend.wrapping_add(access.offset)),
            address_type,
            access,
        })
    }
}

fn wrapped(ty: Type, number: u64) -> u64 {
    Const::new(ty, number.into()).unsigned()
}

/// `length` offsets, from `first` on, modulo 2^32.
pub fn offsets(first: u64, length: u64) -> Range {
    Range::between(Type::I64, first, first.wrapping_add(length - 1)).low_half()
}
