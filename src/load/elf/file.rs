//! The ELF container: segments for the kernel, and sections and symbols for debuggers and profilers.

use std::ops::Range;

use object::Endianness;
use object::elf::*;
use object::write::elf::{FileHeader, ProgramHeader, SectionHeader, SinglePhaseWriter as Writer, Sym};

use crate::runtime::arch::x64::SMALL_PAGE;

/// The unit in which the kernel maps a file.
pub const PAGE: u64 = SMALL_PAGE as u64;

/// What a segment allows besides reading.
#[derive(Clone, Copy)]
pub enum Access {
    ReadOnly,
    Write,
    Execute,
}

impl Access {
    fn flags(self) -> (ProgramFlags, SectionFlags) {
        match self {
            Access::ReadOnly => (PF_R, SHF_ALLOC),
            Access::Write => (PF_R | PF_W, SHF_ALLOC | SHF_WRITE),
            Access::Execute => (PF_R | PF_X, SHF_ALLOC | SHF_EXECINSTR),
        }
    }
}

/// Bytes that are loaded at the start of a page, and zeros after them that take no room in the file.
pub struct Segment {
    /// The name and the address of each section. Each ends where the next begins.
    sections: Vec<(&'static str, u64)>,
    access: Access,
    address: u64,
    bytes: Vec<u8>,
    zeros: u64,
}

impl Segment {
    pub fn new(name: &'static str, access: Access, address: u64, bytes: Vec<u8>) -> Segment {
        Segment { sections: vec![(name, address)], access, address, bytes, zeros: 0 }
    }

    pub fn address(&self) -> u64 {
        self.address
    }

    /// Gives another name to whatever is appended from now on, and returns its address.
    pub fn begin_section(&mut self, name: &'static str) -> u64 {
        let address = self.append(&[], size_of::<u64>() as u64);
        self.sections.push((name, address));
        address
    }

    /// The address of the first page after it.
    pub fn end(&self) -> u64 {
        (self.bytes_end() + self.zeros).next_multiple_of(PAGE)
    }

    pub fn zero_up_to(&mut self, address: u64) {
        self.zeros = address.saturating_sub(self.bytes_end());
    }

    /// Adds `bytes` at the next multiple of `align`, and returns their address.
    pub fn append(&mut self, bytes: &[u8], align: u64) -> u64 {
        let address = self.bytes_end().next_multiple_of(align);
        self.bytes.resize(self.offset(address), 0);
        self.bytes.extend_from_slice(bytes);
        address
    }

    pub fn word(&self, address: u64) -> u64 {
        u64::from_le_bytes(
            *self.bytes[self.offset(address)..].first_chunk().expect("a word is in one segment"),
        )
    }

    pub fn set_word(&mut self, address: u64, word: u64) {
        let offset = self.offset(address);
        self.bytes[offset..][..size_of::<u64>()].copy_from_slice(&word.to_le_bytes());
    }

    /// The name and the addresses of each section.
    fn sections(&self) -> impl Iterator<Item = (&'static str, Range<u64>)> {
        let ends = self.sections.iter().skip(1).map(|&(_, next)| next).chain([self.bytes_end()]);
        self.sections.iter().zip(ends).map(|(&(name, start), end)| (name, start..end))
    }

    fn offset(&self, address: u64) -> usize {
        (address - self.address) as usize
    }

    fn bytes_end(&self) -> u64 {
        self.address + self.bytes.len() as u64
    }
}

/// A function. Its name holds no NUL.
pub struct Symbol {
    pub name: String,
    pub address: u64,
    pub len: u64,
}

/// A static executable.
pub struct File {
    pub entry: u64,
    /// In the order of their addresses.
    pub segments: Vec<Segment>,
    pub symbols: Vec<Symbol>,
    /// The name and the contents of each section that is not loaded.
    pub debug_sections: Vec<(&'static str, Vec<u8>)>,
}

impl File {
    pub fn into_bytes(mut self) -> Vec<u8> {
        self.segments.retain(|segment| segment.end() > segment.address);
        let (mut bytes, mut headers) = (vec![], vec![]);
        let writer = Writer::new_single_phase(Endianness::Little, true, &mut bytes);
        self.write(writer, &mut headers).expect("the file is within ELF's limits");
        bytes[..headers.len()].copy_from_slice(&headers);
        bytes
    }

