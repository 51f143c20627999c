//! Runs the scripts in `tests/passes`.
//!
//! A script starts with `;; passes: NAME ...`. The IR that those passes make of its modules must match
//! the `.ir` file beside it, which `BLESS=1 cargo test` rewrites.

use std::fmt::Write as _;
use std::path::Path;

use anyhow::{Context as _, Result, ensure};
use wast::parser::{self, ParseBuffer};
use wast::{Wast, WastDirective};

use super::{pipeline, run_passes};
use crate::decode;
use crate::ir::World;
use crate::settings::Settings;

/// The words of the script's line `;; key: ...`.
fn header<'a>(script: &'a str, key: &str) -> Vec<&'a str> {
    let line = script.lines().find_map(|line| line.strip_prefix(";; ")?.strip_prefix(key)?.strip_prefix(':'));
    line.unwrap_or_default().split_whitespace().collect()
}

fn check(path: &Path) -> Result<()> {
    let script = fs_err::read_to_string(path)?;
    let passes = header(&script, "passes").into_iter().map(pipeline::named).collect::<Result<Vec<_>>>()?;
    let settings = Settings { verify: true, ..Settings::default() };
    let mut found = String::new();
    let buffer = ParseBuffer::new(&script)?;
    for directive in parser::parse::<Wast>(&buffer)?.directives {
        if let WastDirective::Module(mut module) = directive {
            let mut program = decode::program(&module.encode()?, World::Open, &settings)?;
            run_passes(&mut program, &settings, passes.iter().copied())?;
            write!(found, "{program}")?;
        }
    }
    let (snapshot, found) = (path.with_extension("ir"), format!("{}\n", found.trim_end()));
    if std::env::var_os("BLESS").is_some() {
        fs_err::write(&snapshot, &found)?;
    }
    ensure!(fs_err::read_to_string(&snapshot)? == found, "the IR differs from the snapshot:\n{found}");
    Ok(())
}

#[test]
fn passes_match_their_snapshots() -> Result<()> {
    let paths: Vec<_> = glob::glob("tests/passes/*.wast")?.collect::<Result<_, _>>()?;
    ensure!(!paths.is_empty(), "there are no scripts");
    paths.iter().try_for_each(|path| check(path).with_context(|| path.display().to_string()))
}
