//! What is replayed, and what is left out.

use crate::settings::Settings;
use crate::testing::wast::{self, Route, Setback, Threading};

/// Checks that a script passes in this process, and that a replay skips just the lines that end in a comment,
/// for the reason in the comment.
#[track_caller]
fn check(script: &str) {
    let tally = wast::verify_in_both_worlds(script, &Settings::default()).unwrap();
    let lines: Vec<_> = script.lines().collect();
    wast::run(script, &Settings::default(), Route::Replay(Threading::AsNeeded), |line, setback| {
        let (_, reason) = lines[line - 1].split_once(";; ").expect("only lines with a comment are skipped");
        assert!(matches!(setback, Setback::Skipped(text) if text.contains(reason)), "line {line}: {setback}");
        Ok(())
    })
    .unwrap();
    assert_eq!(tally.skipped as usize, script.matches(";; ").count());
}

const COUNTER: &str = r#"(module $counter
  (global $count (export "count") (mut i32) (i32.const 0)) (memory 1)
  (func $next (export "next") (result i32)
    (global.set $count (i32.add (global.get $count) (i32.const 1))) (global.get $count))
  (func (export "divide") (param i32) (result i32) (i32.div_u (global.get $count) (local.get 0)))
  (func (export "store") (param i32) (i32.store (local.get 0) (i32.const 7)))
  (func (export "load") (param i32) (result i32) (i32.load (local.get 0)))
  (func (export "next, trap") (drop (call $next)) (unreachable))
  (func (export "save") (i32.store (i32.const 0) (global.get $count)))
  (func (export "next, keep") (param externref) (drop (call $next)))
  (func (export "one") (result i32) (i32.const 1)))
"#;

#[test]
fn state_carries_over_from_batch_to_batch_and_past_traps() {
    let mut script = String::from(COUNTER);
    for count in 1..=200 {
        script += &format!("(assert_return (invoke \"next\") (i32.const {count}))\n");
        script += &format!("(assert_return (get \"count\") (i32.const {count}))\n");
        if count % 50 == 0 {
            script += "(assert_trap (invoke \"divide\" (i32.const 0)) \"integer divide by zero\")\n";
            script += "(assert_trap (invoke \"store\" (i32.const 65533)) \"out of bounds\")\n";
            script += "(assert_return (invoke \"load\" (i32.const 65532)) (i32.const 0))\n";
        }
    }
    check(&script);
}

#[test]
fn what_a_trapping_call_may_have_written_is_unknown() {
    check(&format!(
        r#"{COUNTER}
        (assert_trap (invoke "next, trap") "unreachable")
        (assert_return (invoke "load" (i32.const 0)) (i32.const 0))
        (assert_return (get "count") (i32.const 1)) ;; before it trapped
        (invoke "save") ;; before it trapped
        (assert_return (invoke "load" (i32.const 0)) (i32.const 1)) ;; before it trapped
        (assert_return (invoke "one") (i32.const 1))"#
    ));
}

#[test]
fn the_last_write_of_a_recursive_function_may_come_before_a_trap() {
    check(
        r#"(module (memory 1)
          (func $fill (export "fill") (param i32)
            (if (local.get 0) (then (call $fill (i32.sub (local.get 0) (i32.const 65536)))))
            (i32.store (local.get 0) (i32.const 7)))
          (func (export "load") (result i32) (i32.load (i32.const 0))))
        (assert_trap (invoke "fill" (i32.const 65536)) "out of bounds")
        (assert_return (invoke "load") (i32.const 7)) ;; before it trapped"#,
    );
}

#[test]
fn what_a_skipped_call_may_have_written_is_unknown() {
    check(&format!(
        r#"{COUNTER}
        (invoke "next, keep" (ref.null extern))
        (assert_return (invoke "next") (i32.const 2))
        (invoke "next, keep" (ref.extern 1)) ;; externref
        (assert_return (invoke "next") (i32.const 4)) ;; externref"#
    ));
}

#[test]
fn imports_are_replaced_where_nothing_is_shared() {
    check(&format!(
        r#"{COUNTER}
        (register "counter")
        (module
          (import "spectest" "print" (func $print)) (import "counter" "one" (func $one (result i32)))
          (import "spectest" "global_i32" (global $at i32)) (import "spectest" "memory" (memory 0))
          (data (global.get $at) "\05")
          (func (export "_start") (result i32 i32 i32)
            (call $print) (call $one) (memory.size) (i32.load (i32.const 666))))
        (assert_return (invoke "_start") (i32.const 1) (i32.const 1) (i32.const 5))
        (module (import "spectest" "memory" (memory 0))) ;; linking
        (assert_return (invoke $counter "next") (i32.const 1))
        (module (import "counter" "next" (func (result i32))) (export "next" (func 0))) ;; linking
        (assert_return (invoke "next") (i32.const 2)) ;; linking
        (assert_return (invoke $counter "next") (i32.const 3)) ;; another module may change"#
    ));
}

#[test]
fn wasi_is_the_real_one() {
    let script = r#"(module
        (import "wasi_snapshot_preview1" "args_sizes_get" (func $sizes (param i32 i32) (result i32)))
        (memory (export "memory") 1)
        (func (export "ask") (drop (call $sizes (i32.const 0) (i32.const 4))))
        (func (export "has a name") (result i32) (i32.ne (i32.load (i32.const 0)) (i32.const 0))))
      (assert_return (invoke "has a name") (i32.const 0))
      (invoke "ask")
      (assert_return (invoke "has a name") (i32.const 1))"#;
    wast::verify(script, &Settings::default(), Route::Replay(Threading::AsNeeded)).unwrap();
}
