//! Constant expressions, and the globals and segments that they fill.

use super::module::{Global, Module};
use super::types::{Field, Habit, Heap, Kind, Null, TypeId, ValueType};
use crate::ir::Type;
use crate::testing::fuzz::case::literal;
use crate::testing::fuzz::script::string_literal;
use crate::testing::fuzz::sexp::spaced;

/// How many items an element segment has, and how many vectors a data segment has room for.
pub const SEGMENT_LEN: u32 = 8;

/// The share of a constant field's values that are not its usual one, in percent.
const EXCEPTIONS: u32 = 4;

/// What a new reference is to.
pub enum Referent {
    Null,
    I31,
    /// Something of the hierarchy of `any`, converted.
    Extern,
    Defined(TypeId),
}

impl Module<'_> {
    /// What to make for a reference to `heap`. At depth 0, it is as little as will do.
    pub fn referent(&mut self, heap: Heap, null: Null, depth: u32) -> Referent {
        let below = self.types.defined_below(heap);
        let takes_i31 = self.types.is_below(Heap::I31, heap);
        if null == Null::Possible && self.random.percent(if depth == 0 { 70 } else { 10 }) {
            Referent::Null
        } else if heap == Heap::Extern {
            Referent::Extern
        } else if takes_i31 && (depth == 0 || below.is_empty() || self.random.percent(15)) {
            Referent::I31
        } else if below.is_empty() {
            Referent::Null
        } else if depth > 0 || self.types[below[0]].kind == Kind::Func {
            Referent::Defined(self.random.pick(&below))
        } else if null == Null::Possible {
            Referent::Null
        } else {
            Referent::Defined(below[0])
        }
    }

    /// A constant expression of type `ty`, with objects up to `depth` levels below it, if they are not required.
    pub fn constant(&mut self, ty: ValueType, depth: u32) -> String {
        let types = self.types;
        let is_usable = |global: &&Global| {
            !global.is_mutable
                && types.fits(global.slot.holds, ty)
                && types.validates(global.slot.declared, ty)
        };
        if self.random.percent(if depth == 0 { 60 } else { 25 })
            && let Some(global) = self.random.any(self.scope.globals.iter().filter(is_usable))
        {
            return format!("(global.get {})", global.name);
        }
        let (heap, null) = match ty {
            ValueType::Number(number) => return self.number(number),
            ValueType::Ref(heap, null) => (heap, null),
        };
        match self.referent(heap, null, depth) {
            Referent::Null => self.null(heap),
            Referent::I31 => format!("(ref.i31 {})", self.number(Type::I32)),
            Referent::Extern => {
                format!("(extern.convert_any {})", self.constant(ValueType::Ref(Heap::Any, null), depth))
            }
            Referent::Defined(id) => self.constant_object(id, depth.saturating_sub(1)),
        }
    }

    fn number(&mut self, ty: Type) -> String {
        let first = literal(self.random.constant(ty));
        if !ty.is_integer() || self.random.percent(95) {
            return first.to_string();
        }
        format!("({ty}.{} {first} {})", self.random.pick(&["add", "sub", "mul"]), self.number(ty))
    }

    pub fn null(&mut self, heap: Heap) -> String {
        let bottom = match self.types.top(heap) {
            Heap::Func => "nofunc",
            Heap::Extern => "noextern",
            Heap::Exn => "noexn",
            _ => "none",
        };
        if self.random.percent(50) { format!("(ref.null {bottom})") } else { format!("(ref.null {heap})") }
    }

    fn constant_object(&mut self, id: TypeId, depth: u32) -> String {
        let definition = &self.types[id];
        let is_default = self.types.has_default(id) && self.random.percent(15);
        match definition.kind {
            Kind::Func => self.function_reference(id),
            Kind::Struct if is_default => format!("(struct.new_default {id})"),
            Kind::Struct => {
                let positions = 0..definition.fields.len();
                let fields =
                    Vec::from_iter(positions.map(|position| self.constant_field(id, position, depth)));
                format!("(struct.new {id} {})", spaced(fields))
            }
            Kind::Array => {
                let added = if self.random.percent(4) { 3000 } else { self.random.within(0..=3) };
                let len = definition.least_len + added;
                if is_default {
                    format!("(array.new_default {id} (i32.const {len}))")
                } else if len > SEGMENT_LEN || depth == 0 {
                    format!("(array.new {id} {} (i32.const {len}))", self.constant_field(id, 0, depth))
                } else {
                    let elements = Vec::from_iter((0..len).map(|_| self.constant_field(id, 0, depth - 1)));
                    format!("(array.new_fixed {id} {len} {})", spaced(elements))
                }
            }
        }
    }

    fn constant_field(&mut self, id: TypeId, position: usize, depth: u32) -> String {
        match self.usual_value(id, position, depth) {
            Some(usual) => usual,
            None => self.constant(self.types[id].fields[position].ty, depth),
        }
    }

    /// The constant that a field gets by [habit](Habit), unless it is to get something else this time.
    pub fn usual_value(&mut self, id: TypeId, position: usize, depth: u32) -> Option<String> {
        let Field { ty, habit, origin, .. } = self.types[id].fields[position];
        if habit == Habit::Varies || self.random.percent(EXCEPTIONS) {
            return None;
        }
        let key = (if habit == Habit::Constant { origin } else { id }, position, ty);
        if let Some(usual) = self.usual_values.get(&key) {
            return Some(usual.clone());
        }
        let mut usual = self.constant(ty, depth);
        // Each evaluation would make another object.
        if usual.contains(".new") {
            usual = format!("(global.get {})", self.define_global(ty.into(), false, &usual));
        }
        self.usual_values.insert(key, usual.clone());
        Some(usual)
    }

    /// The type and the items of an element segment.
    pub fn element_list(&mut self, declared: ValueType, holds: ValueType) -> String {
        let items = Vec::from_iter((0..SEGMENT_LEN).map(|_| format!("(item {})", self.constant(holds, 1))));
        format!("{declared} {}", spaced(items))
    }

    /// The name of a passive segment with references of type `ty`, or with bytes for numbers.
    pub fn passive_segment(&mut self, ty: ValueType) -> String {
        if let Some(name) = self.passive_segments.get(&ty) {
            return name.clone();
        }
        let name = self.name("segment");
        let field = match ty {
            ValueType::Ref(..) => format!("(elem {name} {})", self.element_list(ty, ty)),
            ValueType::Number(_) => {
                format!("(data {name} {})", string_literal(&self.random.bytes(16 * SEGMENT_LEN as usize)))
            }
        };
        self.fields.push(field);
        self.passive_segments.insert(ty, name.clone());
        name
    }
}
