//! What an object does once for the process that it finds itself in.

use core::ffi::{c_char, c_int, c_void};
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
    type Open = unsafe extern "C" fn(path: *const c_char, flags: c_int) -> *mut c_void;
    #[repr(C)]
    struct Loader {
        locate: Option<unsafe extern "C" fn(*const AtomicBool, *mut libc::Dl_info) -> c_int>,
        look_up: Option<unsafe extern "C" fn(*mut c_void, *const c_char) -> Option<Open>>,
        take_error: Option<unsafe extern "C" fn() -> *mut c_char>,
    }
    unsafe extern "C" {
        /// The compiler defines it: `dladdr`, `dlsym` and `dlerror`, each null in a program that lacks it. To name
        /// `dlopen` itself would make a static link warn.
        static LOADER: Loader;
    }
    let mut info = MaybeUninit::<libc::Dl_info>::uninit();
    let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE;
    // SAFETY: the functions have these types. A search that succeeds fills in `info`, and nothing new is loaded.
    unsafe {
        if let Loader { locate: Some(locate), look_up: Some(look_up), take_error: Some(take_error) } = LOADER
            && locate(&IS_READY, info.as_mut_ptr()) != 0
            && let Some(open) = look_up(libc::RTLD_DEFAULT, c"dlopen".as_ptr())
            && open(info.assume_init().dli_fname, flags).is_null()
        {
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
