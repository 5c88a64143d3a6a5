//! The `changelog` folder: copies of expired snapshots whose changes streams can still read.

use crate::error::Result;
use crate::spec::SnapshotFile;
use crate::storage::Storage;

pub(crate) const FOLDER: &str = "changelog";
/// Java checks these before it trusts them, so it does without when they are stale or absent.
pub(crate) const HINTS: [&str; 2] = ["changelog/EARLIEST", "changelog/LATEST"];

pub(crate) fn path(id: i64) -> String {
    format!("changelog/changelog-{id}")
}

pub(crate) async fn ids(table: &Storage) -> Result<Vec<i64>> {
    table.numbered_files(FOLDER, "changelog-").await
}

pub(crate) async fn find(table: &Storage, id: i64) -> Result<Option<SnapshotFile>> {
    let json = table.read_if_exists(&path(id)).await?;
    let snapshot = json.map(|json| SnapshotFile::from_json(&json)).transpose();
    snapshot.map_err(|error| error.in_file(table.locate(&path(id))))
}

pub(crate) async fn keep(table: &Storage, snapshot: &SnapshotFile) -> Result<()> {
    table.replace(&path(snapshot.id), snapshot.to_json()?.into()).await
}
