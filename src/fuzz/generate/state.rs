//! The functions that make an instance's globals and memory visible as results.

use crate::fuzz::case::{Call, Case};
use crate::fuzz::sexp::{Sexp, spaced};
use crate::ir::Type;

/// Each step is one-to-one in the digest and in the word, so no change of a single word goes unseen.
const DIGEST: &str = "
    (func $digest (param $at i32) (param $end i32) (result i64) (local $digest i64)
      (loop
        (local.set $digest
          (i64.mul (i64.rotl (i64.xor (local.get $digest) (i64.load (local.get $at))) (i64.const 29))
                   (i64.const 0x9e3779b97f4a7c15)))
        (br_if 0 (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 8))) (local.get $end))))
      (local.get $digest))";

/// Ends `case` with a call that returns each of `globals`, or for a reference, whether it is null.
pub fn observe_globals(case: &mut Case, globals: &[(String, Type)]) {
    let read = |(name, ty): &(String, Type)| match ty.is_reference() {
        true => (Type::I32, format!("(ref.is_null (global.get {name}))")),
        false => (*ty, format!("(global.get {name})")),
    };
    let (types, reads): (Vec<_>, Vec<_>) = globals.iter().map(read).unzip();
    add(case, "globals", &format!("(func $globals (result {}) {})", spaced(types), spaced(reads)));
}

/// Ends `case` with a call that returns the size of the memory, and a digest of it from byte `start` on.
pub fn observe_memory(case: &mut Case, start: u32) {
    case.module.items_mut().push(Sexp::parse(DIGEST));
    let digest = format!("(call $digest (i32.const {start}) (i32.shl (memory.size) (i32.const 16)))");
    let guarded = format!("(if (result i64) (memory.size) (then {digest}) (else (i64.const 0)))");
    add(case, "memory", &format!("(func $memory (result i32 i64) (memory.size) {guarded})"));
}

fn add(case: &mut Case, name: &str, function: &str) {
    case.module.items_mut().push(Sexp::parse(function));
    case.calls.push(Call { function: name.into(), args: vec![] });
}
