//! The entry point.

use core::arch::naked_asm;
use core::cell::Cell;
use core::panic::PanicInfo;
use core::{mem, ptr, slice};

use rustix::io;

use super::super::abi::{Entry, Slot};
use super::super::exceptions::{Exceptions, Unwindable};
use super::super::fault::SIGNALS;
use super::super::manifest::{Call, Manifest};
use super::super::processor;
use super::super::stack::Stack;
use super::super::wasi::{Descriptors, Invocation, Stream, Text};
use super::console::{self, describe, fail, lossy};
use super::process::Process;
use super::{invoke, kernel, load, trap};

/// The most parameters, or results, that a valid function has.
const MAX_VALUES: usize = 1000;

/// The compiler sets this in the file.
#[unsafe(no_mangle)]
static mut MANIFEST: *const Manifest = ptr::dangling();

/// The kernel starts the process here, with `argc`, `argv` and `envp` on the stack.
#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn wasmelt_start() -> ! {
    naked_asm!("mov rdi, rsp", "call {start}", start = sym start)
}

/// Until the processor is known to be fit, nothing may call `memcpy` or `memset`, which use AVX2.
unsafe extern "C" fn start(words: *mut usize) -> ! {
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
        let envp = words.add(1 + argv.len() + 1);
        rustix::param::init(envp.cast());
        let envp = slice::from_raw_parts(envp.cast(), (0..).take_while(|&at| *envp.add(at) != 0).count());
        let manifest = &*(&raw const MANIFEST).read_volatile();
        run(manifest, Invocation { argv, envp, grants: &manifest.grants })
    }
}

#[used]
#[unsafe(no_mangle)]
static mut EXCEPTIONS: Exceptions = Exceptions::zeroed();

/// # Safety
/// `manifest` is this executable's, and this is the only call.
#[inline(never)]
unsafe fn run(manifest: &'static Manifest, invocation: Invocation) -> ! {
    static mut DESCRIPTORS: Descriptors = Descriptors::new();
    let descriptors = &raw mut DESCRIPTORS;

    // As a static it costs only the pages that are used.
    static mut VALUES: [Slot; MAX_VALUES] = [0; _];
    // SAFETY: this is the only use.
    let values = unsafe { slice::from_raw_parts_mut((&raw mut VALUES).cast(), MAX_VALUES) };
    if cfg!(feature = "values") {
        invoke::read_arguments(&invocation, &manifest.params, values);
    }

    // SAFETY: nothing else has the descriptors yet.
    open_descriptors(unsafe { &mut *descriptors }, &invocation);
    for plan in manifest.memories.iter() {
        // SAFETY: each is loaded once.
        if let Err(error) = unsafe { load::memory(plan) } {
            fail(&invocation, format_args!("cannot reserve 8 GiB of address space: {}", describe(error)));
        }
    }
    let stack = Stack::new(manifest.stack_size as usize)
        .unwrap_or_else(|error| fail(&invocation, format_args!("cannot map the stack: {}", describe(error))));

    let process = Process { manifest, invocation, stack, descriptors, refusal: Cell::new(None) };
    // SAFETY: this function does not return.
    unsafe { process.install() };
    kernel::catch(&SIGNALS, trap::on_signal);
    let images =
        [Unwindable { map: manifest.code_map(), handlers: &manifest.handlers, roots: &manifest.roots }];
    let exceptions = &raw mut EXCEPTIONS;
    // SAFETY: no generated code is running yet, and this function does not return.
    unsafe { (*exceptions).prepare(&images, process.stack.frames()) };

    for &Call { entry, code } in manifest.initializers.iter().chain([&manifest.main]) {
        // SAFETY: the compiler made the entry for this code, and only `main` uses the values. The signal
        // handler intercepts no fault, so a call that returns has succeeded.
        let _ = unsafe {
            let entry = mem::transmute::<*const u8, Entry>(entry as *const u8);
            process.stack.call(entry, values.as_mut_ptr(), code as *const u8)
        };
    }
    if cfg!(feature = "values") {
        invoke::print_results(&invocation, &manifest.results, values);
    }
    kernel::exit(0)
}

fn open_descriptors(descriptors: &mut Descriptors, invocation: &Invocation) {
    descriptors.grant_streams();
    for (host, guest) in invocation.directories() {
        if let Err(error) = load::directory(descriptors, host, guest) {
            fail(invocation, format_args!("cannot open `{}`: {}", lossy(host), describe(error)));
        }
    }
}

/// Only a bug in the stub leads here. Leaving the details out keeps their text out of every executable.
#[panic_handler]
fn panic(_: &PanicInfo) -> ! {
    console::report(format_args!("internal error in the wasmelt runtime"));
    kernel::exit(101)
}
