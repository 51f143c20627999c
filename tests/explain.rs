//! `wasmelt explain`, and the flags that steer the passes.

use std::process::Command;

use serde_json::{Value, json};

const MODULE: &str = r#"(module
  (import "env" "log" (func $log (param i32)))
  (memory (export "memory") 1)
  (table 1 funcref) (elem (i32.const 0) $digits)
  (func $digits (param $n i32) (param $base i32) (result i32)
    (i32.store (i32.const 64) (local.get $n))
    (if (i32.eqz (local.get $n)) (then (return (i32.const 0))))
    (i32.add (call $digits (i32.div_u (local.get $n) (local.get $base)) (local.get $base)) (i32.const 1)))
  (func $decimal (export "decimal") (param i32) (result i32)
    (call_indirect (param i32 i32) (result i32) (local.get 0) (i32.const 10) (i32.const 0)))
  (func $binary (export "binary") (param i32) (result i32) (call $digits (local.get 0) (i32.const 2)))
  (func $logs (export "run") (param $p i32) (result i32)
    (i32.store (local.get $p) (i32.const 8))
    (call $log (local.get $p))
    (i32.load (local.get $p))))"#;

/// What `explain` prints about `module`: its output, or else its error.
fn explain(module: &str, flags: &str) -> Result<String, String> {
    let folder = tempfile::tempdir().unwrap();
    fs_err::write(folder.path().join("app.wat"), module).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_wasmelt"));
    let output = command
        .current_dir(&folder)
        .args(["explain", "app.wat"])
        .args(flags.split_whitespace())
        .output()
        .unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no `{part}` in:\n{text}");
    }
}

#[test]
fn the_summary_says_what_was_done_and_what_a_promise_would_gain() {
    let summary = explain(MODULE, "").unwrap();
    assert_has(
        &summary,
        &[
            "Removed       1 function: digits\n",
            "Specialized   2 clones of digits\n",
            "Made direct   1 indirect call in decimal\n",
            "Forwarded     no loads\n",
            "  exported as run\n",
            "  called in 2 places, such as decimal\n",
            "  --assume c-memory: nothing\n",
            "  --readonly-import env.log, if that changes nothing in the module:\n",
            "1 load fewer\n",
        ],
    );
    assert!(!summary.contains("may modify"), "{summary}");

    let promised = explain(MODULE, "--readonly-import env.log --assume c-memory").unwrap();
    assert_has(&promised, &["Forwarded     1 load in logs\n", "No further promise applies."]);
}

#[test]
fn the_summary_says_why_each_large_function_is_kept() {
    let module = r#"(module (import "env" "log" (func $log (param i32)))
      (table 3 funcref) (elem (i32.const 0) $_ZN1a4slotEv $b $c)
      (global (export "callback") funcref (ref.func $handed_out))
      (func $_ZN1a4slotEv (call $log (i32.const 1)) (call $log (i32.const 2))) (func $b) (func $c)
      (func $handed_out (call $log (i32.const 3)))
      (func $init (call $log (i32.const 4))) (start $init)
      (func $run (export "_start") (param i32) (call_indirect (local.get 0))))"#;
    assert_has(
        &explain(module, "").unwrap(),
        &[
            "a::slot()   in a table that run calls through\n",
            "handed_out  a reference to it escapes\n",
            "init        the start function\n",
            "  --command",
        ],
    );
    assert!(explain(module, "--function a::slot()").unwrap().starts_with("_ZN1a4slotEv\n"));
}

#[test]
fn the_summary_fits_one_screen() {
    for module in [global_writers(400), long_names(100)] {
        let summary = explain(&module, "").unwrap();
        assert!(summary.lines().count() <= 30 && summary.lines().all(|line| line.len() <= 100), "{summary}");
    }
}

#[test]
fn the_report_says_what_was_proved_and_what_stood_in_the_way() {
    assert_has(
        &explain(MODULE, "--all").unwrap(),
        &[
            "digits\n  may modify bytes 64 to 67\n",
            "  cloned as digits.clone1 for parameter 1 = 10\n",
            "digits.clone1\n  parameter 1 is always 10\n",
            "  an indirect call now calls digits directly\n",
            "logs\n  may modify all memory",
            "load32 memory0+0 v0` is blocked by `call log v0`\n",
        ],
    );
}

#[test]
fn one_function_is_shown_with_its_body() {
    let report = explain(MODULE, "--function run --readonly-import env.log").unwrap();
    assert!(
        report.starts_with("logs\n  may modify bytes 0 to 3 from parameter 0\n  forwarded 1 load\n"),
        "{report}"
    );
    assert!(report.contains("    return 8\n") && !report.contains("digits"), "{report}");
}

#[test]
fn each_loop_over_memory_is_vectorized_or_has_an_obstacle() {
    let increments = |step: u32| {
        format!(
            r#"(memory 1)
               (func (export "run") (param $at i32) (param $n i32)
                 (loop $next
                   (i32.store (local.get $at) (i32.add (i32.load (local.get $at)) (i32.const 1)))
                   (local.set $at (i32.add (local.get $at) (i32.const {step})))
                   (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1))))))"#
        )
    };
    let report = |step| explain(&increments(step), "--function run").unwrap();
    assert_has(&report(4), &["vectorized the loop at 0x", "with 8 elements at a time"]);
    assert_has(&report(4096), &["did not vectorize the loop at 0x", "its accesses are too scattered"]);
}

