//! A running executable that makes whatever WASI calls a test asks of it.
//!
//! For each call, the test sends the start of the module's memory, with a function's number and its
//! arguments in it. The module makes the call and sends the same range back.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::Duration;

use crate::scratch::{Outcome, Scratch};
use crate::wasi::{DIRECTORY, FOLLOW, FUNCTIONS, RIGHT_READ, RIGHT_WRITE};

/// The first granted directory.
pub const ROOT: u64 = 3;

/// The addresses in the module's memory. The function's number is at 0, and its error number replaces it.
const ARGUMENTS: usize = 8;
/// For a record that a call returns.
pub const OUT: u64 = 0x100;
/// For bytes that a call returns.
pub const BUFFER: u64 = 0x1000;
pub const INPUTS: usize = 0x2000;
pub const EXCHANGED: usize = 0x4000;
pub const MEMORY_SIZE: u64 = 0x1_0000;

pub type Result<T = ()> = std::result::Result<T, u16>;

#[derive(Clone, Copy)]
pub enum Argument<'a> {
    Number(u64),
    /// Passed as an address and a length.
    Bytes(&'a [u8]),
    /// Passed as an address.
    Record(&'a [u8]),
}

impl From<u64> for Argument<'_> {
    fn from(number: u64) -> Self {
        Argument::Number(number)
    }
}

impl<'a> From<&'a str> for Argument<'a> {
    fn from(text: &'a str) -> Self {
        Argument::Bytes(text.as_bytes())
    }
}

/// `call!(guest.fd_close(fd))` makes that call.
macro_rules! call {
    ($guest:ident.$function:ident($($argument:expr),*)) => {
        $guest.call(stringify!($function), &[$($crate::guest::Argument::from($argument)),*])
    };
}
pub(crate) use call;

pub struct Guest {
    child: Child,
    requests: File,
    replies: File,
    memory: Vec<u8>,
}

impl Guest {
    /// A folder in which the module has been compiled to `app`. It talks on standard input and output.
    pub fn compile(flags: &[&str]) -> Scratch {
        Scratch::with_app(&source(""), flags)
    }

    /// A guest that has been granted the empty folder `root`.
    pub fn with_root() -> (Guest, Scratch) {
        let scratch = Guest::compile(&["--dir", "root"]);
        fs::create_dir(scratch.path("root")).unwrap();
        (Guest::start(&mut scratch.command("app")), scratch)
    }

    pub fn start(command: &mut Command) -> Guest {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let requests = OwnedFd::from(child.stdin.take().unwrap()).into();
        let replies = OwnedFd::from(child.stdout.take().unwrap()).into();
        Guest { child, requests, replies, memory: vec![0; EXCHANGED] }
    }

    /// As `compile`, but the module talks on two FIFOs, which leaves its streams free for a test.
    pub fn compile_for_streams() -> Scratch {
        let open = |name: char, right, global| {
            format!(
                "(i32.store8 (i32.const 0) (i32.const {name}))
                 (drop (call $path_open (i32.const {ROOT}) (i32.const 0) (i32.const 0) (i32.const 1)
                   (i32.const 0) (i64.const {right}) (i64.const 0) (i32.const 0) (i32.const 4)))
                 (global.set {global} (i32.load (i32.const 4)))",
                name = name as u8
            )
        };
        let prologue = open('i', RIGHT_READ, "$requests") + &open('o', RIGHT_WRITE, "$replies");
        let scratch = Scratch::with_app(&source(&prologue), &["--dir=."]);
        scratch.make_fifo("i");
        scratch.make_fifo("o");
        scratch
    }

    /// Starts the module of `compile_for_streams`.
    pub fn with_streams(scratch: &Scratch, input: impl Into<Stdio>, output: impl Into<Stdio>) -> Guest {
        let child = scratch.command("app").stdin(input).stdout(output).spawn().unwrap();
        let requests = File::create(scratch.path("i")).unwrap();
        let replies = File::open(scratch.path("o")).unwrap();
        Guest { child, requests, replies, memory: vec![0; EXCHANGED] }
    }

