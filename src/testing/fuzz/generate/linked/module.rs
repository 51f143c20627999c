//! One module in the making: what it imports, defines and exports.

use super::Plan;
use super::body::Body;
use super::entities::{Entity, Export, Function, Global, Limits, Memory, Scope, Table, Tag};
use super::types::{Null, SignatureId, ValueType};
use crate::ir::Type;
use crate::testing::fuzz::case::{Call, Stage};
use crate::testing::fuzz::generate::random::Random;
use crate::testing::fuzz::generate::state;
use crate::testing::fuzz::sexp::{Sexp, spaced};

/// Past this many functions, a module defines another only for a signature that it has none of.
const ENOUGH_FUNCTIONS: usize = 4;

/// What becomes of a module's instance.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    /// Later stages may import from it and call it.
    Kept,
    /// The script no longer names it after its own stage, but other instances may hold its functions.
    Forgotten,
    /// Its instantiation traps, after it may have handed out functions and written to imports.
    Doomed,
}

pub struct Built {
    pub module: Sexp,
    pub exports: Vec<Export>,
    /// Calls that do things.
    pub entry_calls: Vec<Call>,
    /// Calls that show the instance's state.
    pub final_calls: Vec<Call>,
}

pub struct Module<'a> {
    pub random: &'a mut Random,
    pub plan: &'a Plan,
    pub scope: Scope,
    /// The text of its fields.
    pub fields: Vec<String>,
    pub passive_elements: Vec<(String, ValueType)>,
    pub passive_data: Vec<String>,
    /// The global into which code mixes what it sees.
    pub sum: String,
    /// The functions that `ref.func` names in code, and those that something outside code names.
    pub referenced: Vec<String>,
    pub declared: Vec<String>,
    name: String,
    fate: Fate,
    /// The share of its entities that it exports, in percent.
    openness: u32,
    exports: Vec<Export>,
    /// The functions that it defines and whose bodies are not yet written.
    unwritten: Vec<Function>,
    scratch_table: Option<String>,
    /// How many names are taken.
    names: u32,
}

