//! The directives that do not pass, by their lines and reasons, as `pins.txt` lists them.
//!
//! Each line of the file is `SCRIPT SCOPE REASON LINE...`, where `7-9` stands for `7 8 9`.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use anyhow::{Context, Result, bail};

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/spec-tests/pins.txt");
const HEADER: &str =
    "# The directives that do not pass. `BLESS=1 cargo test --test spec` rewrites this file.\n";
const MAX_COLUMNS: usize = 110;

/// The only reasons for which a directive may not pass: a name, and how `wasmelt wast` words it.
const REASONS: [(&str, &str); 5] = [
    // The script is older than multiple memories or tables, and expects a module to be refused.
    ("outdated", ", but the module was accepted"),
    ("linking", "skipped: cannot be replayed: it depends on linking"),
    ("shared-state", "skipped: cannot be replayed: it depends on state that another module"),
    ("externref", "skipped: cannot be replayed: it depends on an externref"),
    ("after-trap", "skipped: cannot be replayed: it depends on what a call may have written"),
];

/// The lines of one script that do not pass, for each reason.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Exceptions(pub BTreeMap<&'static str, BTreeSet<usize>>);

impl Exceptions {
    /// Reads what `wasmelt wast` printed about the script at `path`. Fails if a reason is not a known one.
    pub fn reported(report: &str, path: &str) -> Result<Exceptions> {
        let mut exceptions = Exceptions::default();
        for setback in report.lines().filter_map(|line| line.strip_prefix(path)) {
            let Some((reason, _)) = REASONS.iter().find(|(_, wording)| setback.contains(wording)) else {
                bail!("{path}{setback}");
            };
            let line = setback.split(':').nth(1).context("a setback has no line")?;
            exceptions.0.entry(reason).or_default().insert(line.parse()?);
        }
        Ok(exceptions)
    }

    /// Whether all that did not pass could not be replayed.
    pub fn are_of_replay_only(&self) -> bool {
        !self.0.contains_key("outdated")
    }
}

/// The exceptions for each script and scope, which is `instances` or `replay`.
#[derive(Clone, Default)]
pub struct Pins(BTreeMap<(String, String), Exceptions>);

impl Pins {
    pub fn load() -> Result<Pins> {
        let mut pins = Pins::default();
        for line in fs_err::read_to_string(PATH)?.lines().filter(|line| !line.starts_with('#')) {
            let words: Vec<_> = line.split(' ').collect();
            let [script, scope, reason, ranges @ ..] = &words[..] else {
                bail!("a pin is cut short: {line}")
            };
            let (reason, _) = REASONS.iter().find(|(name, _)| name == reason).context("an unknown reason")?;
            let exceptions = pins.0.entry((script.to_string(), scope.to_string())).or_default();
            for range in ranges {
                let (first, last) = range.split_once('-').unwrap_or((range, range));
                exceptions.0.entry(reason).or_default().extend(first.parse::<usize>()?..=last.parse()?);
            }
        }
        Ok(pins)
    }

    pub fn get(&self, script: &str, scope: &str) -> Exceptions {
        self.0.get(&(script.into(), scope.into())).cloned().unwrap_or_default()
    }

    pub fn set(&mut self, script: &str, scope: &str, exceptions: Exceptions) {
        self.0.insert((script.into(), scope.into()), exceptions);
    }

    pub fn save(&self) -> Result<()> {
        let mut text = String::from(HEADER);
        for ((script, scope), exceptions) in &self.0 {
            for (reason, lines) in &exceptions.0 {
                let heading = format!("{script} {scope} {reason}");
                let mut row = heading.clone();
                for range in ranges(lines) {
                    if row.len() + 1 + range.len() > MAX_COLUMNS {
                        writeln!(text, "{row}")?;
                        row = heading.clone();
                    }
                    write!(row, " {range}")?;
                }
                writeln!(text, "{row}")?;
            }
        }
        Ok(fs_err::write(PATH, text)?)
    }
}

fn ranges(lines: &BTreeSet<usize>) -> Vec<String> {
    let lines: Vec<usize> = lines.iter().copied().collect();
    let spell = |run: &[usize]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    lines.chunk_by(|&line, &next| next == line + 1).map(spell).collect()
}
