//! Damaged modules are compiled or refused, and never cause a panic.

use std::panic;
use std::path::Path;

use fastrand::Rng;
use rayon::prelude::*;

use super::*;
use crate::decode;

const MUTATIONS: u64 = 100_000;

/// It has the sections that the examples lack.
const SECTIONS: &str = r#"(module
  (type $binary (func (param i32 i32) (result i32 i32)))
  (table $slots 3 9 funcref) (table 1 externref) (memory 1 2)
  (global $count (mut i64) (i64.add (i64.const 1) (i64.const 2)))
  (elem (i32.const 1) $swap $init) (elem $spare func $swap) (data (i32.const 8) "abc") (data $text "de")
  (func $swap (type $binary) (local.get 1) (local.get 0))
  (func $init
    (memory.init $text (i32.const 0) (i32.const 0) (i32.const 2)) (data.drop $text)
    (table.init $slots $spare (i32.const 0) (i32.const 0) (i32.const 1))
    (drop (table.grow $slots (ref.func $swap) (memory.grow (i32.const 1)))))
  (start $init)
  (func (export "_start") (param i32 f32) (result i64)
    (i32.trunc_f32_u (local.get 1))
    (loop $again (param i32)
      (block $two (param i32) (result i32)
        (br_table $again $two (call_indirect (type $binary) (local.get 0) (local.get 0))))
      (global.set $count (i64.div_s (i64.load32_s offset=4) (global.get $count))))
    (global.get $count)))"#;

fn mutate(original: &[u8], rng: &mut Rng) -> Vec<u8> {
    let mut bytes = original.to_vec();
    for _ in 0..rng.u8(1..=2) {
        let at = rng.usize(..bytes.len());
        match rng.u8(..8) {
            0 => bytes.truncate(at + 1),
            1 => bytes.insert(at, rng.u8(..)),
            2 => bytes[at] = rng.u8(..),
            3 => bytes[at] = original[rng.usize(..original.len())],
            4 => bytes.swap(at, at.saturating_sub(rng.usize(1..4))),
            _ => bytes[at] ^= 1 << rng.u8(..8),
        }
    }
    bytes
}

fn compile(file: Vec<u8>) -> Result<Image> {
    image(&decode::text::to_binary(Path::new(""), file)?, &Options::default(), &Settings::default())
}

#[test]
fn no_mutation_of_a_module_causes_a_panic() {
    let texts =
        [include_str!("../../../examples/hello.wat"), include_str!("../../../examples/upper.wat"), SECTIONS];
    let binaries = texts.map(|text| decode::text::to_binary(Path::new(""), text.into()).unwrap());
    let originals = [&binaries[..], &[SECTIONS.into()]].concat();
    for original in &originals {
        compile(original.clone()).unwrap();
    }
    let valid = (0..MUTATIONS).into_par_iter().filter(|&seed| mutant_compiles(&originals, seed)).count();
    assert!(valid as u64 > MUTATIONS / 20, "only {valid} mutants got past the decoder");
}

fn mutant_compiles(originals: &[Vec<u8>], seed: u64) -> bool {
    let mut rng = Rng::with_seed(seed);
    let file = mutate(rng.choice(originals).unwrap(), &mut rng);
    let Ok(outcome) = panic::catch_unwind(|| compile(file)) else { panic!("with seed {seed}") };
    if let Err(error) = &outcome {
        // The verifiers report the compiler's own mistakes as errors.
        assert!(!format!("{error:#}").contains("internal"), "seed {seed}: {error:#}");
    }
    outcome.is_ok()
}
