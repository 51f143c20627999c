//! One function of a linked case in the making, and its statements.

use super::entities::{Function, Memory, TABLE_LEN, Table};
use super::module::Module;
use super::segments::PASSIVE_LEN;
use super::types::{FuncRef, Null, SignatureId, ValueType};
use crate::ir::Type;
use crate::testing::fuzz::generate::state::mix;
use crate::testing::fuzz::sexp::spaced;

pub const I32: ValueType = ValueType::Number(Type::I32);
const I64: ValueType = ValueType::Number(Type::I64);

/// A way to write a statement. It gives nothing where it does not apply.
type Statement<Body> = fn(&mut Body) -> Option<String>;

#[derive(Clone)]
pub struct Param {
    pub name: String,
    pub ty: ValueType,
}

pub struct Body<'m, 'a> {
    pub module: &'m mut Module<'a>,
    pub params: Vec<Param>,
    /// The signatures of the functions that it may call.
    pub callable: Vec<SignatureId>,
    results: Vec<ValueType>,
    /// The declarations of its locals.
    locals: Vec<String>,
    /// How many more statements it may have.
    budget: u32,
}

impl<'m, 'a> Body<'m, 'a> {
    /// A function that nothing refers to, and that may therefore call every other.
    fn new(module: &'m mut Module<'a>, params: &[ValueType], results: &[ValueType]) -> Body<'m, 'a> {
        let callable = module.plan.types.signatures.keys().collect();
        let params = params.iter().map(|&ty| Param { name: module.name("param"), ty }).collect();
        Body { module, params, callable, results: results.into(), locals: vec![], budget: 0 }
    }

    /// The text of a function that other functions call.
    pub fn function(module: &'m mut Module<'a>, function: &Function) -> String {
        let signature = &module.plan.types.signatures[function.signature];
        let mut body = Body::new(module, &signature.params, &signature.results);
        body.callable.retain(|&other| other < function.signature);
        let mut code = vec![];
        if body.module.random.percent(60) {
            // This tells it from the other functions of its signature.
            let mark = body.value(I64, 0);
            code.push(body.observe(I64, &mark));
        }
        // There is room for a call of one parameter.
        body.budget = 1;
        for Param { name, ty } in body.params.clone() {
            let value = format!("(local.get {name})");
            if matches!(ty, ValueType::Func(_)) && body.module.random.percent(35) {
                code.push(format!("(global.set {} {value})", body.module.variable(ty)));
            } else if body.module.random.percent(70) {
                code.push(body.pass_on(ty, &value));
            }
        }
        if !body.module.scope.tags.is_empty() && body.module.random.percent(30) {
            // A call that cannot throw soon loses its handlers.
            code.extend(body.throw());
        }
        let count = body.module.random.pick(&[0, 0, 1, 2]);
        code.push(body.statements(count));
        if body.module.random.percent(40) {
            code.extend(body.attempt());
        }
        code.push(body.ending());
        body.text(&function.name, &code.join(" "))
    }

    /// The text of a function that the script calls with an `i32`.
    pub fn entry(module: &'m mut Module<'a>, name: &str) -> String {
        let mut body = Body::new(module, &[I32], &[I64]);
        let code = body.outermost_statements();
        body.text(name, &format!("{code} (global.get {})", body.module.sum))
    }

    pub fn start(module: &'m mut Module<'a>, name: &str, ends_with_trap: bool) -> String {
        let mut body = Body::new(module, &[], &[]);
        let code = body.outermost_statements();
        body.text(name, &format!("{code} {}", if ends_with_trap { "(unreachable)" } else { "" }))
    }

    /// The text of a function that calls what the module's globals and tables hold.
    pub fn probe(module: &'m mut Module<'a>, name: &str) -> String {
        let mut body = Body::new(module, &[], &[I64]);
        let mut code = vec![];
        for global in body.module.scope.globals.clone() {
            if let ValueType::Func(reference) = global.ty
                && global.is_mutable
            {
                code.push(body.call_unless_null(reference, &format!("(global.get {})", global.name)));
            }
        }
        for table in body.module.scope.tables.clone() {
            code.push(body.call_each_slot(&table));
        }
        let code = body.shielded(code.join(" "));
        body.text(name, &format!("{code} (global.get {})", body.module.sum))
    }

