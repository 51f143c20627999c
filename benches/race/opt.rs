//! `--opt`: the figures for `wasmelt opt`.
//!
//! Each build rewrites each module for speed and for size, and both outputs must pass its workload, under
//! wasmtime or [under node](runs_under_node). Rewriting for size is a contest with Binaryen's `wasm-opt`, and
//! running the output for speed is a contest with the input.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use fs_err as fs;
use wasmparser::{Parser, Payload};

use crate::compile::{self, Compilation, Cost, Tool};
use crate::engine::{self, Engine};
use crate::figure::geomean;
use crate::manifest::Program;
use crate::race::Plan;
use crate::workload::{Runner, Workload};
use crate::{cache, contest, process, report, table};

const CUSTOM_SECTION: u8 = wasm_encoder::SectionId::Custom as u8;
const FOR_SPEED: &str = "-O3";
const FOR_SIZE: &str = "-Oz";

const INSTALL_BINARYEN: &str = "conda install -c conda-forge binaryen";
/// The most code that wasm-opt gets. It takes minutes for more.
const BINARYEN_CODE_BYTES: u64 = 2_000_000;
/// wasm-opt refuses a feature that neither the module nor its command line names.
const BINARYEN_FLAGS: &[&str] = &[
    FOR_SIZE,
    "--enable-bulk-memory",
    "--enable-nontrapping-float-to-int",
    "--enable-simd",
    "--enable-exception-handling",
];

const INSTALL_BROTLI: &str = "apt-get install brotli";

const BINARYEN_GC_FLAGS: &[&str] = &["--enable-gc", "--enable-reference-types", "--enable-multivalue"];

pub struct Trial<'a> {
    builds: &'a [Engine],
    wasmtime: Engine,
}

struct Row<'a> {
    program: &'a Program,
    input_code: u64,
    /// Otherwise the size of its file says little about an optimizer.
    is_mostly_code: bool,
    /// The output for size of each build.
    small: Vec<Rewritten>,
    binaryen: Option<Rewritten>,
    /// The run time of the input, and that of each build's output for speed.
    input_seconds: f64,
    fast_seconds: Vec<f64>,
}

struct Rewritten {
    code: u64,
    /// The size of the whole file: as it is, after gzip and after brotli. It is taken only where wasm-opt competes.
    shipped: Option<[u64; 3]>,
    cost: Cost,
}

impl<'a> Trial<'a> {
    pub fn new(builds: &'a [Engine]) -> Result<Trial<'a>> {
        let all_ours = builds.iter().all(|build| build.as_wasmelt().is_some());
        ensure!(all_ours, "with --opt, every engine must be a build of wasmelt");
        Ok(Trial { builds, wasmtime: Engine::wasmtime()? })
    }

    /// Times nothing, and returns whether every output gave what was expected.
    pub fn check(&self, programs: &[Program]) -> bool {
        let mut passed = true;
        for program in programs {
            for build in self.builds {
                let verified = self.check_one(build, program);
                print_verdict(&format!("{} under {build}", program.name), &verified);
                passed &= verified.is_ok();
            }
        }
        passed
    }

    fn check_one(&self, build: &Engine, program: &Program) -> Result<()> {
        for level in [FOR_SIZE, FOR_SPEED] {
            rewriting(build, program, level)?.make(false)?;
            contest::run_once(&mut self.workload(program, &output(build, program, level), false)?)?;
        }
        Ok(())
    }

    /// Prints the tables, and returns whether every output gave what was expected.
    pub fn race(&self, programs: &[Program], plan: Plan) -> Result<bool> {
        let binaryen = engine::find_peer("wasm-opt", INSTALL_BINARYEN)?;
        engine::find_peer("brotli", INSTALL_BROTLI)?;
        let mut rows = vec![];
        for program in programs {
            let row = self.measure(program, &binaryen, plan);
            print_verdict(&program.name, &row);
            rows.extend(row.ok());
        }
        for (column, build) in self.builds.iter().enumerate() {
            print_sizes(&rows, build, column);
            print_shipped_sizes(&rows, build, column);
        }
        print_speeds(&rows, self.builds);
        report::print_conditions(running(plan), self.builds.iter().chain([&self.wasmtime]));
        println!("- Peer: {binaryen}");
        Ok(rows.len() == programs.len())
    }

    fn measure<'p>(&self, program: &'p Program, binaryen: &str, plan: Plan) -> Result<Row<'p>> {
        let input_code = code_bytes(program, &program.wasm())?;
        let mut outputs = vec![];
        let mut compilations = vec![];
        for build in self.builds {
            outputs.push(output(build, program, FOR_SIZE));
            compilations.push(rewriting(build, program, FOR_SIZE)?);
        }
        if (!program.aside || program.legacy_exceptions || program.uses_gc())
            && !program.is_component()
            && input_code < BINARYEN_CODE_BYTES
        {
            let output = cache::compiled().join("wasm-opt").join(&program.name).with_added_extension("wasm");
            let gc_flags = if program.uses_gc() { BINARYEN_GC_FLAGS } else { &[] };
            let tool = Tool::new("wasm-opt", binaryen, &[BINARYEN_FLAGS, gc_flags].concat());
            compilations.push(Compilation::new(tool, &program.wasm(), &output)?);
            outputs.push(output);
        }
        let mut small = vec![];
        for (cost, output) in
            compile::race(compilations, plan.compiling, plan.reuse)?.into_iter().zip(&outputs)
        {
            let cost = cost?;
            let shipped = if outputs.len() > self.builds.len() { Some(shipped_bytes(output)?) } else { None };
            small.push(Rewritten { cost, code: code_bytes(program, output)?, shipped });
        }
        let binaryen = small.split_off(self.builds.len()).pop();
        for output in &outputs[..self.builds.len()] {
            contest::run_once(&mut self.workload(program, output, plan.reuse)?)?;
        }

