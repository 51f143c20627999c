//! Checks the rules that serve only size, and where each holds back.

use wasmparser::WasmFeatures;

use super::{check, code_with, encode_with, parse};
use crate::settings::Settings;

const AN_IF: &str = "(if (local.get 0) (then (call $take (i32.const 1))))";

#[test]
fn a_value_waits_beneath_an_if() {
    check(
        &format!("(param i32) (local i32) (local.set 1 (call $give)) {AN_IF} (call $take (local.get 1))"),
        "call 0, local.get 0, if, i32.const 1, call 1, end, call 1",
    );
}

#[test]
fn a_waiting_value_keeps_its_local_for_other_reads() {
    check(
        "(param i32) (local i32) (local.set 1 (call $give))
         (if (local.get 0) (then (call $take (local.get 1)))) (call $take (local.get 1))",
        "(local i32), call 0, local.tee 1, local.get 0, if, local.get 1, call 1, end, call 1",
    );
}

#[test]
fn a_waiting_value_keeps_its_local_for_the_next_iteration() {
    check(
        &format!(
            "(param i32) (local i32) (loop (call $take (local.get 1)) (local.set 1 (call $give)) {AN_IF}
               (br_if 0 (local.get 1)))"
        ),
        "(local i32), loop, local.get 1, call 1, call 0, local.tee 1, local.get 0, if, i32.const 1, call 1, end, \
         br_if 0, end",
    );
}

#[test]
fn a_waiting_value_becomes_the_first_operand_where_the_order_is_free() {
    let function = |operator: &str| {
        format!(
            "(param i32) (result i32) (local i32) (local.set 1 (call $give)) {AN_IF}
             ({operator} (call $give) (local.get 1))"
        )
    };
    check(&function("i32.lt_u"), "call 0, local.get 0, if, i32.const 1, call 1, end, call 0, i32.gt_u");
    check(
        &function("i32.sub"),
        "(local i32), call 0, local.set 1, local.get 0, if, i32.const 1, call 1, end, call 0, local.get 1, i32.sub",
    );
}

#[test]
fn a_value_does_not_wait_while_its_local_may_change() {
    check(
        "(param i32) (local i32) (local.set 1 (call $give))
         (block (br_if 0 (local.get 0)) (br_if 0 (call $give)) (local.set 1 (call $give)))
         (call $take (local.get 1))",
        "(local i32), call 0, local.set 1, local.get 0, i32.eqz, if, call 0, br_if 0, call 0, local.set 1, end, \
         local.get 1, call 1",
    );
}

#[test]
fn arithmetic_sinks_to_its_use_but_a_division_stays() {
    let function = |operator: &str| {
        format!(
            "(param i32 i32) (local i32) (local.set 2 ({operator} (local.get 1) (local.get 0)))
             (if (call $give) (then (call $take (local.get 2))))"
        )
    };
    check(&function("i32.sub"), "call 0, i32.eqz, br_if 0, local.get 1, local.get 0, i32.sub, call 1");
    check(&function("i32.div_u"), "local.get 1, local.get 0, i32.div_u, call 0, i32.eqz, br_if 0, call 1");
}

#[test]
fn arithmetic_enters_a_loop_unless_speed_is_spared() {
    let function = "(param i32) (local i32) (local.set 1 (i32.clz (local.get 0)))
                    (loop (call $take (local.get 1)) (br_if 0 (call $give)))";
    check(function, "loop, local.get 0, i32.clz, call 1, call 0, br_if 0, end");
    assert_eq!(
        code_with(function, &Settings { for_size: true, spares_speed: true, ..Settings::default() }),
        "local.get 0, i32.clz, local.set 0, loop, local.get 0, call 1, call 0, br_if 0, end"
    );
}

#[test]
fn a_constant_joins_the_offset_only_if_nothing_can_wrap() {
    let function = |offset: u32, shift: u32, addend: u32| {
        format!(
            "(param i32) (result i32)
             (i32.load offset={offset} (i32.add (i32.shr_u (local.get 0) (i32.const {shift})) (i32.const {addend})))"
        )
    };
    let shifted = "local.get 0, i32.const 2, i32.shr_u";
    check(&function(4, 2, 4096), &format!("{shifted}, i32.load offset=4100"));
    check(&function(0, 2, 0xc000_0000), &format!("{shifted}, i32.load offset=3221225472"));
    check(&function(0, 2, 0xc000_0001), &format!("{shifted}, i32.const -1073741823, i32.add, i32.load"));
    check(&function(u32::MAX, 2, 1), &format!("{shifted}, i32.const 1, i32.add, i32.load offset=4294967295"));
}

#[test]
fn a_sum_that_is_more_than_an_address_stays() {
    check(
        "(param i32) (i32.store (local.tee 0 (i32.add (i32.clz (local.get 0)) (i32.const 8))) (local.get 0))",
        "local.get 0, i32.clz, i32.const 8, i32.add, local.tee 0, local.get 0, i32.store",
    );
}

/// The module of a function that has `statement` so many times, as text.
fn repeated(statement: &str, count: usize, settings: &Settings) -> String {
    let text = format!("(module (func $f (param i64) {}))", statement.repeat(count));
    wasmprinter::print_bytes(encode_with(&parse(&text), WasmFeatures::WASM1, settings)).unwrap()
}

#[test]
fn a_long_and_frequent_constant_is_pooled() {
    let smallest = Settings { for_size: true, ..Settings::default() };
    let long = "(call $f (i64.const 123456789))";
    let text = repeated(long, 20, &smallest);
    assert!(text.contains("(global (;0;) i64 i64.const 123456789)"), "{text}");
    assert_eq!(text.matches("global.get 0").count(), 20);

    let divisor = "(call $f (i64.div_u (local.get 0) (i64.const 123456789)))";
    for text in [
        repeated(long, 3, &smallest),
        repeated("(call $f (i64.const 1234))", 100, &smallest),
        repeated(divisor, 20, &smallest),
        repeated(long, 20, &Settings { spares_speed: true, ..smallest.clone() }),
        repeated(long, 20, &Settings::default()),
    ] {
        assert!(!text.contains("global"), "{text}");
    }
}
