//! Statements that branch and loop. Only a counted test ever branches backward.

use super::Variable;
use super::body::Body;
use super::memory::Base;
use crate::ir::Type;
use crate::testing::fuzz::sexp::spaced;

/// The most times that one statement runs in a call.
const MAX_TRIPS: u32 = 200;

/// A block, and the values that a branch to it carries.
#[derive(Clone)]
pub struct Label {
    name: String,
    types: Vec<Type>,
}

/// Which arm of a `br_table` each index leads to.
enum Order {
    AsGiven,
    Random,
}

/// The labels and locals of a loop round a switch, and how many arms that has.
struct StateMachine {
    head: String,
    exit: String,
    state: String,
    fuel: String,
    states: u32,
}

/// A loop's induction variable.
struct Counter {
    name: String,
    ty: Type,
    start: i64,
    step: i64,
    trips: u32,
}

impl Counter {
    /// Its value after `trips` iterations, without wrapping.
    fn after(&self, trips: u32) -> i128 {
        i128::from(self.start) + i128::from(self.step) * i128::from(trips)
    }

    /// The comparisons with its last value that hold until it gets there.
    fn tests(&self) -> Vec<&'static str> {
        let (signed, unsigned) = if self.step > 0 { ("lt_s", "lt_u") } else { ("gt_s", "gt_u") };
        let mut tests = vec!["ne"];
        if !self.passes(1 << (self.ty.bits() - 1)) {
            tests.push(signed);
        }
        if !self.passes(0) {
            tests.push(unsigned);
        }
        tests
    }

    /// Whether it steps over the boundary just below `bound`, modulo the size of its type.
    fn passes(&self, bound: i128) -> bool {
        let lap = |value: i128| (value - bound).div_euclid(1 << self.ty.bits());
        lap(self.after(0)) != lap(self.after(self.trips))
    }

    /// Steps it, and gives whether `test` says that trips are left.
    fn advance(&self, test: &str) -> String {
        let Counter { name, ty, step, .. } = self;
        let end = self.literal(self.after(self.trips));
        format!("({ty}.{test} (local.tee {name} ({ty}.add (local.get {name}) ({ty}.const {step}))) {end})")
    }

    fn literal(&self, value: i128) -> String {
        let value = if self.ty == Type::I32 { (value as i32).into() } else { value as i64 };
        format!("({}.const {value})", self.ty)
    }
}

