//! The image's frame steps as DWARF, so that debuggers and profilers can walk the stack.

use gimli::write::CallFrameInstruction::{Cfa, CfaOffset, Offset, Restore};
use gimli::write::{
    Address, CommonInformationEntry, DebugFrame, EndianVec, FrameDescriptionEntry, FrameTable,
};
use gimli::{Encoding, Format, LittleEndian, X86_64};

use crate::runtime::abi::FrameStep;

/// An entry covers this many steps, whichever routines they are in. One per routine would take several
/// times the room, and a debugger reads an entry from its start.
const STEPS_PER_ENTRY: usize = 256;

/// The size of a return address.
const WORD: i32 = 8;

/// The contents of `.debug_frame` for `code_len` bytes of code at `base`.
pub fn describe(steps: &[FrameStep], base: u64, code_len: u32) -> Vec<u8> {
    let encoding = Encoding { address_size: WORD as u8, format: Format::Dwarf32, version: 1 };
    let mut common = CommonInformationEntry::new(encoding, 1, -WORD as i8, X86_64::RA);
    common.add_instruction(Cfa(X86_64::RSP, WORD));
    common.add_instruction(Offset(X86_64::RA, -WORD));
    let mut table = FrameTable::default();
    let common = table.add_cie(common);

    let steps = [&[FrameStep { start: 0, depth: 0 }], steps].concat();
    let chunks = steps.chunks(STEPS_PER_ENTRY);
    let ends = chunks.clone().skip(1).map(|chunk| chunk[0].start).chain([code_len]);
    for (chunk, end) in chunks.zip(ends) {
        let start = chunk[0].start;
        let mut entry = FrameDescriptionEntry::new(Address::Constant(base + u64::from(start)), end - start);
        let mut previous = 0;
        for step in chunk {
            describe_step(&mut entry, step.start - start, previous, step.depth);
            previous = step.depth;
        }
        table.add_fde(common, entry);
    }
    let mut section = DebugFrame(EndianVec::new(LittleEndian));
    table.write_debug_frame(&mut section).expect("the steps are in order");
    section.0.into_vec()
}

/// Adds the instructions that go from one depth to another, at `offset` in the entry's code.
fn describe_step(entry: &mut FrameDescriptionEntry, offset: u32, from: u32, to: u32) {
    let mut emit = |instruction| entry.add_instruction(offset, instruction);
    if to == FrameStep::FRAME_POINTER {
        emit(Cfa(X86_64::RBP, 2 * WORD));
        emit(Offset(X86_64::RBP, -2 * WORD));
    } else if from == FrameStep::FRAME_POINTER {
        emit(Cfa(X86_64::RSP, to as i32 + WORD));
        emit(Restore(X86_64::RBP));
    } else {
        emit(CfaOffset(to as i32 + WORD));
    }
}
