//! Checked access to the module's memory. As WASI requires, a pointer that is out of bounds or
//! misaligned traps.
//!
//! There is a type of unchecked pointer for each `imports::Role` that touches memory.
//!
//! Other threads may write the memory at any time. So a value is copied out before anything looks at it, and
//! copied in once it is whole. The copying is in assembly, to which a race is no undefined behaviour.

use core::cell::{Cell, UnsafeCell};
use core::marker::PhantomData;
use core::mem::{self, MaybeUninit};
use core::ops::Range;
use core::{ptr, slice};

use linux_raw_sys::general::{PATH_MAX, UIO_MAXIOV, iovec};
use rustix::io::{Errno, IoSlice, IoSliceMut};

use super::error::{Result, Stop};
use super::list::List;
use crate::runtime::abi::Memory;
use crate::runtime::arch::x64::bulk;
use crate::runtime::lock::HAS_THREADS;

/// A type that can be copied to and from the module's memory.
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

/// Room for the two paths that a call may take. Without threads they need no copies.
const PATHS_LEN: usize = if HAS_THREADS { 2 * PATH_MAX as usize } else { 0 };

/// The memory that the module exports, if there is one, for the length of one call.
pub struct Guest {
    memory: Option<*mut [u8]>,
    /// The copies of the call's paths, which take the first `paths_used` bytes.
    paths: UnsafeCell<MaybeUninit<[u8; PATHS_LEN]>>,
    paths_used: Cell<usize>,
}

impl Guest {
    /// # Safety
    /// `memory` must be reserved, and stay so.
    pub unsafe fn new(memory: Option<&Memory>) -> Guest {
        Guest {
            memory: memory.map(|memory| ptr::slice_from_raw_parts_mut(memory.base, memory.size() as usize)),
            paths: UnsafeCell::new(MaybeUninit::uninit()),
            paths_used: Cell::new(0),
        }
    }

    /// The bytes of a path, which stay as they are while they are borrowed. So what is checked is what is used.
    pub fn path(&self, Input(array): Input) -> Result<&[u8]> {
        let (mut start, len) = (self.locate(array)?, array.len as usize);
        if len >= PATH_MAX as usize {
            return Err(Errno::NAMETOOLONG.into());
        }
        if HAS_THREADS {
            let used = self.paths_used.replace(self.paths_used.get() + len);
            assert!(used + len <= size_of_val(&self.paths));
            // SAFETY: the source is in bounds, and no earlier path has these bytes of the room.
            start = unsafe { bulk::copy(self.paths.get().cast::<u8>().add(used), start, len) };
        }
        // SAFETY: the bytes are a copy. Or else they are in bounds, there is no other thread, and each method
        // that writes borrows this exclusively.
        Ok(unsafe { slice::from_raw_parts(start, len) })
    }

    /// The bytes themselves, which only a stub without threads can lend.
    #[cfg(feature = "components")]
    pub fn bytes(&self, Input(array): Input) -> Result<&[u8]> {
        const { assert!(!HAS_THREADS) };
        // SAFETY: they are in bounds, there is no other thread, and each method that writes borrows this exclusively.
        Ok(unsafe { slice::from_raw_parts(self.locate(array)?, array.len as usize) })
    }

    #[cfg(feature = "components")]
    pub fn bytes_mut(&mut self, Output(array): Output) -> Result<&mut [u8]> {
        const { assert!(!HAS_THREADS) };
        // SAFETY: they are in bounds, there is no other thread, and this is borrowed exclusively.
        Ok(unsafe { slice::from_raw_parts_mut(self.locate(array)?, array.len as usize) })
    }

    /// The element at `position`, if all of `input` is in bounds.
    pub fn read_at<T: Plain>(&self, Input(array): Input<T>, position: usize) -> Result<T> {
        let start = self.locate(array)?;
        assert!(position < array.len as usize);
        let mut value = MaybeUninit::<T>::uninit();
        // SAFETY: the element is in bounds, and any bytes are a `Plain` value.
        unsafe {
            bulk::copy(value.as_mut_ptr().cast(), start.add(position).cast(), size_of::<T>());
            Ok(value.assume_init())
        }
    }

    /// Sets the element at `position`, if all of `output` is in bounds.
    pub fn write_at<T: Plain>(&mut self, Output(array): Output<T>, position: usize, value: T) -> Result {
        let start = self.locate(array)?;
        assert!(position < array.len as usize);
        // SAFETY: the element is in bounds.
        unsafe { bulk::copy(start.add(position).cast(), (&raw const value).cast(), size_of::<T>()) };
        Ok(())
    }

    pub fn write<T: Plain>(&mut self, Out(array): Out<T>, value: T) -> Result {
        self.write_at(Output(array), 0, value)
    }

