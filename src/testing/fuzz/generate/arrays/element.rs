//! What a kernel computes for one element. Each unrolled copy writes the same expression for the next one.

use crate::ir::{Family, Shape, Type};
use crate::testing::fuzz::case::literal;
use crate::testing::fuzz::generate::operators::{ACCESSES, Access, OPERATORS, Operator, settle_nans};
use crate::testing::fuzz::generate::random::{Random, shape_of};
use crate::testing::fuzz::sexp::spaced;

/// How many elements from the present one a stencil may reach, either way.
pub const MAX_SHIFT: u32 = 1;

/// Where an expression finds its operands, in the copy that is being written.
pub trait Operands {
    /// The load of the element that is `shift` after the present one.
    fn element(&self, array: usize, load: &Access, shift: i32) -> String;
    /// A counter that grows by one for each element.
    fn counter(&self) -> String;
}

pub enum Expression {
    /// The same for every element.
    Fixed(String),
    Element {
        array: usize,
        load: &'static Access,
        shift: i32,
    },
    Counter,
    /// The element before, which the loop carries in `$previous`.
    Previous,
    /// Its operands go where its text has `{0}`, `{1}` and `{2}`.
    Apply {
        template: String,
        operands: Vec<Expression>,
    },
}

impl Expression {
    pub fn text(&self, operands: &impl Operands) -> String {
        match self {
            Expression::Fixed(text) => text.clone(),
            Expression::Element { array, load, shift } => operands.element(*array, load, *shift),
            Expression::Counter => operands.counter(),
            Expression::Previous => "(local.get $previous)".into(),
            Expression::Apply { template, operands: parts } => {
                let mut text = template.clone();
                for (position, part) in parts.iter().enumerate() {
                    text = text.replace(&format!("{{{position}}}"), &part.text(operands));
                }
                text
            }
        }
    }
}

pub struct Maker<'a> {
    pub random: &'a mut Random,
    /// The access by which each array is read.
    pub arrays: &'a [&'static Access],
    /// The type of `$previous`, if the kernel has it.
    pub previous: Option<Type>,
}

