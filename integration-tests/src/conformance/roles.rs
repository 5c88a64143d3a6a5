//! The rows and columns of the matrix.

use std::fmt;
use std::str::FromStr;

use anyhow::Context;

/// Who makes a case's changes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub(super) enum Writers {
    #[value(name = "datafusion")]
    DataFusion,
    Java,
    /// The two in turn. With the other order, every handover is tried both ways.
    #[value(name = "datafusion-first")]
    DataFusionFirst,
    JavaFirst,
    Polars,
    #[value(name = "duckdb")]
    DuckDb,
    PythonPolars,
}

impl Writers {
    pub(super) const ALL: [Self; 7] = [
        Self::DataFusion,
        Self::Java,
        Self::DataFusionFirst,
        Self::JavaFirst,
        Self::Polars,
        Self::DuckDb,
        Self::PythonPolars,
    ];

    /// Who reads unless the command says so. The adapters write through the same core as DataFusion,
    /// whose files every reader is tried on.
    pub(super) fn usual_readers(self) -> &'static [ReaderName] {
        match self {
            Self::Polars => &[ReaderName::Polars, ReaderName::Java],
            Self::DuckDb => &[ReaderName::DuckDb, ReaderName::Java],
            Self::PythonPolars => &[ReaderName::PythonPolars, ReaderName::Java],
            _ => &ReaderName::ALL,
        }
    }

    pub(super) fn includes_java(self) -> bool {
        self.is_javas_turn(0) || self.is_javas_turn(1)
    }

    /// Whether Java makes the change with this number. Number 0 creates the table.
    pub(super) fn is_javas_turn(self, turn: usize) -> bool {
        match self {
            Self::Java => true,
            Self::DataFusionFirst => !turn.is_multiple_of(2),
            Self::JavaFirst => turn.is_multiple_of(2),
            _ => false,
        }
    }
}

impl fmt::Display for Writers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(
            [
                "DataFusion",
                "Java",
                "DataFusion, Java",
                "Java, DataFusion",
                "Polars",
                "DuckDB",
                "Python's Polars",
            ][*self as usize],
        )
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum ReaderName {
    DataFusion,
    Polars,
    PythonPolars,
    DuckDb,
    Java,
    OldJava,
}

impl ReaderName {
    pub(super) const ALL: [Self; 6] = [
        Self::DataFusion,
        Self::Polars,
        Self::PythonPolars,
        Self::DuckDb,
        Self::Java,
        Self::OldJava,
    ];

    pub(super) fn initial(self) -> char {
        ['F', 'P', 'Y', 'D', 'J', 'j'][self as usize]
    }
}

impl fmt::Display for ReaderName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(
            ["DataFusion", "Polars", "Python", "DuckDB", "Java 2.1.0", "Java 1.0.1"]
                [*self as usize],
        )
    }
}

impl FromStr for ReaderName {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let found = Self::ALL.into_iter().find(|name| name.to_string().eq_ignore_ascii_case(text));
        let names = Self::ALL.map(|name| name.to_string());
        found.with_context(|| format!("`{text}` is not one of {names:?}"))
    }
}
