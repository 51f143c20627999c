//! Standing in for Binaryen's `wasm-opt`: its name, and the spellings of its flags that clap cannot parse.

use std::ffi::OsString;
use std::path::Path;
use std::str::FromStr;

use anyhow::{Result, bail};
use wasmparser::WasmFeatures;

use crate::driver::rewrite::features;

/// Build tools read the third word as a number. It is that of the release whose flags we follow.
pub const VERSION: &str = concat!("wasm-opt version 121 (wasmelt ", env!("CARGO_PKG_VERSION"), ")");

/// Passes that change a module's imports, its exports or what they do. Other passes are unknown flags.
const INTERFACE_PASSES: &[&str] = &[
    "asyncify",
    "denan",
    "fpcast-emu",
    "generate-dyncalls",
    "generate-i64-dyncalls",
    "i64-to-i32-lowering",
    "instrument-locals",
    "instrument-memory",
    "jspi",
    "legalize-js-interface",
    "log-execution",
    "memory64-lowering",
    "minify-imports",
    "minify-imports-and-exports",
    "minify-imports-and-exports-and-modules",
    "multi-memory-lowering",
    "post-emscripten",
    "remove-imports",
    "remove-memory",
    "safe-heap",
    "spill-pointers",
    "stack-check",
];

fn is_wasm_opt(args: &[OsString]) -> bool {
    args.first().and_then(|program| Path::new(program).file_name()).is_some_and(|name| name == "wasm-opt")
}

pub fn asks_for_version(args: &[OsString]) -> bool {
    is_wasm_opt(args) && args.iter().take_while(|&arg| arg != "--").any(|arg| arg == "--version")
}

/// The process's arguments as clap is to see them.
pub fn respell(mut args: Vec<OsString>) -> Result<Vec<OsString>> {
    if is_wasm_opt(&args) {
        // Binaryen prints nothing when it succeeds, and compilers pass on what it prints.
        args.splice(..1, ["wasmelt", "opt", "--quiet"].map(OsString::from));
    }
    if args.get(1).is_none_or(|command| command != "opt") {
        return Ok(args);
    }
    for arg in args.iter_mut().skip(2).take_while(|arg| *arg != "--") {
        if let Some(flag) = arg.to_str()
            && let Some(respelled) = respell_flag(flag)?
        {
            *arg = respelled.into();
        }
    }
    Ok(args)
}

/// Our spelling of a flag of Binaryen's, if that differs.
fn respell_flag(flag: &str) -> Result<Option<String>> {
    let switch = |sign: char, name: &str| format!("--{}={sign}{name}", FeatureSwitch::FLAG);
    if let Some(name) = flag.strip_prefix("--enable-") {
        return Ok(Some(switch('+', known_feature(name)?)));
    }
    if let Some(name) = flag.strip_prefix("--disable-") {
        return Ok(Some(switch('-', known_feature(name)?)));
    }
    if let Some(long) = flag.strip_prefix("--")
        && let Some(pass) = long.split(['=', '@']).next()
        && INTERFACE_PASSES.contains(&pass)
    {
        bail!("--{pass} changes the module's interface, which wasmelt never does; run it with Binaryen");
    }
    Ok(match flag {
        "-O" => Some("-Os".into()),
        "-all" | "--all-features" => Some(switch('+', "all")),
        "-mvp" | "--mvp-features" => Some(switch('-', "all")),
        _ => None,
    })
}

fn known_feature(name: &str) -> Result<&str> {
    let known: Vec<_> = features::names(features::all()).chain(features::UNSUPPORTED).collect();
    if !known.contains(&name) {
        bail!("there is no feature `{name}`; the features are {}", known.join(", "));
    }
    Ok(name)
}

/// `+NAME` or `-NAME`, where the name may be `all`.
#[derive(Clone)]
pub struct FeatureSwitch {
    enable: bool,
    name: String,
}

impl FeatureSwitch {
    pub const FLAG: &str = "switch-feature";

    /// The features that are off after `switches`, where the last switch that covers a feature decides.
    pub fn disabled(switches: &[FeatureSwitch]) -> Vec<&'static str> {
        let mut disabled = vec![];
        for (name, feature) in features::SUPPORTED {
            let last = switches.iter().rfind(|switch| switch.covers(feature));
            if last.is_some_and(|switch| !switch.enable) {
                disabled.push(name);
            }
        }
        disabled
    }

    /// A switch also sets the features that its own includes.
    fn covers(&self, feature: WasmFeatures) -> bool {
        self.name == "all"
            || features::SUPPORTED.iter().any(|&(name, own)| name == self.name && own.contains(feature))
    }
}

impl FromStr for FeatureSwitch {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.split_at_checked(1) {
            Some((sign @ ("+" | "-"), name)) => Ok(FeatureSwitch { enable: sign == "+", name: name.into() }),
            _ => Err("expected +NAME or -NAME"),
        }
    }
}
