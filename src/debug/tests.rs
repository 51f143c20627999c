//! Modules with DWARF that is written here: sound, damaged, and made to be costly.

use fastrand::Rng;
use gimli::write::{Address, AttributeValue, DwarfUnit, EndianVec, LineProgram, LineString, Sections};
use gimli::{Encoding, Format, LineEncoding, LittleEndian};
use wasm_encoder::{
    ComponentBuilder, ComponentExportKind, CustomSection, ExportKind, PrimitiveValType, Section,
};
use wasmparser::{Parser, Payload};

use super::{Lines, Source};
use crate::component::{self, Entry};
use crate::ir::{FuncId, World};
use crate::{Compiler, Linker, OptLevel, Value, decode};

const MODULE: &str = r#"(func $divide (param i32) (result i32) (i32.div_u (i32.const 100) (local.get 0)))
    (func $run (export "run") (param i32) (result i32) (call $divide (local.get 0)))"#;

type Custom = Vec<(&'static str, Vec<u8>)>;

fn module_with(sections: &Custom) -> Vec<u8> {
    let mut module = decode::text::to_binary("test.wat".as_ref(), MODULE.into()).unwrap();
    for (name, data) in sections {
        CustomSection { name: (*name).into(), data: data.into() }.append_to(&mut module);
    }
    module
}

/// The addresses of the body of `$divide`.
fn first_body() -> std::ops::Range<u64> {
    let mut base = 0;
    for payload in Parser::new(0).parse_all(&module_with(&vec![])) {
        match payload.unwrap() {
            Payload::CodeSectionStart { unchecked_range, .. } => base = unchecked_range.start,
            Payload::CodeSectionEntry(body) => return body.range().start - base..body.range().end - base,
            _ => {}
        }
    }
    panic!("the module has no code")
}

/// DWARF by which `$divide` is `stats::mean`, and all of it is a copy of `ratio` that was inlined at line 20.
fn dwarf(version: u16, file_name: &str) -> Custom {
    let encoding = Encoding { format: Format::Dwarf32, version, address_size: 4 };
    let text = |text: &str| LineString::String(text.into());
    let body = first_body();
    let (start, len) = (Address::Constant(body.start), body.end - body.start);

    let mut program =
        LineProgram::new(encoding, LineEncoding::default(), text("/src"), None, text("a.c"), None);
    let directory = program.add_directory(text("./lib"));
    let file = program.add_file(text(file_name), directory, None);
    // The linker dropped the code of the first sequence.
    for (start, line) in [(Address::Constant(0), 99), (start, 3)] {
        program.begin_sequence(Some(start));
        (program.row().file, program.row().line) = (file, line);
        program.generate_row();
        program.end_sequence(len);
    }

    let mut dwarf = DwarfUnit::new(encoding);
    let unit = &mut dwarf.unit;
    unit.line_program = program;
    let root = unit.root();
    let ratio = unit.add(root, gimli::DW_TAG_subprogram);
    let mean = unit.add(root, gimli::DW_TAG_subprogram);
    let inlined = unit.add(mean, gimli::DW_TAG_inlined_subroutine);
    for (entry, attribute, value) in [
        (root, gimli::DW_AT_comp_dir, AttributeValue::String("/src".into())),
        (ratio, gimli::DW_AT_name, AttributeValue::StringRef(dwarf.strings.add("ratio"))),
        (mean, gimli::DW_AT_linkage_name, AttributeValue::String("_ZN5stats4meanEi".into())),
        (mean, gimli::DW_AT_low_pc, AttributeValue::Address(start)),
        (mean, gimli::DW_AT_high_pc, AttributeValue::Udata(len)),
        (inlined, gimli::DW_AT_abstract_origin, AttributeValue::UnitRef(ratio)),
        (inlined, gimli::DW_AT_low_pc, AttributeValue::Address(start)),
        (inlined, gimli::DW_AT_high_pc, AttributeValue::Udata(len)),
        (inlined, gimli::DW_AT_call_file, AttributeValue::FileIndex(Some(file))),
        (inlined, gimli::DW_AT_call_line, AttributeValue::Udata(20)),
    ] {
        unit.get_mut(entry).set(attribute, value);
    }

    let mut sections = Sections::new(EndianVec::new(LittleEndian));
    dwarf.write(&mut sections).unwrap();
    let mut custom = vec![];
    let Ok(()) = sections.for_each_mut(|id, section| {
        custom.push((id.name(), section.take()));
        Ok::<_, std::convert::Infallible>(())
    });
    custom.retain(|(_, bytes)| !bytes.is_empty());
    custom
}

fn section<'a>(sections: &'a mut Custom, name: &str) -> &'a mut Vec<u8> {
    &mut sections.iter_mut().find(|(other, _)| *other == name).unwrap().1
}

