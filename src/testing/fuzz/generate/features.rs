//! Which features of WebAssembly a case may use.
//!
//! `opt` validates its output under the features that its input used. That check can only fail on an input
//! that lacks a feature, so many cases keep to a random subset.

use wasmparser::WasmFeatures;

use super::random::Random;

/// The features that a case may lack, each with the earlier one that it builds on, if any.
const OPTIONAL: [(WasmFeatures, Option<WasmFeatures>); 17] = [
    (WasmFeatures::SIGN_EXTENSION, None),
    (WasmFeatures::SATURATING_FLOAT_TO_INT, None),
    (WasmFeatures::MULTI_VALUE, None),
    (WasmFeatures::BULK_MEMORY, None),
    (WasmFeatures::EXTENDED_CONST, None),
    (WasmFeatures::TAIL_CALL, None),
    (WasmFeatures::MULTI_MEMORY, None),
    (WasmFeatures::MEMORY64, None),
    (WasmFeatures::THREADS, None),
    (WasmFeatures::WIDE_ARITHMETIC, None),
    (WasmFeatures::SIMD, None),
    (WasmFeatures::RELAXED_SIMD, Some(WasmFeatures::SIMD)),
    (WasmFeatures::REFERENCE_TYPES, None),
    (WasmFeatures::EXCEPTIONS, Some(WasmFeatures::REFERENCE_TYPES)),
    (WasmFeatures::LEGACY_EXCEPTIONS, Some(WasmFeatures::EXCEPTIONS)),
    (WasmFeatures::FUNCTION_REFERENCES, Some(WasmFeatures::REFERENCE_TYPES)),
    (WasmFeatures::GC, Some(WasmFeatures::FUNCTION_REFERENCES)),
];

pub fn all() -> WasmFeatures {
    OPTIONAL.iter().fold(WasmFeatures::WASM1, |all, &(feature, _)| all | feature)
}

pub fn subset(random: &mut Random) -> WasmFeatures {
    let percent_kept = random.pick(&[25, 50, 75]);
    let mut features = WasmFeatures::WASM1;
    // Backward, so that a feature brings in all that it builds on.
    for (feature, foundation) in OPTIONAL.into_iter().rev() {
        if features.contains(feature) || random.percent(percent_kept) {
            features |= feature | foundation.unwrap_or(WasmFeatures::empty());
        }
    }
    features
}

/// What the operators in `code` need, beyond the features of the types that they take and give.
pub fn needed_by(code: &str) -> WasmFeatures {
    const MARKS: [(&str, WasmFeatures); 7] = [
        (".extend8_s", WasmFeatures::SIGN_EXTENSION),
        (".extend16_s", WasmFeatures::SIGN_EXTENSION),
        (".extend32_s", WasmFeatures::SIGN_EXTENSION),
        ("i32.trunc_sat", WasmFeatures::SATURATING_FLOAT_TO_INT),
        ("i64.trunc_sat", WasmFeatures::SATURATING_FLOAT_TO_INT),
        (".relaxed_", WasmFeatures::RELAXED_SIMD),
        ("select (result", WasmFeatures::REFERENCE_TYPES),
    ];
    let mut needed = WasmFeatures::empty();
    for (mark, feature) in MARKS {
        if code.contains(mark) {
            needed |= feature;
        }
    }
    needed
}
