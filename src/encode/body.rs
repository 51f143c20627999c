//! Encoding one function body: the stages, in order.

use std::borrow::Cow;

use super::context::Context;
use super::control::structure::structure;
use super::control::{build, catches, reducible, tails, tidy};
use super::operators::value_type;
use super::prepare::call_suffixes::CallSuffixes;
use super::prepare::{references, wide};
use super::stack::stackify::stackify;
use super::{emit, locals};
use crate::analysis::{Cfg, Dominators};
use crate::ir::{FuncId, Function, Signature};

/// The limits of the JavaScript interface, which other engines have adopted.
const MAX_LOCALS: usize = 50_000;
const MAX_BYTES: usize = 7_654_321;

/// This function has more locals or more code than engines accept.
pub struct TooLarge(pub FuncId);

pub fn encode(
    context: &Context,
    id: FuncId,
    function: &Function,
) -> Result<wasm_encoder::Function, TooLarge> {
    let Context { module, ref indices, features, for_size, .. } = *context;
    let signature = module.signature(id);
    let (function, suffixes) = prepare(context, signature, function);
    let cfg = Cfg::new(&function);
    let dominators = Dominators::new(&cfg);
    let is_reducible = reducible::is_reducible(&cfg, &dominators);

    let blocks = stackify(module, &function, &cfg, features, is_reducible);
    let (locals, copies) = locals::allocate(&function, &cfg, &dominators, &blocks, &suffixes);
    let mut graph = build::graph(&function, signature, &cfg, &blocks, locals, &copies);
    let tries = catches::restore(suffixes, module, &mut graph);
    tidy::tidy(&mut graph);
    if !is_reducible {
        reducible::reduce(&mut graph);
    }
    if for_size {
        tails::merge(&mut graph, &|instr| emit::size(instr, indices));
    }
    if graph.locals.len() > MAX_LOCALS {
        return Err(TooLarge(id));
    }

    let declared = graph.locals.values().skip(signature.params.len());
    let mut body = wasm_encoder::Function::new_with_locals_types(declared.map(|&ty| value_type(ty, indices)));
    let steps = structure(graph, signature.results.len(), for_size);
    emit::code(&mut body, steps, &tries, indices);
    if body.byte_len() > MAX_BYTES {
        return Err(TooLarge(id));
    }
    Ok(body)
}

/// Rewrites `function` into what WebAssembly can say. Most functions already are that, and are not copied.
fn prepare<'a>(
    context: &Context,
    signature: &Signature,
    function: &'a Function,
) -> (Cow<'a, Function>, CallSuffixes) {
    let mut function = Cow::Borrowed(function);
    if (context.features.wide_arithmetic() || wide::is_indispensable(&function))
        && let Some(fused) = wide::fuse(&function)
    {
        function = Cow::Owned(fused);
    }
    if let Some(refined) = references::refine(context.module, context.narrow_types, signature, &function) {
        function = Cow::Owned(refined);
    }
    let mut suffixes = CallSuffixes::default();
    if function.has_call_suffixes() {
        suffixes = CallSuffixes::extract(function.to_mut());
    }
    (function, suffixes)
}
