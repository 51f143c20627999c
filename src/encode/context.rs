//! What every body and section is encoded against.

use wasmparser::WasmFeatures;

use super::census::Census;
use super::indices::Indices;
use super::prepare::references::NarrowTypes;
use crate::ir::{Module, Program};

pub struct Context<'a> {
    pub module: &'a Module,
    pub census: Census,
    pub indices: Indices,
    pub narrow_types: NarrowTypes,
    /// The features that a choice of spelling may rely on.
    pub features: WasmFeatures,
    pub for_size: bool,
}

impl<'a> Context<'a> {
    pub fn new(program: &'a Program, features: WasmFeatures, for_size: bool) -> Self {
        let module = &program.module;
        let census = Census::new(program);
        let indices = Indices::new(module, &census);
        let narrow_types = NarrowTypes::new(module, &census, indices.types.order());
        Context { module, census, indices, narrow_types, features, for_size }
    }
}