impl Maker<'_> {
    pub fn expression(&mut self, ty: Type, depth: u32) -> Expression {
        let is_at_hand = self.arrays.iter().any(|array| array.ty == ty);
        if depth == 0 || is_at_hand && self.random.percent(20) {
            return self.leaf(ty);
        }
        match self.random.within(0..=9) {
            0 if ty != Type::V128 => self.extremum(ty, depth),
            1 if ty == Type::I32 && self.arrays.iter().any(|array| array.ty == Type::F32) => {
                self.truncation(depth)
            }
            2 if ty == Type::I32 => self.division(depth),
            _ => self.operation(ty, depth),
        }
    }

    fn leaf(&mut self, ty: Type) -> Expression {
        let array = self.random.any((0..self.arrays.len()).filter(|&array| self.arrays[array].ty == ty));
        match (self.random.within(0..=19), array) {
            (0..=2, _) if self.previous == Some(ty) => Expression::Previous,
            (3, _) if ty == Type::I32 => Expression::Counter,
            (4, _) if ty == Type::I32 => Expression::Fixed("(local.get $scalar)".into()),
            // A load that only seems invariant, since the loop may store to its address.
            (5, Some(array)) => Expression::Fixed(self.arrays[array].text(
                "",
                0,
                &format!("(local.get $start{array})"),
                0,
                "",
            )),
            (6..=17, Some(array)) => {
                let reach = MAX_SHIFT as i32;
                let shift = if self.random.percent(25) { self.random.pick(&[-reach, reach]) } else { 0 };
                Expression::Element { array, load: self.arrays[array], shift }
            }
            _ => self.constant(shape_of(ty)),
        }
    }

    fn constant(&mut self, shape: Shape) -> Expression {
        Expression::Fixed(literal(self.random.value(shape)).to_string())
    }

    fn operation(&mut self, ty: Type, depth: u32) -> Expression {
        let has_type = |ty: Type| ty == Type::I32 || self.arrays.iter().any(|array| array.ty == ty);
        let fits = |operator: &&Operator| {
            let mixes_scalars_and_vectors = operator.args[0].ty().is_vector() != ty.is_vector();
            operator.result.ty() == ty
                && operator.args.iter().all(|shape| shape.ty() == ty || has_type(shape.ty()))
                && !operator.may_trap()
                && !mixes_scalars_and_vectors
                && !matches!(operator.family, Some(Family::Clz | Family::Ctz))
                && !operator.text.contains("replace_lane")
        };
        let candidates: Vec<&Operator> = OPERATORS.iter().filter(fits).collect();
        let is_common = |operator: &&Operator| {
            use Family::*;
            matches!(operator.family, Some(Add | Sub | Mul | And | ShrU | ShrS | FAdd | FMul))
        };
        let operator = match self.random.any(candidates.iter().copied().filter(is_common)) {
            Some(common) if self.random.percent(40) => common,
            _ => self.random.pick(&candidates),
        };

        let is_shift = matches!(
            operator.family,
            Some(Family::Shl | Family::ShrS | Family::ShrU | Family::Rotl | Family::Rotr)
        );
        let mut operands = vec![];
        for (position, &shape) in operator.args.iter().enumerate() {
            operands.push(match position {
                1 if is_shift && shape == Shape::I32 && self.random.percent(20) => {
                    Expression::Fixed("(local.get $scalar)".into())
                }
                1 if is_shift => self.constant(shape),
                _ => self.expression(shape.ty(), depth - 1),
            });
        }
        let places = spaced((0..operands.len()).map(|position| format!("{{{position}}}")));
        let mut template = format!("({} {places})", operator.text);
        if operator.makes_nans() {
            template = settle_nans(operator.result, &template, &format!("$scratch_{ty}"));
        }
        Expression::Apply { template, operands }
    }

    fn extremum(&mut self, ty: Type, depth: u32) -> Expression {
        let comparison = comparison(self.random, ty);
        let compared = self.random.pick(&["{0} {1}", "{1} {0}"]);
        let template = format!("(select {{0}} {{1}} ({comparison} {compared}))");
        Expression::Apply { template, operands: vec![self.expression(ty, depth - 1), self.leaf(ty)] }
    }

    /// A quotient or a remainder by a constant with which it cannot trap.
    fn division(&mut self, depth: u32) -> Expression {
        let operator = self.random.pick(&["div_s", "div_u", "rem_s", "rem_u"]);
        let divisor =
            self.random.pick(&[2, 3, 7, 8, 9, 128, 255, 256, 641, 65_521, 1 << 30, i32::MAX, i32::MIN, -5]);
        let template = format!("(i32.{operator} {{0}} (i32.const {divisor}))");
        Expression::Apply { template, operands: vec![self.expression(Type::I32, depth - 1)] }
    }

    /// A conversion under the test that compilers put around it, or under one that is nearly that.
    fn truncation(&mut self, depth: u32) -> Expression {
        let (test, sign, otherwise) = if self.random.percent(50) {
            let test = "(f32.lt (f32.abs (local.tee $float {0})) (f32.const 0x1p31))".to_string();
            (test, 's', self.random.pick(&[i32::MIN, i32::MIN, 7]))
        } else {
            let floor = self.random.pick(&["0", "0", "0", "3"]);
            let below = "(f32.lt (local.tee $float {0}) (f32.const 0x1p32))";
            (format!("(i32.and {below} (f32.ge (local.get $float) (f32.const {floor})))"), 'u', 0)
        };
        let conversion = format!("(i32.trunc_f32_{sign} (local.get $float))");
        let template = format!("(if (result i32) {test} (then {conversion}) (else (i32.const {otherwise})))");
        Expression::Apply { template, operands: vec![self.expression(Type::F32, depth - 1)] }
    }
}

/// The name of an ordering of two values of type `ty`.
pub fn comparison(random: &mut Random, ty: Type) -> String {
    let order = random.pick(&["lt", "gt", "le", "ge"]);
    let sign = if ty.is_integer() { random.pick(&["_s", "_u"]) } else { "" };
    format!("{ty}.{order}{sign}")
}

/// A load, or a store, of a `ty`, that is not of one lane. It is as wide as `bytes` says, if that is given.
pub fn access(random: &mut Random, is_store: bool, ty: Type, bytes: Option<u32>) -> Option<&'static Access> {
    let fits = |access: &&Access| {
        let is_plain = !access.has_lane && !access.name.ends_with("splat");
        is_plain
            && access.is_store == is_store
            && access.ty == ty
            && bytes.is_none_or(|bytes| bytes == access.bytes)
    };
    random.any(ACCESSES.iter().filter(fits))
}
