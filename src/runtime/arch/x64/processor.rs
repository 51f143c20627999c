//! Whether this processor can run generated code, which is for x86-64-v3.

use core::arch::x86_64::{__cpuid_count, _xgetbv};

/// In `ecx` of leaf 1: SSE3, SSSE3, FMA, SSE4.1, SSE4.2, MOVBE, POPCNT, OSXSAVE, AVX and F16C.
const BASIC: u32 = bits(&[0, 9, 12, 19, 20, 22, 23, 27, 28, 29]);
/// In `ebx` of leaf 7: BMI1, AVX2 and BMI2.
const STRUCTURED: u32 = bits(&[3, 5, 8]);
/// In `ecx` of leaf 0x8000_0001: LZCNT.
const EXTENDED: u32 = bits(&[5]);
/// In XCR0: the kernel saves the SSE and AVX registers.
const SAVED: u32 = bits(&[1, 2]);

pub fn is_supported() -> bool {
    let has = |found, wanted| found & wanted == wanted;
    // A processor with OSXSAVE has leaf 13, so there is no need to ask whether it has leaf 7.
    has(__cpuid_count(1, 0).ecx, BASIC)
        && has(__cpuid_count(7, 0).ebx, STRUCTURED)
        && has(__cpuid_count(0x8000_0001, 0).ecx, EXTENDED)
        // SAFETY: OSXSAVE says that the instruction exists.
        && has(unsafe { _xgetbv(0) } as u32, SAVED)
}

const fn bits(positions: &[u32]) -> u32 {
    match positions {
        [] => 0,
        [first, rest @ ..] => 1 << *first | bits(rest),
    }
}
