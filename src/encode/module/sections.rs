//! The standard sections of the output.

use wasm_encoder::{self as we, ConstExpr, SectionId};

use super::declarations::Declarations;
use super::expressions::expression;
use super::types;
use crate::encode::context::Context;
use crate::encode::indices::Indices;
use crate::encode::operators::{reference_type, value_type};
use crate::ir::*;

/// Every standard section that we write, in the order of the binary format.
pub const ORDER: [SectionId; 13] = {
    use SectionId::*;
    [Type, Import, Function, Table, Memory, Tag, Global, Export, Start, Element, DataCount, Code, Data]
};

pub struct Sections<'a> {
    context: &'a Context<'a>,
    module: &'a Module,
    indices: &'a Indices,
    /// The bodies, by function index.
    code: &'a [we::Function],
    declarations: Declarations,
    needs_data_count: bool,
}

impl<'a> Sections<'a> {
    pub fn new(context: &'a Context<'a>, code: &'a [we::Function]) -> Self {
        Sections {
            context,
            module: context.module,
            indices: &context.indices,
            code,
            declarations: Declarations::new(context),
            needs_data_count: context.census.names_data,
        }
    }

    /// Appends the section `id`, if the module needs it.
    pub fn write(&self, id: SectionId, output: &mut we::Module) {
        // Each kind of section has an `is_empty` of its own, which no trait offers.
        macro_rules! append_unless_empty {
            ($section:expr) => {{
                let section = $section;
                if !section.is_empty() {
                    output.section(&section);
                }
            }};
        }
        match id {
            SectionId::Type => append_unless_empty!(types::section(self.module, self.indices)),
            SectionId::Import => append_unless_empty!(self.imports()),
            SectionId::Function => append_unless_empty!(self.functions()),
            SectionId::Table => append_unless_empty!(self.tables()),
            SectionId::Memory => append_unless_empty!(self.memories()),
            SectionId::Tag => append_unless_empty!(self.tags()),
            SectionId::Global => append_unless_empty!(self.globals()),
            SectionId::Export => append_unless_empty!(self.exports()),
            SectionId::Start if let Some(start) = self.module.start => {
                output.section(&we::StartSection { function_index: self.indices.funcs.of(start) });
            }
            SectionId::Element => append_unless_empty!(self.elems()),
            SectionId::DataCount if self.needs_data_count => {
                output.section(&we::DataCountSection { count: self.module.datas.len() as u32 });
            }
            SectionId::Code => append_unless_empty!(self.bodies()),
            SectionId::Data => append_unless_empty!(self.datas()),
            _ => {}
        }
    }

    fn imports(&self) -> we::ImportSection {
        let mut section = we::ImportSection::new();
        for import in &self.module.imports {
            section.import(&import.module, &import.name, self.entity_type(import.entity));
        }
        section
    }

    fn functions(&self) -> we::FunctionSection {
        let mut section = we::FunctionSection::new();
        for &id in self.indices.funcs.order() {
            let func = &self.module.funcs[id];
            if func.import.is_none() {
                section.function(self.indices.types.of(func.ty));
            }
        }
        section
    }

    fn tables(&self) -> we::TableSection {
        let mut section = we::TableSection::new();
        for table in self.module.tables.values().filter(|table| table.import.is_none()) {
            match &table.init {
                Some(init) => {
                    section.table_with_init(self.table_type(table), &self.expression(init, table.element))
                }
                None => section.table(self.table_type(table)),
            };
        }
        section
    }

    fn memories(&self) -> we::MemorySection {
        let mut section = we::MemorySection::new();
        for memory in self.module.memories.values().filter(|memory| memory.import.is_none()) {
            section.memory(memory_type(memory));
        }
        section
    }

    fn tags(&self) -> we::TagSection {
        let mut section = we::TagSection::new();
        for tag in self.module.tags.values().filter(|tag| tag.import.is_none()) {
            section.tag(self.tag_type(tag));
        }
        section
    }

    fn globals(&self) -> we::GlobalSection {
        let mut section = we::GlobalSection::new();
        for &id in self.indices.globals.order() {
            let global = &self.context.globals.all[id];
            if let GlobalSource::Init(init) = &global.source {
                section
                    .global(self.global_type(global), &expression(self.context, init, global.ty, Some(id)));
            }
        }
        if let Declarations::Globals(funcs) = &self.declarations {
            let ty = we::GlobalType { val_type: we::ValType::FUNCREF, mutable: false, shared: false };
            for &func in funcs {
                section.global(ty, &self.expression(&Init::Func(func), Type::FuncRef));
            }
        }
        section
    }

