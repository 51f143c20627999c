//! The memory that a thread has to itself.
//!
//! With threads, it is all one mapping, so that starting and ending one take few system calls:
//!
//! ```text
//! | guard | stack | signal stack | Execution | ThreadHeader, and the instance's records |
//! ```
//!
//! Without, the records are in the image, and all but the stack is static.

use core::ptr;

use rustix::io;

use super::kernel::SignalStack;
use super::{spares, waiters};
use crate::runtime::abi::{Table, ThreadHeader};
use crate::runtime::arch::x64::{SMALL_PAGE, thread};
use crate::runtime::execution::Execution;
use crate::runtime::lock::HAS_THREADS;
use crate::runtime::manifest::Manifest;
use crate::runtime::stack::Stack;
use crate::runtime::unwind::LoadedImage;

/// A thread with more data than this leaves no spare, since clearing that would cost more than a new mapping.
const MAX_SPARE_DATA: u64 = 64 << 10;

#[used]
#[unsafe(no_mangle)]
static mut EXECUTION: Execution = Execution::new();

static mut SIGNAL_STACK: SignalStack = [0; _];

pub struct Storage {
    pub stack: Stack,
    pub signal_stack: *mut SignalStack,
    pub execution: *mut Execution,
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
                execution: &raw mut EXECUTION,
                header: ptr::null_mut(),
            });
        }

        let plan = &manifest.threads[0];
        let above = size_of::<SignalStack>() + size_of::<Execution>() + plan.len as usize;
        let size = stack_size + above.next_multiple_of(SMALL_PAGE);
        let spare = spares::take();
        let mut stack = match spare {
            // SAFETY: every thread's mapping has this size, and a spare is ours alone.
            Some(start) => unsafe { Stack::reclaim(start, size) },
            None => Stack::new(size)?,
        };
        let header = stack.set_aside(plan.len as usize).cast::<ThreadHeader>();
        // Zeros are what `Execution::new` gives, and those of a spare have been cleared.
        let execution = stack.set_aside(size_of::<Execution>()).cast::<Execution>();
        let signal_stack = stack.set_aside(size_of::<SignalStack>()).cast();
        let storage = Storage { stack, signal_stack, execution, header };

        // SAFETY: the room is ours, and as long as the plan asks. That covers the template, the header at its
        // start, and each table with its elements.
        unsafe {
            if spare.is_some() {
                header.cast::<u8>().write_bytes(0, plan.len as usize);
            }
            ptr::copy_nonoverlapping(plan.template.as_ptr(), header.cast(), plan.template.len());
            header.write(ThreadHeader {
                this: header,
                execution: execution.cast(),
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

    /// The image, as this thread's exceptions and collector see it.
    pub fn loaded_image<'a>(&self, manifest: &'a Manifest) -> LoadedImage<'a> {
        let (roots, roots_base) = if HAS_THREADS {
            (&manifest.threads[0].roots, self.header.expose_provenance())
        } else {
            (&manifest.roots, manifest.code.as_ptr().addr())
        };
        LoadedImage { map: manifest.code_map(), handlers: &manifest.handlers, roots, roots_base }
    }

    /// Gives back all that the present thread has mapped, and ends it.
    ///
    /// # Safety
    /// The program must have threads, and this must be the storage of the present one. That must have left
    /// generated code, and blocked every signal.
    pub unsafe fn release_and_exit(&self, manifest: &Manifest) -> ! {
        // SAFETY: the records and the mapping are this thread's, and nothing uses them again.
        unsafe {
            for table in self.tables(manifest) {
                (*table).release();
            }
            (*self.execution).clear();
            if manifest.threads[0].len <= MAX_SPARE_DATA {
                spares::leave_and_exit(&self.stack)
            } else {
                thread::unmap_and_exit(self.stack.mapping())
            }
        }
    }

    fn tables(&self, manifest: &Manifest) -> impl Iterator<Item = *mut Table> {
        manifest.threads[0].tables.iter().map(|&offset| self.header.wrapping_byte_add(offset as usize).cast())
    }
}