        let mut fast_seconds = self.time_runs(program, plan)?;
        let input_seconds = fast_seconds.remove(0);
        let is_mostly_code = 2 * input_code >= fs::metadata(program.wasm())?.len();
        Ok(Row { program, input_code, is_mostly_code, small, binaryen, input_seconds, fast_seconds })
    }

    /// The run time of the input, and then that of each build's output for speed.
    fn time_runs(&self, program: &Program, plan: Plan) -> Result<Vec<f64>> {
        let input = cache::compiled().join("input").join(&program.name).with_added_extension("wasm");
        fs::create_dir_all(input.parent().expect("a file is in a folder"))?;
        fs::copy(program.wasm(), &input)?;
        let mut workloads = vec![self.workload(program, &input, plan.reuse)?];
        for build in self.builds {
            rewriting(build, program, FOR_SPEED)?.make(plan.reuse)?;
            workloads.push(self.workload(program, &output(build, program, FOR_SPEED), plan.reuse)?);
        }
        let usages = contest::hold(&mut workloads, running(plan))?;
        usages.into_iter().map(|usage| Ok(usage?.cpu_seconds)).collect()
    }

    /// The program's workload, with `module` in place of its own. A command is compiled beside `module`.
    fn workload<'p>(&self, program: &'p Program, module: &Path, reuse: bool) -> Result<Workload<'p>> {
        if program.is_library {
            return Workload::new(program, Runner::Node { module: module.into() });
        }
        if runs_under_node(program) {
            return Workload::new(program, engine::command_under_node(module));
        }
        let compiled = module.with_extension("cwasm");
        let compiler = self.wasmtime.compiler(program).expect("wasmtime compiles");
        Compilation::new(compiler, module, &compiled)?.make(reuse)?;
        Workload::new(program, self.wasmtime.runner(program, compiled))
    }
}

fn runs_under_node(program: &Program) -> bool {
    program.is_library || program.legacy_exceptions || program.uses_gc()
}

fn running(plan: Plan) -> contest::Rules {
    plan.running.expect("--opt excludes --compile-only")
}

/// The file's name is the same at each level, since the program gets it as its first argument.
fn output(build: &Engine, program: &Program, level: &str) -> PathBuf {
    build.folder().join(format!("opt{level}")).join(&program.name).with_added_extension("wasm")
}

fn rewriting(build: &Engine, program: &Program, level: &str) -> Result<Compilation> {
    let wasmelt = build.as_wasmelt().expect("a trial has only builds of wasmelt");
    // wasm-opt drops names unless it is told otherwise.
    Compilation::new(
        wasmelt.tool(&["opt", "-q", "--strip-debug", level]),
        &program.wasm(),
        &output(build, program, level),
    )
}

/// The size of the code section. With garbage collection, much of a program is in its types and its constant
/// objects, so all sections count but the custom ones. A component has a code section in each of its modules.
fn code_bytes(program: &Program, module: &Path) -> Result<u64> {
    let bytes = fs::read(module)?;
    let mut total = 0;
    for payload in Parser::new(0).parse_all(&bytes) {
        let payload = payload?;
        let Some((id, range)) = payload.as_section() else { continue };
        if matches!(payload, Payload::CodeSectionStart { .. }) || (program.uses_gc() && id != CUSTOM_SECTION)
        {
            total += range.end - range.start;
        }
    }
    Ok(total)
}

