//! Making a case smaller for as long as it keeps some property.
//!
//! The edits know little of WebAssembly: most of them make a module invalid, and the property rejects
//! those at little cost. The tree is worked level by level, so that whole functions and statements go before
//! any time is spent inside them (Misherghi and Su, *Hierarchical Delta Debugging*). Every accepted edit
//! lowers the case's weight, so the search ends.

mod fields;
mod functions;
mod replacements;

use std::hash::BuildHasher;
use std::ops::Range;

use anyhow::Result;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::case::{Case, Stage};
use super::generate::NO_TIME;
use super::generate::state::observers;
use super::sexp::Sexp;
use crate::ir::Const;

/// Weights, in about the characters of text that each is worth. A name keeps a declaration alive.
const NAME_WEIGHT: usize = 30;
const LIST_WEIGHT: usize = 4;
const CALL_WEIGHT: usize = 50;

/// How many levels of the tree are added one at a time, before all the rest are.
const SHALLOW_LEVELS: usize = 3;

/// Offers `accept` ever smaller variants of `case`. Each is made from the last one that it accepted.
pub fn reduce(case: Case, accept: impl FnMut(&Case) -> Result<bool>) -> Result<()> {
    let offered = FxHashSet::default();
    let mut reducer = Reducer { weight: weight(&case), case, accept, offered, spares_observers: true };
    reducer.exhaust()?;
    reducer.spares_observers = false;
    reducer.exhaust()
}

fn weight(case: &Case) -> usize {
    let mut weight = case.stages.iter().map(|stage| text_weight(&stage.module)).sum();
    for call in case.calls() {
        let nonzero_args = call.args.iter().filter(|arg| arg.bits() != 0).count();
        weight += CALL_WEIGHT + call.args.len() + nonzero_args;
    }
    weight
}

fn text_weight(sexp: &Sexp) -> usize {
    match sexp {
        Sexp::Atom(name) if name.starts_with('$') => NAME_WEIGHT,
        Sexp::Atom(text) => 1 + text.len(),
        Sexp::List(items) => LIST_WEIGHT + items.iter().map(text_weight).sum::<usize>(),
    }
}

/// Whether `sexp` has a wait with a timeout. It would use no processor time, so no limit would end it.
fn may_sleep(sexp: &Sexp) -> bool {
    let is_wait = sexp.is_any(&["memory.atomic.wait32", "memory.atomic.wait64"]);
    if is_wait && sexp.items().last().is_some_and(|timeout| timeout.to_string() != NO_TIME) {
        return true;
    }
    sexp.items().iter().any(may_sleep)
}

/// Where a list is in a case.
struct Path {
    stage: usize,
    /// A position for each level below the module.
    positions: Vec<usize>,
}

impl Path {
    fn items<'a>(&self, case: &'a mut Case) -> &'a mut Vec<Sexp> {
        let mut items = case.stages[self.stage].module.items_mut();
        for &position in &self.positions {
            items = items[position].items_mut();
        }
        items
    }
}

/// Removes a module and the calls of its functions. The other calls of its stage join the stage before.
fn remove_module(case: &mut Case, stage: usize) {
    let Stage { module, mut calls } = case.stages.remove(stage);
    if let Some(before) = stage.checked_sub(1) {
        case.stages[before].calls.append(&mut calls);
    }
    let is_removed = |name: &str| module.lists("func").any(|function| function.name() == Some(name));
    for stage in &mut case.stages {
        stage.calls.retain(|call| !is_removed(&call.function));
    }
}

