//! What a training executable counts, and that the format of version 1 stays as it is.

use super::*;
use crate::decode;
use crate::ir::{Coverage, World};
use crate::runtime::profile::{hash, leaders, vote, writing};
use crate::settings::{OptLevel, Settings};
use crate::testing::wast::{Threading, train};

const MODULE: &str = include_str!("../../tests/profiles/mix.wat");
/// What a release wrote for one run of that module. It is never to be written again.
const VERSION_1: &[u8] = include_bytes!("../../tests/profiles/mix-v1.profile");

fn binary(text: &str) -> Vec<u8> {
    decode::text::to_binary("".as_ref(), text.into()).unwrap()
}

/// A function's entries, its edges, and for each sample its total and its values with their votes.
type Counts = (u64, Vec<u64>, Vec<(u64, Vec<[u64; 2]>)>);

fn counts(profile: &Profile) -> Vec<Counts> {
    let mut all = vec![];
    for function in &profile.functions {
        let (mut edges, mut samples) = (vec![], vec![]);
        if function.entries() > 0 {
            edges.extend((0..function.header.edges as usize).map(|number| function.edge(number)));
            for sample in (0..function.header.samples as usize).map(|number| function.sample(number)) {
                let mut values = Vec::from_iter(leaders(sample));
                values.sort_unstable();
                samples.push((sample[0], values));
            }
        }
        all.push((function.entries(), edges, samples));
    }
    all
}

/// These follow from the module's text.
fn expected_counts() -> Vec<Counts> {
    vec![
        (900, vec![], vec![]),
        (100, vec![], vec![]),
        (0, vec![], vec![]),
        (1000, vec![250, 500, 250], vec![]),
        (1000, vec![], vec![(1000, vec![[16, 1000]]), (1000, vec![[7, 1000]])]),
        (1, vec![3, 3, 6, 0, 5, 1], vec![]),
        (1, vec![100, 900, 999, 1], vec![(1000, vec![[0, 900], [1, 100]])]),
    ]
}

fn coverage(profile: Profile, module: &str) -> Coverage {
    let settings = Settings { guide: Some(Guide::Profile(Arc::new(profile))), ..Settings::default() };
    decode::program(&binary(module), World::Open, &settings).unwrap().measurements.unwrap().coverage
}

#[test]
fn every_level_counts_the_same() {
    for level in [OptLevel::O0, OptLevel::O1, OptLevel::O2] {
        for threading in [Threading::AsNeeded, Threading::Always] {
            let profile =
                train(&binary(MODULE), &Settings { level, ..Settings::default() }, threading).unwrap();
            assert_eq!(counts(&profile), expected_counts(), "-O{level}, {threading:?}");
        }
    }
}

#[test]
fn a_loop_that_counts_in_a_variable_counts_each_of_its_exits() {
    let module = r#"(module
      (memory 1)
      (func $fill (param $end i32) (local $n i32)
        (block $done
          (loop $again
            (br_if $done (i32.eq (local.get $n) (local.get $end)))
            (i32.store8 (local.get $n) (local.get $n))
            (br_if $again (i32.ne (local.tee $n (i32.add (local.get $n) (i32.const 1))) (i32.const 1000))))))
      (func (export "train") (call $fill (i32.const 0)) (call $fill (i32.const 300)) (call $fill (i32.const 5000))))"#;
    for level in [OptLevel::O0, OptLevel::O2] {
        let profile =
            train(&binary(module), &Settings { level, ..Settings::default() }, Threading::AsNeeded).unwrap();
        assert_eq!(counts(&profile)[0], (3, vec![2, 1300, 1299, 1], vec![]));
    }
}

#[test]
fn a_file_of_version_1_opens_whole_and_fits_its_module() {
    let profile = Profile::read(VERSION_1).unwrap();
    assert_eq!(counts(&profile), expected_counts());
    let whole =
        Coverage { is_same_code: true, in_module: 7, in_profile: 7, unchanged: 7, ..Coverage::default() };
    assert_eq!(coverage(profile, MODULE), whole);
}

