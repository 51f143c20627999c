//! `wasmelt wast` itself: that it notices what is wrong, and how it says so.

use std::process::Command;

/// The exit code and output for scripts with these texts, which are named `0.wast`, `1.wast` and so on.
fn wast(flags: &[&str], scripts: &[&str]) -> (i32, String) {
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_wasmelt"));
    command.current_dir(&folder).arg("wast").args(flags);
    for (index, script) in scripts.iter().enumerate() {
        let name = format!("{index}.wast");
        fs_err::write(folder.path().join(&name), script).unwrap();
        command.arg(name);
    }
    let output = command.output().unwrap();
    (output.status.code().unwrap(), String::from_utf8(output.stdout).unwrap())
}

#[test]
fn every_false_assertion_fails() {
    let module = r#"(module
        (func (export "one") (result i32) (i32.const 1))
        (func (export "trap") (unreachable))
        (func (export "f32") (param f32) (result f32) (local.get 0))
        (func (export "v128") (param v128) (result v128) (local.get 0))
        (func (export "ref") (param externref) (result externref) (local.get 0)))"#;
    let lies = [
        r#"(assert_return (invoke "one") (i32.const 2))"#,
        r#"(assert_return (invoke "one") (i64.const 1))"#,
        r#"(assert_return (invoke "one"))"#,
        r#"(assert_return (invoke "one" (i32.const 0)) (i32.const 1))"#,
        r#"(assert_return (invoke "trap"))"#,
        r#"(assert_return (invoke "absent"))"#,
        r#"(assert_return (invoke $absent "one") (i32.const 1))"#,
        r#"(assert_return (get "one") (i32.const 1))"#,
        r#"(assert_return (invoke "f32" (f32.const -0)) (f32.const 0))"#,
        r#"(assert_return (invoke "f32" (f32.const nan:0x400001)) (f32.const nan:canonical))"#,
        r#"(assert_return (invoke "f32" (f32.const nan:0x1)) (f32.const nan:arithmetic))"#,
        r#"(assert_return (invoke "v128" (v128.const f64x2 1 nan)) (v128.const f64x2 nan:canonical 1))"#,
        r#"(assert_return (invoke "ref" (ref.extern 0)) (ref.null extern))"#,
        r#"(assert_return (invoke "ref" (ref.null extern)) (ref.extern))"#,
        r#"(assert_trap (invoke "one") "unreachable")"#,
        r#"(assert_trap (invoke "trap") "integer overflow")"#,
        r#"(assert_trap (module (import "a" "b" (func))) "unreachable")"#,
        r#"(assert_exhaustion (invoke "trap") "call stack exhausted")"#,
        r#"(assert_invalid (module) "type mismatch")"#,
        r#"(assert_malformed (module quote "(func)") "unexpected token")"#,
        r#"(assert_unlinkable (module) "unknown import")"#,
        r#"(assert_unlinkable (module (func unreachable) (start 0)) "unknown import")"#,
        r#"(invoke "trap")"#,
    ];
    let (code, output) = wast(&[], &[&format!("{module}\n{}", lies.join("\n"))]);
    assert_eq!(code, 1);
    assert!(output.starts_with("0.wast:7: failed: expected (i32 2), got (i32 1)\n"), "{output}");
    assert!(output.ends_with(&format!("\n1 passed, {} failed, 0 skipped\n", lies.len())), "{output}");

    // In a replay, an unexpected trap fails the calls around it too, so each lie gets its own instance.
    let pairs: Vec<_> = lies.iter().map(|lie| format!("{}\n{lie}", module.replace('\n', " "))).collect();
    let (code, output) = wast(&["--replay"], &[&pairs.join("\n")]);
    assert_eq!(code, 1);
    assert!(output.starts_with("0.wast:2: failed: expected (i32 2), got (i32 1)\n"), "{output}");
    for (index, lie) in lies.iter().enumerate() {
        let cannot_be_replayed = lie.contains("assert_unlinkable") || lie.contains("(ref.extern 0)");
        let verdict = if cannot_be_replayed { "skipped" } else { "failed" };
        assert!(output.contains(&format!("0.wast:{}: {verdict}: ", 2 * index + 2)), "{lie}\n{output}");
    }
}

