//! Calls, and the table that indirect ones go through.

use std::ops::Range;

use super::body::Body;
use super::{Function, Plan};
use crate::ir::{Signature, Type};
use crate::testing::fuzz::case::literal;
use crate::testing::fuzz::generate::random::Random;
use crate::testing::fuzz::sexp::spaced;

/// The most statements that one call site executes in a call of its own function.
const MAX_CALL_COST: u32 = 1500;

/// The empty slots that follow the groups.
const SPARE_SLOTS: u32 = 2;

/// By how many slots the table can grow.
const SPARE_CAPACITY: u32 = 8;

/// Functions of one type, and a run of the table's slots that only ever holds those.
pub struct Group {
    /// Positions in `Plan::functions`.
    members: Range<usize>,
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
        let first_slot = self.used_slots();
        let slots = random.pick(&[1, 2, 4, 4]);
        if random.percent(25) {
            // The next segment overwrites this one, so its function may have any type.
            let overwritten = &random.any(&self.functions).expect("a group has members").name;
            self.fields.push(format!("(elem (i32.const {}) func ${overwritten})", first_slot + slots - 1));
        }
        let names: Vec<_> = self.functions[members.clone()].iter().map(|f| format!("${}", f.name)).collect();
        let active = spaced(random.picks(&names, slots));
        self.fields.push(format!("(elem (i32.const {first_slot}) func {active})"));
        if self.features.bulk_memory() {
            let passive = spaced(names.iter().cycle().take(names.len().max(slots as usize)));
            let mode = if self.mutates_table { "" } else { "declare" };
            self.fields.push(format!("(elem $group{first_slot} {mode} func {passive})"));
        }
        let Signature { params, results } = &self.functions[members.start].signature;
        let ty = format!("(func (param {}) (result {}))", spaced(params), spaced(results));
        self.fields.push(format!("(type $group{first_slot} {ty})"));
        self.groups.push(Group { members, first_slot, slots });
    }

    /// The table, and the fields that typed references need.
    pub fn table(&self) -> String {
        let len = self.used_slots() + SPARE_SLOTS;
        let mut text = format!("(table {len} {} funcref)", len + SPARE_CAPACITY);
        if self.has_typed_references() {
            for group in &self.groups {
                text += &self.reference_fields(group);
            }
        }
        text
    }

    pub fn members(&self, group: &Group) -> &[Function] {
        &self.functions[group.members.clone()]
    }
}

impl<'a> Body<'a> {
    pub fn call_statement(&mut self) -> Option<String> {
        let (call, callee) = self.call(1, |_| true)?;
        Some(format!("{call} {}", self.consume(&callee.signature.results)))
    }

    pub fn call_expression(&mut self, ty: Type, depth: u32) -> Option<String> {
        Some(self.call(depth, |callee| callee.signature.results == [ty])?.0)
    }

    pub fn tail_call(&mut self) -> Option<String> {
        if !self.may_make_tail_call() {
            return None;
        }
        let results = &self.function.signature.results;
        let (call, _) = self.call(1, |callee| callee.signature.results == *results)?;
        Some(format!("(if {} (then {}))", self.condition(1), in_tail_position(&call)))
    }

    /// A tail call would leave without releasing the frame.
    fn may_make_tail_call(&self) -> bool {
        self.plan.features.tail_call() && !self.has_frame
    }

    /// A direct or indirect call, and a function that has the callee's type.
    fn call(&mut self, depth: u32, suits: impl Fn(&Function) -> bool) -> Option<(String, &'a Function)> {
        let plan = self.plan;
        let trips = self.trips;
        let is_usable = |callee: &Function| suits(callee) && callee.cost * trips <= MAX_CALL_COST;
        let groups = plan.groups.iter().filter(|group| plan.members(group).iter().all(is_usable));
        if let Some(group) = self.random.any(groups)
            && self.random.percent(50)
        {
            self.cost += trips * plan.members(group).iter().map(|member| member.cost).max()?;
            let callee = self.random.any(plan.members(group))?;
            let arguments = self.arguments(callee, depth);
            return Some((self.indirect_call(group, &arguments), callee));
        }
        let callee = self.random.any(plan.functions.iter().filter(|callee| is_usable(callee)))?;
        self.cost += trips * callee.cost;
        Some((format!("(call ${} {})", callee.name, self.arguments(callee, depth)), callee))
    }

