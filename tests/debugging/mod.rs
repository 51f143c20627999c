//! Programs from clang and rustc in backtraces, under gdb and perf, and under `explain`.
//!
//! A comment such as `// in ratio` marks the line that a backtrace must give for that function.

mod rewritten;

use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;
use wasmparser::{Parser, Payload};

/// clang runs any `wasm-opt` on `PATH`, which would strip or spoil the names and the DWARF.
const CLANG: &str =
    "PATH= /usr/bin/clang-19 --target=wasm32-wasi --sysroot=/usr -fuse-ld=/usr/bin/wasm-ld-19";
const RUSTC: &str = "/usr/bin/rustc -C linker=wasm-ld-19 -C link-arg=--no-fatal-warnings \
    --target=$(/usr/bin/rustc --print target-list | grep -x -e wasm32-wasi -e wasm32-wasip1 | tail -1)";

/// A folder with `app.wasm`.
struct Program {
    folder: TempDir,
    source: PathBuf,
}

impl Program {
    fn build(compiler: &str, flags: &str, name: &str) -> Program {
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/debugging").join(name);
        let program = Program { folder: TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap(), source };
        assert_eq!(program.shell(&format!(r#"{compiler} {flags} "$1" -o app.wasm"#)), "");
        program
    }

    /// All that `script` prints. In it, `$0` is wasmelt and `$1` is the source.
    fn shell(&self, script: &str) -> String {
        let mut command = Command::new("/bin/sh");
        command
            .args(["-c", &format!("exec 2>&1; {script}"), env!("CARGO_BIN_EXE_wasmelt")])
            .arg(&self.source);
        String::from_utf8(command.current_dir(&self.folder).output().unwrap().stdout).unwrap()
    }

    fn module(&self) -> Vec<u8> {
        fs_err::read(self.folder.path().join("app.wasm")).unwrap()
    }

    /// Makes `app`.
    fn compile(&self, flags: &str) -> &Program {
        assert_eq!(self.shell(&format!(r#""$0" compile app.wasm {flags}"#)), "");
        self
    }

    /// The frames of the trap with which `app` ends, without their numbers.
    fn backtrace(&self) -> Vec<String> {
        let output = self.shell("./app");
        let (_, report) = output.split_once("app: wasm trap: ").expect(&output);
        report.lines().skip(1).map(|line| line.split_once(": ").expect(&output).1.into()).collect()
    }

    /// As `file:line`, the line with the marker of `function`.
    fn line_in(&self, function: &str) -> String {
        let text = fs_err::read_to_string(&self.source).unwrap();
        let index = text.lines().position(|line| line.ends_with(&format!("// in {function}"))).unwrap();
        format!("{}:{}", self.source.display(), index + 1)
    }

    /// The frames with these names, each at the line of its marker.
    fn frames(&self, functions: &[(&str, &str)]) -> Vec<String> {
        functions.iter().map(|(name, marker)| format!("{name} at {}", self.line_in(marker))).collect()
    }

    fn gdb(&self, commands: &[&str]) -> String {
        let commands: String = commands.iter().map(|command| format!(" -ex '{command}'")).collect();
        self.shell(&format!("gdb -nx -batch {commands} app"))
    }
}

#[track_caller]
fn assert_in_order(text: &str, parts: &[&str]) {
    let mut rest = text;
    for part in parts {
        let Some((_, after)) = rest.split_once(part) else {
            panic!("no `{part}` where expected in:\n{text}")
        };
        rest = after;
    }
}

#[test]
fn a_division_by_zero_names_its_line_at_every_level() {
    for flags in ["-O0 -gdwarf-4", "-O2 -gdwarf-4", "-O2 -gdwarf-5"] {
        let program = Program::build(CLANG, flags, "ratio.c");
        let expected = program.frames(&["ratio", "percent", "report", "main"].map(|name| (name, name)));
        for level in ["-O0", "-O1", "-O2", "-Os"] {
            assert_eq!(program.compile(level).backtrace()[..4], expected, "clang {flags}, wasmelt {level}");
        }
    }
}

#[test]
fn without_lines_a_frame_has_its_offset() {
    let program = Program::build(CLANG, "-O0 -g", "ratio.c");
    let backtrace = program.compile("--strip-debug").backtrace();
    let offset = backtrace[0].strip_prefix("ratio at 0x").unwrap();
    const I32_DIV_S: u8 = 0x6d;
    assert_eq!(program.module()[usize::from_str_radix(offset, 16).unwrap()], I32_DIV_S);
    assert!(backtrace[1].starts_with("percent at 0x"), "{backtrace:?}");
    assert_eq!(program.shell(r"grep -c -e 'ratio\.c' -e '\.debug_' app"), "0\n");
}

#[test]
fn cpp_names_are_demangled() {
    let program = Program::build(CLANG, "-O2 -g -Wl,--no-demangle", "ratio.cpp");
    let names = [("stats::Sample::ratio() const", "ratio"), ("int stats::report<int>(int)", "report")];
    assert_eq!(program.compile("").backtrace()[..2], program.frames(&names));

    let output = program.gdb(&["break stats::Sample::ratio", "run", "backtrace"]);
    assert_in_order(
        &output,
        &["#0", "stats::Sample::ratio", &program.line_in("ratio"), "#1", "stats::report<int>"],
    );

    let backtrace = program.compile("--strip-debug").backtrace();
    assert!(backtrace[0].starts_with("int stats::report<int>(int) at 0x"), "{backtrace:?}");
}

#[test]
fn damaged_dwarf_never_fails_a_compile() {
    const MAIN: &str = "__main_argc_argv";
    let flags = format!("-O2 -gdwarf-5 -ffunction-sections -nostdlib -Wl,--no-entry,--export={MAIN}");
    let original = Program::build(CLANG, &flags, "ratio.cpp").module();
    let mut offsets = vec![];
    for payload in Parser::new(0).parse_all(&original) {
        if let Payload::CustomSection(section) = payload.unwrap()
            && section.name().starts_with(".debug_")
        {
            let start = section.data_offset() as usize;
            offsets.extend(start..start + section.data().len());
        }
    }
    assert!(offsets.len() > 500);
    for offset in offsets {
        let mut module = original.clone();
        module[offset] ^= [0x01, 0x80, 0xff][offset % 3];
        assert!(wasmelt::Compiler::new().invoke(MAIN).compile(module).is_ok(), "at {offset:#x}");
    }
}

#[test]
fn rust_names_are_demangled() {
    let program = Program::build(RUSTC, "-O -g", "ratio.rs");
    let names = [("ratio::stats::ratio", "ratio"), ("ratio::report", "report"), ("ratio::main", "main")];
    let backtrace = program.compile("-O1").backtrace();
    assert!(backtrace.windows(3).any(|frames| frames == program.frames(&names)), "{backtrace:#?}");

    let output = program.gdb(&["break report", "run", "backtrace"]);
    assert_in_order(&output, &["Breakpoint 1", "ratio::report", "ratio::main", &program.line_in("main")]);

    let backtrace = program.compile("-O1 --strip-debug").backtrace();
    assert!(backtrace.iter().any(|frame| frame.starts_with("ratio::report at 0x")), "{backtrace:#?}");
}

#[test]
fn gdb_breaks_on_a_line_and_lists_it() {
    for flags in ["-O0 -g", "-O2 -g"] {
        let program = Program::build(CLANG, flags, "ratio.c");
        let [ratio, percent, main] = ["ratio", "percent", "main"].map(|function| program.line_in(function));
        let (_, file_and_line) = ratio.rsplit_once('/').unwrap();
        for level in ["-O0", "-O2"] {
            let commands =
                [&format!("break {file_and_line}"), "run 1 2", "backtrace", "list", "delete", "continue"];
            let output = program.compile(level).gdb(&commands);
            let stack = ["#0  ratio", &ratio, "percent", &percent, "main", &main];
            assert_in_order(&output, &stack);
            assert_in_order(
                &output,
                &[&main, "return total / count;", "static int percent(", "exited normally"],
            );
        }
    }
}

#[test]
fn gdb_stops_at_a_trap_with_every_inlined_frame() {
    let program = Program::build(CLANG, "-O0 -g", "ratio.c");
    let output = program.compile("").gdb(&["run", "backtrace"]);
    let stack = [
        "SIGILL",
        "#0",
        "ratio ()",
        &program.line_in("ratio"),
        "#1",
        "percent ()",
        "#3",
        "main ()",
        "_start",
    ];
    assert_in_order(&output, &stack);
}

#[test]
fn perf_gets_whole_stacks() {
    let program = Program::build(CLANG, "-O2 -g -mbulk-memory", "busy.c");
    let output = program.compile("--skip-pass inline --skip-pass specialize").shell(
        "perf record -o samples --quiet --no-buildid-cache -e cpu-clock:u -F 2000 --call-graph dwarf,2048 ./app &&
         perf script -i samples --no-inline -F ip,sym",
    );
    let mut innermost = vec![];
    for sample in output.split("\n\n") {
        let stack: Vec<_> = sample.lines().filter_map(|line| line.split_whitespace().nth(1)).collect();
        // The others are of start-up, of `main` itself, of a signal handler, or in the kernel's vDSO.
        let is_under_work = |name: &&str| {
            ["fibonacci", "work", "bulk::copy", "clock_time_get"].iter().any(|it| name.contains(it))
        };
        if stack.first().is_some_and(is_under_work) {
            assert!(stack.contains(&"work") && stack.contains(&"_start"), "{sample}");
            innermost.push(stack[0]);
        }
    }
    for name in ["fibonacci", "arch::x64::bulk::copy"] {
        assert!(innermost.contains(&name), "no sample in {name}:\n{output}");
    }
}

#[test]
fn addr2line_finds_each_function_in_its_file() {
    let program = Program::build(CLANG, "-O0 -g", "ratio.c");
    let output = program.compile("-O0").shell("addr2line -f -e app $(nm app | sed -n 's/ t ratio$//p')");
    assert_in_order(&output, &["ratio\n", "tests/debugging/ratio.c:"]);
}

#[test]
fn explain_sums_up_a_real_program_in_one_screen() {
    let program = Program::build(CLANG, "-O0", "ratio.c");
    let summary = program.shell(r#""$0" explain app.wasm --command"#);
    assert!(summary.lines().count() <= 30 && summary.lines().all(|line| line.len() <= 100), "{summary}");
    let parts =
        ["Removed", "Specialized", "Made direct", "Forwarded", "largest", "printf_core", "c-memory, if"];
    assert_in_order(&summary, &parts);
    assert_in_order(&summary, &["c-memory", " stores fewer"]);
}
