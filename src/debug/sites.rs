//! Writing the site table, in the form that `runtime::sites` gives.

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use wasm_encoder::Encode;

use super::read_dwarf::Line;
use super::source::{Frame, Frames, Source};
use super::texts::Text;
use crate::codegen::Image;
use crate::runtime::sites::{NO_RECORD, SiteBlock, SiteTable};
use crate::support::demangle::qualified;

/// Each frame of a backtrace reads half of a block, and each block takes about a dozen bytes more than its rows.
const ROWS_PER_BLOCK: usize = 32;
/// Frames are looked up in parallel, for so many sites that they take little memory.
const SITES_AT_A_TIME: usize = 1 << 14;

/// An image's site table.
pub struct Sites {
    blocks: Vec<SiteBlock>,
    rows: Vec<u8>,
    records: Vec<u8>,
}

impl Sites {
    pub fn new(image: &Image, source: &Source) -> Sites {
        let mut records = Records::new(source);
        let mut sites: Vec<(u32, Place)> = vec![];
        for steps in image.sites.chunks(SITES_AT_A_TIME) {
            let frames: Vec<Frames> =
                steps.par_iter().map(|step| source.frames(&image.inlinings, step.position)).collect();
            for (step, frames) in steps.iter().zip(&frames) {
                let mut place = Place::NONE;
                for &frame in frames.iter().rev() {
                    place = records.place(frame, place);
                }
                if sites.last().is_none_or(|&(_, previous)| previous != place) {
                    sites.push((step.start, place));
                }
            }
        }

        let (mut blocks, mut rows) = (vec![], vec![]);
        for block in sites.chunks(ROWS_PER_BLOCK) {
            blocks.push(SiteBlock { start: block[0].0, first_row: rows.len() as u32 });
            write_rows(block, &mut rows);
        }
        Sites { blocks, rows, records: records.bytes }
    }

    pub fn table(&self) -> SiteTable<'_> {
        SiteTable { blocks: &self.blocks, rows: &self.rows, records: &self.records }
    }
}

fn write_rows(block: &[(u32, Place)], rows: &mut Vec<u8>) {
    let difference = |to: u32, from: u32| to.wrapping_sub(from).cast_signed();
    let (mut reached, mut previous) = (block[0].0, Place::NONE);
    for &(start, place) in block {
        let is_new_scope = place.scope != previous.scope;
        ((start - reached) << 1 | u32::from(is_new_scope)).encode(rows);
        if is_new_scope {
            difference(place.scope, previous.scope).encode(rows);
        }
        difference(place.number, previous.number).encode(rows);
        (reached, previous) = (start, place);
    }
}

/// A line or an offset in a scope.
#[derive(Clone, Copy, PartialEq)]
struct Place {
    scope: u32,
    number: u32,
}

impl Place {
    const NONE: Place = Place { scope: NO_RECORD, number: 0 };
}

/// The texts and scopes, each written when it is first needed.
struct Records<'a> {
    source: &'a Source,
    bytes: Vec<u8>,
    /// A function's name may have a module before it.
    texts: FxHashMap<(Option<Text>, Text), u32>,
    scopes: FxHashMap<[u32; 4], u32>,
    last: Option<LastScope>,
}

/// Most sites are in the same scope as the one before.
#[derive(Clone, Copy)]
struct LastScope {
    name: (Option<Text>, Text),
    file: u32,
    call: Place,
    scope: u32,
}

impl Records<'_> {
    fn new(source: &Source) -> Records<'_> {
        // The first byte is there so that no record is at `NO_RECORD`.
        Records {
            source,
            bytes: vec![0],
            texts: FxHashMap::default(),
            scopes: FxHashMap::default(),
            last: None,
        }
    }

    /// The place of `frame`, in a copy of its function that was inlined at `call`.
    fn place(&mut self, frame: Frame, call: Place) -> Place {
        let (file, number) = match frame.line {
            Some(Line { file, number: number @ 1.. }) => (self.text(None, file), number),
            _ => (NO_RECORD, frame.offset),
        };
        let name = (frame.module, frame.function);
        if let Some(last) = self.last
            && (last.name, last.file, last.call) == (name, file, call)
        {
            return Place { scope: last.scope, number };
        }
        let fields = [self.text(frame.module, frame.function), file, call.scope, call.number];
        let scope = *self.scopes.entry(fields).or_insert_with(|| {
            let offset = self.bytes.len() as u32;
            for field in fields {
                field.encode(&mut self.bytes);
            }
            offset
        });
        self.last = Some(LastScope { name, file, call, scope });
        Place { scope, number }
    }

    fn text(&mut self, module: Option<Text>, text: Text) -> u32 {
        *self.texts.entry((module, text)).or_insert_with(|| {
            let (offset, texts) = (self.bytes.len() as u32, &self.source.texts);
            match module {
                Some(module) => qualified(&texts[module], &texts[text]).encode(&mut self.bytes),
                None => texts[text].encode(&mut self.bytes),
            }
            offset
        })
    }
}
