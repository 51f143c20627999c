//! The table of primitives: the operators that compute a value from values and have no immediates.
//!
//! `eqz` has no row, because it is decoded as a comparison with zero.

use super::Type;

/// How an operator divides a value into lanes. A scalar has one lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shape {
    I32,
    I64,
    F32,
    F64,
    I8x16,
    I16x8,
    I32x4,
    I64x2,
    F32x4,
    F64x2,
    /// A vector seen as plain bits.
    V128,
}

impl Shape {
    const COUNT: usize = Shape::V128 as usize + 1;

    pub fn ty(self) -> Type {
        match self {
            Shape::I32 => Type::I32,
            Shape::I64 => Type::I64,
            Shape::F32 => Type::F32,
            Shape::F64 => Type::F64,
            _ => Type::V128,
        }
    }

    pub fn lane_bits(self) -> u32 {
        match self {
            Shape::I8x16 => 8,
            Shape::I16x8 => 16,
            Shape::I32 | Shape::F32 | Shape::I32x4 | Shape::F32x4 => 32,
            Shape::I64 | Shape::F64 | Shape::I64x2 | Shape::F64x2 | Shape::V128 => 64,
        }
    }

    pub fn lanes(self) -> u32 {
        self.ty().bits() / self.lane_bits()
    }

    /// The scalar type that carries one lane.
    pub fn lane_type(self) -> Type {
        match self {
            Shape::I32 | Shape::I8x16 | Shape::I16x8 | Shape::I32x4 => Type::I32,
            Shape::I64 | Shape::I64x2 | Shape::V128 => Type::I64,
            Shape::F32 | Shape::F32x4 => Type::F32,
            Shape::F64 | Shape::F64x2 => Type::F64,
        }
    }
}

/// What a primitive does, whatever its shape. Rules match on this, so that each is written once.
#[rustfmt::skip]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    // Integer arithmetic.
    Add, Sub, Mul, DivS, DivU, RemS, RemU, Abs, Neg, MinS, MinU, MaxS, MaxU,
    AddSatS, AddSatU, SubSatS, SubSatU, AvgrU, Q15MulrSatS,
    // Bits.
    And, Or, Xor, Not, AndNot, Bitselect, Shl, ShrS, ShrU, Rotl, Rotr, Clz, Ctz, Popcnt,
    Extend8S, Extend16S, Extend32S,
    // Comparisons. A scalar's result is 0 or 1, and a lane's is 0 or all ones.
    Eq, Ne, LtS, LtU, GtS, GtU, LeS, LeU, GeS, GeU, FEq, FNe, FLt, FGt, FLe, FGe,
    // Floating-point arithmetic.
    FAdd, FSub, FMul, FDiv, FMin, FMax, PMin, PMax, FCopysign,
    FAbs, FNeg, FSqrt, FCeil, FFloor, FTrunc, FNearest,
    // Conversions. Result lanes past the operand's are zero.
    Wrap, ExtendS, ExtendU, TruncS, TruncU, TruncSatS, TruncSatU, ConvertS, ConvertU,
    Demote, Promote, Reinterpret,
    // Operators that move data between lanes.
    Splat, Swizzle, AnyTrue, AllTrue, Bitmask, NarrowS, NarrowU,
    ExtendLowS, ExtendLowU, ExtendHighS, ExtendHighU, ExtMulLowS, ExtMulLowU, ExtMulHighS, ExtMulHighU,
    ExtAddPairwiseS, ExtAddPairwiseU, DotS,
    // Operators that leave the result for some operands to the engine.
    RelaxedSwizzle, RelaxedTruncS, RelaxedTruncU, RelaxedMadd, RelaxedNmadd, RelaxedLaneselect,
    RelaxedMin, RelaxedMax, RelaxedQ15MulrS, RelaxedDot, RelaxedDotAdd,
}

impl Family {
    const COUNT: usize = Family::RelaxedDotAdd as usize + 1;

    /// The family that gives the same bits from swapped operands. Floating-point arithmetic has none,
    /// since the order decides which NaN comes out.
    pub fn swapped(self) -> Option<Family> {
        use Family::*;
        match self {
            Add | Mul | And | Or | Xor | Eq | Ne | FEq | FNe | MinS | MinU | MaxS | MaxU => Some(self),
            AddSatS | AddSatU | AvgrU => Some(self),
            _ => self.partner(&[(LtS, GtS), (LtU, GtU), (LeS, GeS), (LeU, GeU), (FLt, FGt), (FLe, FGe)]),
        }
    }

    /// The comparison that holds exactly when this one does not.
    pub fn negated(self) -> Option<Family> {
        use Family::*;
        self.partner(&[(Eq, Ne), (LtS, GeS), (LtU, GeU), (GtS, LeS), (GtU, LeU), (FEq, FNe)])
    }

    /// The comparison that agrees with this one on what is not negative, and ignores signs.
    pub fn unsigned(self) -> Family {
        use Family::*;
        match self {
            LtS => LtU,
            LeS => LeU,
            GtS => GtU,
            GeS => GeU,
            other => other,
        }
    }

    fn partner(self, pairs: &[(Family, Family)]) -> Option<Family> {
        let &(a, b) = pairs.iter().find(|&&(a, b)| self == a || self == b)?;
        Some(if self == a { b } else { a })
    }

    pub fn is_integer_comparison(self) -> bool {
        use Family::*;
        matches!(self, Eq | Ne | LtS | LtU | GtS | GtU | LeS | LeU | GeS | GeU)
    }

