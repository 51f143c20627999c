//! `wasmelt opt`. Its part as `wasm-opt` is in `stand_in`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use wasmparser::{Operator, Parser, Payload, Validator, WasmFeatures};

use crate::scratch::{HELLO, Outcome, Scratch};

/// A module with code to spare, and `more` among its fields.
pub fn wasteful(more: &str) -> String {
    format!(
        r#"(module $lib {more}
             (func $unused (result i32) (i32.add (i32.const 100000) (i32.const 200000)))
             (func $sum (export "sum") (result i32) (i32.add (i32.const 100000) (i32.const 200000))))"#
    )
}

fn binary(text: &str) -> Vec<u8> {
    let buffer = wast::parser::ParseBuffer::new(text).unwrap();
    wast::parser::parse::<wast::Wat>(&buffer).unwrap().encode().unwrap()
}

pub fn with_input(text: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("in.wasm", binary(text));
    scratch
}

pub fn opt(scratch: &Scratch, flags: &[&str]) -> Outcome {
    scratch.wasmelt(&[&["opt", "in.wasm", "-o", "out.wasm"], flags].concat())
}

pub fn optimized(text: &str, flags: &[&str]) -> Vec<u8> {
    let scratch = with_input(text);
    opt(&scratch, &[&["-q"], flags].concat()).prints("");
    scratch.read("out.wasm")
}

pub fn optimized_text(text: &str, flags: &[&str]) -> String {
    wasmprinter::print_bytes(optimized(text, flags)).unwrap()
}

#[track_caller]
pub fn assert_validates(module: &[u8], features: WasmFeatures) {
    Validator::new_with_features(WasmFeatures::MVP | features).validate_all(module).unwrap();
}

/// The name of each custom section and the id of each other one.
pub fn sections(module: &[u8]) -> String {
    let label = |payload: wasmparser::Result<Payload>| match payload.unwrap() {
        Payload::CustomSection(section) => Some(section.name().to_owned()),
        payload => payload.as_section().map(|(id, _)| id.to_string()),
    };
    Parser::new(0).parse_all(module).filter_map(label).collect::<Vec<_>>().join(" ")
}

#[test]
fn every_level_keeps_the_behaviour() {
    let scratch = with_input(HELLO);
    let expected = scratch.wasmelt(&["run", "in.wasm"]).stdout;
    assert!(!expected.is_empty());
    for flag in ["-O", "-O0", "-O1", "-O2", "-O3", "-O4", "-Os", "-Oz", "--converge", "--command"] {
        opt(&scratch, &[flag, "-q"]).prints("");
        scratch.wasmelt(&["run", "out.wasm"]).prints(&expected);
    }
}

#[test]
fn the_sizes_are_reported() {
    let scratch = with_input(&wasteful(""));
    let outcome = opt(&scratch, &["-Oz", "-g"]);
    let [before, after] = ["in.wasm", "out.wasm"].map(|name| scratch.read(name).len());
    assert!(after < before && outcome.stdout.is_empty());
    assert!(outcome.stderr.starts_with(&format!("out.wasm: {before} -> {after} bytes (-")), "{outcome:?}");
}

#[test]
fn text_goes_in_and_comes_out() {
    let scratch = Scratch::new();
    scratch.write("in.wat", wasteful(""));
    scratch.wasmelt(&["opt", "-q", "in.wat", "-o", "out.wat"]).prints("");
    assert!(String::from_utf8(scratch.read("out.wat")).unwrap().contains("i32.const 300000"));
}

#[test]
fn names_follow_what_they_name() {
    let globals =
        r#"(global $gone i32 (i32.const 1)) (global $count (export "count") (mut i32) (i32.const 2))"#;
    let text = optimized_text(&wasteful(globals), &["-g"]);
    assert!(
        ["(module $lib", "(func $sum (;0;)", "(global $count (;0;)"].iter().all(|part| text.contains(part)),
        "{text}"
    );
}

#[test]
fn custom_sections_stay_in_their_places() {
    let customs = r#"(@custom "dylink.0" (before first) "\01\04\00\00\00\00") (@custom "middle" (after func) "abc")
        (@custom "after-nothing" (after table) "") (@custom "component-type:x" (after code) "\00\ff")"#;
    let output = optimized(&wasteful(customs), &[]);
    assert_eq!(sections(&output), "dylink.0 1 3 middle after-nothing 7 10 component-type:x name");
    assert!(output.windows(10).any(|window| window == b"\x06middleabc"));
}

