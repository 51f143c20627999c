//! Making a case smaller for as long as it keeps some property.
//!
//! The edits know little of WebAssembly: most of them make a module invalid, and the property rejects
//! those at little cost. The tree is worked level by level, so that whole functions and statements go before
//! any time is spent inside them (Misherghi and Su, *Hierarchical Delta Debugging*). Every accepted edit
//! lowers the case's weight, so the search ends.

mod functions;
mod replacements;

use std::hash::BuildHasher;
use std::ops::Range;

use anyhow::Result;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::case::Case;
use super::generate::state::observers;
use super::sexp::Sexp;
use crate::ir::Const;

/// Offers `accept` ever smaller variants of `case`. Each is made from the last one that it accepted.
pub fn reduce(case: Case, accept: impl FnMut(&Case) -> Result<bool>) -> Result<()> {
    let rejected = FxHashSet::default();
    let mut reducer = Reducer { weight: weight(&case), case, accept, rejected, spares_observers: true };
    reducer.exhaust()?;
    reducer.spares_observers = false;
    reducer.exhaust()
}

/// Roughly the length of the text. A name weighs more, since it keeps a declaration alive.
fn weight(case: &Case) -> usize {
    fn of(sexp: &Sexp) -> usize {
        match sexp {
            Sexp::Atom(name) if name.starts_with('$') => 30,
            Sexp::Atom(text) => 1 + text.len(),
            Sexp::List(items) => 4 + items.iter().map(of).sum::<usize>(),
        }
    }
    let args = case.calls.iter().flat_map(|call| &call.args);
    of(&case.module) + 50 * case.calls.len() + args.map(|arg| 1 + usize::from(arg.bits() != 0)).sum::<usize>()
}

/// The list at `path`, which holds a position for each level.
fn descend<'a>(module: &'a mut Sexp, path: &[usize]) -> &'a mut Vec<Sexp> {
    path.iter().fold(module, |sexp, &position| &mut sexp.items_mut()[position]).items_mut()
}

struct Reducer<F> {
    case: Case,
    weight: usize,
    accept: F,
    /// Hashes of the variants that were offered in vain.
    rejected: FxHashSet<u64>,
    /// Whether the functions that show the state must stay. With them a wrong store shows by itself, and the
    /// code that carries it to a result or a trap can go.
    spares_observers: bool,
}

impl<F: FnMut(&Case) -> Result<bool>> Reducer<F> {
    /// Edits until no edit is accepted.
    fn exhaust(&mut self) -> Result<()> {
        let mut depth = 0;
        loop {
            let before = self.weight;
            self.calls()?;
            self.functions()?;
            self.subtree(&mut vec![], depth)?;
            // Success at one depth makes room for more above it, so only a round without any goes deeper.
            match depth {
                _ if self.weight < before => {}
                0..3 => depth += 1,
                usize::MAX => return Ok(()),
                _ => depth = usize::MAX,
            }
        }
    }

    /// Tries an edit, and returns whether it was kept.
    fn attempt(&mut self, edit: impl FnOnce(&mut Case)) -> Result<bool> {
        let mut case = self.case.clone();
        edit(&mut case);
        let weight = weight(&case);
        let kept = weight < self.weight
            && !(self.spares_observers && observers(&case) != observers(&self.case))
            && self.rejected.insert(FxBuildHasher.hash_one(&case))
            && (self.accept)(&case)?;
        if kept {
            (self.case, self.weight) = (case, weight);
        }
        Ok(kept)
    }

    /// Deletes runs of `items` from a list, last first: the longest runs, then ones half as long, and so on.
    /// Returns where the rest of them ends.
    fn delete_runs(
        &mut self,
        mut items: Range<usize>,
        delete: impl Fn(&mut Case, Range<usize>),
    ) -> Result<usize> {
        let mut len = items.len();
        while len > 0 {
            let mut end = items.end;
            while end > items.start {
                let run = end.saturating_sub(len).max(items.start)..end;
                if self.attempt(|case| delete(case, run.clone()))? {
                    items.end -= run.len();
                }
                end = run.start;
            }
            len = if len == 1 { 0 } else { len.div_ceil(2) };
        }
        Ok(items.end)
    }

    fn calls(&mut self) -> Result<()> {
        let count = self.delete_runs(0..self.case.calls.len(), |case, run| drop(case.calls.drain(run)))?;
        for call in 0..count {
            for arg in 0..self.case.calls[call].args.len() {
                let zero = Const::zero(self.case.calls[call].args[arg].ty());
                self.attempt(|case| case.calls[call].args[arg] = zero)?;
            }
        }
        Ok(())
    }

    /// Makes the edits that change a function together with its uses.
    fn functions(&mut self) -> Result<()> {
        for field in (1..self.case.module.items().len()).rev() {
            for edit in functions::edits(&self.case.module.items()[field]) {
                self.attempt(|case| edit.apply(case, field))?;
            }
        }
        Ok(())
    }

    /// Reduces the list at `path`, and those up to `depth` levels below it.
    fn subtree(&mut self, path: &mut Vec<usize>, depth: usize) -> Result<()> {
        let items = descend(&mut self.case.module, path);
        let (start, len) = (replacements::header_len(items), items.len());
        let end =
            self.delete_runs(start..len, |case, run| drop(descend(&mut case.module, path).drain(run)))?;
        let mut position = end;
        while position > 1 {
            position -= 1;
            let item = descend(&mut self.case.module, path)[position].clone();
            if let Some(count) = self.replace(path, position, &item)? {
                // What took its place is next.
                position += count;
            } else if item.atom().is_none() && depth > 0 {
                path.push(position);
                self.subtree(path, depth - 1)?;
                path.pop();
            }
        }
        Ok(())
    }

    /// Puts something simpler in the place of `item`, and returns how many items that is.
    fn replace(&mut self, path: &[usize], position: usize, item: &Sexp) -> Result<Option<usize>> {
        // A field of the module is no instruction.
        let candidates = if path.is_empty() { vec![] } else { replacements::simpler(item) };
        for items in candidates {
            let count = items.len();
            if self
                .attempt(|case| drop(descend(&mut case.module, path).splice(position..=position, items)))?
            {
                return Ok(Some(count));
            }
        }
        // Some instructions can only go in pairs: one that pushes a value, and one that pops it.
        let has_next = position + 1 < descend(&mut self.case.module, path).len();
        let deleted = has_next
            && self.attempt(|case| drop(descend(&mut case.module, path).drain(position..position + 2)))?;
        Ok(deleted.then_some(0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::fuzz::generate::Origin;

    #[test]
    fn a_program_shrinks_to_the_instruction_that_matters() {
        let interesting =
            |case: &Case| case.module.to_string().contains("(i64.store") && case.binary().is_some();
        let mut cases = (0..).filter_map(|seed| Origin::Program(seed).case());
        let mut smallest = cases.find(interesting).unwrap();
        reduce(smallest.clone(), |case| {
            Ok(interesting(case) && {
                smallest = case.clone();
                true
            })
        })
        .unwrap();
        let text = smallest.module.pretty();
        assert!(text.lines().count() <= 3 && smallest.calls.is_empty(), "{text}");
    }
}
