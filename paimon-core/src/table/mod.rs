//! The public handles to a table. They delegate, and hold no logic of their own.

mod folders;
mod lookup;
mod marks;
mod name;
mod pending;
mod views;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use arrow::array::RecordBatch;
use futures::future::BoxFuture;
use futures::stream::BoxStream;
pub use marks::Mark;
pub(crate) use name::TableName;
pub use views::Version;
use views::View;

use crate::draft::{Draft, Home, Progress};
use crate::error::{Error, Result};
use crate::folder_table;
use crate::metadata::{
    Context, FilePublisher, Selection, Snapshot, SnapshotPublisher, branches, schemas,
};
use crate::options::TableKind;
use crate::predicate::Filter;
use crate::scan::stream::{StreamEvent, StreamRequest, follow};
use crate::scan::{self, Query, Scan, ScanRequest};
use crate::spec::TableSchema;
use crate::storage::Storage;
use crate::system::SystemTable;
use crate::transaction::{CommitSummary, Edit, EditRequest, Write, WriteMode};
use crate::types::{Literal, Schema};

/// A table. Cloning is cheap, and each scan sees the snapshot that is newest when it is planned,
/// unless it reads through [`Pins`](crate::Pins).
#[derive(Debug, Clone)]
pub struct Table {
    pub(crate) context: Arc<Context>,
    /// What is shown of the table in place of its rows.
    system: Option<Arc<SystemTable>>,
    /// Set if a write is to create the table.
    pub(crate) draft: Option<Arc<Draft>>,
}

impl Table {
    /// Opens the table in a folder, given as a path or a URL, with no catalog.
    ///
    /// `storage` takes Java's storage options, such as `s3.*`. As in a catalog, the folder's name may be followed by
    /// a branch, a system table or both: `orders$branch_fix$files`.
    pub async fn open(location: &str, storage: BTreeMap<String, String>) -> Result<Self> {
        let folder = Storage::connect(location, &storage)?;
        let name = folder.locate("");
        if let Some(table) = Self::load(name.clone(), folder, Arc::new(FilePublisher)).await? {
            return Ok(table);
        }
        if let Some((parent, last)) = name.rsplit_once('/').filter(|(_, last)| last.contains('$')) {
            let parts = TableName::parse(last)?;
            let folder = Storage::connect(&format!("{parent}/{}", parts.table), &storage)?;
            if let Some(table) =
                Self::load(folder.locate(""), folder, Arc::new(FilePublisher)).await?
            {
                return table.with_suffixes(&parts).await;
            }
        }
        Err(Error::not_found(format!("there is no Paimon table at {name}: it has no schema file")))
    }

    /// A table of the database `sys`, which has no folder of its own.
    pub(crate) fn of_catalog(system: SystemTable, warehouse: Storage) -> Result<Self> {
        let stored = TableSchema::first(system.schema.clone(), 0);
        let table = Self::under(system.name.clone(), warehouse, Arc::new(FilePublisher), stored)?;
        Ok(Self { system: Some(Arc::new(system)), ..table })
    }

    pub(crate) async fn with_suffixes(self, name: &TableName<'_>) -> Result<Self> {
        let resolved = async {
            if name.branch.is_some() || name.system.is_some() {
                self.data()?;
            }
            let context = match name.branch {
                Some(branch) => self.context.on_branch(branches::named(branch)?).await?,
                None => self.context.clone(),
            };
            let system = name.system.map(|name| SystemTable::new(&context, name)).transpose()?;
            Ok(Self { context, system: system.map(Arc::new), draft: None })
        };
        resolved.await.map_err(|error| self.context.blame(error))
    }

    /// The table itself, for anything that needs snapshots.
    pub(crate) fn data(&self) -> Result<&Arc<Context>> {
        let context = self.rows()?;
        match context.kind().has_snapshots() {
            true => Ok(context),
            false => Err(Error::unsupported(format!(
                "{} is a plain folder with no snapshots: it can be read, and if it is a format \
                 table also inserted into, overwritten or truncated",
                context.name
            ))),
        }
    }

    /// The table itself, for anything that a system table cannot do.
    pub(crate) fn rows(&self) -> Result<&Arc<Context>> {
        match &self.system {
            Some(system) => Err(Error::invalid(format!(
                "{} is a system table, which can only be scanned",
                system.name
            ))),
            None => Ok(&self.context),
        }
    }

