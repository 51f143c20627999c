//! The DWARF of an executable.

use gimli::{Encoding, Format};
use rayon::prelude::*;

use super::source::Source;
use super::write_dwarf::{Routine, Writer};
use crate::codegen::{Image, PositionStep};
use crate::runtime::abi::Trap;
use crate::runtime::arch::x64::signal::raised_trap;

const ENCODING: Encoding = Encoding { format: Format::Dwarf32, version: 5, address_size: 8 };
/// Frames are looked up in parallel, for so many routines that they take little memory.
const ROUTINES_AT_A_TIME: usize = 256;

/// The name and the contents of each section, for an image at `base`. There are none if it has no lines.
pub fn dwarf_sections(image: &Image, source: &Source, base: u64) -> Vec<(&'static str, Vec<u8>)> {
    let mut writer = Writer::new(source, ENCODING, base, image.code_len);
    let mut positions = &image.positions[..];
    let ends = image.routines.iter().skip(1).map(|next| next.start).chain([image.code_len]);
    let mut routines = vec![];
    for end in ends {
        let own;
        (own, positions) = positions.split_at(positions.partition_point(|step| step.start < end));
        routines.push((own, end));
    }
    let describe = |&(own, end): &(&[PositionStep], u32)| {
        let own = own.iter().map(|step| (step.start, calls_start(image, step.start), step.position));
        Routine::new(source, &image.inlinings, own, end)
    };
    for some in routines.chunks(ROUTINES_AT_A_TIME) {
        for routine in some.par_iter().map(describe).collect::<Vec<_>>() {
            writer.add_routine(&routine);
        }
    }
    writer.finish()
}

/// At the first byte of an inlined call's code, `gdb` pretends that the call has not been made yet. The trap of a
/// failed check stands alone, so `gdb` would hide the function that trapped. Its calls therefore take in the byte
/// before it, which ends a jump, a return or another trap. `unreachable` may follow a call, whose last byte matters.
fn calls_start(image: &Image, start: u32) -> u32 {
    match raised_trap(&image.text[start as usize..]).and_then(Trap::from_code) {
        None | Some(Trap::Unreachable) => start,
        Some(_) => start - 1,
    }
}