fn backtrace(sections: &Custom, level: OptLevel) -> String {
    let mut instance = Linker::new().level(level).instantiate(module_with(sections)).unwrap();
    let message = instance.call("run", &[Value::I32(0)]).unwrap_err().to_string();
    message.strip_prefix("trap: integer divide by zero, in ").unwrap().into()
}

#[test]
fn a_backtrace_has_the_lines_and_the_calls_that_either_compiler_inlined() {
    for version in [4, 5] {
        for level in [OptLevel::O0, OptLevel::O2] {
            let found = backtrace(&dwarf(version, "ratio.c"), level);
            let expected =
                "ratio at /src/lib/ratio.c:3 < stats::mean(int) at /src/lib/ratio.c:20 < run at 0x";
            assert!(found.starts_with(expected), "version {version} at -O{level}: {found}");
        }
    }
}

/// The module comes second, so its functions have other indices and offsets once it is linked.
#[test]
fn a_module_in_a_component_keeps_its_lines() {
    let padding = decode::text::assemble(&"(func)".repeat(200)).unwrap();
    let mut builder = ComponentBuilder::default();
    let mut instance = 0;
    for (name, module) in [("padding", padding), ("stats", module_with(&dwarf(5, "ratio.c")))] {
        let module = builder.core_module_raw(Some(name), &module);
        instance = builder.core_instantiate(None, module, []);
    }
    let core_func = builder.core_alias_export(None, instance, "run", ExportKind::Func);
    let (ty, mut encoder) = builder.type_function(None);
    encoder.params([("x", PrimitiveValType::U32)]).result(Some(PrimitiveValType::U32.into()));
    let func = builder.lift_func(None, core_func, ty, []);
    builder.export("run", ComponentExportKind::Func, func, None);

    builder.append_names();
    let bytes = builder.finish();
    let linked = component::link(&bytes, Entry::All).unwrap();
    let source = Source::of_component(&bytes, &linked, Lines::FromDwarf);
    let program = decode::program(&linked.module, World::Open, &Default::default()).unwrap();
    let divide =
        program.bodies[FuncId::from_u32(program.module.imports.len() as u32 + 200)].as_ref().unwrap();
    let position = divide.position(divide.instructions().next().unwrap());
    let mut found = vec![];
    for frame in source.frames(&program.inlinings, position) {
        found.push((
            &source.texts[frame.module.unwrap()],
            &source.texts[frame.function],
            frame.line.unwrap().number,
        ));
    }
    assert_eq!(found, [("stats", "ratio", 3), ("stats", "stats::mean(int)", 20)]);
}

#[test]
fn a_path_stays_text() {
    let found = backtrace(&dwarf(4, "a\x1b[2J\n.c"), OptLevel::O2);
    assert!(found.starts_with(r"ratio at /src/lib/a\u{1b}[2J\n.c:3 <"), "{found:?}");
}

#[test]
fn stripping_gives_the_executable_of_a_module_without_dwarf() {
    let compile = |sections, strip| {
        Compiler::new()
            .invoke("run")
            .strip_debug(strip)
            .compile(module_with(&sections))
            .unwrap()
            .bytes()
            .to_vec()
    };
    let plain = compile(vec![], false);
    assert!(compile(dwarf(5, "ratio.c"), true) == plain);
    assert!(compile(dwarf(5, "ratio.c"), false).len() > plain.len());
}

