//! Streams on files, FIFOs and the standard descriptors.

use std::fs::{self, File};
use std::io::{Read, Write};

use serde_json::{Value, json};

use super::client::{Client, ask, err, ok, unwrap};

#[test]
fn each_stream_of_a_file_has_its_own_position() {
    let (mut client, root, scratch) = Client::with_root();
    scratch.write("root/file", "0123456789");
    let file = unwrap(client.open(&root, "file", &["read", "write"]));
    let input = ok!(client, "descriptor.read-via-stream", file, 1);
    let output = ok!(client, "descriptor.write-via-stream", file, 2);
    let end = ok!(client, "descriptor.append-via-stream", file);
    assert!(ok!(client, "output-stream.check-write", output).as_u64().unwrap() >= 4096);
    ok!(client, "output-stream.write", output, "ab");
    ok!(client, "output-stream.blocking-write-and-flush", end, "end");
    ok!(client, "output-stream.write-zeroes", output, 1);
    ok!(client, "output-stream.flush", output);
    ok!(client, "output-stream.blocking-flush", output);
    assert_eq!(scratch.read("root/file"), b"01ab\x0056789end");

    assert_eq!(ok!(client, "input-stream.read", input, 0), "");
    assert_eq!(ok!(client, "input-stream.read", input, 3), "1ab");
    assert_eq!(ok!(client, "input-stream.skip", input, 2), 2);
    assert_eq!(ok!(client, "input-stream.blocking-skip", input, 2), 2);
    assert_eq!(ok!(client, "input-stream.blocking-read", input, (u64::MAX)), "89end");
    assert_eq!(err!(client, "input-stream.read", input, 1), "closed");
    ok!(client, "output-stream.blocking-write-and-flush", end, "more");
    assert_eq!(ok!(client, "input-stream.read", input, 9), "more");
}

#[test]
fn large_transfers_are_whole() {
    const LEN: u64 = 1_000_000;
    let (mut client, root, scratch) = Client::with_root();
    let contents: Vec<u8> = (0..LEN).map(|position| (position % 251) as u8).collect();
    scratch.write("root/from", &contents);
    let from = unwrap(client.open(&root, "from", &["read"]));
    let to = unwrap(client.open(&root, "to", &["create", "write"]));
    let input = ok!(client, "descriptor.read-via-stream", from, 0);
    let output = ok!(client, "descriptor.write-via-stream", to, 0);
    let mut moved = ok!(client, "output-stream.splice", output, input, 10).as_u64().unwrap();
    assert_eq!(moved, 10);
    while moved < LEN {
        moved += ok!(client, "output-stream.blocking-splice", output, input, (u64::MAX)).as_u64().unwrap();
    }
    assert_eq!(err!(client, "output-stream.splice", output, input, 1), "closed");
    ok!(client, "output-stream.blocking-write-zeroes-and-flush", output, LEN);
    assert!(scratch.read("root/to") == [contents, vec![0; LEN as usize]].concat());
}

#[test]
fn a_failure_has_a_cause_and_closes_the_stream() {
    let scratch = Client::compile(&[]);
    let full = File::options().write(true).open("/dev/full").unwrap();
    let mut client = Client::start(scratch.command("app").stderr(full));
    let output = ask!(client, "get-stderr");
    let error =
        err!(client, "output-stream.blocking-write-and-flush", output, "x")["last-operation-failed"].clone();
    assert_eq!(ask!(client, "filesystem-error-code", error), "insufficient-space");
    assert_eq!(ask!(client, "network-error-code", error), Value::Null);
    assert_eq!(ask!(client, "error.to-debug-string", error), "insufficient-space");
    ask!(client, "[dtor]error", error);
    assert_eq!(err!(client, "output-stream.check-write", output), "closed");
    assert_eq!(err!(client, "output-stream.flush", output), "closed");
    assert!(client.is_ready("output-stream", &output));
}

#[test]
fn input_from_a_fifo_is_ready_only_when_there_is_some() {
    let (mut client, root, scratch) = Client::with_root();
    scratch.make_fifo("root/fifo");
    let mut writer = File::options().read(true).write(true).open(scratch.path("root/fifo")).unwrap();
    let fifo = unwrap(client.open(&root, "fifo", &["read"]));
    let input = ok!(client, "descriptor.read-via-stream", fifo, 0);
    let standard = ask!(client, "get-stdin");
    for stream in [&input, &standard] {
        assert_eq!(ok!(client, "input-stream.read", stream, 9), "");
        assert!(!client.is_ready("input-stream", stream));
    }

    let pollables = [&input, &standard, &input].map(|stream| ask!(client, "input-stream.subscribe", stream));
    client.send("poll", json!([pollables]));
    writer.write_all(b"one").unwrap();
    assert_eq!(client.receive("poll"), json!([0, 2]));
    assert_eq!(ok!(client, "input-stream.read", input, 9), "one");

    client.send("input-stream.blocking-read", json!([input, 9]));
    writer.write_all(b"two").unwrap();
    assert_eq!(client.receive("input-stream.blocking-read"), json!({"ok": "two"}));
    drop(writer);
    client.await_ready("input-stream", &input);
    assert_eq!(err!(client, "input-stream.read", input, 9), "closed");
}

#[test]
fn what_is_permitted_can_be_written_to_a_pipe_that_nobody_reads() {
    let (mut client, _scratch) = Client::with_flags(&[]);
    let output = ask!(client, "get-stderr");
    let mut written = 0;
    while let permit @ 1.. = ok!(client, "output-stream.check-write", output).as_u64().unwrap() {
        ok!(client, "output-stream.write-zeroes", output, permit);
        written += permit as usize;
    }
    assert!(!client.is_ready("output-stream", &output));
    client.child.stderr.as_mut().unwrap().read_exact(&mut vec![0; written]).unwrap();
    assert!(client.is_ready("output-stream", &output));
}

#[test]
fn a_standard_stream_outlives_its_handles_and_keeps_its_position() {
    let scratch = Client::compile(&[]);
    let mut log = File::create(scratch.path("log")).unwrap();
    log.write_all(b"0").unwrap();
    let mut client = Client::start(scratch.command("app").stderr(log));
    for text in ["1", "2"] {
        let output = ask!(client, "get-stderr");
        assert!(ok!(client, "output-stream.check-write", output).as_u64().unwrap() > 4096);
        ok!(client, "output-stream.write", output, text);
        ask!(client, "[dtor]output-stream", output);
    }
    assert_eq!(fs::read(scratch.path("log")).unwrap(), b"012");
}