    fn exports(&self) -> we::ExportSection {
        let mut section = we::ExportSection::new();
        for export in &self.module.exports {
            let (kind, index) = self.export(export.entity);
            section.export(&export.name, kind, index);
        }
        section
    }

    fn elems(&self) -> we::ElementSection {
        let mut section = we::ElementSection::new();
        for elem in self.module.elems.values() {
            self.elem(&mut section, elem);
        }
        if let Declarations::Segment(elem) = &self.declarations {
            self.elem(&mut section, elem);
        }
        section
    }

    fn bodies(&self) -> we::CodeSection {
        let mut section = we::CodeSection::new();
        for body in self.code {
            section.function(body);
        }
        section
    }

    fn datas(&self) -> we::DataSection {
        let mut section = we::DataSection::new();
        for data in self.module.datas.values() {
            let bytes = data.bytes.iter().copied();
            match &data.mode {
                SegmentMode::Active { target, offset } => section.active(
                    target.as_u32(),
                    &self.expression(offset, self.module.memories[*target].limits.index),
                    bytes,
                ),
                SegmentMode::Passive | SegmentMode::Declared => section.passive(bytes),
            };
        }
        section
    }

    fn entity_type(&self, entity: Entity) -> we::EntityType {
        match entity {
            Entity::Func(func) => we::EntityType::Function(self.indices.types.of(self.module.funcs[func].ty)),
            Entity::Table(table) => self.table_type(&self.module.tables[table]).into(),
            Entity::Memory(memory) => memory_type(&self.module.memories[memory]).into(),
            Entity::Global(global) => self.global_type(&self.module.globals[global]).into(),
            Entity::Tag(tag) => self.tag_type(&self.module.tags[tag]).into(),
        }
    }

    fn tag_type(&self, tag: &Tag) -> we::TagType {
        we::TagType { kind: we::TagKind::Exception, func_type_idx: self.indices.types.of(tag.ty) }
    }

    fn export(&self, entity: Entity) -> (we::ExportKind, u32) {
        match entity {
            Entity::Func(func) => (we::ExportKind::Func, self.indices.funcs.of(func)),
            Entity::Table(table) => (we::ExportKind::Table, table.as_u32()),
            Entity::Memory(memory) => (we::ExportKind::Memory, memory.as_u32()),
            Entity::Global(global) => (we::ExportKind::Global, self.indices.globals.of(global)),
            Entity::Tag(tag) => (we::ExportKind::Tag, tag.as_u32()),
        }
    }

    fn table_type(&self, table: &Table) -> we::TableType {
        let Limits { min: minimum, max: maximum, index } = table.limits;
        let element_type = reference_type(table.element, self.indices);
        we::TableType { element_type, table64: index == Type::I64, minimum, maximum, shared: false }
    }

    fn global_type(&self, global: &Global) -> we::GlobalType {
        we::GlobalType {
            val_type: value_type(global.ty, self.indices),
            mutable: global.mutable,
            shared: false,
        }
    }

    fn expression(&self, init: &Init, place: Type) -> ConstExpr {
        expression(self.context, init, place, None)
    }

    fn elem(&self, section: &mut we::ElementSection, elem: &ElemSegment) {
        let funcs: Option<Vec<u32>> =
            elem.items.iter().map(|item| Some(self.indices.funcs.of(item.func()?))).collect();
        let items = match funcs {
            Some(funcs) if elem.ty == Type::FuncRef => we::Elements::Functions(funcs.into()),
            _ => we::Elements::Expressions(
                reference_type(elem.ty, self.indices),
                elem.items.iter().map(|item| self.expression(item, elem.ty)).collect(),
            ),
        };
        match &elem.mode {
            SegmentMode::Active { target, offset } => {
                // Leaving table 0 unsaid is the only form that WebAssembly 1.0 has.
                let table = if target.as_u32() == 0 { None } else { Some(target.as_u32()) };
                section.active(
                    table,
                    &self.expression(offset, self.module.tables[*target].limits.index),
                    items,
                )
            }
            SegmentMode::Passive => section.passive(items),
            SegmentMode::Declared => section.declared(items),
        };
    }
}

fn memory_type(memory: &Memory) -> we::MemoryType {
    let Limits { min: minimum, max: maximum, index } = memory.limits;
    we::MemoryType {
        minimum,
        maximum,
        memory64: index == Type::I64,
        shared: memory.shared,
        page_size_log2: None,
    }
}
