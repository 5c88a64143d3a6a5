//! `UPDATE`, `DELETE` and `MERGE`: changes to rows that were chosen by reading the table.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, RecordBatch};
use arrow::datatypes::Int64Type;
use arrow::util::display::array_value_to_string;
use futures::future::BoxFuture;
use hashbrown::{HashMap, HashSet};
use roaring::RoaringTreemap;

use super::matches::Matches;
use super::retry::Attempts;
use super::{Write, WriteMode};
use crate::compact::{Effort, compact};
use crate::error::{Error, Result};
use crate::merge::{check_delete, check_update, check_updated_rows};
use crate::metadata::{Context, Selection, Snapshot};
use crate::scan::{EditedRows, fallback_branch};
use crate::types::Fit;
use crate::write::{Input, Purpose};

/// What an [`Edit`] may do besides inserting. A table that would swallow or distort any of it
/// refuses the edit at the start.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct EditRequest {
    /// For each kind of update, the columns that it sets.
    pub updates: Vec<Vec<String>>,
    /// Whether rows are deleted.
    pub deletes: bool,
}

impl EditRequest {
    pub(crate) fn needed_columns(&self, context: &Context) -> Vec<String> {
        let (has_key, identity) = (context.layout.has_key(), identity(context));
        let needs_all =
            has_key && (self.deletes || !self.updates.is_empty() && !context.merger.newest_wins());
        let updates = Vec::from_iter(self.updates.iter().map(HashSet::<&String>::from_iter));
        let is_needed = |name: &String| {
            needs_all || identity.contains(name) || updates.iter().any(|set| !set.contains(name))
        };
        let names = context.schema.fields.iter().map(|field| field.name.clone());
        names.chain((!has_key).then(|| EditedRows::ADDRESS.into())).filter(is_needed).collect()
    }
}

fn identity(context: &Context) -> Vec<String> {
    let schema = &context.schema;
    if schema.primary_keys.is_empty() {
        return vec![EditedRows::ADDRESS.to_owned()];
    }
    let partition = schema.partition_keys.iter().filter(|c| !schema.primary_keys.contains(c));
    partition.chain(&schema.primary_keys).cloned().collect()
}

/// An open `UPDATE`, `DELETE` or `MERGE`. Scan [`Edit::rows`], and hand each row that is to change
/// to [`Edit::update`] or [`Edit::delete`], once, and then [`Edit::finish`]. Dropping it commits nothing.
///
/// With a primary key it writes `+U` and `-D` rows. In an append table it writes deletion vectors
/// if they are enabled, and otherwise rewrites the files that lose a row.
pub struct Edit {
    pub(super) write: Write,
    pub(super) request: EditRequest,
    pub(super) rows: EditedRows,
    pub(super) guards_all: bool,
    pub(super) is_by_key: bool,
    updating: Input,
    deleting: Input,
    pub(super) matches: Matches,
    /// The addresses of an append table's old rows.
    pub(super) removed: RoaringTreemap,
    /// The changed rows that are not among the write's: those deleted from an append table, and
    /// those of earlier passes.
    pub(super) counted: u64,
    pub(super) attempts: Attempts,
}

