//! `$files`, `$table_indexes` and `$manifests`: what one snapshot is made of.

use serde_json::{Value, json};

use super::listing::{Listing, Rows};
use super::text;
use crate::error::Result;
use crate::metadata::{Context, Selection, Snapshot, manifests};
use crate::predicate::ColumnStats;
use crate::scan::chosen_snapshot;
use crate::spec::{DataFile, DeletionRange, FileSource, IndexEntry, ManifestEntry, ManifestMeta};
use crate::types::{Field, Schema, binary_row};

pub(super) const LISTINGS: &[Listing] = &[
    Listing {
        name: "files",
        columns: "partition STRING, bucket INT NOT NULL, file_path STRING NOT NULL, \
            file_format STRING NOT NULL, schema_id BIGINT NOT NULL, level INT NOT NULL, \
            record_count BIGINT NOT NULL, file_size_in_bytes BIGINT NOT NULL, min_key STRING, \
            max_key STRING, null_value_counts STRING NOT NULL, min_value_stats STRING NOT NULL, \
            max_value_stats STRING NOT NULL, min_sequence_number BIGINT, \
            max_sequence_number BIGINT, creation_time TIMESTAMP(3), deleteRowCount BIGINT, \
            file_source STRING, first_row_id BIGINT, write_cols ARRAY<STRING>",
        rows: |context| Box::pin(files(context)),
    },
    Listing {
        name: "table_indexes",
        columns: "partition STRING, bucket INT NOT NULL, index_type STRING NOT NULL, \
            file_name STRING NOT NULL, file_size BIGINT NOT NULL, row_count BIGINT NOT NULL, \
            dv_ranges ARRAY<ROW<f0 STRING NOT NULL, f1 INT NOT NULL, f2 INT NOT NULL, \
            _CARDINALITY BIGINT>>, row_range_start BIGINT, row_range_end BIGINT, \
            index_field_id INT, index_field_name STRING",
        rows: |context| Box::pin(table_indexes(context)),
    },
    Listing {
        name: "manifests",
        columns: "file_name STRING NOT NULL, file_size BIGINT NOT NULL, \
            num_added_files BIGINT NOT NULL, num_deleted_files BIGINT NOT NULL, \
            schema_id BIGINT NOT NULL, min_partition_stats STRING, max_partition_stats STRING, \
            min_row_id BIGINT, max_row_id BIGINT",
        rows: |context| Box::pin(manifests(context)),
    },
];

async fn files(context: &Context) -> Result<Rows> {
    let snapshot = chosen_snapshot(context).await?;
    let mut rows = Vec::new();
    for entry in Snapshot::new(context, snapshot.clone()).entries(&Selection::default()).await? {
        let written_under = context.schema_at(entry.file.schema_id).await?;
        rows.push(file_row(context, &entry, &written_under.definition)?);
    }
    Ok(rows)
}

fn file_row(context: &Context, entry: &ManifestEntry, written_under: &Schema) -> Result<Value> {
    let (file, kinds) = (&entry.file, &context.layout.key_kinds);
    let path = format!("{}/{}", context.bucket_folder(&entry.bucket)?, file.name);
    let key = |row: &[u8]| -> Result<Option<String>> {
        let values = binary_row::decode(row, kinds)?;
        let texts = values.iter().zip(kinds).map(|(value, kind)| text::value(value, kind));
        Ok(Some(text::list(texts.collect::<Result<Vec<_>>>()?)).filter(|_| !kinds.is_empty()))
    };
    let mut fields: Vec<_> = context.schema.fields.iter().collect();
    fields.sort_by_key(|field| &field.name);
    let (mut nulls, mut minimums, mut maximums) = (Vec::new(), Vec::new(), Vec::new());
    for field in fields {
        let (old, stats) = value_stats(file, written_under, field);
        nulls.push(format!("{}={}", field.name, text::or_null(stats.nulls)));
        minimums.push(format!("{}={}", field.name, text::value(&stats.min, old.kind())?));
        maximums.push(format!("{}={}", field.name, text::value(&stats.max, old.kind())?));
    }
    Ok(json!([
        text::partition(context, &entry.bucket.partition)?,
        entry.bucket.bucket,
        file.external_path.clone().unwrap_or_else(|| context.storage.locate(&path)),
        file.name.rsplit('.').next(),
        file.schema_id,
        file.level,
        file.rows,
        file.size,
        key(&file.min_key)?,
        key(&file.max_key)?,
        text::braced(nulls),
        text::braced(minimums),
        text::braced(maximums),
        file.min_sequence,
        file.max_sequence,
        file.creation_time,
        file.delete_rows,
        file.source.map(|source| if source == FileSource::Append { "APPEND" } else { "COMPACT" }),
        file.first_row_id,
        file.write_columns,
    ]))
}

/// A column as it was when the file was written, and its statistics.
fn value_stats<'a>(
    file: &DataFile,
    written_under: &'a Schema,
    field: &'a Field,
) -> (&'a Field, ColumnStats) {
    let fields = &written_under.fields;
    let Some(position) = fields.iter().position(|old| old.id == field.id) else {
        return (field, ColumnStats::all_null(file.rows));
    };
    let old = &fields[position];
    let position = match file.value_stats_columns.as_ref().or(file.write_columns.as_ref()) {
        Some(names) => names.iter().position(|name| *name == old.name),
        None => Some(position),
    };
    let stats = position.map(|position| file.value_stats.column(position, old.kind(), file.rows));
    (old, stats.unwrap_or(ColumnStats::UNKNOWN))
}

async fn table_indexes(context: &Context) -> Result<Rows> {
    let snapshot = chosen_snapshot(context).await?;
    let range = |r: &DeletionRange| json!([r.data_file, r.offset, r.length, r.cardinality]);
    let row = |entry: &IndexEntry| {
        Ok(json!([
            text::partition(context, &entry.bucket.partition)?,
            entry.bucket.bucket,
            entry.kind.as_str(),
            entry.name,
            entry.size,
            entry.rows,
            entry.deletion_ranges.as_ref().map(|ranges| Vec::from_iter(ranges.iter().map(range))),
        ]))
    };
    Snapshot::new(context, snapshot.clone()).index().await?.iter().map(row).collect()
}

async fn manifests(context: &Context) -> Result<Rows> {
    let table = &context.storage;
    let Some(snapshot) = chosen_snapshot(context).await? else { return Ok(Vec::new()) };
    let mut all = manifests::of_snapshot(table, &snapshot).await?;
    if let Some(list) = &snapshot.changelog_manifest_list {
        let size = snapshot.changelog_manifest_list_size;
        all.extend_from_slice(&manifests::read_list(table, list, size).await?);
    }
    let row = |manifest: &ManifestMeta| {
        Ok(json!([
            manifest.name,
            manifest.size,
            manifest.added,
            manifest.deleted,
            manifest.schema_id,
            text::partition(context, &manifest.partition_stats.min)?,
            text::partition(context, &manifest.partition_stats.max)?,
            manifest.min_row_id,
            manifest.max_row_id,
        ]))
    };
    all.iter().map(row).collect()
}
