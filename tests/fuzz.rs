//! `wasmelt fuzz` and `wasmelt diff`, with the feature that they need and without it.

use std::io::{Seek, Write};
use std::path::Path;
use std::process::Command;

/// The exit code of wasmelt, and all that it printed.
fn wasmelt(directory: &Path, arguments: &str, input: &str) -> (i32, String) {
    let mut stdin = tempfile::tempfile().unwrap();
    stdin.write_all(input.as_bytes()).and_then(|()| stdin.rewind()).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_wasmelt"));
    let output = command.current_dir(directory).args(arguments.split(' ')).stdin(stdin).output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[cfg(not(feature = "fuzz"))]
#[test]
fn the_commands_say_how_to_get_them() {
    for arguments in ["fuzz --cases 1", "diff app.wasm"] {
        let (code, output) = wasmelt(Path::new("."), arguments, "");
        assert!(code == 1 && output.contains("--features fuzz"), "{output}");
    }
}

#[cfg(feature = "fuzz")]
mod with_wasmtime {
    use super::*;

    #[test]
    fn a_seeded_round_finds_nothing() {
        let scratch = tempfile::tempdir().unwrap();
        let (code, output) = wasmelt(scratch.path(), "fuzz --seed 0 --cases 40", "");
        assert!(code == 0 && output.starts_with("40 cases, 0 findings, "), "{output}");
        assert!(output.ends_with("% of 35 generated programs finished without a trap\n"), "{output}");
        assert!(!scratch.path().join("findings").exists());
    }

    #[test]
    fn a_seeded_round_of_components_finds_nothing() {
        let scratch = tempfile::tempdir().unwrap();
        let (code, output) = wasmelt(scratch.path(), "fuzz --components --cases 20", "");
        assert!(code == 0 && output.starts_with("20 cases, 0 findings, 0 discarded; "), "{output}");
    }

    #[test]
    fn diff_takes_a_component() {
        let scratch = tempfile::tempdir().unwrap();
        // This version of wasmtime lets no component call one that it contains.
        let greeting = "(i64.store (i32.const 0) (i64.const 0x1_0000_0040))";
        let greet = include_str!("../examples/greet.wat").replace("(call $greeting (i32.const 0))", greeting);
        // It prints, fails, traps in its own code, and traps in the canonical ABI.
        for result in ["(i32.const 0)", "(i32.const 1)", "(unreachable)", "(i32.const 2)"] {
            let source = greet.replace("(i32.load8_u (i32.const 8))", result);
            fs_err::write(scratch.path().join("app.wat"), source).unwrap();
            assert_eq!(
                wasmelt(scratch.path(), "diff app.wat", ""),
                (0, "no difference\n".into()),
                "{result}"
            );
        }
    }

    #[test]
    fn generated_scripts_pass_by_themselves() {
        let scratch = tempfile::tempdir().unwrap();
        let generated = wasmelt(scratch.path(), "fuzz --seed 4 --cases 2 --generate-only -o .", "");
        assert_eq!(generated, (0, String::new()));
        let (code, output) = wasmelt(scratch.path(), "wast seed-4.wast seed-5.wast", "");
        assert!(code == 0 && output.ends_with(" 0 failed, 0 skipped\n"), "{output}");
        let script = fs_err::read_to_string(scratch.path().join("seed-4.wast")).unwrap();
        assert!(script.contains("(assert_"), "{script}");
    }

    /// Compares a program that runs `code` in a copy of a directory which holds the file `old`.
    fn diff(code: &str, input: &str) -> (i32, String) {
        let module = format!(
            r#"(module
              (import "wasi_snapshot_preview1" "fd_read" (func $read (param i32 i32 i32 i32) (result i32)))
              (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
              (import "wasi_snapshot_preview1" "random_get" (func $random (param i32 i32) (result i32)))
              (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
              (import "wasi_snapshot_preview1" "path_open"
                (func $open (param i32 i32 i32 i32 i32 i64 i64 i32 i32) (result i32)))
              (memory (export "memory") 1)
              (data (i32.const 0) "\40\00\00\00\10\00\00\00")
              (data (i32.const 16) "old")
              (func $get (drop (call $read (i32.const 0) (i32.const 0) (i32.const 1) (i32.const 8))))
              (func $shuffle (drop (call $random (i32.const 64) (i32.const 16))))
              (func $put (param i32)
                (drop (call $write (local.get 0) (i32.const 0) (i32.const 1) (i32.const 8))))
              (func $file (result i32)
                (drop (call $open (i32.const 3) (i32.const 0) (i32.const 16) (i32.const 3) (i32.const 0)
                                  (i64.const 64) (i64.const 0) (i32.const 0) (i32.const 12)))
                (i32.load (i32.const 12)))
              (func (export "_start") {code}))"#
        );
        let scratch = tempfile::tempdir().unwrap();
        fs_err::write(scratch.path().join("app.wat"), module).unwrap();
        fs_err::write(scratch.path().join("old"), "untouched").unwrap();
        let outcome = wasmelt(scratch.path(), "diff --dir . app.wat --flag", input);
        assert_eq!(fs_err::read_to_string(scratch.path().join("old")).unwrap(), "untouched");
        outcome
    }

    #[test]
    fn equal_runs_show_no_difference() {
        let echo = "(call $get) (call $put (i32.const 1)) (call $put (i32.const 2)) (call $put (call $file))";
        for ending in ["", "(call $exit (i32.const 7))", "(unreachable)"] {
            assert_eq!(diff(&format!("{echo} {ending}"), "some input"), (0, "no difference\n".into()));
        }
    }

    /// A thread copies to standard output a file that the main one has opened, and then ends the process.
    #[test]
    fn threads_run_on_both_sides() {
        for ending in ["(call $exit (i32.const 7))", "(unreachable)"] {
            let module = format!(
                "(module {}
                   (func $thread (param $fd i32)
                     (drop (call $write (i32.const 1) (i32.const 0)
                       (call $read (local.get $fd) (i32.const 0) (i32.const 9))))
                     {ending})
                   (func $main (call $start (call $open (i32.const 0x61))) (call $join (i32.const 1))))",
                include_str!("threads/prelude.wat")
            );
            let scratch = tempfile::tempdir().unwrap();
            fs_err::write(scratch.path().join("app.wat"), module).unwrap();
            fs_err::write(scratch.path().join("a"), "shared").unwrap();
            assert_eq!(wasmelt(scratch.path(), "diff --dir . app.wat", ""), (0, "no difference\n".into()));
        }
    }

    #[test]
    fn each_kind_of_output_is_compared() {
        let places = [
            ("(i32.const 1)", "standard output"),
            ("(i32.const 2)", "standard error"),
            ("(call $file)", "./old"),
        ];
        for (descriptor, name) in places {
            let (code, output) = diff(&format!("(call $shuffle) (call $put {descriptor})"), "");
            assert!(code == 1 && output.contains(&format!(" of {name} differs\n")), "{output}");
            assert_eq!(output.lines().count(), 3, "{output}");
        }
    }
}
