//! Downloads a pinned package with its registry's own client, and unpacks it.

use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Error, Result, bail};
use fs_err as fs;
use serde::Deserialize;

use crate::{cache, process};

/// Written `REGISTRY:NAME@VERSION`.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Package {
    registry: Registry,
    name: String,
    version: String,
}

#[derive(Clone, Copy, Debug)]
enum Registry {
    Conda,
    Crates,
    Npm,
    PyPi,
}

impl Registry {
    const ALL: [Registry; 4] = [Registry::Conda, Registry::Crates, Registry::Npm, Registry::PyPi];

    fn name(self) -> &'static str {
        match self {
            Registry::Conda => "conda",
            Registry::Crates => "crates",
            Registry::Npm => "npm",
            Registry::PyPi => "pypi",
        }
    }
}

impl TryFrom<String> for Package {
    type Error = Error;

    fn try_from(text: String) -> Result<Package> {
        let (registry, pinned) = text.split_once(':').context("a package starts with `REGISTRY:`")?;
        let (name, version) = pinned.rsplit_once('@').context("a package ends with `@VERSION`")?;
        let Some(registry) = Registry::ALL.into_iter().find(|known| known.name() == registry) else {
            bail!("the registries are {}", Registry::ALL.map(Registry::name).join(", "));
        };
        Ok(Package { registry, name: name.into(), version: version.into() })
    }
}

impl fmt::Display for Package {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}@{}", self.registry.name(), self.name, self.version)
    }
}

impl Package {
    /// Returns the folder of the package's files. It gets its name only once it is complete.
    pub fn fetch(&self) -> Result<PathBuf> {
        let home = cache::packages().join(self.to_string().replace(':', "-").replace('/', "_"));
        let (files, scratch) = (home.join("files"), home.join("scratch"));
        if files.exists() {
            return Ok(files);
        }
        if scratch.exists() {
            fs::remove_dir_all(&scratch)?;
        }
        fs::create_dir_all(&scratch)?;
        let unpacked = match self.registry {
            Registry::Conda => self.download_environment(&scratch),
            Registry::Crates => self.download_crate(&scratch),
            Registry::Npm => self.download_tarball(&scratch),
            Registry::PyPi => self.download_wheel(&scratch),
        };
        fs::rename(unpacked.with_context(|| format!("cannot download {self}"))?, &files)?;
        fs::remove_dir_all(&scratch)?;
        Ok(files)
    }

    /// The package is from conda-forge, and comes with all that it depends on.
    fn download_environment(&self, scratch: &Path) -> Result<PathBuf> {
        let (pinned, prefix) = (format!("{}={}", self.name, self.version), scratch.join("prefix"));
        let create = ["create", "--quiet", "--yes", "--channel=conda-forge", &pinned, "--prefix"];
        process::run(Command::new("micromamba").args(create).arg(&prefix))?;
        Ok(prefix)
    }

    /// Cargo downloads only dependencies, so this vendors a package that has just the one.
    fn download_crate(&self, scratch: &Path) -> Result<PathBuf> {
        let Package { name, version, .. } = self;
        let manifest = format!(
            r#"
            package = {{ name = "pin", edition = "2024" }}
            lib.path = "unused.rs"
            dependencies.{name} = {{ version = "={version}", default-features = false }}
            workspace = {{}}
            "#
        );
        fs::write(scratch.join("Cargo.toml"), manifest)?;
        let vendor = ["vendor", "--quiet", "--respect-source-config"];
        process::run(Command::new(env!("CARGO")).args(vendor).current_dir(scratch))?;
        Ok(scratch.join("vendor").join(name))
    }

    fn download_tarball(&self, scratch: &Path) -> Result<PathBuf> {
        let pinned = format!("{}@{}", self.name, self.version);
        process::run(Command::new("npm").args(["pack", &pinned]).current_dir(scratch))?;
        let (tarball, unpacked) = (only_file(scratch)?, scratch.join("unpacked"));
        fs::create_dir(&unpacked)?;
        process::run(Command::new("tar").arg("-xf").arg(tarball).current_dir(&unpacked))?;
        Ok(unpacked)
    }

    fn download_wheel(&self, scratch: &Path) -> Result<PathBuf> {
        let pinned = format!("{}=={}", self.name, self.version);
        let download = ["-m", "pip", "download", "--no-deps", "--only-binary=:all:", &pinned];
        process::run(Command::new("python3").args(download).current_dir(scratch))?;
        let (wheel, unpacked) = (only_file(scratch)?, scratch.join("unpacked"));
        process::run(Command::new("python3").args(["-m", "zipfile", "-e"]).args([&wheel, &unpacked]))?;
        Ok(unpacked)
    }
}

fn only_file(folder: &Path) -> Result<PathBuf> {
    Ok(fs::read_dir(folder)?.next().context("the client left no file")??.path())
}
