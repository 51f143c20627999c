//! The flags that `compile` and `run` have in common: what the program may use, and where it starts.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use clap::Args;
use clap::builder::{OsStringValueParser, TypedValueParser};

use crate::api::Compiler;
use crate::driver::native::{self, Directory, Grants, Options};
use crate::runtime::manifest::split_directory;
use crate::settings::Settings;

#[derive(Args)]
pub struct GrantFlags {
    /// Grant the directory that is at HOST when the program starts, under the name GUEST
    #[arg(long = "dir", value_name = "HOST[::GUEST]")]
    #[arg(value_parser = OsStringValueParser::new().try_map(directory))]
    directories: Vec<Directory>,

    /// Set an environment variable, or without a value, pass on the one that the program starts with
    #[arg(long = "env", value_name = "NAME[=VALUE]")]
    #[arg(value_parser = OsStringValueParser::new().try_map(variable))]
    variables: Vec<OsString>,
}

/// The grants are sealed.
impl From<GrantFlags> for Grants {
    fn from(GrantFlags { directories, variables }: GrantFlags) -> Grants {
        Grants { directories, variables, sealed: true }
    }
}

#[derive(Args)]
pub struct ExecutableFlags {
    #[command(flatten)]
    grants: GrantFlags,

    /// Let nobody grant more through WASMELT_DIRS and WASMELT_ENV when the program starts
    #[arg(long)]
    sealed: bool,

    /// Call this export in place of `_start`, with the program's arguments, and print its results
    #[arg(long, value_name = "NAME")]
    invoke: Option<String>,

    /// Let linear memory grow to no more than this, such as 512M
    #[arg(long, value_name = "SIZE", value_parser = size)]
    max_memory: Option<u64>,

    /// The room for nested calls, from 128K to 4G [default: 8M]
    #[arg(long, value_name = "SIZE", value_parser = stack_size)]
    stack_size: Option<u64>,
}

impl ExecutableFlags {
    pub fn compiler(self, settings: Settings) -> Compiler {
        let ExecutableFlags { grants, sealed, invoke, max_memory, stack_size } = self;
        let stack_size = stack_size.unwrap_or(Options::default().stack_size);
        let options = Options { grants: Grants { sealed, ..grants.into() }, invoke, max_memory, stack_size };
        Compiler { options, settings }
    }
}

fn directory(text: OsString) -> Result<Directory, &'static str> {
    let (host, guest) = split_directory(text.as_bytes());
    if host.is_empty() {
        return Err("the path is empty");
    }
    let guest =
        str::from_utf8(guest).map_err(|_| "the program's name for it must be UTF-8: add `::GUEST`")?;
    Ok(Directory { host: OsStr::from_bytes(host).into(), guest: guest.into() })
}

fn variable(text: OsString) -> anyhow::Result<OsString> {
    native::check_variable(&text)?;
    Ok(text)
}

fn size(text: &str) -> Result<u64, &'static str> {
    let units = parse_size::Config::new().with_binary();
    units.parse_size(text).map_err(|_| "expected a number of bytes, which may end in K, M or G")
}

fn stack_size(text: &str) -> anyhow::Result<u64> {
    let size = size(text).map_err(anyhow::Error::msg)?;
    native::check_stack_size(size)?;
    Ok(size)
}
