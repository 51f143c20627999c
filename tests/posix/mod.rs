//! C programs that make POSIX calls and print what each returns. Each is built natively and for WASI, and
//! the two builds must print the same. `docs/wasi.md` lists the differences, which the programs leave alone.

use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::openat2::Openat2;

/// The folder that holds the two builds of a program, `native` and `wasi`.
struct Program(TempDir);

impl Program {
    fn build(name: &str) -> Program {
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/posix/{name}.c"));
        let script = r#"
            clang-19 -Wall -Werror "$1" -o native
            clang-19 -Wall -Werror --target=wasm32-wasi --sysroot=/usr "$1" -o wasi.wasm
            "$0" compile wasi.wasm -O1 --dir . -o wasi"#;
        let folder = new_folder();
        run(shell(script, &folder).arg(env!("CARGO_BIN_EXE_wasmelt")).arg(source));
        Program(folder)
    }

    /// What `script` prints in an empty folder, where `$0` is the `build`.
    fn output(&self, build: &str, script: &str, openat2: Openat2) -> String {
        let folder = new_folder();
        run(openat2.apply(&mut shell(script, &folder)).arg(self.0.path().join(build)))
    }

    #[track_caller]
    fn agrees(&self, script: &str) {
        self.agrees_with(script, &[Openat2::Available]);
    }

    #[track_caller]
    fn agrees_with_and_without_openat2(&self, script: &str) {
        self.agrees_with(script, &[Openat2::Available, Openat2::MISSING]);
    }

    #[track_caller]
    fn agrees_with(&self, script: &str, ways: &[Openat2]) {
        let native = self.output("native", script, Openat2::Available);
        assert!(native.contains("done\n"), "the native build did not finish:\n{native}");
        for &openat2 in ways {
            let wasi = self.output("wasi", script, openat2);
            let mut differences = String::new();
            for (expected, found) in native.lines().zip(wasi.lines()) {
                if expected != found {
                    differences += &format!("native: {expected}\nWASI:   {found}\n");
                }
            }
            assert!(native == wasi, "`{script}` differs, with openat2 {openat2:?}:\n{differences}");
        }
    }
}

fn new_folder() -> TempDir {
    TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap()
}

fn shell(script: &str, folder: &TempDir) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-ec", &format!("exec 2>&1\n{script}")]).current_dir(folder);
    command
}

fn run(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let text = String::from_utf8_lossy(&output.stdout).into_owned();
    assert!(output.status.success(), "{command:?}: {}\n{text}", output.status);
    text
}

#[test]
fn files() {
    Program::build("files").agrees_with_and_without_openat2("$0");
}

#[test]
fn directories() {
    Program::build("directories").agrees_with_and_without_openat2("$0");
}

#[test]
fn paths() {
    Program::build("paths").agrees_with_and_without_openat2("$0");
}

#[test]
fn permissions() {
    // In a user namespace of its own, not even root can override permissions.
    let script = "
        mkdir locked unreadable; touch locked/file unreadable/file read-only; ln -s locked/file to-locked
        chmod 0 locked; chmod 100 unreadable; chmod 400 read-only
        unshare --user $0
        chmod 700 locked unreadable";
    Program::build("permissions").agrees_with_and_without_openat2(script);
}

#[test]
fn fifos_and_polling() {
    Program::build("poll").agrees_with_and_without_openat2("mkfifo fifo; $0");
}

#[test]
fn clocks() {
    Program::build("clocks").agrees("$0");
}

#[test]
fn streams() {
    let program = Program::build("streams");
    for script in [
        "printf 0123456789 >in; $0 <in >out; cat out",
        "printf 0123456789 >in; echo earlier >out; { head -c 3 >/dev/null; $0; cat; } <in >>out; cat out",
        "printf 0123456789 | $0 | cat >out; cat out",
        "mkfifo in out; printf 0123456789 >in & cat out >copy & $0 <in >out; wait; cat copy",
        "$0 </dev/null >/dev/null",
        "$0 <. >/dev/full",
    ] {
        program.agrees(script);
    }
}

#[test]
fn stopped_and_continued() {
    // The program makes the file `ready` just before the call that blocks.
    let stop = r#"
        state() { cut -d ' ' -f 3 /proc/$!/stat; }
        until [ -e ready ] && [ "$(state)" = S ]; do kill -0 $!; sleep 0.01; done
        kill -STOP $!
        until [ "$(state)" = T ]; do kill -0 $!; sleep 0.01; done"#;
    let program = Program::build("stopped");
    let idle = "mkfifo fifo; exec 3<>fifo";
    for call in ["sleep", "poll"] {
        program.agrees(&format!("{idle}; $0 {call} <fifo & {stop}; sleep 2; kill -CONT $!; wait $!"));
    }
    program.agrees(&format!("{idle}; $0 read <fifo & {stop}; kill -CONT $!; echo text >fifo; wait $!"));
    program.agrees(&format!("mkfifo fifo; $0 write >fifo & exec 3<fifo; {stop}; kill -CONT $!; cksum <&3"));
}
