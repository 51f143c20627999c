//! The commands that make or run machine code, on a host where they cannot.

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::Args;

/// Needs x86-64 Linux
#[derive(Args)]
pub struct Unavailable {
    #[arg(hide = true, trailing_var_arg = true, allow_hyphen_values = true)]
    _arguments: Vec<OsString>,
}

impl Unavailable {
    pub fn run(self) -> Result<ExitCode> {
        bail!("this command needs x86-64 Linux; on this host, `opt` and `explain` work")
    }
}
