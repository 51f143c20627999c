//! Checked access to the module's memory. As WASI requires, a pointer that is out of bounds or
//! misaligned traps.
//!
//! There is a type of unchecked pointer for each `imports::Role` that touches memory.

use core::marker::PhantomData;
use core::ops::Range;
use core::{mem, slice};

use linux_raw_sys::general::{UIO_MAXIOV, iovec};
use rustix::io::{IoSlice, IoSliceMut};

use super::error::{Result, Stop};
use super::list::List;

/// A type that can be viewed in the module's memory.
///
/// # Safety
/// It has no padding, and every bit pattern is a value of it.
pub unsafe trait Plain: Copy {}

// SAFETY: an integer.
unsafe impl Plain for u8 {}
// SAFETY: an integer.
unsafe impl Plain for u32 {}
// SAFETY: an integer.
unsafe impl Plain for u64 {}
// SAFETY: two `u32`s.
unsafe impl Plain for Buffer {}

pub fn bytes_of<T: Plain>(value: &T) -> &[u8] {
    // SAFETY: a `Plain` value has no padding, so every byte is initialized.
    unsafe { slice::from_raw_parts((&raw const *value).cast(), size_of::<T>()) }
}

/// An unchecked run of `T`s.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Array<T> {
    address: u32,
    len: u32,
    element: PhantomData<T>,
}

impl<T> Array<T> {
    fn new(address: u32, len: u32) -> Self {
        Array { address, len, element: PhantomData }
    }
}

/// WASI's `iovec`.
type Buffer = Array<u8>;

/// Where to write one `T`.
pub struct Out<T>(Array<T>);

impl<T> Out<T> {
    pub fn new(address: u32) -> Self {
        Out(Array::new(address, 1))
    }
}

/// A run of `T`s to read.
#[derive(Clone, Copy)]
pub struct Input<T = u8>(Array<T>);

/// A run of `T`s to write.
#[derive(Clone, Copy)]
pub struct Output<T = u8>(Array<T>);

impl<T> Output<T> {
    pub fn address(self) -> u32 {
        self.0.address
    }
}

/// The start of an [`Input`].
pub struct InputFrom<T>(u32, PhantomData<T>);

impl<T> InputFrom<T> {
    pub fn new(address: u32) -> Self {
        InputFrom(address, PhantomData)
    }

    pub fn with_len(self, len: u32) -> Input<T> {
        Input(Array::new(self.0, len))
    }
}

/// The start of an [`Output`].
pub struct OutputFrom<T>(u32, PhantomData<T>);

impl<T> OutputFrom<T> {
    pub fn new(address: u32) -> Self {
        OutputFrom(address, PhantomData)
    }

    pub fn with_len(self, len: u32) -> Output<T> {
        Output(Array::new(self.0, len))
    }
}

/// The buffers that a gathered write takes its bytes from.
#[derive(Clone, Copy)]
pub struct Gather(pub Input<Buffer>);

/// The buffers that a scattered read fills.
pub struct Scatter(pub Input<Buffer>);

/// The buffers of one transfer, in the kernel's form.
pub type Slices<S> = List<S, 16>;

/// The most bytes that Linux moves in one call. It also keeps a count within WASI's 32 bits.
pub const MAX_TRANSFER: usize = 0x7fff_f000;

const NO_MEMORY: Stop = Stop::Trap("the module exports no memory named `memory`");
const OUT_OF_BOUNDS: Stop = Stop::Trap("a pointer is out of bounds");
const MISALIGNED: Stop = Stop::Trap("a pointer is misaligned");

/// The memory that the module exports, if there is one.
pub struct Guest<'a> {
    memory: Option<*mut [u8]>,
    borrow: PhantomData<&'a mut [u8]>,
}

impl<'a> Guest<'a> {
    pub fn new(memory: Option<&'a mut [u8]>) -> Self {
        Guest { memory: memory.map(|memory| &raw mut *memory), borrow: PhantomData }
    }

