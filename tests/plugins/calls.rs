//! Calls in both directions, and how they fail.

use std::num::ParseIntError;
use std::panic::{self, AssertUnwindSafe};
use std::thread;

use wasmelt::Value::{F64, I32, I64};
use wasmelt::{Host, ModuleOptions, OptLevel, Plugin, Trap, ValueType};

use crate::{get, module, plugin};

#[test]
fn every_type_passes_both_ways_in_registers_and_on_the_stack() {
    type All = (i32, u64, f32, f64, u128, i64, u32, i32, i32, i32, f64, i64, u128, i32, f32, i64);
    let types = "i32 i64 f32 f64 v128 i64 i32 i32 i32 i32 f64 i64 v128 i32 f32 i64";
    let arguments: String = (0..16).map(|position| format!("(local.get {position})")).collect();
    let module = module(&format!(
        r#"(import "host" "echo" (func $echo (param {types}) (result {types})))
        (func (export "echo") (param {types}) (result {types}) (call $echo {arguments}))"#
    ));
    let mut host = Host::new();
    host.function("host", "echo", |_, all: All| Ok(all));
    let all: All = (-1, u64::MAX - 1, 1.5, -2.5, 3 << 100, -4, 5, 6, 7, 8, 9.5, 10, 11 << 70, 12, 13.5, -14);
    let echo = module.function::<All, All>("echo").unwrap();
    let it = host.instantiate(&module, ()).unwrap().call_typed(&echo, all).unwrap();
    assert_eq!(
        (it.0, it.1, it.2, it.3, it.4, it.5, it.6, it.7),
        (-1, u64::MAX - 1, 1.5, -2.5, 3 << 100, -4, 5, 6)
    );
    assert_eq!(
        (it.8, it.9, it.10, it.11, it.12, it.13, it.14, it.15),
        (7, 8, 9.5, 10, 11 << 70, 12, 13.5, -14)
    );
}

#[test]
fn a_wrong_call_is_an_error() {
    let text =
        r#"(memory (export "m") 0) (func (export "f") (param i32)) (func (export "r") (param externref))"#;
    let mut plugin = plugin(text);
    let mut message = |export, args: &[_]| plugin.call(export, args).unwrap_err().to_string();
    assert_eq!(message("g\n", &[]), "there is no export `g\\n`");
    assert_eq!(message("m", &[]), "the export `m` is a memory, and not a function");
    assert_eq!(message("f", &[I64(1)]), "wrong arguments: expected (i32), found (i64)");
    assert_eq!(message("r", &[I64(1)]), "a reference cannot pass to or from the host");
    assert!(plugin.module().function::<i64, ()>("f").is_err());
    let foreign = module(text).function::<i32, ()>("f").unwrap();
    assert_eq!(plugin.call_typed(&foreign, 1).unwrap_err().to_string(), "the function is of another module");
}

