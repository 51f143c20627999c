//! Writing instructions on vectors that all have the same number of lanes.
//!
//! A vector's type follows from the width of its lanes. Eight lanes of 32 bits are a `v256`, eight of 16 a
//! `v128`, and eight of 8 the low half of a `v128`, whose other bytes may hold anything.

use super::Obstacle;
use super::graph::NO_VECTOR_FORM;
use crate::ir::{Avx, Block, Const, Family, Function, Op, Prim, Shape, Type, Value, VectorType};

pub const V128_BYTES: u32 = 16;

pub struct Vectors<'a> {
    pub function: &'a mut Function,
    /// Where instructions go.
    pub block: Block,
    /// Where constants and vectors of scalars go. It runs before `block`, or is the same.
    pub setup: Block,
    pub lanes: u32,
}

/// The shape of a `v128` whose lanes have `bits` bits, and stand for scalars of type `ty`.
pub fn shape_for(ty: Type, bits: u32) -> Shape {
    match (ty, bits) {
        (Type::F32, _) => Shape::F32x4,
        (Type::F64, _) => Shape::F64x2,
        (_, 8) => Shape::I8x16,
        (_, 16) => Shape::I16x8,
        (_, 32) => Shape::I32x4,
        _ => Shape::I64x2,
    }
}

/// The member of `family` for vectors of `shape`.
pub fn member(family: Family, shape: Shape) -> Result<Prim, Obstacle> {
    let is_bitwise = matches!(family, Family::And | Family::Or | Family::Xor | Family::Not | Family::AndNot);
    Prim::find(family, if is_bitwise { Shape::V128 } else { shape }).ok_or(NO_VECTOR_FORM)
}

/// The lanes of a shuffle that takes units of `unit` bytes from two vectors in turn, starting at byte `first`.
pub fn interleaving(unit: u8, first: u8) -> [u8; 16] {
    std::array::from_fn(|byte| {
        let (number, within) = (byte as u8 / unit, byte as u8 % unit);
        number % 2 * 16 + first + number / 2 * unit + within
    })
}

