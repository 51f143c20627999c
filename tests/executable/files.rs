//! What WASI's calls do, above all where its specification is loose.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::time::SystemTime;

use crate::guest::{Argument, BUFFER, Guest, OUT, ROOT, call, iovecs};
use crate::scratch::Scratch;
use crate::wasi::errno::*;
use crate::wasi::{APPEND, CREAT, DIRECTORY, EXCL, FOLLOW, RIGHT_READ, RIGHT_WRITE, SYNC, TRUNC, file_type};

#[test]
fn reads_and_writes_move_the_position_unless_they_name_one() {
    let (mut guest, scratch) = Guest::with_root();
    let fd = guest.open(ROOT, "file", CREAT).unwrap();
    guest.write(fd, "0123456789").unwrap();
    let list = iovecs(&[(BUFFER + 8, 2), (BUFFER, 0), (BUFFER, 1)]);
    call!(guest.fd_pwrite(fd, Argument::Record(&list), 3, 2, OUT)).unwrap();
    assert_eq!((guest.number(OUT, 4), scratch.read("root/file")), (3, b"0189056789".into()));
    call!(guest.fd_pread(fd, Argument::Record(&list), 3, 5, OUT)).unwrap();
    assert_eq!(guest.text(BUFFER, 10), "7123456756");

    call!(guest.fd_tell(fd, OUT)).unwrap();
    assert_eq!(guest.number(OUT, 8), 10);
    call!(guest.fd_seek(fd, (-4_i64).cast_unsigned(), 2, OUT)).unwrap();
    assert_eq!([guest.read(fd), guest.read(fd)], [Ok("6789".into()), Ok("".into())]);
    assert_eq!(call!(guest.fd_seek(fd, (-11_i64).cast_unsigned(), 1, OUT)), Err(INVAL));
    assert_eq!(call!(guest.fd_seek(0, 0, 0, OUT)), Err(SPIPE));
}

#[test]
fn opening_obeys_its_flags() {
    let (mut guest, scratch) = Guest::with_root();
    scratch.write("root/file", "text");
    assert_eq!(guest.open(ROOT, "missing", 0), Err(NOENT));
    assert_eq!(guest.open(ROOT, "file", CREAT | EXCL), Err(EXIST));
    assert_eq!(guest.open(ROOT, "file", DIRECTORY), Err(NOTDIR));
    assert_eq!(guest.open(ROOT, "file/", 0), Err(NOTDIR));
    let read_only = guest.open(ROOT, "file", 0).unwrap();
    assert_eq!(guest.write(read_only, "more"), Err(BADF));
    guest.open(ROOT, "file", TRUNC).unwrap();
    assert_eq!(scratch.read("root/file"), b"");
}

#[test]
fn a_file_is_created_with_the_access_and_flags_that_were_asked_for() {
    let (mut guest, scratch) = Guest::with_root();
    call!(guest.path_open(ROOT, 0, "file", CREAT, RIGHT_READ, 0, 0, OUT)).unwrap();
    assert_eq!(guest.write(guest.number(OUT, 4), "text"), Err(BADF));

    call!(guest.path_open(ROOT, 0, "file", 0, RIGHT_WRITE, 0, SYNC, OUT)).unwrap();
    let fd = guest.number(OUT, 4);
    call!(guest.fd_fdstat_set_flags(fd, APPEND)).unwrap();
    assert_eq!(guest.flags(fd), SYNC | APPEND);
    call!(guest.fd_allocate(fd, 2, 3)).unwrap();
    assert_eq!(scratch.read("root/file"), [0; 5]);
}

#[test]
fn an_opened_directory_passes_on_the_right_to_write_and_can_be_synced() {
    let (mut guest, scratch) = Guest::with_root();
    scratch.write("root/box/note", "");
    let directory = guest.open(ROOT, "box", DIRECTORY).unwrap();
    // A C library asks for no more than this.
    call!(guest.fd_fdstat_get(directory, OUT)).unwrap();
    let rights = guest.number(OUT + 16, 8) & (RIGHT_READ | RIGHT_WRITE);
    assert_eq!(call!(guest.path_open(directory, 0, ".", 0, rights, 0, 0, OUT)), Err(ISDIR));
    call!(guest.path_open(directory, 0, "note", 0, rights, 0, 0, OUT)).unwrap();
    guest.write(guest.number(OUT, 4), "hi").unwrap();
    assert_eq!(scratch.read("root/box/note"), b"hi");

    for fd in [ROOT, directory] {
        assert_eq!([call!(guest.fd_sync(fd)), call!(guest.fd_datasync(fd))], [Ok(()); 2]);
        assert_eq!(guest.read(fd), Err(ISDIR));
    }
}

