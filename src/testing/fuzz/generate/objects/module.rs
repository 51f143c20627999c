//! One module in the making: what it imports, defines and exports.

use rustc_hash::FxHashMap;

use super::body::Body;
use super::constants::SEGMENT_LEN;
use super::types::{Heap, I32, Kind, Null, Signature, Slot, TypeId, Types, ValueType};
use super::{Hazard, Plan};
use crate::ir::Type;
use crate::testing::fuzz::case::{Call, Stage};
use crate::testing::fuzz::generate::random::Random;
use crate::testing::fuzz::sexp::{Sexp, spaced};

/// The length of each table at the start.
pub const TABLE_LEN: u32 = SEGMENT_LEN;

/// The rank of the functions that the script calls, which is above all others.
pub const ENTRY_RANK: usize = 3;

/// Past this many functions, a module defines another only for a type that it has none of.
const ENOUGH_FUNCTIONS: u32 = 9;

/// Past this many, references are to the functions that there are, which leaves room for those of direct calls.
const ENOUGH_TO_REFER_TO: u32 = 5;

#[derive(Clone)]
pub struct Global {
    pub name: String,
    pub slot: Slot,
    pub is_mutable: bool,
}

#[derive(Clone)]
pub struct Table {
    pub name: String,
    pub slot: Slot,
    /// Whether code writes to it.
    pub is_mutable: bool,
}

#[derive(Clone)]
pub struct Tag {
    pub name: String,
    pub payload: Vec<ValueType>,
}

#[derive(Clone)]
pub struct Function {
    pub name: String,
    /// Without one, it is only called directly.
    pub ty: Option<TypeId>,
    pub signature: Signature,
    pub rank: usize,
}

/// What a module can name, or what it exports. An import has the name that its definition has.
#[derive(Default)]
pub struct Scope {
    pub globals: Vec<Global>,
    pub tables: Vec<Table>,
    pub tags: Vec<Tag>,
    pub functions: Vec<Function>,
}

pub struct Built {
    pub module: Sexp,
    pub exported: Scope,
    /// Calls that do things.
    pub entry_calls: Vec<Call>,
    /// Calls that show the instance's state.
    pub final_calls: Vec<Call>,
}

pub struct Module<'a> {
    pub random: &'a mut Random,
    pub types: &'a Types,
    pub plan: Plan,
    pub scope: Scope,
    /// The text of its fields.
    pub fields: Vec<String>,
    /// By the type that decides, the field's position and the field's type.
    pub usual_values: FxHashMap<(TypeId, usize, ValueType), String>,
    pub passive_segments: FxHashMap<ValueType, String>,
    /// Whether its code uses the helpers for a long list.
    pub has_list: bool,
    position: u32,
    /// The functions that it defines and whose bodies are not yet written.
    unwritten: Vec<Function>,
    function_count: u32,
    /// How many names are taken.
    names: u32,
}

/// The rank of the functions of a type. It is the same for all types that a cast could take for each other.
pub fn rank_of(signature: &Signature) -> usize {
    signature.params.len() % (ENTRY_RANK - 1)
}

