//! The cache of `wasmelt run`.

use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::PathBuf;
use std::process::Stdio;
use std::time::{Duration, SystemTime};

use crate::scratch::{HELLO, Outcome, Scratch, WASMELT};

const GREETING: &str = "Hello, world!\n";

fn with_hello() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("app.wat", HELLO);
    scratch
}

/// Runs `app.wat`, which must print `expected`, and returns whether it was compiled.
#[track_caller]
fn compiles(scratch: &Scratch, flags: &[&str], expected: &str) -> bool {
    let outcome = scratch.wasmelt(&[&["run", "-v"], flags, &["app.wat"]].concat());
    assert_eq!((outcome.status, &*outcome.stdout), (Some(0), expected), "{outcome:?}");
    outcome.stderr.contains("decode")
}

fn folder(scratch: &Scratch) -> PathBuf {
    scratch.cache_home().join("wasmelt")
}

fn entries(scratch: &Scratch) -> Vec<PathBuf> {
    fs::read_dir(folder(scratch)).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn a_module_is_compiled_again_only_if_a_flag_or_the_contents_of_an_input_change() {
    let scratch = with_hello();
    scratch.write("data/file", "one");
    let ways: [&[&str]; 7] =
        [&[], &["-O0"], &["--env=A=1"], &["--env=A=2"], &["--no-sandbox"], &["--net"], &["--embed=data"]];
    for expected in [true, false] {
        for flags in ways {
            assert_eq!(compiles(&scratch, flags, GREETING), expected, "{flags:?}");
        }
    }
    // Neither the size nor the time tells.
    for (name, contents) in [("data/file", "two".into()), ("app.wat", HELLO.replace("world", "there"))] {
        let time = fs::metadata(scratch.path(name)).unwrap().modified().unwrap();
        scratch.write(name, &contents);
        File::open(scratch.path(name)).unwrap().set_modified(time).unwrap();
        let greeting = if name == "app.wat" { "Hello, there!\n" } else { GREETING };
        assert!(compiles(&scratch, &["--embed=data"], greeting), "{name}");
    }
    let piped = scratch.shell(r#"cat app.wat | "$0" run -v --embed=data -"#);
    assert!(piped.stdout == "Hello, there!\n" && !piped.stderr.contains("decode"), "{piped:?}");
}

#[test]
fn every_byte_of_a_large_module_counts() {
    let scratch = Scratch::new();
    let mut source = format!("{HELLO};;{}", " ".repeat(300_000)).into_bytes();
    for position in [source.len() / 2, source.len() - 1] {
        source[position] = b'x';
        scratch.write("app.wat", &source);
        assert!(compiles(&scratch, &[], GREETING) && !compiles(&scratch, &[], GREETING));
    }
}

#[test]
fn another_build_has_entries_of_its_own() {
    let scratch = with_hello();
    scratch.shell(r#"cp "$0" other && "$0" run app.wat && ./other run app.wat"#).prints(&GREETING.repeat(2));
    assert_eq!(entries(&scratch).len(), 2);
}

#[test]
fn no_cache_neither_reads_nor_writes_it() {
    let scratch = with_hello();
    assert!(compiles(&scratch, &["--no-cache"], GREETING) && !folder(&scratch).exists());
    assert!(compiles(&scratch, &[], GREETING) && compiles(&scratch, &["--no-cache"], GREETING));
}

#[test]
fn it_is_private() {
    let scratch = with_hello();
    scratch.shell(r#"umask 0; mkdir "$XDG_CACHE_HOME/wasmelt"; "$0" run app.wat"#).prints(GREETING);
    let entry = entries(&scratch).remove(0);
    for path in [&folder(&scratch), &entry] {
        assert_eq!(fs::metadata(path).unwrap().mode() & 0o777, 0o700);
    }
    fs::set_permissions(&entry, fs::Permissions::from_mode(0o777)).unwrap();
    assert!(compiles(&scratch, &[], GREETING));

    // One that cannot be executed where it is, as on a `noexec` mount, still serves.
    fs::set_permissions(&entry, fs::Permissions::from_mode(0o600)).unwrap();
    assert!(!compiles(&scratch, &[], GREETING));
}

#[test]
fn a_damaged_entry_is_replaced() {
    let scratch = with_hello();
    compiles(&scratch, &[], GREETING);
    let entry = entries(&scratch).remove(0);
    let whole = fs::read(&entry).unwrap();
    let mut flipped = whole.clone();
    flipped[whole.len() / 2] ^= 1;
    compiles(&scratch, &["--env=A=1"], GREETING);
    let another = fs::read(entries(&scratch).iter().find(|&path| *path != entry).unwrap()).unwrap();
    for damaged in [&[], &whole[..whole.len() - 1], &flipped, &another] {
        fs::write(&entry, damaged).unwrap();
        assert!(compiles(&scratch, &[], GREETING) && !compiles(&scratch, &[], GREETING));
    }
}

#[test]
fn the_entries_that_were_used_least_recently_make_room() {
    let scratch = with_hello();
    compiles(&scratch, &[], GREETING);
    let used = entries(&scratch).remove(0);
    let age =
        |file: File, hours: u64| file.set_modified(SystemTime::now() - Duration::from_hours(hours)).unwrap();
    age(File::open(&used).unwrap(), 9);
    let [recent, old, killed, foreign] = ["a".repeat(64), "b".repeat(64), "new-x".into(), "notes".into()]
        .map(|name| folder(&scratch).join(name));
    for (path, hours) in [(&recent, 1), (&old, 2), (&killed, 3), (&foreign, 4)] {
        let file = File::create(path).unwrap();
        file.set_len(600 << 20).unwrap();
        age(file, hours);
    }
    assert!(!compiles(&scratch, &[], GREETING) && compiles(&scratch, &["-O0"], GREETING));
    assert!(
        fs::metadata(&used).unwrap().modified().unwrap() > fs::metadata(&recent).unwrap().modified().unwrap()
    );
    assert_eq!(
        [used, recent, old, killed, foreign].map(|path| path.exists()),
        [true, true, false, false, true]
    );
}

#[test]
fn runs_may_race_to_fill_it() {
    let scratch = with_hello();
    let start = || scratch.command(WASMELT).args(["run", "app.wat"]).stdout(Stdio::piped()).spawn().unwrap();
    for child in [(); 8].map(|()| start()) {
        Outcome::from(child.wait_with_output().unwrap()).prints(GREETING);
    }
    assert_eq!(entries(&scratch).len(), 1);
}

#[test]
fn run_works_with_no_usable_folder() {
    let scratch = with_hello();
    for home in [scratch.path("app.wat"), "/proc/missing".into()] {
        Outcome::of(scratch.command(WASMELT).args(["run", "app.wat"]).env("XDG_CACHE_HOME", home))
            .prints(GREETING);
    }
    scratch
        .shell(r#"mkdir other; ln -s "$PWD/other" "$XDG_CACHE_HOME/wasmelt"; "$0" run app.wat"#)
        .prints(GREETING);
    assert!(scratch.list("other").is_empty());
}
