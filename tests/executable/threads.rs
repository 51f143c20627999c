//! wasi-threads. Each program is `tests/threads/prelude.wat` and a few more fields, and traps if it finds a fault.
//!
//! A race shows only now and then, so `LITMUS_RUNS=10000` repeats each run that can have one.

mod ending;
mod wasi;

use std::{env, fs};

use crate::scratch::{Outcome, Scratch};

const PRELUDE: &str = include_str!("../threads/prelude.wat");

fn program(fields: &str) -> String {
    format!("(module {PRELUDE} {fields})")
}

fn runs() -> usize {
    env::var("LITMUS_RUNS").map_or(1, |runs| runs.parse().unwrap())
}

/// Runs a program as it is at the lowest level and the highest, and once `opt` has taken it for a command.
fn litmus(name: &str) {
    let path = format!("{}/tests/threads/litmus/{name}.wat", env!("CARGO_MANIFEST_DIR"));
    let scratch = Scratch::new();
    scratch.write("app.wat", program(&fs::read_to_string(path).unwrap()));
    let optimized = scratch.wasmelt(&["opt", "--command", "--verify", "app.wat", "-o", "app.wasm"]);
    assert_eq!(optimized.status, Some(0), "{optimized:?}");
    let builds = [["-O0", "app.wat", "plain"], ["-O2", "app.wat", "whole"], ["-O1", "app.wasm", "rewritten"]];
    for [level, input, output] in builds {
        scratch.wasmelt(&["compile", "--verify", level, input, "-o", output]).prints("");
    }
    for [_, _, output] in builds.iter().cycle().take(runs().max(builds.len())) {
        Outcome::of(&mut scratch.command(output)).prints("");
    }
}

#[test]
fn store_buffering() {
    litmus("store-buffering");
}

#[test]
fn message_passing() {
    litmus("message-passing");
}

#[test]
fn one_reading() {
    litmus("one-reading");
}

#[test]
fn counters() {
    litmus("counters");
}

#[test]
fn wait_and_notify() {
    litmus("wait-and-notify");
}

#[test]
fn growth() {
    litmus("growth");
}

#[test]
fn instances() {
    litmus("instances");
}

#[test]
fn a_wait_compares_all_its_bits_and_is_a_deadlock_only_if_no_thread_is_left() {
    let fields = "
        (func $thread (param i32))
        (func $main
          (i64.store (i32.const 0) (i64.const 0x100000000))
          (call $equal (memory.atomic.wait64 (i32.const 0) (i64.const 0) (i64.const -1)) (i32.const 1))
          (call $equal (memory.atomic.wait64 (i32.const 0) (i64.const 0x100000000) (i64.const 1000)) (i32.const 2))
          (call $equal (memory.atomic.wait32 (i32.const 0) (i32.const 0) (i64.const 0)) (i32.const 2))
          (drop (memory.atomic.wait32 (i32.const 0) (i32.const 0) (i64.const -1))))";
    Scratch::with_app(&program(fields), &[])
        .app(&[])
        .traps("deadlock: the only thread waits with no timeout");
}

/// As the proposal has it, though it is why linkers make such segments passive.
#[test]
fn each_thread_applies_the_active_segments_again() {
    let fields = r#"
        (data (i32.const 0) "\07")
        (func $thread (param i32))
        (func $main
          (call $equal (i32.atomic.rmw.xchg (i32.const 0) (i32.const 8)) (i32.const 7))
          (call $start (i32.const 0))
          (call $join (i32.const 1))
          (call $equal (i32.load (i32.const 0)) (i32.const 7)))"#;
    Scratch::with_app(&program(fields), &[]).app(&[]).prints("");
}

/// Room for the memory's reservation of 8 GiB, and for 4 GiB more.
const WITH_LITTLE_ROOM: &str = "ulimit -v 12582912 && exec ./app";

