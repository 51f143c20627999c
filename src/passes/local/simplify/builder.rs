//! Puts operations into the present block in their simplest form, and tracks what is known there.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::references::{self, LearnedTypes};
use super::{arithmetic, comparisons, conversions};
use crate::analysis::references::{inspects_reference, uncast};
use crate::analysis::{Dominators, Range, Ranges};
use crate::ir::{Block, Const, Family, Function, Gc, Module, Op, Prim, Shape, Type, Value, fold};

/// How deeply rules may build on rules, and assumptions follow from assumptions.
const MAX_DEPTH: u32 = 6;

/// An operation and its operands, of which the last is repeated to fill the array.
type Key = (Op, [Value; 3]);

/// A range that was narrowed in the blocks that `below` dominates, and what to restore on leaving them.
struct Narrowing {
    below: Block,
    value: Value,
    wider: Range,
}

pub struct Builder<'a> {
    pub module: &'a Module,
    pub function: &'a mut Function,
    dominators: &'a Dominators,
    pub block: Block,
    constants: FxHashMap<Const, Value>,
    /// The value of each operation, with the block that has it.
    numbered: FxHashMap<Key, (Value, Block)>,
    /// What each value can be in the present block.
    ranges: Ranges,
    narrowed: Vec<Narrowing>,
    pub learned: LearnedTypes,
    /// For a value and an integer, the last block below which they were found to be equal.
    pinned: FxHashMap<(Value, u64), Block>,
    /// An estimate, since replaced instructions still count.
    uses: Vec<u32>,
    depth: u32,
}

impl<'a> Builder<'a> {
    pub fn new(module: &'a Module, function: &'a mut Function, dominators: &'a Dominators) -> Self {
        let count = function.value_count();
        let mut constants = FxHashMap::with_capacity_and_hasher(count / 6, Default::default());
        constants.extend(function.values().filter_map(|value| Some((function.constant(value)?, value))));
        Builder {
            module,
            dominators,
            block: Block::ENTRY,
            constants,
            numbered: FxHashMap::with_capacity_and_hasher(count / 2, Default::default()),
            ranges: Ranges::of_constants(function),
            narrowed: vec![],
            learned: LearnedTypes::default(),
            pinned: FxHashMap::with_capacity_and_hasher(function.blocks.len() / 2, Default::default()),
            uses: function.use_estimates(),
            depth: 0,
            function,
        }
    }

    /// Moves on to the next block in a preorder of the dominator tree.
    pub fn enter(&mut self, block: Block) {
        self.block = block;
        let dominators = self.dominators;
        self.learned.enter(block, dominators);
        while let Some(ended) =
            self.narrowed.pop_if(|narrowing| !dominators.dominates(narrowing.below, block))
        {
            self.ranges[ended.value] = ended.wider;
        }
    }

    /// Returns a simpler value that equals `inst`, or else appends `inst` to the block and returns that.
    pub fn place(&mut self, inst: Value) -> Value {
        self.function.current_position = self.function.position(inst);
        self.ranges.define(self.function, inst);
        if inspects_reference(self.function.op(inst))
            && let Some(value) = references::place(self, inst)
        {
            self.inherit_uses(inst, value);
            return value;
        }
        let args = self.function.args(inst);
        let is_computed = !args.is_empty() && self.function.op(inst).effects().is_repeatable();
        if is_computed && self.function.result_type(inst).is_some() {
            let (operands, count) = (padded(args), args.len());
            if let Some(value) = self.simpler(inst, &operands[..count]) {
                self.inherit_uses(inst, value);
                return value;
            }
        }
        self.function.blocks[self.block].insts.push(inst);
        inst
    }

