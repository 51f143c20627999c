//! How an executable reports a trap.

use crate::scratch::Scratch;

/// The lines of a backtrace, without their offsets.
fn names(backtrace: Vec<&str>) -> Vec<String> {
    let without_offset = |line: &str| match line.split_once(" at 0x") {
        Some((name, rest)) => name.to_string() + rest.trim_start_matches(|c: char| c.is_ascii_hexdigit()),
        None => line.to_string(),
    };
    backtrace.into_iter().map(without_offset).collect()
}

/// The offset in the binary form of `source` of each operator whose name starts with `prefix`.
fn offsets_of(source: &str, prefix: &str) -> Vec<u64> {
    let buffer = wast::parser::ParseBuffer::new(source).unwrap();
    let binary = wast::parser::parse::<wast::Wat>(&buffer).unwrap().encode().unwrap();
    let mut offsets = vec![];
    for payload in wasmparser::Parser::new(0).parse_all(&binary) {
        let wasmparser::Payload::CodeSectionEntry(body) = payload.unwrap() else { continue };
        let mut operators = body.get_operators_reader().unwrap();
        while !operators.eof() {
            let (operator, offset) = operators.read_with_offset().unwrap();
            if format!("{operator:?}").starts_with(prefix) {
                offsets.push(offset);
            }
        }
    }
    offsets
}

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
            assert_eq!(names(outcome.traps(message)), ["0: f"], "{body} at {level}");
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
    let expected = ["0: func1", "1: many_arguments", "2: recursive", "3: recursive (2 frames)", "5: main"];
    assert_eq!(names(backtrace), expected);
}

#[test]
fn each_frame_has_its_offset_whether_or_not_it_was_inlined() {
    // The two divisions raise one trap, and each load is folded into an addition.
    let source = r#"(module (memory 1)
      (func $ratio (param i32) (result i32) (i32.div_u (i32.const 7) (local.get 0)))
      (func $sum (param i32 i32) (result i32)
        (i32.add (i32.add (local.get 0) (i32.load (local.get 0))) (i32.load (local.get 1))))
      (func $f (export "f") (param i32 i32 i32 i32) (result i32)
        (i32.xor (i32.xor (call $ratio (local.get 0)) (call $ratio (local.get 1)))
          (call $sum (local.get 2) (local.get 3)))))"#;
    let [divisions, loads, calls] = ["I32DivU", "I32Load", "Call"].map(|prefix| offsets_of(source, prefix));
    let (by_zero, outside) = ("integer divide by zero", "out of bounds memory access");
    for level in ["-O0", "-O1", "-O2"] {
        let scratch = Scratch::with_app(source, &["--invoke=f", level]);
        for (arguments, message, name, offset, call) in [
            (["0", "1", "0", "0"], by_zero, "ratio", divisions[0], calls[0]),
            (["1", "0", "0", "0"], by_zero, "ratio", divisions[0], calls[1]),
            (["1", "1", "70000", "0"], outside, "sum", loads[0], calls[2]),
            (["1", "1", "0", "70000"], outside, "sum", loads[1], calls[2]),
        ] {
            let expected = [format!("0: {name} at {offset:#x}"), format!("1: f at {call:#x}")];
            assert_eq!(scratch.app(&arguments).traps(message), expected, "at {level}");
        }
    }
}

#[test]
fn each_of_many_checks_has_its_own_offset() {
    let check = |case| format!("(drop (i32.rem_u (i32.const 1) (i32.sub (local.get 0) (i32.const {case}))))");
    let source = format!(r#"(func $f (export "f") (param i32) {})"#, String::from_iter((0..100).map(check)));
    let scratch = Scratch::with_app(&source, &["--invoke=f"]);
    for (case, offset) in offsets_of(&source, "I32RemU").into_iter().enumerate() {
        let outcome = scratch.app(&[&case.to_string()]);
        assert_eq!(outcome.traps("integer divide by zero"), [format!("0: f at {offset:#x}")]);
    }
}

#[test]
fn a_clone_goes_by_the_demangled_name_of_its_original() {
    let source = r#"(module
      (func $_ZN4math6digitsEjj (param $n i32) (param $base i32) (result i32)
        (if (i32.eqz (local.get $n)) (then unreachable))
        (i32.add (call 0 (i32.div_u (local.get $n) (local.get $base)) (local.get $base)) (i32.const 1)))
      (func $_ZN3app4main17h0123456789abcdefE (export "f") (param i32) (result i32)
        (if (result i32) (local.get 0)
          (then (call 0 (local.get 0) (i32.const 10)))
          (else (call 0 (i32.const 9) (i32.const 2))))))"#;
    let scratch = Scratch::with_app(source, &["--invoke=f"]);
    assert!(scratch.wasmelt(&["compile", "app.wat", "--invoke=f", "--emit=ir"]).stdout.contains(".clone"));
    let digits = "math::digits(unsigned int, unsigned int)";
    let expected = [format!("0: {digits}"), format!("1: {digits} (3 frames)"), "4: app::main".into()];
    assert_eq!(names(scratch.app(&["123"]).traps("unreachable")), expected);
}

#[test]
fn a_long_chain_of_calls_keeps_both_of_its_ends() {
    let links = String::from_iter((1..500).map(|link| format!("(func $f{link} (call {}))", link - 1)));
    let source = format!(r#"(func $f0 unreachable) {links} (export "_start" (func 499))"#);
    for level in ["-O0", "-O2"] {
        let backtrace = names(Scratch::with_app(&source, &[level]).app(&[]).traps("unreachable"));
        assert_eq!(backtrace[..2], ["0: f0", "1: f1"]);
        assert!(backtrace.len() == 51 && backtrace[50].ends_with(": f499"), "{backtrace:?}");
        if level == "-O0" {
            assert_eq!(backtrace[39..42], ["39: f39", "... 450 more frames", "490: f490"]);
        }
    }
}

#[test]
fn stack_overflow_is_a_trap_with_a_short_backtrace() {
    let source =
        r#"(func $main (export "_start") (call $ping)) (func $ping (call $pong)) (func $pong (call $ping))"#;
    for level in ["-O0", "-O2"] {
        let backtrace = names(Scratch::with_app(source, &[level]).app(&[]).traps("call stack exhausted"));
        assert!(backtrace[..2].concat().contains("ping") && backtrace[..2].concat().contains("pong"));
        assert!(backtrace[2].starts_with("... the last 2 frames repeat "), "{backtrace:?}");
        assert!(backtrace.len() <= 5 && backtrace.last().unwrap().ends_with(": main"), "{backtrace:?}");
    }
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
    assert_eq!(names(scratch.app(&[]).traps("unreachable")), [r"0: a\u{1b}[2J\u{0}\n"]);
    for stage in ["ir", "asm"] {
        let listing = scratch.wasmelt(&["compile", "app.wat", "--emit", stage]).stdout;
        assert!(listing.contains("[2J") && !listing.contains(['\x1b', '\0']), "{listing:?}");
    }
}
