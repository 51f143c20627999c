//! The table of open descriptors. The module's numbers are positions in it, and never reach the kernel.
//!
//! One thread may close a number while another is blocked on it. As in Linux, the number is free at once, and
//! the descriptor lives on until the last call that uses it returns. So no call ever sees the kernel's number
//! for one file come to mean another. A number therefore only leads to an *entry*, which counts its holders:
//!
//! ```text
//! numbers   0 -> a    1 -> c    2 closed
//! entries   a: held by 0    b: held by a read that began before 2 was closed    c: held by 1 and a write
//! ```

use core::cell::UnsafeCell;
use core::mem::MaybeUninit;
use core::num::NonZeroU16;
use core::sync::atomic::{AtomicUsize, Ordering};

use rustix::fd::OwnedFd;
use rustix::io::{Errno, Result};

use super::descriptor::{Descriptor, Directory, Fd};
use super::embedded::{Node, OpenNode};
use super::list::List;
use super::scope::Scope;
use super::streams::{OpenStream, Stream};
use super::types::FdFlags;
use crate::runtime::lock::{HAS_THREADS, Lock};

/// The most descriptors that can be open at once. Those of a hosted instance come out of its host's allowance.
const CAPACITY: usize = if cfg!(stub) { 1 << 14 } else { 1 << 8 };

/// An entry's position, plus one.
type EntryId = NonZeroU16;

struct Entry {
    /// How many hold it besides the first. Without threads, only its number does.
    other_holders: AtomicUsize,
    descriptor: UnsafeCell<MaybeUninit<Descriptor>>,
}

#[repr(C)]
struct Index {
    /// Every number before this one is open.
    search_from: usize,
    /// How many entries have ever been used, and how many of those are in `free`.
    used: u16,
    free_count: u16,
    numbers: [Option<EntryId>; CAPACITY],
    free: [Option<EntryId>; CAPACITY],
}

/// It starts as zeros, so its unused part costs neither file space nor memory.
pub struct DescriptorTable {
    index: Lock<Index>,
    entries: [Entry; CAPACITY],
}

// SAFETY: an entry's descriptor is written only while it has no holder, and holders get only shared references.
#[cfg(stub)]
unsafe impl Sync for DescriptorTable where Descriptor: Send + Sync {}

impl DescriptorTable {
    pub const fn new() -> DescriptorTable {
        const fn unused() -> Entry {
            Entry { other_holders: AtomicUsize::new(0), descriptor: UnsafeCell::new(MaybeUninit::zeroed()) }
        }
        let index = Index { search_from: 0, used: 0, free_count: 0, numbers: [None; _], free: [None; _] };
        DescriptorTable { index: Lock::new(index), entries: [const { unused() }; _] }
    }

    fn entry(&self, id: EntryId) -> &Entry {
        &self.entries[usize::from(id.get() - 1)]
    }

    /// Lets go of an entry. The last to do so closes the descriptor, which may block and so takes no lock.
    ///
    /// # Safety
    /// The caller must hold the entry, and not use it again.
    unsafe fn release(&self, id: EntryId) {
        let entry = self.entry(id);
        if HAS_THREADS {
            if entry.other_holders.fetch_sub(1, Ordering::AcqRel) > 0 {
                return;
            }
            entry.other_holders.store(0, Ordering::Relaxed);
        }
        // SAFETY: it had a holder and so a descriptor, and now nothing else can reach it.
        unsafe { (*entry.descriptor.get()).assume_init_drop() };
        self.index.lock().give_back(id);
    }
}

impl Index {
    fn entry_of(&self, fd: Fd) -> Result<EntryId> {
        match self.numbers.get(fd as usize) {
            Some(&Some(id)) => Ok(id),
            _ => Err(Errno::BADF),
        }
    }

    /// Frees a number. Its hold on the entry passes to the caller.
    fn close(&mut self, fd: Fd) -> Result<EntryId> {
        let id = self.entry_of(fd)?;
        self.numbers[fd as usize] = None;
        self.search_from = self.search_from.min(fd as usize);
        Ok(id)
    }

    /// An entry that has no holder.
    fn take(&mut self) -> Option<EntryId> {
        if self.free_count > 0 {
            self.free_count -= 1;
            return self.free[usize::from(self.free_count)];
        }
        if usize::from(self.used) == CAPACITY {
            return None;
        }
        self.used += 1;
        EntryId::new(self.used)
    }

    fn give_back(&mut self, id: EntryId) {
        self.free[usize::from(self.free_count)] = Some(id);
        self.free_count += 1;
    }
}

