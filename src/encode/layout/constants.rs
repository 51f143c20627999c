//! Pooling constants: choosing the long and frequent ones, which code then reads from immutable globals.
//!
//! A `global.get` takes two bytes, where an address takes four, an `f64` nine and a vector eighteen. A compressor
//! finds repeated constants too, so the pool takes only those that save a good deal, and then the compressed
//! module shrinks as well. Not every engine sees through such a global, so a divisor stays in place, where it can
//! become a multiplication. Linear, apart from sorting the distinct constants.

use std::cmp::Reverse;

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use wasmparser::WasmFeatures;

use crate::encode::stack::spelling::{Operand, leb_len, select};
use crate::ir::{Const, Function, Module, Program, Type};

/// How many globals have an index of one byte.
const SHORT_INDICES: usize = 128;
/// The bytes of a `global.get` with such an index.
const READ: u64 = 2;
/// The bytes of a global, apart from its constant.
const DECLARATION: u64 = 3;
/// To pool a shorter constant, or one that saves fewer bytes in all, makes the compressed module larger.
const MIN_SIZE: u64 = 4;
const MIN_GAIN: u64 = 16;

pub struct Pooled {
    pub constant: Const,
    /// About how often code will read it.
    pub reads: u32,
}

/// The constants to pool, for a module that has `global_count` globals without them.
pub fn choose(program: &Program, features: WasmFeatures, global_count: usize) -> Vec<Pooled> {
    let tally = program
        .par_functions()
        .fold(Tally::default, |mut tally, (_, function)| {
            tally.add_function(&program.module, function, features);
            tally
        })
        .reduce(Tally::default, Tally::merged);
    let mut pool = vec![];
    for (constant, Usage { reads, is_divisor }) in tally.0 {
        let pooled = Pooled { constant, reads };
        if !is_divisor && pooled.gain() > MIN_GAIN {
            pool.push(pooled);
        }
    }
    let identity = |pooled: &Pooled| (pooled.constant.ty(), pooled.constant.bits());
    pool.sort_unstable_by_key(|pooled| (Reverse(pooled.gain()), identity(pooled)));
    pool.truncate(SHORT_INDICES.saturating_sub(global_count));
    // Neighbours that are alike compress better.
    pool.sort_unstable_by_key(identity);
    pool
}

impl Pooled {
    /// The bytes that it saves.
    fn gain(&self) -> u64 {
        let size = size(self.constant);
        (u64::from(self.reads) * (size - READ)).saturating_sub(DECLARATION + size)
    }
}

#[derive(Default)]
struct Usage {
    reads: u32,
    is_divisor: bool,
}

/// How code uses each constant that is long enough.
#[derive(Default)]
struct Tally(FxHashMap<Const, Usage>);

impl Tally {
    fn add_function(&mut self, module: &Module, function: &Function, features: WasmFeatures) {
        let is_long =
            |&value: &_| function.constant(value).is_some_and(|constant| size(constant) >= MIN_SIZE);
        for (block, data) in function.blocks.iter() {
            for &inst in &data.insts {
                if function.op(inst).is_call_suffix() || !function.args(inst).iter().any(is_long) {
                    continue;
                }
                let divides = function.as_prim(inst).is_some_and(|(family, _)| family.is_integer_division());
                // Some constants become immediates, and others are spelled in a shorter way.
                for (position, operand) in
                    select(module, function, features, inst).operands.into_iter().enumerate()
                {
                    self.add(operand, divides && position == 1);
                }
            }
            for value in function.exit_uses(block) {
                self.add(Operand::of(function, value), false);
            }
        }
    }

    fn add(&mut self, operand: Operand, is_divisor: bool) {
        if let Operand::Const(constant) = operand
            && size(constant) >= MIN_SIZE
        {
            self.add_usage(constant, Usage { reads: 1, is_divisor });
        }
    }

    fn add_usage(&mut self, constant: Const, more: Usage) {
        let usage = self.0.entry(constant).or_default();
        usage.reads += more.reads;
        usage.is_divisor |= more.is_divisor;
    }

    fn merged(mut self, other: Tally) -> Tally {
        for (constant, usage) in other.0 {
            self.add_usage(constant, usage);
        }
        self
    }
}

/// The bytes of the instruction that pushes a number or a vector. A reference counts as none.
fn size(constant: Const) -> u64 {
    match constant.ty() {
        Type::I32 | Type::I64 => 1 + u64::from(leb_len(constant.signed())),
        Type::F32 => 1 + 4,
        Type::F64 => 1 + 8,
        Type::V128 => 2 + 16,
        _ => 0,
    }
}
