//! Standing in for Binaryen's `wasm-opt`: its name, and the spellings of its flags that clap cannot parse.

mod flags;

use std::env;
use std::ffi::OsString;
use std::path::Path;
use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};
use wasmparser::WasmFeatures;

use self::flags::Treatment;
use crate::driver::rewrite::features;

/// Build tools read the third word as a number. It is that of the release whose flags we follow.
pub const VERSION: &str = concat!("wasm-opt version 132 (wasmelt ", env!("CARGO_PKG_VERSION"), ")");

/// Holds flags that come before those of the command line.
const DEFAULT_FLAGS: &str = "WASMELT_OPT_FLAGS";

fn is_wasm_opt(args: &[OsString]) -> bool {
    args.first().and_then(|program| Path::new(program).file_stem()).is_some_and(|name| name == "wasm-opt")
}

pub fn asks_for_version(args: &[OsString]) -> bool {
    is_wasm_opt(args) && args.iter().take_while(|&arg| arg != "--").any(|arg| arg == "--version")
}

/// The process's arguments as clap is to see them.
pub fn respell(mut args: Vec<OsString>) -> Result<Vec<OsString>> {
    if is_wasm_opt(&args) {
        args.splice(..1, ["wasmelt", "opt", "--as-wasm-opt"].map(OsString::from));
    }
    if args.get(1).is_none_or(|command| command != "opt") {
        return Ok(args);
    }
    let given = args.split_off(2);
    let defaults = default_flags(&given)?;
    for flags in [defaults, given] {
        let mut rest = flags.into_iter();
        while let Some(arg) = rest.next() {
            match arg.to_str() {
                Some("--") => args.extend([arg].into_iter().chain(&mut rest)),
                Some(flag) => args.extend(respell_flag(flag, &mut rest)?.map(OsString::from)),
                None => args.push(arg),
            }
        }
    }
    Ok(args)
}

/// Later flags override earlier ones, but stripping would win over `-g` in either order.
fn default_flags(given: &[OsString]) -> Result<Vec<OsString>> {
    let text = match env::var(DEFAULT_FLAGS) {
        Err(env::VarError::NotPresent) => return Ok(vec![]),
        text => text.context(DEFAULT_FLAGS)?,
    };
    let keeps_debug = given.iter().any(|arg| arg == "-g" || arg == "--debuginfo");
    let is_overridden =
        |flag: &&str| keeps_debug && ["--strip", "--strip-debug", "--strip-dwarf"].contains(flag);
    Ok(text.split_whitespace().filter(|flag| !is_overridden(flag)).map(OsString::from).collect())
}

/// Our spelling of an argument, unless it is to be left out. Its value may be taken from the `rest`.
fn respell_flag(flag: &str, rest: &mut impl Iterator<Item = OsString>) -> Result<Option<String>> {
    for (prefix, sign) in [("--enable-", '+'), ("--disable-", '-')] {
        if let Some(name) = flag.strip_prefix(prefix) {
            return Ok(Some(format!("--{}={sign}{}", FeatureSwitch::FLAG, known_feature(name)?)));
        }
    }
    let (name, value) = flag.split_at(flag.find(['=', '@']).unwrap_or(flag.len()));
    Ok(match flags::treatment(name) {
        None => Some(flag.into()),
        Some(Treatment::Ignored) => None,
        Some(Treatment::IgnoredWithValue) => {
            ensure!(!value.is_empty() || rest.next().is_some(), "{name} needs a value");
            None
        }
        Some(Treatment::Optimizes) => Some("--run-passes".into()),
        Some(Treatment::Becomes(ours)) => Some(format!("{ours}{value}")),
        Some(Treatment::Refused(reason)) => bail!("{name} {reason}; run it with Binaryen"),
    })
}

/// What `--skip-pass` is to be given for a pass of ours or of Binaryen's. One that we lack needs no skipping.
pub fn pass_to_skip(name: &str) -> Option<&str> {
    match name {
        "inlining" | "inlining-optimizing" => Some("inline"),
        "duplicate-function-elimination" => Some("merge"),
        "merge-similar-functions" => Some("merge-similar"),
        "memory-packing" => Some("pack-data"),
        "directize" => Some("devirtualize"),
        _ if flags::treatment(&format!("--{name}")) == Some(Treatment::Optimizes) => None,
        _ => Some(name),
    }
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

    pub fn off(name: &str) -> FeatureSwitch {
        FeatureSwitch { enable: false, name: name.into() }
    }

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