    #[track_caller]
    pub fn call(&mut self, function: &str, arguments: &[Argument]) -> Result {
        self.send(function, arguments);
        self.receive()
    }

    /// Makes one more call, and lets the process end.
    pub fn last_call(mut self, function: &str, arguments: &[Argument]) -> Outcome {
        self.send(function, arguments);
        drop(self.requests);
        self.child.wait_with_output().unwrap().into()
    }

    /// Starts a call, without waiting for it to return.
    pub fn send(&mut self, function: &str, arguments: &[Argument]) {
        let number = FUNCTIONS.iter().position(|&(name, _)| name == function).unwrap();
        let mut words = vec![number as u64];
        let mut free = INPUTS as u64;
        for &argument in arguments {
            match argument {
                Argument::Number(number) => words.push(number),
                Argument::Bytes(bytes) => words.extend([free, bytes.len() as u64]),
                Argument::Record(_) => words.push(free),
            }
            if let Argument::Bytes(bytes) | Argument::Record(bytes) = argument {
                self.set(free, bytes);
                free += bytes.len().next_multiple_of(8) as u64;
            }
        }
        let (_, params) = FUNCTIONS[number];
        assert_eq!(words.len() - 1, params.iter().map(|param| param.types().len()).sum::<usize>());
        self.set(0, &words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>());
        self.requests.write_all(&self.memory).unwrap();
    }

    /// Waits for the call that was sent to return.
    #[track_caller]
    pub fn receive(&mut self) -> Result {
        self.replies.read_exact(&mut self.memory).expect("the process has ended");
        match self.number(0, 2) {
            0 => Ok(()),
            errno => Err(errno as u16),
        }
    }

    pub fn has_replied(&self) -> bool {
        rustix::io::ioctl_fionread(&self.replies).unwrap() > 0
    }

    /// Waits until the process blocks: in the call that was sent, or else for want of another.
    pub fn await_blocking(&self) {
        self.await_state('S');
    }

    /// Stops the process once it has blocked, does `action`, and lets the process continue.
    pub fn while_stopped(&self, action: impl FnOnce()) {
        self.await_blocking();
        self.signal(libc::SIGSTOP);
        self.await_state('T');
        action();
        self.signal(libc::SIGCONT);
    }

    fn await_state(&self, wanted: char) {
        loop {
            let status = fs::read_to_string(format!("/proc/{}/stat", self.child.id())).unwrap();
            let (_, state) = status.rsplit_once(") ").unwrap();
            assert!(!state.starts_with('Z'), "the process has ended");
            if state.starts_with(wanted) {
                return;
            }
            thread::sleep(Duration::from_millis(1));
        }
    }

    fn signal(&self, signal: i32) {
        // SAFETY: the call takes no pointer.
        assert_eq!(unsafe { libc::kill(self.child.id() as i32, signal) }, 0);
    }

    pub fn set(&mut self, address: u64, bytes: &[u8]) {
        self.memory[address as usize..][..bytes.len()].copy_from_slice(bytes);
    }

    pub fn bytes(&self, address: u64, len: u64) -> &[u8] {
        &self.memory[address as usize..][..len as usize]
    }

    /// The integer of `size` bytes at `address`.
    pub fn number(&self, address: u64, size: usize) -> u64 {
        let mut bytes = [0; 8];
        bytes[..size].copy_from_slice(self.bytes(address, size as u64));
        u64::from_le_bytes(bytes)
    }

    pub fn text(&self, address: u64, len: u64) -> String {
        String::from_utf8(self.bytes(address, len).into()).unwrap()
    }

    /// The bytes at `BUFFER`, whose count is at `OUT`.
    pub fn returned_text(&self) -> String {
        self.text(BUFFER, self.number(OUT, 4))
    }

