//! How far a sync has come.

use std::collections::BTreeMap;
use std::time::Duration;

/// The state of a run.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct SyncProgress {
    /// Set while tables are being copied.
    pub copy: Option<CopyProgress>,
    /// The tables that are followed.
    pub tables: usize,
    /// The rows of the copies that this run has committed.
    pub copied_rows: u64,
    /// The rows from the log that this run has committed.
    pub changes: u64,
    /// How long ago the source made the oldest change that may not be committed yet. `None` until
    /// the log is being read.
    pub lag: Option<Duration>,
    /// The tables that are not followed, each with the reason.
    pub stopped: BTreeMap<String, String>,
}

/// The state of the copies that are going on.
#[derive(Debug, Clone, Copy, Default)]
#[non_exhaustive]
pub struct CopyProgress {
    /// The tables to copy.
    pub tables: usize,
    /// Those of them that are done.
    pub finished_tables: usize,
    /// The rows that have been read.
    pub rows: u64,
    /// The source's guess at all rows.
    pub estimated_rows: u64,
}

#[derive(Default)]
pub(super) struct Meter {
    pub progress: SyncProgress,
    /// The source's time that the lag counts from, in milliseconds.
    pub behind_since: Option<i64>,
    /// Whether the source has been reached in this run.
    pub has_started: bool,
    /// Whether any table has a commit of this job.
    pub has_commits: bool,
}

impl Meter {
    pub(super) fn read(&self) -> SyncProgress {
        let age = |time: i64| {
            let millis = chrono::Utc::now().timestamp_millis().saturating_sub(time);
            Duration::from_millis(millis.try_into().unwrap_or(0))
        };
        SyncProgress {
            lag: self.behind_since.map(age).or(self.progress.lag),
            ..self.progress.clone()
        }
    }
}
