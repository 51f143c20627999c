//! The standard streams as inputs and outputs, and when they are closed, full, broken or non-blocking.

use std::fs;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::Duration;

use rustix::fs::{OFlags, fcntl_setfl};

use crate::scratch::{HELLO, Outcome, Scratch, WASMELT};

/// Commands that print to standard output.
const PRINTING: [&str; 7] = [
    "compile app.wat --emit ir",
    "compile app.wat --emit asm -o /dev/stdout",
    "explain app.wat",
    "wast app.wast",
    "completions bash",
    "compile --help",
    "--version",
];

/// Commands that write to standard error, with their exit codes.
const LOGGING: [(&str, i32); 7] = [
    ("compile -v --dump-after=decode app.wat -o out", 0),
    ("opt -v app.wat -o out", 0),
    ("run -v app.wat", 0),
    ("explain -v app.wat", 0),
    ("wast -v app.wast", 0),
    ("compile missing.wat", 1),
    ("compile --no-such-flag", 2),
];

fn scratch() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("app.wat", HELLO);
    scratch.write(
        "app.wast",
        r#"(module (import "spectest" "print_i32" (func (param i32))) (export "print" (func 0)))
           (invoke "print" (i32.const 7))"#,
    );
    scratch
}

fn wasmelt(scratch: &Scratch, line: &str) -> Command {
    let mut command = scratch.command(WASMELT);
    command.args(line.split(' '));
    command
}

fn broken_pipe() -> Stdio {
    let (_reader, writer) = io::pipe().unwrap();
    writer.into()
}

fn full_device() -> Stdio {
    fs::File::options().write(true).open("/dev/full").unwrap().into()
}

