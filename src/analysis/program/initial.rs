//! What tables, memories and globals hold when the module has just been instantiated.
//!
//! This is the one reading of active segments. The optimizer trusts what it says, and the back end builds
//! its images from it.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use cranelift_entity::PrimaryMap;

use crate::ir::*;
use crate::runtime::abi::MAX_TABLE_LEN;

/// Where an active segment goes, when it is sure to fit and needs nothing that is imported.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Placement<Target> {
    pub target: Target,
    pub start: u64,
    pub end: u64,
}

impl<Target> Placement<Target> {
    fn within(target: Target, offset: &Init, len: usize, limit: u64) -> Option<Self> {
        let Init::Const(offset) = offset else { return None };
        let start = offset.unsigned();
        let end = start.checked_add(len as u64)?;
        if end <= limit { Some(Placement { target, start, end }) } else { None }
    }
}

impl Placement<TableId> {
    pub fn of_elem(module: &Module, elem: &ElemSegment) -> Option<Self> {
        let SegmentMode::Active { target, ref offset } = elem.mode else { return None };
        let table = &module.tables[target];
        if table.import.is_some() || !elem.items.iter().all(|item| is_known_element(module, item)) {
            return None;
        }
        Placement::within(target, offset, elem.items.len(), table.limits.min)
    }
}

/// Whether it is null, or a function of which it is known which calls it suits.
fn is_known_element(module: &Module, item: &Init) -> bool {
    match *item {
        Init::Func(func) => module.has_exact_type(func),
        Init::Const(constant) => constant.bits() == 0,
        Init::Object(_) | Init::Computed(_) => false,
    }
}

impl Placement<MemoryId> {
    pub fn of_data(module: &Module, data: &DataSegment) -> Option<Self> {
        let SegmentMode::Active { target, ref offset } = data.mode else { return None };
        let memory = &module.memories[target];
        if memory.import.is_some() {
            return None;
        }
        Placement::within(target, offset, data.bytes.len(), memory.initial_bytes())
    }
}

/// A table's elements, up to the last that has been set. The rest are null.
#[derive(Clone, Default)]
pub struct TableContents(Vec<Option<FuncId>>);

impl TableContents {
    /// What `table` starts as, if that is known.
    pub fn before_segments(module: &Module, table: &Table) -> Option<TableContents> {
        match table.init {
            _ if table.import.is_some() => None,
            None => Some(TableContents(vec![])),
            Some(Init::Func(func)) if module.has_exact_type(func) => {
                Some(TableContents(vec![Some(func); table.limits.min as usize]))
            }
            Some(_) => None,
        }
    }

    /// Applies a segment that has a [`Placement`].
    pub fn write(&mut self, start: u64, items: &[Init]) {
        let start = start as usize;
        self.0.resize(self.0.len().max(start + items.len()), None);
        for (slot, item) in self.0[start..].iter_mut().zip(items) {
            *slot = item.func();
        }
    }

    pub fn get(&self, index: u64) -> Option<FuncId> {
        *self.0.get(usize::try_from(index).ok()?)?
    }

    /// Each element that is not null, with its index.
    pub fn functions(&self) -> impl Iterator<Item = (u32, FuncId)> {
        (0..).zip(&self.0).filter_map(|(index, &slot)| Some((index, slot?)))
    }

    pub fn into_slots(self) -> Vec<Option<FuncId>> {
        self.0
    }
}

/// The contents of each table that `is_wanted`, where they are known. Tables are followed only up to the
/// total length that an instance may have, which bounds the cost.
pub fn tables(
    module: &Module,
    is_wanted: impl Fn(TableId) -> bool,
) -> PrimaryMap<TableId, Option<TableContents>> {
    let is_complete = !module.may_run_half_initialized();
    let mut budget = MAX_TABLE_LEN;
    let mut tables = PrimaryMap::new();
    for (id, table) in module.tables.iter() {
        if is_complete && is_wanted(id) && table.limits.min <= budget {
            budget -= table.limits.min;
            tables.push(TableContents::before_segments(module, table));
        } else {
            tables.push(None);
        }
    }
    for elem in module.elems.values() {
        let SegmentMode::Active { target, .. } = elem.mode else { continue };
        let Some(contents) = &mut tables[target] else { continue };
        match Placement::of_elem(module, elem) {
            Some(placement) => contents.write(placement.start, &elem.items),
            None => tables[target] = None,
        }
    }
    tables
}

/// A memory's bytes, as the pieces of segments that no later one has overwritten. The rest are zero.
#[derive(Clone, Default)]
pub struct MemoryContents {
    /// By address. None is empty, and no two overlap.
    pieces: BTreeMap<u64, Piece>,
}

