//! An executable as a process: its exit, its signals, its memory and its limits.

use std::io::{self, ErrorKind, Read, Write};
use std::mem::offset_of;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{fs, thread};

use rustix::fs::{OFlags, fcntl_setfl};

use crate::scratch::{HELLO, Outcome, Scratch, WASMELT};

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
fn a_limit_on_memory_is_explained() {
    let under = |limit: &str, memory: &str, flags: &[&str]| {
        let source = format!(r#"(memory (export "memory") {memory}) (func (export "_start"))"#);
        Scratch::with_app(&source, flags).shell(&format!("ulimit {limit}; ./app"))
    };
    under("-v 1000000", "1", &[]).fails(&["8 GiB of address space", "ulimit -v"]);
    under("-v 20000000", "1", &[]).prints("");
    under("-v 20000000", "i64 1", &[]).fails(&["260 GiB", "ulimit -v", "64-bit", "--max-memory"]);
    under("-v 20000000", "i64 1", &["--max-memory=8G"]).prints("");
    under("-d 100000", "16384", &[]).fails(&["1048576 KiB", "ulimit -d"]);
}

/// Has each `mmap` at `address` fail with `EPERM` in the child, as one below `vm.mmap_min_addr` does.
fn forbid_mapping_at(address: u32, command: &mut Command) {
    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, seccomp_data, sock_filter, sock_fprog};

    let step = |code: u32, k, jf| sock_filter { code: code as u16, jt: 0, jf, k };
    let load = |offset: usize| step(BPF_LD | BPF_ABS, offset as u32, 0);
    let skip_unless = |value, steps| step(BPF_JMP | BPF_JEQ, value, steps);
    let mut filter = [
        load(offset_of!(seccomp_data, nr)),
        skip_unless(libc::SYS_mmap as u32, 3),
        load(offset_of!(seccomp_data, args)),
        skip_unless(address, 1),
        step(BPF_RET, libc::SECCOMP_RET_ERRNO | libc::EPERM as u32, 0),
        step(BPF_RET, libc::SECCOMP_RET_ALLOW, 0),
    ];
    // SAFETY: the closure makes only system calls, and the kernel only reads the filter.
    unsafe {
        command.pre_exec(move || {
            let program = sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
            if libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1u64, 0u64, 0u64, 0u64) != 0
                || libc::prctl(libc::PR_SET_SECCOMP, u64::from(libc::SECCOMP_MODE_FILTER), &program) != 0
            {
                return Err(io::Error::last_os_error());
            }
            Ok(())
        });
    }
}

#[test]
fn a_floor_on_addresses_is_explained() {
    let scratch = Scratch::with_app(HELLO, &[]);
    let mut command = scratch.command("app");
    forbid_mapping_at(0x1_0000, &mut command);
    Outcome::of(&mut command).fails(&["vm.mmap_min_addr", "65536"]);
}

#[test]
fn nothing_meant_for_a_closed_stream_reaches_a_file() {
    // It opens `ledger`, writes a record there, uses each stream, and traps.
    let source = r#"
      (import "wasi_snapshot_preview1" "path_open"
        (func $open (param i32 i32 i32 i32 i32 i64 i64 i32 i32) (result i32)))
      (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
      (import "wasi_snapshot_preview1" "fd_read" (func $read (param i32 i32 i32 i32) (result i32)))
      (memory (export "memory") 1)
      (data (i32.const 0) "\20\00\00\00" "\06\00\00\00" "\30\00\00\00" "\05\00\00\00")
      (data (i32.const 16) "ledger") (data (i32.const 32) "record") (data (i32.const 48) "noise")
      (func $open_ledger (result i32)
        (drop (call $open (i32.const 3) (i32.const 0) (i32.const 16) (i32.const 6) (i32.const 1)
          (i64.const 0x42) (i64.const 0) (i32.const 0) (i32.const 64)))
        (i32.load (i32.const 64)))
      (func (export "_start") (local $ledger i32)
        (local.set $ledger (call $open_ledger))
        (drop (call $open_ledger))
        (drop (call $write (local.get $ledger) (i32.const 0) (i32.const 1) (i32.const 64)))
        (drop (call $write (i32.const 1) (i32.const 8) (i32.const 1) (i32.const 64)))
        (drop (call $write (i32.const 2) (i32.const 8) (i32.const 1) (i32.const 64)))
        (drop (call $read (i32.const 0) (i32.const 8) (i32.const 1) (i32.const 64)))
        (unreachable))"#;
    let scratch = Scratch::with_app(source, &["--dir=."]);
    for closed in ["", "<&-", ">&-", "2>&-", "<&- >&-", "<&- 2>&-", ">&- 2>&-", "<&- >&- 2>&-"] {
        let outcome = scratch.shell(&format!("rm -f ledger; exec ./app {closed}"));
        assert_eq!(outcome.status, Some(134), "{closed}");
        assert_eq!(String::from_utf8(scratch.read("ledger")).unwrap(), "record", "{closed}");
        let is_output_closed = closed.split(' ').any(|redirection| redirection == ">&-");
        assert_eq!(outcome.stdout, if is_output_closed { "" } else { "noise" }, "{closed}");
    }
}

#[test]
fn results_that_a_closed_stream_loses_are_an_error() {
    let scratch = Scratch::with_app(r#"(func (export "f") (result i32) (i32.const 7))"#, &["--invoke=f"]);
    scratch.shell("./app >&-").fails(&["cannot write to standard output"]);
}

#[test]
fn results_wait_for_room_in_a_non_blocking_pipe() {
    let scratch = Scratch::with_app(r#"(func (export "f") (result i32) (i32.const 7))"#, &["--invoke=f"]);
    let (mut reader, mut writer) = io::pipe().unwrap();
    fcntl_setfl(&writer, OFlags::NONBLOCK).unwrap();
    let full = loop {
        if let Err(error) = writer.write(&[b' '; 4096]) {
            break error;
        }
    };
    assert_eq!(full.kind(), ErrorKind::WouldBlock);

    let mut child = scratch.command("app").stdout(writer).spawn().unwrap();
    let status = format!("/proc/{}/status", child.id());
    let is_asleep_or_dead = |status: String| status.contains("State:\tS") || status.contains("State:\tZ");
    while !is_asleep_or_dead(fs::read_to_string(&status).unwrap()) {
        thread::sleep(Duration::from_millis(1));
    }
    let mut output = String::new();
    reader.read_to_string(&mut output).unwrap();
    assert_eq!((output.trim_start(), child.wait().unwrap().code()), ("7\n", Some(0)));
}
