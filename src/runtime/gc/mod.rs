//! The garbage collector, for structs, arrays and exceptions. `docs/gc.md` describes it as a whole.
//!
//! It is generational, and its old generation is a mark-region heap in the manner of Immix (Blackburn and McKinley).
//! Both generations share one `space` of lines. Generated code allocates in runs of free lines, and the objects there
//! are *young*. A `minor` collection moves the live ones out, and a `major` one frees the lines of dead old objects.
//! Stacks are scanned conservatively, as in Bartlett's mostly-copying collector, so code needs no stack maps.
//!
//! In the stub, the functions that are not inlined have a section of their own, `.collector`. An executable that
//! allocates nothing leaves it out.

mod bitmap;
mod major;
mod minor;
mod objects;
mod pacing;
mod roots;
mod space;

use core::slice;

pub use self::roots::Roots;

use self::pacing::Pacing;
use self::space::{Run, Space};
use super::abi::Ref;
use super::object::{Shapes, Span};

/// The least and the most that generated code is given at a time, unless one object needs more. It is zeroed just
/// before it is used, so it should fit in the first cache.
const MIN_SPAN: usize = 1 << 10;
const MAX_SPAN: usize = 16 << 10;

/// What a heap is told about the program that it serves.
#[derive(Clone, Copy)]
pub struct Config<'a> {
    pub shapes: Shapes<'a>,
    /// The most bytes that objects may take. It must be the same each time.
    pub limit: usize,
    /// Whether to collect very often, and to poison what is freed.
    pub stress: bool,
}

#[repr(C)]
pub struct Heap {
    /// The end of the remembered set, to which the write barrier appends. It lists the old objects that have had a
    /// reference stored in them since the last collection.
    pub remembered_end: *mut Ref,
    space: Space,
    pacing: Pacing,
    /// Where the runtime's own objects go.
    own_span: Span,
}

impl Heap {
    /// It is all zeros, and maps nothing until the first allocation.
    pub const EMPTY: Heap = Heap {
        remembered_end: core::ptr::null_mut(),
        space: Space::UNMAPPED,
        pacing: Pacing::NEW,
        own_span: Span { cursor: 0, limit: 0 },
    };

    /// A new span, with `bytes` already taken from it, or none if the heap is full. It may collect first.
    ///
    /// # Safety
    /// `roots` must hold every reference from outside the heap. Every object must be complete, and have its type in
    /// the shapes of `config`.
    #[inline(never)]
    #[cfg_attr(stub, unsafe(link_section = ".collector"))]
    pub unsafe fn refill(&mut self, bytes: usize, config: &Config, roots: &Roots) -> Option<Span> {
        if bytes > config.limit {
            return None;
        }
        if !self.space.is_mapped() {
            self.space = Space::map(config.limit)?;
            self.remembered_end = self.space.remembered;
        }
        if self.pacing.is_minor_due(config.stress) {
            // SAFETY: the caller vouches for the roots and the objects.
            unsafe { self.collect(config, roots, false) };
        }
        let (least, most) = if config.stress { (bytes, bytes) } else { (bytes.max(MIN_SPAN), MAX_SPAN) };
        // Once the heap is nearly full, any gap will do.
        let mut run = self.space.take(least, most).or_else(|| self.space.take(bytes, most));
        for is_major in [false, true] {
            if run.is_none() {
                // SAFETY: as above.
                unsafe { self.collect(config, roots, is_major) };
                run = self.space.take(bytes, most);
            }
        }
        let Run { start, end } = run?;
        self.pacing.note_allocated(end - start);
        Some(Span { cursor: end - bytes, limit: start })
    }

    /// The address of `bytes` zeros, which must be made an object before anything else is allocated.
    ///
    /// # Safety
    /// As for [`Heap::refill`].
    #[inline(always)]
    pub unsafe fn allocate(&mut self, bytes: usize, config: &Config, roots: &Roots) -> Option<Ref> {
        if self.own_span.cursor - self.own_span.limit >= bytes {
            self.own_span.cursor -= bytes;
        } else {
            // SAFETY: the caller vouches for the roots and the objects.
            self.own_span = unsafe { self.refill(bytes, config, roots) }?;
        }
        Some(self.own_span.cursor)
    }

    /// Collects the young objects, and the old ones too if that `is_major` or is due.
    ///
    /// # Safety
    /// As for [`Heap::refill`], and the space must be mapped.
    #[inline(never)]
    #[cfg_attr(stub, unsafe(link_section = ".collector"))]
    unsafe fn collect(&mut self, config: &Config, roots: &Roots, is_major: bool) {
        roots.retire_spans();
        self.own_span = Span::default();
        let start = self.space.remembered;
        // SAFETY: the barrier has written the set up to its end, and the caller vouches for the rest.
        let work = unsafe {
            let remembered = slice::from_raw_parts(start, self.remembered_end.offset_from_unsigned(start));
            minor::collect(&mut self.space, config.shapes, roots, remembered)
        };
        self.remembered_end = start;
        self.space.reclaim_runs(config.stress);
        self.pacing.note_minor(&work, config.stress);

        if is_major || self.pacing.is_major_due(self.space.occupied_bytes, config.stress) {
            // SAFETY: no object is young any more.
            unsafe { major::collect(&mut self.space, config.shapes, roots) };
            self.pacing.note_major(self.space.occupied_bytes);
            if config.stress {
                self.space.poison_all_free();
            } else {
                self.space.release_free(self.pacing.headroom());
            }
        }
    }
}
