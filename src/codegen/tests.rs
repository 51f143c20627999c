//! Snapshots of the back end's output, and tests of its verifier of flags.
//!
//! The code for each module in `tests/asm` must match the `.s` file beside it. Where based addressing gives
//! other code than fixed addressing, that must match the `.based.s` file. The machine IR for each module in
//! `tests/mir` must match its `.mir` file. `BLESS=1 cargo test` rewrites them all. They show that a pattern is
//! selected; the scripts show that it is right.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::data::DataLayout;
use super::function::{Allocated, FunctionCompiler};
use super::machine::asm::FlagEffect;
use super::machine::asm::opcodes::{Alu, MOV};
use super::mir::Kind;
use super::x64::check_flags::check_flags;
use super::{Addressing, Linkage, compile, disassemble, machine_ir};
use crate::decode;
use crate::ir::{Program, World};
use crate::runtime::abi::TRAP_OPCODE;
use crate::settings::{OptLevel, Settings};

fn settings() -> Settings {
    Settings { level: OptLevel::O1, verify: true, ..Settings::default() }
}

fn decoded(path: &Path, text: Vec<u8>) -> Result<Program> {
    decode::program(&decode::text::to_binary(path, text)?, World::Open, &settings())
}

/// The first function of a module that needs no records, as it would be emitted.
pub fn allocated(text: &str) -> Allocated {
    let program = decoded("test.wat".as_ref(), text.into()).unwrap();
    let (func, body) = program.functions().next().unwrap();
    let compiler = FunctionCompiler {
        module: &program.module,
        layout: &DataLayout::default(),
        clobbers: &Default::default(),
        settings: &settings(),
    };
    compiler.allocate(func, body.clone(), None).unwrap()
}

fn linkage(program: &Program, addressing: Addressing) -> Linkage {
    Linkage {
        addressing,
        store_types: None,
        host_imports: vec![true; program.module.imports.len()],
        has_threads: program.module.spawns_threads(),
        every_position: false,
    }
}

/// Offsets in the data would change with every new kind of record.
fn without_data_offsets(text: &str) -> String {
    let mut parts = text.split("[data+");
    let mut result = parts.next().unwrap_or_default().to_string();
    for part in parts {
        result += "[data";
        result += &part[part.find(']').unwrap_or(0)..];
    }
    result
}

/// The code of the functions that the module defines.
fn assembly(path: &Path, addressing: Addressing) -> Result<String> {
    let program = decoded(path, fs_err::read(path)?)?;
    let (first, _) = program.functions().next().context("there is no function")?;
    let first = format!("{}:\n", program.module.name(first));
    let linkage = linkage(&program, addressing);
    let mut text = vec![];
    disassemble(&compile(program, &linkage, &settings())?, &mut text)?;
    let text = String::from_utf8(text)?;
    let start = text.find(&first).context("the first function is missing")?;
    let end = text.find("instantiate:").context("the glue is missing")?;
    Ok(without_data_offsets(&text[start..end]))
}

fn check_snapshot(snapshot: &Path, found: &str) -> Result<()> {
    if std::env::var_os("BLESS").is_some() {
        fs_err::write(snapshot, found)?;
    }
    ensure!(fs_err::read_to_string(snapshot)? == found, "this differs from {}:\n{found}", snapshot.display());
    Ok(())
}

fn modules(pattern: &str) -> Result<Vec<PathBuf>> {
    let paths: Vec<_> = glob::glob(pattern)?.collect::<Result<_, _>>()?;
    ensure!(!paths.is_empty(), "there are no modules");
    Ok(paths)
}

#[test]
fn code_matches_its_snapshots() -> Result<()> {
    for path in modules("tests/asm/*.wat")? {
        let fixed = assembly(&path, Addressing::Fixed).with_context(|| path.display().to_string())?;
        let based = assembly(&path, Addressing::Based).with_context(|| path.display().to_string())?;
        check_snapshot(&path.with_extension("s"), &fixed)?;
        let based_snapshot = path.with_extension("based.s");
        if based != fixed || based_snapshot.exists() {
            check_snapshot(&based_snapshot, &based)?;
        }
    }
    Ok(())
}

#[test]
fn machine_ir_matches_its_snapshots() -> Result<()> {
    for path in modules("tests/mir/*.wat")? {
        let program = decoded(&path, fs_err::read(&path)?)?;
        let linkage = linkage(&program, Addressing::Fixed);
        let text = machine_ir(program, &linkage, &settings())?;
        let end = text.find("function instantiate").context("the instantiating function is missing")?;
        check_snapshot(&path.with_extension("mir"), &without_data_offsets(&text[..end]))?;
    }
    Ok(())
}

#[test]
fn each_check_has_a_site_and_positions_do_not_change_the_code() -> Result<()> {
    let text = "(func (param i32 i32 i32) (result i32)
        (i32.div_u (i32.div_u (local.get 0) (local.get 1)) (local.get 2)))";
    let image = |every_position| {
        let program = decoded("test.wat".as_ref(), text.into())?;
        let linkage = Linkage { every_position, ..linkage(&program, Addressing::Fixed) };
        compile(program, &linkage, &settings())
    };
    let (plain, full) = (image(false)?, image(true)?);
    assert_eq!(plain.text, full.text);
    assert!(plain.positions.is_empty() && full.positions.len() > full.sites.len());

    let binary = decode::text::to_binary("test.wat".as_ref(), text.into())?;
    let traps = plain.sites.iter().filter(|site| plain.text[site.start as usize..].starts_with(&TRAP_OPCODE));
    let offsets: Vec<_> = traps.map(|site| plain.inlinings.offsets(site.position)[0] as usize).collect();
    const I32_DIV_U: u8 = 0x6e;
    assert!(offsets.len() == 2 && offsets[0] < offsets[1], "{offsets:?}");
    assert!(offsets.iter().all(|&offset| binary[offset] == I32_DIV_U));
    Ok(())
}

#[test]
fn only_what_keeps_the_flags_may_stand_between_a_comparison_and_its_reader() {
    // One comparison of the float is read by two conditional moves, and we replace the first of them.
    let text = "(func (param f64) (result i32) (i32.trunc_sat_f64_s (local.get 0)))";
    let Allocated { mut mir, flow, allocation } = allocated(text);
    let reads = |kind| matches!(kind, Kind::Op { opcode, .. } if opcode.flag_effect() == FlagEffect::Reads);
    let between = mir.insts.iter().position(|inst| reads(inst.kind)).unwrap();
    let plain = |opcode| Kind::Op { opcode, mem: None, imm: 0 };
    for (kind, is_allowed) in [
        (plain(MOV), true),
        (plain(Alu::Add.to_reg()), false),
        (plain(Alu::Adc.to_reg()), false),
        (Kind::Constant(0), false),
    ] {
        mir.insts[between].kind = kind;
        assert_eq!(check_flags(&mir, &flow.cfg, &allocation).is_ok(), is_allowed, "{kind:?}");
    }
}
