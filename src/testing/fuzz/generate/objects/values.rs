//! Expressions of any type: where values come from, how objects are made, and all the ways to cast.

use super::Hazard;
use super::body::{Body, Role, Variable};
use super::constants::Referent;
use super::module::{TABLE_LEN, Table};
use super::types::{Field, Heap, I32, Kind, Null, Slot, TypeId, ValueType};
use crate::testing::fuzz::sexp::spaced;

/// The share of reads of variables that may take a private one, in percent.
const LEAKS: u32 = 4;

impl Body<'_, '_> {
    /// An expression that fits `ty`, with operands up to `depth` levels below it, if they are not required.
    pub fn value(&mut self, ty: ValueType, depth: u32) -> String {
        let below = depth.saturating_sub(1);
        loop {
            let code = match self.random().within(0..=if depth == 0 { 8 } else { 31 }) {
                0..=4 => self.read_variable(ty),
                5 | 6 => self.read_global(ty),
                7 => Some(self.module.constant(ty, 0)),
                8..=13 => Some(self.new_value(ty, depth)),
                14..=18 => self.read_some_field(ty, below),
                19..=21 => self.read_some_element(ty, below),
                22 => self.read_table(ty),
                23 | 24 => self.result_of_call(ty, below),
                25 => Some(self.choice(ty, |body| body.value(ty, below))),
                26 => self.held_over_garbage(ty, below),
                27 => self.round_trip(ty, below),
                _ => self.cast_or_else(ty, depth),
            };
            if let Some(code) = code {
                return code;
            }
        }
    }

    pub fn values(&mut self, slots: &[Slot], depth: u32) -> String {
        // A long list would have too much code.
        let depth = if slots.len() > 5 { 0 } else { depth };
        Vec::from_iter(slots.iter().map(|slot| self.value(slot.holds, depth))).join(" ")
    }

    /// The operand of an access, which is not null, but for a hazard.
    pub fn object(&mut self, id: TypeId, depth: u32) -> String {
        let null = if self.module.hazard(Hazard::Null) { Null::Possible } else { Null::Avoided };
        let ty = ValueType::Ref(Heap::Defined(id), null);
        if self.percent(50)
            && let Some(code) = self.read_variable_if(ty, |role| role == Role::Private)
        {
            return code;
        }
        self.value(ty, depth)
    }

    /// `code`, which gives what `slot` holds, as a value of type `wanted`. What it holds fits that.
    pub fn coerce(&mut self, code: String, slot: Slot, wanted: ValueType) -> String {
        let ValueType::Ref(declared, _) = slot.declared else { return code };
        if self.types.validates(slot.declared, wanted) {
            return code;
        }
        let never_null = self.types.fits(slot.holds, ValueType::Ref(declared, Null::Excluded));
        if never_null && self.types.validates(ValueType::Ref(declared, Null::Excluded), wanted) {
            return format!("(ref.as_non_null {code})");
        }
        let is_exact = self.types.validates(slot.holds, wanted) && self.percent(50);
        format!("(ref.cast {} {code})", if is_exact { slot.holds } else { wanted })
    }

    fn read_variable(&mut self, ty: ValueType) -> Option<String> {
        let leaks = self.percent(LEAKS);
        self.read_variable_if(ty, |role| leaks || role != Role::Private)
    }

    pub fn read_variable_if(&mut self, ty: ValueType, suits: impl Fn(Role) -> bool) -> Option<String> {
        let fits = |variable: &&Variable| suits(variable.role) && self.types.fits(variable.slot.holds, ty);
        let Variable { name, slot, .. } = self.module.random.any(self.variables.iter().filter(fits))?;
        Some(self.coerce(format!("(local.get {name})"), *slot, ty))
    }

    fn read_global(&mut self, ty: ValueType) -> Option<String> {
        let fitting =
            self.module.scope.globals.iter().filter(|global| self.types.fits(global.slot.holds, ty));
        let global = self.module.random.any(fitting)?.clone();
        Some(self.coerce(format!("(global.get {})", global.name), global.slot, ty))
    }

    fn read_table(&mut self, ty: ValueType) -> Option<String> {
        let fitting = self.module.scope.tables.iter().filter(|table| self.types.fits(table.slot.holds, ty));
        let Table { name, slot, .. } = self.module.random.any(fitting)?.clone();
        let code = format!("(table.get {name} {})", self.index_below(TABLE_LEN));
        Some(self.coerce(code, slot, ty))
    }

    fn read_some_field(&mut self, ty: ValueType, depth: u32) -> Option<String> {
        let fitting = self.types.fields(Kind::Struct, |field| self.types.fits(field.ty, ty));
        let (id, position) = self.random().any(fitting)?;
        let object = self.object(id, depth);
        let code = self.read_field(id, position, &object);
        Some(self.coerce(code, self.types[id].fields[position].ty.into(), ty))
    }

    pub fn read_field(&mut self, id: TypeId, position: usize, object: &str) -> String {
        let sign = self.sign(&self.types[id].fields[position]);
        format!("(struct.get{sign} {id} {} {object})", self.types.field_name(id, position))
    }

