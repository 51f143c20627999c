//! Files that travel in the executable.

use std::fs::{self, File};
use std::os::unix::fs::symlink;

use crate::guest::{Argument, BUFFER, Guest, OUT, ROOT, call, iovecs};
use crate::scratch::{HELLO, Scratch};
use crate::wasi::errno::*;
use crate::wasi::{CREAT, DIRECTORY, TRUNC, file_type};

/// A guest that was compiled with `flags` beside the folder `data`, which is then removed.
fn with_data(flags: &[&str]) -> (Guest, Scratch) {
    let scratch = Guest::compile(&[]);
    scratch.write("data/file", "0123456789");
    scratch.write("data/sub/empty", "");
    fs::create_dir(scratch.path("data/hollow")).unwrap();
    symlink("file", scratch.path("data/link")).unwrap();
    scratch.write("root/own", "own");
    scratch.write("root/d/hidden", "");
    scratch.wasmelt(&[&["compile", "app.wat"], flags].concat()).prints("");
    fs::remove_dir_all(scratch.path("data")).unwrap();
    (Guest::start(&mut scratch.command("app")), scratch)
}

/// The names in a directory, in order, each from a call of its own.
fn list(guest: &mut Guest, path: &str) -> Vec<String> {
    let fd = guest.open(ROOT, path, DIRECTORY).unwrap();
    let (mut names, mut cookie) = (vec![], 0);
    loop {
        call!(guest.fd_readdir(fd, BUFFER, 40, cookie, OUT)).unwrap();
        if guest.number(OUT, 4) == 0 {
            return names;
        }
        cookie = guest.number(BUFFER, 8);
        names.push(guest.text(BUFFER + 24, guest.number(BUFFER + 16, 4)));
    }
}

#[test]
fn a_file_can_be_read_sought_polled_and_described() {
    let (mut guest, _scratch) = with_data(&["--embed=data::/d"]);
    let fd = guest.open(ROOT, "d/sub/../link", 0).unwrap();
    call!(guest.fd_seek(fd, (-3i64).cast_unsigned(), 2, OUT)).unwrap();
    let mut subscription = [0; 48];
    (subscription[8], subscription[16]) = (1, fd as u8);
    call!(guest.poll_oneoff(Argument::Record(&subscription), BUFFER, 1, OUT)).unwrap();
    assert_eq!([guest.number(BUFFER + 8, 2), guest.number(BUFFER + 16, 8)], [0, 3]);
    assert_eq!([guest.read(fd).unwrap(), guest.read(fd).unwrap()], ["789", ""]);

    let buffers = iovecs(&[(BUFFER + 2, 2), (BUFFER, 2)]);
    call!(guest.fd_pread(fd, Argument::Record(&buffers), 2, 1, OUT)).unwrap();
    assert_eq!(guest.returned_text(), "3412");
    assert_eq!(call!(guest.fd_seek(fd, (-11i64).cast_unsigned(), 1, OUT)), Err(INVAL));
    call!(guest.fd_seek(fd, 1 << 40, 0, OUT)).unwrap();
    assert_eq!(guest.read(fd).unwrap(), "");

    call!(guest.fd_filestat_get(fd, OUT)).unwrap();
    assert_eq!([guest.number(OUT + 16, 1), guest.number(OUT + 32, 8)], [file_type::REGULAR, 10]);
    let inode = guest.number(OUT + 8, 8);
    call!(guest.path_filestat_get(ROOT, 0, "d/file", OUT)).unwrap();
    assert_ne!(guest.number(OUT + 8, 8), inode);
}