#[test]
fn damaged_dwarf_never_fails_a_compile() {
    const MUTATIONS: u64 = 1000;
    let originals = [dwarf(4, "ratio.c"), dwarf(5, "ratio.c")];
    let mut with_lines = 0;
    for seed in 0..MUTATIONS {
        let mut rng = Rng::with_seed(seed);
        let mut sections = rng.choice(&originals).unwrap().clone();
        let chosen = rng.usize(..sections.len());
        let bytes = &mut sections[chosen].1;
        let at = rng.usize(..bytes.len());
        match rng.u8(..5) {
            0 => bytes.truncate(at),
            1 => _ = bytes.splice(at..at, vec![0xff; rng.usize(1..12)]),
            2 => bytes[at] = rng.u8(..),
            _ => bytes[at] ^= 1 << rng.u8(..8),
        }
        let module = module_with(&sections);
        with_lines += u64::from(Source::read(&module).has_lines());
        let outcome = std::panic::catch_unwind(|| Compiler::new().invoke("run").compile(&module).is_ok());
        assert!(matches!(outcome, Ok(true)), "with seed {seed}");
    }
    assert!((MUTATIONS / 4..MUTATIONS).contains(&with_lines), "{with_lines} mutants kept their lines");
}

#[test]
fn inlined_calls_may_nest_to_any_depth() {
    const DEPTH: usize = 100_000;
    let mut sections = dwarf(4, "ratio.c");
    // Entries of kinds 1, 2 and 3 are the unit, a function and an inlined call. Each has children, and the last
    // two have a name, an address and a length.
    let fields = [0x03, 0x08, 0x11, 0x01, 0x12, 0x0b, 0, 0];
    *section(&mut sections, ".debug_abbrev") =
        [&[1, 0x11, 1, 0, 0][..], &[2, 0x2e, 1], &fields, &[3, 0x1d, 1], &fields, &[0]].concat();
    let body = first_body();
    let entry = |kind, name| [kind, name, 0, body.start as u8, 0, 0, 0, (body.end - body.start) as u8];
    let header = [4, 0, 0, 0, 0, 0, 4];
    let unit = [&header[..], &[1], &entry(2, b'f'), &entry(3, b'g').repeat(DEPTH)].concat();
    *section(&mut sections, ".debug_info") = [&(unit.len() as u32).to_le_bytes()[..], &unit].concat();

    assert!(backtrace(&sections, OptLevel::O2).starts_with("g at 0x"));
    assert!(Compiler::new().invoke("run").compile(module_with(&sections)).unwrap().bytes().len() < 200_000);
}

#[test]
fn an_index_may_have_any_size() {
    let mut sections = dwarf(5, "ratio.c");
    // The unit has one attribute: its name, as an index of 64 bits into the table of strings.
    *section(&mut sections, ".debug_abbrev") = vec![1, 0x11, 0, 0x03, gimli::DW_FORM_strx.0 as u8, 0, 0, 0];
    let header = [19, 0, 0, 0, 5, 0, gimli::DW_UT_compile.0, 4, 0, 0, 0, 0];
    *section(&mut sections, ".debug_info") = [&header[..], &[1], &[0xff; 9], &[1]].concat();
    assert!(backtrace(&sections, OptLevel::O0).starts_with("divide at 0x"));
}

#[test]
fn units_that_share_one_large_table_take_linear_time() {
    const COUNT: usize = 20_000;
    let mut sections = dwarf(4, "ratio.c");
    let units = section(&mut sections, ".debug_info");
    *units = units.repeat(COUNT);
    // Each of the units would run all of these instructions, which set the column.
    let lines = section(&mut sections, ".debug_line");
    lines.extend([gimli::DW_LNS_set_column.0, 1].repeat(50 * COUNT));
    let len = lines.len() as u32 - 4;
    lines[..4].copy_from_slice(&len.to_le_bytes());
    assert!(Source::read(&module_with(&sections)).has_lines());
}
