//! Untimed questions about a table's snapshots and files.

use std::collections::BTreeSet;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};
use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::Int64Type;
use arrow::temporal_conversions::timestamp_ms_to_datetime;
use paimon_core::{Literal, ScanRequest, block_on};

use super::table;
use crate::protocol::Warehouse;

/// The snapshots that added rows.
pub(crate) fn appends(warehouse: &Warehouse) -> Result<BTreeSet<i64>> {
    let mut found = BTreeSet::new();
    for batch in system_table(warehouse, "snapshots", &["snapshot_id", "commit_kind"])? {
        let ids = batch.column(0).as_primitive::<Int64Type>().values();
        let kinds = batch.column(1).as_string_view();
        let appends = ids.iter().zip(kinds).filter(|(_, kind)| *kind == Some("APPEND"));
        found.extend(appends.map(|(id, _)| id));
    }
    Ok(found)
}

/// The names of the live data files.
pub(crate) fn files(warehouse: &Warehouse) -> Result<BTreeSet<String>> {
    let batches = system_table(warehouse, "files", &["file_path"])?;
    let paths = batches.iter().flat_map(|batch| batch.column(0).as_string_view().iter().flatten());
    Ok(paths.filter_map(|path| path.rsplit('/').next().map(String::from)).collect())
}

/// How many files nothing refers to.
pub(crate) fn orphans(warehouse: &Warehouse) -> Result<usize> {
    let millis = SystemTime::now().duration_since(UNIX_EPOCH)?.as_millis() as i64;
    let now = timestamp_ms_to_datetime(millis).context("the clock is out of range")?;
    let arguments = [
        ("older_than", Literal::String(format!("{now}+00:00"))),
        ("dry_run", Literal::Boolean(true)),
    ];
    Ok(table::call_for_rows(warehouse, "remove_orphan_files", arguments)?.0.num_rows())
}

fn system_table(warehouse: &Warehouse, name: &str, columns: &[&str]) -> Result<Vec<RecordBatch>> {
    let mut request = ScanRequest::default();
    request.columns = Some(columns.iter().map(|&column| column.into()).collect());
    block_on(async {
        Ok(table::open(warehouse).await?.system_table(name)?.scan(request).await?.collect().await?)
    })
}