#[test]
fn the_producers_gain_one_entry() {
    let scratch = with_input(&wasteful(r#"(@producers (language "C" "17") (processed-by "clang" "19"))"#));
    for _ in 0..2 {
        scratch.wasmelt(&["opt", "-q", "in.wasm", "-o", "in.wasm"]).prints("");
    }
    let text = wasmprinter::print_bytes(scratch.read("in.wasm")).unwrap();
    assert!(text.contains(r#"(language "C" "17")"#) && text.contains(r#"(processed-by "clang" "19")"#));
    assert_eq!(text.matches(r#"(processed-by "wasmelt""#).count(), 1);
}

#[test]
fn sections_with_code_offsets_are_dropped_with_a_note() {
    let customs =
        r#"(@custom ".debug_line" "") (@custom "sourceMappingURL" "\01x") (@producers (sdk "x" "1"))"#;
    let scratch = with_input(&wasteful(customs));
    let outcome = opt(&scratch, &[]);
    assert!(
        outcome.stderr.starts_with("note: dropped")
            && outcome.stderr.contains(".debug_line, sourceMappingURL")
    );
    assert_eq!(sections(&scratch.read("out.wasm")), "1 3 7 10 producers name");

    assert!(!opt(&scratch, &["--strip-dwarf"]).stderr.contains(".debug_line"));
    assert!(!opt(&scratch, &["--strip-debug", "--strip-producers"]).stderr.contains("note"));
    assert_eq!(sections(&scratch.read("out.wasm")), "1 3 7 10");
}

#[test]
fn a_small_module_does_not_grow() {
    // The new entry among the producers is all that would change.
    let text = r#"(module (func (export "f")) (@producers (sdk "x" "1")))"#;
    assert_eq!(optimized(text, &["-Oz"]), binary(text));
    assert!(optimized(text, &["-O2"]).len() > binary(text).len());
}

#[test]
fn a_function_too_large_for_engines_keeps_its_code() {
    // The values wait on the stack across a loop, where the output would need a local for each.
    const VALUES: usize = 50_001;
    let (gives, takes) = ("call $give ".repeat(VALUES), "call $take ".repeat(VALUES));
    let text = format!(
        r#"(module (import "" "" (func $give (result i32))) (import "" "" (func $take (param i32)))
             (func $huge (export "f") {gives} (loop (br_if 0 (call $give))) {takes}))"#
    );
    let scratch = with_input(&text);
    assert!(opt(&scratch, &[]).stderr.starts_with("note: kept the input's code, as huge would be too large"));
    assert_eq!(scratch.read("out.wasm"), scratch.read("in.wasm"));
}

#[test]
fn deep_nesting_needs_no_deep_stack() {
    const DEPTH: usize = 50_000;
    let (opening, closing) =
        ("call $give if loop ".repeat(DEPTH), "call $give br_if 0 end end ".repeat(DEPTH));
    let text = format!(
        r#"(module (import "" "" (func $give (result i32))) (func (export "f") {opening} {closing}))"#
    );
    let output = optimized(&text, &["-O1"]);
    let code = Parser::new(0).parse_all(&output).find_map(|payload| match payload.unwrap() {
        Payload::CodeSectionEntry(body) => body.get_operators_reader().ok(),
        _ => None,
    });
    let loops = code.unwrap().into_iter().filter(|operator| matches!(operator, Ok(Operator::Loop { .. })));
    assert_eq!(loops.count(), DEPTH);
}

#[test]
fn no_feature_is_added() {
    let text = r#"(module (func (export "f") (param i32) (result i32)
        (i32.shr_s (i32.shl (local.get 0) (i32.const 24)) (i32.const 24))))"#;
    assert_validates(&optimized(text, &["-all"]), WasmFeatures::MVP);
}

#[test]
fn a_disabled_feature_is_refused() {
    let scratch = with_input(r#"(module (func (export "f") (result v128) (v128.const i64x2 0 0)))"#);
    opt(&scratch, &["--disable-simd"]).fails(&["uses simd, which is disabled"]);
    opt(&scratch, &["--enable-simd", "-mvp"]).fails(&["uses simd"]);
    opt(&scratch, &["--enable-sim"]).fails(&["there is no feature `sim`"]);
    opt(&scratch, &["-q", "-mvp", "--enable-simd", "--disable-gc", "--enable-threads"]).prints("");
}

#[test]
fn a_function_is_declared_without_bulk_memory() {
    let code = r#"(func $f (export "g")) (func (export "_start") (call $take (ref.func $f)))"#;
    let module = |declaration: &str| {
        format!(r#"(module (import "" "" (func $take (param funcref))) {declaration} {code})"#)
    };
    let by_global = module("(global funcref (ref.func $f))").replace(r#"(export "g")"#, "");
    for (text, flags) in [(by_global, &[][..]), (module(""), &["--command"])] {
        let scratch = with_input(&text);
        let outcome = opt(&scratch, flags);
        assert!(outcome.status == Some(0) && !outcome.stderr.contains("kept the input"), "{outcome:?}");
        assert_validates(&scratch.read("out.wasm"), WasmFeatures::REFERENCE_TYPES);
    }
}

#[test]
fn a_null_exception_needs_no_typed_references() {
    let text = wasteful(
        r#"(global $g (export "g") (mut nullexnref) (ref.null noexn))
           (global $f (export "f") (mut funcref) (ref.null func))
           (func (export "t") (param i32) (local funcref)
             (if (local.get 0) (then (local.set 1 (ref.func $sum))))
             (global.set $g (ref.null noexn))
             (global.set $f (local.get 1)))"#,
    );
    let output = optimized(&text, &[]);
    assert!(output.len() < binary(&text).len());
    assert_validates(&output, WasmFeatures::WASM2 | WasmFeatures::EXCEPTIONS);
}

#[test]
fn the_input_is_kept_rather_than_given_a_feature() {
    // So many clauses and calls get a shared landing pad, which has an `exnref`.
    let clauses: String = (0..50).map(|tag| format!("(catch {tag} 0)")).collect();
    let (tags, calls) = ("(tag) ".repeat(50), "(call $f) ".repeat(50));
    let scratch = with_input(&format!(
        r#"(module (import "" "" (func $f)) {tags} (func (export "f") (try_table {clauses} {calls})))"#
    ));
    let note = "note: kept the input's code, as the optimized module would need reference-types";
    assert!(opt(&scratch, &[]).stderr.starts_with(note));
    assert_eq!(scratch.read("out.wasm"), scratch.read("in.wasm"));
}

/// A module of WebAssembly 1.0, but for a `call_indirect` whose table index is padded as linkers do.
fn with_padded_call() -> Scratch {
    let text = r#"(module (table (export "t") 1 funcref)
        (func (export "f") (call_indirect (i32.const 0)) (nop) (nop) (nop) (nop)))"#;
    let mut module = binary(text);
    let start = module.windows(7).position(|code| code == [0x11, 0, 0, 1, 1, 1, 1]).unwrap();
    module[start + 2..start + 7].copy_from_slice(&[0x80, 0x80, 0x80, 0x80, 0]);
    assert!(Validator::new_with_features(WasmFeatures::MVP).validate_all(&module).is_err());
    // The output's entry among the producers makes it larger than this, so `-Os` would like to keep it.
    module.extend(b"\0\x0b\x09producers\0");
    let scratch = Scratch::new();
    scratch.write("in.wasm", module);
    scratch
}

#[test]
fn a_padded_call_does_not_need_reference_types() {
    let scratch = with_padded_call();
    for level in ["-O0", "-O2", "-Os"] {
        for flag in ["--disable-reference-types", "--disable-call-indirect-overlong", "-mvp"] {
            opt(&scratch, &["-q", level, flag]).prints("");
            assert_validates(&scratch.read("out.wasm"), WasmFeatures::MVP);
        }
    }
}

#[test]
fn a_disabled_feature_may_be_in_the_input_if_the_output_does_without() {
    let dead_simd = "(func (drop (v128.const i64x2 0 0)))";
    let sign_extension = r#"(func (export "f") (param i32) (result i32) (i32.extend8_s (local.get 0)))"#;
    let known_callee =
        r#"(type $t (func (result i32))) (func (export "f") (result i32) (call_ref $t (ref.func $sum)))"#;
    let wide_sum = r#"(func (export "f") (param i64 i64) (result i64)
        (i64.xor (i64.add128 (local.get 0) (local.get 1) (local.get 1) (local.get 0))))"#;
    for field in [dead_simd, sign_extension, known_callee, wide_sum] {
        assert_validates(&optimized(&wasteful(field), &["-mvp"]), WasmFeatures::MVP);
    }
}

#[test]
fn garbage_collection_may_be_disabled_if_no_object_is_left() {
    let boxed = |result: &str, last: &str| {
        format!(
            r#"(rec (type $box (struct (field i32) (field i64))) (type $unbox (func (param i32) (result {result}))))
               (func $unbox (type $unbox) (struct.new $box (local.get 0) (i64.const 1)) {last})
               (func (export "f") (param i32) (result {result}) (call $unbox (local.get 0)))"#
        )
    };
    assert_validates(
        &optimized(&wasteful(&boxed("i32", "(struct.get $box 0)")), &["-mvp"]),
        WasmFeatures::MVP,
    );
    opt(&with_input(&wasteful(&boxed("anyref", ""))), &["--disable-gc"])
        .fails(&["uses gc, which is disabled"]);
}

#[test]
fn a_long_chain_of_objects_needs_no_deep_stack() {
    const LINKS: usize = 50_000;
    let link = |index| format!("(global (ref $link) (struct.new $link (global.get {index})))");
    let chain: String = (0..LINKS).map(link).collect();
    let text = format!(
        r#"(module (type $link (struct (field (ref null $link))))
             (global (ref null $link) (ref.null none)) {chain} (export "last" (global {LINKS})))"#
    );
    let output = optimized_text(&text, &["-Oz"]);
    assert_eq!((output.matches("struct.new").count(), output.matches("global.get").count()), (LINKS, 0));
}

#[test]
fn string_builtins_stay_as_they_are() {
    let text = wasteful(
        r#"(type $chars (array (mut i16)))
           (import "wasm:js-string" "fromCharCodeArray"
             (func $from (param (ref null $chars) i32 i32) (result (ref extern))))
           (import "'" "unused" (global (ref extern)))
           (func (export "empty") (result externref)
             (call $from (array.new_fixed $chars 0) (i32.const 0) (i32.const 0)))"#,
    );
    let output = optimized_text(&text, &["-Oz", "--strip-debug", "--enable-gc"]);
    for kept in ["\n  (type (;0;) (array (mut i16)))", "\"fromCharCodeArray\"", "(global (;0;) (ref extern))"]
    {
        assert!(output.contains(kept), "{kept} is not in {output}");
    }
}

#[test]
fn a_disabled_feature_that_has_no_other_spelling_is_refused() {
    let wide_product = r#"(func (export "f") (param i64) (result i64)
        (i64.xor (i64.mul_wide_u (local.get 0) (local.get 0))))"#;
    let typed_call = r#"(type $t (func)) (func (export "f") (param (ref $t)) (call_ref $t (local.get 0)))"#;
    let tail_call = typed_call.replace("call_ref", "return_call_ref");
    for (field, feature) in [
        (wide_product, "wide-arithmetic"),
        (typed_call, "typed-function-references"),
        (&tail_call, "tail-call"),
    ] {
        let outcome = opt(&with_input(&wasteful(field)), &[&format!("--disable-{feature}")]);
        outcome.fails(&[&format!("uses {feature}, which is disabled")]);
    }
}

#[test]
fn a_command_that_spawns_threads_keeps_their_entry_and_its_memory() {
    let spawn = r#"(import "wasi" "thread-spawn" (func (param i32) (result i32)))"#;
    let rest = r#"(import "env" "memory" (memory 1 1 shared))
        (func (export "_start")) (func (export "wasi_thread_start") (param i32 i32))"#;
    let text = optimized_text(&wasteful(&format!("{spawn} {rest}")), &["--command"]);
    assert!(text.contains("\"wasi_thread_start\"") && text.contains("\"env\" \"memory\""), "{text}");
    assert!(!text.contains("sum"), "{text}");

    let text = optimized_text(&wasteful(rest), &["--command"]);
    assert!(!text.contains("wasi_thread_start"), "{text}");
}

#[test]
fn a_command_loses_its_other_exports() {
    let command = wasteful(r#"(memory (export "memory") 1) (func (export "_start"))"#);
    let text = optimized_text(&command, &["--command"]);
    assert!(text.contains("\"_start\"") && text.contains("\"memory\"") && !text.contains("sum"), "{text}");

    opt(&with_input(&wasteful("")), &["--command"]).fails(&["not a WASI command", "`_start`"]);
    let importer = wasteful(r#"(import "env" "g" (global i32)) (func (export "_start"))"#);
    opt(&with_input(&importer), &["--command"]).fails(&["not a WASI command", "`env.g`"]);
}

#[test]
fn a_command_knows_its_data_until_it_calls_a_foreign_import() {
    let command = r#"(module
        (import "env" "before" (func $before)) (import "env" "f" (func $f)) (import "env" "after" (func $after))
        (memory (export "memory") 1)
        (func (export "_start")
          (if (i32.load (i32.const 0)) (then (call $before)))
          (call $f)
          (if (i32.load (i32.const 0)) (then (call $after)))))"#;
    let text = optimized_text(command, &["--command"]);
    assert!(!text.contains("call $before") && text.contains("call $after"), "{text}");
}

#[test]
fn bad_input_is_refused() {
    opt(&with_input(&wasteful(r#"(@custom "linking" "\02")"#)), &[]).fails(&["in.wasm", "relocatable"]);
    opt(&with_input("(module (func (result i32)))"), &[]).fails(&["in.wasm", "invalid module"]);
    opt(&Scratch::new(), &[]).fails(&["cannot read in.wasm"]);
}

#[test]
fn writing_in_place_is_all_or_nothing() {
    let data = format!(r#"(memory (export "m") 1) (data (i32.const 0) "{}")"#, "x".repeat(5000));
    let scratch = with_input(&wasteful(&data));
    fs::set_permissions(scratch.path("in.wasm"), fs::Permissions::from_mode(0o750)).unwrap();
    let before = scratch.read("in.wasm");
    // The first runs out of room, and the second is killed for it.
    scratch.shell("trap '' XFSZ; ulimit -f 1; $0 opt in.wasm -o in.wasm").fails(&["cannot write in.wasm"]);
    assert_ne!(scratch.shell("ulimit -c 0; ulimit -f 1; $0 opt in.wasm -o in.wasm").status, Some(0));
    assert_eq!((scratch.read("in.wasm"), scratch.list(".")), (before.clone(), vec!["in.wasm".into()]));

    scratch.wasmelt(&["opt", "-q", "in.wasm", "-o", "in.wasm"]).prints("");
    assert!(scratch.read("in.wasm").len() < before.len());
    assert_eq!(fs::metadata(scratch.path("in.wasm")).unwrap().permissions().mode() & 0o777, 0o750);
}

#[test]
fn zeros_are_left_out_of_data_for_size() {
    let text =
        format!(r#"(module (memory (export "m") 1) (data (i32.const 8) "a{}b\00"))"#, r"\00".repeat(100));
    let small = optimized_text(&text, &["-Os"]);
    assert!(small.contains(r#"(i32.const 8) "a")"#) && small.contains(r#"(i32.const 109) "b")"#), "{small}");
    assert_eq!(optimized(&text, &["-O2"]), binary(&text));
}

#[test]
fn functions_are_merged_for_size() {
    let script = include_str!("../cases/merged-functions-keep-their-results.wast");
    let (module, _) = script.split_once("(assert_return").unwrap();
    let copies = |level| {
        let text = optimized_text(module, &[level, "--skip-pass=inline"]);
        ["i32.xor", "i32.ctz"].map(|operator| text.matches(operator).count())
    };
    assert_eq!([copies("-O2"), copies("-Os"), copies("-Oz")], [[2, 2], [1, 2], [1, 1]]);
}

#[test]
fn functions_that_are_alike_become_neighbours() {
    let function = |name: &str, first: &str, offset: u32| {
        let load = |at: u32| format!("(call $use (i32.load offset={} (local.get 0)))", offset + at);
        let loads: String = [0, 4, 8].map(load).concat();
        format!(r#"(func ${name} (export "{name}") (param i32) (call $use ({first} (local.get 0))) {loads})"#)
    };
    let functions =
        [("a", "i32.clz", 0), ("b", "i32.ctz", 100), ("c", "i32.popcnt", 0), ("d", "i32.eqz", 100)];
    let functions = functions.map(|(name, first, offset)| function(name, first, offset)).concat();
    let text =
        wasteful(&format!(r#"(import "" "" (func $use (param i32))) (memory (export "m") 1) {functions}"#));
    let output = optimized_text(&text, &["-Os"]);
    assert!(
        ["$a (;1;)", "$c (;2;)", "$b (;3;)", "$d (;4;)"].iter().all(|it| output.contains(it)),
        "{output}"
    );
}

#[test]
fn code_that_repeats_has_the_same_locals() {
    // In the first copy, `$held` takes the lowest local. In the second, that is free again.
    let copy = "(local.set $x (i32.clz (call $give))) (call $use (local.get $x)) (call $use (local.get $x)) (call $other)";
    let text = wasteful(&format!(
        r#"(import "" "" (func $give (result i32))) (import "" "" (func $use (param i32))) (import "" "" (func $other))
           (import "" "" (func $all (param i32 i32 i32 i32 i32 i32 i32 i32)))
           (func (export "f") (local $held i32) (local $x i32)
             (local.set $held (call $give)) (call $all {many}) {copy} (call $all {many}) {copy})"#,
        many = "(local.get $held)".repeat(8)
    ));
    let output = optimized_text(&text, &["-Oz"]);
    let locals: Vec<_> =
        output.split("i32.clz").skip(1).map(|rest| rest.lines().nth(1).unwrap().trim()).collect();
    assert_eq!(locals, ["local.tee 1", "local.tee 1"], "{output}");
}
