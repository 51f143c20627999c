//! The words outside the heap that may point into it.

use core::ops::Range;
use core::ptr;

use crate::runtime::abi::{Ref, Root, Table, Thrown};
use crate::runtime::arch::x64::load_word;
use crate::runtime::object::Span;
use crate::runtime::unwind::LoadedImage;

const WORD: usize = size_of::<Ref>();

pub struct Roots<'a> {
    images: &'a [LoadedImage<'a>],
    stack: Range<usize>,
    thrown: &'a Thrown,
}

impl<'a> Roots<'a> {
    /// # Safety
    /// The images must be loaded, with the provenance of their records exposed, and `stack` must be readable. No
    /// generated code may run while the result is in use.
    pub unsafe fn new(images: &'a [LoadedImage<'a>], stack: Range<usize>, thrown: &'a Thrown) -> Roots<'a> {
        Roots { images, stack, thrown }
    }

    #[inline(always)]
    pub fn words(&self) -> Words<'_> {
        let traced = self.thrown.payload[..self.thrown.traced as usize].as_ptr_range();
        let stored = ptr::from_ref(&self.thrown.stored).expose_provenance();
        let ranges =
            [stored..stored + WORD, traced.start.expose_provenance()..traced.end.addr(), self.stack.clone()];
        Words { ranges, images: self.images, next_root: 0 }
    }

    /// Takes from each image the span that it allocates in.
    pub fn retire_spans(&self) {
        for image in self.images {
            for root in image.roots.iter().filter(|root| root.words == Root::SPAN) {
                let span = ptr::with_exposed_provenance_mut::<Span>(image.roots_base + root.record as usize);
                // SAFETY: the offset is that of a span's record, and the code that uses it is not running.
                unsafe { span.write(Span::default()) };
            }
        }
    }
}

/// The words of all roots.
pub struct Words<'a> {
    /// The addresses that are still to be read, before the next root of the first of `images`.
    ranges: [Range<usize>; 3],
    images: &'a [LoadedImage<'a>],
    next_root: usize,
}

impl Iterator for Words<'_> {
    type Item = usize;

    #[inline(never)]
    #[cfg_attr(stub, unsafe(link_section = ".collector"))]
    fn next(&mut self) -> Option<usize> {
        loop {
            for range in self.ranges.iter_mut().rev() {
                if range.start < range.end {
                    range.start += WORD;
                    // SAFETY: the stack and the records are mapped.
                    return Some(unsafe { load_word(range.start - WORD) });
                }
            }
            let (image, later) = self.images.split_first()?;
            let Some(root) = image.roots.get(self.next_root) else {
                (self.images, self.next_root) = (later, 0);
                continue;
            };
            self.next_root += 1;
            let record = image.roots_base + root.record as usize;
            self.ranges[2] = match root.words {
                Root::SPAN => 0..0,
                Root::TABLE => {
                    // SAFETY: the offset is that of a table's record.
                    let table: &Table = unsafe { &*ptr::with_exposed_provenance(record) };
                    table.base.addr()..table.base.addr() + table.len as usize * WORD
                }
                words => record..record + words as usize * WORD,
            };
        }
    }
}
