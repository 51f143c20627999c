//! No path leads out of a granted directory, in either version of WASI, with `openat2` or without it.

mod visitor;

use std::fs;
use std::os::unix::fs::symlink;
use std::thread;

use rustix::fs::{CWD, RenameFlags, renameat_with};

use self::visitor::{Setting, Version, Visitor};
use crate::guest::{BUFFER, Guest, OUT, ROOT, call};
use crate::scratch::Scratch;
use crate::wasi::errno::*;
use crate::wasi::openat2::Openat2;
use crate::wasi::{CREAT, DIRECTORY, EXCL, FOLLOW, RIGHT_READ, RIGHT_WRITE, TRUNC};

macro_rules! every_way {
    ($($test:ident)*) => {
        every_way!(with_openat2, Preview1, Available: $($test)*);
        every_way!(without_openat2, Preview1, MISSING: $($test)*);
        every_way!(component_with_openat2, Preview2, Available: $($test)*);
        every_way!(component_without_openat2, Preview2, MISSING: $($test)*);
    };
    ($module:ident, $version:ident, $openat2:ident: $($test:ident)*) => {
        mod $module {
            use super::{Openat2, Setting, Version};
            $(#[test] fn $test() {
                super::$test(Setting { version: Version::$version, openat2: Openat2::$openat2 })
            })*
        }
    };
}

every_way! {
    every_call_refuses_every_way_out
    a_final_link_is_not_followed_out
    links_that_the_module_makes_or_moves_lead_nowhere_outside
    an_opened_directory_is_a_sandbox_of_its_own
    malformed_paths_are_errors
    links_are_followed_as_far_as_linux_follows_them
    a_deep_path_takes_few_descriptors
    renames_that_race_with_a_walk_lead_nowhere_outside
    nothing_changes_through_a_read_only_grant
    embedded_files_open_no_way_out
}

/// The flags that set both of a file's times.
const SET_TIMES: u64 = 0b101;

/// A guest whose directory lies beside `outside/secret`, and holds links that lead there.
fn beside_a_secret(setting: Setting) -> (Visitor, Scratch) {
    let scratch = setting.compile(&["--dir=root"]);
    scratch.write("outside/secret", "secret");
    scratch.write("root/sub/file", "inside");
    symlink("../outside", scratch.path("root/relative")).unwrap();
    symlink(scratch.path("outside"), scratch.path("root/absolute")).unwrap();
    symlink("../outside/secret", scratch.path("root/to-secret")).unwrap();
    symlink("../outside/new", scratch.path("root/dangling")).unwrap();
    (setting.start(&mut scratch.command("app")), scratch)
}

fn module_beside_a_secret(openat2: Openat2) -> (Guest, Scratch) {
    let (Visitor::Module(guest), scratch) = beside_a_secret(Setting { version: Version::Preview1, openat2 })
    else {
        unreachable!("preview 1 is for modules")
    };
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

fn every_call_refuses_every_way_out(setting: Setting) {
    let (mut guest, scratch) = beside_a_secret(setting);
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
            call!(guest.path_link(ROOT, 0, path, ROOT, "copy")),
            call!(guest.path_link(ROOT, FOLLOW, path, ROOT, "copy")),
            call!(guest.path_filestat_set_times(ROOT, FOLLOW, path, 0, 0, SET_TIMES)),
        ];
        assert_eq!(refused, [Err(PERM); _], "{path}");

        // To these `link/` means the link itself, which is inside.
        let failed = [
            call!(guest.path_create_directory(ROOT, path)),
            call!(guest.path_symlink("anything", ROOT, path)),
            call!(guest.path_link(ROOT, 0, "sub/file", ROOT, path)),
            call!(guest.path_unlink_file(ROOT, path)),
            call!(guest.path_remove_directory(ROOT, path)),
            call!(guest.path_rename(ROOT, path, ROOT, "moved")),
            call!(guest.path_rename(ROOT, "sub/file", ROOT, path)),
        ];
        let is_link = matches!(path, "relative/" | "absolute/");
        let expected =
            if is_link { [EXIST, EXIST, EXIST, NOTDIR, NOTDIR, NOTDIR, NOTDIR] } else { [PERM; _] };
        assert_eq!(failed, expected.map(Err), "{path}");
    }
    assert_untouched(&scratch);
}

