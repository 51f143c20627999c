//! How to unwind from each instruction, as `.eh_frame` and its index, so that tools can walk the stack.
//!
//! `gdb` would take `.debug_frame` too, but `perf` reads only these two, and only from a loaded segment.

use gimli::write::CallFrameInstruction::{Cfa, CfaOffset, Offset, Restore, Undefined};
use gimli::write::{Address, CommonInformationEntry, EhFrame, EndianVec, FrameDescriptionEntry, FrameTable};
use gimli::{BaseAddresses, CieOrFde, Encoding, Format, LittleEndian, UnwindSection, X86_64};

use super::file::{Access, Segment};
use crate::runtime::abi::FrameStep;

/// An entry covers this many steps, whichever routines they are in. One per routine would take several
/// times the room, and a tool reads an entry from its start.
const STEPS_PER_ENTRY: usize = 256;

/// The size of a return address.
const WORD: i32 = 8;

/// Where a frame's return address is.
#[derive(Clone, Copy, PartialEq)]
pub enum Rule {
    /// This far above the stack pointer.
    Depth(u32),
    /// Just above the saved value of `rbp`, which `rbp` points at.
    FramePointer,
    /// Nowhere: the stack ends here.
    Outermost,
}

/// Some code, with the rule that holds from each of some offsets to the next. The first offset is zero.
pub struct Code {
    pub address: u64,
    pub len: u32,
    pub steps: Vec<(u32, Rule)>,
}

impl Code {
    pub fn generated(address: u64, len: u32, frames: &[FrameStep]) -> Code {
        let mut steps = vec![(0, Rule::Depth(0))];
        for &FrameStep { start, depth } in frames {
            let rule =
                if depth == FrameStep::FRAME_POINTER { Rule::FramePointer } else { Rule::Depth(depth) };
            steps.push((start, rule));
        }
        Code { address, len, steps }
    }
}

/// A segment at `address` that starts with both sections. The pieces of `code` are in the order of their addresses.
pub fn segment(address: u64, code: &[Code]) -> Segment {
    // An entry of length zero ends the section.
    let frames = [&describe(code, gimli::DW_EH_PE_absptr)[..], &0u32.to_le_bytes()].concat();
    let mut segment = Segment::new(".eh_frame", Access::ReadOnly, address, frames.clone());
    let index_address = segment.begin_section(".eh_frame_hdr");
    segment.append(&index(&frames, address, index_address), 1);
    segment
}

/// The part of an object file's `.eh_frame` for `code`. With it come the places of the 32-bit fields that must hold
/// the distance to some code, and the address of that.
pub fn relocatable(code: &[Code]) -> (Vec<u8>, Vec<(usize, u64)>) {
    /// An entry starts with its length, and the distance to its common part.
    const ADDRESS_FIELD: usize = 2 * size_of::<u32>();
    let frames = describe(code, gimli::DwEhPe(gimli::DW_EH_PE_pcrel.0 | gimli::DW_EH_PE_sdata4.0));
    let fields =
        entries(&frames).into_iter().map(|(offset, address)| (offset + ADDRESS_FIELD, address)).collect();
    (frames, fields)
}

fn describe(code: &[Code], addresses: gimli::DwEhPe) -> Vec<u8> {
    let encoding = Encoding { address_size: WORD as u8, format: Format::Dwarf32, version: 1 };
    let mut common = CommonInformationEntry::new(encoding, 1, -WORD as i8, X86_64::RA);
    common.fde_address_encoding = addresses;
    common.add_instruction(Cfa(X86_64::RSP, WORD));
    common.add_instruction(Offset(X86_64::RA, -WORD));
    let mut table = FrameTable::default();
    let common = table.add_cie(common);

    for Code { address, len, steps } in code {
        let chunks = steps.chunks(STEPS_PER_ENTRY);
        let ends = chunks.clone().skip(1).map(|chunk| chunk[0].0).chain([*len]);
        for (chunk, end) in chunks.zip(ends) {
            let (start, _) = chunk[0];
            let mut entry =
                FrameDescriptionEntry::new(Address::Constant(address + u64::from(start)), end - start);
            let mut previous = Rule::Depth(0);
            for &(offset, rule) in chunk {
                describe_step(&mut entry, offset - start, previous, rule);
                previous = rule;
            }
            table.add_fde(common, entry);
        }
    }
    let mut section = EhFrame(EndianVec::new(LittleEndian));
    table.write_eh_frame(&mut section).expect("the steps are in order");
    section.0.into_vec()
}

/// The offset of each entry, and the address of its code.
fn entries(frames: &[u8]) -> Vec<(usize, u64)> {
    let section = gimli::EhFrame::new(frames, LittleEndian);
    let bases = BaseAddresses::default().set_eh_frame(0);
    let mut entries = section.entries(&bases);
    let mut found = vec![];
    while let Some(entry) = entries.next().expect("we wrote the section") {
        if let CieOrFde::Fde(entry) = entry {
            let entry = entry.parse(UnwindSection::cie_from_offset).expect("we wrote the entry");
            found.push((entry.offset(), entry.initial_address()));
        }
    }
    found
}

/// Adds the instructions that go from one rule to another, at `offset` in the entry's code.
fn describe_step(entry: &mut FrameDescriptionEntry, offset: u32, from: Rule, to: Rule) {
    let mut emit = |instruction| entry.add_instruction(offset, instruction);
    if from == Rule::Outermost {
        emit(Offset(X86_64::RA, -WORD));
    }
    match (from, to) {
        (Rule::Depth(_), Rule::Depth(depth)) => emit(CfaOffset(depth as i32 + WORD)),
        (_, Rule::Depth(depth)) => {
            emit(Cfa(X86_64::RSP, depth as i32 + WORD));
            emit(Restore(X86_64::RBP));
        }
        (_, Rule::FramePointer) => {
            emit(Cfa(X86_64::RBP, 2 * WORD));
            emit(Offset(X86_64::RBP, -2 * WORD));
        }
        (_, Rule::Outermost) => emit(Undefined(X86_64::RA)),
    }
}

/// The contents of `.eh_frame_hdr`: a sorted table from the start of each entry's code to the entry.
fn index(frames: &[u8], frames_address: u64, index_address: u64) -> Vec<u8> {
    let relative = |address: u64| address.wrapping_sub(index_address) as u32;
    let mut table = vec![];
    for (offset, address) in entries(frames) {
        table.push([relative(address), relative(frames_address + offset as u64)]);
    }

    // The version, and the encodings of the address of the frames, of the count, and of the table.
    let header = [
        1,
        gimli::DW_EH_PE_pcrel.0 | gimli::DW_EH_PE_sdata4.0,
        gimli::DW_EH_PE_udata4.0,
        gimli::DW_EH_PE_datarel.0 | gimli::DW_EH_PE_sdata4.0,
    ];
    let fields = [relative(frames_address).wrapping_sub(header.len() as u32), table.len() as u32];
    let words = fields.iter().chain(table.as_flattened());
    header.into_iter().chain(words.flat_map(|word| word.to_le_bytes())).collect()
}
