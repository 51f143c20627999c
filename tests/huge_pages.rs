//! What a linear memory costs, in an executable and in an instance: huge pages go only where it is dense.
//!
//! The tests look at which ranges are *advised* to be huge, since the kernel may have no huge page to spare.

use std::io::Read;
use std::ops::Range;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use tempfile::TempDir;
use wasmelt::{Instance, Linker, Value, ValueType};

const MIB: u64 = 1 << 20;
const PAGE: u64 = 64 << 10;
/// How much a memory may get in huge pages before any of it has proved dense.
const ALLOWANCE: u64 = 24 * MIB;

/// A module that writes a byte in each small page of the first `dense` bytes, and then one in each MiB up to
/// `len`. It also reads each small page of the first `scanned` bytes.
#[derive(Clone, Copy, Debug)]
struct Program {
    growth: Growth,
    dense: u64,
    scanned: u64,
    len: u64,
}

#[derive(Clone, Copy, Debug)]
enum Growth {
    Never,
    AtOnce,
    ByPages,
}

const GROWTHS: [Growth; 3] = [Growth::Never, Growth::AtOnce, Growth::ByPages];

impl Program {
    /// Its `_start` says when the writing is done, and then spins.
    fn source(self) -> String {
        let Program { growth, dense, scanned, len } = self;
        let (initial, step) = match growth {
            Growth::Never => (len / PAGE, 0),
            Growth::AtOnce => (1, len / PAGE - 1),
            Growth::ByPages => (1, 1),
        };
        format!(
            r#"(import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
            (memory (export "memory") {initial})
            (data (i32.const 8) "\00\00\00\00" "\01\00\00\00")
            (func $touch (export "touch") (local $at i32)
              (loop $next
                (if (i32.ge_u (local.get $at) (i32.mul (memory.size) (i32.const {PAGE})))
                  (then (drop (memory.grow (i32.const {step}))) (br $next)))
                (i32.store8 (local.get $at) (i32.const 1))
                (local.set $at
                  (i32.add (local.get $at)
                    (select (i32.const 4096) (i32.const {MIB})
                      (i32.lt_u (local.get $at) (i32.const {dense})))))
                (br_if $next (i32.lt_u (local.get $at) (i32.const {len}))))
              (local.set $at (i32.const 0))
              (loop $next
                (i32.store (i32.const 16) (i32.add (i32.load (i32.const 16)) (i32.load (local.get $at))))
                (local.set $at (i32.add (local.get $at) (i32.const 4096)))
                (br_if $next (i32.lt_u (local.get $at) (i32.const {scanned})))))
            (func (export "idle"))
            (func (export "_start")
              (call $touch)
              (drop (call $write (i32.const 1) (i32.const 8) (i32.const 1) (i32.const 16)))
              (loop (br 0)))"#
        )
    }

    fn as_executable(self) -> Box<dyn Subject> {
        let folder = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        fs::write(folder.path().join("app.wat"), self.source()).unwrap();
        let mut compile = Command::new(env!("CARGO_BIN_EXE_wasmelt"));
        assert!(compile.args(["compile", "app.wat"]).current_dir(&folder).status().unwrap().success());
        let mut child = Command::new(folder.path().join("app")).stdout(Stdio::piped()).spawn().unwrap();
        child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        Box::new(Process(child))
    }

    fn as_instance(self) -> Box<dyn Subject> {
        let mut linker = Linker::new();
        let write = |_: &mut wasmelt::Caller, _: &[Value]| Ok(vec![Value::I32(0)]);
        linker.function("wasi_snapshot_preview1", "fd_write", &[ValueType::I32; 4], &[ValueType::I32], write);
        let mut instance = linker.instantiate(self.source()).unwrap();
        instance.call("touch", &[]).unwrap();
        Box::new(instance)
    }
}

/// A program that has done its writing.
trait Subject {
    /// Lets it run for long enough to be surveyed.
    fn run_on(&mut self);

