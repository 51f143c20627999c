//! Functions with so many handlers or exits that the decoder gives them shared landing pads or trees of
//! joins. They must still compute the right results.

use std::ops::Range;

use wasmelt::Value::I32;
use wasmelt::{Linker, OptLevel, Optimizer};

/// Enough tags for most calls to go to a shared pad, and enough locals and edges for a join to be split.
const COUNT: u32 = 150;

/// Checks the export `f` of a module against `expected`, both compiled and rewritten.
fn check(text: &str, inputs: Range<u32>, expected: impl Fn(u32) -> u32) {
    let mut modules = vec![(text.as_bytes().to_vec(), OptLevel::O0), (text.into(), OptLevel::O2)];
    for (level, for_size) in [(OptLevel::O0, false), (OptLevel::O2, false), (OptLevel::O2, true)] {
        let optimized = Optimizer::new().level(level).for_size(for_size).optimize(text).unwrap();
        if !for_size {
            assert_eq!(optimized.notes().next(), None);
        }
        modules.push((optimized.bytes().to_vec(), OptLevel::O0));
    }
    for (module, level) in modules {
        let mut instance = Linker::new().level(level).instantiate(module).unwrap();
        for x in inputs.clone() {
            assert_eq!(instance.call("f", &[I32(x as i32)]).unwrap(), [I32(expected(x) as i32)], "f({x})");
        }
    }
}

fn each(piece: impl Fn(u32) -> String) -> String {
    (0..COUNT).map(piece).collect()
}

/// A module in which `f` runs `body`, and returns -1 for an exception that `body` lets out.
///
/// `step` is called for 0, 1, 2 and so on, and counts in a local. At step `x` it throws `x + 1000`, with the
/// tag `x * 7 % (COUNT + 1)`. No clause of `body` is for the last of those tags.
fn catcher(body: &str) -> String {
    let tags: String = (0..=COUNT).map(|tag| format!("(tag $t{tag} (param i32))")).collect();
    let throws: String = (0..=COUNT)
        .map(|tag| {
            format!(
                "(if (i32.eq (local.get $tag) (i32.const {tag}))
                   (then (throw $t{tag} (i32.add (local.get $x) (i32.const 1000)))))"
            )
        })
        .collect();
    // The global gives the module reference types, without which `opt` would not use a shared pad.
    format!(
        r#"{tags}
           (global (export "last") (mut exnref) (ref.null exn))
           (func $step (param $steps i32) (param $x i32) (result i32) (local $tag i32)
             (local.set $tag (i32.rem_u (i32.mul (local.get $x) (i32.const 7)) (i32.const {})))
             (if (i32.eq (local.get $steps) (local.get $x)) (then {throws}))
             (i32.add (local.get $steps) (i32.const 1)))
           (func $body (param $x i32) (result i32) (local $steps i32) {body})
           (func (export "f") (param i32) (result i32)
             (block $escaped (try_table (catch_all $escaped) (return (call $body (local.get 0)))))
             (i32.const -1))"#,
        COUNT + 1
    )
}

const STEP: &str = "(local.set $steps (call $step (local.get $steps) (local.get $x)))";

fn tag_thrown_at(step: u32) -> u32 {
    step * 7 % (COUNT + 1)
}

/// Ends the block of a handler, which returns what [`handled`] does.
fn handler(tag: u32) -> String {
    format!("end (i32.mul (i32.const {})) (i32.xor (local.get $steps)) (return) ", tag + 1)
}

fn handled(tag: u32, step: u32) -> u32 {
    ((step + 1000) * (tag + 1)) ^ step
}

#[test]
fn each_of_many_calls_reaches_each_of_many_clauses() {
    let blocks = each(|_| "block (result i32) ".into());
    let clauses = each(|tag| format!("(catch $t{tag} {tag})"));
    let steps = each(|_| STEP.into());
    let body =
        format!("{blocks} (try_table {clauses} {steps}) (return (local.get $steps)) {}", each(handler));
    check(&catcher(&body), 0..COUNT + 1, |x| match tag_thrown_at(x) {
        _ if x == COUNT => COUNT,
        COUNT => u32::MAX,
        tag => handled(tag, x),
    });
}

