//! What a person at a terminal gets: help, completions and a progress bar.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::FromRawFd;
use std::process::Stdio;
use std::ptr;

use crate::scratch::{HELLO, Outcome, Scratch, WASMELT};

#[test]
fn every_command_has_examples_and_completions() {
    let scratch = Scratch::new();
    scratch.wasmelt(&["--version"]).prints(concat!("wasmelt ", env!("CARGO_PKG_VERSION"), "\n"));
    let help = scratch.wasmelt(&["--help"]).stdout;
    let listed = help.lines().skip_while(|&line| line != "Commands:").skip(1);
    let names = listed.map_while(|line| line.split_whitespace().next());
    let commands: Vec<_> = names.filter(|&name| name != "help").collect();
    assert!(commands.contains(&"opt") && help.contains("Examples:"), "{help}");

    let scripts = ["bash", "fish", "zsh"].map(|shell| scratch.wasmelt(&["completions", shell]).stdout);
    for command in commands {
        let help = scratch.wasmelt(&[command, "--help"]).stdout;
        let (_, examples) = help.split_once("Examples:").expect(command);
        assert!(examples.contains(&format!("wasmelt {command} ")), "{help}");
        assert!(scripts.iter().all(|script| script.contains(command) && script.contains("stack-size")));
    }
}

/// A pseudo-terminal.
pub struct Terminal {
    /// The end that shows the output.
    pub screen: File,
    /// The end that a program writes to.
    pub device: File,
}

impl Terminal {
    pub fn new() -> Terminal {
        let (mut screen, mut device) = (0, 0);
        // SAFETY: the optional pointers are null, and once the call has succeeded the descriptors are ours.
        unsafe {
            assert_eq!(libc::openpty(&mut screen, &mut device, ptr::null_mut(), ptr::null(), ptr::null()), 0);
            Terminal { screen: File::from_raw_fd(screen), device: File::from_raw_fd(device) }
        }
    }
}

#[test]
fn binary_output_is_not_sent_to_a_terminal() {
    let (scratch, terminal) = (Scratch::with_app(HELLO, &[]), Terminal::new());
    for arguments in [["compile", "app.wat", "-o", "-"], ["opt", "app.wat", "-o", "/dev/stdout"]] {
        let device = terminal.device.try_clone().unwrap();
        Outcome::of(scratch.command(WASMELT).args(arguments).stdout(device)).fails(&["terminal", "binary"]);
    }
}

#[test]
fn long_work_shows_a_bar_on_a_terminal_and_nothing_in_a_pipe() {
    let (scratch, Terminal { mut screen, device }) = (Scratch::new(), Terminal::new());
    // Each waits for its module, which comes only once the later one has drawn its bar.
    let children = [Stdio::piped(), device.into()].map(|stderr| {
        let mut command = scratch.command(WASMELT);
        command.args(["compile", "/dev/stdin", "-o", "app"]).env("TERM", "xterm").env_remove("NO_COLOR");
        command.stdin(Stdio::piped()).stderr(stderr).spawn().unwrap()
    });
    let (mut shown, mut byte) = (vec![], [0]);
    while !shown.ends_with(b"0%") {
        screen.read_exact(&mut byte).unwrap();
        shown.extend(byte);
    }
    assert!(String::from_utf8(shown).unwrap().contains("reading"));
    for mut child in children {
        child.stdin.take().unwrap().write_all(HELLO.as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!((output.status.code(), output.stderr), (Some(0), vec![]));
    }
}
