//! Objects that stay in the function that makes them, and those that it completes by stores.

use super::arrays::nullable;
use super::body::{Body, Role, Variable};
use super::hierarchy::SAFE_LEN;
use super::types::{Heap, Kind, Null, TypeId, ValueType};
use crate::testing::fuzz::sexp::spaced;

impl Body<'_, '_> {
    /// A value for a [private](Role::Private) variable.
    pub fn private_value(&mut self, ty: ValueType, depth: u32) -> String {
        if depth > 0 && self.percent(25) {
            return self.choice(ty, |body| body.private_value(ty, depth - 1));
        }
        if self.percent(30)
            && let Some(code) = self.read_variable_if(ty, |role| role == Role::Private)
        {
            return code;
        }
        self.new_value(ty, depth + 1)
    }

    /// A loop whose variables pass a few objects around, so that one of an earlier trip may meet a new one.
    pub fn juggle(&mut self) -> Option<String> {
        let id = self.module.random.any(self.types.defined_below(Heap::Any))?;
        self.spend(12)?;
        let holds = ValueType::Ref(Heap::Defined(id), Null::Excluded);
        let outer_variables = self.variables.len();
        let mut code = vec![];
        for _ in 0..self.random().within(1..=3) {
            let (slot, value) = (self.types.slot(self.module.random, holds), self.private_value(holds, 0));
            let name = self.local(slot.declared);
            code.push(format!("(local.set {name} {value})"));
            self.variables.push(Variable { name, slot, role: Role::Private });
        }
        let variables = self.variables[outer_variables..].to_vec();
        let steps = |body: &mut Self, count: u32| {
            let mut steps = vec![];
            for _ in 0..count {
                let variable = body.random().pick(&variables);
                let step = body.step_with(&variable, id);
                steps.push(if body.percent(25) {
                    format!("(if {} (then {step}))", body.condition())
                } else {
                    step
                });
            }
            spaced(steps).to_string()
        };
        let count = self.random().within(2..=7);
        code.push(self.counted_loop(|body| steps(body, count)).unwrap_or_default());
        code.push(steps(self, 3));
        self.variables.truncate(outer_variables);
        Some(spaced(code).to_string())
    }

    /// Assigns to a private variable of type `id`, or reads or writes a part of its object.
    fn step_with(&mut self, Variable { name, slot, .. }: &Variable, id: TypeId) -> String {
        let definition = &self.types[id];
        let is_array = definition.kind == Kind::Array;
        let is_accessible = if is_array { definition.least_len > 0 } else { !definition.fields.is_empty() };
        if !is_accessible || self.percent(35) {
            return format!("(local.set {name} {})", self.private_value(slot.holds, 1));
        }
        // Few parts are in play, so that reads meet writes.
        let position = self.random().within(0..=definition.fields.len().min(3) as u32 - 1) as usize;
        let field = definition.fields[position];
        let object = self.coerce(format!("(local.get {name})"), *slot, nullable(id));
        let index = if self.percent(80) { self.index_below(2) } else { self.index_below(SAFE_LEN) };
        let may_write = if is_array { self.may_set(id) } else { field.is_mutable };
        if !may_write || self.percent(55) {
            let read = if is_array {
                self.read_element(id, &object, &index)
            } else {
                self.read_field(id, position, &object)
            };
            return self.observe_value(field.ty, &read);
        }
        let value = self.value(field.ty, 1);
        if is_array {
            format!("(array.set {id} {object} {index} {value})")
        } else {
            self.store(id, position, &object, &value)
        }
    }

    /// The struct that `new` makes, after some stores to it. What they store may refer to it, or read it.
    pub fn constructed(&mut self, id: TypeId, new: &str, depth: u32) -> String {
        let ty = ValueType::Ref(Heap::Defined(id), Null::Excluded);
        let name = self.local(ty);
        let object = format!("(local.get {name})");
        let mut code = vec![format!("(local.set {name} {new})")];
        self.variables.push(Variable { name, slot: ty.into(), role: Role::ReadOnly });
        for (position, field) in self.types[id].fields.iter().enumerate().take(5) {
            if field.is_mutable && self.percent(70) {
                let value = self.field_value(id, position, depth);
                code.push(self.store(id, position, &object, &value));
            }
        }
        self.variables.pop();
        format!("(block (result {ty}) {} {object})", spaced(code))
    }
}
