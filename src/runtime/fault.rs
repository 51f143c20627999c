//! Hardware faults, as Linux reports them, and the traps that they stand for.

use core::ffi::c_int;
use core::fmt;
use core::ops::Range;

use super::abi::{TRAP_OPCODE, Trap};

const SIGILL: c_int = 4;
const SIGSEGV: c_int = 11;

/// The signals by which generated code traps.
pub const SIGNALS: [c_int; 2] = [SIGILL, SIGSEGV];

/// The start of the kernel's `siginfo_t`, for a fault.
#[repr(C)]
pub struct SignalInfo {
    signal: c_int,
    _errno: c_int,
    /// Positive when the processor raised the signal, rather than a process.
    code: c_int,
    address: usize,
}

/// The start of the kernel's `ucontext_t`. The thread resumes with these registers.
#[repr(C)]
pub struct SignalContext {
    _header: [usize; 5],
    _other_registers: [usize; 15],
    pub sp: usize,
    pub pc: usize,
}

/// A signal, and where it struck.
#[derive(Clone, Copy, Debug)]
pub struct Fault {
    pub signal: c_int,
    /// The address at fault, or none if a process sent the signal.
    pub address: Option<usize>,
    pub pc: usize,
    pub sp: usize,
}

impl Fault {
    pub fn new(info: &SignalInfo, context: &SignalContext) -> Fault {
        let address = (info.code > 0).then_some(info.address);
        Fault { signal: info.signal, address, pc: context.pc, sp: context.sp }
    }

    /// The trap that the generated `code` meant by this fault. Any other fault is a crash.
    ///
    /// `in_memory` says whether some memory [covers](super::abi::Memory::covers) an address.
    pub fn trap(&self, code: &[u8], guard: Range<usize>, in_memory: impl Fn(usize) -> bool) -> Option<Trap> {
        let offset = self.pc.checked_sub(code.as_ptr().addr()).filter(|&offset| offset < code.len())?;
        match (self.signal, self.address?) {
            (SIGILL, _) => Trap::from_code(*code[offset..].strip_prefix(&TRAP_OPCODE)?.first()?),
            (SIGSEGV, address) if guard.contains(&address) => Some(Trap::StackExhausted),
            (SIGSEGV, address) if in_memory(address) => Some(Trap::MemoryOutOfBounds),
            _ => None,
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "signal {} at {:#x}", self.signal, self.pc)?;
        self.address.map_or(Ok(()), |address| write!(f, ", for address {address:#x}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_agreed_faults_of_generated_code_are_traps() {
        let code = [&[0x90][..], &TRAP_OPCODE, &[Trap::DivideByZero as u8]].concat();
        let trap = |signal, offset, address| {
            let fault = Fault { signal, address, pc: code.as_ptr().addr() + offset, sp: 0 };
            fault.trap(&code, 100..200, |address| address < 100)
        };
        assert_eq!(trap(SIGILL, 1, Some(0)), Some(Trap::DivideByZero));
        assert_eq!(trap(SIGSEGV, 0, Some(99)), Some(Trap::MemoryOutOfBounds));
        assert_eq!(trap(SIGSEGV, 0, Some(100)), Some(Trap::StackExhausted));
        assert_eq!(trap(SIGILL, 0, Some(0)), None, "another illegal instruction");
        assert_eq!(trap(SIGSEGV, 0, Some(200)), None, "a wild access");
        assert_eq!(trap(SIGSEGV, code.len(), Some(99)), None, "a fault in other code");
        assert_eq!(trap(SIGSEGV, 0, None), None, "a signal from a process");
    }
}