struct Reducer<F> {
    case: Case,
    weight: usize,
    accept: F,
    /// Hashes of the variants that have been offered.
    offered: FxHashSet<u64>,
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
            self.modules()?;
            for name in fields::names(&self.case) {
                self.attempt(|case| fields::remove(case, &name))?;
            }
            for stage in (0..self.case.stages.len()).rev() {
                self.calls(stage)?;
                self.functions(stage)?;
                self.subtree(&mut Path { stage, positions: vec![] }, depth)?;
            }
            // Success at one depth makes room for more above it, so only a round without any goes deeper.
            if self.weight < before {
                continue;
            }
            match depth {
                0..SHALLOW_LEVELS => depth += 1,
                SHALLOW_LEVELS => depth = usize::MAX,
                _ => return Ok(()),
            }
        }
    }

    /// Tries an edit, and returns whether it was kept.
    fn attempt(&mut self, edit: impl FnOnce(&mut Case)) -> Result<bool> {
        let mut case = self.case.clone();
        edit(&mut case);
        let weight = weight(&case);
        if weight >= self.weight || case.stages.iter().any(|stage| may_sleep(&stage.module)) {
            return Ok(false);
        }
        if self.spares_observers && observers(&case) != observers(&self.case) {
            return Ok(false);
        }
        let is_new = self.offered.insert(FxBuildHasher.hash_one(&case));
        if !is_new || !(self.accept)(&case)? {
            return Ok(false);
        }
        self.case = case;
        self.weight = weight;
        Ok(true)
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

    /// Tries to do with fewer modules.
    fn modules(&mut self) -> Result<()> {
        for stage in (0..self.case.stages.len()).rev() {
            if self.case.stages.len() > 1 {
                self.attempt(|case| remove_module(case, stage))?;
            }
        }
        if self.case.stages.len() > 1 {
            self.attempt(|case| *case = case.merged())?;
        }
        Ok(())
    }

    fn calls(&mut self, stage: usize) -> Result<()> {
        let all = 0..self.case.stages[stage].calls.len();
        let count = self.delete_runs(all, |case, run| drop(case.stages[stage].calls.drain(run)))?;
        for call in 0..count {
            let args = self.case.stages[stage].calls[call].args.clone();
            for (position, arg) in args.into_iter().enumerate() {
                self.attempt(|case| case.stages[stage].calls[call].args[position] = Const::zero(arg.ty()))?;
            }
        }
        Ok(())
    }

    /// Makes the edits that change a function together with its uses.
    fn functions(&mut self, stage: usize) -> Result<()> {
        for field in (1..self.case.stages[stage].module.items().len()).rev() {
            for edit in functions::edits(&self.case.stages[stage].module.items()[field]) {
                self.attempt(|case| edit.apply(&mut case.stages[stage], field))?;
            }
        }
        Ok(())
    }

    /// Reduces the list at `path`, and those up to `depth` levels below it.
    fn subtree(&mut self, path: &mut Path, depth: usize) -> Result<()> {
        let items = path.items(&mut self.case);
        let contents = replacements::header_len(items)..items.len();
        let mut position = self.delete_runs(contents, |case, run| drop(path.items(case).drain(run)))?;
        while position > 1 {
            position -= 1;
            let item = path.items(&mut self.case)[position].clone();
            if let Some(count) = self.replace(path, position, &item)? {
                // What took its place is next.
                position += count;
            } else if item.atom().is_none() && depth > 0 {
                path.positions.push(position);
                self.subtree(path, depth - 1)?;
                path.positions.pop();
            }
        }
        Ok(())
    }

    /// Puts something simpler in the place of `item`, and returns how many items that is.
    fn replace(&mut self, path: &Path, position: usize, item: &Sexp) -> Result<Option<usize>> {
        // A field of the module is no instruction.
        let candidates = if path.positions.is_empty() { vec![] } else { replacements::simpler(item) };
        for items in candidates {
            let count = items.len();
            if self.attempt(|case| drop(path.items(case).splice(position..=position, items)))? {
                return Ok(Some(count));
            }
        }
        // Some instructions can only go in pairs: one that pushes a value, and one that pops it.
        let has_next = position + 1 < path.items(&mut self.case).len();
        if has_next && self.attempt(|case| drop(path.items(case).drain(position..position + 2)))? {
            return Ok(Some(0));
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::fuzz::generate::Origin;
    use crate::testing::fuzz::oracle::Oracle;

    /// The first case that has `property`, reduced.
    fn smallest(property: impl Fn(&Case) -> bool) -> Case {
        let holds = |case: &Case| property(case) && case.encode().is_ok();
        let first = (0..).filter_map(|seed| Origin::Seed(seed).case()).find(holds).unwrap();
        let mut smallest = first.clone();
        let accept = |case: &Case| {
            let is_accepted = holds(case);
            if is_accepted {
                smallest = case.clone();
            }
            Ok(is_accepted)
        };
        reduce(first, accept).unwrap();
        smallest
    }

    #[test]
    fn a_program_shrinks_to_the_instruction_that_matters() {
        let case = smallest(|case| case.stages.iter().any(|it| it.module.to_string().contains("(i64.store")));
        let [stage] = &case.stages[..] else { panic!("{case:?}") };
        let text = stage.module.pretty();
        assert!(text.lines().count() <= 3 && stage.calls.is_empty(), "{text}");
    }

    #[test]
    fn a_struct_loses_the_fields_that_do_not_matter() {
        let case =
            smallest(|case| case.stages.iter().any(|it| it.module.to_string().contains("(struct.get_s ")));
        let text = case.stages[0].module.pretty();
        assert!(case.stages.len() == 1 && text.matches("(field").count() <= 2, "{text}");
    }

    #[test]
    fn linked_modules_shrink_to_the_import_that_matters() {
        let oracle = Oracle::careful().unwrap();
        let imports_table =
            |stage: &Stage| stage.module.lists("import").any(|it| it.lists("table").count() > 0);
        let case = smallest(|case| {
            case.stages.iter().any(imports_table)
                && oracle.observe(case.clone()).is_ok_and(|it| it.has_no_trap())
        });
        let [exporter, importer] = &case.stages[..] else { panic!("{case:?}") };
        for module in [&exporter.module, &importer.module] {
            let fields = module.inner_lists().filter(|field| !field.is("type"));
            assert!(fields.count() <= 3, "{}", module.pretty());
        }
    }
}
