//! The functions that make an instance's globals and memory visible as results.

use crate::ir::Type;
use crate::testing::fuzz::case::{Call, Case};
use crate::testing::fuzz::sexp::{Sexp, spaced};

/// How the name of each of these functions begins.
const PREFIX: &str = "state_";

/// Those of the functions and of their calls that `case` has.
pub fn observers(case: &Case) -> (Vec<&Sexp>, Vec<&Call>) {
    let is_observer = |field: &&Sexp| field.name().is_some_and(|name| name.starts_with(PREFIX));
    let calls = case.calls.iter().filter(|call| call.function.starts_with(PREFIX));
    (case.module.items().iter().filter(is_observer).collect(), calls.collect())
}

/// Ends `case` with a call that returns each of `globals`, or for a reference, whether it is null.
pub fn observe_globals(case: &mut Case, globals: &[(String, Type)]) {
    let read = |(name, ty): &(String, Type)| match ty.is_reference() {
        true => (Type::I32, format!("(ref.is_null (global.get {name}))")),
        false => (*ty, format!("(global.get {name})")),
    };
    let (types, reads): (Vec<_>, Vec<_>) = globals.iter().map(read).unzip();
    add(case, "globals", &format!("(result {}) {}", spaced(types), spaced(reads)));
}

/// Ends `case` with a call that returns a digest of a memory from byte `start` to its end. `memory` is its
/// name or number, and `at` the type of its addresses.
pub fn observe_memory(case: &mut Case, memory: &str, at: Type, start: u32) {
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
    add(case, &name, &function);
}

fn add(case: &mut Case, name: &str, function: &str) {
    let name = format!("{PREFIX}{name}");
    case.module.items_mut().push(Sexp::parse(&format!("(func ${name} {function})")));
    case.calls.push(Call { function: name, args: vec![] });
}
