//! What a module says about each offset in its code: the function, and with DWARF the line and inlined calls.
//!
//! It is read from the module's bytes, since the passes remove the functions that they have inlined.

use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wasmparser::{KnownCustom, Name, NameSectionReader, Parser, Payload, TypeRef};

use super::read_dwarf::{Dwarf, Line, Scope};
use super::texts::{Text, Texts};
use crate::component::{Linked, Origins};
use crate::ir::{FuncId, Inlinings, Position};
use crate::support::demangle::QUALIFIER;

/// Once a position has this many frames, the rest are left out up to those of the outermost function.
const MAX_FRAMES: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lines {
    FromDwarf,
    Ignored,
}

#[derive(Default)]
pub struct Source {
    /// In the order of their bodies.
    functions: Vec<Function>,
    /// For a component, whose positions are offsets in the linked module.
    origins: Option<Origins>,
    /// That of each core module that has any, with the offsets of its code in the input.
    dwarfs: Vec<(Range<u32>, Dwarf)>,
    pub(super) texts: Texts,
}

struct Function {
    start: u32,
    module: Option<Text>,
    name: Text,
    /// Whether the name has a namespace or a signature. If not, DWARF's is at least as good: it is `main`
    /// where the name section has `__original_main`.
    is_qualified: bool,
}

/// A function of the source, and how far it has got.
#[derive(Clone, Copy)]
pub(super) struct Frame {
    /// Which of a component's modules it is in.
    pub module: Option<Text>,
    pub function: Text,
    /// In the input.
    pub offset: u32,
    pub line: Option<Line>,
}

/// The innermost comes first.
pub(super) type Frames = SmallVec<[Frame; 1]>;

impl Source {
    /// Reads a valid binary module, with its DWARF.
    pub fn read(module: &[u8]) -> Source {
        Source::of_module(module, Lines::FromDwarf)
    }

    pub fn of_module(module: &[u8], lines: Lines) -> Source {
        let sections = Sections::find(module, 0);
        let mut source = Source::default();
        source.add_functions(&sections);
        if lines == Lines::FromDwarf {
            source.add_dwarf(&sections);
        }
        source
    }

    pub fn of_component(component: &[u8], linked: &Linked, lines: Lines) -> Source {
        let mut source = Source { origins: Some(linked.origins.clone()), ..Source::default() };
        source.add_functions(&Sections::find(&linked.module, 0));
        if lines == Lines::FromDwarf {
            for range in &linked.module_ranges {
                source.add_dwarf(&Sections::find(&component[range.clone()], range.start as u64));
            }
            source.dwarfs.sort_by_key(|(code, _)| code.start);
        }
        source
    }

    fn add_functions(&mut self, sections: &Sections) {
        for (index, &start) in (sections.imported_functions..).zip(&sections.bodies) {
            let (module, name) = match sections.names.get(&index) {
                Some(whole)
                    if self.origins.is_some()
                        && let Some((module, name)) = whole.split_once(QUALIFIER) =>
                {
                    (Some(self.texts.file(module)), self.texts.function(name))
                }
                Some(name) => (None, self.texts.function(name)),
                None => (None, self.texts.function(&FuncId::from_u32(index).to_string())),
            };
            let is_qualified = self.texts[name].contains("::") || self.texts[name].contains('(');
            self.functions.push(Function { start, module, name, is_qualified });
        }
    }

    fn add_dwarf(&mut self, sections: &Sections) {
        if !sections.dwarf.is_empty() {
            let dwarf = Dwarf::read(&sections.dwarf, sections.code.clone(), &mut self.texts);
            self.dwarfs.push((sections.code.clone(), dwarf));
        }
    }

    pub fn has_lines(&self) -> bool {
        self.dwarfs.iter().any(|(_, dwarf)| dwarf.has_lines())
    }

    /// The frames that `position` stands for, innermost first, whichever compiler inlined them.
    pub(super) fn frames(&self, inlinings: &Inlinings, position: Position) -> Frames {
        let offsets = inlinings.offsets(position);
        let mut frames = Frames::new();
        for (index, &offset) in offsets.iter().enumerate() {
            if frames.len() < MAX_FRAMES || index == offsets.len() - 1 {
                self.add_frames(offset, &mut frames);
            }
        }
        frames
    }

    fn add_frames(&self, offset: u32, frames: &mut Frames) {
        let passed = self.functions.partition_point(|function| function.start <= offset);
        let Some(function) = self.functions[..passed].last() else { return };
        let offset = self.origins.as_ref().map_or(offset, |origins| origins.input_offset(offset));
        let mut outermost = Frame { module: function.module, function: function.name, offset, line: None };
        if let Some(dwarf) = self.dwarf_at(offset) {
            outermost.line = dwarf.line_at(offset);
            let mut scope = dwarf.scope_at(offset);
            while let Some(id) = scope {
                let Scope { name, caller, call } = dwarf.scopes[id];
                if caller.is_some() {
                    frames.extend(name.map(|function| Frame { function, ..outermost }));
                    outermost.line = call;
                } else if !function.is_qualified {
                    outermost.function = name.unwrap_or(function.name);
                }
                scope = caller;
            }
        }
        frames.push(outermost);
    }

    fn dwarf_at(&self, offset: u32) -> Option<&Dwarf> {
        let passed = self.dwarfs.partition_point(|(code, _)| code.start <= offset);
        let (code, dwarf) = self.dwarfs[..passed].last()?;
        if code.contains(&offset) { Some(dwarf) } else { None }
    }
}

/// The parts of a module that matter here.
#[derive(Default)]
struct Sections<'a> {
    imported_functions: u32,
    /// The contents of the code section, and where each body starts.
    code: Range<u32>,
    bodies: Vec<u32>,
    names: FxHashMap<u32, &'a str>,
    dwarf: FxHashMap<&'a str, &'a [u8]>,
}

impl<'a> Sections<'a> {
    /// `module` lies at `offset` in the input.
    fn find(module: &'a [u8], offset: u64) -> Sections<'a> {
        let mut found = Sections::default();
        for payload in Parser::new(offset).parse_all(module).map_while(Result::ok) {
            match payload {
                Payload::ImportSection(imports) => {
                    for import in imports.into_imports().map_while(Result::ok) {
                        found.imported_functions += u32::from(matches!(import.ty, TypeRef::Func(_)));
                    }
                }
                Payload::CodeSectionStart { unchecked_range: range, .. } => {
                    found.code = range.start as u32..range.end as u32
                }
                Payload::CodeSectionEntry(body) => found.bodies.push(body.range().start as u32),
                Payload::CustomSection(section) if section.name().starts_with(".debug_") => {
                    found.dwarf.insert(section.name(), section.data());
                }
                Payload::CustomSection(section) if let KnownCustom::Name(names) = section.as_known() => {
                    found.names = function_names(names);
                }
                _ => {}
            }
        }
        found
    }
}

fn function_names(section: NameSectionReader<'_>) -> FxHashMap<u32, &str> {
    let mut found = FxHashMap::default();
    for subsection in section.map_while(Result::ok) {
        if let Name::Function(names) = subsection {
            found.extend(names.into_iter().map_while(Result::ok).map(|naming| (naming.index, naming.name)));
        }
    }
    found
}
