use wasmparser::Validator;

use super::*;
use crate::ir::World;
use crate::passes::Remark;
use crate::settings::Settings;
use crate::testing::fuzz::oracle::Oracle;
use crate::{decode, passes};

fn case(generator: Generator, seed: u64) -> Case {
    generator.generate(&mut Random::new(seed)).unwrap()
}

#[test]
fn a_seed_always_gives_the_same_case() {
    for origin in (0..8).map(Origin::Seed) {
        assert_eq!(origin.case(), origin.case(), "{origin}");
    }
    assert_ne!(Origin::Seed(0).case(), Origin::Seed(4).case());
}

#[test]
fn cases_keep_to_their_features() {
    for generator in [Generator::Program, Generator::Linked, Generator::Objects, Generator::Smith] {
        for seed in 0..200 {
            let features = generator.features(&mut Random::new(seed));
            let binaries = case(generator, seed).encode();
            for binary in binaries.unwrap_or_else(|error| panic!("{generator:?} {seed}: {error}")) {
                if let Err(error) = Validator::new_with_features(features).validate_all(&binary) {
                    panic!("{generator:?} {seed}: {error}");
                }
            }
        }
    }
}

#[test]
fn our_cases_have_one_right_behavior_and_mostly_finish() {
    const CASES: u64 = 50;
    let (careful, other_nans) = (Oracle::careful().unwrap(), Oracle::with_other_nans().unwrap());
    for generator in [Generator::Program, Generator::Linked, Generator::Arrays, Generator::Objects] {
        let mut finished = 0;
        for seed in 0..CASES {
            let script = careful.observe(case(generator, seed)).unwrap();
            let other = other_nans.observe(script.case.clone()).unwrap();
            assert_eq!(script.records, other.records, "{generator:?} {seed} depends on its NaNs");
            finished += u64::from(script.has_no_trap());
        }
        assert!((CASES * 7 / 10..CASES).contains(&finished), "{generator:?}: {finished} of {CASES} finish");
    }
}

#[test]
fn handler_cases_finish_and_have_every_legacy_instruction() {
    let oracle = Oracle::careful().unwrap();
    let mut text = String::new();
    for seed in 0..50 {
        let script = oracle.observe(case(Generator::Handlers, seed)).unwrap();
        assert!(script.has_no_trap(), "seed {seed}");
        text += &script.text();
    }
    for keyword in ["(try ", "(catch ", "(catch_all ", "(delegate ", "(rethrow ", "(try_table "] {
        assert!(text.matches(keyword).count() > 20, "{keyword}");
    }
}

#[test]
fn linked_cases_import_every_kind_and_can_be_merged() {
    let mut kinds = vec![];
    for seed in 0..100 {
        let case = case(Generator::Linked, seed);
        for import in case.stages.iter().flat_map(|stage| stage.module.lists("import")) {
            kinds.push(import.inner_lists().next().unwrap().items()[0].to_string());
        }
        if let Err(error) = case.merged().encode() {
            panic!("seed {seed}: {error}");
        }
    }
    kinds.sort();
    kinds.dedup();
    assert_eq!(kinds, ["func", "global", "memory", "table", "tag"]);
}

#[test]
fn object_cases_have_every_instruction_and_can_be_merged() {
    const INSTRUCTIONS: &str = "struct.new struct.new_default struct.get struct.get_s struct.get_u struct.set \
        array.new array.new_default array.new_fixed array.new_data array.new_elem array.get array.get_s array.get_u \
        array.set array.len array.fill array.copy array.init_data array.init_elem ref.test ref.cast br_on_cast \
        br_on_cast_fail ref.eq ref.i31 i31.get_s i31.get_u any.convert_extern extern.convert_any call_ref \
        call_indirect return_call return_call_ref throw_ref try try_table rec import";
    let mut text = String::new();
    for seed in 0..200 {
        let case = case(Generator::Objects, seed);
        if let Err(error) = case.merged().encode() {
            panic!("seed {seed}: {error}");
        }
        text.extend(case.stages.iter().map(|stage| stage.module.to_string()));
    }
    for instruction in INSTRUCTIONS.split(' ') {
        assert!(
            text.contains(&format!("({instruction} ")) || text.contains(&format!("({instruction})")),
            "{instruction}"
        );
    }
}

#[test]
fn many_array_cases_are_vectorized() {
    let (mut loops, mut groups) = (0, 0);
    for seed in 0..100 {
        let binary = &case(Generator::Arrays, seed).encode().unwrap()[0];
        // Every kernel is an entry, so that none sees constant arguments.
        let entries = (0..4).map(|number| format!("kernel{number}")).collect();
        let mut program = decode::program(binary, World::Closed { entries }, &Settings::default()).unwrap();
        for noted in passes::explain(&mut program, &Settings::default()).unwrap() {
            loops += u32::from(matches!(noted.remark, Remark::Vectorized { .. }));
            groups += u32::from(matches!(noted.remark, Remark::Packed { .. }));
        }
    }
    assert!(loops > 50 && groups > 10, "{loops} loops and {groups} groups");
}
