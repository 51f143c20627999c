//! The functions that walk a graph of objects, and note what they find in the module's sum.

use cranelift_entity::EntityRef;

use super::module::{Module, TABLE_LEN};
use super::types::{Field, Heap, Kind, TypeId, ValueType};
use crate::testing::fuzz::case::Stage;
use crate::testing::fuzz::generate::state;
use crate::testing::fuzz::sexp::spaced;

/// How many objects the last walk visits from each global and each slot of a table.
const FINAL_STEPS: u32 = 60;

/// Each step of a walk through an array skips this part of what is left.
const SKIPPED_PART: u32 = 8;

impl Module<'_> {
    pub fn add_helpers(&mut self) {
        let prefix = self.own("");
        self.fields.push(include_str!("helpers.wat").replace("$own_", &prefix));
        if self.has_list {
            self.fields.push(include_str!("list.wat").replace("$own_", &prefix));
        }
        let walk = self.walk();
        self.fields.extend([walk, self.unpack()]);
    }

    /// Ends `stage` with a call that walks all that the module can reach, and returns the sum.
    pub fn observe_state(&self, stage: &mut Stage) {
        let observe =
            |object: &str| format!("(call {} {object} (i32.const {FINAL_STEPS}))", self.own("observe"));
        let mut code = vec![observe(&format!("(global.get {})", self.own("litter")))];
        for global in &self.scope.globals {
            code.push(self.noting(global.slot.declared, &format!("(global.get {})", global.name), observe));
        }
        for table in &self.scope.tables {
            let element = format!("(table.get {} (local.get $index))", table.name);
            code.push(format!(
                "(local.set $index (i32.const {TABLE_LEN}))
                 (loop $next (local.set $index (i32.sub (local.get $index) (i32.const 1)))
                   {} (br_if $next (local.get $index)))",
                self.noting(table.slot.declared, &element, observe)
            ));
        }
        if self.has_list {
            code.push(format!("(call {})", self.own("list_reverse")));
        }
        let function =
            format!("(result i64) (local $index i32) {} (global.get {})", spaced(code), self.own("sum"));
        state::add(stage, &self.own("objects")[1..], &function);
    }

    /// Code that notes `value`, and hands any object to the code that `follow` writes. It may evaluate `value`
    /// more than once.
    pub fn noting(&self, ty: ValueType, value: &str, follow: impl Fn(&str) -> String) -> String {
        let note = |bits: String| format!("(call {} {bits})", self.own("note"));
        let heap = match ty {
            ValueType::Number(number) => return note(state::mix("(i64.const 1)", number, value)),
            ValueType::Ref(heap, _) => heap,
        };
        match self.types.top(heap) {
            Heap::Extern => follow(&format!("(any.convert_extern {value})")),
            Heap::Exn => follow(&format!("(call {} {value})", self.own("unpack"))),
            Heap::Func => note(format!("(i64.extend_i32_u (ref.is_null {value}))")),
            _ => follow(value),
        }
    }

    /// The function that notes an object and goes on to those that it refers to.
    fn walk(&mut self) -> String {
        let (walk, note, steps) = (self.own("walk"), self.own("note"), self.own("steps"));
        // A field that nothing reads may be removed, and a type that nothing tests for may be merged with another.
        let percent_read = self.random.pick(&[100, 100, 70, 40]);
        let mut cases = vec![];
        for id in self.types.defined_below(Heap::Any) {
            let mut code = vec![format!("(call {note} (i64.const {}))", id.index() + 2)];
            for (position, field) in self.types[id].fields.iter().enumerate() {
                if field.origin == id && self.random.percent(percent_read) {
                    code.push(self.walk_field(id, position, field));
                }
            }
            if code.len() == 1 && percent_read < 100 {
                continue;
            }
            cases.push(format!("(if (ref.test (ref {id}) (local.get $object)) (then {}))", spaced(code)));
        }
        format!(
            "(func {walk} (param $object anyref) (param $depth i32) (local $left i32)
               (call {note} (i64.extend_i32_u (ref.is_null (local.get $object))))
               (if (ref.test (ref i31) (local.get $object))
                 (then (call {note} (i64.extend_i32_u (i31.get_s (ref.cast (ref i31) (local.get $object)))))))
               (if (i32.or (i32.eqz (local.get $depth)) (i32.eqz (global.get {steps}))) (then (return)))
               (global.set {steps} (i32.sub (global.get {steps}) (i32.const 1)))
               (local.set $depth (i32.sub (local.get $depth) (i32.const 1)))
               {})",
            spaced(cases)
        )
    }

    fn walk_field(&self, id: TypeId, position: usize, field: &Field) -> String {
        let follow = |object: &str| format!("(call {} {object} (local.get $depth))", self.own("walk"));
        let object = format!("(ref.cast (ref {id}) (local.get $object))");
        let sign = if field.packed_bits.is_some() { "_u" } else { "" };
        if self.types[id].kind == Kind::Struct {
            let value = format!("(struct.get{sign} {id} {} {object})", self.types.field_name(id, position));
            return self.noting(field.ty, &value, follow);
        }
        // From the last element down, in steps that shrink to 1.
        let element = format!("(array.get{sign} {id} {object} (i32.sub (local.get $left) (i32.const 1)))");
        let step =
            format!("(i32.add (i32.div_u (local.get $left) (i32.const {})) (i32.const 1))", SKIPPED_PART);
        format!(
            "(local.set $left (array.len {object}))
             (loop $next (if (local.get $left)
               (then {} (local.set $left (i32.sub (local.get $left) {step})) (br $next))))",
            self.noting(field.ty, &element, follow)
        )
    }

    /// The function that gives an object of an exception's payload, if there is one.
    fn unpack(&self) -> String {
        let mut cases = vec![];
        for tag in &self.scope.tags {
            let is_object =
                |ty: &ValueType| matches!(ty, ValueType::Ref(heap, _) if self.types.top(*heap) == Heap::Any);
            let Some(position) = tag.payload.iter().rposition(is_object) else { continue };
            let drops = "(drop)".repeat(tag.payload.len() - position - 1);
            cases.push(format!(
                "(block $other
                   (block $caught (result {})
                     (try_table (catch {} $caught) (catch_all $other)
                       (throw_ref (br_on_null $other (local.get $exception))))
                     (unreachable))
                   {drops} (return))",
                spaced(&tag.payload),
                tag.name
            ));
        }
        let header = format!("{} (param $exception exnref) (result anyref)", self.own("unpack"));
        format!("(func {header} {} (ref.null any))", spaced(cases))
    }
}
