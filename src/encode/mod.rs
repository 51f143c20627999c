//! From the IR back to WebAssembly.
//!
//! A body goes through these stages, which `body` runs in order:
//!
//! | Stage | What it makes |
//! |---|---|
//! | `prepare::wide` | The function, with the halves of wide arithmetic joined |
//! | `prepare::references` | The function, with precise types for its references |
//! | `prepare::call_suffixes` | The function without its call suffixes |
//! | `stack` | Stack code for each block, whose variables are SSA values |
//! | `locals` | A local for each value that needs one, and the copies between them |
//! | `control::graph`, `catches` | A graph of stack code with locals, handlers and tail calls |
//! | `control::reducible`, `tails` | The same graph, reducible and without repeated tails |
//! | `control::structure` | Nested blocks, loops and ifs |
//!
//! `indices` numbers the module's entities, and `module` writes all that is not code.

mod body;
mod control;
mod indices;
mod locals;
mod module;
mod operators;
mod prepare;
mod stack;
#[cfg(test)]
mod tests;

use rayon::prelude::*;
use wasmparser::WasmFeatures;

pub use module::custom::{Custom, Subject};

use crate::ir::{FuncId, Module, Program};
use crate::settings::Settings;
use indices::Indices;
use module::sections::{self, Sections};

/// This function has more locals or more code than engines accept.
pub struct TooLarge(pub FuncId);

/// What every body is encoded against.
struct Context<'a> {
    module: &'a Module,
    indices: &'a Indices,
    features: WasmFeatures,
    for_size: bool,
}

/// Encodes `program` with no more than `features`, which its input must have kept to.
pub fn module(
    program: &Program,
    customs: &[Custom],
    features: WasmFeatures,
    settings: &Settings,
) -> Result<Vec<u8>, TooLarge> {
    let (module, indices) = (&program.module, &Indices::new(program, features));
    let context = Context { module, indices, features, for_size: settings.for_size };
    let encode = |&id: &FuncId| Some(body::encode(&context, id, program.bodies[id].as_ref()?));
    settings.progress.begin("encoding", indices.funcs.order().len());
    let funcs = indices.funcs.order().par_iter().inspect(|_| settings.progress.step());
    let code: Vec<_> = funcs.filter_map(encode).collect();
    let code: Vec<_> = code.into_iter().collect::<Result<_, _>>()?;

    let sections = Sections { module, indices, code: &code };
    let mut output = wasm_encoder::Module::new();
    for id in [None].into_iter().chain(sections::ORDER.map(Some)) {
        id.into_iter().for_each(|id| sections.write(id, &mut output));
        let here = customs.iter().filter(|custom| custom.after == id);
        here.for_each(|custom| custom.write(module, indices, &mut output));
    }
    Ok(output.finish())
}
