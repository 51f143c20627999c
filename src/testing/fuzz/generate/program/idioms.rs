//! Expressions in the shapes that rewrite rules and instruction selection look for.

use super::body::Body;
use crate::ir::Type;
use crate::testing::fuzz::generate::features;

/// Integer code that compilers have rules for, and code that nearly matches those rules. `T` is the type,
/// `x` and `y` are values, `c` and `d` are any constants, `s` and `t` are counts, `m` is a mask of low bits,
/// and `w` is the width.
const IDIOMS: &[&str] = &[
    "(T.shr_u (T.shl x s) t)",
    "(T.shr_s (T.shl x s) t)",
    "(T.shl (T.shr_u x s) t)",
    "(T.shl (T.shl x s) t)",
    "(T.shr_s (T.shr_s x s) t)",
    "(T.shr_u (T.shr_u x s) t)",
    "(T.and (T.shr_u x s) c)",
    "(T.shr_u (T.and x c) s)",
    "(T.shl x (T.and y m))",
    "(T.shr_s x (T.and y m))",
    "(T.rotl x (T.and y m))",
    "(T.and (T.add x y) m)",
    "(T.and (T.shl x s) m)",
    "(T.div_s x (T.add m (T.const 1)))",
    "(T.rem_s x (T.add m (T.const 1)))",
    "(T.shr_s x s)",
    "(T.mul x y)",
    "(T.add (T.add c x) y)",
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
    "(T.and (T.add x (T.const -1)) y)",
    "(T.and x (T.sub (T.const 0) x))",
    "(T.and x (T.sub (T.shl (T.const 1) y) (T.const 1)))",
    "(T.extend8_s (T.and x c))",
    "(select x y (T.lt_s x y))",
    "(select (T.sub (T.const 0) x) x (T.lt_s x c))",
    "(select x y (T.eq x c))",
];

/// The same for conditions. `cmp` is any comparison.
const CONDITIONS: &[&str] = &[
    "(T.cmp x c)",
    "(T.cmp x y)",
    "(T.cmp x m)",
    "(T.cmp (T.and x m) (T.and y m))",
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

/// Ways for an `i32` to come about that say something of its bits. `_` is an `i32` and `=` an `i64`.
const NARROW_SOURCES: [&str; 5] = [
    "(i32.wrap_i64 =)",
    "(i32.extend8_s _)",
    "(i32.and _ (i32.const 255))",
    "(i32.shr_u _ (i32.const 1))",
    "(i32.clz _)",
];

/// The same for an `i64`.
const WIDE_SOURCES: [&str; 5] = [
    "(i64.extend_i32_u _)",
    "(i64.extend_i32_s _)",
    "(i64.extend32_s =)",
    "(i64.and = (i64.const 0xffffffff))",
    "(i64.extend_i32_u (i64.lt_u = =))",
];

impl Body<'_> {
    pub fn idiom(&mut self, ty: Type, _: u32) -> Option<String> {
        if !ty.is_integer() {
            return None;
        }
        let templates = if ty == Type::I32 && self.random.percent(25) { CONDITIONS } else { IDIOMS };
        let template = self.template(templates);
        Some(self.fill(template, ty))
    }

    /// One of `templates` that the program has the features for.
    fn template(&mut self, templates: &[&'static str]) -> &'static str {
        loop {
            let template = self.random.pick(templates);
            if self.plan.features.contains(features::needed_by(template)) {
                return template;
            }
        }
    }

    pub fn idiomatic_condition(&mut self, ty: Type) -> String {
        let template = self.random.pick(CONDITIONS);
        self.fill(template, ty)
    }

    /// Two operands, which often come about in the same way.
    fn operands(&mut self, ty: Type) -> [String; 2] {
        if self.random.percent(55) {
            return [self.leaf(ty), self.leaf(ty)];
        }
        let source = self.template(if ty == Type::I32 { &NARROW_SOURCES } else { &WIDE_SOURCES });
        [self.with_leaves(source), self.with_leaves(source)]
    }

    fn with_leaves(&mut self, source: &str) -> String {
        let mut words = vec![];
        for word in source.split(' ') {
            words.push(match word.split_at(1) {
                ("_", rest) => self.leaf(Type::I32) + rest,
                ("=", rest) => self.leaf(Type::I64) + rest,
                _ => word.into(),
            });
        }
        words.join(" ")
    }

    fn fill(&mut self, template: &str, ty: Type) -> String {
        let [x, y] = self.operands(ty);
        let c = self.constant(ty);
        let d = self.constant(ty);
        let width = ty.bits();
        let any = self.random.within(0..=width + 8);
        let s = self.random.pick(&[1, 2, 3, width - 16, width - 8, width - 1, any, any]);
        let t = if self.random.percent(50) { s } else { self.random.within(0..=width + 8) };
        let mask = u64::MAX >> (64 - self.random.pick(&[3, 4, 5, 5, 6, 8, 16, 31, 32]));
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
                "m" => format!("({ty}.const {mask})"),
                "w" => format!("({ty}.const {width})"),
                _ => word.into(),
            };
            code += delimiter;
        }
        code
    }

    /// A value's bytes in reverse, put together from shifts and masks. Sometimes one byte is astray.
    pub fn byte_swap(&mut self, ty: Type, _: u32) -> Option<String> {
        if !ty.is_integer() {
            return None;
        }
        let value = self.leaf(ty);
        let len = ty.bits() / 8;
        let mut sources: Vec<_> = (0..len).collect();
        self.random.shuffle(&mut sources);
        let has_stray = self.random.percent(30);
        let mut terms = vec![];
        for from in sources {
            let is_stray = has_stray && terms.is_empty();
            let to = if is_stray { self.random.within(0..=len - 1) } else { len - 1 - from };
            let shift = if to > from { "shl" } else { "shr_u" };
            let shifted = format!("({ty}.{shift} {value} ({ty}.const {}))", from.abs_diff(to) * 8);
            terms.push(format!("({ty}.and {shifted} ({ty}.const {}))", 0xffu64 << (to * 8)));
        }
        terms.into_iter().reduce(|sum, term| format!("({ty}.or {sum} {term})"))
    }
}
