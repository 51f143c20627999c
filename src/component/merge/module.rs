//! A valid core module, taken apart into its definitions.

use std::collections::BTreeSet;
use std::convert::Infallible;

use anyhow::Result;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use wasm_encoder::reencode::{self, Reencode};
use wasmparser::{self as wp, Operator, Payload};

#[derive(Default)]
pub struct CoreModule<'a> {
    /// What the names of its functions start with.
    pub name: String,
    /// Its size in bytes.
    pub len: u64,
    pub types: Vec<wp::RecGroup>,
    pub imports: Vec<wp::Import<'a>>,
    /// The type of each function that it defines.
    pub funcs: Vec<u32>,
    pub tables: Vec<wp::Table<'a>>,
    pub memories: Vec<wp::MemoryType>,
    pub globals: Vec<wp::Global<'a>>,
    pub tags: Vec<wp::TagType>,
    pub exports: FxHashMap<&'a str, wp::Export<'a>>,
    pub start: Option<u32>,
    pub elems: Vec<wp::Element<'a>>,
    pub datas: Vec<wp::Data<'a>>,
    pub bodies: Vec<wp::FunctionBody<'a>>,
    pub func_names: FxHashMap<u32, &'a str>,
    pub global_names: FxHashMap<u32, &'a str>,
    /// Whether a branch is likely, by its function and its offset in the body.
    pub hints: FxHashMap<(u32, u32), bool>,
    pub uses: Uses,
}

impl<'a> CoreModule<'a> {
    /// Reads the module `bytes`, which lie at `offset` in the input.
    pub fn read(bytes: &'a [u8], offset: u64) -> Result<CoreModule<'a>> {
        let mut module = CoreModule { len: bytes.len() as u64, ..CoreModule::default() };
        for payload in wp::Parser::new(offset).parse_all(bytes) {
            module.add(payload?)?;
        }
        let uses = module.bodies.par_iter().try_fold(Uses::default, Uses::with_body);
        module.uses = uses.try_reduce(Uses::default, |a, b| Ok(a.union(b)))?;
        Ok(module)
    }

    fn add(&mut self, payload: Payload<'a>) -> wp::Result<()> {
        match payload {
            Payload::TypeSection(section) => self.types = all(section)?,
            Payload::ImportSection(section) => self.imports = all(section.into_imports())?,
            Payload::FunctionSection(section) => self.funcs = all(section)?,
            Payload::TableSection(section) => self.tables = all(section)?,
            Payload::MemorySection(section) => self.memories = all(section)?,
            Payload::GlobalSection(section) => self.globals = all(section)?,
            Payload::TagSection(section) => self.tags = all(section)?,
            Payload::ExportSection(section) => {
                self.exports = all(section)?.into_iter().map(|export| (export.name, export)).collect();
            }
            Payload::StartSection { func, .. } => self.start = Some(func),
            Payload::ElementSection(section) => self.elems = all(section)?,
            Payload::DataSection(section) => self.datas = all(section)?,
            Payload::CodeSectionEntry(body) => self.bodies.push(body),
            Payload::CustomSection(section) => match section.as_known() {
                wp::KnownCustom::Name(section) => self.add_names(section),
                wp::KnownCustom::BranchHints(section) => self.add_hints(section),
                _ => {}
            },
            _ => {}
        }
        Ok(())
    }

    /// A custom section cannot make a module invalid, so it is read only as far as it makes sense.
    fn add_names(&mut self, section: wp::NameSectionReader<'a>) {
        let by_index = |names: wp::NameMap<'a>| {
            names.into_iter().map_while(Result::ok).map(|naming| (naming.index, naming.name)).collect()
        };
        for subsection in section.map_while(Result::ok) {
            match subsection {
                wp::Name::Module { name, .. } => self.name = name.into(),
                wp::Name::Function(names) => self.func_names = by_index(names),
                wp::Name::Global(names) => self.global_names = by_index(names),
                _ => {}
            }
        }
    }

    fn add_hints(&mut self, section: wp::BranchHintSectionReader) {
        for function in section.into_iter().map_while(Result::ok) {
            for hint in function.hints.into_iter().map_while(Result::ok) {
                self.hints.insert((function.func, hint.func_offset), hint.taken);
            }
        }
    }
}

fn all<T>(items: impl IntoIterator<Item = wp::Result<T>>) -> wp::Result<Vec<T>> {
    items.into_iter().collect()
}

/// What a module's code refers to, by the module's own indices.
#[derive(Default)]
pub struct Uses {
    /// How many instructions name each memory.
    pub memories: FxHashMap<u32, u64>,
    /// The tables that are used in any other way than by a [`slot_called`].
    pub tables: FxHashSet<u32>,
    /// The operands of `ref.func`.
    pub references: BTreeSet<u32>,
}

impl Uses {
    fn with_body(mut self, body: &wp::FunctionBody) -> Result<Uses> {
        let mut previous = Operator::Nop;
        for operator in body.get_operators_reader()? {
            let operator = operator?;
            if let Operator::RefFunc { function_index } = operator {
                self.references.insert(function_index);
            }
            if slot_called(&previous, &operator).is_none() {
                self.instruction(operator.clone())?;
            }
            previous = operator;
        }
        Ok(self)
    }

    fn union(mut self, other: Uses) -> Uses {
        for (memory, count) in other.memories {
            *self.memories.entry(memory).or_default() += count;
        }
        self.tables.extend(other.tables);
        self.references.extend(other.references);
        self
    }
}

/// To re-encode an instruction is to be shown each of its indices.
impl Reencode for Uses {
    type Error = Infallible;

    fn memory_index(&mut self, memory: u32) -> Result<u32, reencode::Error> {
        *self.memories.entry(memory).or_default() += 1;
        Ok(memory)
    }

    fn table_index(&mut self, table: u32) -> Result<u32, reencode::Error> {
        self.tables.insert(table);
        Ok(table)
    }
}

/// The table and the index in it, if the two operators are an indirect call with a constant index.
pub fn slot_called(previous: &Operator, operator: &Operator) -> Option<(u32, u64)> {
    match (previous, operator) {
        (
            Operator::I32Const { value },
            Operator::CallIndirect { table_index, .. } | Operator::ReturnCallIndirect { table_index, .. },
        ) => Some((*table_index, value.cast_unsigned().into())),
        _ => None,
    }
}
