//! One function in the making: its locals, its frame, and its plain statements.

use std::iter;

use super::control::Label;
use super::memory::{Base, FRAME_BYTES};
use super::{Budget, Function, Plan, Variable};
use crate::ir::Type;
use crate::testing::fuzz::case::literal;
use crate::testing::fuzz::generate::random::Random;
use crate::testing::fuzz::generate::state::mix;
use crate::testing::fuzz::sexp::spaced;

/// A way to write a statement. It gives nothing where it does not apply.
type Statement<'a> = fn(&mut Body<'a>) -> Option<String>;

/// What the sum of a function's locals starts from.
pub const FIRST_SUM: &str = "(i64.const 0x5eed)";

pub struct Body<'a> {
    pub random: &'a mut Random,
    pub plan: &'a Plan,
    pub function: &'a Function,
    /// The locals that any code may read.
    pub variables: Vec<Variable>,
    /// The values that addresses may be computed from.
    pub bases: Vec<Base>,
    /// The enclosing blocks that a branch may leave.
    pub labels: Vec<Label>,
    /// Earlier expressions that may be repeated here.
    pub repeatable: Vec<(Type, String)>,
    /// A bound on how often the current statement runs in a call.
    pub trips: u32,
    /// A bound on the statements that the code so far executes.
    pub cost: u32,
    /// Whether the function has a frame on the stack in linear memory, which it must release.
    pub has_frame: bool,
    budget: Budget,
    declarations: Vec<String>,
    /// How many names of locals and labels are taken.
    names: u32,
    /// Factors for the weights of the forms of code, with which this function favors some and lacks others.
    biases: [u32; 32],
}

impl<'a> Body<'a> {
    /// The text of `function`, and its cost.
    pub fn generate(
        random: &'a mut Random,
        plan: &'a Plan,
        function: &'a Function,
        budget: Budget,
    ) -> (String, u32) {
        let biases = std::array::from_fn(|_| random.pick(&[0, 1, 1, 1, 4]));
        // An exception would leave without releasing the frame.
        let has_frame = plan.tags.is_empty() && random.percent(15);
        let mut body = Body {
            random,
            plan,
            function,
            variables: vec![],
            bases: vec![],
            labels: vec![],
            repeatable: vec![],
            trips: 1,
            cost: 0,
            has_frame,
            budget,
            declarations: vec![],
            names: 0,
            biases,
        };
        (body.text(), body.cost)
    }

    fn text(&mut self) -> String {
        let signature = &self.function.signature;
        let mut params = vec![];
        for &ty in &signature.params {
            let name = self.name("a");
            params.push(format!("(param {name} {ty})"));
            self.variables.push(Variable { name, ty, mutable: self.random.percent(70) });
        }
        let mut code = vec![self.prologue()];
        if self.function.is_resumable {
            code.extend(self.state_machine(&format!("(local.get {})", self.variables[0].name)));
        }
        while self.budget.statements > 0 {
            code.push(self.statement());
        }
        code.push(self.epilogue());
        let header = format!("{} (result {})", spaced(params), spaced(&signature.results));
        format!("(func ${} {header} {} {})", self.function.name, spaced(&self.declarations), spaced(code))
    }

    fn prologue(&mut self) -> String {
        let mut code = vec![];
        if self.has_frame {
            let frame = self.local("frame", Type::I32);
            let lowered = format!("(i32.sub (global.get $stack) (i32.const {FRAME_BYTES}))");
            code.push(format!("(global.set $stack (local.tee {frame} {lowered}))"));
            self.bases.push(Base::frame(&frame));
        }
        // The larger counts keep more values alive than there are registers.
        let count = if self.budget.statements < 6 { 2 } else { self.random.pick(&[2, 3, 5, 8, 18, 30]) };
        for _ in 0..count {
            let ty = self.ty();
            let name = self.local("v", ty);
            if self.random.percent(90) {
                code.push(format!("(local.set {name} {})", self.expression(ty, 1)));
            }
            self.variables.push(Variable { name, ty, mutable: true });
        }
        for _ in 0..self.random.within(0..=2) {
            code.push(self.declare_pointer());
        }
        self.cost += count;
        code.join(" ")
    }