    fn text(&self, name: &str, code: &str) -> String {
        let params = spaced(self.params.iter().map(|Param { name, ty }| format!("(param {name} {ty})")));
        format!("(func {name} {params} (result {}) {} {code})", spaced(&self.results), spaced(&self.locals))
    }

    pub fn local(&mut self, ty: ValueType) -> String {
        let name = self.module.name("local");
        self.locals.push(format!("(local {name} {ty})"));
        name
    }

    fn outermost_statements(&mut self) -> String {
        let mut code = Vec::from_iter(self.call_statement());
        for global in self.module.scope.globals.clone() {
            if let ValueType::Func(reference) = global.ty
                && global.is_imported
                && self.module.random.percent(50)
            {
                code.push(self.call_unless_null(reference, &format!("(global.get {})", global.name)));
            }
        }
        let count = self.module.random.within(1..=3);
        code.push(self.statements(count));
        self.shielded(code.join(" "))
    }

    /// `code`, mostly with a handler that keeps exceptions from the script.
    fn shielded(&mut self, code: String) -> String {
        if !self.module.plan.features.exceptions() || self.module.hazard() {
            return code;
        }
        let label = self.module.name("shield");
        format!("(block {label} (try_table (catch_all {label}) {code}))")
    }

    /// Up to `count` statements, those inside others included.
    fn statements(&mut self, count: u32) -> String {
        self.budget = count;
        let mut code = vec![];
        while self.budget > 0 {
            code.push(self.statement());
        }
        code.join(" ")
    }

    fn statement(&mut self) -> String {
        if self.budget == 0 {
            return String::new();
        }
        self.budget -= 1;
        let forms: &[(u32, Statement<Self>)] = &[
            (2, Body::move_value),
            (5, Body::call_statement),
            (4, Body::call_what_is_held),
            (4, Body::set_global),
            (4, Body::change_table),
            (4, Body::change_memory),
            (2, Body::read_around),
            (1, Body::conditional),
            (1, Body::leave_early),
            (2, Body::throw),
            (3, Body::attempt),
        ];
        loop {
            let form = self.module.random.weighted(forms.iter().copied());
            if let Some(code) = form(self) {
                return code;
            }
        }
    }

    /// Mixes `value` into the module's sum. A vector is evaluated twice.
    fn observe(&mut self, ty: ValueType, value: &str) -> String {
        let sum = &self.module.sum;
        format!("(global.set {sum} {})", mix(&format!("(global.get {sum})"), ty.top(), value))
    }

    /// Stores `value`, calls it, or observes it. It has no effects.
    fn pass_on(&mut self, ty: ValueType, value: &str) -> String {
        let Module { random, scope, .. } = &mut *self.module;
        let global =
            random.any(scope.globals.iter().filter(|global| global.is_mutable && ty.fits(global.ty)));
        let holds_it = |table: &&Table| table.is_accessed && ty.fits(ValueType::Func(table.element));
        let table = random.any(scope.tables.iter().filter(holds_it)).cloned();
        if let Some(global) = global
            && random.percent(50)
        {
            return format!("(global.set {} {value})", global.name);
        }
        if let Some(table) = table
            && random.percent(70)
        {
            return format!("(table.set {} {} {value})", table.name, self.slot(&table));
        }
        match ty {
            ValueType::Func(reference) if self.budget > 0 && self.callable.contains(&reference.signature) => {
                self.budget -= 1;
                self.call_unless_null(reference, value)
            }
            _ => self.observe(ty, value),
        }
    }

    /// Takes values of `types` off the operand stack, and passes them on.
    fn consume(&mut self, types: &[ValueType]) -> String {
        let mut code = vec![];
        for &ty in types.iter().rev() {
            let local = self.local(ty);
            code.push(format!("(local.set {local}) {}", self.pass_on(ty, &format!("(local.get {local})"))));
        }
        code.join(" ")
    }

    fn consume_results(&mut self, signature: SignatureId) -> String {
        self.consume(&self.module.plan.types.signatures[signature].results)
    }

    fn move_value(&mut self) -> Option<String> {
        let ty = self.module.random.pick(&self.module.plan.types.values);
        Some(format!("{} {}", self.value(ty, 2), self.consume(&[ty])))
    }

