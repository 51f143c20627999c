//! Every pointer that the module passes to WASI is checked.

use std::os::unix::fs::symlink;

use crate::guest::{Argument, BUFFER, Guest, MEMORY_SIZE, OUT, ROOT, iovecs};
use crate::scratch::{Outcome, Scratch};
use crate::wasi::{CREAT, FUNCTIONS, Param};

/// Calls `function` with valid arguments, except that the one at `position` is `bad`.
fn call_with(
    scratch: &Scratch,
    function: &str,
    params: &[Param],
    position: usize,
    bad: &[Argument],
) -> Outcome {
    let mut guest = Guest::start(&mut scratch.command("app"));
    let file = guest.open(ROOT, "file", CREAT).unwrap();
    let list = iovecs(&[(BUFFER, 8)]);
    let mut arguments: Vec<_> = params.iter().map(|param| param.valid_arguments(file, &list)).collect();
    arguments[position] = bad.into();
    guest.last_call(function, &arguments.concat())
}

fn compile() -> Scratch {
    let scratch = Guest::compile(&["--dir=.", "--env=A=1"]);
    symlink("file", scratch.path("link")).unwrap();
    scratch
}

#[test]
fn a_pointer_out_of_bounds_traps_in_every_call() {
    let scratch = compile();
    let list = iovecs(&[(BUFFER, 1), (MEMORY_SIZE - 1, 2)]);
    let numbers = |numbers: &[u64]| numbers.iter().copied().map(Argument::Number).collect::<Vec<_>>();
    let pointers = [MEMORY_SIZE, 0x8000_0000, 0xffff_fff8].map(|address| numbers(&[address]));
    let ranges = [[MEMORY_SIZE - 8, 9], [0xffff_fff8, 16], [8, 0xffff_ffff]].map(|range| numbers(&range));
    let lists = [&ranges[..], &[vec![Argument::Record(&list), 2.into()]]].concat();

    // There are no sockets, so those calls fail before they follow a pointer.
    for &(function, params) in FUNCTIONS.iter().filter(|(_, params)| !params.contains(&Param::Socket)) {
        for (position, param) in params.iter().enumerate() {
            let cases: &[_] = match param {
                Param::Pointer => &pointers,
                Param::Buffer | Param::Path => &ranges,
                Param::Iovecs => &lists,
                _ => &[],
            };
            for bad in cases {
                let outcome = call_with(&scratch, function, params, position, bad);
                outcome.traps(&format!("{function}: a pointer is out of bounds"));
            }
        }
    }
}

#[test]
fn a_record_must_be_aligned_and_may_end_where_memory_does() {
    let scratch = compile();
    let params = [Param::Int, Param::Pointer];
    let at = |address: u64| call_with(&scratch, "clock_res_get", &params, 1, &[address.into()]);
    at(MEMORY_SIZE - 8).prints("");
    at(OUT + 4).traps("clock_res_get: a pointer is misaligned");
}

#[test]
fn a_pointer_needs_an_exported_memory() {
    let source = r#"(module
      (import "wasi_snapshot_preview1" "random_get" (func $random_get (param i32 i32) (result i32)))
      (memory 1)
      (func (export "_start") (drop (call $random_get (i32.const 0) (i32.const 1)))))"#;
    Scratch::with_app(source, &[]).app(&[]).traps("random_get: the module exports no memory named `memory`");
}
