//! Functions so large that the compiler stops being exhaustive. They must still compute the right results.

use std::process::Command;

use wasmelt::Value::I32;
use wasmelt::{Linker, OptLevel, Optimizer};

/// Enough to use up the budgets of liveness and of register allocation.
const COUNT: u32 = 1200;

/// Checks that the back end has stopped being exhaustive on the module `text`, as its listing tells.
fn check_budgets_run_out(text: &str) {
    let module = tempfile::Builder::new().suffix(".wat").tempfile().unwrap();
    std::fs::write(&module, text).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_wasmelt"));
    let output = command.args(["compile", "--invoke=f", "--emit=mir"]).arg(module.path()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let listing = String::from_utf8(output.stdout).unwrap();
    assert!(listing.contains("liveness ran out of budget"), "liveness was exact");
    assert!(listing.contains("pre-spilled"), "the pressure limit was not reached");
}

/// Checks `body`, compiled and rewritten, against `expected`. It has a parameter, a counter and the locals.
fn check(body: &str, expected: impl Fn(u32) -> u32) {
    let locals: String = (0..COUNT).map(|i| format!("(local $v{i} i32)")).collect();
    let text = format!(
        r#"(memory 1) (func (export "f") (param $x i32) (result i32) (local $round i32) {locals} {body})"#
    );
    check_budgets_run_out(&text);
    let optimized = Optimizer::new().optimize(&text).unwrap();
    assert_eq!(optimized.notes().next(), None);
    for (module, level) in [(text.as_bytes(), OptLevel::O2), (optimized.bytes(), OptLevel::O0)] {
        let mut instance = Linker::new().level(level).instantiate(module).unwrap();
        for x in [1, 0x9e37_79b9, u32::MAX] {
            assert_eq!(instance.call("f", &[I32(x as i32)]).unwrap(), [I32(expected(x) as i32)]);
        }
    }
}

fn each(statement: impl Fn(u32) -> String) -> String {
    (0..COUNT).map(statement).collect()
}

#[test]
fn values_stay_live_across_many_blocks_and_into_a_loop() {
    let define = each(|i| format!("(local.set $v{i} (i32.mul (local.get $x) (i32.const {i})))"));
    let mix = each(|i| {
        format!(
            "(if (i32.and (local.get $x) (i32.const 4))
               (then (i32.store (i32.const 0) (local.get $x))
                     (local.set $x (i32.add (local.get $x) (local.get $v{i})))))
             (local.set $x (i32.rotl (local.get $x) (i32.const 7)))"
        )
    });
    let again = "(br_if 0 (local.tee $round (i32.eqz (local.get $round))))";
    check(&format!("{define} (loop {mix} {again}) (local.get $x)"), |first| {
        let step =
            |x: u32, i| if x & 4 == 0 { x } else { x.wrapping_add(first.wrapping_mul(i)) }.rotate_left(7);
        (0..COUNT).chain(0..COUNT).fold(first, step)
    });
}

#[test]
fn locals_are_carried_around_a_loop_of_many_blocks() {
    let update = each(|i| {
        format!(
            "(if (i32.and (local.get $x) (i32.const 4))
               (then (local.set $v{i} (i32.add (local.get $v{i}) (local.get $x)))))
             (local.set $x (i32.rotl (i32.add (local.get $x) (local.get $v{})) (i32.const 7)))",
            i * 7 % COUNT
        )
    });
    let again = "(br_if 0 (local.tee $round (i32.eqz (local.get $round))))";
    check(&format!("(loop {update} {again}) (local.get $x)"), |first| {
        let mut locals = [0u32; COUNT as usize];
        (0..locals.len()).chain(0..locals.len()).fold(first, |x, i| {
            if x & 4 != 0 {
                locals[i] = locals[i].wrapping_add(x);
            }
            x.wrapping_add(locals[i * 7 % locals.len()]).rotate_left(7)
        })
    });
}

#[test]
fn a_function_with_too_many_phi_operands_is_refused() {
    let count = 2300;
    let sets: String = (1..=count).map(|i| format!("i32.const 1 local.set {i} ")).collect();
    let gets: String = (1..=count).map(|i| format!("local.get {i} drop ")).collect();
    let (locals, ifs, ends) = ("i32 ".repeat(count), "local.get 0 if ".repeat(count), "end ".repeat(count));
    let text = format!("(func $deep (param i32) (local {locals}) {ifs} {sets} {ends} {gets})");
    let message = Optimizer::new().optimize(text).unwrap_err().to_string();
    assert!(message.contains("phi operands") && message.contains("limit of 16 for each byte"), "{message}");
}
