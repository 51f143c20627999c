//! From the kernel's hand-over to the module's main function, and on to the exit.

use core::panic::PanicInfo;
use core::{iter, ptr, slice};

use rustix::io;

use super::console::{self, describe, fail};
use super::process::Process;
use super::storage::Storage;
use super::thread::Thread;
use super::{ending, invoke, kernel, preopens, setup, survey, trap};
use crate::runtime::abi::Slot;
use crate::runtime::arch::x64::{self, processor};
use crate::runtime::fault::TRAP_SIGNALS;
use crate::runtime::lock::HAS_THREADS;
use crate::runtime::manifest::Manifest;
use crate::runtime::wasi::{DescriptorTable, Descriptors, Invocation, Stream, Text};

/// The most parameters, or results, that a valid function has.
const MAX_VALUES: usize = 1000;

/// The exit code of a Rust program that panics.
const PANIC_STATUS: u32 = 101;

/// The compiler sets this in the file.
#[unsafe(no_mangle)]
static mut MANIFEST: *const Manifest = ptr::dangling();

/// Until the processor is known to be fit, nothing may call `memcpy` or `memset`, which use AVX2.
///
/// # Safety
/// `words` must be the stack pointer with which the kernel started the process, and this the only call.
#[unsafe(no_mangle)]
unsafe extern "C" fn wasmelt_main(words: *mut usize) -> ! {
    if !processor::is_supported() {
        let message =
            b"this program needs a processor with x86-64-v3 (AVX2 and BMI2), and this one is older\n";
        let _ = io::write(Stream::Error.fd(), message);
        kernel::exit(1);
    }
    // SAFETY: the kernel has put a count here, and then two lists that each end in a null. The compiler
    // has set `MANIFEST`, which is read as volatile because Rust does not know that.
    unsafe {
        let argv = slice::from_raw_parts(words.add(1).cast::<Text>(), *words);
        let environment = words.add(1 + argv.len() + 1);
        rustix::param::init(environment.cast());
        let mut variables = 0;
        while *environment.add(variables) != 0 {
            variables += 1;
        }
        let envp = slice::from_raw_parts(environment.cast(), variables);
        let manifest = &*(&raw const MANIFEST).read_volatile();
        run(manifest, Invocation { argv, envp, manifest, pwd: None })
    }
}

/// # Safety
/// `manifest` must be this executable's, and this the only call.
#[inline(never)]
unsafe fn run(manifest: &'static Manifest, mut invocation: Invocation) -> ! {
    // As statics, they cost only the pages that are used.
    static DESCRIPTORS: DescriptorTable = DescriptorTable::new();
    static mut VALUES: [Slot; MAX_VALUES] = [0; _];
    let values = &raw mut VALUES;
    // SAFETY: only this function names it, and it runs once.
    let values = unsafe { &mut *values };

    if cfg!(feature = "values") {
        invoke::read_arguments(&invocation, &manifest.params, values);
    }
    if let Err(error) = setup::occupy_closed_streams() {
        fail(&invocation, format_args!("cannot stand in for a closed stream: {}", describe(error)));
    }
    // SAFETY: no WASI call is under way, and this view is gone before the first.
    let files = match preopens::open(&mut unsafe { Descriptors::new(&DESCRIPTORS) }, &mut invocation) {
        Ok(files) => files,
        Err(error) => fail(&invocation, format_args!("cannot set up the directories: {}", describe(error))),
    };
    for plan in manifest.memories.iter() {
        // SAFETY: each is loaded once.
        if let Err(error) = unsafe { setup::load_memory(plan) } {
            fail(&invocation, format_args!("{error}"));
        }
    }
    let storage = match Storage::new(manifest) {
        Ok(storage) => storage,
        Err(error) => fail(&invocation, format_args!("cannot map the stack: {}", describe(error))),
    };

    let process = Process { manifest, invocation, files, descriptors: &DESCRIPTORS };
    let thread = Thread::new(manifest, storage, survey::timer());
    // SAFETY: this function does not return, so both stay in place, and so does the thread's data.
    unsafe {
        process.install();
        thread.install();
        if HAS_THREADS {
            x64::thread::set_data(thread.storage.header.cast());
            ending::allow_halting();
        }
    }
    #[cfg(feature = "training")]
    let mut member = super::training::Member::new(&thread.storage);
    #[cfg(feature = "training")]
    // SAFETY: this function does not return, and no signal has a handler yet.
    unsafe {
        super::training::Member::join(&raw mut member)
    };
    kernel::handle(&TRAP_SIGNALS, trap::on_signal);
    survey::handle_signal();
    survey::schedule(&thread);

    for call in manifest.initializers.iter().chain(iter::once(&manifest.main)) {
        let (entry, code) = call.parts();
        // SAFETY: the compiler made the entry for this code, and only `main` uses the values.
        unsafe { thread.storage.stack.call(entry, values.as_mut_ptr(), code) };
    }
    ending::claim();
    if cfg!(feature = "values") {
        invoke::print_results(&process.invocation, &manifest.results, values);
    }
    ending::exit(0)
}

/// Only a bug in the stub leads here. Leaving the details out keeps their text out of every executable.
#[panic_handler]
fn panic(_: &PanicInfo) -> ! {
    console::report(format_args!("internal error in the wasmelt runtime"));
    kernel::exit(PANIC_STATUS)
}
