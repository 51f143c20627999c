//! Every operator on arrays, with operands that are in range by construction, by a guard, or not at all.

use super::body::{Body, Role, Variable};
use super::constants::SEGMENT_LEN;
use super::hierarchy::SAFE_LEN;
use super::types::{Field, Heap, I32, Kind, Null, TypeId, ValueType};
use super::{Hazard, Write};
use crate::testing::fuzz::sexp::spaced;

/// Lengths around the sizes at which a collector may treat an array differently.
const LARGE_LENS: [u32; 7] = [31, 64, 250, 1020, 2050, 8190, 20_000];

/// The most trips of a loop over an array.
const MAX_TRIPS: u32 = 12;

/// An element's index, which may be used where `guard` holds.
struct Index {
    setup: String,
    index: String,
    guard: String,
}

/// Some elements of an array.
struct Span {
    setup: String,
    start: String,
    /// How many there are from `start` on.
    room: String,
}

pub fn nullable(id: TypeId) -> ValueType {
    ValueType::Ref(Heap::Defined(id), Null::Avoided)
}

impl Body<'_, '_> {
    pub fn allocate_array(&mut self, id: TypeId, depth: u32) -> String {
        let least_len = self.types[id].least_len;
        let ty = self.types[id].fields[0].ty;
        match self.random().within(0..=5) {
            0 if self.types.has_default(id) => {
                format!("(array.new_default {id} {})", self.new_len(least_len))
            }
            1 | 2 if depth > 0 || matches!(ty, ValueType::Number(_)) => {
                let len = least_len + self.random().within(0..=2);
                let elements = Vec::from_iter((0..len).map(|_| self.field_value(id, 0, 0)));
                format!("(array.new_fixed {id} {len} {})", spaced(elements))
            }
            3 => {
                let (segment, start) = (self.module.passive_segment(ty), self.index_below(SEGMENT_LEN / 2));
                let len = self.random().within(least_len..=SEGMENT_LEN / 2 + 1);
                format!("(array.new_{} {id} {segment} {start} (i32.const {len}))", segment_kind(ty))
            }
            _ => format!("(array.new {id} {} {})", self.field_value(id, 0, depth), self.new_len(least_len)),
        }
    }

    fn new_len(&mut self, least_len: u32) -> String {
        let large = self.random().pick(&LARGE_LENS);
        if self.percent(15) && self.spend(large / 100).is_some() {
            format!("(i32.const {large})")
        } else if self.percent(50) {
            format!("(i32.const {})", least_len + self.random().within(0..=5))
        } else {
            format!("(i32.add (i32.and {} (i32.const 15)) (i32.const {least_len}))", self.hidden_number())
        }
    }

    /// `array` must be code without effects.
    fn index_in(&mut self, array: &str) -> Index {
        let len = format!("(array.len {array})");
        let value = match self.random().within(0..=7) {
            0 => format!("(i32.sub {len} (i32.const {}))", self.random().within(0..=2)),
            1 => self.wild_index(),
            2..=4 => self.index_below(SAFE_LEN),
            _ => format!("(i32.rem_u {} (i32.add {len} (i32.const 1)))", self.any_number()),
        };
        let (setup, index) = self.bind(I32, &value);
        let guard = if self.module.hazard(Hazard::Index) {
            format!("(i32.{} {index} {len})", self.random().pick(&["le_u", "lt_s", "ne"]))
        } else if self.percent(30) {
            format!("(i32.and (i32.ge_s {index} (i32.const 0)) (i32.lt_s {index} {len}))")
        } else {
            format!("(i32.lt_u {index} {len})")
        };
        Index { setup, index, guard }
    }

