//! Encoding one function body: the stages, in order.

use std::borrow::Cow;

use cranelift_entity::EntityRef;

use super::context::Context;
use super::control::steps::Step;
use super::control::structure::{Structured, structure};
use super::control::{branch_on, build, catches, dead_writes, nullability, reducible, tails, tidy, waiting};
use super::operators::value_type;
use super::prepare::call_suffixes::CallSuffixes;
use super::prepare::references::{self, NarrowTypes};
use super::prepare::{offsets, sink, wide};
use super::stack::instr::Instr;
use super::stack::stackify::stackify;
use super::{emit, locals};
use crate::analysis::{Cfg, Dominators};
use crate::ir::{FuncId, Function, Position, Signature};

/// The limits of the JavaScript interface, which other engines have adopted.
const MAX_LOCALS: usize = 50_000;
const MAX_BYTES: usize = 7_654_321;

/// Why a function cannot be written.
#[derive(Debug)]
pub enum Unwritable {
    /// It has more locals or more code than engines accept.
    TooLarge(FuncId),
    /// Its handlers no longer have the shape of a legacy `try`, which no pass should allow.
    ScatteredHandlers(FuncId),
}

pub struct Body {
    pub code: wasm_encoder::Function,
    /// The offsets at which the position changes.
    pub positions: Vec<(u32, Position)>,
    pub hints: Vec<wasm_encoder::BranchHint>,
}

pub fn encode(context: &Context, id: FuncId, function: &Function) -> Result<Body, Unwritable> {
    let Context { module, ref indices, for_size, .. } = *context;
    let signature = module.signature(id);
    let (function, suffixes) =
        prepare(context, signature, function).ok_or(Unwritable::ScatteredHandlers(id))?;
    let (function, suffixes) = (&*function, &suffixes);
    let cfg = &Cfg::new(function);
    let dominators = Dominators::new(cfg);
    let is_reducible = dominators.is_reducible(cfg);

    let blocks = &stackify(context, function, cfg, suffixes, is_reducible);
    let (locals, copies) = locals::allocate(context, signature, function, cfg, &dominators, blocks, suffixes);
    let parts = build::Parts { function, signature, cfg, suffixes, blocks, copies: &copies };
    let mut graph = build::graph(context, parts, locals);
    let catches = catches::deliver(&mut graph, module, &suffixes.clauses);
    tidy::tidy(&mut graph);
    if !is_reducible {
        reducible::reduce(&mut graph);
    }
    if for_size {
        tails::merge(&mut graph, &|instr| emit::size(instr, context));
    }
    let has_gc = context.narrow_types == NarrowTypes::WithCasts;
    if has_gc {
        branch_on::introduce(&mut graph, &module.types, for_size);
    }
    let mut structured = structure(context, graph, &catches, signature.results.len());
    if has_gc {
        nullability::settle(module, signature, &mut structured);
    }
    let Structured { mut steps, scopes, locals } = structured;
    if for_size {
        waiting::replace_reads(&mut steps, &scopes, signature.results.len());
        dead_writes::remove(&mut steps, &scopes, &locals);
    }
    if locals.len() > MAX_LOCALS {
        return Err(Unwritable::TooLarge(id));
    }

    let declared = locals.values().take(locals_in_use(&steps)).skip(signature.params.len());
    let code = wasm_encoder::Function::new_with_locals_types(declared.map(|&ty| value_type(ty, indices)));
    let mut body = Body { code, positions: vec![], hints: vec![] };
    if context.keeps_positions {
        body.positions.push((0, function.entry_position));
    }
    emit::code(&mut body, context, steps, &scopes, &catches);
    if body.code.byte_len() > MAX_BYTES {
        return Err(Unwritable::TooLarge(id));
    }
    Ok(body)
}

/// How many locals there are up to the last that `steps` name.
fn locals_in_use(steps: &[Step]) -> usize {
    let mut count = 0;
    for step in steps {
        if let Step::Code(Instr::Get(local) | Instr::Set(local) | Instr::Tee(local)) = step {
            count = count.max(local.index() + 1);
        }
    }
    count
}

/// Rewrites `function` into what WebAssembly can say. It is copied only if it changes.
fn prepare<'a>(
    context: &Context,
    signature: &Signature,
    function: &'a Function,
) -> Option<(Cow<'a, Function>, CallSuffixes)> {
    let mut function = Cow::Borrowed(function);
    if (context.features.wide_arithmetic() || wide::is_indispensable(&function))
        && let Some(fused) = wide::fuse(&function)
    {
        function = Cow::Owned(fused);
    }
    if context.for_size {
        if let Some(folded) = offsets::fold(&function) {
            function = Cow::Owned(folded);
        }
        if let Some(sunk) = sink::sink(&function, !context.spares_speed) {
            function = Cow::Owned(sunk);
        }
    }
    if let Some(refined) = references::refine(context, signature, &function) {
        function = Cow::Owned(refined);
    }
    let mut suffixes = CallSuffixes::default();
    if function.has_call_suffixes() {
        suffixes = CallSuffixes::extract(function.to_mut(), context.legacy_exceptions)?;
    }
    Some((function, suffixes))
}
