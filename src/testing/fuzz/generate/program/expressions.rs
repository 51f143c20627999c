//! Expressions. Each has exactly one right value, down to the bits of a NaN.

use super::body::Body;
use crate::ir::{Const, Family, Shape, Type};
use crate::testing::fuzz::case::literal;
use crate::testing::fuzz::generate::operators::{OPERATORS, Operator, settle_nans};
use crate::testing::fuzz::generate::random::edges;
use crate::testing::fuzz::sexp::spaced;

/// The expression to write: its type, and how deep its operands may go.
pub type Wanted = (Type, u32);

impl Body<'_> {
    pub fn expression(&mut self, ty: Type, depth: u32) -> String {
        let Some(depth) = depth.checked_sub(1) else { return self.leaf(ty) };
        let cost = self.cost;
        let code = self.choose(
            &[
                (12, Body::operation),
                (6, |body, (ty, _)| Some(body.leaf(ty))),
                (7, Body::load),
                (4, Body::idiom),
                (3, Body::repetition),
                (2, Body::choice),
                (2, Body::call_expression),
                (1, Body::tee),
                (1, Body::guarded_division),
                (1, Body::guarded_load),
                (1, Body::measure),
                (1, Body::atomic),
                (1, Body::byte_swap),
                (1, |body, (ty, _)| body.may_nest().then(|| body.labelled_block(&[ty]))),
            ],
            (ty, depth),
        );
        // Code with a call or a statement in it has a cost, and may name labels.
        if self.cost == cost && code.len() < 200 {
            self.repeatable.push((ty, code.clone()));
        }
        code
    }

    pub fn expressions(&mut self, types: &[Type], depth: u32) -> Vec<String> {
        let depth = if types.len() > 4 { 0 } else { depth };
        types.iter().map(|&ty| self.expression(ty, depth)).collect()
    }

    /// An `i32` with no bits but those of `mask`.
    pub fn masked(&mut self, mask: u32) -> String {
        let depth = self.random.pick(&[0, 0, 1]);
        format!("(i32.and {} (i32.const {mask}))", self.expression(Type::I32, depth))
    }

    /// An `i32` that is often zero and often not.
    pub fn condition(&mut self, depth: u32) -> String {
        let ty = self.ty();
        if ty.is_integer() && self.random.percent(60) {
            return self.idiomatic_condition(ty);
        }
        let compares = |operator: &&Operator| {
            operator.is_comparison() && operator.args[0].ty() == ty && operator.result == Shape::I32
        };
        match self.random.any(OPERATORS.iter().filter(compares)).filter(|_| self.random.percent(85)) {
            Some(operator) => self.apply(operator, depth.saturating_sub(1)),
            None => self.masked(1),
        }
    }

    pub fn leaf(&mut self, ty: Type) -> String {
        let variable = match self.random.within(0..=9) {
            0 => None,
            1 => self.random.any(self.plan.globals.iter().filter(|v| v.ty == ty)).map(|v| ("global", v)),
            _ => self.random.any(self.variables.iter().filter(|v| v.ty == ty)).map(|v| ("local", v)),
        };
        match variable {
            Some((kind, variable)) => format!("({kind}.get {})", variable.name),
            None => self.constant(ty),
        }
    }

    fn operation(&mut self, (ty, depth): Wanted) -> Option<String> {
        // Most operands have the result's type, or else the many conversions would crowd out arithmetic.
        let from = if self.random.percent(70) { ty } else { self.ty() };
        let fits = |operator: &&Operator| operator.result.ty() == ty && operator.args[0].ty() == from;
        let operator = self.random.any(OPERATORS.iter().filter(fits))?;
        let code = self.apply(operator, depth);
        if !operator.makes_nans() {
            return Some(code);
        }
        Some(settle_nans(operator.result, &code, &self.local("t", ty)))
    }

    /// `operator` on new operands. A NaN that it makes is not yet settled.
    fn apply(&mut self, operator: &Operator, depth: u32) -> String {
        let mut operands = vec![];
        for (index, &shape) in operator.args.iter().enumerate() {
            let makes_such_nans = |inner: &&Operator| inner.makes_nans() && inner.result == shape;
            let ignores_nan_bits = operator.makes_nans() || operator.is_comparison();
            operands.push(if self.random.percent(if index == 0 { 5 } else { 30 }) {
                literal(self.random.value(shape)).to_string()
            } else if ignores_nan_bits
                && depth > 0
                && self.random.percent(40)
                && let Some(inner) = self.random.any(OPERATORS.iter().filter(makes_such_nans))
            {
                self.apply(inner, depth - 1)
            } else {
                self.expression(shape.ty(), depth)
            });
        }
        if operator.may_trap() && !self.hazard() {
            let last = operands.pop().expect("an operator has operands");
            operands.push(self.harmless(operator, &last));
        }
        format!("({} {})", operator.text, spaced(operands))
    }

    /// A last operand with which `operator` does not trap.
    fn harmless(&mut self, operator: &Operator, operand: &str) -> String {
        let ty = operator.args[0].ty();
        if !ty.is_integer() {
            let name = self.local("t", ty);
            let small = format!("({ty}.lt (local.get {name}) ({ty}.const 2e9))");
            return format!("(select (local.tee {name} ({ty}.abs {operand})) ({ty}.const 1.5) {small})");
        }
        let divisor = self.random.constant(ty);
        if !matches!(divisor.signed(), 0 | -1) && self.random.percent(60) {
            literal(divisor).to_string()
        } else if operator.family == Some(Family::DivS) {
            format!("({ty}.or ({ty}.and {operand} ({ty}.const -3)) ({ty}.const 1))")
        } else {
            format!("({ty}.or {operand} ({ty}.const 1))")
        }
    }

    /// A division or a truncation whose operands are near those on which it traps.
    pub fn marginal_operation(&mut self) -> String {
        let ty = self.ty();
        let fitting = OPERATORS.iter().filter(|operator| operator.may_trap() && operator.args[0].ty() == ty);
        let Some(operator) = self.random.any(fitting) else { return self.leaf(ty) };
        let least = Const::new(ty, 1 << (ty.bits() - 1));
        let values = match operator.args[..] {
            [shape] => vec![self.random.pick(&edges(shape))],
            _ => vec![least, Const::int(ty, self.random.pick(&[0, -1, -1]))],
        };
        let mut operands = vec![];
        for value in values.into_iter().map(literal) {
            operands.push(match self.random.percent(50) {
                true => value.to_string(),
                false => format!("(select {value} {} {})", self.leaf(ty), self.leaf(Type::I32)),
            });
        }
        format!("({} {})", operator.text, spaced(operands))
    }

    /// A division that would trap if it were moved out of its branch.
    fn guarded_division(&mut self, (ty, depth): Wanted) -> Option<String> {
        let name = &self.random.any(self.variables.iter().filter(|v| v.ty == ty && ty.is_integer()))?.name;
        let divisor = format!("({ty}.and (local.get {name}) ({ty}.const {}))", self.random.pick(&[1, 3, 6]));
        let (operator, dividend) = (self.random.pick(&["div_s", "div_u", "rem_s", "rem_u"]), self.leaf(ty));
        let (quotient, other) =
            (format!("({ty}.{operator} {dividend} {divisor})"), self.expression(ty, depth));
        Some(format!("(if (result {ty}) ({ty}.eqz {divisor}) (then {other}) (else {quotient}))"))
    }

    /// An earlier expression, whose value may or may not have changed since.
    fn repetition(&mut self, (ty, _): Wanted) -> Option<String> {
        let recent = self.repeatable.iter().rev().filter(|(found, _)| *found == ty).take(8);
        self.random.any(recent).map(|(_, code)| code.clone())
    }

    fn choice(&mut self, (ty, depth): Wanted) -> Option<String> {
        let (first, second) = (self.expression(ty, depth), self.expression(ty, depth));
        let condition = self.condition(depth);
        Some(if self.random.percent(60) {
            format!("(select {first} {second} {condition})")
        } else {
            format!("(if (result {ty}) {condition} (then {first}) (else {second}))")
        })
    }

    fn tee(&mut self, (ty, depth): Wanted) -> Option<String> {
        Some(format!("(local.tee {} {})", self.assignable(ty)?, self.expression(ty, depth)))
    }

    /// Asks about the memory or the table, perhaps while growing it.
    fn measure(&mut self, (ty, _): Wanted) -> Option<String> {
        Some(match self.random.within(0..=4) {
            _ if ty != Type::I32 => return None,
            0 => "(memory.size)".into(),
            1 => format!("(memory.grow {})", self.masked(1)),
            2 => "(table.size)".into(),
            3 if self.plan.mutates_table => format!("(table.grow (ref.null func) {})", self.masked(3)),
            _ if !self.plan.takes_references => return None,
            _ => format!("(ref.is_null (table.get (i32.rem_u {} (table.size))))", self.leaf(ty)),
        })
    }
}