    pub fn read_some_element(&mut self, ty: ValueType, depth: u32) -> Option<String> {
        let fitting = self.types.fields(Kind::Array, |field| self.types.fits(field.ty, ty));
        let (id, _) = self.random().any(fitting)?;
        let (object, element) = (self.object(id, depth), self.types[id].fields[0].ty);
        if self.types[id].least_len == SAFE_LEN && self.percent(70) {
            let index = self.index_below(SAFE_LEN);
            let code = self.read_element(id, &object, &index);
            return Some(self.coerce(code, element.into(), ty));
        }
        let (set, array) = self.bind(nullable(id), &object);
        let Index { setup, index, guard } = self.index_in(&array);
        let code = self.read_element(id, &array, &index);
        let (code, other) = (self.coerce(code, element.into(), ty), self.value(ty, 0));
        Some(format!(
            "(block (result {ty}) {set} {setup} (if (result {ty}) {guard} (then {code}) (else {other})))"
        ))
    }

    pub fn read_element(&mut self, id: TypeId, array: &str, index: &str) -> String {
        format!("(array.get{} {id} {array} {index})", self.sign(&self.types[id].fields[0]))
    }

    pub fn change_some_array(&mut self) -> Option<String> {
        let mutable = self.types.fields(Kind::Array, |field| field.is_mutable);
        let (id, _) = self.random().any(mutable)?;
        let object = self.object(id, 1);
        let (set, array) = self.bind(nullable(id), &object);
        let value = self.field_value(id, 0, 1);
        Some(format!("{set} {}", self.change_array(id, &array, &value)))
    }

    /// Changes some elements of `array`, most often to `value`. `array` must be code without effects.
    pub fn change_array(&mut self, id: TypeId, array: &str, value: &str) -> String {
        let write = self.module.random.pick(&self.module.plan.writes);
        if write == Write::Set {
            return self.set_element(id, array, value);
        }
        let Span { setup, start, room } = self.span_in(id, array);
        let code = match write {
            Write::Fill => format!("(array.fill {id} {array} {start} {value} {})", self.count_within(&room)),
            Write::Copy => self.copy(id, &format!("{array} {start}"), &room, array, value),
            _ => self.init(id, &format!("{array} {start}"), &room),
        };
        format!("{setup} {code}")
    }

    /// Whether `array.set` may change an array of this type.
    pub fn may_set(&self, id: TypeId) -> bool {
        self.types[id].fields[0].is_mutable && self.module.plan.writes.contains(&Write::Set)
    }

    fn set_element(&mut self, id: TypeId, array: &str, value: &str) -> String {
        if self.types[id].least_len == SAFE_LEN && self.percent(50) {
            return format!("(array.set {id} {array} {} {value})", self.index_below(SAFE_LEN));
        }
        let Index { setup, index, guard } = self.index_in(array);
        format!("{setup} (if {guard} (then (array.set {id} {array} {index} {value})))")
    }

    /// A copy from a segment to `target`, which is an array and an index.
    fn init(&mut self, id: TypeId, target: &str, room: &str) -> String {
        let ty = self.types[id].fields[0].ty;
        let (segment, from) = (self.module.passive_segment(ty), self.index_below(SEGMENT_LEN / 2));
        let count = self.count_within(&lesser(room, &format!("(i32.const {})", SEGMENT_LEN / 2 + 1)));
        let kind = segment_kind(ty);
        let drop = if self.module.hazard(Hazard::Range) {
            format!("({kind}.drop {segment})")
        } else {
            String::new()
        };
        format!("(array.init_{kind} {id} {segment} {target} {from} {count}) {drop}")
    }

    /// A copy to `target`, which is an array and an index. It is from `array` itself, from a new array of
    /// `value`, or from any that fits.
    fn copy(&mut self, id: TypeId, target: &str, room: &str, array: &str, value: &str) -> String {
        let element = self.types[id].fields[0];
        let is_copyable = |field: &Field| {
            field.packed_bits == element.packed_bits
                && self.types.fits(field.ty, element.ty)
                && self.types.validates(field.ty, element.ty)
        };
        let (other, _) = self.module.random.pick(&self.types.fields(Kind::Array, is_copyable));
        let (source_id, object) = match self.random().within(0..=2) {
            0 => (id, array.into()),
            1 => (id, format!("(array.new {id} {value} {})", self.new_len(SAFE_LEN))),
            _ => (other, self.object(other, 1)),
        };
        let (set, source) = self.bind(nullable(source_id), &object);
        let Span { setup, start, room: source_room } = self.span_in(source_id, &source);
        let count = self.count_within(&lesser(room, &source_room));
        format!("{set} {setup} (array.copy {id} {source_id} {target} {source} {start} {count})")
    }

