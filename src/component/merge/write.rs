//! Writing the merged module's sections.

use std::borrow::Cow;

use anyhow::{Result, bail};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use wasm_encoder::reencode::{Reencode, RoundtripReencoder};
use wasm_encoder::*;
use wasmparser as wp;

use super::code::{Body, CodeWriter};
use super::numbering::Numbering;
use super::origins::{Origins, Run};
use super::startup::Startup;
use super::{Constant, Func, Instance, Merger};
use crate::ir::{Entity, FuncId};
use crate::support::demangle::qualified;

/// What stands for the module in the name of a generated function.
const GENERATED: &str = "canon";

#[derive(Default)]
struct Sections {
    types: TypeSection,
    imports: ImportSection,
    funcs: FunctionSection,
    tables: TableSection,
    memories: MemorySection,
    tags: TagSection,
    globals: GlobalSection,
    exports: ExportSection,
    elems: ElementSection,
    datas: DataSection,
    func_names: NameMap,
    global_names: NameMap,
}

struct Writer<'a> {
    merger: &'a Merger<'a>,
    numbering: &'a Numbering,
    startup: &'a Startup,
    sections: Sections,
    /// The types that follow those of the instances.
    added_types: FxHashMap<FuncType, u32>,
}

impl Merger<'_> {
    /// The merged module, and where its code came from.
    pub fn finish(&self) -> Result<(Vec<u8>, Origins)> {
        let (numbering, startup) = (&Numbering::new(self), &Startup::plan(self));
        let mut writer = Writer {
            merger: self,
            numbering,
            startup,
            sections: Sections::default(),
            added_types: FxHashMap::default(),
        };
        for instance in self.instances.values() {
            writer.add_definitions(instance)?;
            writer.add_segments(instance)?;
        }
        let code = CodeWriter { merger: self, numbering, startup };
        let empty_type = writer.type_index(&FuncType::new([], []));
        assert_eq!(empty_type, code.empty_type());
        writer.add_stages();
        writer.declare_references();
        for &func in &numbering.funcs {
            writer.declare_func(func);
        }
        for &memory in &numbering.memories {
            writer.sections.memories.memory(RoundtripReencoder.memory_type(self.memories[memory])?);
        }
        writer.add_exports();

        let bodies = numbering.funcs.par_iter().filter_map(|&func| match &self.funcs[func] {
            Func::Import { .. } => None,
            Func::Defined { instance, body } => Some(code.defined(&self.instances[*instance], *body)),
            Func::Generated { function, position } => Some(code.generated(function, *position)),
        });
        let mut bodies = bodies.collect::<Result<Vec<Body>>>()?;
        let mut start = None;
        if !startup.steps.is_empty() {
            let function_index = self.funcs.len() as u32;
            writer.sections.funcs.function(empty_type);
            writer.sections.func_names.append(function_index, &qualified(GENERATED, "instantiate"));
            bodies.push(code.start()?);
            start = Some(StartSection { function_index });
        }
        let module = writer.sections.finish(start, &bodies);
        let origins = origins(&module, &bodies)?;
        Ok((module, origins))
    }
}