impl<'a> Module<'a> {
    pub fn new(random: &'a mut Random, types: &'a Types, plan: Plan, position: u32) -> Module<'a> {
        Module {
            has_list: random.percent(20),
            random,
            types,
            plan,
            scope: Scope::default(),
            fields: types.declarations(),
            usual_values: FxHashMap::default(),
            passive_segments: FxHashMap::default(),
            position,
            unwritten: vec![],
            function_count: 0,
            names: 0,
        }
    }

    /// Writes the module, which imports all that the one before it has exported.
    pub fn build(mut self, imported: Scope, percent_exported: u32) -> Built {
        self.import(imported);
        self.define_state();
        let entry_calls = self.add_entries();
        while let Some(function) = self.unwritten.pop() {
            let text = Body::function(&mut self, &function);
            self.fields.push(text);
        }
        let referable = self.scope.functions.iter().filter(|function| function.ty.is_some());
        self.fields.push(format!("(elem declare func {})", spaced(referable.map(|function| &function.name))));
        self.add_helpers();
        let exported = self.export(percent_exported);

        let mut module = Sexp::parse(&format!("(module $m{} {})", self.position, spaced(&self.fields)));
        if self.random.percent(15) {
            self.add_twins(&mut module);
        }
        let mut stage = Stage { module, calls: vec![] };
        self.observe_state(&mut stage);
        Built { module: stage.module, exported, entry_calls, final_calls: stage.calls }
    }

    /// The name of the module's only thing of this kind.
    pub fn own(&self, kind: &str) -> String {
        format!("$m{}_{kind}", self.position)
    }

    /// A name that nothing else in the case has.
    pub fn name(&mut self, kind: &str) -> String {
        self.names += 1;
        format!("{}{}", self.own(kind), self.names)
    }

    /// Whether to leave out a guard against a trap.
    pub fn hazard(&mut self, kind: Hazard) -> bool {
        kind == self.plan.hazard && self.random.percent(self.plan.percent_unguarded)
    }

    fn import(&mut self, imported: Scope) {
        let mut import = |name: &str, description: String| {
            self.fields.push(format!("(import \"m{}\" \"{}\" {description})", self.position - 1, &name[1..]));
        };
        for Global { name, slot, is_mutable } in &imported.globals {
            import(name, format!("(global {name} {})", global_type(*slot, *is_mutable)));
        }
        for Table { name, slot, .. } in &imported.tables {
            import(name, format!("(table {name} {TABLE_LEN} {slot})"));
        }
        for Tag { name, payload } in &imported.tags {
            import(name, format!("(tag {name} (param {}))", spaced(payload)));
        }
        for Function { name, ty, signature, .. } in &imported.functions {
            let ty = spaced(ty.map(|id| format!("(type {id})")));
            import(name, format!("(func {name} {ty} {signature})"));
        }
        self.scope = imported;
    }

    fn export(&mut self, percent: u32) -> Scope {
        let Scope { globals, tables, tags, functions } = &self.scope;
        let mut export = |kind: &str, name: &str| {
            let is_exported = self.random.percent(percent);
            if is_exported {
                self.fields.push(format!("(export \"{}\" ({kind} {name}))", &name[1..]));
            }
            is_exported
        };
        Scope {
            globals: globals.iter().filter(|global| export("global", &global.name)).cloned().collect(),
            tables: tables.iter().filter(|table| export("table", &table.name)).cloned().collect(),
            tags: tags.iter().filter(|tag| export("tag", &tag.name)).cloned().collect(),
            functions: functions.iter().filter(|function| export("func", &function.name)).cloned().collect(),
        }
    }

    fn define_state(&mut self) {
        for _ in 0..self.random.within(2..=6) {
            let holds = self.types.any_reference(self.random);
            let (slot, is_mutable) = (self.types.slot(self.random, holds), self.random.percent(65));
            let initializer = self.constant(holds, 2);
            self.define_global(slot, is_mutable, &initializer);
        }
        if self.random.percent(50) {
            let holds = self.types.any_reference(self.random);
            self.define_table(holds);
        }
        if let Some(id) = self.random.any(self.types.of_kind(Kind::Func)) {
            self.define_table(ValueType::Ref(Heap::Defined(id), Null::Avoided));
        }
        for _ in 0..self.random.pick(&[0, 0, 1, 2]) {
            let len = self.random.pick(&[0, 1, 1, 2, 3, 10]);
            let payload = Vec::from_iter((0..len).map(|_| self.types.any_type(self.random)));
            let name = self.name("tag");
            self.fields.push(format!("(tag {name} (param {}))", spaced(&payload)));
            self.scope.tags.push(Tag { name, payload });
        }
    }

    /// Returns its name.
    pub fn define_global(&mut self, slot: Slot, is_mutable: bool, initializer: &str) -> String {
        let name = self.name("global");
        self.fields.push(format!("(global {name} {} {initializer})", global_type(slot, is_mutable)));
        self.scope.globals.push(Global { name: name.clone(), slot, is_mutable });
        name
    }

    fn define_table(&mut self, holds: ValueType) {
        let name = self.name("table");
        let mut slot = self.types.slot(self.random, holds);
        let mut initializer = self.constant(holds, 1);
        // A table's initializer may not read the module's globals.
        if let ValueType::Ref(heap, null) = slot.declared
            && (initializer.contains("global.get") || self.random.percent(50))
        {
            slot.declared = ValueType::Ref(heap, null.max(Null::Avoided));
            initializer.clear();
        }
        self.fields.push(format!("(table {name} {TABLE_LEN} 64 {slot} {initializer})"));
        if initializer.is_empty() || self.random.percent(30) {
            let items = self.element_list(slot.declared, holds);
            self.fields.push(format!("(elem (table {name}) (i32.const 0) {items})"));
        }
        self.scope.tables.push(Table { name, slot, is_mutable: self.random.percent(65) });
    }

    fn add_entries(&mut self) -> Vec<Call> {
        let mut calls = vec![];
        for _ in 0..self.random.within(1..=3) {
            let name = self.name("entry");
            for _ in 0..self.random.within(1..=3) {
                calls.push(Call { function: name[1..].into(), args: vec![self.random.constant(Type::I32)] });
            }
            let signature = Signature { params: vec![I32.into()], results: vec![I32.into()] };
            self.unwritten.push(Function { name, ty: None, signature, rank: ENTRY_RANK });
        }
        if self.random.percent(15) {
            let (start, entry) = (self.own("start"), &calls[0].function);
            self.fields.push(format!("(func {start} (drop (call ${entry} (i32.const 5)))) (start {start})"));
        }
        calls
    }

    pub fn has_room_for_a_function(&self) -> bool {
        self.function_count < ENOUGH_FUNCTIONS
    }

    /// Its body is written later.
    pub fn define_function(&mut self, ty: Option<TypeId>, signature: Signature, rank: usize) -> Function {
        let function = Function { name: self.name("func"), ty, signature, rank };
        self.function_count += 1;
        self.scope.functions.push(function.clone());
        self.unwritten.push(function.clone());
        function
    }

    /// A reference to some function of exactly this type.
    pub fn function_reference(&mut self, id: TypeId) -> String {
        let known = self.random.any(self.scope.functions.iter().filter(|function| function.ty == Some(id)));
        let name = match known {
            Some(function) if self.function_count >= ENOUGH_TO_REFER_TO || self.random.percent(60) => {
                function.name.clone()
            }
            _ => {
                let signature = &self.types[id].signature;
                self.define_function(Some(id), signature.clone(), rank_of(signature)).name
            }
        };
        format!("(ref.func {name})")
    }

    /// Defines each type again under another name, and has the rest of the module use either at random.
    fn add_twins(&mut self, module: &mut Sexp) {
        let suffix = format!("_of_m{}", self.position);
        let rename = |sexp: &mut Sexp| {
            if let Some(name) = sexp.atom().filter(|atom| atom.starts_with("$type")) {
                *sexp = Sexp::Atom(format!("{name}{suffix}").into());
            }
        };
        // The keyword and the name come before the types.
        let groups = 2..2 + self.types.groups.len();
        let items = module.items_mut();
        for field in items[groups.end..].iter_mut().filter(|field| !field.is("import")) {
            // A function's signature must be spelled as its type's definition spells it.
            let parts =
                field.items_mut().iter_mut().filter(|part| !part.is_any(&["type", "param", "result"]));
            for part in parts {
                part.visit_mut(&mut |sexp| {
                    if self.random.percent(50) {
                        rename(sexp);
                    }
                });
            }
        }
        let mut twins = items[groups.clone()].to_vec();
        for twin in &mut twins {
            twin.visit_mut(&mut |sexp| rename(sexp));
        }
        items.splice(groups.start..groups.start, twins);
    }
}

fn global_type(slot: Slot, is_mutable: bool) -> String {
    if is_mutable { format!("(mut {slot})") } else { slot.to_string() }
}
