//! Decoding every section but the code.

use anyhow::{Result, bail};
use cranelift_entity::{EntityRef, PrimaryMap};
use wasmparser::{self as wp, Payload, ValidPayload};

use super::context::Context;
use super::features::SUPPORTED;
use super::hints::Hints;
use super::types::index_type;
use crate::ir::*;

/// A function body that has been neither validated nor decoded.
pub struct Code<'a> {
    pub func: wp::FuncToValidate<wp::ValidatorResources>,
    pub body: wp::FunctionBody<'a>,
}

pub fn decode(bytes: &[u8]) -> Result<(Context, Vec<Code<'_>>)> {
    let mut validator = wp::Validator::new_with_features(SUPPORTED);
    let mut parser = wp::Parser::new(0);
    parser.set_features(SUPPORTED);
    let mut context = Context::default();
    let mut code = vec![];
    let mut names = None;
    for payload in parser.parse_all(bytes) {
        let payload = payload?;
        match (validator.payload(&payload)?, payload) {
            (ValidPayload::Func(func, body), _) => code.push(Code { func, body }),
            (_, Payload::CustomSection(section)) => match section.as_known() {
                wp::KnownCustom::Name(section) => names = Some(section),
                wp::KnownCustom::BranchHints(section) => context.hints = Hints::decode(section),
                _ => {}
            },
            (_, payload) => context.section(payload)?,
        }
    }
    if let Some(names) = names {
        context.names(names);
    }
    Ok((context, code))
}

