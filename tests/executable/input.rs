//! Modules as people bring them, good and bad.

use crate::scratch::{HELLO, Scratch};

fn binary(text: &str) -> Vec<u8> {
    let buffer = wast::parser::ParseBuffer::new(text).unwrap();
    wast::parser::parse::<wast::Wat>(&buffer).unwrap().encode().unwrap()
}

/// Checks that both commands refuse a file, and that an output which was there stays.
#[track_caller]
fn refuses(name: &str, contents: impl AsRef<[u8]>, cause: &str) {
    let scratch = Scratch::new();
    scratch.write(name, contents);
    scratch.write("out", "old");
    scratch.wasmelt(&["compile", name, "-o", "out"]).fails(&[name, cause]);
    scratch.wasmelt(&["run", name]).fails(&[name, cause]);
    assert_eq!((scratch.list(".").len(), scratch.read("out")), (2, b"old".into()));
}

#[test]
fn any_name_and_any_editor_will_do() {
    let scratch = Scratch::new();
    let windows = format!("\u{feff}{}", HELLO.replace('\n', "\r\n"));
    let files = [
        ("HELLO.WASM", binary(HELLO)),
        ("HELLO.WAT", windows.into()),
        ("my files/héllo (1).wat", HELLO.into()),
        ("no-extension", binary(HELLO)),
    ];
    for (name, contents) in files {
        scratch.write(name, contents);
        scratch.wasmelt(&["run", name]).prints("Hello, world!\n");
    }
    scratch.shell(r#"cat HELLO.WASM | "$0" run /dev/stdin"#).prints("Hello, world!\n");
}

#[test]
fn a_file_that_is_no_module_is_refused() {
    Scratch::new().wasmelt(&["compile", "missing.wasm"]).fails(&["cannot read missing.wasm"]);
    refuses("empty.wasm", "", "empty");
    refuses("page.wasm", "<!DOCTYPE html>\n<html></html>", "not a WebAssembly module");
    refuses("component.wasm", b"\0asm\x0d\0\x01\0", "component");
    refuses("typo.wat", "(module\n  (func i32.cons 1))", "line 2, column 9");
    refuses("invalid.wat", r#"(func (export "_start") (i32.const 1))"#, "type mismatch");
}

#[test]
fn a_feature_that_we_lack_is_refused_with_advice() {
    refuses("pages.wat", "(memory 1 (pagesize 1))", "custom page sizes");
    refuses("shared.wat", "(global (shared i32) (i32.const 0))", "shared-everything threads");
}

#[test]
fn a_download_that_was_cut_off_is_refused() {
    let whole = binary(HELLO);
    for len in [6, 12, whole.len() / 2, whole.len() - 1] {
        refuses("cut.wasm", &whole[..len], "unexpected end");
    }
}

#[test]
fn imports_must_be_those_of_wasi() {
    let module = |import| format!(r#"(module (import {import}) (func (export "_start")))"#);
    refuses("a.wat", module(r#""env" "fd_close" (func)"#), "unknown import `env.fd_close`");
    refuses("a.wat", module(r#""env" "memory" (memory 1)"#), "unknown import `env.memory`");
    refuses("a.wat", module(r#""wasi_snapshot_preview1" "fork" (func)"#), "wasi_snapshot_preview1.fork");
    refuses("a.wat", module(r#""wasi_snapshot_preview1" "fd_close" (func)"#), "must have (i32) -> (i32)");
    refuses("a.wat", module(r#""wasi_snapshot_preview1" "fd_close" (global i32)"#), "must be a function");
    refuses("a.wat", module(r#""\1b[2J" "\n" (func)"#), r"`\u{1b}[2J.\n`");
}

#[test]
fn unknown_functions_are_all_listed_or_made_to_trap() {
    let source = r#"(import "a" "first" (func $first (param f32) (result i64)))
        (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
        (import "b" "\1b[2J" (func $second))
        (table funcref (elem $second))
        (func (export "main") (param i32) (result i64)
          (if (i32.eq (local.get 0) (i32.const 1)) (then (return (call $first (f32.const 0)))))
          (if (i32.eq (local.get 0) (i32.const 2)) (then (call_indirect (i32.const 0))))
          (i64.const 7))"#;
    refuses("a.wat", source, r"unknown imports `a.first`, `b.\u{1b}[2J`");
    for level in ["-O0", "-O2"] {
        let scratch = Scratch::with_app(source, &["--unknown-imports=trap", "--invoke=main", level]);
        scratch.app(&["0"]).prints("7\n");
        scratch.app(&["1"]).traps("a.first: unknown import");
        scratch.app(&["2"]).traps(r"b.\u{1b}[2J: unknown import");

        scratch.write("app.wat", r#"(import "a" "global" (global i32)) (func (export "_start"))"#);
        scratch.wasmelt(&["compile", "app.wat", "--unknown-imports=trap"]).fails(&["`a.global`"]);
    }
}

#[test]
fn a_module_needs_somewhere_to_start() {
    refuses("a.wat", "(module)", "no function named `_start`");
    refuses("a.wat", r#"(global (export "_start") i32 (i32.const 0))"#, "no function named `_start`");
    refuses("a.wat", r#"(func (export "add") (export "sub"))"#, "`--invoke` can call `add`, `sub`");
}

#[test]
fn a_module_past_a_limit_is_refused() {
    let scratch = Scratch::new();
    std::fs::File::create(scratch.path("huge.wasm")).unwrap().set_len(1 << 40).unwrap();
    for name in ["huge.wasm", "/dev/zero"] {
        scratch.wasmelt(&["compile", name]).fails(&[name, "larger than the limit of 256 MiB"]);
    }
    refuses("a.wat", format!("(func (local{}))", " i32".repeat(50_001)), "too many locals");
    refuses("a.wat", format!("(func (param{}))", " i32".repeat(1_001)), "params size is out of bounds");
}
