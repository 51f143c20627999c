//! What a module sees of its arguments, its environment and the file system.

use crate::guest::{BUFFER, Guest, OUT, ROOT, call};
use crate::scratch::{Outcome, WASMELT};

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
