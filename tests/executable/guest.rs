//! A running executable that makes whatever WASI calls a test asks of it.
//!
//! For each call, the test sends the start of the module's memory, with a function's number and its
//! arguments in it. The module makes the call and sends the same range back.

use std::io::{Read, Write};
use std::process::{Child, Command, Stdio};

use crate::scratch::{Outcome, Scratch};
use crate::wasi::{FOLLOW, FUNCTIONS, RIGHT_READ, RIGHT_WRITE};

/// The first granted directory.
pub const ROOT: u64 = 3;

/// The addresses in the module's memory. The function's number is at 0, and its error number replaces it.
const ARGUMENTS: usize = 8;
/// For a record that a call returns.
pub const OUT: u64 = 0x100;
/// For bytes that a call returns.
pub const BUFFER: u64 = 0x1000;
const INPUTS: usize = 0x2000;
const EXCHANGED: usize = 0x4000;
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
    memory: Vec<u8>,
}

impl Guest {
    /// A folder in which the module has been compiled to `app`.
    pub fn compile(flags: &[&str]) -> Scratch {
        Scratch::with_app(&source(), flags)
    }

    /// A guest that has been granted the empty folder `root`.
    pub fn with_root() -> (Guest, Scratch) {
        let scratch = Guest::compile(&["--dir", "root"]);
        std::fs::create_dir(scratch.path("root")).unwrap();
        (Guest::start(&mut scratch.command("app")), scratch)
    }

    pub fn start(command: &mut Command) -> Guest {
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        Guest { child: child.unwrap(), memory: vec![0; EXCHANGED] }
    }

    pub fn call(&mut self, function: &str, arguments: &[Argument]) -> Result {
        self.send(function, arguments);
        let reply = self.child.stdout.as_mut().unwrap().read_exact(&mut self.memory);
        reply.unwrap_or_else(|_| panic!("the process ended in {function}"));
        match self.number(0, 2) {
            0 => Ok(()),
            errno => Err(errno as u16),
        }
    }

    /// Makes one more call, and lets the process end.
    pub fn last_call(mut self, function: &str, arguments: &[Argument]) -> Outcome {
        self.send(function, arguments);
        let mut output = self.child.wait_with_output().unwrap();
        output.stdout.clear();
        output.into()
    }

    fn send(&mut self, function: &str, arguments: &[Argument]) {
        let number = FUNCTIONS.iter().position(|&(name, _)| name == function).unwrap();
        let (mut words, mut free) = (vec![number as u64], INPUTS);
        for &argument in arguments {
            match argument {
                Argument::Number(number) => words.push(number),
                Argument::Bytes(bytes) | Argument::Record(bytes) => {
                    self.set(free as u64, bytes);
                    words.push(free as u64);
                    words.extend(matches!(argument, Argument::Bytes(_)).then_some(bytes.len() as u64));
                    free += bytes.len().next_multiple_of(8);
                }
            }
        }
        assert_eq!(words.len() - 1, FUNCTIONS[number].1.iter().map(|param| param.types().len()).sum());
        self.set(0, &words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>());
        self.child.stdin.as_mut().unwrap().write_all(&self.memory).unwrap();
    }

    pub fn set(&mut self, address: u64, bytes: &[u8]) {
        self.memory[address as usize..][..bytes.len()].copy_from_slice(bytes);
    }

    /// The integer of `size` bytes at `address`.
    pub fn number(&self, address: u64, size: usize) -> u64 {
        self.memory[address as usize..][..size].iter().rfold(0, |high, &byte| high << 8 | u64::from(byte))
    }

    pub fn text(&self, address: u64, len: u64) -> String {
        String::from_utf8(self.memory[address as usize..][..len as usize].into()).unwrap()
    }

    /// The bytes at `BUFFER`, whose count is at `OUT`.
    pub fn returned_text(&self) -> String {
        self.text(BUFFER, self.number(OUT, 4))
    }

    /// Opens a path for reading, or with any flag but `DIRECTORY`, for writing too.
    pub fn open(&mut self, start: u64, path: &str, how: u64) -> Result<u64> {
        let rights = if how & !crate::wasi::DIRECTORY == 0 { RIGHT_READ } else { RIGHT_READ | RIGHT_WRITE };
        call!(self.path_open(start, FOLLOW, path, how, rights, 0, 0, OUT)).map(|()| self.number(OUT, 4))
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

fn source() -> String {
    let (mut imports, mut cases) = (String::new(), String::new());
    for (number, (name, params)) in FUNCTIONS.iter().enumerate() {
        let types: Vec<_> = params.iter().flat_map(|param| param.types()).copied().collect();
        let load = |(position, ty)| format!("({ty}.load (i32.const {}))", ARGUMENTS + 8 * position);
        let (arguments, types) = (types.iter().enumerate().map(load).collect::<String>(), types.join(" "));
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
          (func $dispatch (param i32) (result i32) {cases} unreachable)

          ;; Moves the whole range through descriptor 0 or 1. Returns whether the stream is still open.
          (func $exchange (param $fd i32) (result i32) (local $at i32) (local $list i32) (local $count i32)
            (local.set $list (i32.const {EXCHANGED}))
            (loop $more
              (i32.store (local.get $list) (local.get $at))
              (i32.store offset=4 (local.get $list) (i32.sub (i32.const {EXCHANGED}) (local.get $at)))
              (drop (if (result i32) (local.get $fd)
                (then (call $fd_write (local.get $fd) (local.get $list) (i32.const 1) (local.get $list)))
                (else (call $fd_read (local.get $fd) (local.get $list) (i32.const 1) (local.get $list)))))
              (local.set $count (i32.load (local.get $list)))
              (if (i32.eqz (local.get $count)) (then (return (i32.const 0))))
              (local.set $at (i32.add (local.get $at) (local.get $count)))
              (br_if $more (i32.lt_u (local.get $at) (i32.const {EXCHANGED}))))
            (i32.const 1))

          (func (export "_start")
            (loop $calls
              (if (call $exchange (i32.const 0)) (then
                (i32.store (i32.const 0) (call $dispatch (i32.load (i32.const 0))))
                (br_if $calls (call $exchange (i32.const 1))))))))"#
    )
}
