//! Training, and compiling by a profile, as a person would do them. `src/profile/tests.rs` checks the counts.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::Value;

use crate::scratch::{HELLO, Outcome, Scratch};

const MIX: &str = include_str!("../profiles/mix.wat");
const THREADS_PRELUDE: &str = include_str!("../threads/prelude.wat");

/// `run` calls `$work` so many times, and then returns, exits with 7, traps or throws.
const ENDINGS: &str = r#"(module
  (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
  (memory (export "memory") 1)
  (tag $tag)
  (func $work (i32.store (i32.const 0) (i32.add (i32.load (i32.const 0)) (i32.const 1))))
  (func $deep (call $deep) (call $deep))
  (func $run (export "run") (param $times i32) (param $ending i32)
    (loop $again (call $work) (br_if $again (local.tee $times (i32.sub (local.get $times) (i32.const 1)))))
    (if (i32.eq (local.get $ending) (i32.const 1)) (then (call $exit (i32.const 7))))
    (if (i32.eq (local.get $ending) (i32.const 2)) (then (drop (i32.load (i32.const -1)))))
    (if (i32.eq (local.get $ending) (i32.const 3)) (then (call $deep)))
    (if (i32.eq (local.get $ending) (i32.const 4)) (then (throw $tag)))))"#;

fn training(source: &str, export: &str) -> Scratch {
    Scratch::with_app(source, &["--invoke", export, "--profile-generate", "app.profile"])
}

/// A folder in which `app.wat` has been run once for `app.profile`, and what it printed.
fn trained(source: &str) -> (Scratch, String) {
    let scratch = training(source, "train");
    let outcome = scratch.app(&[]);
    outcome.prints(&outcome.stdout);
    (scratch, outcome.stdout)
}

/// How often `app.profile` says that `function` was called.
#[track_caller]
fn calls(scratch: &Scratch, function: &str) -> u64 {
    let outcome = scratch.wasmelt(&[
        "explain",
        "app.wat",
        "--profile-use=app.profile",
        "--json",
        "--function",
        function,
    ]);
    let report: Value = serde_json::from_str(&outcome.stdout).unwrap_or_else(|_| panic!("{outcome:?}"));
    report["functions"][0]["profile"]["calls"].as_u64().unwrap()
}

fn use_profile(scratch: &Scratch, flags: &[&str]) -> Outcome {
    scratch.wasmelt(&[&["compile", "app.wat", "--invoke=train", "--profile-use=app.profile"], flags].concat())
}

#[test]
fn a_run_adds_its_counts_however_it_ends() {
    let scratch = training(ENDINGS, "run");
    for (ending, status) in [0, 7, 134, 134, 134].into_iter().enumerate() {
        assert_eq!(scratch.app(&["100", &ending.to_string()]).status, Some(status));
        assert_eq!(calls(&scratch, "work"), 100 * (ending as u64 + 1));
    }
    assert_eq!(scratch.list("."), ["app", "app.profile", "app.wat"]);
}

#[test]
fn runs_at_the_same_time_lose_no_count() {
    let scratch = training(ENDINGS, "run");
    scratch.shell("for n in $(seq 64); do ./app 1000 0 & done; wait").prints("");
    assert_eq!(calls(&scratch, "work"), 64_000);
    assert_eq!(scratch.list("."), ["app", "app.profile", "app.wat"]);
}

#[test]
fn threads_lose_no_count_whether_they_have_ended_or_not() {
    let fields = r#"
      (func $work (i32.store (global.get $own) (i32.add (i32.load (global.get $own)) (i32.const 1))))
      (func $repeat (local $n i32)
        (loop $again
          (call $work)
          (br_if $again (i32.ne (local.tee $n (i32.add (local.get $n) (i32.const 1))) (i32.const 1000000)))))
      (func $thread (param $stays i32)
        (call $repeat)
        (if (local.get $stays) (then (call $raise (global.get $ended)) (call $await (i32.const 0) (i32.const 1)))))
      (func $main (local $n i32)
        (loop $again
          (call $start (i32.and (local.get $n) (i32.const 1)))
          (br_if $again (i32.ne (local.tee $n (i32.add (local.get $n) (i32.const 1))) (i32.const 8))))
        (call $repeat)
        (call $join (i32.const 8)))"#;
    let scratch = Scratch::with_app(
        &format!("(module {THREADS_PRELUDE} {fields})"),
        &["--profile-generate=app.profile"],
    );
    scratch.app(&[]).prints("");
    assert_eq!(calls(&scratch, "work"), 9_000_000);
    scratch.wasmelt(&["run", "--profile-use=app.profile", "app.wat"]).prints("");
}

