//! The first instructions of an executable.

use core::arch::naked_asm;

unsafe extern "C" {
    /// Defined in `standalone`. It is named as a symbol so that imports run one way.
    fn wasmelt_main(words: *mut usize) -> !;
}

/// The kernel starts the process here, with `argc`, `argv` and `envp` on the stack.
#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn wasmelt_start() -> ! {
    naked_asm!("mov rdi, rsp", "call {main}", main = sym wasmelt_main)
}
