//! `$partitions`, `$buckets` and `$statistics`: sums over one snapshot.

use std::collections::BTreeMap;

use serde_json::json;

use super::listing::{Listing, Rows};
use super::text;
use crate::error::{Error, Result};
use crate::metadata::{Context, LiveBucket, Selection, Snapshot};
use crate::scan::chosen_snapshot;
use crate::spec::Statistics;
use crate::types::java_text;

pub(super) const LISTINGS: &[Listing] = &[
    Listing {
        name: "partitions",
        columns: "partition STRING, record_count BIGINT NOT NULL, \
            file_size_in_bytes BIGINT NOT NULL, file_count BIGINT NOT NULL, \
            last_update_time TIMESTAMP(3), created_at TIMESTAMP(3), created_by STRING, \
            updated_by STRING, options STRING, total_buckets INT NOT NULL, done BOOLEAN NOT NULL, \
            deleted_record_count BIGINT",
        rows: |context| Box::pin(partitions(context)),
    },
    Listing {
        name: "buckets",
        columns: "partition STRING, bucket INT NOT NULL, record_count BIGINT NOT NULL, \
            file_size_in_bytes BIGINT NOT NULL, file_count BIGINT NOT NULL, \
            last_update_time TIMESTAMP(3)",
        rows: |context| Box::pin(buckets(context)),
    },
    Listing {
        name: "statistics",
        columns: "snapshot_id BIGINT NOT NULL, schema_id BIGINT NOT NULL, \
            mergedRecordCount BIGINT, mergedRecordSize BIGINT, colstat STRING",
        rows: |context| Box::pin(statistics(context)),
    },
];

struct Totals {
    rows: u64,
    size: u64,
    files: usize,
    last_update: Option<i64>,
    /// Unknown for deletion vectors from before their sizes were recorded.
    hidden_rows: Option<u64>,
}

impl Totals {
    fn of(buckets: &[&LiveBucket]) -> Self {
        let files = || buckets.iter().flat_map(|bucket| &bucket.files);
        Self {
            rows: files().map(|file| file.meta.rows).sum(),
            size: crate::lsm::total_size(files()),
            files: files().count(),
            last_update: files().filter_map(|file| file.meta.creation_time).max(),
            hidden_rows: files().map(|file| file.hidden_rows()).sum(),
        }
    }
}

async fn all_buckets(context: &Context) -> Result<Vec<LiveBucket>> {
    let snapshot = chosen_snapshot(context).await?;
    Snapshot::new(context, snapshot).buckets(&Selection::default()).await
}

async fn partitions(context: &Context) -> Result<Rows> {
    let (all, naming) = (all_buckets(context).await?, &context.partitions);
    let mut partitions: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for bucket in &all {
        partitions.entry(context.partition_values(&bucket.id.partition)?).or_default().push(bucket);
    }
    let mut rows = Vec::new();
    for (values, buckets) in partitions {
        let mut name = Vec::new();
        for (field, value) in naming.fields.iter().zip(&values) {
            let text = java_text(value, field.kind(), false)?;
            name.push(format!("{}={}", field.name, text.as_ref().unwrap_or(&naming.default_name)));
        }
        let totals = Totals::of(&buckets);
        rows.push(json!([
            name.join("/"),
            totals.rows,
            totals.size,
            totals.files,
            totals.last_update,
            null,
            null,
            null,
            null,
            buckets.iter().map(|bucket| bucket.total_buckets).max(),
            false,
            totals.hidden_rows,
        ]));
    }
    Ok(rows)
}

async fn buckets(context: &Context) -> Result<Rows> {
    let mut all = all_buckets(context).await?;
    all.sort_by(|left, right| left.id.cmp(&right.id));
    let row = |bucket: &LiveBucket| {
        let Totals { rows, size, files, last_update, .. } = Totals::of(&[bucket]);
        let partition = text::partition(context, &bucket.id.partition)?;
        Ok(json!([partition, bucket.id.bucket, rows, size, files, last_update]))
    };
    all.iter().map(row).collect()
}

async fn statistics(context: &Context) -> Result<Rows> {
    let snapshot = chosen_snapshot(context).await?;
    let Some(name) = snapshot.and_then(|snapshot| snapshot.statistics) else { return Ok(vec![]) };
    let (table, path) = (&context.storage, format!("{}/{name}", Statistics::FOLDER));
    let found = Statistics::from_json(&table.read(&path).await?)
        .map_err(|error| error.in_file(table.locate(&path)))?;
    let columns = serde_json::to_string_pretty(&found.col_stats)
        .map_err(|error| Error::internal(error.to_string()))?;
    // Java's JSON has these spaces.
    let columns = if columns == "{}" { "{ }".to_owned() } else { columns.replace("\": ", "\" : ") };
    let Statistics { snapshot_id, schema_id, merged_record_count, merged_record_size, .. } = found;
    Ok(vec![json!([snapshot_id, schema_id, merged_record_count, merged_record_size, columns])])
}
