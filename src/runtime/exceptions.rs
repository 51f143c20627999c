//! Throwing exceptions, and keeping the ones that a handler asks to have a reference to.
//!
//! A throw allocates nothing: generated code fills in [`Thrown`], and the unwinder finds the handler from
//! the return addresses on the stack. A call that has a handler preserves no registers, so none need
//! restoring.

use core::iter;
use core::ops::Range;

use super::abi::{Handler, Ref, Root, Table, Thrown};
use super::heap::Heap;
use super::unwind::{CodeMap, Frame};

/// What an exception needs to know of one image.
#[derive(Clone, Copy)]
pub struct Unwindable<'a> {
    pub map: CodeMap<'a>,
    pub handlers: &'a [Handler],
    pub roots: &'a [Root],
}

/// The state that all images on one stack share. All zeros is a valid start.
#[repr(C)]
pub struct Exceptions {
    thrown: Thrown,
    /// The exception in flight, if it is also in the heap.
    stored: Ref,
    heap: Heap,
    images: (*const Unwindable<'static>, usize),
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
    pub const fn zeroed() -> Exceptions {
        // SAFETY: every field is a number or a raw pointer.
        unsafe { core::mem::zeroed() }
    }

    /// Says what is about to run, and where.
    ///
    /// # Safety
    /// `images` and `stack` must stay valid for as long as generated code runs.
    pub unsafe fn prepare(&mut self, images: &[Unwindable], stack: Range<usize>) {
        (self.images, self.stack) = ((images.as_ptr().cast(), images.len()), stack);
    }

    fn images<'a>(&self) -> &'a [Unwindable<'a>] {
        // SAFETY: only helpers call this, while the promise that `prepare` was given holds.
        unsafe { core::slice::from_raw_parts(self.images.0.cast(), self.images.1) }
    }
}

/// `Helper::Throw`
///
/// # Safety
/// `stored` is null or a live exception, and `link` points at a return address in generated code.
pub unsafe extern "C" fn throw(exceptions: &mut Exceptions, stored: Ref, link: *const usize) -> Landing {
    exceptions.stored = stored;
    // SAFETY: the caller vouches for both, the stack is mapped, and a handler's tag is in its image.
    unsafe {
        if stored != 0 {
            exceptions.heap.load(stored, &mut exceptions.thrown);
        }
        let images = exceptions.images();
        let caller = |&frame: &Frame| {
            images.iter().find_map(|image| image.map.caller(frame, exceptions.stack.clone()))
        };
        let mut frames = iter::successors(Some(Frame { pc: *link, sp: link.add(1).addr() }), caller);
        let landing = |frame: Frame| {
            let pc = images.iter().find_map(|image| image.landing(frame.pc, exceptions.thrown.tag))?;
            Some(Landing { pc, sp: frame.sp })
        };
        frames.find_map(landing).unwrap_or_default()
    }
}

/// `Helper::Keep`
///
/// # Safety
/// Every reference that generated code holds must be on the stack or in a root.
pub unsafe extern "C" fn keep(exceptions: &mut Exceptions) -> Ref {
    if exceptions.stored == 0 {
        let here = 0usize;
        let stack = (&raw const here).addr()..exceptions.stack.end;
        let roots = exceptions.images().iter().flat_map(|image| {
            // SAFETY: the image is loaded.
            image.roots.iter().map(|&root| unsafe { image.words(root) })
        });
        // SAFETY: the ranges are mapped, and the caller vouches that they hold every reference.
        exceptions.stored = unsafe { exceptions.heap.store(&exceptions.thrown, roots.chain([stack])) };
    }
    exceptions.stored
}

impl Unwindable<'_> {
    fn at(&self, offset: u32) -> usize {
        self.map.code.as_ptr().addr() + offset as usize
    }

    /// Where the call that returns to `pc` handles `tag`.
    unsafe fn landing(&self, pc: usize, tag: usize) -> Option<usize> {
        let from = self.handlers.partition_point(|handler| self.at(handler.site) < pc);
        let mut handlers = self.handlers[from..].iter().take_while(|handler| self.at(handler.site) == pc);
        let catches = |handler: &&Handler| {
            // SAFETY: the offset is that of a pointer in the image's data.
            handler.tag == Handler::ANY || unsafe { *(self.at(handler.tag) as *const usize) } == tag
        };
        handlers.find(catches).map(|handler| self.at(handler.landing))
    }

    /// The addresses of the references in a root.
    unsafe fn words(&self, Root { record, is_table }: Root) -> Range<usize> {
        if is_table == 0 {
            return self.at(record)..self.at(record) + size_of::<Ref>();
        }
        // SAFETY: the offset is that of a table's record.
        let table = unsafe { &*(self.at(record) as *const Table) };
        table.base.addr()..table.base.addr() + table.len as usize * size_of::<Ref>()
    }
}