    fn indirect_call(&mut self, group: &Group, arguments: &str) -> String {
        let ty = group.name();
        if !self.plan.has_typed_references() || self.random.percent(60) {
            return format!("(call_indirect (type {ty}) {arguments} {})", self.slot(group));
        }
        match self.random.within(0..=3) {
            0 => format!("(call_indirect {ty} (type {ty}) {arguments} {})", self.own_table_index()),
            1 if self.hazard() => format!("(call_ref {ty} {arguments} {})", self.nullable(group)),
            _ => format!("(call_ref {ty} {arguments} {})", self.reference(group, 2)),
        }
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
        for (argument, usual) in arguments.iter_mut().zip(&callee.usual_arguments) {
            if let Some(usual) = usual
                && self.random.percent(85)
            {
                *argument = literal(*usual).to_string();
            }
        }
        arguments.join(" ")
    }

    /// Calls an import, which calls back into the module.
    pub fn call_host(&mut self) -> Option<String> {
        let callback = &self.plan.functions[self.plan.callback?];
        let cost = callback.cost * self.trips;
        if cost > MAX_CALL_COST {
            return None;
        }
        self.cost += cost;
        Some(format!("(call $host (ref.func ${}))", callback.name))
    }

    /// The function calls itself, while the instance's allowance for that lasts.
    pub fn recurse(&mut self) -> Option<String> {
        let function = self.function;
        let call = format!("(call ${} {})", function.name, self.arguments(function, 1));
        let spend = "(global.set $recursions (i32.sub (global.get $recursions) (i32.const 1)))";
        let call = if self.may_make_tail_call() && self.random.percent(25) {
            in_tail_position(&call)
        } else {
            format!("{call} {}", self.consume(&function.signature.results))
        };
        Some(format!("(if (global.get $recursions) (then {spend} {call}))"))
    }

    /// The index of one of the slots of `group`.
    fn slot(&mut self, group: &Group) -> String {
        let mut first = group.first_slot;
        let mut slots = group.slots;
        if self.hazard() {
            first = self.random.pick(&[0, self.plan.used_slots(), u32::MAX]);
            slots = 8;
        }
        if self.random.percent(40) {
            format!("(i32.const {})", first.wrapping_add(self.random.within(0..=slots - 1)))
        } else {
            format!("(i32.add {} (i32.const {first}))", self.masked(slots - 1))
        }
    }

    pub fn mutate_table(&mut self) -> Option<String> {
        let plan = self.plan;
        if !plan.mutates_table {
            return None;
        }
        let group = self.random.any(&plan.groups)?;
        let member = if self.hazard() {
            "(ref.null func)".into()
        } else {
            format!("(ref.func ${})", self.random.any(plan.members(group))?.name)
        };
        let first = group.first_slot;
        let slot = self.slot(group);
        let count = format!("(i32.const {})", self.random.within(0..=group.slots));
        Some(match self.random.within(0..=5) {
            0 => format!("(table.fill (i32.const {first}) {member} {count})"),
            1 => format!("(table.copy {slot} {} (i32.const 1))", self.slot(group)),
            2 if self.hazard() => format!("(elem.drop $group{first})"),
            2 => format!("(table.init $group{first} (i32.const {first}) (i32.const 0) {count})"),
            3 => {
                let other = format!("(table.get {})", self.slot(group));
                let condition = self.expression(Type::I32, 0);
                format!("(table.set {slot} (select (result funcref) {other} {member} {condition}))")
            }
            _ => format!("(table.set {slot} {member})"),
        })
    }
}

fn in_tail_position(call: &str) -> String {
    call.replacen("call", "return_call", 1)
}
