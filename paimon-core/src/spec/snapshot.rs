//! Snapshot files.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

/// The commit identifier of a write that commits once.
pub(crate) const BATCH_IDENTIFIER: i64 = i64::MAX;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub(crate) enum CommitKind {
    #[default]
    Append,
    Compact,
    Overwrite,
    Analyze,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct SnapshotFile {
    pub version: Option<i32>,
    pub id: i64,
    pub schema_id: i64,
    pub base_manifest_list: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_manifest_list_size: Option<u64>,
    pub delta_manifest_list: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delta_manifest_list_size: Option<u64>,
    pub changelog_manifest_list: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changelog_manifest_list_size: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub index_manifest: Option<String>,
    pub commit_user: String,
    pub commit_identifier: i64,
    pub commit_kind: CommitKind,
    pub time_millis: i64,
    /// Unused, but Java up to 1.3 expects it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log_offsets: Option<BTreeMap<String, i64>>,
    pub total_record_count: Option<i64>,
    pub delta_record_count: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changelog_record_count: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub watermark: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub statistics: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub properties: Option<BTreeMap<String, String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_row_id: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uuid: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operation: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub writer_version: Option<String>,
}

impl SnapshotFile {
    pub(crate) const VERSION: i32 = 3;

    pub(crate) fn from_json(json: &[u8]) -> Result<Self> {
        let snapshot: Self =
            serde_json::from_slice(json).map_err(|e| Error::corrupt(e.to_string()))?;
        match snapshot.version {
            Some(newer) if newer > Self::VERSION => {
                Err(Error::unsupported(format!("snapshot version {newer} is not supported")))
            }
            _ => Ok(snapshot),
        }
    }

    pub(crate) fn to_json(&self) -> Result<Vec<u8>> {
        serde_json::to_vec_pretty(self).map_err(|error| Error::internal(error.to_string()))
    }

    /// Numbers are used again after a rollback, and on other branches; file names never are.
    pub(crate) fn is_same_commit(&self, other: &Self) -> bool {
        self.id == other.id && self.delta_manifest_list == other.delta_manifest_list
    }

    /// Its number, and what tells it from other commits that had that number.
    pub(crate) fn label(&self) -> String {
        format!("{}:{}", self.id, self.delta_manifest_list)
    }

    pub(crate) fn id_in_label(label: &str) -> Option<i64> {
        label.split_once(':')?.0.parse().ok()
    }

    /// Whether the table's rows may differ from the previous snapshot's.
    pub(crate) fn changes_rows(&self) -> bool {
        matches!(self.commit_kind, CommitKind::Append | CommitKind::Overwrite)
    }
}
