//! Copying and filling bytes: the code of `Helper::Copy` and `Helper::Fill`.
//!
//! They are written in assembly because they promise to use no stack and few registers, which makes a
//! call to them cheap. Both return `to`, so they also serve as `memmove` and `memset`. They need AVX2.
//!
//! A short range is covered from both ends by accesses that overlap in the middle, so each size class is
//! straight-line code. A long one gets a loop of aligned stores, and its ragged ends are covered likewise.

use core::arch::naked_asm;

use linux_raw_sys::general::{__NR_madvise, MADV_HUGEPAGE};

use super::HUGE_PAGE;

/// Where there are interrupts, each routine is padded to this length, so that [`contains`] can know its end.
const SPAN: usize = if cfg!(stub) { 0 } else { 1024 };

macro_rules! pad_to_span {
    () => {
        ".if {span}\n.org {this} + {span}, 0xcc\n.endif"
    };
}

/// Whether `pc` is in either routine, where the stack pointer points at the return address.
#[cfg(not(stub))]
pub fn contains(pc: usize) -> bool {
    [copy as *const (), fill as *const ()].iter().any(|start| pc.wrapping_sub(start.addr()) < SPAN)
}

/// Copies `len` bytes between ranges that may overlap.
///
/// # Safety
/// `from` must be readable and `to` writable for `len` bytes.
#[unsafe(naked)]
pub unsafe extern "C" fn copy(to: *mut u8, from: *const u8, len: usize) -> *mut u8 {
    // Up to 256 bytes, every load precedes every store, so overlap needs no test.
    naked_asm!(
        "mov rax, rdi",
        "cmp rdx, 32",
        "ja .Lcopy_over_32",
        "cmp edx, 16",
        "jb .Lcopy_under_16",
        "vmovdqu xmm0, [rsi]",
        "vmovdqu xmm1, [rsi + rdx - 16]",
        "vmovdqu [rdi], xmm0",
        "vmovdqu [rdi + rdx - 16], xmm1",
        "ret",
        //
        ".Lcopy_under_16:",
        "cmp edx, 8",
        "jb .Lcopy_under_8",
        "mov rcx, [rsi]",
        "mov rsi, [rsi + rdx - 8]",
        "mov [rdi], rcx",
        "mov [rdi + rdx - 8], rsi",
        "ret",
        //
        ".Lcopy_under_8:",
        "cmp edx, 4",
        "jb .Lcopy_under_4",
        "mov ecx, [rsi]",
        "mov esi, [rsi + rdx - 4]",
        "mov [rdi], ecx",
        "mov [rdi + rdx - 4], esi",
        "ret",
        //
        ".Lcopy_under_4:",
        "cmp edx, 1",
        "jb .Lcopy_done",
        "movzx ecx, byte ptr [rsi]",
        "je .Lcopy_first_byte",
        "movzx esi, word ptr [rsi + rdx - 2]",
        "mov [rdi + rdx - 2], si",
        ".Lcopy_first_byte:",
        "mov [rdi], cl",
        ".Lcopy_done:",
        "ret",
        //
        ".Lcopy_over_32:",
        "vmovdqu ymm0, [rsi]",
        "vmovdqu ymm7, [rsi + rdx - 32]",
        "cmp rdx, 64",
        "jbe .Lcopy_store_64",
        "vmovdqu ymm1, [rsi + 32]",
        "vmovdqu ymm6, [rsi + rdx - 64]",
        "cmp rdx, 128",
        "jbe .Lcopy_store_128",
        "vmovdqu ymm2, [rsi + 64]",
        "vmovdqu ymm3, [rsi + 96]",
        "vmovdqu ymm4, [rsi + rdx - 128]",
        "vmovdqu ymm5, [rsi + rdx - 96]",
        "cmp rdx, 256",
        "ja .Lcopy_long",
        "vmovdqu [rdi + 64], ymm2",
        "vmovdqu [rdi + 96], ymm3",
        "vmovdqu [rdi + rdx - 128], ymm4",
        "vmovdqu [rdi + rdx - 96], ymm5",
        ".Lcopy_store_128:",
        "vmovdqu [rdi + 32], ymm1",
        "vmovdqu [rdi + rdx - 64], ymm6",
        ".Lcopy_store_64:",
        "vmovdqu [rdi], ymm0",
        "vmovdqu [rdi + rdx - 32], ymm7",
        "vzeroupper",
        "ret",
        // From here on `rsi` is the distance from a destination byte to its source. The ends wait in
        // registers until the loop is done, as storing them could overwrite source bytes.
        ".Lcopy_long:",
        "mov rcx, rdi",
        "sub rcx, rsi",
        "sub rsi, rdi",
        "cmp rcx, rdx",
        "jb .Lcopy_downward",
        "lea rcx, [rdi + rdx - 128]",
        "add rdi, 32",
        "and rdi, -32",
        ".p2align 4",
        ".Lcopy_upward_loop:",
        "vmovdqu ymm1, [rdi + rsi]",
        "vmovdqu ymm2, [rdi + rsi + 32]",
        "vmovdqa [rdi], ymm1",
        "vmovdqa [rdi + 32], ymm2",
        "vmovdqu ymm1, [rdi + rsi + 64]",
        "vmovdqu ymm2, [rdi + rsi + 96]",
        "vmovdqa [rdi + 64], ymm1",
        "vmovdqa [rdi + 96], ymm2",
        "sub rdi, -128",
        "cmp rdi, rcx",
        "jb .Lcopy_upward_loop",
        "vmovdqu [rcx], ymm4",
        "vmovdqu [rcx + 32], ymm5",
        "vmovdqu [rcx + 64], ymm6",
        "vmovdqu [rcx + 96], ymm7",
        "vmovdqu [rax], ymm0",
        "vzeroupper",
        "ret",
        //
        ".Lcopy_downward:",
        "lea rcx, [rdi + rdx - 128]",
        "and rcx, -32",
        ".p2align 4",
        ".Lcopy_downward_loop:",
        "vmovdqu ymm4, [rcx + rsi + 96]",
        "vmovdqu ymm5, [rcx + rsi + 64]",
        "vmovdqa [rcx + 96], ymm4",
        "vmovdqa [rcx + 64], ymm5",
        "vmovdqu ymm4, [rcx + rsi + 32]",
        "vmovdqu ymm5, [rcx + rsi]",
        "vmovdqa [rcx + 32], ymm4",
        "vmovdqa [rcx], ymm5",
        "add rcx, -128",
        "cmp rcx, rdi",
        "ja .Lcopy_downward_loop",
        "vmovdqu [rdi], ymm0",
        "vmovdqu [rdi + 32], ymm1",
        "vmovdqu [rdi + 64], ymm2",
        "vmovdqu [rdi + 96], ymm3",
        "vmovdqu [rdi + rdx - 32], ymm7",
        "vzeroupper",
        "ret",
        pad_to_span!(),
        this = sym copy,
        span = const SPAN,
    )
}

