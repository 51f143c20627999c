//! Throwing exceptions, and keeping the ones that a handler asks to have a reference to.
//!
//! A throw allocates nothing: generated code fills in [`Thrown`], and the unwinder finds the handler from
//! the return addresses on the stack. A call that has a handler preserves no registers, so none need
//! restoring.

use core::ptr;

use super::abi::{Handler, Ref, Slot, StoredException, Thrown};
use super::arch::x64::{bulk, load_word};
use super::execution::{Execution, Surroundings};
use super::object::flags;
use super::unwind::{Frame, LoadedImage};

/// Where to go on, or zeros if nothing catches the exception.
#[derive(Default)]
#[repr(C)]
pub struct Landing {
    pc: usize,
    sp: usize,
}

/// `Helper::Throw`
///
/// # Safety
/// The images and the stack that [`Execution::prepare`] was last given must be loaded and running.
/// `return_slot` must be the place on that stack of the thrower's return address. `stored` must be null, or an
/// exception of the heap.
pub unsafe extern "C" fn throw(execution: &mut Execution, stored: Ref, return_slot: usize) -> Landing {
    execution.thrown.stored = stored;
    if stored != 0 {
        // SAFETY: the caller vouches for the exception.
        unsafe { load(ptr::with_exposed_provenance(stored), &mut execution.thrown) };
    }
    // SAFETY: the caller vouches that the images are still there.
    let Surroundings { images, stack, .. } = unsafe { execution.surroundings() };
    // SAFETY: the caller vouches that the slot is on the stack.
    let mut frame = Frame { pc: unsafe { load_word(return_slot) }, sp: return_slot + size_of::<usize>() };

    while let Some(image) = images.iter().find(|image| image.map.contains(frame.pc)) {
        // SAFETY: the image is loaded.
        if let Some(pc) = unsafe { landing(image, frame.pc, execution.thrown.tag) } {
            return Landing { pc, sp: frame.sp };
        }
        // SAFETY: the stack is mapped.
        let Some(caller) = (unsafe { image.map.caller(frame, stack.clone()) }) else { break };
        frame = caller;
    }
    Landing::default()
}

/// `Helper::Keep`
///
/// # Safety
/// The images that [`Execution::prepare`] was last given must be loaded, and this must run on the stack that
/// it was given. Every reference that generated code holds must be on that stack or in a root.
#[cfg_attr(stub, unsafe(link_section = ".collector"))]
pub unsafe extern "C" fn keep(execution: &mut Execution) -> Ref {
    let Thrown { tag, len, traced, stored, .. } = execution.thrown;
    if stored != 0 {
        return stored;
    }
    let bytes = StoredException::size(len as usize);
    // SAFETY: the caller vouches for the roots, and the object is completed below.
    let address = unsafe { execution.with_heap(|heap, config, roots| heap.allocate(bytes, config, roots)) };
    let Some(address) = address else { return 0 };
    let exception = ptr::with_exposed_provenance_mut::<StoredException>(address);
    // SAFETY: there is room for the record and its payload.
    unsafe {
        exception.write(StoredException { header: flags::EXCEPTION, len, tag, traced: traced as usize });
        let payload = execution.thrown.payload.as_ptr();
        bulk::copy(exception.add(1).cast(), payload.cast(), len as usize * size_of::<Slot>());
    }
    execution.thrown.stored = address;
    address
}

/// # Safety
/// `exception` must be an object of the heap.
unsafe fn load(exception: *const StoredException, thrown: &mut Thrown) {
    // SAFETY: the payload follows the record, and came from a `Thrown`.
    unsafe {
        let StoredException { len, tag, traced, .. } = *exception;
        (thrown.tag, thrown.len, thrown.traced) = (tag, len, traced as u32);
        bulk::copy(
            thrown.payload.as_mut_ptr().cast(),
            exception.add(1).cast(),
            len as usize * size_of::<Slot>(),
        );
    }
}

/// Where the call that returns to `pc` handles `tag`.
///
/// # Safety
/// The whole image must be loaded, from `map.code` on, with its relocations applied.
unsafe fn landing(image: &LoadedImage, pc: usize, tag: usize) -> Option<usize> {
    let address = |offset: u32| image.map.code.as_ptr().addr() + offset as usize;
    let first = image.handlers.partition_point(|handler| address(handler.site) < pc);
    for handler in &image.handlers[first..] {
        if address(handler.site) != pc {
            break;
        }
        // SAFETY: any other offset than `ANY` is that of a word in the image's data.
        if handler.tag == Handler::ANY || unsafe { load_word(image.tag_of(handler)) } == tag {
            return Some(address(handler.landing));
        }
    }
    None
}
