//! Which local a web should have, so that code which repeats is the same down to its bytes.
//!
//! ```text
//! local.get 0; i32.load; local.tee 5; call $f; local.get 5; call $g
//! local.get 0; i32.load; local.tee ?; call $f; local.get ?; call $g      5 again, if it is free
//! ```
//!
//! Any free local is as short as any other, but with this one a compressor finds a single long match instead of three
//! short ones. The *context* of an access is the instructions around it, whatever their locals. Each context
//! remembers the colour that it last had, and votes for it, the longer with more weight. Linear.

use std::cmp::Reverse;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::webs::{Web, Webs};
use crate::encode::fingerprint::{Letters, fingerprint};
use crate::encode::stack::instr::Instr;
use crate::encode::stack::stackify::StackBlocks;

/// How many instructions before and after an access make up each of its contexts.
const WINDOWS: [(usize, usize); 7] = [(1, 0), (0, 1), (1, 1), (3, 0), (0, 3), (3, 3), (8, 8)];
/// How many of a web's accesses vote.
const MAX_VOTERS: usize = 64;

pub struct Precedents<Colour> {
    /// The function's code, without its variables.
    letters: Vec<u64>,
    /// Where each web is accessed.
    accesses: SecondaryMap<Web, SmallVec<[u32; 4]>>,
    /// By the fingerprint of a context.
    colours: FxHashMap<u64, Colour>,
}

impl<Colour: Copy + Eq> Precedents<Colour> {
    pub fn new(blocks: &StackBlocks, webs: &Webs) -> Self {
        let mut alphabet = Letters::default();
        let mut letters = vec![];
        let mut accesses: SecondaryMap<Web, SmallVec<_>> = SecondaryMap::new();
        for block in blocks.values() {
            for &instr in &block.code {
                if let Instr::Get(value) | Instr::Set(value) | Instr::Tee(value) = instr {
                    accesses[webs.of[value]].push(letters.len() as u32);
                }
                letters.push(alphabet.of(Some(instr.map(|_| ()))));
            }
            letters.push(alphabet.of(None));
        }
        Precedents { letters, accesses, colours: FxHashMap::default() }
    }

    /// The positions in the code at which `web` is accessed, in order.
    pub fn accesses(&self, web: Web) -> &[u32] {
        &self.accesses[web]
    }

    /// The colours that code like that of `web` has had, the most fitting first.
    pub fn suggestions(&self, web: Web) -> impl Iterator<Item = Colour> {
        let mut votes: SmallVec<[(Colour, usize); 8]> = SmallVec::new();
        for &position in self.accesses[web].iter().take(MAX_VOTERS) {
            for window in WINDOWS {
                let Some(&colour) = self.colours.get(&self.context(position, window)) else { continue };
                let weight = (window.0 + window.1).pow(2);
                match votes.iter_mut().find(|(candidate, _)| *candidate == colour) {
                    Some((_, count)) => *count += weight,
                    None => votes.push((colour, weight)),
                }
            }
        }
        votes.sort_by_key(|&(_, count)| Reverse(count));
        votes.into_iter().map(|(colour, _)| colour)
    }

    pub fn note(&mut self, web: Web, colour: Colour) {
        for &position in &self.accesses[web] {
            for window in WINDOWS {
                self.colours.insert(self.context(position, window), colour);
            }
        }
    }

    fn context(&self, position: u32, (before, after): (usize, usize)) -> u64 {
        let position = position as usize;
        let range = position.saturating_sub(before)..self.letters.len().min(position + after + 1);
        fingerprint(&self.letters[range]).wrapping_add(before as u64)
    }
}
