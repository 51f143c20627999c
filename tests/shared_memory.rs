//! `wasmelt opt` keeps each access to a shared memory, in its loop and in its order, since it may be volatile.

use std::process::Command;

use wasmparser::{Operator, Parser, Payload};

/// What `opt` makes of one function: its loops, and its accesses by their static offsets.
fn outline(memory: &str, level: &str, function: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    fs_err::write(folder.path().join("in.wat"), format!("(module {memory} {function})")).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_wasmelt"));
    let run = command.current_dir(&folder).args(["opt", level, "in.wat", "-o", "out.wasm"]).output().unwrap();
    assert!(run.status.success(), "{}", String::from_utf8_lossy(&run.stderr));

    let mut words = vec![];
    for payload in Parser::new(0).parse_all(&fs_err::read(folder.path().join("out.wasm")).unwrap()) {
        let Payload::CodeSectionEntry(body) = payload.unwrap() else { continue };
        for operator in body.get_operators_reader().unwrap() {
            match operator.unwrap() {
                Operator::Loop { .. } => words.push("loop".to_string()),
                Operator::I32Load { memarg } => words.push(format!("load+{}", memarg.offset)),
                Operator::I32Store { memarg } => words.push(format!("store+{}", memarg.offset)),
                Operator::MemorySize { .. } => words.push("size".to_string()),
                _ => {}
            }
        }
    }
    words.join(" ")
}

#[test]
fn accesses_stay_as_they_were_written() {
    let cases = [
        ("(loop (br_if 0 (i32.eqz (i32.load (local.get 0))))) (i32.const 1)", "loop load+0"),
        ("(i32.add (i32.load (local.get 0)) (i32.load (local.get 0)))", "load+0 load+0"),
        ("(i32.store (local.get 0) (i32.const 1)) (i32.load (local.get 0))", "store+0 load+0"),
        (
            "(i32.store (local.get 0) (i32.const 1)) (i32.store (local.get 0) (i32.const 0)) (i32.const 1)",
            "store+0 store+0",
        ),
        // The first load is the second operand, which tempts the encoder to swap the two.
        (
            "(local.set 1 (i32.load (local.get 0))) (i32.sub (i32.load offset=4 (local.get 0)) (local.get 1))",
            "load+0 load+4",
        ),
        ("(local.set 1 (memory.size)) (i32.sub (i32.load (local.get 0)) (local.get 1))", "size load+0"),
    ];
    for (body, expected) in cases {
        let function = format!(r#"(func (export "f") (param i32) (result i32) (local i32) {body})"#);
        for level in ["-O2", "-Oz"] {
            for memory in [r#"(import "env" "memory" (memory 1 2 shared))"#, "(memory 1 2 shared)"] {
                assert_eq!(outline(memory, level, &function), expected, "{level} {memory} {body}");
            }
        }
        // Each case is one that the optimizer would otherwise change.
        assert_ne!(outline(r#"(import "env" "memory" (memory 1 2))"#, "-O2", &function), expected, "{body}");
    }
}
