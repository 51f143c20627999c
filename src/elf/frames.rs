//! The image's frame steps as DWARF, so that debuggers and profilers can walk the stack.

use gimli::write::{
    Address, CallFrameInstruction, CommonInformationEntry, DebugFrame, EndianVec, FrameDescriptionEntry,
    FrameTable,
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
    common.add_instruction(CallFrameInstruction::Cfa(X86_64::RSP, WORD));
    common.add_instruction(CallFrameInstruction::Offset(X86_64::RA, -WORD));
    let mut table = FrameTable::default();
    let common = table.add_cie(common);

    let steps = [&[FrameStep { start: 0, depth: 0 }], steps].concat();
    let chunks = steps.chunks(STEPS_PER_ENTRY);
    let ends = chunks.clone().skip(1).map(|chunk| chunk[0].start).chain([code_len]);
    for (chunk, end) in chunks.zip(ends) {
        let start = chunk[0].start;
        let mut entry = FrameDescriptionEntry::new(Address::Constant(base + u64::from(start)), end - start);
        for step in chunk {
            entry.add_instruction(
                step.start - start,
                CallFrameInstruction::CfaOffset(step.depth as i32 + WORD),
            );
        }
        table.add_fde(common, entry);
    }
    let mut section = DebugFrame(EndianVec::new(LittleEndian));
    table.write_debug_frame(&mut section).expect("the steps are in order");
    section.0.into_vec()
}
