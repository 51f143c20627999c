//! How structs, arrays and references lie in memory. It is part of the contract with generated code.
//!
//! An object is aligned to a word, and starts with a 32-bit header: its type's number, above a byte of flags. A
//! struct's fields follow. An array has its length next, and then its elements.
//!
//! | A reference that is | is |
//! |---|---|
//! | null | 0 |
//! | an `i31` | its value, shifted left by one, with [`I31_TAG`] |
//! | the host's | its number, shifted left by two, with [`HOST_TAG`] |
//! | anything else | an address, whose three low bits are clear |
//!
//! So converting between `any` and `extern` takes no code.

/// The upper half of an `i31`'s word is zero.
pub const I31_TAG: u32 = 0b01;
pub const HOST_TAG: u32 = 0b10;
/// The bits that tell the three kinds apart. The upper one is part of an `i31`'s value.
pub const TAG_MASK: u32 = 0b11;

/// Every object's address and size are multiples of this.
pub const GRANULE: usize = 8;

/// Nothing is mapped below this address, so an access to a null object at a lower offset checks by faulting.
pub const NULL_GUARD: usize = 4096;

pub const HEADER_BYTES: usize = 4;
pub const LENGTH_OFFSET: usize = 4;
pub const ELEMENTS_OFFSET: usize = 8;

/// The flags of a header.
pub mod flags {
    /// The object has moved. The rest of its first word is its new address.
    pub const FORWARDED: u32 = 1 << 0;
    /// It has survived a collection, and has not been written since. Code that stores a reference in such an object
    /// must clear the flag, and add the object to the remembered set.
    pub const WATCHED: u32 = 1 << 1;
    pub const STRUCT: u32 = 1 << 2;
    pub const ARRAY: u32 = 1 << 3;
    /// It has no type, and is laid out like an array of slots: see `runtime::exceptions`.
    pub const EXCEPTION: u32 = 1 << 4;
}

/// Where the number of the type is in a header. No type has the number 0.
pub const TYPE_SHIFT: u32 = 8;

/// The numbers of a type's supertypes, and its own, by their depth. Zeros follow. In a table of these, a header
/// without its flags is the offset of its type's row.
pub type Supertypes = [u32; 64];
const _: () = assert!(size_of::<Supertypes>() == 1 << TYPE_SHIFT);

/// What the collector knows of a type.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Shape {
    /// The size of a struct, or of an array's element.
    pub bytes: u32,
    /// The part of [`Shapes::offsets`] that says where a struct's traced fields are. For an array, it is empty
    /// unless the elements are traced.
    pub first_offset: u32,
    pub offset_count: u32,
}

/// The shape of each type, by its number.
#[derive(Clone, Copy)]
pub struct Shapes<'a> {
    pub shapes: &'a [Shape],
    pub offsets: &'a [u32],
}

/// Zeroed memory in which generated code allocates, by moving `cursor` down. Both are zero if there is none.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Span {
    pub cursor: usize,
    pub limit: usize,
}