#[test]
fn a_skipped_pass_does_nothing() {
    let report =
        explain(MODULE, "--all --readonly-import env.log --skip-pass forward --skip-pass specialize")
            .unwrap();
    assert!(!report.contains("forwarded") && !report.contains("cloned"), "{report}");
}

#[test]
fn json_has_the_same_facts() {
    let report: Value = serde_json::from_str(&explain(MODULE, "--json").unwrap()).unwrap();
    let functions = report["functions"].as_array().unwrap();
    let digits = functions.iter().find(|function| function["name"] == "digits").unwrap();
    assert_eq!((&digits["index"], &digits["may_modify"]), (&json!(1), &json!(["bytes 64 to 67"])));
    assert_eq!(digits["remarks"][0]["kind"], "cloned");
    let all =
        |list: &'static str| functions.iter().flat_map(move |function| function[list].as_array().unwrap());
    let constant = json!({"kind": "constant_parameter", "position": 1, "value": "10"});
    assert!(all("remarks").any(|remark| *remark == constant));
    assert!(all("blocked_loads").any(|load| load["blocked_by"] == "call log v0"));

    let summary = &report["summary"];
    assert_eq!((&summary["input"]["functions"], &summary["optimized"]["loads"]), (&json!(4), &json!(1)));
    assert_eq!(summary["promises"][1]["flag"], "--readonly-import env.log");
    assert_eq!(summary["promises"][1]["optimized"]["loads"], 0);
}

#[test]
fn indirect_calls_meet_in_one_node_of_the_graph() {
    let graph = explain(MODULE, "--emit callgraph").unwrap();
    let slots = r#"node7 [label="table0 (i32, i32) -> (i32)", shape=diamond];"#;
    assert_has(&graph, &["digraph calls {\n", slots, "node2 -> node7;", "node7 -> node1;"]);
}

#[test]
fn names_stay_text() {
    let module = r#"(module (func $"a\"\\&lt;\1b[2J\c2\9b" (export "f")))"#;
    for flags in ["", "--all"] {
        let report = explain(module, flags).unwrap();
        assert!(report.contains(r#"a"\&lt;\u{1b}[2J\u{9b}"#) && !report.contains('\x1b'), "{report:?}");
    }
    assert_has(&explain(module, "--json").unwrap(), &[r#""a\"\\&lt;\u001b[2J\u009b""#]);
    assert_has(&explain(module, "--emit callgraph").unwrap(), &[r#""a\"\\&amp;lt;\\u{1b}[2J\\u{9b}""#]);
}

/// Each of `count` functions writes a global of its own.
fn global_writers(count: usize) -> String {
    let mut module = "(module".to_string();
    for index in 0..count {
        module += &format!(
            r#"(global (mut i32) (i32.const 0)) (func (export "{index}") (global.set {index} (i32.const 1)))"#
        );
    }
    module + ")"
}

/// A function whose name grows with `count` is inlined that often. Another one blocks as many loads.
fn long_names(count: usize) -> String {
    let name = "\u{e9}".repeat(count * 10);
    let calls = r#"(drop (call 1 (local.get 0))) (call 0) (drop (i32.load (local.get 0)))"#.repeat(count);
    format!(
        r#"(module (import "env" "log" (func $"log{name}")) (memory (export "memory") 1)
          (func $"tiny{name}" (param i32) (result i32) (i32.load (local.get 0)))
          (func $"run{name}" (export "run") (param i32) {calls}))"#
    )
}

#[test]
fn the_report_grows_no_faster_than_the_module() {
    let check = |shape: fn(usize) -> String, flags: &str| {
        let [small, large] = [100, 400].map(|count| explain(&shape(count), flags).unwrap().len());
        assert!(large < small * 6, "`{flags}` printed {small} bytes and then {large}");
    };
    check(global_writers, "--all");
    check(long_names, "--all");
    check(long_names, "--json");
    check(long_names, "--function run");
}

#[test]
fn what_is_cut_short_stays_unambiguous() {
    let report = explain(&long_names(30), "--all").unwrap();
    assert_has(
        &report,
        &[&format!("tiny{}\n", "\u{e9}".repeat(300)), "\u{e9}...func1\n", "\u{e9}...func0`\n"],
    );
    assert_has(
        &explain(&global_writers(65), "--all").unwrap(),
        &["func64\n  may modify global63, global64\n"],
    );
    assert_has(
        &explain(&global_writers(100), "--all").unwrap(),
        &[
            "func62\n  may modify global62\n",
            "func99\n  may modify any global that is imported or is global63 or later\n",
        ],
    );
}

#[test]
fn a_name_that_stands_for_nothing_is_an_error() {
    for (flags, message) in [
        ("--function absent", "it has no function `absent`"),
        ("--command", "it exports no function `_start`"),
        ("--readonly-import env.absent", "imports no function `env.absent`"),
        ("--skip-pass absent", "there is no pass `absent`; the passes are common-values, dead-code, "),
    ] {
        assert_has(&explain(MODULE, flags).unwrap_err(), &[message]);
    }
}
