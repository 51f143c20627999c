//! Throwing exceptions, and keeping the ones that a handler asks to have a reference to.
//!
//! A throw allocates nothing: generated code fills in [`Thrown`], and the unwinder finds the handler from
//! the return addresses on the stack. A call that has a handler preserves no registers, so none need
//! restoring.

use core::ops::Range;
use core::ptr;

use super::abi::{Handler, MAX_PAYLOAD, Ref, Root, Table, Thrown};
use super::arch::x64::{load_word, stack_pointer};
use super::heap::Heap;
use super::unwind::{CodeMap, Frame};

/// What an exception needs to know of one image.
#[derive(Clone, Copy)]
pub struct Unwindable<'a> {
    pub map: CodeMap<'a>,
    pub handlers: &'a [Handler],
    pub roots: &'a [Root],
    /// The address that the records of the roots count from: the image's, or that of the thread's data.
    pub roots_base: usize,
}

/// The state that all images on one stack share.
#[repr(C)]
pub struct Exceptions {
    thrown: Thrown,
    /// The exception in flight, if it is also in the heap.
    stored: Ref,
    heap: Heap,
    /// Valid only while generated code runs, and so is the lifetime within.
    images: *const [Unwindable<'static>],
    stack: Range<usize>,
}

/// Where to go on, or zeros if nothing catches the exception.
#[derive(Default)]
#[repr(C)]
pub struct Landing {
    pc: usize,
    sp: usize,
}

impl Exceptions {
    /// It is all zeros, so a static takes no room in a file.
    pub const fn new() -> Exceptions {
        Exceptions {
            thrown: Thrown { payload: [0; MAX_PAYLOAD], tag: 0, len: 0 },
            stored: 0,
            heap: Heap::new(),
            images: ptr::slice_from_raw_parts(ptr::null(), 0),
            stack: 0..0,
        }
    }

    /// Frees every exception, after which it is as good as new.
    #[cfg(stub)]
    pub fn clear(&mut self) {
        self.stored = 0;
        self.heap = Heap::new();
    }

    /// Says what is about to run, and where. [`throw`] and [`keep`] rely on it.
    pub fn prepare(&mut self, images: &[Unwindable], stack: Range<usize>) {
        self.images = ptr::slice_from_raw_parts(images.as_ptr().cast(), images.len());
        self.stack = stack;
    }
}

impl Default for Exceptions {
    fn default() -> Exceptions {
        Exceptions::new()
    }
}

/// `Helper::Throw`
///
/// # Safety
/// The images and the stack that [`Exceptions::prepare`] was last given must be loaded and running.
/// `return_slot` must be the place on that stack of the thrower's return address.
pub unsafe extern "C" fn throw(exceptions: &mut Exceptions, stored: Ref, return_slot: usize) -> Landing {
    exceptions.stored = stored;
    if stored != 0 {
        exceptions.heap.load(stored, &mut exceptions.thrown);
    }
    // SAFETY: the caller vouches that `prepare` has set the pointer, and that the images are still there.
    let images = unsafe { &*exceptions.images };
    // SAFETY: the caller vouches that the slot is on the stack.
    let mut frame = Frame { pc: unsafe { load_word(return_slot) }, sp: return_slot + size_of::<usize>() };

    while let Some(image) = images.iter().find(|image| image.map.contains(frame.pc)) {
        // SAFETY: the image is loaded.
        if let Some(pc) = unsafe { image.landing(frame.pc, exceptions.thrown.tag) } {
            return Landing { pc, sp: frame.sp };
        }
        // SAFETY: the stack is mapped.
        let Some(caller) = (unsafe { image.map.caller(frame, exceptions.stack.clone()) }) else { break };
        frame = caller;
    }
    Landing::default()
}

/// `Helper::Keep`
///
/// # Safety
/// The images that [`Exceptions::prepare`] was last given must be loaded, and this must run on the stack that
/// it was given. Every reference that generated code holds must be on that stack or in a root.
pub unsafe extern "C" fn keep(exceptions: &mut Exceptions) -> Ref {
    if exceptions.stored != 0 {
        return exceptions.stored;
    }
    // SAFETY: the caller vouches that `prepare` has set the pointer, and that the images are still there.
    let images = unsafe { &*exceptions.images };
    // SAFETY: each image is loaded.
    let roots = images.iter().flat_map(|image| unsafe { image.root_ranges() });
    let stack = stack_pointer()..exceptions.stack.end;
    // SAFETY: the ranges are mapped.
    exceptions.stored = unsafe { exceptions.heap.store(&exceptions.thrown, roots.chain([stack])) };
    exceptions.stored
}

impl Unwindable<'_> {
    fn address(&self, offset: u32) -> usize {
        self.map.code.as_ptr().addr() + offset as usize
    }

    /// Where the call that returns to `pc` handles `tag`.
    ///
    /// # Safety
    /// The whole image must be loaded, from `map.code` on, with its relocations applied.
    unsafe fn landing(&self, pc: usize, tag: usize) -> Option<usize> {
        let first = self.handlers.partition_point(|handler| self.address(handler.site) < pc);
        for handler in &self.handlers[first..] {
            if self.address(handler.site) != pc {
                break;
            }
            // SAFETY: any other offset than `ANY` is that of a word in the image's data.
            if handler.tag == Handler::ANY || unsafe { load_word(self.address(handler.tag)) } == tag {
                return Some(self.address(handler.landing));
            }
        }
        None
    }

    /// For each root, the addresses of its references.
    ///
    /// # Safety
    /// The records must be live, and their provenance exposed. No table may grow while the result is in use.
    unsafe fn root_ranges(&self) -> impl Iterator<Item = Range<usize>> {
        self.roots.iter().map(|root| {
            let record = self.roots_base + root.record as usize;
            if root.is_table == 0 {
                return record..record + size_of::<Ref>();
            }
            // SAFETY: the offset is that of a table's record.
            let table: &Table = unsafe { &*ptr::with_exposed_provenance(record) };
            table.base.addr()..table.base.addr() + table.len as usize * size_of::<Ref>()
        })
    }
}
