//! What memory and globals hold when the module has just been instantiated.

use crate::ir::*;

/// Segments may overlap, so a read looks back through them. This bounds how far.
const MAX_OVERLAPPING: usize = 64;

pub struct InitialState<'a> {
    module: &'a Module,
    /// The active segments of the first memory with their addresses, unless they are not all known.
    segments: Option<Vec<(u64, &'a [u8])>>,
    /// Whether they are in order of address and do not overlap.
    sorted: bool,
}

impl<'a> InitialState<'a> {
    pub fn new(module: &'a Module) -> Self {
        let active = module.datas.values().filter_map(|data| match &data.mode {
            SegmentMode::Active { offset: Init::Const(offset), .. } => {
                Some(Some((offset.unsigned(), &data.bytes[..])))
            }
            SegmentMode::Active { .. } => Some(None),
            _ => None,
        });
        let own = matches!(module.memories.values().as_slice(), [Memory { import: None, .. }]);
        let segments =
            active.collect::<Option<Vec<_>>>().filter(|_| own && !module.may_run_half_initialized());
        let in_order = |pair: &[(u64, &[u8])]| pair[0].0.saturating_add(pair[0].1.len() as u64) <= pair[1].0;
        let sorted = segments.as_ref().is_some_and(|segments| segments.windows(2).all(in_order));
        InitialState { module, segments, sorted }
    }

    pub fn global(&self, global: GlobalId) -> Option<Const> {
        match self.module.globals[global].source {
            GlobalSource::Init(Init::Const(constant)) => Some(constant),
            _ => None,
        }
    }

    /// What a load of a `ty` yields at the address `access.offset`, if that is known to be in bounds.
    pub fn load(&self, access: Access, ty: Type) -> Option<Const> {
        let segments =
            self.segments.as_ref().filter(|segments| self.sorted || segments.len() <= MAX_OVERLAPPING)?;
        let addresses = access.offset..access.offset + u64::from(access.bytes);
        let byte = |address: u64| {
            let before = segments.partition_point(|&(start, _)| start <= address);
            let candidates = if self.sorted { &segments[before.saturating_sub(1)..before] } else { segments };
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
