//! What memory and globals hold when the module has just been instantiated.

use cranelift_entity::PrimaryMap;

use crate::ir::*;

/// Segments may overlap, so a read looks back through them. This bounds how far.
const MAX_OVERLAPPING: usize = 64;

pub struct InitialState<'a> {
    module: &'a Module,
    /// For each memory, its contents if they are known.
    memories: PrimaryMap<MemoryId, Option<Contents<'a>>>,
}

struct Contents<'a> {
    /// The active segments, with their addresses.
    segments: Vec<(u64, &'a [u8])>,
    /// Whether they are in order of address and do not overlap.
    sorted: bool,
}

impl<'a> InitialState<'a> {
    pub fn new(module: &'a Module) -> Self {
        let complete = !module.may_run_half_initialized();
        let empty = |memory: &Memory| {
            (memory.import.is_none() && complete).then(|| Contents { segments: vec![], sorted: true })
        };
        let mut memories: PrimaryMap<MemoryId, _> = module.memories.values().map(empty).collect();
        for data in module.datas.values() {
            let SegmentMode::Active { target, offset } = &data.mode else { continue };
            match (offset, &mut memories[*target]) {
                (Init::Const(offset), Some(Contents { segments, sorted })) => {
                    let end =
                        segments.last().map_or(0, |(start, bytes)| start.saturating_add(bytes.len() as u64));
                    *sorted &= end <= offset.unsigned();
                    segments.push((offset.unsigned(), &data.bytes));
                }
                (_, contents) => *contents = None,
            }
        }
        InitialState { module, memories }
    }

    pub fn global(&self, global: GlobalId) -> Option<Const> {
        match self.module.globals[global].source {
            GlobalSource::Init(Init::Const(constant)) => Some(constant),
            _ => None,
        }
    }

    /// What a load of a `ty` yields at the address `access.offset`, if that is known to be in bounds.
    pub fn load(&self, access: Access, ty: Type) -> Option<Const> {
        let Contents { segments, sorted } = (self.memories[access.memory].as_ref())
            .filter(|contents| contents.sorted || contents.segments.len() <= MAX_OVERLAPPING)?;
        let addresses = access.offset..access.offset.checked_add(access.bytes.into())?;
        let byte = |address: u64| {
            let before = segments.partition_point(|&(start, _)| start <= address);
            let candidates = if *sorted { &segments[before.saturating_sub(1)..before] } else { segments };
            let mut bytes = candidates
                .iter()
                .filter_map(|(start, bytes)| bytes.get(address.checked_sub(*start)? as usize));
            bytes.next_back().copied().unwrap_or(0)
        };
        (addresses.end <= self.module.memories[access.memory].initial_bytes()).then(|| {
            access.extend(addresses.rev().fold(0, |bits, address| bits << 8 | u128::from(byte(address))), ty)
        })
    }
}
