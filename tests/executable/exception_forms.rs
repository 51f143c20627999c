//! Which form of exception handling `wasmelt opt` writes, and how much of it.

use std::os::unix::fs::symlink;

use crate::scratch::{Outcome, Scratch, WASMELT};

const LEVELS: [&str; 4] = ["-O0", "-O1", "-O3", "-Oz"];

/// It prints nothing, and exits with 7 by way of a cleanup that throws again.
const LEGACY: &str = r#"
    (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
    (import "wasi_snapshot_preview1" "sched_yield" (func $yield (result i32)))
    (memory (export "memory") 1)
    (tag $failed (param i32 i32))
    (func (export "_start")
      (try
        (do (try (do (throw $failed (call $yield) (i32.const 7)))
                 (catch_all (drop (call $yield)) (rethrow 0))))
        (catch $failed (call $exit (i32.add)))))
    ;; Without this, the output for size might be no smaller, and so would be the input.
    (func (drop (f64.add (f64.add (f64.const 1) (f64.const 2)) (f64.add (f64.const 3) (f64.const 4)))))"#;

/// The text that `opt` writes for a module with these fields. It must have no note to make.
fn optimized(scratch: &Scratch, fields: &str, flags: &[&str]) -> String {
    scratch.write("in.wat", format!("(module {fields})"));
    let outcome = scratch.wasmelt(&[&["opt", "--verify", "in.wat", "-o", "out.wat"], flags].concat());
    assert!(outcome.stderr.starts_with("out.wat: "), "{}", outcome.stderr);
    String::from_utf8(scratch.read("out.wat")).unwrap()
}

fn count(text: &str, instruction: &str) -> usize {
    text.lines().filter(|line| line.split_whitespace().next() == Some(instruction)).count()
}

#[track_caller]
fn assert_exits_with_7(scratch: &Scratch) {
    assert_eq!(scratch.wasmelt(&["run", "out.wat"]).status, Some(7));
}

#[test]
fn a_legacy_module_stays_legacy() {
    let scratch = Scratch::new();
    for level in LEVELS {
        let text = optimized(&scratch, LEGACY, &[level, "-mvp", "--enable-exception-handling"]);
        assert_eq!((count(&text, "try"), count(&text, "rethrow")), (2, 1), "{text}");
        assert!(!text.contains("try_table") && !text.contains("ref"), "{text}");
        assert_exits_with_7(&scratch);
    }
}

#[test]
fn translation_leaves_nothing_legacy() {
    let scratch = Scratch::new();
    for level in LEVELS {
        let text = optimized(&scratch, LEGACY, &[level, "--translate-to-exnref"]);
        assert_eq!((count(&text, "try"), count(&text, "rethrow")), (0, 0), "{text}");
        assert_eq!((text.matches("catch_all_ref").count(), count(&text, "throw_ref")), (1, 1), "{text}");
        assert_exits_with_7(&scratch);
    }
}

#[test]
fn translation_is_done_even_where_it_makes_the_module_larger() {
    let module = r#"(import "" "" (func)) (func (export "f") try call 0 catch_all call 0 rethrow 0 end)"#;
    assert_eq!(count(&optimized(&Scratch::new(), module, &["-Oz", "--translate-to-exnref"]), "try"), 0);
}

#[test]
fn translation_has_binaryens_spellings_and_is_in_the_library() {
    let scratch = Scratch::new();
    let expected = optimized(&scratch, LEGACY, &["--translate-to-exnref"]);
    symlink(WASMELT, scratch.path("wasm-opt")).unwrap();
    for flag in ["--translate-to-exnref", "--emit-exnref"] {
        Outcome::of(scratch.command(scratch.path("wasm-opt")).args(["in.wat", flag, "-o", "same.wat"]))
            .prints("");
        assert_eq!(scratch.read("same.wat"), expected.as_bytes());
    }
    let output =
        wasmelt::Optimizer::new().translate_to_exnref(true).optimize(scratch.read("in.wat")).unwrap();
    assert_eq!(wasmprinter::print_bytes(output.bytes()).unwrap(), expected);
}

#[test]
fn a_module_with_both_forms_gets_try_table() {
    let scratch = Scratch::new();
    let mixed = format!(
        r#"{LEGACY} (func (export "again") (param exnref) (result i32 i32) (throw_ref (local.get 0)))"#
    );
    let text = optimized(&scratch, &mixed, &[]);
    assert_eq!((count(&text, "try"), count(&text, "try_table")), (0, 2), "{text}");
    assert_exits_with_7(&scratch);
}

#[test]
fn calls_with_the_same_handlers_share_them() {
    // The handler sees a local that differs from call to call, and one call comes after the `try`.
    let module = r#"(import "" "" (func $f (param i32) (result i32)))
        (func (export "f") (param $x i32) (result i32) (local $step i32)
          (try
            (do (local.set $x (call $f (call $f (local.get $x))))
                (local.set $step (i32.const 1))
                (if (call $f (local.get $x)) (then (local.set $step (i32.const 2)) (drop (call $f (i32.const 0))))))
            (catch_all (drop (call $f (local.get $step))) (rethrow 0)))
          (call $f (local.get $x)))
        (func (drop (f64.add (f64.const 1) (f64.const 2))))"#;
    let scratch = Scratch::new();
    for level in ["-O3", "-Oz"] {
        let legacy = optimized(&scratch, module, &[level]);
        assert_eq!((count(&legacy, "try"), count(&legacy, "delegate")), (1, 0), "{legacy}");
        let translated = optimized(&scratch, module, &[level, "--translate-to-exnref"]);
        assert_eq!(count(&translated, "try_table"), 1, "{translated}");
    }
}

#[test]
fn an_error_after_a_folded_try_has_its_own_column() {
    let scratch = Scratch::new();
    scratch.write("in.wat", "(func (try (do (try (do) (delegate 0))) (catch_all oops)))");
    let outcome = scratch.wasmelt(&["opt", "in.wat", "-o", "out.wat"]);
    assert!(outcome.stderr.contains("line 1, column 52: "), "{}", outcome.stderr);
}
