//! Ordering functions so that those with much code in common are neighbours.
//!
//! gzip looks back only 32 KB, and every compressor writes a near match in fewer bits than a far one. Each function is
//! taken as the set of its *shingles*, which are its runs of a few instructions. The order is a greedy chain: next
//! comes the function that has most in common with those just placed, or else the next one of the input.
//!
//! Linear, since a shingle that many functions have is ignored. It would be near in any order.

use std::cmp::Reverse;
use std::collections::VecDeque;

use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::encode::fingerprint::{Letters, fingerprint};
use crate::ir::{FuncId, Program};

/// The instructions in a shingle.
const SHINGLE_LEN: usize = 3;
const MAX_OWNERS: usize = 32;
/// How many of the functions last placed have a say in which comes next.
const RECENT: usize = 4;
/// Scores are fixed-point numbers with this for a unit.
const SCALE: u64 = 1 << 20;

/// How much each function has in common with a certain one.
type Likeness = FxHashMap<FuncId, u64>;

pub fn order_by_likeness(program: &Program, funcs: &mut [FuncId]) {
    let shingles = Shingles::new(program, funcs);
    let mut placed = EntitySet::new();
    let mut order = Vec::with_capacity(funcs.len());
    let mut in_input_order = funcs.iter().copied();
    let mut recent: VecDeque<Likeness> = VecDeque::new();
    while order.len() < funcs.len() {
        let next = match shingles.most_like(&recent, &placed) {
            Some(func) => func,
            None => in_input_order.find(|&func| !placed.contains(func)).expect("one is left"),
        };
        placed.insert(next);
        order.push(next);
        recent.push_front(shingles.shared_with(next));
        recent.truncate(RECENT);
    }
    funcs.copy_from_slice(&order);
}

struct Shingles {
    of: SecondaryMap<FuncId, Vec<u64>>,
    owners: FxHashMap<u64, SmallVec<[FuncId; 2]>>,
}

impl Shingles {
    fn new(program: &Program, funcs: &[FuncId]) -> Shingles {
        let mut shingles = Shingles { of: SecondaryMap::new(), owners: FxHashMap::default() };
        let mut alphabet = Letters::default();
        for &func in funcs {
            let Some(function) = &program.bodies[func] else { continue };
            let mut letters = vec![];
            for block in function.blocks.values() {
                for &inst in &block.insts {
                    let constant = function.args(inst).iter().find_map(|&arg| function.constant(arg));
                    letters.push(alphabet.of((function.op(inst), constant)));
                }
            }
            let mut own: Vec<u64> = letters.windows(SHINGLE_LEN).map(fingerprint).collect();
            own.sort_unstable();
            own.dedup();
            for &shingle in &own {
                shingles.owners.entry(shingle).or_default().push(func);
            }
            shingles.of[func] = own;
        }
        shingles
    }

    /// Of the functions that are not `placed`, the one that is most like the `recent` ones, the latest of which is first.
    fn most_like(&self, recent: &VecDeque<Likeness>, placed: &EntitySet<FuncId>) -> Option<FuncId> {
        let mut totals = Likeness::default();
        for (age, likeness) in (1..).zip(recent) {
            for (&func, &shared) in likeness {
                if !placed.contains(func) {
                    *totals.entry(func).or_default() += shared / age;
                }
            }
        }
        // A large function has something in common with any other.
        let score = |func: FuncId| totals[&func] / (self.of[func].len() as u64).isqrt();
        totals.keys().copied().max_by_key(|&func| (score(func), Reverse(func)))
    }

    /// A shingle counts the more, the fewer functions have it.
    fn shared_with(&self, func: FuncId) -> Likeness {
        let mut shared = FxHashMap::default();
        for shingle in &self.of[func] {
            let owners = &self.owners[shingle];
            if owners.len() <= MAX_OWNERS {
                for &owner in owners {
                    *shared.entry(owner).or_default() += SCALE / owners.len() as u64;
                }
            }
        }
        shared
    }
}
