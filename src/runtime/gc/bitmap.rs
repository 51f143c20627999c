//! Bitmaps and stacks in memory that has been reserved for the most that they can ever hold.

use core::ops::Range;
use core::{ptr, slice};

const WORD_BITS: usize = u64::BITS as usize;

pub struct Bitmap {
    words: *mut u64,
    len: usize,
}

impl Bitmap {
    pub const EMPTY: Bitmap = Bitmap { words: ptr::null_mut(), len: 0 };

    /// The room that it takes. One bit more lets a search end on a clear bit.
    pub const fn bytes_for(bits: usize) -> usize {
        (bits / WORD_BITS + 1) * size_of::<u64>()
    }

    /// # Safety
    /// `start` must be aligned to a word, and have [`Bitmap::bytes_for`] bytes that nothing else uses.
    pub unsafe fn new(start: *mut u8, bits: usize) -> Bitmap {
        Bitmap { words: start.cast(), len: Bitmap::bytes_for(bits) / size_of::<u64>() }
    }

    #[inline(always)]
    pub fn word(&self, index: usize) -> u64 {
        assert!(index < self.len);
        // SAFETY: the word is one of ours.
        unsafe { self.words.add(index).read() }
    }

    #[inline(always)]
    fn word_mut(&mut self, index: usize) -> &mut u64 {
        assert!(index < self.len);
        // SAFETY: the word is one of ours.
        unsafe { &mut *self.words.add(index) }
    }

    #[inline(always)]
    pub fn contains(&self, bit: usize) -> bool {
        self.word(bit / WORD_BITS) >> (bit % WORD_BITS) & 1 != 0
    }

    #[inline(always)]
    pub fn insert(&mut self, bit: usize) {
        *self.word_mut(bit / WORD_BITS) |= 1 << (bit % WORD_BITS);
    }

    /// Sets `bits`, and returns how many of them were clear.
    #[inline(always)]
    pub fn insert_range(&mut self, bits: Range<usize>) -> usize {
        let mut added = 0;
        for (index, mask) in masks(bits) {
            let word = self.word_mut(index);
            if mask & !*word != 0 {
                added += (mask & !*word).count_ones() as usize;
                *word |= mask;
            }
        }
        added
    }

    /// Clears `bits`. It writes only words that change, so that pages which were never used stay unmapped.
    #[inline(always)]
    pub fn remove_range(&mut self, bits: Range<usize>) {
        for (index, mask) in masks(bits) {
            if self.word(index) & mask != 0 {
                *self.word_mut(index) &= !mask;
            }
        }
    }
}

/// The index of each word that holds some of `bits`, and which of its bits those are.
#[inline(always)]
fn masks(bits: Range<usize>) -> impl Iterator<Item = (usize, u64)> {
    let mut next = bits.start;
    core::iter::from_fn(move || {
        if next >= bits.end {
            return None;
        }
        let (index, first) = (next / WORD_BITS, next % WORD_BITS);
        let count = (bits.end - next).min(WORD_BITS - first);
        next += count;
        Some((index, u64::MAX >> (WORD_BITS - count) << first))
    })
}

/// The first of `bits` that is set, or else their end. `word` gives the words of a bitmap by their indices.
#[inline(always)]
pub fn first_set(bits: Range<usize>, word: impl Fn(usize) -> u64) -> usize {
    let end = bits.end;
    for (index, mask) in masks(bits) {
        let found = word(index) & mask;
        if found != 0 {
            return index * WORD_BITS + found.trailing_zeros() as usize;
        }
    }
    end
}

pub struct Stack<T> {
    items: *mut T,
    len: usize,
    capacity: usize,
}

impl<T: Copy> Stack<T> {
    pub const EMPTY: Stack<T> = Stack { items: ptr::null_mut(), len: 0, capacity: 0 };

    /// # Safety
    /// `start` must be aligned for `T`, and have room for `capacity` of them that nothing else uses.
    pub unsafe fn new(start: *mut u8, capacity: usize) -> Stack<T> {
        Stack { items: start.cast(), len: 0, capacity }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.len == self.capacity
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> T {
        // SAFETY: the first `len` items have been written, and `items` is not null if there are any.
        unsafe { slice::from_raw_parts(self.items, self.len)[index] }
    }

    #[inline(always)]
    pub fn push(&mut self, item: T) {
        assert!(!self.is_full());
        // SAFETY: the place is within our room.
        unsafe { self.items.add(self.len).write(item) };
        self.len += 1;
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Option<T> {
        self.len = self.len.checked_sub(1)?;
        // SAFETY: the item has been written.
        Some(unsafe { self.items.add(self.len).read() })
    }
}
