//! What concerns the whole process: signals, streams and the cache. Each test runs itself again, alone.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::time::Duration;
use std::{env, fs, ptr, thread};

use wasmelt::{Host, Linker, ModuleOptions, Trap, Wasi};

use crate::{get, module, plugin};

const ALONE: &str = "PLUGIN_TEST_IS_ALONE";

fn is_alone() -> bool {
    env::var_os(ALONE).is_some()
}

/// Runs the present test again, with an input that never ends and this folder for the cache.
fn run_alone(cache: &Path) -> Output {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", thread::current().name().unwrap()]).env(ALONE, "").env("XDG_CACHE_HOME", cache);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let _input = child.stdin.take();
    child.wait_with_output().unwrap()
}

/// Traps in both kinds of instance, and then has a host function write to an address of a module's that faults.
fn trap_and_crash() {
    let faulty = r#"(memory 1) (func (export "f") (drop (i32.load (i32.const -1))))"#;
    let mut first = plugin(faulty);
    let mut old = Linker::new().instantiate(faulty).unwrap();
    assert!(first.call("f", &[]).is_err() && old.call("f", &[]).is_err());
    let mut host = Host::new();
    host.function("host", "f", |plugin, ()| {
        let end = plugin.memory_mut("m").unwrap().as_mut_ptr_range().end;
        // SAFETY: it is not, and the process ends.
        unsafe { ptr::write_volatile(end, 1) };
        Ok(())
    });
    let module = module(r#"(func (export "f") (import "host" "f")) (memory (export "m") 1)"#);
    let _ = host.instantiate(&module, ()).unwrap().call("f", &[]);
}

#[test]
fn a_fault_of_the_host_reaches_its_handler() {
    extern "C" fn handle(_: libc::c_int) {
        // SAFETY: a handler may do that.
        unsafe { libc::_exit(42) }
    }
    if is_alone() {
        // SAFETY: the handler has that type.
        unsafe { libc::signal(libc::SIGSEGV, handle as *const () as usize) };
        return trap_and_crash();
    }
    assert_eq!(run_alone(Path::new("")).status.code(), Some(42));
}

#[test]
fn without_a_handler_it_ends_the_process() {
    if is_alone() {
        return trap_and_crash();
    }
    assert_eq!(run_alone(Path::new("")).status.signal(), Some(libc::SIGSEGV));
}

#[test]
fn an_interrupt_ends_a_read_that_blocks() {
    if !is_alone() {
        return assert!(run_alone(Path::new("")).status.success());
    }
    let module = module(
        r#"(import "wasi_snapshot_preview1" "fd_read" (func $read (param i32 i32 i32 i32) (result i32)))
        (memory (export "memory") 1) (data (i32.const 0) "\10\00\00\00\01")
        (func (export "f") (drop (call $read (i32.const 0) (i32.const 0) (i32.const 1) (i32.const 8))))"#,
    );
    let mut plugin = Host::new().wasi(Wasi::new().inherit_streams(true)).instantiate(&module, ()).unwrap();
    let handle = plugin.interrupt_handle();
    thread::spawn(move || {
        thread::sleep(Duration::from_millis(20));
        handle.interrupt();
    });
    assert_eq!(plugin.call("f", &[]).unwrap_err().trap(), Some(Trap::Interrupted));
}

#[test]
fn the_cache_keeps_a_module_and_replaces_a_damaged_entry() {
    if is_alone() {
        let text = r#"(memory 1) (data (i32.const 0) "\07") (func (export "f") (result i32) (i32.load (i32.const 0)))"#;
        let module = ModuleOptions::new().cache(true).compile(text).unwrap();
        return assert_eq!(get(&mut Host::new().instantiate(&module, ()).unwrap(), "f"), 7);
    }
    let folder = tempfile::tempdir().unwrap();
    // The one entry, and which file it is.
    let run = || {
        assert!(run_alone(folder.path()).status.success());
        let entries: Vec<_> =
            fs::read_dir(folder.path().join("wasmelt")).unwrap().map(Result::unwrap).collect();
        assert_eq!(entries.len(), 1);
        (entries[0].path(), std::os::unix::fs::DirEntryExt::ino(&entries[0]))
    };
    let (path, file) = run();
    assert_eq!(run().1, file);
    let whole = fs::read(&path).unwrap();
    fs::write(&path, &whole[1..]).unwrap();
    run();
    assert!(fs::read(&path).unwrap() == whole);
}
