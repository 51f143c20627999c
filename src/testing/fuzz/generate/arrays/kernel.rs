//! One kernel: a few statements about each element, unrolled, in one of the shapes that compilers give a loop.

use super::element::{self, Expression, Maker, Operands, access};
use crate::ir::Type;
use crate::testing::fuzz::generate::operators::Access;
use crate::testing::fuzz::generate::random::Random;
use crate::testing::fuzz::generate::state::mix;

/// How a loop counts its trips. Each goes round as often as its parameter `$trips` says.
#[derive(Clone, Copy, PartialEq)]
enum Counting {
    /// There is no loop, and so one trip.
    Never,
    /// `$count` goes down to zero.
    Down,
    /// `$count` goes up by this step, from the first number, and is tested in this way against its last.
    Up { step: i32, first: i32, comparison: &'static str },
    /// The same in 64 bits.
    Wide,
}

pub struct Kernel {
    /// The access by which each array is read.
    pub arrays: Vec<&'static Access>,
    /// For each array, how many places lie from one element that is handled to the next. Negative goes backward.
    pub steps: Vec<i32>,
    /// How many elements each trip handles.
    pub copies: u32,
    counting: Counting,
    /// Whether the test comes first in a trip.
    tests_first: bool,
    /// Whether an address is a pointer that advances, and not a start plus an index.
    uses_pointers: bool,
    /// Whether an index is made with `or` or `xor`. That is a sum only if the number of copies is a power of two.
    uses_bitwise_index: bool,
    /// Whether a distance within a trip is a static offset, where that can be.
    uses_offsets: bool,
    /// What the code adds to each pointer, and the function has taken off. The sum wraps.
    bias: i32,
}

enum Statement {
    Store {
        array: usize,
        store: &'static Access,
        /// How many places after the present element it stores, as to one channel of a pixel.
        shift: i32,
        value: Expression,
    },
    /// Its template combines `$total` with `{0}`.
    Collect(Expression),
}

impl Kernel {
    pub fn new(random: &mut Random) -> Kernel {
        use Type::*;
        let types: &[Type] = random.pick(&[
            &[I32][..],
            &[I32],
            &[I32],
            &[F32],
            &[F64],
            &[I64],
            &[V128],
            &[V128],
            &[I32, F32],
            &[I32, F32, F64],
            &[I32, I64],
        ]);
        // Most kernels have elements of one size, since those of several must lie wholly apart.
        let common_bytes = if random.percent(70) { Some(random.pick(&[1, 1, 2, 4, 8, 16])) } else { None };
        let mut arrays = vec![];
        for _ in 0..random.within(1..=3) {
            let ty = random.pick(types);
            let load = access(random, false, ty, common_bytes).or_else(|| access(random, false, ty, None));
            arrays.push(load.expect("each type has a load"));
        }
        let choices: &[i32] =
            random.pick(&[&[1][..], &[1], &[1], &[1, -1], &[-1], &[1, 1, 2, 3, 4, -1, -2, -3], &[3]]);
        let steps = arrays.iter().map(|_| random.pick(choices)).collect();
        let counting = match random.within(0..=9) {
            0..=2 => Counting::Never,
            3..=4 => Counting::Down,
            5 => Counting::Wide,
            _ => Counting::Up {
                step: random.pick(&[1, 1, 2, 3, 8]),
                first: random.pick(&[0, 0, 5, -40, i32::MAX - 100]),
                comparison: random.pick(&["ne", "lt_s", "lt_u", "le_s", "le_u"]),
            },
        };
        let copies = match counting {
            Counting::Never => random.pick(&[2, 4, 4, 8, 8, 16]),
            _ => random.pick(&[1, 1, 1, 2, 2, 3, 4, 8]),
        };
        Kernel {
            arrays,
            steps,
            copies,
            counting,
            tests_first: counting != Counting::Never && random.percent(25),
            uses_pointers: random.percent(50),
            uses_bitwise_index: random.percent(30),
            uses_offsets: random.percent(50),
            bias: random.pick(&[0, 0, 0, 24, 70_000]),
        }
    }