    pub(crate) async fn load(
        name: String,
        storage: Storage,
        publisher: Arc<dyn SnapshotPublisher>,
    ) -> Result<Option<Self>> {
        let blame = |error: Error| error.within(format_args!("table {name}"));
        let Some(stored) = schemas::latest(&storage).await.map_err(blame)? else { return Ok(None) };
        Self::under(name.clone(), storage, publisher, stored).map(Some).map_err(blame)
    }

    /// A handle under a schema, which need not be stored yet.
    pub(crate) fn under(
        name: String,
        folder: Storage,
        publisher: Arc<dyn SnapshotPublisher>,
        mut schema: TableSchema,
    ) -> Result<Self> {
        if TableKind::of(&schema.definition.options) == TableKind::ListedObjects {
            schema.definition.fields = folder_table::objects::columns(TableKind::ListedObjects)?;
        }
        let context = Context::new(name, folder, publisher, Arc::new(schema), BTreeMap::new())?;
        Ok(Self::of(context))
    }

    pub(crate) fn of(context: Arc<Context>) -> Self {
        Self { context, system: None, draft: None }
    }

    /// The handle whose write completes the table's creation.
    pub(crate) async fn into_draft(self, home: Home, progress: Progress) -> Result<Self> {
        let draft = Draft::begin(&self.context, home, progress).await?;
        Ok(Self { draft: Some(Arc::new(draft)), ..self })
    }

    /// The table with its newest columns and options. Unlike opening it again, this keeps what is
    /// cached. A handle to an earlier version stays as it is.
    pub async fn refresh(&self) -> Result<Self> {
        let is_of_catalog = self.system.as_ref().is_some_and(|system| system.is_of_catalog());
        if is_of_catalog
            || !self.context.kind().has_snapshots()
            || scan::travels_in_time(&self.context)
        {
            return Ok(self.clone());
        }
        let context = self.context.refreshed().await.map_err(|error| self.context.blame(error))?;
        Ok(Self { draft: None, ..self.under_context(context)? })
    }

    /// `database.table`, or the location of a table that was opened without a catalog.
    pub fn name(&self) -> &str {
        self.system.as_ref().map_or(&self.context.name, |system| &system.name)
    }

    /// The columns, keys and options.
    pub fn schema(&self) -> &Schema {
        self.system.as_ref().map_or(&self.context.schema, |system| &system.schema)
    }

    /// The partitions that have files, sorted, with names such as `dt=20250301/hh=8`.
    pub async fn partitions(&self) -> Result<Vec<String>> {
        self.partitions_with(&[]).await
    }

    /// Those of [`Table::partitions`] that have these values.
    pub async fn partitions_with(&self, values: &[(String, Literal)]) -> Result<Vec<String>> {
        if self.is_format_table() {
            return self.folder_partitions(values).await.map_err(|error| self.context.blame(error));
        }
        let context = self.data()?;
        let names = async {
            if context.layout.partition.is_empty() {
                return Err(Error::invalid("it has no partition columns"));
            }
            let snapshot = scan::chosen_snapshot(context).await?;
            let selection = Selection::matching(context.partition_filter(values)?);
            let entries = Snapshot::new(context, snapshot.clone()).entries(&selection).await?;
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
        self.plan(request).await.map_err(|error| self.context.blame(error))
    }

    /// Boxed, like the other large futures behind public methods: an `async fn` is compiled anew in
    /// every crate that awaits it.
    fn plan(&self, request: ScanRequest) -> BoxFuture<'_, Result<Scan>> {
        Box::pin(async move {
            match &self.system {
                Some(system) => system.scan(&self.context, request).await,
                None if !self.context.kind().has_snapshots() => {
                    folder_table::scan(&self.context, request).await
                }
                None => {
                    let (top, is_light) = (request.top.clone(), request.light_arrays);
                    Query::bind(&self.context, request)?
                        .plan_with(&self.context, top, is_light)
                        .await
                }
            }
        })
    }