impl Vectors<'_> {
    pub fn type_for(&self, lane_bits: u32) -> VectorType {
        if self.lanes * lane_bits > 128 { VectorType::V256 } else { VectorType::V128 }
    }

    pub fn type_of(&self, vector: Value) -> VectorType {
        if self.function.ty(vector) == Type::V256 { VectorType::V256 } else { VectorType::V128 }
    }

    pub fn avx(&mut self, operator: Avx, args: &[Value]) -> Value {
        self.function.append(self.block, Op::Avx(operator), args, Some(operator.result_type()))
    }

    /// `prim`, on each half if its operands have two.
    pub fn apply(&mut self, prim: Prim, args: &[Value]) -> Result<Value, Obstacle> {
        match self.type_of(args[0]) {
            VectorType::V128 => Ok(self.function.append_prim(self.block, prim, args)),
            VectorType::V256 => Ok(self.avx(Avx::each_half(prim).ok_or(NO_VECTOR_FORM)?, args)),
        }
    }

    pub fn operate(&mut self, family: Family, shape: Shape, args: &[Value]) -> Result<Value, Obstacle> {
        self.apply(member(family, shape)?, args)
    }

    pub fn shift(
        &mut self,
        family: Family,
        shape: Shape,
        vector: Value,
        count: u32,
    ) -> Result<Value, Obstacle> {
        let count = self.function.add_int(Type::I32, count.into());
        self.operate(family, shape, &[vector, count])
    }

    pub fn blend(&mut self, if_set: Value, if_clear: Value, mask: Value) -> Value {
        self.avx(Avx::Blend(self.type_of(mask)), &[if_set, if_clear, mask])
    }

    /// `i8x16.shuffle`, on each half if the operands have two.
    pub fn shuffle(&mut self, a: Value, b: Value, lanes: [u8; 16]) -> Value {
        let lanes = self.function.add_const(Const::new(Type::V128, u128::from_le_bytes(lanes)));
        match self.type_of(a) {
            VectorType::V128 => {
                self.function.append(self.block, Op::Shuffle, &[a, b, lanes], Some(Type::V128))
            }
            VectorType::V256 => self.avx(Avx::ShuffleEachHalf, &[a, b, lanes]),
        }
    }

    /// The vector that has, in each half, the bytes of `vector`'s same half that `picks` names.
    pub fn pick_bytes(&mut self, vector: Value, picks: [u8; 16]) -> Value {
        if picks.into_iter().eq(0..16) {
            return vector;
        }
        let picks = self.function.add_const(Const::new(Type::V128, u128::from_le_bytes(picks)));
        self.avx(Avx::PickBytes(self.type_of(vector)), &[vector, picks])
    }

    pub fn multiply_low_halves(&mut self, a: Value, b: Value, signed: bool) -> Value {
        self.avx(Avx::MultiplyLowHalves { signed, ty: self.type_of(a) }, &[a, b])
    }

    /// Runs `write` with the setup block as the place for instructions.
    pub fn in_setup<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        let block = std::mem::replace(&mut self.block, self.setup);
        let result = write(self);
        self.block = block;
        result
    }

    /// A vector with the low `bits` bits of `number` in each lane.
    pub fn repeated(&mut self, bits: u32, number: i64) -> Value {
        let ty = if bits == 128 { Type::V128 } else { Type::I64 };
        let scalar = self.function.add_const(Const::int(ty, number));
        self.gather(bits, &vec![scalar; self.lanes as usize])
    }

    /// A vector with each of `scalars` in its lane.
    pub fn gather(&mut self, bits: u32, scalars: &[Value]) -> Value {
        self.in_setup(|this| {
            if this.type_for(bits) == VectorType::V128 {
                return this.gather_half(bits, scalars);
            }
            let is_one_variable = this.function.constant(scalars[0]).is_none() && are_all_the_same(scalars);
            if is_one_variable && bits < 128 {
                let splat = splat_for(shape_for(this.function.ty(scalars[0]), bits));
                return this.avx(Avx::EachHalf(splat), &scalars[..1]);
            }
            let (first, second) = scalars.split_at(scalars.len() / 2);
            let low = this.gather_half(bits, first);
            let high = if first == second { low } else { this.gather_half(bits, second) };
            this.avx(Avx::Join, &[low, high])
        })
    }

    /// Starts from the constants or from a splat, and replaces the lanes that are left.
    fn gather_half(&mut self, bits: u32, scalars: &[Value]) -> Value {
        if bits == 128 {
            return scalars[0];
        }
        let shape = shape_for(self.function.ty(scalars[0]), bits);
        let mut constant_lanes = 0;
        let mut has_constant = false;
        for (lane, &scalar) in (0..).zip(scalars) {
            if let Some(constant) = self.function.constant(scalar) {
                constant_lanes |= u128::from(constant.unsigned() & u64::MAX >> (64 - bits)) << (lane * bits);
                has_constant = true;
            }
        }
        let mut vector = if has_constant {
            self.function.add_const(Const::new(Type::V128, constant_lanes))
        } else {
            self.function.append_prim(self.block, splat_for(shape), &scalars[..1])
        };
        for (lane, &scalar) in (0..).zip(scalars) {
            let is_there =
                if has_constant { self.function.constant(scalar).is_some() } else { scalar == scalars[0] };
            if !is_there {
                let replace = Op::ReplaceLane { shape, lane };
                vector = self.function.append(self.block, replace, &[vector, scalar], Some(Type::V128));
            }
        }
        vector
    }

    /// Extends or truncates each integer lane.
    pub fn resize(&mut self, vector: Value, from_bits: u32, to_bits: u32, signed: bool) -> Value {
        if from_bits < to_bits {
            let ty = self.type_for(to_bits);
            self.avx(
                Avx::Extend { from_bits: from_bits as u8, to_bits: to_bits as u8, signed, ty },
                &[vector],
            )
        } else if from_bits > to_bits {
            self.truncate(vector, from_bits / 8, to_bits / 8)
        } else {
            vector
        }
    }

    /// Each half gathers the low bytes of its lanes at its start, and then the two starts are joined.
    fn truncate(&mut self, vector: Value, from_bytes: u32, to_bytes: u32) -> Value {
        let low_bytes = std::array::from_fn(|byte| {
            let (lane, within) = (byte as u32 / to_bytes, byte as u32 % to_bytes);
            ((lane * from_bytes + within) % V128_BYTES) as u8
        });
        let gathered = self.shuffle(vector, vector, low_bytes);
        if self.type_of(vector) == VectorType::V128 {
            return gathered;
        }
        let (low, high) = (self.avx(Avx::LowHalf, &[gathered]), self.avx(Avx::HighHalf, &[gathered]));
        self.shuffle(low, high, interleaving((self.lanes / 2 * to_bytes) as u8, 0))
    }

    /// Combines all the lanes of `vector`, which are scalars of type `ty` or whole `v128`s, by `prim`.
    pub fn fold(&mut self, prim: Prim, mut vector: Value, ty: Type) -> Result<Value, Obstacle> {
        let lane_bytes = ty.bits() / 8;
        let mut bytes = self.lanes * lane_bytes;
        if self.type_of(vector) == VectorType::V256 {
            let halves = [self.avx(Avx::LowHalf, &[vector]), self.avx(Avx::HighHalf, &[vector])];
            vector = self.apply(prim, &halves)?;
            bytes = V128_BYTES;
        }
        while bytes > lane_bytes {
            bytes /= 2;
            let upper = self.shuffle(vector, vector, std::array::from_fn(|byte| byte as u8 ^ bytes as u8));
            vector = self.apply(prim, &[vector, upper])?;
        }
        if ty == Type::V128 {
            return Ok(vector);
        }
        let extract = Op::ExtractLane { shape: shape_for(ty, ty.bits()), lane: 0, signed: false };
        Ok(self.function.append(self.block, extract, &[vector], Some(ty)))
    }
}

pub fn are_all_the_same(values: &[Value]) -> bool {
    values.iter().all(|&value| value == values[0])
}

fn splat_for(shape: Shape) -> Prim {
    match shape {
        Shape::I8x16 => Prim::I8x16Splat,
        Shape::I16x8 => Prim::I16x8Splat,
        Shape::I32x4 => Prim::I32x4Splat,
        Shape::F32x4 => Prim::F32x4Splat,
        Shape::F64x2 => Prim::F64x2Splat,
        _ => Prim::I64x2Splat,
    }
}
