//! Calls, and the table that indirect ones go through.

use std::ops::Range;

use super::body::Body;
use super::expressions::Wanted;
use super::{Function, Plan};
use crate::ir::{Signature, Type};
use crate::testing::fuzz::case::literal;
use crate::testing::fuzz::generate::random::Random;
use crate::testing::fuzz::sexp::spaced;

/// The most statements that one call site executes in a call of its own function.
const MAX_CALL_COST: u32 = 1500;

/// The empty slots that follow the groups.
const SPARE_SLOTS: u32 = 2;

/// Functions of one type, and a run of the table's slots that only ever holds those.
pub struct Group {
    /// Positions in `Plan::functions`.
    pub members: Range<usize>,
    first_slot: u32,
    /// A power of two.
    slots: u32,
}

impl Group {
    pub fn name(&self) -> String {
        format!("$group{}", self.first_slot)
    }
}

impl Plan {
    fn used_slots(&self) -> u32 {
        self.groups.last().map_or(0, |group| group.first_slot + group.slots)
    }

    /// Puts `members` in the table and, if that changes, in a passive segment that can refill their slots.
    pub fn add_group(&mut self, random: &mut Random, members: Range<usize>) {
        let (first_slot, slots) = (self.used_slots(), random.pick(&[1, 2, 4, 4]));
        let names: Vec<_> = self.functions[members.clone()].iter().map(|f| format!("${}", f.name)).collect();
        let active = spaced(Vec::from_iter((0..slots).map(|_| random.pick(&names))));
        let passive = spaced(names.iter().cycle().take(names.len().max(slots as usize)));
        self.fields.push(format!("(elem (i32.const {first_slot}) func {active})"));
        let mode = if self.mutates_table { "" } else { "declare" };
        self.fields.push(format!("(elem $group{first_slot} {mode} func {passive})"));
        let Signature { params, results } = &self.functions[members.start].signature;
        let ty = format!("(func (param {}) (result {}))", spaced(params), spaced(results));
        self.fields.push(format!("(type $group{first_slot} {ty})"));
        self.groups.push(Group { members, first_slot, slots });
    }

    pub fn table(&self) -> String {
        let len = self.used_slots() + SPARE_SLOTS;
        let referenced = self.groups.iter().filter(|_| self.takes_references);
        let others = spaced(referenced.map(|group| self.reference_fields(group)));
        format!("(table {len} {} funcref) {others}", len + 8)
    }
}

impl<'a> Body<'a> {
    pub fn call_statement(&mut self, (): ()) -> Option<String> {
        let (call, callee) = self.call(1, |_| true)?;
        Some(format!("{call} {}", self.consume(&callee.signature.results)))
    }

    pub fn call_expression(&mut self, (ty, depth): Wanted) -> Option<String> {
        Some(self.call(depth, |callee| callee.signature.results == [ty])?.0)
    }

    pub fn tail_call(&mut self, (): ()) -> Option<String> {
        let (results, has_frame) = (&self.function.signature.results, self.has_frame);
        let (call, _) = self.call(1, |callee| callee.signature.results == *results && !has_frame)?;
        Some(format!("(if {} (then {}))", self.condition(1), in_tail_position(&call)))
    }

    /// A direct or indirect call, and a function that has the callee's type.
    fn call(&mut self, depth: u32, suits: impl Fn(&Function) -> bool) -> Option<(String, &'a Function)> {
        let (plan, trips) = (self.plan, self.trips);
        let usable = |callee: &Function| suits(callee) && callee.cost * trips <= MAX_CALL_COST;
        let members = |group: &Group| &plan.functions[group.members.clone()];
        let group = self.random.any(plan.groups.iter().filter(|group| members(group).iter().all(usable)));
        let Some(group) = group.filter(|_| self.random.percent(50)) else {
            let callee = self.random.any(plan.functions.iter().filter(|callee| usable(callee)))?;
            self.cost += trips * callee.cost;
            return Some((format!("(call ${} {})", callee.name, self.arguments(callee, depth)), callee));
        };
        self.cost += trips * members(group).iter().map(|member| member.cost).max()?;
        let callee = self.random.any(members(group))?;
        let (ty, arguments) = (group.name(), self.arguments(callee, depth));
        let call = match self.random.within(if plan.takes_references { 0 } else { 9 }..=9) {
            0 => format!("(call_indirect {ty} (type {ty}) {arguments} {})", self.wide_index()),
            1 if self.hazard() => format!("(call_ref {ty} {arguments} {})", self.nullable(group)),
            1..4 => format!("(call_ref {ty} {arguments} {})", self.reference(group, 2)),
            _ => format!("(call_indirect (type {ty}) {arguments} {})", self.slot(group)),
        };
        Some((call, callee))
    }

