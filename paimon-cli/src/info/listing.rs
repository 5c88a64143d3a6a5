//! The rows of `$snapshots` and `$files`.

use anyhow::{Context, Result};
use datafusion::arrow::array::{AsArray, RecordBatch};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::DataType;
use paimon_core::{Catalog, Identifier, ScanRequest};

pub(crate) struct Snapshot {
    pub id: i64,
    pub kind: String,
    pub time: String,
    pub records: String,
}

impl Snapshot {
    pub(crate) fn changes_rows(&self) -> bool {
        matches!(self.kind.as_str(), "APPEND" | "OVERWRITE")
    }
}

/// From the oldest snapshot to the newest.
pub(crate) struct History(pub Vec<Snapshot>);

impl History {
    pub(crate) async fn of(catalog: &dyn Catalog, name: &Identifier) -> Result<Self> {
        let columns = ["snapshot_id", "commit_kind", "commit_time", "total_record_count"];
        let snapshot = |[id, kind, time, records]: [String; 4]| {
            let time = time.replace('T', " ").chars().take("2026-01-01 00:00:00".len()).collect();
            Ok(Snapshot { id: id.parse()?, kind, time, records })
        };
        let rows = rows(catalog, name, "snapshots", columns).await?;
        let mut snapshots = rows.into_iter().map(snapshot).collect::<Result<Vec<_>>>()?;
        snapshots.sort_by_key(|snapshot| snapshot.id);
        Ok(Self(snapshots))
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct DataFile {
    pub partition: String,
    pub bucket: i32,
    pub level: usize,
    pub bytes: u64,
    pub records: u64,
}

/// Sorted by partition, bucket and level.
pub(crate) async fn files(catalog: &dyn Catalog, name: &Identifier) -> Result<Vec<DataFile>> {
    let columns = ["partition", "bucket", "level", "file_size_in_bytes", "record_count"];
    let file = |[partition, bucket, level, bytes, records]: [String; 5]| {
        let (bucket, level) = (bucket.parse()?, level.parse()?);
        Ok(DataFile { partition, bucket, level, bytes: bytes.parse()?, records: records.parse()? })
    };
    let rows = rows(catalog, name, "files", columns).await?;
    let mut files = rows.into_iter().map(file).collect::<Result<Vec<_>>>()?;
    files.sort();
    Ok(files)
}

/// As text, in which null is empty.
async fn rows<const N: usize>(
    catalog: &dyn Catalog,
    name: &Identifier,
    system: &str,
    columns: [&str; N],
) -> Result<Vec<[String; N]>> {
    let table =
        catalog.table(&Identifier::new(&name.database, format!("{}${system}", name.table))).await?;
    let mut request = ScanRequest::default();
    request.columns = Some(columns.map(String::from).into());
    let mut rows = Vec::new();
    for batch in table.scan(request).await?.collect().await? {
        let text = |batch: &RecordBatch, name| {
            anyhow::Ok(cast(
                batch.column_by_name(name).context("a column is missing")?,
                &DataType::Utf8,
            )?)
        };
        let texts = columns.iter().map(|name| text(&batch, name)).collect::<Result<Vec<_>>>()?;
        let row = |row| {
            std::array::from_fn(|column| texts[column].as_string::<i32>().value(row).to_owned())
        };
        rows.extend((0..batch.num_rows()).map(row));
    }
    Ok(rows)
}
