//! Our own generator, whose programs run to their end and give an optimizer something to get wrong.
//!
//! A program ends because its loops are counted, a function calls only those before it, and recursion
//! draws on one small allowance. It does not trap because addresses, divisors and table indices are built
//! to be in range. A few programs are hazardous: there, some of those guards are left out.
//!
//! Each program uses only some of the types, and each function favors some forms of code and lacks others.
//! That reaches more than an even mix would (Groce and others, *Swarm Testing*).

mod body;
mod calls;
mod control;
mod exceptions;
mod expressions;
mod idioms;
mod memory;
mod references;

use body::Body;
use calls::Group;
use memory::{Layout, TWIN};

use super::random::Random;
use super::state;
use crate::ir::{Const, Signature, Type};
use crate::testing::fuzz::case::{Call, Case, literal};
use crate::testing::fuzz::host;
use crate::testing::fuzz::sexp::{Sexp, spaced};

/// The share of programs that may trap, in percent.
const HAZARDOUS: u32 = 15;

/// How many recursive calls an instance makes in all.
const RECURSIONS: u32 = 10;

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
    habits: Vec<Option<Const>>,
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
    /// The types in use, each as often as it should be chosen.
    types: Vec<Type>,
    layout: Layout,
    globals: Vec<Variable>,
    functions: Vec<Function>,
    groups: Vec<Group>,
    /// The payload of each tag. A program without any has no exceptions.
    tags: Vec<Vec<Type>>,
    /// Whether references to the table's functions get out. If none does, an optimizer sees all their callers.
    takes_references: bool,
    mutates_table: bool,
    /// The position in `functions` of the one that the host is asked to call.
    callback: Option<usize>,
    /// The text of the module's fields.
    fields: Vec<String>,
}

pub fn generate(random: &mut Random) -> Case {
    let mut plan = Plan::new(random);
    let hazardous = random.percent(HAZARDOUS);
    let hazard = if hazardous { 2 } else { 0 };
    if random.percent(20) {
        plan.add_tags(random);
    }
    if random.percent(25) {
        plan.add_function(random, Signature::default(), Budget { statements: 6, hazard });
        plan.callback = Some(0);
        plan.fields.insert(0, host::IMPORT.into());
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
    for _ in 0..if hazardous { 10 } else { 0 } {
        let signature = Signature { params: vec![Type::I32, random.pick(&plan.types)], results: vec![] };
        let statements = random.within(1..=3);
        plan.add_function(random, signature, Budget { statements, hazard: 40 });
    }
    plan.finish(random, inner, hazardous)
}

impl Plan {
    fn new(random: &mut Random) -> Plan {
        let mut types = vec![Type::I32, Type::I32, Type::I64];
        for (ty, chance) in [(Type::F32, 30), (Type::F64, 40), (Type::V128, 35)] {
            if random.percent(chance) {
                types.extend(vec![ty; random.pick(&[1, 1, 4])]);
            }
        }
        let layout = Layout::new(random);
        let mut fields = layout.fields(random);
        fields.push("(global $sum (mut i64) (i64.const 0))".into());
        fields.push(format!("(global $recursions (mut i32) (i32.const {RECURSIONS}))"));
        let mut globals = vec![];
        for index in 0..random.within(1..=5) {
            let (name, ty) = (format!("$g{index}"), random.pick(&types));
            let declared_mutable = random.percent(85);
            let declared = if declared_mutable { format!("(mut {ty})") } else { ty.to_string() };
            fields.push(format!("(global {name} {declared} {})", literal(random.constant(ty))));
            globals.push(Variable { name, ty, mutable: declared_mutable && random.percent(80) });
        }
        let takes_references = random.percent(65);
        let mutates_table = takes_references && random.percent(60);
        Plan {
            types,
            layout,
            globals,
            functions: vec![],
            groups: vec![],
            tags: vec![],
            takes_references,
            mutates_table,
            callback: None,
            fields,
        }
    }

    /// Some signatures have more parameters or results than there are registers for.
    fn signature(&self, random: &mut Random) -> Signature {
        let (params, results) =
            (random.pick(&[0, 1, 2, 2, 3, 4, 9, 20]), random.pick(&[0, 1, 1, 1, 1, 2, 3, 12]));
        let mut list = |len| (0..len).map(|_| random.pick(&self.types)).collect();
        let (params, results) = (list(params), list(results));
        // A tail call needs a callee with the same results.
        let earlier = random.any(&self.functions).filter(|_| random.percent(30));
        Signature { params, results: earlier.map_or(results, |function| function.signature.results.clone()) }
    }

    fn add_function(&mut self, random: &mut Random, signature: Signature, budget: Budget) {
        let mut habits: Vec<_> =
            signature.params.iter().map(|&ty| random.percent(30).then(|| random.constant(ty))).collect();
        let is_resumable = signature.params.first() == Some(&Type::I32) && random.percent(20);
        if is_resumable {
            habits[0] = Some(Const::int(Type::I32, random.pick(&[0, 0, 1])));
        }
        let mut function = Function { name: self.next_name(), signature, habits, is_resumable, cost: 0 };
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
        for (index, function @ Function { name, signature, .. }) in self.functions.iter().enumerate() {
            let is_used = ["call", "ref.func"].iter().any(|word| text.contains(&format!("({word} ${name}")));
            if index >= inner || !is_used || random.percent(20) {
                let mut name = name.clone();
                if !self.tags.is_empty() && !hazardous {
                    name += "_caught";
                    self.fields.push(exceptions::catching(&name, function));
                }
                for _ in 0..random.within(2..=4) {
                    let args = signature.params.iter().map(|&ty| random.constant(ty)).collect();
                    calls.push(Call { function: name.clone(), args });
                }
            }
        }
        random.shuffle(&mut calls);

        let mut case = Case { module: Sexp::parse(&format!("(module {})", spaced(&self.fields))), calls };
        let globals = self.globals.into_iter().map(|global| (global.name, global.ty));
        state::observe_globals(&mut case, &Vec::from_iter(globals.chain([("$sum".into(), Type::I64)])));
        state::observe_memory(&mut case, "0", Type::I32, self.layout.last_page());
        if let Some(at) = self.layout.twin {
            state::observe_memory(&mut case, TWIN, at, 0);
        }
        case
    }
}
