//! The runtime as `build.rs` built it, copied into an object file with all that it defines made local.
//!
//! It is part of this program, so a surprise in it is a bug here and not an error to report.

use object::read::elf::{ElfFile64, ElfSymbol64};
use object::write::SymbolId;
use object::{
    LittleEndian, Object, ObjectSection, ObjectSymbol, RelocationTarget, SectionIndex, SymbolKind,
    SymbolScope,
};
use rustc_hash::FxHashMap;

use super::file::{File, Place, Section};
use crate::runtime::abi::Helper;

static BUILT: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/object.o"));

/// Where each section goes, by how its name starts. The first match counts, and any other section is left out.
const DESTINATIONS: [(&str, Section); 6] = [
    (".text", Section::Text),
    (".rodata", Section::ReadOnly),
    (".data.rel.ro", Section::Relocated),
    (".data", Section::Data),
    (".bss", Section::Data),
    (".eh_frame", Section::Frames),
];

pub struct Runtime {
    /// The two records that it leaves to us.
    pub object: SymbolId,
    pub loader: SymbolId,
    /// The place and the size of each of its symbols.
    definitions: FxHashMap<&'static str, (Place, u64)>,
    /// What the relocation at each place leads to, if that is in the runtime.
    targets: FxHashMap<Place, Place>,
}

impl Runtime {
    pub fn copy_into(file: &mut File) -> Runtime {
        let built = ElfFile64::<LittleEndian>::parse(BUILT).expect("the runtime is an ELF file");
        let sections = copy_sections(&built, file);
        let place_of = |symbol: &ElfSymbol64<LittleEndian>| {
            Some(sections.get(&symbol.section_index()?)?.plus(symbol.address() as i64))
        };
        let [object, loader] = ["OBJECT", "LOADER"]
            .map(|name| file.add_symbol(name, SymbolKind::Data, SymbolScope::Compilation));
        let mut runtime =
            Runtime { object, loader, definitions: Default::default(), targets: Default::default() };

        // For each of its symbols one of ours, and how far past that it is.
        let mut symbols = FxHashMap::default();
        for symbol in built.symbols() {
            let name = symbol.name().expect("Rust's symbols are UTF-8");
            let copy = match place_of(&symbol) {
                Some(place) if symbol.kind() == SymbolKind::Section => {
                    (file.section_symbol(place.section), place.offset)
                }
                Some(place) => {
                    let kind =
                        if place.section == Section::Text { SymbolKind::Text } else { SymbolKind::Data };
                    let path = format!("{:#}", rustc_demangle::demangle(name));
                    let copy = file.add_symbol(
                        &path.replace("object::runtime", "wasmelt"),
                        kind,
                        SymbolScope::Compilation,
                    );
                    file.define(copy, place, symbol.size());
                    runtime.definitions.insert(name, (place, symbol.size()));
                    (copy, 0)
                }
                None if name == "OBJECT" => (object, 0),
                None if name == "LOADER" => (loader, 0),
                None if symbol.is_undefined() => {
                    (file.add_symbol(name, SymbolKind::Unknown, SymbolScope::Dynamic), 0)
                }
                None => continue,
            };
            symbols.insert(symbol.index(), copy);
        }

        for section in built.sections() {
            let Some(start) = sections.get(&section.index()) else { continue };
            for (offset, relocation) in section.relocations() {
                let RelocationTarget::Symbol(index) = relocation.target() else {
                    unreachable!("each has a symbol")
                };
                let (at, (symbol, distance)) = (start.plus(offset as i64), symbols[&index]);
                file.relocate(at, symbol, distance + relocation.addend(), relocation.flags());
                if let Some(place) = place_of(&built.symbol_by_index(index).expect("the index is its own")) {
                    runtime.targets.insert(at, place.plus(relocation.addend()));
                }
            }
        }
        runtime
    }

    /// The place and the size of `wasmelt_NAME`.
    pub fn function(&self, name: &str) -> (Place, u64) {
        self.definitions[&*format!("wasmelt_{name}")]
    }

    pub fn helper(&self, helper: Helper) -> Place {
        let (table, _) = self.definitions["HELPERS"];
        self.targets[&table.field(helper as usize * size_of::<u64>())]
    }
}

/// Returns where each section has gone.
fn copy_sections(built: &ElfFile64<LittleEndian>, file: &mut File) -> FxHashMap<SectionIndex, Place> {
    let mut places = FxHashMap::default();
    for section in built.sections() {
        let name = section.name().expect("Rust's sections have names in UTF-8");
        if let Some(&(_, destination)) = DESTINATIONS.iter().find(|(start, _)| name.starts_with(start)) {
            // A section of zeros has no data.
            let mut bytes = section.data().expect("the runtime is complete").to_vec();
            bytes.resize(section.size() as usize, 0);
            places.insert(section.index(), file.append(destination, &bytes, section.align().max(1)));
        }
    }
    places
}
