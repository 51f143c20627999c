//! The words outside the heap that may point into it.

use core::ops::Range;
use core::ptr;

use crate::runtime::abi::{Ref, Root, Table, Thrown};
use crate::runtime::arch::x64::load_word;
use crate::runtime::object::Span;
use crate::runtime::unwind::LoadedImage;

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

    #[inline(never)]
    #[cfg_attr(stub, unsafe(link_section = ".collector"))]
    pub fn for_each(&self, visit: &mut dyn FnMut(usize)) {
        visit(self.thrown.stored);
        for &slot in &self.thrown.payload[..self.thrown.traced as usize] {
            visit(slot as Ref);
        }
        let mut visit_all = |words: Range<usize>| {
            for address in words.step_by(size_of::<Ref>()) {
                // SAFETY: the stack and the records are mapped.
                visit(unsafe { load_word(address) });
            }
        };
        visit_all(self.stack.clone());
        for image in self.images {
            for root in image.roots {
                let record = image.roots_base + root.record as usize;
                match root.words {
                    Root::SPAN => {}
                    Root::TABLE => {
                        // SAFETY: the offset is that of a table's record.
                        let table: &Table = unsafe { &*ptr::with_exposed_provenance(record) };
                        visit_all(
                            table.base.addr()..table.base.addr() + table.len as usize * size_of::<Ref>(),
                        );
                    }
                    words => visit_all(record..record + words as usize * size_of::<Ref>()),
                }
            }
        }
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
