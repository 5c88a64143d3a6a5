//! Renames a table, and moves the folder of a managed one where the metastore has not.

use async_trait::async_trait;

use super::Hive;
use crate::catalog::Identifier;
use crate::catalog::table_folder::{Pointer, check_movable, has_schema, move_with};
use crate::error::Result;
use crate::storage::Storage;

struct Relocation<'a> {
    hive: &'a Hive,
    name: &'a Identifier,
    source: &'a Storage,
    target: &'a Storage,
}

pub(super) async fn rename(hive: &Hive, from: &Identifier, to: &Identifier) -> Result<()> {
    let old = hive.require(from).await?;
    let (source, target) = (hive.folder_of(&old)?, hive.default_folder(to).await?);
    let may_move = old.owns_its_files() && old.is_paimon() && source.url() != target.url();
    if may_move {
        check_movable(&source, &target).await?;
    }
    hive.alter(from, old.clone().named(to)).await?;
    let new = hive.require(to).await?;
    let relocation = Relocation { hive, name: to, source: &source, target: &target };
    // The metastore moves the folder that it knows of, and not the one that Java's parameter names.
    if let Some((before, after)) = old.stored_location().zip(new.stored_location())
        && before != after
        && hive.warehouse.at(before)?.url() == source.url()
    {
        return match new.location() == Some(after) {
            true => Ok(()),
            false => relocation.point_to(&hive.warehouse.at(after)?).await,
        };
    }
    // Partitions that the metastore lists pin the folder.
    if !may_move || new.is_partitioned() || !source.shares_store(&target) {
        return Ok(());
    }
    let moved = move_with(&relocation, &source, &target).await;
    if moved.is_err() && relocation.points_to_source().await? && has_schema(&source).await? {
        hive.alter(to, hive.require(to).await?.named(from)).await?;
    }
    moved
}

impl Relocation<'_> {
    async fn point_to(&self, folder: &Storage) -> Result<()> {
        let mut record = self.hive.require(self.name).await?;
        record.set_location(&folder.url());
        self.hive.alter(self.name, record).await
    }
}

#[async_trait]
impl Pointer for Relocation<'_> {
    async fn point_to_target(&self) -> Result<()> {
        self.point_to(self.target).await
    }

    async fn point_to_source(&self) -> Result<()> {
        self.point_to(self.source).await
    }

    async fn points_to_source(&self) -> Result<bool> {
        Ok(self.hive.folder_of(&self.hive.require(self.name).await?)?.url() == self.source.url())
    }
}