#[test]
fn a_dynamic_function_must_return_what_it_declared() {
    let module = module(r#"(func (export "f") (import "host" "f") (param i32) (result f64))"#);
    let mut host = Host::new();
    host.dynamic_function("host", "f", &[ValueType::I32], &[ValueType::F64], |_, args| {
        Ok(if args == [I32(1)] { vec![F64(0.5)] } else { vec![F64(0.5); 3] })
    });
    let mut plugin = host.instantiate(&module, ()).unwrap();
    assert_eq!(plugin.call("f", &[I32(1)]).unwrap(), [F64(0.5)]);
    assert!(plugin.call("f", &[I32(2)]).unwrap_err().to_string().starts_with("wrong results"));
}

const NESTED: &str = r#"
    (import "host" "f" (func $f (param i32) (result i32)))
    (func $inner (export "inner") (param i32) (result i32) (i32.div_u (i32.const 6) (call $f (local.get 0))))
    (func $outer (export "outer") (param i32) (result i32)
      (block $caught (try_table (catch_all $caught) (return (call $inner (local.get 0)))))
      (i32.const -1))"#;

#[test]
fn a_trap_an_error_and_a_panic_pass_the_module_by_and_leave_it_usable() {
    let module = ModuleOptions::new().level(OptLevel::O0).compile(NESTED).unwrap();
    let mut host = Host::new();
    host.function("host", "f", |_, number: i32| match number {
        -1 => Ok("x".parse()?),
        -2 => panic::resume_unwind(Box::new(7)),
        _ => Ok(number),
    });
    let mut plugin = host.instantiate(&module, ()).unwrap();
    let names =
        |error: &wasmelt::Error| Vec::from_iter(error.backtrace().iter().map(|it| it[..5].to_string()));

    let error = plugin.call("outer", &[I32(0)]).unwrap_err();
    assert_eq!(
        (error.trap(), names(&error)),
        (Some(Trap::DivideByZero), vec!["inner".into(), "outer".into()])
    );
    let error = plugin.call("outer", &[I32(-1)]).unwrap_err();
    assert!(error.host_error().unwrap().is::<ParseIntError>() && error.trap().is_none());
    assert_eq!(names(&error), ["inner", "outer"]);
    let payload = panic::catch_unwind(AssertUnwindSafe(|| plugin.call("outer", &[I32(-2)]))).unwrap_err();
    assert_eq!(payload.downcast_ref(), Some(&7));
    assert_eq!(plugin.call("outer", &[I32(2)]).unwrap(), [I32(3)]);
}

const COUNTDOWN: &str = r#"
    (import "host" "again" (func $again (param i32) (result i32)))
    (export "again" (func $again))
    (global $calls (export "calls") (mut i32) (i32.const 0))
    (func (export "down") (param i32) (result i32)
      (global.set $calls (i32.add (global.get $calls) (i32.const 1)))
      (if (i32.eqz (local.get 0)) (then unreachable))
      (i32.add (call $again (i32.sub (local.get 0) (i32.const 1))) (i32.const 1)))"#;

#[test]
fn a_host_function_calls_back_and_may_recover_from_a_trap() {
    let module = module(COUNTDOWN);
    let down = module.function::<i32, i32>("down").unwrap();
    let mut host = Host::<Vec<Trap>>::new();
    host.function("host", "again", move |plugin, count: i32| match plugin.call_typed(&down, count) {
        Ok(depth) => Ok(depth),
        Err(error) => {
            plugin.state_mut().extend(error.trap());
            Ok(0)
        }
    });
    let mut plugin = host.instantiate(&module, vec![]).unwrap();
    assert_eq!(plugin.call("down", &[I32(1000)]).unwrap(), [I32(1000)]);
    assert_eq!(plugin.global("calls"), Some(I32(1001)));
    assert_eq!(plugin.into_state(), [Trap::Unreachable]);
}

#[test]
fn endless_recursion_through_the_host_is_a_trap_even_on_a_small_thread() {
    let module = module(COUNTDOWN);
    for export in ["down", "again"] {
        let mut host = Host::new();
        host.function("host", "again", move |plugin, count: i32| {
            // A host function has a megabyte, however deep the module is.
            #[inline(never)]
            fn use_stack() {
                let mut room = [0_u8; 900 << 10];
                std::hint::black_box(&mut room);
            }
            let outcome = plugin.call(export, &[I32(count)]);
            if outcome.as_ref().is_err_and(|_| std::mem::take(plugin.state_mut())) {
                use_stack();
            }
            Ok(outcome.map(|_| 0)?)
        });
        let mut plugin: Plugin<bool> = host.instantiate(&module, true).unwrap();
        let run = move || plugin.call(export, &[I32(-1)]).unwrap_err().trap();
        let trap = thread::Builder::new().stack_size(64 << 10).spawn(run).unwrap().join().unwrap();
        assert_eq!(trap, Some(Trap::StackExhausted));
    }
}

#[test]
fn a_frame_that_is_larger_than_the_reserve_is_checked_for() {
    let (count, mut loads, mut stores) = (1500, String::new(), String::new());
    for local in 0..count {
        loads += &format!("(local.set {local} (v128.load (i32.const {})))", local * 16);
        stores += &format!("(v128.store (i32.const {}) (local.get {local}))", local * 16 + 1);
    }
    let text = format!(
        r#"(memory 1) (func $f (export "f") (local {}) {loads} (call $f) {stores})"#,
        "v128 ".repeat(count)
    );
    let module = ModuleOptions::new().level(OptLevel::O0).compile(text).unwrap();
    let mut plugin = Host::new().instantiate(&module, ()).unwrap();
    assert_eq!(plugin.call("f", &[]).unwrap_err().trap(), Some(Trap::StackExhausted));
}

#[test]
fn a_host_function_calls_another_plugin() {
    let module = module(
        r#"(import "host" "other" (func $other (result i32)))
        (memory (export "m") 1)
        (func (export "own") (result i32) (i32.load (i32.const 0)))
        (func (export "sum") (result i32) (i32.add (call $other) (i32.load (i32.const 0))))"#,
    );
    struct Next(Option<Box<Plugin<Next>>>);
    let mut host = Host::<Next>::new();
    // The other is gone by the time that this one goes on.
    host.function("host", "other", |plugin, ()| Ok(get(&mut plugin.state_mut().0.take().unwrap(), "own")));
    let make = |byte, next| {
        let mut plugin = host.instantiate(&module, Next(next)).unwrap();
        plugin.memory_mut("m").unwrap()[0] = byte;
        plugin
    };
    assert_eq!(get(&mut make(40, Some(make(2, None).into())), "sum"), 42);
}

#[test]
fn objects_survive_collections_in_an_inner_call() {
    let module = module(
        r#"(import "host" "back" (func $back))
        (type $box (struct (field (mut i32)))) (type $bytes (array (mut i8)))
        (global $last (mut anyref) (ref.null any))
        (func (export "churn") (local $i i32)
          (loop
            (global.set $last (array.new $bytes (i32.const -1) (i32.const 1000)))
            (br_if 0 (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (i32.const 100000)))))
        (func (export "keep") (result i32) (local $box (ref $box))
          (global.set $last (local.tee $box (struct.new $box (i32.const 42))))
          (call $back)
          (struct.get $box 0 (local.get $box)))
        (func (export "poke") (struct.set $box 0 (ref.cast (ref $box) (global.get $last)) (i32.const 0)))"#,
    );
    let mut host = Host::new();
    host.function("host", "back", |plugin, ()| Ok(plugin.call("churn", &[]).map(drop)?));
    assert_eq!(get(&mut host.instantiate(&module, ()).unwrap(), "keep"), 42);
}

#[test]
fn an_exception_does_not_pass_through_the_host() {
    let module = module(
        r#"(import "host" "back" (func $back)) (tag $e)
        (func (export "throw") (throw $e))
        (func (export "try") (block $caught (try_table (catch $e $caught) (call $back))))"#,
    );
    let mut host = Host::new();
    host.function("host", "back", |plugin, ()| Ok(plugin.call("throw", &[]).map(drop)?));
    let error = host.instantiate(&module, ()).unwrap().call("try", &[]).unwrap_err();
    assert_eq!(error.trap(), Some(Trap::UncaughtException));
}
