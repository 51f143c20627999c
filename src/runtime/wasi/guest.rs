//! Checked access to the module's memory. As WASI requires, a pointer that is out of bounds or
//! misaligned traps.

use core::marker::PhantomData;
use core::ops::Range;
use core::slice;

use rustix::io::{IoSlice, IoSliceMut};

use super::error::{Result, Stop};

/// A type that can be viewed in the module's memory.
///
/// # Safety
/// It has no padding, and every bit pattern is a value of it.
pub unsafe trait Plain: Copy {}

// SAFETY: an integer.
unsafe impl Plain for u8 {}
// SAFETY: an integer.
unsafe impl Plain for u16 {}
// SAFETY: an integer.
unsafe impl Plain for u32 {}
// SAFETY: an integer.
unsafe impl Plain for u64 {}
// SAFETY: an array adds no padding.
unsafe impl<T: Plain, const N: usize> Plain for [T; N] {}
// SAFETY: two `u32`s.
unsafe impl<T: Plain> Plain for Array<T> {}

pub fn bytes_of<T: Plain>(value: &T) -> &[u8] {
    // SAFETY: a `Plain` value has no padding, so every byte is initialized.
    unsafe { slice::from_raw_parts((&raw const *value).cast(), size_of::<T>()) }
}

/// The unchecked address of a `T`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Ptr<T>(u32, PhantomData<T>);

impl<T> Ptr<T> {
    pub fn new(address: u32) -> Self {
        Ptr(address, PhantomData)
    }

    pub fn address(self) -> u32 {
        self.0
    }

    pub fn array(self, len: u32) -> Array<T> {
        Array { start: self, len }
    }
}

/// An unchecked run of `T`s. An `Array<u8>` in memory is WASI's `iovec`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Array<T> {
    start: Ptr<T>,
    len: u32,
}

impl<T> Array<T> {
    fn bytes(&self) -> Range<usize> {
        let start = self.start.0 as usize;
        start..start + self.len as usize * size_of::<T>()
    }
}

/// The buffers of a scattered read or a gathered write.
pub type Buffers = Array<Array<u8>>;

/// The most buffers that one transfer uses. With more, it comes out short, which WASI allows.
const MAX_BUFFERS: usize = 16;

/// The memory that the module exports, if there is one.
pub struct Guest<'a>(Option<&'a mut [u8]>);

impl<'a> Guest<'a> {
    pub fn new(memory: Option<&'a mut [u8]>) -> Self {
        Guest(memory)
    }

    pub fn slice<T: Plain>(&self, array: Array<T>) -> Result<&[T]> {
        let memory = self.0.as_deref().ok_or(NO_MEMORY)?;
        let start = memory.get(array.bytes()).ok_or(OUT_OF_BOUNDS)?.as_ptr().cast::<T>();
        if !start.is_aligned() {
            return Err(MISALIGNED.into());
        }
        // SAFETY: the bytes are in bounds and aligned, and any bytes are a `Plain` value.
        Ok(unsafe { slice::from_raw_parts(start, array.len as usize) })
    }

    pub fn slice_mut<T: Plain>(&mut self, array: Array<T>) -> Result<&mut [T]> {
        self.slice(array)?;
        let start = self.base()?.wrapping_add(array.bytes().start);
        // SAFETY: `slice` has checked the range, and the result borrows the whole memory.
        Ok(unsafe { slice::from_raw_parts_mut(start.cast(), array.len as usize) })
    }

    pub fn write<T: Plain>(&mut self, to: Ptr<T>, value: T) -> Result {
        self.slice_mut(to.array(1))?.fill(value);
        Ok(())
    }

    /// Calls `transfer` with the first of `buffers` that are not empty.
    pub fn gather<R>(&self, buffers: Buffers, transfer: impl FnOnce(&[IoSlice]) -> R) -> Result<R> {
        let mut slices = [IoSlice::new(&[]); MAX_BUFFERS];
        let mut count = 0;
        for (slot, buffer) in slices.iter_mut().zip(self.nonempty(buffers)?) {
            *slot = IoSlice::new(self.slice(buffer)?);
            count += 1;
        }
        Ok(transfer(&slices[..count]))
    }

    /// Calls `transfer` with the first of `buffers` that are not empty and do not overlap.
    pub fn scatter<R>(
        &mut self,
        buffers: Buffers,
        transfer: impl FnOnce(&mut [IoSliceMut]) -> R,
    ) -> Result<R> {
        let mut ranges = [const { 0..0 }; MAX_BUFFERS];
        let mut count = 0;
        for buffer in self.nonempty(buffers)?.take(MAX_BUFFERS) {
            self.slice(buffer)?;
            let range = buffer.bytes();
            if ranges[..count].iter().any(|other| range.start < other.end && other.start < range.end) {
                break;
            }
            ranges[count] = range;
            count += 1;
        }
        let base = self.base()?;
        // SAFETY: the ranges are in bounds and apart, and the memory is borrowed until they are dropped.
        let view =
            |range: Range<usize>| unsafe { slice::from_raw_parts_mut(base.add(range.start), range.len()) };
        Ok(transfer(&mut ranges.map(|range| IoSliceMut::new(view(range)))[..count]))
    }

    fn nonempty(&self, buffers: Buffers) -> Result<impl Iterator<Item = Array<u8>>> {
        Ok(self.slice(buffers)?.iter().copied().filter(|buffer| buffer.len > 0))
    }

    fn base(&mut self) -> Result<*mut u8> {
        Ok(self.0.as_deref_mut().ok_or(NO_MEMORY)?.as_mut_ptr())
    }
}

const NO_MEMORY: Stop = Stop::Trap("the module exports no memory named `memory`");
const OUT_OF_BOUNDS: Stop = Stop::Trap("a pointer is out of bounds");
const MISALIGNED: Stop = Stop::Trap("a pointer is misaligned");
