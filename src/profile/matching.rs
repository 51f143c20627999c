//! Finding which of a profile's functions a module still has.
//!
//! A change to one function of a program moves others, and with them the indices and the addresses in all its code.
//! So functions are known by their *shape*, which leaves those out. Among functions of one shape the name decides, and
//! then the order. A wrong match costs only speed. Linear.

use std::collections::{HashMap, VecDeque};
use std::hash::Hash;

use anyhow::{Result, ensure};
use rustc_hash::FxHashMap;

use super::outline::Outline;
use super::{Counted, Profile};
use crate::ir::{Coverage, Program};
use crate::runtime::profile::Header;

/// Without names, a function that has changed cannot be found. So many may be gone, however hot they were.
const FEW_FUNCTIONS: usize = 3;
const MAX_GONE_PERCENT: u32 = 50;

pub struct Matching<'a> {
    /// The counts for each function of the outline, unless it is new or has changed.
    pub counts: Vec<Option<&'a Counted>>,
    /// In another build, where each function that was in the main table is now.
    pub moved_slots: Option<FxHashMap<u64, u64>>,
    pub coverage: Coverage,
}

/// Refuses the profile of `program` if that is of another module, and has a note for one of another build.
pub fn check_fit(program: &Program) -> Result<Option<String>> {
    let Some(measurements) = &program.measurements else { return Ok(None) };
    let Coverage { is_same_code, in_module, in_profile, unchanged, changed, gone, gone_percent } =
        measurements.coverage;
    if is_same_code {
        return Ok(None);
    }
    // Any two programs from one toolchain have some library code in common.
    ensure!(
        unchanged > 0 && (unchanged + changed) * 2 >= in_module.max(in_profile),
        "the profile is of another module: it matches {unchanged} of this one's {in_module} functions, \
         and has {in_profile} itself"
    );
    // Small programs are mostly that code, but do their work in their own.
    ensure!(
        gone <= FEW_FUNCTIONS || gone_percent <= MAX_GONE_PERCENT,
        "the profile is of another module: {gone_percent}% of its counts are in {gone} functions that this one lacks"
    );
    let outcome = match in_module - unchanged {
        0 => "only constants or indices have changed, so all functions keep their counts".into(),
        1 => format!("1 of {in_module} functions has changed or is new, and the others keep their counts"),
        lost => format!(
            "{lost} of {in_module} functions have changed or are new, and the others keep their counts"
        ),
    };
    Ok(Some(format!("the profile is of another build of the module: {outcome}")))
}

pub fn find<'a>(profile: &'a Profile, outline: &Outline) -> Matching<'a> {
    let old: Vec<Header> = profile.functions.iter().map(|function| function.header).collect();
    let new: Vec<Header> = outline.functions.iter().map(|function| function.header).collect();
    let mut pairs =
        Pairs { old: &old, new: &new, partners: vec![None; new.len()], is_taken: vec![false; old.len()] };
    // The numbers of counters are part of the key, since a file may say anything.
    let shape = |header: &Header| (header.shape, header.edges, header.samples);
    if profile.digest != outline.digest {
        pairs.join_by(|header| Some((shape(header), name(header)?)));
    }
    pairs.join_by(|header| Some(shape(header)));
    let counts: Vec<_> =
        pairs.partners.iter().map(|&partner| partner.map(|number| &profile.functions[number])).collect();
    let unchanged = counts.iter().flatten().count();
    // A function that has changed has no counts, but can still be the target of a call that has.
    pairs.join_by(name);

    let is_same_code = profile.digest == outline.digest && unchanged == new.len();
    let changed = pairs.partners.iter().flatten().count() - unchanged;
    let (mut gone, mut gone_count, mut total_count) = (0, 0.0, 0.0);
    for (function, &is_taken) in profile.functions.iter().zip(&pairs.is_taken) {
        let count = function.total_count();
        total_count += count;
        if !is_taken && count > 0.0 {
            gone += 1;
            gone_count += count;
        }
    }
    let gone_percent = (100.0 * gone_count / f64::max(total_count, 1.0)) as u32;
    Matching {
        counts,
        moved_slots: if is_same_code { None } else { Some(pairs.moved_slots()) },
        coverage: Coverage {
            is_same_code,
            in_module: new.len(),
            in_profile: old.len(),
            unchanged,
            changed,
            gone,
            gone_percent,
        },
    }
}

fn name(header: &Header) -> Option<u64> {
    if header.name == 0 { None } else { Some(header.name) }
}

struct Pairs<'a> {
    old: &'a [Header],
    new: &'a [Header],
    /// For each new function, the position of the old one that it is taken for.
    partners: Vec<Option<usize>>,
    is_taken: Vec<bool>,
}

impl Pairs<'_> {
    /// Pairs functions that are still single and have the same key, in order.
    fn join_by<Key: Eq + Hash>(&mut self, key: impl Fn(&Header) -> Option<Key>) {
        // The keys come from a file, so this map has the hasher that withstands chosen ones.
        let mut waiting: HashMap<Key, VecDeque<usize>> = HashMap::new();
        for (number, header) in self.old.iter().enumerate() {
            if !self.is_taken[number]
                && let Some(key) = key(header)
            {
                waiting.entry(key).or_default().push_back(number);
            }
        }
        for (header, partner) in self.new.iter().zip(&mut self.partners) {
            if partner.is_none()
                && let Some(key) = key(header)
                && let Some(number) = waiting.get_mut(&key).and_then(VecDeque::pop_front)
            {
                *partner = Some(number);
                self.is_taken[number] = true;
            }
        }
    }

    fn moved_slots(&self) -> FxHashMap<u64, u64> {
        let mut slots = FxHashMap::default();
        for (new, &partner) in self.new.iter().zip(&self.partners) {
            if let Some(number) = partner
                && self.old[number].slot != 0
                && new.slot != 0
            {
                slots.insert(self.old[number].slot - 1, new.slot - 1);
            }
        }
        slots
    }
}
