//! Making a command of a script's module, by adding to its sections.
//!
//! Imports come first in each index space, so the stand-ins go before the module's own definitions, and what
//! is new goes after them. Every index then keeps its meaning, and the module's code is copied byte for byte.

use anyhow::{Result, bail};
use rustc_hash::FxHashMap;
use wasm_encoder::{
    ConstExpr, Encode, EntityType, ExportKind, GlobalType, Ieee32, Ieee64, MemoryType, RawSection, RefType,
    SectionId, TableType, ValType,
};
use wasmparser::{BinaryReader, Import, Parser, Payload, TypeRef};

use super::stand_in::{Source, StandIn};
use super::start::Start;
use crate::ir::{Const, Entity, Init, Module, Type};
use crate::runtime::imports::{MEMORY, START};

/// The order of a module's sections. Branch hints, which are a custom section, must come before the code.
const ORDER: [SectionId; 14] = {
    use SectionId::*;
    [
        Type, Import, Function, Table, Memory, Tag, Global, Export, Start, Element, DataCount, Custom, Code,
        Data,
    ]
};

/// The byte that starts a function type.
const FUNCTION_TYPE: u8 = 0x60;

/// Whether every index keeps its meaning. A function that stays an import cannot come after one that is defined, and
/// a table's initializer cannot read a global that is defined.
pub fn keeps_indices(source: &Source, stand_ins: &[StandIn]) -> bool {
    let module = &source.program.module;
    let in_objects = module.objects.values().filter(|object| !object.is_nameable);
    let in_objects = in_objects.flat_map(|object| object.values.iter().chain(&object.repeated_len));
    let mut of_tables = module.tables.values().filter_map(|table| table.init.as_ref()).chain(in_objects);
    if of_tables.any(|init| matches!(init, Init::Computed(_))) {
        return false;
    }
    let imports = source.program.module.imports.iter().zip(stand_ins);
    let functions = imports.filter(|(import, _)| import.entity.func().is_some());
    functions.map(|(_, stand_in)| !matches!(stand_in, StandIn::Wasi)).is_sorted()
}

/// The bytes of `source` with its imports replaced by `stand_ins`, and with `start` as its `_start`.
pub fn command(source: &Source, stand_ins: &[StandIn], start: &Start) -> Result<Vec<u8>> {
    let mut sections = Sections::default();
    let mut type_count = 0;
    for payload in Parser::new(0).parse_all(&source.binary) {
        let payload = payload?;
        if let Payload::TypeSection(groups) = &payload {
            for group in groups.clone() {
                type_count += group?.types().len() as u32;
            }
        }
        if let Payload::ImportSection(imports) = payload {
            for (import, stand_in) in imports.into_imports().zip(stand_ins) {
                sections.add_stand_in(import?, stand_in)?;
            }
        } else if let Some((id, range)) = payload.as_section() {
            sections.copy(id, &source.binary[range.start as usize..range.end as usize])?;
        }
    }
    sections.add_exports(&source.program.module);
    sections.add_start(&source.program.module, start, type_count);
    Ok(sections.finish())
}

#[derive(Default)]
struct Sections<'a> {
    /// The sections that are lists and may get more entries, by their ids.
    lists: FxHashMap<u8, List>,
    unchanged: Vec<RawSection<'a>>,
}

#[derive(Default)]
struct List {
    count: u32,
    entries: Vec<u8>,
}

impl<'a> Sections<'a> {
    /// Adds an entry, which consists of these `fields`, to the end of a section.
    fn push(&mut self, section: SectionId, fields: &[&dyn Encode]) {
        let list = self.lists.entry(section.into()).or_default();
        list.count += 1;
        for field in fields {
            field.encode(&mut list.entries);
        }
    }

    /// Adds one of the module's own sections.
    fn copy(&mut self, id: u8, data: &'a [u8]) -> Result<()> {
        use SectionId::*;
        if [Type, Function, Table, Memory, Global, Code].map(u8::from).contains(&id) {
            let mut reader = BinaryReader::new(data, 0);
            let list = self.lists.entry(id).or_default();
            list.count += reader.read_var_u32()?;
            list.entries.extend(reader.read_bytes(reader.bytes_remaining())?);
        } else if id != u8::from(Export) {
            self.unchanged.push(RawSection { id, data });
        }
        Ok(())
    }

