//! What each kind of remark means to a reader. A new kind needs one arm in [`Finding::of`], which gives it its
//! sentence, its JSON and its line in the summary.

use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::{Value, json};

use super::brevity::counted;
use crate::passes::Remark;

/// A line of the summary, as in `Forwarded  12 loads in main (9), pad (3)`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Topic {
    pub heading: &'static str,
    pub noun: &'static str,
    /// What comes between the count and the functions.
    pub link: &'static str,
}

pub const REMOVED: Topic = Topic { heading: "Removed", noun: "function", link: ":" };
const SPECIALIZED: Topic = Topic { heading: "Specialized", noun: "clone", link: " of" };
const MADE_DIRECT: Topic = Topic::within("Made direct", "indirect call");
const FORWARDED: Topic = Topic::within("Forwarded", "load");

/// These come first, and have a line even if nothing was found.
pub const MAIN_TOPICS: [Topic; 4] = [REMOVED, SPECIALIZED, MADE_DIRECT, FORWARDED];

impl Topic {
    const fn within(heading: &'static str, noun: &'static str) -> Topic {
        Topic { heading, noun, link: " in" }
    }
}

/// A remark, or several of one kind.
pub struct Finding {
    /// As in the JSON.
    kind: &'static str,
    pub topic: Topic,
    content: Content,
}

/// Passes run more than once, and these differ in what a second remark means.
enum Content {
    /// It is said once. It has a sentence, and members for the JSON.
    Fact(String, Value),
    /// It is said each time.
    Event(String, Value),
    /// The counts are added. The sentence is made from the sum and the topic's noun.
    Count(usize, fn(String) -> String),
}

impl Finding {
    fn of(remark: &Remark) -> Finding {
        use Content::*;
        let (kind, topic, content) = match remark {
            Remark::Removed => {
                ("removed", REMOVED, Fact("removed, since no call of it is left".into(), json!({})))
            }
            Remark::ConstantParam { position, value } => (
                "constant_parameter",
                Topic { heading: "Constant", noun: "parameter", link: " of" },
                Fact(format!("parameter {position} is always {value}"), constant(*position, *value)),
            ),
            Remark::ConstantResult { position, value } => (
                "constant_result",
                Topic { heading: "Constant", noun: "result", link: " of" },
                Fact(format!("result {position} is always {value}"), constant(*position, *value)),
            ),
            Remark::Cloned { clone, params } => {
                let words = params.iter().map(|(position, value)| format!("parameter {position} = {value}"));
                let sentence = format!("cloned as {clone} for {}", Vec::from_iter(words).join(", "));
                let params =
                    Vec::from_iter(params.iter().map(|&(position, value)| constant(position, value)));
                ("cloned", SPECIALIZED, Event(sentence, json!({"clone": clone, "parameters": params})))
            }
            Remark::MadeDirect { targets } => {
                let sentence = format!("an indirect call now calls {} directly", targets.join(" or "));
                ("made_direct", MADE_DIRECT, Event(sentence, json!({"targets": targets})))
            }
            Remark::TestedFor { values } => {
                let values: Vec<String> = values.iter().map(u64::to_string).collect();
                let sentence = format!("a length or a divisor is now tested for {}", values.join(" and "));
                (
                    "tested_for",
                    Topic::within("Tested for", "common value"),
                    Event(sentence, json!({"values": values})),
                )
            }
            Remark::Inlined { callee } => (
                "inlined",
                Topic::within("Inlined", "call"),
                Event(format!("inlined a call of {callee}"), json!({"callee": callee})),
            ),
            Remark::Threaded { edges } => (
                "threaded_jumps",
                Topic::within("Threaded", "jump"),
                Count(*edges, |jumps| format!("threaded {jumps}")),
            ),
            Remark::Forwarded { loads } => {
                ("forwarded_loads", FORWARDED, Count(*loads, |loads| format!("forwarded {loads}")))
            }
            Remark::DeadStores { stores } => (
                "removed_stores",
                Topic::within("Dead stores", "store"),
                Count(*stores, |stores| format!("removed {stores}")),
            ),
            Remark::RemovedChecks { checks } => (
                "removed_checks",
                Topic::within("Proved", "reference check"),
                Count(*checks, |checks| format!("removed {checks}")),
            ),
            Remark::Replaced { objects } => (
                "replaced_objects",
                Topic::within("Off the heap", "object"),
                Count(*objects, |objects| format!("replaced {objects} by fields")),
            ),
            Remark::Promoted { slots } => (
                "promoted_slots",
                Topic::within("Off the stack", "slot"),
                Count(*slots, |slots| format!("took {slots} out of its private frame")),
            ),
            Remark::Vectorized { offset, elements } => (
                "vectorized",
                Topic::within("Vectorized", "loop"),
                Event(
                    format!("vectorized the loop at {offset:#x}, with {elements} elements at a time"),
                    json!({"offset": offset, "elements": elements}),
                ),
            ),
            Remark::NotVectorized { offset, obstacle } => (
                "not_vectorized",
                Topic::within("Left scalar", "loop"),
                Event(
                    format!("did not vectorize the loop at {offset:#x}, because {obstacle}"),
                    json!({"offset": offset, "obstacle": obstacle}),
                ),
            ),
            Remark::Packed { groups } => (
                "packed_stores",
                Topic::within("Packed", "store group"),
                Count(*groups, |groups| format!("packed {groups} into vectors")),
            ),
        };
        Finding { kind, topic, content }
    }

    /// What it adds to its line of the summary.
    pub fn count(&self) -> usize {
        match self.content {
            Content::Fact(..) | Content::Event(..) => 1,
            Content::Count(count, _) => count,
        }
    }

    pub fn sentence(&self) -> String {
        match &self.content {
            Content::Fact(sentence, _) | Content::Event(sentence, _) => sentence.clone(),
            Content::Count(count, sentence) => sentence(counted(*count, self.topic.noun)),
        }
    }

    pub fn record(&self) -> Value {
        let mut members = match &self.content {
            Content::Fact(_, members) | Content::Event(_, members) => members.clone(),
            Content::Count(count, _) => json!({"count": count}),
        };
        members["kind"] = self.kind.into();
        members
    }
}

/// The value is a string, since JSON has no 64-bit integers, NaNs or vectors.
fn constant(position: usize, value: impl ToString) -> Value {
    json!({"position": position, "value": value.to_string()})
}

/// The findings from all remarks on one function.
pub fn consolidated<'a>(remarks: impl Iterator<Item = &'a Remark>) -> Vec<Finding> {
    let mut findings: Vec<Finding> = vec![];
    let mut facts = FxHashSet::default();
    let mut positions_of_counts = FxHashMap::default();
    for remark in remarks {
        let finding = Finding::of(remark);
        match finding.content {
            Content::Event(..) => findings.push(finding),
            Content::Fact(..) => {
                if facts.insert(remark) {
                    findings.push(finding);
                }
            }
            Content::Count(more, _) => {
                let position = *positions_of_counts.entry(finding.kind).or_insert(findings.len());
                match findings.get_mut(position) {
                    Some(Finding { content: Content::Count(sum, _), .. }) => *sum += more,
                    _ => findings.push(finding),
                }
            }
        }
    }
    findings
}
