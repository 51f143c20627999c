//! Reading a module's DWARF: the line and the inlined calls at each offset.
//!
//! A custom section cannot make a module invalid, so damage only ends the part of a unit that it is in. This
//! uses gimli and not addr2line, which recurses on the depth of its input and has no bound on its work.

use std::ops::Range;
use std::path::PathBuf;

use cranelift_entity::{PrimaryMap, entity_impl};
use gimli::{AttributeValue, DebugInfoOffset, Reader as _, Result, UnitOffset};
use rustc_hash::FxHashMap;

use super::metered::{Budget, Metered};
use super::texts::{Text, Texts};
use crate::support::demangle::is_mangled;

/// How many bytes may be read for each that the sections have. Compilers' output needs two or three.
const BUDGET_PER_BYTE: usize = 16;
/// Code that is inlined more deeply than this counts as part of its caller.
const MAX_INLINING: usize = 128;
/// The most references that are followed to find a function's name. Compilers need two.
const MAX_NAME_REFERENCES: usize = 8;

type Unit<'a> = gimli::UnitRef<'a, Metered<'a>>;
type Value<'a> = AttributeValue<Metered<'a>>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Line {
    pub file: Text,
    /// Zero for code that the compiler could not give to any one line.
    pub number: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ScopeId(u32);
entity_impl!(ScopeId);

/// A function of the source, or an inlined copy of one.
#[derive(Clone, Copy)]
pub struct Scope {
    pub name: Option<Text>,
    /// What it was inlined into, and where.
    pub caller: Option<ScopeId>,
    pub call: Option<Line>,
}

/// Each value holds from its offset in the module to the next.
type Steps<T> = Vec<(u32, Option<T>)>;

fn step_at<T: Copy>(steps: &Steps<T>, offset: u32) -> Option<T> {
    steps[..steps.partition_point(|&(start, _)| start <= offset)].last()?.1
}

#[derive(Default)]
pub struct Dwarf {
    lines: Steps<Line>,
    innermost: Steps<ScopeId>,
    pub scopes: PrimaryMap<ScopeId, Scope>,
}

impl Dwarf {
    /// Reads the custom `sections`, whose addresses count from the start of `code`.
    pub fn read(sections: &FxHashMap<&str, &[u8]>, code: Range<u32>, texts: &mut Texts) -> Dwarf {
        let budget = Budget::new(sections.values().map(|bytes| bytes.len() * BUDGET_PER_BYTE).sum());
        let Ok(file) = gimli::Dwarf::load(|id| {
            let bytes = sections.get(id.name()).copied().unwrap_or_default();
            Ok::<_, std::convert::Infallible>(Metered::new(bytes, &budget))
        });
        let mut units = vec![];
        let mut headers = file.units();
        while let Ok(Some(header)) = headers.next() {
            units.extend(file.unit(header));
        }
        let units: Vec<_> = units.iter().map(|unit| unit.unit_ref(&file)).collect();

        let mut reader = Reader {
            units: &units,
            budget: &budget,
            code,
            texts,
            dwarf: Dwarf::default(),
            extents: vec![],
            files: FxHashMap::default(),
            names_of_entries: FxHashMap::default(),
            names_of_symbols: FxHashMap::default(),
        };
        for &unit in &units {
            reader.files = FxHashMap::default();
            _ = reader.lines(unit);
            _ = reader.scopes(unit);
        }
        let Reader { mut dwarf, extents, .. } = reader;
        // Where one sequence ends and another starts, the start must come last.
        dwarf.lines.sort_by_key(|&(offset, line)| (offset, line.is_some()));
        dwarf.innermost = innermost(extents);
        dwarf
    }

    pub fn has_lines(&self) -> bool {
        !self.lines.is_empty()
    }

    pub fn line_at(&self, offset: u32) -> Option<Line> {
        step_at(&self.lines, offset)
    }

    /// The innermost scope.
    pub fn scope_at(&self, offset: u32) -> Option<ScopeId> {
        step_at(&self.innermost, offset)
    }
}

/// Some of the code of a scope.
struct Extent {
    offsets: Range<u32>,
    scope: ScopeId,
}

/// Flattens extents that lie within each other.
///
/// `a` at 0..9 and `b` at 3..5 => `a` from 0, `b` from 3, `a` from 5, nothing from 9
fn innermost(mut extents: Vec<Extent>) -> Steps<ScopeId> {
    // A scope is read before those inside it, and the sort is stable.
    extents.sort_by_key(|extent| extent.offsets.start);
    let mut steps = vec![];
    let mut open: Vec<&Extent> = vec![];
    let mut reached = 0;
    for next in extents.iter().map(Some).chain([None]) {
        let start = next.map_or(u32::MAX, |extent| extent.offsets.start);
        while let Some(ended) = open.pop_if(|extent| extent.offsets.end <= start) {
            reached = ended.offsets.end.max(reached);
            steps.push((reached, open.last().map(|outer| outer.scope)));
        }
        if let Some(extent) = next {
            steps.push((start, Some(extent.scope)));
            open.push(extent);
        }
    }
    steps
}

/// What matters in the entry of a function or of an inlined call.
#[derive(Default)]
struct Attributes<'a> {
    name: Option<Value<'a>>,
    linkage_name: Option<Value<'a>>,
    /// The entry that says more about the same function.
    origin: Option<DebugInfoOffset>,
    low_pc: Option<Value<'a>>,
    high_pc: Option<Value<'a>>,
    ranges: Option<Value<'a>>,
    call_file: Option<u64>,
    call_line: Option<u64>,
}

