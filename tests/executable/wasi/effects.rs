//! The optimizer believes the table of imports, so each function must do as its row says.

use std::os::unix::fs::symlink;

use self::table::{Extent, Role};
use super::{CREAT, FUNCTIONS, Param};
use crate::guest::{Argument, BUFFER, EXCHANGED, Guest, INPUTS, OUT, ROOT, call, iovecs};
use crate::scratch::Scratch;

#[path = "../../../src/runtime/imports.rs"]
#[allow(dead_code, unused_imports, reason = "the compiler uses the rest")]
mod table;

/// The room that each argument has for its results.
const ROOM: u64 = 0x100;
const BUFFER_LEN: u64 = 50;

/// Where the results go of the argument at `position`.
fn room(position: usize) -> u64 {
    OUT + ROOM * position as u64
}

/// Calls the function of `row` with valid arguments, in a memory that is full of `noise`. Returns whether it
/// succeeded, and the addresses whose bytes it changed.
fn changed_by(scratch: &Scratch, row: &table::Function, params: &[Param], noise: u8) -> (bool, Vec<u64>) {
    let _ = std::fs::remove_file(scratch.path("link"));
    symlink("file", scratch.path("link")).unwrap();
    let mut guest = Guest::start(&mut scratch.command("app"));
    let file = guest.open(ROOT, "file", CREAT).unwrap();
    call!(guest.fd_filestat_set_size(file, 1000)).unwrap();

    let list = iovecs(&[(BUFFER, BUFFER_LEN)]);
    let timeout_of_zero = [0; 48];
    let mut arguments = vec![];
    for (position, (param, role)) in params.iter().zip(row.roles).enumerate() {
        match param {
            Param::Pointer if matches!(role, Role::InputFrom) => {
                arguments.push(Argument::Record(&timeout_of_zero))
            }
            Param::Pointer => arguments.push(room(position).into()),
            Param::Buffer => arguments.extend([room(position), BUFFER_LEN].map(Argument::Number)),
            _ => arguments.extend(param.valid_arguments(file, &list)),
        }
    }

    guest.set(OUT, &vec![noise; EXCHANGED - OUT as usize]);
    guest.send(row.name, &arguments);
    let before = guest.bytes(0, EXCHANGED as u64).to_vec();
    let succeeded = guest.receive().is_ok();
    let after = guest.bytes(0, EXCHANGED as u64);
    let is_changed = |&address: &u64| before[address as usize] != after[address as usize];
    assert!(room(params.len()) < INPUTS as u64);
    (succeeded, (OUT..EXCHANGED as u64).filter(is_changed).collect())
}

#[test]
fn each_function_writes_what_its_row_says_and_no_more() {
    let scratch = Guest::compile(&["--dir=.", "--env=A=1"]);
    for row in table::FUNCTIONS.iter().filter(|row| row.returns) {
        let &(_, params) = FUNCTIONS.iter().find(|(name, _)| *name == row.name).unwrap();
        assert_eq!(params.len(), row.roles.len(), "{}", row.name);
        // A byte that is written differs from one noise or the other.
        let (succeeded, mut changed) = changed_by(&scratch, row, params, 0x55);
        changed.extend(changed_by(&scratch, row, params, 0xaa).1);

        for (position, role) in row.roles.iter().enumerate() {
            let start = room(position);
            let declared = match (role.writes(), role) {
                (Extent::Nothing, _) => continue,
                (Extent::Bytes(size), _) => start..start + u64::from(size),
                (Extent::Unknown, Role::Scatter) => BUFFER..BUFFER + BUFFER_LEN,
                (Extent::Unknown, Role::Output) => start..start + BUFFER_LEN,
                (Extent::Unknown, _) => start..start + ROOM,
            };
            // There are no sockets, so those calls fail.
            if !params.contains(&Param::Socket) {
                let last_written = if let Role::Out(_) = role { declared.end - 1 } else { declared.start };
                assert!(succeeded && changed.contains(&last_written), "argument {position} of {}", row.name);
            }
            changed.retain(|address| !declared.contains(address));
        }
        assert_eq!(changed, [0_u64; 0], "{} writes more than its row says", row.name);
    }
}

#[test]
fn each_pointer_of_the_specification_has_an_effect() {
    for &(name, params) in FUNCTIONS {
        let row = table::FUNCTIONS.iter().find(|row| row.name == name).unwrap();
        for (param, role) in params.iter().zip(row.roles) {
            let reads = !matches!(role.reads(), Extent::Nothing);
            let writes = !matches!(role.writes(), Extent::Nothing);
            let agrees = match param {
                Param::Int | Param::Long | Param::File | Param::Dir | Param::Socket => !reads && !writes,
                Param::Path | Param::Iovecs => reads,
                Param::Buffer => writes,
                Param::Pointer => reads || writes,
            };
            assert!(agrees, "{name} has {role:?} for {param:?}");
        }
    }
}
