//! What a module sees of its arguments, its environment and the file system.

use std::io::{Read, Write};

use crate::guest::{BUFFER, Guest, OUT, ROOT, call};
use crate::scratch::{Outcome, Scratch, WASMELT};
use crate::terminal::Terminal;

/// The strings that `args_get` or `environ_get` hands over.
fn strings(guest: &mut Guest, kind: &str) -> Vec<String> {
    guest.call(&format!("{kind}_sizes_get"), &[OUT.into(), (OUT + 4).into()]).unwrap();
    let count = guest.number(OUT, 4);
    let end = BUFFER + guest.number(OUT + 4, 4);
    guest.call(&format!("{kind}_get"), &[OUT.into(), BUFFER.into()]).unwrap();
    let starts = (0..count).map(|position| guest.number(OUT + 4 * position, 4));
    starts.map(|start| guest.text(start, end - start).split_once('\0').unwrap().0.into()).collect()
}

/// The module's names for its directories.
fn directories(guest: &mut Guest) -> Vec<String> {
    let mut names = vec![];
    let mut fd = ROOT;
    while call!(guest.fd_prestat_get(fd, OUT)).is_ok() {
        let len = guest.number(OUT + 4, 4);
        call!(guest.fd_prestat_dir_name(fd, BUFFER, len)).unwrap();
        names.push(guest.text(BUFFER, len));
        fd += 1;
    }
    names
}

#[test]
fn all_arguments_go_to_the_program() {
    let scratch = Guest::compile(&[]);
    let arguments = ["--help", "--", "", "-v", "é b", "--dir=."];
    let mut compiled = Guest::start(scratch.command("app").args(arguments));
    assert_eq!(strings(&mut compiled, "args"), [&["app"], &arguments[..]].concat());
    for skipped in 0..arguments.len() {
        let arguments = &arguments[skipped..];
        let mut run = Guest::start(scratch.command(WASMELT).args(["run", "./app.wat"]).args(arguments));
        assert_eq!(strings(&mut run, "args"), [&["app.wat"], arguments].concat());
    }
}

#[test]
fn fixed_arguments_come_first() {
    let scratch = Guest::compile(&["--", "-o", "", "--"]);
    let mut guest = Guest::start(scratch.command("app").arg("last"));
    assert_eq!(strings(&mut guest, "args"), ["app", "-o", "", "--", "last"]);

    // The module itself may follow the `--`.
    scratch.wasmelt(&["compile", "--", "app.wat", "fixed"]).prints("");
    assert_eq!(strings(&mut Guest::start(&mut scratch.command("app")), "args"), ["app", "fixed"]);
}

#[test]
fn nothing_is_granted_by_default() {
    let scratch = Guest::compile(&[]);
    let mut guest = Guest::start(scratch.command("app").env("SECRET", "1"));
    assert!(strings(&mut guest, "environ").is_empty());
    assert!(directories(&mut guest).is_empty());
}

#[test]
fn inherited_values_are_looked_up_at_the_start() {
    let scratch =
        Guest::compile(&["--env", "SET=a=b", "--env", "EMPTY=", "--env", "KEPT", "--env", "ABSENT"]);
    let variables = [("SET", "other"), ("KEPT", "late"), ("KEPT_NOT", "1"), ("ABSENT_NOT", "1")];
    let mut guest = Guest::start(scratch.command("app").envs(variables));
    assert_eq!(strings(&mut guest, "environ"), ["SET=a=b", "EMPTY=", "KEPT=late"]);
}

#[test]
fn directories_are_looked_up_at_the_start() {
    let scratch = Guest::compile(&["--dir", "data::/srv/é", "--dir", "."]);
    scratch.app(&[]).fails(&["app: cannot open `data`: no such directory"]);
    scratch.write("data", "");
    scratch.app(&[]).fails(&["`data`: not a directory"]);

    scratch.write("elsewhere/data/file", "found");
    let mut guest = Guest::start(scratch.command("app").current_dir(scratch.path("elsewhere")));
    assert_eq!(directories(&mut guest), ["/srv/é", "."]);
    let fd = guest.open(ROOT, "file", 0).unwrap();
    assert_eq!(guest.read(fd).unwrap(), "found");
}