    pub fn slice<T: Plain>(&self, Input(array): Input<T>) -> Result<&[T]> {
        let start = self.locate(array)?;
        // SAFETY: the bytes are in bounds and aligned, and any bytes are a `Plain` value.
        Ok(unsafe { slice::from_raw_parts(start, array.len as usize) })
    }

    pub fn slice_mut<T: Plain>(&mut self, Output(array): Output<T>) -> Result<&mut [T]> {
        let start = self.locate(array)?;
        // SAFETY: as in `slice`, and the result borrows the whole memory.
        Ok(unsafe { slice::from_raw_parts_mut(start, array.len as usize) })
    }

    pub fn write<T: Plain>(&mut self, Out(array): Out<T>, value: T) -> Result {
        self.slice_mut(Output(array))?[0] = value;
        Ok(())
    }

    /// How many bytes a write of `buffers` moves if it is whole.
    pub fn gathered_len(&self, Gather(buffers): Gather) -> Result<usize> {
        let mut len = 0;
        for buffer in self.used_buffers(buffers)? {
            len += self.slice(Input(buffer))?.len();
        }
        Ok(len.min(MAX_TRANSFER))
    }

    /// The bytes that would be at `window` if `buffers` were joined.
    pub fn gather(&self, Gather(buffers): Gather, window: Range<usize>) -> Result<Slices<IoSlice<'_>>> {
        let mut slices = Slices::new();
        let mut position = 0;
        for buffer in self.used_buffers(buffers)? {
            let bytes = self.slice(Input(buffer))?;
            let start = window.start.saturating_sub(position);
            let end = window.end.saturating_sub(position).min(bytes.len());
            if start < end {
                slices.push(IoSlice::new(&bytes[start..end]))?;
            }
            position += bytes.len();
        }
        Ok(slices)
    }

    /// `buffers`, for the kernel to fill. They may overlap, so they must not be read as slices.
    pub fn scatter(&mut self, Scatter(buffers): Scatter) -> Result<Slices<IoSliceMut<'_>>> {
        let mut slices = Slices::new();
        for buffer in self.used_buffers(buffers)? {
            let raw = iovec { iov_base: self.locate(buffer)?.cast(), iov_len: buffer.len.into() };
            // SAFETY: an `IoSliceMut` is an `iovec`. The bytes are in bounds, and the result borrows the
            // whole memory. No reference to them is made, so overlap does no harm.
            slices.push(unsafe { mem::transmute::<iovec, IoSliceMut>(raw) })?;
        }
        Ok(slices)
    }

    /// Copies as much of `bytes` as fits into `buffers`, and returns how much that was.
    pub fn fill(&mut self, Scatter(buffers): Scatter, bytes: &[u8]) -> Result<usize> {
        // The list is copied first, since it may lie in one of its own buffers.
        let mut list = Slices::new();
        for buffer in self.used_buffers(buffers)? {
            list.push(Output(buffer))?;
        }
        let mut rest = bytes;
        for &buffer in list.iter() {
            let buffer = self.slice_mut(buffer)?;
            let (part, after) = rest.split_at(rest.len().min(buffer.len()));
            buffer[..part.len()].copy_from_slice(part);
            rest = after;
        }
        Ok(bytes.len() - rest.len())
    }

    /// The buffers that are not empty, up to Linux's limit. With more, a transfer comes out short.
    fn used_buffers(&self, buffers: Input<Buffer>) -> Result<impl Iterator<Item = Buffer>> {
        let nonempty = self.slice(buffers)?.iter().copied().filter(|buffer| buffer.len > 0);
        Ok(nonempty.take(UIO_MAXIOV as usize))
    }

    /// The start of `array`, if all of it is in bounds and aligned.
    fn locate<T>(&self, array: Array<T>) -> Result<*mut T> {
        let memory = self.memory.ok_or(NO_MEMORY)?;
        let offset = array.address as usize;
        if offset + array.len as usize * size_of::<T>() > memory.len() {
            return Err(OUT_OF_BOUNDS.into());
        }
        let start = memory.cast::<T>().wrapping_byte_add(offset);
        if !start.is_aligned() {
            return Err(MISALIGNED.into());
        }
        Ok(start)
    }
}
