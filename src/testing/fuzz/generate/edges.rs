//! The operator check: a case for each operator, which applies it to the edge values of its types.
//!
//! What a compiler does with an operator depends on where the operands are and where the result goes, so
//! each case has a function for each such form. With constant operands it reaches the evaluator.

use super::operators::{ACCESSES, Access, OPERATORS, Operator, settle_nans};
use super::random::{edges, shape_of};
use super::state;
use crate::ir::{Const, Type};
use crate::runtime::abi::PAGE_SIZE;
use crate::testing::fuzz::case::{Call, Case, Stage, literal};
use crate::testing::fuzz::script::string_literal;
use crate::testing::fuzz::sexp::{Sexp, spaced};

/// How many edge values each operand takes when there are three.
const TERNARY_EDGES: usize = 6;

/// How many applications of an operator to constants one function has.
const FOLDS_PER_FUNCTION: usize = 32;

pub fn count() -> usize {
    OPERATORS.len() + ACCESSES.len()
}

/// The case with this index, which is below [`count`].
pub fn generate(index: usize) -> Case {
    let mut check = Check { stage: Stage { module: Sexp::parse("(module (memory 1))"), calls: vec![] } };
    match OPERATORS.get(index) {
        Some(operator) => check.operator(operator),
        None => check.access(&ACCESSES[index - OPERATORS.len()]),
    }
    check.stage.into()
}

/// A case in the making.
struct Check {
    stage: Stage,
}

impl Check {
    fn operator(&mut self, operator: &Operator) {
        let arity = operator.args.len();
        let mut values: Vec<_> = operator.args.iter().map(|&shape| edges(shape)).collect();
        if arity == 3 {
            for list in &mut values {
                *list = spread(list, TERNARY_EDGES);
            }
        }
        let all = product(&values);
        let params: Vec<_> = (0..arity).map(|index| format!("(local.get {index})")).collect();
        self.uses(operator, "", std::slice::from_ref(&params), &all);

        for (index, shape) in operator.args.iter().enumerate() {
            let with = |operand: String| [&params[..index], &[operand], &params[index + 1..]].concat();

            // At the very end of the memory, so that a load which is too wide traps.
            let ty = shape.ty();
            let address = PAGE_SIZE as u32 - ty.bits() / 8;
            self.store_helper(ty, address);
            let store = format!("(call $put_{ty} (local.get {index}))");
            self.uses(operator, &store, &[with(format!("({ty}.load (i32.const {address}))"))], &all);

            if arity > 1 {
                let forms: Vec<_> =
                    values[index].iter().map(|&value| with(literal(value).to_string())).collect();
                let mut others = values.clone();
                others[index].truncate(1);
                self.uses(operator, "", &forms, &product(&others));
            }
        }
        if operator.args.iter().all(|shape| shape.ty() == operator.args[0].ty()) && arity > 1 {
            let same: Vec<_> = values[0].iter().map(|&value| vec![value; arity]).collect();
            self.uses(operator, "", &[vec![params[0].clone(); arity]], &same);
        }
        let as_operands = |args: &Vec<Const>| args.iter().map(|&value| literal(value).to_string()).collect();
        for chunk in all.chunks(FOLDS_PER_FUNCTION) {
            self.uses(operator, "", &Vec::from_iter(chunk.iter().map(as_operands)), &all[..1]);
        }
    }

    /// Applies `operator` to each list of `operands`, after `setup`, for each list of `args`.
    fn uses(&mut self, operator: &Operator, setup: &str, operands: &[Vec<String>], args: &[Vec<Const>]) {
        // A trap would hide the other results of its function.
        for group in operands.chunks(if operator.may_trap() { 1 } else { operands.len() }) {
            let mut results = vec![];
            for operands in group {
                let mut value = format!("({} {})", operator.text, spaced(operands));
                if operator.makes_nans() {
                    value = settle_nans(operator.result, &value, "$scratch");
                }
                if operator.is_comparison() && operator.result.ty() == Type::I32 {
                    results.push(format!("(select (i32.const 5) (i32.const 9) {value})"));
                    results.push(format!(
                        "(block (result i32) (drop (br_if 0 (i32.const 5) {value})) (i32.const 9))"
                    ));
                }
                if operator.may_trap() {
                    self.function(&format!("{setup} (drop {value})"), args);
                }
                results.push(value);
            }
            let ty = operator.result.ty();
            let types = spaced(vec![ty; results.len()]);
            self.function(
                &format!("(result {types}) (local $scratch {ty}) {setup} {}", spaced(results)),
                args,
            );
        }
    }

