//! The library, as another crate sees it. Its ordinary uses are shown by the tests in its documentation.

use std::cell::RefCell;
use std::error::Error;
use std::num::ParseIntError;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};
use std::rc::Rc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;
use std::{env, thread};

use wasmelt::Value::{F32, F64, I32, I64, V128};
use wasmelt::{Compiler, Grant, Linker, OptLevel, Optimizer, Trap, ValueType};

#[test]
fn a_host_function_shares_memory_with_the_start_function_as_it_grows() {
    let module = r#"
        (import "host" "bump" (func $bump))
        (memory (export "m") 1)
        (func $start
          (drop (memory.grow (i32.const 1)))
          (i32.store8 (i32.const 0x1ffff) (i32.const 5))
          (call $bump)
          (i32.store8 (i32.const 0) (i32.load8_u (i32.const 0x1ffff))))
        (start $start)"#;
    let mut linker = Linker::new();
    linker.function("host", "bump", &[], &[], |caller, _| {
        assert!(caller.memory("other").is_none());
        *caller.memory_mut("m").unwrap().last_mut().unwrap() += 1;
        Ok(vec![])
    });
    let instances =
        [OptLevel::O0, OptLevel::O2].map(|level| linker.level(level).instantiate(module).unwrap());
    assert_eq!(instances.each_ref().map(|instance| instance.memory("m").unwrap()[0]), [6, 6]);
}

#[test]
fn a_host_function_that_calls_another_instance_keeps_its_own_caller() {
    let module = |mark: u8| {
        format!(
            r#"(import "" "f" (func $f)) (memory (export "m") 1) (data (i32.const 0) "\{mark:02x}")
               (func (export "twice") (call $f) (call $f))
               (func (export "trap") (call $f) unreachable)"#
        )
    };
    let seen = Rc::new(RefCell::new(vec![]));
    let linker = |then: Box<dyn Fn()>| {
        let (seen, mut linker) = (seen.clone(), Linker::new());
        linker.function("", "f", &[], &[], move |caller, _| {
            seen.borrow_mut().push(caller.memory("m").unwrap()[0]);
            then();
            Ok(vec![])
        });
        linker
    };
    let inner = RefCell::new(linker(Box::new(|| {})).instantiate(module(2)).unwrap());
    let call_inner = move || assert!(inner.borrow_mut().call("trap", &[]).unwrap_err().trap().is_some());
    linker(Box::new(call_inner)).instantiate(module(1)).unwrap().call("twice", &[]).unwrap();
    assert_eq!(*seen.borrow(), [1, 2, 1, 2]);
}

#[test]
fn values_keep_every_bit() {
    let types = [ValueType::I32, ValueType::I64, ValueType::F32, ValueType::F64, ValueType::V128];
    let module = r#"
        (type (func (param i32 i64 f32 f64 v128) (result i32 i64 f32 f64 v128)))
        (import "" "same" (func (type 0)))
        (func (export "f") (type 0)
          (call 0 (local.get 0) (local.get 1) (local.get 2) (local.get 3) (local.get 4)))"#;
    let mut linker = Linker::new();
    linker.function("", "same", &types, &types, |_, args| Ok(args.to_vec()));
    let args = [I32(-1), I64(i64::MIN), F32(f32::from_bits(0x7f80_0001)), F64(-0.0), V128(u128::MAX - 1)];
    let results = linker.instantiate(module).unwrap().call("f", &args).unwrap();
    let [I32(-1), I64(i64::MIN), F32(nan), F64(zero), vector] = results[..] else { panic!("{results:?}") };
    assert_eq!((nan.to_bits(), zero.to_bits(), vector), (0x7f80_0001, 1 << 63, args[4]));
}

#[test]
fn an_error_tells_a_trap_from_a_failure_of_the_host_or_of_the_caller() {
    let module = r#"
        (import "" "parse" (func $parse))
        (memory (export "m") 0)
        (func (export "parse") (call $parse))
        (func $again (export "again") (call $again))
        (func (export "null") (result funcref) (ref.null func))"#;
    let mut linker = Linker::new();
    assert_eq!(linker.instantiate(module).unwrap_err().to_string(), "unknown import `.parse`");
    linker.function("", "parse", &[], &[], |_, _| Ok(vec![I32("x".parse()?)]));
    let mut instance = linker.instantiate(module).unwrap();

    let error = instance.call("parse", &[]).unwrap_err();
    assert!(error.host_error().unwrap().is::<ParseIntError>() && error.trap().is_none());
    assert_eq!(instance.call("again", &[]).unwrap_err().trap(), Some(Trap::StackExhausted));
    for (export, args, message) in [
        ("missing", &[][..], "there is no export `missing`"),
        ("m", &[], "not a function"),
        ("parse", &[I32(1)], "wrong arguments: expected (), found (i32)"),
        ("null", &[], "a value of type funcref cannot pass to the host"),
    ] {
        let error = instance.call(export, args).unwrap_err();
        assert_eq!((&*error.to_string(), error.trap(), error.host_error().is_none()), (message, None, true));
    }
    let error = linker.instantiate("(func unreachable) (start 0)").unwrap_err();
    assert_eq!(error.trap(), Some(Trap::Unreachable));
}

