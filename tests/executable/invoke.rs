//! `--invoke`: arguments from the command line, and results on standard output.

use crate::scratch::Scratch;

const ECHO: &str = r#"(module
  (func (export "echo") (param i32 i64 f32 f64) (result i32 i64 f32 f64)
    (local.get 0) (local.get 1) (local.get 2) (local.get 3)))"#;

#[test]
fn numbers_go_in_and_come_out() {
    let scratch = Scratch::with_app(ECHO, &["--invoke", "echo"]);
    scratch
        .app(&["-1", "-9223372036854775808", "0.1", "1e3"])
        .prints("-1\n-9223372036854775808\n0.1\n1000\n");
    scratch.app(&["4294967295", "0x7f", "-inf", "nan", "extra"]).prints("-1\n127\n-inf\nNaN\n");
    scratch.wasmelt(&["run", "--invoke=echo", "app.wat", "-1", "-2", "-3", "-0"]).prints("-1\n-2\n-3\n-0\n");
}

#[test]
fn a_bad_argument_is_named() {
    let scratch = Scratch::with_app(ECHO, &["--invoke", "echo"]);
    scratch.app(&["1", "2"]).fails(&["too few arguments", "expected 4"]);
    scratch.app(&["4294967296", "0", "0", "0"]).fails(&["`4294967296` is not a valid i32"]);
    scratch.app(&["-2147483649", "0", "0", "0"]).fails(&["not a valid i32"]);
    scratch.app(&["0", "0", "1,5", "0"]).fails(&["`1,5` is not a valid f32"]);
    scratch.shell("./app 0 0 0 0 >/dev/full").fails(&["cannot write to standard output"]);
}

#[test]
fn vectors_and_references_can_be_results_only() {
    let source = r#"(module
      (func $f (export "f") (result v128 funcref externref)
        (v128.const i64x2 5 1) (ref.func $f) (ref.null extern))
      (func (export "g") (param v128)))"#;
    let scratch = Scratch::with_app(source, &["--invoke=f"]);
    scratch.app(&[]).prints("18446744073709551621\n<funcref>\n<null externref>\n");
    scratch.wasmelt(&["run", "--invoke=g", "app.wat"]).fails(&["`g` has a parameter of type v128"]);
}

#[test]
fn the_start_function_and_initialize_come_first() {
    let source = r#"(module
      (global $digits (mut i32) (i32.const 0))
      (func $push (param i32)
        (global.set $digits (i32.add (i32.mul (global.get $digits) (i32.const 10)) (local.get 0))))
      (func $start (call $push (i32.const 1)))
      (start $start)
      (func (export "_initialize") (call $push (i32.const 2)))
      (func (export "f") (param i32) (result i32) (call $push (local.get 0)) (global.get $digits)))"#;
    Scratch::with_app(source, &["--invoke=f"]).app(&["3"]).prints("123\n");
}

#[test]
fn the_most_values_that_a_function_can_have_pass() {
    let (types, gets) = ("i64 ".repeat(1000), (0..1000).map(|index| format!("(local.get {index})")));
    let source =
        format!(r#"(func (export "f") (param {types}) (result {types}) {})"#, gets.collect::<String>());
    let numbers: Vec<_> = (0..1000).map(|number| number.to_string()).collect();
    let arguments: Vec<_> = numbers.iter().map(String::as_str).collect();
    Scratch::with_app(&source, &["--invoke=f"]).app(&arguments).prints(&(numbers.join("\n") + "\n"));
}
