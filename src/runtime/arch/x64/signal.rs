//! How generated code raises a trap, and what a signal handler sees of the code that it interrupted.

/// The first three bytes of `ud1 eax, [rax + trap]`, which is how generated code raises a trap. It traps in
/// two other ways only: by a fault in a memory's reservation, and by one in the stack guard.
pub const TRAP_OPCODE: [u8; 3] = [0x0f, 0xb9, 0x40];

/// The number of the trap that the instruction at the start of `code` raises, if it raises one.
pub fn raised_trap(code: &[u8]) -> Option<u8> {
    code.strip_prefix(&TRAP_OPCODE)?.first().copied()
}

/// The start of the kernel's `ucontext`, which `linux-raw-sys` lacks. The thread resumes with these
/// registers.
#[repr(C)]
pub struct SignalContext {
    _flags: usize,
    _next: usize,
    _stack: linux_raw_sys::general::stack_t,
    _other_registers: [usize; 15],
    pub sp: usize,
    pub pc: usize,
}

/// Makes the processor compute an address in 32 bits. It is the first byte of an instruction that has it.
pub const ADDRESS_SIZE_PREFIX: u8 = 0x67;

/// Whether the address of the instruction at the start of `code` wraps at 32 bits.
pub fn wraps_address(code: &[u8]) -> bool {
    code.first() == Some(&ADDRESS_SIZE_PREFIX)
}

#[cfg(test)]
mod tests {
    use core::mem::offset_of;

    use super::*;

    #[test]
    fn the_context_is_laid_out_as_the_c_library_has_it() {
        let register = |number| offset_of!(libc::ucontext_t, uc_mcontext.gregs) + number as usize * 8;
        assert_eq!(offset_of!(SignalContext, sp), register(libc::REG_RSP));
        assert_eq!(offset_of!(SignalContext, pc), register(libc::REG_RIP));
    }
}
