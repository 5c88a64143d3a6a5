//! Statistics files, which `ANALYZE TABLE` writes.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Statistics {
    pub snapshot_id: i64,
    pub schema_id: i64,
    /// Flink stores -1 for a figure that it lacks.
    pub merged_record_count: Option<i64>,
    pub merged_record_size: Option<i64>,
    /// By column name.
    #[serde(default)]
    pub col_stats: BTreeMap<String, ColumnStatistics>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ColumnStatistics {
    pub col_id: i32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub distinct_count: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub null_count: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub avg_len: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_len: Option<u64>,
}

impl Statistics {
    pub(crate) const FOLDER: &str = "statistics";

    pub(crate) fn from_json(json: &[u8]) -> Result<Self> {
        serde_json::from_slice(json).map_err(|error| Error::corrupt(error.to_string()))
    }

    pub(crate) fn to_json(&self) -> Result<Vec<u8>> {
        serde_json::to_vec_pretty(self).map_err(|error| Error::internal(error.to_string()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_that_flink_lacks_is_read_as_it_is_stored() {
        let json = br#"{"snapshotId":1,"schemaId":0,"mergedRecordCount":3,"mergedRecordSize":-1}"#;
        assert_eq!(Statistics::from_json(json).unwrap().merged_record_size, Some(-1));
    }
}
