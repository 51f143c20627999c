//! Long multiplication: `__multi3` and its like become the processor's own wide product.
//!
//! Without wide arithmetic, C and Rust multiply 128-bit integers in a library function that works in 32-bit
//! digits, and each version of each library does it differently. So we do not match its shape. We take any
//! short function with that signature, and expand the two words that it stores into polynomials over its
//! parameters, with an unknown for each part that a shift or an overflow cuts off. If the unknowns cancel
//! and leave the product, the function computes it for every input. Its stores stay as they are.

use std::collections::BTreeMap;

use cranelift_entity::EntityRef;

use crate::ir::*;

const MAX_VALUES: usize = 80;
const DIGIT: u128 = 1 << 32;
const WORD: u128 = 1 << 64;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Unknown {
    Value(Value),
    /// The value divided by `DIGIT`.
    HighDigit(Value),
    /// The exact result of its operator divided by `WORD`.
    Overflow(Value),
}

/// The coefficient, modulo 2^128, of each product of at most two unknowns.
#[derive(Clone, Default, PartialEq, Eq)]
struct Polynomial(BTreeMap<[Option<Unknown>; 2], u128>);

impl Polynomial {
    fn term(unknown: Option<Unknown>, coefficient: u128) -> Polynomial {
        Polynomial::default().plus(&Polynomial([([None, unknown], 1)].into()), coefficient)
    }

    /// `self + other * factor`
    fn plus(mut self, other: &Polynomial, factor: u128) -> Polynomial {
        for (&product, coefficient) in &other.0 {
            let sum = self.0.entry(product).or_default();
            *sum = sum.wrapping_add(coefficient.wrapping_mul(factor));
        }
        self.0.retain(|_, coefficient| *coefficient != 0);
        self
    }

    fn times(&self, other: &Polynomial) -> Option<Polynomial> {
        let mut product = Polynomial::default();
        for (a, &x) in &self.0 {
            for (b, &y) in &other.0 {
                let mut factors = [a[0], a[1], b[0], b[1]];
                factors.sort_unstable();
                let [None, None, first, second] = factors else { return None };
                product = product.plus(&Polynomial([([first, second], x)].into()), y);
            }
        }
        Some(product)
    }
}

/// An integer's unsigned value, and the greatest that it can be.
type Expansion = (Polynomial, u128);

pub fn recognize(module: &Module, id: FuncId, function: &mut Function) {
    use Type::{I32, I64};
    let Signature { params, results } = module.signature(id);
    let is_candidate =
        *params == [I32, I64, I64, I64, I64] && results.is_empty() && function.blocks.len() == 1;
    if !is_candidate || function.value_count() > MAX_VALUES {
        return;
    }
    let stores = function.instructions().filter(|&inst| matches!(function.op(inst), Op::Store(_)));
    let Ok([first, second]) = <[Value; 2]>::try_from(stores.collect::<Vec<_>>()) else { return };
    let orders = [[first, second], [second, first]];
    if let Some(stores) =
        orders.into_iter().find(|stores| is_product(function, stores.map(|store| function.args(store)[1])))
    {
        store_product(function, stores);
    }
}

/// Whether `words`, the low one first, are the product of the two 128-bit parameters.
fn is_product(function: &Function, words: [Value; 2]) -> bool {
    let mut known: Vec<Expansion> = vec![];
    for value in function.values() {
        let opaque = || (Polynomial::term(Some(Unknown::Value(value)), 1), WORD - 1);
        known.push(expand(function, value, &known).unwrap_or_else(opaque));
    }
    let wide = |words: &[Value]| {
        let ((low, _), (high, _)) = (&known[words[0].index()], &known[words[1].index()]);
        low.clone().plus(high, WORD)
    };
    let params = function.params(Block::ENTRY);
    words.iter().all(|&word| function.ty(word) == Type::I64)
        && wide(&params[1..]).times(&wide(&params[3..])) == Some(wide(&words))
}

fn expand(function: &Function, value: Value, known: &[Expansion]) -> Option<Expansion> {
    if let Some(constant) = function.constant(value) {
        return Some((Polynomial::term(None, constant.bits()), constant.bits().min(WORD - 1)));
    }
    let (Op::Prim(prim), args) = (function.op(value), function.args(value)) else { return None };
    let (x, y) = (args[0], args[args.len() - 1]);
    let ((a, max_a), (b, max_b)) = (&known[x.index()], &known[y.index()]);
    let high_digit = Polynomial::term(Some(Unknown::HighDigit(x)), u128::from(*max_a >= DIGIT));
    let low_digit = || a.clone().plus(&high_digit, DIGIT.wrapping_neg());
    let wrapped = |exact: Polynomial, max: u128| {
        let overflow = Polynomial::term(Some(Unknown::Overflow(value)), u128::from(max >= WORD));
        (exact.plus(&overflow, WORD.wrapping_neg()), max.min(WORD - 1))
    };
    let is_shifted = |value| {
        function.op(value) == Op::Prim(Prim::I64Shl) && function.int(function.args(value)[1]) == Some(32)
    };
    Some(match (prim, function.int(y)) {
        (Prim::I64Add, _) => wrapped(a.clone().plus(b, 1), max_a + max_b),
        (Prim::I64Mul, _) => wrapped(a.times(b)?, max_a * max_b),
        (Prim::I64Or, _) if is_shifted(x) && *max_b < DIGIT || is_shifted(y) && *max_a < DIGIT => {
            (a.clone().plus(b, 1), max_a + max_b)
        }
        (Prim::I64And, Some(0xffff_ffff)) => (low_digit(), DIGIT - 1),
        (Prim::I64ShrU, Some(32)) => (high_digit, max_a / DIGIT),
        (Prim::I64Shl, Some(32)) => {
            (Polynomial::default().plus(&low_digit(), DIGIT), max_a.min(&(DIGIT - 1)) * DIGIT)
        }
        (Prim::I64ExtendI32U, _) => (a.clone(), *max_a),
        // A sum is less than one of its operands exactly if it overflowed.
        (Prim::I64LtU, _) if function.op(x) == Op::Prim(Prim::I64Add) && function.args(x).contains(&y) => {
            (Polynomial::term(Some(Unknown::Overflow(x)), 1), 1)
        }
        _ => return None,
    })
}

/// Makes the two `stores`, that of the low word first, store the product.
fn store_product(function: &mut Function, stores: [Value; 2]) {
    let &[_, a, a_high, b, b_high] = function.params(Block::ENTRY) else {
        unreachable!("the signature was checked")
    };
    let old = std::mem::take(&mut function.blocks[Block::ENTRY].insts);
    function.current_position = function.position(stores[0]);
    let (multiply, add) = (Op::Prim(Prim::I64Mul), Op::Prim(Prim::I64Add));
    let mut apply = |op, x, y| function.append(Block::ENTRY, op, &[x, y], Some(Type::I64));
    let (low, carried) = (apply(multiply, a, b), apply(Op::MulHigh { signed: false }, a, b));
    let (first, second) = (apply(multiply, a, b_high), apply(multiply, a_high, b));
    let cross = apply(add, first, second);
    let high = apply(add, carried, cross);
    function.blocks[Block::ENTRY].insts.extend(old);
    for (store, word) in stores.into_iter().zip([low, high]) {
        function.args_mut(store)[1] = word;
    }
    function.compact(Substitution::default());
}
