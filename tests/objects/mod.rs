//! Object files, in each way that a C program can hold them. These need `cc`, `c++`, binutils and gdb.

use std::process::Command;

use tempfile::TempDir;

/// Runs `script` in a folder that has the two objects, with this one in `$HERE`. Returns all that it printed.
fn with_objects(script: &str) -> String {
    let compile = r#""$0" compile "$HERE/count.wat" --emit object --max-memory 128K &&
        "$0" compile "$HERE/other.wat" --emit object -o other-lib.o"#;
    let folder = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let output = Command::new("/bin/sh")
        .args(["-c", &format!("exec 2>&1; {compile} && {script}"), env!("CARGO_BIN_EXE_wasmelt")])
        .env("HERE", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/objects"))
        .current_dir(&folder)
        .output();
    String::from_utf8(output.unwrap().stdout).unwrap()
}

const SOURCES: &str = r#"-Wall -Wextra -I. "$HERE/host.c" -x none count.o other-lib.o"#;

#[test]
fn they_link_into_any_kind_of_program_with_no_warning() {
    for compiler in
        ["cc", "cc -O2 -no-pie -fno-pic", "cc -static", "cc -Wl,--gc-sections,-z,now", "c++ -x c++"]
    {
        assert_eq!(with_objects(&format!("{compiler} {SOURCES} && ./a.out")), "app done\n", "{compiler}");
    }
}

#[test]
fn they_link_into_a_shared_library() {
    let library = format!("cc -shared -fPIC -Wl,-z,text,-z,defs -DLIBRARY {SOURCES} -o host.so");
    assert_eq!(with_objects(&format!(r#"{library} && cc "$HERE/loader.c" && ./a.out"#)), "app done\n");
}

#[test]
fn the_header_is_strict_c_and_only_its_functions_are_global() {
    let script = r#"cc -std=c99 -pedantic -Wall -fsyntax-only count.h other-lib.h &&
        nm --extern-only --defined-only other-lib.o | while read _ _ name; do grep -q "$name(" other-lib.h || echo $name; done"#;
    assert_eq!(with_objects(script), "");
}

#[test]
fn gdb_walks_from_an_import_through_the_module() {
    let gdb = "gdb -nx -batch -ex 'handle all nostop noprint' -ex 'break blend' -ex run -ex backtrace a.out";
    let output = with_objects(&format!("cc {SOURCES} && {gdb}"));
    let frames: Vec<_> = output.lines().filter(|line| line.starts_with('#')).collect();
    assert!(
        frames[1].contains("import_env_mix") && frames.iter().any(|it| it.contains(" entry ")),
        "{output}"
    );
}
