//! The public handles to a table. They delegate, and hold no logic of their own.

mod lookup;
mod write;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use arrow::array::RecordBatch;
pub use write::{CommitSummary, Write, WriteMode};

use crate::error::{Error, Result};
use crate::metadata::{Context, FilePublisher, Selection, live_entries, schemas};
use crate::scan::{self, Scan, ScanRequest};
use crate::storage::Storage;
use crate::types::Schema;
use crate::{options, validate};

/// A table. Cloning is cheap, and each scan sees the snapshot that is newest when it is planned.
#[derive(Debug, Clone)]
pub struct Table {
    pub(crate) context: Arc<Context>,
}

impl Table {
    /// Opens the table in a folder, given as a path or an `s3://` URL, with no catalog.
    ///
    /// `storage` takes Java's `s3.*` options.
    pub async fn open(location: &str, storage: BTreeMap<String, String>) -> Result<Self> {
        let storage = Storage::connect(location, &storage)?;
        let name = storage.locate("");
        Self::load(name.clone(), storage).await?.ok_or_else(|| {
            Error::not_found(format!("there is no Paimon table at {name}: it has no schema file"))
        })
    }

    pub(crate) async fn load(name: String, storage: Storage) -> Result<Option<Self>> {
        let blame = |error: Error| error.within(format_args!("table {name}"));
        let Some(stored) = schemas::latest(&storage).await.map_err(blame)? else { return Ok(None) };
        let publisher = Arc::new(FilePublisher);
        let context =
            Context::new(name.clone(), storage, publisher, Arc::new(stored), BTreeMap::new());
        Ok(Some(Self { context: context.map_err(blame)? }))
    }

    /// The table with options that hold for this handle alone, as in a `/*+ OPTIONS(...) */` hint.
    ///
    /// An option that names a version, such as `scan.snapshot-id`, gives that version's columns.
    pub async fn with_options(&self, options: BTreeMap<String, String>) -> Result<Self> {
        let context = self.overridden(options).await.map_err(|error| self.context.blame(error))?;
        Ok(Self { context })
    }

    /// `database.table`, or the location of a table that was opened without a catalog.
    pub fn name(&self) -> &str {
        &self.context.name
    }

    /// The columns, keys and options.
    pub fn schema(&self) -> &Schema {
        &self.context.schema
    }

    /// The partitions that have files, sorted, with names such as `dt=20250301/hh=8`.
    pub async fn partitions(&self) -> Result<Vec<String>> {
        let context = &self.context;
        let names = async {
            if context.layout.partition.is_empty() {
                return Err(Error::invalid("it has no partition columns"));
            }
            let snapshot = scan::chosen_snapshot(context).await?;
            let entries = live_entries(context, snapshot.as_ref(), &Selection::default()).await?;
            let rows: BTreeSet<_> =
                entries.into_iter().map(|entry| entry.bucket.partition).collect();
            let name =
                |row: &bytes::Bytes| context.partitions.path(&context.partition_values(row)?);
            rows.iter().map(name).collect::<Result<BTreeSet<_>>>()
        };
        Ok(names.await.map_err(|error| context.blame(error))?.into_iter().collect())
    }

    /// Plans a read.
    pub async fn scan(&self, request: ScanRequest) -> Result<Scan> {
        let planned = async {
            self.context.options.check_readable()?;
            let snapshot = scan::chosen_snapshot(&self.context).await?;
            let context = self.context.for_snapshot(snapshot.as_ref()).await?;
            scan::plan(&context, snapshot.as_ref(), request).await
        };
        planned.await.map_err(|error| self.context.blame(error))
    }

    /// The current rows for a batch of primary keys, whose columns match by name.
    ///
    /// Rows come in the order of their keys' first appearance. An absent key gives no row.
    pub async fn lookup(&self, keys: &RecordBatch) -> Result<RecordBatch> {
        lookup::lookup(&self.context, keys).await.map_err(|error| self.context.blame(error))
    }

    /// Starts a write. Nothing is visible until it commits.
    pub async fn begin_write(&self, mode: WriteMode) -> Result<Write> {
        Write::begin(&self.context, mode).await.map_err(|error| self.context.blame(error))
    }

    async fn overridden(&self, changes: BTreeMap<String, String>) -> Result<Arc<Context>> {
        let old = &self.context;
        let mut dynamic = old.dynamic_options.clone();
        dynamic.extend(changes);
        let mut context = old.with(old.stored.clone(), dynamic.clone())?;
        validate::check_option_change(&old.schema, &context.schema, true)?;
        let is_layout = |key: &&String| options::describes_layout(key);
        let differs = |key: &&String| old.schema.options.get(*key) != dynamic.get(*key);
        if let Some(key) = dynamic.keys().filter(is_layout).find(differs) {
            return Err(Error::invalid(format!("'{key}' can only be changed with ALTER TABLE")));
        }
        validate::check_definition(&context.schema, &context.options)?;
        if scan::travels_in_time(&context)
            && let Some(snapshot) = scan::chosen_snapshot(&context).await?
        {
            context = context.with(context.schema_at(snapshot.schema_id).await?, dynamic)?;
        }
        Ok(context)
    }
}
