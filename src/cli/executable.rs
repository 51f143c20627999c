//! The flags that `compile` and `run` have in common: what the program may use, and where it starts.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use clap::builder::{OsStringValueParser, TypedValueParser};
use clap::{Args, ValueEnum};

use crate::api::Compiler;
use crate::driver::native::{self, Directory, Embed, Grants, Options};
use crate::runtime::manifest::split_directory;
use crate::settings::Settings;

#[derive(Args)]
pub struct GrantFlags {
    /// Grant the directory that is at HOST when the program starts, under the name GUEST
    #[arg(long = "dir", value_name = "HOST[::GUEST]")]
    #[arg(value_parser = OsStringValueParser::new().try_map(|text| directory(text.as_bytes())))]
    directories: Vec<Directory>,

    /// Set an environment variable, or without a value, pass on the one that the program starts with
    #[arg(long = "env", value_name = "NAME[=VALUE]")]
    #[arg(value_parser = OsStringValueParser::new().try_map(variable))]
    variables: Vec<OsString>,
}

/// The grants are sealed.
impl From<GrantFlags> for Grants {
    fn from(GrantFlags { directories, variables }: GrantFlags) -> Grants {
        Grants { directories, variables, sealed: true, ..Grants::default() }
    }
}

#[derive(Args)]
pub struct ExecutableFlags {
    #[command(flatten)]
    grants: GrantFlags,

    /// Grant a directory as --dir does, on TERMS, with commas between them: `ro` (read-only), `optional` (left
    /// out if it is absent) and `exe` (HOST is relative to the executable's folder)
    #[arg(long = "grant", value_name = "TERMS:HOST[::GUEST]")]
    #[arg(value_parser = OsStringValueParser::new().try_map(directory_on_terms))]
    directories_on_terms: Vec<Directory>,

    /// Let a component use the network: TCP, UDP and the lookup of names
    #[arg(long)]
    net: bool,

    /// Let the program see every file and variable, and use the network, as a native one does
    #[arg(long)]
    no_sandbox: bool,

    /// Pack the file or folder HOST into the executable, where the program can read it as GUEST
    #[arg(long = "embed", value_name = "HOST[::GUEST]")]
    #[arg(value_parser = OsStringValueParser::new().try_map(embed))]
    embeds: Vec<Embed>,

    /// What to do about an imported function that WASI lacks
    #[arg(long, value_name = "ACTION", default_value = "error")]
    unknown_imports: UnknownImports,

    /// Let nobody grant more through WASMELT_DIRS and WASMELT_ENV when the program starts
    #[arg(long)]
    sealed: bool,

    /// Call this export in place of `_start`, with the program's arguments, and print its results
    #[arg(long, value_name = "NAME")]
    invoke: Option<String>,

    /// Let linear memory, and the garbage-collected heap, each grow to no more than this, such as 512M
    #[arg(long, value_name = "SIZE", value_parser = size)]
    max_memory: Option<u64>,

    /// The room for nested calls, from 128K to 4G [default: 8M]
    #[arg(long, value_name = "SIZE", value_parser = stack_size)]
    stack_size: Option<u64>,

    /// Leave out the module's source lines, so that backtraces give offsets and the executable is smaller
    #[arg(long)]
    strip_debug: bool,

    /// Make a training program, which counts what it does and adds that to this profile whenever it ends
    #[arg(long, value_name = "FILE")]
    profile_generate: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum UnknownImports {
    /// Refuse the module
    Error,
    /// Trap if it is called
    Trap,
}

impl ExecutableFlags {
    pub fn compiler(self, settings: Settings) -> Compiler {
        let mut grants = Grants {
            sealed: self.sealed,
            unconfined: self.no_sandbox,
            network: self.net,
            ..self.grants.into()
        };
        grants.directories.extend(self.directories_on_terms);
        let default = Options::default();
        let options = Options {
            grants,
            invoke: self.invoke,
            max_memory: self.max_memory,
            stack_size: self.stack_size.unwrap_or(default.stack_size),
            embeds: self.embeds,
            trap_unknown_imports: self.unknown_imports == UnknownImports::Trap,
            strip_debug: self.strip_debug,
            profile_output: self.profile_generate,
            ..default
        };
        Compiler { options, settings }
    }
}

fn directory(text: &[u8]) -> Result<Directory> {
    let (host, guest) = split_directory(text);
    ensure!(!host.is_empty(), "the path is empty");
    let guest = str::from_utf8(guest).context("the program's name for it must be UTF-8: add `::GUEST`")?;
    Ok(Directory { host: OsStr::from_bytes(host).into(), guest: guest.into(), ..Directory::default() })
}

fn directory_on_terms(text: OsString) -> Result<Directory> {
    const EXPECTED: &str =
        "expected `ro`, `optional` or `exe` and then a colon, as in `ro,optional:data::/data`";
    let text = text.as_bytes();
    let colon = text.iter().position(|&byte| byte == b':').context(EXPECTED)?;
    let mut directory = directory(&text[colon + 1..])?;
    for term in text[..colon].split(|&byte| byte == b',') {
        match term {
            b"ro" => directory.read_only = true,
            b"optional" => directory.optional = true,
            b"exe" => directory.beside_executable = true,
            _ => bail!(EXPECTED),
        }
    }
    native::check_directory(&directory)?;
    Ok(directory)
}

fn embed(text: OsString) -> Result<Embed> {
    let (host, guest) = split_directory(text.as_bytes());
    ensure!(!host.is_empty(), "the path is empty");
    Ok(Embed { host: OsStr::from_bytes(host).into(), guest: OsStr::from_bytes(guest).into() })
}

fn variable(text: OsString) -> Result<OsString> {
    native::check_variable(&text)?;
    Ok(text)
}

fn size(text: &str) -> Result<u64, &'static str> {
    let units = parse_size::Config::new().with_binary();
    units.parse_size(text).map_err(|_| "expected a number of bytes, which may end in K, M or G")
}

fn stack_size(text: &str) -> Result<u64> {
    let size = size(text).map_err(anyhow::Error::msg)?;
    native::check_stack_size(size)?;
    Ok(size)
}
