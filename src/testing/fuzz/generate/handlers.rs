//! Small programs that are nearly all exception handling, in the legacy form.
//!
//! They compute next to nothing. `$step` notes its argument in a running hash and, as that hash decides,
//! throws one of the tags. So every call can go every way, and a wrong handler or a stale local shows in the
//! result. A program ends because a function calls only earlier ones, and each edge that goes back counts down.

use super::random::Random;
use crate::ir::{Const, Type};
use crate::testing::fuzz::case::{Call, Case, Stage};
use crate::testing::fuzz::exnref_form::translate;
use crate::testing::fuzz::sexp::{Sexp, spaced};

/// The tag `$tN` has N values.
const TAGS: u32 = 3;
const VARIABLES: u32 = 4;
const MAX_DEPTH: u32 = 6;

/// What the table holds is hidden from the optimizer, since it is exported.
const PRELUDE: &str = r#"
  (tag $t0) (tag $t1 (param i32)) (tag $t2 (param i32 i32))
  (global $hash (mut i32) (i32.const 0))
  (table $steps 1 funcref) (elem (i32.const 0) $step) (export "steps" (table $steps))
  (func $note (param $x i32)
    (global.set $hash (i32.mul (i32.rotl (i32.add (global.get $hash) (local.get $x)) (i32.const 13))
                               (i32.const 0x9e3779b1))))
  (func $step (param $x i32) (result i32)
    (call $note (i32.add (local.get $x) (i32.const 1)))
    (block $none (block $2 (block $1 (block $0
      (br_table $0 $1 $2 $none (i32.shr_u (global.get $hash) (i32.const 28))))
      (throw $t0))
      (throw $t1 (local.get $x)))
      (throw $t2 (global.get $hash) (local.get $x)))
    (i32.shr_u (global.get $hash) (i32.const 9)))"#;

/// Calls `$top` with many hashes, and notes how each call ends.
const DRIVER: &str = "
  (func $drive (param $round i32) (result i32)
    (loop $next
      (try $call
        (do (call $note (call $top (local.get $round) (global.get $hash))))
        (catch $t0 (call $note (i32.const 77)))
        (catch $t1 (call $note))
        (catch $t2 (call $note) (call $note)))
      (br_if $next (local.tee $round (i32.sub (local.get $round) (i32.const 1)))))
    (global.get $hash))";

pub fn generate(random: &mut Random) -> Case {
    let mut fields = vec![PRELUDE.to_string(), DRIVER.into()];
    let has_tail_calls = random.percent(20);
    let mut callees = vec![];
    for index in 0..random.within(0..=3) {
        let callee = Callee { name: format!("$f{index}"), results: random.pick(&[0, 1, 1, 1, 2]) };
        let statements = random.pick(&[1, 3, 6, 12]);
        fields.push(Body::generate(random, &callee, &callees, statements, has_tail_calls));
        callees.push(callee);
    }
    let main = Callee { name: "$top".into(), results: 1 };
    let statements = random.pick(&[6, 12, 24, 40]);
    fields.push(Body::generate(random, &main, &callees, statements, has_tail_calls));

    // The same shapes also test `try_table`, and modules that mix the two.
    let mut module = Sexp::parse(&format!("(module {})", spaced(fields)));
    let percent_translated = random.pick(&[0, 0, 0, 0, 0, 0, 40, 100]);
    translate(&mut module, || random.percent(percent_translated));
    let calls = vec![Call { function: "drive".into(), args: vec![Const::int(Type::I32, 60)] }];
    Stage { module, calls }.into()
}

/// A function of two `i32`s.
struct Callee {
    name: String,
    results: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Construct {
    Block,
    Try,
    Catch,
    /// It has a counter and a state, which are named after it.
    Loop,
}

#[derive(Clone)]
struct Label {
    name: String,
    construct: Construct,
    /// How many values a branch to it carries.
    arity: u32,
}

/// A way to write a statement. It gives nothing where it does not apply.
type Statement<'a> = fn(&mut Body<'a>) -> Option<String>;

