//! Takes the branch out of a guarded conversion from a float to an integer.
//!
//! WebAssembly's conversions trap out of range, and C's and Rust's do not. So a compiler that may not use the
//! saturating ones tests the float first:
//!
//! ```text
//! abs(x) < 2^31       ? i32.trunc_f32_s(x) : -2^31
//! x < 2^32 & x >= 0   ? i32.trunc_f32_u(x) : 0
//! ```
//!
//! Under such a test the conversion cannot trap. So it can be made without its own checks, before the branch, which
//! becomes a `select`. The first form needs not even that, since it is just what the processor does. Linear.

use crate::analysis::Cfg;
use crate::ir::{Avx, Block, Exit, Family, Function, Op, Prim, Substitution, Type, Value};
use crate::passes::{Output, Visit};

pub fn run(visit: &Visit, function: &mut Function) {
    if visit.context.output != Output::MachineCode {
        return;
    }
    if !function.ops().any(|op| as_truncation(op).is_some()) {
        return;
    }
    let cfg = Cfg::new(function);
    let found: Vec<_> = cfg.blocks().filter_map(|block| Guarded::find(function, &cfg, block)).collect();
    if found.is_empty() {
        return;
    }
    for guarded in found {
        guarded.flatten(function);
    }
    function.compact(Substitution::default());
}

fn as_truncation(op: Op) -> Option<Prim> {
    match op {
        Op::Prim(prim) if matches!(prim.family(), Family::TruncS | Family::TruncU) => Some(prim),
        _ => None,
    }
}

/// A branch whose true edge leads to a block with only a conversion, and from there to where its false edge leads.
struct Guarded {
    block: Block,
    arm: Block,
    conversion: Value,
    prim: Prim,
    /// The comparisons that all hold on the true edge.
    tests: Vec<Value>,
}

impl Guarded {
    fn find(function: &Function, cfg: &Cfg, block: Block) -> Option<Guarded> {
        let &[arm, join] = cfg.succs(block) else { return None };
        let &[conversion] = &function.blocks[arm].insts[..] else { return None };
        let prim = as_truncation(function.op(conversion))?;
        let is_triangle = function.blocks[block].exit == Exit::Branch
            && cfg.preds(arm).len() == 1
            && function.params(arm).is_empty()
            && cfg.succs(arm) == [join];
        if !is_triangle {
            return None;
        }
        let tests =
            tests_of_range(function, function.operands(block)[0], function.args(conversion)[0], prim)?;
        Some(Guarded { block, arm, conversion, prim, tests })
    }

    fn flatten(&self, function: &mut Function) {
        function.current_position = function.position(self.conversion);
        function.blocks[self.arm].insts.clear();
        function.blocks[self.block].insts.push(self.conversion);
        function.set_op(self.conversion, Op::Avx(Avx::Truncate(self.prim)));
        let (converted, skipped) = (function.blocks[self.arm].edges[0], function.blocks[self.block].edges[1]);
        let mut args = function[converted.args].to_vec();
        for (position, arg) in args.iter_mut().enumerate() {
            let otherwise = function[skipped.args][position];
            if *arg == otherwise || *arg == self.conversion && self.gives_out_of_range(function, otherwise) {
                continue;
            }
            for &test in &self.tests {
                let ty = function.ty(otherwise);
                *arg = function.append(self.block, Op::Select, &[*arg, otherwise, test], Some(ty));
            }
        }
        function.jump(self.block, converted.target, &args);
    }

    /// Whether the unchecked conversion gives `value` wherever the test fails.
    fn gives_out_of_range(&self, function: &Function, value: Value) -> bool {
        let least = i64::MIN >> (64 - self.prim.result().lane_bits());
        self.prim.family() == Family::TruncS && function.int(value) == Some(least)
    }
}

/// The comparisons that `condition` is made of, if it is exactly the test of `float` that the header shows.
fn tests_of_range(function: &Function, condition: Value, float: Value, prim: Prim) -> Option<Vec<Value>> {
    let bits = prim.result().lane_bits() as i32;
    if prim.family() == Family::TruncS {
        let magnitude = compared_with(function, condition, Family::FLt, 2f64.powi(bits - 1))?;
        let is_the_test = function.as_prim(magnitude)? == (Family::FAbs, &[float][..]);
        return if is_the_test { Some(vec![condition]) } else { None };
    }
    let (Family::And, &[a, b]) = function.as_prim(condition)? else { return None };
    for (below, above) in [(a, b), (b, a)] {
        if compared_with(function, below, Family::FLt, 2f64.powi(bits)) == Some(float)
            && compared_with(function, above, Family::FGe, 0.0) == Some(float)
        {
            return Some(vec![below, above]);
        }
    }
    None
}

/// `x`, if `test` is `x family bound`.
fn compared_with(function: &Function, test: Value, family: Family, bound: f64) -> Option<Value> {
    let (found, &[x, constant]) = function.as_prim(test)? else { return None };
    let constant = function.constant(constant)?;
    let number = match constant.ty() {
        Type::F32 => f32::from_bits(constant.unsigned() as u32).into(),
        Type::F64 => f64::from_bits(constant.unsigned()),
        _ => return None,
    };
    if found == family && number == bound { Some(x) } else { None }
}
