//! Expressions. Each has exactly one right value, down to the bits of a NaN.

use super::body::Body;
use crate::fuzz::case::literal;
use crate::fuzz::generate::operators::{OPERATORS, Operator, settle_nans};
use crate::fuzz::generate::random::edges;
use crate::fuzz::sexp::spaced;
use crate::ir::{Const, Family, Shape, Type};

/// The expression to write: its type, and how deep its operands may go.
pub type Wanted = (Type, u32);

/// Integer code that compilers have rules for, and code that nearly matches those rules. `T` is the type,
/// `x` and `y` are values, `c` and `d` are any constants, `s` and `t` are counts, and `w` is the width.
const IDIOMS: [&str; 30] = [
    "(T.shr_u (T.shl x s) t)",
    "(T.shr_s (T.shl x s) t)",
    "(T.shl (T.shr_u x s) t)",
    "(T.shl (T.shl x s) t)",
    "(T.shr_s (T.shr_s x s) t)",
    "(T.shr_u (T.shr_u x s) t)",
    "(T.and (T.shr_u x s) c)",
    "(T.shr_u (T.and x c) s)",
    "(T.shl x (T.and y s))",
    "(T.or (T.shl x y) (T.shr_u x (T.sub w y)))",
    "(T.or (T.shl x s) (T.shr_u x (T.sub w t)))",
    "(T.add (T.add x (T.shl y s)) c)",
    "(T.add (T.add x c) d)",
    "(T.sub (T.add x y) x)",
    "(T.sub c (T.sub x d))",
    "(T.sub x (T.sub (T.const 0) y))",
    "(T.mul (T.add x c) d)",
    "(T.mul (T.mul x c) d)",
    "(T.shl (T.add x c) s)",
    "(T.and (T.or x c) d)",
    "(T.or (T.and x c) d)",
    "(T.xor (T.xor x c) y)",
    "(T.and x (T.xor y (T.const -1)))",
    "(T.and x (T.sub x (T.const 1)))",
    "(T.and x (T.sub (T.const 0) x))",
    "(T.and x (T.sub (T.shl (T.const 1) y) (T.const 1)))",
    "(T.extend8_s (T.and x c))",
    "(select x y (T.lt_s x y))",
    "(select (T.sub (T.const 0) x) x (T.lt_s x c))",
    "(select x y (T.eq x c))",
];

/// The same for conditions. `cmp` is any comparison.
const CONDITIONS: [&str; 12] = [
    "(T.cmp x c)",
    "(T.cmp x y)",
    "(T.cmp (T.add x c) d)",
    "(T.cmp (T.add x c) x)",
    "(T.cmp (T.sub x y) (T.const 0))",
    "(T.cmp (T.and x c) d)",
    "(T.cmp (T.shr_u x s) t)",
    "(T.eqz (T.and x c))",
    "(T.eqz (T.and x (T.shl (T.const 1) y)))",
    "(i32.eqz (T.cmp x y))",
    "(i32.and (T.cmp x c) (T.cmp x d))",
    "(i32.or (T.cmp x y) (T.cmp x c))",
];

const COMPARISONS: [&str; 10] = ["eq", "ne", "lt_s", "lt_u", "gt_s", "gt_u", "le_s", "le_u", "ge_s", "ge_u"];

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
            let template = self.random.pick(&CONDITIONS);
            return self.fill(template, ty);
        }
        let compares = |operator: &&Operator| {
            operator.is_comparison() && operator.args[0].ty() == ty && operator.result == Shape::I32
        };
        match self.random.any(OPERATORS.iter().filter(compares)).filter(|_| self.random.percent(85)) {
            Some(operator) => self.apply(operator, depth.saturating_sub(1)),
            None => self.masked(1),
        }
    }

    fn leaf(&mut self, ty: Type) -> String {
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

    fn idiom(&mut self, (ty, _): Wanted) -> Option<String> {
        let templates = if ty == Type::I32 && self.random.percent(25) { &CONDITIONS[..] } else { &IDIOMS };
        let template = self.random.pick(templates);
        ty.is_integer().then(|| self.fill(template, ty))
    }

    fn fill(&mut self, template: &str, ty: Type) -> String {
        let (x, y) = (self.leaf(ty), self.leaf(ty));
        let (c, d) = (self.constant(ty), self.constant(ty));
        let width = ty.bits();
        let any = self.random.within(0..=width + 8);
        let s = self.random.pick(&[1, 2, 3, width - 16, width - 8, width - 1, any, any]);
        let t = if self.random.percent(50) { s } else { self.random.within(0..=width + 8) };
        let mut code = String::new();
        for piece in template.split_inclusive([' ', '(', ')', '.']) {
            let (word, delimiter) = piece.split_at(piece.len() - 1);
            code += &match word {
                "T" => ty.to_string(),
                "cmp" => self.random.pick(&COMPARISONS).into(),
                "x" => x.clone(),
                "y" => y.clone(),
                "c" => c.clone(),
                "d" => d.clone(),
                "s" => format!("({ty}.const {s})"),
                "t" => format!("({ty}.const {t})"),
                "w" => format!("({ty}.const {width})"),
                _ => word.into(),
            };
            code += delimiter;
        }
        code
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
            _ => format!("(ref.is_null (table.get (i32.rem_u {} (table.size))))", self.leaf(ty)),
        })
    }
}