fn a_final_link_is_not_followed_out(setting: Setting) {
    let (mut guest, scratch) = beside_a_secret(setting);
    assert_eq!(guest.open(ROOT, "to-secret", 0), Err(PERM));
    assert_eq!(guest.open(ROOT, "dangling", CREAT), Err(PERM));
    assert_eq!(call!(guest.path_open(ROOT, 0, "to-secret", 0, RIGHT_READ, 0, 0, OUT)), Err(LOOP));
    assert_eq!(call!(guest.path_filestat_get(ROOT, FOLLOW, "to-secret", OUT)), Err(PERM));
    assert_eq!(call!(guest.path_filestat_set_times(ROOT, FOLLOW, "to-secret", 0, 0, SET_TIMES)), Err(PERM));
    assert_eq!(call!(guest.path_link(ROOT, FOLLOW, "to-secret", ROOT, "hard")), Err(PERM));
    assert_eq!(call!(guest.path_readlink(ROOT, "absolute", BUFFER, 100, OUT)), Err(PERM));

    // These act on the link itself.
    call!(guest.path_filestat_set_times(ROOT, 0, "to-secret", 0, 0, SET_TIMES)).unwrap();
    call!(guest.path_link(ROOT, 0, "to-secret", ROOT, "hard")).unwrap();
    assert_eq!(guest.open(ROOT, "hard", 0), Err(PERM));
    call!(guest.path_rename(ROOT, "sub/file", ROOT, "to-secret")).unwrap();
    call!(guest.path_unlink_file(ROOT, "relative")).unwrap();
    assert_untouched(&scratch);
}

fn links_that_the_module_makes_or_moves_lead_nowhere_outside(setting: Setting) {
    let (mut guest, _scratch) = beside_a_secret(setting);
    assert_eq!(call!(guest.path_symlink("/", ROOT, "made")), Err(PERM));
    call!(guest.path_symlink("..", ROOT, "sub/up")).unwrap();
    assert!(guest.open(ROOT, "sub/up/sub/file", 0).is_ok());
    call!(guest.path_rename(ROOT, "sub/up", ROOT, "up")).unwrap();
    assert_eq!(guest.open(ROOT, "up/outside/secret", 0), Err(PERM));
}

fn an_opened_directory_is_a_sandbox_of_its_own(setting: Setting) {
    let (mut guest, _scratch) = beside_a_secret(setting);
    let sub = guest.open(ROOT, "sub", DIRECTORY).unwrap();
    assert!(guest.open(sub, "file", 0).is_ok());
    assert_eq!(guest.open(sub, "../sub/file", 0), Err(PERM));
}

fn malformed_paths_are_errors(setting: Setting) {
    let (mut guest, _scratch) = beside_a_secret(setting);
    assert_eq!(guest.open(ROOT, "", 0), Err(NOENT));
    assert_eq!(guest.open(ROOT, "sub\0/file", 0), Err(INVAL));
    assert_eq!(call!(guest.path_unlink_file(ROOT, "sub/file\0")), Err(INVAL));
    assert_eq!(guest.open(ROOT, &"a/".repeat(2048), 0), Err(NAMETOOLONG));
    assert_eq!(call!(guest.path_create_directory(ROOT, &*"a".repeat(256))), Err(NAMETOOLONG));
}

/// A component cannot even name one.
#[test]
fn descriptors_of_the_parent_are_out_of_reach() {
    let scratch = Guest::compile(&[]);
    let mut guest = Guest::start(scratch.command("/bin/sh").args(["-c", "exec ./app 3<. 4<app.wat"]));
    assert_eq!(guest.open(3, "app.wat", 0), Err(BADF));
    assert_eq!(guest.read(4), Err(BADF));
}

fn links_are_followed_as_far_as_linux_follows_them(setting: Setting) {
    let (mut guest, scratch) = beside_a_secret(setting);
    symlink("sub", scratch.path("root/1")).unwrap();
    for number in 2..=41 {
        // Long contents, so that what is left of the path grows with each link.
        let contents = format!("{}{}", number - 1, "/.".repeat(1000));
        symlink(contents, scratch.path(format!("root/{number}"))).unwrap();
    }
    assert!(guest.open(ROOT, "40/file", 0).is_ok());
    assert_eq!(guest.open(ROOT, "41/file", 0), Err(LOOP));

    symlink("loop", scratch.path("root/loop")).unwrap();
    assert_eq!(guest.open(ROOT, "loop", CREAT), Err(LOOP));
    assert_eq!(call!(guest.path_create_directory(ROOT, "loop/new")), Err(LOOP));

    symlink("sub/new", scratch.path("root/to-new")).unwrap();
    assert_eq!(guest.open(ROOT, "to-new", CREAT | EXCL), Err(EXIST));
    guest.open(ROOT, "to-new", CREAT).unwrap();
    call!(guest.path_link(ROOT, FOLLOW, "to-new", ROOT, "sub/hard")).unwrap();
    assert!(fs::symlink_metadata(scratch.path("root/sub/hard")).unwrap().is_file());
}