    /// Makes most of the locals count, in a result if possible, so that some functions write nothing.
    fn epilogue(&mut self) -> String {
        let share = self.random.pick(&[30, 100, 100]);
        let mut sum = FIRST_SUM.to_string();
        for Variable { name, ty, .. } in &self.variables {
            if self.random.percent(share) {
                sum = mix(&sum, *ty, &format!("(local.get {name})"));
            }
        }
        let mut results = self.expressions(&self.function.signature.results, 1);
        let mut code = vec![];
        match self.function.signature.results.iter().position(|ty| ty.is_integer()) {
            Some(index) if self.function.signature.results[index] == Type::I64 => results[index] = sum,
            Some(index) => {
                results[index] = format!("(i32.wrap_i64 (i64.rem_u {sum} (i64.const 0xfffffffb)))")
            }
            None => code.push(observe(Type::I64, &sum)),
        }
        code.extend(results);
        if self.has_frame {
            code.push(format!("(global.set $stack (i32.add (global.get $stack) (i32.const {FRAME_BYTES})))"));
        }
        code.join(" ")
    }

    /// A name that nothing else in the function has.
    pub fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("${prefix}{}", self.names)
    }

    /// Declares a local, which only the caller knows of.
    pub fn local(&mut self, prefix: &str, ty: Type) -> String {
        let name = self.name(prefix);
        self.declarations.push(format!("(local {name} {ty})"));
        name
    }

    pub fn ty(&mut self) -> Type {
        self.random.pick(&self.plan.types)
    }

    /// Whether to leave out a guard against a trap.
    pub fn hazard(&mut self) -> bool {
        self.random.percent(self.budget.hazard)
    }

    /// One of `forms`, each of which has a weight. The first is never left out, and must always apply.
    pub fn choose<Form: Copy>(&mut self, forms: &[(u32, Form)]) -> Form {
        // Lists of different lengths start at different biases.
        let biases = iter::once(&1).chain(self.biases.iter().cycle().skip(forms.len()));
        self.random.weighted(forms.iter().zip(biases).map(|(&(weight, form), bias)| (weight * bias, form)))
    }

    /// Whether there is room for statements inside the current one.
    pub fn may_nest(&self) -> bool {
        self.budget.statements > 0
    }

    /// A few statements, if there is room.
    pub fn statements(&mut self) -> String {
        self.cost += self.trips;
        let mut code = vec![];
        for _ in 0..self.random.within(1..=4) {
            if self.may_nest() {
                code.push(self.statement());
            }
        }
        code.join(" ")
    }

    fn statement(&mut self) -> String {
        self.budget.statements -= 1;
        self.cost += self.trips;
        if self.hazard() && self.random.percent(60) {
            return self.marginal_statement();
        }
        let forms: &[(u32, Statement<'a>)] = &[
            (12, Body::assign),
            (12, Body::store),
            (9, Body::call_statement),
            (7, Body::counted_loop),
            (6, Body::conditional),
            (5, Body::branch),
            (4, Body::set_global),
            (4, Body::permute),
            (3, Body::update_in_place),
            (3, Body::store_and_reload),
            (3, Body::observe),
            (3, Body::discard),
            (2, Body::block),
            (2, Body::switch),
            (2, Body::dispatch_loop),
            (1, Body::idle_loop),
            (2, Body::move_pointer),
            (2, Body::bulk_memory),
            (3, Body::mutate_table),
            (3, Body::call_host),
            (2, Body::tail_call),
            (3, Body::throw),
            (8, Body::attempt),
            (1, Body::wide_arithmetic),
            (1, Body::byte_scan),
            (1, Body::keep_reference),
            (1, Body::recurse),
            (1, Body::run_once),
            (1, Body::atomic_statement),
        ];
        loop {
            if let Some(code) = self.choose(forms)(self) {
                return code;
            }
        }
    }

    /// A local of type `ty` that may be assigned.
    pub fn assignable(&mut self, ty: Type) -> Option<String> {
        let fitting = self.variables.iter().filter(|variable| variable.mutable && variable.ty == ty);
        self.random.any(fitting).map(|variable| variable.name.clone())
    }

    /// Takes values of `types` off the operand stack.
    pub fn consume(&mut self, types: &[Type]) -> String {
        let mut code = vec![];
        for &ty in types.iter().rev() {
            code.push(match self.assignable(ty) {
                Some(name) if self.random.percent(90) => format!("(local.set {name})"),
                _ => "(drop)".into(),
            });
        }
        code.join(" ")
    }

    fn assign(&mut self) -> Option<String> {
        let Variable { name, ty, .. } = self.random.any(self.variables.iter().filter(|v| v.mutable))?.clone();
        let mut value = self.expression(ty, 3);
        // What is overwritten can no longer show a fault, so often the old value lives on in the new.
        if ty.is_integer() && self.random.percent(50) {
            value = format!("({ty}.{} (local.get {name}) {value})", self.random.pick(&["add", "sub", "xor"]));
        }
        Some(format!("(local.set {name} {value})"))
    }

    /// Shuffles locals among themselves. In a loop, that takes moves which form cycles.
    fn permute(&mut self) -> Option<String> {
        let ty = self.ty();
        let mut variables: Vec<_> = self.variables.iter().filter(|v| v.mutable && v.ty == ty).collect();
        self.random.shuffle(&mut variables);
        variables.truncate(self.random.pick(&[2, 2, 3, 4, 16]));
        let reads = spaced(Vec::from_iter(variables.iter().map(|v| format!("(local.get {})", v.name))));
        let mut writes: Vec<_> = variables.iter().rev().map(|v| format!("(local.set {})", v.name)).collect();
        if writes.len() < 2 {
            return None;
        }
        writes.rotate_left(1);
        Some(format!("{reads} {}", spaced(writes)))
    }

    fn wide_arithmetic(&mut self) -> Option<String> {
        if !self.plan.features.wide_arithmetic() {
            return None;
        }
        let (operator, arity) =
            self.random.pick(&[("add128", 4), ("sub128", 4), ("mul_wide_s", 2), ("mul_wide_u", 2)]);
        let operands = spaced(self.expressions(&vec![Type::I64; arity], 1));
        Some(format!("(i64.{operator} {operands}) {}", self.consume(&[Type::I64; 2])))
    }

    fn set_global(&mut self) -> Option<String> {
        let global = self.random.any(self.plan.globals.iter().filter(|global| global.mutable))?;
        Some(format!("(global.set {} {})", global.name, self.expression(global.ty, 2)))
    }

    /// `if (g == k) { g = j; ... }`, where only knowing the one decides the other.
    fn run_once(&mut self) -> Option<String> {
        let before = self.random.within(0..=1);
        let after = self.random.within(0..=2);
        let (read, write) = if self.random.percent(50) {
            let flags = self.plan.globals.iter().filter(|global| global.mutable && global.ty == Type::I32);
            let name = &self.random.any(flags)?.name;
            (format!("(global.get {name})"), format!("(global.set {name} (i32.const {after}))"))
        } else {
            let flag = format!("(i32.const {})", self.plan.layout.flag());
            (format!("(i32.load {flag})"), format!("(i32.store {flag} (i32.const {after}))"))
        };
        Some(format!("(if (i32.eq {read} (i32.const {before})) (then {write} {}))", self.statements()))
    }

    fn observe(&mut self) -> Option<String> {
        let ty = self.ty();
        let value = self.expression(ty, 2);
        let name = self.local("t", ty);
        Some(format!("(local.set {name} {value}) {}", observe(ty, &format!("(local.get {name})"))))
    }

    /// Computes a value only for its effects and traps.
    fn discard(&mut self) -> Option<String> {
        let ty = self.ty();
        Some(format!("(drop {})", self.expression(ty, 2)))
    }

    /// An operation at the very edge of a trap, whose value is of no use.
    fn marginal_statement(&mut self) -> String {
        let operation = match self.random.within(0..=5) {
            0 => self.wrapping_load(),
            1 | 2 => self.marginal_load(),
            3 if self.plan.features.threads() => self.marginal_atomic(),
            _ => self.marginal_operation(),
        };
        if self.random.percent(70) {
            return format!("(drop {operation})");
        }
        format!("(drop (select {operation} {operation} {}))", self.condition(1))
    }

    pub fn constant(&mut self, ty: Type) -> String {
        literal(self.random.constant(ty)).to_string()
    }
}

/// Mixes `value` into the global that is compared at the end.
fn observe(ty: Type, value: &str) -> String {
    format!("(global.set $sum {})", mix("(global.get $sum)", ty, value))
}