fn shipped_bytes(module: &Path) -> Result<[u64; 3]> {
    let gzip = process::run(Command::new("gzip").args(["-9", "--no-name", "--stdout"]).arg(module))?;
    let brotli = process::run(Command::new("brotli").args(["--best", "--stdout"]).arg(module))?;
    Ok([fs::metadata(module)?.len(), gzip.len() as u64, brotli.len() as u64])
}

fn print_verdict<T>(subject: &str, result: &Result<T>) {
    match result {
        Ok(_) => println!("{subject} ... ok"),
        Err(error) => println!("{subject} ... FAILED: {error:#}"),
    }
}

fn print_sizes(rows: &[Row], build: &Engine, column: usize) {
    let title = format!("Code of {build} {FOR_SIZE}");
    let heading = [&title, "input, KB", "to input", "to wasm-opt", "CPU, s", "to wasm-opt"];
    let mut lines = vec![heading.map(String::from).to_vec()];
    let (mut shares, mut sizes, mut times) = (vec![], vec![], vec![]);
    for Row { program, input_code, small, binaryen, .. } in rows {
        let ours = &small[column];
        let seconds = ours.cost.usage.cpu_seconds;
        let share = ours.code as f64 / *input_code as f64;
        let size = binaryen.as_ref().map(|theirs| ours.code as f64 / theirs.code as f64);
        let time = binaryen.as_ref().map(|theirs| seconds / theirs.cost.usage.cpu_seconds);
        lines.push(vec![
            report::label(program),
            (input_code / 1000).to_string(),
            table::ratio(Some(share)),
            table::ratio(size),
            format!("{seconds:.2}"),
            table::ratio(time),
        ]);
        if !program.aside {
            shares.push(share);
            sizes.extend(size);
            times.extend(time);
        }
    }
    let [share, size, time] = [shares, sizes, times].map(|ratios| table::ratio(geomean(&ratios)));
    lines.push(vec!["**geomean**".into(), String::new(), share, size, String::new(), time]);
    table::print(&lines);
}

fn print_shipped_sizes(rows: &[Row], build: &Engine, column: usize) {
    let title = format!("Whole file of {build} {FOR_SIZE}, to wasm-opt");
    let mut lines = vec![[&title, "as it is", "gzip", "brotli"].map(String::from).to_vec()];
    let mut samples = [vec![], vec![], vec![]];
    for Row { program, is_mostly_code, small, binaryen, .. } in rows {
        let theirs = binaryen.as_ref().and_then(|binaryen| binaryen.shipped);
        let (true, Some(ours), Some(theirs)) = (is_mostly_code, small[column].shipped, theirs) else {
            continue;
        };
        let mut line = vec![report::label(program)];
        for (form, sample) in samples.iter_mut().enumerate() {
            let ratio = ours[form] as f64 / theirs[form] as f64;
            line.push(table::ratio(Some(ratio)));
            if !program.aside {
                sample.push(ratio);
            }
        }
        lines.push(line);
    }
    let mut means = vec!["**geomean**".into()];
    means.extend(samples.iter().map(|sample| table::ratio(geomean(sample))));
    lines.push(means);
    table::print(&lines);
}

fn print_speeds(rows: &[Row], builds: &[Engine]) {
    let mut heading = vec![format!("Run time at {FOR_SPEED}"), "under".into(), "input, s".into()];
    heading.extend(builds.iter().map(Engine::to_string));
    let mut lines = vec![heading];
    let mut samples = vec![vec![]; builds.len()];
    for Row { program, input_seconds, fast_seconds, .. } in rows {
        let engine = if runs_under_node(program) { "node" } else { "wasmtime" };
        let mut line = vec![report::label(program), engine.into(), format!("{input_seconds:.2}")];
        for (seconds, sample) in fast_seconds.iter().zip(&mut samples) {
            let ratio = seconds / input_seconds;
            line.push(table::ratio(Some(ratio)));
            if !program.aside {
                sample.push(ratio);
            }
        }
        lines.push(line);
    }
    let mut means = vec!["**geomean**".into(), String::new(), String::new()];
    means.extend(samples.iter().map(|sample| table::ratio(geomean(sample))));
    lines.push(means);
    table::print(&lines);
    table::print_notes(&report::legend(&lines));
}