    /// The end of the name of the operator that reads `field`.
    pub fn sign(&mut self, field: &Field) -> &'static str {
        if field.packed_bits.is_some() { self.random().pick(&["_s", "_u"]) } else { "" }
    }

    /// A value that is computed or allocated here.
    pub fn new_value(&mut self, ty: ValueType, depth: u32) -> String {
        let (heap, null) = match ty {
            ValueType::Number(number) => return self.computed_number(number, depth),
            ValueType::Ref(Heap::Exn, _) if depth > 0 => return self.new_exception(),
            ValueType::Ref(heap, null) => (heap, null),
        };
        let below = depth.saturating_sub(1);
        match self.module.referent(heap, null, depth) {
            Referent::Null => self.module.null(heap),
            Referent::I31 => format!("(ref.i31 {})", self.value(I32, below)),
            Referent::Extern => {
                format!("(extern.convert_any {})", self.value(ValueType::Ref(Heap::Any, null), depth))
            }
            Referent::Defined(id) => self.allocate(id, below),
        }
    }

    fn allocate(&mut self, id: TypeId, depth: u32) -> String {
        match self.types[id].kind {
            Kind::Func => self.module.function_reference(id),
            Kind::Array => self.allocate_array(id, depth),
            Kind::Struct if depth > 0 && self.percent(25) => {
                let new = self.allocate_struct(id, 0);
                self.constructed(id, &new, depth)
            }
            Kind::Struct => self.allocate_struct(id, depth),
        }
    }

    fn allocate_struct(&mut self, id: TypeId, depth: u32) -> String {
        if self.types.has_default(id) && self.percent(15) {
            return format!("(struct.new_default {id})");
        }
        let count = self.types[id].fields.len();
        let depth = if count > 5 { 0 } else { depth };
        let values = Vec::from_iter((0..count).map(|position| self.field_value(id, position, depth)));
        format!("(struct.new {id} {})", spaced(values))
    }

    /// What to put in a field, or with position 0 in an array.
    pub fn field_value(&mut self, id: TypeId, position: usize, depth: u32) -> String {
        match self.module.usual_value(id, position, 1) {
            Some(usual) => usual,
            None => self.value(self.types[id].fields[position].ty, depth),
        }
    }

    pub fn choice(&mut self, ty: ValueType, arm: impl Fn(&mut Self) -> String) -> String {
        let (first, second, condition) = (arm(self), arm(self), self.condition());
        if self.percent(50) {
            return format!("(select (result {ty}) {first} {second} {condition})");
        }
        format!("(if (result {ty}) {condition} (then {first}) (else {second}))")
    }

    /// A value that only the operand stack holds while there may be a collection.
    fn held_over_garbage(&mut self, ty: ValueType, depth: u32) -> Option<String> {
        let garbage = self.churn()?;
        Some(format!("(block (result {ty}) {} {garbage})", self.value(ty, depth)))
    }

    /// A value that loses its type, and is cast back.
    fn round_trip(&mut self, ty: ValueType, depth: u32) -> Option<String> {
        let ValueType::Ref(heap, _) = ty else { return None };
        if heap == Heap::Exn {
            return None;
        }
        let wider = self.types.widen(self.module.random, ty);
        let source = if self.module.hazard(Hazard::Type) { wider } else { ty };
        let value = self.value(source, depth);
        if self.types.top(heap) == Heap::Any && self.percent(50) {
            return Some(format!("(ref.cast {ty} (any.convert_extern (extern.convert_any {value})))"));
        }
        Some(format!("(ref.cast {ty} (block (result {wider}) {value}))"))
    }

    /// A value of a wider type if it turns out to fit `ty`, and otherwise another.
    fn cast_or_else(&mut self, ty: ValueType, depth: u32) -> Option<String> {
        let ValueType::Ref(heap, null) = ty else { return None };
        if heap == Heap::Exn {
            return None;
        }
        let nullable = ValueType::Ref(heap, Null::Possible);
        let wider = if self.percent(40) { nullable } else { self.types.widen(self.module.random, ty) };
        let tested = self.tested_value(wider, depth - 1);
        let other = self.value(ty, 0);
        let target = ValueType::Ref(heap, if null == Null::Possible { null } else { Null::Excluded });
        let (done, failed) = (self.name("done"), self.name("failed"));
        let code = match self.random().within(0..=if wider == nullable { 4 } else { 2 }) {
            0 => format!("(drop (br_on_cast {done} {wider} {target} {tested}))"),
            1 => {
                let cast = format!("(br_on_cast_fail {failed} {wider} {target} {tested})");
                format!("(drop (block {failed} (result {wider}) (br {done} {cast})))")
            }
            2 => {
                let (set, get) = self.bind(wider, &tested);
                format!("{set} (if (ref.test {target} {get}) (then (br {done} (ref.cast {target} {get}))))")
            }
            3 => format!("(br_on_non_null {done} {tested})"),
            _ => format!("(block {failed} (br {done} (br_on_null {failed} {tested})))"),
        };
        Some(format!("(block {done} (result {ty}) {code} {other})"))
    }

    /// A value whose type is to be tested. It is best read from the heap, where little is known of it.
    pub fn tested_value(&mut self, ty: ValueType, depth: u32) -> String {
        if let ValueType::Ref(Heap::Any, null) = ty
            && self.percent(25)
        {
            return format!("(any.convert_extern {})", self.value(ValueType::Ref(Heap::Extern, null), depth));
        }
        if self.percent(50)
            && let Some(code) = self.read_some_field(ty, depth)
        {
            return code;
        }
        if self.percent(40) { self.new_value(ty, 1) } else { self.value(ty, depth) }
    }
}
