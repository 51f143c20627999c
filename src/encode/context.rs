//! What every body and section is encoded against.

use wasmparser::WasmFeatures;

use super::census::Census;
use super::indices::Indices;
use super::layout::constants::{self, Pooled};
use super::layout::globals::Globals;
use super::prepare::references::NarrowTypes;
use crate::ir::{Module, Program};
use crate::settings::Settings;

pub struct Context<'a> {
    pub module: &'a Module,
    pub census: Census,
    pub globals: Globals,
    pub indices: Indices,
    pub narrow_types: NarrowTypes,
    /// The features that a choice of spelling may rely on.
    pub features: WasmFeatures,
    pub for_size: bool,
    pub spares_speed: bool,
    /// Whether handlers are written with `try` rather than `try_table`.
    pub legacy_exceptions: bool,
    pub keeps_positions: bool,
}

impl<'a> Context<'a> {
    pub fn new(program: &'a Program, features: WasmFeatures, settings: &Settings) -> Self {
        let Settings { for_size, spares_speed, legacy_exceptions, keeps_positions, .. } = *settings;
        let module = &program.module;
        let mut census = Census::new(program);
        if legacy_exceptions {
            // A `catch` needs no type for what it delivers.
            census.multi_value_clauses.clear();
        }
        let mut globals = Globals::new(module, &census);
        if for_size && !spares_speed {
            for Pooled { constant, reads } in constants::choose(program, features, globals.all.len()) {
                census.globals[globals.add_to_pool(constant)] = reads;
            }
        }
        let indices = Indices::new(program, &census, &globals, features.gc(), for_size);
        let narrow_types = if features.gc() {
            NarrowTypes::WithCasts
        } else {
            NarrowTypes::new(module, &census, indices.types.order())
        };
        Context {
            module,
            census,
            globals,
            indices,
            narrow_types,
            features,
            for_size,
            spares_speed,
            legacy_exceptions,
            keeps_positions,
        }
    }
}