impl Writer<'_> {
    fn add_definitions(&mut self, instance: &Instance) -> Result<()> {
        let module = instance.module;
        let mut renumber = self.numbering.for_instance(instance);
        for group in &module.types {
            renumber.parse_recursive_type_group(self.sections.types.ty(), group.clone())?;
        }
        for table in &module.tables {
            self.add_table(instance, table)?;
        }
        for &tag in &module.tags {
            self.sections.tags.tag(renumber.tag_type(tag)?);
        }
        let first_own = instance.globals.len() - module.globals.len();
        for (index, global) in (first_own as u32..).zip(&module.globals) {
            if let Some(name) = module.global_names.get(&index) {
                self.sections
                    .global_names
                    .append(self.sections.globals.len(), &qualified(&module.name, name));
            }
            renumber.parse_global(&mut self.sections.globals, global.clone())?;
        }
        Ok(())
    }

    /// A table's initializer may read only imported globals, and the merged module has none.
    fn add_table(&mut self, instance: &Instance, table: &wp::Table) -> Result<()> {
        let mut renumber = self.numbering.for_instance(instance);
        let is_read = |operator| matches!(operator, Ok(wp::Operator::GlobalGet { .. }));
        match &table.init {
            wp::TableInit::Expr(init) if init.get_operators_reader().into_iter().any(is_read) => {
                let ty = renumber.table_type(table.ty)?;
                match self.merger.evaluate(instance, init) {
                    Some(Constant::Null) => self.sections.tables.table(ty),
                    Some(Constant::Func(func)) => self
                        .sections
                        .tables
                        .table_with_init(ty, &ConstExpr::ref_func(self.numbering.func(func))),
                    _ => bail!("unsupported component: a table starts as an object from another module"),
                };
            }
            _ => renumber.parse_table(&mut self.sections.tables, table.clone())?,
        }
        Ok(())
    }

    fn add_segments(&mut self, instance: &Instance) -> Result<()> {
        let mut renumber = self.numbering.for_instance(instance);
        for (index, mut elem) in (instance.first_elem..).zip(instance.module.elems.iter().cloned()) {
            if self.startup.deferred_elems.contains(&index) {
                elem.kind = wp::ElementKind::Passive;
            }
            renumber.parse_element(&mut self.sections.elems, elem)?;
        }
        for (index, mut data) in (instance.first_data..).zip(instance.module.datas.iter().cloned()) {
            if self.startup.deferred_datas.contains(&index) {
                data.kind = wp::DataKind::Passive;
            }
            renumber.parse_data(&mut self.sections.datas, data)?;
        }
        Ok(())
    }

    /// Adds the global and the table that the checks for staged segments use.
    fn add_stages(&mut self) {
        if self.startup.last_stage == 0 {
            return;
        }
        let Sections { globals, global_names, tables, .. } = &mut self.sections;
        global_names.append(globals.len(), &qualified(GENERATED, "stage"));
        let ty = GlobalType { val_type: ValType::I32, mutable: true, shared: false };
        globals.global(ty, &ConstExpr::i32_const(0));
        let element_type = RefType::FUNCREF;
        tables.table(TableType { element_type, table64: false, minimum: 1, maximum: Some(1), shared: false });
    }

    /// Declares each operand of `ref.func`, since its module may have done so only by exporting it.
    fn declare_references(&mut self) {
        let mut funcs = vec![];
        for instance in self.merger.instances.values() {
            let references = instance.module.uses.references.iter();
            funcs.extend(references.map(|&func| self.numbering.func(instance.funcs[func as usize])));
        }
        if !funcs.is_empty() {
            self.sections.elems.declared(Elements::Functions(Cow::Owned(funcs)));
        }
    }

    fn declare_func(&mut self, func: FuncId) {
        let name = match &self.merger.funcs[func] {
            Func::Import { module, name, ty } => {
                let ty = self.type_index(ty);
                self.sections.imports.import(module, name, EntityType::Function(ty));
                qualified(module, name)
            }
            &Func::Defined { instance, body } => {
                let Instance { module, funcs, first_type, .. } = &self.merger.instances[instance];
                self.sections.funcs.function(first_type + module.funcs[body]);
                let index = (funcs.len() - module.bodies.len() + body) as u32;
                match module.func_names.get(&index) {
                    Some(name) => qualified(&module.name, name),
                    None => qualified(&module.name, &FuncId::from_u32(index).to_string()),
                }
            }
            Func::Generated { function, .. } => {
                let ty = self.type_index(&function.ty);
                self.sections.funcs.function(ty);
                qualified(GENERATED, &function.name)
            }
        };
        self.sections.func_names.append(self.numbering.func(func), &name);
    }

    fn type_index(&mut self, ty: &FuncType) -> u32 {
        let next = self.merger.type_count + self.added_types.len() as u32;
        *self.added_types.entry(ty.clone()).or_insert_with(|| {
            self.sections.types.ty().func_type(ty);
            next
        })
    }

    fn add_exports(&mut self) {
        for (name, entity) in &self.merger.exports {
            let (kind, index) = match *entity {
                Entity::Func(func) => (ExportKind::Func, self.numbering.func(func)),
                Entity::Memory(memory) => (ExportKind::Memory, self.numbering.memory(memory)),
                Entity::Table(table) => (ExportKind::Table, table.as_u32()),
                Entity::Global(global) => (ExportKind::Global, global.as_u32()),
                Entity::Tag(tag) => (ExportKind::Tag, tag.as_u32()),
            };
            self.sections.exports.export(name, kind, index);
        }
    }
}

impl Sections {
    fn finish(self, start: Option<StartSection>, bodies: &[Body]) -> Vec<u8> {
        let (mut code, mut hints) = (CodeSection::new(), BranchHints::new());
        for (index, body) in (self.imports.len()..).zip(bodies) {
            code.function(&body.function);
            if !body.hints.is_empty() {
                hints.function_hints(index, body.hints.iter().copied());
            }
        }
        let mut names = NameSection::new();
        names.functions(&self.func_names);
        names.globals(&self.global_names);

        let mut module = Module::new();
        module.section(&self.types).section(&self.imports).section(&self.funcs).section(&self.tables);
        module.section(&self.memories).section(&self.tags).section(&self.globals).section(&self.exports);
        if let Some(start) = start {
            module.section(&start);
        }
        module.section(&self.elems).section(&DataCountSection { count: self.datas.len() });
        module.section(&hints).section(&code).section(&self.datas).section(&names);
        module.finish()
    }
}

/// Joins the runs of all bodies, now that it is known where in `module` each one starts.
fn origins(module: &[u8], bodies: &[Body]) -> Result<Origins> {
    let mut origins = Origins::default();
    let mut bodies = bodies.iter();
    for payload in wp::Parser::new(0).parse_all(module) {
        if let wp::Payload::CodeSectionEntry(entry) = payload?
            && let Some(body) = bodies.next()
        {
            let start = entry.range().start as u32;
            origins.0.extend(body.runs.iter().map(|&run| Run { merged: start + run.merged, ..run }));
        }
    }
    Ok(origins)
}
