//! The features that a module uses, by the names that `wasm-opt` gives them.

use rayon::prelude::*;
use wasmparser::{Validator, WasmFeatures};

use crate::ir::Program;

/// Those that we accept in input, apart from WebAssembly 1.0 itself. Each comes before any that it includes, so
/// that an error names it first.
pub const SUPPORTED: [(&str, WasmFeatures); 19] = [
    ("mutable-globals", WasmFeatures::MUTABLE_GLOBAL),
    ("sign-ext", WasmFeatures::SIGN_EXTENSION),
    ("nontrapping-float-to-int", WasmFeatures::SATURATING_FLOAT_TO_INT),
    ("multivalue", WasmFeatures::MULTI_VALUE),
    ("simd", WasmFeatures::SIMD),
    ("extended-const", WasmFeatures::EXTENDED_CONST),
    ("exception-handling", WasmFeatures::EXCEPTIONS.union(WasmFeatures::LEGACY_EXCEPTIONS)),
    ("tail-call", WasmFeatures::TAIL_CALL),
    ("bulk-memory", WasmFeatures::BULK_MEMORY),
    ("bulk-memory-opt", WasmFeatures::BULK_MEMORY_OPT),
    ("reference-types", WasmFeatures::REFERENCE_TYPES),
    ("call-indirect-overlong", WasmFeatures::CALL_INDIRECT_OVERLONG),
    ("multimemory", WasmFeatures::MULTI_MEMORY),
    ("memory64", WasmFeatures::MEMORY64),
    ("relaxed-simd", WasmFeatures::RELAXED_SIMD),
    ("wide-arithmetic", WasmFeatures::WIDE_ARITHMETIC),
    ("threads", WasmFeatures::THREADS),
    ("gc", WasmFeatures::GC.union(WasmFeatures::FUNCTION_REFERENCES)),
    ("typed-function-references", WasmFeatures::FUNCTION_REFERENCES),
];

/// The others. No input that we accept uses one, so it makes no difference whether it is allowed.
pub const UNSUPPORTED: [&str; 11] = [
    "acquire-release-atomics",
    "compact-imports",
    "custom-descriptors",
    "custom-page-sizes",
    "fp16",
    "multibyte",
    "relaxed-atomics",
    "shared-everything",
    "stack-switching",
    "strings",
    "typed-continuations",
];

fn supported() -> impl Iterator<Item = WasmFeatures> {
    SUPPORTED.into_iter().map(|(_, feature)| feature)
}

/// Every feature that we accept.
pub fn all() -> WasmFeatures {
    supported().fold(WasmFeatures::MVP, WasmFeatures::union)
}

/// The name of each feature among `features`.
pub fn names(features: WasmFeatures) -> impl Iterator<Item = &'static str> {
    SUPPORTED.into_iter().filter(move |&(_, feature)| features.contains(feature)).map(|(name, _)| name)
}

/// `features`, less those with these names and those that build on them.
pub fn without_named(mut features: WasmFeatures, names: &[&str]) -> WasmFeatures {
    for (name, feature) in SUPPORTED {
        if names.contains(&name) {
            features = without(features, feature);
        }
    }
    features
}

/// `features`, less `removed` and those that build on it. What `removed` builds on stays.
fn without(mut features: WasmFeatures, removed: WasmFeatures) -> WasmFeatures {
    for feature in supported() {
        if feature.contains(removed) {
            features.remove(own_bits(feature));
        }
    }
    features
}

/// The bits that `feature` adds to the features that it builds on.
fn own_bits(feature: WasmFeatures) -> WasmFeatures {
    let mut bits = feature;
    for other in supported() {
        if other != feature && feature.contains(other) {
            bits.remove(other);
        }
    }
    bits
}

pub fn validate(bytes: &[u8], features: WasmFeatures) -> wasmparser::Result<()> {
    Validator::new_with_features(features).validate_all(bytes)?;
    Ok(())
}

/// The least features that a valid module needs. `program` is the same module as IR.
pub fn used_by(bytes: &[u8], program: &Program) -> WasmFeatures {
    // Most modules keep to these, which spares them a validation for each of the others.
    let common = WasmFeatures::WASM2 | WasmFeatures::EXTENDED_CONST;
    let enough = if validate(bytes, common).is_ok() { common } else { all() };
    let candidates: Vec<_> = supported().filter(|&feature| enough.contains(feature)).collect();
    let is_needed = |&feature: &WasmFeatures| validate(bytes, without(enough, feature)).is_err();
    let needed =
        candidates.into_par_iter().filter(is_needed).reduce(|| WasmFeatures::MVP, WasmFeatures::union);
    with_tail_calls(needed, program)
}

/// Completes the `features` under which `program` validates: `return_call_ref` is a tail call, although the
/// validator asks only for typed references.
pub fn with_tail_calls(features: WasmFeatures, program: &Program) -> WasmFeatures {
    if features.function_references() && program.functions().any(|(_, function)| function.has_tail_call()) {
        return features | WasmFeatures::TAIL_CALL;
    }
    features
}