struct Reader<'a> {
    /// In the order of their offsets.
    units: &'a [Unit<'a>],
    budget: &'a Budget,
    code: Range<u32>,
    texts: &'a mut Texts,
    dwarf: Dwarf,
    extents: Vec<Extent>,
    /// The files of the present unit, by their numbers.
    files: FxHashMap<u64, Option<Text>>,
    names_of_entries: FxHashMap<DebugInfoOffset, Option<Text>>,
    names_of_symbols: FxHashMap<&'a [u8], Text>,
}

impl<'a> Reader<'a> {
    /// The offset in the module of an address. Linkers move the code that they drop to zero or past the end.
    fn offset(&self, address: u64) -> Option<u32> {
        if (1..=self.code.len() as u64).contains(&address) {
            Some(self.code.start + address as u32)
        } else {
            None
        }
    }

    fn lines(&mut self, unit: Unit<'a>) -> Result<()> {
        let Some(program) = unit.line_program.clone() else { return Ok(()) };
        let mut rows = program.rows();
        let mut sequence: Steps<Line> = vec![];
        let mut is_dropped = false;
        while let Some((_, &row)) = rows.next_row()? {
            match self.offset(row.address()) {
                Some(offset) if !is_dropped => {
                    let number = row.line().map_or(0, u64::from);
                    let line =
                        if row.end_sequence() { None } else { self.line(unit, row.file_index(), number) };
                    sequence.pop_if(|(start, _)| *start == offset);
                    sequence.push((offset, line));
                }
                _ => is_dropped = true,
            }
            if row.end_sequence() {
                if !is_dropped {
                    self.dwarf.lines.append(&mut sequence);
                }
                sequence.clear();
                is_dropped = false;
            }
        }
        Ok(())
    }

    fn line(&mut self, unit: Unit<'a>, file: u64, number: u64) -> Option<Line> {
        let intern = || Some(self.texts.file(&path(unit, file)?.to_string_lossy()));
        Some(Line {
            file: (*self.files.entry(file).or_insert_with(intern))?,
            number: number.try_into().ok()?,
        })
    }

    fn scopes(&mut self, unit: Unit<'a>) -> Result<()> {
        // The functions and inlined calls around an entry, with their depths. One with no code has no scope.
        let mut around: Vec<(isize, Option<ScopeId>)> = vec![];
        let mut entries = unit.entries_raw(None)?;
        while !entries.is_empty() {
            let depth = entries.next_depth();
            let Some(abbreviation) = entries.read_abbreviation()? else { continue };
            around.truncate(around.partition_point(|&(outer, _)| outer < depth));
            let caller = match (abbreviation.tag(), around.last()) {
                (gimli::DW_TAG_subprogram, _) => None,
                (gimli::DW_TAG_inlined_subroutine, Some(&(_, Some(caller))))
                    if around.len() <= MAX_INLINING =>
                {
                    Some(caller)
                }
                _ => {
                    // An attribute may take no bytes.
                    self.budget.spend(abbreviation.attributes().len())?;
                    entries.skip_attributes(abbreviation.attributes())?;
                    continue;
                }
            };
            let attributes = self.attributes(unit, &mut entries, abbreviation)?;
            around.push((depth, self.add_scope(unit, attributes, caller)));
        }
        Ok(())
    }

    fn add_scope(
        &mut self,
        unit: Unit<'a>,
        attributes: Attributes<'a>,
        caller: Option<ScopeId>,
    ) -> Option<ScopeId> {
        let scope = self.dwarf.scopes.next_key();
        let extents_before = self.extents.len();
        for range in ranges(unit, &attributes).ok()? {
            if let (Some(start), Some(end)) = (self.offset(range.begin), self.offset(range.end))
                && start < end
            {
                self.extents.push(Extent { offsets: start..end, scope });
            }
        }
        if self.extents.len() == extents_before {
            return None;
        }
        let call = match attributes.call_file {
            Some(file) => self.line(unit, file, attributes.call_line.unwrap_or(0)),
            None => None,
        };
        let name = self.name(unit, attributes);
        Some(self.dwarf.scopes.push(Scope { name, caller, call }))
    }