impl Context {
    fn section(&mut self, payload: Payload) -> Result<()> {
        match payload {
            Payload::TypeSection(types) => self.type_section(types)?,
            Payload::ImportSection(imports) => {
                for import in imports.into_imports() {
                    self.import(import?)?;
                }
            }
            Payload::FunctionSection(types) => {
                for ty in types {
                    self.add_func(ty?, None);
                }
            }
            Payload::TableSection(tables) => {
                for table in tables {
                    let wp::Table { ty, init } = table?;
                    let init = self.table_init(init)?;
                    self.add_table(ty, init, None);
                }
            }
            Payload::MemorySection(memories) => {
                for memory in memories {
                    self.add_memory(memory?, None);
                }
            }
            Payload::GlobalSection(globals) => {
                for global in globals {
                    let global = global?;
                    let init = self.init(&global.init_expr)?;
                    self.add_global(global.ty, GlobalSource::Init(init));
                }
            }
            Payload::TagSection(tags) => {
                for tag in tags {
                    self.add_tag(tag?, None);
                }
            }
            Payload::ExportSection(exports) => {
                for export in exports {
                    self.export(export?)?;
                }
            }
            Payload::StartSection { func, .. } => self.module.start = Some(FuncId::from_u32(func)),
            Payload::ElementSection(elems) => {
                for elem in elems {
                    self.elem(elem?)?;
                }
            }
            Payload::DataSection(datas) => {
                for data in datas {
                    self.data(data?)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn import(&mut self, import: wp::Import) -> Result<()> {
        let index = self.module.imports.len() as ImportIndex;
        let entity = match import.ty {
            wp::TypeRef::Func(ty) => Entity::Func(self.add_func(ty, Some(index))),
            wp::TypeRef::Table(ty) => Entity::Table(self.add_table(ty, None, Some(index))),
            wp::TypeRef::Memory(ty) => Entity::Memory(self.add_memory(ty, Some(index))),
            wp::TypeRef::Global(ty) => Entity::Global(self.add_global(ty, GlobalSource::Import(index))),
            wp::TypeRef::Tag(ty) => Entity::Tag(self.add_tag(ty, Some(index))),
            other => bail!("unsupported import: {other:?}"),
        };
        self.module.imports.push(Import { module: import.module.into(), name: import.name.into(), entity });
        Ok(())
    }

    fn add_func(&mut self, ty: u32, import: Option<ImportIndex>) -> FuncId {
        let origin = self.module.funcs.len() as u32;
        self.module.funcs.push(FuncDecl { ty: self.type_id(ty), import, name: None, origin, clone: 0 })
    }

    /// What a table's elements start as, unless that is null.
    fn table_init(&mut self, init: wp::TableInit) -> Result<Option<Init>> {
        let wp::TableInit::Expr(expression) = init else { return Ok(None) };
        let first_object = self.module.objects.len();
        let init = self.init(&expression)?;
        for object in self.module.objects.values_mut().skip(first_object) {
            object.is_nameable = false;
        }
        match init {
            Init::Const(constant) if constant.bits() == 0 => Ok(None),
            init => Ok(Some(init)),
        }
    }

    fn add_table(&mut self, ty: wp::TableType, init: Option<Init>, import: Option<ImportIndex>) -> TableId {
        let element = self.value_type(ty.element_type.into());
        let limits = Limits { min: ty.initial, max: ty.maximum, index: index_type(ty.table64) };
        self.module.tables.push(Table { element, init, limits, import, name: None })
    }

    fn add_memory(&mut self, ty: wp::MemoryType, import: Option<ImportIndex>) -> MemoryId {
        let limits = Limits { min: ty.initial, max: ty.maximum, index: index_type(ty.memory64) };
        self.module.memories.push(Memory { limits, shared: ty.shared, import, name: None })
    }

    fn add_global(&mut self, ty: wp::GlobalType, source: GlobalSource) -> GlobalId {
        let global = Global { ty: self.value_type(ty.content_type), mutable: ty.mutable, source, name: None };
        self.module.globals.push(global)
    }

    fn add_tag(&mut self, ty: wp::TagType, import: Option<ImportIndex>) -> TagId {
        self.module.tags.push(Tag { ty: self.type_id(ty.func_type_idx), import, name: None })
    }

    fn export(&mut self, export: wp::Export) -> Result<()> {
        let entity = match export.kind {
            wp::ExternalKind::Func => Entity::Func(FuncId::from_u32(export.index)),
            wp::ExternalKind::Table => Entity::Table(TableId::from_u32(export.index)),
            wp::ExternalKind::Memory => Entity::Memory(MemoryId::from_u32(export.index)),
            wp::ExternalKind::Global => Entity::Global(GlobalId::from_u32(export.index)),
            wp::ExternalKind::Tag => Entity::Tag(TagId::from_u32(export.index)),
            other => bail!("unsupported export: {other:?}"),
        };
        self.module.exports.push(Export { name: export.name.into(), entity });
        Ok(())
    }

    fn elem(&mut self, elem: wp::Element) -> Result<()> {
        let mode = match elem.kind {
            wp::ElementKind::Passive => SegmentMode::Passive,
            wp::ElementKind::Declared => SegmentMode::Declared,
            wp::ElementKind::Active { table_index, offset_expr } => SegmentMode::Active {
                target: TableId::from_u32(table_index.unwrap_or(0)),
                offset: self.init(&offset_expr)?,
            },
        };
        let mut items = vec![];
        let ty = match elem.items {
            wp::ElementItems::Functions(funcs) => {
                for func in funcs {
                    items.push(Init::Func(FuncId::from_u32(func?)));
                }
                Type::FuncRef
            }
            wp::ElementItems::Expressions(ty, expressions) => {
                for expression in expressions {
                    items.push(self.init(&expression?)?);
                }
                self.value_type(ty.into())
            }
        };
        self.module.elems.push(ElemSegment { mode, ty, items, name: None });
        Ok(())
    }

    fn data(&mut self, data: wp::Data) -> Result<()> {
        let mode = match data.kind {
            wp::DataKind::Passive => SegmentMode::Passive,
            wp::DataKind::Active { memory_index, offset_expr } => SegmentMode::Active {
                target: MemoryId::from_u32(memory_index),
                offset: self.init(&offset_expr)?,
            },
        };
        self.module.datas.push(DataSegment { mode, bytes: data.data.to_vec(), name: None });
        Ok(())
    }

    /// A custom section cannot make a module invalid, so names are read only as far as they make sense.
    fn names(&mut self, section: wp::NameSectionReader) {
        let module = &mut self.module;
        for subsection in section.map_while(Result::ok) {
            match subsection {
                wp::Name::Function(names) => set_names(names, &mut module.funcs, |func| &mut func.name),
                wp::Name::Table(names) => set_names(names, &mut module.tables, |table| &mut table.name),
                wp::Name::Memory(names) => set_names(names, &mut module.memories, |memory| &mut memory.name),
                wp::Name::Global(names) => set_names(names, &mut module.globals, |global| &mut global.name),
                wp::Name::Tag(names) => set_names(names, &mut module.tags, |tag| &mut tag.name),
                wp::Name::Element(names) => set_names(names, &mut module.elems, |elem| &mut elem.name),
                wp::Name::Data(names) => set_names(names, &mut module.datas, |data| &mut data.name),
                _ => {}
            }
        }
    }
}

fn set_names<Id: EntityRef, T>(
    names: wp::NameMap,
    entities: &mut PrimaryMap<Id, T>,
    name: fn(&mut T) -> &mut Name,
) {
    for naming in names.into_iter().map_while(Result::ok) {
        if let Some(entity) = entities.values_mut().into_slice().get_mut(naming.index as usize) {
            *name(entity) = Some(naming.name.into());
        }
    }
}
