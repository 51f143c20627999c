//! Builds a Dart program. Its compiler writes a module for JavaScript, and a script that gives the imports.
//!
//! A library stays so. To make a WASI command, each import is replaced by a definition. Those do just enough
//! for a program that prints only integers, and any other traps.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail};
use fs_err as fs;
use wasmparser::{Import, Parser, Payload, TypeRef};
use wasmprinter::PrintFmtWrite;

use crate::manifest::{Program, Source};
use crate::{prepare, process};

pub const HOST: &str = include_str!("host.wat");

/// Any reference will do where the program only passes it on.
const SOME_OBJECT: &str = "(extern.convert_any (array.new_fixed $string 0))";

/// The code of each imported function, by the name of a string builtin or by the first line of its JavaScript.
pub const BODIES: &[(&str, &str)] = &[
    ("length", "(array.len (call $string (local.get 0)))"),
    ("charCodeAt", "(array.get_u $string (call $string (local.get 0)) (local.get 1))"),
    (
        "concat",
        "(extern.convert_any (call $concat (call $string (local.get 0)) (call $string (local.get 1))))",
    ),
    ("test", "(ref.test (ref $string) (any.convert_extern (local.get 0)))"),
    ("s => printToConsole(s)", "(call $print (call $string (local.get 0)))"),
    (
        "Function.prototype.call.bind(BigInt.prototype.toString)",
        "(extern.convert_any (call $digits (local.get 0)))",
    ),
    (
        "Function.prototype.call.bind(Number.prototype.toString)",
        "(extern.convert_any (call $digits (i64.extend_i32_s (local.get 0))))",
    ),
    ("() => new Error().stack", SOME_OBJECT),
    // These five fetch the random number that seeds hash codes.
    ("() => globalThis.Math", SOME_OBJECT),
    ("x0 => x0.random()", SOME_OBJECT),
    ("o => o === undefined", "(i32.const 0)"),
    ("o => {", "(i32.const 1)"),
    ("o => o", "(f64.const 0.5)"),
];

pub fn build(program: &Program, Source { compiler, source }: &Source) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let (module, script) = (scratch.path().join("main.wasm"), scratch.path().join("main.mjs"));
    fs::copy(program.own_files().join(source), scratch.path().join(source))?;
    let mut dart = Command::new(compiler.fetch()?.join("bin/dart"));
    dart.args(["--suppress-analytics", "compile", "wasm", "-O2", "--no-source-maps", source, "-o"]);
    process::run(dart.arg(&module).current_dir(scratch.path()))?;
    if program.is_library {
        fs::copy(module, program.wasm())?;
        fs::copy(script, program.home().join("main.mjs"))?;
    } else {
        fs::write(program.wasm(), command(&module, &fs::read_to_string(script)?)?)?;
    }
    Ok(())
}

/// The module as a WASI command.
fn command(module: &Path, script: &str) -> Result<Vec<u8>> {
    let binary = fs::read(module)?;
    // With a name for everything, fields can be added without renumbering the rest. Each import and each
    // export is printed on one line.
    let mut printed = PrintFmtWrite(String::new());
    wasmprinter::Config::new().name_unnamed(true).print(&binary, &mut printed)?;

    let mut imports = imports(&binary)?.into_iter();
    let mut text = format!("(module {HOST}");
    for line in printed.0.lines().skip(1) {
        if line.starts_with("  (import ") {
            text += &definition(line, imports.next().context("an import is printed twice")?, script)?;
        } else if let Some(main) = line.strip_prefix("  (export \"$invokeMain\" (func ") {
            text +=
                &format!("(func (export \"_start\") (call {} {SOME_OBJECT}))", main.trim_end_matches(')'));
        } else if !line.starts_with("  (export ") {
            text += line;
        }
        text.push('\n');
    }
    prepare::assemble(&text)
}

fn imports(binary: &[u8]) -> Result<Vec<Import<'_>>> {
    for payload in Parser::new(0).parse_all(binary) {
        if let Payload::ImportSection(section) = payload? {
            return Ok(section.into_imports().collect::<Result<_, _>>()?);
        }
    }
    Ok(vec![])
}

/// The field that takes the place of `import`, which was printed as `(import "MODULE" "NAME" (HEADER))`.
fn definition(line: &str, import: Import, script: &str) -> Result<String> {
    let (_, rest) = line.rsplit_once("\" (").context("an import has a name")?;
    let header = rest.strip_suffix("))").context("an import is on one line")?;
    let body = match import.ty {
        // Numbers are printed only if they are integers.
        TypeRef::Func(_) if header.contains(" f64) (result") => "(unreachable)".into(),
        TypeRef::Func(_) => {
            let meaning = javascript(import.name, script).unwrap_or(import.name);
            let known = BODIES.iter().find(|(known, _)| *known == meaning);
            known.map_or("(unreachable)", |(_, body)| body).into()
        }
        // A string constant is imported under its own text.
        TypeRef::Global(_) => {
            let units: Vec<_> =
                import.name.encode_utf16().map(|unit| format!("(i32.const {unit})")).collect();
            format!("(extern.convert_any (array.new_fixed $string {} {}))", units.len(), units.join(" "))
        }
        TypeRef::Tag(_) => String::new(),
        _ => bail!("nothing stands in for the import `{}`", import.name),
    };
    Ok(format!("({header} {body})"))
}

/// The first line of the function that `script` gives for the import `name`.
fn javascript<'a>(name: &str, script: &'a str) -> Option<&'a str> {
    if !name.starts_with('_') {
        return None;
    }
    let key = format!("{name}: ");
    let function = script.lines().find_map(|line| line.trim().strip_prefix(&key))?;
    Some(function.trim_end_matches(','))
}
