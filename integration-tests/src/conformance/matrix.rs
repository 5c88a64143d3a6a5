//! Gathers outcomes, and prints them.

use std::collections::{BTreeMap, BTreeSet};

use super::case::Case;
use super::roles::{ReaderName, Writers};
use super::script::Exception;

/// What came of some scripts with one choice of writers.
#[derive(Default)]
pub(super) struct Outcome {
    pub(super) faults: Vec<Fault>,
    /// The exceptions that were needed.
    pub(super) excused: BTreeSet<Exception>,
}

pub(super) struct Fault {
    pub(super) line: usize,
    /// None if writing failed, which fails every reader's cell.
    pub(super) reader: Option<ReaderName>,
    pub(super) place: String,
    pub(super) message: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Cell {
    Passed,
    Excused,
    Failed,
}

pub(super) struct Matrix<'a> {
    cases: &'a [Case],
    /// Each choice of writers, with those who read after it.
    columns: Vec<(Writers, &'a [ReaderName])>,
    outcomes: BTreeMap<(&'a str, Writers), Outcome>,
}

impl<'a> Matrix<'a> {
    pub(super) fn new(cases: &'a [Case], columns: Vec<(Writers, &'a [ReaderName])>) -> Self {
        Self { cases, columns, outcomes: BTreeMap::new() }
    }

    fn readers(&self) -> BTreeSet<ReaderName> {
        self.columns.iter().flat_map(|(_, readers)| *readers).copied().collect()
    }

    pub(super) fn record(&mut self, case: &'a Case, writers: Writers, outcome: Outcome) {
        let total = self.outcomes.entry((&case.name, writers)).or_default();
        total.faults.extend(outcome.faults);
        total.excused.extend(outcome.excused);
    }

    /// Prints everything, and returns the number of faults.
    pub(super) fn print(&self) -> usize {
        self.print_cases();
        let needless = self.print_exceptions();
        let faults = self.print_faults();
        self.print_totals();
        faults + needless
    }

    fn cell(&self, case: &Case, writers: Writers, reader: ReaderName) -> Cell {
        let outcome = &self.outcomes[&(case.name.as_str(), writers)];
        if outcome.faults.iter().any(|fault| fault.reader.is_none_or(|name| name == reader)) {
            Cell::Failed
        } else if outcome.excused.iter().any(|exception| exception.reader == reader) {
            Cell::Excused
        } else {
            Cell::Passed
        }
    }

    fn print_cases(&self) {
        let width = self.cases.iter().map(|case| case.name.len()).max().unwrap_or(0).max(6);
        let line = |label: &str, group: &dyn Fn(Writers, &[ReaderName]) -> String| {
            let groups = self.columns.iter().map(|(writers, readers)| {
                let width = writers.to_string().len().max(3 * readers.len());
                format!("  {:<width$}", group(*writers, readers))
            });
            println!("{label:<width$}{}", groups.collect::<String>().trim_end());
        };
        let marks = |readers: &[ReaderName], mark: &dyn Fn(ReaderName) -> char| {
            readers.iter().map(|reader| format!("{}  ", mark(*reader))).collect::<String>()
        };
        line("writer", &|writers, _| writers.to_string());
        line("reader", &|_, readers| marks(readers, &ReaderName::initial));
        for case in self.cases {
            line(&case.name, &|writers, readers| {
                marks(readers, &|reader| ['✓', '-', '✗'][self.cell(case, writers, reader) as usize])
            });
        }
        let names = self.readers().into_iter().map(|name| format!("{} {name}", name.initial()));
        println!("\n{}", names.collect::<Vec<_>>().join(", "));
        println!("✓ passed, ✗ failed, - passed but for an exception below\n");
    }

    /// Returns how many exceptions no choice of writers needed.
    fn print_exceptions(&self) -> usize {
        let mut needless = 0;
        for case in self.cases {
            let steps = case.scripts.iter().flat_map(|script| &script.steps);
            let declared: BTreeSet<&Exception> = steps.flat_map(|step| &step.exceptions).collect();
            for exception in declared {
                let Exception { line, reader, reason, .. } = exception;
                let needed = self.columns.iter().any(|(writers, _)| {
                    self.outcomes[&(case.name.as_str(), *writers)].excused.contains(exception)
                });
                if needed {
                    println!("- {}:{line}, {reader}: {reason}", case.name);
                } else if self.columns.len() == Writers::ALL.len()
                    && self.readers().contains(reader)
                {
                    println!("✗ {}:{line}, {reader}: the exception is not needed", case.name);
                    needless += 1;
                }
            }
        }
        needless
    }

    fn print_faults(&self) -> usize {
        // One fault tends to show for many pairs, so each message is printed once.
        let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for ((case, writers), outcome) in &self.outcomes {
            for fault in &outcome.faults {
                groups
                    .entry((case, fault.line, &fault.message))
                    .or_default()
                    .push((writers, fault));
            }
        }
        for ((case, line, message), faults) in &groups {
            let pair = |(writers, fault): &(&Writers, &Fault)| match fault.reader {
                Some(reader) => format!("{writers} → {reader}"),
                None => format!("{writers} writing"),
            };
            let pairs = Vec::from_iter(faults.iter().map(pair).collect::<BTreeSet<_>>());
            println!("\n✗ {case}:{line}: {}\n{}\n{message}", pairs.join("; "), faults[0].1.place);
        }
        groups.len()
    }

    fn print_totals(&self) {
        let heading: String = self.readers().iter().map(|reader| format!("{reader:>12}")).collect();
        println!(
            "\nOf {} cases, passed (+ with an exception):\n{:<18}{heading}",
            self.cases.len(),
            ""
        );
        for (writers, readers) in &self.columns {
            print!("{writers:<18}");
            for reader in &self.readers() {
                if !readers.contains(reader) {
                    print!("{:>12}", "");
                    continue;
                }
                let cells = self.cases.iter().map(|case| self.cell(case, *writers, *reader));
                let count = |wanted| cells.clone().filter(|cell| *cell == wanted).count();
                match (count(Cell::Passed), count(Cell::Excused)) {
                    (passed, 0) => print!("{passed:>12}"),
                    (passed, excused) => print!("{:>12}", format!("{passed} + {excused}")),
                }
            }
            println!();
        }
    }
}
