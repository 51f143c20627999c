//! The contract between generated code and the runtime: records, helpers and traps.
//!
//! Generated code reads these records at offsets taken with `offset_of!`, so this file is the only
//! statement of their layout.

use core::ffi::c_void;
use core::sync::atomic::{AtomicU32, AtomicU64};

#[cfg(all(native, not(stub)))]
pub use super::arch::x64::signal::ADDRESS_SIZE_PREFIX;
#[cfg(native)]
pub use super::arch::x64::signal::TRAP_OPCODE;

/// The size of a WebAssembly page.
pub const PAGE_SIZE: u64 = 0x1_0000;

/// Where a fixed-address memory starts. Nothing may be mapped below it: the top page of 32-bit
/// addresses wraps to there.
pub const FIXED_BASE: u64 = 0x1_0000;

/// The most pages that a fixed-address memory can hold, so that it ends within 32-bit addresses.
pub const FIXED_MAX_PAGES: u64 = 0xffff;

/// The most bytes that a memory with 64-bit addresses can hold.
pub const MAX_MEMORY_LEN: u64 = 256 << 30;

/// A memory's reservation extends past its greatest size, and past 2^32, by a page more than this. So an
/// address that has 32 bits, or is in bounds, lands inside it with any offset up to this.
pub const MAX_UNCHECKED_OFFSET: u64 = 1 << 32;

/// The address space reserved for a memory that can grow to `max_len` bytes.
pub const fn reserved_len(max_len: u64) -> u64 {
    let addressable = if max_len > 1 << 32 { max_len } else { 1 << 32 };
    addressable + MAX_UNCHECKED_OFFSET + PAGE_SIZE
}

/// The most elements that a table can hold.
pub const MAX_TABLE_LEN: u64 = 10_000_000;

/// The size of the inaccessible region below the stack. Generated code never moves the stack pointer
/// by more than half of this without touching the stack.
pub const STACK_GUARD: u32 = 256 << 10;

/// The stack that a helper or host function may use. Generated code proves that it is there before
/// each such call, so the stack only ever overflows in generated code.
pub const HOST_STACK: u32 = 64 << 10;

/// A global, or an argument or result on its way to or from the host. The value is in the low bytes;
/// the bytes above it are unspecified.
pub type Slot = u128;

/// A reference. That of a function is the address of a [`FuncRef`], and `object.rs` describes the others.
pub type Ref = usize;

/// What a function reference points at.
#[repr(C)]
pub struct FuncRef {
    /// The function's code, in the compiler's calling convention.
    pub code: *const u8,
    /// Equal for two functions exactly when their types are equal. It is not zero.
    pub type_number: u32,
}

/// A linear memory. The compiler fills in the sizes; the loader reserves the space and sets `base`.
#[repr(C)]
pub struct Memory {
    /// The address of byte 0. It never changes once set.
    pub base: *mut u8,
    /// The accessible size in bytes. Any thread may raise it, once the new bytes are accessible.
    pub len: AtomicU64,
    /// The size in bytes past which growth fails.
    pub max_len: u64,
}

/// A table. It starts complete, with its elements in the image.
#[repr(C)]
pub struct Table {
    pub base: *mut Ref,
    pub len: u64,
    /// The length past which growth fails.
    pub max_len: u64,
    /// How many elements the runtime's own mapping holds, or zero while they are still in the image.
    pub capacity: u64,
}

/// A data segment (of bytes) or an element segment (of [`Ref`]s). Dropping it zeroes `len`.
#[repr(C)]
pub struct Segment {
    pub base: *const u8,
    pub len: u64,
}

/// The start of a thread's data, in a program that has threads. Its segment register points here.
///
/// The records that an instance can change follow, each table's with its elements straight after it. A hosted
/// instance's records start in the same way, but it has only the first two fields.
#[repr(C)]
pub struct ThreadHeader {
    /// Its own address, for code that needs a pointer to a record.
    pub this: *mut ThreadHeader,
    /// The thread's `Execution`.
    pub execution: *mut Thrown,
    /// `memory.atomic.wait32` and `wait64`, on `bytes` bytes that are in bounds. Returns a [`Waited`].
    pub wait: unsafe extern "C" fn(address: *mut u8, expected: u64, nanoseconds: i64, bytes: usize) -> Waited,
    /// `memory.atomic.notify`. Returns how many threads it woke.
    pub notify: extern "C" fn(address: *mut u8, count: u32) -> u64,
    /// What a fence locks. No other thread has its cache line.
    pub fence: u64,
    /// For the runtime's own use.
    pub context: *const c_void,
}

