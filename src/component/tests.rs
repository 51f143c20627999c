use std::fs;
use std::path::Path;

use super::*;
use crate::analysis::ModRef;
use crate::codegen::Addressing;
use crate::decode::{self, text};
use crate::ir::{Function, Op, Program, World};
use crate::passes::{self, Output};
use crate::runtime::imports::START;
use crate::settings::{OptLevel, Settings};
use crate::testing::wast::{self, Route};

#[test]
fn the_scripts_pass() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/components");
    for name in ["calls", "instantiation", "resources", "values"] {
        let script = fs::read_to_string(folder.join(name).with_extension("wast")).unwrap();
        for (level, route) in [
            (OptLevel::O0, Route::InProcess(Addressing::Based)),
            (OptLevel::O2, Route::InProcess(Addressing::Fixed)),
            (OptLevel::O1, Route::RoundTrip { for_size: true }),
        ] {
            let settings = Settings { level, verify: true, ..Settings::default() };
            wast::verify(&script, &settings, route).unwrap_or_else(|error| panic!("{name}: {error:#}"));
        }
    }
}

/// As toolchains make them: a small module with a memory and a start function, the main one, and a table of stubs.
const COMMAND: &str = r#"(component
  (import "wasi:random/random@0.2.3" (instance $random (export "get-random-u64" (func (result u64)))))
  (core module $stubs
    (table (export "table") 1 1 funcref)
    (func (export "random") (result i64) (call_indirect (result i64) (i32.const 0))))
  (core module $helper
    (memory 1)
    (global $a (mut i32) (i32.const 0)) (global $b (mut i32) (i32.const 0))
    (func $start (global.set $a (i32.load (global.get $b))) (global.set $b (global.get $a)))
    (start $start)
    (func $scribble (export "scribble") (param i32) (i32.store (i32.load (local.get 0)) (i32.const 1))))
  (core module $main
    (import "stubs" "random" (func $random (result i64)))
    (import "helper" "scribble" (func $scribble (param i32)))
    (memory 2)
    (global $stack_pointer (mut i32) (i32.const 1024))
    (func $framed (local $frame i32)
      (global.set $stack_pointer (local.tee $frame (i32.sub (global.get $stack_pointer) (i32.const 16))))
      (i32.store (local.get $frame) (i32.load (i32.load (i32.const 4))))
      (global.set $stack_pointer (i32.add (local.get $frame) (i32.const 16))))
    (func $run (export "run") (result i32)
      (call $framed)
      (i32.store (i32.const 0) (i32.const 0))
      (call $scribble (i32.wrap_i64 (call $random)))
      (@metadata.code.branch_hint "\00") (if (i32.load (i32.const 0)) (then (unreachable)))
      (i32.const 0)))
  (core module $fixup
    (import "" "table" (table 1 1 funcref))
    (import "" "random" (func $random (result i64)))
    (elem (i32.const 0) $random))
  (core instance $stubs (instantiate $stubs))
  (core instance $helper (instantiate $helper))
  (core instance $main (instantiate $main (with "stubs" (instance $stubs)) (with "helper" (instance $helper))))
  (core func $random (canon lower (func $random "get-random-u64")))
  (core instance (instantiate $fixup
    (with "" (instance (export "table" (table $stubs "table")) (export "random" (func $random))))))
  (func $run (result (result)) (canon lift (core func $main "run")))
  (instance $run (export "run" (func $run)))
  (export "wasi:cli/run@0.2.0" (instance $run)))"#;

fn command() -> Program {
    let linked = link(&text::assemble(COMMAND).unwrap(), Entry::Command).unwrap();
    decode::program(&linked.module, World::Closed { entries: vec![START.into()] }, &Settings::default())
        .unwrap()
}

fn named<'a>(program: &'a Program, name: &str) -> (crate::ir::FuncId, &'a Function) {
    program.functions().find(|&(func, _)| program.module.name(func) == name).unwrap()
}

#[test]
fn the_memory_that_is_used_most_comes_first() {
    let sizes: Vec<u64> = command().module.memories.values().map(|memory| memory.limits.min).collect();
    assert_eq!(sizes, [2, 1, 1]);
}

#[test]
fn a_branch_keeps_its_hint() {
    let program = command();
    let (_, run) = named(&program, "main!run");
    assert!(run.blocks.values().any(|block| block.edges.iter().any(|edge| edge.weight.is_some())));
}

