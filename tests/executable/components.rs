//! Components in each command. `preview2` tests their host, and `tests/components` the canonical ABI.

use crate::scratch::Scratch;

const GREET: &str = include_str!("../../examples/greet.wat");

/// A command with these `imports`, whose module `main` has this body for `run`. It can call `$imported`.
fn command(imports: &str, body: &str) -> String {
    format!(
        r#"(component {imports}
          (core func $imported (canon lower (func $imported)))
          (core module $main
            (import "" "imported" (func $imported (result i64)))
            (func $run (export "run") (result i32) {body}))
          (core instance $main (instantiate $main (with "" (instance (export "imported" (func $imported))))))
          (func $run (result (result)) (canon lift (core func $main "run")))
          (instance $run (export "run" (func $run)))
          (export "wasi:cli/run@0.2.7" (instance $run)))"#
    )
}

fn import(interface: &str, name: &str, result: &str) -> String {
    format!(
        r#"(import "{interface}" (instance $host (export "{name}" (func (result {result})))))
           (alias export $host "{name}" (func $imported))"#
    )
}

fn clock() -> String {
    import("wasi:clocks/monotonic-clock@0.2.99", "now", "u64")
}

#[track_caller]
fn refuses(source: &str, parts: &[&str]) {
    let scratch = Scratch::new();
    scratch.write("app.wat", source);
    scratch.wasmelt(&["compile", "app.wat"]).fails(parts);
}

#[test]
fn a_composed_command_runs_at_each_level() {
    let scratch = Scratch::new();
    scratch.write("app.wat", GREET);
    for level in ["-O0", "-O1", "-O2", "-Oz"] {
        scratch.wasmelt(&["run", level, "app.wat"]).prints("Grüße\n");
    }
}

#[test]
fn an_error_from_run_is_exit_code_1() {
    let outcome = Scratch::with_app(&command(&clock(), "(i32.const 1)"), &[]).app(&[]);
    assert_eq!((outcome.status, &*outcome.stderr), (Some(1), ""));
}

#[test]
fn a_backtrace_has_modules_and_offsets_in_the_component() {
    let source = command(&clock(), "(drop (call $imported)) (i32.div_u (i32.const 1) (i32.const 0))");
    let buffer = wast::parser::ParseBuffer::new(&source).unwrap();
    let binary = wast::parser::parse::<wast::Wat>(&buffer).unwrap().encode().unwrap();
    let division = binary.windows(5).position(|code| code == [0x41, 1, 0x41, 0, 0x6e]).unwrap() + 4;
    for level in ["-O0", "-O2"] {
        let outcome = Scratch::with_app(&source, &[level]).app(&[]);
        assert_eq!(outcome.traps("integer divide by zero")[0], format!("0: main!run at {division:#x}"));
    }
}

#[test]
fn the_canonical_abi_says_why_it_traps() {
    let outcome = Scratch::with_app(&command(&clock(), "(i32.const 2)"), &[]).app(&[]);
    outcome.traps("canonical ABI: invalid variant discriminant");

    let outcome =
        Scratch::with_app(&GREET.replace("(call $stdout) (i32", "(i32.const 5) (i32"), &[]).app(&[]);
    let backtrace = outcome.traps("canonical ABI: unknown handle index").join("\n");
    assert!(backtrace.contains("canon![method]output-stream.blocking-write-and-flush at "), "{backtrace}");
    assert!(backtrace.contains("main!run at "), "{backtrace}");
}

#[test]
fn an_unknown_import_is_named_or_traps() {
    for (interface, name, called) in [
        ("wasi:http/types@0.2.0", "now", "`wasi:http/types@0.2.0`"),
        ("wasi:clocks/monotonic-clock@0.3.0", "now", "`wasi:clocks/monotonic-clock@0.3.0`"),
        ("wasi:clocks/monotonic-clock", "now", "`wasi:clocks/monotonic-clock`"),
        ("wasi:clocks/monotonic-clock@0.2.0", "then", "`wasi:clocks/monotonic-clock@0.2.0#then`"),
    ] {
        let source = command(&import(interface, name, "u64"), "(i32.wrap_i64 (call $imported))");
        refuses(&source, &["unknown import", called, "--unknown-imports trap"]);
        let outcome = Scratch::with_app(&source, &["--unknown-imports", "trap"]).app(&[]);
        assert!(outcome.status == Some(134) && outcome.stderr.contains(&format!("{name}: unknown import")));
    }
}

