//! The checker must accept the allocator's work, and reject it once it is damaged.
//!
//! Not all damage does harm: another register may hold a copy of the value. So we also run each damaged
//! allocation, forward along paths through its function, and the checker must agree with that run.

use std::collections::HashMap;

use cranelift_entity::EntityRef;

use super::allocation::MoveSite;
use super::{Move, check};
use crate::codegen::function::Allocated;
use crate::codegen::machine::asm::Class;
use crate::codegen::machine::convention::ALLOCATABLE;
use crate::codegen::mir::{Location, Role, SpillSlot, VReg};
use crate::codegen::tests::allocated;
use crate::ir::Block;

/// Enough for a path to go round the loop of `crowded_loop` three times.
const PATH_BLOCKS: usize = 14;

/// A loop that keeps `count` values of `ty` live, rotates them, and makes a call on one of its paths.
fn crowded_loop(ty: &str, count: usize) -> Allocated {
    let divide = if ty == "i64" { "div_u" } else { "div" };
    let mut steps = String::new();
    for local in 1..=count {
        let (next, other) = (local % count + 1, (local * 7) % count + 1);
        steps += &format!("(local.set {local} ({ty}.{divide} (local.get {next}) (local.get {other})))");
    }
    let params = format!("{ty} ").repeat(count);
    allocated(&format!(
        "(func (param i32 {params}) (result {ty})
           (loop {steps}
             (if (local.get 0)
               (then (local.set 0 (call 1)) (local.get 1) (local.get 2) (local.set 1) (local.set 2)))
             (br_if 0 (local.get 0)))
           (local.get 1))
         (func (result i32) (i32.const 0))"
    ))
}

fn is_accepted(function: &Allocated) -> bool {
    check(&function.mir, &function.flow.cfg, &function.allocation).is_ok()
}

/// The state of a run, in which each definition that is executed yields a number of its own.
#[derive(Clone, Default)]
struct Run {
    places: HashMap<Location, u128>,
    values: HashMap<VReg, u128>,
    definitions: u128,
}

impl Run {
    fn value(&self, function: &Allocated, vreg: VReg) -> u128 {
        match function.mir.vregs[vreg].constant {
            Some(index) => function.mir.constants[index as usize],
            None => self.values[&vreg],
        }
    }

    fn set(&mut self, place: Location, contents: Option<u128>) {
        match contents {
            Some(contents) => self.places.insert(place, contents),
            None => self.places.remove(&place),
        };
    }

    fn make_moves(&mut self, function: &Allocated, moves: &[Move]) {
        for &step in moves {
            let [from, to] = step.locations();
            let moved = match from {
                Location::Constant(index) => Some(function.mir.constants[index as usize]),
                _ => self.places.get(&from).copied(),
            };
            if let Move::Swap(..) = step {
                self.set(from, self.places.get(&to).copied());
            }
            self.set(to, moved);
        }
    }

    /// Runs one instruction, and says whether each use found its value.
    fn execute(&mut self, function: &Allocated, inst: usize) -> bool {
        let Allocated { mir, allocation, .. } = function;
        self.make_moves(function, allocation.moves_before(inst));
        let operands = mir.operands(inst).iter().zip(allocation.locations_of(mir, inst));
        let finds = |run: &Run, vreg, place| run.places.get(place) == Some(&run.value(function, vreg));
        if !operands
            .clone()
            .all(|(operand, place)| operand.role.defines() || finds(self, operand.vreg, place))
        {
            return false;
        }
        for reg in mir.insts[inst].clobbers.iter() {
            self.set(Location::Reg(reg), None);
        }
        for (operand, &place) in operands.clone().filter(|(operand, _)| operand.role.defines()) {
            self.definitions += 1;
            let unlike_any_constant = u128::MAX - self.definitions;
            self.values.insert(operand.vreg, unlike_any_constant);
            self.set(place, Some(unlike_any_constant));
        }
        let mut late_uses =
            operands.filter(|(operand, _)| matches!(operand.role, Role::Use { late: true, .. }));
        late_uses.all(|(operand, place)| finds(self, operand.vreg, place))
    }

