//! An object file that is being written, in the few terms that ours needs.

use anyhow::Result;
use object::elf::{R_X86_64_64, R_X86_64_PC32};
use object::write::{Object, Relocation, SectionId, Symbol, SymbolId, SymbolSection};
use object::{
    Architecture, BinaryFormat, Endianness, RelocationFlags, SectionKind, SymbolFlags, SymbolKind,
    SymbolScope,
};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Section {
    Text,
    ReadOnly,
    /// It is read-only once the dynamic loader has set its pointers.
    Relocated,
    Data,
    Frames,
}

/// In the order of the discriminants.
const SECTIONS: [(&str, SectionKind); 5] = [
    (".text", SectionKind::Text),
    (".rodata", SectionKind::ReadOnlyData),
    (".data.rel.ro", SectionKind::ReadOnlyDataWithRel),
    (".data", SectionKind::Data),
    (".eh_frame", SectionKind::ReadOnlyData),
];

/// An address, which need not lie within its section.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Place {
    pub section: Section,
    pub offset: i64,
}

impl Place {
    pub fn plus(self, bytes: impl Into<i64>) -> Place {
        Place { offset: self.offset + bytes.into(), ..self }
    }

    pub fn field(self, offset: usize) -> Place {
        self.plus(offset as i64)
    }
}

pub struct File {
    object: Object<'static>,
    sections: [SectionId; SECTIONS.len()],
}

impl File {
    pub fn new() -> File {
        let mut object = Object::new(BinaryFormat::Elf, Architecture::X86_64, Endianness::Little);
        let sections = SECTIONS.map(|(name, kind)| object.add_section(vec![], name.into(), kind));
        // Without it, a linker makes the program's stack executable.
        object.add_section(vec![], ".note.GNU-stack".into(), SectionKind::Other);
        File { object, sections }
    }

    pub fn into_bytes(self) -> Result<Vec<u8>> {
        Ok(self.object.write()?)
    }

    pub fn append(&mut self, section: Section, bytes: &[u8], alignment: u64) -> Place {
        let offset = self.object.append_section_data(self.id(section), bytes, alignment);
        Place { section, offset: offset as i64 }
    }

    /// Adds room for a record of words.
    pub fn append_zeros(&mut self, section: Section, len: usize) -> Place {
        self.append(section, &vec![0; len], size_of::<u64>() as u64)
    }

    pub fn set_word(&mut self, at: Place, word: u64) {
        let bytes = self.object.section_mut(self.id(at.section)).data_mut();
        bytes[at.offset as usize..][..size_of::<u64>()].copy_from_slice(&word.to_le_bytes());
    }

    pub fn set_pointer(&mut self, at: Place, target: Place) {
        let symbol = self.section_symbol(target.section);
        self.relocate(at, symbol, target.offset, RelocationFlags::Elf { r_type: R_X86_64_64 });
    }

    /// Has the four bytes `at` hold the distance from there to `target`.
    pub fn set_displacement(&mut self, at: Place, target: Place) {
        let symbol = self.section_symbol(target.section);
        self.relocate(at, symbol, target.offset, RelocationFlags::Elf { r_type: R_X86_64_PC32 });
    }

    /// Has the word `at` point at a function of another file, or be null if the program has none of this name.
    pub fn set_weak_pointer(&mut self, at: Place, name: &str) {
        let symbol = self.add_symbol(name, SymbolKind::Unknown, SymbolScope::Dynamic);
        self.object.symbol_mut(symbol).weak = true;
        self.relocate(at, symbol, 0, RelocationFlags::Elf { r_type: R_X86_64_64 });
    }

    pub fn relocate(&mut self, at: Place, symbol: SymbolId, addend: i64, flags: RelocationFlags) {
        let relocation = Relocation { offset: at.offset as u64, symbol, addend, flags };
        self.object
            .add_relocation(self.id(at.section), relocation)
            .expect("ELF's own kinds need no translation");
    }

    pub fn section_symbol(&mut self, section: Section) -> SymbolId {
        self.object.section_symbol(self.id(section))
    }

    /// A symbol that is undefined until [`File::define`] gives it a place.
    pub fn add_symbol(&mut self, name: &str, kind: SymbolKind, scope: SymbolScope) -> SymbolId {
        self.object.add_symbol(Symbol {
            name: name.into(),
            value: 0,
            size: 0,
            kind,
            scope,
            weak: false,
            section: SymbolSection::Undefined,
            flags: SymbolFlags::None,
        })
    }

    pub fn define(&mut self, symbol: SymbolId, place: Place, len: u64) {
        self.object.set_symbol_data(symbol, self.id(place.section), place.offset as u64, len);
    }

    pub fn add_local_function(&mut self, name: &str, place: Place, len: u64) {
        let symbol = self.add_symbol(name, SymbolKind::Text, SymbolScope::Compilation);
        self.define(symbol, place, len);
    }

    pub fn add_global_function(&mut self, name: &str, place: Place, len: u64) {
        let symbol = self.add_symbol(name, SymbolKind::Text, SymbolScope::Dynamic);
        self.define(symbol, place, len);
    }

    fn id(&self, section: Section) -> SectionId {
        self.sections[section as usize]
    }
}
