//! `thread-spawn`, and the life of the thread that it starts.
//!
//! The thread is one more instance of the module on the same memories. It applies the segments, runs the start
//! function, calls `wasi_thread_start`, and then gives back all that it had.

use core::sync::atomic::{AtomicU32, Ordering};

use super::kernel::SignalSet;
use super::process::Process;
use super::storage::Storage;
use super::thread::Thread;
use super::{ending, survey};
use crate::runtime::abi::Slot;
use crate::runtime::arch::x64;

/// The proposal keeps an id's top three bits for libraries, and has no id 0.
const MAX_ID: u32 = (1 << 29) - 1;

/// Ids are counted, so they tell the module nothing of the machine, and none comes twice.
static LAST_ID: AtomicU32 = AtomicU32::new(0);

/// What a new thread is handed, at the top of its stack.
struct Handover {
    storage: Storage,
    id: u32,
    argument: u32,
    /// The signals to block once it can handle the others.
    blocked: SignalSet,
}

/// Starts a thread and returns its id, unless ids or the system's resources have run out.
pub fn spawn(argument: u32) -> Option<u32> {
    let manifest = Process::current().manifest;
    if manifest.threads[0].calls.is_empty() {
        return None;
    }
    let mut storage = Storage::new(manifest).ok()?;
    let id = next_id()?;
    let handover = storage.stack.set_aside(size_of::<Handover>()).cast::<Handover>();
    let (top, header) = (storage.stack.usable().end, storage.header);

    // The new thread inherits this, and so takes no signal before it is ready.
    let blocked = SignalSet::ALL.block();
    ending::add_thread();
    // SAFETY: the room was set aside for the record, and the rest of the stack is unused. If no thread starts,
    // the record is still ours to drop, once it has moved out of the mapping that it owns.
    let has_started = unsafe {
        handover.write(Handover { storage, id, argument, blocked });
        let has_started = x64::thread::spawn(run, handover, top, header.cast());
        if !has_started {
            ending::remove_thread();
            drop(handover.read());
        }
        has_started
    };
    blocked.block_only();
    if has_started { Some(id) } else { None }
}

fn next_id() -> Option<u32> {
    let advance = |last| if last < MAX_ID { Some(last + 1) } else { None };
    Some(LAST_ID.try_update(Ordering::Relaxed, Ordering::Relaxed, advance).ok()? + 1)
}

/// # Safety
/// This must be the first function of a new thread, on the stack and with the data that `handover` describes.
unsafe extern "C" fn run(handover: *mut Handover) -> ! {
    let manifest = Process::current().manifest;
    // SAFETY: the spawner has given the record up.
    let Handover { storage, id, argument, blocked } = unsafe { handover.read() };
    let thread = Thread::new(manifest, storage, survey::timer());
    // SAFETY: it moves only once signals are blocked again.
    unsafe { thread.install() };
    #[cfg(feature = "training")]
    let mut member = super::training::Member::new(&thread.storage);
    #[cfg(feature = "training")]
    // SAFETY: signals are still blocked, and it leaves below.
    unsafe {
        super::training::Member::join(&raw mut member)
    };
    blocked.block_only();
    survey::schedule(&thread);

    let mut values: [Slot; 2] = [id.into(), argument.into()];
    for call in manifest.threads[0].calls.iter() {
        let (entry, code) = call.parts();
        // SAFETY: the compiler made the entry for this code, which takes these values or none.
        unsafe { entry(values.as_mut_ptr(), code) };
    }

    SignalSet::ALL.block();
    #[cfg(feature = "training")]
    // SAFETY: it joined above, and signals are blocked.
    unsafe {
        super::training::Member::leave(&raw mut member)
    };
    ending::remove_thread();
    drop(thread.survey_timer);
    // SAFETY: the instance has run its course, and signals are blocked.
    unsafe { thread.storage.release_and_exit(manifest) }
}