#[test]
fn what_cannot_be_linked_is_refused() {
    let wrong_type = import("wasi:clocks/monotonic-clock@0.2.0", "now", "s64");
    refuses(&command(&wrong_type, "(i32.const 0)"), &["monotonic-clock@0.2.0#now", "type"]);
    refuses("(component)", &["not a command", "wasi:cli/run"]);
    refuses(r#"(component (import "m" (core module)))"#, &["`m`", "compose"]);
    refuses("(component (core module (func (i32.const 0))))", &["invalid", "type mismatch"]);
    for asynchronous in ["(type (stream u8))", "(type (func async))", "(core func (canon waitable-set.new))"]
    {
        refuses(&format!("(component {asynchronous})"), &["asynchronous components (WASI 0.3)"]);
    }
    // The host's core functions are only for generated code.
    refuses(
        r#"(import "wasi:cli/exit" "exit" (func (param i32))) (func (export "_start"))"#,
        &["unknown import"],
    );
}

#[test]
fn a_function_of_numbers_can_be_invoked() {
    let source = format!(
        r#"(component {}
          (core func $now (canon lower (func $imported)))
          (core module $m
            (import "" "now" (func $now (result i64)))
            (func (export "add") (param i32 f64) (result f64) (drop (call $now))
              (f64.add (f64.convert_i32_s (local.get 0)) (local.get 1))))
          (core instance $m (instantiate $m (with "" (instance (export "now" (func $now))))))
          (func $add (param "a" s8) (param "b" f64) (result f64) (canon lift (core func $m "add")))
          (func (export "pair") (param "a" (tuple s8 f64)) (result f64) (canon lift (core func $m "add")))
          (instance $math (export "add" (func $add)))
          (export "my:app/math" (instance $math)))"#,
        clock()
    );
    let scratch = Scratch::with_app(&source, &["--invoke", "my:app/math#add"]);
    scratch.app(&["-2", "0.5"]).prints("-1.5\n");
    scratch.wasmelt(&["compile", "app.wat"]).fails(&["`--invoke` can call `my:app/math#add`"]);
    scratch.wasmelt(&["compile", "app.wat", "--invoke", "pair"]).fails(&["`pair`", "a few numbers"]);
}

#[test]
fn opt_changes_only_the_core_modules() {
    let scratch = Scratch::new();
    scratch.write(
        "in.wat",
        GREET.replace("(result i32) (i32.const 0)", "(result i32) (i32.sub (i32.const 7) (i32.const 7))"),
    );
    scratch.wasmelt(&["opt", "-q", "--command", "in.wat", "-o", "out.wasm"]).prints("");
    scratch.wasmelt(&["run", "out.wasm"]).prints("Grüße\n");

    let without_modules = |text: &str| {
        let (mut kept, mut end_of_module) = (vec![], None);
        for line in text.lines() {
            match &end_of_module {
                Some(end) if line == end => end_of_module = None,
                Some(_) => {}
                None if let Some((indent, _)) = line.split_once("(core module") => {
                    end_of_module = Some(format!("{indent})"))
                }
                None => kept.push(line.to_string()),
            }
        }
        kept
    };
    let buffer = wast::parser::ParseBuffer::new(GREET).unwrap();
    let input =
        wasmprinter::print_bytes(wast::parser::parse::<wast::Wat>(&buffer).unwrap().encode().unwrap())
            .unwrap();
    let output = wasmprinter::print_bytes(scratch.read("out.wasm")).unwrap();
    assert!(!output.contains("i32.sub"), "{output}");
    assert_eq!(without_modules(&output), without_modules(&input));

    scratch.wasmelt(&["opt", "-q", "--strip-debug", "in.wat", "-o", "out.wat"]).prints("");
    assert!(!scratch.read("out.wat").contains(&b'$'));
}

#[test]
fn explain_names_the_module() {
    let scratch = Scratch::new();
    scratch.write("app.wat", GREET);
    for arguments in [&["--command", "--function", "greeting"][..], &["--function", "greeter!greeting"]] {
        let outcome = scratch.wasmelt(&[&["explain", "app.wat"], arguments].concat());
        assert!(outcome.status == Some(0) && outcome.stdout.starts_with("greeter!greeting"), "{outcome:?}");
    }
}
