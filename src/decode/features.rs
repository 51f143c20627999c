//! The language that we accept, and telling a module that goes beyond it from one that is invalid.

use std::fmt;

use anyhow::{Error, anyhow};
use wasmparser::{Validator, WasmFeatures};

use crate::support::escape::printable;

/// What validation allows.
pub const SUPPORTED: WasmFeatures =
    WasmFeatures::WASM3.union(WasmFeatures::WIDE_ARITHMETIC).union(WasmFeatures::LEGACY_EXCEPTIONS);

/// What validation allows in a component.
pub const FOR_COMPONENTS: WasmFeatures = SUPPORTED
    .union(WasmFeatures::COMPONENT_MODEL)
    .union(WasmFeatures::CM_MAP)
    .union(WasmFeatures::CM_FIXED_LENGTH_LISTS)
    .union(WasmFeatures::CM_IMPLEMENTS);

const ASYNCHRONOUS: WasmFeatures = WasmFeatures::CM_ASYNC
    .union(WasmFeatures::CM_ASYNC_STACKFUL)
    .union(WasmFeatures::CM_MORE_ASYNC_BUILTINS)
    .union(WasmFeatures::CM_THREADING)
    .union(WasmFeatures::CM_ERROR_CONTEXT)
    .union(WasmFeatures::CM_FORWARD);

/// The other features. Each comes before those that it builds on.
const UNSUPPORTED: &[(WasmFeatures, Unsupported)] = &[
    (ASYNCHRONOUS, Unsupported::ASYNCHRONOUS),
    (WasmFeatures::CM_VALUES, Unsupported::proposal("values and start functions in components")),
    (WasmFeatures::CM_GC, Unsupported::proposal("the canonical ABI for garbage collection")),
    (WasmFeatures::CM64, Unsupported::proposal("the canonical ABI for 64-bit memories")),
    (WasmFeatures::CM_NESTED_NAMES, Unsupported::proposal("nested names in components")),
    (WasmFeatures::CM_CANON_NAMES, Unsupported::proposal("canonical interface names")),
    (WasmFeatures::CM_ACCESSORS, Unsupported::proposal("getters and setters in components")),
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
        name: "a component in place of a core module",
        advice: "compile the component to an executable",
    };
    const ASYNCHRONOUS: Unsupported = Unsupported {
        name: "asynchronous components (WASI 0.3)",
        advice: "build for WASI 0.2, with the target wasm32-wasip2",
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
    for &(feature, unsupported) in UNSUPPORTED {
        features.remove(feature);
        if validate(features).is_err() {
            return unsupported.into();
        }
    }
    anyhow!("unsupported module: {}", printable(&error.to_string()))
}
