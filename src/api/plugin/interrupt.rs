//! The handle that stops plug-ins, which may outlive them.

use std::collections::HashSet;
use std::ptr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::runtime::hosted::Instance;

/// Stops plug-ins from any thread. A clone is another handle to the same ones, and may outlive them.
///
/// [`Plugin::interrupt_handle`](crate::Plugin::interrupt_handle) gives one for a single plug-in.
/// [`Host::interrupted_by`](crate::Host::interrupted_by) takes one for all that a host makes.
///
/// ```
/// use wasmelt::{Host, Module, Trap};
///
/// let module = Module::new(r#"(func (export "spin") (loop (br 0)))"#)?;
/// let mut plugin = Host::new().instantiate(&module, ())?;
/// let handle = plugin.interrupt_handle();
/// std::thread::spawn(move || handle.interrupt());
/// assert_eq!(plugin.call("spin", &[]).unwrap_err().trap(), Some(Trap::Interrupted));
/// # Ok::<(), wasmelt::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Interrupt(Arc<Mutex<Subscribers>>);

#[derive(Debug, Default)]
struct Subscribers {
    has_fired: bool,
    /// The address of each, which is alive for as long as it is here.
    instances: HashSet<usize>,
}

impl Interrupt {
    /// A handle that has no plug-ins yet.
    pub fn new() -> Interrupt {
        Interrupt::default()
    }

    /// Ends the call that each plug-in is in with [`Trap::Interrupted`](crate::Trap::Interrupted), and every later
    /// call too. It does not wait for that. A host function that is running finishes first.
    pub fn interrupt(&self) {
        let mut subscribers = self.subscribers();
        subscribers.has_fired = true;
        for &address in &subscribers.instances {
            // SAFETY: the lock keeps it alive, and any thread may interrupt it.
            unsafe { (*ptr::with_exposed_provenance::<Instance>(address)).interrupt() };
        }
    }

    fn subscribers(&self) -> MutexGuard<'_, Subscribers> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Keeps an instance among those that a handle stops.
pub struct Subscription {
    handle: Interrupt,
    address: usize,
}

impl Subscription {
    /// # Safety
    /// The result must be dropped before `instance` is destroyed.
    pub unsafe fn new(handle: Interrupt, instance: &Instance) -> Subscription {
        let address = ptr::from_ref(instance).expose_provenance();
        let mut subscribers = handle.subscribers();
        subscribers.instances.insert(address);
        if subscribers.has_fired {
            instance.interrupt();
        }
        drop(subscribers);
        Subscription { handle, address }
    }

    pub fn handle(&self) -> Interrupt {
        self.handle.clone()
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.handle.subscribers().instances.remove(&self.address);
    }
}
