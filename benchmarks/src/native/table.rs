//! The operations, done with paimon-core's public API.

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, bail};
use arrow::array::{ArrayRef, Int64Array, RecordBatch};
use paimon_core::{
    Catalog, Field, Identifier, Literal, ScanRequest, Schema, Table, WriteMode, block_on,
    call_procedure, open_catalog,
};

use super::sums::{self, Sums};
use super::{on_all_cores, timed};
use crate::data::{Digest, History, Shape};
use crate::protocol::{Answer, Operation, Warehouse};

pub(crate) async fn catalog(warehouse: &Warehouse) -> Result<Arc<dyn Catalog>> {
    let mut options = warehouse.storage.clone();
    options.insert("warehouse".into(), warehouse.location.clone());
    Ok(open_catalog(options).await?)
}

pub(crate) async fn open(warehouse: &Warehouse) -> Result<Table> {
    Ok(catalog(warehouse).await?.table(&Identifier::new("default", "t")).await?)
}

pub(super) async fn open_by_path(warehouse: &Warehouse) -> Result<Table> {
    let folder = format!("{}/default.db/t", warehouse.location);
    Ok(Table::open(&folder, warehouse.storage.clone()).await?)
}

pub(super) async fn create(catalog: &dyn Catalog, definition: Operation) -> Result<Answer> {
    let Operation::Create { columns, primary_keys, partition_keys, options } = definition else {
        bail!("not a table's definition")
    };
    let fields = columns.iter().map(|(name, sql)| Ok(Field::new(name, sql.parse()?)));
    let mut schema = Schema::new(fields.collect::<Result<Vec<_>>>()?)
        .with_primary_keys(primary_keys)
        .with_partition_keys(partition_keys);
    schema.options = options;
    catalog.create_table(&Identifier::new("default", "t"), schema).await?;
    Ok(Answer::default())
}

pub(super) async fn write(
    table: &Table,
    commits: &[Vec<RecordBatch>],
    long_lived: bool,
) -> Result<Answer> {
    let mut answer = Answer::default();
    let mut kept = None;
    for (index, batches) in commits.iter().enumerate() {
        let start = Instant::now();
        let mut write = match kept.take() {
            Some(write) => write,
            None => table.begin_write(WriteMode::Append).await?,
        };
        for batch in batches {
            write.write(batch.clone()).await?;
        }
        if long_lived && index + 1 < commits.len() {
            let message = write.prepare_commit(index as i64).await?;
            write.commit_prepared(message).await?;
            kept = Some(write);
        } else {
            write.commit().await?;
        }
        answer.seconds.push(start.elapsed().as_secs_f64());
    }
    Ok(answer)
}

pub(super) async fn write_generated(table: &Table, shape: Shape, rows: u64) -> Result<Answer> {
    let start = Instant::now();
    let mut write = table.begin_write(WriteMode::Append).await?;
    for batch in History::load_only(shape, rows).batches(0) {
        write.write(batch?).await?;
    }
    write.commit().await?;
    Ok(Answer { seconds: vec![start.elapsed().as_secs_f64()], ..Answer::default() })
}

pub(super) fn scan(table: &Table) -> Result<Answer> {
    let (batches, answer) = timed(|| {
        block_on(async { Ok(table.scan(ScanRequest::default()).await?.collect().await?) })
    })?;
    Ok(Answer { digest: Some(Digest::of_batches(&batches)?), ..answer })
}

pub(super) fn stream(table: &Table) -> Result<Answer> {
    let (digests, answer) = timed(|| {
        let scan = block_on(table.scan(ScanRequest::default()))?;
        on_all_cores(scan.splits(), |split| {
            scan.read_blocking(split).map(|batch| Digest::of_batch(&batch?)).sum::<Result<Digest>>()
        })
    })?;
    Ok(Answer { digest: Some(digests.into_iter().sum()), ..answer })
}

pub(super) fn sum(table: &Table) -> Result<Answer> {
    let (parts, answer) = timed(|| {
        let mut request = ScanRequest::default();
        request.columns = Some(sums::COLUMNS.map(String::from).into());
        let scan = block_on(table.scan(request))?;
        on_all_cores(scan.splits(), |split| Sums::of(scan.read_blocking(split)))
    })?;
    Ok(Answer { sums: Some(Sums::total(&parts)), ..answer })
}

pub(super) fn lookup(table: &Table, keys: &[i64]) -> Result<Answer> {
    let (mut rows, mut seconds) = (Vec::new(), Vec::new());
    for &key in keys {
        let key = RecordBatch::try_from_iter([(
            "id",
            Arc::new(Int64Array::from(vec![key])) as ArrayRef,
        )])?;
        let (row, answer) = timed(|| Ok(block_on(table.lookup(&key))?))?;
        rows.push(row);
        seconds.extend(answer.seconds);
    }
    Ok(Answer { seconds, digest: Some(Digest::of_batches(&rows)?), ..Answer::default() })
}

/// Times a procedure on the table.
pub(super) fn call<'a>(
    warehouse: &Warehouse,
    procedure: &str,
    arguments: impl IntoIterator<Item = (&'a str, Literal)>,
) -> Result<Answer> {
    Ok(call_for_rows(warehouse, procedure, arguments)?.1)
}

pub(super) fn call_for_rows<'a>(
    warehouse: &Warehouse,
    procedure: &str,
    arguments: impl IntoIterator<Item = (&'a str, Literal)>,
) -> Result<(RecordBatch, Answer)> {
    let catalog = block_on(catalog(warehouse))?;
    let arguments = arguments.into_iter().chain([("table", Literal::String("default.t".into()))]);
    let arguments = arguments.map(|(name, value)| (Some(name.to_owned()), value)).collect();
    timed(|| Ok(block_on(call_procedure(&*catalog, "default", procedure, arguments))?))
}

pub(super) fn plan(warehouse: &Warehouse) -> Result<Answer> {
    let (scan, answer) = timed(|| {
        block_on(async { Ok(open(warehouse).await?.scan(ScanRequest::default()).await?) })
    })?;
    Ok(Answer {
        planned_rows: Some(scan.splits().iter().map(|split| split.rows()).sum()),
        ..answer
    })
}
