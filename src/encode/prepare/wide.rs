//! Putting wide arithmetic back together from the halves that the IR computes separately.
//!
//! The wide instruction takes the place of the low half, so the operands of the high half must be defined
//! by then. Where they are not, or passes have changed the pattern, plain operators stay. Linear.

use cranelift_entity::{EntityRef, EntitySet};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use crate::ir::*;

/// A wide instruction, and what it replaces.
struct Fusion {
    wide: Wide,
    /// A sum may lack its last operand, which is then zero.
    args: SmallVec<[Value; 4]>,
    low: Option<Value>,
    high: Value,
    /// The instructions that only `high` needed.
    parts: SmallVec<[Value; 3]>,
}

/// Whether `function` has an operator that only a wide instruction can spell.
pub fn is_indispensable(function: &Function) -> bool {
    function.ops().any(|op| matches!(op, Op::MulHigh { .. }))
}

/// A copy of `function` with wide instructions, if it can have any. It has no `MulHigh` left.
pub fn fuse(function: &Function) -> Option<Function> {
    let mut matcher =
        Matcher { function, uses: function.use_counts(), block: Block::ENTRY, replaced: EntitySet::new() };
    // Each is kept under the instruction whose place it takes.
    let mut fusions = FxHashMap::default();
    for (block, data) in function.blocks.iter() {
        matcher.block = block;
        for &high in &data.insts {
            if let Some(fusion) = matcher.claim(high) {
                fusions.insert(fusion.low.unwrap_or(high), fusion);
            }
        }
    }
    if fusions.is_empty() {
        return None;
    }

    let mut fused = function.clone();
    let mut substitution = Substitution::default();
    for block in fused.blocks.keys() {
        for inst in std::mem::take(&mut fused.blocks[block].insts) {
            if let Some(fusion) = fusions.remove(&inst) {
                append_wide(&mut fused, block, fusion, &mut substitution);
            } else if !matcher.replaced.contains(inst) {
                fused.blocks[block].insts.push(inst);
            }
        }
    }
    fused.compact(substitution);
    Some(fused)
}

fn append_wide(function: &mut Function, block: Block, fusion: Fusion, substitution: &mut Substitution) {
    let Fusion { wide, mut args, low, high, .. } = fusion;
    if matches!(wide, Wide::Add | Wide::Sub) && args.len() == 3 {
        args.push(function.add_const(Const::zero(Type::I64)));
    }
    let pair = function.append(block, Op::Wide(wide), &args, None);
    if let Some(low) = low {
        substitution.replace(low, function.append(block, Op::Result(0), &[pair], Some(Type::I64)));
    }
    substitution.replace(high, function.append(block, Op::Result(1), &[pair], Some(Type::I64)));
}

struct Matcher<'a> {
    function: &'a Function,
    uses: Vec<u32>,
    block: Block,
    /// The instructions that belong to a fusion.
    replaced: EntitySet<Value>,
}

impl Matcher<'_> {
    /// The fusion whose high half is `high`, if there is one. No later one may have its instructions.
    fn claim(&mut self, high: Value) -> Option<Fusion> {
        let fusion = match self.function.op(high) {
            Op::MulHigh { signed } => self.product(high, signed),
            Op::Prim(prim @ (Prim::I64Add | Prim::I64Sub)) => self.sum(high, prim)?,
            _ => return None,
        };
        self.replaced.insert(high);
        for &inst in fusion.parts.iter().chain(&fusion.low) {
            self.replaced.insert(inst);
        }
        Some(fusion)
    }

    /// `a * b, mul_high a, b` => `mul_wide a, b`
    fn product(&self, high: Value, signed: bool) -> Fusion {
        let args = SmallVec::from_slice(self.function.args(high));
        let previous = before(high);
        let is_low_half =
            self.free_operands::<2>(previous, Prim::I64Mul).is_some_and(|factors| factors == args[..]);
        let low = if is_low_half { Some(previous) } else { None };
        let wide = if signed { Wide::MulS } else { Wide::MulU };
        Fusion { wide, args, low, high, parts: smallvec![] }
    }

    /// `low = a + b, c + d + (low <u a)` => `add128 a, c, b, d`
    ///
    /// `low = a - b, c - d - (a <u b)` => `sub128 a, c, b, d`
    fn sum(&self, high: Value, prim: Prim) -> Option<Fusion> {
        let &[rest, carry] = self.function.args(high) else { return None };
        let [test] = self.private_operands(carry, Prim::I64ExtendI32U)?;
        let [left, right] = self.private_operands(test, Prim::I64LtU)?;
        let (wide, low) = if prim == Prim::I64Add { (Wide::Add, left) } else { (Wide::Sub, before(test)) };
        let [a, b] = self.free_operands(low, prim)?;
        let tests_carry = if wide == Wide::Add { right == a || right == b } else { left == a && right == b };
        if !tests_carry {
            return None;
        }

        let mut fusion =
            Fusion { wide, args: smallvec![a, rest, b], low: Some(low), high, parts: smallvec![carry, test] };
        if let Some([c, d]) = self.private_operands(rest, prim) {
            fusion.args = smallvec![a, c, b, d];
            fusion.parts.push(rest);
        }
        if !fusion.args.iter().all(|&arg| self.is_defined_before(arg, low)) {
            return None;
        }
        Some(fusion)
    }

    /// The numbering shows this, since a half of an earlier fusion is only ever defined sooner than it was.
    fn is_defined_before(&self, value: Value, inst: Value) -> bool {
        value < inst || self.function.constant(value).is_some()
    }

    /// The operands of `inst`, if it is a `prim` in the present block that no fusion has claimed.
    fn free_operands<const N: usize>(&self, inst: Value, prim: Prim) -> Option<[Value; N]> {
        let is_in_block = self.function.blocks[self.block].insts.binary_search(&inst).is_ok();
        if self.function.op(inst) != Op::Prim(prim) || !is_in_block || self.replaced.contains(inst) {
            return None;
        }
        self.function.args(inst).try_into().ok()
    }

    /// The same, if `inst` also has only one use.
    fn private_operands<const N: usize>(&self, inst: Value, prim: Prim) -> Option<[Value; N]> {
        if self.uses[inst.index()] != 1 {
            return None;
        }
        self.free_operands(inst, prim)
    }
}

/// The value that is numbered just before `inst`.
fn before(inst: Value) -> Value {
    Value::new(inst.index().saturating_sub(1))
}
