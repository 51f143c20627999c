//! The standard sections of the output.

use rustc_hash::FxHashSet;
use wasm_encoder::{self as we, ConstExpr, Instruction, SectionId};

use crate::encode::indices::Indices;
use crate::encode::operators::{self, reference_type, value_type};
use crate::ir::*;

/// Every standard section that we write, in the order of the binary format.
pub const ORDER: [SectionId; 13] = {
    use SectionId::*;
    [Type, Import, Function, Table, Memory, Tag, Global, Export, Start, Element, DataCount, Code, Data]
};

pub struct Sections<'a> {
    pub module: &'a Module,
    pub indices: &'a Indices,
    /// The bodies, by function index.
    pub code: &'a [we::Function],
}

/// Appends a section with one entry for each of `$items`, unless there are none.
macro_rules! append {
    ($output:ident, $section:ident: $ty:ident, for $item:pat in $items:expr => $entry:expr) => {{
        let mut $section = we::$ty::new();
        for $item in $items {
            $entry;
        }
        if !$section.is_empty() {
            $output.section(&$section);
        }
    }};
}

impl Sections<'_> {
    /// Appends the section `id`, if the module needs it.
    pub fn write(&self, id: SectionId, output: &mut we::Module) {
        let Sections { module, indices, code } = *self;
        match id {
            SectionId::Type => {
                let list =
                    |types: &[Type]| types.iter().map(|&ty| value_type(ty, indices)).collect::<Vec<_>>();
                let named = indices.types.order().iter().map(|&ty| module.types[ty].clone());
                let delivered = indices.clauses.iter().map(|clause| {
                    let payload = clause.tag.iter().flat_map(|&tag| module.payload(tag)).copied();
                    Signature {
                        params: vec![],
                        results: payload.chain(clause.keeps_exception.then_some(Type::ExnRef)).collect(),
                    }
                });
                append!(output, types: TypeSection, for signature in named.chain(delivered) => {
                    types.ty().function(list(&signature.params), list(&signature.results))
                })
            }
            SectionId::Tag => {
                let own = module.tags.values().filter(|tag| tag.import.is_none());
                append!(output, tags: TagSection, for tag in own => tags.tag(self.tag_type(tag)))
            }
            SectionId::Import => append!(output, imports: ImportSection, for import in &module.imports => {
                imports.import(&import.module, &import.name, self.entity_type(import.entity))
            }),
            SectionId::Function => {
                let funcs = indices.funcs.order().iter().map(|&func| &module.funcs[func]);
                append!(output, types: FunctionSection, for func in funcs.filter(|func| func.import.is_none()) => {
                    types.function(indices.types.of(func.ty))
                })
            }
            SectionId::Table => {
                let own = module.tables.values().filter(|table| table.import.is_none());
                append!(output, tables: TableSection, for table in own => match &table.init {
                    Some(init) => tables.table_with_init(self.table_type(table), &self.expression(init)),
                    None => tables.table(self.table_type(table)),
                })
            }
            SectionId::Memory => {
                let own = module.memories.values().filter(|memory| memory.import.is_none());
                append!(output, memories: MemorySection, for memory in own => memories.memory(memory_type(memory)))
            }
            SectionId::Global => {
                append!(output, globals: GlobalSection, for &id in indices.globals.order() => {
                    if let GlobalSource::Init(init) = &module.globals[id].source {
                        globals.global(self.global_type(&module.globals[id]), &self.typed(init, module.globals[id].ty));
                    }
                })
            }
            SectionId::Export => append!(output, exports: ExportSection, for export in &module.exports => {
                let (kind, index) = self.export(export.entity);
                exports.export(&export.name, kind, index)
            }),
            SectionId::Start if let Some(start) = module.start => {
                output.section(&we::StartSection { function_index: indices.funcs.of(start) });
            }
            SectionId::Element => {
                let declaration = self.declaration();
                append!(output, elems: ElementSection, for elem in module.elems.values().chain(&declaration) => {
                    self.elem(&mut elems, elem)
                })
            }
            SectionId::DataCount if indices.names_data => {
                output.section(&we::DataCountSection { count: module.datas.len() as u32 });
            }
            SectionId::Code => {
                append!(output, bodies: CodeSection, for body in code => bodies.function(body))
            }
            SectionId::Data => append!(output, datas: DataSection, for data in module.datas.values() => {
                let bytes = data.bytes.iter().copied();
                match &data.mode {
                    SegmentMode::Active { target, offset } => {
                        datas.active(target.as_u32(), &self.expression(offset), bytes)
                    }
                    SegmentMode::Passive | SegmentMode::Declared => datas.passive(bytes),
                }
            }),
            _ => {}
        }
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

    /// As `expression`, with a null that is a `ty`.
    fn typed(&self, init: &Init, ty: Type) -> ConstExpr {
        match init {
            Init::Const(constant) => self.expression(&Init::Const(Const::new(ty, constant.bits()))),
            _ => self.expression(init),
        }
    }

    fn expression(&self, init: &Init) -> ConstExpr {
        match *init {
            Init::Const(constant) => ConstExpr::extended([operators::constant(constant, self.indices)]),
            Init::Func(func) => ConstExpr::ref_func(self.indices.funcs.of(func)),
            Init::Computed(ref steps) => ConstExpr::extended(steps.iter().map(|&step| match step {
                InitStep::Const(constant) => operators::constant(constant, self.indices),
                InitStep::Global(global) => Instruction::GlobalGet(self.indices.globals.of(global)),
                InitStep::Binary(prim) => prim.encode(),
            })),
        }
    }

    fn elem(&self, section: &mut we::ElementSection, elem: &ElemSegment) {
        let funcs: Option<Vec<u32>> =
            elem.items.iter().map(|item| Some(self.indices.funcs.of(item.func()?))).collect();
        let items = match funcs {
            Some(funcs) if elem.ty == Type::FuncRef => we::Elements::Functions(funcs.into()),
            _ => we::Elements::Expressions(
                reference_type(elem.ty, self.indices),
                elem.items.iter().map(|item| self.typed(item, elem.ty)).collect(),
            ),
        };
        match &elem.mode {
            SegmentMode::Active { target, offset } => {
                // Leaving table 0 unsaid is the only form that WebAssembly 1.0 has.
                let table = Some(target.as_u32()).filter(|&table| table != 0);
                section.active(table, &self.expression(offset), items)
            }
            SegmentMode::Passive => section.passive(items),
            SegmentMode::Declared => section.declared(items),
        };
    }

    /// A segment for the functions that `ref.func` names and that nothing outside the code does.
    fn declaration(&self) -> Option<ElemSegment> {
        if self.indices.referenced.is_empty() {
            return None;
        }
        let module = self.module;
        let mut declared = FxHashSet::default();
        declared.extend(module.exports.iter().map(|export| export.entity));
        declared.extend(module.inits().filter_map(Init::func).map(Entity::Func));
        let missing = self.indices.referenced.iter().filter(|&&func| !declared.contains(&Entity::Func(func)));
        let items: Vec<Init> = missing.map(|&func| Init::Func(func)).collect();
        (!items.is_empty()).then_some(ElemSegment {
            mode: SegmentMode::Declared,
            ty: Type::FuncRef,
            items,
            name: None,
        })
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