#[test]
fn the_compiler_makes_what_the_command_makes() {
    let flags = "-O1 --dir=a::b --env=A=1 --env=B --sealed --invoke=gcd --max-memory=1M --stack-size=2M";
    let mut command = Command::new(env!("CARGO_BIN_EXE_wasmelt"));
    command.args(["compile", "examples/math.wat", "-o", "/dev/stdout"]).args(flags.split(' '));

    let mut compiler = Compiler::new();
    compiler.level(OptLevel::O1).directory("a", "b").variable("A=1").variable("B").sealed(true);
    compiler.invoke("gcd").max_memory(1 << 20).stack_size(2 << 20);
    let executable = compiler.compile(include_str!("../examples/math.wat")).unwrap();
    assert!(executable.bytes() == command.output().unwrap().stdout);
}

#[test]
fn an_option_that_is_out_of_range_is_an_error() {
    let message =
        |compiler: &Compiler| compiler.compile(r#"(func (export "_start"))"#).unwrap_err().to_string();
    assert_eq!(message(Compiler::new().stack_size(u64::MAX)), "a stack has from 128K to 4G");
    assert_eq!(message(Compiler::new().variable("=1")), "the name of a variable is empty");
    assert_eq!(message(Compiler::new().variable("A=\0")), "a variable holds a zero byte");
}

#[test]
fn the_optimizer_drops_only_what_it_is_told_to() {
    let module = r#"(func $private_name (export "_start") (export "second_export"))"#;
    let keeps = |optimizer: &Optimizer| {
        let text = String::from_utf8_lossy(optimizer.optimize(module).unwrap().bytes()).into_owned();
        ["private_name", "second_export"].map(|name| text.contains(name))
    };
    let mut optimizer = Optimizer::new();
    assert_eq!(keeps(optimizer.strip_debug(true)), [false, true]);
    assert_eq!(keeps(optimizer.strip_debug(false).command(true)), [true, false]);
}

#[test]
fn builders_and_errors_can_cross_threads() {
    let (compiler, optimizer) = (Compiler::new(), Optimizer::new());
    let work = || [compiler.compile("").unwrap_err(), optimizer.optimize("(typo)").unwrap_err()];
    let errors = thread::scope(|scope| scope.spawn(work).join().unwrap());
    let [empty, typo] = errors.map(|error| Box::<dyn Error + Send + Sync>::from(error).to_string());
    assert!(empty.contains("empty") && typo.starts_with("line 1, column 2"), "{empty}, {typo}");
}

/// Runs `body` in a process that has made no instance yet, by running the current test again on its own.
fn in_new_process(body: fn()) -> ExitStatus {
    const IS_CHILD: &str = "WASMELT_TEST_CHILD";
    if env::var_os(IS_CHILD).is_some() {
        body();
        std::process::exit(CHILD_FINISHED);
    }
    let test = thread::current().name().unwrap().to_owned();
    let mut command = Command::new(env::current_exe().unwrap());
    let output = command.args(["--exact", &test, "--nocapture"]).env(IS_CHILD, "1").output().unwrap();
    eprint!("{}", String::from_utf8_lossy(&output.stderr));
    output.status
}

/// Not zero, which a run that matched no test would give too.
const CHILD_FINISHED: i32 = 42;

/// Sends `signal` to this thread while it is in generated code, and checks that traps still work afterwards.
fn send_during_a_call(signal: libc::c_int) {
    let module = r#"
        (memory (export "m") 1)
        (func (export "spin")
          (i32.atomic.store (i32.const 0) (i32.const 1))
          (loop (br_if 0 (i32.atomic.load (i32.const 0)))))
        (func (export "unreachable") unreachable)
        (func (export "load") (result i32) (i32.load (i32.const -1)))"#;
    let mut instance = Linker::new().instantiate(module).unwrap();
    // SAFETY: the word is aligned, outlives the threads below, and is used only atomically.
    let spinning = unsafe { AtomicU32::from_ptr(instance.memory_mut("m").unwrap().as_mut_ptr().cast()) };
    // SAFETY: the call has no precondition.
    let target = unsafe { libc::pthread_self() };
    thread::scope(|scope| {
        scope.spawn(|| {
            while spinning.load(Ordering::SeqCst) == 0 {
                thread::sleep(Duration::from_millis(1));
            }
            // SAFETY: the target outlives the scope.
            unsafe { libc::pthread_kill(target, signal) };
            thread::sleep(Duration::from_millis(20));
            spinning.store(0, Ordering::SeqCst);
        });
        instance.call("spin", &[]).unwrap();
    });
    assert_eq!(instance.call("unreachable", &[]).unwrap_err().trap(), Some(Trap::Unreachable));
    assert_eq!(instance.call("load", &[]).unwrap_err().trap(), Some(Trap::MemoryOutOfBounds));
}

fn set_handler(signal: libc::c_int, handler: libc::sighandler_t) {
    // SAFETY: each handler in this file only updates an atomic.
    unsafe { libc::signal(signal, handler) };
}

#[test]
fn a_signal_that_is_no_trap_reaches_the_previous_handler() {
    static SEEN: AtomicU32 = AtomicU32::new(0);
    extern "C" fn count(_: libc::c_int) {
        SEEN.fetch_add(1, Ordering::SeqCst);
    }
    let status = in_new_process(|| {
        set_handler(libc::SIGSEGV, count as *const () as usize);
        set_handler(libc::SIGILL, count as *const () as usize);
        send_during_a_call(libc::SIGSEGV);
        send_during_a_call(libc::SIGILL);
        assert_eq!(SEEN.load(Ordering::SeqCst), 2);
    });
    assert_eq!(status.code(), Some(CHILD_FINISHED));
}

#[test]
fn a_signal_that_was_ignored_still_is() {
    let status = in_new_process(|| {
        set_handler(libc::SIGILL, libc::SIG_IGN);
        send_during_a_call(libc::SIGILL);
    });
    assert_eq!(status.code(), Some(CHILD_FINISHED));
}

#[test]
fn a_signal_that_was_fatal_still_is() {
    let status = in_new_process(|| {
        // SAFETY: this only keeps the death from leaving a core file.
        unsafe { libc::prctl(libc::PR_SET_DUMPABLE, 0u64) };
        send_during_a_call(libc::SIGILL);
    });
    assert_eq!(status.signal(), Some(libc::SIGILL));
}

#[test]
fn the_compiler_has_the_options_of_the_command() {
    let folder = tempfile::tempdir().unwrap();
    let (module, data) = (folder.path().join("app.wat"), folder.path().join("data"));
    let source = r#"(import "env" "absent" (func)) (func (export "_start"))"#;
    std::fs::write(&module, source).unwrap();
    std::fs::write(&data, "contents").unwrap();

    let mut command = Command::new(env!("CARGO_BIN_EXE_wasmelt"));
    command.args([
        "compile",
        "app.wat",
        "-o-",
        "--no-sandbox",
        "--unknown-imports=trap",
        "--embed=data::/data",
    ]);
    command.args(["--grant=ro,exe:a::/a", "--grant=optional:b::/b", "--", "fixed"]).current_dir(&folder);
    let mut compiler = Compiler::new();
    compiler.no_sandbox(true).trap_unknown_imports(true).embed(data, "/data").argument("fixed");
    compiler.grant(Grant::new("a", "/a").read_only(true).beside_executable(true));
    compiler.grant(Grant::new("b", "/b").optional(true));
    assert!(compiler.compile(source).unwrap().bytes() == command.output().unwrap().stdout);

    let mut command = Command::new(env!("CARGO_BIN_EXE_wasmelt"));
    command.args(["compile", "app.wat", "-o-", "--net", "--unknown-imports=trap"]).current_dir(&folder);
    let build =
        |network| Compiler::new().trap_unknown_imports(true).network(network).compile(source).unwrap();
    assert!(build(true).bytes() == command.output().unwrap().stdout);
    assert!(build(true).bytes() != build(false).bytes());

    assert!(compiler.argument("\0").compile(source).unwrap_err().to_string().contains("zero byte"));
}

#[test]
fn a_component_compiles_and_optimizes_but_is_no_instance() {
    let component = include_str!("../examples/greet.wat");
    let optimized = Optimizer::new().optimize(component).unwrap();
    assert!(Compiler::new().compile(optimized.bytes()).unwrap().bytes().starts_with(b"\x7fELF"));
    let error = Linker::new().instantiate(component).unwrap_err();
    assert!(error.to_string().contains("a component in place of a core module"), "{error}");
}
