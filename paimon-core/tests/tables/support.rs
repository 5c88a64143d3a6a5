//! A table of `(k BIGINT, p INT, v INT, s STRING)` in a temporary warehouse.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int32Array, Int64Array, RecordBatch, StringArray};
use arrow::datatypes::{Int32Type, Int64Type};
use paimon_core::{
    Catalog, Field, Identifier, Literal, Predicate, Result, RowKind, Scan, ScanRequest, Schema,
    Table, WriteMode, block_on, call_procedure, open_catalog,
};
use tempfile::TempDir;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Row {
    pub k: i64,
    pub p: i32,
    pub v: Option<i32>,
    pub s: Option<String>,
}

pub(crate) fn row(k: i64, p: i32, v: i32) -> Row {
    Row { k, p, v: Some(v), s: None }
}

pub(crate) struct Fixture {
    pub folder: TempDir,
    pub catalog: Arc<dyn Catalog>,
    pub table: Table,
}

pub(crate) fn name() -> Identifier {
    Identifier::new("default", "t")
}

impl Fixture {
    /// `options` are `key=value` words, and may include `primary-key` and `partition`.
    pub(crate) fn new(options: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let warehouse = BTreeMap::from([("warehouse".into(), folder.path().display().to_string())]);
        let catalog = block_on(open_catalog(warehouse)).unwrap();
        let columns = [("k", "BIGINT"), ("p", "INT"), ("v", "INT"), ("s", "STRING")];
        let mut schema =
            Schema::new(columns.map(|(name, kind)| Field::new(name, kind.parse().unwrap())));
        for (key, value) in options.split_whitespace().map(|word| word.split_once('=').unwrap()) {
            schema = schema.with_option(key, value);
        }
        let table = block_on(catalog.create_table(&name(), schema)).unwrap();
        Self { folder, catalog, table }
    }

    pub(crate) fn write(&self, mode: WriteMode, batch: RecordBatch) -> Result<Option<i64>> {
        block_on(async {
            let mut write = self.table.begin_write(mode).await?;
            write.write(batch).await?;
            Ok(write.commit().await?.snapshot_id)
        })
    }

    pub(crate) fn insert(&self, rows: &[Row]) {
        self.write(WriteMode::Append, batch(rows)).unwrap();
    }

    pub(crate) fn scan(&self, filter: Option<Predicate>, target_splits: usize) -> Scan {
        let mut request = ScanRequest::default();
        (request.filter, request.target_splits) = (filter, Some(target_splits));
        block_on(self.table.scan(request)).unwrap()
    }

    /// Sorted.
    pub(crate) fn rows(&self) -> Vec<Row> {
        sorted(collect(&self.scan(None, 2)))
    }

    pub(crate) fn call(&self, procedure: &str, named: &[(&str, Literal)]) -> Result<RecordBatch> {
        let named = named.iter().map(|(name, value)| (Some(name.to_string()), value.clone()));
        let arguments = [(None, text("default.t"))].into_iter().chain(named).collect();
        block_on(call_procedure(self.catalog.as_ref(), "default", procedure, arguments))
    }

    /// The files under the warehouse whose names start with `prefix`.
    pub(crate) fn files(&self, prefix: &str) -> Vec<PathBuf> {
        fn walk(path: &Path) -> Vec<PathBuf> {
            match std::fs::read_dir(path) {
                Ok(entries) => entries.flat_map(|entry| walk(&entry.unwrap().path())).collect(),
                Err(_) => vec![path.to_owned()],
            }
        }
        let mut files = walk(self.folder.path());
        files.retain(|file| file.file_name().unwrap().to_str().unwrap().starts_with(prefix));
        files
    }
}

pub(crate) fn text(value: &str) -> Literal {
    Literal::String(value.into())
}

pub(crate) fn sorted(mut rows: Vec<Row>) -> Vec<Row> {
    rows.sort();
    rows
}

pub(crate) fn batch(rows: &[Row]) -> RecordBatch {
    changes(rows, &vec![RowKind::Insert; rows.len()])
}

pub(crate) fn changes(rows: &[Row], kinds: &[RowKind]) -> RecordBatch {
    let columns: [(&str, ArrayRef); 5] = [
        ("k", Arc::new(Int64Array::from_iter_values(rows.iter().map(|row| row.k)))),
        ("p", Arc::new(Int32Array::from_iter_values(rows.iter().map(|row| row.p)))),
        ("v", Arc::new(Int32Array::from_iter(rows.iter().map(|row| row.v)))),
        ("s", Arc::new(StringArray::from_iter(rows.iter().map(|row| row.s.as_deref())))),
        (
            RowKind::COLUMN,
            Arc::new(StringArray::from_iter_values(kinds.iter().map(|k| k.as_str()))),
        ),
    ];
    RecordBatch::try_from_iter(columns).unwrap()
}

pub(crate) fn collect(scan: &Scan) -> Vec<Row> {
    block_on(scan.collect()).unwrap().iter().flat_map(rows_of).collect()
}

pub(crate) fn rows_of(batch: &RecordBatch) -> Vec<Row> {
    let k = batch["k"].as_primitive::<Int64Type>().values().iter();
    let p = batch["p"].as_primitive::<Int32Type>().values().iter();
    let values = batch["v"].as_primitive::<Int32Type>().iter().zip(batch["s"].as_string_view());
    k.zip(p)
        .zip(values)
        .map(|((k, p), (v, s))| Row { k: *k, p: *p, v, s: s.map(Into::into) })
        .collect()
}