#[test]
fn functions_keep_their_counts_and_targets_when_others_move_them() {
    let changed = MODULE
        .replace(
            "(func $common",
            "(func $new (param i32) (result i32) (i32.clz (local.get 0))) (func $common",
        )
        .replace("(i32.const 0) $common $rare", "(i32.const 1) $common $rare")
        .replace("(table 3", "(table 4")
        .replace("i32.mul", "i32.xor");
    let guide = Guide::Profile(Arc::new(Profile::read(VERSION_1).unwrap()));
    let settings = Settings { guide: Some(guide), ..Settings::default() };
    let program = decode::program(&binary(&changed), World::Open, &settings).unwrap();

    let entries = Vec::from_iter(program.functions().map(|(_, function)| function.measured_entries()));
    assert_eq!(
        entries,
        [None, Some(900.0), None, Some(0.0), Some(1000.0), Some(1000.0), Some(1.0), Some(1.0)]
    );
    let measurements = program.measurements.unwrap();
    let targets = measurements.common_values.values().find(|values| values.len() == 2).unwrap();
    assert_eq!([targets[0].value, targets[1].value], [1, 2]);
}

#[test]
fn any_change_to_a_file_is_refused() {
    for len in 0..VERSION_1.len() {
        assert!(Profile::read(&VERSION_1[..len]).is_err(), "cut at {len}");
        let mut flipped = VERSION_1.to_vec();
        flipped[len] ^= 1 << (len % 8);
        assert!(Profile::read(&flipped).is_err(), "flipped at {len}");
    }
}

#[test]
fn a_changed_file_with_the_right_checksum_is_refused_or_harmless() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut accepted = 0;
    for _ in 0..2000 {
        let mut file = VERSION_1[..VERSION_1.len() - 8].to_vec();
        for _ in 0..random.usize(1..4) {
            let at = random.usize(12..file.len() - 1);
            let longest = [0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x01];
            match random.bool() {
                true => file[at] = random.u8(..),
                false => _ = file.splice(at..=at, longest),
            }
        }
        file.extend(hash(&file).to_le_bytes());
        if let Ok(profile) = Profile::read(&file) {
            assert_eq!(coverage(profile, MODULE).in_module, 7);
            accepted += 1;
        }
    }
    assert!((100..1900).contains(&accepted), "{accepted}");
}

#[test]
fn the_largest_counts_fit_the_room_for_a_file() {
    let header = Header { shape: 1, name: 2, slot: u64::MAX, edges: 3, samples: 5 };
    let mut counters = vec![u64::MAX; header.counter_count()];
    for sample in counters[4..].chunks_exact_mut(SAMPLE_LEN) {
        sample[1..].fill(0);
        for value in u64::MAX - 20..u64::MAX {
            vote(sample, value, u64::MAX - value);
            vote(sample, value, u64::MAX);
        }
    }
    let mut room = vec![0; writing::room(1, counters.len())];
    let profile = Profile::read(writing::write(&mut room, 9, &[header], &counters)).unwrap();
    assert_eq!((profile.digest, profile.functions[0].header), (9, header));
    assert_eq!(profile.functions[0].counters, counters);
}

#[test]
fn votes_never_overstate_and_a_majority_always_leads() {
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..100 {
        let mut values = vec![1000; 101];
        values.extend((0..100).map(|_| random.u64(..30)));
        random.shuffle(&mut values);
        let mut sample = [0; SAMPLE_LEN];
        for &value in &values {
            vote(&mut sample, value, 1);
        }
        assert!(leaders(&sample).any(|[value, _]| value == 1000));
        for [leader, votes] in leaders(&sample) {
            assert!(votes as usize <= values.iter().filter(|&&value| value == leader).count());
        }
    }
}
