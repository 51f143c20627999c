//! Throwing and catching. The global `$kept` holds the last exception that was caught by reference.

use super::body::Body;
use super::{Function, Plan};
use crate::ir::{Const, Signature, Type};
use crate::testing::fuzz::case::literal;
use crate::testing::fuzz::generate::random::Random;
use crate::testing::fuzz::sexp::spaced;

impl Plan {
    pub fn add_tags(&mut self, random: &mut Random) {
        for index in 0..random.within(1..=3) {
            let len = self.limit_values(random.pick(&[0, 1, 2, 10]));
            let payload = random.picks(&self.types, len);
            self.fields.push(format!("(tag $tag{index} (param {}))", spaced(&payload)));
            self.tags.push(payload);
        }
        self.is_legacy = self.features.legacy_exceptions() && random.percent(50);
        if !self.is_legacy {
            self.fields.push("(global $kept (mut exnref) (ref.null exn))".into());
        }
    }
}

/// The text of a function called `name` that calls `function`, and returns zeros if that throws.
pub fn catching(name: &str, function: &Function, is_legacy: bool) -> String {
    let Signature { params, results } = &function.signature;
    let args = spaced((0..params.len()).map(|index| format!("(local.get $a{index})")));
    let params = spaced(params.iter().enumerate().map(|(index, ty)| format!("(param $a{index} {ty})")));
    let call = format!("(return (call ${} {args}))", function.name);
    let attempt = if is_legacy {
        format!("(try $call (do {call}) (catch_all))")
    } else {
        format!("(block $threw (try_table (catch_all $threw) {call}))")
    };
    let zeros = spaced(results.iter().map(|&ty| literal(Const::zero(ty))));
    format!("(func ${name} {params} (result {}) {attempt} {zeros})", spaced(results))
}

impl Body<'_> {
    pub fn throw(&mut self) -> Option<String> {
        let (index, payload) = self.random.any(self.plan.tags.iter().enumerate())?;
        let rethrow = "(throw_ref (global.get $kept))";
        let throw = if self.plan.is_legacy || self.random.percent(75) {
            format!("(throw $tag{index} {})", spaced(self.expressions(payload, 1)))
        } else if self.hazard() {
            rethrow.into()
        } else {
            format!("(if (i32.eqz (ref.is_null (global.get $kept))) (then {rethrow}))")
        };
        Some(format!("(if {} (then {throw}))", self.condition(1)))
    }

    /// A `try_table` with a handler for one tag, and often one for the rest.
    pub fn attempt(&mut self) -> Option<String> {
        let (index, payload) = self.random.any(self.plan.tags.iter().enumerate())?;
        if self.plan.is_legacy {
            return Some(self.legacy_attempt(index, payload));
        }
        let [done, tagged, other] = ["done", "tagged", "other"].map(|prefix| self.name(prefix));
        let has_room = payload.is_empty() || self.plan.features.multi_value();
        let by_reference = has_room && self.random.percent(30);
        let (suffix, reference, keep) =
            if by_reference { ("_ref", "exnref", "(global.set $kept)") } else { ("", "", "") };
        let mut clauses = format!("(catch{suffix} $tag{index} {tagged})");
        if self.random.percent(70) {
            clauses += &format!(" (catch_all{suffix} {other})");
        }
        let attempt = format!("(try_table {clauses} {}) (br {done})", self.attempted());
        let handler = format!("{keep} {} {} (br {done})", self.consume(payload), self.statements());
        let inner = format!("(block {tagged} (result {} {reference}) {attempt}) {handler}", spaced(payload));
        let other_handler = format!("{keep} {}", self.statements());
        let mut code = format!("(block {done} (block {other} (result {reference}) {inner}) {other_handler})");
        if self.random.percent(20) {
            code.extend(self.tail_call());
        }
        Some(code)
    }

    /// The same as a `try`, whose handlers may throw again. `generate::handlers` has the harder shapes.
    fn legacy_attempt(&mut self, tag: usize, payload: &[Type]) -> String {
        let label = self.name("try");
        let mut code = format!("(try {label} (do {})", self.attempted());
        let mut heads = vec![format!("catch $tag{tag} {}", self.consume(payload))];
        if self.random.percent(70) {
            heads.push("catch_all".into());
        }
        for head in heads {
            code += &format!(" ({head} {}", self.statements());
            if self.random.percent(30) {
                code += &format!(" (if {} (then (rethrow {label})))", self.condition(1));
            }
            code.push(')');
        }
        code + ")"
    }

    /// Code that is likely to throw.
    fn attempted(&mut self) -> String {
        let mut code = vec![self.statements()];
        code.extend(self.call_statement());
        // A tail call leaves the handlers behind.
        code.extend(if self.random.percent(20) { self.tail_call() } else { self.throw() });
        code.push(self.statements());
        code.join(" ")
    }
}
