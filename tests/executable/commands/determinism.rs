//! No output depends on the number of threads.

use std::fmt::Write;

use fastrand::Rng;

use crate::scratch::{Outcome, Scratch, WASMELT};

const FUNCTIONS: usize = 400;
const GLOBALS: usize = 12;

/// A command with work for every whole-program pass: calls with constant arguments, calls through a table,
/// loops, loads and stores, and functions that are equal or nearly so.
fn module(seed: u64) -> String {
    let mut rng = Rng::with_seed(seed);
    let mut text = String::from(
        r#"(type $binary (func (param i32 i32) (result i32))) (memory (export "memory") 1)
           (data (i32.const 64) "some bytes\00\00\00\00\00\00\00\00\00\00\00\00 and more")"#,
    );
    text += &"(global (mut i32) (i32.const 1))".repeat(GLOBALS);
    let mut body = String::new();
    for index in 0..FUNCTIONS {
        if index == 0 || rng.u8(..8) > 0 {
            body = (0..rng.usize(1..8)).map(|_| statement(&mut rng, index)).collect();
        }
        let result = format!("(i32.add (local.get 0) (i32.const {}))", rng.u8(..3));
        writeln!(text, "(func $f{index} (type $binary) (local $i i32) {body} {result})").unwrap();
    }
    let slots: String = (0..FUNCTIONS).step_by(5).map(|index| format!(" $f{index}")).collect();
    let call = |index| format!("(global.set 0 (call $f{index} (global.get 0) (i32.const {})))", index % 4);
    let calls: String = (0..FUNCTIONS).step_by(2).map(call).collect();
    format!(r#"{text} (table funcref (elem {slots})) (func (export "_start") {calls})"#)
}

/// A statement for the function at `index`, which calls only earlier ones directly.
fn statement(rng: &mut Rng, index: usize) -> String {
    let (number, global) = (rng.u32(..200), rng.usize(..GLOBALS));
    match rng.u8(..7) {
        0 => format!("(i32.store offset={number} (local.get 1) (local.get 0))"),
        1 => format!("(local.set 0 (i32.xor (local.get 0) (i32.load (i32.const {number}))))"),
        2 => format!("(if (local.get 1) (then (global.set {global} (local.get 0))))"),
        3 => format!("(local.set 0 (call_indirect (type $binary) (local.get 0) (i32.const 1) (global.get {global})))"),
        4 | 5 if index > 0 => {
            let callee = rng.usize(..index);
            format!("(local.set 0 (call $f{callee} (local.get 0) (i32.const {})))", number % 3)
        }
        _ => format!(
            "(loop (local.set 0 (i32.mul (local.get 0) (i32.load (local.get $i))))
               (br_if 0 (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 4))) (i32.const {number}))))"
        ),
    }
}

#[track_caller]
fn is_deterministic(seed: u64, arguments: &[&str]) {
    let scratch = Scratch::new();
    scratch.write("app.wat", module(seed));
    let outputs = ["1", "2", "3", "8"].map(|threads| {
        let mut command = scratch.command(WASMELT);
        command.args(arguments).args(["app.wat", "-o", "out"]).env("RAYON_NUM_THREADS", threads);
        Outcome::of(&mut command).prints("");
        scratch.read("out")
    });
    assert!(outputs[0].len() > 20 * FUNCTIONS, "only {} bytes are left of the module", outputs[0].len());
    assert!(outputs.iter().all(|output| *output == outputs[0]), "the outputs differ");
}

#[test]
fn an_executable_does_not_depend_on_the_number_of_threads() {
    is_deterministic(1, &["compile"]);
    is_deterministic(2, &["compile", "-O0"]);
}

#[test]
fn an_optimized_module_does_not_depend_on_the_number_of_threads() {
    is_deterministic(3, &["opt", "--quiet", "-O2"]);
    is_deterministic(4, &["opt", "--quiet", "-Oz", "--command"]);
}
