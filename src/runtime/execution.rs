//! The state that all images on one stack share: the exception in flight, and the heap.

use core::mem::{MaybeUninit, offset_of};
use core::ops::Range;
use core::ptr;

use super::abi::{MAX_PAYLOAD, Ref, Thrown};
use super::arch::x64::stack_pointer;
use super::gc::{Config, Heap, Roots};
use super::object::{Span, Supertypes};
use super::unwind::LoadedImage;

#[repr(C)]
pub struct Execution {
    pub(super) thrown: Thrown,
    /// The supertypes of each type of a store. An executable has no need of them.
    supertypes: *const Supertypes,
    heap: Heap,
    /// Valid only while generated code runs, and so are the lifetimes within.
    surroundings: MaybeUninit<Surroundings<'static>>,
}

/// What is about to run, and where.
pub struct Surroundings<'a> {
    pub images: &'a [LoadedImage<'a>],
    pub stack: Range<usize>,
    pub heap: Config<'a>,
    pub supertypes: &'a [Supertypes],
}

/// Where generated code finds the fields that it uses. [`Thrown`] is at the start.
#[cfg(not(stub))]
impl Execution {
    pub const SUPERTYPES: usize = offset_of!(Execution, supertypes);
    pub const REMEMBERED_END: usize = offset_of!(Execution, heap.remembered_end);
}
const _: () = assert!(offset_of!(Execution, thrown) == 0);

impl Execution {
    /// It is all zeros, so a static takes no room in a file.
    pub const fn new() -> Execution {
        Execution {
            thrown: Thrown { payload: [0; MAX_PAYLOAD], tag: 0, len: 0, traced: 0, stored: 0 },
            supertypes: ptr::null(),
            heap: Heap::EMPTY,
            surroundings: MaybeUninit::zeroed(),
        }
    }

    /// Frees the heap, after which it is as good as new.
    #[cfg(stub)]
    pub fn clear(&mut self) {
        self.thrown.stored = 0;
        self.heap = Heap::EMPTY;
    }

    /// Every helper that takes an `Execution` relies on this.
    pub fn prepare(&mut self, surroundings: Surroundings) {
        self.supertypes = surroundings.supertypes.as_ptr();
        // SAFETY: the two types differ only in a lifetime, for which whoever reads the field must vouch.
        unsafe { self.surroundings.as_mut_ptr().cast::<Surroundings>().write(surroundings) };
    }

    /// # Safety
    /// What [`Execution::prepare`] was last given must still be there.
    pub(super) unsafe fn surroundings(&self) -> &Surroundings<'_> {
        // SAFETY: the caller vouches for it.
        unsafe { self.surroundings.assume_init_ref() }
    }

    /// Calls `action` with all that it takes to allocate.
    ///
    /// # Safety
    /// What [`Execution::prepare`] was last given must still be there, and this must run on that stack.
    #[inline(always)]
    pub(super) unsafe fn with_heap<T>(&mut self, action: impl FnOnce(&mut Heap, &Config, &Roots) -> T) -> T {
        // SAFETY: the caller vouches for the images and the stack.
        unsafe {
            let Surroundings { images, stack, heap, .. } = self.surroundings.assume_init_ref();
            let roots = Roots::new(images, stack_pointer()..stack.end, &self.thrown);
            action(&mut self.heap, heap, &roots)
        }
    }
}

impl Default for Execution {
    fn default() -> Execution {
        Execution::new()
    }
}

/// `Helper::Refill`
///
/// # Safety
/// As for [`Execution::with_heap`]. Every reference that generated code holds must be on that stack or in a root,
/// and `span` must be a root's.
#[cfg_attr(stub, unsafe(link_section = ".collector"))]
pub unsafe extern "C" fn refill(execution: &mut Execution, span: *mut Span, bytes: usize) -> Ref {
    // SAFETY: the caller vouches for all of it. Generated code completes each object before it allocates the next.
    unsafe {
        let fresh =
            execution.with_heap(|heap, config, roots| heap.refill(bytes, config, roots)).unwrap_or_default();
        span.write(fresh);
        fresh.cursor
    }
}
