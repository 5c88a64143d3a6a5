//! What the pipeline asks of a source, and how a source describes its tables.

use std::fmt;

use anyhow::Result;
use async_trait::async_trait;
use paimon_core::{DataType, ErrorKind};
use serde::{Deserialize, Serialize};

use super::Lake;

/// A database or a log of events.
#[async_trait]
pub(crate) trait Source: Send {
    fn traits(&self) -> Traits;

    /// Checks settings and privileges, and then copies and follows until the lake is stopping, or
    /// until it has caught up if that was asked for. After an [`outage`] it is called again, with a
    /// lake that holds only what was committed.
    async fn run(&mut self, lake: &mut Lake) -> Result<()>;

    /// Drops what the job has created at the source, and names each thing.
    async fn remove(&mut self, _job: &str) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
}

#[derive(Clone)]
pub(crate) struct Traits {
    /// The lake's database, unless the request names one.
    pub database: Option<String>,
    /// Whether it can read a table whole.
    pub copies: bool,
    /// The metadata columns that it adds by itself.
    pub metadata: &'static [&'static str],
    /// The position that covers both.
    pub later: fn(&str, &str) -> String,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct SourceName {
    pub database: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub schema: Option<String>,
    pub table: String,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct SourceTable {
    pub columns: Vec<SourceColumn>,
    pub key: Vec<String>,
    pub comment: Option<String>,
    /// The source's own text, which is committed with the table's position.
    pub note: String,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct SourceColumn {
    /// Stays over renames, and is never used again. A column without one is never dropped.
    pub id: Option<u32>,
    pub name: String,
    pub data_type: DataType,
    pub comment: Option<String>,
}

impl fmt::Display for SourceName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let outer = [Some(&self.database), self.schema.as_ref()].into_iter().flatten();
        outer.filter(|part| !part.is_empty()).try_for_each(|part| write!(f, "{part}."))?;
        f.write_str(&self.table)
    }
}

#[derive(Debug)]
pub(crate) struct Outage(String);

impl fmt::Display for Outage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Outage {}

/// Marks a failure as one that may pass.
pub(crate) fn outage(error: impl Into<anyhow::Error>) -> anyhow::Error {
    Outage(format!("{:#}", error.into())).into()
}

pub(crate) fn is_outage(error: &anyhow::Error) -> bool {
    error.is::<Outage>()
}

pub(super) fn is_storage_failure(error: &anyhow::Error) -> bool {
    let kind = error.downcast_ref().map(paimon_core::Error::kind);
    matches!(kind, Some(ErrorKind::Storage | ErrorKind::OutcomeUnknown))
}

/// Another copy of the job has committed.
#[derive(Debug)]
pub(super) struct Overtaken;

impl fmt::Display for Overtaken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("another copy of this job has committed to it, so this one ends")
    }
}

impl std::error::Error for Overtaken {}

/// Whether it ends the run. Any other error stops only the table that it came from.
pub(crate) fn ends_run(error: &anyhow::Error) -> bool {
    error.is::<Outage>() || error.is::<Overtaken>() || is_storage_failure(error)
}
