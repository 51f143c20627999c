//! The bytes of memory that no write so far has changed, for an optimistic solver.
//!
//! Every byte starts out constant, with its initial value. The solver reports each write that it finds can
//! happen, and gets back the readers that believed in those bytes. What is left at the end holds in every
//! function and at all times. Each load and each write costs a few look-ups in a tree, until a whole memory
//! is written, which in most programs is at once.

use std::collections::BTreeMap;
use std::ops::Range;

use cranelift_entity::PrimaryMap;

use crate::analysis::InitialState;
use crate::ir::{Access, Const, MemoryId, Module, Type};

/// The most bytes that one load reads.
const MAX_LOAD_BYTES: u64 = 16;

pub struct ConstantBytes<'a, Reader> {
    initial: &'a InitialState<'a>,
    /// None for a memory in which no byte is constant.
    memories: PrimaryMap<MemoryId, Option<Tracker<Reader>>>,
}

struct Tracker<Reader> {
    /// The memory's initial size. No load beyond that is known to succeed.
    len: u64,
    /// The start and end of each run of written bytes. No two overlap or touch.
    written: BTreeMap<u64, u64>,
    /// Who has been told a constant, by the start and end of its bytes.
    readers: BTreeMap<(u64, u64), Vec<Reader>>,
}

impl<'a, Reader> ConstantBytes<'a, Reader> {
    pub fn new(module: &Module, initial: &'a InitialState) -> Self {
        let mut memories = PrimaryMap::new();
        for memory in module.memories.values() {
            let len = memory.initial_bytes();
            let tracker = Tracker { len, written: BTreeMap::new(), readers: BTreeMap::new() };
            memories.push(if memory.import.is_none() { Some(tracker) } else { None });
        }
        ConstantBytes { initial, memories }
    }

    /// Whether any byte of any memory may still be constant.
    pub fn has_any(&self) -> bool {
        self.memories.values().any(Option::is_some)
    }

    /// What a load of a `ty` yields at the address `access.offset`, if that is still constant. If so, a write
    /// that changes it will give back `reader`.
    pub fn load(&mut self, access: Access, ty: Type, reader: Option<Reader>) -> Option<Const> {
        let tracker = self.memories[access.memory].as_mut()?;
        let start = access.offset;
        let end = start.checked_add(access.bytes.into())?;
        if tracker.written.range(..end).next_back().is_some_and(|(_, &run_end)| run_end > start) {
            return None;
        }
        let constant = self.initial.load(access, ty)?;
        if let Some(reader) = reader {
            tracker.readers.entry((start, end)).or_default().push(reader);
        }
        Some(constant)
    }

    /// Notes that any of `bytes` may change, and adds to `stale` the readers that were told otherwise.
    pub fn write(&mut self, memory: MemoryId, bytes: Range<u64>, stale: &mut Vec<Reader>) {
        let Some(tracker) = &mut self.memories[memory] else { return };
        if bytes.is_empty() {
            return;
        }
        let nearby = (bytes.start.saturating_sub(MAX_LOAD_BYTES), 0)..(bytes.end, 0);
        for (_, readers) in tracker.readers.extract_if(nearby, |&(_, end), _| end > bytes.start) {
            stale.extend(readers);
        }
        let run = tracker.add_run(bytes);
        if run.start == 0 && run.end >= tracker.len {
            self.memories[memory] = None;
        }
    }
}

impl<Reader> Tracker<Reader> {
    /// Adds `run` to the written bytes, and returns the run that it is then part of.
    fn add_run(&mut self, mut run: Range<u64>) -> Range<u64> {
        while let Some((&start, &end)) = self.written.range(..=run.end).next_back()
            && end >= run.start
        {
            self.written.remove(&start);
            run = run.start.min(start)..run.end.max(end);
        }
        self.written.insert(run.start, run.end);
        run
    }
}
