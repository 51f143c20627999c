//! Executables under other programs: gdb, qemu-user, strace, strip and unshare. `posix` needs clang, and
//! `native` needs Go, Zig and Debian's Rust too. `debugging` needs clang, that Rust, perf, LLVM and node.
//! `objects` needs compilers for C and C++.

mod debugging;
mod native;
mod objects;
#[path = "executable/wasi/openat2.rs"]
mod openat2;
mod posix;

use std::process::Command;

use tempfile::TempDir;

/// Runs `script` in a folder that holds nothing but `app`, which calls WASI from a few frames down.
/// Returns all that it printed.
fn with_app(script: &str) -> String {
    let params = "i64 ".repeat(20);
    let arguments = "(i64.const 1)".repeat(20);
    let source = format!(
        r#"(import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
        (memory (export "memory") 1)
        (data (i32.const 0) "\10\00\00\00" "\03\00\00\00") (data (i32.const 16) "hi\n")
        (func $inner (param {params})
          (drop (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8))))
        (func $middle (call $inner {arguments}))
        (func $outer (export "_start") (call $middle) unreachable)"#
    );
    let compile = r#"printf %s "$1" | "$0" compile /dev/stdin -O0 --dir . -o app"#;
    let folder = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let output = Command::new("/bin/sh")
        .args(["-c", &format!("exec 2>&1; {compile} && {script}"), env!("CARGO_BIN_EXE_wasmelt"), &source])
        .current_dir(&folder)
        .output();
    String::from_utf8(output.unwrap().stdout).unwrap()
}

const USUAL_OUTPUT: &str = "hi\napp: wasm trap: unreachable\n    0: outer at 0xb4\n";

#[test]
fn it_runs_in_an_empty_chroot() {
    assert_eq!(with_app("unshare --map-root-user --root=. /app"), USUAL_OUTPUT);
}

#[test]
fn run_leaves_nothing_in_a_cache_on_a_full_disk() {
    let script = r#"mkdir full && printf %s "$1" >app.wat && unshare --map-root-user --mount sh -c '
        mount -t tmpfs -o size=16k none full
        XDG_CACHE_HOME=$PWD/full "$0" run app.wat 2>/dev/null
        ls -A full/wasmelt' "$0""#;
    assert_eq!(with_app(script), "hi\n");
}

#[test]
fn it_keeps_its_backtraces_when_stripped() {
    assert_eq!(with_app("strip app && ./app"), USUAL_OUTPUT);
}

#[test]
fn an_old_processor_is_explained() {
    let expected =
        "this program needs a processor with x86-64-v3 (AVX2 and BMI2), and this one is older\n1\n";
    assert_eq!(with_app("qemu-x86_64 -cpu Nehalem app; echo $?"), expected);
}

/// The loop lasts until the timer for huge pages has sent its signal.
#[test]
fn it_takes_signals_under_qemu() {
    let script = r#"echo '(func (export "f") (result i32) (local i32)
        (loop (br_if 0 (i32.lt_u (local.tee 0 (i32.add (local.get 0) (i32.const 1))) (i32.const 50000000))))
        (local.get 0))' | "$0" compile /dev/stdin -O0 --invoke f -o app && qemu-x86_64 -cpu max app"#;
    assert_eq!(with_app(script), "50000000\n");
}

#[test]
fn it_needs_no_openat2() {
    assert_eq!(with_app("strace -o /dev/null -e inject=openat2:error=ENOSYS ./app"), USUAL_OUTPUT);
}

#[test]
fn gdb_walks_from_a_system_call_to_the_outermost_function() {
    let output = with_app("gdb -nx -batch -ex 'catch syscall writev' -ex run -ex backtrace app");
    let frames = output.lines().filter(|line| line.starts_with('#'));
    let names: Vec<_> = frames.filter_map(|line| line.split_whitespace().nth(3)).collect();
    assert!(names[0].ends_with("fd_write") && !names.contains(&"??"), "{output}");
    assert!(names.windows(4).any(|names| names == ["write", "inner", "middle", "outer"]), "{output}");
}
