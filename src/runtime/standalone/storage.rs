//! The memory that a thread has to itself.
//!
//! With threads, it is all one mapping, so that starting and ending one take few system calls:
//!
//! ```text
//! | guard | stack | signal stack | Exceptions | ThreadHeader, and the instance's records |
//! ```
//!
//! Without, the records are in the image, and all but the stack is static.

use core::ptr;

use rustix::io;

use super::kernel::SignalStack;
use super::waiters;
use crate::runtime::abi::{Table, ThreadHeader};
use crate::runtime::arch::x64::SMALL_PAGE;
use crate::runtime::exceptions::{Exceptions, Unwindable};
use crate::runtime::lock::HAS_THREADS;
use crate::runtime::manifest::Manifest;
use crate::runtime::stack::Stack;

#[used]
#[unsafe(no_mangle)]
static mut EXCEPTIONS: Exceptions = Exceptions::new();

static mut SIGNAL_STACK: SignalStack = [0; _];

pub struct Storage {
    pub stack: Stack,
    pub signal_stack: *mut SignalStack,
    pub exceptions: *mut Exceptions,
    /// Null in a program without threads.
    pub header: *mut ThreadHeader,
}

impl Storage {
    /// Maps a stack and, if the program has threads, the records of a new instance.
    pub fn new(manifest: &Manifest) -> io::Result<Storage> {
        let stack_size = manifest.stack_size as usize;
        if !HAS_THREADS {
            return Ok(Storage {
                stack: Stack::new(stack_size)?,
                signal_stack: &raw mut SIGNAL_STACK,
                exceptions: &raw mut EXCEPTIONS,
                header: ptr::null_mut(),
            });
        }

        let plan = &manifest.threads[0];
        let above = size_of::<SignalStack>() + size_of::<Exceptions>() + plan.len as usize;
        let mut stack = Stack::new(stack_size + above.next_multiple_of(SMALL_PAGE))?;
        let header = stack.set_aside(plan.len as usize).cast::<ThreadHeader>();
        // Zeros are what `Exceptions::new` gives.
        let exceptions = stack.set_aside(size_of::<Exceptions>()).cast::<Exceptions>();
        let signal_stack = stack.set_aside(size_of::<SignalStack>()).cast();
        let storage = Storage { stack, signal_stack, exceptions, header };

        // SAFETY: the room is new, and as long as the plan asks. That covers the template, the header at its
        // start, and each table with its elements.
        unsafe {
            ptr::copy_nonoverlapping(plan.template.as_ptr(), header.cast(), plan.template.len());
            header.write(ThreadHeader {
                this: header,
                exceptions: exceptions.cast(),
                wait: waiters::wait,
                notify: waiters::notify,
                fence: 0,
                context: ptr::null(),
            });
            for table in storage.tables(manifest) {
                (*table).base = table.add(1).cast();
            }
        }
        Ok(storage)
    }

    /// The image, as this thread's exceptions see it.
    pub fn unwindable<'a>(&self, manifest: &'a Manifest) -> Unwindable<'a> {
        let (roots, roots_base) = if HAS_THREADS {
            (&manifest.threads[0].roots, self.header.expose_provenance())
        } else {
            (&manifest.roots, manifest.code.as_ptr().addr())
        };
        Unwindable { map: manifest.code_map(), handlers: &manifest.handlers, roots, roots_base }
    }

    /// Gives back what the instance has mapped for its tables and its exceptions.
    ///
    /// # Safety
    /// The program must have threads, and the instance must never run again.
    pub unsafe fn release_instance(&self, manifest: &Manifest) {
        // SAFETY: the records are this thread's, and nothing uses them again.
        unsafe {
            for table in self.tables(manifest) {
                (*table).release();
            }
            self.exceptions.drop_in_place();
        }
    }

    fn tables(&self, manifest: &Manifest) -> impl Iterator<Item = *mut Table> {
        manifest.threads[0].tables.iter().map(|&offset| self.header.wrapping_byte_add(offset as usize).cast())
    }
}
