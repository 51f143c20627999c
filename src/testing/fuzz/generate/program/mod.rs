//! Our own generator, whose programs run to their end and give an optimizer something to get wrong.
//!
//! A program ends because its loops are counted, a function calls only those before it, and recursion
//! draws on one small allowance. It does not trap because addresses, divisors and table indices are built
//! to be in range. A few programs are hazardous: there, some of those guards are left out.
//!
//! Each program uses only some of the types, and each function favors some forms of code and lacks others.
//! That reaches more than an even mix would (Groce and others, *Swarm Testing*).

mod atomics;
mod body;
mod calls;
mod control;
mod exceptions;
mod expressions;
mod idioms;
mod memory;
mod references;

pub use atomics::NO_TIME;
use body::Body;
use calls::Group;
use memory::{Layout, SECOND_MEMORY};
use wasmparser::WasmFeatures;

use super::random::Random;
use super::state;
use crate::ir::{Const, Signature, Type};
use crate::testing::fuzz::case::{Call, Case, Stage, literal};
use crate::testing::fuzz::sexp::{Sexp, spaced};

/// The share of programs that may trap, in percent.
const HAZARDOUS: u32 = 15;

/// How many recursive calls an instance makes in all.
const RECURSIONS: u32 = 10;

/// A module whose one function calls the function that it is given. To an optimizer that is an unknown import
/// through which the program is entered again, so anything that an escaped function touches may change.
const HOST: &str = r#"(module $host
  (table $host_table 1 funcref)
  (func $host_call (param funcref)
    (table.set $host_table (i32.const 0) (local.get 0))
    (call_indirect $host_table (i32.const 0)))
  (export "host_call" (func $host_call)))"#;

const HOST_IMPORT: &str = r#"(import "host" "host_call" (func $host (param funcref)))"#;

/// A local or a global.
#[derive(Clone)]
struct Variable {
    name: String,
    ty: Type,
    mutable: bool,
}

#[derive(Clone)]
struct Function {
    name: String,
    signature: Signature,
    /// For each parameter, the constant that callers tend to pass, if there is one.
    usual_arguments: Vec<Option<Const>>,
    /// Whether it begins with a switch on its first parameter, as Go's functions do.
    is_resumable: bool,
    /// A bound on the statements that a call executes.
    cost: u32,
}

/// How much code a function gets, and how careless it is.
#[derive(Clone, Copy)]
struct Budget {
    statements: u32,
    /// The share of guards that are left out, in percent.
    hazard: u32,
}

/// The module so far.
struct Plan {
    features: WasmFeatures,
    /// The types in use, each as often as it should be chosen.
    types: Vec<Type>,
    layout: Layout,
    globals: Vec<Variable>,
    functions: Vec<Function>,
    groups: Vec<Group>,
    /// The payload of each tag. A program without any has no exceptions.
    tags: Vec<Vec<Type>>,
    /// Whether its handlers have the legacy form.
    is_legacy: bool,
    /// Whether references to the table's functions get out. If not, an optimizer sees all their callers.
    takes_references: bool,
    mutates_table: bool,
    /// The position in `functions` of the one that the host is asked to call.
    callback: Option<usize>,
    /// The text of the module's fields.
    fields: Vec<String>,
}

pub fn generate(random: &mut Random, features: WasmFeatures) -> Case {
    let mut plan = Plan::new(random, features);
    let hazardous = random.percent(HAZARDOUS);
    let hazard = if hazardous { 2 } else { 0 };
    if features.exceptions() && random.percent(22) {
        plan.add_tags(random);
    }
    if plan.may_take_references() && random.percent(28) {
        plan.add_function(random, Signature::default(), Budget { statements: 6, hazard });
        plan.callback = Some(0);
        plan.fields.insert(0, HOST_IMPORT.into());
        plan.fields.push(format!("(elem declare func ${})", plan.functions[0].name));
    }
    for _ in 0..random.within(1..=4) {
        let signature = plan.signature(random);
        let first = plan.functions.len();
        for _ in 0..random.pick(&[1, 1, 1, 2, 3]) {
            let statements = random.pick(&[1, 3, 6, 12, 24]);
            if plan.functions.len() > first && random.percent(30) {
                plan.add_twin(random);
            } else {
                plan.add_function(random, signature.clone(), Budget { statements, hazard });
            }
        }
        if random.percent(50) {
            plan.add_group(random, first..plan.functions.len());
        }
    }
    if plan.tags.is_empty() && random.percent(10) {
        plan.add_function(random, Signature::default(), Budget { statements: 4, hazard });
        plan.fields.push(format!("(start ${})", plan.functions[plan.functions.len() - 1].name));
    }
    let inner = plan.functions.len();
    let signature = plan.signature(random);
    plan.add_function(random, signature, Budget { statements: 20, hazard });
    // A trap ends its call, so many short functions try more traps than a long one does.
    let short_functions = if hazardous { 10 } else { 0 };
    for _ in 0..short_functions {
        let signature = Signature { params: vec![Type::I32, random.pick(&plan.types)], results: vec![] };
        let statements = random.within(1..=3);
        plan.add_function(random, signature, Budget { statements, hazard: 40 });
    }
    plan.finish(random, inner, hazardous)
}

