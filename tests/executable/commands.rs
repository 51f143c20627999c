//! What `wasmelt compile` writes, and where.

use object::elf::{PF_W, PF_X, PT_GNU_STACK, PT_LOAD};
use object::read::elf::{ElfFile64, ProgramHeader};
use object::{LittleEndian, Object, ObjectSymbol};

use crate::scratch::{HELLO, Outcome, Scratch, WASMELT};

#[test]
fn an_executable_is_small_and_static_and_has_symbols() {
    let bytes = Scratch::with_app(HELLO, &[]).read("app");
    assert!(bytes.len() < 80_000, "{} bytes", bytes.len());
    let file = ElfFile64::<LittleEndian>::parse(&*bytes).unwrap();
    for header in file.elf_program_headers() {
        assert!([PT_LOAD, PT_GNU_STACK].contains(&header.p_type(LittleEndian)));
        assert!(!header.p_flags(LittleEndian).contains(PF_W | PF_X));
    }
    assert!(file.symbol_by_name("main").unwrap().size() > 0);
}

#[test]
fn the_output_does_not_depend_on_the_number_of_threads() {
    let scratch = crate::guest::Guest::compile(&[]);
    for threads in ["1", "7"] {
        let mut command = scratch.command(WASMELT);
        Outcome::of(command.args(["compile", "app.wat", "-o", threads]).env("RAYON_NUM_THREADS", threads))
            .prints("");
        assert!(scratch.read(threads) == scratch.read("app"));
    }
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