    /// The function's type, locals and body. It returns a digest of what its loop leaves in its variables.
    pub fn text(&self, random: &mut Random) -> String {
        let has_previous = self.copies == 1 && random.percent(30);
        let previous = if has_previous { Some(self.arrays[0].ty) } else { None };
        let total = self.arrays.iter().map(|array| array.ty).find(|&ty| ty.is_integer() || ty == Type::V128);
        let total = total.unwrap_or(Type::I32);
        let statements = self.statements(&mut Maker { random, arrays: &self.arrays, previous }, total);

        let mut text = String::new();
        for array in 0..self.arrays.len() {
            text += &format!("(param $start{array} i32)");
        }
        text += "(param $trips i32) (param $scalar i32) (result i64) (local $index i32) (local $float f32)";
        text += &format!("(local $count {}) (local $total {total})", self.count_type());
        text += &format!("(local $previous {})", self.arrays[0].ty);
        for ty in [Type::F32, Type::F64, Type::V128] {
            text += &format!("(local $scratch_{ty} {ty})");
        }
        for array in 0..self.arrays.len() {
            text += &format!("(local $pointer{array} i32)");
        }
        text += &self.prologue(random, total, has_previous);

        let mut trip = self.trip(random, &statements);
        if has_previous {
            trip = format!("{} {trip} (local.set $previous)", self.copy(0).element(0, self.arrays[0], 0));
        }
        text += &self.looped(trip + &self.advance());

        let mut digest = mix("(i64.const 0)", total, "(local.get $total)");
        for (local, ty) in
            [("$pointer0", Type::I32), ("$count", self.count_type()), ("$previous", self.arrays[0].ty)]
        {
            if random.percent(30) {
                digest = mix(&digest, ty, &format!("(local.get {local})"));
            }
        }
        text + &digest
    }

    fn statements(&self, maker: &mut Maker, total: Type) -> Vec<Statement> {
        let mut statements = vec![];
        let has_gaps = self.steps.iter().any(|step| step.abs() > 1);
        for _ in 0..maker.random.pick(if has_gaps { &[1, 2, 3][..] } else { &[1, 1, 1, 2] }) {
            let array = maker.random.within(0..=self.arrays.len() as u32 - 1) as usize;
            let (ty, depth) = (self.arrays[array].ty, maker.random.within(1..=3));
            match access(maker.random, true, ty, Some(self.arrays[array].bytes)) {
                Some(store) if self.counting == Counting::Never || maker.random.percent(75) => {
                    let shift = if self.steps[array].abs() > 1 { statements.len() as i32 - 1 } else { 0 };
                    statements.push(Statement::Store {
                        array,
                        store,
                        shift,
                        value: maker.expression(ty, depth),
                    });
                }
                _ => {
                    let template = format!("(local.set $total {})", collector(maker.random, total));
                    let operands = vec![maker.expression(total, depth)];
                    statements.push(Statement::Collect(Expression::Apply { template, operands }));
                }
            }
        }
        statements
    }

    /// How many bytes lie from one element of `array` that is handled to the next.
    pub fn stride(&self, array: usize) -> i32 {
        self.steps[array] * self.arrays[array].bytes as i32
    }

    fn count_type(&self) -> Type {
        if self.counting == Counting::Wide { Type::I64 } else { Type::I32 }
    }

    fn prologue(&self, random: &mut Random, total: Type, has_previous: bool) -> String {
        let mut text = String::new();
        for array in 0..self.arrays.len() {
            let start = format!("(i32.sub (local.get $start{array}) (i32.const {}))", self.bias);
            text += &format!("(local.set $pointer{array} {start})");
        }
        text += match total {
            Type::I32 => "(local.set $total (local.get $scalar))",
            Type::I64 => "(local.set $total (i64.extend_i32_s (local.get $scalar)))",
            _ => "(local.set $total (i32x4.splat (local.get $scalar)))",
        };
        // Otherwise it starts as zero, which is not what the memory holds.
        if has_previous && random.percent(75) {
            text +=
                &format!("(local.set $previous {})", self.copy(0).element(0, self.arrays[0], -self.steps[0]));
        }
        match self.counting {
            Counting::Down => text + "(local.set $count (local.get $trips))",
            Counting::Up { first, .. } => text + &format!("(local.set $count (i32.const {first}))"),
            Counting::Never | Counting::Wide => text,
        }
    }

    /// The statements of each copy in turn. Or else every value first, and then the stores, in either direction.
    fn trip(&self, random: &mut Random, statements: &[Statement]) -> String {
        let stores_last = random.percent(30);
        let (mut text, mut stores) = (String::new(), vec![]);
        for number in 0..self.copies {
            let copy = self.copy(number);
            for statement in statements {
                match statement {
                    Statement::Collect(expression) => text += &expression.text(&copy),
                    Statement::Store { array, store, shift, value } => {
                        let (offset, address) = copy.address(*array, *shift);
                        text += &format!("{address} {}", value.text(&copy));
                        stores.push(store.text("", offset, "", 0, ""));
                        if !stores_last {
                            text.extend(stores.pop());
                        }
                    }
                }
            }
        }
        text.extend(stores.into_iter().rev());
        text
    }

