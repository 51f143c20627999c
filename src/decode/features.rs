//! The language that we accept, and telling a module that goes beyond it from one that is invalid.

use std::fmt;

use anyhow::{Error, anyhow};
use wasmparser::{Validator, WasmFeatures};

use crate::support::escape::printable;

/// What validation allows.
pub const SUPPORTED: WasmFeatures =
    WasmFeatures::WASM3.union(WasmFeatures::WIDE_ARITHMETIC).union(WasmFeatures::LEGACY_EXCEPTIONS);

/// The other features. Each comes before those that it builds on.
const UNSUPPORTED: [(WasmFeatures, Unsupported); 6] = [
    (WasmFeatures::SHARED_EVERYTHING_THREADS, Unsupported::proposal("shared-everything threads")),
    (WasmFeatures::STACK_SWITCHING, Unsupported::proposal("stack switching")),
    (WasmFeatures::CUSTOM_DESCRIPTORS, Unsupported::proposal("custom descriptors")),
    (WasmFeatures::ACQUIRE_RELEASE_ATOMICS, Unsupported::proposal("acquire-release atomics")),
    (WasmFeatures::CUSTOM_PAGE_SIZES, Unsupported::proposal("custom page sizes")),
    (WasmFeatures::MEMORY_CONTROL, Unsupported::proposal("memory control")),
];

/// A feature that a valid module uses and that we do not implement.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unsupported {
    name: &'static str,
    advice: &'static str,
}

impl Unsupported {
    pub const COMPONENTS: Unsupported = Unsupported {
        name: "the component model",
        advice: "build a core module instead, for the target wasm32-wasip1 rather than wasm32-wasip2",
    };

    const fn proposal(name: &'static str) -> Unsupported {
        Unsupported { name, advice: "build the module with this proposal turned off" }
    }
}

impl fmt::Display for Unsupported {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "unsupported feature: {}; {}", self.name, self.advice)
    }
}

impl std::error::Error for Unsupported {}

/// Turns the error that stopped decoding into the one to show.
pub fn explain(bytes: &[u8], error: Error) -> Error {
    if !error.is::<wasmparser::Error>() && !error.is::<Unsupported>() {
        return error;
    }
    let validate = |features| Validator::new_with_features(features).validate_all(bytes);
    let mut features = WasmFeatures::all();
    if let Err(error) = validate(features) {
        return anyhow!("invalid module: {} (at byte {})", printable(error.message()), error.offset());
    }
    if error.is::<Unsupported>() {
        return error;
    }
    // The module is valid, so take features away until it is not.
    for (feature, unsupported) in UNSUPPORTED {
        features.remove(feature);
        if validate(features).is_err() {
            return unsupported.into();
        }
    }
    anyhow!("unsupported module: {}", printable(&error.to_string()))
}
