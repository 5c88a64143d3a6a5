//! What a table has to do with folders.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Table;
use crate::error::{Error, Result};
use crate::folder_table::{self, partitions};
use crate::metadata::Context;
use crate::options::TableKind;
use crate::types::Literal;

impl Table {
    /// The path or URL of the folder that holds its files.
    pub fn location(&self) -> Result<String> {
        Ok(match self.context.kind().has_snapshots() {
            true => self.context.storage.locate(""),
            false => folder_table::folder(&self.context)?.locate(""),
        })
    }

    /// Whether it is a folder of Parquet, ORC, CSV or JSON files, with no snapshots.
    pub fn is_format_table(&self) -> bool {
        self.context.kind() == TableKind::Format
    }

    /// Gives a format table a partition with no rows. It must not exist yet.
    pub async fn add_partition(&self, values: &[(String, Literal)]) -> Result<()> {
        let added = async { partitions::add(self.partitioned_folder()?, values).await };
        added.await.map_err(|error| self.context.blame(error))
    }

    /// As [`Table::clear`], but a format table's partitions are then no longer listed.
    pub async fn drop_partitions(&self, dropped: &[Vec<(String, Literal)>]) -> Result<()> {
        let (blame, mut found) = (|error| self.context.blame(error), BTreeMap::new());
        for values in dropped.iter().filter(|_| self.is_format_table()) {
            found.extend(partitions::matching(&self.context, values).await.map_err(blame)?);
        }
        self.clear(dropped).await?;
        partitions::forget(&self.context, found).await.map_err(blame)
    }

    /// Lists in a Hive catalog the partitions of a format table that other programs have written.
    pub async fn register_partitions(&self) -> Result<()> {
        let registered = async { partitions::register(self.partitioned_folder()?).await };
        registered.await.map_err(|error| self.context.blame(error))
    }

    pub(super) async fn folder_partitions(
        &self,
        values: &[(String, Literal)],
    ) -> Result<Vec<String>> {
        let context = self.partitioned_folder()?;
        let (naming, found) =
            (folder_table::naming(context), partitions::matching(context, values).await?);
        found.keys().map(|partition| naming.path(partition)).collect()
    }

    fn partitioned_folder(&self) -> Result<&Arc<Context>> {
        if !self.is_format_table() {
            return Err(Error::unsupported(
                "it is no format table, so it has a partition while that has rows",
            ));
        }
        if self.context.layout.partition.is_empty() {
            return Err(Error::invalid("it has no partition columns"));
        }
        Ok(&self.context)
    }
}
