//! How an executable reports a trap.

use crate::scratch::Scratch;

#[test]
fn each_trap_has_the_wording_of_the_specification() {
    let cases = [
        ("unreachable", "unreachable"),
        ("(drop (i32.load (i32.add (local.get 0) (i32.const 65533))))", "out of bounds memory access"),
        ("(drop (i32.load (i32.sub (local.get 0) (i32.const 4))))", "out of bounds memory access"),
        (
            "(drop (i64.load offset=0xffffffff (i32.sub (local.get 0) (i32.const 1))))",
            "out of bounds memory access",
        ),
        ("(memory.fill (local.get 0) (i32.const 0) (i32.const 65537))", "out of bounds memory access"),
        ("(drop (table.get (i32.add (local.get 0) (i32.const 2))))", "out of bounds table access"),
        ("(call_indirect (i32.add (local.get 0) (i32.const 2)))", "undefined element"),
        ("(call_indirect (i32.add (local.get 0) (i32.const 1)))", "uninitialized element"),
        ("(call_indirect (local.get 0))", "indirect call type mismatch"),
        ("(drop (i32.div_u (i32.const 1) (local.get 0)))", "integer divide by zero"),
        (
            "(drop (i32.div_s (i32.const 0x80000000) (i32.sub (local.get 0) (i32.const 1))))",
            "integer overflow",
        ),
        (
            "(drop (i32.trunc_f32_s (f32.reinterpret_i32 (i32.sub (local.get 0) (i32.const 1)))))",
            "invalid conversion to integer",
        ),
    ];
    for (body, message) in cases {
        let source = format!(
            r#"(module (memory 1) (table 2 funcref) (elem (i32.const 0) $f)
              (func $f (export "f") (param i32) {body}))"#
        );
        for level in ["-O0", "-O2"] {
            let outcome = Scratch::with_app(&source, &["--invoke=f", level]).app(&["0"]);
            assert_eq!(outcome.traps(message), ["0: f"], "{body} at {level}");
        }
    }
}

#[test]
fn a_backtrace_names_each_frame() {
    let (params, arguments) = ("i64 ".repeat(20), "(i64.const 1)".repeat(20));
    let source = format!(
        r#"(module
          (import "wasi_snapshot_preview1" "random_get" (func $random_get (param i32 i32) (result i32)))
          (memory (export "memory") 1)
          (table funcref (elem $many_arguments))
          (func (drop (call $random_get (i32.const -1) (i32.const 1))))
          (func $many_arguments (param {params}) (call 1))
          (func $recursive (param i32)
            (if (local.get 0)
              (then (call $recursive (i32.sub (local.get 0) (i32.const 1))))
              (else (call_indirect (param {params}) {arguments} (i32.const 0)))))
          (func $main (export "_start") (call $recursive (i32.const 2))))"#
    );
    let outcome = Scratch::with_app(&source, &["-O0"]).app(&[]);
    let backtrace = outcome.traps("random_get: a pointer is out of bounds");
    assert_eq!(backtrace, ["0: func1", "1: many_arguments", "2: recursive (3 frames)", "5: main"]);
}

#[test]
fn stack_overflow_is_a_trap_with_a_short_backtrace() {
    let source = r#"(module (func $ping (export "_start") (call $pong)) (func $pong (call $ping)))"#;
    let outcome = Scratch::with_app(source, &["-O0"]).app(&[]);
    let backtrace = outcome.traps("call stack exhausted");
    assert!(backtrace[..2].concat().contains("ping") && backtrace[..2].concat().contains("pong"));
    assert!(backtrace.len() == 51 && backtrace[50].ends_with(" more"), "{backtrace:?}");
}

#[test]
fn the_stack_does_not_overflow_inside_the_runtime() {
    let source = r#"(module
      (import "wasi_snapshot_preview1" "path_rename"
        (func $rename (param i32 i32 i32 i32 i32 i32) (result i32)))
      (memory (export "memory") 1)
      (func $deeper (export "_start")
        (memory.fill (i32.const 0) (i32.const 97) (i32.const 4000))
        (drop (call $rename
          (i32.const 3) (i32.const 0) (i32.const 4000) (i32.const 3) (i32.const 0) (i32.const 4000)))
        (call $deeper)))"#;
    Scratch::with_app(source, &["--dir=.", "--stack-size=128K"]).app(&[]).traps("call stack exhausted");
}

#[test]
fn instantiation_can_trap() {
    let cases = [
        (r#"(memory 1) (data (i32.const 65535) "ab")"#, "out of bounds memory access"),
        ("(table 1 funcref) (elem (i32.const 1) 0)", "out of bounds table access"),
        ("(func $start unreachable) (start $start)", "unreachable"),
    ];
    for (fields, message) in cases {
        Scratch::with_app(&format!(r#"(module (func (export "_start")) {fields})"#), &[])
            .app(&[])
            .traps(message);
    }
}

#[test]
fn control_characters_in_a_name_reach_no_terminal() {
    let source = r#"(module (func (@name "a\1b[2J\00\n") (export "_start") unreachable))"#;
    let scratch = Scratch::with_app(source, &[]);
    assert_eq!(scratch.app(&[]).traps("unreachable"), [r"0: a\u{1b}[2J\u{0}\n"]);
    for stage in ["ir", "asm"] {
        let listing = scratch.wasmelt(&["compile", "app.wat", "--emit", stage]).stdout;
        assert!(listing.contains("[2J") && !listing.contains(['\x1b', '\0']), "{listing:?}");
    }
}
