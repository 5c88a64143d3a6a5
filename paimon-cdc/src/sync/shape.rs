//! The columns, keys and options that a source's table has in the lake, and its rows in that shape.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use arrow::array::{ArrayRef, Int8Array, RecordBatch, StringViewArray, TimestampMillisecondArray};
use paimon_core::{DataType, Field, RowKind, Schema, TypeKind};
use paimon_files::wider;

use super::{Changes, SourceColumn, SourceName, SourceTable, SyncRequest, Traits, TypeMapping};

const METADATA: [&str; 4] = ["database_name", "schema_name", "table_name", "op_ts"];

impl SyncRequest {
    pub(super) fn check_metadata(&self, traits: &Traits) -> Result<()> {
        let known = Vec::from_iter(indexmap::IndexSet::<&str>::from_iter(
            [&METADATA, traits.metadata].concat(),
        ));
        match self.metadata_columns.iter().find(|name| !known.contains(&name.as_str())) {
            Some(name) => bail!("--metadata_column takes {}, not '{name}'", known.join(", ")),
            None => Ok(()),
        }
    }

    /// Those that the source does not add by itself, each with its column's name.
    fn metadata(&self) -> impl Iterator<Item = (&str, String)> {
        let own = self
            .metadata_columns
            .iter()
            .filter(|name| !self.metadata_of_source.contains(&name.as_str()));
        own.map(|name| (name.as_str(), format!("{}{name}", self.metadata_column_prefix)))
    }

    /// The source's columns, followed by the computed ones and the metadata.
    pub(super) fn columns_of(&self, table: &SourceTable) -> Result<Vec<SourceColumn>> {
        let mut columns = table.columns.clone();
        for SourceColumn { data_type, .. } in &mut columns {
            data_type.nullable |= self.maps(TypeMapping::ToNullable);
            let is_text = matches!(data_type.kind, TypeKind::Char(_) | TypeKind::VarChar(_));
            if is_text && self.maps(TypeMapping::CharToString) {
                data_type.kind = TypeKind::STRING;
            }
        }
        let add = |columns: &mut Vec<SourceColumn>, name: String, kind| {
            ensure!(
                columns.iter().all(|column| column.name != name),
                "it has a column `{name}` already, so a computed or metadata column needs another name"
            );
            let data_type = DataType::new(kind);
            columns.push(SourceColumn { id: None, name, data_type, comment: None });
            Ok(())
        };
        for computed in &self.computed_columns {
            match computed.kind(&columns)? {
                Some(kind) => add(&mut columns, computed.name.clone(), kind)?,
                None => ensure!(
                    self.table.is_none(),
                    "it lacks the column that `{}` is computed from",
                    computed.name
                ),
            }
        }
        for (what, name) in self.metadata() {
            let kind = if what == "op_ts" { TypeKind::TimestampLtz(3) } else { TypeKind::STRING };
            add(&mut columns, name, kind)?;
        }
        Ok(columns)
    }

    /// Whether the source's key is enough to tell a column's value.
    pub(super) fn follows_from(&self, column: &String, table: &SourceTable) -> bool {
        let position = self.computed_columns.iter().position(|it| it.name == *column);
        let mut earlier = self.computed_columns[..position.map_or(0, |at| at + 1)].iter().rev();
        let origin = earlier.try_fold(column, |name, computed| match computed.name == *name {
            true => computed.input().ok_or(computed.is_constant()),
            false => Ok(name),
        });
        origin.map_or_else(
            |is_constant| is_constant,
            |name| {
                table.key.contains(name)
                    || self.metadata().any(|(what, own)| own == *name && what != "op_ts")
            },
        )
    }

    /// Whether a new table's key would need more of an old row than the source's key.
    pub(crate) fn leaves_key_of(&self, table: &SourceTable) -> bool {
        let key =
            self.columns_of(table).and_then(|columns| self.present(&self.primary_keys, &columns));
        key.is_ok_and(|key| !key.iter().all(|column| self.follows_from(column, table)))
    }

    /// The source's column that a column of the lake is, or is computed from.
    pub(crate) fn origin_of(&self, column: &str) -> Option<String> {
        let mut computed = self.computed_columns.iter().rev();
        let origin = computed.try_fold(column, |name, it| match it.name == name {
            true => it.input().map(String::as_str),
            false => Some(name),
        })?;
        let what = origin.strip_prefix(&self.metadata_column_prefix);
        self.metadata_columns.iter().all(|name| Some(&**name) != what).then(|| origin.into())
    }

    /// Columns that are asked for count only in tables that have them all.
    fn present(&self, asked: &[String], columns: &[SourceColumn]) -> Result<Vec<String>> {
        match asked.iter().find(|name| columns.iter().all(|column| column.name != **name)) {
            Some(name) if self.table.is_some() => bail!("it has no column `{name}`"),
            Some(_) => Ok(Vec::new()),
            None => Ok(asked.to_vec()),
        }
    }