    fn simpler(&mut self, inst: Value, args: &[Value]) -> Option<Value> {
        let (op, ty) = (self.function.op(inst), self.function.ty(inst));
        if args.iter().all(|&arg| matches!(self.function.op(arg), Op::Const(_))) {
            let constants: SmallVec<[Const; 3]> =
                args.iter().filter_map(|&arg| self.function.constant(arg)).collect();
            if let Some(constant) = fold(op, &constants) {
                return Some(self.constant(constant));
            }
        }
        if let Some(only) = self.ranges[inst].single()
            && !op.effects().may_trap
        {
            return Some(self.int(ty, only as i64));
        }
        if self.depth < MAX_DEPTH {
            self.depth += 1;
            let rewritten = self.rewrite(op, args, ty);
            self.depth -= 1;
            if rewritten.is_some() {
                return rewritten;
            }
        }

        let is_local = self.folds_into_its_user(op, args);
        let entry = self.numbered.entry(self.key(op, args)).or_insert((inst, self.block));
        let (value, home) = *entry;
        let shared = !is_local || home == self.block || self.function.constant(value).is_some();
        if value != inst && shared && self.dominators.dominates(home, self.block) {
            return Some(self.refined(value));
        }
        *entry = (inst, self.block);
        None
    }

    /// Whether the operation is a comparison or `x + c`, which are shared only within a block.
    fn folds_into_its_user(&self, op: Op, args: &[Value]) -> bool {
        let Op::Prim(prim) = op else { return matches!(op, Op::Gc(Gc::Test(_) | Gc::RefEq)) };
        prim.family().is_comparison() || prim.family() == Family::Add && self.function.int(args[1]).is_some()
    }

    fn rewrite(&mut self, op: Op, args: &[Value], ty: Type) -> Option<Value> {
        match (op, args) {
            (Op::Select, &[a, b, condition]) => comparisons::select(self, a, b, condition),
            (Op::Prim(prim), &[x]) => conversions::rewrite(self, prim.family(), ty, x),
            (Op::Prim(prim), &[x, y]) => {
                let family = prim.family();
                if self.function.constant(x).is_some()
                    && self.function.constant(y).is_none()
                    && let Some(swapped) = family.swapped()
                    && let Some(swapped) = Prim::find(swapped, prim.shape())
                {
                    Some(self.emit(Op::Prim(swapped), &[y, x], ty))
                } else if !prim.shape().ty().is_integer() {
                    None
                } else if family.is_comparison() {
                    comparisons::rewrite(self, family, x, y)
                } else {
                    arithmetic::rewrite(self, family, x, y)
                }
            }
            _ => None,
        }
    }

    /// A reference is the same whatever it has been cast to, and whatever is known of it.
    #[inline]
    fn key(&self, op: Op, args: &[Value]) -> Key {
        let Op::Gc(gc) = op else { return key(op, args) };
        let args: SmallVec<[Value; 3]> = args.iter().map(|&arg| uncast(self.function, arg)).collect();
        key(Op::Gc(references::without_knowledge(gc, &self.module.types)), &args)
    }

    pub fn emit(&mut self, op: Op, args: &[Value], ty: Type) -> Value {
        let inst = self.function.add_inst(op, args, Some(ty));
        self.ranges.add_new_values(self.function);
        self.uses.push(0);
        self.place(inst)
    }

    /// The member of `family` for the integers `args`.
    pub fn apply(&mut self, family: Family, args: &[Value]) -> Value {
        let prim = Prim::on_integers(family, self.function.ty(args[0]));
        self.emit(Op::Prim(prim), args, prim.result().ty())
    }

    /// The member of `family` for the integer `x` and a constant.
    pub fn apply_to(&mut self, family: Family, x: Value, constant: i64) -> Value {
        let constant = self.int(self.function.ty(x), constant);
        self.apply(family, &[x, constant])
    }

    pub fn constant(&mut self, constant: Const) -> Value {
        *self.constants.entry(constant).or_insert_with(|| {
            let value = self.function.add_const(constant);
            self.ranges.add_new_values(self.function);
            self.uses.push(0);
            value
        })
    }

