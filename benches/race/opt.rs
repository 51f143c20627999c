//! `--opt`: the figures for `wasmelt opt`.
//!
//! Each module is rewritten for speed and for size, and both outputs must pass its workload: a command
//! under wasmtime, a library under node. The size is compared with that of Binaryen's `wasm-opt`, and the
//! speed with that of the input.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use fs_err as fs;
use wasmparser::Parser;

use crate::engine::{self, Engine, THIS_BUILD};
use crate::manifest::Program;
use crate::process::Usage;
use crate::report::{geomean, number, print_table};
use crate::{cache, compile, workload};

const CODE_SECTION: u8 = wasm_encoder::SectionId::Code as u8;
const INSTALL_BINARYEN: &str = "conda install -c conda-forge binaryen";

/// The most code that wasm-opt gets. It takes minutes for more.
const BINARYEN_CODE_BYTES: u64 = 2_000_000;

/// wasm-opt refuses a feature that neither the module nor its command line names.
const BINARYEN_FLAGS: &[&str] =
    &["-Oz", "--enable-bulk-memory", "--enable-nontrapping-float-to-int", "--enable-simd"];

pub struct Trial {
    /// None if the outputs are only to be verified.
    pub rounds: Option<NonZeroU32>,
    pub reuse: bool,
}

struct Row<'a> {
    program: &'a Program,
    input_code: u64,
    small: Rewritten,
    rival: Option<Rewritten>,
    /// The seconds of the input, and of the output for speed.
    seconds: [Option<f64>; 2],
}

struct Rewritten {
    code: u64,
    usage: Usage,
}

impl Trial {
    /// Returns whether every output gave what was expected.
    pub fn run(&self, programs: &[Program]) -> Result<bool> {
        let wasmtime: Engine = "wasmtime".parse()?;
        let binaryen = self.rounds.map(|_| engine::find_peer("wasm-opt", INSTALL_BINARYEN)).transpose()?;
        let (mut rows, mut passed) = (vec![], true);
        for program in programs {
            match self.measure(program, &wasmtime, binaryen.as_deref()) {
                Ok(row) => {
                    println!("{} ... ok", program.name);
                    rows.push(row);
                }
                Err(error) => {
                    println!("{} ... FAILED: {error:#}", program.name);
                    passed = false;
                }
            }
        }
        if let Some((rounds, binaryen)) = self.rounds.zip(binaryen) {
            print_sizes(&rows);
            print_speeds(&rows);
            println!(
                "\nRounds: {rounds}\nPeer: {binaryen}\nPeer: {}",
                wasmtime.peer_version().unwrap_or_default()
            );
            if cfg!(debug_assertions) {
                println!("Warning: wasmelt is a debug build, which overstates what optimizing costs");
            }
        }
        Ok(passed)
    }

    fn measure<'a>(
        &self,
        program: &'a Program,
        wasmtime: &Engine,
        binaryen: Option<&str>,
    ) -> Result<Row<'a>> {
        let ((fast, _), (small, usage)) = (rewrite(program, "-O3")?, rewrite(program, "-Oz")?);
        let run = |module: &Path| workload::run_command(runner(program, module), program);
        run(&runnable(program, &small)?)?;
        let fast = runnable(program, &fast)?;

        let mut seconds = [vec![], vec![]];
        match self.rounds {
            None => _ = run(&fast)?,
            Some(rounds) => {
                let mut input = program.wasm();
                if !program.is_library {
                    compile::run(wasmtime, program, self.reuse)?;
                    input = wasmtime.artifact(program);
                }
                for _ in 0..rounds.get() {
                    seconds[0].push(run(&input)?);
                    seconds[1].push(run(&fast)?);
                }
            }
        }

        let input_code = code_bytes(&program.wasm())?;
        let enters = !program.is_library && !program.aside && input_code < BINARYEN_CODE_BYTES;
        let rival = binaryen.filter(|_| enters).map(|version| self.rival(program, version)).transpose()?;
        let small = Rewritten { code: code_bytes(&small)?, usage };
        Ok(Row { program, input_code, small, rival, seconds: seconds.map(|seconds| geomean(&seconds)) })
    }

    fn rival(&self, program: &Program, version: &str) -> Result<Rewritten> {
        let output = cache::compiled().join("wasm-opt").join(&program.name).with_extension("wasm");
        let mut command = Command::new("wasm-opt");
        command.args(BINARYEN_FLAGS).arg(program.wasm()).arg("-o").arg(&output);
        let cost = compile::reuse_or_make(version, program, &output, &mut command, self.reuse)?;
        Ok(Rewritten { code: code_bytes(&output)?, usage: cost.usage })
    }
}

