//! Keeps the metastore's copy of a table's columns, options and partitions up to date.

use std::collections::BTreeSet;

use async_trait::async_trait;
use bytes::Bytes;
use hive_metastore::{AddPartitionsRequest, Partition};

use super::Hive;
use super::client::unless_missing;
use crate::catalog::Identifier;
use crate::error::{Error, Result};
use crate::metadata::{
    Context, Selection, Snapshot, SnapshotPublisher, branches, schemas, snapshots,
};
use crate::spec::{ManifestEntry, TableSchema};
use crate::types::SchemaChange;

#[derive(Debug)]
pub(super) struct Publisher(pub Hive, pub Identifier);

/// The partitions that gain or lose files.
fn touched(data: &[ManifestEntry], is_delete: bool) -> BTreeSet<&Bytes> {
    let entries = data.iter().filter(|entry| entry.is_delete == is_delete);
    entries.map(|entry| &entry.bucket.partition).collect()
}

#[async_trait]
impl SnapshotPublisher for Publisher {
    /// A partition that is listed and empty does no harm. One with unlisted rows does.
    async fn before_commit(&self, context: &Context, data: &[ManifestEntry]) -> Result<()> {
        let describe = |row: &Bytes| {
            let (naming, values) = (&context.partitions, context.partition_values(row)?);
            let texts =
                values.iter().zip(&naming.fields).map(|(value, field)| naming.text(value, field));
            let top = context.options.data_file_path_directory().map(|top| format!("{top}/"));
            Ok((texts.collect::<Result<_>>()?, top.unwrap_or_default() + &naming.path(&values)?))
        };
        let partitions = touched(data, false).into_iter().map(describe).collect::<Result<_>>()?;
        self.add_partitions(partitions).await
    }

    async fn add_partitions(&self, partitions: Vec<(Vec<String>, String)>) -> Result<()> {
        if partitions.is_empty() {
            return Ok(());
        }
        let Self(hive, name) = self;
        let mut record = hive.require(name).await?;
        let location = record.location().unwrap_or_default().to_owned();
        let partition = |(values, folder): (Vec<String>, String)| {
            let mut storage = record.storage().clone();
            storage.location = Some(format!("{location}/{folder}").into());
            Partition {
                values: Some(values.into_iter().map(Into::into).collect()),
                db_name: record.0.db_name.clone(),
                table_name: record.0.table_name.clone(),
                sd: Some(storage),
                ..Default::default()
            }
        };
        let request = AddPartitionsRequest {
            db_name: name.database.clone().into(),
            tbl_name: name.table.clone().into(),
            parts: partitions.into_iter().map(partition).collect(),
            if_not_exists: true,
            need_result: Some(false),
            ..Default::default()
        };
        let add = || {
            let request = request.clone();
            hive.client.call(|hms| async move { hms.add_partitions_req(request).await })
        };
        // Of two writers that add one partition at once, the loser finds it there the second time.
        if add().await.is_err() {
            add().await?;
        }
        Ok(())
    }

    async fn remove_partition(&self, name: String) -> Result<()> {
        let Identifier { database, table } = self.1.clone();
        let dropped = self.0.client.call(|hms| async move {
            hms.drop_partition_by_name(database.into(), table.into(), name.into(), false).await
        });
        unless_missing(dropped.await).map(drop)
    }

    async fn after_commit(&self, context: &Context, data: &[ManifestEntry]) -> Result<()> {
        let mut emptied = &touched(data, true) - &touched(data, false);
        if emptied.is_empty() {
            return Ok(());
        }
        let others = branches::names(&context.storage.on_branch(None)).await?;
        for branch in others.iter().map(|name| Some(name.as_str())).chain([None]) {
            let context = context.on_branch(branch).await?;
            let latest = snapshots::latest(&context.storage).await?;
            for entry in
                Snapshot::new(&context, latest.clone()).entries(&Selection::default()).await?
            {
                emptied.remove(&entry.bucket.partition);
            }
        }
        for row in emptied {
            self.remove_partition(context.partitions.path(&context.partition_values(row)?)?)
                .await?;
        }
        Ok(())
    }

    async fn store_schema(
        &self,
        context: &Context,
        schema: &TableSchema,
        _: &[SchemaChange],
    ) -> Result<bool> {
        let (Self(hive, name), old) = (self, &context.stored.definition);
        let key = "metastore.partitioned-table";
        if old.options.get(key) != schema.definition.options.get(key)
            && !old.partition_keys.is_empty()
        {
            return Err(Error::invalid(format!("a metastore cannot change '{key}' of a table")));
        }
        if !schemas::create(&context.storage, schema).await? {
            return Ok(false);
        }
        let synced = async {
            let mut record = hive.require(name).await?;
            record.describe(&schema.definition, Some(old));
            hive.alter(name, record).await
        };
        // Hive refuses changes that Paimon allows, and a schema cannot be taken back safely.
        if context.storage.branch().is_none()
            && let Err(error) = synced.await
        {
            tracing::warn!(
                "table {name} is altered, but Hive still shows its old columns: {error}"
            );
        }
        Ok(true)
    }
}
