//! The vector code for the nodes of a graph.
//!
//! WebAssembly computes on bytes in 32 bits, but narrower lanes do more at once. So every `i32` of a graph gets
//! a lane of `integer_bits`, which holds its low bits. That is enough for a sum, a product or a bitwise
//! operator. An operator that looks at high bits, as a comparison does, also needs its operands' ranges to fit:
//!
//! ```text
//! (a + b + 1) >> 1, for bytes a and b      the sum is at most 511, so 16 bits will do, and 8 will not
//! ```
//!
//! The caller tries the narrowest width first, and goes on to the next when this file refuses.

use cranelift_entity::SecondaryMap;

use super::Obstacle;
use super::divide::Division;
use super::graph::{Graph, Kind, NO_VECTOR_FORM, NodeId, UNEQUAL_SHIFTS, is_shift, lane_bits};
use super::vectors::{Vectors, are_all_the_same, interleaving, shape_for};
use crate::analysis::Range;
use crate::ir::{Access, Avx, Family, Op, Prim, Shape, Type, Value, VectorType};

const TOO_NARROW: Obstacle = Obstacle("its integers do not fit their lanes");

/// The widths that the lanes of `i32`s may have, if the widest access to one has `at_least` bits.
pub fn integer_widths(at_least: u32) -> impl Iterator<Item = u32> {
    [8, 16, 32].into_iter().filter(move |&bits| bits >= at_least)
}

/// What a node has become.
#[derive(Clone, Copy)]
struct Widened {
    vector: Value,
    /// The width of each lane. For `v128`s it is less than 128 if only their low bytes are there.
    bits: u32,
    /// Whether each lane is all ones or all zeros, and stands for 1 or 0.
    is_mask: bool,
    /// The scalar that each lane holds, if it is the same.
    uniform: Option<Value>,
}

pub struct Widener<'a> {
    pub vectors: Vectors<'a>,
    graph: &'a Graph,
    integer_bits: u32,
    widened: SecondaryMap<NodeId, Option<Widened>>,
}

impl<'a> Widener<'a> {
    pub fn new(vectors: Vectors<'a>, graph: &'a Graph, integer_bits: u32) -> Self {
        Widener { vectors, graph, integer_bits, widened: SecondaryMap::new() }
    }

    pub fn bits(&self, node: NodeId) -> u32 {
        lane_bits(self.graph.nodes[node].ty, self.integer_bits)
    }

    pub fn shape(&self, node: NodeId) -> Shape {
        shape_for(self.graph.nodes[node].ty, self.bits(node))
    }

    pub fn define(&mut self, node: NodeId, vector: Value) {
        self.widened[node] = Some(self.plain(node, vector));
    }

    pub fn define_scalars(&mut self, node: NodeId, scalars: &[Value]) {
        let vector = self.vectors.gather(self.bits(node), scalars);
        let uniform = if are_all_the_same(scalars) { Some(scalars[0]) } else { None };
        self.widened[node] = Some(Widened { uniform, ..self.plain(node, vector) });
    }

    /// Loads all the lanes of `node`, of which the first is `access` at `address`.
    pub fn load(&mut self, node: NodeId, access: Access, address: Value) -> Result<(), Obstacle> {
        let bits = u32::from(access.bytes) * 8;
        let (op, ty) = (Op::Load(self.whole(access)?), self.vectors.type_for(bits).into());
        let loaded = self.vectors.function.append(self.vectors.block, op, &[address], Some(ty));
        if self.graph.nodes[node].ty == Type::V128 {
            self.widened[node] = Some(Widened { bits, ..self.plain(node, loaded) });
        } else {
            let extended = self.vectors.resize(loaded, bits, self.bits(node), access.signed);
            self.define(node, extended);
        }
        Ok(())
    }

    /// The operator and the operand that store all the lanes of `node`, of which the first is `access`.
    pub fn store(&mut self, node: NodeId, access: Access) -> Result<(Op, Value), Obstacle> {
        let vector = self.value(node)?;
        let truncated = self.vectors.resize(vector, self.bits(node), u32::from(access.bytes) * 8, false);
        Ok((Op::Store(self.whole(access)?), truncated))
    }