    /// Follows the table's changes, from where its `scan.*` options or its `consumer-id` say.
    ///
    /// The stream ends only after an error, or at `scan.bounded.watermark`.
    pub async fn stream(
        &self,
        request: StreamRequest,
    ) -> Result<BoxStream<'static, Result<StreamEvent>>> {
        let StreamRequest { columns, filter, options, form, patience, resume } = request;
        let opened = async {
            self.data()?;
            let request = ScanRequest { columns, filter, ..ScanRequest::default() };
            let context = View::of_options(options).of(&self.context).await?;
            follow(&context.for_stream(patience)?, request, form, resume).await
        };
        opened.await.map_err(|error| self.context.blame(error))
    }

    /// The current rows for a batch of primary keys, whose columns match by name.
    ///
    /// Rows come in the order of their keys' first appearance. An absent key gives no row.
    pub async fn lookup(&self, keys: &RecordBatch) -> Result<RecordBatch> {
        lookup::lookup(self.data()?, keys).await.map_err(|error| self.context.blame(error))
    }

    /// The position that was last committed for a source, with
    /// [`CommitMessage::with_position`](crate::CommitMessage::with_position).
    pub async fn source_position(&self, source: &str) -> Result<Option<String>> {
        let context = self.data()?;
        let found = async { Snapshot::latest(context).await?.position(source).await };
        found.await.map_err(|error| self.context.blame(error))
    }

    /// A text that differs whenever the rows may have changed. Only its equality has a meaning.
    pub async fn fingerprint(&self) -> Result<String> {
        let context = &self.context;
        if !context.kind().has_snapshots() {
            return folder_table::fingerprint(context).await;
        }
        let (mut own, mut fallback) = (String::new(), None);
        if let Some(name) = scan::fallback_branch(context) {
            fallback = Some(context.on_branch(branches::named(name)?).await?);
        }
        for context in [context].into_iter().chain(&fallback) {
            let snapshot = scan::chosen_snapshot(context).await?;
            own += &format!(
                "{}:{} ",
                context.stored.id,
                snapshot.unwrap_or_default().delta_manifest_list
            );
        }
        Ok(own)
    }

    /// An object table's rows come from its folder alone.
    pub(crate) fn writable(&self) -> Result<&Arc<Context>> {
        match self.context.kind() {
            TableKind::Paimon | TableKind::Format => self.rows(),
            _ => Err(Error::invalid(format!(
                "{} is an object table, which cannot be written to",
                self.name()
            ))),
        }
    }

    /// Starts a write. Nothing is visible until it commits.
    pub async fn begin_write(&self, mode: WriteMode) -> Result<Write> {
        let draft = self.draft.as_deref().cloned();
        Write::begin(self.writable()?, mode, draft).await.map_err(|error| self.context.blame(error))
    }

    /// On a table from [`Table::as_altered`]: starts a write that replaces all rows. Make the same
    /// changes with [`Catalog::alter_table`](crate::Catalog) just before its commit, so that readers
    /// keep the old columns for as long as they have the old rows.
    pub async fn begin_replacement(&self) -> Result<Write> {
        Write::ahead_of_schema(self.data()?).await.map_err(|error| self.context.blame(error))
    }

    /// Starts an `UPDATE`, `DELETE` or `MERGE`. Nothing is visible until it commits.
    pub async fn begin_edit(&self, request: EditRequest) -> Result<Edit> {
        self.writable()?;
        Edit::begin(self.data()?, request).await.map_err(|error| self.context.blame(error))
    }

    /// What [`Edit::needed_columns`] will be, for an engine that plans before it begins.
    pub fn columns_needed_by(&self, request: &EditRequest) -> Vec<String> {
        request.needed_columns(&self.context)
    }

    /// Whether its changelog is the rows as they were written, and so tells an update from an insert.
    pub fn logs_its_input(&self) -> bool {
        self.context.options.changelog_producer() == crate::options::ChangelogProducer::Input
    }

    /// The position of the column that its files are sorted by first, if it has a primary key.
    pub fn leading_key(&self) -> Option<usize> {
        self.context.layout.keys.first().copied()
    }

    /// Whether it has a primary key, and a row that is written always replaces its key's whole row.
    pub fn replaces_rows(&self) -> bool {
        let Context { layout, merger, options, schema, .. } = self.context.as_ref();
        let is_in_key = |column| schema.primary_keys.contains(column);
        layout.has_key()
            && merger.newest_wins()
            && options.rowkind_field().is_none()
            && (options.bucket() == -1 || schema.partition_keys.iter().all(is_in_key))
    }

    /// Empties, in one commit, the partitions that have any of these sets of values. An empty set
    /// stands for the whole table.
    pub async fn clear(&self, partitions: &[Vec<(String, Literal)>]) -> Result<CommitSummary> {
        let context = self.writable()?;
        let filters = partitions.iter().map(|values| context.partition_filter(values));
        let filters = filters.collect::<Result<_>>().map_err(|error| context.blame(error))?;
        let write = Write::clearing(context, Filter::Or(filters), self.draft.as_deref().cloned());
        write.await.map_err(|error| context.blame(error))?.commit().await
    }
}