/// What generated code reads of a hosted instance, besides its records. The `gs` register points just past it.
///
/// ```text
///                                   gs
/// | ThreadHeader, records | Control | memory 0
/// ```
#[repr(C, align(16))]
pub struct Control {
    /// A function that calls another traps if the stack pointer is below this.
    pub stack_limit: usize,
    /// Its sign bit says that the instance has been interrupted. The rest is the runtime's.
    pub state: AtomicU32,
    /// For the runtime's own use.
    pub instance: *const c_void,
}

impl Control {
    /// Where the field at `offset` is, from `gs`.
    pub const fn field(offset: usize) -> i32 {
        offset as i32 - size_of::<Control>() as i32
    }

    /// Where `len` bytes of records start, from `gs`.
    pub const fn records(len: u32) -> i32 {
        Control::field(0) - len.next_multiple_of(align_of::<Slot>() as u32) as i32
    }
}

/// The most that a frame of a hosted instance takes without having checked for it.
pub const MAX_UNCHECKED_FRAME: u32 = 16 << 10;

/// The record of an import of a hosted instance.
#[repr(C)]
pub struct Binding {
    pub func: HostFunc,
    /// A second word for `call`'s own use.
    pub extra: usize,
}

/// How a wait ended, in WebAssembly's numbers.
#[derive(Clone, Copy)]
#[repr(i64)]
pub enum Waited {
    /// It would never end, so generated code traps.
    Endless = -1,
    #[cfg_attr(not(stub), expect(dead_code, reason = "only an executable has a second thread"))]
    Notified = 0,
    NotEqual = 1,
    TimedOut = 2,
}

/// The most values that an exception can carry, which is the most parameters that a type can have.
pub const MAX_PAYLOAD: usize = 1000;

/// The exception in flight. It is the start of the runtime's `Execution`.
#[repr(C)]
pub struct Thrown {
    /// The references that the collector traces come first, and then the other values.
    pub payload: [Slot; MAX_PAYLOAD],
    /// The address of the tag's record, which is one word that holds its own address.
    pub tag: usize,
    /// How much of `payload` is in use, and how much of that is traced.
    pub len: u32,
    pub traced: u32,
    /// Its copy in the heap, if it has one.
    pub stored: Ref,
}

/// An exception in the heap. Its payload follows.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct StoredException {
    pub header: u32,
    pub len: u32,
    pub tag: usize,
    pub traced: usize,
}

impl StoredException {
    /// The size of one with a payload of `len` values.
    pub const fn size(len: usize) -> usize {
        size_of::<StoredException>() + len * size_of::<Slot>()
    }
}

/// Where a call goes on when it throws. Handlers are sorted by `site`, and then tried in order.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Handler {
    /// The offset of the call's return address.
    pub site: u32,
    /// The offset of the code to enter, with the stack pointer as a return would have left it.
    pub landing: u32,
    /// The offset in the image of a pointer to the tag that it catches, or [`Handler::ANY`].
    pub tag: u32,
}

impl Handler {
    pub const ANY: u32 = 0;
}

/// A record that may point into the heap, by its offset in the image or in a thread's data.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Root {
    pub record: u32,
    /// How many words it has, or one of the two values below.
    pub words: u32,
}

impl Root {
    /// It is a [`Table`].
    pub const TABLE: u32 = u32::MAX;
    /// It is the `Span` in which the image's code allocates.
    pub const SPAN: u32 = 0;
}

/// A function of the host. `call` finds its arguments in `values` and leaves its results there. It
/// returns `false` to raise [`Trap::Host`].
#[repr(C)]
pub struct HostFunc {
    pub call: unsafe extern "C" fn(host: *const HostFunc, values: *mut Slot) -> bool,
    /// For `call`'s own use.
    pub context: usize,
}

/// Generated code that calls `code` with the arguments in `values` and leaves the results there.
/// `values` holds as many slots as the longer of the two lists.
pub type Entry = unsafe extern "C" fn(values: *mut Slot, code: *const u8);

