//! Files and directories. `sandbox.rs` tries to leave them.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use super::client::{Client, ask, err, ok, unwrap, unwrap_err};

/// The name and type of each entry, sorted.
fn list(client: &mut Client, directory: &Value) -> Vec<String> {
    let stream = ok!(client, "descriptor.read-directory", directory);
    let mut entries = vec![];
    loop {
        let entry = ok!(client, "directory-entry-stream.read-directory-entry", stream);
        let (Some(name), Some(kind)) = (entry["name"].as_str(), entry["type"].as_str()) else { break };
        entries.push(format!("{name} {kind}"));
    }
    entries.sort();
    entries
}

#[test]
fn a_file_is_read_and_written_at_offsets() {
    let (mut client, root, scratch) = Client::with_root();
    let file = unwrap(client.open(&root, "file", &["create", "read", "write", "data-integrity-sync"]));
    assert_eq!(ok!(client, "descriptor.get-flags", file), json!(["read", "write", "data-integrity-sync"]));
    assert_eq!(ok!(client, "descriptor.write", file, "abc", 2), 3);
    assert_eq!(ok!(client, "descriptor.read", file, 3, 1), json!(["\0ab", false]));
    assert_eq!(ok!(client, "descriptor.read", file, (u64::MAX), 4), json!(["c", false]));
    assert_eq!(ok!(client, "descriptor.read", file, 3, 5), json!(["", true]));
    ok!(client, "descriptor.set-size", file, 4);
    ok!(client, "descriptor.advise", file, 0, 4, "no-reuse");
    ok!(client, "descriptor.sync", file);
    ok!(client, "descriptor.sync-data", file);
    assert_eq!(scratch.read("root/file"), b"\0\0ab");
    assert_eq!(unwrap_err(client.open(&root, "file", &["create", "exclusive"])), "exist");
    assert_eq!(unwrap_err(client.open(&root, "file", &["directory"])), "not-directory");
}

#[test]
fn a_descriptor_allows_only_what_it_was_opened_for() {
    let (mut client, root, scratch) = Client::with_root();
    scratch.write("root/file", "text");
    let [reader, writer] = ["read", "write"].map(|access| unwrap(client.open(&root, "file", &[access])));
    assert_eq!(err!(client, "descriptor.write", reader, "x", 0), "bad-descriptor");
    assert_eq!(err!(client, "descriptor.write-via-stream", reader, 0), "bad-descriptor");
    assert_eq!(err!(client, "descriptor.append-via-stream", root), "bad-descriptor");
    assert_eq!(err!(client, "descriptor.read", writer, 1, 0), "bad-descriptor");
    assert_eq!(err!(client, "descriptor.read-via-stream", writer, 0), "bad-descriptor");
    assert_eq!(err!(client, "descriptor.read-via-stream", root, 0), "is-directory");
    assert_eq!(err!(client, "descriptor.read-directory", reader), "not-directory");
    assert_eq!(err!(client, "descriptor.unlink-file-at", reader, "file"), "not-directory");
}

#[test]
fn entries_are_made_moved_and_removed() {
    let (mut client, root, scratch) = Client::with_root();
    scratch.write("root/file", "text");
    scratch.make_fifo("root/fifo");
    ok!(client, "descriptor.create-directory-at", root, "sub");
    let sub = unwrap(client.open(&root, "sub", &["directory", "mutate-directory"]));
    ok!(client, "descriptor.link-at", root, [], "file", sub, "hard");
    ok!(client, "descriptor.symlink-at", root, "sub/hard", "soft");
    ok!(client, "descriptor.rename-at", root, "file", sub, "moved");
    assert_eq!(ok!(client, "descriptor.readlink-at", root, "soft"), "sub/hard");
    assert_eq!(list(&mut client, &root), ["fifo fifo", "soft symbolic-link", "sub directory"]);
    assert_eq!(list(&mut client, &sub), ["hard regular-file", "moved regular-file"]);

    assert_eq!(err!(client, "descriptor.remove-directory-at", root, "sub"), "not-empty");
    assert_eq!(err!(client, "descriptor.unlink-file-at", root, "sub"), "is-directory");
    ok!(client, "descriptor.unlink-file-at", sub, "hard");
    ok!(client, "descriptor.unlink-file-at", sub, "moved");
    ok!(client, "descriptor.remove-directory-at", root, "sub");
    assert_eq!(scratch.list("root"), ["fifo", "soft"]);
}