    pub fn int(&mut self, ty: Type, value: i64) -> Value {
        self.constant(Const::int(ty, value))
    }

    /// The family and operands of `value`, if it is a scalar primitive with `N` of them.
    pub fn parts<const N: usize>(&self, value: Value) -> Option<(Family, [Value; N])> {
        let Op::Prim(prim) = self.function.op(value) else { return None };
        if prim.shape().ty() == Type::V128 {
            return None;
        }
        Some((prim.family(), self.function.args(value).try_into().ok()?))
    }

    /// The parts of `value`, if it is an operation on a value and an integer constant.
    pub fn with_constant(&self, value: Value) -> Option<(Family, Value, i64)> {
        let (family, [x, y]) = self.parts(value)?;
        Some((family, x, self.function.int(y)?))
    }

    /// Whether `value` dies if its user looks through it. If not, that only keeps more values alive.
    pub fn is_used_once(&self, value: Value) -> bool {
        self.uses[value.index()] <= 1
    }

    pub fn inherit_uses(&mut self, old: Value, new: Value) {
        self.uses[new.index()] = self.uses[new.index()].saturating_add(self.uses[old.index()]);
    }

    pub fn range(&self, value: Value) -> Range {
        self.ranges[value]
    }

    /// Notes that the present block's parameter `param` is one of `args`.
    pub fn join(&mut self, param: Value, args: impl Iterator<Item = Value>) {
        if let Some(range) = self.ranges.union_of(args) {
            self.narrow(param, range);
        }
    }

    /// The constant that `value` is here, or else `value`.
    #[inline]
    pub fn refined(&mut self, value: Value) -> Value {
        match self.range(value).single() {
            Some(only) if !matches!(self.function.op(value), Op::Const(_)) => {
                self.int(self.function.ty(value), only as i64)
            }
            _ => value,
        }
    }

    /// Whether `condition` is nonzero here, if that is known.
    pub fn truth(&self, condition: Value) -> Option<bool> {
        let range = self.range(condition);
        if !range.contains(0) {
            Some(true)
        } else if range.single() == Some(0) {
            Some(false)
        } else {
            None
        }
    }

    /// Notes that `value` is in `range` in the blocks that the present one dominates.
    pub fn narrow(&mut self, value: Value, range: Range) {
        let old = self.range(value);
        if old.overlaps(range) && !range.includes(old) {
            self.narrowed.push(Narrowing { below: self.block, value, wider: old });
            self.ranges[value] = old.intersection(range);
            if let Some(only) = self.range(value).single() {
                self.pinned.insert((value, only), self.block);
            }
        }
    }

    /// Whether `value` is known to equal `constant` in `block`, which has been visited.
    pub fn equals_in(&self, block: Block, value: Value, constant: Value) -> bool {
        let Some(int) = self.function.constant(constant).filter(|constant| constant.ty().is_integer()) else {
            return false;
        };
        self.pinned.get(&(value, int.unsigned())).is_some_and(|&home| self.dominators.dominates(home, block))
    }

    /// Narrows `value`, and the value that it is a constant away from.
    pub fn confine(&mut self, value: Value, range: Range) {
        self.narrow(value, range);
        let ty = self.function.ty(value);
        match (self.with_constant(value), range.single()) {
            (Some((Family::Add, x, c)), _) => {
                self.narrow(x, range.plus(Range::of_constant(Const::int(ty, c)).negated()))
            }
            (Some((Family::Xor, x, c)), Some(only)) => {
                self.narrow(x, Range::of_constant(Const::int(ty, c ^ only as i64)))
            }
            _ => {}
        }
    }