    fn arguments(&mut self, callee: &Function, depth: u32) -> String {
        let mut arguments = self.expressions(&callee.signature.params, depth);
        if self.random.percent(25) {
            // Passing on the function's own parameters in another order takes moves which form cycles.
            let mut own = self.variables[..self.function.signature.params.len()].to_vec();
            self.random.shuffle(&mut own);
            for (argument, &ty) in arguments.iter_mut().zip(&callee.signature.params) {
                if let Some(position) = own.iter().position(|param| param.ty == ty) {
                    *argument = format!("(local.get {})", own.swap_remove(position).name);
                }
            }
        }
        for (argument, habit) in arguments.iter_mut().zip(&callee.habits) {
            if let Some(habit) = habit.filter(|_| self.random.percent(85)) {
                *argument = literal(habit).to_string();
            }
        }
        arguments.join(" ")
    }

    /// Calls an import, which calls back into the module.
    pub fn call_host(&mut self, (): ()) -> Option<String> {
        let callback = &self.plan.functions[self.plan.callback?];
        let cost = Some(callback.cost * self.trips).filter(|&cost| cost <= MAX_CALL_COST)?;
        self.cost += cost;
        Some(format!("(call $host (ref.func ${}))", callback.name))
    }

    /// The function calls itself, while the instance's allowance for that lasts.
    pub fn recurse(&mut self, (): ()) -> Option<String> {
        let function = self.function;
        let call = format!("(call ${} {})", function.name, self.arguments(function, 1));
        let spend = "(global.set $recursions (i32.sub (global.get $recursions) (i32.const 1)))";
        let call = match !self.has_frame && self.random.percent(25) {
            true => in_tail_position(&call),
            false => format!("{call} {}", self.consume(&function.signature.results)),
        };
        Some(format!("(if (global.get $recursions) (then {spend} {call}))"))
    }

    /// The index of one of the slots of `group`.
    fn slot(&mut self, group: &Group) -> String {
        let (first, slots) = match self.hazard() {
            true => (self.random.pick(&[0, self.plan.used_slots(), u32::MAX]), 8),
            false => (group.first_slot, group.slots),
        };
        if self.random.percent(40) {
            format!("(i32.const {})", first.wrapping_add(self.random.within(0..=slots - 1)))
        } else {
            format!("(i32.add {} (i32.const {first}))", self.masked(slots - 1))
        }
    }

    pub fn mutate_table(&mut self, (): ()) -> Option<String> {
        let plan = self.plan;
        let group = self.random.any(&plan.groups).filter(|_| plan.mutates_table)?;
        let member = match self.hazard() {
            true => "(ref.null func)".into(),
            false => format!("(ref.func ${})", self.random.any(&plan.functions[group.members.clone()])?.name),
        };
        let (first, slot) = (group.first_slot, self.slot(group));
        let count = format!("(i32.const {})", self.random.within(0..=group.slots));
        Some(match self.random.within(0..=5) {
            0 => format!("(table.fill (i32.const {first}) {member} {count})"),
            1 => format!("(table.copy {slot} {} (i32.const 1))", self.slot(group)),
            2 if self.hazard() => format!("(elem.drop $group{first})"),
            2 => format!("(table.init $group{first} (i32.const {first}) (i32.const 0) {count})"),
            3 => {
                let (other, condition) = (self.slot(group), self.expression(Type::I32, 0));
                format!(
                    "(table.set {slot} (select (result funcref) (table.get {other}) {member} {condition}))"
                )
            }
            _ => format!("(table.set {slot} {member})"),
        })
    }
}

fn in_tail_position(call: &str) -> String {
    call.replacen("call", "return_call", 1)
}