#[test]
fn attributes_are_read_and_times_are_set() {
    let (mut client, root, scratch) = Client::with_root();
    scratch.write("root/file", "text");
    symlink("file", scratch.path("root/link")).unwrap();
    let file = unwrap(client.open(&root, "file", &["read"]));
    let time = |seconds: u64, nanoseconds: u32| json!({"seconds": seconds, "nanoseconds": nanoseconds});
    ok!(client, "descriptor.set-times", file, {"timestamp": time(1, 2)}, "now");
    ok!(client, "descriptor.set-times-at", root, ["symlink-follow"], "link", "no-change", {"timestamp": time(3, 4)});
    let stat = ok!(client, "descriptor.stat", file);
    let fields = ["type", "link-count", "size", "data-access-timestamp", "data-modification-timestamp"];
    assert_eq!(
        json!(fields.map(|field| &stat[field])),
        json!(["regular-file", 1, 4, time(1, 2), time(3, 4)])
    );
    assert_eq!(ok!(client, "descriptor.stat-at", root, ["symlink-follow"], "link"), stat);
    assert_eq!(ok!(client, "descriptor.stat-at", root, [], "link")["type"], "symbolic-link");
    assert_eq!(
        [&root, &file].map(|it| ok!(client, "descriptor.get-type", it)),
        ["directory", "regular-file"]
    );
    // Linux takes this many nanoseconds to mean now.
    assert_eq!(
        err!(client, "descriptor.set-times", file, {"timestamp": time(0, (1 << 30) - 1)}, "now"),
        "invalid"
    );
    assert_eq!(
        err!(client, "descriptor.set-times", file, {"timestamp": time(u64::MAX, 0)}, "now"),
        "overflow"
    );

    let again = unwrap(client.open(&root, "link", &["read"]));
    assert_eq!([&again, &root].map(|it| ask!(client, "descriptor.is-same-object", file, it)), [true, false]);
    let hash = ok!(client, "descriptor.metadata-hash", file);
    assert_eq!(ok!(client, "descriptor.metadata-hash-at", root, [], "file"), hash);
    assert_ne!(ok!(client, "descriptor.metadata-hash-at", root, [], "link")["lower"], hash["lower"]);
}

#[test]
fn long_listings_are_whole_and_independent() {
    let (mut client, root, scratch) = Client::with_root();
    let names: Vec<_> = (100..400).map(|number| format!("{number}{}", "x".repeat(100))).collect();
    for name in &names {
        scratch.write(&format!("root/{name}"), "");
    }
    let streams = [(); 2].map(|()| ok!(client, "descriptor.read-directory", root));
    let mut found = [vec![], vec![]];
    for _ in &names {
        for (stream, found) in streams.iter().zip(&mut found) {
            let entry = ok!(client, "directory-entry-stream.read-directory-entry", stream);
            found.push(entry["name"].as_str().unwrap().to_owned());
        }
    }
    for (stream, mut found) in streams.iter().zip(found) {
        found.sort();
        assert_eq!(found, names);
        assert_eq!(ok!(client, "directory-entry-stream.read-directory-entry", stream), Value::Null);
    }
}

#[test]
fn a_name_that_is_not_unicode_is_an_error_which_a_listing_goes_past() {
    let (mut client, root, scratch) = Client::with_root();
    let name = OsStr::from_bytes(b"\xff");
    fs::write(scratch.path("root").join(name), "").unwrap();
    symlink(name, scratch.path("root/link")).unwrap();
    assert_eq!(err!(client, "descriptor.readlink-at", root, "link"), "illegal-byte-sequence");
    let stream = ok!(client, "descriptor.read-directory", root);
    let results = [(); 3].map(|()| ask!(client, "directory-entry-stream.read-directory-entry", stream));
    assert!(results.contains(&json!({"err": "illegal-byte-sequence"})), "{results:?}");
    assert!(results.iter().any(|result| result["ok"]["name"] == "link"), "{results:?}");
    assert_eq!(results[2], json!({"ok": null}));
}

#[test]
fn a_file_closes_with_its_last_stream_and_a_grant_never_does() {
    let (mut client, root, scratch) = Client::with_root();
    scratch.write("root/file", "text");
    let before = client.open_descriptors();
    let file = unwrap(client.open(&root, "file", &["read"]));
    let stream = ok!(client, "descriptor.read-via-stream", file, 0);
    let pollable = ask!(client, "input-stream.subscribe", stream);
    ask!(client, "[dtor]descriptor", file);
    ask!(client, "[dtor]descriptor", root);
    assert_eq!(ok!(client, "input-stream.read", stream, 9), "text");
    ask!(client, "[dtor]input-stream", stream);
    assert_eq!(ask!(client, "pollable.ready", pollable), true);
    assert_eq!(client.open_descriptors(), before + 1);
    ask!(client, "[dtor]pollable", pollable);
    assert_eq!(client.open_descriptors(), before);

    let directories = ask!(client, "get-directories");
    assert_eq!(directories[0][1], "root");
    assert_eq!(list(&mut client, &directories[0][0]), ["file regular-file"]);
}

#[test]
fn embedded_files_and_read_only_grants_can_only_be_read() {
    let scratch = Client::compile(&["--grant=ro:.::/host", "--embed=app.wat::/data/app.wat"]);
    let mut client = Client::start(&mut scratch.command("app"));
    let directories = ask!(client, "get-directories");
    let ([host, root], names) = ([0, 1].map(|it| &directories[it][0]), [0, 1].map(|it| &directories[it][1]));
    assert_eq!(names, ["/host", "/"]);
    assert_eq!(list(&mut client, root), ["data directory"]);
    for (start, path) in [(host, "app.wat"), (root, "data/app.wat")] {
        assert_eq!(ok!(client, "descriptor.get-flags", start), json!(["read"]));
        assert_eq!(unwrap_err(client.open(start, path, &["write"])), "read-only");
        assert_eq!(unwrap_err(client.open(start, ".", &["mutate-directory"])), "read-only");
        let file = unwrap(client.open(start, path, &["read"]));
        assert_eq!(ok!(client, "descriptor.stat", file)["size"], scratch.read("app.wat").len());
        assert_eq!(ok!(client, "descriptor.read", file, 4, 1), json!(["comp", false]));
        let stream = ok!(client, "descriptor.read-via-stream", file, 1);
        assert!(client.is_ready("input-stream", &stream));
        assert_eq!([4, 5].map(|len| ok!(client, "input-stream.read", stream, len)), ["comp", "onent"]);
    }
}
