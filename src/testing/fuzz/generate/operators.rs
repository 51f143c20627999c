//! Every operator on values and every kind of load and store, as text with its types. The relaxed operators
//! are included where wasmtime makes the same choices on x86-64.

use std::sync::LazyLock;

use wasmparser::WasmFeatures;

use super::features;
use crate::ir::{Family, Prim, Shape, Type};
use crate::testing::fuzz::sexp::spaced;

const VECTORS: [(&str, Shape); 6] = [
    ("i8x16", Shape::I8x16),
    ("i16x8", Shape::I16x8),
    ("i32x4", Shape::I32x4),
    ("i64x2", Shape::I64x2),
    ("f32x4", Shape::F32x4),
    ("f64x2", Shape::F64x2),
];

/// An instruction that computes a value from values.
pub struct Operator {
    /// Its name and immediates.
    pub text: String,
    pub args: Vec<Shape>,
    pub result: Shape,
    /// Its family, if it is a primitive.
    pub family: Option<Family>,
    /// What it needs beyond the features of its types.
    pub features: WasmFeatures,
}

impl Operator {
    fn new(text: String, args: &[Shape], result: Shape, family: Option<Family>) -> Operator {
        Operator { features: features::needed_by(&text), text, args: args.into(), result, family }
    }

    /// Whether the specification leaves open the sign and payload of a NaN that it gives.
    pub fn makes_nans(&self) -> bool {
        use Family::*;
        self.family.is_some_and(|family| {
            matches!(family, FAdd | FSub | FMul | FDiv | FMin | FMax | FSqrt | Demote | Promote)
                || matches!(family, FCeil | FFloor | FTrunc | FNearest | RelaxedMadd | RelaxedNmadd)
        })
    }

    pub fn may_trap(&self) -> bool {
        self.family.is_some_and(Family::may_trap)
    }

    pub fn is_comparison(&self) -> bool {
        self.family.is_some_and(Family::is_comparison) || self.text.ends_with("eqz")
    }
}

pub static OPERATORS: LazyLock<Vec<Operator>> = LazyLock::new(|| {
    let primitive =
        |prim: Prim| Operator::new(prim.text().into(), prim.args(), prim.result(), Some(prim.family()));
    // On a NaN or two zeros these give their second operand, and wasmtime's give their first.
    let is_comparable = |prim: &Prim| !matches!(prim.family(), Family::RelaxedMin | Family::RelaxedMax);
    let mut operators: Vec<_> = Prim::all().filter(is_comparable).map(primitive).collect();
    let mut add = |text, args: &[Shape], result| {
        operators.push(Operator::new(text, args, result, None));
    };
    add("i32.eqz".into(), &[Shape::I32], Shape::I32);
    add("i64.eqz".into(), &[Shape::I64], Shape::I32);
    for shape in [Shape::I32, Shape::I64, Shape::F32, Shape::F64, Shape::V128] {
        add(format!("select (result {})", shape.ty()), &[shape, shape, Shape::I32], shape);
    }
    for (name, shape) in VECTORS {
        let scalar = super::random::shape_of(shape.lane_type());
        let signs = if shape.lane_bits() < 32 { &["_s", "_u"][..] } else { &[""] };
        // The first few, and those at the ends of each half.
        for lane in [0, 1, 2, 3, 7, 8, 15].into_iter().filter(|&lane| lane < shape.lanes()) {
            for sign in signs {
                add(format!("{name}.extract_lane{sign} {lane}"), &[shape], scalar);
            }
            add(format!("{name}.replace_lane {lane}"), &[shape, scalar], shape);
        }
    }
    for lanes in shuffles() {
        add(format!("i8x16.shuffle {}", spaced(lanes)), &[Shape::I8x16; 2], Shape::I8x16);
    }
    operators
});

