//! The shape of code, types and globals with garbage collection.

use wasmparser::WasmFeatures;

use super::{encode, optimized, without_comments};
use crate::settings::OptLevel;

fn lines(fields: &str, level: OptLevel) -> Vec<String> {
    let program = optimized(&format!("(module {fields})"), level);
    let text = wasmprinter::print_bytes(encode(&program, WasmFeatures::WASM3, true)).unwrap();
    text.lines().map(String::from).collect()
}

/// Checks the locals and code that come of `function`, after the local clean-up.
#[track_caller]
fn check(function: &str, expected: &str) {
    let fields = format!(
        r#"(rec (type $base (sub (struct (field i32))))
                (type $left (sub $base (struct (field i32) (field (ref null $base)))))
                (type $right (sub $base (struct (field i32) (field i64))))
                (type $bytes (array (mut i8))))
           (import "" "" (func $give (result (ref null $base))))
           (import "" "" (func $take (param (ref $base))))
           (import "" "" (func $make (result (ref $base))))
           (import "" "" (func $take_left (param (ref $left))))
           (import "" "" (func $take_both (param (ref $base) (ref null $base))))
           (func {function})"#
    );
    let lines = lines(&fields, OptLevel::O1);
    let start = lines.iter().rposition(|line| line.starts_with("  (func")).unwrap();
    let body = lines[start + 1..].iter().take_while(|line| line.starts_with("    "));
    assert_eq!(body.map(|line| without_comments(line)).collect::<Vec<_>>().join(", "), expected);
}

/// Checks the lines of the module that have `keyword`.
#[track_caller]
fn check_section(fields: &str, keyword: &str, expected: &[&str]) {
    let lines = lines(fields, OptLevel::O0);
    let found: Vec<_> =
        lines.iter().filter(|line| line.contains(keyword)).map(|line| without_comments(line)).collect();
    assert_eq!(found, expected);
}

#[test]
fn a_join_has_the_least_upper_bound_and_needs_no_cast() {
    check(
        "(param (ref $left) (ref $right) i32)
         (call $take (ref.cast (ref $base) (select (result anyref) (local.get 0) (local.get 1) (local.get 2))))",
        "local.get 0, local.get 1, local.get 2, select (result (ref 0)), call 1",
    );
}

#[test]
fn a_cast_that_cannot_fail_is_written_only_for_a_use_that_needs_it() {
    let function = |then: &str| {
        format!(
            "(param anyref) (if (ref.test (ref $left) (local.get 0))
               (then (local.set 0 (ref.cast (ref $left) (local.get 0))) {then}))"
        )
    };
    check(
        &function("(drop (call $give)) (call $take_left (ref.cast (ref $left) (local.get 0)))"),
        "local.get 0, ref.test (ref 1), i32.eqz, br_if 0, local.get 0, ref.cast (ref 1), call 0, drop, call 3",
    );
    check(
        &function("(call $take (struct.new $base (ref.is_null (extern.convert_any (local.get 0)))))"),
        "local.get 0, ref.test (ref 1), i32.eqz, br_if 0, local.get 0, extern.convert_any, ref.is_null, \
         struct.new 0, call 1",
    );
}

#[test]
fn a_default_for_null_is_a_br_on_non_null() {
    check(
        "(call $take (block (result (ref $base)) (br_on_non_null 0 (call $give)) (call $make)))",
        "block (result (ref 0)), call 0, br_on_non_null 0, call 2, end, call 1",
    );
}

#[test]
fn a_test_for_null_hands_on_its_reference() {
    check(
        "(local (ref null $base)) (local.set 0 (call $give))
         (if (i32.eqz (ref.is_null (local.get 0))) (then (call $take (ref.as_non_null (local.get 0)))))",
        "call 0, br_on_null 0, call 1",
    );
}

#[test]
fn an_operand_above_one_that_is_handed_on_may_still_be_null() {
    check(
        "(param (ref null $base)) (local (ref null $base)) (local.set 1 (call $give))
         (if (i32.eqz (ref.is_null (local.get 1)))
           (then (call $take_both (ref.as_non_null (local.get 1)) (local.get 0))))",
        "call 0, br_on_null 0, local.get 0, call 4",
    );
}

#[test]
fn a_test_and_its_cast_are_a_br_on_cast() {
    check(
        "(call $take_left (block (result (ref $left))
           (br_on_cast 0 (ref null $base) (ref $left) (call $give)) (drop) (drop (call $make)) (unreachable)))",
        "block (result (ref 1)), call 0, br_on_cast 0 anyref (ref 1), drop, call 2, drop, unreachable, end, call 3",
    );
}

#[test]
fn a_local_excludes_null_where_validation_lets_it() {
    check(
        "(local (ref null $base)) (local.set 0 (call $make))
         (call $take (ref.as_non_null (local.get 0))) (call $take (ref.as_non_null (local.get 0)))",
        "(local (ref 0)), call 2, local.tee 0, call 1, local.get 0, call 1",
    );
}

#[test]
fn an_access_does_the_check_for_null_before_it() {
    check("(result i32) (struct.get $base 0 (ref.as_non_null (call $give)))", "call 0, struct.get 0 0");
    // The call must not happen if the check traps.
    check(
        "(result i32) (ref.as_non_null (call $give)) (drop (call $make)) (struct.get $base 0)",
        "call 0, ref.as_non_null, call 2, drop, struct.get 0 0",
    );
}

#[test]
fn zeros_are_defaults() {
    check(
        "(result anyref anyref)
         (struct.new $left (i32.const 0) (ref.null none)) (array.new $bytes (i32.const 0) (i32.const 5))",
        "struct.new_default 1, i32.const 5, array.new_default 3",
    );
}

#[test]
fn an_object_gets_a_global_only_if_it_is_shared() {
    check_section(
        r#"(type $list (struct (field (ref null $list)) (field externref)))
           (global (export "a") (mut anyref)
             (struct.new $list (struct.new_default $list) (extern.convert_any (ref.i31 (i32.const -3)))))
           (global $shared anyref (struct.new_default $list))
           (global (export "b") externref (extern.convert_any (global.get $shared)))"#,
        "  (global",
        &[
            "(global (ref 0) struct.new_default 0)",
            "(global (mut anyref) struct.new_default 0 i32.const -3 ref.i31 extern.convert_any struct.new 0)",
            "(global externref global.get 0 extern.convert_any)",
        ],
    );
}

#[test]
fn a_group_keeps_its_unused_types_only_if_the_outside_can_tell() {
    let fields = |boundary: &str| {
        format!(
            r#"(rec (type (array i8)) (type $used (sub (struct))))
               (import "" "" (global {boundary}))
               (global (ref $used) (struct.new $used))"#
        )
    };
    for boundary in ["i32", "externref", "funcref", "arrayref", "i31ref"] {
        check_section(&fields(boundary), "(type", &["(type (struct))"]);
    }
    for boundary in ["anyref", "structref", "(ref $used)"] {
        check_section(&fields(boundary), "(type", &["(type (array i8))", "(type (sub (struct)))"]);
    }
}