fn a_deep_path_takes_few_descriptors(setting: Setting) {
    let scratch = setting.compile(&["--dir=root"]);
    let (down, up) = ("d/".repeat(200), "../".repeat(200));
    scratch.write(&format!("root/{down}file"), "bottom");
    scratch.write("root/file", "top");
    let mut shell = scratch.command("/bin/sh");
    let mut guest = setting.start(shell.args(["-c", "ulimit -n 12; exec ./app"]));
    for (path, expected) in [(format!("{down}../d/file"), "bottom"), (format!("{down}{up}file"), "top")] {
        let fd = guest.open(ROOT, &path, 0).unwrap();
        assert_eq!(guest.read(fd).unwrap(), expected);
    }
    assert_eq!(guest.open(ROOT, &format!("{down}{up}../root/file"), 0), Err(PERM));
}

/// Another thread keeps exchanging a directory for a link that leads out, a file for another such link, and
/// a directory inside for one outside.
fn renames_that_race_with_a_walk_lead_nowhere_outside(setting: Setting) {
    let (mut guest, scratch) = beside_a_secret(setting);
    for path in ["root/secret", "root/folder/secret", "root/mover/a/b/file", "outside/mover/a/b/file"] {
        scratch.write(path, "harmless");
    }
    let exchanges = [
        ["root/folder", "root/relative"],
        ["root/secret", "root/to-secret"],
        ["root/mover", "outside/mover"],
    ];
    thread::scope(|scope| {
        let reader = scope.spawn(|| {
            for path in ["folder/secret", "secret", "mover/a/b/../../../secret"].repeat(300) {
                match guest.open(ROOT, path, 0) {
                    Ok(fd) => {
                        assert_eq!(guest.read(fd).unwrap(), "harmless", "{path}");
                        call!(guest.fd_close(fd)).unwrap();
                    }
                    Err(errno) => assert!(matches!(errno, PERM | NOTDIR), "{path}: {errno}"),
                }
            }
        });
        while !reader.is_finished() {
            for [one, other] in exchanges {
                renameat_with(CWD, scratch.path(one), CWD, scratch.path(other), RenameFlags::EXCHANGE)
                    .unwrap();
            }
        }
    });
}

fn nothing_changes_through_a_read_only_grant(setting: Setting) {
    const WRITABLE: u64 = ROOT;
    const READ_ONLY: u64 = ROOT + 1;
    let scratch = setting.compile(&["--dir=root", "--grant=ro:fixed"]);
    scratch.write("root/file", "");
    scratch.write("fixed/outside/secret", "secret");
    let mut guest = setting.start(&mut scratch.command("app"));
    let opened = guest.open(READ_ONLY, "outside", DIRECTORY).unwrap();
    for (start, prefix) in [(READ_ONLY, "outside/"), (opened, "")] {
        let (old, new) = (&*format!("{prefix}secret"), &*format!("{prefix}new"));
        let file = guest.open(start, old, 0).unwrap();
        assert_eq!(guest.read(file).unwrap(), "secret");
        let refused = [
            call!(guest.path_open(start, 0, old, 0, RIGHT_WRITE, 0, 0, OUT)),
            call!(guest.path_open(start, 0, old, TRUNC, RIGHT_READ, 0, 0, OUT)),
            call!(guest.path_open(start, 0, new, CREAT, RIGHT_READ, 0, 0, OUT)),
            call!(guest.path_create_directory(start, new)),
            call!(guest.path_remove_directory(start, ".")),
            call!(guest.path_unlink_file(start, old)),
            call!(guest.path_symlink("anything", start, new)),
            call!(guest.path_link(start, 0, old, WRITABLE, "new")),
            call!(guest.path_link(WRITABLE, 0, "file", start, new)),
            call!(guest.path_rename(start, old, WRITABLE, "new")),
            call!(guest.path_rename(WRITABLE, "file", start, old)),
            call!(guest.path_filestat_set_times(start, 0, old, 0, 0, SET_TIMES)),
            call!(guest.fd_filestat_set_times(start, 0, 0, SET_TIMES)),
            call!(guest.fd_filestat_set_times(file, 0, 0, SET_TIMES)),
            call!(guest.fd_filestat_set_size(file, 0)),
            call!(guest.fd_allocate(file, 0, 100)),
        ];
        assert_eq!(refused, [Err(ROFS); _]);
        assert_eq!(guest.write(file, "x"), Err(BADF));
        assert_eq!(call!(guest.path_create_directory(start, old)), Err(EXIST));
    }
    fs::rename(scratch.path("fixed/outside"), scratch.path("outside")).unwrap();
    assert_untouched(&scratch);
}

