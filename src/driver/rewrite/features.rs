//! The features that a module uses, by the names that `wasm-opt` gives them.

use rayon::prelude::*;
use wasmparser::{Validator, WasmFeatures};

use crate::ir::Program;

/// Those that we accept in input, apart from WebAssembly 1.0 itself.
pub const SUPPORTED: [(&str, WasmFeatures); 19] = [
    ("mutable-globals", WasmFeatures::MUTABLE_GLOBAL),
    ("sign-ext", WasmFeatures::SIGN_EXTENSION),
    ("nontrapping-float-to-int", WasmFeatures::SATURATING_FLOAT_TO_INT),
    ("multivalue", WasmFeatures::MULTI_VALUE),
    ("simd", WasmFeatures::SIMD),
    ("extended-const", WasmFeatures::EXTENDED_CONST),
    ("exception-handling", WasmFeatures::EXCEPTIONS),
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
    ("typed-function-references", WasmFeatures::FUNCTION_REFERENCES),
    ("gc", WasmFeatures::GC.union(WasmFeatures::FUNCTION_REFERENCES)),
];

/// The others. No input that we accept uses one, so it makes no difference whether it is allowed.
pub const UNSUPPORTED: [&str; 9] = [
    "compact-imports",
    "custom-descriptors",
    "custom-page-sizes",
    "fp16",
    "relaxed-atomics",
    "shared-everything",
    "stack-switching",
    "strings",
    "typed-continuations",
];

/// The bits that `feature` adds to the features that it includes.
pub fn own_bits(feature: WasmFeatures) -> WasmFeatures {
    let included = SUPPORTED
        .iter()
        .map(|&(_, other)| other)
        .filter(|&other| other != feature && feature.contains(other));
    included.fold(feature, WasmFeatures::difference)
}

/// The least features that a valid module needs. `program` is what it decodes to.
pub fn used_by(bytes: &[u8], program: &Program) -> WasmFeatures {
    let validates = |features| Validator::new_with_features(features).validate_all(bytes).is_ok();
    let listed = || SUPPORTED.iter().map(|&(_, feature)| feature);
    // Most modules keep to these, which spares them a validation for each of the others.
    let common = WasmFeatures::WASM2 | WasmFeatures::EXTENDED_CONST;
    let all = if validates(common) { common } else { listed().fold(WasmFeatures::MVP, WasmFeatures::union) };
    let is_needed = |&feature: &WasmFeatures| {
        let including = listed().filter(|other| other.contains(feature));
        all.contains(feature) && !validates(including.map(own_bits).fold(all, WasmFeatures::difference))
    };
    let needed: Vec<_> = SUPPORTED.par_iter().map(|&(_, feature)| feature).filter(is_needed).collect();
    let mut used = needed.into_iter().fold(WasmFeatures::MVP, WasmFeatures::union);
    // `return_call_ref` is a tail call, although the validator asks only for typed references.
    if used.function_references() && program.functions().any(|(_, function)| function.has_tail_call()) {
        used |= WasmFeatures::TAIL_CALL;
    }
    used
}