    /// Writes the file with a gap for its headers, and then the headers.
    fn write<'w>(&'w self, mut writer: Writer<'w>, headers: &mut Vec<u8>) -> object::write::Result<()> {
        let header =
            FileHeader { e_type: ET_EXEC, e_machine: EM_X86_64, e_entry: self.entry, ..Default::default() };
        writer.write_file_header(&header)?;
        writer.write_program_headers_placeholder(self.segments.len() as u32 + 1);

        let mut sections = vec![];
        let mut program_headers = vec![];
        for segment in &self.segments {
            program_headers.push(write_segment(&mut writer, segment, &mut sections));
        }
        start_at_file_header(&mut program_headers[0]);
        program_headers.push(NON_EXECUTABLE_STACK);
        let mut unloaded = vec![];
        for (name, bytes) in &self.debug_sections {
            unloaded.push(write_unloaded(&mut writer, name, bytes));
        }

        writer.write_null_symbol();
        for symbol in &self.symbols {
            write_symbol(&mut writer, symbol, &sections);
        }
        writer.write_strtab()?;
        writer.write_shstrtab()?;

        writer.write_null_section_header();
        for section in sections.iter().chain(&unloaded) {
            writer.write_section_header(section);
        }
        writer.write_strtab_section_header();
        writer.write_symtab_section_header(1 + self.symbols.len() as u32);
        writer.write_shstrtab_section_header();
        writer.write_headers_to(headers, &program_headers)
    }
}

const NON_EXECUTABLE_STACK: ProgramHeader = ProgramHeader {
    p_type: PT_GNU_STACK,
    p_flags: PF_R.with(PF_W),
    p_offset: 0,
    p_vaddr: 0,
    p_paddr: 0,
    p_filesz: 0,
    p_memsz: 0,
    p_align: 0,
};

/// Writes the bytes of `segment`, and describes it both as a segment and as sections.
fn write_segment(writer: &mut Writer, segment: &Segment, sections: &mut Vec<SectionHeader>) -> ProgramHeader {
    let offset = writer.write_align(PAGE);
    let len = segment.bytes.len() as u64;
    writer.write(&segment.bytes);

    let (p_flags, sh_flags) = segment.access.flags();
    for (name, Range { start, end }) in segment.sections() {
        if start < end {
            let bytes = section(writer, name, offset + (start - segment.address), end - start);
            sections.push(SectionHeader { sh_flags, sh_addr: start, ..bytes });
        }
    }
    if segment.zeros > 0 {
        let zeros = section(writer, ".bss", offset + len, segment.zeros);
        sections.push(SectionHeader { sh_type: SHT_NOBITS, sh_flags, sh_addr: segment.bytes_end(), ..zeros });
    }
    ProgramHeader {
        p_type: PT_LOAD,
        p_flags,
        p_offset: offset,
        p_vaddr: segment.address,
        p_paddr: segment.address,
        p_filesz: len,
        p_memsz: len + segment.zeros,
        p_align: PAGE,
    }
}

/// Extends a segment back to the start of the file. `perf` finds nothing to unwind by unless the first does so.
fn start_at_file_header(segment: &mut ProgramHeader) {
    let before = std::mem::take(&mut segment.p_offset);
    segment.p_vaddr -= before;
    segment.p_paddr -= before;
    segment.p_filesz += before;
    segment.p_memsz += before;
}

/// Writes a section that is in no segment.
fn write_unloaded(writer: &mut Writer, name: &'static str, bytes: &[u8]) -> SectionHeader {
    let offset = writer.write_align(1);
    writer.write(bytes);
    section(writer, name, offset, bytes.len() as u64)
}

fn section(writer: &mut Writer, name: &'static str, sh_offset: u64, sh_size: u64) -> SectionHeader {
    let name = writer.add_section_name(name.as_bytes());
    let sh_name = writer.section_name_offset(Some(name));
    SectionHeader {
        sh_name,
        sh_type: SHT_PROGBITS,
        sh_offset,
        sh_size,
        sh_addralign: 1,
        ..Default::default()
    }
}

/// Symbols are local, since two functions may have one name.
fn write_symbol<'w>(writer: &mut Writer<'w>, symbol: &'w Symbol, sections: &[SectionHeader]) {
    let name = writer.add_string(symbol.name.as_bytes());
    writer.write_symbol(&Sym {
        // Sections are numbered from 1.
        section: Some(sections.partition_point(|section| section.sh_addr <= symbol.address) as u32),
        st_name: writer.string_offset(Some(name)),
        st_info: STT_FUNC | STB_LOCAL,
        st_other: SymbolOther::default(),
        st_shndx: SHN_UNDEF,
        st_value: symbol.address,
        st_size: symbol.len,
    });
}