    /// The key and the partition columns that the request gives to a table.
    pub(super) fn asked_keys(
        &self,
        name: &SourceName,
        columns: &[SourceColumn],
    ) -> Result<[Vec<String>; 2]> {
        let partition = name.entry_in(&self.multiple_table_partition_keys);
        let partition = partition.unwrap_or(&self.partition_keys);
        Ok([self.present(&self.primary_keys, columns)?, self.present(partition, columns)?])
    }

    /// The definition of a new table.
    pub(super) fn schema_of(
        &self,
        name: &SourceName,
        table: &SourceTable,
        columns: &[SourceColumn],
    ) -> Result<Schema> {
        let [mut key, partition] = self.asked_keys(name, columns)?;
        if key.is_empty() && self.sync_primary_keys_from_source_schema {
            key.clone_from(&table.key);
        }
        let fields = columns.iter().map(SourceColumn::field);
        let mut schema = Schema::new(fields).with_primary_keys(key).with_partition_keys(partition);
        schema.comment.clone_from(&table.comment);
        for (key, value) in &self.table_conf {
            match self.suits(key, &schema) {
                true => drop(schema.options.insert(key.clone(), value.clone())),
                false => tracing::warn!("{name} has no primary key, so it does without '{key}'"),
            }
        }
        // Flink's streams would otherwise pass over a TRUNCATE and a second copy.
        let producer = schema.options.get("changelog-producer");
        if !schema.primary_keys.is_empty()
            && producer.is_none_or(|it| it == "none" || it == "input")
        {
            schema.options.entry("streaming-read-overwrite".into()).or_insert("true".into());
        }
        Ok(schema)
    }

    /// Options for a whole database are mostly meant for its tables with a key.
    pub(super) fn suits(&self, option: &str, schema: &Schema) -> bool {
        let needs_key = match option {
            "bucket" => !self.table_conf.contains_key("bucket-key"),
            "changelog-producer" | "merge-engine" | "streaming-read-overwrite" => true,
            _ => false,
        };
        !needs_key || !schema.primary_keys.is_empty() || self.table.is_some()
    }

    /// The changes with their computed and metadata columns, and their kinds.
    pub(super) fn batch_of(
        &self,
        name: &SourceName,
        table: &SourceTable,
        changes: &Changes,
    ) -> Result<RecordBatch> {
        let rows = changes.kinds.len();
        let names = table.columns.iter().map(|column| column.name.clone());
        let mut columns = Vec::from_iter(names.zip(changes.columns.iter().cloned()));
        for computed in &self.computed_columns {
            let array = computed.evaluate(&columns, rows);
            let array = array.with_context(|| format!("column `{}`", computed.name))?;
            columns.extend(array.map(|array| (computed.name.clone(), array)));
        }
        for (what, column) in self.metadata() {
            let text = |text: Option<&str>| -> ArrayRef {
                Arc::new(StringViewArray::from_iter(std::iter::repeat_n(text, rows)))
            };
            let array = match what {
                "database_name" => text(Some(&name.database)),
                "schema_name" => text(name.schema.as_deref()),
                "table_name" => text(Some(&name.table)),
                _ => {
                    let times = (0..rows).map(|row| changes.times.get(row).copied());
                    Arc::new(TimestampMillisecondArray::from_iter(times).with_timezone("UTC"))
                }
            };
            columns.push((column, array));
        }
        if changes.kinds.iter().any(|kind| *kind != RowKind::Insert as i8) {
            ensure!(
                columns.iter().all(|(name, _)| name != RowKind::COLUMN),
                "a table with a column named `{}` takes only inserts",
                RowKind::COLUMN
            );
            let kinds = Arc::new(Int8Array::from(changes.kinds.clone()));
            columns.push((RowKind::COLUMN.into(), kinds));
        }
        Ok(RecordBatch::try_from_iter(columns)?)
    }
}

impl SourceColumn {
    pub(super) fn field(&self) -> Field {
        let mut field = Field::new(&self.name, self.data_type.clone());
        field.description.clone_from(&self.comment);
        field
    }
}

/// The columns of one table that holds the rows of all shards.
pub(super) fn merged(shards: Vec<Vec<SourceColumn>>) -> Result<Vec<SourceColumn>> {
    let mut shards = shards.into_iter();
    let mut all = shards.next().unwrap_or_default();
    for shard in shards {
        for column in &mut all {
            column.id = None;
            column.data_type.nullable |= shard.iter().all(|own| own.name != column.name);
        }
        for own in shard {
            let Some(known) = all.iter_mut().find(|known| known.name == own.name) else {
                let data_type = own.data_type.with_nullable(true);
                all.push(SourceColumn { id: None, data_type, ..own });
                continue;
            };
            let (one, other) = (&known.data_type.kind, &own.data_type.kind);
            known.data_type.kind = wider(one, other).with_context(|| {
                format!("column `{}` is {one} in one shard and {other} in another", own.name)
            })?;
            known.data_type.nullable |= own.data_type.nullable;
        }
    }
    Ok(all)
}
