//! Keeps a report in proportion to its module. Whatever a report may repeat is of bounded length.

use crate::analysis::{Footprint, Globals, Memories};
use crate::ir::{GlobalId, MemoryId, Module};

/// The most bytes of a name that are repeated.
const MAX_NAME: usize = 200;
/// The most bytes of an instruction or a type that are quoted. A shortened name fits.
const MAX_QUOTE: usize = 300;
/// The most globals that are listed although the analysis cannot tell them apart.
const MAX_INDISTINCT_GLOBALS: usize = 8;

/// Cuts each long name of a function short, and ends it with the index, so that it stays unambiguous.
pub fn shorten_names(module: &mut Module) {
    for (id, func) in module.funcs.iter_mut() {
        if let Some(name) = &mut func.name
            && name.len() > MAX_NAME
        {
            *name = format!("{}...{id}", &name[..name.floor_char_boundary(MAX_NAME)]).into();
        }
    }
}

pub fn shortened(quote: String) -> String {
    clipped(quote, MAX_QUOTE)
}

/// `text`, or its first `len` bytes and an ellipsis.
pub fn clipped(text: String, len: usize) -> String {
    if text.len() <= len {
        return text;
    }
    format!("{}...", &text[..text.floor_char_boundary(len)])
}

/// `1 load`, or `2 loads`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Puts footprints into words.
pub struct Describer {
    /// What a footprint that overlaps each set is said to include.
    globals: Vec<(Globals, String)>,
    memories: Vec<(Memories, MemoryId)>,
}

impl Describer {
    pub fn new(module: &Module) -> Describer {
        let mutable = module.globals.iter().filter(|(_, global)| global.mutable);
        let mut sets: Vec<(Globals, GlobalId)> =
            mutable.map(|(id, _)| (Globals::of(module, id), id)).collect();
        let indistinct: Vec<_> = sets.iter().filter(|(set, _)| set.is_approximate()).collect();
        let mut summary = None;
        if indistinct.len() > MAX_INDISTINCT_GLOBALS {
            let &(set, _) = indistinct[0];
            let first = GlobalId::from_u32(Globals::REST);
            summary = Some((set, format!("any global that is imported or is {first} or later")));
            sets.retain(|(set, _)| !set.is_approximate());
        }
        let named = sets.into_iter().map(|(set, id)| (set, id.to_string()));
        let memories = module.memories.keys().map(|memory| (Memories::of(module, memory), memory)).collect();
        Describer { globals: named.chain(summary).collect(), memories }
    }

    fn memories_in(&self, set: Memories) -> impl Iterator<Item = MemoryId> {
        self.memories.iter().filter(move |&&(own, _)| set.includes(own)).map(|&(_, memory)| memory)
    }

    /// Each part of `footprint`.
    pub fn describe(&self, footprint: &Footprint) -> Vec<String> {
        let mut parts = vec![];
        let whole = footprint.whole_memories();
        if whole == Memories::ALL {
            parts.push("all memory".into());
        } else {
            parts.extend(self.memories_in(whole).map(|memory| format!("all of {memory}")));
        }
        for area in footprint.areas() {
            if area.memories == Memories::ALL {
                parts.push(area.to_string());
            } else {
                parts.extend(self.memories_in(area.memories).map(|memory| format!("{area} in {memory}")));
            }
        }
        for (set, words) in &self.globals {
            if footprint.globals.overlaps(*set) {
                parts.push(words.clone());
            }
        }
        if !footprint.fields.is_empty() {
            parts.push("fields of objects".to_string());
        }
        if footprint.other {
            parts.push("tables, segments or the memory's size".to_string());
        }
        parts
    }
}
