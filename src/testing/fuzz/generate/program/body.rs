//! One function in the making: its locals, its frame, and its plain statements.

use super::control::Label;
use super::memory::{Base, FRAME_BYTES};
use super::{Budget, Function, Plan, Variable};
use crate::ir::Type;
use crate::testing::fuzz::case::literal;
use crate::testing::fuzz::generate::random::Random;
use crate::testing::fuzz::sexp::spaced;

/// A way to write some code, and its weight. It gives nothing where it does not apply.
pub type Form<'a, Input> = (u32, fn(&mut Body<'a>, Input) -> Option<String>);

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
    /// Factors for the weights of forms.
    tastes: [u32; 32],
}

impl<'a> Body<'a> {
    /// The text of `function`, and its cost.
    pub fn generate(
        random: &'a mut Random,
        plan: &'a Plan,
        function: &'a Function,
        budget: Budget,
    ) -> (String, u32) {
        let tastes = std::array::from_fn(|_| random.pick(&[0, 1, 1, 1, 4]));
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
            tastes,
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
        let (name, results) = (&self.function.name, spaced(&signature.results));
        let (locals, code) = (spaced(&self.declarations), spaced(code));
        format!("(func ${name} {} (result {results}) {locals} {code})", spaced(params))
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

    /// Code in one of `forms`, of which the first always applies.
    pub fn choose<Input: Copy>(&mut self, forms: &[Form<'a, Input>], input: Input) -> String {
        let tastes = self.tastes;
        let taste = |index: usize| if index == 0 { 1 } else { tastes[(index + forms.len()) % tastes.len()] };
        let weighted = forms.iter().enumerate().map(|(index, &(weight, form))| (weight * taste(index), form));
        loop {
            if let Some(code) = self.random.weighted(weighted.clone())(self, input) {
                return code;
            }
        }
    }

    /// Whether there is room for statements inside the current one.
    pub fn may_nest(&self) -> bool {
        self.budget.statements > 0
    }

    /// A few statements, if there is room.
    pub fn statements(&mut self) -> String {
        self.cost += self.trips;
        let count = self.random.within(1..=4);
        spaced(Vec::from_iter((0..count).map_while(|_| self.may_nest().then(|| self.statement()))))
            .to_string()
    }

    fn statement(&mut self) -> String {
        self.budget.statements -= 1;
        self.cost += self.trips;
        if self.hazard() && self.random.percent(60) {
            return self.brink();
        }
        self.choose(
            &[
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
            ],
            (),
        )
    }

    /// A local of type `ty` that may be assigned.
    pub fn assignable(&mut self, ty: Type) -> Option<String> {
        let fitting = self.variables.iter().filter(|variable| variable.mutable && variable.ty == ty);
        self.random.any(fitting).map(|variable| variable.name.clone())
    }

    /// Takes values of `types` off the operand stack.
    pub fn consume(&mut self, types: &[Type]) -> String {
        let mut take = |&ty: &Type| match self.assignable(ty).filter(|_| self.random.percent(90)) {
            Some(name) => format!("(local.set {name})"),
            None => "(drop)".into(),
        };
        spaced(Vec::from_iter(types.iter().rev().map(&mut take))).to_string()
    }

    fn assign(&mut self, (): ()) -> Option<String> {
        let Variable { name, ty, .. } = self.random.any(self.variables.iter().filter(|v| v.mutable))?.clone();
        let mut value = self.expression(ty, 3);
        // What is overwritten can no longer show a fault, so often the old value lives on in the new.
        if ty.is_integer() && self.random.percent(50) {
            value = format!("({ty}.{} (local.get {name}) {value})", self.random.pick(&["add", "sub", "xor"]));
        }
        Some(format!("(local.set {name} {value})"))
    }

    /// Shuffles locals among themselves. In a loop, that takes moves which form cycles.
    fn permute(&mut self, (): ()) -> Option<String> {
        let ty = self.ty();
        let mut variables: Vec<_> = self.variables.iter().filter(|v| v.mutable && v.ty == ty).collect();
        self.random.shuffle(&mut variables);
        variables.truncate(self.random.pick(&[2, 2, 3, 4, 16]));
        let reads = spaced(Vec::from_iter(variables.iter().map(|v| format!("(local.get {})", v.name))));
        let mut writes: Vec<_> = variables.iter().rev().map(|v| format!("(local.set {})", v.name)).collect();
        (writes.len() > 1).then(|| {
            writes.rotate_left(1);
            format!("{reads} {}", spaced(writes))
        })
    }

    fn wide_arithmetic(&mut self, (): ()) -> Option<String> {
        let (operator, arity) =
            self.random.pick(&[("add128", 4), ("sub128", 4), ("mul_wide_s", 2), ("mul_wide_u", 2)]);
        let operands = spaced(self.expressions(&vec![Type::I64; arity], 1));
        Some(format!("(i64.{operator} {operands}) {}", self.consume(&[Type::I64; 2])))
    }

    fn set_global(&mut self, (): ()) -> Option<String> {
        let global = self.random.any(self.plan.globals.iter().filter(|global| global.mutable))?;
        Some(format!("(global.set {} {})", global.name, self.expression(global.ty, 2)))
    }

    /// `if (g == k) { g = j; ... }`, where only knowing the one decides the other.
    fn run_once(&mut self, (): ()) -> Option<String> {
        let (before, after) = (self.random.within(0..=1), self.random.within(0..=2));
        let (read, write) = if self.random.percent(50) {
            let name =
                &self.random.any(self.plan.globals.iter().filter(|g| g.mutable && g.ty == Type::I32))?.name;
            (format!("(global.get {name})"), format!("(global.set {name} (i32.const {after}))"))
        } else {
            let flag = format!("(i32.const {})", self.plan.layout.flag());
            (format!("(i32.load {flag})"), format!("(i32.store {flag} (i32.const {after}))"))
        };
        Some(format!("(if (i32.eq {read} (i32.const {before})) (then {write} {}))", self.statements()))
    }

    fn observe(&mut self, (): ()) -> Option<String> {
        let ty = self.ty();
        let value = self.expression(ty, 2);
        let name = self.local("t", ty);
        Some(format!("(local.set {name} {value}) {}", observe(ty, &format!("(local.get {name})"))))
    }

    /// Computes a value only for its effects and traps.
    fn discard(&mut self, (): ()) -> Option<String> {
        let ty = self.ty();
        Some(format!("(drop {})", self.expression(ty, 2)))
    }

    /// An operation at the very edge of a trap, whose value is of no use.
    fn brink(&mut self) -> String {
        let operation = match self.random.within(0..=4) {
            0 => self.wrapping_load(),
            1 | 2 => self.marginal_load(),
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

/// An `i64` that depends on every bit of `sum` and of `value`, which may be evaluated twice.
fn mix(sum: &str, ty: Type, value: &str) -> String {
    let bits = match ty {
        Type::I32 => format!("(i64.extend_i32_u {value})"),
        Type::F32 => format!("(i64.extend_i32_u (i32.reinterpret_f32 {value}))"),
        Type::F64 => format!("(i64.reinterpret_f64 {value})"),
        Type::V128 => {
            let lane = |index| format!("(i64x2.extract_lane {index} {value})");
            mix(&lane(0), Type::I64, &lane(1))
        }
        _ => value.into(),
    };
    format!("(i64.add (i64.rotl {sum} (i64.const 7)) {bits})")
}