/// The routines that generated code calls, all in the System V convention.
///
/// Indices and counts are `u64`s, to which 32-bit ones are zero-extended. A routine that returns `bool`
/// checks its whole range first, and returns `false`, having written nothing, when it is out of bounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Helper {
    /// `(to: *mut u8, from: *const u8, len)`, which may overlap. It is called with no check of the
    /// stack, so it uses none, and it changes only `rax`, `rcx`, `rdx`, `rsi`, `rdi` and `xmm0`-`xmm7`.
    Copy,
    /// `(to: *mut u8, byte: u32, len)`, under the same rules as `Copy`.
    Fill,
    /// `(*mut Memory, pages) -> u64`: the old size in pages, or `u64::MAX`.
    MemoryGrow,
    /// `(*mut Memory, *const Segment, to, from, len) -> bool`
    MemoryInit,
    /// `(*mut Table, value: Ref, count) -> u64`: the old length, or `u64::MAX`.
    TableGrow,
    /// `(*mut Table, to, value: Ref, count) -> bool`
    TableFill,
    /// `(destination: *mut Table, source: *const Table, to, from, count) -> bool`
    TableCopy,
    /// `(*mut Table, *const Segment, to, from, count) -> bool`
    TableInit,
    /// `(*mut Execution, stored: Ref, return_slot) -> (pc, sp)`: finds the handler for `stored` or, if that
    /// is null, for what is in [`Thrown`]. `return_slot` points at the thrower's return address. `pc` is zero
    /// if there is no handler.
    Throw,
    /// `(*mut Execution) -> Ref`: a reference to the exception in flight, or null if there is no room.
    Keep,
    /// `(found, expected, nanoseconds: i64) -> Waited`: a wait in a program without threads, which nothing can
    /// notify.
    Wait,
    /// `(*mut Execution, *mut Span, bytes) -> Ref`: replaces the span, and takes `bytes` from the new one. It may
    /// collect. It returns null if there is no room.
    Refill,
    /// `(to: *mut u8, len, width, low: u64, high: u64)`: fills `len` bytes with copies of a value that has `width`.
    Repeat,
}

impl Helper {
    /// Every helper, in the order of their discriminants.
    pub const ALL: [Helper; 13] = {
        use Helper::*;
        [
            Copy, Fill, MemoryGrow, MemoryInit, TableGrow, TableFill, TableCopy, TableInit, Throw, Keep,
            Wait, Refill, Repeat,
        ]
    };
}

/// The exit code of an executable that traps: what a shell reports for a program that aborts.
pub const TRAP_STATUS: u8 = 134;

macro_rules! traps {
    ($($name:ident $message:literal,)*) => {
        /// Why execution stopped.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u8)]
        pub enum Trap { $($name),* }

        impl Trap {
            /// The trap whose discriminant is `code`.
            pub fn from_code(code: u8) -> Option<Trap> {
                [$(Trap::$name),*].get(usize::from(code)).copied()
            }

            /// The specification's wording.
            pub fn message(self) -> &'static str {
                match self { $(Trap::$name => $message),* }
            }
        }
    };
}

traps! {
    Unreachable "unreachable",
    MemoryOutOfBounds "out of bounds memory access",
    TableOutOfBounds "out of bounds table access",
    UndefinedElement "undefined element",
    UninitializedElement "uninitialized element",
    IndirectCallTypeMismatch "indirect call type mismatch",
    NullFunction "null function reference",
    NullReference "null reference",
    UnalignedAtomic "unaligned atomic",
    UnsharedWait "expected shared memory",
    EndlessWait "deadlock: the only thread waits with no timeout",
    DivideByZero "integer divide by zero",
    IntegerOverflow "integer overflow",
    InvalidConversion "invalid conversion to integer",
    StackExhausted "call stack exhausted",
    UncaughtException "uncaught exception",
    NullException "null exception reference",
    ArrayOutOfBounds "out of bounds array access",
    CastFailure "cast failure",
    HeapExhausted "out of memory: the garbage-collected heap is full",
    Host "host function failed",
}

/// One routine of an image's code. They are sorted by `start`, and each ends where the next begins.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Routine {
    /// Its offset in the code.
    pub start: u32,
    /// The WebAssembly function's index, or [`Routine::GLUE`].
    pub index: u32,
    /// The bytes of stack arguments that it pops as it returns.
    pub popped: u32,
}

impl Routine {
    /// The index of a routine that is no function of the module. Backtraces leave it out.
    pub const GLUE: u32 = u32::MAX;
}

/// From `start` to the next step, the return address is `depth` bytes above the stack pointer. Steps are
/// sorted by `start`, and the depth is zero before the first.
///
/// To unwind a frame, do as its return would: `sp += depth(pc); pc = *sp; sp += 8 + popped`. The
/// outermost frame is an [`Entry`], whose return address lies outside the image.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct FrameStep {
    pub start: u32,
    pub depth: u32,
}

impl FrameStep {
    /// In place of a depth, where the stack is realigned for the host: `rbp` points at its own saved value,
    /// just below the return address. No trap is raised under such a frame, so only debuggers meet it.
    pub const FRAME_POINTER: u32 = u32::MAX;
}
