//! Any thread ends the process, whatever the others are doing.

use std::process::Stdio;

use super::{program, runs};
use crate::scratch::{Outcome, Scratch};

/// `$block` never returns, in one of six ways.
const BLOCK: &str = "
    (func $block (param $way i32)
      (call $raise (i32.const 0))
      (block $write (block $open (block $sleep (block $read (block $wait (block $spin
        (br_table $spin $wait $read $sleep $open $write (local.get $way)))
        (loop $forever (br $forever)))
        (drop (memory.atomic.wait32 (i32.const 64) (i32.const 0) (i64.const -1))) unreachable)
        (drop (call $read (i32.const 0) (i32.const 128) (i32.const 1))) unreachable)
        (i64.store offset=24 (global.get $own) (i64.const 1000000000000000))
        (drop (call $poll_oneoff (global.get $own) (i32.const 512) (i32.const 1) (i32.const 128))) unreachable)
        (drop (call $open (i32.const 0x66))) unreachable)
      (drop (call $write (i32.const 1) (i32.const 0) (i32.const 0x400000))) unreachable)

    (func $start_blocked (param $ways i32)
      (loop $next
        (call $start (local.tee $ways (i32.sub (local.get $ways) (i32.const 1))))
        (br_if $next (local.get $ways))))";

/// Runs a program whose input never ends and whose output is never read.
fn run_blocked(fields: &str, check: impl Fn(Outcome)) {
    let scratch = Scratch::with_app(&program(&format!("{BLOCK} {fields}")), &["--dir", "."]);
    scratch.make_fifo("f");
    for _ in 0..runs() {
        let mut command = scratch.command("app");
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let _pipes = (child.stdin.take(), child.stdout.take());
        check(child.wait_with_output().unwrap().into());
    }
}

#[test]
fn the_return_of_the_main_thread_ends_those_that_are_blocked() {
    let fields = "
        (func $thread (param $way i32) (call $block (local.get $way)))
        (func $main (call $start_blocked (i32.const 6)) (call $await (i32.const 0) (i32.const 6)))";
    run_blocked(fields, |outcome| outcome.prints(""));
}

/// A program in which six threads block, the main one among them, and then a seventh does `last`.
fn with_last(last: &str) -> String {
    format!(
        "(func $thread (param $way i32)
           (if (i32.lt_u (local.get $way) (i32.const 6)) (then (call $block (local.get $way))))
           (call $await (i32.const 0) (i32.const 6))
           (call $last))
         (func $last {last})
         (func $main (call $start (i32.const 6)) (call $start_blocked (i32.const 5)) (call $block (i32.const 5)))"
    )
}

#[test]
fn an_exit_in_any_thread_ends_those_that_are_blocked() {
    run_blocked(&with_last("(call $exit (i32.const 33))"), |outcome| {
        assert_eq!((outcome.status, &*outcome.stderr), (Some(33), ""));
    });
}

#[test]
fn a_trap_in_any_thread_ends_those_that_are_blocked_and_shows_its_own_frames() {
    run_blocked(&with_last("(drop (i32.atomic.rmw.add (i32.const -4) (i32.const 1)))"), |outcome| {
        let frames = outcome.traps("out of bounds memory access");
        assert!(
            frames.len() == 3 && frames[0].starts_with("0: last") && frames[1].starts_with("1: thread"),
            "{frames:?}"
        );
    });
}

#[test]
fn a_thread_overflows_its_own_stack() {
    let fields = "
        (func $down (call $down) (i32.store (i32.const 0) (i32.const 1)))
        (func $thread (param i32) (call $down))
        (func $main (call $start (i32.const 0)) (call $join (i32.const 1)))";
    let outcome = Scratch::with_app(&program(fields), &["--stack-size", "256K"]).app(&[]);
    let frames = outcome.traps("call stack exhausted");
    assert!(frames[0].contains("down") && !outcome.stderr.contains("main"), "{frames:?}");
}

/// Two threads write without end, one spawns without end, and two trap at once.
#[test]
fn one_report_is_the_last_that_is_written() {
    let fields = r#"
        (data $noise "noise\n")
        (func $thread (param $job i32)
          (block $trap (block $spawn (block $write (block $nothing
            (br_table $nothing $write $spawn $trap (local.get $job)))
            return)
            (loop $forever
              (drop (call $write (i32.const 2) (i32.const 512) (i32.const 6)))
              (call $raise (i32.const 0))
              (br $forever)))
            (loop $forever (drop (call $spawn (i32.const 0))) (br $forever)))
          (call $await (i32.const 0) (i32.const 20))
          (call $meet)
          (call $assert (i32.const 0)))
        (func $main
          (memory.init $noise (i32.const 512) (i32.const 0) (i32.const 6))
          (call $start (i32.const 1))
          (call $start (i32.const 1))
          (call $start (i32.const 3))
          (call $start (i32.const 3))
          (call $thread (i32.const 2)))"#;
    let scratch = Scratch::with_app(&program(fields), &[]);
    for _ in 0..runs().max(10) {
        let mut outcome = scratch.app(&[]);
        outcome.stderr = outcome.stderr.trim_start_matches("noise\n").into();
        let frames = outcome.traps("unreachable");
        assert!(frames.len() == 3 && frames[0].starts_with("0: assert"), "{frames:?}");
    }
}
