//! What `wasmelt compile` writes, and where.

mod determinism;
mod restrictions;
mod streams;

use object::elf::{PF_W, PF_X, PT_GNU_STACK, PT_LOAD};
use object::read::elf::{ElfFile64, ProgramHeader};
use object::{LittleEndian, Object, ObjectSymbol};

use crate::scratch::{HELLO, Scratch};

#[test]
fn an_executable_is_small_and_static_and_has_symbols() {
    let bytes = Scratch::with_app(HELLO, &[]).read("app");
    assert!(bytes.len() < 110_000, "{} bytes", bytes.len());
    let file = ElfFile64::<LittleEndian>::parse(&*bytes).unwrap();
    for header in file.elf_program_headers() {
        assert!([PT_LOAD, PT_GNU_STACK].contains(&header.p_type(LittleEndian)));
        assert!(!header.p_flags(LittleEndian).contains(PF_W | PF_X));
    }
    assert!(file.symbol_by_name("main").unwrap().size() > 0);
}

#[test]
fn every_command_takes_every_level() {
    let scratch = Scratch::with_app(HELLO, &[]);
    scratch.write("app.wast", "(module)");
    for level in ["-O0", "-O1", "-O2", "-O3", "-O4", "-Os", "-Oz", "-O"] {
        scratch.wasmelt(&["run", level, "app.wat", "-O"]).prints("Hello, world!\n");
        for (command, file) in [("compile", "app.wat"), ("explain", "app.wat"), ("wast", "app.wast")] {
            for arguments in [[command, level, file], [command, file, level]] {
                assert_eq!(scratch.wasmelt(&arguments).status, Some(0), "{arguments:?}");
            }
        }
    }
    let listing =
        |levels: &[&str]| scratch.wasmelt(&[&["compile", "app.wat", "--emit=ir"], levels].concat()).stdout;
    assert_eq!(listing(&["-O3"]), listing(&["-O2"]));
    assert_eq!(listing(&["-O3", "-O", "0"]), listing(&["-O0"]));
    assert_eq!(scratch.wasmelt(&["compile", "app.wat", "-O5"]).status, Some(2));
}

#[test]
fn an_output_that_is_a_link_stays_one() {
    let scratch = Scratch::with_app(HELLO, &[]);
    scratch.shell("mkdir a b; ln -s ../b/next a/link; ln -s app b/next; ln -s loop loop").prints("");
    // The links dangle only the first time.
    for _ in 0..2 {
        scratch.wasmelt(&["compile", "app.wat", "-o", "a/link"]).prints("");
        scratch.shell("test -L a/link && test -L b/next && b/app").prints("Hello, world!\n");
    }
    scratch.wasmelt(&["compile", "app.wat", "-o", "loop"]).fails(&["cannot write loop", "symbolic links"]);
    scratch.shell("ln -s missing/app lost").prints("");
    scratch.wasmelt(&["opt", "app.wat", "-o", "lost"]).fails(&["cannot write lost"]);
    scratch.shell("test -L loop && test -L lost").prints("");
}

#[test]
fn the_input_is_never_overwritten() {
    let scratch = Scratch::new();
    scratch.write("app", HELLO);
    scratch.wasmelt(&["compile", "app"]).fails(&["app is the input", "-o"]);
    scratch.wasmelt(&["compile", "app", "-o", "./app"]).fails(&["is the input"]);
    assert_eq!(scratch.read("app"), HELLO.as_bytes());
}

#[test]
fn a_failed_write_leaves_the_old_output_and_nothing_else() {
    let scratch = Scratch::with_app(HELLO, &[]);
    scratch.wasmelt(&["compile", "app.wat", "-o", "missing/app"]).fails(&["cannot write missing/app"]);
    scratch.wasmelt(&["compile", "app.wat", "-o", "."]).fails(&["cannot write ."]);
    scratch.wasmelt(&["compile", "app.wat", "-o", "/dev/full"]).fails(&["No space left"]);
    // A limit on the size of files stands in for a full disk. With its signal left on, it kills as well.
    scratch.shell(r#"trap '' XFSZ; ulimit -f 8; exec "$0" compile app.wat"#).fails(&["cannot write app"]);
    assert_eq!(scratch.shell(r#"ulimit -c 0; ulimit -f 8; exec "$0" compile app.wat"#).status, None);
    assert_eq!(scratch.list("."), ["app", "app.wat"]);
    scratch.app(&[]).prints("Hello, world!\n");
}

#[test]
fn listings_go_to_standard_output_or_to_a_file() {
    let scratch = Scratch::new();
    scratch
        .write("app.wat", r#"(func $root (export "f") (param f64) (result f64) (f64.sqrt (local.get 0)))"#);
    for (stage, operation) in [("ir", "f64.sqrt"), ("asm", "vsqrtsd")] {
        let arguments = ["compile", "app.wat", "--invoke=f", "--emit", stage];
        let listing = scratch.wasmelt(&arguments).stdout;
        assert!(listing.contains("root") && listing.contains(operation), "{listing}");
        scratch.wasmelt(&[&arguments[..], &["-o", stage]].concat()).prints("");
        assert_eq!(scratch.read(stage), listing.as_bytes());
    }
    assert_eq!(scratch.list("."), ["app.wat", "asm", "ir"]);
}

#[test]
fn the_log_goes_to_standard_error() {
    let outcome = Scratch::with_app(HELLO, &[]).wasmelt(&["run", "-v", "app.wat"]);
    assert_eq!(outcome.stdout, "Hello, world!\n");
    let stages: Vec<_> = outcome.stderr.lines().filter_map(|line| line.split(' ').next()).collect();
    assert!(
        matches!(stages[..], ["decode", .., "elf"]) && outcome.stderr.contains("instructions"),
        "{outcome:?}"
    );
}

#[test]
fn the_log_of_compile_says_how_much_of_the_time_was_serial() {
    let outcome = Scratch::with_app(HELLO, &[]).wasmelt(&["compile", "-v", "app.wat"]);
    let last: Vec<&str> = outcome.stderr.lines().last().unwrap().split_whitespace().collect();
    let ["elf", _, "ms", all, "s", serial, "s", "serial"] = last[..] else { panic!("{outcome:?}") };
    assert!(all.parse::<f64>().is_ok() && serial.parse::<f64>().is_ok(), "{outcome:?}");
}

#[test]
fn the_ir_can_be_dumped_after_one_run_of_a_pass() {
    let scratch = Scratch::with_app(HELLO, &[]);
    for command in [&["compile"][..], &["run"], &["explain"], &["opt", "-o", "out"]] {
        let outcome = scratch.wasmelt(&[command, &["--dump-after=prune.2", "app.wat"]].concat());
        let headings: Vec<_> = outcome.stderr.lines().filter(|line| line.starts_with("; after")).collect();
        assert_eq!((outcome.status, headings), (Some(0), vec!["; after prune.2"]), "{command:?}");
        assert!(outcome.stderr.contains("fd_write"), "{outcome:?}");
    }
    scratch.wasmelt(&["compile", "app.wat", "--dump-after=nothing"]).fails(&["no pass `nothing`"]);
}

#[test]
fn a_bad_flag_is_named() {
    let scratch = Scratch::new();
    for flag in
        ["--dir=::a", "--env==1", "--max-memory=lots", "--stack-size=1K", "--stack-size=5G", "--emit=c"]
    {
        let outcome = scratch.wasmelt(&["compile", "app.wat", flag]);
        assert!(
            outcome.status == Some(2) && outcome.stderr.contains(flag.split('=').next().unwrap()),
            "{outcome:?}"
        );
    }
}