#[test]
fn errors_are_those_of_a_read_only_file_system() {
    for flags in [&["--embed=data::d"][..], &["--embed=data::d", "--dir=root::."]] {
        let (mut guest, scratch) = with_data(flags);
        let (file, folder) = (guest.open(ROOT, "d/file", 0).unwrap(), guest.open(ROOT, "d", 0).unwrap());
        assert_eq!(guest.open(ROOT, "d/hidden", 0), Err(NOENT));
        assert_eq!(guest.open(ROOT, "d/file/", 0), Err(NOTDIR));
        assert_eq!(guest.open(folder, "file/x", 0), Err(NOTDIR));
        assert_eq!(guest.open(folder, "file", DIRECTORY), Err(NOTDIR));
        assert_eq!(guest.read(folder), Err(ISDIR));
        assert_eq!(guest.write(file, "x"), Err(BADF));
        assert_eq!(call!(guest.path_create_directory(folder, "sub")), Err(EXIST));
        assert_eq!(call!(guest.path_readlink(folder, "link", BUFFER, 10, OUT)), Err(INVAL));
        let refused = [
            guest.open(ROOT, "d/file", TRUNC).map(drop),
            guest.open(ROOT, "d/new", CREAT).map(drop),
            guest.open(folder, "new", CREAT).map(drop),
            call!(guest.path_create_directory(ROOT, "d/new")),
            call!(guest.path_unlink_file(ROOT, "d/hidden")),
            call!(guest.path_rename(ROOT, "d", ROOT, "moved")),
            call!(guest.fd_filestat_set_size(file, 0)),
        ];
        assert_eq!(refused, [Err(ROFS); _]);
        assert_eq!(scratch.list("root/d"), ["hidden"]);
    }
}

#[test]
fn a_folder_hides_what_is_at_its_path_and_merges_with_a_grant_of_that_path() {
    let (mut guest, _scratch) = with_data(&["--dir=root::/", "--embed=data::/d", "--embed=data/file::/a/b/"]);
    assert_eq!(list(&mut guest, "."), [".", "..", "a", "d", "own"]);
    assert_eq!(list(&mut guest, "d"), [".", "..", "file", "hollow", "link", "sub"]);
    assert_eq!(list(&mut guest, "d/hollow"), [".", ".."]);
    assert_eq!(list(&mut guest, "a/b"), [".", "..", "file"]);

    let (mut guest, scratch) = with_data(&["--dir=root/d::/d", "--embed=data::/d"]);
    assert_eq!(list(&mut guest, "."), [".", "..", "file", "hollow", "link", "sub", "hidden"]);
    guest.open(ROOT, "new", CREAT).unwrap();
    assert_eq!(scratch.list("root/d"), ["hidden", "new"]);
}

#[test]
fn the_same_inputs_give_the_same_bytes() {
    let scratch = Scratch::with_app(HELLO, &[]);
    let script = r#"set -e
        mkdir one two
        for name in a b c; do echo $name >one/$name; done
        for name in c a b; do echo $name >two/$name; done
        touch -d 2001-01-01 two/a; chmod 600 two/b
        "$0" compile app.wat --embed one::/data -o first
        for _ in 1 2; do "$0" compile app.wat --embed two::/data -o two/second; done
        cmp first two/second"#;
    scratch.shell(script).prints("");
}

#[test]
fn what_cannot_be_embedded_is_refused_and_the_output_stays() {
    let scratch = Scratch::with_app(HELLO, &[]);
    let before = scratch.read("app");
    let refuses =
        |flags: &[&str], cause| scratch.wasmelt(&[&["compile", "app.wat"], flags].concat()).fails(&[cause]);
    scratch.write("data/file", "");
    refuses(&["--embed=missing"], "No such file");
    refuses(&["--embed=app"], "it is the output");
    refuses(&["--embed=data::../data"], "`..`");
    refuses(&["--embed=data", "--embed=app.wat::/data/file"], "something else is embedded at /data/file");
    refuses(&["--embed=data", "--embed=app.wat::/data/file/x"], "something else is embedded at /data/file");

    File::create(scratch.path("data/file")).unwrap().set_len(3 << 30).unwrap();
    refuses(&["--embed=data"], "at most 2 GiB");
    scratch.make_fifo("data/fifo");
    refuses(&["--embed=data"], "data/fifo is neither");
    symlink(".", scratch.path("data/circle")).unwrap();
    refuses(&["--embed=data"], "loop");
    assert!(scratch.read("app") == before);
}
