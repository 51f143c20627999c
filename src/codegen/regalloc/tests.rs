//! The checker must accept the allocator's work, and reject it once it is damaged.

use std::fmt::Write as _;

use super::*;
use crate::codegen::data::Layout;
use crate::codegen::mir::Role;
use crate::codegen::x64::select::select;
use crate::decode;
use crate::ir::World;
use crate::settings::Settings;

/// A loop that keeps `count` values of `ty` live, rotates them, and makes a call on one of its paths.
fn crowded_loop(ty: &str, count: usize) -> (Mir, Flow) {
    let mut text =
        format!("(module (func (param i32 {}) (result {ty}) (loop", format!("{ty} ").repeat(count));
    for local in 1..=count {
        let (next, other) = (local % count + 1, (local * 7) % count + 1);
        write!(
            text,
            " (local.set {local} ({ty}.div{} (local.get {next}) (local.get {other})))",
            if ty == "i64" { "_u" } else { "" }
        )
        .unwrap();
    }
    text += " (if (local.get 0) (then (local.set 0 (call 1)) (local.get 1) (local.get 2) (local.set 1) (local.set 2)))";
    text += " (br_if 0 (local.get 0))) (local.get 1)) (func (result i32) (i32.const 0)))";

    let bytes = decode::text::to_binary("loop.wat".as_ref(), text.into()).unwrap();
    let program = decode::program(&bytes, World::Open, &Settings::default()).unwrap();
    let (func, body) = program.functions().next().unwrap();
    let flow = Flow::of(body);
    (select(&program.module, &Layout::default(), func, body, &flow.cfg), flow)
}

#[test]
fn allocations_pass_at_every_pressure() {
    for (ty, count) in ["i64", "f64"].into_iter().flat_map(|ty| (2..40).map(move |count| (ty, count))) {
        let (mir, flow) = crowded_loop(ty, count);
        check(&mir, &flow.cfg, &allocate(&mir, &flow)).unwrap();
    }
}

#[test]
fn a_use_of_the_wrong_place_is_caught() {
    let (mir, flow) = crowded_loop("i64", 20);
    let mut allocation = allocate(&mir, &flow);
    let uses =
        (0..mir.operands.len()).filter(|&position| matches!(mir.operands[position].role, Role::Use { .. }));
    for position in uses {
        let right = std::mem::replace(&mut allocation.locations[position], Location::Spill(u32::MAX));
        assert!(check(&mir, &flow.cfg, &allocation).is_err(), "operand {position}");
        allocation.locations[position] = right;
    }
}

#[test]
fn a_lost_reload_is_caught() {
    let (mir, flow) = crowded_loop("f64", 20);
    let mut allocation = allocate(&mir, &flow);
    let mut caught = 0;
    for position in 0..allocation.moves.len() {
        let right = allocation.moves[position];
        if let Move::Copy { class, from: Location::Spill(_), to } = right {
            allocation.moves[position] = Move::Copy { class, from: to, to };
            caught += usize::from(check(&mir, &flow.cfg, &allocation).is_err());
            allocation.moves[position] = right;
        }
    }
    assert!(caught >= 10, "only {caught} lost reloads were caught");
}
