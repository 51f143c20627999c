//! The lines of a module that `wasmelt opt` has written.

use super::{CLANG, Program};

#[test]
fn a_trap_names_the_same_lines_after_opt() {
    for flags in ["-O0 -gdwarf-4", "-O2 -gdwarf-5"] {
        let program = Program::build(CLANG, flags, "ratio.c");
        let expected = program.frames(&["ratio", "percent", "report", "main"].map(|name| (name, name)));
        program.shell("cp app.wasm in.wasm");
        for level in ["-O0", "-O3", "-Oz", "-Oz --converge"] {
            assert_eq!(program.shell(&format!(r#""$0" opt -q -g {level} in.wasm -o app.wasm"#)), "");
            let verdict = program.shell("llvm-dwarfdump --verify app.wasm");
            assert!(verdict.ends_with("No errors.\n"), "{verdict}");
            assert_eq!(program.compile("-O0").backtrace()[..4], expected, "clang {flags}, opt {level}");
        }
    }
}

/// Prints the line at which a module traps, by its source map.
const LINE_OF_TRAP: &str = r#"
    const [fs, { SourceMap }, path] = [require("fs"), require("module"), process.argv[1]];
    const { exports } = new WebAssembly.Instance(new WebAssembly.Module(fs.readFileSync(path)));
    const map = new SourceMap(JSON.parse(fs.readFileSync(path + ".map")));
    for (const argument of [0, 1, 2]) {
        try { exports.f(argument) } catch (error) {
            const { originalSource, originalLine } = map.findEntry(0, Number(error.stack.match(/:(0x\w+)/)[1]));
            console.log(error.message, originalSource, originalLine);
        }
    }"#;

#[test]
fn node_finds_the_same_lines_through_the_new_source_map() {
    let flags = "-O0 -nostdlib -Wl,--no-entry,--export=f";
    let program = Program::build(CLANG, flags, "traps.c");
    // In this map, each offset has a line of its own.
    let mappings = format!("AAAA{}", ",CACA".repeat(program.module().len()));
    let map = format!(r#"{{"version": 3, "sources": ["traps.c"], "names": [], "mappings": "{mappings}"}}"#);
    fs_err::write(program.folder.path().join("app.wasm.map"), map).unwrap();
    let expected = program.shell(&format!("node -e '{LINE_OF_TRAP}' app.wasm"));
    assert_eq!(expected.matches(" traps.c ").count(), 3, "{expected}");

    for level in ["-O0", "-O3", "-Oz", "-Oz --converge"] {
        let maps = "-ism app.wasm.map -osm out.wasm.map -osu https://example.org/out.wasm.map";
        assert_eq!(program.shell(&format!(r#""$0" opt -q {level} {maps} app.wasm -o out.wasm"#)), "");
        assert_eq!(program.shell(&format!("node -e '{LINE_OF_TRAP}' out.wasm")), expected, "{level}");
        assert_eq!(program.shell("grep -c 'sourceMappingURL.https://example.org/out' out.wasm"), "1\n");
    }
}
