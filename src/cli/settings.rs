//! The flags that every command which compiles has in common.

use clap::{Args, ValueEnum};

use crate::ir::Promises;
use crate::settings::{OptLevel, Settings};

#[derive(Args)]
pub struct SettingsFlags {
    /// How hard to optimize: 0, 1 or 2
    #[arg(short = 'O', value_name = "LEVEL", default_value_t = Settings::default().level, value_parser = level)]
    level: OptLevel,

    #[command(flatten)]
    passes: PassFlags,
}

/// All of them but the level.
#[derive(Args)]
pub struct PassFlags {
    /// Promise that this imported function changes no state of the module
    #[arg(long = "readonly-import", value_name = "MODULE.NAME")]
    readonly_imports: Vec<String>,

    /// Promise more than WebAssembly does; if it is not true, the program may misbehave
    #[arg(long = "assume", value_name = "PROMISE")]
    assumptions: Vec<Assumption>,

    /// Log the time of each stage and the size of the program after it
    #[arg(short, long)]
    verbose: bool,

    /// Verify the IR after each pass, and check each register allocation
    #[arg(long, hide = true, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    verify: Option<bool>,

    /// Leave out the pass with this name
    #[arg(long = "skip-pass", value_name = "NAME")]
    skipped_passes: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Assumption {
    /// The module came from well-defined C, C++, Rust or Zig, so its pointers stay within their objects
    CMemory,
}

impl From<SettingsFlags> for Settings {
    fn from(flags: SettingsFlags) -> Settings {
        flags.passes.settings(flags.level)
    }
}

impl PassFlags {
    pub fn settings(self, level: OptLevel) -> Settings {
        let PassFlags { readonly_imports, assumptions, verbose, verify, skipped_passes } = self;
        let default = Settings::default();
        Settings {
            level,
            promises: Promises { readonly_imports, c_memory: assumptions.contains(&Assumption::CMemory) },
            verbose,
            verify: verify.unwrap_or(default.verify),
            skipped_passes,
            ..default
        }
    }
}

fn level(text: &str) -> Result<OptLevel, &'static str> {
    OptLevel::ALL.into_iter().find(|level| level.to_string() == text).ok_or("the levels are 0, 1 and 2")
}