    /// Notes whether `condition` is nonzero in the blocks that the present one dominates.
    pub fn assume(&mut self, condition: Value, holds: bool) {
        let (first, last) = if holds { (1, u64::MAX) } else { (0, 0) };
        self.confine(condition, Range::between(self.function.ty(condition), first, last));
        references::assume(self, condition, holds);
        if self.depth >= MAX_DEPTH {
            return;
        }
        let Some((family, [x, y])) = self.parts(condition) else { return };
        self.depth += 1;
        if matches!((family, holds), (Family::And, true) | (Family::Or, false)) {
            self.assume(x, holds);
            self.assume(y, holds);
        } else if family.is_comparison() {
            self.assume_comparison(condition, family, [x, y], holds);
        }
        self.depth -= 1;
    }

    fn assume_comparison(&mut self, comparison: Value, family: Family, [x, y]: [Value; 2], holds: bool) {
        let Op::Prim(prim) = self.function.op(comparison) else { return };
        if family.is_integer_comparison()
            && let Some(bound) = self.function.constant(y)
        {
            return self.assume_bound(family, x, bound, holds);
        }
        if matches!((family, holds), (Family::Eq | Family::FEq, true) | (Family::Ne | Family::FNe, false)) {
            self.assume_equal(x, y);
        }
        self.number_outcome(family, prim.shape(), [x, y], holds);
        if let Some(negated) = family.negated() {
            self.number_outcome(negated, prim.shape(), [x, y], !holds);
        }
    }

    /// Notes whether `x family bound` holds.
    fn assume_bound(&mut self, family: Family, x: Value, bound: Const, holds: bool) {
        let Some(family) = (if holds { Some(family) } else { family.negated() }) else { return };
        if bound.bits() == 0 && matches!(family, Family::Eq | Family::Ne) {
            self.assume(x, family == Family::Ne);
        } else if let Some(range) = Range::satisfying(family, bound) {
            self.confine(x, range);
        }
    }

    /// Makes value numbering replace `x family y`, with its operands either way round, by its outcome.
    fn number_outcome(&mut self, family: Family, shape: Shape, [x, y]: [Value; 2], holds: bool) {
        let outcome = self.int(Type::I32, holds.into());
        for (family, args) in [(Some(family), [x, y]), (family.swapped(), [y, x])] {
            if let Some(family) = family
                && let Some(prim) = Prim::find(family, shape)
            {
                self.numbered.insert(key(Op::Prim(prim), &args), (outcome, self.block));
            }
        }
    }

    /// Makes value numbering replace what `test` computes by its outcome.
    pub fn number_as(&mut self, test: Value, holds: bool) {
        let outcome = self.int(Type::I32, holds.into());
        self.numbered
            .insert(self.key(self.function.op(test), self.function.args(test)), (outcome, self.block));
    }

    /// Notes what follows from `x == y`.
    fn assume_equal(&mut self, x: Value, y: Value) {
        let ty = self.function.ty(x);
        match self.function.constant(y) {
            // Floats that are equal have the same bits, but for the two zeros.
            Some(constant) if !is_either_zero(constant) => {
                let bits = constant.bits() as u64;
                self.narrow(x, Range::between(ty, bits, bits));
            }
            None if ty.is_integer() => {
                let zero = self.int(ty, 0);
                for (family, args) in [(Family::Sub, [x, y]), (Family::Sub, [y, x]), (Family::Xor, [x, y])] {
                    self.numbered
                        .insert(key(Op::Prim(Prim::on_integers(family, ty)), &args), (zero, self.block));
                }
            }
            _ => {}
        }
    }
}

/// Whether all the bits of a float but its sign are zero.
fn is_either_zero(float: Const) -> bool {
    let sign = 1 << (float.ty().bits() - 1);
    float.bits() & !sign == 0
}

/// The one, two or three operands of a computation, with the last repeated.
fn padded(args: &[Value]) -> [Value; 3] {
    std::array::from_fn(|position| args[position.min(args.len() - 1)])
}

fn key(op: Op, args: &[Value]) -> Key {
    let mut key = padded(args);
    if matches!(op, Op::Prim(prim) if prim.family().swapped() == Some(prim.family())) && key[0] > key[1] {
        key = [key[1], key[0], key[0]];
    }
    (op, key)
}