    fn whole(&self, first: Access) -> Result<Access, Obstacle> {
        let bytes = u32::from(first.bytes) * self.vectors.lanes;
        if bytes < 4 {
            return Err(NO_VECTOR_FORM);
        }
        Ok(Access { bytes: bytes as u8, signed: false, ..first })
    }

    fn plain(&self, node: NodeId, vector: Value) -> Widened {
        Widened { vector, bits: self.bits(node), is_mask: false, uniform: None }
    }

    fn get(&self, node: NodeId) -> Widened {
        self.widened[node].expect("a node comes after its operands")
    }

    /// The lanes of `node` as numbers.
    pub fn value(&mut self, node: NodeId) -> Result<Value, Obstacle> {
        let widened = self.get(node);
        if widened.is_mask {
            let mask = self.vectors.resize(widened.vector, widened.bits, self.integer_bits, true);
            return self.vectors.operate(Family::Neg, self.shape(node), &[mask]);
        }
        if widened.bits != self.bits(node) {
            return Err(NO_VECTOR_FORM);
        }
        Ok(widened.vector)
    }

    fn values(&mut self, nodes: &[NodeId]) -> Result<Vec<Value>, Obstacle> {
        nodes.iter().map(|&node| self.value(node)).collect()
    }

    /// All ones in each lane, of `bits` bits, where `node` is not zero.
    fn mask(&mut self, node: NodeId, bits: u32) -> Result<Value, Obstacle> {
        let mut widened = self.get(node);
        if !widened.is_mask {
            if !self.fits(node, true) && !self.fits(node, false) {
                return Err(TOO_NARROW);
            }
            let zero = self.vectors.repeated(widened.bits, 0);
            widened.vector = self.vectors.operate(Family::Ne, self.shape(node), &[widened.vector, zero])?;
        }
        Ok(self.vectors.resize(widened.vector, widened.bits, bits, true))
    }

    /// Whether each value of `node` is what its lane gives when that is extended.
    fn fits(&self, node: NodeId, signed: bool) -> bool {
        let data = &self.graph.nodes[node];
        data.ty != Type::I32 || Range::narrow(Type::I32, self.integer_bits, signed).includes(data.range)
    }

    /// Writes the code for `node`, which is an operation whose operands have their code.
    pub fn operation(&mut self, node: NodeId, op: Op, operands: &[NodeId]) -> Result<(), Obstacle> {
        let works_on_v128 = self.graph.nodes[operands[0]].ty == Type::V128;
        let widened = match op {
            Op::Prim(prim) if works_on_v128 => self.on_pairs(node, prim, operands)?,
            Op::Shuffle => {
                let lanes = self.get(operands[2]).uniform.ok_or(NO_VECTOR_FORM)?;
                let lanes = self.vectors.function.constant(lanes).expect("the lanes are constant").bits();
                let (a, b) = (self.value(operands[0])?, self.value(operands[1])?);
                let shuffled = self.vectors.shuffle(a, b, lanes.to_le_bytes());
                self.plain(node, shuffled)
            }
            Op::Avx(Avx::Truncate(prim)) => {
                let truncated = self.truncate(prim, operands[0])?;
                self.plain(node, truncated)
            }
            Op::Select if !works_on_v128 => {
                let chosen = self.select(node, operands)?;
                self.plain(node, chosen)
            }
            Op::Prim(prim) if prim.family().is_comparison() => self.compare(prim.family(), operands)?,
            Op::Prim(prim) if let Some(mask) = self.combine_masks(prim.family(), operands)? => mask,
            Op::Prim(prim) => {
                let computed = self.arithmetic(node, prim, operands)?;
                self.plain(node, computed)
            }
            _ => return Err(NO_VECTOR_FORM),
        };
        self.widened[node] = Some(widened);
        Ok(())
    }

