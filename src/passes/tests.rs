//! Runs the files in `tests/passes` and `tests/markers`.
//!
//! A script in `tests/passes` starts with `;; passes: NAME ...`. The IR that those passes make of its
//! modules must match the `.ir` file beside it, which `BLESS=1 cargo test` rewrites. Its assertions then run
//! with only those passes, and with all, which blessing cannot paper over.
//!
//! In a module in `tests/markers`, the whole pipeline must prove the call of `env.missed` dead.
//!
//! Either may have a line `;; flags: ...`, with `-Oz`, `--command`, `--assume=c-memory` and `--readonly-import NAME`.

use std::fmt::Write as _;
use std::path::Path;

use anyhow::{Context as _, Result, bail, ensure};
use wast::parser::{self, ParseBuffer};
use wast::{Wast, WastDirective};

use super::pipeline::{self, Selection, Step};
use super::{Context, run_steps};
use crate::codegen::Addressing;
use crate::decode;
use crate::ir::{Program, World};
use crate::settings::{OptLevel, Settings};
use crate::testing::wast::Route;

struct Case {
    script: String,
    world: World,
    settings: Settings,
}

impl Case {
    fn load(path: &Path) -> Result<Case> {
        let script = fs_err::read_to_string(path)?;
        let (mut world, mut settings) = (World::Open, Settings { verify: true, ..Settings::default() });
        let mut flags = header(&script, "flags").into_iter();
        while let Some(flag) = flags.next() {
            match flag {
                "--command" => world = World::Closed { entries: vec!["_start".into()] },
                "--readonly-import" => {
                    settings.promises.readonly_imports.extend(flags.next().map(String::from))
                }
                "-Oz" => (settings.for_size, settings.structured) = (true, true),
                "--assume=c-memory" => settings.promises.c_memory = true,
                _ => bail!("unknown flag {flag}"),
            }
        }
        Ok(Case { script, world, settings })
    }

    fn programs(&self) -> Result<Vec<Program>> {
        let mut programs = vec![];
        for directive in parser::parse::<Wast>(&ParseBuffer::new(&self.script)?)?.directives {
            if let WastDirective::Module(mut module) | WastDirective::ModuleDefinition(mut module) = directive
            {
                programs.push(decode::program(&module.encode()?, self.world.clone(), &self.settings)?);
            }
        }
        Ok(programs)
    }
}

/// The words of the script's line `;; key: ...`.
fn header<'a>(script: &'a str, key: &str) -> Vec<&'a str> {
    let line = script.lines().find_map(|line| line.strip_prefix(";; ")?.strip_prefix(key)?.strip_prefix(':'));
    line.unwrap_or_default().split_whitespace().collect()
}

/// Checks every file that matches `pattern`, and fails with all their errors.
fn check_all(pattern: &str, check: impl Fn(&Path, Case) -> Result<()>) {
    let paths: Vec<_> = glob::glob(pattern).unwrap().map(Result::unwrap).collect();
    assert!(!paths.is_empty(), "nothing matches {pattern}");
    let outcomes =
        paths.iter().map(|path| check(path, Case::load(path)?).with_context(|| path.display().to_string()));
    let errors: Vec<_> = outcomes.filter_map(|outcome| Some(format!("{:#}", outcome.err()?))).collect();
    assert!(errors.is_empty(), "{}", errors.join("\n"));
}

#[test]
fn passes_match_their_snapshots() {
    check_all("tests/passes/*.wast", |path, case| {
        let mut passes = vec![];
        for name in header(&case.script, "passes") {
            passes.push(Step { pass: Selection::parse(name, &[])?.pass, number: 1, is_only_run: true });
        }
        let mut found = String::new();
        for mut program in case.programs()? {
            run_steps(&mut program, &case.settings, &Context::new(&case.settings, false), &passes)?;
            write!(found, "{program}")?;
        }
        let (snapshot, found) = (path.with_extension("ir"), format!("{}\n", found.trim_end()));
        if std::env::var_os("BLESS").is_some() {
            fs_err::write(&snapshot, &found)?;
        }
        ensure!(fs_err::read_to_string(&snapshot)? == found, "the IR differs from the snapshot:\n{found}");
        Ok(())
    });
}

#[test]
fn passes_keep_their_scripts_true() {
    check_all("tests/passes/*.wast", |_, case| {
        let named = header(&case.script, "passes");
        let others = pipeline::names(OptLevel::O2).filter(|name| !named.contains(name));
        for skipped_passes in [others.map(String::from).collect(), vec![]] {
            let (settings, mut setbacks) =
                (Settings { skipped_passes, ..case.settings.clone() }, String::new());
            crate::testing::wast::run(
                &case.script,
                &settings,
                Route::InProcess(Addressing::Based),
                |line, setback| {
                    setbacks += &format!("\nline {line}: {setback}");
                    Ok(())
                },
            )?;
            ensure!(setbacks.is_empty(), setbacks);
        }
        Ok(())
    });
}

#[test]
fn markers_are_proved_dead() {
    check_all("tests/markers/*.wat", |_, case| {
        for mut program in case.programs()? {
            ensure!(program.to_string().contains("call missed"), "there is no marker");
            super::run(&mut program, &case.settings)?;
            ensure!(!program.to_string().contains("call missed"), "the marker is left:\n{program}");
        }
        Ok(())
    });
}
