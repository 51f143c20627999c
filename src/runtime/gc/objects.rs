//! Reading an object: its size, and where its references are.

use core::ops::Range;
use core::ptr;

use crate::runtime::abi::{Ref, Slot, StoredException};
use crate::runtime::object::{ELEMENTS_OFFSET, GRANULE, LENGTH_OFFSET, Shape, Shapes, TYPE_SHIFT, flags};

/// An object of the heap, whose header and fields have been written.
#[derive(Clone, Copy)]
pub struct Object(*mut u8);

impl Object {
    /// # Safety
    /// Such an object must be at `address` for as long as the result is used, and every [`Shapes`] that it is given
    /// must describe its type.
    #[inline(always)]
    pub unsafe fn at(address: Ref) -> Object {
        Object(ptr::with_exposed_provenance_mut(address))
    }

    #[inline(always)]
    pub fn address(self) -> Ref {
        self.0.addr()
    }

    /// The word at `offset`, which is within the object.
    #[inline(always)]
    fn word(self, offset: usize) -> *mut Ref {
        self.0.wrapping_add(offset).cast()
    }

    #[inline(always)]
    fn header(self) -> u32 {
        // SAFETY: every object starts with one.
        unsafe { self.0.cast::<u32>().read() }
    }

    /// Has the next store of a reference in it noted.
    #[inline(always)]
    pub fn watch(self) {
        // SAFETY: as in `header`.
        unsafe { self.0.cast::<u32>().write(self.header() | flags::WATCHED) };
    }

    /// Where it has moved to, if it has. Nothing else may be asked of it then.
    #[inline(always)]
    pub fn forwarded(self) -> Option<Ref> {
        // SAFETY: every object has at least a word.
        let word = unsafe { self.word(0).read() };
        if word & flags::FORWARDED as Ref != 0 { Some(word - flags::FORWARDED as Ref) } else { None }
    }

    /// Copies its `bytes` to `address`, and leaves that address behind.
    ///
    /// # Safety
    /// `bytes` must be its size, and there must be as many free bytes at `address`.
    #[inline(always)]
    pub unsafe fn move_to(self, address: Ref, bytes: usize) {
        // SAFETY: the caller vouches for both ranges. Most objects are too small to repay a call of `memcpy`, which
        // the compiler would make of a loop that is not volatile.
        unsafe {
            let copy = Object::at(address);
            let mut offset = 0;
            while offset < bytes {
                copy.word(offset).write_volatile(self.word(offset).read());
                offset += GRANULE;
            }
            self.word(0).write(address | flags::FORWARDED as Ref);
        }
    }

    /// The length of an array or an exception.
    #[inline(always)]
    fn len(self) -> usize {
        // SAFETY: every object has at least a word.
        unsafe { self.0.add(LENGTH_OFFSET).cast::<u32>().read() as usize }
    }

    #[inline(always)]
    fn shape(self, shapes: Shapes) -> Shape {
        shapes.shapes[(self.header() >> TYPE_SHIFT) as usize]
    }

    #[inline(always)]
    pub fn size(self, shapes: Shapes) -> usize {
        if self.header() & flags::STRUCT != 0 {
            self.shape(shapes).bytes as usize
        } else if self.header() & flags::ARRAY != 0 {
            (ELEMENTS_OFFSET + self.len() * self.shape(shapes).bytes as usize).next_multiple_of(GRANULE)
        } else {
            StoredException::size(self.len())
        }
    }

    /// The place of each traced reference in it.
    #[inline(always)]
    pub fn references(self, shapes: Shapes<'_>) -> References<'_> {
        let in_a_row = |first: usize, count: usize, stride: usize| References {
            object: self,
            offsets: &[],
            row: first..first + count * stride,
            stride,
        };
        if self.header() & flags::EXCEPTION != 0 {
            // SAFETY: the object is an exception.
            let traced = unsafe { (*self.0.cast::<StoredException>()).traced };
            return in_a_row(size_of::<StoredException>(), traced, size_of::<Slot>());
        }
        let Shape { first_offset, offset_count, .. } = self.shape(shapes);
        if self.header() & flags::STRUCT != 0 {
            let offsets = &shapes.offsets[first_offset as usize..][..offset_count as usize];
            return References { offsets, ..in_a_row(0, 0, 0) };
        }
        in_a_row(ELEMENTS_OFFSET, if offset_count == 0 { 0 } else { self.len() }, size_of::<Ref>())
    }
}

/// A struct's references are at `offsets`. Those of any other object are in a `row`, and `stride` bytes apart.
pub struct References<'a> {
    object: Object,
    offsets: &'a [u32],
    row: Range<usize>,
    stride: usize,
}

impl Iterator for References<'_> {
    type Item = *mut Ref;

    #[inline(always)]
    fn next(&mut self) -> Option<*mut Ref> {
        if let Some(&offset) = self.offsets.split_off_first() {
            return Some(self.object.word(offset as usize));
        }
        if self.row.is_empty() {
            return None;
        }
        self.row.start += self.stride;
        Some(self.object.word(self.row.start - self.stride))
    }
}