struct Body<'a> {
    random: &'a mut Random,
    function: &'a Callee,
    callees: &'a [Callee],
    has_tail_calls: bool,
    labels: Vec<Label>,
    declarations: Vec<String>,
    statements_left: u32,
    names: u32,
    /// Whether to leave calls out here, as a loop must to be unrolled.
    avoids_calls: bool,
}

impl<'a> Body<'a> {
    fn generate(
        random: &'a mut Random,
        function: &'a Callee,
        callees: &'a [Callee],
        statements: u32,
        has_tail_calls: bool,
    ) -> String {
        let declarations = (2..VARIABLES).map(|index| format!("(local $v{index} i32)")).collect();
        let labels = vec![Label { name: "$body".into(), construct: Construct::Block, arity: 0 }];
        let mut body = Body {
            random,
            function,
            callees,
            has_tail_calls,
            labels,
            declarations,
            statements_left: statements,
            names: 0,
            avoids_calls: false,
        };
        let mut code = vec![];
        while body.statements_left > 0 {
            code.push(body.statement());
        }
        body.labels.clear();
        let mut epilogue = vec![];
        for index in 0..VARIABLES {
            if body.random.percent(60) {
                epilogue.push(body.note(format!("(local.get $v{index})")));
            }
        }
        epilogue.push(body.expressions(function.results));
        let header =
            format!("{} (param $v0 i32) (param $v1 i32) {}", function.name, results(function.results));
        format!(
            "(func {header} {} (block $body {}) {})",
            spaced(&body.declarations),
            spaced(code),
            spaced(epilogue)
        )
    }

    fn statements(&mut self) -> String {
        let mut code = vec![];
        for _ in 0..self.random.within(1..=3) {
            if self.statements_left > 0 {
                code.push(self.statement());
            }
        }
        code.join(" ")
    }

