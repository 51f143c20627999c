//! What differs when the process is not the module's own, but that of a host.

use rustix::fs::OFlags;
use rustix::io::{Errno, Result};

/// What every file is opened with. A host may start other programs, which must not inherit it.
pub const OPEN_FLAGS: OFlags = if cfg!(stub) { OFlags::empty() } else { OFlags::CLOEXEC };

/// Fails if the instance has been interrupted. The module never sees the error, since it runs no further.
pub fn check_interrupt() -> Result<()> {
    // SAFETY: only generated code calls WASI, and in a host only that of hosted instances.
    #[cfg(not(stub))]
    if unsafe { crate::runtime::arch::x64::segment::is_interrupted() } {
        return Err(Errno::INTR);
    }
    Ok(())
}

/// Makes a call that may block, again after each signal but an interrupt's.
#[inline]
pub fn blocking<T>(mut call: impl FnMut() -> Result<T>) -> Result<T> {
    loop {
        match call() {
            Err(Errno::INTR) => check_interrupt()?,
            outcome => return outcome,
        }
    }
}
