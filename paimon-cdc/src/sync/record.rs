//! What each commit stores beside its rows.
//!
//! A table that does not change is not committed to, so its own position grows old. The newest
//! round speaks for it: every table holds the log up to that round's floor, except those that the
//! round lists as behind.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::SourceName;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Record {
    /// The table holds the log up to here.
    pub position: String,
    pub round: Round,
    pub sources: Vec<Shard>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_dropped_shards: bool,
}

/// The part that all commits of a round share.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Round {
    pub job: String,
    pub run: String,
    pub number: i64,
    /// How many tables it commits to; 0 for a commit outside the rounds, such as a copy's.
    pub tables: usize,
    /// The floor once all of them have it.
    pub position: String,
    pub floor: String,
    /// By the lake's names.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub behind: BTreeMap<String, Gap>,
}

/// What a table lacks.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Gap {
    /// A commit of a later round to that table has closed it.
    pub round: i64,
    /// For a source that cannot copy: where it begins, and whose events it has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub since: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<SourceName>,
}

/// One of the source's tables, as of the position.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Shard {
    pub name: SourceName,
    pub note: Option<String>,
    /// The id of each of its columns, with that of the lake's field.
    pub fields: Vec<(u32, i32)>,
    /// The fields of its key. `None` until it is declared.
    pub key: Option<Vec<i32>>,
}

impl Record {
    pub(super) fn parse(text: &str) -> Result<Self> {
        serde_json::from_str(text).context("its stored position is damaged")
    }
}

impl Shard {
    pub(super) fn new(name: SourceName) -> Self {
        Self { name, note: None, fields: Vec::new(), key: None }
    }
}