    /// Opens a path for reading, or with any flag but `DIRECTORY`, for writing too.
    pub fn open(&mut self, start: u64, path: &str, how: u64) -> Result<u64> {
        let rights = if how & !DIRECTORY == 0 { RIGHT_READ } else { RIGHT_READ | RIGHT_WRITE };
        call!(self.path_open(start, FOLLOW, path, how, rights, 0, 0, OUT)).map(|()| self.number(OUT, 4))
    }

    pub fn flags(&mut self, fd: u64) -> u64 {
        call!(self.fd_fdstat_get(fd, OUT)).unwrap();
        self.number(OUT + 2, 2)
    }

    pub fn read(&mut self, fd: u64) -> Result<String> {
        let list = iovecs(&[(BUFFER, 100)]);
        call!(self.fd_read(fd, Argument::Record(&list), 1, OUT)).map(|()| self.returned_text())
    }

    pub fn write(&mut self, fd: u64, text: &str) -> Result {
        self.set(BUFFER, text.as_bytes());
        let list = iovecs(&[(BUFFER, text.len() as u64)]);
        call!(self.fd_write(fd, Argument::Record(&list), 1, OUT))
    }
}

/// A list of buffers, from the address and length of each.
pub fn iovecs(buffers: &[(u64, u64)]) -> Vec<u8> {
    buffers.iter().flat_map(|&(address, len)| (address | len << 32).to_le_bytes()).collect()
}

/// The module, which runs `prologue` before it takes requests.
fn source(prologue: &str) -> String {
    let mut imports = String::new();
    let mut cases = String::new();
    for (number, (name, params)) in FUNCTIONS.iter().enumerate() {
        let types: Vec<_> = params.iter().flat_map(|param| param.types()).copied().collect();
        let load = |(position, ty)| format!("({ty}.load (i32.const {}))", ARGUMENTS + 8 * position);
        let arguments: String = types.iter().enumerate().map(load).collect();
        let types = types.join(" ");
        imports += &format!(
            r#"(import "wasi_snapshot_preview1" "{name}" (func ${name} (param {types}) (result i32)))"#
        );
        cases += &format!(
            "(if (i32.eq (local.get 0) (i32.const {number})) (then (return (call ${name} {arguments}))))"
        );
    }
    format!(
        r#"(module {imports}
          (memory (export "memory") 1)
          (global $requests (mut i32) (i32.const 0))
          (global $replies (mut i32) (i32.const 1))
          (func $dispatch (param i32) (result i32) {cases} unreachable)

          ;; Moves the whole range through a descriptor. Returns whether that is still open.
          (func $exchange (param $fd i32) (result i32) (local $at i32) (local $list i32) (local $count i32)
            (local.set $list (i32.const {EXCHANGED}))
            (loop $more
              (i32.store (local.get $list) (local.get $at))
              (i32.store offset=4 (local.get $list) (i32.sub (i32.const {EXCHANGED}) (local.get $at)))
              (drop (if (result i32) (i32.eq (local.get $fd) (global.get $replies))
                (then (call $fd_write (local.get $fd) (local.get $list) (i32.const 1) (local.get $list)))
                (else (call $fd_read (local.get $fd) (local.get $list) (i32.const 1) (local.get $list)))))
              (local.set $count (i32.load (local.get $list)))
              (if (i32.eqz (local.get $count)) (then (return (i32.const 0))))
              (local.set $at (i32.add (local.get $at) (local.get $count)))
              (br_if $more (i32.lt_u (local.get $at) (i32.const {EXCHANGED}))))
            (i32.const 1))

          (func (export "_start")
            {prologue}
            (loop $calls
              (if (call $exchange (global.get $requests)) (then
                (i32.store (i32.const 0) (call $dispatch (i32.load (i32.const 0))))
                (br_if $calls (call $exchange (global.get $replies))))))))"#
    )
}
