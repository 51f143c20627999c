//! Where the code of each loaded module is, in a form that a signal handler can read.
//!
//! It is a list that only grows, in which the node of a module that has gone serves the next.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

use crate::runtime::arch::x64::SMALL_PAGE;

/// A range of pages is one word, so that it changes at once: the first page, above this many bits of their count.
const COUNT_BITS: u32 = 20;

struct Node {
    /// Zero if the node is free.
    pages: AtomicU64,
    next: OnceLock<&'static Node>,
}

static FIRST: Node = Node { pages: AtomicU64::new(0), next: OnceLock::new() };
/// Held to take a node, or to add one.
static WRITER: Mutex<()> = Mutex::new(());

/// Whether `address` is on a page of code that is registered.
pub fn contains(address: usize) -> bool {
    let page = (address / SMALL_PAGE) as u64;
    std::iter::successors(Some(&FIRST), |node| node.next.get().copied()).any(|node| {
        let pages = node.pages.load(Ordering::Acquire);
        page.wrapping_sub(pages >> COUNT_BITS) < pages % (1 << COUNT_BITS)
    })
}

/// Keeps some code in the list.
pub struct Registration(&'static Node);

impl Registration {
    /// `code` is whole pages, and less than 4 GiB.
    pub fn new(code: Range<usize>) -> Registration {
        let _writer = WRITER.lock().unwrap_or_else(PoisonError::into_inner);
        let mut node = &FIRST;
        while node.pages.load(Ordering::Acquire) != 0 {
            let new = || &*Box::leak(Box::new(Node { pages: AtomicU64::new(0), next: OnceLock::new() }));
            node = node.next.get_or_init(new);
        }
        let (first, count) = (code.start / SMALL_PAGE, code.len() / SMALL_PAGE);
        node.pages.store((first << COUNT_BITS | count) as u64, Ordering::Release);
        Registration(node)
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.0.pages.store(0, Ordering::Release);
    }
}