/// Sets `len` bytes to the low byte of `byte`.
///
/// # Safety
/// `to` must be writable for `len` bytes.
#[unsafe(naked)]
pub unsafe extern "C" fn fill(to: *mut u8, byte: u32, len: usize) -> *mut u8 {
    naked_asm!(
        "mov rax, rdi",
        "vmovd xmm0, esi",
        "cmp rdx, 32",
        "ja .Lfill_over_32",
        "vpbroadcastb xmm0, xmm0",
        "cmp edx, 16",
        "jb .Lfill_under_16",
        "vmovdqu [rdi], xmm0",
        "vmovdqu [rdi + rdx - 16], xmm0",
        "ret",
        //
        ".Lfill_under_16:",
        "cmp edx, 8",
        "jb .Lfill_under_8",
        "vmovq [rdi], xmm0",
        "vmovq [rdi + rdx - 8], xmm0",
        "ret",
        //
        ".Lfill_under_8:",
        "cmp edx, 4",
        "jb .Lfill_under_4",
        "vmovd [rdi], xmm0",
        "vmovd [rdi + rdx - 4], xmm0",
        "ret",
        //
        ".Lfill_under_4:",
        "test edx, edx",
        "jz .Lfill_done",
        "mov [rdi], sil",
        "mov [rdi + rdx - 1], sil",
        "shr edx, 1",
        "mov [rdi + rdx], sil",
        ".Lfill_done:",
        "ret",
        //
        ".Lfill_over_32:",
        "vpbroadcastb ymm0, xmm0",
        "cmp rdx, 64",
        "jbe .Lfill_store_64",
        "cmp rdx, 128",
        "jbe .Lfill_store_128",
        "cmp rdx, 2 * {huge_page}",
        "jae .Lfill_advise",
        ".Lfill_long:",
        "lea rcx, [rdi + rdx - 128]",
        "add rdi, 32",
        "and rdi, -32",
        "cmp rdi, rcx",
        "jae .Lfill_store_tail",
        ".p2align 4",
        ".Lfill_loop:",
        "vmovdqa [rdi], ymm0",
        "vmovdqa [rdi + 32], ymm0",
        "vmovdqa [rdi + 64], ymm0",
        "vmovdqa [rdi + 96], ymm0",
        "sub rdi, -128",
        "cmp rdi, rcx",
        "jb .Lfill_loop",
        ".Lfill_store_tail:",
        "vmovdqu [rcx], ymm0",
        "vmovdqu [rcx + 32], ymm0",
        ".Lfill_store_128:",
        "vmovdqu [rax + 32], ymm0",
        "vmovdqu [rax + rdx - 64], ymm0",
        ".Lfill_store_64:",
        "vmovdqu [rax], ymm0",
        "vmovdqu [rax + rdx - 32], ymm0",
        "vzeroupper",
        "ret",
        // The huge pages that lie wholly within the range are about to be dense, so ask for them first. Vector
        // registers keep what the system call would change.
        ".Lfill_advise:",
        "vmovq xmm1, rdi",
        "vmovq xmm2, rdx",
        "vmovq xmm3, r11",
        "lea rsi, [rdi + rdx]",
        "and rsi, -{huge_page}",
        "add rdi, {huge_page} - 1",
        "and rdi, -{huge_page}",
        "sub rsi, rdi",
        "mov edx, {advice}",
        "mov eax, {madvise}",
        "syscall",
        "vmovq rdi, xmm1",
        "vmovq rdx, xmm2",
        "vmovq r11, xmm3",
        "mov rax, rdi",
        "jmp .Lfill_long",
        pad_to_span!(),
        huge_page = const HUGE_PAGE,
        advice = const MADV_HUGEPAGE,
        madvise = const __NR_madvise,
        this = sym fill,
        span = const SPAN,
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Enough for several trips around each loop.
    const MAX_LEN: usize = 700;

    fn pattern() -> Vec<u8> {
        (0..3 * MAX_LEN).map(|i| (i % 251) as u8).collect()
    }

    #[test]
    fn copies_agree_with_the_library_at_every_length_and_overlap() {
        let pattern = pattern();
        let distances = [0, 1, 7, 31, 32, 33, 64, 127, 129, 300, MAX_LEN];
        for len in 0..=MAX_LEN {
            for low in 0..32 {
                for distance in distances {
                    for (to, from) in [(low, low + distance), (low + distance, low)] {
                        let (mut expected, mut actual) = (pattern.clone(), pattern.clone());
                        expected.copy_within(from..from + len, to);
                        let base = actual.as_mut_ptr();
                        // SAFETY: `copy_within` has just accepted the same ranges.
                        unsafe { assert_eq!(copy(base.add(to), base.add(from), len), base.add(to)) };
                        assert!(actual == expected, "{len} bytes from {from} to {to}");
                    }
                }
            }
        }
    }

    #[test]
    fn a_fill_that_asks_for_huge_pages_covers_just_its_range() {
        let len = 2 * HUGE_PAGE + 77;
        let mut bytes = vec![1; len + 2];
        let start = bytes[1..=len].as_mut_ptr();
        // SAFETY: the range was just sliced from `bytes`.
        unsafe { assert_eq!(fill(start, 7, len), start) };
        assert_eq!([bytes[0], bytes[len + 1]], [1, 1]);
        assert!(bytes[1..=len].iter().all(|&byte| byte == 7));
    }

    #[test]
    fn fills_agree_with_the_library_at_every_length_and_alignment() {
        let pattern = pattern();
        for to in 0..32 {
            for len in 0..=MAX_LEN {
                let (mut expected, mut actual) = (pattern.clone(), pattern.clone());
                expected[to..to + len].fill(0xfe);
                let start = actual[to..to + len].as_mut_ptr();
                // SAFETY: the range was just sliced from `actual`.
                unsafe { assert_eq!(fill(start, 0x1234_56fe, len), start) };
                assert!(actual == expected, "{len} bytes at {to}");
            }
        }
    }
}
