//! The standard streams, as files, pipes and devices.

use std::fs::{File, OpenOptions};
use std::io::{self, Read, Write};
use std::process::Stdio;

use rustix::fs::{OFlags, fcntl_getfl, fcntl_setfl};

use super::errno::*;
use super::{APPEND, NONBLOCK, RIGHT_SEEK, file_type};
use crate::guest::{Argument, BUFFER, Guest, OUT, call, iovecs};
use crate::scratch::Scratch;

const END: u64 = 2;

#[test]
fn input_from_a_file_has_a_size_and_a_position() {
    let scratch = Guest::compile_for_streams();
    scratch.write("input", "0123456789");
    let mut guest = Guest::with_streams(&scratch, File::open(scratch.path("input")).unwrap(), Stdio::null());
    call!(guest.fd_filestat_get(0, OUT)).unwrap();
    assert_eq!([guest.number(OUT + 16, 1), guest.number(OUT + 32, 8)], [file_type::REGULAR, 10]);
    call!(guest.fd_seek(0, (-3_i64).cast_unsigned(), END, OUT)).unwrap();
    assert_eq!(guest.read(0).unwrap(), "789");
    call!(guest.fd_pread(0, Argument::Record(&iovecs(&[(BUFFER, 2)])), 1, 4, OUT)).unwrap();
    assert_eq!(guest.returned_text(), "45");
    assert_eq!(call!(guest.fd_filestat_set_times(0, 0, 0, 0b0101)), Err(PERM));
}

/// That is how a C library answers `isatty`.
#[test]
fn a_terminal_is_a_device_without_the_right_to_seek() {
    let scratch = Guest::compile_for_streams();
    let mut guest = Guest::with_streams(&scratch, File::open("/dev/ptmx").unwrap(), Stdio::null());
    for (fd, right) in [(0, 0), (1, RIGHT_SEEK)] {
        call!(guest.fd_fdstat_get(fd, OUT)).unwrap();
        assert_eq!(guest.number(OUT, 1), file_type::CHARACTER_DEVICE);
        assert_eq!(guest.number(OUT + 8, 8) & RIGHT_SEEK, right);
    }
}

fn writing_to(scratch: &Scratch, options: &mut OpenOptions) -> Guest {
    scratch.write("output", "earlier ");
    Guest::with_streams(scratch, Stdio::null(), options.open(scratch.path("output")).unwrap())
}

#[test]
fn output_to_a_file_can_be_rewritten_but_not_read() {
    let scratch = Guest::compile_for_streams();
    let mut guest = writing_to(&scratch, File::options().read(true).write(true));
    assert_eq!(guest.read(1), Err(BADF));
    call!(guest.fd_seek(1, 3, 0, OUT)).unwrap();
    guest.write(1, "ly bird").unwrap();
    call!(guest.fd_filestat_set_size(1, 5)).unwrap();
    call!(guest.fd_sync(1)).unwrap();
    assert_eq!(scratch.read("output"), b"early");
}

#[test]
fn output_that_is_appended_spares_what_was_there() {
    let scratch = Guest::compile_for_streams();
    let mut guest = writing_to(&scratch, File::options().append(true));
    call!(guest.fd_fdstat_set_flags(1, 0)).unwrap();
    assert_eq!(guest.flags(1), APPEND);
    assert_eq!(call!(guest.fd_filestat_set_size(1, 0)), Err(PERM));
    call!(guest.fd_seek(1, 0, 0, OUT)).unwrap();
    guest.write(1, "later").unwrap();
    assert_eq!(scratch.read("output"), b"earlier later");
}

#[test]
fn no_path_starts_from_a_stream() {
    let scratch = Guest::compile_for_streams();
    let mut guest = Guest::with_streams(&scratch, File::open(scratch.path(".")).unwrap(), Stdio::null());
    assert_eq!(guest.open(0, "app.wat", 0), Err(NOTDIR));
    assert_eq!(call!(guest.fd_readdir(0, BUFFER, 100, 0, OUT)), Err(NOTDIR));
}

/// Starts a write to `fd` of more than a pipe holds, from more buffers than fit inline. Returns its bytes.
fn send_large_write(guest: &mut Guest, fd: u64) -> Vec<u8> {
    let bytes: Vec<u8> = (0..=250).cycle().take(3001).collect();
    guest.set(BUFFER, &bytes);
    let list = iovecs(&[(BUFFER, bytes.len() as u64); 500]);
    guest.send("fd_write", &[fd.into(), Argument::Record(&list), 500.into(), OUT.into()]);
    bytes.repeat(500)
}

#[test]
fn a_blocking_write_is_whole() {
    let scratch = Guest::compile_for_streams();
    for inherited in [OFlags::empty(), OFlags::NONBLOCK] {
        let (mut reader, writer) = io::pipe().unwrap();
        fcntl_setfl(&writer, inherited).unwrap();
        let mut guest = Guest::with_streams(&scratch, Stdio::null(), writer);
        let expected = send_large_write(&mut guest, 1);
        guest.while_stopped(|| ());
        guest.await_blocking();
        assert!(!guest.has_replied(), "the write came out short");

        let mut found = vec![0; expected.len()];
        reader.read_exact(&mut found).unwrap();
        guest.receive().unwrap();
        assert_eq!(guest.number(OUT, 4), expected.len() as u64);
        assert!(found == expected);
    }
}

#[test]
fn not_blocking_is_the_modules_own_setting() {
    let scratch = Guest::compile_for_streams();
    let (input, mut feed) = io::pipe().unwrap();
    let (mut drain, output) = io::pipe().unwrap();
    let mut guest = Guest::with_streams(&scratch, input.try_clone().unwrap(), output.try_clone().unwrap());
    for fd in [0, 1] {
        call!(guest.fd_fdstat_set_flags(fd, NONBLOCK)).unwrap();
        assert_eq!(guest.flags(fd), NONBLOCK);
    }
    let shared_flags = fcntl_getfl(&input).unwrap() | fcntl_getfl(&output).unwrap();
    assert!(!shared_flags.contains(OFlags::NONBLOCK));

    assert_eq!(guest.read(0), Err(AGAIN));
    feed.write_all(b"ready").unwrap();
    assert_eq!(guest.read(0).unwrap(), "ready");

    let offered = send_large_write(&mut guest, 1);
    guest.receive().unwrap();
    let mut taken = vec![0; guest.number(OUT, 4) as usize];
    assert!((1..offered.len()).contains(&taken.len()));
    assert_eq!(guest.write(1, "more"), Err(AGAIN));
    drain.read_exact(&mut taken).unwrap();
    assert!(offered.starts_with(&taken));
}

#[test]
fn the_other_end_sees_a_stream_close() {
    let scratch = Guest::compile_for_streams();
    let (mut reader, writer) = io::pipe().unwrap();
    let mut guest = Guest::with_streams(&scratch, Stdio::null(), writer);
    guest.write(1, "all").unwrap();
    call!(guest.fd_close(1)).unwrap();
    assert_eq!(io::read_to_string(&mut reader).unwrap(), "all");
    assert_eq!(guest.write(1, "more"), Err(BADF));
}
