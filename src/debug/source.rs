//! What a module says about each offset in its code: the function, and with DWARF the line and inlined calls.
//!
//! It is read from the module's bytes, since the passes remove the functions that they have inlined.

use rustc_hash::FxHashMap;
use wasmparser::{KnownCustom, Name, NameSectionReader, Parser, Payload, TypeRef};

use super::read_dwarf::{Dwarf, Line, Scope};
use super::texts::{Text, Texts};
use crate::ir::{FuncId, Inlinings, Position};

/// Once a position has this many frames, the rest are left out up to those of the outermost function.
const MAX_FRAMES: usize = 256;

#[derive(Default)]
pub struct Source {
    /// In the order of their bodies.
    functions: Vec<Function>,
    dwarf: Dwarf,
    pub(super) texts: Texts,
}

struct Function {
    start: u32,
    name: Text,
    /// Whether the name has a namespace or a signature. If not, DWARF's is at least as good: it is `main`
    /// where the name section has `__original_main`.
    is_qualified: bool,
}

/// A function of the source, and how far it has got.
#[derive(Clone, Copy)]
pub(super) struct Frame {
    pub function: Text,
    /// In the module.
    pub offset: u32,
    pub line: Option<Line>,
}

impl Source {
    /// Reads a valid binary module.
    pub fn read(module: &[u8]) -> Source {
        Source::of(Sections::find(module))
    }

    /// As `read`, as if the module had no DWARF.
    pub fn read_without_lines(module: &[u8]) -> Source {
        Source::of(Sections { dwarf: FxHashMap::default(), ..Sections::find(module) })
    }

    fn of(sections: Sections) -> Source {
        let mut texts = Texts::default();
        let mut functions = vec![];
        for (index, &start) in (sections.imported_functions..).zip(&sections.bodies) {
            let name = match sections.names.get(&index) {
                Some(name) => texts.function(name),
                None => texts.function(&FuncId::from_u32(index).to_string()),
            };
            let is_qualified = texts[name].contains("::") || texts[name].contains('(');
            functions.push(Function { start, name, is_qualified });
        }
        let dwarf = Dwarf::read(&sections.dwarf, sections.code, &mut texts);
        Source { functions, dwarf, texts }
    }

    pub fn has_lines(&self) -> bool {
        self.dwarf.has_lines()
    }

    /// The frames that `position` stands for, innermost first, whichever compiler inlined them.
    pub(super) fn frames(&self, inlinings: &Inlinings, position: Position) -> Vec<Frame> {
        let offsets = inlinings.offsets(position);
        let mut frames = vec![];
        for (index, &offset) in offsets.iter().enumerate() {
            if frames.len() < MAX_FRAMES || index == offsets.len() - 1 {
                self.add_frames(offset, &mut frames);
            }
        }
        frames
    }

    fn add_frames(&self, offset: u32, frames: &mut Vec<Frame>) {
        let passed = self.functions.partition_point(|function| function.start <= offset);
        let Some(function) = self.functions[..passed].last() else { return };
        let mut outermost = function.name;
        let mut line = self.dwarf.line_at(offset);
        let mut scope = self.dwarf.scope_at(offset);
        while let Some(id) = scope {
            let Scope { name, caller, call } = self.dwarf.scopes[id];
            if caller.is_some() {
                frames.extend(name.map(|function| Frame { function, offset, line }));
                line = call;
            } else if !function.is_qualified {
                outermost = name.unwrap_or(outermost);
            }
            scope = caller;
        }
        frames.push(Frame { function: outermost, offset, line });
    }
}

/// The parts of a module that matter here.
#[derive(Default)]
struct Sections<'a> {
    imported_functions: u32,
    /// The contents of the code section, and where each body starts.
    code: std::ops::Range<u32>,
    bodies: Vec<u32>,
    names: FxHashMap<u32, &'a str>,
    dwarf: FxHashMap<&'a str, &'a [u8]>,
}

impl<'a> Sections<'a> {
    fn find(module: &'a [u8]) -> Sections<'a> {
        let mut found = Sections::default();
        for payload in Parser::new(0).parse_all(module).map_while(Result::ok) {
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
