//! What a race measures, and how the engines compare in it with the first of them, the baseline.

use crate::race::{Entry, Results, Row};
use crate::report::geomean;

#[derive(Clone, Copy)]
pub enum Figure {
    RunTime,
    RunMemory,
    CompileTime,
    CompileMemory,
    CompileWallTime,
    CodeSize,
    Spills,
}

impl Figure {
    pub const ALL: [Figure; 7] = [
        Figure::RunTime,
        Figure::RunMemory,
        Figure::CompileTime,
        Figure::CompileMemory,
        Figure::CompileWallTime,
        Figure::CodeSize,
        Figure::Spills,
    ];

    /// The title, the unit, and the decimal places that a value in that unit gets.
    pub fn style(self) -> (&'static str, &'static str, usize) {
        match self {
            Figure::RunTime => ("Run time", "s", 2),
            Figure::RunMemory => ("Peak run memory", "MB", 0),
            Figure::CompileTime => ("Compile CPU time", "s", 2),
            Figure::CompileMemory => ("Peak compile memory", "MB", 0),
            Figure::CompileWallTime => ("Compile wall time", "s", 2),
            Figure::CodeSize => ("Code size", "KB", 0),
            Figure::Spills => ("Spills", "count", 0),
        }
    }

    /// Whether it only compares builds of wasmelt. The peers do not log their code, and their wall time
    /// depends on how busy the machine was when their artifacts were cached.
    fn is_internal(self) -> bool {
        matches!(self, Figure::CompileWallTime | Figure::CodeSize | Figure::Spills)
    }

    pub fn of(self, entry: &Entry) -> Option<f64> {
        let Entry::Timed { compile, runs } = entry else { return None };
        Some(match self {
            Figure::RunTime => geomean(&runs.iter().map(|run| run.wall_seconds).collect::<Vec<_>>())?,
            Figure::RunMemory => runs.iter().map(|run| run.peak_bytes).max()? as f64 / 1e6,
            Figure::CompileTime => compile.as_ref()?.usage.cpu_seconds,
            Figure::CompileMemory => compile.as_ref()?.usage.peak_bytes as f64 / 1e6,
            Figure::CompileWallTime => compile.as_ref()?.usage.wall_seconds,
            Figure::CodeSize => compile.as_ref()?.code?.bytes as f64 / 1e3,
            Figure::Spills => compile.as_ref()?.code?.spills as f64,
        })
    }

    pub fn ratio(self, row: &Row, column: usize) -> Option<f64> {
        let baseline = self.of(&row.entries[0]).filter(|&value| value > 0.0)?;
        Some(self.of(&row.entries[column])? / baseline)
    }

    pub fn is_reused(self, entry: &Entry) -> bool {
        !matches!(self, Figure::RunTime | Figure::RunMemory)
            && matches!(entry, Entry::Timed { compile: Some(cost), .. } if cost.reused)
    }
}

/// One figure, over a whole race.
pub struct Comparison<'a> {
    /// The columns of the engines that have something to show, but for the baseline.
    pub rivals: Vec<usize>,
    /// The rows that count in the means.
    pub headline: Vec<&'a Row<'a>>,
    pub aside: Vec<&'a Row<'a>>,
    /// Means over different programs cannot be compared. So there is one for each set of programs on which
    /// some rival has ratios, the largest first.
    pub means: Vec<Mean<'a>>,
}

pub struct Mean<'a> {
    pub programs: Vec<&'a str>,
    /// One for each rival, provided that it has a ratio on all the programs.
    pub ratios: Vec<Option<f64>>,
}

impl<'a> Comparison<'a> {
    /// Returns `None` if the baseline has nothing to show.
    pub fn new(figure: Figure, Results { engines, rows, .. }: &'a Results) -> Option<Comparison<'a>> {
        let has_column = |&column: &usize| {
            let shows = |entry: &Entry| matches!(entry, Entry::Failed) || figure.of(entry).is_some();
            (engines[column].is_wasmelt() || !figure.is_internal())
                && rows.iter().any(|row| shows(&row.entries[column]))
        };
        if !has_column(&0) {
            return None;
        }
        let rivals: Vec<usize> = (1..engines.len()).filter(has_column).collect();
        let (aside, headline): (Vec<_>, Vec<_>) = rows.iter().partition(|row| row.program.aside);
        let means = means(figure, &headline, &rivals);
        Some(Comparison { rivals, headline, aside, means })
    }
}

fn means<'a>(figure: Figure, rows: &[&'a Row], rivals: &[usize]) -> Vec<Mean<'a>> {
    let mut samples: Vec<Vec<usize>> = (rivals.iter())
        .map(|&column| (0..rows.len()).filter(|&i| figure.ratio(rows[i], column).is_some()).collect())
        .collect();
    samples.retain(|sample| !sample.is_empty());
    samples.sort_by(|a, b| b.len().cmp(&a.len()).then_with(|| a.cmp(b)));
    samples.dedup();

    let over = |sample: &Vec<usize>| {
        let mean = |&column: &usize| {
            geomean(&sample.iter().map(|&i| figure.ratio(rows[i], column)).collect::<Option<Vec<_>>>()?)
        };
        let programs = sample.iter().map(|&i| rows[i].program.name.as_str()).collect();
        Mean { programs, ratios: rivals.iter().map(mean).collect() }
    };
    samples.iter().map(over).collect()
}
