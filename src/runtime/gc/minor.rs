//! The minor collection, which makes the live young objects old and frees the rest.
//!
//! Roots are *conservative*: any word that equals the address of a young object keeps that object, and pins it
//! where it is. All other references are known exactly, so what only they reach is copied, and packed tightly among
//! the old objects. The cost is that of the roots, the remembered objects and the survivors.

use core::ops::Range;

use super::Roots;
use super::bitmap::first_set;
use super::objects::Object;
use super::space::{Run, Space};
use crate::runtime::abi::Ref;
use crate::runtime::arch::x64::load_word;
use crate::runtime::object::{GRANULE, Shapes};

/// A larger object stays where it is.
const MAX_COPIED: usize = 2 << 10;
/// How much room survivors take at a time.
const SURVIVOR_RUN: usize = 16 << 10;

/// What a collection did, in bytes and objects.
#[derive(Default)]
pub struct Work {
    pub scanned: usize,
    pub survived: usize,
    pub pinned: usize,
}

struct Minor<'a> {
    space: &'a mut Space,
    shapes: Shapes<'a>,
    /// Where the next survivors go.
    room: Range<usize>,
    work: Work,
}

/// # Safety
/// `roots` and the `remembered` objects must hold every reference to a young object from outside the young ones.
/// Every object must be complete, and have its type in `shapes`.
#[inline(never)]
#[cfg_attr(stub, unsafe(link_section = ".collector"))]
pub unsafe fn collect(space: &mut Space, shapes: Shapes, roots: &Roots, remembered: &[Ref]) -> Work {
    let mut minor = Minor { space, shapes, room: 0..0, work: Work::default() };
    minor.pin_roots(roots);
    for &address in remembered {
        minor.space.pending.push(address);
    }
    // The stack gives up the remembered objects last, and they have not survived just now.
    let mut unscanned = minor.space.pending.len();
    while let Some(address) = minor.space.pending.pop() {
        // SAFETY: only old objects are pushed.
        let object = unsafe { Object::at(address) };
        if minor.space.pending.len() < unscanned {
            unscanned -= 1;
            minor.work.scanned += object.size(shapes);
        }
        object.watch();
        for place in object.references(shapes) {
            // SAFETY: the place is a field of the object.
            unsafe { minor.update(place) };
        }
    }
    minor.work
}

impl Minor<'_> {
    #[inline(always)]
    fn pin_roots(&mut self, roots: &Roots) {
        for word in roots.words() {
            self.work.scanned += size_of::<Ref>();
            if let Some(granule) = self.space.granule_at(word)
                && !self.space.marked.contains(granule)
            {
                self.space.candidates.insert(granule);
            }
        }
        for index in 0..self.space.runs.len() {
            self.pin_candidates(self.space.runs.get(index));
        }
        for word in roots.words() {
            if let Some(granule) = self.space.granule_at(word) {
                self.space.candidates.remove_range(granule..granule + 1);
            }
        }
    }

    /// Pins the objects of `run` that are candidates. A candidate may just as well point into the middle of one, so
    /// this walks the run, in which the objects are adjacent and have only zeros below them.
    #[inline(always)]
    fn pin_candidates(&mut self, run: Run) {
        let (first, end) = (self.space.granule(run.start), self.space.granule(run.end));
        let next_candidate = |space: &Space, from| first_set(from..end, |index| space.candidates.word(index));
        let mut candidate = next_candidate(self.space, first);
        let mut granule = first;
        while candidate < end {
            let address = run.start + (granule - first) * GRANULE;
            // SAFETY: the address is within the run, and no header is zero.
            if unsafe { load_word(address) } == 0 {
                granule += 1;
            } else {
                // SAFETY: the first word that is not zero starts an object, and so does each end of one.
                let bytes = unsafe { Object::at(address) }.size(self.shapes);
                if granule == candidate {
                    self.promote(address, bytes);
                    self.work.pinned += 1;
                }
                granule += bytes / GRANULE;
            }
            if granule > candidate {
                candidate = next_candidate(self.space, granule);
            }
        }
    }

    /// Makes the object that `place` refers to old, and `place` refer to where that is now.
    ///
    /// # Safety
    /// `place` must be a traced field of an object.
    #[inline(always)]
    unsafe fn update(&mut self, place: *mut Ref) {
        // SAFETY: the caller vouches for the place.
        let address = unsafe { place.read() };
        let Some(granule) = self.space.granule_at(address) else { return };
        if self.space.marked.contains(granule) {
            return;
        }
        // SAFETY: a field that points into the heap points at an object.
        let object = unsafe { Object::at(address) };
        let new_address = match object.forwarded() {
            Some(copy) => copy,
            None => self.evacuate(object),
        };
        // SAFETY: as above.
        unsafe { place.write(new_address) };
    }

    /// Makes a young object old, in a new place if there is one, and returns where it is.
    #[inline(always)]
    fn evacuate(&mut self, object: Object) -> Ref {
        let bytes = object.size(self.shapes);
        if bytes > self.room.len()
            && bytes <= MAX_COPIED
            && let Some(run) = self.space.take(bytes, SURVIVOR_RUN)
        {
            self.room = run.start..run.end;
        }
        let mut address = object.address();
        if bytes <= self.room.len().min(MAX_COPIED) {
            address = self.room.start;
            self.room.start += bytes;
            // SAFETY: that much of the room was free.
            unsafe { object.move_to(address, bytes) };
        }
        self.promote(address, bytes);
        address
    }

    #[inline(always)]
    fn promote(&mut self, address: Ref, bytes: usize) {
        self.space.marked.insert(self.space.granule(address));
        self.space.occupy(address, bytes);
        self.space.pending.push(address);
        self.work.survived += bytes;
    }
}
