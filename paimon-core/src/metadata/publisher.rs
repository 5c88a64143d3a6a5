//! The one atomic step of a commit, which the catalog supplies.

use async_trait::async_trait;

use super::snapshots;
use crate::error::Result;
use crate::spec::Snapshot;
use crate::storage::Storage;

#[async_trait]
pub(crate) trait SnapshotPublisher: Send + Sync + std::fmt::Debug {
    /// False if the snapshot's number is taken. After an error it may or may not have landed.
    async fn publish(&self, table: &Storage, snapshot: &Snapshot) -> Result<bool>;
}

/// Relies on the storage's own create-if-absent.
#[derive(Debug)]
pub(crate) struct FilePublisher;

#[async_trait]
impl SnapshotPublisher for FilePublisher {
    async fn publish(&self, table: &Storage, snapshot: &Snapshot) -> Result<bool> {
        table.create(&snapshots::path(snapshot.id), snapshot.to_json()?.into()).await
    }
}
