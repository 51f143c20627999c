//! Writing DWARF for new code: a line table, and an entry for each function and each inlined call.
//!
//! It is one unit, which claims to be C++ because debuggers then find `a::f` by the name `f` as well. It describes
//! only the routines that have a line, and no variables or types.

use std::ops::Range;

use gimli::write::{
    self, Address, AttributeValue, DwarfUnit, EndianVec, FileId, LineProgram, LineString, RangeList,
    UnitEntryId,
};
use gimli::{DwAt, Encoding, Format, LineEncoding, LittleEndian};
use rustc_hash::FxHashMap;

use super::Body;
use super::read_dwarf::Line;
use super::source::{Frames, Source};
use super::texts::Text;
use crate::ir::{Inlinings, Position};
use crate::support::demangle;

/// This is what LLVM writes for WebAssembly, and so what engines and browsers read.
const OF_MODULE: Encoding = Encoding { format: Format::Dwarf32, version: 4, address_size: 4 };
const UNIT_NAME: &str = "<wasm>";

/// The name and the contents of each section, for a module whose code section has its contents from `code_start` on.
pub fn dwarf_of_module(
    bodies: &[Body],
    code_start: u32,
    inlinings: &Inlinings,
    source: &Source,
) -> Vec<(&'static str, Vec<u8>)> {
    let code_len = bodies.last().map_or(0, |last| last.end - code_start);
    let mut writer = Writer::new(source, OF_MODULE, 0, code_len);
    for Body { steps, end } in bodies {
        let steps =
            steps.iter().map(|&(offset, position)| (offset - code_start, offset - code_start, position));
        writer.add_routine(&Routine::new(source, inlinings, steps, end - code_start));
    }
    writer.finish()
}

/// From `start` to the next step, the code stands for `frames`, of which the first is the innermost.
struct Step {
    start: u32,
    /// Where its inlined calls are said to start.
    calls_start: u32,
    frames: Frames,
}

/// What there is to say of a routine.
pub struct Routine {
    /// Empty unless one has a line.
    steps: Vec<Step>,
    end: u32,
}

impl Routine {
    /// `positions` has the `start`, the `calls_start` and the position of each of its steps.
    pub fn new(
        source: &Source,
        inlinings: &Inlinings,
        positions: impl Iterator<Item = (u32, u32, Position)>,
        end: u32,
    ) -> Routine {
        let mut steps: Vec<Step> = vec![];
        for (start, calls_start, position) in positions {
            let frames = source.frames(inlinings, position);
            if !frames.is_empty() {
                steps.pop_if(|last| last.start == start);
                steps.push(Step { start, calls_start, frames });
            }
        }
        let has_line = steps.iter().any(|step| step.frames.iter().any(|frame| frame.line.is_some()));
        Routine { steps: if has_line { steps } else { vec![] }, end }
    }
}

pub struct Writer<'a> {
    source: &'a Source,
    base: u64,
    dwarf: DwarfUnit,
    files: FxHashMap<Text, FileId>,
    no_file: FileId,
    /// The entry that names each function, for all of its copies.
    origins: FxHashMap<Text, UnitEntryId>,
    /// By the entry that each is in, and its name.
    namespaces: FxHashMap<(UnitEntryId, &'a str), UnitEntryId>,
}

/// A copy of `function` that was inlined into `caller` at `line`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct InlinedCall {
    caller: UnitEntryId,
    function: Text,
    line: Option<Line>,
}

