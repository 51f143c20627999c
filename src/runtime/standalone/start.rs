//! From the kernel's hand-over to the module's main function, and on to the exit.

use core::cell::{Cell, RefCell};
use core::panic::PanicInfo;
use core::{iter, mem, ptr, slice};

use rustix::io;

use super::console::{self, describe, fail};
use super::process::Process;
use super::{invoke, kernel, preopens, setup, survey, trap};
use crate::runtime::abi::{Entry, Slot};
use crate::runtime::arch::x64::processor;
use crate::runtime::exceptions::{Exceptions, Unwindable};
use crate::runtime::fault::TRAP_SIGNALS;
use crate::runtime::huge_pages;
use crate::runtime::manifest::{EntryPoint, Manifest};
use crate::runtime::stack::Stack;
use crate::runtime::wasi::{Descriptors, Invocation, Stream, Text};

/// The most parameters, or results, that a valid function has.
const MAX_VALUES: usize = 1000;

/// The exit code of a Rust program that panics.
const PANIC_STATUS: u32 = 101;

/// The compiler sets this in the file.
#[unsafe(no_mangle)]
static mut MANIFEST: *const Manifest = ptr::dangling();

#[used]
#[unsafe(no_mangle)]
static mut EXCEPTIONS: Exceptions = Exceptions::new();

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
    static mut DESCRIPTORS: Descriptors = Descriptors::new();
    static mut VALUES: [Slot; MAX_VALUES] = [0; _];
    let (descriptors, values) = (&raw mut DESCRIPTORS, &raw mut VALUES);
    // SAFETY: only this function names them, and it runs once.
    let (descriptors, values) = unsafe { (&mut *descriptors, &mut *values) };

    if cfg!(feature = "values") {
        invoke::read_arguments(&invocation, &manifest.params, values);
    }
    if let Err(error) = setup::occupy_closed_streams() {
        fail(&invocation, format_args!("cannot stand in for a closed stream: {}", describe(error)));
    }
    descriptors.grant_streams();
    let files = match preopens::open(descriptors, &mut invocation) {
        Ok(files) => files,
        Err(error) => fail(&invocation, format_args!("cannot set up the directories: {}", describe(error))),
    };
    for plan in manifest.memories.iter() {
        // SAFETY: each is loaded once.
        if let Err(error) = unsafe { setup::load_memory(plan) } {
            fail(&invocation, format_args!("{error}"));
        }
    }
    let stack = match Stack::new(manifest.stack_size as usize) {
        Ok(stack) => stack,
        Err(error) => fail(&invocation, format_args!("cannot map the stack: {}", describe(error))),
    };

    let process = Process {
        manifest,
        invocation,
        files,
        stack,
        descriptors: RefCell::new(descriptors),
        refusal: Cell::new(None),
        survey_timer: kernel::Timer::new(survey::SIGNAL),
        survey_period: Cell::new(huge_pages::SHORTEST_PERIOD),
    };
    // SAFETY: this function does not return, and nothing in the stub starts a thread.
    unsafe { process.install() };
    kernel::use_signal_stack();
    kernel::handle(&TRAP_SIGNALS, trap::on_signal);
    survey::start(&process);

    let images =
        [Unwindable { map: manifest.code_map(), handlers: &manifest.handlers, roots: &manifest.roots }];
    let exceptions = &raw mut EXCEPTIONS;
    // SAFETY: only generated code shares the static, and none is running yet.
    unsafe { (*exceptions).prepare(&images, process.stack.usable()) };

    for &EntryPoint { entry, code } in manifest.initializers.iter().chain(iter::once(&manifest.main)) {
        // SAFETY: the compiler made the entry for this code, only `main` uses the values, and `images`
        // outlives the call.
        unsafe {
            let entry = mem::transmute::<*const u8, Entry>(entry as *const u8);
            process.stack.call(entry, values.as_mut_ptr(), code as *const u8);
        }
    }
    if cfg!(feature = "values") {
        invoke::print_results(&process.invocation, &manifest.results, values);
    }
    kernel::exit(0)
}

/// Only a bug in the stub leads here. Leaving the details out keeps their text out of every executable.
#[panic_handler]
fn panic(_: &PanicInfo) -> ! {
    console::report(format_args!("internal error in the wasmelt runtime"));
    kernel::exit(PANIC_STATUS)
}