    fn call_statement(&mut self) -> Option<String> {
        let signature = *self.module.random.any(&self.callable)?;
        Some(format!("{} {}", self.call(signature, 1), self.consume_results(signature)))
    }

    fn call_unless_null(&mut self, reference: FuncRef, value: &str) -> String {
        let local = self.local(ValueType::Func(reference));
        let arguments = self.arguments(reference.signature, 0);
        let call = self.call_reference(reference, &arguments, &format!("(local.get {local})"));
        let call = format!("{call} {}", self.consume_results(reference.signature));
        if reference.null != Null::Possible || self.module.hazard() {
            return format!("(local.set {local} {value}) {call}");
        }
        format!("(if (i32.eqz (ref.is_null (local.tee {local} {value}))) (then {call}))")
    }

    /// Calls the function in the slot at `index`, if there is one.
    fn call_slot(&mut self, table: &Table, index: &str) -> String {
        let Table { name, element, .. } = table;
        if element.null == Null::Possible && !self.module.hazard() {
            return self.call_unless_null(*element, &format!("(table.get {name} {index})"));
        }
        let arguments = self.arguments(element.signature, 0);
        let results = self.consume_results(element.signature);
        format!("(call_indirect {name} (type {}) {arguments} {index}) {results}", element.signature)
    }

    fn call_each_slot(&mut self, table: &Table) -> String {
        let ty = table.index;
        let counter = self.local(ValueType::Number(ty));
        let head = self.module.name("slots");
        let call = self.call_slot(table, &format!("(local.get {counter})"));
        let next = format!("(local.tee {counter} ({ty}.add (local.get {counter}) ({ty}.const 1)))");
        format!("(loop {head} {call} (br_if {head} ({ty}.ne {next} ({ty}.const {TABLE_LEN}))))")
    }

    /// Calls a function that a global or a table holds, which may be another instance's.
    fn call_what_is_held(&mut self) -> Option<String> {
        let Module { random, scope, .. } = &mut *self.module;
        if random.percent(40) {
            let is_callable = |table: &&Table| self.callable.contains(&table.element.signature);
            let table = random.any(scope.tables.iter().filter(is_callable))?.clone();
            let index = self.slot(&table);
            return Some(self.call_slot(&table, &index));
        }
        let global = random.any(&scope.globals)?.clone();
        match global.ty {
            ValueType::Func(reference) if self.callable.contains(&reference.signature) => {
                Some(self.call_unless_null(reference, &format!("(global.get {})", global.name)))
            }
            _ => None,
        }
    }

    fn set_global(&mut self) -> Option<String> {
        let mutable = self.module.scope.globals.iter().filter(|global| global.is_mutable);
        let global = self.module.random.any(mutable)?.clone();
        Some(format!("(global.set {} {})", global.name, self.value(global.ty, 1)))
    }

    fn change_table(&mut self) -> Option<String> {
        let features = self.module.plan.features;
        let table = self.accessed_table(|_| true)?;
        let Table { name, index, .. } = &table;
        let element = ValueType::Func(table.element);
        let slot = self.slot(&table);
        match self.module.random.within(0..=6) {
            0 if features.bulk_memory() => {
                let source = self.accessed_table(|other| other.fits(element))?;
                let len = if *index == source.index { *index } else { Type::I32 };
                let from = self.slot(&source);
                Some(format!("(table.copy {name} {} {slot} {from} ({len}.const 1))", source.name))
            }
            1 | 2 => {
                let fitting = self.module.passive_elements.iter().filter(|(_, ty)| ty.fits(element));
                let (segment, _) = self.module.random.any(fitting)?.clone();
                if self.module.hazard() {
                    return Some(format!("(elem.drop {segment})"));
                }
                let from = self.module.random.within(0..=PASSIVE_LEN - 1);
                Some(format!("(table.init {name} {segment} {slot} (i32.const {from}) (i32.const 1))"))
            }
            _ if !features.reference_types() => None,
            3 => Some(format!("(drop (table.grow {name} {} ({index}.const 1)))", self.value(element, 1))),
            4 if features.bulk_memory() => {
                let value = self.value(element, 1);
                Some(format!("(table.fill {name} ({index}.const 1) {value} ({index}.const 2))"))
            }
            _ => Some(format!("(table.set {name} {slot} {})", self.value(element, 1))),
        }
    }

