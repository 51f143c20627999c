//! A heavy use of plug-ins, and what it leaves behind. The benchmark of embedding has it too, at a larger size.

use std::sync::Barrier;
use std::time::Duration;
use std::{fs, thread};

use wasmelt::{Capture, Host, Interrupt, Module, Plugin, Trap, Wasi};

pub const THREADS: usize = 8;

/// Each export takes something that an instance must give back, or ends in a way of its own.
pub const MODULE: &str = r#"
    (import "wasi_snapshot_preview1" "poll_oneoff" (func $poll (param i32 i32 i32 i32) (result i32)))
    (import "wasi_snapshot_preview1" "path_open" (func $open (param i32 i32 i32 i32 i32 i64 i64 i32 i32) (result i32)))
    (import "host" "begin" (func $begin))
    (type $bytes (array (mut i8)))
    (memory (export "memory") 2)
    (memory $other 1)
    (table $table 1 funcref)
    (global $kept (mut anyref) (ref.null any))
    (data (i32.const 200) ".")
    (func (export "grow")
      (drop (memory.grow (i32.const 1)))
      (drop (table.grow $table (ref.null func) (i32.const 10)))
      (global.set $kept (array.new_default $bytes (i32.const 1000)))
      (i32.store $other (i32.const 0) (i32.const 1)))
    (func (export "open")
      (if (call $open (i32.const 3) (i32.const 0) (i32.const 200) (i32.const 1) (i32.const 0)
                      (i64.const 0) (i64.const 0) (i32.const 0) (i32.const 204))
        (then unreachable)))
    (func (export "fault") (drop (i32.load (i32.const -4))))
    (func $deep (export "deep") (call $deep) (call $deep))
    (func (export "spin") (call $begin) (loop (br 0)))
    (func (export "sleep")
      (call $begin)
      (i32.store (i32.const 16) (i32.const 1))
      (i64.store (i32.const 24) (i64.const 1_000_000_000_000))
      (drop (call $poll (i32.const 0) (i32.const 64) (i32.const 1) (i32.const 128))))"#;

/// What this process holds.
#[derive(Clone, Copy, Debug)]
pub struct Holdings {
    pub mappings: usize,
    pub descriptors: usize,
    pub timers: usize,
    pub resident_kib: usize,
}

impl Holdings {
    pub fn now() -> Holdings {
        let read = |name| fs::read_to_string(format!("/proc/self/{name}")).unwrap_or_default();
        Holdings {
            mappings: read("maps").lines().count(),
            descriptors: fs::read_dir("/proc/self/fd").unwrap().count(),
            timers: read("timers").matches("ID:").count(),
            resident_kib: read("statm").split(' ').nth(1).unwrap().parse::<usize>().unwrap() * 4,
        }
    }

    /// The C library keeps the stacks and the heaps of some threads, whose number varies.
    pub fn is_about(self, before: Holdings) -> bool {
        (self.descriptors, self.timers) == (before.descriptors, before.timers)
            && self.mappings <= before.mappings + 4 * THREADS
            && self.resident_kib <= before.resident_kib + 4096
    }
}

pub fn host() -> Host<()> {
    let mut host = Host::new();
    host.function("host", "begin", |_, ()| Ok(())).stack_size(128 << 10);
    host
}

/// Has `count` plug-ins alive at once, and ends each at random.
pub fn crowd(module: &Module, count: usize) {
    let barrier = Barrier::new(THREADS);
    let work = |seed: usize| {
        let mut random = fastrand::Rng::with_seed(seed as u64);
        let mut plugins = vec![];
        for number in 0..count / THREADS {
            let mut host = host();
            // A process may have few descriptors.
            let has_files = number % 8 == 0;
            if has_files {
                host.wasi(Wasi::new().directory(".", ".").stdout(&Capture::new(100)));
            }
            let mut plugin = host.instantiate(module, ()).unwrap();
            plugin.call(if has_files { "open" } else { "grow" }, &[]).unwrap();
            plugins.push(plugin);
        }
        barrier.wait();
        for plugin in &mut plugins {
            let delay = Duration::from_micros(random.u64(..200));
            let (found, expected) = match random.u8(..4) {
                0 => (plugin.call("fault", &[]).unwrap_err(), Trap::MemoryOutOfBounds),
                1 => (plugin.call("deep", &[]).unwrap_err(), Trap::StackExhausted),
                2 => (interrupted(plugin, "spin", delay), Trap::Interrupted),
                _ => (interrupted(plugin, "sleep", delay), Trap::Interrupted),
            };
            assert_eq!(found.trap(), Some(expected));
        }
        barrier.wait();
    };
    thread::scope(|scope| {
        for seed in 0..THREADS {
            scope.spawn(move || work(seed));
        }
    });
}

fn interrupted(plugin: &mut Plugin<()>, export: &str, delay: Duration) -> wasmelt::Error {
    let handle: Interrupt = plugin.interrupt_handle();
    thread::scope(|scope| {
        scope.spawn(|| {
            thread::sleep(delay);
            handle.interrupt();
        });
        plugin.call(export, &[]).unwrap_err()
    })
}

/// Makes and drops `count` plug-ins, one at a time.
pub fn procession(module: &Module, count: usize) {
    let host = host();
    for number in 0..count {
        let mut plugin = host.instantiate(module, ()).unwrap();
        if number % 16 == 0 {
            plugin.call("grow", &[]).unwrap();
        }
    }
}