#[test]
fn only_a_replay_carries_state_from_one_call_of_an_executable_to_the_next() {
    let script = r#"(module (global $count (mut i32) (i32.const 0))
          (func (export "next") (result i32)
            (global.set $count (i32.add (global.get $count) (i32.const 1))) (global.get $count)))
        (assert_return (invoke "next") (i32.const 1))
        (assert_return (invoke "next") (i32.const 2))"#;
    assert_eq!(wast(&["--replay"], &[script]).0, 0);
    let (_, output) = wast(&["--executables"], &[script]);
    assert!(output.starts_with("0.wast:5: failed: expected (i32 2), got (i32 1)\n"), "{output}");
}

#[test]
fn what_depends_on_an_unsupported_module_is_skipped() {
    let script = r#"(module (global (shared i32) (i32.const 0)) (func (export "f")))
        (assert_return (invoke "f"))
        (register "m")
        (module (import "m" "f" (func)))
        (module)"#;
    let (code, output) = wast(&[], &[script]);
    assert_eq!(code, 0);
    assert!(
        output.starts_with("0.wast:1: skipped: unsupported feature: shared-everything threads; "),
        "{output}"
    );
    assert!(output.ends_with("\n1 passed, 0 failed, 4 skipped\n"), "{output}");
}

#[test]
fn a_script_that_cannot_be_read_is_one_failure_and_the_rest_still_run() {
    let (code, output) = wast(&["absent.wast"], &["(module", "(module)"]);
    assert_eq!(code, 1);
    assert!(output.starts_with("absent.wast: failed: No such file"), "{output}");
    assert!(output.contains("\n0.wast: failed: line 1, column 8: "), "{output}");
    assert!(output.ends_with("\n1 passed, 2 failed, 0 skipped\n"), "{output}");
}

#[test]
fn the_fixed_address_passes_on_once_its_instance_is_out_of_reach() {
    let script = "(module (memory 1)) (module) (module $kept (memory 1)) (module (memory 1))";
    let report = |modules| (0, format!("modules with a memory: {modules}\n8 passed, 0 failed, 0 skipped\n"));
    assert_eq!(wast(&[], &[script, script]), report("4 ran fixed, 2 ran based"));
    assert_eq!(wast(&["--addressing", "based"], &[script, script]), report("0 ran fixed, 6 ran based"));
}

#[test]
fn each_instance_of_a_definition_has_its_own_state() {
    let script = r#"(module definition $counter
          (global (export "n") (mut i32) (i32.const 0))
          (func (export "set") (global.set 0 (i32.const 1))))
        (module instance $a $counter)
        (module instance $b $counter)
        (invoke $a "set")
        (assert_return (get $a "n") (i32.const 1))
        (assert_return (get $b "n") (i32.const 0))"#;
    let (code, output) = wast(&[], &[script]);
    assert_eq!((code, output.lines().last()), (0, Some("6 passed, 0 failed, 0 skipped")));
}

#[test]
fn text_from_a_script_cannot_control_the_terminal() {
    let (_, output) = wast(&[], &[r#"(module) (invoke "\1b[2J\n")"#]);
    assert!(
        output.starts_with(r#"0.wast:1: failed: the module exports nothing named "\u{1b}[2J\n""#),
        "{output}"
    );
}

#[test]
fn every_false_assertion_about_a_component_fails() {
    let component = r#"(component
        (core module $m (func (export "same") (param i32) (result i32) (local.get 0)))
        (core instance $m (instantiate $m))
        (func (export "char") (param "x" u32) (result char) (canon lift (core func $m "same"))))"#;
    for lie in [
        r#"(assert_return (invoke "char" (u32.const 97)) (char.const "b"))"#,
        r#"(assert_return (invoke "char" (u32.const 97)) (u32.const 97))"#,
        r#"(assert_return (invoke "char" (s32.const 97)) (char.const "a"))"#,
        r#"(assert_return (invoke "char" (u32.const 97)))"#,
        r#"(assert_return (invoke "absent"))"#,
        r#"(assert_trap (invoke "char" (u32.const 97)) "invalid `char` bit pattern")"#,
        r#"(assert_trap (invoke "char" (u32.const 0xd800)) "unaligned pointer")"#,
        r#"(assert_invalid (component) "type mismatch")"#,
    ] {
        let (code, output) = wast(&[], &[&format!("{component}\n{lie}")]);
        assert!(code == 1 && output.ends_with("\n1 passed, 1 failed, 0 skipped\n"), "{lie}\n{output}");
    }
}
