//! Collects measurements and prints them as Markdown tables.
//!
//! A machine's speed drifts, so a ratio is taken within each round, and the median of those is shown.

use std::collections::BTreeMap;

use crate::worker::Contender;

#[derive(Clone, Copy)]
pub(crate) struct Sample {
    pub(crate) seconds: f64,
    pub(crate) peak_megabytes: Option<f64>,
}

#[derive(Clone, Copy)]
pub(crate) enum Target {
    None,
    AtMost(f64),
    AtLeast(f64),
}

/// A row of the table of times.
#[derive(Clone)]
pub(crate) struct Line {
    pub(crate) label: String,
    /// For our time over the floor's.
    pub(crate) floor: Target,
    /// For the time of the faster of Java and pypaimon-rust over ours.
    pub(crate) peers: Target,
}

impl Line {
    pub(crate) fn new(label: impl Into<String>, floor: Option<f64>, peers: Option<f64>) -> Self {
        let floor = floor.map_or(Target::None, Target::AtMost);
        Self { label: label.into(), floor, peers: peers.map_or(Target::None, Target::AtLeast) }
    }
}

/// Each contender's samples, one a round.
type Samples = BTreeMap<Contender, Vec<Sample>>;

#[derive(Default)]
pub(crate) struct Report {
    times: Vec<(Line, Samples)>,
    figures: Vec<(String, Target, Vec<f64>)>,
}

impl Report {
    pub(crate) fn time(&mut self, line: &Line, who: Contender, sample: Sample) {
        let index = self.times.iter().position(|(known, _)| known.label == line.label);
        let index = index.unwrap_or_else(|| {
            self.times.push((line.clone(), Samples::new()));
            self.times.len() - 1
        });
        self.times[index].1.entry(who).or_default().push(sample);
    }

    /// Records a number that is not a time; the label gives its unit.
    pub(crate) fn figure(&mut self, label: impl Into<String>, value: f64, target: Target) {
        let label = label.into();
        match self.figures.iter_mut().find(|(known, ..)| *known == label) {
            Some((.., values)) => values.push(value),
            None => self.figures.push((label, target, vec![value])),
        }
    }

    pub(crate) fn print(&self, title: &str) {
        println!("\n## {title}");
        let header = [
            "Step",
            "Ours",
            "Floor",
            "Ours / floor",
            "Java",
            "pypaimon-rust",
            "deltalake",
            "Peer / ours",
            "Peak MB: ours, floor, peers",
        ];
        print_table(&header, self.times.iter().map(|(line, samples)| time_row(line, samples)));
        let figures = self.figures.iter().map(|(label, target, values)| {
            vec![label.clone(), judged(median(values.iter().copied()), *target)]
        });
        print_table(&["Figure", "Value"], figures);
    }
}

fn time_row(line: &Line, samples: &Samples) -> Vec<String> {
    use Contender::{ArrowRs, Deltalake, Java, Ours, Polars, PypaimonRust};
    let best = |among: &[Contender], round: usize| {
        let times = among.iter().filter_map(|who| Some(samples.get(who)?.get(round)?.seconds));
        times.min_by(f64::total_cmp)
    };
    let rounds = || 0..samples.values().map(Vec::len).max().unwrap_or(0);
    let time = |among: &[Contender]| {
        median(rounds().filter_map(|round| best(among, round))).map_or_else(String::new, duration)
    };
    let ratio = |over: &[Contender], under: &[Contender]| {
        median(rounds().filter_map(|round| Some(best(over, round)? / best(under, round)?)))
    };
    let peaks = samples
        .values()
        .filter_map(|samples| median(samples.iter().filter_map(|s| s.peak_megabytes)));
    let floors = [ArrowRs, Polars];
    vec![
        line.label.clone(),
        time(&[Ours]),
        time(&floors),
        judged(ratio(&[Ours], &floors), line.floor),
        time(&[Java]),
        time(&[PypaimonRust]),
        time(&[Deltalake]),
        judged(ratio(&[Java, PypaimonRust], &[Ours]), line.peers),
        peaks.map(|peak| format!("{peak:.0}")).collect::<Vec<_>>().join(", "),
    ]
}

fn judged(value: Option<f64>, target: Target) -> String {
    let Some(value) = value else { return String::new() };
    let digits = if value < 10.0 {
        2
    } else if value < 100.0 {
        1
    } else {
        0
    };
    let (sign, bound, met) = match target {
        Target::None => return format!("{value:.digits$}"),
        Target::AtMost(bound) => ('≤', bound, value <= bound),
        Target::AtLeast(bound) => ('≥', bound, value >= bound),
    };
    format!("{value:.digits$} ({sign} {bound}{})", if met { "" } else { ", MISSED" })
}

fn duration(seconds: f64) -> String {
    match seconds * 1e3 {
        1000.0.. => format!("{seconds:.2} s"),
        millis @ 10.0.. => format!("{millis:.0} ms"),
        millis => format!("{millis:.2} ms"),
    }
}

/// Prints the columns that are not empty.
fn print_table(header: &[&str], rows: impl Iterator<Item = Vec<String>>) {
    let rows: Vec<_> = rows.collect();
    let width =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let columns: Vec<_> = (0..header.len())
        .filter(|&column| width(column) > 0)
        .map(|column| (column, width(column).max(header[column].len())))
        .collect();
    if columns.is_empty() {
        return;
    }
    let print = |cell: &dyn Fn(usize, usize) -> String| {
        let cells =
            columns.iter().map(|&(column, width)| format!("{:width$}", cell(column, width)));
        println!("| {} |", cells.collect::<Vec<_>>().join(" | "));
    };
    println!();
    print(&|column, _| header[column].into());
    print(&|_, width| "-".repeat(width));
    for row in &rows {
        print(&|column, _| row[column].clone());
    }
}

pub(crate) fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    Some((values.get(values.len() / 2)? + values[(values.len() - 1) / 2]) / 2.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ratios_are_taken_within_rounds_against_the_faster_peer() {
        let rounds = |times: [f64; 3]| {
            times.map(|seconds| Sample { seconds, peak_megabytes: None }).to_vec()
        };
        let samples = Samples::from([
            (Contender::Ours, rounds([1.0, 2.0, 4.0])),
            (Contender::Polars, rounds([0.5, 4.0, 2.0])),
            (Contender::Java, rounds([9.0, 9.0, 40.0])),
            (Contender::PypaimonRust, rounds([6.0, 20.0, 44.0])),
        ]);
        let row = time_row(&Line::new("Load", Some(1.5), Some(5.0)), &samples);
        assert_eq!((row[3].as_str(), row[7].as_str()), ("2.00 (≤ 1.5, MISSED)", "6.00 (≥ 5)"));
    }
}