    pub fn is_integer_division(self) -> bool {
        matches!(self, Family::DivS | Family::DivU | Family::RemS | Family::RemU)
    }

    pub fn is_comparison(self) -> bool {
        use Family::*;
        self.is_integer_comparison() || matches!(self, FEq | FNe | FLt | FGt | FLe | FGe)
    }

    pub fn is_relaxed(self) -> bool {
        self as usize >= Family::RelaxedSwizzle as usize
    }

    pub fn may_trap(self) -> bool {
        use Family::*;
        matches!(self, DivS | DivU | RemS | RemU | TruncS | TruncU)
    }
}

struct Row {
    prim: Prim,
    text: &'static str,
    family: Family,
    args: &'static [Shape],
    result: Shape,
}

impl Prim {
    pub fn all() -> impl Iterator<Item = Prim> {
        ROWS.iter().map(|row| row.prim)
    }

    pub fn text(self) -> &'static str {
        ROWS[self as usize].text
    }

    pub fn family(self) -> Family {
        ROWS[self as usize].family
    }

    pub fn args(self) -> &'static [Shape] {
        ROWS[self as usize].args
    }

    /// The shape of the first operand.
    pub fn shape(self) -> Shape {
        self.args()[0]
    }

    pub fn result(self) -> Shape {
        ROWS[self as usize].result
    }

    /// The member of `family` whose first operand has `shape`. Where conversions to several types share
    /// both, it is any of them.
    pub fn find(family: Family, shape: Shape) -> Option<Prim> {
        static INDEX: [[Option<Prim>; Shape::COUNT]; Family::COUNT] = {
            let mut index = [[None; Shape::COUNT]; Family::COUNT];
            let mut i = 0;
            while i < ROWS.len() {
                index[ROWS[i].family as usize][ROWS[i].args[0] as usize] = Some(ROWS[i].prim);
                i += 1;
            }
            index
        };
        INDEX[family as usize][shape as usize]
    }
}

macro_rules! prims {
    ($($name:ident $text:literal $family:ident ($($arg:ident)*) -> $result:ident;)*) => {
        /// A primitive, named as in `wasmparser` and `wasm_encoder`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Prim { $($name),* }

        static ROWS: &[Row] = &[$(Row {
            prim: Prim::$name,
            text: $text,
            family: Family::$family,
            args: &[$(Shape::$arg),*],
            result: Shape::$result,
        }),*];

        impl Prim {
            pub fn decode(operator: &wasmparser::Operator) -> Option<Prim> {
                match operator {
                    $(wasmparser::Operator::$name => Some(Prim::$name),)*
                    _ => None,
                }
            }

            pub fn encode(self) -> wasm_encoder::Instruction<'static> {
                match self {
                    $(Prim::$name => wasm_encoder::Instruction::$name,)*
                }
            }
        }
    };
}