    fn statement(&mut self) -> String {
        self.statements_left -= 1;
        let forms: [(u32, Statement<'a>); 11] = [
            (12, Body::assign),
            (3, Body::observe),
            (4, Body::call_statement),
            (12, |body| body.attempt(0)),
            (3, Body::conditional),
            (2, |body| body.block(0)),
            (3, Body::repeat),
            (4, Body::branch),
            (3, Body::throw),
            (4, Body::rethrow),
            (1, Body::leave),
        ];
        loop {
            if let Some(code) = self.random.weighted(forms.into_iter())(self) {
                return code;
            }
        }
    }

    fn variable(&mut self) -> String {
        format!("$v{}", self.random.within(0..=VARIABLES - 1))
    }

    fn expression(&mut self, depth: u32) -> String {
        let compound = match self.random.within(0..=11) {
            _ if depth == 0 => None,
            0..=3 if !self.avoids_calls => Some(self.step(depth - 1)),
            4 => self.call(1),
            5 | 6 => {
                let operator = self.random.pick(&["add", "xor", "sub"]);
                Some(format!(
                    "(i32.{operator} {} {})",
                    self.expression(depth - 1),
                    self.expression(depth - 1)
                ))
            }
            7 if self.statements_left > 0 => {
                self.statements_left -= 1;
                if self.random.percent(70) { self.attempt(1) } else { self.block(1) }
            }
            _ => None,
        };
        match compound {
            Some(code) => code,
            None if self.random.percent(35) => format!("(i32.const {})", self.random.within(0..=3)),
            None => format!("(local.get {})", self.variable()),
        }
    }

    fn expressions(&mut self, count: u32) -> String {
        (0..count).map(|_| self.expression(1)).collect()
    }

    fn condition(&mut self) -> String {
        match self.random.within(0..=2) {
            0 => format!("(i32.and {} (i32.const 1))", self.expression(1)),
            1 => format!("(local.get {})", self.variable()),
            _ => format!("(i32.and (global.get $hash) (i32.const {}))", 256 << self.random.within(0..=15)),
        }
    }

    fn step(&mut self, depth: u32) -> String {
        let arg = self.expression(depth);
        if self.random.percent(60) {
            return format!("(call_indirect (param i32) (result i32) {arg} (i32.const 0))");
        }
        format!("(call $step {arg})")
    }

    /// A call of an earlier function that has so many results. Calls in nested loops would take too long.
    fn call(&mut self, results: u32) -> Option<String> {
        let loops = self.labels.iter().filter(|label| label.construct == Construct::Loop).count();
        if self.avoids_calls || loops > 1 {
            return None;
        }
        let callee = self.random.any(self.callees.iter().filter(|callee| callee.results == results))?;
        let args = if self.random.percent(70) { [0, 0] } else { [1, 1] }.map(|depth| self.expression(depth));
        Some(format!("(call {} {})", callee.name, spaced(args)))
    }

    fn call_statement(&mut self) -> Option<String> {
        let results = self.random.within(0..=2);
        Some(self.call(results)? + &self.consume(results))
    }

    /// Takes so many values off the stack.
    fn consume(&mut self, count: u32) -> String {
        let mut code = String::new();
        for _ in 0..count {
            code += &match self.random.within(0..=5) {
                0 => "(drop)".into(),
                1 if !self.avoids_calls => "(call $note)".into(),
                _ => format!("(local.set {})", self.variable()),
            };
        }
        code
    }

    fn assign(&mut self) -> Option<String> {
        Some(format!("(local.set {} {})", self.variable(), self.expression(2)))
    }

    fn observe(&mut self) -> Option<String> {
        let value = self.expression(1);
        Some(self.note(value))
    }

    fn note(&mut self, value: String) -> String {
        if self.avoids_calls || self.random.percent(50) {
            return format!(
                "(global.set $hash (i32.add {value} (i32.mul (global.get $hash) (i32.const 69069))))"
            );
        }
        format!("(call $note {value})")
    }

    /// A new label, if there is room to nest.
    fn label(&mut self, construct: Construct, arity: u32) -> Option<Label> {
        if self.labels.len() as u32 > MAX_DEPTH {
            return None;
        }
        self.names += 1;
        Some(Label { name: format!("$l{}", self.names), construct, arity })
    }

    fn within(&mut self, label: &Label, code: impl FnOnce(&mut Self) -> String) -> String {
        self.labels.push(label.clone());
        let code = code(self);
        self.labels.pop();
        code
    }

    /// Some statements within `label`, and then its results.
    fn contents(&mut self, label: &Label) -> String {
        self.within(label, |body| body.statements() + &body.expressions(label.arity))
    }

    fn attempt(&mut self, arity: u32) -> Option<String> {
        let mut label = self.label(Construct::Try, arity)?;
        // Without something that throws, the handlers would be dead.
        let thrower = self.within(&label, |body| match body.random.within(0..=3) {
            0 => String::new(),
            _ if body.avoids_calls => body.throw().unwrap_or_default(),
            _ => body.step(0) + &body.consume(1),
        });
        let head = format!("try {} {} (do {thrower} {})", label.name, results(arity), self.contents(&label));
        if self.random.percent(20)
            && let Some(target) =
                self.random.any(self.labels.iter().filter(|label| label.construct != Construct::Loop))
        {
            return Some(format!("({head} (delegate {}))", target.name));
        }

        label.construct = Construct::Catch;
        let mut arms = vec![];
        let tagged = self.random.pick(&[0, 0, 1, 1, 2, 3]);
        for _ in 0..tagged {
            let tag = self.random.within(0..=TAGS - 1);
            arms.push(format!("(catch $t{tag} {} {})", self.consume(tag), self.handler(&label)));
        }
        if self.random.percent(if tagged == 0 { 95 } else { 40 }) {
            arms.push(format!("(catch_all {})", self.handler(&label)));
        }
        Some(format!("({head} {})", spaced(arms)))
    }

    /// Many handlers only clean up.
    fn handler(&mut self, label: &Label) -> String {
        let seen = format!("(local.get {})", self.variable());
        let observation = if self.random.percent(60) { self.note(seen) } else { String::new() };
        let rethrow =
            if self.random.percent(35) { format!("(rethrow {})", label.name) } else { String::new() };
        format!("{observation} {} {rethrow}", self.contents(label))
    }

    fn block(&mut self, arity: u32) -> Option<String> {
        let label = self.label(Construct::Block, arity)?;
        Some(format!("(block {} {} {})", label.name, results(arity), self.contents(&label)))
    }

    fn conditional(&mut self) -> Option<String> {
        let (condition, then) = (self.condition(), self.statements());
        let otherwise = if self.random.percent(50) { self.statements() } else { String::new() };
        Some(format!("(if {condition} (then {then}) (else {otherwise}))"))
    }

    /// A counted loop. Some begin with a switch on their state, as `setjmp` does.
    fn repeat(&mut self) -> Option<String> {
        let label = self.label(Construct::Loop, 0)?;
        let name = &label.name;
        self.declarations.push(format!("(local {name}.count i32) (local {name}.state i32)"));
        let avoided_calls = self.avoids_calls;
        self.avoids_calls |= self.random.percent(25);
        let code = self.within(&label, |body| {
            if body.random.percent(60) {
                return body.statements();
            }
            let [first, second, third] =
                [(); 3].map(|()| body.statements() + &body.branch().unwrap_or_default());
            let switch = format!("(br_table {name}.0 {name}.1 {name}.2 (local.get {name}.state))");
            format!("(block {name}.2 (block {name}.1 (block {name}.0 {switch}) {first}) {second}) {third}")
        });
        self.avoids_calls = avoided_calls;
        let trips = self.random.within(2..=3);
        let start =
            format!("(local.set {name}.count (i32.const {trips})) (local.set {name}.state (i32.const 0))");
        Some(format!("{start} (loop {name} {code} {})", self.go_round(name)))
    }

    fn go_round(&mut self, name: &str) -> String {
        let count = format!("(local.tee {name}.count (i32.sub (local.get {name}.count) (i32.const 1)))");
        let state = self.random.within(0..=2);
        format!(
            "(local.set {name}.state (i32.const {state})) (br_if {name} (i32.gt_s {count} (i32.const 0)))"
        )
    }

    /// `code`, which never goes on, usually under a condition.
    fn at_times(&mut self, code: String) -> String {
        if self.random.percent(12) { code } else { format!("(if {} (then {code}))", self.condition()) }
    }

    fn branch(&mut self) -> Option<String> {
        let Label { name, construct, arity } = self.random.any(&self.labels)?.clone();
        if construct == Construct::Loop {
            return Some(self.go_round(&name));
        }
        let code = format!("(br {name} {})", self.expressions(arity));
        Some(self.at_times(code))
    }

    fn throw(&mut self) -> Option<String> {
        let tag = self.random.within(0..=TAGS - 1);
        let code = format!("(throw $t{tag} {})", self.expressions(tag));
        Some(self.at_times(code))
    }

    fn rethrow(&mut self) -> Option<String> {
        let label =
            self.random.any(self.labels.iter().filter(|label| label.construct == Construct::Catch))?;
        let code = format!("(rethrow {})", label.name);
        Some(self.at_times(code))
    }

    fn leave(&mut self) -> Option<String> {
        let results = self.function.results;
        let code = if self.has_tail_calls
            && let Some(call) = self.call(results)
        {
            call.replacen("call", "return_call", 1)
        } else {
            format!("(return {})", self.expressions(results))
        };
        Some(self.at_times(code))
    }
}

fn results(count: u32) -> String {
    format!("(result {})", "i32 ".repeat(count as usize))
}
