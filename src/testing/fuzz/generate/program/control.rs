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
        let half = 1i128 << (self.ty.bits() - 1);
        let stays_within = |bias: i128| {
            (self.after(0) + bias).div_euclid(2 * half)
                == (self.after(self.trips) + bias).div_euclid(2 * half)
        };
        let [signed, unsigned] = if self.step > 0 { ["lt_s", "lt_u"] } else { ["gt_s", "gt_u"] };
        [(true, "ne"), (stays_within(half), signed), (stays_within(0), unsigned)]
            .into_iter()
            .filter_map(|(holds, test)| holds.then_some(test))
            .collect()
    }

    /// Steps it, and gives whether `test` says that trips are left.
    fn advance(&self, test: &str) -> String {
        let (Counter { name, ty, step, .. }, end) = (self, self.literal(self.after(self.trips)));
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
        (0..self.random.pick(&[0, 0, 0, 1, 2, 3])).map(|_| self.ty()).collect()
    }

    /// Statements, and then values of `types`.
    fn arm(&mut self, types: &[Type]) -> String {
        format!("{} {}", self.statements(), self.expressions(types, 1).join(" "))
    }

    /// A block that branches may leave, which gives values of `types`.
    pub fn labelled_block(&mut self, types: &[Type]) -> String {
        let name = self.name("block");
        self.labels.push(Label { name: name.clone(), types: types.into() });
        let code = [self.statements(), self.branch(()).unwrap_or_default(), self.arm(types)];
        self.labels.pop();
        format!("(block {name} (result {}) {})", spaced(types), spaced(code))
    }

    pub fn block(&mut self, (): ()) -> Option<String> {
        let types = self.carried_types();
        self.may_nest().then(|| format!("{} {}", self.labelled_block(&types), self.consume(&types)))
    }

    pub fn conditional(&mut self, (): ()) -> Option<String> {
        let (types, condition) = (self.carried_types(), self.condition(2));
        let taken = self.arm(&types);
        let other =
            if types.is_empty() && self.random.percent(50) { String::new() } else { self.arm(&types) };
        let results = self.consume(&types);
        let hint = match self.random.within(0..=7) {
            likely @ (0 | 1) => format!("(@metadata.code.branch_hint \"\\0{likely}\")"),
            _ => String::new(),
        };
        Some(format!(
            "{hint} (if (result {}) {condition} (then {taken}) (else {other})) {results}",
            spaced(types)
        ))
    }

    /// Leaves a block or the function, or traps, under some condition.
    pub fn branch(&mut self, (): ()) -> Option<String> {
        let exit = if self.hazard() {
            "(unreachable)".into()
        } else if !self.has_frame && self.random.percent(10) {
            format!("(return {})", spaced(self.expressions(&self.function.signature.results, 1)))
        } else {
            let Label { name, types } = self.random.any(self.labels.iter().rev().take(3))?.clone();
            let values = spaced(self.expressions(&types, 1));
            if self.random.percent(70) {
                return Some(format!(
                    "(br_if {name} {values} {}) {}",
                    self.condition(2),
                    self.consume(&types)
                ));
            }
            format!("(br {name} {values})")
        };
        Some(format!("(if {} (then {exit}))", self.condition(2)))
    }

    /// A `br_table` on `index` to one block for each of `arms`. Each arm falls through to the next.
    fn table_of_arms(&mut self, index: &str, arms: Vec<String>, shuffled: bool) -> String {
        let labels: Vec<_> = arms.iter().map(|_| self.name("case")).collect();
        let mut targets = labels.clone();
        if shuffled {
            targets = (0..self.random.within(1..=9)).map(|_| self.random.pick(&labels)).collect();
        }
        let table = format!("(br_table {} {index})", spaced(targets));
        labels.iter().zip(arms).fold(table, |inner, (label, arm)| format!("(block {label} {inner}) {arm}"))
    }

    pub fn switch(&mut self, (): ()) -> Option<String> {
        let (end, mask) = (self.name("end"), self.random.pick(&[3, 7, 15, u32::MAX]));
        let index = self.masked(mask);
        let mut arms = vec![];
        for _ in 0..self.random.within(2..=5) {
            let exit = if self.random.percent(70) { format!("(br {end})") } else { String::new() };
            arms.push(format!("{} {exit}", self.statements()));
        }
        Some(format!("(block {end} {})", self.table_of_arms(&index, arms, true)))
    }

    /// Generates code that runs up to `trips` times, and that a branch may leave through `exit`.
    fn repeated<T>(&mut self, trips: u32, exit: &str, code: impl FnOnce(&mut Self) -> T) -> T {
        let (bases, repeatable) = (self.bases.len(), self.repeatable.len());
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
        (self.may_nest() && self.trips * trips <= MAX_TRIPS).then_some(trips)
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

    pub fn counted_loop(&mut self, (): ()) -> Option<String> {
        let counter = self.counter()?;
        let Counter { name, ty, step, trips, .. } = &counter;
        let (head, exit) = (self.name("loop"), self.name("exit"));
        let mut start = counter.literal(counter.after(0));
        if *ty == Type::I32 && self.random.percent(40) {
            // Some of the first iterations are skipped, and the compiler cannot tell how many.
            let skipped = format!("(i32.rem_u {} (i32.const {trips}))", self.expression(Type::I32, 1));
            start = format!("(i32.add (i32.mul {skipped} (i32.const {step})) {start})");
        }
        let types = self.carried_types();
        let initial = spaced(self.expressions(&types, 1));
        let body = self.repeated(*trips, &exit, |body| {
            body.variables.push(Variable { name: name.clone(), ty: *ty, mutable: false });
            if *ty == Type::I32 {
                let ends = [0, trips - 1].map(|trip| counter.after(trip));
                body.bases.extend(Base::counter(
                    name,
                    ends[0].min(ends[1]) as u32,
                    ends[0].abs_diff(ends[1]) as u32,
                ));
            }
            format!("{} {}", body.consume(&types), body.arm(&types))
        });

        let (test, end) = (self.random.pick(&counter.tests()), counter.literal(counter.after(*trips)));
        let code = if types.is_empty() && self.random.percent(40) {
            let next = format!("({ty}.add (local.get {name}) ({ty}.const {step}))");
            let leave = format!("(br_if {exit} (i32.eqz ({ty}.{test} (local.get {name}) {end})))");
            format!("(loop {head} {leave} {body} (local.set {name} {next}) (br {head}))")
        } else {
            let again = format!("(br_if {head} {})", counter.advance(test));
            let (list, results) = (spaced(&types), self.consume(&types));
            format!("{initial} (loop {head} (param {list}) (result {list}) {body} {again}) {results}")
        };
        Some(format!("(local.set {name} {start}) (block {exit} {code})"))
    }

    /// A loop that only counts, and whose counter may be read afterwards.
    pub fn idle_loop(&mut self, (): ()) -> Option<String> {
        let counter = self.counter()?;
        let (head, start) = (self.name("idle"), counter.literal(counter.after(0)));
        let again = format!("(br_if {head} {})", counter.advance(self.random.pick(&counter.tests())));
        self.cost += self.trips * counter.trips;
        if self.random.percent(50) {
            self.variables.push(Variable { name: counter.name.clone(), ty: counter.ty, mutable: false });
        }
        Some(format!("(local.set {} {start}) (loop {head} {again})", counter.name))
    }

    pub fn dispatch_loop(&mut self, (): ()) -> Option<String> {
        let first = if self.random.percent(60) { self.masked(3) } else { "(i32.const 0)".into() };
        self.state_machine(&first)
    }

    /// A loop round a switch, as an interpreter or Go's compiler makes it. Most next states are constants, so
    /// threading its jumps gives an irreducible graph.
    pub fn state_machine(&mut self, first: &str) -> Option<String> {
        let trips = self.trip_count()?;
        let (head, exit) = (self.name("dispatch"), self.name("exit"));
        let (state, fuel) = (self.local("state", Type::I32), self.local("fuel", Type::I32));
        let states = self.random.within(2..=5);
        let spend =
            format!("(br_if {exit} (i32.eqz (local.tee {fuel} (i32.sub (local.get {fuel}) (i32.const 1)))))");
        let jump = |body: &mut Self, from: u32| {
            let to = body.random.within(0..=states - 1);
            let (check, next) = match body.random.percent(15) {
                true => (&spend[..], body.masked(7)),
                false => (if to <= from { &spend[..] } else { "" }, format!("(i32.const {to})")),
            };
            format!("{check} (local.set {state} {next}) (br {head})")
        };
        let arms = self.repeated(trips, &exit, |body| {
            let arm = |from| {
                let (code, condition) = (body.statements(), body.condition(1));
                let taken = jump(body, from);
                let other = if body.random.percent(60) { jump(body, from) } else { String::new() };
                format!("{code} (if {condition} (then {taken})) {other}")
            };
            (0..states).map(arm).collect()
        });
        let table = self.table_of_arms(&format!("(local.get {state})"), arms, false);
        let setup = format!("(local.set {state} {first}) (local.set {fuel} (i32.const {trips}))");
        Some(format!("{setup} (block {exit} (loop {head} {table}))"))
    }
}
