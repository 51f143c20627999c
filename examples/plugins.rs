//! A host for plug-ins that it does not trust: `cargo run --example plugins`.
//!
//! Each plug-in filters a text, on a thread of its own, with a limit on its memory and on its time.

use std::error::Error;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use wasmelt::{Capture, Host, Interrupt, Module, Wasi};

const TIME_LIMIT: Duration = Duration::from_millis(100);

const PLUGINS: [(&str, &str); 4] = [
    ("upper", include_str!("upper.wat")),
    (
        "greedy",
        r#"(import "host" "log" (func $log (param i32 i32)))
        (memory (export "memory") 1)
        (data (i32.const 0) "out of memory")
        (func (export "_start")
          (loop (br_if 0 (i32.ne (memory.grow (i32.const 1)) (i32.const -1))))
          (call $log (i32.const 0) (i32.const 13)))"#,
    ),
    ("wild", r#"(memory 1) (func $wild (export "_start") (i32.store (i32.const -4) (i32.const 0)))"#),
    ("endless", r#"(func $endless (export "_start") (loop (br 0)))"#),
];

/// Each plug-in's state is the list of what it has logged.
type Log = Vec<String>;

fn filter(host: &Host<Log>, module: &Module, text: &str) -> Result<(String, Log), wasmelt::Error> {
    let (output, interrupt) = (Capture::new(1 << 20), Interrupt::new());
    let mut host = host.clone();
    host.wasi(Wasi::new().stdin(text).stdout(&output)).interrupted_by(&interrupt);

    // The watchdog goes away when this function drops its end of the channel.
    let (_running, ended) = mpsc::channel::<()>();
    thread::spawn(move || {
        if ended.recv_timeout(TIME_LIMIT) == Err(RecvTimeoutError::Timeout) {
            interrupt.interrupt();
        }
    });

    let mut plugin = host.instantiate(module, Log::new())?;
    plugin.call_typed(&module.function::<(), ()>("_start")?, ())?;
    Ok((String::from_utf8_lossy(&output.take()).into(), plugin.into_state()))
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut host = Host::<Log>::new();
    host.max_memory(16 << 20).function("host", "log", |plugin, (start, len): (u32, u32)| {
        let (memory, log) = plugin.memory_and_state("memory").ok_or("the plug-in exports no memory")?;
        let text =
            memory.get(start as usize..start as usize + len as usize).ok_or("that is out of bounds")?;
        log.push(String::from_utf8_lossy(text).into());
        Ok(())
    });

    let mut running = vec![];
    for (name, source) in PLUGINS {
        let (host, module) = (host.clone(), Module::new(source)?);
        running.push((name, thread::spawn(move || filter(&host, &module, "some text"))));
    }
    for (name, thread) in running {
        match thread.join().expect("no host function panics") {
            Ok((output, log)) => println!("{name} wrote {output:?} and logged {log:?}"),
            Err(error) => println!("{name} failed: {error}"),
        }
    }
    Ok(())
}
