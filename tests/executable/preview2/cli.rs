//! Arguments, variables, terminals, the exit, clocks and random bytes.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader};
use std::os::unix::ffi::OsStrExt;
use std::process::Stdio;
use std::time::SystemTime;

use serde_json::{Value, json};

use super::client::{Client, ask, err};
use crate::scratch::Scratch;
use crate::terminal::Terminal;

#[test]
fn arguments_and_granted_variables_arrive_as_unicode() {
    let scratch = Client::compile(&["--env=A=1=2", "--env=PASSED", "--env=PWD=/x", "--", "fixed"]);
    let mut command = scratch.command("app");
    command.args(["", "é"]).arg(OsStr::from_bytes(b"a\xffb")).env("PASSED", "yes").env("HIDDEN", "no");
    let mut client = Client::start(&mut command);
    assert_eq!(ask!(client, "get-arguments"), json!(["app", "fixed", "", "é", "a\u{fffd}b"]));
    assert_eq!(ask!(client, "get-environment"), json!([["A", "1=2"], ["PASSED", "yes"], ["PWD", "/x"]]));
    assert_eq!(ask!(client, "initial-cwd"), Value::Null);
}

#[test]
fn without_a_sandbox_it_has_the_working_directory_and_the_network() {
    let scratch = Client::compile(&["--no-sandbox"]);
    let mut client = Client::start(scratch.command("app").env("PWD", "/wrong"));
    assert_eq!(ask!(client, "initial-cwd"), json!(scratch.path("").canonicalize().unwrap()));
    let directories = ask!(client, "get-directories");
    assert_eq!([0, 1, 2].map(|position| &directories[position][1]), [".", "/", "./"]);
    assert!(ask!(client, "create-tcp-socket", "ipv4")["ok"].is_number());
}

#[test]
fn the_exit_code_is_the_components() {
    let scratch = Client::compile(&[]);
    let exits = [("exit", json!("ok"), 0), ("exit", json!("err"), 1), ("exit-with-code", json!(200), 200)];
    for (function, argument, code) in exits {
        let client = Client::start(&mut scratch.command("app"));
        assert_eq!(client.last_call(function, json!([argument])).status, Some(code));
    }
}

#[test]
fn a_terminal_is_told_from_a_pipe_and_gets_a_hint_about_the_network() {
    let (scratch, Terminal { screen, device }) = (Client::compile(&[]), Terminal::new());
    let mut client = Client::start(scratch.command("app").stderr(device.try_clone().unwrap()));
    assert_eq!(ask!(client, "get-terminal-stdin"), Value::Null);
    assert_eq!(ask!(client, "get-terminal-stdout"), Value::Null);
    let terminal = ask!(client, "get-terminal-stderr");
    ask!(client, "[dtor]terminal-output", terminal);

    assert_eq!(err!(client, "create-udp-socket", "ipv4"), "access-denied");
    client.last_call("exit", json!(["err"]));
    let line = BufReader::new(screen).lines().next().unwrap().unwrap();
    assert_eq!(line, "app: hint: the network is not granted; give wasmelt `--net`");
}

#[test]
fn the_clocks_tell_the_time_and_their_pollables_wait_for_it() {
    let (mut client, _scratch) = Client::with_flags(&[]);
    let seconds = || SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
    let (before, now, after) = (seconds(), ask!(client, "wall-clock#now"), seconds());
    assert!((before..=after).contains(&now["seconds"].as_u64().unwrap()), "{now}");
    assert!(ask!(client, "wall-clock#resolution")["nanoseconds"].as_u64().unwrap() > 0);
    assert!(ask!(client, "monotonic-clock#resolution").as_u64().unwrap() > 0);

    let start = ask!(client, "monotonic-clock#now").as_u64().unwrap();
    let never = ask!(client, "subscribe-duration", (u64::MAX));
    let soon = ask!(client, "subscribe-duration", 5_000_000);
    assert_eq!(ask!(client, "poll", [never, soon, never, soon]), json!([1, 3]));
    assert!(ask!(client, "monotonic-clock#now").as_u64().unwrap() >= start + 5_000_000);
    let past = ask!(client, "subscribe-instant", start);
    assert_eq!([past, never].map(|pollable| ask!(client, "pollable.ready", pollable)), [true, false]);
    client.last_call("poll", json!([[]])).traps("poll: the list is empty");
}

#[test]
fn random_values_differ_and_have_the_length_that_was_asked_for() {
    let (mut client, _scratch) = Client::with_flags(&[]);
    for function in ["get-random-bytes", "get-insecure-random-bytes"] {
        assert_eq!(ask!(client, function, 0), "");
        let [first, second] = [(); 2].map(|()| ask!(client, function, 1000));
        assert_eq!(first.as_str().unwrap().chars().count(), 1000);
        assert_ne!(first, second);
    }
    for function in ["get-random-u64", "get-insecure-random-u64", "insecure-seed"] {
        assert_ne!(ask!(client, function), ask!(client, function));
    }
}

#[test]
fn a_result_that_cannot_fit_is_a_trap() {
    let scratch = Client::compile(&["--max-memory=2M"]);
    for len in [4 << 20, u32::MAX.into(), u64::MAX] {
        let client = Client::start(scratch.command("app").stderr(Stdio::piped()));
        client
            .last_call("get-random-bytes", json!([len]))
            .traps("get-random-bytes: the result does not fit in memory");
    }
}

#[test]
fn only_resources_that_are_kept_count_toward_the_limit() {
    let source = |action| {
        format!(
            r#"(component
              (import "wasi:sockets/network@0.2.0" (instance $types (export "network" (type (sub resource)))))
              (alias export $types "network" (type $network))
              (import "wasi:sockets/instance-network@0.2.0"
                (instance $host (export "instance-network" (func (result (own $network))))))
              (core func $new (canon lower (func $host "instance-network")))
              (core func $drop (canon resource.drop $network))
              (core module $main
                (import "" "new" (func $new (result i32)))
                (import "" "drop" (func $drop (param i32)))
                (func (export "hoard") (local $count i32)
                  (loop $more
                    ({action} (call $new))
                    (local.set $count (i32.add (local.get $count) (i32.const 1)))
                    (br_if $more (i32.le_u (local.get $count) (i32.const 0x100000))))))
              (core instance $main
                (instantiate $main (with "" (instance (export "new" (func $new)) (export "drop" (func $drop))))))
              (func (export "hoard") (canon lift (core func $main "hoard"))))"#
        )
    };
    Scratch::with_app(&source("call $drop"), &["--invoke=hoard"]).app(&[]).prints("");
    let hoarder = Scratch::with_app(&source("drop"), &["--invoke=hoard"]);
    hoarder.app(&[]).traps("instance-network: there are too many resources");
}
