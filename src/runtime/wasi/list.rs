//! A growable list, for a runtime that has no allocator.

use core::ffi::c_void;
use core::mem::{ManuallyDrop, MaybeUninit, needs_drop};
use core::ops::{Deref, DerefMut};
use core::ptr::{self, NonNull};
use core::slice;

use rustix::io::Result;
use rustix::mm::{self, MapFlags, ProtFlags};

/// Up to `INLINE` elements lie in the list itself. With more, they all move to a mapping.
pub struct List<T, const INLINE: usize> {
    len: usize,
    mapping: Option<Mapping>,
    inline: [MaybeUninit<T>; INLINE],
}

impl<T, const INLINE: usize> List<T, INLINE> {
    pub const fn new() -> Self {
        const { assert!(!needs_drop::<T>(), "elements are never dropped") };
        List { len: 0, mapping: None, inline: [const { MaybeUninit::uninit() }; INLINE] }
    }

    pub fn push(&mut self, element: T) -> Result<()> {
        if self.len == self.capacity() {
            let elements = ptr::slice_from_raw_parts(self.start_mut().cast(), self.len * size_of::<T>());
            // SAFETY: those are the bytes of the elements.
            unsafe { grow(&mut self.mapping, elements, size_of::<T>())? };
        }
        // SAFETY: there is room for one more.
        unsafe { self.start_mut().add(self.len).write(element) };
        self.len += 1;
        Ok(())
    }

    pub fn extend(&mut self, elements: &[T]) -> Result<()>
    where
        T: Clone,
    {
        for element in elements {
            self.push(element.clone())?;
        }
        Ok(())
    }

    /// Adds copies of `filler` until there are at least `len` elements.
    pub fn pad(&mut self, len: usize, filler: T) -> Result<()>
    where
        T: Copy,
    {
        while self.len < len {
            self.push(filler)?;
        }
        Ok(())
    }

    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    fn capacity(&self) -> usize {
        match &self.mapping {
            Some(mapping) => mapping.size / size_of::<T>(),
            None => INLINE,
        }
    }

    fn start_mut(&mut self) -> *mut T {
        match &self.mapping {
            Some(mapping) => mapping.start.as_ptr().cast(),
            None => self.inline.as_mut_ptr().cast(),
        }
    }
}

impl<T> List<T, 0> {
    /// The elements, which stay where they are for the rest of the process.
    pub fn leak(self) -> &'static [T] {
        let list = ManuallyDrop::new(self);
        if list.is_empty() {
            return &[];
        }
        // SAFETY: with no room inline the elements are in the mapping, which is now never unmapped.
        unsafe { slice::from_raw_parts(list.as_ptr(), list.len) }
    }
}

impl<T, const INLINE: usize> Deref for List<T, INLINE> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        let start = match &self.mapping {
            Some(mapping) => mapping.start.as_ptr().cast(),
            None => self.inline.as_ptr().cast(),
        };
        // SAFETY: the first `len` elements have been written.
        unsafe { slice::from_raw_parts(start, self.len) }
    }
}

impl<T, const INLINE: usize> DerefMut for List<T, INLINE> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: the first `len` elements have been written.
        unsafe { slice::from_raw_parts_mut(self.start_mut(), self.len) }
    }
}

/// Moves `elements` to a new `mapping`, with room for twice as many as those and one more. It is not generic, so
/// that all lists share its code.
///
/// # Safety
/// `elements` must be readable.
#[cold]
unsafe fn grow(mapping: &mut Option<Mapping>, elements: *const [u8], element_size: usize) -> Result<()> {
    let larger = Mapping::new(2 * (elements.len() + element_size))?;
    // SAFETY: the mapping is new, has room for the elements, and is aligned to a page.
    unsafe { ptr::copy_nonoverlapping(elements.cast::<u8>(), larger.start.as_ptr().cast(), elements.len()) };
    *mapping = Some(larger);
    Ok(())
}

struct Mapping {
    start: NonNull<c_void>,
    size: usize,
}

// SAFETY: it owns its bytes, as a `Box` does.
unsafe impl Send for Mapping {}
// SAFETY: likewise.
unsafe impl Sync for Mapping {}

impl Mapping {
    /// Anything smaller would cost as much.
    const MIN_SIZE: usize = 16 << 10;

    fn new(size: usize) -> Result<Mapping> {
        let size = size.max(Mapping::MIN_SIZE);
        let access = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: the kernel chooses addresses that are free.
        let start = unsafe { mm::mmap_anonymous(ptr::null_mut(), size, access, MapFlags::PRIVATE)? };
        Ok(Mapping { start: NonNull::new(start).expect("the kernel never chooses address 0"), size })
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the mapping is this value's own, and whatever borrowed it is gone.
        let _ = unsafe { mm::munmap(self.start.as_ptr(), self.size) };
    }
}
