//! Typed references, which pass through globals, tables, calls and joins on their way to `call_ref`.
//!
//! Each refers to a member of one group, whose name is also that of its type.

use super::Plan;
use super::body::Body;
use super::calls::Group;
use crate::ir::Type;

impl Plan {
    pub fn has_typed_references(&self) -> bool {
        self.takes_references && self.features.function_references()
    }

    /// The type of the indices of each group's own table.
    fn own_table_index(&self) -> Type {
        if self.features.memory64() { Type::I64 } else { Type::I32 }
    }

    /// A global, a table and a function for the references of `group`.
    pub fn reference_fields(&self, group: &Group) -> String {
        let ty = group.name();
        let first = &self.members(group)[0].name;
        let index = self.own_table_index();
        format!(
            "(global {ty} (mut (ref {ty})) (ref.func ${first}))
             (table {ty} {index} 2 (ref {ty}) (ref.func ${first}))
             (func {ty} (param (ref null {ty}) (ref {ty})) (result (ref {ty}))
               (block (return (br_on_null 0 (local.get 0))))
               (local.get 1))"
        )
    }
}

impl Body<'_> {
    /// A reference whose type excludes null.
    pub fn reference(&mut self, group: &Group, depth: u32) -> String {
        let ty = group.name();
        match self.random.within(0..=if depth == 0 { 3 } else { 8 }) {
            0 => format!("(global.get {ty})"),
            1 => format!("(table.get {ty} {})", self.own_table_index()),
            2 | 3 => {
                let member = self.random.any(self.plan.members(group));
                format!("(ref.func ${})", member.expect("a group has members").name)
            }
            4 if self.hazard() => format!("(ref.as_non_null {})", self.nullable(group)),
            4 => format!("(ref.as_non_null {})", self.reference(group, depth - 1)),
            5 => format!("(call {ty} {} {})", self.nullable(group), self.reference(group, depth - 1)),
            6 => {
                let first = self.nullable(group);
                let otherwise = self.reference(group, depth - 1);
                format!("(block (result (ref {ty})) (br_on_non_null 0 {first}) {otherwise})")
            }
            _ => {
                let yes = self.reference(group, depth - 1);
                let no = self.reference(group, depth - 1);
                format!("(if (result (ref {ty})) {} (then {yes}) (else {no}))", self.masked(1))
            }
        }
    }

    /// A reference that is often null.
    pub fn nullable(&mut self, group: &Group) -> String {
        let ty = group.name();
        let other = self.reference(group, 0);
        format!("(select (result (ref null {ty})) (ref.null {ty}) {other} {})", self.masked(1))
    }

    /// An index into a group's own table.
    pub fn own_table_index(&mut self) -> String {
        if self.plan.own_table_index() == Type::I32 {
            let mask = if self.hazard() { 3 } else { 1 };
            return self.masked(mask);
        }
        let excess: i64 = if self.hazard() { self.random.pick(&[1, 1 << 32]) } else { 0 };
        format!("(i64.add (i64.extend_i32_u {}) (i64.const {excess}))", self.masked(1))
    }

    pub fn keep_reference(&mut self) -> Option<String> {
        let plan = self.plan;
        if !plan.has_typed_references() {
            return None;
        }
        let group = self.random.any(&plan.groups)?;
        let name = group.name();
        let reference = self.reference(group, 2);
        if plan.mutates_table && self.random.percent(50) {
            return Some(format!("(table.set {name} {} {reference})", self.own_table_index()));
        }
        Some(format!("(global.set {name} {reference})"))
    }
}
