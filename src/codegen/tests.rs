//! Assembly snapshots. The code for each module in `tests/asm` must match the `.s` file beside it, which
//! `BLESS=1 cargo test` rewrites. They show that a pattern is selected; the scripts show that it is right.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::disassemble;
use super::{Addressing, Linkage};
use crate::codegen;
use crate::decode;
use crate::ir::World;
use crate::settings::{OptLevel, Settings};

fn check(path: &Path) -> Result<()> {
    let settings = Settings { level: OptLevel::O1, verify: true, ..Settings::default() };
    let binary = decode::text::to_binary(path, fs_err::read(path)?)?;
    let program = decode::program(&binary, World::Open, &settings)?;
    let (first, _) = program.functions().next().context("there is no function")?;
    let first = format!("{}:\n", program.module.name(first));
    let linkage = Linkage {
        addressing: Addressing::Fixed,
        type_ids: program.module.types.keys().map(|ty| ty.as_u32()).collect(),
        host_imports: vec![true; program.module.imports.len()],
    };
    let mut text = vec![];
    disassemble(&codegen::compile(program, &linkage, &settings)?, &mut text)?;

    // Offsets in the data would change with every new kind of record.
    let without_offset = |line: &str| {
        line.split_once("[data+")
            .zip(line.split_once(']'))
            .map_or(line.into(), |(before, after)| format!("{}[data]{}", before.0, after.1))
    };
    let text: String = String::from_utf8(text)?.split_inclusive('\n').map(without_offset).collect();
    let start = text.find(&first).context("the first function is missing")?;
    let found = &text[start..text.find("instantiate:").context("the glue is missing")?];
    let snapshot = path.with_extension("s");
    if std::env::var_os("BLESS").is_some() {
        fs_err::write(&snapshot, found)?;
    }
    ensure!(fs_err::read_to_string(&snapshot)? == found, "the code differs from the snapshot:\n{found}");
    Ok(())
}

#[test]
fn code_matches_its_snapshots() -> Result<()> {
    let paths: Vec<_> = glob::glob("tests/asm/*.wat")?.collect::<Result<_, _>>()?;
    ensure!(!paths.is_empty(), "there are no modules");
    paths.iter().try_for_each(|path| check(path).with_context(|| path.display().to_string()))
}