#[test]
fn a_new_descriptor_has_the_lowest_free_number() {
    let (mut guest, _scratch) = Guest::with_root();
    let fds = [(); 4].map(|()| guest.open(ROOT, ".", 0).unwrap());
    assert_eq!(fds, [4, 5, 6, 7]);
    for fd in [5, 2, 6] {
        call!(guest.fd_close(fd)).unwrap();
    }
    assert_eq!([(); 4].map(|()| guest.open(ROOT, ".", 0).unwrap()), [2, 5, 6, 8]);
}

#[test]
fn a_name_need_not_be_utf8() {
    let (mut guest, scratch) = Guest::with_root();
    call!(guest.path_create_directory(ROOT, Argument::Bytes(b"caf\xe9"))).unwrap();
    assert!(scratch.path("root").join(OsStr::from_bytes(b"caf\xe9")).is_dir());
}

#[test]
fn append_can_be_turned_on_and_off() {
    let (mut guest, scratch) = Guest::with_root();
    scratch.write("root/file", "old");
    let fd = guest.open(ROOT, "file", CREAT).unwrap();
    for (flags, text, expected) in [(APPEND, "er", "older"), (0, "e", "elder")] {
        call!(guest.fd_fdstat_set_flags(fd, flags)).unwrap();
        assert_eq!(guest.flags(fd), flags);
        call!(guest.fd_seek(fd, 0, 0, OUT)).unwrap();
        guest.write(fd, text).unwrap();
        assert_eq!(scratch.read("root/file"), expected.as_bytes());
    }
}

#[test]
fn renumbering_moves_a_descriptor_onto_an_open_one() {
    let (mut guest, scratch) = Guest::with_root();
    let fd = guest.open(ROOT, "log", CREAT).unwrap();
    assert_eq!(call!(guest.fd_renumber(fd, 99)), Err(BADF));
    call!(guest.fd_renumber(fd, 2)).unwrap();
    guest.write(2, "redirected").unwrap();
    assert_eq!(scratch.read("root/log"), b"redirected");
    assert_eq!(call!(guest.fd_close(fd)), Err(BADF));
    assert_eq!(guest.open(ROOT, "log", 0), Ok(fd));
}

#[test]
fn size_and_times_can_be_set_and_read() {
    let (mut guest, _scratch) = Guest::with_root();
    let fd = guest.open(ROOT, "file", CREAT).unwrap();
    call!(guest.path_symlink("file", ROOT, "link")).unwrap();
    call!(guest.fd_filestat_set_size(fd, 1234)).unwrap();
    call!(guest.fd_filestat_set_times(fd, 5_000_000_000, 0, 0b0001)).unwrap();
    call!(guest.path_filestat_set_times(ROOT, FOLLOW, "link", 0, 7_000_000_000, 0b0100)).unwrap();
    assert_eq!(call!(guest.fd_filestat_set_times(fd, 0, 0, 0b0011)), Err(INVAL));

    call!(guest.path_filestat_get(ROOT, FOLLOW, "link", OUT)).unwrap();
    let fields = [16, 24, 32, 40, 48].map(|offset| guest.number(OUT + offset, 8));
    assert_eq!(
        fields,
        [file_type::REGULAR, 1, 1234, 5_000_000_000, 7_000_000_000],
        "type, links, size and two times"
    );
    call!(guest.path_filestat_get(ROOT, 0, "link", OUT)).unwrap();
    assert_eq!(guest.number(OUT + 16, 1), file_type::SYMLINK);
    call!(guest.path_readlink(ROOT, "link", BUFFER, 3, OUT)).unwrap();
    assert_eq!(guest.returned_text(), "fil");
}

#[test]
fn a_trailing_slash_means_a_directory() {
    let (mut guest, scratch) = Guest::with_root();
    call!(guest.path_create_directory(ROOT, "one/")).unwrap();
    scratch.write("root/one/file", "");
    call!(guest.path_rename(ROOT, "one/", ROOT, "two//")).unwrap();
    assert_eq!(call!(guest.path_rename(ROOT, "two/file/", ROOT, "file")), Err(NOTDIR));
    assert_eq!(call!(guest.path_unlink_file(ROOT, "two/file/")), Err(NOTDIR));
    assert_eq!(call!(guest.path_unlink_file(ROOT, "two/")), Err(ISDIR));
    assert_eq!(call!(guest.path_remove_directory(ROOT, "two")), Err(NOTEMPTY));
    call!(guest.path_unlink_file(ROOT, "two/file")).unwrap();
    assert_eq!(call!(guest.path_remove_directory(ROOT, "two/.")), Err(INVAL));
    call!(guest.path_remove_directory(ROOT, "two/")).unwrap();
    assert!(scratch.list("root").is_empty());
}