impl Edit {
    pub(crate) fn begin(
        opened: &Arc<Context>,
        request: EditRequest,
    ) -> BoxFuture<'_, Result<Self>> {
        Box::pin(async move {
            let write = Write::begin(opened, WriteMode::Append, None).await?;
            let context = write.context.clone();
            context.options.check_readable()?;
            if fallback_branch(&context).is_some() {
                return Err(Error::invalid(
                    "rows cannot be updated or deleted while 'scan.fallback-branch' shows another branch's",
                ));
            }
            for columns in &request.updates {
                check_update(&context.schema, &context.options, columns)?;
            }
            if request.deletes {
                check_delete(&context.schema, &context.options)?;
            }
            // So that queries show the rows that the statement is about to see.
            if context.merges_on_write() && !context.controls.is_pending {
                let all = |now: Snapshot| async move { now.entries(&Selection::default()).await };
                let entries = Snapshot::on_latest(&context, all).await?;
                if entries.iter().any(|e| e.bucket.bucket >= 0 && context.hides(&e.file)) {
                    compact(&context, &Selection::default(), Effort::Minor).await?;
                }
            }
            Self::on_latest(write, request, Attempts::start(&context.storage)).await
        })
    }

    pub(super) async fn on_latest(
        mut write: Write,
        request: EditRequest,
        attempts: Attempts,
    ) -> Result<Self> {
        write.set_fit(Fit::Assignment);
        let context = write.context.clone();
        let snapshot = match context.controls.is_pending {
            true => Snapshot::new(&context, context.newest().await?),
            false => Snapshot::latest(&context).await?,
        };
        // Subqueries of the statement must see the rows that it changes.
        if let Some(pins) = &context.controls.pins {
            pins.set(&context.storage, snapshot.file().cloned());
        }
        // Rows that are copied under an older schema would lose their newer columns.
        if snapshot.file().is_some_and(|file| file.schema_id > context.stored.id) {
            return Err(Error::redefined());
        }
        Ok(Self {
            write,
            request,
            rows: EditedRows::new(snapshot),
            guards_all: false,
            is_by_key: false,
            updating: Input::new(&context, Purpose::Update)?,
            deleting: Input::new(&context, Purpose::Delete)?,
            matches: Matches::default(),
            removed: RoaringTreemap::new(),
            counted: 0,
            attempts,
        })
    }

    /// The rows to choose from.
    pub fn rows(&self) -> &EditedRows {
        &self.rows
    }

    /// Says that the table was also read in some other way, so that any change to it is a conflict.
    pub fn depend_on_whole_table(&mut self) {
        self.guards_all = true;
    }

    /// Says that what the statement writes for a primary key depends on no other key's row, and is
    /// the same each time. After a conflict it is then run again only for [`EditedRows::keys`].
    pub fn decide_by_key(&mut self) {
        self.is_by_key = true;
    }

    /// Refuses a new row whose key would be rounded, cut or given a default: it matched no row as it
    /// was given, but could replace one as it is stored.
    pub fn require_exact_keys(&mut self) {
        self.write.input.keeps_keys = true;
    }

    /// Takes old rows that a source row of a `MERGE` has matched, and refuses one that is matched
    /// again: whichever source row came last would win, so the result would be a matter of luck.
    pub fn note_matches(&mut self, old: &RecordBatch) -> Result<()> {
        let (names, columns) = (self.identity(), self.identity_of(old)?);
        let is_new = self.matches.take(&columns, old.num_rows())?;
        let Some(row) = is_new.iter().position(|is_new| !is_new) else { return Ok(()) };
        let mut key = Vec::new();
        for (name, column) in names.iter().zip(&columns).filter(|(n, _)| *n != EditedRows::ADDRESS)
        {
            key.push(format!("{name} = {}", array_value_to_string(column, row)?));
        }
        let which = if key.is_empty() { String::new() } else { format!(" ({})", key.join(", ")) };
        Err(Error::invalid(format!(
            "more than one source row matches the same row of {}{which}; at most one may",
            self.write.context.name
        )))
    }

    /// Which of the old rows were not matched before, for a `DELETE` whose join may repeat one.
    pub fn first_matches(&mut self, old: &RecordBatch) -> Result<BooleanArray> {
        Ok(self.matches.take(&self.identity_of(old)?, old.num_rows())?.into())
    }

    fn identity_of(&self, old: &RecordBatch) -> Result<Vec<ArrayRef>> {
        self.identity().iter().map(|name| column(old, name).cloned()).collect()
    }

    /// The columns of [`Edit::rows`] that tell one row from all others.
    pub fn identity(&self) -> Vec<String> {
        identity(&self.write.context)
    }

    /// The columns of [`Edit::rows`] that old rows must come with.
    pub fn needed_columns(&self) -> Vec<String> {
        self.request.needed_columns(&self.write.context)
    }

    /// The write that takes the new rows, to insert through and to size the buffer of.
    pub fn inserts(&mut self) -> &mut Write {
        &mut self.write
    }

    /// Gives the `old` rows the `values`, whose columns are one of the request's `updates`.
    pub async fn update(&mut self, old: &RecordBatch, values: &RecordBatch) -> Result<()> {
        let context = self.write.context.clone();
        let updated = async {
            let new = self.updated(old, values)?;
            let new = self.updating.accept(&new)?;
            if !context.layout.has_key() {
                self.remove(old)?;
            }
            self.write.write_accepted(new, old.num_rows()).await
        };
        updated.await.map_err(|error| context.blame(error))
    }

    /// Deletes the `old` rows.
    pub async fn delete(&mut self, old: &RecordBatch) -> Result<()> {
        let context = self.write.context.clone();
        let deleted = async {
            if !self.request.deletes {
                return Err(Error::invalid("the edit was not begun for deleting"));
            }
            if !context.layout.has_key() {
                self.remove(old)?;
                self.counted += old.num_rows() as u64;
                return Ok(());
            }
            self.write.write_accepted(self.deleting.accept(old)?, old.num_rows()).await
        };
        deleted.await.map_err(|error| context.blame(error))
    }

    /// Deletes the files written so far.
    pub async fn abort(self) -> Result<()> {
        self.write.abort().await
    }

    /// The whole new rows.
    fn updated(&self, old: &RecordBatch, values: &RecordBatch) -> Result<RecordBatch> {
        let Context { schema, options, .. } = self.write.context.as_ref();
        let set: Vec<String> = values.schema().fields().iter().map(|f| f.name().clone()).collect();
        if !self.request.updates.contains(&set) || old.num_rows() != values.num_rows() {
            return Err(Error::invalid("the values are not those that the edit was begun for"));
        }
        let needed = HashSet::<_>::from_iter(self.needed_columns());
        let (old, values) = (by_name(old), by_name(values));
        let (mut before, mut after) = (Vec::new(), Vec::new());
        for field in &schema.fields {
            let assigned = |array| field.convert_with(array, Fit::Assignment);
            let was = || assigned(*old.get(&field.name).ok_or_else(|| lacks(&field.name))?);
            let new = values.get(&field.name).copied().map_or_else(was, assigned)?;
            before.push(if needed.contains(&field.name) { was()? } else { new.clone() });
            after.push(new);
        }
        check_updated_rows(schema, options, &set, &before, &after)?;
        let names = schema.fields.iter().map(|field| &field.name);
        Ok(RecordBatch::try_from_iter(names.zip(after))?)
    }

    fn remove(&mut self, old: &RecordBatch) -> Result<()> {
        let addresses = column(old, EditedRows::ADDRESS)?.as_primitive_opt::<Int64Type>();
        let addresses = addresses.ok_or_else(|| Error::invalid("an address is not a BIGINT"))?;
        for address in addresses {
            if !address.is_some_and(|address| self.removed.insert(address as u64)) {
                return Err(Error::invalid("a row is changed twice, or has no address"));
            }
        }
        Ok(())
    }
}

fn column<'a>(old: &'a RecordBatch, name: &str) -> Result<&'a ArrayRef> {
    old.column_by_name(name).ok_or_else(|| lacks(name))
}

fn lacks(name: &str) -> Error {
    Error::invalid(format!("the old rows lack column `{name}`"))
}

fn by_name(batch: &RecordBatch) -> HashMap<&String, &ArrayRef> {
    batch.schema_ref().fields().iter().map(|field| field.name()).zip(batch.columns()).collect()
}

impl std::fmt::Debug for Edit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Edit").field("table", &self.write.context.name).finish_non_exhaustive()
    }
}
