//! A function in the making: its variables, its budget and its choice of statements.

use super::module::{ENTRY_RANK, Function, Module};
use super::types::{Heap, Null, Slot, Types, ValueType};
use crate::testing::fuzz::generate::random::Random;
use crate::testing::fuzz::sexp::spaced;

/// For each rank, about how many statements one call may execute.
pub const BUDGETS: [u32; ENTRY_RANK + 1] = [25, 100, 400, 2500];

/// How deep expressions go.
pub const DEPTH: u32 = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Ordinary,
    /// It gets only new objects and those of other such variables, which then seldom escape.
    Private,
    /// The construct that binds it counts on its value.
    ReadOnly,
}

#[derive(Clone)]
pub struct Variable {
    pub name: String,
    pub slot: Slot,
    pub role: Role,
}

/// A way to write a piece of code. It gives nothing where it does not apply.
pub type Form<'m, 'a> = fn(&mut Body<'m, 'a>) -> Option<String>;

pub struct Body<'m, 'a> {
    pub module: &'m mut Module<'a>,
    pub types: &'a Types,
    pub function: &'m Function,
    pub variables: Vec<Variable>,
    /// The enclosing blocks that a branch may leave.
    pub labels: Vec<String>,
    /// How often the code that is being written may run in one call.
    pub trips: u32,
    /// Whether an exception that is thrown here is caught before it reaches the script.
    pub may_throw: bool,
    pub statements_left: u32,
    budget: u32,
    declarations: Vec<String>,
    names: u32,
}

impl<'m, 'a> Body<'m, 'a> {
    pub fn function(module: &'m mut Module<'a>, function: &'m Function) -> String {
        let is_entry = function.rank == ENTRY_RANK;
        let sizes: &[u32] = if is_entry { &[4, 8, 16, 24] } else { &[0, 0, 1, 2, 4, 8] };
        let mut body = Body {
            types: module.types,
            statements_left: module.random.pick(sizes),
            module,
            function,
            variables: vec![],
            labels: vec![],
            trips: 1,
            may_throw: !is_entry,
            budget: BUDGETS[function.rank],
            declarations: vec![],
            names: 0,
        };
        let mut header = vec![function.name.clone()];
        header.extend(function.ty.map(|id| format!("(type {id})")));
        for &slot in &function.signature.params {
            let name = body.name("param");
            header.push(format!("(param {name} {slot})"));
            body.variables.push(Variable { name, slot, role: Role::Ordinary });
        }
        header.push(format!("(result {})", spaced(&function.signature.results)));

        let mut code = body.declare_variables();
        while body.statements_left > 0 {
            code.push(body.outermost_statement());
        }
        // What is observed here is live across all the rest.
        let percent_observed = body.random().pick(&[0, 30, 80]);
        for variable in body.variables.clone() {
            if variable.role != Role::Private && body.percent(percent_observed) {
                code.push(body.observe_variable(&variable.name, variable.slot.declared));
            }
        }
        let tail_call = if !is_entry && body.percent(35) { body.tail_call() } else { None };
        code.push(tail_call.unwrap_or_else(|| body.values(&function.signature.results, DEPTH)));
        format!("(func {} {} {})", spaced(header), spaced(&body.declarations), spaced(code))
    }

    /// Returns the code that gives the variables their first values.
    fn declare_variables(&mut self) -> Vec<String> {
        let mut code = vec![];
        // Some functions have more live references than there are registers.
        let count = if self.percent(5) { 18 } else { self.statements_left.min(6) };
        let mut private_type = None;
        for _ in 0..count {
            // Private variables often share a type, so that their objects meet at joins.
            if private_type.is_none() || self.percent(30) {
                private_type = self.module.random.any(self.types.defined_below(Heap::Any));
            }
            let (holds, role) = match private_type {
                Some(id) if self.percent(30) => {
                    (ValueType::Ref(Heap::Defined(id), Null::Excluded), Role::Private)
                }
                _ => (self.types.any_type(self.module.random), Role::Ordinary),
            };
            let slot = self.types.slot(self.module.random, holds);
            let value =
                if role == Role::Private { self.private_value(holds, 0) } else { self.value(holds, 1) };
            let name = self.local(slot.declared);
            code.push(format!("(local.set {name} {value})"));
            self.variables.push(Variable { name, slot, role });
        }
        code
    }

