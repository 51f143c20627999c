//! What becomes of each flag of Binaryen 132's `wasm-opt`, apart from the switches for features.
//!
//! A flag that `opt` has under the same name, such as `-g` or `--strip-debug`, is not listed.

/// What `opt` does with a flag.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Treatment {
    /// Accepted: it asks for nothing that we do not do anyway, or allows what we have no use for.
    Ignored,
    /// Likewise, and it has a value, which may be the next argument.
    IgnoredWithValue,
    /// Accepted: it is a pass that only optimizes, and our whole pipeline runs in its place.
    Optimizes,
    /// Done: it is this flag of ours.
    Becomes(&'static str),
    /// Refused, since it does this.
    Refused(&'static str),
}

use Treatment::*;

/// Each row has the spellings of some flags, separated by spaces.
const FLAGS: &[(&str, Treatment)] = &[
    // Permissions. `--closed-world` is about references alone, and has nothing to do with `--command`.
    (
        "--traps-never-happen -tnh --ignore-implicit-traps -iit --low-memory-unused -lmu --zero-filled-memory -uim \
         --fast-math -ffm --closed-world -cw",
        Ignored,
    ),
    (
        "--no-validation -n --detect-features --debug -d --emit-target-features --emit-module-names \
         --inline-functions-with-loops -ifwl --generate-stack-ir --optimize-stack-ir --no-stack-ir \
         --preserve-type-order --propagate-debug-locs --roundtrip",
        Ignored,
    ),
    (
        "--always-inline-max-function-size -aimfs --flexible-inline-max-function-size -fimfs \
         --one-caller-inline-max-function-size -ocimfs --inline-max-combined-binary-size -imcbs \
         --partial-inlining-ifs -pii --pass-arg -pa",
        IgnoredWithValue,
    ),
    (
        "--abstract-type-refining --avoid-reinterprets --cfp --cfp-reftest --coalesce-locals \
         --coalesce-locals-learning --code-folding --code-pushing --const-hoisting --constraint-analysis --dae \
         --dae-optimizing --dae2 --dce --dfo --directize --discard-global-effects --duplicate-function-elimination \
         --duplicate-import-elimination --flatten --generate-global-effects --global-refining --gsi --gsi-desc-cast \
         --gto --gufa --gufa-cast-all --gufa-optimizing --heap-store-optimization --heap2local --inline-main \
         --inlining --inlining-optimizing --licm --local-cse --local-subtyping --memory-packing --merge-blocks \
         --merge-j2cl-itables --merge-locals --merge-similar-functions --minimize-rec-groups --monomorphize \
         --monomorphize-always --once-reduction --optimize-added-constants --optimize-added-constants-propagate \
         --optimize-casts --optimize-for-js --optimize-instructions --optimize-j2cl --pick-load-signs --precompute \
         --precompute-propagate --propagate-globals-globally --remove-unused-brs --remove-unused-module-elements \
         --remove-unused-names --remove-unused-nonfunction-module-elements --remove-unused-types --reorder-functions \
         --reorder-globals --reorder-locals --reorder-types --rereloop --rse --signature-pruning \
         --signature-refining --simplify-globals --simplify-globals-optimizing --simplify-locals \
         --simplify-locals-nonesting --simplify-locals-nostructure --simplify-locals-notee \
         --simplify-locals-notee-nostructure --ssa --ssa-nomerge --string-gathering --tuple-optimization \
         --type-finalizing --type-merging --type-refining --type-refining-gufa --type-ssa --type-unfinalizing \
         --unsubtyping --untee --vacuum",
        Optimizes,
    ),
    ("-O", Becomes("-Os")),
    ("-ol", Becomes("--optimize-level")),
    ("-sp", Becomes("--skip-pass")),
    ("-ism", Becomes("--input-source-map")),
    ("-osm", Becomes("--output-source-map")),
    ("-osu", Becomes("--output-source-map-url")),
    ("--experimental-new-eh", Becomes("--translate-to-exnref")),
    ("--all-features -all", Becomes("--switch-feature=+all")),
    ("--mvp-features -mvp", Becomes("--switch-feature=-all")),
    ("--signext-lowering", Becomes("--lower=sign-ext")),
    ("--llvm-memory-copy-fill-lowering", Becomes("--lower=bulk-memory")),
    ("--llvm-nontrapping-fptoint-lowering", Becomes("--lower=nontrapping-float-to-int")),
    // Binaryen makes traps of throws. We go on only if the module needs none.
    ("--strip-eh", Becomes("--switch-feature=-exception-handling")),
    (
        "--asyncify --enclose-world --extract-function --extract-function-index --fpcast-emu --generate-dyncalls \
         --generate-i64-dyncalls --i64-to-i32-lowering --instrument-branch-hints --instrument-locals \
         --instrument-memory --intrinsic-lowering --jspi --legalize-and-prune-js-interface --legalize-js-interface \
         --log-execution --make-shared-objects --memory64-lowering --minify-imports --minify-imports-and-exports \
         --minify-imports-and-exports-and-modules --multi-memory-lowering --multi-memory-lowering-with-bounds-checks \
         --post-emscripten --remove-exports --remove-imports --remove-memory --safe-heap --spill-pointers \
         --stack-check --string-lifting --string-lowering --string-lowering-magic-imports \
         --string-lowering-magic-imports-assert --table64-lowering --trace-calls",
        Refused("changes the module's interface, which wasmelt never does"),
    ),
    (
        "--denan --remove-memory-init --remove-non-js-ops --remove-relaxed-simd --separate-data-segments \
         --set-globals --stub-unsupported-js --trap-mode-clamp --trap-mode-js",
        Refused("changes what the module does, which wasmelt never does"),
    ),
    (
        "--alignment-lowering --dealign --limit-segments --mark-js-called --name-types --no-inline --no-full-inline \
         --no-partial-inline --poppify --experimental-poppy --reorder-functions-by-name",
        Refused("asks for a form of output that wasmelt does not write"),
    ),
    (
        "--dwarfdump --func-metrics --metrics --nm --print --print-boundary --print-call-graph --print-features \
         --print-full --print-function-map --print-minified --print-stack-ir --souperify --souperify-single-use \
         --symbolmap",
        Refused("prints a report that wasmelt does not make"),
    ),
    (
        "--fuzz-exec -fe --fuzz-exec-before -feh --fuzz-exec-second --extra-fuzz-command -efc --translate-to-fuzz \
         -ttf --initial-fuzz -if --fuzz-passes -fp --no-fuzz-memory --no-fuzz-oob --fuzz-preserve-imports-exports \
         --fuzz-against-js --fuzz-import --emit-spec-wrapper -esw --emit-wasm2c-wrapper",
        Refused("belongs to Binaryen's fuzzer"),
    ),
];

/// The treatment of the flag that is spelled `name`, if it is listed.
pub fn treatment(name: &str) -> Option<Treatment> {
    let row = FLAGS.iter().find(|(names, _)| names.split(' ').any(|listed| listed == name));
    row.map(|&(_, treatment)| treatment)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_flag_is_listed_twice() {
        let mut names: Vec<&str> = FLAGS.iter().flat_map(|(names, _)| names.split(' ')).collect();
        names.sort_unstable();
        assert!(names.iter().all(|name| name.starts_with('-')));
        assert_eq!(names.array_windows().find(|[a, b]| a == b), None);
    }
}
