//! `wasmelt opt` in place of Binaryen's `wasm-opt`: the command lines of build tools, and Binaryen's flags.

use std::os::unix::fs::symlink;

use wasmparser::WasmFeatures;

use crate::opt::{assert_validates, opt, optimized, optimized_text, sections, wasteful, with_input};
use crate::scratch::{Outcome, Scratch, WASMELT};

/// What the manual's set-up gives `WASMELT_OPT_FLAGS`.
const SET_UP: &str = "--strip-debug";

fn wasm_opt(scratch: &Scratch, default_flags: &str, arguments: &str) -> Outcome {
    if !scratch.path("wasm-opt").exists() {
        symlink(WASMELT, scratch.path("wasm-opt")).unwrap();
    }
    let mut command = scratch.command("wasm-opt");
    Outcome::of(command.env("WASMELT_OPT_FLAGS", default_flags).args(arguments.split_whitespace()))
}

#[test]
fn the_command_lines_of_build_tools_work() {
    const RUST: &str = "--enable-bulk-memory --enable-nontrapping-float-to-int";
    let dioxus = format!("{RUST} --enable-reference-types --enable-mutable-globals --enable-threads");
    for (tool, arguments) in [
        ("clang", "out.wasm -O2 -o out.wasm"),
        ("wasm-pack", "in.wasm -o out.wasm -O"),
        ("trunk", "--output=out.wasm -Oz in.wasm"),
        ("dioxus", &format!("in.wasm -Oz -o out.wasm {dioxus} --memory-packing --strip-debug")),
        ("dioxus with symbols", &format!("in.wasm -Oz -o out.wasm {dioxus} --debuginfo")),
        ("cargo-leptos", &format!("in.wasm -Oz {RUST} -o out.wasm")),
        ("jco", "in.wasm -Oz --low-memory-unused --enable-bulk-memory --strip-debug -o out.wasm"),
    ] {
        let scratch = with_input(&wasteful(""));
        scratch.write("out.wasm", scratch.read("in.wasm"));
        wasm_opt(&scratch, SET_UP, arguments).prints("");
        assert!(scratch.read("out.wasm").len() < scratch.read("in.wasm").len(), "{tool}");
        scratch.wasmelt(&["run", "--invoke", "sum", "out.wasm"]).prints("300000\n");
    }

    // trunk reads the third word.
    let version = wasm_opt(&Scratch::new(), SET_UP, "--version").stdout;
    assert!(version.split(' ').nth(2).unwrap().parse::<u32>().is_ok(), "{version}");
}

#[test]
fn the_command_line_overrides_the_default_flags() {
    let scratch = with_input(&wasteful(""));
    let has_names = |default_flags: &str, flags: &str| {
        let outcome = wasm_opt(&scratch, default_flags, &format!("in.wasm -o out.wasm {flags}"));
        assert_eq!(outcome.status, Some(0), "{outcome:?}");
        (sections(&scratch.read("out.wasm")).contains("name"), outcome.stderr.contains("names are"))
    };
    assert_eq!(has_names("", ""), (true, true));
    assert_eq!(has_names(SET_UP, ""), (false, false));
    assert_eq!(has_names(SET_UP, "-g"), (true, false));

    wasm_opt(&scratch, "-Oz --strip-debug", "in.wasm -o out.wasm -O0").prints("");
    assert_eq!(scratch.read("out.wasm"), optimized(&wasteful(""), &["-O0", "--strip-debug"]));
}

