//! The flags that every command which compiles has in common.

use clap::{Args, ValueEnum};

use crate::ir::Promises;
use crate::profile::Guide;
use crate::settings::{OptLevel, Settings};

#[derive(Args, Clone)]
pub struct SettingsFlags {
    /// 0 does not optimize, 1 optimizes each function by itself, and 2 to 4 the whole program; s and z aim at
    /// size, and a bare -O is -Os
    #[arg(short = 'O', value_name = "LEVEL", default_value = "2", overrides_with = "level")]
    level: Level,

    /// Promise that this imported function changes no state of the module
    #[arg(long = "readonly-import", value_name = "MODULE.NAME")]
    readonly_imports: Vec<String>,

    /// Promise more than WebAssembly does; if it is not true, the program may misbehave
    #[arg(long = "assume", value_name = "PROMISE")]
    assumptions: Vec<Assumption>,

    /// Log the time of each stage and the size of the program after it
    #[arg(short, long)]
    pub verbose: bool,

    /// Verify the IR after each pass, and check each register allocation
    #[arg(long, hide = true, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    verify: Option<bool>,

    /// Test the garbage collector: collect very often, and poison what is freed
    #[arg(long, hide = true)]
    gc_stress: bool,

    /// Test the use of profiles: optimize by counts that are made up from this seed
    #[arg(long, hide = true, value_name = "SEED")]
    random_profile: Option<u64>,

    /// Leave out the pass with this name, or only one of its runs, as in prune.2
    #[arg(long = "skip-pass", value_name = "NAME")]
    skipped_passes: Vec<String>,

    /// Print the IR to standard error after this pass, one of its runs, or `decode`
    #[arg(long, value_name = "PASS")]
    dump_after: Vec<String>,
}

/// The levels that compilers and Binaryen take, so that a build's flags can be passed on as they are.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Level {
    #[value(name = "0")]
    O0,
    #[value(name = "1")]
    O1,
    #[value(name = "2")]
    O2,
    #[value(name = "3")]
    O3,
    #[value(name = "4")]
    O4,
    S,
    Z,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Assumption {
    /// The module came from well-defined C, C++, Rust or Zig, so its pointers stay within their objects
    CMemory,
}

impl From<SettingsFlags> for Settings {
    fn from(flags: SettingsFlags) -> Settings {
        let mut skipped_passes = flags.skipped_passes;
        if flags.level == Level::S {
            // It turns constants into variables, which costs speed.
            skipped_passes.push("merge-similar".into());
        }
        let default = Settings::default();
        Settings {
            level: match flags.level {
                Level::O0 => OptLevel::O0,
                Level::O1 => OptLevel::O1,
                Level::O2 | Level::O3 | Level::O4 | Level::S | Level::Z => OptLevel::O2,
            },
            for_size: matches!(flags.level, Level::S | Level::Z),
            spares_speed: flags.level == Level::S,
            promises: Promises {
                readonly_imports: flags.readonly_imports,
                c_memory: flags.assumptions.contains(&Assumption::CMemory),
                ..Promises::default()
            },
            verbose: flags.verbose,
            verify: flags.verify.unwrap_or(default.verify),
            gc_stress: flags.gc_stress,
            guide: flags.random_profile.map(Guide::Random),
            skipped_passes,
            dump_after: flags.dump_after,
            ..default
        }
    }
}