#[test]
fn a_standard_error_that_takes_nothing_changes_nothing() {
    for (line, code) in LOGGING {
        for stderr in [Some(broken_pipe()), Some(full_device()), None] {
            let scratch = scratch();
            let outcome = match stderr {
                Some(stderr) => Outcome::of(wasmelt(&scratch, line).stderr(stderr)),
                None => scratch.shell(&format!(r#""$0" {line} 2>&-"#)),
            };
            assert_eq!(outcome.status, Some(code), "{line}");
            assert_eq!(scratch.path("out").exists(), line.ends_with("-o out"), "{line}");
        }
    }
}

#[test]
fn a_reader_may_leave_early_but_a_full_device_is_an_error() {
    let scratch = scratch();
    for line in PRINTING {
        Outcome::of(wasmelt(&scratch, line).stdout(broken_pipe())).prints("");
        scratch.shell(&format!(r#""$0" {line} >&-"#)).prints("");
        Outcome::of(wasmelt(&scratch, line).stdout(full_device())).fails(&["cannot write", "No space left"]);
    }
    scratch.shell(r#"ln -s "$0" wasm-opt; ./wasm-opt --version >/dev/full"#).fails(&["No space left"]);
}

/// Starts `command`, and returns once it waits for something or has ended.
fn run_until_it_waits(mut command: Command) -> Child {
    let child = command.env("RAYON_NUM_THREADS", "1").spawn().unwrap();
    while is_busy(&child) {
        thread::sleep(Duration::from_millis(5));
    }
    child
}

fn is_busy(child: &Child) -> bool {
    let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
    !status.contains("(sleeping)") && !status.contains("(zombie)")
}

/// What `command` writes to a non-blocking pipe that is full at first, which `attach` gives to it.
fn through_full_pipe(mut command: Command, attach: fn(&mut Command, Stdio) -> &mut Command) -> String {
    let (reader, mut writer) = io::pipe().unwrap();
    fcntl_setfl(&writer, OFlags::NONBLOCK).unwrap();
    while writer.write(&[0; 4096]).is_ok() {}
    attach(&mut command, writer.into());
    let mut child = run_until_it_waits(command);
    let text = io::read_to_string(reader).unwrap();
    child.wait().unwrap();
    text.trim_start_matches('\0').into()
}

#[test]
fn output_waits_for_room_in_a_non_blocking_pipe() {
    let scratch = scratch();
    for line in PRINTING {
        let expected = Outcome::of(&mut wasmelt(&scratch, line)).stdout;
        assert_eq!(through_full_pipe(wasmelt(&scratch, line), Command::stdout), expected, "{line}");
    }
    for line in ["opt --dump-after=decode app.wat -o out", "compile missing.wat", "compile --no-such-flag"] {
        let expected = Outcome::of(&mut wasmelt(&scratch, line)).stderr;
        assert_eq!(through_full_pipe(wasmelt(&scratch, line), Command::stderr), expected, "{line}");
    }
}

#[test]
fn input_is_awaited_from_a_non_blocking_pipe() {
    let scratch = scratch();
    let (reader, mut writer) = io::pipe().unwrap();
    fcntl_setfl(&reader, OFlags::NONBLOCK).unwrap();
    let mut command = wasmelt(&scratch, "run -");
    command.stdin(reader).stdout(Stdio::piped());
    let child = run_until_it_waits(command);
    writer.write_all(HELLO.as_bytes()).unwrap();
    drop(writer);
    Outcome::from(child.wait_with_output().unwrap()).prints("Hello, world!\n");
}

#[test]
fn an_output_that_names_a_descriptor_is_written_through_it() {
    let scratch = scratch();
    let listing = scratch.wasmelt(&["compile", "app.wat", "--emit=ir"]).stdout;
    scratch.shell("ln -s /dev/stdout link").prints("");
    for name in ["-", "/dev/stdout", "/dev/fd/3", "/proc/self/fd/3", "/proc/thread-self/fd/1", "link"] {
        let emit = format!(r#""$0" compile app.wat --emit=ir -o {name} 3>&1"#);
        scratch.shell(&format!("echo a >log; {{ {emit}; }} >>log; cat log")).prints(&format!("a\n{listing}"));
        // Without `O_APPEND`, the writers share a position.
        scratch
            .shell(&format!("{{ echo a; {emit}; echo b; }} >log; cat log"))
            .prints(&format!("a\n{listing}b\n"));
    }
    let of_the_shell =
        r#"echo a >log; exec 4>>log; "$0" compile app.wat --emit=ir -o /proc/$$/fd/4; cat log"#;
    scratch.shell(of_the_shell).prints(&format!("a\n{listing}"));
    scratch.shell(r#""$0" compile app.wat -o /dev/fd/9 9>&-"#).fails(&["cannot write /dev/fd/9"]);

    // A socket cannot be opened by its name in `/proc`.
    let (mut ours, theirs) = UnixStream::pair().unwrap();
    let line = "compile app.wat --emit=ir -o /dev/stdout";
    Outcome::of(wasmelt(&scratch, line).stdout(OwnedFd::from(theirs))).prints("");
    let mut received = String::new();
    ours.read_to_string(&mut received).unwrap();
    assert_eq!(received, listing);
}

#[test]
fn a_dash_is_standard_input_or_output() {
    let scratch = scratch();
    scratch
        .shell(r#""$0" opt -q - -o - <app.wat | "$0" compile - -o - >app && chmod +x app && ./app"#)
        .prints("Hello, world!\n");
    scratch.shell(r#""$0" explain - <app.wat"#).prints(&scratch.wasmelt(&["explain", "app.wat"]).stdout);
    scratch.shell(r#""$0" wast - <app.wast"#).prints(&scratch.wasmelt(&["wast", "app.wast"]).stdout);
    scratch.shell(r#""$0" compile - <app.wat"#).fails(&["name the output with `-o`"]);
    scratch.shell(r#""$0" compile - -o app.wat <app.wat"#).fails(&["app.wat is the input"]);
    scratch.shell(r#""$0" compile app.wat -o - >>app.wat"#).fails(&["is the input"]);
    scratch.shell(r#""$0" run - </dev/null"#).fails(&["standard input", "empty"]);
    assert_eq!(scratch.list("."), ["app", "app.wast", "app.wat"]);
}
