//! The loads and stores of a stretch of code, as offsets from bases, and the runs that they form.

use std::ops::Range;

use crate::ir::{Access, Family, Function, MemoryId, Module, Op, Value};
use crate::runtime::abi::FIXED_MAX_PAGES;

/// Addresses that differ from each other only by constants. A constant address has no value.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Base {
    pub memory: MemoryId,
    pub value: Option<Value>,
}

/// A load or a store of the bytes from `base + addend`, wrapped, plus its static offset.
#[derive(Clone, Copy)]
pub struct Located {
    pub inst: Value,
    pub access: Access,
    pub is_store: bool,
    pub base: Base,
    addend: i64,
}

impl Located {
    /// `inst`, if it is a load or a store. Its memory must have 32-bit addresses.
    pub fn new(function: &Function, inst: Value) -> Option<Located> {
        let op = function.op(inst);
        let (Op::Load(access) | Op::Store(access)) = op else { return None };
        let address = function.args(inst)[0];
        let (value, addend) = match function.as_prim(address) {
            _ if let Some(constant) = function.int(address) => (None, constant),
            Some((Family::Add, &[base, addend])) if let Some(addend) = function.int(addend) => {
                (Some(base), addend)
            }
            _ => (Some(address), 0),
        };
        let base = Base { memory: access.memory, value };
        Some(Located { inst, access, is_store: matches!(op, Op::Store(_)), base, addend })
    }

    /// How far its first byte is from its base, modulo 2^32.
    pub fn start(self) -> i64 {
        (self.addend + self.access.offset as i64) as i32 as i64
    }

    pub fn bytes(self) -> i64 {
        self.access.bytes.into()
    }

    /// The values of `self's base - other's base` at which the two share a byte.
    pub fn meeting_distances(self, other: Located) -> Range<i64> {
        let offset = (other.start() - self.start()) as i32 as i64;
        offset - self.bytes() + 1..offset + other.bytes()
    }

    /// Whether `next` is the same kind of access just after this one, so that one wider access can stand for both:
    /// it touches the same bytes, and traps if and only if one of the two would.
    pub fn is_followed_by(self, next: Located, module: &Module) -> bool {
        let is_alike = self.access.bytes == next.access.bytes && self.access.signed == next.access.signed;
        if self.base != next.base || !is_alike || self.start() + self.bytes() != next.start() {
            return false;
        }
        // A greater offset may carry `next` past 4 GiB, where it traps and the wider access does not.
        let offset_growth = next.access.offset as i64 - self.access.offset as i64;
        // A greater addend may wrap `next` round to address 0. If this one is then in bounds too, at the very end of
        // 4 GiB, only the wider access traps.
        let may_fill_4_gib = module.memories[self.base.memory].max_pages() > FIXED_MAX_PAGES;
        offset_growth == self.bytes() || offset_growth < self.bytes() && !may_fill_4_gib
    }
}

/// Each longest sequence of stores among `insts` in which one follows another in memory.
pub fn runs_of_stores(module: &Module, function: &Function, insts: &[Value]) -> Vec<Vec<Located>> {
    let mut stores: Vec<Located> = insts.iter().filter_map(|&inst| Located::new(function, inst)).collect();
    stores.retain(|access| access.is_store && !function.ty(function.accessed_value(access.inst)).is_vector());
    stores.sort_by_key(|store| (store.base, store.start()));
    let runs = stores.chunk_by(|&a, &b| a.is_followed_by(b, module));
    runs.filter(|run| run.len() > 1).map(<[Located]>::to_vec).collect()
}