#[test]
fn an_exception_passes_outward_through_many_try_tables() {
    let opening = each(|tag| format!("block (result i32) try_table (catch $t{tag} 0) {STEP} "));
    let closing = each(|inner| format!("end (return (local.get $steps)) {}", handler(COUNT - 1 - inner)));
    check(&catcher(&format!("{opening} {closing}")), 0..COUNT + 1, |x| match tag_thrown_at(x) {
        _ if x == COUNT => COUNT,
        tag if tag <= x => handled(tag, x),
        _ => u32::MAX,
    });
}

/// A module in which `f` runs `body`, and returns what [`hash`] does for its locals.
fn with_locals(body: &str) -> String {
    let locals = each(|i| format!("(local $v{i} i32)"));
    let hash = each(|i| format!("(i32.mul (i32.const 31)) (i32.add (local.get $v{i}))"));
    format!(r#"(func (export "f") (param $x i32) (result i32) {locals} {body} (i32.const 0) {hash})"#)
}

fn hash(locals: impl IntoIterator<Item = u32>) -> u32 {
    locals.into_iter().fold(0, |hash, local| hash.wrapping_mul(31).wrapping_add(local))
}

#[test]
fn each_of_many_exits_keeps_the_locals_that_were_set_before_it() {
    let exits = each(|i| {
        format!(
            "(if (i32.and (local.get $x) (i32.const {i}))
               (then (local.set $v{i} (i32.add (local.get $x) (i32.const {i})))))
             (br_if 0 (i32.eq (local.get $x) (i32.const {i})))"
        )
    });
    check(&with_locals(&format!("(block {exits})")), 0..COUNT + 1, |x| {
        hash((0..COUNT).map(|i| if i <= x && x & i != 0 { x + i } else { 0 }))
    });
}

#[test]
fn each_of_many_arms_carries_its_local_around_a_dispatch_loop() {
    let blocks = each(|_| "block ".into());
    let table = each(|i| format!("{i} "));
    // An odd arm falls into the next one. The others go on by 7 arms, until they are past the last.
    let arms = each(|i| {
        let previous = (i + COUNT - 1) % COUNT;
        let next =
            if i % 2 == 1 { "" } else { "(local.set $x (i32.add (local.get $x) (i32.const 7))) (br $top)" };
        format!("end (local.set $v{i} (i32.add (local.get $v{previous}) (local.get $x))) {next} ")
    });
    let body = format!("loop $top block {blocks} (br_table {table} {COUNT} (local.get $x)) {arms} end end");
    check(&with_locals(&body), 0..COUNT + 1, |mut x| {
        let mut locals = [0; COUNT as usize];
        let mut arm = x as usize;
        while arm < locals.len() {
            locals[arm] = locals[(arm + locals.len() - 1) % locals.len()] + x;
            if arm % 2 == 1 {
                arm += 1;
            } else {
                x += 7;
                arm = x as usize;
            }
        }
        hash(locals)
    });
}

#[test]
fn a_legacy_catch_sees_the_locals_that_were_set_before_each_of_many_calls() {
    let calls = each(|i| {
        format!(
            "(local.set $v{i} (i32.add (local.get $x) (i32.const {i})))
             (call $throw_if (i32.eq (local.get $x) (i32.const {i})))"
        )
    });
    let function = with_locals(&format!("(try (do (try (do {calls}) (catch $other (drop)))) (catch $stop))"));
    let module = format!(
        "(tag $stop) (tag $other (param i32))
         (func $throw_if (param i32) (if (local.get 0) (then (throw $stop)))) {function}"
    );
    check(&module, 0..COUNT + 1, |x| hash((0..COUNT).map(|i| if i <= x { x + i } else { 0 })));
}
