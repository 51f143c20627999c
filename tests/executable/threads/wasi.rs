//! WASI calls that race with each other, and with writes to their arguments.

use std::fs;
use std::io::{Read, Write};
use std::process::Stdio;
use std::thread;

use super::{program, runs};
use crate::scratch::{Outcome, Scratch};

/// One thread blocks on standard input. The other closes that, and gives its number to a file.
#[test]
fn a_blocked_read_outlasts_the_close_of_its_descriptor() {
    let fields = "
        (func $thread (param i32)
          (call $equal (call $read (i32.const 0) (i32.const 0) (i32.const 1)) (i32.const 1)))
        (func $main
          (call $start (i32.const 0))
          (call $equal (call $read (call $open (i32.const 0x66)) (i32.const 64) (i32.const 1)) (i32.const 0))
          (call $equal (call $fd_close (i32.const 0)) (i32.const 0))
          (call $equal (call $open (i32.const 0x61)) (i32.const 0))
          (drop (call $write (i32.const 1) (i32.const 64) (call $read (i32.const 0) (i32.const 64) (i32.const 1))))
          (call $join (i32.const 1))
          (drop (call $write (i32.const 1) (i32.const 0) (i32.const 1))))";
    let scratch = Scratch::with_app(&program(fields), &["--dir", "."]);
    scratch.write("a", "A");
    scratch.make_fifo("f");
    let mut child = scratch.command("app").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();

    // Once both threads sleep in a call, the main one is let past its FIFO.
    while sleeping_threads(child.id()) < 2 {
        thread::yield_now();
    }
    fs::write(scratch.path("f"), "").unwrap();
    let mut from_file = [0];
    child.stdout.as_mut().unwrap().read_exact(&mut from_file).unwrap();
    assert_eq!(&from_file, b"A");
    child.stdin.as_mut().unwrap().write_all(b"I").unwrap();
    Outcome::from(child.wait_with_output().unwrap()).prints("I");
}

fn sleeping_threads(process: u32) -> usize {
    let tasks = fs::read_dir(format!("/proc/{process}/task")).unwrap();
    let states = tasks.map(|task| fs::read_to_string(task.unwrap().path().join("stat")).unwrap());
    states.filter(|state| state.contains(") S ")).count()
}

/// Number 4 is always open, to some opening of `a`. The kernel's numbers are reused for `b` all the while.
#[test]
fn a_read_that_races_with_renumbering_gets_one_of_the_files() {
    let fields = "
        (func $thread (param i32) (local $trip i32)
          (call $meet)
          (loop $next
            (call $equal (call $fd_renumber (call $open (i32.const 0x61)) (i32.const 4)) (i32.const 0))
            (call $equal (call $fd_close (call $open (i32.const 0x62))) (i32.const 0))
            (br_if $next (i32.lt_u (local.tee $trip (i32.add (local.get $trip) (i32.const 1))) (i32.const 2000)))))
        (func $main
          (call $equal (call $open (i32.const 0x61)) (i32.const 4))
          (i32.store8 (i32.const 0) (i32.const 0x41))
          (call $start (i32.const 0))
          (call $meet)
          (loop $next
            (call $assert (i32.ge_s (call $read (i32.const 4) (i32.const 0) (i32.const 1)) (i32.const 0)))
            (call $equal (i32.load8_u (i32.const 0)) (i32.const 0x41))
            (br_if $next (i32.eqz (i32.atomic.load (global.get $ended))))))";
    let scratch = Scratch::with_app(&program(fields), &["--dir", "."]);
    scratch.write("a", "A".repeat(1000));
    scratch.write("b", "B".repeat(1000));
    for _ in 0..runs() {
        // No descriptor may leak either.
        scratch.shell("ulimit -n 32 && exec ./app").prints("");
    }
}

/// The path flips between `nowhere!` and `../outer`. A check of the one must not let the other through.
#[test]
fn a_path_that_changes_during_its_call_stays_in_the_sandbox() {
    let fields = "
        (func $thread (param i32)
          (call $meet)
          (loop $forever
            (i64.store (i32.const 0) (i64.const 0x726574756f2f2e2e))
            (i64.store (i32.const 0) (i64.const 0x2165726568776f6e))
            (br $forever)))
        (func $main (local $trip i32)
          (call $start (i32.const 0))
          (call $meet)
          (loop $next
            (call $assert
              (call $path_filestat_get (i32.const 3) (i32.const 0) (i32.const 0) (i32.const 8) (i32.const 512)))
            (br_if $next (i32.lt_u (local.tee $trip (i32.add (local.get $trip) (i32.const 1))) (i32.const 5000)))))";
    let scratch = Scratch::with_app(&program(fields), &["--dir", "inner"]);
    scratch.write("inner/file", "");
    scratch.write("outer", "");
    for _ in 0..runs() {
        scratch.app(&[]).prints("");
    }
}

/// Two threads read one embedded file through one descriptor, and each byte goes to one of them.
#[test]
fn threads_share_the_position_of_an_embedded_file() {
    let fields = "
        (func $thread (param $fd i32) (local $count i32)
          (call $meet)
          (loop $next
            (local.set $count (call $read (local.get $fd) (i32.const 0) (i32.const 1)))
            (drop (i32.atomic.rmw.add (i32.const 64) (local.get $count)))
            (br_if $next (local.get $count))))
        (func $main (local $fd i32)
          (call $start (local.tee $fd (call $open (i32.const 0x61))))
          (call $thread (local.get $fd))
          (call $join (i32.const 1))
          (call $equal (i32.load (i32.const 64)) (i32.const 20000)))";
    let scratch = Scratch::new();
    scratch.write("a", [0; 20000]);
    scratch.write("app.wat", program(fields));
    scratch.wasmelt(&["compile", "app.wat", "--embed", "a"]).prints("");
    for _ in 0..runs() {
        scratch.app(&[]).prints("");
    }
}
