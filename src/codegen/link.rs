//! Linking: routines and data to one image. Its text is the code, then constants, then jump tables.

use anyhow::{Result, ensure};
use rustc_hash::FxHashMap;

use super::data::{Data, Target};
use super::image::{Address, Call, Image, Relocation};
use super::machine::asm::{Code, Symbol};
use crate::runtime::abi::{FrameStep, Handler, Root, Routine};

const PAGE: usize = 4096;
/// `int3`
const PADDING: u8 = 0xcc;

/// A routine with all that an image says about it.
pub struct Unit {
    pub code: Code,
    pub name: String,
    /// As in [`Routine`].
    pub index: u32,
    pub popped: u32,
}

/// The image, still without its memories, tables and exports, and the way to instantiate it.
pub fn link(units: Vec<Unit>, data: Data) -> Result<Image> {
    let mut code_len = 0usize;
    let mut place = |code: &Code| {
        let start = code_len.next_multiple_of(code.alignment as usize);
        code_len = start + code.bytes.len();
        start
    };
    let starts: Vec<usize> = units.iter().map(|unit| place(&unit.code)).collect();

    let mut text = vec![PADDING; code_len.next_multiple_of(size_of::<u128>())];
    let mut constants = FxHashMap::default();
    for &bits in units.iter().flat_map(|unit| &unit.code.constants) {
        constants.entry(bits).or_insert_with(|| {
            text.extend(bits.to_le_bytes());
            text.len() - size_of::<u128>()
        });
    }
    let entries: usize = units.iter().flat_map(|unit| &unit.code.jump_tables).map(|table| table.len()).sum();
    let data_offset = (text.len() + entries * size_of::<usize>()).next_multiple_of(PAGE);
    ensure!(
        i32::try_from(data_offset + data.len).is_ok(),
        "its code and data take more than the limit of 2 GiB"
    );

    let mut image = Image {
        text,
        code_len: code_len as u32,
        data_offset: data_offset as u32,
        data: data.bytes,
        len: (data_offset + data.len) as u32,
        relocations: Vec::with_capacity(entries + data.pointers.len()),
        memories: vec![],
        tables: vec![],
        instantiate: Call { entry: 0, code: 0 },
        exports: vec![],
        routines: Vec::with_capacity(units.len()),
        names: Vec::with_capacity(units.len()),
        frames: vec![],
        handlers: vec![],
        roots: data
            .roots
            .iter()
            .map(|&root| Root { record: data_offset as u32 + root.record, ..root })
            .collect(),
    };
    for (Unit { code, name, index, popped }, &start) in units.into_iter().zip(&starts) {
        let tables: Vec<usize> =
            code.jump_tables.iter().map(|table| add_jump_table(&mut image, start, table)).collect();
        image.text[start..][..code.bytes.len()].copy_from_slice(&code.bytes);
        for fixup in &code.fixups {
            let target = match fixup.symbol {
                Symbol::Routine(routine) => starts[routine as usize],
                Symbol::Data(offset) => data_offset + offset as usize,
                Symbol::Constant(number) => constants[&code.constants[number as usize]],
                Symbol::JumpTable(number) => tables[number as usize],
            };
            let at = start + fixup.at as usize;
            let field = image.text[at..].first_chunk_mut().expect("a fixup has four bytes");
            *field = (i32::from_le_bytes(*field) + target as i32 - at as i32).to_le_bytes();
        }
        add_frames(&mut image.frames, start as u32, &code.frames);
        image.handlers.extend(code.handlers.iter().map(|&Handler { site, landing, tag }| Handler {
            site: start as u32 + site,
            landing: start as u32 + landing,
            tag: if tag == Handler::ANY { tag } else { data_offset as u32 + tag },
        }));
        image.routines.push(Routine { start: start as u32, index, popped });
        image.names.push(name);
    }

    image.relocations.extend(data.pointers.into_iter().map(|(at, target)| {
        let target = match target {
            Target::Routine(routine) => Address::Image(starts[routine as usize] as u32),
            Target::Data(offset) => Address::Image(data_offset as u32 + offset),
            Target::Import(import) => Address::Import(import),
            Target::Helper(helper) => Address::Helper(helper),
            Target::Exceptions => Address::Exceptions,
        };
        Relocation { at: data_offset as u32 + at, target }
    }));
    Ok(image)
}

/// Adds a table of places in the routine at `start`, and returns its offset.
fn add_jump_table(image: &mut Image, start: usize, table: &[u32]) -> usize {
    let offset = image.text.len();
    for &target in table {
        image
            .relocations
            .push(Relocation { at: image.text.len() as u32, target: Address::Image(start as u32 + target) });
        image.text.extend(0usize.to_le_bytes());
    }
    offset
}

/// Adds the steps of the routine at `start`, leaving out those that change nothing or cover no code.
fn add_frames(frames: &mut Vec<FrameStep>, start: u32, steps: &[FrameStep]) {
    for step in [FrameStep { start: 0, depth: 0 }].iter().chain(steps) {
        let step = FrameStep { start: start + step.start, ..*step };
        frames.pop_if(|last| last.start == step.start);
        if frames.last().map_or(0, |last| last.depth) != step.depth {
            frames.push(step);
        }
    }
}
