//! The scripts in `tests/passes`.
//!
//! Each starts with `;; passes: NAME ...`. The IR that those passes make of its modules must match the `.ir`
//! file beside it, which `BLESS=1 cargo test` rewrites. Its assertions then run with only those passes, and
//! with all, which blessing cannot paper over.

use std::fmt::Write;

use anyhow::{Result, ensure};

use super::case::{Case, check_all};
use crate::codegen::Addressing;
use crate::passes::pipeline::{self, Selection, Step};
use crate::passes::{Context, Output, run_steps};
use crate::settings::{OptLevel, Settings};
use crate::testing::wast::{self, Route};

const SCRIPTS: &str = "tests/passes/*.wast";

#[test]
fn passes_match_their_snapshots() {
    check_all(SCRIPTS, |case| {
        let mut steps = vec![];
        for name in case.header("passes") {
            steps.push(Step {
                pass: Selection::parse(name, &[])?.pass,
                number: 1,
                is_only_run: true,
                is_for_objects: false,
                needs_full_effort: false,
            });
        }
        let mut found = String::new();
        for binary in case.binaries()? {
            let mut program = case.decode(&binary)?;
            run_steps(
                &mut program,
                &case.settings,
                &Context::new(&case.settings, Output::MachineCode, false),
                &steps,
            )?;
            write!(found, "{program}")?;
        }
        let found = format!("{}\n", found.trim_end());
        let snapshot = case.path.with_extension("ir");
        if std::env::var_os("BLESS").is_some() {
            fs_err::write(&snapshot, &found)?;
        }
        ensure!(fs_err::read_to_string(&snapshot)? == found, "the IR differs from the snapshot:\n{found}");
        Ok(())
    });
}

#[test]
fn passes_keep_their_scripts_true() {
    check_all(SCRIPTS, |case| {
        ensure!(case.text.contains("(assert_"), "it asserts nothing");
        let named = case.header("passes");
        let others = pipeline::names(OptLevel::O2).filter(|name| !named.contains(name));
        run(
            &case,
            &Settings { skipped_passes: others.map(String::from).collect(), ..case.settings.clone() },
        )?;
        run(&case, &case.settings)
    });
}

fn run(case: &Case, settings: &Settings) -> Result<()> {
    if case.is_command {
        // Each call is then the entry of an executable, as `_start` is in the snapshot.
        return wast::verify(&case.text, settings, Route::Executables(wast::Threading::AsNeeded));
    }
    wast::verify(&case.text, settings, Route::InProcess(Addressing::Fixed))?;
    wast::verify_in_both_worlds(&case.text, settings)?;
    Ok(())
}
