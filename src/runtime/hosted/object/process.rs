//! What an object does once for the process that it finds itself in.

use core::mem::MaybeUninit;
use core::panic::PanicInfo;
use core::sync::atomic::{AtomicBool, Ordering};

use super::plan;
use crate::runtime::hosted::install;

static IS_READY: AtomicBool = AtomicBool::new(false);

/// Returns whether instances can run here.
pub fn prepare() -> bool {
    static mut ONCE: libc::pthread_once_t = libc::PTHREAD_ONCE_INIT;
    // SAFETY: only the C library touches `ONCE`.
    unsafe { libc::pthread_once(&raw mut ONCE, prepare_once) };
    IS_READY.load(Ordering::Relaxed)
}

extern "C" fn prepare_once() {
    find_clocks();
    stay_loaded();
    // SAFETY: this runs once, and the object has no other image.
    let is_ready = unsafe { install(|pc| plan().blueprint.code_map().contains(pc)) };
    IS_READY.store(is_ready, Ordering::Relaxed);
}

/// Tells rustix where the kernel's code for reading clocks is. It wants to find that as at the start of a process:
/// in an auxiliary vector, after the null that ends the variables.
fn find_clocks() {
    // SAFETY: `getauxval` only reads, and the words have that form.
    unsafe {
        let mut words = [0, libc::AT_SYSINFO_EHDR, libc::getauxval(libc::AT_SYSINFO_EHDR), libc::AT_NULL, 0];
        rustix::param::init(words.as_mut_ptr().cast());
    }
}

/// Keeps `dlclose` from unloading the shared library that holds this object. A signal handler cannot be taken back,
/// since a later one may pass signals on to it.
fn stay_loaded() {
    unsafe extern "C" {
        /// The compiler defines it: `dladdr`, `dlopen` and `dlerror`, each null in a program that lacks it.
        static LOADER: Loader;
    }
    #[repr(C)]
    struct Loader {
        find: Option<unsafe extern "C" fn(*const AtomicBool, *mut libc::Dl_info) -> libc::c_int>,
        open: Option<unsafe extern "C" fn(*const libc::c_char, libc::c_int) -> *mut libc::c_void>,
        take_error: Option<unsafe extern "C" fn() -> *mut libc::c_char>,
    }
    let mut info = MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: the functions have these types. A search that succeeds fills in `info`, and nothing new is loaded.
    unsafe {
        let Loader { find: Some(find), open: Some(open), take_error: Some(take_error) } = LOADER else {
            return;
        };
        let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE;
        if find(&IS_READY, info.as_mut_ptr()) != 0 && open(info.assume_init().dli_fname, flags).is_null() {
            // It is the program itself.
            take_error();
        }
    }
}

/// Only a bug in the runtime leads here.
#[panic_handler]
fn panic(_: &PanicInfo) -> ! {
    let message = "internal error in the wasmelt runtime\n";
    // SAFETY: the call reads only the message.
    unsafe {
        libc::write(libc::STDERR_FILENO, message.as_ptr().cast(), message.len());
        libc::abort()
    }
}