#[test]
fn a_later_modules_stack_pointer_is_known_to_be_restored() {
    let program = command();
    let (framed, _) = named(&program, "main!framed");
    assert_eq!(ModRef::new(&program).of(framed).writes.globals, Default::default());
}

/// With no inlining, only mod/ref can show that neither the host nor the helper writes the main memory.
#[test]
fn calls_across_modules_are_direct_and_leave_other_memories_alone() {
    let mut program = command();
    let settings = Settings { verify: true, skipped_passes: vec!["inline".into()], ..Settings::default() };
    passes::run(&mut program, Output::MachineCode, &settings).unwrap();
    assert!(!named(&program, "main!run").1.ops().any(|op| matches!(op, Op::Load(_))));
    let (_, stub) = named(&program, "stubs!func0");
    let (adapter, _) = named(&program, "canon!get-random-u64");
    assert!(stub.ops().any(|op| op == Op::Call(adapter)));
}

#[test]
fn only_releases_of_0_2_are_compatible() {
    for (version, is_compatible) in [
        ("@0.2.0", true),
        ("@0.2.12", true),
        ("@0.2.1+a", true),
        ("@0.2.0-rc-1", false),
        ("@0.3.0", false),
        ("", false),
    ] {
        assert_eq!(
            without_compatible_version(&format!("a:b/c{version}")).is_some(),
            is_compatible,
            "{version}"
        );
    }
}

fn refusal(source: &str) -> String {
    format!("{:#}", link(&text::assemble(source).unwrap(), Entry::All).err().expect("it is refused"))
}

/// `levels` components, each of which instantiates the one before `copies` times. The first holds `fields`.
fn tower(fields: &str, levels: usize, copies: usize) -> String {
    let mut source = format!("(component (component $c0 {fields})");
    for level in 1..=levels {
        let instances = format!("(instance (instantiate $c{}))", level - 1).repeat(copies);
        source += &format!("(component $c{level} {instances})");
    }
    source + &format!("(instance (instantiate $c{levels})))")
}

#[test]
fn a_component_that_expands_too_far_is_refused() {
    assert!(refusal(&tower("", 60, 2)).contains("more instances than the limit"));
    assert!(refusal(&tower("", 200, 1)).contains("nest more deeply than the limit"));
    let large =
        format!("(core module $m (data \"{}\")) (core instance (instantiate $m))", "x".repeat(300_000));
    assert!(refusal(&tower(&large, 10, 2)).contains("larger than the limit"));
}

/// Written out in full, the type would have 65,536 strings.
#[test]
fn an_adapter_is_linear_in_its_distinct_types() {
    let mut source = r#"(component
      (core module $m (memory (export "memory") 1) (func (export "f") (result i32) (i32.const 0)))
      (core instance $m (instantiate $m))
      (type $t0 string)"#
        .to_string();
    for level in 0..16 {
        source += &format!("(type $t{} (tuple $t{level} $t{level}))", level + 1);
    }
    source += r#"(func (export "f") (result $t16)
      (canon lift (core func $m "f") (memory (core memory $m "memory")))))"#;
    assert!(link(&text::assemble(&source).unwrap(), Entry::All).unwrap().module.len() < 10_000);
}

#[test]
fn a_damaged_component_is_refused_or_links_to_a_valid_module() {
    let script = include_str!("../../tests/components/resources.wast");
    let shop =
        &script[script.find("(component definition").unwrap()..script.find("(component instance").unwrap()];
    let mut rng = fastrand::Rng::with_seed(1);
    let mut linked_count = 0;
    for source in [COMMAND, &shop.replace("definition", "")] {
        let original = text::assemble(source).unwrap();
        for _ in 0..1500 {
            let mut bytes = original.clone();
            let at = rng.usize(8..bytes.len());
            bytes[at] = if rng.bool() { rng.u8(..8) } else { bytes[at] ^ 1 << rng.u8(..8) };
            if let Ok(linked) = link(&bytes, Entry::All) {
                wasmparser::Validator::new_with_features(decode::FOR_COMPONENTS)
                    .validate_all(&linked.module)
                    .unwrap();
                linked_count += 1;
            }
        }
    }
    assert!(linked_count > 100);
}
