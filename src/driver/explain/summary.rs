//! The summary: one screen on the whole program, as text and as JSON.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};

use anyhow::Result;
use serde_json::{Value, json};

use super::brevity::{clipped, counted};
use super::findings::{Finding, MAIN_TOPICS, REMOVED, Topic};
use super::heat::{Heat, Heats};
use super::largest::{Large, Origin, Reason, largest};
use super::promises::{self, Trial};
use super::size::Size;
use crate::ir::{FuncId, Program};
use crate::settings::Settings;
use crate::support::demangle::readable;
use crate::support::escape::printable;

/// The width within which a line names functions, and the most that one name takes of it.
const COLUMNS: usize = 100;
const MAX_NAME: usize = 36;
const HOTTEST_COUNT: usize = 10;

pub struct Summary {
    /// Of each function of the input.
    names: Vec<String>,
    input: Size,
    reachable: Size,
    optimized: Size,
    totals: Vec<Total>,
    /// The index of each, if there is a profile.
    hottest: Vec<(u32, Heat)>,
    largest: Vec<Large>,
    trials: Vec<Trial>,
}

/// All findings on one topic.
struct Total {
    topic: Topic,
    /// The index of each function that has any, and its count. The hottest functions come first, then those with
    /// the highest counts, and among equals the largest.
    functions: Vec<(u32, usize)>,
}

impl Summary {
    /// Sums up the `findings` on the way from `input` to `optimized`, and tries the promises.
    pub(super) fn new<'a>(
        input: &Program,
        optimized: &Program,
        heats: &Heats,
        findings: impl Iterator<Item = (Origin, &'a Finding)>,
        settings: &Settings,
    ) -> Result<Summary> {
        Ok(Summary {
            names: input.module.funcs.keys().map(|id| input.module.name(id)).collect(),
            input: Size::of_all(input),
            reachable: Size::of_reachable(input),
            optimized: Size::of_reachable(optimized),
            totals: totals(input, heats, findings),
            hottest: heats.hottest(HOTTEST_COUNT),
            largest: largest(optimized),
            trials: promises::try_each(input, settings)?,
        })
    }

    pub(super) fn write(&self, out: &mut impl Write) -> io::Result<()> {
        writeln!(out, "{:14}{:>10}{:>14}{:>10}{:>10}", "", "functions", "instructions", "loads", "stores")?;
        for (heading, size) in
            [("Input", self.input), ("Reachable", self.reachable), ("Optimized", self.optimized)]
        {
            let Size { functions, instructions, loads, stores } = size;
            writeln!(out, "{heading:14}{functions:>10}{instructions:>14}{loads:>10}{stores:>10}")?;
        }
        writeln!(out)?;
        for total in &self.totals {
            writeln!(out, "{}", self.total_line(total))?;
        }

        if !self.hottest.is_empty() {
            writeln!(out, "\nThe hottest functions, by their share of the instructions that training ran:")?;
        }
        for &(index, Heat { share, calls }) in &self.hottest {
            let label = self.label(Origin { index, clone: 0 });
            writeln!(out, "{:>7.1}%  {label:MAX_NAME$}  {}", share * 100.0, counted(calls as usize, "call"))?;
        }

        if !self.largest.is_empty() {
            writeln!(out, "\nThe largest functions, in instructions, and why each is kept:")?;
        }
        let labels: Vec<_> = self.largest.iter().map(|large| self.label(large.function)).collect();
        let width = labels.iter().map(|label| label.chars().count()).max().unwrap_or(0);
        for (large, label) in self.largest.iter().zip(labels) {
            writeln!(out, "{:>8}  {label:width$}  {}", large.instructions, self.reason(&large.reason))?;
        }

        if self.trials.is_empty() {
            writeln!(out, "\nNo further promise applies.")?;
        } else {
            writeln!(out, "\nWhat a promise would gain:")?;
        }
        for Trial { promise, size } in &self.trials {
            let flag = clipped(printable(&promise.flag()).to_string(), COLUMNS / 2);
            match changes(self.optimized, *size) {
                None => writeln!(out, "  {flag}: nothing")?,
                Some(changes) => writeln!(out, "  {flag}, if {}:\n    {changes}", promise.condition())?,
            }
        }
        Ok(())
    }

