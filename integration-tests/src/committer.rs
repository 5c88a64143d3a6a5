//! One of several processes that commit to the same table at once.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use paimon_core::{RowKind, Table, WriteMode, block_on};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use serde::{Deserialize, Serialize};

/// The columns of the table, whose primary key is `id`.
pub const COLUMNS: &str = "id BIGINT, stamp BIGINT";
const ROWS_PER_COMMIT: i64 = 6;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// The table's path or URL.
    location: String,
    /// Storage options, as a JSON object.
    storage: String,
    /// This process's number, which seeds its rows.
    process: u8,
    commits: i64,
}

/// An acknowledged commit. The process prints each as a line of JSON.
#[derive(Debug, Serialize, Deserialize)]
pub struct Commit {
    pub snapshot: i64,
    /// Each key with its new stamp, which no other row has, or with none if it was deleted.
    pub rows: Vec<(i64, Option<i64>)>,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let storage: BTreeMap<String, String> = serde_json::from_str(&arguments.storage)?;
    let table = block_on(Table::open(&arguments.location, storage))?;
    let mut random = StdRng::seed_from_u64(arguments.process.into());
    let mut stamps = i64::from(arguments.process) * 1_000_000..;
    for round in 0..arguments.commits {
        // The keys drift upwards, so that all processes keep meeting the same new ones.
        let keys = 4 * round..4 * round + 16;
        let mut row = || {
            let (key, kept) = (random.random_range(keys.clone()), random.random_ratio(7, 8));
            (key, stamps.next().filter(|_| kept))
        };
        let rows: Vec<_> = (0..ROWS_PER_COMMIT).map(|_| row()).collect();
        let snapshot = block_on(commit(&table, &rows))?;
        println!("{}", serde_json::to_string(&Commit { snapshot, rows })?);
    }
    Ok(())
}

async fn commit(table: &Table, rows: &[(i64, Option<i64>)]) -> Result<i64> {
    let kind = |stamp: Option<i64>| stamp.map_or(RowKind::Delete, |_| RowKind::Insert).as_str();
    let columns: [(&str, ArrayRef); 3] = [
        ("id", Arc::new(Int64Array::from_iter_values(rows.iter().map(|row| row.0)))),
        ("stamp", Arc::new(Int64Array::from_iter(rows.iter().map(|row| row.1)))),
        (RowKind::COLUMN, Arc::new(StringArray::from_iter_values(rows.iter().map(|r| kind(r.1))))),
    ];
    let mut write = table.begin_write(WriteMode::Append).await?;
    write.write(RecordBatch::try_from_iter(columns)?).await?;
    write.commit().await?.snapshot_id.context("the commit made no snapshot")
}