    fn change_memory(&mut self) -> Option<String> {
        let features = self.module.plan.features;
        let memory = self.memory()?;
        let Memory { name, index, .. } = &memory;
        let address = self.address(&memory);
        match self.module.random.within(0..=8) {
            0 => Some(format!("(drop (memory.grow {name} ({index}.const 1)))")),
            1 if features.bulk_memory() => {
                Some(format!("(memory.fill {name} {address} {} ({index}.const 5))", self.value(I32, 0)))
            }
            2 if features.bulk_memory() => {
                let source = self.memory()?;
                let len = if *index == source.index { *index } else { Type::I32 };
                let from = self.address(&source);
                Some(format!("(memory.copy {name} {} {address} {from} ({len}.const 8))", source.name))
            }
            3 => {
                let segment = self.module.random.any(&self.module.passive_data)?.clone();
                if self.module.hazard() {
                    return Some(format!("(data.drop {segment})"));
                }
                Some(format!(
                    "(memory.init {name} {segment} {address} (i32.const 0) (i32.const {PASSIVE_LEN}))"
                ))
            }
            _ => {
                let ty = self.module.random.pick(&[I32, I64]);
                Some(format!("({ty}.store {name} {address} {})", self.value(ty, 1)))
            }
        }
    }

    /// Observes some state before and after a statement that may change it, perhaps under another name.
    fn read_around(&mut self) -> Option<String> {
        let ty = self.module.random.pick(&[I32, I64]);
        let read = self.state(ty)?;
        let observation = self.observe(ty, &read);
        self.budget += 1;
        Some(format!("{observation} {} {observation}", self.statement()))
    }

    fn conditional(&mut self) -> Option<String> {
        Some(format!("(if {} (then {}) (else {}))", self.condition(), self.statement(), self.statement()))
    }

    /// The results, or a tail call that gives them.
    fn ending(&mut self) -> String {
        if self.module.plan.features.tail_call()
            && self.module.random.percent(40)
            && let Some(signature) = self.callable_giving(&self.results.clone())
        {
            return self.call(signature, 1).replacen("call", "return_call", 1);
        }
        let depth = self.module.random.within(0..=1);
        self.values(&self.results.clone(), depth)
    }

    fn leave_early(&mut self) -> Option<String> {
        Some(format!("(if {} (then {} (return)))", self.condition(), self.ending()))
    }

    fn throw(&mut self) -> Option<String> {
        if !self.module.plan.features.exceptions() {
            return None;
        }
        if self.module.random.percent(20) {
            let local = self.local(ValueType::Exn);
            let is_null = format!("(ref.is_null (local.tee {local} {}))", self.value(ValueType::Exn, 1));
            return Some(format!("(if (i32.eqz {is_null}) (then (throw_ref (local.get {local}))))"));
        }
        let throw = self.throw_new()?;
        Some(format!("(if {} (then {throw}))", self.condition()))
    }

    /// A `try_table` round a call. A tail call in it leaves the handler behind.
    fn attempt(&mut self) -> Option<String> {
        let features = self.module.plan.features;
        if !features.exceptions() {
            return None;
        }
        let done = self.module.name("done");
        let caught = self.module.name("caught");
        let (mut keyword, tag, mut types) = match self.module.random.any(&self.module.scope.tags).cloned() {
            Some(tag) if self.module.random.percent(60) => ("catch".to_string(), tag.name, tag.payload),
            _ => ("catch_all".to_string(), String::new(), vec![]),
        };
        if (types.is_empty() || features.multi_value()) && self.module.random.percent(30) {
            keyword += "_ref";
            types.push(ValueType::Exn);
        }
        let mut code = vec![self.statement()];
        code.extend(self.call_statement());
        match self.module.random.within(0..=4) {
            0 => code.extend(self.throw()),
            1 => code.extend(self.leave_early()),
            _ => {}
        }
        let attempt = format!("(try_table ({keyword} {tag} {caught}) {}) (br {done})", spaced(code));
        let handler = self.consume(&types);
        Some(format!("(block {done} (block {caught} (result {}) {attempt}) {handler})", spaced(types)))
    }
}
