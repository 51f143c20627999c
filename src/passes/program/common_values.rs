//! Tests for the values that a profile shows to be common, and has a constant in their place.
//!
//! ```text
//! call_indirect (x, i)    =>    if (i == 7) call $f (x) else call_indirect (x, i)
//! memory.copy (a, b, n)   =>    if (n == 16) memory.copy (a, b, 16) else memory.copy (a, b, n)
//! x % n                   =>    if (n == 10) x % 10 else x % n
//! ```
//!
//! Both arms do just what the operator did, so a wrong profile costs only the test. The direct call can then be
//! inlined, a short copy is a few moves, and the division is a product. A call becomes direct only if its table cannot
//! change. Linear.

use rustc_hash::FxHashMap;

use crate::analysis::{Cfg, ConstantTables, Frequencies, Loops};
use crate::ir::*;
use crate::passes::{Context, Remark, edit};

const MAX_TESTS: usize = 3;
/// The share that a value must have of the runs that reach its test.
const MIN_TARGET_SHARE: f32 = 0.3;
const MIN_OPERAND_SHARE: f32 = 0.8;
/// The instructions that a constant saves, and those that its test and its arm add, besides any arguments.
const SAVING: f32 = 10.0;
const GROWTH: usize = 6;
/// A longer `memory.copy` or `memory.fill` is a call whether its length is known or not.
const MAX_LENGTH: u64 = 128;

pub fn run(program: &mut Program, context: &Context) {
    if program.measurements.is_none() || context.for_size {
        return;
    }
    let tables = ConstantTables::of(program);
    let Program { module, bodies, measurements: Some(measurements), .. } = program else { return };
    let chooser = Chooser { module, measurements, tables: &tables };
    par_bodies(bodies, |id, function| {
        let chosen = chooser.choose(function);
        if chosen.is_empty() {
            return;
        }
        let mut substitution = Substitution::default();
        let is_chosen = |inst| chosen.contains_key(&inst);
        edit::expand_calls(module, function, &mut substitution, is_chosen, |function, inst, block, next| {
            context.note(module, id, || remark(module, &chosen[&inst]));
            test_in_turn(module, function, inst, &chosen[&inst], block, next);
        });
        function.compact(substitution);
    });
}

/// One value to test for.
struct Case {
    common: CommonValue,
    /// What an indirect call then calls.
    target: Option<FuncId>,
    /// How often the operator had this value in training, and how often neither this nor an earlier one.
    hits: f32,
    misses: f32,
}

struct Chooser<'a> {
    module: &'a Module,
    measurements: &'a Measurements,
    tables: &'a ConstantTables,
}

impl Chooser<'_> {
    fn choose(&self, function: &Function) -> FxHashMap<Value, Vec<Case>> {
        let mut chosen = FxHashMap::default();
        if function.never_ran() {
            return chosen;
        }
        let cfg = Cfg::new(function);
        let frequencies = Frequencies::new(function, &cfg, &Loops::new(&cfg));
        for (block, data) in function.blocks.iter() {
            let Some(runs) = frequencies.runs(frequencies.block(block)) else { continue };
            for &inst in &data.insts {
                if let Some(values) = self.measurements.common_values.get(&function.position(inst))
                    && let Some(&operand) = function.args(inst).last()
                    && function.constant(operand).is_none()
                    && function.suffix(inst).is_none()
                {
                    let cases = self.cases(function, inst, values, runs);
                    if !cases.is_empty() {
                        chosen.insert(inst, cases);
                    }
                }
            }
        }
        chosen
    }

    fn cases(&self, function: &Function, inst: Value, values: &[CommonValue], runs: f32) -> Vec<Case> {
        let mut cases = vec![];
        let mut left = runs;
        for &common in values.iter().take(MAX_TESTS) {
            let (target, min_share) = match function.op(inst) {
                Op::CallIndirect(table, ty) => match self.tables.target(self.module, table, ty, common.value)
                {
                    Some(target) => (Some(target), MIN_TARGET_SHARE),
                    None => break,
                },
                Op::MemoryCopy { .. } | Op::MemoryFill(_) if common.value <= MAX_LENGTH => {
                    (None, MIN_OPERAND_SHARE)
                }
                Op::Prim(prim) if prim.family().is_integer_division() => (None, MIN_OPERAND_SHARE),
                _ => break,
            };
            let hits = runs * common.share;
            let growth = GROWTH + function.args(inst).len();
            if hits < left * min_share || !self.measurements.repays(hits * SAVING, growth) {
                break;
            }
            left = (left - hits).max(0.0);
            cases.push(Case { common, target, hits, misses: left });
        }
        cases
    }
}

/// Leads from `block` to `next` through a copy of `inst` for each of `cases`, and one for any other value.
fn test_in_turn(
    module: &Module,
    function: &mut Function,
    inst: Value,
    cases: &[Case],
    mut block: Block,
    next: Block,
) {
    let op = function.op(inst);
    let append = |function: &mut Function, block, op, args: &[Value]| {
        let results = match module.callee_signature(op) {
            Some(signature) => function.append_call(block, op, args, signature),
            None => {
                let copy = function.append(block, op, args, function.result_type(inst));
                if function.result_type(copy).is_some() { vec![copy] } else { vec![] }
            }
        };
        function.jump(block, next, &results);
    };
    let args = function.args(inst).to_vec();
    let (&operand, others) = args.split_last().expect("it has the operand that was watched");
    for case in cases {
        let constant = function.add_int(function.ty(operand), case.common.value.cast_signed());
        let is_equal = function.append_binary(block, Family::Eq, operand, constant);
        let [equal, different] = function.branch(block, is_equal);
        function.weigh_branch(block, Some(Weight::measured(case.hits)), Some(Weight::measured(case.misses)));
        match case.target {
            Some(target) => append(function, equal, Op::Call(target), others),
            None => append(function, equal, op, &[others, &[constant]].concat()),
        }
        block = different;
    }
    append(function, block, op, &args);
}

fn remark(module: &Module, cases: &[Case]) -> Remark {
    let targets: Vec<String> = cases.iter().filter_map(|case| Some(module.name(case.target?))).collect();
    if targets.is_empty() {
        Remark::TestedFor { values: cases.iter().map(|case| case.common.value).collect() }
    } else {
        Remark::MadeDirect { targets }
    }
}
