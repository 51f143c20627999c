//! Expressions. Each has exactly one right value, down to the bits of a NaN.

use super::body::Body;
use crate::ir::{Const, Family, Shape, Type};
use crate::testing::fuzz::case::literal;
use crate::testing::fuzz::generate::operators::{OPERATORS, Operator, settle_nans};
use crate::testing::fuzz::generate::random::edges;
use crate::testing::fuzz::sexp::spaced;

/// A way to write an expression of a type, with operands up to some depth. It gives nothing where it does not
/// apply.
type Expression<'a> = fn(&mut Body<'a>, Type, u32) -> Option<String>;

/// The length of the longest text of an expression that may be repeated.
const MAX_REPEATED_LEN: usize = 200;

impl<'a> Body<'a> {
    pub fn expression(&mut self, ty: Type, depth: u32) -> String {
        if depth == 0 {
            return self.leaf(ty);
        }
        let forms: &[(u32, Expression<'a>)] = &[
            (12, Body::operation),
            (6, |body, ty, _| Some(body.leaf(ty))),
            (7, Body::load),
            (4, Body::idiom),
            (3, Body::repetition),
            (2, Body::choice),
            (2, Body::call_expression),
            (1, Body::tee),
            (1, Body::guarded_division),
            (1, Body::guarded_load),
            (1, Body::measure),
            (1, Body::atomic_update),
            (1, Body::byte_swap),
            (1, Body::block_expression),
        ];
        let cost = self.cost;
        let code = loop {
            if let Some(code) = self.choose(forms)(self, ty, depth - 1) {
                break code;
            }
        };
        // Code with a call or a statement in it has a cost, and may name labels.
        if self.cost == cost && code.len() < MAX_REPEATED_LEN {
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
        let compares = |operator: &Operator| {
            operator.result == Shape::I32 && operator.args[0].ty() == ty && operator.is_comparison()
        };
        match self.operator(compares) {
            Some(operator) if self.random.percent(85) => self.apply(operator, depth.saturating_sub(1)),
            _ => self.masked(1),
        }
    }

    /// An operator that `suits`, among those that the program may use.
    fn operator(&mut self, suits: impl Fn(&Operator) -> bool) -> Option<&'static Operator> {
        let features = self.plan.features;
        self.random.any(OPERATORS.iter().filter(|it| suits(it) && features.contains(it.features)))
    }

    pub fn leaf(&mut self, ty: Type) -> String {
        let (kind, variables) = match self.random.within(0..=9) {
            0 => return self.constant(ty),
            1 => ("global", &self.plan.globals),
            _ => ("local", &self.variables),
        };
        match self.random.any(variables.iter().filter(|variable| variable.ty == ty)) {
            Some(variable) => format!("({kind}.get {})", variable.name),
            None => self.constant(ty),
        }
    }

    fn block_expression(&mut self, ty: Type, _: u32) -> Option<String> {
        if !self.may_nest() {
            return None;
        }
        Some(self.labelled_block(&[ty]))
    }

    fn operation(&mut self, ty: Type, depth: u32) -> Option<String> {
        // Most operands have the result's type, or else the many conversions would crowd out arithmetic.
        let from = if self.random.percent(70) { ty } else { self.ty() };
        let operator =
            self.operator(|operator| operator.result.ty() == ty && operator.args[0].ty() == from)?;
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
            let ignores_nan_bits = operator.makes_nans() || operator.is_comparison();
            operands.push(if self.random.percent(if index == 0 { 5 } else { 30 }) {
                literal(self.random.value(shape)).to_string()
            } else if ignores_nan_bits
                && depth > 0
                && self.random.percent(40)
                && let Some(inner) = self.operator(|inner| inner.result == shape && inner.makes_nans())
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
        let Some(operator) = self.operator(|operator| operator.may_trap() && operator.args[0].ty() == ty)
        else {
            return self.leaf(ty);
        };
        let least = Const::new(ty, 1 << (ty.bits() - 1));
        let values = match operator.args[..] {
            [shape] => vec![self.random.pick(&edges(shape))],
            _ => vec![least, Const::int(ty, self.random.pick(&[0, -1, -1]))],
        };
        let mut operands = vec![];
        for value in values.into_iter().map(literal) {
            operands.push(if self.random.percent(50) {
                value.to_string()
            } else {
                format!("(select {value} {} {})", self.leaf(ty), self.leaf(Type::I32))
            });
        }
        format!("({} {})", operator.text, spaced(operands))
    }

    /// A division that would trap if it were moved out of its branch.
    fn guarded_division(&mut self, ty: Type, depth: u32) -> Option<String> {
        if !ty.is_integer() {
            return None;
        }
        let name = &self.random.any(self.variables.iter().filter(|variable| variable.ty == ty))?.name;
        let divisor = format!("({ty}.and (local.get {name}) ({ty}.const {}))", self.random.pick(&[1, 3, 6]));
        let operator = self.random.pick(&["div_s", "div_u", "rem_s", "rem_u"]);
        let quotient = format!("({ty}.{operator} {} {divisor})", self.leaf(ty));
        let other = self.expression(ty, depth);
        Some(format!("(if (result {ty}) ({ty}.eqz {divisor}) (then {other}) (else {quotient}))"))
    }

    /// An earlier expression, whose value may or may not have changed since.
    fn repetition(&mut self, ty: Type, _: u32) -> Option<String> {
        let recent = self.repeatable.iter().rev().filter(|(found, _)| *found == ty).take(8);
        self.random.any(recent).map(|(_, code)| code.clone())
    }

    fn choice(&mut self, ty: Type, depth: u32) -> Option<String> {
        let first = self.expression(ty, depth);
        let second = self.expression(ty, depth);
        let condition = self.condition(depth);
        Some(if self.random.percent(60) {
            format!("(select {first} {second} {condition})")
        } else {
            format!("(if (result {ty}) {condition} (then {first}) (else {second}))")
        })
    }

    fn tee(&mut self, ty: Type, depth: u32) -> Option<String> {
        Some(format!("(local.tee {} {})", self.assignable(ty)?, self.expression(ty, depth)))
    }

    /// Asks about the memory or the table, perhaps while growing it.
    fn measure(&mut self, ty: Type, _: u32) -> Option<String> {
        if ty != Type::I32 {
            return None;
        }
        Some(match self.random.within(0..=4) {
            0 => "(memory.size)".into(),
            1 => format!("(memory.grow {})", self.masked(1)),
            2 if self.plan.features.reference_types() => "(table.size)".into(),
            3 if self.plan.mutates_table => format!("(table.grow (ref.null func) {})", self.masked(3)),
            _ if !self.plan.takes_references => return None,
            _ => format!("(ref.is_null (table.get (i32.rem_u {} (table.size))))", self.leaf(ty)),
        })
    }
}
