//! An executable as a process: its exit, its signals, its memory and its limits.

use std::io::Read;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Stdio};

use crate::scratch::{HELLO, Scratch, WASMELT};

#[test]
fn proc_exit_gives_the_exit_code() {
    let source = r#"(module
      (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
      (func (export "f") (param i32) (call $exit (local.get 0)) unreachable))"#;
    let scratch = Scratch::with_app(source, &["--invoke=f"]);
    for code in [0, 7, 200] {
        assert_eq!(scratch.app(&[&code.to_string()]).status, Some(code));
    }
    assert_eq!(scratch.wasmelt(&["run", "--invoke=f", "app.wat", "42"]).status, Some(42));
}

#[test]
fn signals_end_it_as_they_end_a_native_tool() {
    let endless = HELLO.replace("(drop (call", "(loop (drop (call").replace("8)))))", "8))) (br 0))))");
    let scratch = Scratch::with_app(&endless, &[]);
    let start = |command: &[&str]| {
        // A test that runs in the background inherits `SIGINT` as ignored.
        let mut env = scratch.command("/usr/bin/env");
        let mut child = env.arg("--default-signal=INT").args(command).stdout(Stdio::piped()).spawn().unwrap();
        child.stdout.as_mut().unwrap().read_exact(&mut [0; 100]).unwrap();
        child
    };
    let signal = |mut child: Child| child.wait().unwrap().signal();
    for command in [&["./app"][..], &[WASMELT, "run", "app.wat"]] {
        let mut abandoned = start(command);
        abandoned.stdout = None;
        assert_eq!(signal(abandoned), Some(libc::SIGPIPE));

        let interrupted = start(command);
        scratch.shell(&format!("kill -INT {}", interrupted.id())).prints("");
        assert_eq!(signal(interrupted), Some(libc::SIGINT));
    }
}

#[test]
fn memory_starts_with_its_segments_whether_they_are_mapped_or_copied() {
    let large = "0123456789".repeat(10_000);
    let source = format!(
        r#"(module
          (memory 20)
          (data (i32.const 5) "small") (data (i32.const 200_001) "{large}") (data (i32.const 200_003) "x")
          (data (i32.const 1_310_719) "z")
          (func (export "f") (param i32) (result i32 i32)
            (i32.load8_u (local.get 0))
            (drop (memory.grow (i32.const 100)))
            (i32.store8 (local.get 0) (i32.const 1))
            (i32.load8_u (local.get 0))))"#
    );
    let scratch = Scratch::with_app(&source, &["--invoke=f", "-O0"]);
    let bytes =
        [(4, 0), (5, b's'), (200_000, 0), (200_001, b'0'), (200_003, b'x'), (300_000, b'9'), (300_001, 0)];
    for (address, byte) in bytes.into_iter().chain([(1_310_719, b'z'), (200_001, b'0')]) {
        scratch.app(&[&address.to_string()]).prints(&format!("{byte}\n1\n"));
    }
}

#[test]
fn the_largest_memory_can_be_used_to_its_end() {
    let source = r#"(module
      (memory 65536) (data (i32.const -1) "*")
      (func (export "f") (param i32) (result i32) (i32.load8_u (local.get 0))))"#;
    Scratch::with_app(source, &["--invoke=f"]).app(&["-1"]).prints("42\n");
}

#[test]
fn max_memory_stops_growth() {
    let source =
        r#"(module (memory 2 100) (func (export "f") (param i32) (result i32) (memory.grow (local.get 0))))"#;
    for (limit, most) in [("1M", 14), ("1100000", 14), ("1GiB", 98)] {
        let scratch = Scratch::with_app(source, &["--invoke=f", "--max-memory", limit]);
        scratch.app(&[&most.to_string()]).prints("2\n");
        scratch.app(&[&(most + 1).to_string()]).prints("-1\n");
        let too_small = scratch.wasmelt(&["run", "--invoke=f", "--max-memory=64K", "app.wat"]);
        too_small.fails(&["app.wat", "starts with 131072 bytes"]);
    }
}

#[test]
fn stack_size_bounds_the_depth_of_calls() {
    let source = r#"(func $f (export "f") (param i32)
      (if (local.get 0) (then (call $f (i32.sub (local.get 0) (i32.const 1))))))"#;
    let descend = |flag, depth| Scratch::with_app(source, &["--invoke=f", "-O0", flag]).app(&[depth]);
    descend("--sealed", "100000").prints("");
    descend("--stack-size=200000", "100000").traps("call stack exhausted");
    descend("--sealed", "2000000").traps("call stack exhausted");
    descend("--stack-size=256M", "2000000").prints("");
}

#[test]
fn a_limit_on_address_space_is_explained() {
    Scratch::with_app(HELLO, &[]).shell("ulimit -v 1000000; ./app").fails(&["address space", "ulimit -v"]);
}
