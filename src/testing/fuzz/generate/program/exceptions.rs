//! Throwing and catching. The global `$kept` holds the last exception that was caught by reference.

use super::body::Body;
use super::{Function, Plan};
use crate::ir::{Const, Signature};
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
        self.fields.push("(global $kept (mut exnref) (ref.null exn))".into());
    }
}

/// The text of a function called `name` that calls `function`, and returns zeros if that throws.
pub fn catching(name: &str, function: &Function) -> String {
    let Signature { params, results } = &function.signature;
    let args = spaced((0..params.len()).map(|index| format!("(local.get $a{index})")));
    let params = spaced(params.iter().enumerate().map(|(index, ty)| format!("(param $a{index} {ty})")));
    let attempt =
        format!("(block $threw (try_table (catch_all $threw) (return (call ${} {args}))))", function.name);
    let zeros = spaced(results.iter().map(|&ty| literal(Const::zero(ty))));
    format!("(func ${name} {params} (result {}) {attempt} {zeros})", spaced(results))
}

impl Body<'_> {
    pub fn throw(&mut self) -> Option<String> {
        let (index, payload) = self.random.any(self.plan.tags.iter().enumerate())?;
        let rethrow = "(throw_ref (global.get $kept))";
        let throw = if self.random.percent(75) {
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
        let [done, tagged, other] = ["done", "tagged", "other"].map(|prefix| self.name(prefix));
        let has_room = payload.is_empty() || self.plan.features.multi_value();
        let by_reference = has_room && self.random.percent(30);
        let (suffix, reference, keep) =
            if by_reference { ("_ref", "exnref", "(global.set $kept)") } else { ("", "", "") };
        let mut clauses = format!("(catch{suffix} $tag{index} {tagged})");
        if self.random.percent(70) {
            clauses += &format!(" (catch_all{suffix} {other})");
        }
        let mut body = vec![self.statements()];
        body.extend(self.call_statement());
        // A tail call leaves the handlers behind.
        body.extend(if self.random.percent(20) { self.tail_call() } else { self.throw() });
        body.push(self.statements());
        let attempt = format!("(try_table {clauses} {}) (br {done})", spaced(body));
        let handler = format!("{keep} {} {} (br {done})", self.consume(payload), self.statements());
        let inner = format!("(block {tagged} (result {} {reference}) {attempt}) {handler}", spaced(payload));
        let other_handler = format!("{keep} {}", self.statements());
        let mut code = format!("(block {done} (block {other} (result {reference}) {inner}) {other_handler})");
        if self.random.percent(20) {
            code.extend(self.tail_call());
        }
        Some(code)
    }
}