    fn advance(&self) -> String {
        let step = |local: &str, by: i32| {
            format!("(local.set {local} (i32.add (local.get {local}) (i32.const {by})))")
        };
        let mut text = step("$index", self.copies as i32);
        if self.uses_pointers {
            for array in 0..self.arrays.len() {
                text += &step(&format!("$pointer{array}"), self.copies as i32 * self.stride(array));
            }
        }
        text += &match self.counting {
            Counting::Never => String::new(),
            Counting::Down => step("$count", -1),
            Counting::Up { step: by, .. } => step("$count", by),
            Counting::Wide => "(local.set $count (i64.add (local.get $count) (i64.const 1)))".into(),
        };
        text
    }

    fn looped(&self, trip: String) -> String {
        let goes_on = match self.counting {
            Counting::Never => return trip,
            Counting::Down => "(local.get $count)".to_string(),
            Counting::Wide => "(i64.lt_u (local.get $count) (i64.extend_i32_u (local.get $trips)))".into(),
            Counting::Up { step, first, comparison } => {
                let last = first - i32::from(comparison.starts_with("le"));
                let bound =
                    format!("(i32.add (i32.mul (local.get $trips) (i32.const {step})) (i32.const {last}))");
                format!("(i32.{comparison} (local.get $count) {bound})")
            }
        };
        if self.tests_first {
            format!("(block $done (loop $again (br_if $done (i32.eqz {goes_on})) {trip} (br $again)))")
        } else {
            format!("(loop $again {trip} (br_if $again {goes_on}))")
        }
    }

    fn copy(&self, number: u32) -> UnrolledCopy<'_> {
        UnrolledCopy { kernel: self, number }
    }
}

/// The template of an operator that collects `{0}` into `$total`.
fn collector(random: &mut Random, ty: Type) -> String {
    let operator = match ty {
        Type::V128 => {
            random.pick(&["i32x4.add", "i8x16.add", "i16x8.max_s", "i32x4.min_u", "v128.xor"]).into()
        }
        _ if random.percent(30) => {
            let comparison = element::comparison(random, ty);
            return format!("(select {{0}} (local.get $total) ({comparison} {{0}} (local.get $total)))");
        }
        _ => format!("{ty}.{}", random.pick(&["add", "add", "add", "xor", "or", "and", "sub"])),
    };
    format!("({operator} (local.get $total) {{0}})")
}

struct UnrolledCopy<'a> {
    kernel: &'a Kernel,
    number: u32,
}

impl UnrolledCopy<'_> {
    /// The static offset and the address of the element that is `shift` places after this copy's.
    fn address(&self, array: usize, shift: i32) -> (u32, String) {
        let Kernel { bias, uses_pointers, uses_bitwise_index, uses_offsets, .. } = *self.kernel;
        let (number, stride) = (self.number as i32, self.kernel.stride(array));
        let start = format!("(local.get $pointer{array})");
        let indexed = |index: &str, by: i32| format!("(i32.add {start} (i32.mul {index} (i32.const {by})))");
        let (pointer, to_this_copy) = if uses_pointers {
            (start.clone(), number * stride)
        } else if !uses_bitwise_index {
            (indexed("(local.get $index)", stride), number * stride)
        } else if stride > 0 {
            (indexed(&format!("(i32.or (local.get $index) (i32.const {number}))"), stride), 0)
        } else {
            (indexed(&format!("(i32.xor (local.get $index) (i32.const {}))", !number), -stride), -stride)
        };
        let distance = to_this_copy + shift * self.kernel.arrays[array].bytes as i32;
        let offset = if uses_offsets { distance.max(0) } else { 0 };
        (offset as u32, format!("(i32.add {pointer} (i32.const {}))", bias + distance - offset))
    }
}

impl Operands for UnrolledCopy<'_> {
    fn element(&self, array: usize, load: &Access, shift: i32) -> String {
        let (offset, address) = self.address(array, shift);
        load.text("", offset, &address, 0, "")
    }

    fn counter(&self) -> String {
        format!("(i32.add (local.get $index) (i32.const {}))", self.number)
    }
}