    fn arithmetic(&mut self, node: NodeId, prim: Prim, operands: &[NodeId]) -> Result<Value, Obstacle> {
        use Family::*;
        let (family, shape, bits) = (prim.family(), self.shape(node), self.bits(node));
        if is_shift(family) {
            return self.shift(family, operands[0], operands[1]);
        }
        if family.is_integer_division() {
            return self.divide(family, operands[0], operands[1]);
        }
        let args = self.values(operands)?;
        match family {
            Mul if bits == 64 && self.are_32_bit(operands, false) => {
                Ok(self.vectors.multiply_low_halves(args[0], args[1], false))
            }
            Mul if bits == 64 && self.are_32_bit(operands, true) => {
                Ok(self.vectors.multiply_low_halves(args[0], args[1], true))
            }
            Extend8S | Extend16S | Extend32S => {
                let kept = match family {
                    Extend8S => 8,
                    Extend16S => 16,
                    _ => 32,
                };
                if kept >= bits {
                    return Ok(args[0]);
                }
                let raised = self.vectors.shift(Shl, shape, args[0], bits - kept)?;
                self.vectors.shift(ShrS, shape, raised, bits - kept)
            }
            FCopysign => {
                let sign = self.vectors.repeated(bits, 1 << (bits - 1));
                self.vectors.apply(Prim::V128Bitselect, &[args[1], args[0], sign])
            }
            Wrap => Ok(self.vectors.resize(args[0], 64, bits, false)),
            _ if prim.result() != prim.shape() => self.convert(prim, args[0]),
            _ => self.vectors.operate(family, shape, &args),
        }
    }

    /// Whether each value of `nodes`, which are of type `i64`, is an extended `i32`.
    fn are_32_bit(&self, nodes: &[NodeId], signed: bool) -> bool {
        nodes.iter().all(|&node| Range::narrow(Type::I64, 32, signed).includes(self.graph.nodes[node].range))
    }

    fn divide(&mut self, family: Family, dividend: NodeId, divisor: NodeId) -> Result<Value, Obstacle> {
        let divisor = self.get(divisor).uniform.and_then(|divisor| self.vectors.function.int(divisor));
        let Some(divisor @ 1..) = divisor else { return Err(NO_VECTOR_FORM) };
        let (lane_bits, range) = (self.integer_bits, self.graph.nodes[dividend].range);
        let is_signed = matches!(family, Family::DivS | Family::RemS) && !range.is_non_negative();
        let max_magnitude = if is_signed { 1 << (lane_bits - 1) } else { range.max() as u32 };
        let division = Division { lane_bits, divisor: divisor as u32, max_magnitude, is_signed };
        let is_a_shift = division.divisor.is_power_of_two() && divisor.ilog2() < lane_bits;
        if !self.fits(dividend, is_signed) || lane_bits < 32 && !is_a_shift {
            return Err(TOO_NARROW);
        }
        let dividend = self.value(dividend)?;
        if matches!(family, Family::DivS | Family::DivU) {
            division.quotient(&mut self.vectors, dividend)
        } else {
            division.remainder(&mut self.vectors, dividend)
        }
    }

    fn convert(&mut self, prim: Prim, operand: Value) -> Result<Value, Obstacle> {
        use Prim::*;
        let involves_i32 = prim.shape() == Shape::I32 || prim.result() == Shape::I32;
        if involves_i32 && self.integer_bits < 32 {
            return Err(TOO_NARROW);
        }
        let has_four_doubles = self.vectors.type_for(64) == VectorType::V256;
        let on_v128 = match prim {
            _ if prim.family() == Family::Reinterpret => return Ok(operand),
            I64ExtendI32S | I64ExtendI32U => {
                return Ok(self.vectors.resize(operand, 32, 64, prim == I64ExtendI32S));
            }
            F64PromoteF32 if has_four_doubles => return Ok(self.vectors.avx(Avx::Promote, &[operand])),
            F32DemoteF64 if has_four_doubles => return Ok(self.vectors.avx(Avx::Demote, &[operand])),
            F64ConvertI32S if has_four_doubles => return Ok(self.vectors.avx(Avx::ConvertToF64, &[operand])),
            F64PromoteF32 => F64x2PromoteLowF32x4,
            F32DemoteF64 => F32x4DemoteF64x2Zero,
            F64ConvertI32S => F64x2ConvertLowI32x4S,
            F32ConvertI32S => F32x4ConvertI32x4S,
            F32ConvertI32U => F32x4ConvertI32x4U,
            I32TruncSatF32S => I32x4TruncSatF32x4S,
            I32TruncSatF32U => I32x4TruncSatF32x4U,
            _ => return Err(NO_VECTOR_FORM),
        };
        self.vectors.apply(on_v128, &[operand])
    }

