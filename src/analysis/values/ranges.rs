//! The range of every value of a function.
//!
//! Ranges flow forward from constants, through operators and joins, and start afresh at the header of a loop,
//! where only an induction variable has one. One pass, linear.

use std::ops::{Index, IndexMut};

use cranelift_entity::{EntityRef, PrimaryMap};

use crate::analysis::{Cfg, Induction, LazyDominators, Loops, Range};
use crate::ir::{Function, Type, Value};
use crate::support::truncate;

/// `ranges[value]` includes whatever the value can be.
pub struct Ranges(PrimaryMap<Value, Range>);

impl Ranges {
    /// The ranges that hold wherever each value is used.
    pub fn new(function: &Function, cfg: &Cfg) -> Ranges {
        let mut ranges = Ranges::of_constants(function);
        if has_loop_from_constant(function, cfg) {
            let dominators = LazyDominators::new(cfg);
            for shape in Loops::new(cfg).shapes(cfg) {
                let Some(induction) = Induction::new(function, &shape) else { continue };
                for (param, range) in induction.ranges(&dominators) {
                    ranges[param] = range;
                }
            }
        }
        for (block, data) in function.blocks.iter() {
            if !cfg.has_back_edge_to(block) {
                for (position, &param) in function.params(block).iter().enumerate() {
                    ranges.join(param, cfg.preds(block).iter().map(|pred| pred.args(function)[position]));
                }
            }
            for &inst in &data.insts {
                ranges.define(function, inst);
            }
        }
        ranges
    }

    /// Knows only the constants. This is the start for a pass that finds ranges as it rewrites.
    pub fn of_constants(function: &Function) -> Ranges {
        let mut ranges = Ranges(PrimaryMap::with_capacity(function.value_count()));
        ranges.add_new_values(function);
        ranges
    }

    /// Makes room for the values that `function` has gained.
    pub fn add_new_values(&mut self, function: &Function) {
        for value in (self.0.len()..function.value_count()).map(Value::new) {
            self.0.push(match function.constant(value) {
                Some(constant) => Range::of_constant(constant),
                None => Range::full(function.result_type(value).unwrap_or(Type::I64)),
            });
        }
    }

    /// Forgets the values that `function` has lost by rolling back.
    pub fn drop_removed_values(&mut self, function: &Function) {
        truncate(&mut self.0, function.value_count());
    }

    /// Finds the range of `inst` from those of its operands.
    #[inline]
    pub fn define(&mut self, function: &Function, inst: Value) {
        if let Some(ty) = function.result_type(inst) {
            self[inst] = Range::of_operation(function.op(inst), function.args(inst), ty, |arg| self[arg]);
        }
    }

    /// The range of a parameter that receives one of `args`, unless there are none.
    pub fn union_of(&self, args: impl Iterator<Item = Value>) -> Option<Range> {
        args.map(|arg| self[arg]).reduce(Range::union)
    }

    fn join(&mut self, param: Value, args: impl Iterator<Item = Value>) {
        if let Some(range) = self.union_of(args) {
            self[param] = range;
        }
    }
}

/// Whether some loop is entered with a constant. If none is, no induction variable has a range.
fn has_loop_from_constant(function: &Function, cfg: &Cfg) -> bool {
    let mut headers = cfg.blocks().filter(|&block| cfg.has_back_edge_to(block));
    headers.any(|header| cfg.preds(header)[0].args(function).iter().any(|&arg| function.int(arg).is_some()))
}

impl Index<Value> for Ranges {
    type Output = Range;

    fn index(&self, value: Value) -> &Range {
        &self.0[value]
    }
}

impl IndexMut<Value> for Ranges {
    fn index_mut(&mut self, value: Value) -> &mut Range {
        &mut self.0[value]
    }
}
