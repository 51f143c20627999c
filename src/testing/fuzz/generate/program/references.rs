//! Typed references, which pass through globals, tables, calls and joins on their way to `call_ref`.
//!
//! Each refers to a member of one group, whose name is also that of its type.

use super::Plan;
use super::body::Body;
use super::calls::Group;

impl Plan {
    /// A global, a 64-bit table and a function for the references of `group`.
    pub fn reference_fields(&self, group: &Group) -> String {
        let (ty, first) = (group.name(), &self.functions[group.members.start].name);
        format!(
            "(global {ty} (mut (ref {ty})) (ref.func ${first}))
             (table {ty} i64 2 (ref {ty}) (ref.func ${first}))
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
            1 => format!("(table.get {ty} {})", self.wide_index()),
            2 | 3 => {
                let member = self.random.any(&self.plan.functions[group.members.clone()]);
                format!("(ref.func ${})", member.expect("a group has members").name)
            }
            4 if self.hazard() => format!("(ref.as_non_null {})", self.nullable(group)),
            4 => format!("(ref.as_non_null {})", self.reference(group, depth - 1)),
            5 => format!("(call {ty} {} {})", self.nullable(group), self.reference(group, depth - 1)),
            6 => {
                let (first, otherwise) = (self.nullable(group), self.reference(group, depth - 1));
                format!("(block (result (ref {ty})) (br_on_non_null 0 {first}) {otherwise})")
            }
            _ => {
                let [yes, no] = [(); 2].map(|()| self.reference(group, depth - 1));
                format!("(if (result (ref {ty})) {} (then {yes}) (else {no}))", self.masked(1))
            }
        }
    }

    /// A reference that is often null.
    pub fn nullable(&mut self, group: &Group) -> String {
        let (ty, other) = (group.name(), self.reference(group, 0));
        format!("(select (result (ref null {ty})) (ref.null {ty}) {other} {})", self.masked(1))
    }

    /// An index into a group's own table.
    pub fn wide_index(&mut self) -> String {
        let excess: i64 = if self.hazard() { self.random.pick(&[1, 1 << 32]) } else { 0 };
        format!("(i64.add (i64.extend_i32_u {}) (i64.const {excess}))", self.masked(1))
    }

    pub fn keep_reference(&mut self, (): ()) -> Option<String> {
        let plan = self.plan;
        let group = self.random.any(&plan.groups).filter(|_| plan.takes_references)?;
        let (name, reference) = (group.name(), self.reference(group, 2));
        Some(match plan.mutates_table && self.random.percent(50) {
            true => format!("(table.set {name} {} {reference})", self.wide_index()),
            false => format!("(global.set {name} {reference})"),
        })
    }
}