    fn truncate(&mut self, prim: Prim, operand: NodeId) -> Result<Value, Obstacle> {
        let floats = self.value(operand)?;
        match prim {
            _ if self.integer_bits < 32 => Err(TOO_NARROW),
            Prim::I32TruncF32S => {
                Ok(self.vectors.avx(Avx::TruncateLanes(self.vectors.type_for(32)), &[floats]))
            }
            Prim::I32TruncF32U => self.vectors.apply(Prim::I32x4TruncSatF32x4U, &[floats]),
            _ => Err(NO_VECTOR_FORM),
        }
    }

    fn shift(&mut self, family: Family, operand: NodeId, count: NodeId) -> Result<Value, Obstacle> {
        use Family::*;
        let (ty, shape, bits) = (self.graph.nodes[operand].ty, self.shape(operand), self.bits(operand));
        let vector = self.value(operand)?;
        let mut count = self.get(count).uniform.ok_or(UNEQUAL_SHIFTS)?;
        let is_narrowed = bits < ty.bits();
        let Some(constant) = self.vectors.function.int(count) else {
            if is_narrowed || matches!(family, Rotl | Rotr) {
                return Err(NO_VECTOR_FORM);
            }
            if ty == Type::I64 {
                count = self.vectors.function.append_prim(self.vectors.setup, Prim::I32WrapI64, &[count]);
            }
            return self.vectors.operate(family, shape, &[vector, count]);
        };
        let count = constant as u32 % ty.bits();
        match family {
            _ if count >= bits => Err(TOO_NARROW),
            Shl => self.vectors.shift(Shl, shape, vector, count),
            ShrS if self.fits(operand, true) => self.vectors.shift(ShrS, shape, vector, count),
            ShrS | ShrU if self.fits(operand, false) => self.vectors.shift(ShrU, shape, vector, count),
            Rotl | Rotr if !is_narrowed => {
                let left = if family == Rotl { count } else { (bits - count) % bits };
                let high = self.vectors.shift(Shl, shape, vector, left)?;
                let low = self.vectors.shift(ShrU, shape, vector, (bits - left) % bits)?;
                self.vectors.operate(Or, shape, &[high, low])
            }
            _ => Err(TOO_NARROW),
        }
    }

    /// The comparison of lanes that agrees with `family` on the scalars that they stand for. Extending the sign
    /// keeps both orders. Integers that fit as unsigned ones are not negative, so there the orders are one.
    fn on_lanes(&self, family: Family, operands: &[NodeId]) -> Result<Family, Obstacle> {
        if operands.iter().all(|&operand| self.fits(operand, true)) {
            Ok(family)
        } else if operands.iter().all(|&operand| self.fits(operand, false)) {
            Ok(family.unsigned())
        } else {
            Err(TOO_NARROW)
        }
    }

    fn compare(&mut self, family: Family, operands: &[NodeId]) -> Result<Widened, Obstacle> {
        let (family, args) = (self.on_lanes(family, operands)?, self.values(operands)?);
        let vector = self.vectors.operate(family, self.shape(operands[0]), &args)?;
        Ok(Widened { vector, bits: self.bits(operands[0]), is_mask: true, uniform: None })
    }

    /// A bitwise operator on two comparisons can stay a mask.
    fn combine_masks(&mut self, family: Family, operands: &[NodeId]) -> Result<Option<Widened>, Obstacle> {
        let is_bitwise = matches!(family, Family::And | Family::Or | Family::Xor);
        if !is_bitwise || !operands.iter().all(|&operand| self.get(operand).is_mask) {
            return Ok(None);
        }
        let first = self.get(operands[0]);
        let second = self.mask(operands[1], first.bits)?;
        let vector = self.vectors.operate(family, Shape::V128, &[first.vector, second])?;
        Ok(Some(Widened { vector, ..first }))
    }

