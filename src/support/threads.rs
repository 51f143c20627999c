//! Making sure that parallel work can run, even where no thread can be made.
//!
//! Left to itself, rayon starts its global pool at the first parallel step, and panics if that fails.

use std::error::Error;
use std::sync::LazyLock;
use std::{mem, thread};

use rayon::{ThreadBuilder, ThreadPoolBuilder};

/// Leaves the work to the caller's pool or to the global one, if there is or can be either.
pub fn ensure_pool() {
    static HAS_GLOBAL_POOL: LazyLock<bool> =
        LazyLock::new(|| match ThreadPoolBuilder::new().build_global() {
            Ok(()) => true,
            // An error without a cause in the system says that the pool is already there.
            Err(error) => error.source().is_none(),
        });
    if rayon::current_thread_index().is_none() && !*HAS_GLOBAL_POOL {
        join_new_pool();
    }
}

/// Makes this thread the first worker of a new pool, for the rest of its life. The other workers start as far
/// as the system allows: one that never starts just never steals any work.
pub fn join_new_pool() {
    let start_if_possible = |worker: ThreadBuilder| {
        let _ = thread::Builder::new().spawn(|| worker.run());
        Ok(())
    };
    // This fails only if the thread is in a pool already. Dropping the pool would stop its workers.
    mem::forget(ThreadPoolBuilder::new().use_current_thread().spawn_handler(start_if_possible).build());
}
