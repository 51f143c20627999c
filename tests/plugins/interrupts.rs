//! Interrupts, wherever they find a call. A test that fails here does so by never ending.

use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::Duration;

use wasmelt::{Host, Interrupt, Trap};

use crate::{get, module};

/// Interrupts `body`, a little after it has begun.
fn stop(body: &str) -> wasmelt::Error {
    let module = module(&format!(
        r#"(import "host" "begin" (func $begin))
        (import "wasi_snapshot_preview1" "poll_oneoff" (func $poll (param i32 i32 i32 i32) (result i32)))
        (import "wasi_snapshot_preview1" "random_get" (func $random (param i32 i32) (result i32)))
        (type $bytes (array (mut i8))) (tag $e)
        (memory (export "memory") 200) (memory $shared 1 1 shared)
        (global $kept (export "kept") (mut anyref) (ref.null any))
        (func $forever (return_call $forever))
        (func $throw (throw $e))
        (func $work (export "work") (call $begin) {body})
        (func (export "rest"))"#
    ));
    let mut host = Host::<Sender<()>>::new();
    host.function("host", "begin", |plugin, ()| {
        let _ = plugin.state().send(());
        Ok(())
    });
    let (sender, begun) = mpsc::channel();
    let mut plugin = host.instantiate(&module, sender).unwrap();
    let handle = plugin.interrupt_handle();
    let interrupter = thread::spawn(move || {
        begun.recv().unwrap();
        thread::sleep(Duration::from_millis(5));
        handle.interrupt();
        handle
    });
    let error = plugin.call("work", &[]).unwrap_err();
    assert_eq!(error.trap(), Some(Trap::Interrupted), "{body}");
    assert_eq!(plugin.call("rest", &[]).unwrap_err().trap(), Some(Trap::Interrupted));
    drop(plugin);
    interrupter.join().unwrap().interrupt();
    error
}

#[test]
fn whatever_the_module_does_it_stops() {
    assert!(stop("(loop (br 0))").backtrace()[0].starts_with("work"));
    for body in [
        "(call $forever)",
        "(loop (call $begin) (br 0))",
        "(loop (memory.fill (i32.const 0) (i32.const 1) (i32.const 13000000)) (call $begin) (br 0))",
        "(loop (memory.copy (i32.const 1) (i32.const 0) (i32.const 13000000)) (br 0))",
        "(loop (global.set $kept (array.new $bytes (i32.const 1) (i32.const 100000))) (br 0))",
        "(loop $again (try_table (catch $e $again) (call $throw)))",
        "(loop (drop (call $random (i32.const 0) (i32.const 13000000))) (br 0))",
        "(drop (memory.atomic.wait32 $shared (i32.const 0) (i32.const 0) (i64.const 1000000000000)))",
        "(i32.store (i32.const 16) (i32.const 1)) (i64.store (i32.const 24) (i64.const 1000000000000))
         (drop (call $poll (i32.const 0) (i32.const 64) (i32.const 1) (i32.const 128)))",
    ] {
        stop(body);
    }
}

#[test]
fn a_hosts_handle_stops_a_start_function_and_every_plugin_that_it_made() {
    let interrupt = Interrupt::new();
    let mut host = Host::new();
    host.interrupted_by(&interrupt);
    let quiet = module(r#"(func (export "f"))"#);
    let mut idle = host.instantiate(&quiet, ()).unwrap();
    let endless = module("(func $start (loop (br 0))) (start $start)");
    thread::spawn(move || {
        thread::sleep(Duration::from_millis(5));
        interrupt.interrupt();
    });
    assert_eq!(host.instantiate(&endless, ()).unwrap_err().trap(), Some(Trap::Interrupted));
    assert_eq!(idle.call("f", &[]).unwrap_err().trap(), Some(Trap::Interrupted));
    assert_eq!(
        host.instantiate(&quiet, ()).unwrap().call("f", &[]).unwrap_err().trap(),
        Some(Trap::Interrupted)
    );
}

#[test]
fn a_host_function_finishes_undisturbed_and_so_do_the_plugins_that_it_calls() {
    let last = (0..50_000_000).fold(0u32, |number, _| number.wrapping_add(1).wrapping_mul(5));
    let other = module(&format!(
        r#"(func (export "count") (result i32) (local i32)
          (loop (br_if 0 (i32.ne (local.tee 0 (i32.mul (i32.add (local.get 0) (i32.const 1)) (i32.const 5)))
                                 (i32.const {last}))))
          (i32.const 1))"#
    ));
    let module =
        module(r#"(import "host" "work" (func $work)) (func (export "f") (call $work) (loop (br 0)))"#);
    let mut host = Host::<(Interrupt, i32)>::new();
    host.function("host", "work", move |plugin, ()| {
        plugin.state().0.interrupt();
        // SAFETY: it takes only a number. It returns zero unless a signal has cut it short.
        assert_eq!(unsafe { libc::usleep(5000) }, 0);
        assert_eq!(plugin.call("f", &[]).unwrap_err().trap(), Some(Trap::Interrupted));
        plugin.state_mut().1 = get(&mut Host::new().instantiate(&other, ())?, "count");
        Ok(())
    });
    let mut plugin = host.instantiate(&module, (Interrupt::new(), 0)).unwrap();
    plugin.state_mut().0 = plugin.interrupt_handle();
    assert_eq!(plugin.call("f", &[]).unwrap_err().trap(), Some(Trap::Interrupted));
    assert_eq!(plugin.state().1, 1);
}