/// `len` bytes of a segment, from `offset` on.
#[derive(Clone, Copy)]
struct Piece {
    data: DataId,
    offset: u64,
    len: u64,
}

impl Piece {
    fn bytes(self, module: &Module) -> &[u8] {
        &module.datas[self.data].bytes[self.offset as usize..][..self.len as usize]
    }
}

impl MemoryContents {
    /// Applies a segment. That adds at most three pieces, so removing the pieces that it hides costs nothing
    /// in the long run.
    pub fn write(&mut self, data: DataId, placement: Placement<MemoryId>) {
        let Placement { start, end, .. } = placement;
        if start == end {
            return;
        }
        while let Some((&old_start, &old)) = self.pieces.range(..end).next_back() {
            let old_end = old_start + old.len;
            if old_end <= start {
                break;
            }
            self.pieces.remove(&old_start);
            if old_start < start {
                self.pieces.insert(old_start, Piece { len: start - old_start, ..old });
            }
            if end < old_end {
                self.pieces
                    .insert(end, Piece { offset: old.offset + (end - old_start), len: old_end - end, ..old });
            }
        }
        self.pieces.insert(start, Piece { data, offset: 0, len: end - start });
    }

    /// The address and the bytes of each piece, in order.
    pub fn pieces<'a>(&self, module: &'a Module) -> impl Iterator<Item = (u64, &'a [u8])> {
        self.pieces.iter().map(|(&start, piece)| (start, piece.bytes(module)))
    }

    fn byte(&self, module: &Module, address: u64) -> u8 {
        let Some((start, piece)) = self.pieces.range(..=address).next_back() else { return 0 };
        piece.bytes(module).get((address - start) as usize).copied().unwrap_or(0)
    }
}

/// The globals and the memories, as the first function to run sees them.
pub struct InitialState<'a> {
    module: &'a Module,
    /// Each memory's contents, if they are known. They are worked out when a load first asks.
    memories: OnceLock<PrimaryMap<MemoryId, Option<MemoryContents>>>,
}

impl<'a> InitialState<'a> {
    pub fn new(module: &'a Module) -> Self {
        InitialState { module, memories: OnceLock::new() }
    }

    pub fn global(&self, global: GlobalId) -> Option<Const> {
        match self.module.globals[global].source {
            GlobalSource::Init(Init::Const(constant)) => Some(constant),
            _ => None,
        }
    }

    /// What a load of a `ty` yields at the address `access.offset`, if that is known to be in bounds.
    pub fn load(&self, access: Access, ty: Type) -> Option<Const> {
        let end = access.offset.checked_add(access.bytes.into())?;
        if end > self.module.memories[access.memory].initial_bytes() {
            return None;
        }
        let contents = self.memories.get_or_init(|| memories(self.module))[access.memory].as_ref()?;
        let mut bits = 0;
        for address in (access.offset..end).rev() {
            bits = bits << 8 | u128::from(contents.byte(self.module, address));
        }
        Some(access.extend(bits, ty))
    }
}

fn memories(module: &Module) -> PrimaryMap<MemoryId, Option<MemoryContents>> {
    let is_complete = !module.may_run_half_initialized();
    let mut memories = PrimaryMap::new();
    for memory in module.memories.values() {
        memories.push(if is_complete && memory.import.is_none() {
            Some(MemoryContents::default())
        } else {
            None
        });
    }
    for (id, data) in module.datas.iter() {
        let SegmentMode::Active { target, .. } = data.mode else { continue };
        let Some(contents) = &mut memories[target] else { continue };
        match Placement::of_data(module, data) {
            Some(placement) => contents.write(id, placement),
            None => memories[target] = None,
        }
    }
    memories
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn later_segments_overwrite_earlier_ones() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let mut module = Module::default();
            let mut contents = MemoryContents::default();
            let mut expected = [0; 64];
            for _ in 0..rng.usize(..10) {
                let start = rng.u64(..40);
                let bytes: Vec<u8> = (0..rng.usize(..24)).map(|_| rng.u8(1..)).collect();
                expected[start as usize..][..bytes.len()].copy_from_slice(&bytes);
                let placement =
                    Placement { target: MemoryId::from_u32(0), start, end: start + bytes.len() as u64 };
                let data = module.datas.push(DataSegment { mode: SegmentMode::Passive, bytes, name: None });
                contents.write(data, placement);
            }
            assert_eq!(Vec::from_iter((0..64).map(|address| contents.byte(&module, address))), expected);
            let total: usize = contents.pieces(&module).map(|(_, bytes)| bytes.len()).sum();
            assert_eq!(total, expected.iter().filter(|&&byte| byte != 0).count());
        }
    }
}
