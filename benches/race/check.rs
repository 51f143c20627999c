//! `--check`: the corpus as a test suite. Each program is compiled, run once and verified.

use anyhow::Result;

use crate::contest;
use crate::engine::Engine;
use crate::manifest::Program;
use crate::workload::Workload;

enum Verdict {
    Passed,
    /// It is not a program for this engine.
    Skipped,
}

/// Returns whether nothing failed.
pub fn run(programs: &[Program], engines: &[Engine]) -> bool {
    let (mut passed, mut failed, mut skipped) = (0, 0, 0);
    for program in programs {
        for engine in engines {
            let (count, text) = match judge(engine, program) {
                Ok(Verdict::Passed) => (&mut passed, "ok".into()),
                Ok(Verdict::Skipped) => (&mut skipped, "skipped: not a program for this engine".into()),
                Err(error) => (&mut failed, format!("FAILED: {error:#}")),
            };
            *count += 1;
            println!("{} under {engine} ... {text}", program.name);
        }
    }
    println!("{passed} passed, {failed} failed, {skipped} skipped");
    failed == 0
}

fn judge(engine: &Engine, program: &Program) -> Result<Verdict> {
    if !engine.enters(program)? {
        return Ok(Verdict::Skipped);
    }
    engine.train(program, false)?;
    if let Some(compilation) = engine.compilation(program, false)? {
        compilation.make(false)?;
    }
    let runner = engine.runner(program, engine.artifact(program));
    contest::run_once(&mut Workload::new(program, runner)?)?;
    Ok(Verdict::Passed)
}
