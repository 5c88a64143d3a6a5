//! The steps of a table's life in which its catalog has a part.

use std::collections::BTreeMap;

use async_trait::async_trait;

use super::{Context, schemas, snapshots};
use crate::error::Result;
use crate::spec::{ManifestEntry, SnapshotFile, TableSchema};
use crate::types::SchemaChange;

#[cfg_attr(not(feature = "rest"), expect(dead_code))]
pub(crate) enum BranchChange<'a> {
    Create { from_tag: Option<&'a str> },
    Delete,
    Rename,
    FastForward,
}

/// By default the table's files are all that there is.
#[async_trait]
pub(crate) trait SnapshotPublisher: Send + Sync + std::fmt::Debug {
    /// The one atomic step of a commit. False if the snapshot's number is taken.
    ///
    /// After the outer error it has not landed. After the inner one it may have.
    async fn publish(
        &self,
        context: &Context,
        snapshot: &SnapshotFile,
        _base: Option<&SnapshotFile>,
    ) -> Result<Result<bool>> {
        context.storage.try_create(&snapshots::path(snapshot.id), snapshot.to_json()?.into()).await
    }

    /// Options that the catalog gives the table, over those of its schema files.
    fn options(&self) -> BTreeMap<String, String> {
        BTreeMap::new()
    }

    /// Whether a server publishes, which may still be at work after a call has failed.
    fn is_remote(&self) -> bool {
        false
    }

    /// This and `after_commit` get the changes of a table whose partitions the catalog lists.
    async fn before_commit(&self, _context: &Context, _data: &[ManifestEntry]) -> Result<()> {
        Ok(())
    }

    /// Lists partitions, each given by its values as text and its folder.
    async fn add_partitions(&self, _partitions: Vec<(Vec<String>, String)>) -> Result<()> {
        Ok(())
    }

    /// Takes a partition off the list, by its name such as `dt=a/hh=1`.
    async fn remove_partition(&self, _name: String) -> Result<()> {
        Ok(())
    }

    async fn after_commit(&self, _context: &Context, _data: &[ManifestEntry]) -> Result<()> {
        Ok(())
    }

    /// Stores the schema that `changes` lead to. False if its number is taken.
    async fn store_schema(
        &self,
        context: &Context,
        schema: &TableSchema,
        _changes: &[SchemaChange],
    ) -> Result<bool> {
        schemas::create(&context.storage, schema).await
    }

    /// True if the catalog has done it.
    async fn roll_back(&self, _context: &Context, _target: &SnapshotFile) -> Result<bool> {
        Ok(false)
    }

    /// True if the catalog has done it.
    async fn change_branch(&self, _branch: &str, _change: BranchChange<'_>) -> Result<bool> {
        Ok(false)
    }
}

#[derive(Debug)]
pub(crate) struct FilePublisher;

impl SnapshotPublisher for FilePublisher {}
