//! The statements that name partitions.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Int64Array, RecordBatch};
use futures::TryStreamExt;
use paimon_core::{Comparison, ErrorKind, Literal, Predicate, Scan, ScanRequest, Table};

use super::error::{Failure, Result, tolerate};
use super::syntax::PartitionSpec;
use super::{Options, SqlSession};

pub(super) type Partition = Vec<(String, Literal)>;

impl SqlSession {
    pub(super) fn partition(&self, table: &Table, spec: PartitionSpec) -> Result<Partition> {
        self.partition_values(table, spec)?.iter().map(|value| value.literal()).collect()
    }

    /// With no values in `spec`, the whole table.
    pub(super) async fn existing_partition(
        &self,
        table: &Table,
        spec: PartitionSpec,
    ) -> Result<Partition> {
        let typed = Vec::from_iter(spec.iter().map(|(name, value)| format!("{name} = {value}")));
        let partition = self.partition(table, spec)?;
        if partition.is_empty() || !table.partitions_with(&partition).await?.is_empty() {
            return Ok(partition);
        }
        let message = format!("{} has no partition ({})", table.name(), typed.join(", "));
        Err(Failure::new(ErrorKind::NotFound, message))
    }

    pub(super) async fn truncate(&self, name: &[String], spec: PartitionSpec) -> Result<()> {
        let table = self.catalogs.table(name, Options::new()).await?;
        let found = self.existing_partition(&table, spec).await.map_err(Into::into);
        if let Some(partition) = tolerate(found, ErrorKind::NotFound, true)? {
            table.clear(&[partition]).await?;
        }
        Ok(())
    }

    /// Drops all of them or none.
    pub(super) async fn drop_partitions(
        &self,
        name: &[String],
        specs: Vec<PartitionSpec>,
        if_exists: bool,
    ) -> Result<()> {
        let (table, mut partitions) =
            (self.catalogs.table(name, Options::new()).await?, Vec::new());
        for spec in specs {
            let found = self.existing_partition(&table, spec).await.map_err(Into::into);
            partitions.extend(tolerate(found, ErrorKind::NotFound, if_exists)?);
        }
        if !partitions.is_empty() {
            table.drop_partitions(&partitions).await?;
        }
        Ok(())
    }

    pub(super) async fn add_partitions(
        &self,
        name: &[String],
        specs: Vec<PartitionSpec>,
        if_not_exists: bool,
    ) -> Result<()> {
        let table = self.catalogs.table(name, Options::new()).await?;
        for spec in specs {
            let added = table.add_partition(&self.partition(&table, spec)?).await;
            tolerate(added, ErrorKind::AlreadyExists, if_not_exists)?;
        }
        Ok(())
    }

    /// The files, bytes and rows of some partitions of a format table.
    pub(super) async fn measure(
        &self,
        name: &[String],
        spec: PartitionSpec,
        counts_rows: bool,
    ) -> Result<RecordBatch> {
        let table = self.catalogs.table(name, Options::new()).await?;
        if !table.is_format_table() {
            let refusal =
                Failure::unsupported("ANALYZE TABLE of some partitions of a Paimon table");
            return Err(refusal.followed_by(&format!("; see {}$partitions", table.name())));
        }
        let scan = counting_scan(&table, &self.existing_partition(&table, spec).await?).await?;
        let mut rows = 0;
        for split in scan.splits().iter().filter(|_| counts_rows) {
            let add =
                |sum, batch: RecordBatch| std::future::ready(Ok(sum + batch.num_rows() as u64));
            rows = scan.read(split).try_fold(rows, add).await?;
        }
        let number = |count: Option<u64>| {
            Arc::new(Int64Array::from(vec![count.map(u64::cast_signed)])) as ArrayRef
        };
        Ok(RecordBatch::try_from_iter([
            ("file_count", number(Some(scan.splits().len() as u64))),
            ("file_size_in_bytes", number(Some(scan.statistics().bytes))),
            ("record_count", number(counts_rows.then_some(rows))),
        ])?)
    }
}

/// A scan of no columns.
pub(super) async fn counting_scan(table: &Table, partition: &Partition) -> Result<Scan> {
    let conjuncts = partition.iter().cloned().map(|(column, value)| match value {
        Literal::Null => Predicate::IsNull(column),
        value => Predicate::Compare(column, Comparison::Eq, value),
    });
    let mut request = ScanRequest::default();
    (request.columns, request.filter) =
        (Some(Vec::new()), Some(Predicate::And(conjuncts.collect())));
    Ok(table.scan(request).await?)
}
