//! Hardware faults, as Linux reports them, and the traps that they stand for.

use core::fmt;
use core::ops::Range;

use linux_raw_sys::general::{SIGILL, SIGSEGV, siginfo};

use super::abi::Trap;
use super::arch::x64::signal::{SignalContext, raised_trap, wraps_address};
use super::object::NULL_GUARD;
use super::unwind::Frame;

/// The signals by which generated code traps.
pub const TRAP_SIGNALS: [u32; 2] = [SIGILL, SIGSEGV];

/// One of [`TRAP_SIGNALS`], and where it struck.
#[derive(Clone, Copy, Debug)]
pub struct Fault {
    pub signal: u32,
    /// The address at fault, or none if a process sent the signal.
    pub address: Option<usize>,
    pub frame: Frame,
}

impl Fault {
    pub fn new(info: &siginfo, context: &SignalContext) -> Fault {
        // SAFETY: the kernel fills in the whole record, and these fields are valid with any bits.
        let (info, address) = unsafe {
            let info = &info.__bindgen_anon_1.__bindgen_anon_1;
            (info, info._sifields._sigfault._addr.addr())
        };
        let is_from_processor = info.si_code > 0;
        Fault {
            signal: info.si_signo.cast_unsigned(),
            address: if is_from_processor { Some(address) } else { None },
            frame: Frame { pc: context.pc, sp: context.sp },
        }
    }

    /// The trap that the generated `code` meant by this fault. Any other fault is a crash.
    ///
    /// `in_memory` says whether some memory [covers](super::abi::Memory::covers) an address.
    pub fn trap(&self, code: &[u8], guard: Range<usize>, in_memory: impl Fn(usize) -> bool) -> Option<Trap> {
        let offset = self.frame.pc.checked_sub(code.as_ptr().addr())?;
        if offset >= code.len() {
            return None;
        }
        let address = self.address?;
        match self.signal {
            SIGILL => Trap::from_code(raised_trap(&code[offset..])?),
            SIGSEGV if guard.contains(&address) => Some(Trap::StackExhausted),
            // Only an address that wraps can lead from a memory to the page of null.
            SIGSEGV if address < NULL_GUARD && !wraps_address(&code[offset..]) => Some(Trap::NullReference),
            SIGSEGV if in_memory(address) => Some(Trap::MemoryOutOfBounds),
            _ => None,
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "signal {} at {:#x}", self.signal, self.frame.pc)?;
        if let Some(address) = self.address {
            write!(f, ", for address {address:#x}")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::abi::ADDRESS_SIZE_PREFIX;
    use crate::runtime::abi::TRAP_OPCODE;

    #[test]
    fn only_the_agreed_faults_of_generated_code_are_traps() {
        let code = [&[ADDRESS_SIZE_PREFIX][..], &TRAP_OPCODE, &[Trap::DivideByZero as u8]].concat();
        let trap = |signal, offset, address| {
            let fault = Fault { signal, address, frame: Frame { pc: code.as_ptr().addr() + offset, sp: 0 } };
            fault.trap(&code, 100..200, |address| address < 100)
        };
        assert_eq!(trap(SIGILL, 1, Some(0)), Some(Trap::DivideByZero));
        assert_eq!(trap(SIGSEGV, 0, Some(99)), Some(Trap::MemoryOutOfBounds));
        assert_eq!(trap(SIGSEGV, 1, Some(99)), Some(Trap::NullReference));
        assert_eq!(trap(SIGSEGV, 0, Some(100)), Some(Trap::StackExhausted));
        assert_eq!(trap(SIGILL, 0, Some(0)), None, "another illegal instruction");
        assert_eq!(trap(SIGSEGV, 0, Some(200)), None, "a wild access");
        assert_eq!(trap(SIGSEGV, code.len(), Some(99)), None, "a fault in other code");
        assert_eq!(trap(SIGSEGV, 0, None), None, "a signal from a process");
    }
}
