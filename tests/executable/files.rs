//! What WASI's calls do, above all where its specification is loose.

use std::time::{Duration, Instant, SystemTime};

use crate::guest::{Argument, BUFFER, Guest, OUT, ROOT, call, iovecs};
use crate::wasi::errno::*;
use crate::wasi::{APPEND, CREAT, DIRECTORY, EXCL, FOLLOW, TRUNC};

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
fn append_can_be_turned_on_and_off() {
    let (mut guest, scratch) = Guest::with_root();
    scratch.write("root/file", "old");
    let fd = guest.open(ROOT, "file", CREAT).unwrap();
    for (flags, text, expected) in [(APPEND, "er", "older"), (0, "e", "elder")] {
        call!(guest.fd_fdstat_set_flags(fd, flags)).unwrap();
        call!(guest.fd_fdstat_get(fd, OUT)).unwrap();
        assert_eq!(guest.number(OUT + 2, 2), flags);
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
    assert_eq!(fields, [4, 1, 1234, 5_000_000_000, 7_000_000_000], "type, links, size and two times");
    call!(guest.path_filestat_get(ROOT, 0, "link", OUT)).unwrap();
    assert_eq!(guest.number(OUT + 16, 1), 7);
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
    assert_eq!(call!(guest.path_remove_directory(ROOT, "two/")), Err(INVAL));
    call!(guest.path_remove_directory(ROOT, "two")).unwrap();
    assert!(scratch.list("root").is_empty());
}

/// The first entry from `cookie` on, and the cookie after it. The buffer cuts the next entry short.
fn entry_at(guest: &mut Guest, cookie: u64) -> Option<(String, u64)> {
    call!(guest.fd_readdir(ROOT, BUFFER, 40, cookie, OUT)).unwrap();
    let entry = || (guest.text(BUFFER + 24, guest.number(BUFFER + 16, 4)), guest.number(BUFFER, 8));
    (guest.number(OUT, 4) > 0).then(entry)
}

#[test]
fn a_listing_resumes_from_any_cookie_and_survives_removals() {
    let (mut guest, scratch) = Guest::with_root();
    (0..300).for_each(|number| scratch.write(&format!("root/{number}"), ""));
    let first = entry_at(&mut guest, 0);
    let entries: Vec<_> = std::iter::successors(first, |&(_, next)| entry_at(&mut guest, next)).collect();
    let mut names: Vec<_> = entries.iter().map(|(name, _)| name.clone()).collect();
    names[2..].sort();
    assert_eq!(names, [vec![".".into(), "..".into()], scratch.list("root")].concat());
    assert_eq!(entry_at(&mut guest, entries[200].1).as_ref(), Some(&entries[201]));

    let mut cookie = entries[1].1;
    while let Some((name, next)) = entry_at(&mut guest, cookie) {
        call!(guest.path_unlink_file(ROOT, &*name)).unwrap();
        cookie = next;
    }
    assert!(scratch.list("root").is_empty());
}

/// Waits for subscriptions given as (kind, clock or descriptor, timeout), and says which of them fired.
fn poll(guest: &mut Guest, subscriptions: &[(u64, u64, Duration)]) -> Vec<u64> {
    let words = (0..).zip(subscriptions).flat_map(|(position, &(kind, subject, timeout))| {
        [position, kind, subject, timeout.as_nanos() as u64, 0, 0]
    });
    let bytes: Vec<_> = words.flat_map(u64::to_le_bytes).collect();
    call!(guest.poll_oneoff(Argument::Record(&bytes), BUFFER, subscriptions.len() as u64, OUT)).unwrap();
    (0..guest.number(OUT, 4)).map(|event| guest.number(BUFFER + 32 * event, 8)).collect()
}

#[test]
fn polling_waits_for_the_first_event() {
    let (mut guest, _scratch) = Guest::with_root();
    let (short, long) = (Duration::from_millis(30), Duration::from_secs(3600));
    let (clock, readable, writable) = (0, 1, 2);
    let start = Instant::now();
    assert_eq!(poll(&mut guest, &[(clock, 1, long), (readable, 0, long), (clock, 0, short)]), [2]);
    assert!(start.elapsed() >= short);

    let fd = guest.open(ROOT, "file", CREAT).unwrap();
    assert_eq!(poll(&mut guest, &[(clock, 1, long), (writable, 1, long)]), [1]);
    assert_eq!(poll(&mut guest, &[(readable, fd, long), (clock, 1, long)]), [0]);
    assert_eq!(call!(guest.poll_oneoff(OUT, BUFFER, 0, OUT)), Err(INVAL));
}

#[test]
fn there_are_clocks_and_random_bytes_but_no_sockets() {
    let (mut guest, _scratch) = Guest::with_root();
    let now = || SystemTime::UNIX_EPOCH.elapsed().unwrap().as_nanos();
    let before = now();
    call!(guest.clock_time_get(0, 0, OUT)).unwrap();
    assert!((before..=now()).contains(&guest.number(OUT, 8).into()));

    call!(guest.random_get(OUT, 16)).unwrap();
    assert_ne!(guest.number(OUT, 8), guest.number(OUT + 8, 8));
    assert_eq!(guest.number(OUT + 16, 8), 0);

    assert_eq!([1, 99].map(|fd| call!(guest.sock_shutdown(fd, 1))), [Err(NOTSOCK), Err(BADF)]);
}
