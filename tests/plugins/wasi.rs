//! What is particular to a plug-in's WASI. The functions themselves are those of executables, and tested there.

use std::fs;

use wasmelt::Value::I32;
use wasmelt::{Capture, Grant, Host, Plugin, Trap, Wasi};

use crate::module;

/// It exports the functions of WASI themselves. At 0 is a list of one buffer, which has 5 bytes at 100.
fn with(wasi: &Wasi) -> Result<Plugin<()>, wasmelt::Error> {
    let mut text = String::new();
    for (name, params) in [
        ("args_get", "i32 i32"),
        ("environ_get", "i32 i32"),
        ("fd_write", "i32 i32 i32 i32"),
        ("fd_read", "i32 i32 i32 i32"),
        ("fd_close", "i32"),
        ("fd_fdstat_get", "i32 i32"),
        ("fd_filestat_get", "i32 i32"),
        ("fd_prestat_get", "i32 i32"),
        ("path_create_directory", "i32 i32 i32"),
    ] {
        text += &format!(
            r#"(func (export "{name}") (import "wasi_snapshot_preview1" "{name}") (param {params}) (result i32))"#
        );
    }
    text += r#"(func (export "exit") (import "wasi_snapshot_preview1" "proc_exit") (param i32))
        (memory (export "memory") 1) (data (i32.const 0) "\64\00\00\00\05") (data (i32.const 100) "hello../up")"#;
    Host::new().wasi(wasi).instantiate(&module(&text), ())
}

/// Returns the error number.
fn call(plugin: &mut Plugin<()>, name: &str, args: &[i32]) -> i32 {
    let [I32(errno)] = plugin.call(name, &Vec::from_iter(args.iter().map(|&arg| I32(arg)))).unwrap()[..]
    else {
        panic!("it returns an error number")
    };
    errno
}

/// Reads or writes the buffer, and returns the count or the error number.
fn transfer(plugin: &mut Plugin<()>, name: &str, fd: i32) -> Result<u8, i32> {
    match call(plugin, name, &[fd, 0, 1, 8]) {
        0 => Ok(plugin.memory("memory").unwrap()[8]),
        errno => Err(errno),
    }
}

const BADF: i32 = 8;
const NOSPC: i32 = 51;
const PERM: i32 = 63;
const ROFS: i32 = 69;

#[test]
fn with_no_grants_it_has_only_empty_streams() {
    let plugin = &mut with(&Wasi::new()).unwrap();
    assert_eq!([transfer(plugin, "fd_read", 0), transfer(plugin, "fd_write", 1)], [Ok(0), Ok(5)]);
    assert_eq!([transfer(plugin, "fd_read", 1), transfer(plugin, "fd_write", 0)], [Err(BADF); 2]);
    assert_eq!(
        [call(plugin, "fd_fdstat_get", &[1, 200]), call(plugin, "fd_filestat_get", &[1, 200])],
        [0, 0]
    );
    assert_eq!(call(plugin, "fd_prestat_get", &[3, 200]), BADF);
    call(plugin, "environ_get", &[300, 400]);
    assert_eq!(plugin.memory("memory").unwrap()[400], 0);
}

#[test]
fn streams_come_from_bytes_and_go_to_captures_up_to_their_limits() {
    let (output, errors) = (Capture::new(8), Capture::new(100));
    let plugin = &mut with(Wasi::new().stdin("abcdefg").stdout(&output).stderr(&errors)).unwrap();
    assert_eq!([1, 1, 1].map(|fd| transfer(plugin, "fd_write", fd)), [Ok(5), Ok(3), Err(NOSPC)]);
    assert_eq!(output.take(), b"hellohel");
    assert_eq!([0, 0, 0].map(|fd| transfer(plugin, "fd_read", fd)), [Ok(5), Ok(2), Ok(0)]);
    assert_eq!([1, 2].map(|fd| transfer(plugin, "fd_write", fd)), [Ok(5); 2]);
    assert_eq!([output.take(), errors.take()], [b"fgcde"; 2]);
}

#[test]
fn closing_an_inherited_stream_leaves_the_hosts_alone() {
    let before = fs::read_link("/proc/self/fd/1").unwrap();
    let plugin = &mut with(Wasi::new().inherit_streams(true)).unwrap();
    assert_eq!([1, 1].map(|fd| call(plugin, "fd_close", &[fd])), [0, BADF]);
    assert_eq!(fs::read_link("/proc/self/fd/1").unwrap(), before);
}

#[test]
fn it_has_the_arguments_and_variables_that_were_granted() {
    let mut wasi = Wasi::new();
    wasi.argument("app")
        .argument("")
        .argument("x")
        .variable("A=1")
        .variable("CARGO_PKG_NAME")
        .variable("ABSENT");
    let plugin = &mut with(&wasi).unwrap();
    call(plugin, "args_get", &[300, 400]);
    call(plugin, "environ_get", &[300, 500]);
    let memory = plugin.memory("memory").unwrap();
    assert!(
        memory[400..].starts_with(b"app\0\0x\0\0")
            && memory[500..].starts_with(b"A=1\0CARGO_PKG_NAME=wasmelt\0\0")
    );
    assert!(with(Wasi::new().argument("a\0b")).is_err() && with(Wasi::new().variable("=")).is_err());
}

#[test]
fn a_directory_is_granted_on_its_terms() {
    let folder = tempfile::tempdir().unwrap();
    let absent = Grant::new(folder.path().join("absent"), "/absent");
    let mut wasi = Wasi::new();
    wasi.grant(absent.clone().optional(true)).grant(Grant::new(folder.path(), "/ro").read_only(true));
    let plugin = &mut with(wasi.directory(folder.path(), "/rw")).unwrap();
    let outcomes =
        [[3, 100, 5], [4, 105, 5], [4, 100, 5]].map(|args| call(plugin, "path_create_directory", &args));
    assert_eq!(outcomes, [ROFS, PERM, 0]);
    assert!(folder.path().join("hello").is_dir());
    assert!(with(Wasi::new().grant(absent)).unwrap_err().to_string().starts_with("cannot open"));
}

#[test]
fn an_exit_and_a_bad_pointer_end_only_the_call() {
    let plugin = &mut with(&Wasi::new()).unwrap();
    for code in [0, 300] {
        let error = plugin.call("exit", &[I32(code)]).unwrap_err();
        assert_eq!((error.exit_code(), error.trap()), (Some(code as u32), None));
    }
    let error = plugin.call("fd_write", &[I32(1), I32(-8), I32(1), I32(0)]).unwrap_err();
    assert_eq!(error.to_string(), "trap: fd_write: a pointer is out of bounds");
    assert_eq!((error.trap(), transfer(plugin, "fd_write", 1)), (Some(Trap::MemoryOutOfBounds), Ok(5)));
}