impl Body<'_> {
    /// A few types for a block to take or give. Mostly there are none.
    fn carried_types(&mut self) -> Vec<Type> {
        let count = self.plan.limit_values(self.random.pick(&[0, 0, 0, 1, 2, 3]));
        self.random.picks(&self.plan.types, count)
    }

    /// Statements, and then values of `types`.
    fn arm(&mut self, types: &[Type]) -> String {
        format!("{} {}", self.statements(), self.expressions(types, 1).join(" "))
    }

    /// A block that branches may leave, which gives values of `types`.
    pub fn labelled_block(&mut self, types: &[Type]) -> String {
        let name = self.name("block");
        self.labels.push(Label { name: name.clone(), types: types.into() });
        let code = [self.statements(), self.branch().unwrap_or_default(), self.arm(types)];
        self.labels.pop();
        format!("(block {name} (result {}) {})", spaced(types), spaced(code))
    }

    pub fn block(&mut self) -> Option<String> {
        if !self.may_nest() {
            return None;
        }
        let types = self.carried_types();
        Some(format!("{} {}", self.labelled_block(&types), self.consume(&types)))
    }

    pub fn conditional(&mut self) -> Option<String> {
        let types = self.carried_types();
        let condition = self.condition(2);
        let taken = self.arm(&types);
        let other =
            if types.is_empty() && self.random.percent(50) { String::new() } else { self.arm(&types) };
        let results = self.consume(&types);
        let hint = match self.random.within(0..=7) {
            likely @ (0 | 1) => format!("(@metadata.code.branch_hint \"\\0{likely}\")"),
            _ => String::new(),
        };
        let types = spaced(types);
        Some(format!("{hint} (if (result {types}) {condition} (then {taken}) (else {other})) {results}"))
    }

    /// Leaves a block or the function, or traps, under some condition.
    pub fn branch(&mut self) -> Option<String> {
        let exit = if self.hazard() {
            "(unreachable)".into()
        } else if !self.has_frame && self.random.percent(10) {
            format!("(return {})", spaced(self.expressions(&self.function.signature.results, 1)))
        } else {
            let Label { name, types } = self.random.any(self.labels.iter().rev().take(3))?.clone();
            let values = spaced(self.expressions(&types, 1));
            if self.random.percent(70) {
                let condition = self.condition(2);
                return Some(format!("(br_if {name} {values} {condition}) {}", self.consume(&types)));
            }
            format!("(br {name} {values})")
        };
        Some(format!("(if {} (then {exit}))", self.condition(2)))
    }

    /// A `br_table` on `index` to one block for each of `arms`. Each arm falls through to the next.
    fn table_of_arms(&mut self, index: &str, arms: Vec<String>, order: Order) -> String {
        let labels: Vec<_> = arms.iter().map(|_| self.name("case")).collect();
        let targets = match order {
            Order::AsGiven => labels.clone(),
            Order::Random => {
                let len = self.random.within(1..=9);
                self.random.picks(&labels, len)
            }
        };
        let mut code = format!("(br_table {} {index})", spaced(targets));
        for (label, arm) in labels.iter().zip(arms) {
            code = format!("(block {label} {code}) {arm}");
        }
        code
    }

    pub fn switch(&mut self) -> Option<String> {
        let end = self.name("end");
        let mask = self.random.pick(&[3, 7, 15, u32::MAX]);
        let index = self.masked(mask);
        let mut arms = vec![];
        for _ in 0..self.random.within(2..=5) {
            let exit = if self.random.percent(70) { format!("(br {end})") } else { String::new() };
            arms.push(format!("{} {exit}", self.statements()));
        }
        Some(format!("(block {end} {})", self.table_of_arms(&index, arms, Order::Random)))
    }

    /// Generates code that runs up to `trips` times, and that a branch may leave through `exit`.
    fn repeated<T>(&mut self, trips: u32, exit: &str, code: impl FnOnce(&mut Self) -> T) -> T {
        let bases = self.bases.len();
        let repeatable = self.repeatable.len();
        self.labels.push(Label { name: exit.into(), types: vec![] });
        self.trips *= trips;
        let code = code(self);
        self.trips /= trips;
        self.labels.pop();
        // These may rely on the counter being in range.
        self.bases.truncate(bases);
        self.repeatable.truncate(repeatable);
        code
    }

    fn trip_count(&mut self) -> Option<u32> {
        let trips = self.random.pick(&[1, 2, 3, 3, 4, 5, 7, 8, 17]);
        if !self.may_nest() || self.trips * trips > MAX_TRIPS {
            return None;
        }
        Some(trips)
    }

    fn counter(&mut self) -> Option<Counter> {
        let trips = self.trip_count()?;
        let ty = self.random.pick(&[Type::I32, Type::I32, Type::I32, Type::I64]);
        let step = self.random.pick(&[1, 1, 1, -1, -1, 2, 3, 4, -4, 8]);
        // It starts at a round number, ends at one, or passes one on its way.
        let round =
            self.random.pick(&[0, 0, 0, self.plan.layout.window.into(), 1 << 31, 1i64 << (ty.bits() - 1)]);
        let start = round.wrapping_sub(step * i64::from(self.random.pick(&[0, 0, trips, trips / 2])));
        Some(Counter { name: self.local("i", ty), ty, start, step, trips })
    }

    pub fn counted_loop(&mut self) -> Option<String> {
        let counter = self.counter()?;
        let Counter { name, ty, step, trips, .. } = &counter;
        let head = self.name("loop");
        let exit = self.name("exit");
        let mut start = counter.literal(counter.after(0));
        if *ty == Type::I32 && self.random.percent(40) {
            // Some of the first iterations are skipped, and the compiler cannot tell how many.
            let skipped = format!("(i32.rem_u {} (i32.const {trips}))", self.expression(Type::I32, 1));
            start = format!("(i32.add (i32.mul {skipped} (i32.const {step})) {start})");
        }
        let types = if self.plan.features.multi_value() { self.carried_types() } else { vec![] };
        let initial = spaced(self.expressions(&types, 1));
        let body = self.repeated(*trips, &exit, |body| {
            body.variables.push(Variable { name: name.clone(), ty: *ty, mutable: false });
            if *ty == Type::I32 {
                let first = counter.after(0);
                let last = counter.after(trips - 1);
                body.bases.extend(Base::counter(name, first.min(last) as u32, first.abs_diff(last) as u32));
            }
            format!("{} {}", body.consume(&types), body.arm(&types))
        });

        let test = self.random.pick(&counter.tests());
        let end = counter.literal(counter.after(*trips));
        let code = if types.is_empty() && self.random.percent(40) {
            let next = format!("({ty}.add (local.get {name}) ({ty}.const {step}))");
            let leave = format!("(br_if {exit} (i32.eqz ({ty}.{test} (local.get {name}) {end})))");
            format!("(loop {head} {leave} {body} (local.set {name} {next}) (br {head}))")
        } else {
            let again = format!("(br_if {head} {})", counter.advance(test));
            let list = spaced(&types);
            let results = self.consume(&types);
            format!("{initial} (loop {head} (param {list}) (result {list}) {body} {again}) {results}")
        };
        Some(format!("(local.set {name} {start}) (block {exit} {code})"))
    }

    /// A loop that only counts, and whose counter may be read afterwards.
    pub fn idle_loop(&mut self) -> Option<String> {
        let counter = self.counter()?;
        let head = self.name("idle");
        let start = counter.literal(counter.after(0));
        let again = format!("(br_if {head} {})", counter.advance(self.random.pick(&counter.tests())));
        self.cost += self.trips * counter.trips;
        if self.random.percent(50) {
            self.variables.push(Variable { name: counter.name.clone(), ty: counter.ty, mutable: false });
        }
        Some(format!("(local.set {} {start}) (loop {head} {again})", counter.name))
    }

    pub fn dispatch_loop(&mut self) -> Option<String> {
        let first = if self.random.percent(60) { self.masked(3) } else { "(i32.const 0)".into() };
        self.state_machine(&first)
    }

    /// A loop round a switch, as an interpreter or Go's compiler makes it. Most next states are constants, so
    /// threading its jumps gives an irreducible graph.
    pub fn state_machine(&mut self, first: &str) -> Option<String> {
        let trips = self.trip_count()?;
        let machine = StateMachine {
            head: self.name("dispatch"),
            exit: self.name("exit"),
            state: self.local("state", Type::I32),
            fuel: self.local("fuel", Type::I32),
            states: self.random.within(2..=5),
        };
        let StateMachine { head, exit, state, fuel, .. } = &machine;
        let arms = self.repeated(trips, exit, |body| body.state_arms(&machine));
        let table = self.table_of_arms(&format!("(local.get {state})"), arms, Order::AsGiven);
        let setup = format!("(local.set {state} {first}) (local.set {fuel} (i32.const {trips}))");
        Some(format!("{setup} (block {exit} (loop {head} {table}))"))
    }

    fn state_arms(&mut self, machine: &StateMachine) -> Vec<String> {
        let mut arms = vec![];
        for from in 0..machine.states {
            let code = self.statements();
            let condition = self.condition(1);
            let taken = self.transition(machine, from);
            let other = if self.random.percent(60) { self.transition(machine, from) } else { String::new() };
            arms.push(format!("{code} (if {condition} (then {taken})) {other}"));
        }
        arms
    }

    /// A jump out of the state `from`. It spends fuel unless it surely goes to a later state.
    fn transition(&mut self, machine: &StateMachine, from: u32) -> String {
        let StateMachine { head, exit, state, fuel, states } = machine;
        let to = self.random.within(0..=states - 1);
        let is_computed = self.random.percent(15);
        let next = if is_computed { self.masked(7) } else { format!("(i32.const {to})") };
        let jump = format!("(local.set {state} {next}) (br {head})");
        if !is_computed && to > from {
            return jump;
        }
        let fuel_left = format!("(local.tee {fuel} (i32.sub (local.get {fuel}) (i32.const 1)))");
        format!("(br_if {exit} (i32.eqz {fuel_left})) {jump}")
    }
}
