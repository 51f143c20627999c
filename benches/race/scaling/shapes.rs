//! The list of shapes: modules that grow in one way only, each aimed at a place that tends to turn quadratic.

use anyhow::{Result, bail};

use super::job::Job;
use super::module::Parts;
use super::{bodies, handlers, objects};
use crate::prepare;

pub struct Shape {
    pub name: &'static str,
    /// At least two, each ten times the one before.
    pub sizes: &'static [u32],
    source: Source,
}

enum Source {
    /// The module grows, and the compiler is measured.
    Generated(fn(u32) -> Parts),
    /// The same, for a module that is given as text.
    Text(fn(u32) -> String),
    /// This module's input grows, and the runtime is measured.
    Guest(&'static str),
}

const USUAL: &[u32] = &[400, 4_000, 40_000];
/// Within the budget of a search for stores, the first pass removes every load, and the later ones have nothing to do.
/// That makes the step across the budget steep, although the cost is linear on both sides.
const PAST_THE_BUDGET: &[u32] = &[800, 8_000, 80_000];
/// For shapes that have the product of two counts in them. A limit may refuse the largest size, so the
/// others show what happens below it.
const PRODUCT: &[u32] = &[200, 2_000, 20_000];
/// A `try_table` has at most 10,000 clauses.
const CLAUSES: &[u32] = &[60, 600, 6_000];
/// A struct has at most 10,000 fields.
const FIELDS: &[u32] = &[100, 1_000, 10_000];

const ALL: &[Shape] = &[
    generated("nested-blocks", USUAL, bodies::nested_blocks),
    generated("nested-ifs", USUAL, bodies::nested_ifs),
    generated("nested-loops", USUAL, bodies::nested_loops),
    generated("br-table", USUAL, bodies::br_table),
    generated("live-in-block", USUAL, bodies::live_in_block),
    generated("live-over-calls", USUAL, bodies::live_over_calls),
    generated("live-over-blocks", USUAL, bodies::live_over_blocks),
    generated("stores-loads", PAST_THE_BUDGET, bodies::stores_loads),
    generated("stores-blocks-loads", USUAL, bodies::stores_blocks_loads),
    generated("locals", USUAL, bodies::locals),
    generated("locals-exits", PRODUCT, bodies::locals_exits),
    generated("locals-dispatch", PRODUCT, bodies::locals_dispatch),
    generated("call-chain", USUAL, bodies::call_chain),
    generated("call-cycle", USUAL, bodies::call_cycle),
    generated("forwarding-chain", USUAL, bodies::forwarding_chain),
    generated("try-clauses", CLAUSES, handlers::try_clauses),
    generated("try-nested", CLAUSES, handlers::try_nested),
    generated("legacy-clauses", USUAL, handlers::legacy_clauses),
    generated("legacy-nested", USUAL, handlers::legacy_nested),
    generated("legacy-cleanups", USUAL, handlers::legacy_cleanups),
    generated("legacy-in-a-row", USUAL, handlers::legacy_in_a_row),
    generated("legacy-delegates", USUAL, handlers::legacy_delegates),
    generated("legacy-rethrows", USUAL, handlers::legacy_rethrows),
    generated("tables", &[6_000, 60_000], bodies::tables),
    generated("global-writers", PRODUCT, bodies::global_writers),
    generated("long-name", PRODUCT, bodies::long_name),
    text("struct-types", USUAL, objects::struct_types),
    text("recursion-group", USUAL, objects::recursion_group),
    text("deep-subtypes", USUAL, objects::deep_subtypes),
    text("classes", USUAL, objects::classes),
    text("function-subtypes", USUAL, objects::function_subtypes),
    text("wide-struct", FIELDS, objects::wide_struct),
    text("constant-objects", USUAL, objects::constant_objects),
    text("nested-constant", USUAL, objects::nested_constant),
    text("allocations", USUAL, objects::allocations),
    text("joined-objects", USUAL, objects::joined_objects),
    text("nested-objects", USUAL, objects::nested_objects),
    text("element-stores", PAST_THE_BUDGET, objects::element_stores),
    Shape { name: "seekdir", sizes: &[300, 3_000], source: Source::Guest(include_str!("seekdir.wat")) },
];

const fn generated(name: &'static str, sizes: &'static [u32], parts: fn(u32) -> Parts) -> Shape {
    Shape { name, sizes, source: Source::Generated(parts) }
}

const fn text(name: &'static str, sizes: &'static [u32], text: fn(u32) -> String) -> Shape {
    Shape { name, sizes, source: Source::Text(text) }
}

/// Returns the named shapes in the list's order, or all of them if there are no names.
pub fn select(names: &[String]) -> Result<Vec<&'static Shape>> {
    let known: Vec<&str> = ALL.iter().map(|shape| shape.name).collect();
    if let Some(name) = names.iter().find(|name| !known.contains(&name.as_str())) {
        bail!("there is no shape `{name}`; the shapes are {}", known.join(", "));
    }
    Ok(ALL.iter().filter(|shape| names.is_empty() || names.contains(&shape.name.to_string())).collect())
}

impl Shape {
    pub fn jobs(&self) -> &'static [Job] {
        match self.source {
            Source::Generated(_) | Source::Text(_) => &[Job::Compile, Job::Opt, Job::Explain],
            Source::Guest(_) => &[Job::Run],
        }
    }

    pub fn module(&self, size: u32) -> Result<Vec<u8>> {
        match self.source {
            Source::Generated(parts) => Ok(parts(size).encode()),
            Source::Text(text) => prepare::assemble(&text(size)),
            Source::Guest(text) => prepare::assemble(text),
        }
    }
}
