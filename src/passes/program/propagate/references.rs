//! Writes what propagation has proved of references into a function.
//!
//! - An access, a cast or a test loses the checks that its operand does not need.
//! - A read of a field that nothing writes becomes a read of an immutable one.
//! - A reference that can only be one object or function is replaced by the operator that names it.

use cranelift_entity::EntitySet;
use rustc_hash::FxHashMap;

use crate::analysis::{Fact, Referent, references};
use crate::ir::*;

#[derive(Default)]
pub struct Outcome {
    pub changed: bool,
    /// How many casts and checks for null have gone.
    pub checks: usize,
}

/// `written` has the fields that can change, if that is known.
pub fn apply(
    module: &Module,
    function: &mut Function,
    known: &FxHashMap<Value, Referent>,
    written: Option<&EntitySet<FieldId>>,
    substitution: &mut Substitution,
) -> Outcome {
    let mut outcome = Outcome::default();
    if known.is_empty() && !function.inventory().iter().any(|op| matches!(op, Op::Gc(_))) {
        return outcome;
    }
    let mut rewriter = Rewriter { module, function, known, written, substitution, outcome: &mut outcome };
    for block in rewriter.function.blocks.keys() {
        rewriter.block(block);
    }
    outcome
}

struct Rewriter<'a> {
    module: &'a Module,
    function: &'a mut Function,
    known: &'a FxHashMap<Value, Referent>,
    written: Option<&'a EntitySet<FieldId>>,
    substitution: &'a mut Substitution,
    outcome: &'a mut Outcome,
}

impl Rewriter<'_> {
    fn block(&mut self, block: Block) {
        let insts = std::mem::take(&mut self.function.blocks[block].insts);

        for param in self.function.params(block).to_vec() {
            self.name(block, param, self.function.entry_position);
        }
        for inst in insts {
            // Nothing may come between a call and its results, or before what takes the exception in flight.
            let op = self.function.op(inst);
            if !matches!(op, Op::Result(_) | Op::Payload(..) | Op::RefFunc(_) | Op::Gc(Gc::Object(_))) {
                self.name(block, inst, self.function.position(inst));
            }
            if self.sharpen(inst) {
                self.function.blocks[block].insts.push(inst);
            }
        }
    }

    /// Replaces `value` by a new instruction at the end of `block`, if one names it.
    fn name(&mut self, block: Block, value: Value, position: Position) {
        let Some(op) = self.known.get(&value).and_then(|&referent| Fact::Ref(referent).sole_reference())
        else {
            return;
        };
        self.function.current_position = position;
        let named = self.function.append(block, op, &[], self.function.result_type(value));
        self.substitution.replace(value, named);
        self.outcome.changed = true;
    }

    /// Returns whether `inst` stays.
    fn sharpen(&mut self, inst: Value) -> bool {
        let op = self.function.op(inst);
        if !references::inspects_reference(op) {
            return true;
        }
        let operand = self.function.args(inst)[0];
        let ty = self.known.get(&operand).map(|referent| referent.ty);
        let Op::Gc(old) = op else {
            let is_needless = op == Op::RefAsNonNull && ty.is_some_and(|ty| !ty.nullable);
            if is_needless {
                if !self.substitution.is_replaced(inst) {
                    self.substitution.replace(inst, operand);
                }
                self.outcome.changed = true;
                self.outcome.checks += 1;
            }
            return !is_needless;
        };

        let types = &self.module.types;
        let mut new = ty.map_or(old, |ty| references::with_operand_known(old, ty, types));
        if let Gc::StructGet(member) | Gc::ArrayGet(member) = &mut new
            && self.written.is_some_and(|written| !written.contains(member.field_id(types)))
        {
            member.mutable = false;
        }
        if new != old {
            self.function.set_op(inst, Op::Gc(new));
            self.outcome.changed = true;
            self.outcome.checks += usize::from(op.effects().may_trap && !Op::Gc(new).effects().may_trap);
        }
        true
    }
}
