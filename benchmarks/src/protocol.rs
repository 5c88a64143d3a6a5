//! What a contender is asked and what it answers: one JSON object a line, each way.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::data::{Change, Digest, Shape};

/// Rows in each batch handed to a writer.
pub(crate) const BATCH_ROWS: usize = 65_536;

#[derive(Serialize, Deserialize)]
pub(crate) struct Request {
    #[serde(flatten)]
    pub(crate) warehouse: Warehouse,
    #[serde(flatten)]
    pub(crate) operation: Operation,
}

/// Every table is `default.t`, in a warehouse of its own.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Warehouse {
    #[serde(rename = "warehouse")]
    pub(crate) location: String,
    /// How to reach a URL. Only this project is given one.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) storage: BTreeMap<String, String>,
}

impl Warehouse {
    pub(crate) fn on_disk(folder: &Path) -> Self {
        Self { location: folder.display().to_string(), storage: BTreeMap::new() }
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "op", rename_all = "snake_case")]
pub(crate) enum Operation {
    Create {
        /// Names and SQL types.
        columns: Vec<(String, String)>,
        primary_keys: Vec<String>,
        partition_keys: Vec<String>,
        options: BTreeMap<String, String>,
    },
    /// Opens the table, and keeps that handle for the requests that follow.
    Open,
    /// Reads a Parquet file into memory, untimed, then commits `commit_rows` of it at a time, through
    /// a new writer for each commit or through one that is `long_lived`. Times each commit.
    Write { input: PathBuf, commit_rows: u64, long_lived: bool },
    /// One commit of rows that are generated as they are written, so that memory holds no input.
    WriteGenerated { shape: Shape, rows: u64 },
    /// One commit for each change, and a time for each.
    Commit { shape: Shape, way: Way, changes: Vec<Change> },
    /// Plans and reads every row and column.
    Scan,
    /// The same, holding no more than a batch a thread. The time includes the digest.
    Stream,
    /// `sum(amount)` by `status`.
    Sum,
    /// Reads the row of each `id` in turn, and times each.
    Lookup { keys: Vec<i64> },
    /// The same, each by a SQL query.
    SqlLookup { keys: Vec<i64> },
    /// Compacts every bucket to one sorted run.
    Compact,
    /// Calls a procedure on the table, with arguments of text.
    Call { procedure: String, arguments: BTreeMap<String, String> },
    /// Opens the table and plans a scan. Answers with the rows that the plan's files hold.
    Plan,
    /// As `Write`, with a tag `v1`, `v2`... after each commit. Only the last snapshot stays.
    WriteAndTag { input: PathBuf, commit_rows: u64 },
    /// `Scan`, of one of those tags.
    ScanTag { tag: u64 },
    /// Streams the first changes of the table's history.
    Follow { rows: u64 },
    /// Commits single rows while a stream waits, and times how long each takes to arrive.
    Watch { commits: u64, discovery_millis: u64 },
    /// The floor of a write: one plain Parquet file, synced.
    WriteParquet { input: PathBuf },
    /// The floor of `Scan`: the same columns of the same files, unmerged.
    ScanFiles { files: Vec<PathBuf> },
    /// The floor of `Sum`.
    SumFiles { files: Vec<PathBuf> },
    /// In a query engine, from opening to the last row: over the table, or over `files` through
    /// the engine's own Parquet reader.
    Query { question: Question, files: Option<Vec<PathBuf>> },
    /// In a query engine, joins the table with itself so many times.
    SelfJoin { runs: u64 },
    /// The same in a SQL session.
    SqlSelfJoin { runs: u64 },
}

/// How a [`Change`] is committed.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Way {
    /// Through one handle of the table.
    Write,
    /// Opens the table's folder for each commit, within the time.
    WriteByPath,
    Merge,
    /// Of a change of one row.
    Update,
    /// Of a change of one row.
    Delete,
}

/// Answered as [`Operation::Scan`] and [`Operation::Sum`] are.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Question {
    Scan,
    Sum,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Answer {
    /// One time for each commit or lookup, else one in all.
    pub(crate) seconds: Vec<f64>,
    pub(crate) digest: Option<Digest>,
    /// A Parquet file with the resulting rows, from a contender that leaves the digest to us.
    pub(crate) rows_file: Option<PathBuf>,
    pub(crate) sums: Option<BTreeMap<String, f64>>,
    pub(crate) planned_rows: Option<u64>,
    /// Of all threads, during the commits; where Linux tells.
    pub(crate) cpu_seconds: Option<f64>,
    pub(crate) last_snapshot: Option<i64>,
    /// The self-joins whose two sides differed.
    pub(crate) mixed_runs: u64,
    pub(crate) error: Option<String>,
    /// Whether the error is that another writer won.
    pub(crate) is_conflict: bool,
}