#[test]
fn when_no_thread_can_be_made_the_call_fails_and_the_program_goes_on() {
    let fields = "
        (func $thread (param i32) (call $await (i32.const 0) (i32.const 1)))
        (func $main (local $threads i32) (local $result i32)
          (loop $next
            (local.set $result (call $spawn (i32.const 0)))
            (if (i32.gt_s (local.get $result) (i32.const 0))
              (then
                (call $equal (local.get $result) (local.tee $threads (i32.add (local.get $threads) (i32.const 1))))
                (call $assert (i32.lt_u (local.get $threads) (i32.const 16)))
                (br $next))))
          (call $equal (local.get $result) (i32.const -6))
          (call $assert (local.get $threads))
          (call $raise (i32.const 0))
          (call $join (local.get $threads)))";
    Scratch::with_app(&program(fields), &["--stack-size", "256M"]).shell(WITH_LITTLE_ROOM).prints("");
}

/// Each thread maps 64 MiB of stack, 76 MiB of table and 3 GiB for exceptions. It gives those back only after it
/// has been joined, so the limit leaves room for some to lag. One that reuses a mapping must find nothing left in it.
#[test]
fn a_thread_that_ends_gives_back_what_it_mapped() {
    let fields = "
        (table $table 0 exnref)
        (table $last 10 10 exnref)
        (tag $tag)
        (func $thread (param i32)
          (block $caught (result exnref) (try_table (catch_all_ref $caught) (throw $tag)) unreachable)
          (call $equal (table.grow $table (i32.const 1)) (i32.const 0))
          (call $assert (ref.is_null (table.get $last (i32.const 9))))
          (table.set $last (i32.const 9) (table.get $table (i32.const 0))))
        (func $main (local $threads i32)
          (loop $next
            (call $start (i32.const 0))
            (call $join (local.tee $threads (i32.add (local.get $threads) (i32.const 1))))
            (br_if $next (i32.lt_u (local.get $threads) (i32.const 2000)))))";
    let with_room_for_sixty = "ulimit -v 209715200 && exec ./app";
    Scratch::with_app(&program(fields), &["--stack-size", "64M"]).shell(with_room_for_sixty).prints("");
}

#[test]
fn a_spawn_fails_if_there_is_no_function_for_the_thread() {
    let source = r#"(import "wasi" "thread-spawn" (func $spawn (param i32) (result i32)))
        (func (export "f") (result i32) (call $spawn (i32.const 0)))"#;
    Scratch::with_app(source, &["--invoke", "f"]).app(&[]).prints("-6\n");
}

#[test]
fn a_shared_memory_is_provided_without_threads_too() {
    let source = r#"(import "env" "memory" (memory 2 9 shared)) (data (i32.const 8) "\05")
        (func (export "f") (result i32 i32 i32) (i32.load (i32.const 8)) (memory.grow (i32.const 2))
          (memory.grow (i32.const 1)))"#;
    Scratch::with_app(source, &["--invoke", "f", "--max-memory", "256K"]).app(&[]).prints("5\n2\n-1\n");
}

#[test]
fn a_module_whose_threads_could_not_work_is_refused() {
    let spawn = r#"(import "wasi" "thread-spawn" (func (param i32) (result i32)))"#;
    let memory = r#"(import "env" "memory" (memory 1 1 shared))"#;
    let cases = [
        (format!("{spawn} (memory 1 1 shared)"), "--import-memory"),
        (format!(r#"{spawn} (import "env" "memory" (memory 1))"#), "unknown import `env.memory`"),
        (format!(r#"{spawn} (func (export "wasi_thread_start"))"#), "`wasi_thread_start` has type"),
        (r#"(import "wasi" "thread-spawn" (func))"#.into(), "`wasi.thread-spawn` has type"),
        (format!("{memory} {memory}"), "imported twice"),
    ];
    for (fields, message) in cases {
        let scratch = Scratch::new();
        scratch.write("app.wat", format!(r#"{fields} (func (export "_start"))"#));
        scratch.wasmelt(&["compile", "app.wat"]).fails(&[message]);
    }
}