    /// An entry catches what each of its statements throws, and goes on to the next.
    fn outermost_statement(&mut self) -> String {
        if self.may_throw || self.module.scope.tags.is_empty() || self.percent(30) {
            return self.statement();
        }
        self.statements_left -= 1;
        self.attempt().expect("there is a tag")
    }

    pub fn random(&mut self) -> &mut Random {
        self.module.random
    }

    pub fn percent(&mut self, chance: u32) -> bool {
        self.module.random.percent(chance)
    }

    pub fn name(&mut self, kind: &str) -> String {
        self.names += 1;
        format!("${kind}{}", self.names)
    }

    /// Declares a local, and returns its name.
    pub fn local(&mut self, ty: ValueType) -> String {
        let name = self.name("local");
        self.declarations.push(format!("(local {name} {ty})"));
        name
    }

    /// Returns code that puts `value` in a new local, and code that reads it.
    pub fn bind(&mut self, ty: ValueType, value: &str) -> (String, String) {
        let name = self.local(ty);
        (format!("(local.set {name} {value})"), format!("(local.get {name})"))
    }

    /// Takes `cost` from the budget for each trip, if there is that much.
    pub fn spend(&mut self, cost: u32) -> Option<()> {
        self.budget = self.budget.checked_sub(cost * self.trips)?;
        Some(())
    }

    /// The code of one of `forms`, of which some always apply.
    pub fn choose(&mut self, forms: &[(u32, Form<'m, 'a>)]) -> String {
        loop {
            if let Some(code) = self.random().weighted(forms.iter().copied())(self) {
                return code;
            }
        }
    }

    /// A few statements, or none if the function is long enough.
    pub fn statements(&mut self) -> String {
        let mut code = vec![];
        for _ in 0..self.random().within(1..=3) {
            if self.statements_left > 0 {
                code.push(self.statement());
            }
        }
        code.join(" ")
    }

    pub fn statement(&mut self) -> String {
        self.statements_left = self.statements_left.saturating_sub(1);
        self.budget = self.budget.saturating_sub(self.trips);
        self.choose(&[
            (10, Body::assign),
            (10, Body::observe),
            (10, Body::store_field),
            (8, Body::change_some_array),
            (5, Body::store_global),
            (3, Body::change_table),
            (5, Body::load_store_load),
            (6, Body::store_young_in_old),
            (4, Body::churn),
            (4, Body::change_list),
            (7, Body::call_statement),
            (4, Body::conditional),
            (4, Body::repeat),
            (4, Body::array_loop),
            (6, Body::juggle),
            (4, Body::type_switch),
            (2, Body::branch),
            (3, Body::attempt),
            (4, Body::throw),
            (3, Body::hold_exception),
            (3, Body::leave),
        ])
    }

    fn assign(&mut self) -> Option<String> {
        let assignable = self.variables.iter().filter(|variable| variable.role != Role::ReadOnly);
        let Variable { name, slot, role } = self.module.random.any(assignable)?.clone();
        let value = match role {
            Role::Private => self.private_value(slot.holds, 1),
            _ => self.value(slot.holds, DEPTH),
        };
        Some(format!("(local.set {name} {value})"))
    }

    fn observe(&mut self) -> Option<String> {
        let ty = self.types.any_type(self.module.random);
        let value = self.value(ty, DEPTH + 1);
        Some(self.observe_value(ty, &value))
    }

    /// Code that notes `value`, and some of what it refers to.
    pub fn observe_value(&mut self, ty: ValueType, value: &str) -> String {
        let name = self.local(ty);
        format!("(local.set {name} {value}) {}", self.observe_variable(&name, ty))
    }

    pub fn observe_variable(&mut self, name: &str, ty: ValueType) -> String {
        let steps = if self.spend(4).is_some() { 8 } else { 1 };
        let observe = self.module.own("observe");
        let follow = |object: &str| format!("(call {observe} {object} (i32.const {steps}))");
        self.module.noting(ty, &format!("(local.get {name})"), follow)
    }

    /// Makes garbage.
    pub fn churn(&mut self) -> Option<String> {
        if self.function.rank == ENTRY_RANK && self.percent(10) {
            self.spend(40)?;
            return Some(format!("(call {})", self.module.own("flood")));
        }
        let count = self.random().pick(&[2, 8, 8, 20, 60]);
        self.spend(count / 2)?;
        Some(format!("(call {} (i32.const {count}))", self.module.own("churn")))
    }
}