#[derive(Clone, Debug, PartialEq)]
struct Listed {
    name: String,
    /// The cookie after it.
    next: u64,
}

/// The first entry of `directory` from `cookie` on. The buffer cuts the next entry short.
fn entry_at(guest: &mut Guest, directory: u64, cookie: u64) -> Option<Listed> {
    call!(guest.fd_readdir(directory, BUFFER, 40, cookie, OUT)).unwrap();
    if guest.number(OUT, 4) == 0 {
        return None;
    }
    Some(Listed {
        name: guest.text(BUFFER + 24, guest.number(BUFFER + 16, 4)),
        next: guest.number(BUFFER, 8),
    })
}

fn list_root(guest: &mut Guest) -> Vec<Listed> {
    let first = entry_at(guest, ROOT, 0);
    std::iter::successors(first, |entry| entry_at(guest, ROOT, entry.next)).collect()
}

fn with_many_files() -> (Guest, Scratch) {
    let (guest, scratch) = Guest::with_root();
    for number in 0..300 {
        scratch.write(&format!("root/{number}"), "");
    }
    (guest, scratch)
}

#[test]
fn a_listing_resumes_from_any_cookie_and_survives_removals() {
    let (mut guest, scratch) = with_many_files();
    let entries = list_root(&mut guest);
    let mut names: Vec<_> = entries.iter().map(|entry| entry.name.clone()).collect();
    names[2..].sort();
    assert_eq!(names, [vec![".".into(), "..".into()], scratch.list("root")].concat());
    let another = guest.open(ROOT, ".", DIRECTORY).unwrap();
    for directory in [ROOT, another] {
        assert_eq!(entry_at(&mut guest, directory, entries[200].next).as_ref(), Some(&entries[201]));
    }

    let mut cookie = entries[1].next;
    while let Some(entry) = entry_at(&mut guest, ROOT, cookie) {
        call!(guest.path_unlink_file(ROOT, &*entry.name)).unwrap();
        cookie = entry.next;
    }
    assert!(scratch.list("root").is_empty());
}

/// A listing that found a cookie by counting from the start would fail this, and take quadratic time.
#[test]
fn a_cookie_keeps_its_place_while_the_directory_changes() {
    let (mut guest, _scratch) = with_many_files();
    let entries = list_root(&mut guest);
    for entry in entries[2..].iter().step_by(2) {
        call!(guest.path_unlink_file(ROOT, &*entry.name)).unwrap();
    }
    let second_pass = list_root(&mut guest);
    assert_eq!(second_pass.len(), 2 + 150);
    assert_eq!(list_root(&mut guest), second_pass);
    assert!(second_pass.iter().all(|entry| entry.next <= 2 + 300), "known places got new cookies");

    let (pairs, _) = entries[2..].as_chunks();
    for [removed, kept] in pairs.iter().rev() {
        assert_eq!(entry_at(&mut guest, ROOT, removed.next).unwrap().name, kept.name);
    }
}

#[test]
fn there_are_clocks_and_random_bytes_but_no_sockets() {
    let (mut guest, _scratch) = Guest::with_root();
    let now = || SystemTime::UNIX_EPOCH.elapsed().unwrap().as_nanos();
    let before = now();
    call!(guest.clock_time_get(0, 0, OUT)).unwrap();
    assert!((before..=now()).contains(&guest.number(OUT, 8).into()));

    let processor_time = 2;
    let [earlier, later] = [(); 2].map(|()| {
        call!(guest.clock_time_get(processor_time, 0, BUFFER)).unwrap();
        guest.number(BUFFER, 8)
    });
    assert!(0 < earlier && earlier < later);

    call!(guest.random_get(OUT, 16)).unwrap();
    assert_ne!(guest.number(OUT, 8), guest.number(OUT + 8, 8));
    assert_eq!(guest.number(OUT + 16, 8), 0);

    assert_eq!([1, 99].map(|fd| call!(guest.sock_shutdown(fd, 1))), [Err(NOTSOCK), Err(BADF)]);
}
