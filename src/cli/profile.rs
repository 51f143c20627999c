//! The flag that names a profile to optimize by.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use clap::Args;

use super::files;
use crate::profile::{self, Guide, Profile};
use crate::settings::Settings;

#[derive(Args)]
pub struct ProfileFlags {
    /// Optimize by this profile, which the runs of a `--profile-generate` build have written
    #[arg(long = "profile-use", value_name = "FILE")]
    path: Option<PathBuf>,
}

impl ProfileFlags {
    /// `settings`, with the profile if one is named.
    pub fn add_to(&self, mut settings: Settings) -> Result<Settings> {
        if let Some(path) = &self.path {
            let profile = read(path).with_context(|| format!("cannot use the profile {}", path.display()))?;
            settings.guide = Some(Guide::Profile(Arc::new(profile)));
        }
        Ok(settings)
    }

    /// Refuses an `output` that would take the place of the profile.
    pub fn protect_from(&self, output: &Path) -> Result<()> {
        let is_profile = self.path.as_ref().is_some_and(|path| files::is_same_file(path, output));
        ensure!(!is_profile, "{} is the profile: name another output with `-o`", output.display());
        Ok(())
    }
}

fn read(path: &Path) -> Result<Profile> {
    let mut bytes = vec![];
    File::open(path)?.take(profile::MAX_LEN + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= profile::MAX_LEN, "it is over the limit of {} GiB", profile::MAX_LEN >> 30);
    Ok(Profile::read(&bytes)?)
}