    fn usage(&self) -> Usage;
}

struct Process(Child);

impl Subject for Process {
    fn run_on(&mut self) {
        let path = format!("/proc/{}/stat", self.0.id());
        let user_time = || fs::read_to_string(&path).unwrap().split(' ').nth(13).unwrap().to_owned();
        let before = user_time();
        while user_time() == before {
            assert_eq!(self.0.try_wait().unwrap(), None);
            thread::sleep(Duration::from_millis(1));
        }
    }

    fn usage(&self) -> Usage {
        Usage::of(&self.0.id().to_string(), 0..1 << 32)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

impl Subject for Instance {
    fn run_on(&mut self) {
        thread::sleep(Duration::from_millis(5));
        self.call("idle", &[]).unwrap();
    }

    fn usage(&self) -> Usage {
        let Range { start, end } = self.memory("memory").unwrap().as_ptr_range();
        Usage::of("self", start as u64..end as u64)
    }
}

/// In bytes.
#[derive(Debug, Default)]
struct Usage {
    resident: u64,
    advised_huge: u64,
}

impl Usage {
    /// That of the mappings of a process which start within `addresses`.
    fn of(process: &str, addresses: Range<u64>) -> Usage {
        let mut usage = Usage::default();
        let mut mapping = 0..0;
        for line in fs::read_to_string(format!("/proc/{process}/smaps")).unwrap().lines() {
            let words: Vec<_> = line.split_whitespace().collect();
            if let Some((start, end)) = words[0].split_once('-') {
                mapping = u64::from_str_radix(start, 16).unwrap()..u64::from_str_radix(end, 16).unwrap();
            } else if !addresses.contains(&mapping.start) {
                continue;
            } else if words[0] == "Rss:" {
                usage.resident += words[1].parse::<u64>().unwrap() << 10;
            } else if words[0] == "VmFlags:" && words.contains(&"hg") {
                usage.advised_huge += mapping.end - mapping.start;
            }
        }
        usage
    }
}

const KINDS: [fn(Program) -> Box<dyn Subject>; 2] = [Program::as_executable, Program::as_instance];

#[test]
fn a_sparse_memory_stays_small() {
    for start in KINDS {
        for growth in GROWTHS {
            let mut subject = start(Program { growth, dense: 0, scanned: 16 * MIB, len: 1024 * MIB });
            for _ in 0..3 {
                subject.run_on();
            }
            let usage = subject.usage();
            // Only modest growth is taken as a sign that the memory is about to be filled.
            let ahead = if matches!(growth, Growth::ByPages) { ALLOWANCE } else { 0 };
            assert!((4 * MIB..5 * MIB + ahead).contains(&usage.resident), "{growth:?}: {usage:?}");
            assert_eq!(usage.advised_huge, ahead, "{growth:?}");
        }
    }
}

#[test]
fn the_dense_part_of_a_memory_gets_huge_pages_and_the_rest_stays_small() {
    let dense = 32 * MIB;
    // A memory need not start at a multiple of 2 MiB, so the ends of the dense part may be left out.
    let enough = dense - 4 * MIB;
    for start in KINDS {
        for growth in GROWTHS {
            let mut subject = start(Program { growth, dense, scanned: 0, len: 192 * MIB });
            // A memory that grows by pages has spent its allowance before any of it is dense.
            let enough = if matches!(growth, Growth::ByPages) { enough + ALLOWANCE } else { enough };
            let deadline = Instant::now() + Duration::from_secs(60);
            while subject.usage().advised_huge < enough {
                assert!(Instant::now() < deadline, "{growth:?}: {:?}", subject.usage());
                subject.run_on();
            }
            let usage = subject.usage();
            assert!(usage.advised_huge <= 2 * dense + ALLOWANCE, "{growth:?}: {usage:?}");
            assert!(usage.resident <= 2 * dense + ALLOWANCE + MIB, "{growth:?}: {usage:?}");
        }
    }
}
