//! A folder to work in, and checks on how a command ended.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

pub const WASMELT: &str = env!("CARGO_BIN_EXE_wasmelt");
pub const HELLO: &str = include_str!("../../examples/hello.wat");

pub struct Scratch {
    folder: TempDir,
    cache_home: TempDir,
}

impl Scratch {
    pub fn new() -> Scratch {
        let new_folder = || TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        Scratch { folder: new_folder(), cache_home: new_folder() }
    }

    /// A folder in which `app` has been compiled from `app.wat`.
    pub fn with_app(source: &str, flags: &[&str]) -> Scratch {
        let scratch = Scratch::new();
        scratch.write("app.wat", source);
        scratch.wasmelt(&[&["compile", "app.wat"], flags].concat()).prints("");
        scratch
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn cache_home(&self) -> &Path {
        self.cache_home.path()
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn make_fifo(&self, name: &str) {
        rustix::fs::mkfifoat(rustix::fs::CWD, self.path(name), 0o600.into()).unwrap();
    }

    /// The names in a folder, sorted.
    pub fn list(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().display().to_string()).collect();
        names.sort();
        names
    }

    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(self.path(program));
        command
            .current_dir(&self.folder)
            .env_remove("WASMELT_DIRS")
            .env_remove("WASMELT_ENV")
            .env_remove("WASMELT_OPT_FLAGS");
        // Not the user's own cache, and not in the folder, whose listing tests check.
        command.env("XDG_CACHE_HOME", self.cache_home());
        command
    }

    pub fn wasmelt(&self, arguments: &[&str]) -> Outcome {
        Outcome::of(self.command(WASMELT).args(arguments))
    }

    pub fn app(&self, arguments: &[&str]) -> Outcome {
        Outcome::of(self.command("app").args(arguments))
    }

    /// Runs a shell script, in which `$0` is wasmelt.
    pub fn shell(&self, script: &str) -> Outcome {
        Outcome::of(self.command("/bin/sh").args(["-c", script, WASMELT]))
    }
}

#[derive(Debug)]
pub struct Outcome {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<std::process::Output> for Outcome {
    fn from(output: std::process::Output) -> Outcome {
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Outcome { status: output.status.code(), stdout, stderr }
    }
}

impl Outcome {
    pub fn of(command: &mut Command) -> Outcome {
        command.output().unwrap().into()
    }

    #[track_caller]
    pub fn prints(&self, expected: &str) {
        assert_eq!((self.status, &*self.stdout, &*self.stderr), (Some(0), expected, ""));
    }

    /// Checks for exit code 1 and a message of one line that holds each of `parts`.
    #[track_caller]
    pub fn fails(&self, parts: &[&str]) {
        assert_eq!((self.status, self.stderr.lines().count()), (Some(1), 1), "{self:?}");
        assert!(parts.iter().all(|part| self.stderr.contains(part)), "expected {parts:?} in {self:?}");
    }

    /// Checks for a trap with `message`, and returns the lines of its backtrace.
    #[track_caller]
    pub fn traps(&self, message: &str) -> Vec<&str> {
        let mut lines = self.stderr.lines();
        let (_name, found) = lines.next().unwrap_or_default().split_once(": wasm trap: ").unwrap_or_default();
        assert_eq!((self.status, found), (Some(134), message), "{self:?}");
        lines.map(str::trim).collect()
    }
}