fn rewrite(program: &Program, level: &str) -> Result<(PathBuf, Usage)> {
    let output =
        Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("race/opt/{}{level}.wasm", program.name));
    let mut command = Command::new(THIS_BUILD);
    command.args(["opt", "-q", level]).arg(program.wasm()).arg("-o").arg(&output);
    let usage = compile::measure(&output, &mut command)?;
    Ok((output, usage))
}

/// What to hand to the engine: for a command, the module as wasmtime compiles it.
fn runnable(program: &Program, module: &Path) -> Result<PathBuf> {
    if program.is_library {
        return Ok(module.into());
    }
    let compiled = module.with_extension("cwasm");
    let mut command = Command::new("wasmtime");
    command.arg("compile").arg(module).arg("-o").arg(&compiled);
    compile::measure(&compiled, &mut command)?;
    Ok(compiled)
}

fn runner(program: &Program, module: &Path) -> Command {
    let mut command;
    if program.is_library {
        command = Command::new("node");
        command.args(&program.args).arg(module);
    } else {
        command = engine::wasmtime_runner(program, module);
        command.args(&program.args);
    }
    command.current_dir(program.home());
    command
}

fn code_bytes(module: &Path) -> Result<u64> {
    let bytes = fs::read(module)?;
    for payload in Parser::new(0).parse_all(&bytes) {
        if let Some((CODE_SECTION, range)) = payload?.as_section() {
            return Ok(range.end - range.start);
        }
    }
    Ok(0)
}

fn print_sizes(rows: &[Row]) {
    let columns = ["Code at -Oz", "input, KB", "to input", "to wasm-opt", "CPU, s", "to wasm-opt"];
    let mut table = vec![columns.map(String::from).to_vec()];
    let (mut sizes, mut times) = (vec![], vec![]);
    for Row { program, input_code, small, rival, .. } in rows {
        let size = rival.as_ref().map(|rival| small.code as f64 / rival.code as f64);
        let time = rival.as_ref().map(|rival| small.usage.cpu_seconds / rival.usage.cpu_seconds);
        table.push(vec![
            program.name.clone(),
            (input_code / 1000).to_string(),
            precise(Some(small.code as f64 / *input_code as f64)),
            precise(size),
            number(Some(small.usage.cpu_seconds)),
            number(time),
        ]);
        sizes.extend(size);
        times.extend(time);
    }
    let blank = String::new;
    table.push(vec![
        "geomean".into(),
        blank(),
        blank(),
        precise(geomean(&sizes)),
        blank(),
        number(geomean(&times)),
    ]);
    print_table(&table);
}

fn print_speeds(rows: &[Row]) {
    let mut table = vec![["Run time at -O3", "engine", "input, s", "to input"].map(String::from).to_vec()];
    let mut ratios = vec![];
    for &Row { program, seconds: [input, output], .. } in rows {
        let ratio = output.zip(input).map(|(output, input)| output / input);
        let engine = if program.is_library { "node" } else { "wasmtime" };
        table.push(vec![program.name.clone(), engine.into(), number(input), number(ratio)]);
        ratios.extend(ratio.filter(|_| !program.aside));
    }
    table.push(vec!["geomean".into(), String::new(), String::new(), number(geomean(&ratios))]);
    print_table(&table);
}

fn precise(ratio: Option<f64>) -> String {
    ratio.map_or("-".into(), |ratio| format!("{ratio:.3}"))
}