prims! {
    I32Eq "i32.eq" Eq (I32 I32) -> I32;
    I32Ne "i32.ne" Ne (I32 I32) -> I32;
    I32LtS "i32.lt_s" LtS (I32 I32) -> I32;
    I32LtU "i32.lt_u" LtU (I32 I32) -> I32;
    I32GtS "i32.gt_s" GtS (I32 I32) -> I32;
    I32GtU "i32.gt_u" GtU (I32 I32) -> I32;
    I32LeS "i32.le_s" LeS (I32 I32) -> I32;
    I32LeU "i32.le_u" LeU (I32 I32) -> I32;
    I32GeS "i32.ge_s" GeS (I32 I32) -> I32;
    I32GeU "i32.ge_u" GeU (I32 I32) -> I32;
    I64Eq "i64.eq" Eq (I64 I64) -> I32;
    I64Ne "i64.ne" Ne (I64 I64) -> I32;
    I64LtS "i64.lt_s" LtS (I64 I64) -> I32;
    I64LtU "i64.lt_u" LtU (I64 I64) -> I32;
    I64GtS "i64.gt_s" GtS (I64 I64) -> I32;
    I64GtU "i64.gt_u" GtU (I64 I64) -> I32;
    I64LeS "i64.le_s" LeS (I64 I64) -> I32;
    I64LeU "i64.le_u" LeU (I64 I64) -> I32;
    I64GeS "i64.ge_s" GeS (I64 I64) -> I32;
    I64GeU "i64.ge_u" GeU (I64 I64) -> I32;
    F32Eq "f32.eq" FEq (F32 F32) -> I32;
    F32Ne "f32.ne" FNe (F32 F32) -> I32;
    F32Lt "f32.lt" FLt (F32 F32) -> I32;
    F32Gt "f32.gt" FGt (F32 F32) -> I32;
    F32Le "f32.le" FLe (F32 F32) -> I32;
    F32Ge "f32.ge" FGe (F32 F32) -> I32;
    F64Eq "f64.eq" FEq (F64 F64) -> I32;
    F64Ne "f64.ne" FNe (F64 F64) -> I32;
    F64Lt "f64.lt" FLt (F64 F64) -> I32;
    F64Gt "f64.gt" FGt (F64 F64) -> I32;
    F64Le "f64.le" FLe (F64 F64) -> I32;
    F64Ge "f64.ge" FGe (F64 F64) -> I32;
    I32Clz "i32.clz" Clz (I32) -> I32;
    I32Ctz "i32.ctz" Ctz (I32) -> I32;
    I32Popcnt "i32.popcnt" Popcnt (I32) -> I32;
    I32Add "i32.add" Add (I32 I32) -> I32;
    I32Sub "i32.sub" Sub (I32 I32) -> I32;
    I32Mul "i32.mul" Mul (I32 I32) -> I32;
    I32DivS "i32.div_s" DivS (I32 I32) -> I32;
    I32DivU "i32.div_u" DivU (I32 I32) -> I32;
    I32RemS "i32.rem_s" RemS (I32 I32) -> I32;
    I32RemU "i32.rem_u" RemU (I32 I32) -> I32;
    I32And "i32.and" And (I32 I32) -> I32;
    I32Or "i32.or" Or (I32 I32) -> I32;
    I32Xor "i32.xor" Xor (I32 I32) -> I32;
    I32Shl "i32.shl" Shl (I32 I32) -> I32;
    I32ShrS "i32.shr_s" ShrS (I32 I32) -> I32;
    I32ShrU "i32.shr_u" ShrU (I32 I32) -> I32;
    I32Rotl "i32.rotl" Rotl (I32 I32) -> I32;
    I32Rotr "i32.rotr" Rotr (I32 I32) -> I32;
    I64Clz "i64.clz" Clz (I64) -> I64;
    I64Ctz "i64.ctz" Ctz (I64) -> I64;
    I64Popcnt "i64.popcnt" Popcnt (I64) -> I64;
    I64Add "i64.add" Add (I64 I64) -> I64;
    I64Sub "i64.sub" Sub (I64 I64) -> I64;
    I64Mul "i64.mul" Mul (I64 I64) -> I64;
    I64DivS "i64.div_s" DivS (I64 I64) -> I64;
    I64DivU "i64.div_u" DivU (I64 I64) -> I64;
    I64RemS "i64.rem_s" RemS (I64 I64) -> I64;
    I64RemU "i64.rem_u" RemU (I64 I64) -> I64;
    I64And "i64.and" And (I64 I64) -> I64;
    I64Or "i64.or" Or (I64 I64) -> I64;
    I64Xor "i64.xor" Xor (I64 I64) -> I64;
    I64Shl "i64.shl" Shl (I64 I64) -> I64;
    I64ShrS "i64.shr_s" ShrS (I64 I64) -> I64;
    I64ShrU "i64.shr_u" ShrU (I64 I64) -> I64;
    I64Rotl "i64.rotl" Rotl (I64 I64) -> I64;
    I64Rotr "i64.rotr" Rotr (I64 I64) -> I64;
    F32Abs "f32.abs" FAbs (F32) -> F32;
    F32Neg "f32.neg" FNeg (F32) -> F32;
    F32Ceil "f32.ceil" FCeil (F32) -> F32;
    F32Floor "f32.floor" FFloor (F32) -> F32;
    F32Trunc "f32.trunc" FTrunc (F32) -> F32;
    F32Nearest "f32.nearest" FNearest (F32) -> F32;
    F32Sqrt "f32.sqrt" FSqrt (F32) -> F32;
    F32Add "f32.add" FAdd (F32 F32) -> F32;
    F32Sub "f32.sub" FSub (F32 F32) -> F32;
    F32Mul "f32.mul" FMul (F32 F32) -> F32;
    F32Div "f32.div" FDiv (F32 F32) -> F32;
    F32Min "f32.min" FMin (F32 F32) -> F32;
    F32Max "f32.max" FMax (F32 F32) -> F32;
    F32Copysign "f32.copysign" FCopysign (F32 F32) -> F32;
    F64Abs "f64.abs" FAbs (F64) -> F64;
    F64Neg "f64.neg" FNeg (F64) -> F64;
    F64Ceil "f64.ceil" FCeil (F64) -> F64;
    F64Floor "f64.floor" FFloor (F64) -> F64;
    F64Trunc "f64.trunc" FTrunc (F64) -> F64;
    F64Nearest "f64.nearest" FNearest (F64) -> F64;
    F64Sqrt "f64.sqrt" FSqrt (F64) -> F64;
    F64Add "f64.add" FAdd (F64 F64) -> F64;
    F64Sub "f64.sub" FSub (F64 F64) -> F64;
    F64Mul "f64.mul" FMul (F64 F64) -> F64;
    F64Div "f64.div" FDiv (F64 F64) -> F64;
    F64Min "f64.min" FMin (F64 F64) -> F64;
    F64Max "f64.max" FMax (F64 F64) -> F64;
    F64Copysign "f64.copysign" FCopysign (F64 F64) -> F64;
    I32WrapI64 "i32.wrap_i64" Wrap (I64) -> I32;
    I32TruncF32S "i32.trunc_f32_s" TruncS (F32) -> I32;
    I32TruncF32U "i32.trunc_f32_u" TruncU (F32) -> I32;
    I32TruncF64S "i32.trunc_f64_s" TruncS (F64) -> I32;
    I32TruncF64U "i32.trunc_f64_u" TruncU (F64) -> I32;
    I64ExtendI32S "i64.extend_i32_s" ExtendS (I32) -> I64;
    I64ExtendI32U "i64.extend_i32_u" ExtendU (I32) -> I64;
    I64TruncF32S "i64.trunc_f32_s" TruncS (F32) -> I64;
    I64TruncF32U "i64.trunc_f32_u" TruncU (F32) -> I64;
    I64TruncF64S "i64.trunc_f64_s" TruncS (F64) -> I64;
    I64TruncF64U "i64.trunc_f64_u" TruncU (F64) -> I64;
    F32ConvertI32S "f32.convert_i32_s" ConvertS (I32) -> F32;
    F32ConvertI32U "f32.convert_i32_u" ConvertU (I32) -> F32;
    F32ConvertI64S "f32.convert_i64_s" ConvertS (I64) -> F32;
    F32ConvertI64U "f32.convert_i64_u" ConvertU (I64) -> F32;
    F32DemoteF64 "f32.demote_f64" Demote (F64) -> F32;
    F64ConvertI32S "f64.convert_i32_s" ConvertS (I32) -> F64;
    F64ConvertI32U "f64.convert_i32_u" ConvertU (I32) -> F64;
    F64ConvertI64S "f64.convert_i64_s" ConvertS (I64) -> F64;
    F64ConvertI64U "f64.convert_i64_u" ConvertU (I64) -> F64;
    F64PromoteF32 "f64.promote_f32" Promote (F32) -> F64;
    I32ReinterpretF32 "i32.reinterpret_f32" Reinterpret (F32) -> I32;
    I64ReinterpretF64 "i64.reinterpret_f64" Reinterpret (F64) -> I64;
    F32ReinterpretI32 "f32.reinterpret_i32" Reinterpret (I32) -> F32;
    F64ReinterpretI64 "f64.reinterpret_i64" Reinterpret (I64) -> F64;
    I32Extend8S "i32.extend8_s" Extend8S (I32) -> I32;
    I32Extend16S "i32.extend16_s" Extend16S (I32) -> I32;
    I64Extend8S "i64.extend8_s" Extend8S (I64) -> I64;
    I64Extend16S "i64.extend16_s" Extend16S (I64) -> I64;
    I64Extend32S "i64.extend32_s" Extend32S (I64) -> I64;
    I32TruncSatF32S "i32.trunc_sat_f32_s" TruncSatS (F32) -> I32;
    I32TruncSatF32U "i32.trunc_sat_f32_u" TruncSatU (F32) -> I32;
    I32TruncSatF64S "i32.trunc_sat_f64_s" TruncSatS (F64) -> I32;
    I32TruncSatF64U "i32.trunc_sat_f64_u" TruncSatU (F64) -> I32;
    I64TruncSatF32S "i64.trunc_sat_f32_s" TruncSatS (F32) -> I64;
    I64TruncSatF32U "i64.trunc_sat_f32_u" TruncSatU (F32) -> I64;
    I64TruncSatF64S "i64.trunc_sat_f64_s" TruncSatS (F64) -> I64;
    I64TruncSatF64U "i64.trunc_sat_f64_u" TruncSatU (F64) -> I64;
    I8x16Swizzle "i8x16.swizzle" Swizzle (I8x16 I8x16) -> I8x16;
    I8x16Splat "i8x16.splat" Splat (I32) -> I8x16;
    I16x8Splat "i16x8.splat" Splat (I32) -> I16x8;
    I32x4Splat "i32x4.splat" Splat (I32) -> I32x4;
    I64x2Splat "i64x2.splat" Splat (I64) -> I64x2;
    F32x4Splat "f32x4.splat" Splat (F32) -> F32x4;
    F64x2Splat "f64x2.splat" Splat (F64) -> F64x2;
    I8x16Eq "i8x16.eq" Eq (I8x16 I8x16) -> I8x16;
    I8x16Ne "i8x16.ne" Ne (I8x16 I8x16) -> I8x16;
    I8x16LtS "i8x16.lt_s" LtS (I8x16 I8x16) -> I8x16;
    I8x16LtU "i8x16.lt_u" LtU (I8x16 I8x16) -> I8x16;
    I8x16GtS "i8x16.gt_s" GtS (I8x16 I8x16) -> I8x16;
    I8x16GtU "i8x16.gt_u" GtU (I8x16 I8x16) -> I8x16;
    I8x16LeS "i8x16.le_s" LeS (I8x16 I8x16) -> I8x16;
    I8x16LeU "i8x16.le_u" LeU (I8x16 I8x16) -> I8x16;
    I8x16GeS "i8x16.ge_s" GeS (I8x16 I8x16) -> I8x16;
    I8x16GeU "i8x16.ge_u" GeU (I8x16 I8x16) -> I8x16;
    I16x8Eq "i16x8.eq" Eq (I16x8 I16x8) -> I16x8;
    I16x8Ne "i16x8.ne" Ne (I16x8 I16x8) -> I16x8;
    I16x8LtS "i16x8.lt_s" LtS (I16x8 I16x8) -> I16x8;
    I16x8LtU "i16x8.lt_u" LtU (I16x8 I16x8) -> I16x8;
    I16x8GtS "i16x8.gt_s" GtS (I16x8 I16x8) -> I16x8;
    I16x8GtU "i16x8.gt_u" GtU (I16x8 I16x8) -> I16x8;
    I16x8LeS "i16x8.le_s" LeS (I16x8 I16x8) -> I16x8;
    I16x8LeU "i16x8.le_u" LeU (I16x8 I16x8) -> I16x8;
    I16x8GeS "i16x8.ge_s" GeS (I16x8 I16x8) -> I16x8;
    I16x8GeU "i16x8.ge_u" GeU (I16x8 I16x8) -> I16x8;
    I32x4Eq "i32x4.eq" Eq (I32x4 I32x4) -> I32x4;
    I32x4Ne "i32x4.ne" Ne (I32x4 I32x4) -> I32x4;
    I32x4LtS "i32x4.lt_s" LtS (I32x4 I32x4) -> I32x4;
    I32x4LtU "i32x4.lt_u" LtU (I32x4 I32x4) -> I32x4;
    I32x4GtS "i32x4.gt_s" GtS (I32x4 I32x4) -> I32x4;
    I32x4GtU "i32x4.gt_u" GtU (I32x4 I32x4) -> I32x4;
    I32x4LeS "i32x4.le_s" LeS (I32x4 I32x4) -> I32x4;
    I32x4LeU "i32x4.le_u" LeU (I32x4 I32x4) -> I32x4;
    I32x4GeS "i32x4.ge_s" GeS (I32x4 I32x4) -> I32x4;
    I32x4GeU "i32x4.ge_u" GeU (I32x4 I32x4) -> I32x4;
    I64x2Eq "i64x2.eq" Eq (I64x2 I64x2) -> I64x2;
    I64x2Ne "i64x2.ne" Ne (I64x2 I64x2) -> I64x2;
    I64x2LtS "i64x2.lt_s" LtS (I64x2 I64x2) -> I64x2;
    I64x2GtS "i64x2.gt_s" GtS (I64x2 I64x2) -> I64x2;
    I64x2LeS "i64x2.le_s" LeS (I64x2 I64x2) -> I64x2;
    I64x2GeS "i64x2.ge_s" GeS (I64x2 I64x2) -> I64x2;
    F32x4Eq "f32x4.eq" FEq (F32x4 F32x4) -> I32x4;
    F32x4Ne "f32x4.ne" FNe (F32x4 F32x4) -> I32x4;
    F32x4Lt "f32x4.lt" FLt (F32x4 F32x4) -> I32x4;
    F32x4Gt "f32x4.gt" FGt (F32x4 F32x4) -> I32x4;
    F32x4Le "f32x4.le" FLe (F32x4 F32x4) -> I32x4;
    F32x4Ge "f32x4.ge" FGe (F32x4 F32x4) -> I32x4;
    F64x2Eq "f64x2.eq" FEq (F64x2 F64x2) -> I64x2;
    F64x2Ne "f64x2.ne" FNe (F64x2 F64x2) -> I64x2;
    F64x2Lt "f64x2.lt" FLt (F64x2 F64x2) -> I64x2;
    F64x2Gt "f64x2.gt" FGt (F64x2 F64x2) -> I64x2;
    F64x2Le "f64x2.le" FLe (F64x2 F64x2) -> I64x2;
    F64x2Ge "f64x2.ge" FGe (F64x2 F64x2) -> I64x2;
    V128Not "v128.not" Not (V128) -> V128;
    V128And "v128.and" And (V128 V128) -> V128;
    V128AndNot "v128.andnot" AndNot (V128 V128) -> V128;
    V128Or "v128.or" Or (V128 V128) -> V128;
    V128Xor "v128.xor" Xor (V128 V128) -> V128;
    V128Bitselect "v128.bitselect" Bitselect (V128 V128 V128) -> V128;
    V128AnyTrue "v128.any_true" AnyTrue (V128) -> I32;
    I8x16Abs "i8x16.abs" Abs (I8x16) -> I8x16;
    I8x16Neg "i8x16.neg" Neg (I8x16) -> I8x16;
    I8x16Popcnt "i8x16.popcnt" Popcnt (I8x16) -> I8x16;
    I8x16AllTrue "i8x16.all_true" AllTrue (I8x16) -> I32;
    I8x16Bitmask "i8x16.bitmask" Bitmask (I8x16) -> I32;
    I8x16NarrowI16x8S "i8x16.narrow_i16x8_s" NarrowS (I16x8 I16x8) -> I8x16;
    I8x16NarrowI16x8U "i8x16.narrow_i16x8_u" NarrowU (I16x8 I16x8) -> I8x16;
    I8x16Shl "i8x16.shl" Shl (I8x16 I32) -> I8x16;
    I8x16ShrS "i8x16.shr_s" ShrS (I8x16 I32) -> I8x16;
    I8x16ShrU "i8x16.shr_u" ShrU (I8x16 I32) -> I8x16;
    I8x16Add "i8x16.add" Add (I8x16 I8x16) -> I8x16;
    I8x16AddSatS "i8x16.add_sat_s" AddSatS (I8x16 I8x16) -> I8x16;
    I8x16AddSatU "i8x16.add_sat_u" AddSatU (I8x16 I8x16) -> I8x16;
    I8x16Sub "i8x16.sub" Sub (I8x16 I8x16) -> I8x16;
    I8x16SubSatS "i8x16.sub_sat_s" SubSatS (I8x16 I8x16) -> I8x16;
    I8x16SubSatU "i8x16.sub_sat_u" SubSatU (I8x16 I8x16) -> I8x16;
    I8x16MinS "i8x16.min_s" MinS (I8x16 I8x16) -> I8x16;
    I8x16MinU "i8x16.min_u" MinU (I8x16 I8x16) -> I8x16;
    I8x16MaxS "i8x16.max_s" MaxS (I8x16 I8x16) -> I8x16;
    I8x16MaxU "i8x16.max_u" MaxU (I8x16 I8x16) -> I8x16;
    I8x16AvgrU "i8x16.avgr_u" AvgrU (I8x16 I8x16) -> I8x16;
    I16x8ExtAddPairwiseI8x16S "i16x8.extadd_pairwise_i8x16_s" ExtAddPairwiseS (I8x16) -> I16x8;
    I16x8ExtAddPairwiseI8x16U "i16x8.extadd_pairwise_i8x16_u" ExtAddPairwiseU (I8x16) -> I16x8;
    I16x8Abs "i16x8.abs" Abs (I16x8) -> I16x8;
    I16x8Neg "i16x8.neg" Neg (I16x8) -> I16x8;
    I16x8Q15MulrSatS "i16x8.q15mulr_sat_s" Q15MulrSatS (I16x8 I16x8) -> I16x8;
    I16x8AllTrue "i16x8.all_true" AllTrue (I16x8) -> I32;
    I16x8Bitmask "i16x8.bitmask" Bitmask (I16x8) -> I32;
    I16x8NarrowI32x4S "i16x8.narrow_i32x4_s" NarrowS (I32x4 I32x4) -> I16x8;
    I16x8NarrowI32x4U "i16x8.narrow_i32x4_u" NarrowU (I32x4 I32x4) -> I16x8;
    I16x8ExtendLowI8x16S "i16x8.extend_low_i8x16_s" ExtendLowS (I8x16) -> I16x8;
    I16x8ExtendHighI8x16S "i16x8.extend_high_i8x16_s" ExtendHighS (I8x16) -> I16x8;
    I16x8ExtendLowI8x16U "i16x8.extend_low_i8x16_u" ExtendLowU (I8x16) -> I16x8;
    I16x8ExtendHighI8x16U "i16x8.extend_high_i8x16_u" ExtendHighU (I8x16) -> I16x8;
    I16x8Shl "i16x8.shl" Shl (I16x8 I32) -> I16x8;
    I16x8ShrS "i16x8.shr_s" ShrS (I16x8 I32) -> I16x8;
    I16x8ShrU "i16x8.shr_u" ShrU (I16x8 I32) -> I16x8;
    I16x8Add "i16x8.add" Add (I16x8 I16x8) -> I16x8;
    I16x8AddSatS "i16x8.add_sat_s" AddSatS (I16x8 I16x8) -> I16x8;
    I16x8AddSatU "i16x8.add_sat_u" AddSatU (I16x8 I16x8) -> I16x8;
    I16x8Sub "i16x8.sub" Sub (I16x8 I16x8) -> I16x8;
    I16x8SubSatS "i16x8.sub_sat_s" SubSatS (I16x8 I16x8) -> I16x8;
    I16x8SubSatU "i16x8.sub_sat_u" SubSatU (I16x8 I16x8) -> I16x8;
    I16x8Mul "i16x8.mul" Mul (I16x8 I16x8) -> I16x8;
    I16x8MinS "i16x8.min_s" MinS (I16x8 I16x8) -> I16x8;
    I16x8MinU "i16x8.min_u" MinU (I16x8 I16x8) -> I16x8;
    I16x8MaxS "i16x8.max_s" MaxS (I16x8 I16x8) -> I16x8;
    I16x8MaxU "i16x8.max_u" MaxU (I16x8 I16x8) -> I16x8;
    I16x8AvgrU "i16x8.avgr_u" AvgrU (I16x8 I16x8) -> I16x8;
    I16x8ExtMulLowI8x16S "i16x8.extmul_low_i8x16_s" ExtMulLowS (I8x16 I8x16) -> I16x8;
    I16x8ExtMulHighI8x16S "i16x8.extmul_high_i8x16_s" ExtMulHighS (I8x16 I8x16) -> I16x8;
    I16x8ExtMulLowI8x16U "i16x8.extmul_low_i8x16_u" ExtMulLowU (I8x16 I8x16) -> I16x8;
    I16x8ExtMulHighI8x16U "i16x8.extmul_high_i8x16_u" ExtMulHighU (I8x16 I8x16) -> I16x8;
    I32x4ExtAddPairwiseI16x8S "i32x4.extadd_pairwise_i16x8_s" ExtAddPairwiseS (I16x8) -> I32x4;
    I32x4ExtAddPairwiseI16x8U "i32x4.extadd_pairwise_i16x8_u" ExtAddPairwiseU (I16x8) -> I32x4;
    I32x4Abs "i32x4.abs" Abs (I32x4) -> I32x4;
    I32x4Neg "i32x4.neg" Neg (I32x4) -> I32x4;
    I32x4AllTrue "i32x4.all_true" AllTrue (I32x4) -> I32;
    I32x4Bitmask "i32x4.bitmask" Bitmask (I32x4) -> I32;
    I32x4ExtendLowI16x8S "i32x4.extend_low_i16x8_s" ExtendLowS (I16x8) -> I32x4;
    I32x4ExtendHighI16x8S "i32x4.extend_high_i16x8_s" ExtendHighS (I16x8) -> I32x4;
    I32x4ExtendLowI16x8U "i32x4.extend_low_i16x8_u" ExtendLowU (I16x8) -> I32x4;
    I32x4ExtendHighI16x8U "i32x4.extend_high_i16x8_u" ExtendHighU (I16x8) -> I32x4;
    I32x4Shl "i32x4.shl" Shl (I32x4 I32) -> I32x4;
    I32x4ShrS "i32x4.shr_s" ShrS (I32x4 I32) -> I32x4;
    I32x4ShrU "i32x4.shr_u" ShrU (I32x4 I32) -> I32x4;
    I32x4Add "i32x4.add" Add (I32x4 I32x4) -> I32x4;
    I32x4Sub "i32x4.sub" Sub (I32x4 I32x4) -> I32x4;
    I32x4Mul "i32x4.mul" Mul (I32x4 I32x4) -> I32x4;
    I32x4MinS "i32x4.min_s" MinS (I32x4 I32x4) -> I32x4;
    I32x4MinU "i32x4.min_u" MinU (I32x4 I32x4) -> I32x4;
    I32x4MaxS "i32x4.max_s" MaxS (I32x4 I32x4) -> I32x4;
    I32x4MaxU "i32x4.max_u" MaxU (I32x4 I32x4) -> I32x4;
    I32x4DotI16x8S "i32x4.dot_i16x8_s" DotS (I16x8 I16x8) -> I32x4;
    I32x4ExtMulLowI16x8S "i32x4.extmul_low_i16x8_s" ExtMulLowS (I16x8 I16x8) -> I32x4;
    I32x4ExtMulHighI16x8S "i32x4.extmul_high_i16x8_s" ExtMulHighS (I16x8 I16x8) -> I32x4;
    I32x4ExtMulLowI16x8U "i32x4.extmul_low_i16x8_u" ExtMulLowU (I16x8 I16x8) -> I32x4;
    I32x4ExtMulHighI16x8U "i32x4.extmul_high_i16x8_u" ExtMulHighU (I16x8 I16x8) -> I32x4;
    I64x2Abs "i64x2.abs" Abs (I64x2) -> I64x2;
    I64x2Neg "i64x2.neg" Neg (I64x2) -> I64x2;
    I64x2AllTrue "i64x2.all_true" AllTrue (I64x2) -> I32;
    I64x2Bitmask "i64x2.bitmask" Bitmask (I64x2) -> I32;
    I64x2ExtendLowI32x4S "i64x2.extend_low_i32x4_s" ExtendLowS (I32x4) -> I64x2;
    I64x2ExtendHighI32x4S "i64x2.extend_high_i32x4_s" ExtendHighS (I32x4) -> I64x2;
    I64x2ExtendLowI32x4U "i64x2.extend_low_i32x4_u" ExtendLowU (I32x4) -> I64x2;
    I64x2ExtendHighI32x4U "i64x2.extend_high_i32x4_u" ExtendHighU (I32x4) -> I64x2;
    I64x2Shl "i64x2.shl" Shl (I64x2 I32) -> I64x2;
    I64x2ShrS "i64x2.shr_s" ShrS (I64x2 I32) -> I64x2;
    I64x2ShrU "i64x2.shr_u" ShrU (I64x2 I32) -> I64x2;
    I64x2Add "i64x2.add" Add (I64x2 I64x2) -> I64x2;
    I64x2Sub "i64x2.sub" Sub (I64x2 I64x2) -> I64x2;
    I64x2Mul "i64x2.mul" Mul (I64x2 I64x2) -> I64x2;
    I64x2ExtMulLowI32x4S "i64x2.extmul_low_i32x4_s" ExtMulLowS (I32x4 I32x4) -> I64x2;
    I64x2ExtMulHighI32x4S "i64x2.extmul_high_i32x4_s" ExtMulHighS (I32x4 I32x4) -> I64x2;
    I64x2ExtMulLowI32x4U "i64x2.extmul_low_i32x4_u" ExtMulLowU (I32x4 I32x4) -> I64x2;
    I64x2ExtMulHighI32x4U "i64x2.extmul_high_i32x4_u" ExtMulHighU (I32x4 I32x4) -> I64x2;
    F32x4Ceil "f32x4.ceil" FCeil (F32x4) -> F32x4;
    F32x4Floor "f32x4.floor" FFloor (F32x4) -> F32x4;
    F32x4Trunc "f32x4.trunc" FTrunc (F32x4) -> F32x4;
    F32x4Nearest "f32x4.nearest" FNearest (F32x4) -> F32x4;
    F32x4Abs "f32x4.abs" FAbs (F32x4) -> F32x4;
    F32x4Neg "f32x4.neg" FNeg (F32x4) -> F32x4;
    F32x4Sqrt "f32x4.sqrt" FSqrt (F32x4) -> F32x4;
    F32x4Add "f32x4.add" FAdd (F32x4 F32x4) -> F32x4;
    F32x4Sub "f32x4.sub" FSub (F32x4 F32x4) -> F32x4;
    F32x4Mul "f32x4.mul" FMul (F32x4 F32x4) -> F32x4;
    F32x4Div "f32x4.div" FDiv (F32x4 F32x4) -> F32x4;
    F32x4Min "f32x4.min" FMin (F32x4 F32x4) -> F32x4;
    F32x4Max "f32x4.max" FMax (F32x4 F32x4) -> F32x4;
    F32x4PMin "f32x4.pmin" PMin (F32x4 F32x4) -> F32x4;
    F32x4PMax "f32x4.pmax" PMax (F32x4 F32x4) -> F32x4;
    F64x2Ceil "f64x2.ceil" FCeil (F64x2) -> F64x2;
    F64x2Floor "f64x2.floor" FFloor (F64x2) -> F64x2;
    F64x2Trunc "f64x2.trunc" FTrunc (F64x2) -> F64x2;
    F64x2Nearest "f64x2.nearest" FNearest (F64x2) -> F64x2;
    F64x2Abs "f64x2.abs" FAbs (F64x2) -> F64x2;
    F64x2Neg "f64x2.neg" FNeg (F64x2) -> F64x2;
    F64x2Sqrt "f64x2.sqrt" FSqrt (F64x2) -> F64x2;
    F64x2Add "f64x2.add" FAdd (F64x2 F64x2) -> F64x2;
    F64x2Sub "f64x2.sub" FSub (F64x2 F64x2) -> F64x2;
    F64x2Mul "f64x2.mul" FMul (F64x2 F64x2) -> F64x2;
    F64x2Div "f64x2.div" FDiv (F64x2 F64x2) -> F64x2;
    F64x2Min "f64x2.min" FMin (F64x2 F64x2) -> F64x2;
    F64x2Max "f64x2.max" FMax (F64x2 F64x2) -> F64x2;
    F64x2PMin "f64x2.pmin" PMin (F64x2 F64x2) -> F64x2;
    F64x2PMax "f64x2.pmax" PMax (F64x2 F64x2) -> F64x2;
    I32x4TruncSatF32x4S "i32x4.trunc_sat_f32x4_s" TruncSatS (F32x4) -> I32x4;
    I32x4TruncSatF32x4U "i32x4.trunc_sat_f32x4_u" TruncSatU (F32x4) -> I32x4;
    F32x4ConvertI32x4S "f32x4.convert_i32x4_s" ConvertS (I32x4) -> F32x4;
    F32x4ConvertI32x4U "f32x4.convert_i32x4_u" ConvertU (I32x4) -> F32x4;
    I32x4TruncSatF64x2SZero "i32x4.trunc_sat_f64x2_s_zero" TruncSatS (F64x2) -> I32x4;
    I32x4TruncSatF64x2UZero "i32x4.trunc_sat_f64x2_u_zero" TruncSatU (F64x2) -> I32x4;
    F64x2ConvertLowI32x4S "f64x2.convert_low_i32x4_s" ConvertS (I32x4) -> F64x2;
    F64x2ConvertLowI32x4U "f64x2.convert_low_i32x4_u" ConvertU (I32x4) -> F64x2;
    F32x4DemoteF64x2Zero "f32x4.demote_f64x2_zero" Demote (F64x2) -> F32x4;
    F64x2PromoteLowF32x4 "f64x2.promote_low_f32x4" Promote (F32x4) -> F64x2;
    I8x16RelaxedSwizzle "i8x16.relaxed_swizzle" RelaxedSwizzle (I8x16 I8x16) -> I8x16;
    I32x4RelaxedTruncF32x4S "i32x4.relaxed_trunc_f32x4_s" RelaxedTruncS (F32x4) -> I32x4;
    I32x4RelaxedTruncF32x4U "i32x4.relaxed_trunc_f32x4_u" RelaxedTruncU (F32x4) -> I32x4;
    I32x4RelaxedTruncF64x2SZero "i32x4.relaxed_trunc_f64x2_s_zero" RelaxedTruncS (F64x2) -> I32x4;
    I32x4RelaxedTruncF64x2UZero "i32x4.relaxed_trunc_f64x2_u_zero" RelaxedTruncU (F64x2) -> I32x4;
    F32x4RelaxedMadd "f32x4.relaxed_madd" RelaxedMadd (F32x4 F32x4 F32x4) -> F32x4;
    F32x4RelaxedNmadd "f32x4.relaxed_nmadd" RelaxedNmadd (F32x4 F32x4 F32x4) -> F32x4;
    F64x2RelaxedMadd "f64x2.relaxed_madd" RelaxedMadd (F64x2 F64x2 F64x2) -> F64x2;
    F64x2RelaxedNmadd "f64x2.relaxed_nmadd" RelaxedNmadd (F64x2 F64x2 F64x2) -> F64x2;
    I8x16RelaxedLaneselect "i8x16.relaxed_laneselect" RelaxedLaneselect (I8x16 I8x16 I8x16) -> I8x16;
    I16x8RelaxedLaneselect "i16x8.relaxed_laneselect" RelaxedLaneselect (I16x8 I16x8 I16x8) -> I16x8;
    I32x4RelaxedLaneselect "i32x4.relaxed_laneselect" RelaxedLaneselect (I32x4 I32x4 I32x4) -> I32x4;
    I64x2RelaxedLaneselect "i64x2.relaxed_laneselect" RelaxedLaneselect (I64x2 I64x2 I64x2) -> I64x2;
    F32x4RelaxedMin "f32x4.relaxed_min" RelaxedMin (F32x4 F32x4) -> F32x4;
    F32x4RelaxedMax "f32x4.relaxed_max" RelaxedMax (F32x4 F32x4) -> F32x4;
    F64x2RelaxedMin "f64x2.relaxed_min" RelaxedMin (F64x2 F64x2) -> F64x2;
    F64x2RelaxedMax "f64x2.relaxed_max" RelaxedMax (F64x2 F64x2) -> F64x2;
    I16x8RelaxedQ15mulrS "i16x8.relaxed_q15mulr_s" RelaxedQ15MulrS (I16x8 I16x8) -> I16x8;
    I16x8RelaxedDotI8x16I7x16S "i16x8.relaxed_dot_i8x16_i7x16_s" RelaxedDot (I8x16 I8x16) -> I16x8;
    I32x4RelaxedDotI8x16I7x16AddS "i32x4.relaxed_dot_i8x16_i7x16_add_s"
        RelaxedDotAdd (I8x16 I8x16 I32x4) -> I32x4;
}