    /// Whether each use finds its value, on every path of so many `blocks` from `block`.
    fn succeeds(mut self, function: &Allocated, block: Block, blocks: usize) -> bool {
        let Allocated { mir, flow, allocation } = function;
        if blocks == 0 {
            return true;
        }
        if !mir.block(block).all(|inst| self.execute(function, inst)) {
            return false;
        }
        flow.cfg.edges(block).all(|edge| {
            let mut run = self.clone();
            for transfer in mir.transfers(edge) {
                run.values.insert(transfer.param, self.value(function, transfer.arg));
            }
            run.make_moves(function, allocation.moves_on_edge(edge));
            run.succeeds(function, flow.cfg.target(edge), blocks - 1)
        })
    }
}

/// Asserts that the checker and a run agree about `function`, and says whether it is wrong.
fn is_caught(function: &Allocated, damage: &str) -> bool {
    let is_right = Run::default().succeeds(function, Block::ENTRY, PATH_BLOCKS);
    assert_eq!(is_accepted(function), is_right, "{damage}");
    !is_right
}

/// Each move, with where it is in the allocation.
fn moves(function: &Allocated) -> Vec<(MoveSite, usize, Move)> {
    let grouped = &function.allocation.moves;
    let mut all = vec![];
    for site in (0..grouped.key_count()).map(MoveSite::new) {
        all.extend(grouped[site].iter().enumerate().map(|(index, &step)| (site, index, step)));
    }
    all
}

#[test]
fn allocations_pass_at_every_pressure() {
    for ty in ["i64", "f64"] {
        for count in 2..40 {
            assert!(!is_caught(&crowded_loop(ty, count), &format!("none, with {count} of {ty}")));
        }
    }
}

#[test]
fn a_wrong_register_is_caught_exactly_when_it_does_harm() {
    for ty in ["i64", "f64"] {
        let mut function = crowded_loop(ty, 20);
        let (mut planted, mut caught) = (0, 0);
        for index in 0..function.mir.operands.len() {
            let operand = function.mir.operands[index];
            if let Role::FixedUse(_) | Role::FixedDef(_) = operand.role {
                continue;
            }
            let right = function.allocation.locations[index];
            let class = function.mir.vregs[operand.vreg].class();
            for wrong in ALLOCATABLE.in_class(class).iter().map(Location::Reg).filter(|&reg| reg != right) {
                function.allocation.locations[index] = wrong;
                planted += 1;
                caught += usize::from(is_caught(&function, &format!("operand {index} of {ty} in {wrong}")));
            }
            function.allocation.locations[index] = right;
        }
        assert!(caught > planted / 2, "only {caught} of {planted} did harm");
    }
}

#[test]
fn a_lost_move_is_caught_exactly_when_it_does_harm() {
    for ty in ["i64", "f64"] {
        let mut function = crowded_loop(ty, 20);
        let mut lost_reloads = 0;
        for (site, index, step) in moves(&function) {
            let Move::Copy { width, from, to } = step else { continue };
            function.allocation.moves[site][index] = Move::Copy { width, from: to, to };
            if is_caught(&function, &format!("{step:?} of {ty} is lost")) && from.is_spill_slot() {
                lost_reloads += 1;
            }
            function.allocation.moves[site][index] = step;
        }
        assert!(lost_reloads > 0, "no reload of {ty} was needed");
    }
}

/// Moves every slot to `new_offset` of its offset.
fn with_slots_at(mut function: Allocated, new_offset: impl Fn(u32) -> u32) -> Allocated {
    let relocated = |location| match location {
        Location::Spill(slot) => Location::Spill(SpillSlot { offset: new_offset(slot.offset) }),
        _ => location,
    };
    for (site, index, step) in moves(&function) {
        if let Move::Copy { width, from, to } = step {
            function.allocation.moves[site][index] =
                Move::Copy { width, from: relocated(from), to: relocated(to) };
        }
    }
    for location in &mut function.allocation.locations {
        *location = relocated(*location);
    }
    function
}

#[test]
fn slots_that_overlap_or_leave_the_spill_area_are_caught() {
    let complaint = |new_offset: fn(u32) -> u32| {
        let Allocated { mir, flow, allocation } = with_slots_at(crowded_loop("f64", 20), new_offset);
        format!("{:#}", check(&mir, &flow.cfg, &allocation).unwrap_err())
    };
    assert!(complaint(|offset| offset / Class::Xmm.bytes() * Class::Gpr.bytes()).contains("overlaps"));
    assert!(complaint(|offset| offset + Class::Xmm.bytes()).contains("outside the spill area"));
}