    pub(super) fn record(&self) -> Value {
        let size = |Size { functions, instructions, loads, stores }| json!({"functions": functions, "instructions": instructions, "loads": loads, "stores": stores});
        let large = |Large { function, instructions, reason }: &Large| {
            json!({
                "name": self.names[function.index as usize].clone() + &clone_suffix(*function),
                "index": function.index,
                "instructions": instructions,
                "kept_because": self.reason(reason),
            })
        };
        let trial = |trial: &Trial| json!({"flag": trial.promise.flag(), "optimized": size(trial.size)});
        let mut record = json!({
            "input": size(self.input),
            "reachable": size(self.reachable),
            "optimized": size(self.optimized),
            "largest": Vec::from_iter(self.largest.iter().map(large)),
            "promises": Vec::from_iter(self.trials.iter().map(trial)),
        });
        if !self.hottest.is_empty() {
            let hot = |&(index, Heat { share, calls }): &(u32, Heat)| json!({"name": self.names[index as usize], "index": index, "share": share, "calls": calls});
            record["hottest"] = self.hottest.iter().map(hot).collect();
        }
        record
    }

    fn total_line(&self, Total { topic, functions }: &Total) -> String {
        let Topic { heading, noun, link } = *topic;
        if functions.is_empty() {
            return format!("{heading:14}no {noun}s");
        }
        let sum = functions.iter().map(|&(_, count)| count).sum();
        let mut line = format!("{heading:14}{}{link}", counted(sum, noun));
        for (position, &(index, count)) in functions.iter().enumerate() {
            let mut item = self.label(Origin { index, clone: 0 });
            if count > 1 && functions.len() > 1 {
                item += &format!(" ({count})");
            }
            let separator = if position == 0 { " " } else { ", " };
            if line.len() + separator.len() + item.len() + ", ...".len() > COLUMNS && position > 0 {
                return line + ", ...";
            }
            line += separator;
            line += &item;
        }
        line
    }

    fn reason(&self, reason: &Reason) -> String {
        match *reason {
            Reason::Start => "the start function".into(),
            Reason::Exported(ref name) => {
                format!("exported as {}", clipped(printable(name).to_string(), MAX_NAME))
            }
            Reason::Called { caller, calls: 1 } => format!("called once, by {}", self.label(caller)),
            Reason::Called { caller, calls } => {
                format!("called in {calls} places, such as {}", self.label(caller))
            }
            Reason::InTable { caller } => format!("in a table that {} calls through", self.label(caller)),
            Reason::Escapes => "a reference to it escapes".into(),
        }
    }

    /// A demangled name. One that is cut short ends with the index, as in `core::fmt::...func12`.
    fn label(&self, function: Origin) -> String {
        let mut name = readable(&self.names[function.index as usize]);
        if name.len() > MAX_NAME {
            let id = FuncId::from_u32(function.index).to_string();
            name = clipped(name, MAX_NAME - "...".len() - id.len()) + &id;
        }
        name + &clone_suffix(function)
    }
}

fn clone_suffix(function: Origin) -> String {
    if function.clone == 0 { String::new() } else { format!(".clone{}", function.clone) }
}

/// A clone's findings count as its original's.
fn totals<'a>(
    input: &Program,
    heats: &Heats,
    findings: impl Iterator<Item = (Origin, &'a Finding)>,
) -> Vec<Total> {
    let mut counts: BTreeMap<Topic, BTreeMap<u32, usize>> = BTreeMap::new();
    for (function, finding) in findings {
        // The input loses nothing when a clone goes.
        if finding.topic != REMOVED || function.clone == 0 {
            *counts.entry(finding.topic).or_default().entry(function.index).or_default() += finding.count();
        }
    }
    let main = MAIN_TOPICS.map(|topic| (topic, counts.remove(&topic).unwrap_or_default()));
    let size = |index| input.bodies[FuncId::from_u32(index)].as_ref().map(|function| function.size());
    let mut totals = vec![];
    for (topic, functions) in main.into_iter().chain(counts) {
        let mut functions = Vec::from_iter(functions);
        functions.sort_by_cached_key(|&(index, count)| (heats.rank(index), Reverse((count, size(index)))));
        totals.push(Total { topic, functions });
    }
    totals
}

/// As in `12 loads fewer, 1 store more`, unless nothing gets fewer.
fn changes(from: Size, to: Size) -> Option<String> {
    let mut changes = vec![];
    let mut gains = false;
    for ((before, noun), (after, _)) in from.parts().into_iter().zip(to.parts()) {
        if after != before {
            let direction = if after < before { "fewer" } else { "more" };
            changes.push(format!("{} {direction}", counted(after.abs_diff(before), noun)));
        }
        gains |= after < before;
    }
    if gains { Some(changes.join(", ")) } else { None }
}
