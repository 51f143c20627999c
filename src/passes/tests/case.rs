//! A test file, and the flags that it asks for.
//!
//! A file may have a line `;; flags: ...`, with `-Oz`, `--command`, `--assume=c-memory` and
//! `--readonly-import NAME`. With `--train`, its module is optimized by the profile from a call of its export `train`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use wast::parser::{self, ParseBuffer};
use wast::{Wast, WastDirective};

use crate::decode;
use crate::ir::{Program, World};
use crate::profile::Guide;
use crate::runtime::imports::START;
use crate::settings::Settings;
use crate::testing::wast::{Threading, train};

#[derive(Clone)]
pub struct Case {
    pub path: PathBuf,
    pub text: String,
    /// Whether the world is closed, with `_start` as its entry.
    pub is_command: bool,
    pub settings: Settings,
}

impl Case {
    fn load(path: &Path) -> Result<Case> {
        let text = fs_err::read_to_string(path)?;
        let (mut is_command, mut trains) = (false, false);
        let mut settings = Settings { verify: true, ..Settings::default() };
        let mut flags = header(&text, "flags").into_iter();
        while let Some(flag) = flags.next() {
            match flag {
                "--command" => is_command = true,
                "--train" => trains = true,
                "--readonly-import" => {
                    let name = flags.next().context("an import's name is missing")?;
                    settings.promises.readonly_imports.push(name.into());
                }
                "-Oz" => (settings.for_size, settings.structured) = (true, true),
                "--assume=c-memory" => settings.promises.c_memory = true,
                _ => bail!("unknown flag {flag}"),
            }
        }
        let mut case = Case { path: path.into(), text, is_command, settings };
        if trains {
            let profile = train(&case.binaries()?[0], &case.settings, Threading::AsNeeded)?;
            case.settings.guide = Some(Guide::Profile(profile.into()));
        }
        Ok(case)
    }

    /// The words of the line `;; key: ...`.
    pub fn header(&self, key: &str) -> Vec<&str> {
        header(&self.text, key)
    }

    pub fn binaries(&self) -> Result<Vec<Vec<u8>>> {
        let mut binaries = vec![];
        for directive in parser::parse::<Wast>(&ParseBuffer::new(&self.text)?)?.directives {
            if let WastDirective::Module(mut module) | WastDirective::ModuleDefinition(mut module) = directive
            {
                binaries.push(module.encode()?);
            }
        }
        Ok(binaries)
    }

    pub fn decode(&self, binary: &[u8]) -> Result<Program> {
        let world = if self.is_command { World::Closed { entries: vec![START.into()] } } else { World::Open };
        decode::program(binary, world, &self.settings)
    }
}

fn header<'a>(text: &'a str, key: &str) -> Vec<&'a str> {
    let prefix = format!(";; {key}:");
    let line = text.lines().find_map(|line| line.strip_prefix(&prefix));
    line.unwrap_or_default().split_whitespace().collect()
}

/// Checks every file that matches `pattern`, and fails with all their errors.
pub fn check_all(pattern: &str, check: impl Fn(Case) -> Result<()>) {
    let paths: Vec<_> = glob::glob(pattern).unwrap().map(Result::unwrap).collect();
    assert!(!paths.is_empty(), "nothing matches {pattern}");
    let mut errors = vec![];
    for path in paths {
        if let Err(error) = Case::load(&path).and_then(&check) {
            errors.push(format!("{}: {error:#}", path.display()));
        }
    }
    assert!(errors.is_empty(), "{}", errors.join("\n"));
}
