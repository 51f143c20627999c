//! A probe, and the files to try it on.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::openat2::Openat2;

/// Scripts that build `probe.wasm`, from the sources in `$SOURCES`.
pub const C: &str =
    "clang-19 -Wall -Werror -O1 --target=wasm32-wasi --sysroot=/usr $SOURCES/probe.c -o probe.wasm";
/// wasi-libc hands over paths in another form once `chdir` is linked in.
pub const C_WITH_CHDIR: &str =
    "clang-19 -DWITH_CHDIR -O1 --target=wasm32-wasi --sysroot=/usr $SOURCES/probe.c -o probe.wasm";
/// Debian's compiler, for which the library comes as a package. The linker is newer, and warns about its archives.
pub const RUST: &str = "
    target=$(/usr/bin/rustc --print target-list | grep -x -e wasm32-wasi -e wasm32-wasip1 | tail -1)
    /usr/bin/rustc --edition=2021 --target=$target -O -C lto $SOURCES/probe.rs -o probe.wasm \
        -C linker=wasm-ld-19 -C link-arg=--no-fatal-warnings";
pub const GO: &str =
    "GOOS=wasip1 GOARCH=wasm go build -ldflags='-s -w -buildid=' -o probe.wasm $SOURCES/probe.go";
pub const ZIG: &str = "zig build-exe -target wasm32-wasi -O ReleaseSmall $SOURCES/probe.zig";

/// The files that each run starts with, in `work`. Each holds its own path.
const FILES: &str = r#"
    rm -rf work outside
    mkdir -p work/sub work/share outside assets/deep
    for file in work/file work/.hidden work/sub/file work/share/own outside/file assets/a assets/deep/b; do
        printf $file >$file
    done
    ln -s "$PWD/outside/file" work/absolute-link"#;

/// A folder with a probe in it. In every script and expectation, `$SITE` is its absolute path.
pub struct Site(TempDir);

impl Site {
    pub fn new(build: &str) -> Site {
        let site = Site(TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap());
        site.shell(build);
        site.shell(FILES);
        site
    }

    /// Compiles the probe to `app`. The optimizer is not under test here.
    pub fn compile(&self, flags: &str) {
        self.shell(&format!("$WASMELT compile probe.wasm -o app -O0 --verify=false {flags}"));
    }

    pub fn path(&self) -> PathBuf {
        self.0.path().canonicalize().unwrap()
    }

    /// Runs `script`, which must succeed, and returns its output.
    #[track_caller]
    pub fn shell(&self, script: &str) -> String {
        let output = self.command(&format!("set -e; {script}")).output().unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// Runs `script` in `work`, where `app` starts the probe with no variables but those that come before it,
    /// as in `run A=b app x`. Each line of `dialogue` is a line of input, `=>` and the answer. Returns what was
    /// written to standard error.
    #[track_caller]
    pub fn expect(&self, script: &str, dialogue: &str) -> String {
        let site = self.path().display().to_string();
        let (mut input, mut expected) = (String::new(), vec![]);
        for line in dialogue.replace("$SITE", &site).trim().lines() {
            let (request, answer) = line.trim().split_once(" => ").unwrap();
            input += &format!("{request}\n");
            expected.push(format!("{request} => {answer}"));
        }
        fs::write(self.path().join("input"), &input).unwrap();

        let mut errors = String::new();
        for openat2 in [Openat2::Available, Openat2::MISSING] {
            self.shell(FILES);
            let script =
                format!(r#"run() {{ env -i PATH="$SITE" "$@" <"$SITE/input"; }}; cd work; {script}"#);
            let output = openat2.apply(&mut self.command(&script)).output().unwrap();
            errors = String::from_utf8(output.stderr).unwrap();
            let answers = String::from_utf8(output.stdout).unwrap();
            let found: Vec<_> = input
                .lines()
                .zip(answers.lines())
                .map(|(request, answer)| format!("{request} => {answer}"))
                .collect();
            assert_eq!(found, expected, "`{script}`, with openat2 {openat2:?}: {errors}");
        }
        errors
    }

    /// What the probe writes to a terminal as its standard error, when `command` starts it with this `input`.
    pub fn on_a_terminal(&self, input: &str, command: &str) -> String {
        self.shell(&format!(
            r#"cd work; echo "{input}" >../input
            script -qc "{command} <../input >/dev/null" /dev/null </dev/null"#
        ))
    }

    fn command(&self, script: &str) -> Command {
        let mut command = Command::new("bash");
        command.args(["-c", script]).current_dir(self.path()).env("SITE", self.path());
        command
            .env("WASMELT", env!("CARGO_BIN_EXE_wasmelt"))
            .env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"));
        command.env("SOURCES", Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/native"));
        command
    }
}