    pub fn room(&mut self, Output(array): Output) -> Result<Room<'_>> {
        Ok(Room { start: self.locate(array)?, len: array.len as usize, borrow: PhantomData })
    }

    /// How many bytes a write of `buffers` moves if it is whole.
    pub fn gathered_len(&self, Gather(buffers): Gather) -> Result<usize> {
        let mut len = 0;
        self.visit_buffers(buffers, &mut |buffer| {
            len += buffer.len();
            Ok(())
        })?;
        Ok(len.min(MAX_TRANSFER))
    }

    /// The bytes that would be at `window` if `buffers` were joined. Only the kernel may read them.
    pub fn gather(&self, Gather(buffers): Gather, window: Range<usize>) -> Result<Slices<IoSlice<'_>>> {
        let mut slices = Slices::new();
        let mut position = 0;
        self.visit_buffers(buffers, &mut |buffer| {
            let start = window.start.saturating_sub(position);
            let end = window.end.saturating_sub(position).min(buffer.len());
            position += buffer.len();
            if start < end {
                let raw =
                    iovec { iov_base: buffer.wrapping_byte_add(start).cast(), iov_len: (end - start) as u64 };
                // SAFETY: an `IoSlice` is an `iovec`. The bytes are in bounds, and no reference to them is made.
                slices.push(unsafe { mem::transmute::<iovec, IoSlice>(raw) })?;
            }
            Ok(())
        })?;
        Ok(slices)
    }

    /// `buffers`, which only the kernel may fill. They may overlap.
    pub fn scatter(&mut self, Scatter(buffers): Scatter) -> Result<Slices<IoSliceMut<'_>>> {
        let mut slices = Slices::new();
        self.visit_buffers(buffers, &mut |buffer| {
            let raw = iovec { iov_base: buffer.cast(), iov_len: buffer.len() as u64 };
            // SAFETY: an `IoSliceMut` is an `iovec`. The bytes are in bounds, and no reference to them is made.
            Ok(slices.push(unsafe { mem::transmute::<iovec, IoSliceMut>(raw) })?)
        })?;
        Ok(slices)
    }

    /// Copies as much of `bytes` as fits into `buffers`, and returns how much that was.
    pub fn fill(&mut self, Scatter(buffers): Scatter, bytes: &[u8]) -> Result<usize> {
        // The list is copied first, since it may lie in one of its own buffers.
        let mut list = Slices::new();
        self.visit_buffers(buffers, &mut |buffer| Ok(list.push(buffer)?))?;
        let mut copied = 0;
        for &buffer in list.iter() {
            copied +=
                Room { start: buffer.cast(), len: buffer.len(), borrow: PhantomData }.put(&bytes[copied..]);
        }
        Ok(copied)
    }

    /// Checks and visits the buffers that are not empty, up to Linux's limit. With more, a transfer comes out
    /// short.
    fn visit_buffers(&self, buffers: Input<Buffer>, visit: &mut dyn FnMut(*mut [u8]) -> Result) -> Result {
        self.locate(buffers.0)?;
        let mut used = 0;
        for position in 0..buffers.0.len as usize {
            let buffer = self.read_at(buffers, position)?;
            if buffer.len > 0 {
                visit(ptr::slice_from_raw_parts_mut(self.locate(buffer)?, buffer.len as usize))?;
                used += 1;
            }
            if used == UIO_MAXIOV {
                break;
            }
        }
        Ok(())
    }

    /// The start of `array`, if all of it is in bounds and aligned.
    fn locate<T>(&self, array: Array<T>) -> Result<*mut T> {
        Ok(self.locate_bytes(array.address, array.len as usize * size_of::<T>(), align_of::<T>())?.cast())
    }

    fn locate_bytes(&self, address: u32, len: usize, alignment: usize) -> Result<*mut u8> {
        let memory = self.memory.ok_or(NO_MEMORY)?;
        let offset = address as usize;
        if offset + len > memory.len() {
            return Err(OUT_OF_BOUNDS.into());
        }
        // The memory itself is aligned to a page.
        if offset & (alignment - 1) != 0 {
            return Err(MISALIGNED.into());
        }
        Ok(memory.cast::<u8>().wrapping_add(offset))
    }
}

/// The part of one of the module's buffers that is still free.
pub struct Room<'a> {
    start: *mut u8,
    len: usize,
    borrow: PhantomData<&'a mut Guest>,
}

impl Room<'_> {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Takes as much of `bytes` as fits, and returns how much that was.
    pub fn put(&mut self, bytes: &[u8]) -> usize {
        let count = bytes.len().min(self.len);
        // SAFETY: the room is in bounds.
        unsafe { bulk::copy(self.start, bytes.as_ptr(), count) };
        self.skip(count);
        count
    }

    /// Passes over as many of `count` bytes as there are.
    pub fn skip(&mut self, count: usize) {
        let count = count.min(self.len);
        self.start = self.start.wrapping_add(count);
        self.len -= count;
    }

    /// The address of the free bytes, for the kernel to fill.
    pub fn address(&self) -> usize {
        self.start.expose_provenance()
    }
}