    fn add_stand_in(&mut self, import: Import, stand_in: &StandIn) -> Result<()> {
        match (stand_in, import.ty) {
            (StandIn::Wasi, TypeRef::Func(ty)) => {
                let (module, name) = (Bytes(import.module.as_bytes()), Bytes(import.name.as_bytes()));
                self.push(SectionId::Import, &[&module, &name, &EntityType::Function(ty)]);
            }
            (StandIn::Function(body), TypeRef::Func(ty)) => {
                self.push(SectionId::Function, &[&ty]);
                self.push(SectionId::Code, &[&Bytes(body)]);
            }
            (&StandIn::Global(value), TypeRef::Global(_)) => {
                let (val_type, init) = initializer(value);
                self.push(
                    SectionId::Global,
                    &[&GlobalType { val_type, mutable: false, shared: false }, &init],
                );
            }
            (StandIn::Table(limits), TypeRef::Table(_)) => {
                let table = TableType {
                    element_type: RefType::FUNCREF,
                    table64: limits.index == Type::I64,
                    minimum: limits.min,
                    maximum: limits.max,
                    shared: false,
                };
                self.push(SectionId::Table, &[&table]);
            }
            (&StandIn::Memory { limits, shared }, TypeRef::Memory(_)) => {
                let memory = MemoryType {
                    memory64: limits.index == Type::I64,
                    minimum: limits.min,
                    maximum: limits.max,
                    shared,
                    page_size_log2: None,
                };
                self.push(SectionId::Memory, &[&memory]);
            }
            _ => bail!("import `{}.{}` is of the wrong kind", import.module, import.name),
        }
        Ok(())
    }

    /// Exporting a function also declares it for `ref.func`, so those exports stay, under names that mean
    /// nothing to an executable. So does the memory that WASI uses, under its own.
    fn add_exports(&mut self, module: &Module) {
        for (position, export) in module.exports.iter().enumerate() {
            match export.entity {
                Entity::Func(func) => self.add_export(&position.to_string(), ExportKind::Func, func.as_u32()),
                Entity::Memory(memory) if export.name == MEMORY => {
                    self.add_export(MEMORY, ExportKind::Memory, memory.as_u32());
                }
                _ => {}
            }
        }
    }

    fn add_export(&mut self, name: &str, kind: ExportKind, index: u32) {
        self.push(SectionId::Export, &[&Bytes(name.as_bytes()), &kind, &index]);
    }

    fn add_start(&mut self, module: &Module, start: &Start, type_index: u32) {
        let slot = GlobalType { val_type: ValType::I64, mutable: true, shared: false };
        for _ in 0..start.slot_count() {
            self.push(SectionId::Global, &[&slot, &ConstExpr::i64_const(0)]);
        }

        let types = self.lists.entry(SectionId::Type.into()).or_default();
        types.count += 1;
        types.entries.push(FUNCTION_TYPE);
        [ValType::I32].encode(&mut types.entries);
        vec![ValType::I64; start.slot_count()].encode(&mut types.entries);

        self.push(SectionId::Function, &[&type_index]);
        self.push(SectionId::Code, &[&start.body()]);
        self.add_export(START, ExportKind::Func, module.funcs.len() as u32);
    }

    fn finish(self) -> Vec<u8> {
        let mut module = wasm_encoder::Module::new();
        for id in ORDER.map(u8::from) {
            if let Some(List { count, entries }) = self.lists.get(&id) {
                let mut data = vec![];
                count.encode(&mut data);
                data.extend(entries);
                module.section(&RawSection { id, data: &data });
            }
            for section in self.unchanged.iter().filter(|section| section.id == id) {
                module.section(section);
            }
        }
        module.finish()
    }
}

/// A field that is a length and that many bytes.
struct Bytes<'a>(&'a [u8]);

impl Encode for Bytes<'_> {
    fn encode(&self, sink: &mut Vec<u8>) {
        self.0.encode(sink);
    }
}

/// The type and the constant expression of a number or a vector.
fn initializer(value: Const) -> (ValType, ConstExpr) {
    let bits = value.bits();
    match value.ty() {
        Type::I32 => (ValType::I32, ConstExpr::i32_const(bits as i32)),
        Type::I64 => (ValType::I64, ConstExpr::i64_const(bits as i64)),
        Type::F32 => (ValType::F32, ConstExpr::f32_const(Ieee32::new(bits as u32))),
        Type::F64 => (ValType::F64, ConstExpr::f64_const(Ieee64::new(bits as u64))),
        Type::V128 => (ValType::V128, ConstExpr::v128_const(bits.cast_signed())),
        _ => unreachable!("a global that holds a reference has no stand-in"),
    }
}
