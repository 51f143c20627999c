//! Numbers, most of which tell something about objects. Floats are only moved, so no NaN is ever computed.

use super::Hazard;
use super::body::Body;
use super::types::{Heap, I32, Null, ValueType};
use crate::ir::Type;

impl Body<'_, '_> {
    pub fn computed_number(&mut self, ty: Type, depth: u32) -> String {
        if depth == 0 {
            return self.module.constant(ValueType::Number(ty), 0);
        }
        let i64 = ValueType::Number(Type::I64);
        let below = depth - 1;
        match ty {
            Type::I32 => self.computed_i32(below),
            Type::I64 if self.percent(30) => format!("(global.get {})", self.module.own("sum")),
            Type::I64 => {
                format!("(i64.mul (i64.extend_i32_s {}) {})", self.value(I32, below), self.value(i64, 0))
            }
            Type::F32 => format!("(f32.reinterpret_i32 {})", self.value(I32, below)),
            Type::F64 => format!("(f64.reinterpret_i64 {})", self.value(i64, below)),
            _ => format!(
                "(i64x2.replace_lane 1 (i32x4.splat {}) {})",
                self.value(I32, below),
                self.value(i64, 0)
            ),
        }
    }

    fn computed_i32(&mut self, depth: u32) -> String {
        let null = if self.module.hazard(Hazard::Null) { Null::Possible } else { Null::Avoided };
        match self.random().within(0..=7) {
            0 => self.hidden_number(),
            1 => format!("(array.len {})", self.value(ValueType::Ref(Heap::Array, null), depth)),
            2 => {
                let operand = self.value(ValueType::Ref(Heap::I31, null), depth);
                format!("(i31.get_{} {operand})", self.random().pick(&["s", "u"]))
            }
            3 | 4 => self.test(depth),
            _ => {
                let operator = self.random().pick(&["add", "add", "sub", "xor", "mul", "shr_u"]);
                format!("(i32.{operator} {} {})", self.value(I32, depth), self.value(I32, depth))
            }
        }
    }

    /// An `i32` that the optimizer does not know.
    pub fn hidden_number(&mut self) -> String {
        let shift = self.random().within(8..=32);
        format!("(i32.wrap_i64 (i64.shr_u (global.get {}) (i64.const {shift})))", self.module.own("sum"))
    }

    /// A question about references, whose answer is 0 or 1.
    fn test(&mut self, depth: u32) -> String {
        let ty = self.types.any_reference(self.module.random);
        let ValueType::Ref(heap, _) = ty else { unreachable!("it is a reference") };
        match self.random().within(0..=3) {
            0 | 1 if self.types.is_below(heap, Heap::Eq) => {
                let [first, second] = [(); 2].map(|()| match heap {
                    Heap::Defined(id) => self.object(id, depth),
                    _ => self.value(ty, depth),
                });
                format!("(ref.eq {first} {second})")
            }
            2 | 3 if heap != Heap::Exn => {
                let wider = self.types.widen(self.module.random, ty);
                format!("(ref.test {ty} {})", self.tested_value(wider, depth))
            }
            _ => format!("(ref.is_null {})", self.value(ty, depth)),
        }
    }

    pub fn condition(&mut self) -> String {
        match self.random().within(0..=3) {
            0 => self.test(0),
            1 => format!("(i32.and {} (i32.const 1))", self.value(I32, 0)),
            _ => format!("(i32.and {} (i32.const 1))", self.hidden_number()),
        }
    }

    /// An `i32` that may be anything, and is often not known.
    pub fn any_number(&mut self) -> String {
        if self.percent(50) { self.hidden_number() } else { self.value(I32, 0) }
    }

    /// An `i32` below `bound`, which is a power of two, but for a hazard.
    pub fn index_below(&mut self, bound: u32) -> String {
        if self.module.hazard(Hazard::Index) {
            return self.wild_index();
        }
        if self.percent(50) {
            return format!("(i32.const {})", self.random().within(0..=bound - 1));
        }
        format!("(i32.and {} (i32.const {}))", self.any_number(), bound - 1)
    }

    /// An index or a count that is just out of range, or that overflows when it is scaled or added to.
    pub fn wild_index(&mut self) -> String {
        const WILD: [u32; 10] = [4, 5, 8, 9, 1 << 28, 1 << 29, 1 << 30, 1 << 31, u32::MAX - 1, u32::MAX];
        let wild = format!("(i32.const {})", self.random().pick(&WILD));
        if self.percent(50) {
            wild
        } else {
            format!("(select {wild} (i32.const 0) {})", self.hidden_number())
        }
    }
}