/// An executable that embeds files has the runtime that can do without a sandbox, and must not.
fn embedded_files_open_no_way_out(setting: Setting) {
    let scratch = setting.compile(&["--dir=root::/", "--embed=app.wat::/way/file"]);
    scratch.write("outside/secret", "secret");
    scratch.write("root/way/own", "");
    symlink("../outside", scratch.path("root/relative")).unwrap();
    let mut guest = setting.start(&mut scratch.command("app"));
    let way = guest.open(ROOT, "way", DIRECTORY).unwrap();
    let absolute = scratch.path("outside/secret").display().to_string();
    for path in ["../outside/secret", "way/../../outside/secret", "relative/secret", &absolute, ".."] {
        assert_eq!(guest.open(ROOT, path, 0), Err(PERM), "{path}");
        assert_eq!(guest.open(ROOT, path, TRUNC), Err(PERM), "{path}");
    }
    assert_eq!(guest.open(way, "../../outside/secret", 0), Err(PERM));
    assert_eq!(call!(guest.path_symlink("/", ROOT, "made")), Err(PERM));
    assert_untouched(&scratch);
}

#[test]
fn any_error_from_openat2_is_taken_for_its_absence() {
    for errno in [libc::EPERM, libc::EACCES, libc::EINVAL, libc::ENOTSUP] {
        let (mut guest, _scratch) = module_beside_a_secret(Openat2::Refused(errno));
        let fd = guest.open(ROOT, "sub/file", 0).unwrap();
        assert_eq!(guest.read(fd).unwrap(), "inside");
        assert_eq!(guest.open(ROOT, "to-secret", 0), Err(PERM));
    }
}

fn random_path(random: &mut fastrand::Rng) -> String {
    const NAMES: [&str; 10] = ["a", "b", "c", "a", "b", "sub", "sub", "relative", ".", ".."];
    let names: Vec<_> = (0..random.u32(1..4)).map(|_| random.choice(NAMES).unwrap()).collect();
    names.join(random.choice(["/", "/", "//"]).unwrap()) + random.choice(["", "", "", "/"]).unwrap()
}

/// Makes the call that `seed` stands for. Returns how it ended, and the type of what is then at its path.
fn random_call(guest: &mut Guest, seed: u64) -> (Result<(), u16>, Result<u64, u16>) {
    let random = &mut fastrand::Rng::with_seed(seed);
    let (path, other) = (&*random_path(random), &*random_path(random));
    let lookup = random.u64(..=FOLLOW);
    let outcome = match random.u32(..12) {
        0..=2 => {
            let how = random.choice([0, DIRECTORY, CREAT, CREAT | EXCL]).unwrap();
            let opened = call!(guest.path_open(ROOT, lookup, path, how, RIGHT_READ, 0, 0, OUT));
            opened.and_then(|()| call!(guest.fd_close(guest.number(OUT, 4))))
        }
        3 | 4 => call!(guest.path_create_directory(ROOT, path)),
        5 | 6 => call!(guest.path_symlink(other, ROOT, path)),
        7 => call!(guest.path_rename(ROOT, other, ROOT, path)),
        8 => call!(guest.path_link(ROOT, lookup, other, ROOT, path)),
        9 => call!(guest.path_remove_directory(ROOT, path)),
        _ => call!(guest.path_unlink_file(ROOT, path)),
    };
    let found = call!(guest.path_filestat_get(ROOT, lookup, path, OUT));
    (outcome, found.map(|()| guest.number(OUT + 16, 1)))
}

#[test]
fn the_walk_agrees_with_the_kernel_on_random_calls() {
    let (mut kernel, _kernels) = module_beside_a_secret(Openat2::Available);
    let (mut walk, walks) = module_beside_a_secret(Openat2::MISSING);
    let mut successes = 0;
    for seed in 0..3000 {
        let expected = random_call(&mut kernel, seed);
        assert_eq!(random_call(&mut walk, seed), expected, "seed {seed}");
        let (outcome, _) = expected;
        successes += u32::from(outcome.is_ok());
    }
    assert!(successes > 200, "only {successes} calls succeeded");
    assert_untouched(&walks);
}
