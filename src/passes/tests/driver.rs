//! What every pass must carry along, positions and weights, which functions it visits, and how flags
//! name its runs.

use anyhow::{Result, ensure};

use super::case::check_all;
use crate::decode;
use crate::ir::{Exit, Function, Op, Prim, Program, WeightSource, World};
use crate::passes::Output;
use crate::passes::pipeline::{self, Selection};
use crate::settings::{OptLevel, Settings};

const DIV_U: u8 = 0x6e;
const CALL: u8 = 0x10;

/// The module's bytes, and its program after every pass.
fn optimized(text: &str) -> Result<(Vec<u8>, Program)> {
    let settings = Settings { verify: true, ..Settings::default() };
    let binary = decode::text::to_binary("test.wat".as_ref(), text.into())?;
    let mut program = decode::program(&binary, World::Open, &settings)?;
    crate::passes::run(&mut program, crate::passes::Output::MachineCode, &settings)?;
    Ok((binary, program))
}

fn only_function(program: &Program) -> &Function {
    let functions: Vec<_> = program.functions().collect();
    assert_eq!(functions.len(), 1, "{program}");
    functions[0].1
}

#[test]
fn a_position_names_the_operator_and_each_call_that_it_was_inlined_through() -> Result<()> {
    let (binary, program) = optimized(
        r#"(func $inner (param i32 i32) (result i32) (i32.div_u (local.get 0) (local.get 1)))
           (func $middle (param i32 i32) (result i32) (call $inner (local.get 1) (local.get 0)))
           (func (export "outer") (param i32 i32) (result i32) (local $trip i32)
             (loop $again
               (local.set 0 (call $middle (local.get 0) (local.get 1)))
               (local.set $trip (i32.add (local.get $trip) (i32.const 1)))
               (br_if $again (i32.lt_u (local.get $trip) (i32.const 3))))
             (local.get 0))"#,
    )?;
    let function = only_function(&program);
    let divisions: Vec<_> =
        function.instructions().filter(|&inst| function.op(inst).effects().may_trap).collect();
    assert_eq!(divisions.len(), 3, "the loop is unrolled:\n{program}");
    for division in divisions {
        let offsets = program.inlinings.offsets(function.position(division));
        let bytes_at = |index: usize, len: usize| &binary[offsets[index] as usize..][..len];
        assert_eq!(offsets.len(), 3);
        assert_eq!(bytes_at(0, 1), [DIV_U]);
        assert_eq!(bytes_at(1, 2), [CALL, 0]);
        assert_eq!(bytes_at(2, 2), [CALL, 1]);
    }
    Ok(())
}

#[test]
fn a_hint_stays_with_its_edge_through_inlining_and_negation() -> Result<()> {
    for (hint, call_is_likely) in [("\\00", false), ("\\01", true)] {
        let (_, program) = optimized(&format!(
            r#"(import "env" "f" (func $f))
               (func $guarded (param i32)
                 (@metadata.code.branch_hint "{hint}") (if (i32.eqz (local.get 0)) (then (call $f))))
               (func (export "run") (param i32) (call $guarded (local.get 0)))"#
        ))?;
        let function = only_function(&program);
        let branch = function.blocks.values().find(|data| data.exit == Exit::Branch).unwrap();
        let calls =
            |target| function.blocks[target].insts.iter().any(|&it| matches!(function.op(it), Op::Call(_)));
        let (to_call, around) = if calls(branch.edges[0].target) { (0, 1) } else { (1, 0) };
        let weight = |edge: usize| branch.edges[edge].weight.unwrap();
        assert_eq!(weight(to_call).source, WeightSource::Hint);
        assert_eq!(weight(to_call).count > weight(around).count, call_is_likely);
    }
    Ok(())
}

#[test]
fn passes_that_take_turns_do_what_they_do_in_one_visit() {
    check_all("tests/passes/*.wast", |case| {
        for binary in case.binaries()? {
            let optimized = |verify| -> Result<String> {
                let mut program = case.decode(&binary)?;
                let settings = Settings { verify, ..case.settings.clone() };
                crate::passes::run(&mut program, Output::MachineCode, &settings)?;
                Ok(program.to_string())
            };
            // Verifying after each pass makes them take turns.
            ensure!(optimized(true)? == optimized(false)?, "the two differ");
        }
        Ok(())
    });
}

/// A function of 600 operations, whose last one is `x + 0` once `forward` has been there, and `padding` others.
fn with_late_opportunity(padding: usize) -> String {
    let work = "(local.set 0 (i32.mul (local.get 0) (i32.rotl (local.get 0) (local.get 1))))".repeat(300);
    let others: String = (0..padding)
        .map(|n| format!(r#"(func (export "f{n}") (param i32 i32) (result i32) {work} (local.get 0))"#))
        .collect();
    format!(
        r#"(global $g (export "g") (mut i32) (i32.const 1))
           (func (export "run") (param i32 i32) (result i32)
             {work} (global.set $g (i32.const 0)) (i32.add (local.get 0) (global.get $g)))
           {others}"#
    )
}

#[test]
fn only_large_machine_code_goes_without_a_second_look_at_a_small_change() -> Result<()> {
    let keeps_the_sum = |padding, output| -> Result<bool> {
        let settings = Settings { verify: false, ..Settings::default() };
        let binary = decode::text::to_binary("test.wat".as_ref(), with_late_opportunity(padding).into())?;
        let mut program = decode::program(&binary, World::Open, &settings)?;
        crate::passes::run(&mut program, output, &settings)?;
        Ok(program.functions().any(|(_, function)| function.ops().any(|op| op == Op::Prim(Prim::I32Add))))
    };
    assert!(!keeps_the_sum(1, Output::MachineCode)?);
    assert!(!keeps_the_sum(170, Output::WebAssembly)?);
    assert!(keeps_the_sum(170, Output::MachineCode)?);
    Ok(())
}

fn selected(text: &str) -> Result<Vec<String>> {
    let steps = pipeline::at(OptLevel::O2);
    let selection = Selection::parse(text, &steps)?;
    Ok(steps.into_iter().filter(|&step| selection.includes(step)).map(|step| step.to_string()).collect())
}

#[test]
fn a_flag_names_every_run_of_a_pass_or_one() -> Result<()> {
    assert_eq!(selected("jump-threading")?, ["jump-threading.1", "jump-threading.2"]);
    assert_eq!(selected("forward.2")?, ["forward.2"]);
    for wrong in ["forward.0", "forward.9", "forward.", "forward.x", "backward", ""] {
        assert!(selected(wrong).is_err(), "{wrong}");
    }
    Ok(())
}

#[test]
fn released_names_of_passes_still_work() -> Result<()> {
    assert_eq!(selected("thread")?, selected("jump-threading")?);
    assert_eq!(selected("entries")?, ["resumable"]);
    assert_eq!(selected("frames")?, ["shadow-stack"]);
    Ok(())
}