impl<'a> Module<'a> {
    pub fn new(random: &'a mut Random, plan: &'a Plan, name: String, fate: Fate) -> Module<'a> {
        let openness = if fate == Fate::Kept { random.pick(&[30, 60, 90]) } else { random.pick(&[0, 30]) };
        Module {
            random,
            plan,
            scope: Scope::default(),
            fields: vec![],
            passive_elements: vec![],
            passive_data: vec![],
            sum: format!("${name}_sum"),
            referenced: vec![],
            declared: vec![],
            name,
            fate,
            openness,
            exports: vec![],
            unwritten: vec![],
            scratch_table: None,
            names: 0,
        }
    }

    /// Writes the module, which may import any of `offered`.
    pub fn build(mut self, offered: &[Export]) -> Built {
        self.define_types();
        self.import_some(offered);
        let imported_memories = self.scope.memories.len();
        self.define_some();
        self.add_segments();
        let entry_calls = self.add_entries();
        self.write_functions();
        let probe_calls = self.add_probe();
        self.write_functions();
        self.declare_referenced_functions();

        let module = Sexp::parse(&format!("(module ${} {})", self.name, spaced(&self.fields)));
        let mut stage = Stage { module, calls: probe_calls };
        let mut globals = vec![(self.sum, Type::I64)];
        for global in self.scope.globals.into_iter().filter(|global| global.is_mutable) {
            globals.push((global.name, global.ty.top()));
        }
        state::observe_globals(&mut stage, &globals);
        for memory in &self.scope.memories[imported_memories..] {
            state::observe_memory(&mut stage, &memory.name, memory.index, 0);
        }
        Built { module: stage.module, exports: self.exports, entry_calls, final_calls: stage.calls }
    }

    /// Writes the bodies that are missing. Each may ask for more functions and globals.
    fn write_functions(&mut self) {
        while let Some(function) = self.unwritten.pop() {
            let text = Body::function(self, &function);
            self.fields.push(text);
        }
    }

    /// A name that nothing else in the case has.
    pub fn name(&mut self, kind: &str) -> String {
        self.names += 1;
        format!("${}_{kind}{}", self.name, self.names)
    }

    /// Whether to leave out a guard against a trap.
    pub fn hazard(&mut self) -> bool {
        self.random.percent(self.plan.hazard)
    }

    /// Puts unused types among the case's signatures, so that these have other indices in each module.
    fn define_types(&mut self) {
        for (id, signature) in self.plan.types.signatures.iter() {
            if self.random.percent(20) {
                let name = self.name("unused");
                self.fields.push(format!("(type {name} (func (param f32)))"));
            }
            self.fields.push(format!("(type {id} (func {signature}))"));
        }
    }

    fn has_room_for(&self, keyword: &str) -> bool {
        match keyword {
            "table" => self.scope.tables.is_empty() || self.plan.features.reference_types(),
            "memory" => self.scope.memories.is_empty() || self.plan.features.multi_memory(),
            _ => true,
        }
    }

    /// Most modules import only some kinds, since each kind ties two instances together in its own way.
    fn import_some(&mut self, offered: &[Export]) {
        let mut kinds = Entity::KEYWORDS;
        self.random.shuffle(&mut kinds);
        let kinds = &kinds[..self.random.pick(&[1, 1, 2, 3, 5, 5])];
        for export in offered.iter().filter(|export| kinds.contains(&export.entity.keyword())) {
            // What is imported twice has two names that an optimizer must not take to be apart.
            for _ in 0..self.random.pick(&[0, 1, 1, 1, 1, 2]) {
                if self.has_room_for(export.entity.keyword()) {
                    self.import(export);
                }
            }
        }
    }

    fn import(&mut self, export: &Export) {
        let name = self.name(export.entity.keyword());
        let entity = export.entity.imported(name, self.random);
        let limits = self.random.pick(&[Limits::Exact, Limits::Loose]);
        let declaration = entity.declaration(&self.plan.types, limits);
        let field = &export.entity.name()[1..];
        self.fields.push(format!("(import \"{}\" \"{field}\" ({declaration}))", export.module));
        if self.random.percent(self.openness / 3) {
            self.export(&export.entity, entity.name());
        }
        self.scope.add(entity);
    }

    /// Exports `definition`, which this module knows as `name`, unless it already does.
    fn export(&mut self, definition: &Entity, name: &str) {
        if self.exports.iter().any(|export| export.entity.name() == definition.name()) {
            return;
        }
        let field = &definition.name()[1..];
        self.fields.push(format!("(export \"{field}\" ({} {name}))", definition.keyword()));
        self.exports.push(Export { module: self.name.clone(), entity: definition.clone() });
    }

    /// Puts a new entity in scope, and perhaps exports it.
    fn introduce(&mut self, entity: Entity) {
        if self.random.percent(self.openness) {
            self.export(&entity, entity.name());
        }
        self.scope.add(entity);
    }

    fn define(&mut self, entity: Entity, initializer: &str) {
        self.fields.push(format!("({} {initializer})", entity.declaration(&self.plan.types, Limits::Exact)));
        self.introduce(entity);
    }

    fn define_some(&mut self) {
        self.fields.push(format!("(global {} (mut i64) (i64.const 0))", self.sum));
        for _ in 0..self.random.within(0..=4) {
            self.define_global();
        }
        for _ in 0..self.random.pick(&[0, 1, 1, 2]) {
            if self.has_room_for("table") {
                self.define_table();
            }
        }
        if self.random.percent(40) && self.has_room_for("memory") {
            let is_shared = self.plan.features.threads() && self.random.percent(20);
            let memory = Memory { name: self.name("memory"), index: self.index_type(), is_shared };
            self.define(Entity::Memory(memory), "");
        }
        if self.plan.features.exceptions() && self.random.percent(50) {
            let len = self.random.within(0..=if self.plan.features.multi_value() { 2 } else { 1 });
            let payload = self.random.picks(&self.plan.types.values, len);
            let tag = Tag { name: self.name("tag"), payload };
            self.define(Entity::Tag(tag), "");
        }
    }

    fn index_type(&mut self) -> Type {
        if self.plan.features.memory64() && self.random.percent(20) { Type::I64 } else { Type::I32 }
    }

    fn define_global(&mut self) {
        let name = self.name("global");
        if self.random.percent(25) {
            let index = self.index_type();
            let offset = self.offset(index);
            let ty = ValueType::Number(index);
            let small_value = Some(offset.value);
            let global = Global { name, ty, is_mutable: false, is_imported: false, small_value };
            return self.define(Entity::Global(global), &offset.code);
        }
        let ty = self.plan.types.pick_to_share(self.random);
        let is_mutable = self.random.percent(50);
        self.define_global_of(name, ty, is_mutable);
    }

    /// The name of a new mutable global.
    pub fn variable(&mut self, ty: ValueType) -> String {
        let name = self.name("global");
        self.define_global_of(name.clone(), ty, true);
        name
    }

    fn define_global_of(&mut self, name: String, ty: ValueType, is_mutable: bool) {
        let initializer = self.constant_expression(ty);
        let global = Global { name, ty, is_mutable, is_imported: false, small_value: None };
        self.define(Entity::Global(global), &initializer);
    }

    fn define_table(&mut self) {
        let element = self.random.pick(&self.plan.types.elements);
        let is_accessed = self.random.percent(60);
        let table = Table { name: self.name("table"), element, index: self.index_type(), is_accessed };
        let may_have_initializer = self.plan.features.function_references();
        if element.null == Null::Excluded || (may_have_initializer && self.random.percent(25)) {
            let initializer = self.table_initializer(element);
            self.define(Entity::Table(table), &initializer);
        } else {
            self.define(Entity::Table(table.clone()), "");
            if element.null == Null::Avoided {
                self.fill(&table);
            }
        }
    }

    /// A table of one slot, through which code calls an untyped reference.
    pub fn scratch_table(&mut self) -> String {
        if let Some(name) = &self.scratch_table {
            return name.clone();
        }
        let name = self.name("scratch");
        self.fields.push(format!("(table {name} 1 funcref)"));
        self.scratch_table = Some(name.clone());
        name
    }

    /// The name of a function that has `signature`, which may be a new one.
    pub fn function(&mut self, signature: SignatureId) -> String {
        let wants_another = self.scope.functions.len() < ENOUGH_FUNCTIONS && self.random.percent(40);
        let fitting = self.scope.functions.iter().filter(|function| function.signature == signature);
        if !wants_another && let Some(function) = self.random.any(fitting) {
            return function.name.clone();
        }
        let function = Function { name: self.name("func"), signature };
        self.unwritten.push(function.clone());
        self.introduce(Entity::Function(function.clone()));
        function.name
    }

    /// Adds the functions that the script calls, and perhaps a start function.
    fn add_entries(&mut self) -> Vec<Call> {
        let mut starts_with_trap = false;
        if self.fate == Fate::Doomed {
            starts_with_trap = !(self.random.percent(60) && self.add_segment_out_of_bounds());
        }
        if starts_with_trap || self.random.percent(35) {
            let name = self.name("start");
            let text = Body::start(self, &name, starts_with_trap);
            self.fields.extend([text, format!("(start {name})")]);
        }
        if self.fate == Fate::Doomed {
            return vec![];
        }
        let name = self.name("entry");
        let text = Body::entry(self, &name);
        self.fields.push(text);
        let mut calls = vec![];
        for _ in 0..2 {
            calls.push(Call { function: name[1..].into(), args: vec![self.random.constant(Type::I32)] });
        }
        calls
    }

    /// Adds a function that calls whatever the tables and globals hold.
    fn add_probe(&mut self) -> Vec<Call> {
        if self.fate != Fate::Kept {
            return vec![];
        }
        let name = self.name("probe");
        let text = Body::probe(self, &name);
        self.fields.push(text);
        vec![Call { function: name[1..].into(), args: vec![] }]
    }

    /// Code may refer only to functions that something else names. There are several ways to see to that.
    fn declare_referenced_functions(&mut self) {
        for name in std::mem::take(&mut self.referenced) {
            if self.declared.contains(&name) {
                continue;
            }
            let field = match self.random.within(0..=2) {
                0 if self.plan.features.bulk_memory() => format!("(elem declare func {name})"),
                1 if self.plan.features.bulk_memory() => format!("(elem func {name})"),
                _ => format!("(global funcref (ref.func {name}))"),
            };
            self.fields.push(field);
            self.declared.push(name);
        }
    }
}