/// The shuffles that processors have instructions for, at each width of lane.
fn shuffles() -> Vec<Vec<u32>> {
    /// Each gives the source of lane `i` of `n`. Those of the second operand follow those of the first.
    const PATTERNS: [fn(u32, u32) -> u32; 9] = [
        |i, n| i / 2 + i % 2 * n,
        |i, n| i / 2 + i % 2 * n + n / 2,
        |i, n| i + i % 2 * n,
        |i, n| n - 1 - i,
        |i, n| n + (i ^ 1),
        |i, n| (i * 5 + 3) % (2 * n),
        |i, _| i + 1,
        |i, _| i * 2,
        |_, _| 1,
    ];
    let mut shuffles = vec![];
    for width in [1, 2, 4, 8] {
        for pattern in PATTERNS {
            let source = |byte: u32| pattern(byte / width, 16 / width) * width + byte % width;
            shuffles.push((0..16).map(source).collect());
        }
    }
    shuffles
}

/// An instruction that reads or writes memory.
pub struct Access {
    pub name: String,
    pub is_store: bool,
    pub ty: Type,
    pub bytes: u32,
    /// Whether it moves one lane. It then names the lane, and even a load takes a vector.
    pub has_lane: bool,
}

impl Access {
    /// The instruction. An empty `memory` is the first. `value` and `lane` are used only if it takes them.
    pub fn text(&self, memory: &str, offset: u32, address: &str, lane: u32, value: &str) -> String {
        let offset = if offset == 0 { String::new() } else { format!(" offset={offset}") };
        let lane = if self.has_lane { format!(" {}", lane % (16 / self.bytes)) } else { String::new() };
        let value = if self.takes_value() { value } else { "" };
        format!("({} {memory}{offset}{lane} {address} {value})", self.name)
    }

    pub fn takes_value(&self) -> bool {
        self.is_store || self.has_lane
    }
}

pub static ACCESSES: LazyLock<Vec<Access>> = LazyLock::new(|| {
    let mut accesses = vec![];
    let mut add = |ty: Type, name: &str, bits: u32| {
        let is_store = name.starts_with("store");
        let has_lane = name.ends_with("lane");
        accesses.push(Access { name: format!("{ty}.{name}"), is_store, ty, bytes: bits / 8, has_lane });
    };
    for ty in [Type::I32, Type::I64, Type::F32, Type::F64, Type::V128] {
        add(ty, "load", ty.bits());
        add(ty, "store", ty.bits());
        for bits in [8, 16, 32, 64].into_iter().filter(|&bits| bits < ty.bits()) {
            let forms: &[_] = match ty {
                Type::I32 | Type::I64 => &[("load", "_s"), ("load", "_u"), ("store", "")],
                Type::V128 => &[("load", "_splat"), ("load", "_lane"), ("store", "_lane")],
                _ => &[],
            };
            for (verb, suffix) in forms {
                add(ty, &format!("{verb}{bits}{suffix}"), bits);
            }
        }
    }
    for lanes in ["8x8_s", "8x8_u", "16x4_s", "16x4_u", "32x2_s", "32x2_u", "64_zero"] {
        add(Type::V128, &format!("load{lanes}"), 64);
    }
    add(Type::V128, "load32_zero", 32);
    accesses
});

/// `value` without the bits of a NaN that the specification leaves open. The bit that makes the NaN quiet
/// stays. `scratch` is a local of the value's type.
pub fn settle_nans(shape: Shape, value: &str, scratch: &str) -> String {
    let first = format!("(local.tee {scratch} {value})");
    let again = format!("(local.get {scratch})");
    let (float, integer, mask) = match shape.lane_type() {
        Type::F32 => ("f32", "i32", "0x7fc00000"),
        _ => ("f64", "i64", "0x7ff8000000000000"),
    };
    let lanes = shape.lanes() as usize;
    if lanes == 1 {
        let masked =
            format!("({integer}.and ({integer}.reinterpret_{float} {again}) ({integer}.const {mask}))");
        format!("(select {first} ({float}.reinterpret_{integer} {masked}) ({float}.eq {again} {again}))")
    } else {
        let mask = format!("(v128.const {integer}x{lanes} {})", spaced(vec![mask; lanes]));
        format!("(v128.and {first} (v128.or {mask} ({float}x{lanes}.eq {again} {again})))")
    }
}