impl<'a> Writer<'a> {
    pub fn new(source: &'a Source, encoding: Encoding, base: u64, code_len: u32) -> Writer<'a> {
        let mut dwarf = DwarfUnit::new(encoding);
        dwarf.unit.line_program =
            LineProgram::new(encoding, LineEncoding::default(), inline("."), None, inline(UNIT_NAME), None);
        // A sequence starts in file 1 unless it names another, but binutils takes file 0. So neither is a real one.
        let program = &mut dwarf.unit.line_program;
        let no_file = program.add_file(inline("<unknown>"), program.default_directory(), None);
        let root = dwarf.unit.root();
        let (files, origins, namespaces) = Default::default();
        let mut writer = Writer { source, base, dwarf, files, no_file, origins, namespaces };
        writer.set_text(root, gimli::DW_AT_producer, "wasmelt");
        writer.set_text(root, gimli::DW_AT_name, UNIT_NAME);
        writer.set_text(root, gimli::DW_AT_comp_dir, ".");
        writer.set(root, gimli::DW_AT_language, AttributeValue::Language(gimli::DW_LANG_C_plus_plus));
        writer.set_range(root, 0..code_len);
        writer
    }

    pub fn add_routine(&mut self, routine: &Routine) {
        if !routine.steps.is_empty() {
            self.add_lines(&routine.steps, routine.end);
            self.add_function(&routine.steps, routine.end);
        }
    }

    fn add_lines(&mut self, steps: &[Step], end: u32) {
        // Where the present sequence started, and its last line.
        let mut sequence: Option<(u32, Line)> = None;
        for Step { start, frames, .. } in steps {
            match (frames[0].line, sequence) {
                // Code with no line of its own stays with the line before, so that a debugger steps over it.
                (Some(Line { number: 0, .. }), _) | (None, None) => {}
                (Some(line), Some((_, previous))) if line == previous => {}
                (Some(line), Some((first, _))) => {
                    self.add_row(start - first, line);
                    sequence = Some((first, line));
                }
                (Some(line), None) => {
                    let address = self.address(*start);
                    self.dwarf.unit.line_program.begin_sequence(Some(address));
                    self.add_row(0, line);
                    sequence = Some((*start, line));
                }
                (None, Some((first, _))) => {
                    self.dwarf.unit.line_program.end_sequence((start - first).into());
                    sequence = None;
                }
            }
        }
        if let Some((first, _)) = sequence {
            self.dwarf.unit.line_program.end_sequence((end - first).into());
        }
    }

    fn add_row(&mut self, offset: u32, line: Line) {
        let file = self.file(line.file);
        let program = &mut self.dwarf.unit.line_program;
        let row = program.row();
        (row.address_offset, row.file, row.line) = (offset.into(), file, line.number.into());
        program.generate_row();
    }

    /// Adds the entry of a routine, and within it those of its inlined calls.
    fn add_function(&mut self, steps: &[Step], end: u32) {
        let outermost = steps[0].frames.last().expect("a step has a frame");
        let routine = self.add_copy(self.dwarf.unit.root(), gimli::DW_TAG_subprogram, outermost.function);
        self.set_range(routine, steps[0].start..end);

        let mut calls: Vec<(UnitEntryId, Vec<Range<u32>>)> = vec![];
        let mut indices = FxHashMap::default();
        let ends = steps.iter().skip(1).map(|next| next.calls_start).chain([end]);
        for (step, end) in steps.iter().zip(ends).filter(|&(step, end)| step.calls_start < end) {
            let mut caller = routine;
            for [inner, outer] in step.frames.array_windows().rev() {
                let call = InlinedCall { caller, function: inner.function, line: outer.line };
                let index = *indices.entry(call).or_insert_with(|| {
                    calls.push((self.add_inlined_call(call), vec![]));
                    calls.len() - 1
                });
                let (entry, ranges) = &mut calls[index];
                match ranges.last_mut() {
                    Some(last) if last.end == step.calls_start => last.end = end,
                    _ => ranges.push(step.calls_start..end),
                }
                caller = *entry;
            }
        }
        for (entry, ranges) in calls {
            self.set_ranges(entry, &ranges);
        }
    }

    fn add_inlined_call(&mut self, call: InlinedCall) -> UnitEntryId {
        let entry = self.add_copy(call.caller, gimli::DW_TAG_inlined_subroutine, call.function);
        // `gdb` ignores a call that lacks these attributes, so one from code without lines is at line 0.
        let (file, number) = match call.line {
            Some(line) => (self.file(line.file), line.number),
            None => (self.no_file, 0),
        };
        self.set(entry, gimli::DW_AT_call_file, AttributeValue::FileIndex(Some(file)));
        self.set(entry, gimli::DW_AT_call_line, AttributeValue::Udata(number.into()));
        entry
    }

    /// Adds an entry for some code of `function`.
    fn add_copy(&mut self, parent: UnitEntryId, tag: gimli::DwTag, function: Text) -> UnitEntryId {
        let origin = self.origin(function);
        let entry = self.dwarf.unit.add(parent, tag);
        self.set(entry, gimli::DW_AT_abstract_origin, AttributeValue::UnitRef(origin));
        entry
    }

    /// Tools show a function's linkage name, and search for it by its own name and those of its namespaces.
    fn origin(&mut self, function: Text) -> UnitEntryId {
        if let Some(&origin) = self.origins.get(&function) {
            return origin;
        }
        let whole = &self.source.texts[function];
        let mut path = demangle::path(whole);
        let name = path.pop().unwrap_or(whole);
        let mut parent = self.dwarf.unit.root();
        for namespace in path {
            parent = self.namespace(parent, namespace);
        }
        let origin = self.dwarf.unit.add(parent, gimli::DW_TAG_subprogram);
        self.set_text(origin, gimli::DW_AT_name, name);
        self.set_text(origin, gimli::DW_AT_linkage_name, whole);
        self.set(origin, gimli::DW_AT_inline, AttributeValue::Inline(gimli::DW_INL_inlined));
        self.origins.insert(function, origin);
        origin
    }

    fn namespace(&mut self, parent: UnitEntryId, name: &'a str) -> UnitEntryId {
        if let Some(&namespace) = self.namespaces.get(&(parent, name)) {
            return namespace;
        }
        let namespace = self.dwarf.unit.add(parent, gimli::DW_TAG_namespace);
        self.set_text(namespace, gimli::DW_AT_name, name);
        self.namespaces.insert((parent, name), namespace);
        namespace
    }

    fn file(&mut self, file: Text) -> FileId {
        let program = &mut self.dwarf.unit.line_program;
        *self.files.entry(file).or_insert_with(|| {
            let path = &self.source.texts[file];
            let (directory, name) = match path.rsplit_once('/') {
                None | Some(("", _)) => (program.default_directory(), path),
                Some((directory, name)) => (program.add_directory(inline(directory)), name),
            };
            program.add_file(inline(name), directory, None)
        })
    }

    fn set_range(&mut self, entry: UnitEntryId, code: Range<u32>) {
        self.set(entry, gimli::DW_AT_low_pc, AttributeValue::Address(self.address(code.start)));
        self.set(entry, gimli::DW_AT_high_pc, AttributeValue::Udata(code.len() as u64));
    }

    fn set_ranges(&mut self, entry: UnitEntryId, ranges: &[Range<u32>]) {
        if let [only] = ranges {
            return self.set_range(entry, only.clone());
        }
        // These count from the start of the unit, which is that of the code.
        let pair =
            |code: &Range<u32>| write::Range::OffsetPair { begin: code.start.into(), end: code.end.into() };
        let list = self.dwarf.unit.ranges.add(RangeList(ranges.iter().map(pair).collect()));
        self.set(entry, gimli::DW_AT_ranges, AttributeValue::RangeListRef(list));
    }

    fn set_text(&mut self, entry: UnitEntryId, attribute: DwAt, text: &str) {
        let text = self.dwarf.strings.add(text);
        self.set(entry, attribute, AttributeValue::StringRef(text));
    }

    fn set(&mut self, entry: UnitEntryId, attribute: DwAt, value: AttributeValue) {
        self.dwarf.unit.get_mut(entry).set(attribute, value);
    }

    fn address(&self, offset: u32) -> Address {
        Address::Constant(self.base + u64::from(offset))
    }

    pub fn finish(mut self) -> Vec<(&'static str, Vec<u8>)> {
        let mut written = vec![];
        let mut sections = write::Sections::new(EndianVec::new(LittleEndian));
        // Writing fails only if a section passes 4 GiB, and the program is of use without it.
        if !self.origins.is_empty() && self.dwarf.write(&mut sections).is_ok() {
            let Ok(()) = sections.for_each_mut(|id, section| {
                if !section.slice().is_empty() {
                    written.push((id.name(), section.take()));
                }
                Ok::<_, std::convert::Infallible>(())
            });
        }
        written
    }
}

/// A string that is in the line table itself.
fn inline(text: &str) -> LineString {
    LineString::String(text.into())
}