    fn select(&mut self, node: NodeId, operands: &[NodeId]) -> Result<Value, Obstacle> {
        let &[yes, no, condition] = operands else { unreachable!("select has three operands") };
        let (if_set, if_clear) = (self.value(yes)?, self.value(no)?);
        if let Some(family) = self.as_extremum(yes, no, condition)
            && let Ok(extremum) = self.vectors.operate(family, self.shape(node), &[if_clear, if_set])
        {
            return Ok(extremum);
        }
        let mask = self.mask(condition, self.bits(node))?;
        Ok(self.vectors.blend(if_set, if_clear, mask))
    }

    /// The minimum or maximum of `no` and `yes` that is `condition ? yes : no`, if there is one.
    fn as_extremum(&self, yes: NodeId, no: NodeId, condition: NodeId) -> Option<Family> {
        let Kind::Operation { op: Op::Prim(prim), ref operands } = self.graph.nodes[condition].kind else {
            return None;
        };
        let family = if operands[..] == [yes, no] {
            prim.family()
        } else if operands[..] == [no, yes] {
            prim.family().swapped()?
        } else {
            return None;
        };
        extremum_chosen_by(self.on_lanes(family, operands).ok()?)
    }

    /// An operator of a loop that is vectorized already, where each of the two lanes is a `v128`.
    fn on_pairs(&mut self, node: NodeId, prim: Prim, operands: &[NodeId]) -> Result<Widened, Obstacle> {
        use Family::*;
        let vector = match prim.family() {
            ExtendLowS | ExtendLowU | ExtendHighS | ExtendHighU => {
                return self.extend_pairs(prim, operands[0]);
            }
            ExtMulLowS | ExtMulLowU | ExtMulHighS | ExtMulHighU => {
                let (a, b) = (self.extend_pairs(prim, operands[0])?, self.extend_pairs(prim, operands[1])?);
                if a.bits < 128 || b.bits < 128 {
                    return Err(NO_VECTOR_FORM);
                }
                self.vectors.operate(Mul, prim.result(), &[a.vector, b.vector])?
            }
            Shl | ShrS | ShrU => {
                let args = [self.value(operands[0])?, self.get(operands[1]).uniform.ok_or(UNEQUAL_SHIFTS)?];
                self.vectors.apply(prim, &args)?
            }
            _ => {
                let args = self.values(operands)?;
                self.vectors.apply(prim, &args)?
            }
        };
        Ok(self.plain(node, vector))
    }

    /// Extends the lanes in the low or the high half of each `v128`, as `prim` does with its operands.
    fn extend_pairs(&mut self, prim: Prim, operand: NodeId) -> Result<Widened, Obstacle> {
        use Family::*;
        let signed = matches!(prim.family(), ExtendLowS | ExtendHighS | ExtMulLowS | ExtMulHighS);
        let is_high = matches!(prim.family(), ExtendHighS | ExtendHighU | ExtMulHighS | ExtMulHighU);
        let lane_bits = prim.shape().lane_bits();
        let Widened { vector, bits, .. } = self.get(operand);
        let extended = |vector, bits| Widened { vector, bits, is_mask: false, uniform: None };
        if bits < 128 {
            // The low bytes of both have come from one load, and lie side by side.
            if is_high || bits < lane_bits {
                return Err(NO_VECTOR_FORM);
            }
            let (from_bits, ty) = (lane_bits as u8, self.vectors.type_for(bits * 2));
            let extend = Avx::Extend { from_bits, to_bits: from_bits * 2, signed, ty };
            return Ok(extended(self.vectors.avx(extend, &[vector]), bits * 2));
        }
        let mut upper = self.vectors.repeated(128, 0);
        if signed {
            upper = self.vectors.operate(GtS, prim.shape(), &[upper, vector])?;
        }
        let lanes = interleaving(lane_bits as u8 / 8, if is_high { 8 } else { 0 });
        Ok(extended(self.vectors.shuffle(vector, upper, lanes), 128))
    }
}

/// What `a comparison b ? a : b` computes, as an operator on `(b, a)`.
pub fn extremum_chosen_by(comparison: Family) -> Option<Family> {
    use Family::*;
    match comparison {
        LtS | LeS => Some(MinS),
        LtU | LeU => Some(MinU),
        GtS | GeS => Some(MaxS),
        GtU | GeU => Some(MaxU),
        FLt => Some(PMin),
        FGt => Some(PMax),
        _ => None,
    }
}