    fn span_in(&mut self, id: TypeId, array: &str) -> Span {
        if self.module.hazard(Hazard::Range) {
            let start = if self.percent(50) { self.wild_index() } else { "(i32.const 0)".into() };
            return Span {
                setup: String::new(),
                start,
                room: format!("(i32.const {})", self.random().pick(&[0, 9])),
            };
        }
        let least_len = self.types[id].least_len;
        if least_len > 0 && self.percent(40) {
            let start = self.random().within(0..=least_len);
            let room = format!("(i32.const {})", least_len - start);
            return Span { setup: String::new(), start: format!("(i32.const {start})"), room };
        }
        let len = format!("(array.len {array})");
        let number = if self.percent(40) { "(i32.const 0)".into() } else { self.any_number() };
        let (setup, start) = self.bind(I32, &format!("(i32.rem_u {number} (i32.add {len} (i32.const 1)))"));
        Span { setup, room: format!("(i32.sub {len} {start})"), start }
    }

    fn count_within(&mut self, room: &str) -> String {
        if self.module.hazard(Hazard::Range) {
            if self.percent(50) { self.wild_index() } else { format!("(i32.add {room} (i32.const 1))") }
        } else if self.percent(60) {
            room.into()
        } else {
            format!("(i32.rem_u {} (i32.add {room} (i32.const 1)))", self.any_number())
        }
    }

    /// A loop over the first elements of an array, up or down. Nothing need hold the array itself any more.
    pub fn array_loop(&mut self) -> Option<String> {
        if self.trips > 1 {
            return None;
        }
        self.spend(MAX_TRIPS)?;
        let id = self.module.random.any(self.types.of_kind(Kind::Array))?;
        let element = self.types[id].fields[0];
        let object = self.object(id, 1);
        let (set_array, array) = self.bind(nullable(id), &object);
        let mut count = lesser(&format!("(array.len {array})"), &format!("(i32.const {MAX_TRIPS})"));
        if self.module.hazard(Hazard::Index) {
            count = format!("(i32.add {count} (i32.const 1))");
        }
        let (set_count, count) = self.bind(I32, &count);
        let (counter, item) = (self.local(I32), self.local(element.ty));
        let index = format!("(local.get {counter})");

        let outer_variables = self.variables.len();
        self.variables.push(Variable { name: counter.clone(), slot: I32.into(), role: Role::ReadOnly });
        self.variables.push(Variable { name: item.clone(), slot: element.ty.into(), role: Role::Ordinary });
        self.trips = MAX_TRIPS;
        let mut code = vec![format!("(local.set {item} {})", self.read_element(id, &array, &index))];
        if self.percent(60) {
            code.push(self.statements());
        }
        if self.may_set(id) && self.percent(60) {
            code.push(format!("(array.set {id} {array} {index} {})", self.field_value(id, 0, 1)));
        } else {
            code.push(self.observe_variable(&item, element.ty));
        }
        self.trips = 1;
        self.variables.truncate(outer_variables);

        let (next, code) = (self.name("next"), spaced(code));
        let step = |operator| format!("(local.set {counter} (i32.{operator} {index} (i32.const 1)))");
        let (first, guard, trip) = if self.percent(70) {
            ("(i32.const 0)", format!("(i32.lt_u {index} {count})"), format!("{code} {}", step("add")))
        } else {
            (&*count, format!("(i32.gt_s {index} (i32.const 0))"), format!("{} {code}", step("sub")))
        };
        Some(format!(
            "{set_array} {set_count} (local.set {counter} {first})
             (loop {next} (if {guard} (then {trip} (br {next}))))"
        ))
    }
}

fn segment_kind(element: ValueType) -> &'static str {
    if matches!(element, ValueType::Number(_)) { "data" } else { "elem" }
}

/// Each operand is evaluated twice.
fn lesser(first: &str, second: &str) -> String {
    format!("(select {first} {second} (i32.lt_u {first} {second}))")
}
