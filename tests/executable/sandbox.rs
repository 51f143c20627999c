//! No path leads out of a granted directory.

use std::fs;
use std::os::unix::fs::symlink;

use crate::guest::{Argument, BUFFER, Guest, OUT, ROOT, call};
use crate::scratch::Scratch;
use crate::wasi::errno::*;
use crate::wasi::{CREAT, DIRECTORY, FOLLOW, RIGHT_READ, TRUNC};

/// The flags that set both of a file's times.
const SET_TIMES: u64 = 0b101;

/// A guest whose directory lies beside `outside/secret`, and holds links that lead there.
fn beside_a_secret() -> (Guest, Scratch) {
    let (guest, scratch) = Guest::with_root();
    scratch.write("outside/secret", "secret");
    scratch.write("root/sub/file", "inside");
    symlink("../outside", scratch.path("root/relative")).unwrap();
    symlink(scratch.path("outside"), scratch.path("root/absolute")).unwrap();
    symlink("../outside/secret", scratch.path("root/to-secret")).unwrap();
    symlink("../outside/new", scratch.path("root/dangling")).unwrap();
    (guest, scratch)
}

#[track_caller]
fn assert_untouched(scratch: &Scratch) {
    assert_eq!(scratch.list("outside"), ["secret"]);
    assert_eq!(scratch.read("outside/secret"), b"secret");
    for path in ["outside", "outside/secret"] {
        assert!(fs::metadata(scratch.path(path)).unwrap().modified().unwrap() > std::time::UNIX_EPOCH);
    }
}

#[test]
fn every_call_refuses_every_way_out() {
    let (mut guest, scratch) = beside_a_secret();
    let absolute = scratch.path("outside").display().to_string();
    let ways = ["../outside", "sub/../../outside", "./../root/../outside", "relative", "absolute", &absolute];
    let paths =
        ways.iter().flat_map(|way| ["secret", "new", "", ".", ".."].map(|name| format!("{way}/{name}")));
    for path in paths.chain(["..", "../", "sub/../..", "/", "//"].map(String::from)) {
        let path = &*path;
        let refused = [
            guest.open(ROOT, path, 0).map(drop),
            guest.open(ROOT, path, if path.ends_with('/') { TRUNC } else { CREAT | TRUNC }).map(drop),
            call!(guest.path_filestat_get(ROOT, 0, path, OUT)),
            call!(guest.path_filestat_set_times(ROOT, 0, path, 0, 0, SET_TIMES)),
            call!(guest.path_readlink(ROOT, path, BUFFER, 100, OUT)),
            call!(guest.path_unlink_file(ROOT, path)),
            call!(guest.path_remove_directory(ROOT, path)),
            call!(guest.path_symlink("anything", ROOT, path)),
            call!(guest.path_link(ROOT, 0, path, ROOT, "copy")),
            call!(guest.path_link(ROOT, 0, "sub/file", ROOT, path)),
        ];
        assert_eq!(refused, [Err(PERM); _], "{path}");

        // To these `link/` means the link itself, which is inside.
        let failed = [
            call!(guest.path_create_directory(ROOT, path)),
            call!(guest.path_rename(ROOT, path, ROOT, "moved")),
            call!(guest.path_rename(ROOT, "sub/file", ROOT, path)),
        ];
        let is_link = matches!(path, "relative/" | "absolute/");
        assert_eq!(failed, if is_link { [EXIST, NOTDIR, NOTDIR] } else { [PERM; _] }.map(Err), "{path}");
    }
    assert_untouched(&scratch);
}

#[test]
fn a_final_link_is_not_followed_out() {
    let (mut guest, scratch) = beside_a_secret();
    assert_eq!(guest.open(ROOT, "to-secret", 0), Err(PERM));
    assert_eq!(guest.open(ROOT, "dangling", CREAT), Err(PERM));
    assert_eq!(call!(guest.path_open(ROOT, 0, "to-secret", 0, RIGHT_READ, 0, 0, OUT)), Err(LOOP));
    assert_eq!(call!(guest.path_filestat_get(ROOT, FOLLOW, "to-secret", OUT)), Err(PERM));
    assert_eq!(call!(guest.path_filestat_set_times(ROOT, FOLLOW, "to-secret", 0, 0, SET_TIMES)), Err(PERM));
    assert_eq!(call!(guest.path_link(ROOT, FOLLOW, "to-secret", ROOT, "hard")), Err(INVAL));
    assert_eq!(call!(guest.path_readlink(ROOT, "absolute", BUFFER, 100, OUT)), Err(PERM));

    // These act on the link itself.
    call!(guest.path_filestat_set_times(ROOT, 0, "to-secret", 0, 0, SET_TIMES)).unwrap();
    call!(guest.path_link(ROOT, 0, "to-secret", ROOT, "hard")).unwrap();
    assert_eq!(guest.open(ROOT, "hard", 0), Err(PERM));
    call!(guest.path_rename(ROOT, "sub/file", ROOT, "to-secret")).unwrap();
    call!(guest.path_unlink_file(ROOT, "relative")).unwrap();
    assert_untouched(&scratch);
}

#[test]
fn links_that_the_module_makes_or_moves_lead_nowhere_outside() {
    let (mut guest, _scratch) = beside_a_secret();
    assert_eq!(call!(guest.path_symlink("/", ROOT, "made")), Err(PERM));
    call!(guest.path_symlink("..", ROOT, "sub/up")).unwrap();
    assert!(guest.open(ROOT, "sub/up/sub/file", 0).is_ok());
    call!(guest.path_rename(ROOT, "sub/up", ROOT, "up")).unwrap();
    assert_eq!(guest.open(ROOT, "up/outside/secret", 0), Err(PERM));
}

#[test]
fn an_opened_directory_is_a_sandbox_of_its_own() {
    let (mut guest, _scratch) = beside_a_secret();
    let sub = guest.open(ROOT, "sub", DIRECTORY).unwrap();
    assert!(guest.open(sub, "file", 0).is_ok());
    assert_eq!(guest.open(sub, "../sub/file", 0), Err(PERM));
}

#[test]
fn malformed_paths_are_errors() {
    let (mut guest, _scratch) = beside_a_secret();
    assert_eq!(guest.open(ROOT, "", 0), Err(NOENT));
    assert_eq!(guest.open(ROOT, "sub\0/file", 0), Err(INVAL));
    assert_eq!(call!(guest.path_unlink_file(ROOT, "sub/file\0")), Err(INVAL));
    assert_eq!(guest.open(ROOT, &"a/".repeat(2048), 0), Err(NAMETOOLONG));
    assert_eq!(call!(guest.path_create_directory(ROOT, &*"a".repeat(256))), Err(NAMETOOLONG));
    assert_eq!(call!(guest.path_unlink_file(ROOT, Argument::Bytes(b"\xff"))), Err(ILSEQ));
}

#[test]
fn descriptors_of_the_parent_are_out_of_reach() {
    let scratch = Guest::compile(&[]);
    let mut guest = Guest::start(scratch.command("/bin/sh").args(["-c", "exec ./app 3<. 4<app.wat"]));
    assert_eq!(guest.open(3, "app.wat", 0), Err(BADF));
    assert_eq!(guest.read(4), Err(BADF));
}