impl Plan {
    fn new(random: &mut Random, features: WasmFeatures) -> Plan {
        let mut types = vec![Type::I32, Type::I32, Type::I64];
        let vector_chance = if features.simd() { 38 } else { 0 };
        for (ty, chance) in [(Type::F32, 30), (Type::F64, 40), (Type::V128, vector_chance)] {
            if random.percent(chance) {
                types.extend(vec![ty; random.pick(&[1, 1, 4])]);
            }
        }
        let layout = Layout::new(random, features);
        let mut fields = layout.fields(random);
        fields.push("(global $sum (mut i64) (i64.const 0))".into());
        fields.push(format!("(global $recursions (mut i32) (i32.const {RECURSIONS}))"));
        let mut globals = vec![];
        for index in 0..random.within(1..=5) {
            let name = format!("$g{index}");
            let ty = random.pick(&types);
            let declared_mutable = random.percent(85);
            let declared = if declared_mutable { format!("(mut {ty})") } else { ty.to_string() };
            fields.push(format!("(global {name} {declared} {})", literal(random.constant(ty))));
            globals.push(Variable { name, ty, mutable: declared_mutable && random.percent(80) });
        }
        let mut plan = Plan {
            features,
            types,
            layout,
            globals,
            functions: vec![],
            groups: vec![],
            tags: vec![],
            is_legacy: false,
            takes_references: false,
            mutates_table: false,
            callback: None,
            fields,
        };
        plan.takes_references = plan.may_take_references() && random.percent(72);
        plan.mutates_table = plan.takes_references && random.percent(60);
        plan
    }

    /// The segments that declare referenced functions came with bulk memory.
    fn may_take_references(&self) -> bool {
        self.features.reference_types() && self.features.bulk_memory()
    }

    /// `count`, or as many values as a function or a block may give.
    fn limit_values(&self, count: u32) -> u32 {
        if self.features.multi_value() { count } else { count.min(1) }
    }

    /// Some signatures have more parameters or results than there are registers for.
    fn signature(&self, random: &mut Random) -> Signature {
        let param_count = random.pick(&[0, 1, 2, 2, 3, 4, 9, 20]);
        let result_count = self.limit_values(random.pick(&[0, 1, 1, 1, 1, 2, 3, 12]));
        let params = random.picks(&self.types, param_count);
        let results = match random.any(&self.functions) {
            // A tail call needs a callee with the same results.
            Some(earlier) if random.percent(30) => earlier.signature.results.clone(),
            _ => random.picks(&self.types, result_count),
        };
        Signature { params, results }
    }

    fn add_function(&mut self, random: &mut Random, signature: Signature, budget: Budget) {
        let mut usual_arguments = vec![];
        for &ty in &signature.params {
            usual_arguments.push(if random.percent(30) { Some(random.constant(ty)) } else { None });
        }
        let is_resumable = signature.params.first() == Some(&Type::I32) && random.percent(20);
        if is_resumable {
            usual_arguments[0] = Some(Const::int(Type::I32, random.pick(&[0, 0, 1])));
        }
        let mut function =
            Function { name: self.next_name(), signature, usual_arguments, is_resumable, cost: 0 };
        let (text, cost) = Body::generate(random, self, &function, budget);
        function.cost = cost;
        self.fields.push(text);
        self.functions.push(function);
    }

    /// Adds a copy of the last function, which often differs from it in one place.
    fn add_twin(&mut self, random: &mut Random) {
        let original = self.functions.last().expect("a twin follows a function");
        let twin = Function { name: self.next_name(), ..original.clone() };
        let (old, new) = random.pick(&[
            ("", ""),
            (body::FIRST_SUM, "(i64.const 1)"),
            (body::FIRST_SUM, "(i64.const -1)"),
            ("i64.rotl", "i64.rotr"),
            ("load8_s ", "load8_u "),
        ]);
        let text = self.fields.last().expect("the function has a field").replacen(old, new, 1);
        self.fields.push(text.replacen(&original.name, &twin.name, 1));
        self.functions.push(twin);
    }

    fn next_name(&self) -> String {
        format!("f{}", self.functions.len())
    }

    /// Calls the functions from `inner` on, and of those before, the ones that nothing else uses and a
    /// few more. The rest stay private, so that an optimizer sees all their callers.
    fn finish(mut self, random: &mut Random, inner: usize, hazardous: bool) -> Case {
        self.fields.push(self.table());
        let text = self.fields.concat();
        let mut calls = vec![];
        for (index, function) in self.functions.iter().enumerate() {
            let Function { name, signature, .. } = function;
            let is_used = ["call", "ref.func"].iter().any(|word| text.contains(&format!("({word} ${name}")));
            if index >= inner || !is_used || random.percent(20) {
                let mut name = name.clone();
                if !self.tags.is_empty() && !hazardous {
                    name += "_caught";
                    self.fields.push(exceptions::catching(&name, function, self.is_legacy));
                }
                for _ in 0..random.within(2..=4) {
                    let args = signature.params.iter().map(|&ty| random.constant(ty)).collect();
                    calls.push(Call { function: name.clone(), args });
                }
            }
        }
        random.shuffle(&mut calls);

        let mut stage = Stage { module: Sexp::parse(&format!("(module {})", spaced(&self.fields))), calls };
        let mut globals = vec![("$sum".into(), Type::I64)];
        globals.extend(self.globals.into_iter().map(|global| (global.name, global.ty)));
        state::observe_globals(&mut stage, &globals);
        state::observe_memory(&mut stage, "0", Type::I32, self.layout.last_page());
        if let Some(at) = self.layout.second_memory {
            state::observe_memory(&mut stage, SECOND_MEMORY, at, 0);
        }
        if self.callback.is_none() {
            return stage.into();
        }
        Case { stages: vec![Stage { module: Sexp::parse(HOST), calls: vec![] }, stage] }
    }
}