#[test]
fn what_is_lost_is_said_under_either_name() {
    let scratch = with_input(&wasteful(r#"(@custom "build_id" "\02ab") (@custom ".debug_line" "")"#));
    let notes = wasm_opt(&scratch, "", "in.wasm -o out.wasm").stderr;
    assert!(notes.contains("old code: build_id, .debug_line") && notes.contains("-g would keep"), "{notes}");
    assert!(opt(&scratch, &[]).stderr.starts_with(&notes));
    assert_eq!(sections(&scratch.read("out.wasm")), "1 3 7 10 name");
    assert!(opt(&scratch, &["-g"]).stderr.contains("but not its variables"));
}

#[test]
fn flags_that_only_permit_or_optimize_are_accepted() {
    let text = wasteful("");
    let permissions = ["-tnh", "--closed-world", "--fast-math", "-n", "-aimfs", "5", "--pass-arg=x@1"];
    assert_eq!(optimized(&text, &permissions), optimized(&text, &[]));
    assert_eq!(optimized(&text, &["-O0", "--dce", "--vacuum"]), optimized(&text, &["-O2"]));
    assert_eq!(optimized(&text, &["-ol", "0"]), optimized(&text, &["-O0"]));
    assert_eq!(optimized(&text, &["-ol", "2", "-s", "2", "-sp", "vacuum"]), optimized(&text, &["-Oz"]));
    assert!(optimized(&text, &["-S"]).starts_with(b"(module"));
}

#[test]
fn other_passes_are_refused_by_name() {
    let scratch = with_input(&wasteful(""));
    opt(&scratch, &["--asyncify"]).fails(&["--asyncify changes the module's interface"]);
    opt(&scratch, &["--set-globals=a=1"]).fails(&["--set-globals changes what the module does"]);
    let outcome = opt(&scratch, &["--no-such-pass"]);
    assert!(outcome.status == Some(2) && outcome.stderr.contains("--no-such-pass"), "{outcome:?}");
    assert_eq!(scratch.list("."), ["in.wasm"]);
}

#[test]
fn a_damaged_source_map_is_refused() {
    let scratch = with_input(&wasteful(""));
    for (map, cause) in [
        ("{", "EOF"),
        ("{}", "no `mappings`"),
        (r#"{"mappings": "AA"}"#, "wrong number of fields"),
        (r#"{"mappings": "A!AA"}"#, "damaged number"),
        (r#"{"mappings": "D"}"#, "out of range"),
        (r#"{"mappings": "AAAA;AAAA"}"#, "several lines"),
    ] {
        scratch.write("in.map", map);
        opt(&scratch, &["-ism", "in.map", "-osm", "out.map"]).fails(&["source map in.map", cause]);
    }
    assert_eq!(scratch.list("."), ["in.map", "in.wasm"]);
}

#[test]
fn a_branch_hint_follows_its_branch() {
    for (hint, is_likely) in [(r"\00", false), (r"\01", true)] {
        let text = format!(
            r#"(module (import "" "" (func $g)) (func $unused) (func (export "f") (param i32)
                 (local.get 0) (@metadata.code.branch_hint "{hint}") (if (then (call $g))) (call $g)))"#
        );
        for level in ["-O0", "-O2", "-Oz"] {
            let output = optimized_text(&text, &[level]);
            // A `br_if` goes round the call.
            let is_negated = output.contains("br_if");
            assert_eq!(output.contains("i32.eqz"), is_negated, "{output}");
            let expected = format!(r#"branch_hint "\0{}""#, u8::from(is_likely != is_negated));
            assert!(output.contains(&expected), "{output}");
        }
    }
}

/// Runs `name` of the input and of the output with each of `calls` as its arguments.
#[track_caller]
fn assert_lowered_exactly(scratch: &Scratch, name: &str, calls: &[String]) {
    for module in ["in", "out"] {
        let flags = ["compile", "-O0", "--invoke", name, &format!("{module}.wasm"), "-o", module];
        scratch.wasmelt(&flags).prints("");
    }
    for arguments in calls {
        let [before, after] = ["in", "out"].map(|app| {
            let outcome = Outcome::of(scratch.command(app).args(arguments.split(' ')));
            let trap = outcome.stderr.lines().next().and_then(|line| line.split_once(": "));
            assert!(matches!(outcome.status, Some(0 | 134)), "{outcome:?}");
            (trap.map(|(_, message)| message.to_owned()), outcome.stdout)
        });
        assert_eq!(before, after, "{name} {arguments}");
    }
}

#[test]
fn lowered_copies_and_fills_are_exact() {
    let scratch = with_input(
        r#"(module (memory (export "m") 1)
             (data (i32.const 0) "abcdefghijklmnopqrstuvwxyz0123456789") (data (i32.const 65520) "ABCDEFGHIJKLMNOP")
             (func $digest (result i64) (local $at i32) (local $sum i64)
               (loop $next
                 (local.set $sum (i64.add (i64.mul (local.get $sum) (i64.const 31)) (i64.load8_u (local.get $at))))
                 (br_if $next (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 1))) (i32.const 65536))))
               (local.get $sum))
             (func (export "copy") (param i32 i32 i32) (result i64)
               (memory.copy (local.get 0) (local.get 1) (local.get 2)) (call $digest))
             (func (export "fill") (param i32 i32 i32) (result i64)
               (memory.fill (local.get 0) (local.get 1) (local.get 2)) (call $digest)))"#,
    );
    opt(&scratch, &["-q", "--llvm-memory-copy-fill-lowering"]).prints("");
    assert_validates(&scratch.read("out.wasm"), WasmFeatures::MVP);
    let mut calls = vec![];
    for (first, second) in [(0, 3), (3, 0), (5, 5), (1, 65517), (65517, 1), (65536, 0), (65537, 0), (-1, 400)]
    {
        calls.extend([0, 7, 8, 19, 20, -1].map(|len| format!("{first} {second} {len}")));
    }
    assert_lowered_exactly(&scratch, "copy", &calls);
    assert_lowered_exactly(&scratch, "fill", &calls);
}

#[test]
fn lowered_conversions_are_exact() {
    let mut calls = String::new();
    for (float, operand) in [("f32", "(f32.demote_f64 (local.get 0))"), ("f64", "(local.get 0)")] {
        for sign in ["s", "u"] {
            calls += &format!("(global.set $n (i64.extend8_s (i64.trunc_sat_{float}_{sign} {operand})))");
            calls += &format!("(call $mix (i64.trunc_sat_{float}_{sign} {operand}))");
            calls += &format!("(call $mix (i64.extend_i32_u (i32.trunc_sat_{float}_{sign} {operand})))");
        }
    }
    let functions = "(global $n (mut i64) (i64.const 0)) (global $sum (mut i64) (i64.const 0))
        (func $mix (param i64)
          (global.set $sum (i64.add (i64.mul (global.get $sum) (i64.const 31)) (i64.add (global.get $n) (local.get 0)))))";
    let scratch = with_input(&format!(
        r#"(module {functions} (func (export "f") (param f64) (result i64) {calls} (global.get $sum)))"#
    ));
    opt(&scratch, &["-q", "--llvm-nontrapping-fptoint-lowering", "--signext-lowering"]).prints("");
    assert_validates(&scratch.read("out.wasm"), WasmFeatures::MVP);
    let mut numbers = vec![f64::NAN, f64::INFINITY, 0.0, 0.9, 1.0, 200.5];
    for bound in [31, 32, 63, 64].map(|bits| 2f64.powi(bits)) {
        numbers.extend([
            bound,
            bound.next_down(),
            bound.next_up(),
            bound + 1.0,
            (bound as f32).next_down().into(),
        ]);
    }
    let arguments: Vec<String> =
        numbers.iter().flat_map(|&x| [x, -x]).map(|x| x.to_string().to_lowercase()).collect();
    assert_lowered_exactly(&scratch, "f", &arguments);
}