#[test]
fn the_profile_is_where_it_was_named_and_keeps_its_link_and_its_mode() {
    let scratch = Scratch::new();
    scratch.write("app.wat", ENDINGS);
    scratch.write("kept/counts", "");
    fs::set_permissions(scratch.path("kept/counts"), fs::Permissions::from_mode(0o640)).unwrap();
    symlink("kept/counts", scratch.path("app.profile")).unwrap();
    scratch.wasmelt(&["compile", "app.wat", "--invoke=run", "--profile-generate=app.profile"]).prints("");
    scratch.shell("cd kept && ../app 5 0").prints("");
    assert_eq!(calls(&scratch, "work"), 5);
    assert_eq!(scratch.list("kept"), ["counts"]);
    assert_eq!(fs::metadata(scratch.path("kept/counts")).unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn a_run_leaves_alone_a_file_that_is_not_its_profile() {
    let (other, _) = trained(MIX);
    let scratch = training(ENDINGS, "run");
    scratch.app(&["1", "0"]).prints("");
    let own = scratch.read("app.profile");
    let files = [
        (other.read("app.profile"), "another module"),
        (own[..own.len() - 1].to_vec(), "damaged"),
        (b"notes".to_vec(), "not a wasmelt profile"),
    ];
    for (contents, cause) in files {
        scratch.write("app.profile", &contents);
        let outcome = scratch.app(&["1", "1"]);
        assert!(outcome.status == Some(7) && outcome.stderr.contains(cause), "{outcome:?}");
        assert_eq!(scratch.read("app.profile"), contents);
    }
    fs::remove_file(scratch.path("app.profile")).unwrap();
    scratch.make_fifo("app.profile");
    assert!(scratch.app(&["1", "0"]).stderr.contains("not a regular file"));

    fs::remove_file(scratch.path("app.profile")).unwrap();
    symlink("elsewhere", scratch.path("app.profile")).unwrap();
    assert!(scratch.app(&["1", "0"]).stderr.contains("not a regular file"));
    assert!(!scratch.path("elsewhere").exists());
}

#[test]
fn a_profile_that_cannot_serve_is_refused_with_the_cause() {
    let (scratch, _) = trained(MIX);
    let own = scratch.read("app.profile");
    let with_byte = |at: usize, byte: u8| [&own[..at], &[byte], &own[at + 1..]].concat();
    let other = training(ENDINGS, "run");
    other.app(&["1", "0"]).prints("");
    let files = [
        (vec![], "empty"),
        (MIX.into(), "not a wasmelt profile"),
        (own[..100].to_vec(), "cut short"),
        (with_byte(60, !own[60]), "damaged"),
        (with_byte(8, 2), "version 2"),
        (other.read("app.profile"), "another module"),
    ];
    for (contents, cause) in files {
        scratch.write("app.profile", contents);
        use_profile(&scratch, &[]).fails(&["profile", cause]);
        scratch.wasmelt(&["opt", "app.wat", "--profile-use=app.profile", "-o", "out"]).fails(&[cause]);
        scratch.wasmelt(&["explain", "app.wat", "--profile-use=app.profile"]).fails(&[cause]);
    }
    scratch.write("app.profile", &own);
    use_profile(&scratch, &["-o", "app.profile"]).fails(&["is the profile"]);
    fs::remove_file(scratch.path("app.profile")).unwrap();
    use_profile(&scratch, &[]).fails(&["app.profile", "No such file"]);
}

#[test]
fn the_profile_of_an_earlier_build_serves_with_a_note() {
    let (scratch, result) = trained(MIX);
    use_profile(&scratch, &[]).prints("");
    scratch.app(&[]).prints(&result);

    scratch.write("app.wat", MIX.replace("(then (i32.const 4))", "(then nop (i32.const 4))"));
    let outcome = use_profile(&scratch, &[]);
    assert!(outcome.status == Some(0) && outcome.stderr.contains("note: "), "{outcome:?}");
    assert!(outcome.stderr.contains("1 of 7 functions has changed"), "{outcome:?}");
    scratch.app(&[]).prints(&result);
    assert_eq!(calls(&scratch, "common"), 900);
}

#[test]
fn two_programs_with_much_library_code_in_common_are_not_one() {
    let program = |hot: &[&str]| {
        let library = String::from_iter((0..20).map(|len| format!("(func {})", "nop ".repeat(len))));
        let mut fields = String::new();
        let mut calls = String::new();
        for (index, operator) in hot.iter().enumerate() {
            fields += &format!(
                "(func (local i32) (loop (br_if 0 (i32.lt_u (local.tee 0 (i32.{operator} (i32.add (local.get 0) \
                 (i32.const 2)) (i32.const 0))) (i32.const 1000)))))"
            );
            calls += &format!("(call {index})");
        }
        format!(r#"(module {fields} {library} (func (export "train") {calls}))"#)
    };
    let (scratch, _) = trained(&program(&["add"; 4]));
    scratch.write("app.wat", program(&["or"; 4]));
    use_profile(&scratch, &[]).fails(&["another module", "4 functions that this one lacks"]);

    let (scratch, _) = trained(&program(&["add"]));
    scratch.write("app.wat", program(&["or"]));
    assert!(use_profile(&scratch, &[]).stderr.contains("1 of 22 functions has changed"));
}

#[test]
fn run_takes_both_flags_and_its_cache_follows_the_profile() {
    let scratch = Scratch::new();
    scratch.write("app.wat", HELLO);
    let compiles = |flag: &str| {
        let outcome = scratch.wasmelt(&["run", "-v", flag, "app.wat"]);
        assert_eq!((outcome.status, &*outcome.stdout), (Some(0), "Hello, world!\n"), "{outcome:?}");
        outcome.stderr.contains("decode")
    };
    let (generate, use_it) = ("--profile-generate=app.profile", "--profile-use=app.profile");
    let flags = [generate, use_it, use_it, generate, use_it];
    assert_eq!(flags.map(compiles), [true, true, false, false, true]);
    assert_eq!(calls(&scratch, "_start"), 2);

    scratch
        .shell("mkdir sub && cd sub && $0 run --profile-generate=app.profile ../app.wat")
        .prints("Hello, world!\n");
    assert_eq!((calls(&scratch, "_start"), scratch.list("sub").len()), (2, 1));
}

#[test]
fn what_training_never_reached_is_placed_apart_and_still_traps_and_catches() {
    let source = r#"(module
      (tag $tag (param i32))
      (func $fail (export "fail") (param i32) (result i32)
        (if (i32.eq (local.get 0) (i32.const 1)) (then (throw $tag (i32.const 42))))
        (i32.div_u (i32.const 6) (i32.sub (local.get 0) (i32.const 2))))
      (func $run (export "run") (param i32) (result i32)
        (if (i32.eqz (local.get 0)) (then (return (i32.const 0))))
        (block $caught (result i32) (try_table (result i32) (catch $tag $caught) (call $fail (local.get 0))))))"#;
    let scratch = training(source, "run");
    scratch.app(&["0"]).prints("0\n");
    let compile = ["compile", "app.wat", "--invoke=run", "--profile-use=app.profile", "--skip-pass=inline"];
    let listing = scratch.wasmelt(&[&compile[..], &["--emit=asm"]].concat()).stdout;
    let places = ["run:", "fail:", "run.cold:"]
        .map(|label| listing.lines().position(|line| line == label).expect(label));
    assert!(places.is_sorted(), "{listing}");

    scratch.wasmelt(&compile).prints("");
    scratch.app(&["1"]).prints("42\n");
    scratch.app(&["5"]).prints("2\n");
    let outcome = scratch.app(&["2"]);
    let backtrace = outcome.traps("integer divide by zero");
    assert!(
        backtrace.len() == 2 && backtrace[0].contains("fail") && backtrace[1].contains("run"),
        "{outcome:?}"
    );
}

#[test]
fn a_common_case_of_a_large_switch_is_tested_first() {
    let cases = 12;
    let blocks = "(block ".repeat(cases);
    let labels = Vec::from_iter((0..cases).map(|label| label.to_string())).join(" ");
    let arms = String::from_iter((0..cases).map(|case| format!(") (return (i32.const {}))", case * case)));
    let source = format!(
        r#"(func (export "run") (param i32) (result i32) {blocks} (br_table {labels} (local.get 0)) {arms})"#
    );
    let scratch = training(&source, "run");
    scratch.shell("./app 7 && ./app 7 && ./app 3").prints("49\n49\n9\n");
    let compile = ["compile", "app.wat", "--invoke=run", "--profile-use=app.profile"];
    let listing = scratch.wasmelt(&[&compile[..], &["--emit=asm"]].concat()).stdout;
    assert!(listing.lines().find(|line| line.contains("cmp")).unwrap().ends_with('7'), "{listing}");
    scratch.wasmelt(&compile).prints("");
    scratch.shell("./app 7 && ./app 3 && ./app 0 && ./app 99").prints("49\n9\n0\n121\n");
}

#[test]
fn opt_makes_calls_direct_orders_functions_and_writes_hints() {
    let (scratch, result) = trained(MIX);
    let opt = |flags: &[&str]| {
        scratch.wasmelt(&[&["opt", "-q", "app.wat", "-o", "out.wat"], flags].concat()).prints("");
        scratch.wasmelt(&["run", "--invoke=train", "out.wat"]).prints(&result);
        String::from_utf8(scratch.read("out.wat")).unwrap()
    };
    assert!(!opt(&[]).contains("branch_hint"));
    assert!(opt(&["--profile-use=app.profile"]).contains("branch_hint"));
    assert!(opt(&["--profile-use=app.profile", "--converge"]).contains("branch_hint"));
    let text = opt(&["--profile-use=app.profile", "--skip-pass=inline"]);
    assert!(text.contains("call $common"), "{text}");
    let places = ["(func $train", "(func $rare", "(func $never"].map(|head| text.find(head).unwrap());
    assert!(places.is_sorted(), "{text}");
}

#[test]
fn explain_ranks_by_the_profile() {
    let (scratch, _) = trained(MIX);
    let text = scratch.wasmelt(&["explain", "app.wat", "--all", "--profile-use=app.profile"]).stdout;
    let hottest = text.lines().skip_while(|line| !line.starts_with("The hottest")).nth(1).unwrap();
    assert!(hottest.contains("%  train ") && hottest.ends_with(" 1 call"), "{text}");
    let places =
        ["\ntrain\n  took", "\nrare\n  took", "\nnever\n  never ran"].map(|head| text.find(head).unwrap());
    assert!(places.is_sorted(), "{text}");
}

#[test]
fn a_component_is_trained_compiled_and_rewritten() {
    let scratch =
        Scratch::with_app(include_str!("../../examples/greet.wat"), &["--profile-generate=app.profile"]);
    let greeting = scratch.app(&[]).stdout;
    assert!(!greeting.is_empty());
    scratch.wasmelt(&["run", "--profile-use=app.profile", "app.wat"]).prints(&greeting);
    scratch.wasmelt(&["opt", "-q", "--profile-use=app.profile", "app.wat", "-o", "out.wasm"]).prints("");
    scratch.wasmelt(&["run", "out.wasm"]).prints(&greeting);
}

#[test]
fn the_library_trains_and_uses_a_profile() {
    let scratch = Scratch::new();
    let mut compiler = wasmelt::Compiler::new();
    compiler.invoke("train");
    let training = compiler.clone().profile_generate(scratch.path("app.profile")).compile(MIX).unwrap();
    training.write(scratch.path("training")).unwrap();
    // A copy is not among the files that another test's child may still have open for writing.
    let result = scratch.shell("cp training app && ./app").stdout;
    let profile = wasmelt::Profile::from_bytes(scratch.read("app.profile")).unwrap();

    let guided = compiler.profile_use(&profile).compile(MIX).unwrap();
    assert_eq!(guided.notes().count(), 0);
    guided.write(scratch.path("guided")).unwrap();
    scratch.shell("cp guided app && ./app").prints(&result);
    assert_eq!(compiler.compile(MIX.replace("i32.mul", "i32.xor")).unwrap().notes().count(), 1);
    assert!(wasmelt::Optimizer::new().profile_use(&profile).optimize(ENDINGS).is_err());
    assert!(wasmelt::Profile::from_bytes("text").is_err());
}