/// One call's view of the table. It holds each descriptor that it has looked up, until it is dropped.
pub struct Descriptors<'a> {
    table: &'a DescriptorTable,
    held: UnsafeCell<List<EntryId, 8>>,
}

impl<'a> Descriptors<'a> {
    /// # Safety
    /// In a stub without threads, which counts no holders, there must be no other view.
    pub unsafe fn new(table: &'a DescriptorTable) -> Descriptors<'a> {
        Descriptors { table, held: UnsafeCell::new(List::new()) }
    }

    /// Opens the three standard streams under their usual numbers. This comes before any other grant.
    #[cfg(stub)]
    pub fn grant_streams(&mut self) -> Result<()> {
        for stream in Stream::ALL {
            self.insert(Descriptor::Stream(OpenStream::new(stream)))?;
        }
        Ok(())
    }

    /// Hands the module a directory, which it knows by `name`.
    pub fn grant_directory(
        &mut self,
        fd: OwnedFd,
        name: &'static [u8],
        scope: Scope,
        overlay: Option<Node>,
    ) -> Result<()> {
        let directory = Directory::new(fd, FdFlags::empty(), scope, overlay);
        self.insert(Descriptor::Directory(Directory { granted_as: Some(name), ..directory }))?;
        Ok(())
    }

    /// Hands the module a root that holds the `embedded` files, if there are any, and nothing of the host's.
    pub fn grant_root(&mut self, embedded: Option<Node>) -> Result<()> {
        self.insert(match embedded {
            Some(root) => {
                Descriptor::Embedded(OpenNode { is_granted: true, ..OpenNode::new(root, FdFlags::empty()) })
            }
            None => Descriptor::Ungranted,
        })?;
        Ok(())
    }

    /// Gives `descriptor` the lowest number that is free, as POSIX does.
    pub fn insert(&mut self, descriptor: Descriptor) -> Result<Fd> {
        let mut index = self.table.index.lock();
        let id = index.take().ok_or(Errno::MFILE)?;
        // SAFETY: the entry has no holder, so nothing else can reach it.
        unsafe { (*self.table.entry(id).descriptor.get()).write(descriptor) };
        // There are as many numbers as entries, so one is free.
        let mut number = index.search_from;
        while index.numbers[number].is_some() {
            number += 1;
        }
        index.numbers[number] = Some(id);
        index.search_from = number + 1;
        Ok(number as Fd)
    }

    pub(super) fn close(&mut self, fd: Fd) -> Result<()> {
        let id = self.table.index.lock().close(fd)?;
        // SAFETY: the number's hold is ours now, and this view has lent nothing out.
        unsafe { self.table.release(id) };
        Ok(())
    }

    #[cfg(not(stub))]
    pub fn close_all(&mut self) {
        // No number has been given out that is higher than the count of entries.
        let used = self.table.index.lock().used;
        for fd in 0..Fd::from(used) {
            // It fails only for a number that is closed already.
            let _ = self.close(fd);
        }
    }

    /// Moves a descriptor to the number `to` in one step, and closes the one that had it.
    pub(super) fn renumber(&mut self, from: Fd, to: Fd) -> Result<()> {
        let mut index = self.table.index.lock();
        let replaced = index.entry_of(to)?;
        if from == to {
            return Ok(());
        }
        index.numbers[to as usize] = Some(index.close(from)?);
        drop(index);
        // SAFETY: the hold of the number `to` is ours now, and this view has lent nothing out.
        unsafe { self.table.release(replaced) };
        Ok(())
    }

    pub(super) fn get(&self, fd: Fd) -> Result<&Descriptor> {
        let index = self.table.index.lock();
        let id = index.entry_of(fd)?;
        let entry = self.table.entry(id);
        if HAS_THREADS {
            // SAFETY: a view stays on its thread, and no other reference to the list outlives a method.
            unsafe { (*self.held.get()).push(id)? };
            // The number holds the entry for as long as the index is locked.
            entry.other_holders.fetch_add(1, Ordering::Relaxed);
        }
        // SAFETY: the view holds the entry. Or else there is no other view, and this one closes nothing while
        // it is borrowed.
        Ok(unsafe { (*entry.descriptor.get()).assume_init_ref() })
    }
}

impl Drop for Descriptors<'_> {
    fn drop(&mut self) {
        if HAS_THREADS {
            for &id in self.held.get_mut().iter() {
                // SAFETY: `get` took this hold, and what it lent out is gone.
                unsafe { self.table.release(id) };
            }
        }
    }
}