#[test]
fn an_optional_directory_may_be_absent() {
    let scratch = Guest::compile(&["--grant=optional:a", "--grant=optional,ro:b::/b"]);
    scratch.write("b/file", "");
    assert_eq!(directories(&mut Guest::start(&mut scratch.command("app"))), ["/b"]);
}

#[test]
fn a_directory_may_lie_beside_the_executable_or_for_run_the_module() {
    let scratch = Guest::compile(&["--grant=exe:data"]);
    scratch.write("data/file", "beside");
    scratch.write("elsewhere/data/file", "in the working directory");
    for arguments in [&["../app"][..], &[WASMELT, "run", "--grant=exe:data", "../app.wat"]] {
        let mut command = scratch.command("/usr/bin/env");
        let mut guest = Guest::start(command.args(arguments).current_dir(scratch.path("elsewhere")));
        let fd = guest.open(ROOT, "file", 0).unwrap();
        assert_eq!(guest.read(fd).unwrap(), "beside");
    }
}

#[test]
fn grants_that_make_no_sense_are_refused() {
    let scratch = Guest::compile(&[]);
    for terms in ["data", "rw:data", ":data", "ro:", "exe:/data"] {
        assert_eq!(scratch.wasmelt(&["compile", "app.wat", "--grant", terms]).status, Some(2), "{terms}");
    }
    for grant in ["--dir=data::/", "--grant=ro:."] {
        scratch.wasmelt(&["compile", "app.wat", "--no-sandbox", grant]).fails(&["without a sandbox"]);
    }
}

#[test]
fn a_trap_after_a_refused_path_gets_a_hint_in_which_the_path_is_only_text() {
    let source = r#"(import "wasi_snapshot_preview1" "path_unlink_file"
          (func $unlink (param i32 i32 i32) (result i32)))
        (memory (export "memory") 1) (data (i32.const 0) "../\1b[2J/x")
        (func (export "_start") (drop (call $unlink (i32.const 3) (i32.const 0) (i32.const 9))) unreachable)"#;
    let (scratch, Terminal { mut screen, device }) =
        (Scratch::with_app(source, &["--dir=.", "--sealed"]), Terminal::new());
    scratch.command("app").stderr(device.try_clone().unwrap()).status().unwrap();
    // Other tests' children may hold the terminal open, so a NUL marks the end.
    let (mut shown, mut byte) = (vec![], [0]);
    (&device).write_all(b"\0").unwrap();
    while screen.read_exact(&mut byte).is_ok() && byte != [0] {
        shown.extend(byte);
    }
    let expected = "app: hint: `../?[2J/x` is not granted; give wasmelt `--dir ../?[2J` or `--no-sandbox`";
    assert_eq!(String::from_utf8(shown).unwrap().lines().last(), Some(expected));
}

const MORE: [(&str, &str); 3] =
    [("WASMELT_DIRS", "one,two::/2,"), ("WASMELT_ENV", "B=new,LIST,A"), ("LIST", "x,y")];

#[test]
fn whoever_starts_an_executable_can_grant_more() {
    let scratch = Guest::compile(&["--dir=.", "--env=A=old", "--env=B=old"]);
    Outcome::of(scratch.command("app").envs(MORE)).fails(&["cannot open `one`"]);
    scratch.write("one/file", "");
    scratch.write("two/file", "");
    let mut guest = Guest::start(scratch.command("app").envs(MORE).env_remove("A"));
    assert_eq!(directories(&mut guest), [".", "one", "/2"]);
    assert_eq!(strings(&mut guest, "environ"), ["A=old", "B=new", "LIST=x,y"]);
}

#[test]
fn a_sealed_executable_has_only_what_was_compiled_in() {
    let scratch = Guest::compile(&["--sealed", "--dir=.", "--env=B=old"]);
    let mut guest = Guest::start(scratch.command("app").envs(MORE));
    assert_eq!(directories(&mut guest), ["."]);
    assert_eq!(strings(&mut guest, "environ"), ["B=old"]);
}