    fn attributes(
        &self,
        unit: Unit<'a>,
        entries: &mut gimli::EntriesRaw<Metered<'a>>,
        abbreviation: &gimli::Abbreviation,
    ) -> Result<Attributes<'a>> {
        self.budget.spend(abbreviation.attributes().len())?;
        let mut found = Attributes::default();
        for &specification in abbreviation.attributes() {
            let attribute = entries.read_attribute(specification)?;
            match (attribute.name(), attribute.value()) {
                (gimli::DW_AT_name, value) => found.name = Some(value),
                (gimli::DW_AT_linkage_name | gimli::DW_AT_MIPS_linkage_name, value) => {
                    found.linkage_name = Some(value);
                }
                (gimli::DW_AT_abstract_origin | gimli::DW_AT_specification, value) => {
                    found.origin = reference(unit, value);
                }
                (gimli::DW_AT_low_pc, value) => found.low_pc = Some(value),
                (gimli::DW_AT_high_pc, value) => found.high_pc = Some(value),
                (gimli::DW_AT_ranges, value) => found.ranges = Some(value),
                (gimli::DW_AT_call_file, AttributeValue::FileIndex(file)) => found.call_file = Some(file),
                (gimli::DW_AT_call_line, value) => found.call_line = value.udata_value(),
                _ => {}
            }
        }
        Ok(found)
    }

    fn name(&mut self, unit: Unit<'a>, attributes: Attributes<'a>) -> Option<Text> {
        let Attributes { name: None, linkage_name: None, origin: Some(origin), .. } = attributes else {
            return self.find_name(unit, attributes);
        };
        // All inlined copies of a function have one origin.
        if let Some(&name) = self.names_of_entries.get(&origin) {
            return name;
        }
        let name = self.find_name(unit, attributes);
        self.names_of_entries.insert(origin, name);
        name
    }

    /// The mangled name if the entry or an origin of it has one, since that tells the namespaces too.
    fn find_name(&mut self, mut unit: Unit<'a>, mut attributes: Attributes<'a>) -> Option<Text> {
        let string = |unit: Unit<'a>, value: Option<Value<'a>>| unit.attr_string(value?).ok()?.bytes().ok();
        let mut best = None;
        for _ in 0..MAX_NAME_REFERENCES {
            if let Some(symbol) = string(unit, attributes.linkage_name)
                && is_mangled(symbol)
            {
                best = Some(symbol);
                break;
            }
            best = best.or_else(|| string(unit, attributes.name));
            let Some(origin) = attributes.origin.and_then(|origin| self.entry_at(origin)) else { break };
            (unit, attributes) = origin;
        }
        let symbol = best?;
        let intern = || self.texts.function(&String::from_utf8_lossy(symbol));
        Some(*self.names_of_symbols.entry(symbol).or_insert_with(intern))
    }

    fn entry_at(&self, offset: DebugInfoOffset) -> Option<(Unit<'a>, Attributes<'a>)> {
        let passed = self.units.partition_point(|unit| unit.header.debug_info_offset() <= Some(offset));
        let unit = *self.units[..passed].last()?;
        let mut entries = unit.unit.entries_raw(Some(offset.to_unit_offset(&unit.header)?)).ok()?;
        let abbreviation = entries.read_abbreviation().ok()??;
        Some((unit, self.attributes(unit, &mut entries, abbreviation).ok()?))
    }
}

fn reference(unit: Unit, value: Value) -> Option<DebugInfoOffset> {
    match value {
        AttributeValue::DebugInfoRef(offset) => Some(offset),
        AttributeValue::UnitRef(UnitOffset(offset)) => {
            Some(DebugInfoOffset(unit.header.debug_info_offset()?.0.checked_add(offset)?))
        }
        _ => None,
    }
}

/// The addresses of an entry's code.
fn ranges<'a>(unit: Unit<'a>, attributes: &Attributes<'a>) -> Result<Vec<gimli::Range>> {
    let mut ranges = vec![];
    if let Some(value) = attributes.ranges
        && let Some(mut list) = unit.attr_ranges(value)?
    {
        while let Some(range) = list.next()? {
            ranges.push(range);
        }
    } else if let (Some(low), Some(high)) = (attributes.low_pc, attributes.high_pc)
        && let Some(begin) = unit.attr_address(low)?
    {
        let end = match high {
            AttributeValue::Udata(len) => begin.checked_add(len),
            address => unit.attr_address(address)?,
        };
        ranges.extend(end.map(|end| gimli::Range { begin, end }));
    }
    Ok(ranges)
}

/// The path of the unit's file with this number.
fn path(unit: Unit, number: u64) -> Option<PathBuf> {
    let header = unit.line_program.as_ref()?.header();
    let file = header.file(number)?;
    let mut parts = Vec::from_iter(unit.comp_dir);
    // The first directory is the unit's own.
    if file.directory_index() != 0 {
        parts.push(unit.attr_string(file.directory(header)?).ok()?);
    }
    parts.push(unit.attr_string(file.path_name()).ok()?);

    let mut path = PathBuf::new();
    for part in parts {
        let part = part.to_string_lossy().ok()?;
        // These are absolute too: `C:\src`, and `wasisdk://v30/src`.
        if part.split_once(['/', '\\']).is_some_and(|(first, _)| first.ends_with(':')) {
            path.clear();
        }
        path.push(&*part);
    }
    // This drops each `.` but a leading one.
    Some(path.components().collect())
}
