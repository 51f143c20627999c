//! From the IR back to WebAssembly.
//!
//! A body goes through these stages, which `body` runs in order:
//!
//! | Stage | What it makes |
//! |---|---|
//! | `prepare::wide` | The function, with the halves of wide arithmetic joined |
//! | `prepare::offsets`, `sink` | For size, the function with constants in its offsets, and arithmetic beside its uses |
//! | `prepare::references` | The function, with precise types for its references |
//! | `prepare::call_suffixes` | The function without its call suffixes, and with a pad for each set of handlers |
//! | `stack` | Stack code for each block, whose variables are SSA values |
//! | `locals` | A local for each value that needs one, and the copies between them |
//! | `control::build`, `catches` | A graph of stack code with locals, handlers and tail calls |
//! | `control::tidy`, `reducible`, `tails` | The same graph, reducible and without repeated tails |
//! | `control::branch_on` | The same graph, with branches that hand on the reference that they test |
//! | `control::structure` | Nested blocks, loops, ifs and handlers |
//! | `control::guards` | The same, with a `try_table` or a `delegate` around the calls that need one |
//! | `control::nullability` | The same, with locals that exclude null only where validation lets them |
//! | `control::waiting`, `dead_writes` | For size, the same with more values on the stack, and fewer in locals |
//! | `emit` | Bytes |
//!
//! Before that, `census` counts what the code names and `indices` numbers the module's entities. For that,
//! `layout` arranges the functions and, with garbage collection, the types and the globals. For size it also
//! chooses constants to pool. `module` writes all that is not code.

mod body;
mod census;
mod context;
mod control;
mod emit;
mod fingerprint;
mod gc_operators;
mod indices;
mod layout;
mod locals;
mod module;
mod operators;
mod prepare;
mod stack;
#[cfg(test)]
mod tests;

use rayon::prelude::*;
use wasm_encoder::SectionId;
use wasmparser::WasmFeatures;

pub use body::Unwritable;
pub use module::custom::{Custom, Subject};

use crate::ir::{Position, Program};
use crate::settings::Settings;
use body::Body;
use context::Context;
use module::sections::{self, Sections};

pub struct Encoded {
    pub bytes: Vec<u8>,
    /// For each body, the offsets in it at which the position changes. They are empty unless
    /// `Settings::keeps_positions` is set.
    pub positions: Vec<Vec<(u32, Position)>>,
}

/// Encodes `program`. Where there is a choice of spellings, it keeps to `features`. What the program itself
/// needs is written regardless, so the output is valid, but perhaps only under more features than these.
/// They must have garbage collection if the program was decoded from a module that has.
pub fn module(
    program: &Program,
    customs: &[Custom],
    features: WasmFeatures,
    settings: &Settings,
) -> Result<Encoded, Unwritable> {
    let context = Context::new(program, features, settings);
    let bodies = bodies(program, &context, settings)?;
    let hints = module::hints::section(&context, &bodies);
    let (code, positions): (Vec<_>, _) = bodies.into_iter().map(|body| (body.code, body.positions)).unzip();
    let sections = Sections::new(&context, &code);

    let write_customs = |after: Option<SectionId>, output: &mut wasm_encoder::Module| {
        for custom in customs {
            if custom.after == after {
                custom.write(&context, output);
            }
        }
    };
    let mut output = wasm_encoder::Module::new();
    write_customs(None, &mut output);
    for id in sections::ORDER {
        if let (SectionId::Code, Some(hints)) = (id, &hints) {
            output.section(hints);
        }
        sections.write(id, &mut output);
        write_customs(Some(id), &mut output);
    }
    Ok(Encoded { bytes: output.finish(), positions })
}

/// The bodies in the order of their indices.
fn bodies(program: &Program, context: &Context, settings: &Settings) -> Result<Vec<Body>, Unwritable> {
    let funcs = context.indices.funcs.order();
    settings.progress.begin("encoding", funcs.len());
    let results: Vec<_> = funcs
        .par_iter()
        .filter_map(|&id| {
            settings.progress.step();
            let function = program.bodies[id].as_ref()?;
            Some(body::encode(context, id, function))
        })
        .collect();
    // The error is that of the first such function, whichever thread met it.
    results.into_iter().collect()
}
