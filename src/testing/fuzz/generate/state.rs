//! *Observers*: the functions that make an instance's globals and memories visible as results.

use crate::ir::Type;
use crate::testing::fuzz::case::{Call, Case, Stage};
use crate::testing::fuzz::sexp::Sexp;

/// How the name of each observer begins.
const PREFIX: &str = "state_";

/// The observers of `case`, and their calls.
pub fn observers(case: &Case) -> (Vec<&Sexp>, Vec<&Call>) {
    let is_observer = |name: &str| name.starts_with(PREFIX);
    let functions = case.stages.iter().flat_map(|stage| stage.module.lists("func"));
    let functions = functions.filter(|function| function.name().is_some_and(is_observer));
    let calls = case.calls().filter(|call| is_observer(&call.function));
    (functions.collect(), calls.collect())
}

/// An `i64` that depends on every bit of `sum` and of `value`, or for a reference, on whether it is null.
/// A vector is evaluated twice.
pub fn mix(sum: &str, ty: Type, value: &str) -> String {
    let bits = match ty {
        Type::I64 => value.into(),
        Type::I32 => format!("(i64.extend_i32_u {value})"),
        Type::F32 => format!("(i64.extend_i32_u (i32.reinterpret_f32 {value}))"),
        Type::F64 => format!("(i64.reinterpret_f64 {value})"),
        Type::V128 => {
            let lane = |index| format!("(i64x2.extract_lane {index} {value})");
            mix(&lane(0), Type::I64, &lane(1))
        }
        _ => format!("(i64.extend_i32_u (ref.is_null {value}))"),
    };
    format!("(i64.add (i64.rotl {sum} (i64.const 7)) {bits})")
}

/// Ends `stage` with a call that returns a digest of `globals`, which are given by name and type.
pub fn observe_globals(stage: &mut Stage, globals: &[(String, Type)]) {
    let mut digest = "(i64.const 0)".to_string();
    for (name, ty) in globals {
        digest = mix(&digest, *ty, &format!("(global.get {name})"));
    }
    let name = format!("{}globals", stage.module.name().unwrap_or_default());
    add(stage, &name, &format!("(result i64) {digest}"));
}

/// Ends `stage` with a call that returns a digest of a memory from byte `start` to its end. `memory` is its
/// name or number, and `at` the type of its addresses.
pub fn observe_memory(stage: &mut Stage, memory: &str, at: Type, start: u32) {
    let name = format!("digest_{}", memory.trim_start_matches('$'));
    // Each step is one-to-one in the digest and in the word, so no change of a single word goes unseen.
    let function = format!(
        "(result i64) (local $at {at}) (local $digest i64)
          (local.set $at ({at}.const {start}))
          (loop $next
            (if ({at}.lt_u (local.get $at) ({at}.shl (memory.size {memory}) ({at}.const 16))) (then
              (local.set $digest (i64.xor (local.get $digest) (i64.load {memory} (local.get $at))))
              (local.set $digest
                (i64.add (i64.rotl (local.get $digest) (i64.const 29)) (i64.const 0x9e3779b9)))
              (local.set $at ({at}.add (local.get $at) ({at}.const 8)))
              (br $next))))
          (local.get $digest)"
    );
    add(stage, &name, &function);
}

/// Ends `stage` with a call of a new observer, which has this signature and code.
pub fn add(stage: &mut Stage, name: &str, function: &str) {
    let name = format!("{PREFIX}{name}");
    stage.module.items_mut().push(Sexp::parse(&format!("(func ${name} {function})")));
    stage.calls.push(Call { function: name, args: vec![] });
}
