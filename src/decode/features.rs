//! The language that we accept, and telling a module that goes beyond it from one that is invalid.

use std::fmt;

use anyhow::{Error, anyhow};
use wasmparser::{Validator, WasmFeatures};

use crate::text::printable;

pub const SUPPORTED: WasmFeatures = WasmFeatures::WASM2
    .union(WasmFeatures::EXTENDED_CONST)
    .union(WasmFeatures::EXCEPTIONS)
    .union(WasmFeatures::TAIL_CALL);

/// The other features by name. Each comes before those that it builds on.
const UNSUPPORTED: [(WasmFeatures, &str); 13] = [
    (WasmFeatures::SHARED_EVERYTHING_THREADS, "shared-everything threads"),
    (WasmFeatures::STACK_SWITCHING, "stack switching"),
    (WasmFeatures::CUSTOM_DESCRIPTORS, "custom descriptors"),
    (WasmFeatures::GC, "garbage collection"),
    (WasmFeatures::LEGACY_EXCEPTIONS, "legacy exceptions"),
    (WasmFeatures::FUNCTION_REFERENCES, "typed function references"),
    (WasmFeatures::THREADS, "threads"),
    (WasmFeatures::MEMORY64, "64-bit memories and tables"),
    (WasmFeatures::MULTI_MEMORY, "multiple memories"),
    (WasmFeatures::RELAXED_SIMD, "relaxed SIMD"),
    (WasmFeatures::WIDE_ARITHMETIC, "wide arithmetic"),
    (WasmFeatures::CUSTOM_PAGE_SIZES, "custom page sizes"),
    (WasmFeatures::MEMORY_CONTROL, "memory control"),
];

/// A feature that a valid module uses and that we do not implement.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unsupported(&'static str);

impl Unsupported {
    pub const COMPONENTS: Unsupported = Unsupported("the component model");
}

impl fmt::Display for Unsupported {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "unsupported feature: {}", self.0)
    }
}

impl std::error::Error for Unsupported {}

/// Turns the error that stopped decoding into the one to show.
pub fn explain(bytes: &[u8], error: Error) -> Error {
    if !error.is::<wasmparser::Error>() {
        return error;
    }
    let validate = |features| Validator::new_with_features(features).validate_all(bytes).map(drop);
    let mut features = WasmFeatures::all();
    if let Err(error) = validate(features) {
        return anyhow!("invalid module: {} (at byte {})", printable(error.message()), error.offset());
    }
    // The module is valid, so take features away until it is not.
    for (feature, name) in UNSUPPORTED {
        features.remove(feature);
        if validate(features).is_err() {
            return Unsupported(name).into();
        }
    }
    anyhow!("unsupported module: {}", printable(&error.to_string()))
}
