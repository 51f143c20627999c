//! The garbage-collected heap of an executable: its limit, its size, and who pays for it.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use crate::scratch::{HELLO, Scratch};

/// `$list` makes a list of so many nodes, of 16 bytes each. `$pause` prints a line, and waits for one.
fn program(start: &str) -> String {
    format!(
        r#"(module
          (import "wasi_snapshot_preview1" "fd_read" (func $read (param i32 i32 i32 i32) (result i32)))
          (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
          (type $node (struct (field (ref null $node))))
          (type $longs (array (mut i64)))
          (memory (export "memory") 1)
          (data (i32.const 0) "\10\00\00\00\01\00\00\00")
          (global $kept (mut (ref null $node)) (ref.null none))
          (global $array (mut (ref null $longs)) (ref.null none))
          (func $list (param $n i32)
            (global.set $kept (ref.null none))
            (loop $again
              (global.set $kept (struct.new $node (global.get $kept)))
              (br_if $again (local.tee $n (i32.sub (local.get $n) (i32.const 1))))))
          (func $check (param $n i32) (local $node (ref null $node))
            (local.set $node (global.get $kept))
            (loop $again
              (local.set $node (struct.get $node 0 (local.get $node)))
              (br_if $again (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
            (if (i32.eqz (ref.is_null (local.get $node))) (then unreachable)))
          (func $churn (param $lists i32)
            (loop $again
              (call $list (i32.const 1000))
              (call $check (i32.const 1000))
              (br_if $again (local.tee $lists (i32.sub (local.get $lists) (i32.const 1))))))
          (func $pause
            (i32.store8 (i32.const 16) (i32.const 10))
            (drop (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8)))
            (drop (call $read (i32.const 0) (i32.const 0) (i32.const 1) (i32.const 8))))
          (func $main (export "_start") {start}))"#
    )
}

const FULL: &str = "out of memory: the garbage-collected heap is full";

#[test]
fn live_data_may_nearly_fill_the_limit_and_garbage_does_not_count() {
    let start =
        "(call $churn (i32.const 5000)) (call $list (i32.const 240000)) (call $check (i32.const 240000))";
    Scratch::with_app(&program(start), &["--max-memory=4M"]).app(&[]).prints("");
}

#[test]
fn running_out_is_a_trap_with_a_backtrace() {
    let start = "(call $list (i32.const 270000)) (call $check (i32.const 270000))";
    let scratch = Scratch::with_app(&program(start), &["--max-memory=4M"]);
    let outcome = scratch.app(&[]);
    assert!(outcome.traps(FULL)[0].contains("list"));
}

#[test]
fn an_array_past_the_limit_traps_at_once() {
    let start = "(global.set $array (array.new $longs (i64.const 1) (i32.const -1)))
        (drop (array.get $longs (global.get $array) (i32.const 5)))";
    Scratch::with_app(&program(start), &["-O0", "--max-memory=1G"]).app(&[]).traps(FULL);
}

#[test]
fn the_heap_shrinks_with_the_live_data() {
    const MIB: u64 = 1 << 10;
    let start = "(call $list (i32.const 4000000)) (call $pause) (call $check (i32.const 4000000))
        (call $churn (i32.const 300000)) (call $pause)";
    let scratch = Scratch::with_app(&program(start), &[]);
    let mut app =
        Command::new(scratch.path("app")).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, mut output) = (app.stdin.take().unwrap(), BufReader::new(app.stdout.take().unwrap()));
    let mut resident_at_pause = || {
        output.read_line(&mut String::new()).unwrap();
        let status = fs::read_to_string(format!("/proc/{}/status", app.id())).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap();
        input.write_all(b"\n").unwrap();
        line.trim().trim_end_matches(" kB").parse::<u64>().unwrap()
    };
    let (large, small) = (resident_at_pause(), resident_at_pause());
    assert!((60 * MIB..100 * MIB).contains(&large), "64 MB of nodes took {large} KiB");
    assert!(small < 24 * MIB, "the heap stayed at {small} KiB");
    assert!(app.wait().unwrap().success());
}

#[test]
fn only_a_program_that_allocates_has_the_collector() {
    let has_collector = |source: &str| {
        let executable = Scratch::with_app(source, &[]).read("app");
        memchr::memmem::find(&executable, b"gc::minor::collect").is_some()
    };
    assert!(has_collector(&program("(call $churn (i32.const 1))")));
    assert!(!has_collector(HELLO));
}

#[test]
fn a_null_object_and_an_address_that_wraps_have_their_own_traps() {
    let source = |body| {
        format!(
            r#"(module (type $box (struct (field i32))) (memory 1)
              (global $box (mut (ref null $box)) (ref.null none))
              (func (export "_start") (drop {body})))"#
        )
    };
    let null = source("(struct.get $box 0 (global.get $box))");
    let wraps = source("(i32.load (i32.add (i32.load (i32.const 0)) (i32.const -65528)))");
    Scratch::with_app(&null, &["-O0"]).app(&[]).traps("null reference");
    Scratch::with_app(&wraps, &["-O0"]).app(&[]).traps("out of bounds memory access");
}

/// The fields reach past the addresses that fault, and into those of the memory.
#[test]
fn a_far_field_of_a_null_object_traps() {
    const FIELDS: usize = 5000;
    let get = |field| format!("(i32x4.extract_lane 0 (struct.get $wide {field} (global.get $wide)))");
    // A field that is never read would take no room.
    let read_all: String =
        (0..FIELDS).map(|field| format!("(i32.store (i32.const 0) {})", get(field))).collect();
    let set = format!("(struct.set $wide {} (global.get $wide) (v128.const i64x2 1 1))", FIELDS - 1);
    for access in [format!("(i32.store (i32.const 0) {})", get(FIELDS - 1)), set] {
        let source = format!(
            r#"(module (type $wide (struct {})) (memory 2)
              (global $wide (mut (ref null $wide)) (struct.new_default $wide))
              (func (export "_start") {read_all} (global.set $wide (ref.null none)) {access}))"#,
            "(field (mut v128))".repeat(FIELDS)
        );
        Scratch::with_app(&source, &["-O0"]).app(&[]).traps("null reference");
    }
}

#[test]
fn objects_and_threads_are_refused_together() {
    let scratch = Scratch::new();
    scratch.write(
        "app.wat",
        r#"(module (type (struct))
          (import "wasi" "thread-spawn" (func (param i32) (result i32)))
          (import "env" "memory" (memory 1 1 shared))
          (func (export "wasi_thread_start") (param i32 i32))
          (func (export "_start")))"#,
    );
    scratch
        .wasmelt(&["compile", "app.wat"])
        .fails(&["garbage-collected types in a module that spawns threads"]);
}