    /// Defines a function that stores its argument, unless there is one.
    fn store_helper(&mut self, ty: Type, address: u32) {
        let helper =
            format!("(func $put_{ty} (param {ty}) ({ty}.store (i32.const {address}) (local.get 0)))");
        let helper = Sexp::parse(&helper);
        if !self.stage.module.items().contains(&helper) {
            self.stage.module.items_mut().push(helper);
        }
    }

    /// Tries `access` on both sides of the memory's bounds, with each way to split up an address.
    fn access(&mut self, access: &Access) {
        let ty = access.ty;
        let last = PAGE_SIZE as u32 - access.bytes;
        // The bytes all differ, and have both signs.
        let bytes = string_literal(&Vec::from_iter((0..32u8).map(|i| i.wrapping_mul(0x95) ^ 0x80)));
        for start in [0, PAGE_SIZE - 32] {
            self.stage.module.items_mut().push(Sexp::parse(&format!("(data (i32.const {start}) {bytes})")));
        }
        let values = edges(shape_of(ty));
        let targets = [0, 3, last - 1, last, last + 1, 1 << 31, (-0x1_0000i32) as u32, u32::MAX];
        let result = if access.is_store { "i64 i64".into() } else { ty.to_string() };
        let written = format!("(i64.load (i32.const 0)) (i64.load (i32.const {}))", PAGE_SIZE - 8);
        let check = if access.is_store { &written } else { "" };
        let int = |value: u32| Const::int(Type::I32, value.into());

        for (lane, offset) in (0..).zip([0, 3, 200, last, 0x7fff_0000, 1 << 31, u32::MAX]) {
            let mut add = |address: &str, value: &str, bases: &[u32]| {
                let text = access.text("", offset, address, lane * 5, value);
                let args = bases.iter().zip(values.iter().cycle().skip(lane as usize));
                let args: Vec<_> = args.map(|(&base, &value)| vec![int(base), value]).collect();
                self.function(&format!("(result {result}) {text} {check}"), &args);
            };
            // Where this wraps, the access must trap although its 32-bit sum is in bounds.
            let bases = targets.map(|target| target.wrapping_sub(offset));
            add("(local.get 0)", "(local.get 1)", &bases);
            for addend in [8, 0x8000_0000, 8u32.wrapping_neg()] {
                let sum = format!("(i32.add (local.get 0) (i32.const {addend}))");
                add(&sum, "(local.get 1)", &bases.map(|base| base.wrapping_sub(addend)));
            }
            add(
                "(i32.shl (local.get 0) (i32.const 2))",
                "(local.get 1)",
                &bases.map(|base| base >> 2 | 1 << 31),
            );
            for (base, value) in bases.into_iter().zip(values.iter().rev().cycle().skip(lane as usize * 5)) {
                add(&literal(int(base)).to_string(), &literal(*value).to_string(), &[0]);
            }
        }
        state::observe_memory(&mut self.stage, "0", Type::I32, 0);
    }

    /// Defines a function from what follows its parameters, and calls it with each list of `args`.
    fn function(&mut self, rest: &str, args: &[Vec<Const>]) {
        let function = format!("f{}", self.stage.module.items().len());
        let params = spaced(args[0].iter().map(|arg| arg.ty()));
        self.stage
            .module
            .items_mut()
            .push(Sexp::parse(&format!("(func ${function} (param {params}) {rest})")));
        self.stage
            .calls
            .extend(args.iter().map(|args| Call { function: function.clone(), args: args.clone() }));
    }
}

/// Every way to take one value from each list.
fn product(lists: &[Vec<Const>]) -> Vec<Vec<Const>> {
    let mut combinations = vec![vec![]];
    for list in lists {
        for prefix in std::mem::take(&mut combinations) {
            for &last in list {
                combinations.push([&prefix[..], &[last]].concat());
            }
        }
    }
    combinations
}

/// About `count` of `values`, evenly spaced from the first.
fn spread(values: &[Const], count: usize) -> Vec<Const> {
    values.iter().copied().step_by(values.len().div_ceil(count)).collect()
}
