//! `UPDATE`, `DELETE` and `MERGE`: changes to rows that were chosen by reading the table.

mod thin_out;

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::Int64Type;
use futures::future::BoxFuture;
use roaring::RoaringTreemap;

use crate::commit::{Guard, Replace};
use crate::compact::settled_guard;
use crate::error::{Error, Result};
use crate::merge::{check_delete, check_update, check_updated_rows};
use crate::metadata::{Context, Selection};
use crate::scan::{EditedRows, fallback_branch};
use crate::table::{CommitSummary, Write, WriteMode};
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

/// An open `UPDATE`, `DELETE` or `MERGE`. Scan [`Edit::rows`], and hand each row that is to change
/// to [`Edit::update`] or [`Edit::delete`], once. Dropping it commits nothing.
///
/// With a primary key it writes `+U` and `-D` rows. In an append table it writes deletion vectors
/// if they are enabled, and otherwise rewrites the files that lose a row.
pub struct Edit {
    write: Write,
    request: EditRequest,
    rows: EditedRows,
    guards_all: bool,
    updating: Input,
    deleting: Input,
    /// The addresses of an append table's old rows.
    removed: RoaringTreemap,
    /// How many of them were deleted, and so are not among the write's rows.
    unwritten: u64,
}

impl Edit {
    pub(crate) fn begin(
        opened: &Arc<Context>,
        request: EditRequest,
    ) -> BoxFuture<'_, Result<Self>> {
        Box::pin(async move {
            let mut write = Write::begin(opened, WriteMode::Append, None).await?;
            write.set_fit(Fit::Assignment);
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
            let snapshot = settled_guard(&context, Selection::default()).await?.read;
            // Rows that are copied under an older schema would lose their newer columns.
            if snapshot.as_ref().is_some_and(|snapshot| snapshot.schema_id > context.stored.id) {
                return Err(Error::conflict("another writer committed meanwhile"));
            }
            Ok(Self {
                write,
                request,
                rows: EditedRows::new(&context, snapshot),
                guards_all: false,
                updating: Input::new(&context, Purpose::Update)?,
                deleting: Input::new(&context, Purpose::Delete)?,
                removed: RoaringTreemap::new(),
                unwritten: 0,
            })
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

    /// The columns of [`Edit::rows`] that tell one row from all others.
    pub fn identity(&self) -> Vec<String> {
        let schema = &self.write.context.schema;
        if schema.primary_keys.is_empty() {
            return vec![EditedRows::ADDRESS.to_owned()];
        }
        let partition = schema.partition_keys.iter().filter(|c| !schema.primary_keys.contains(c));
        partition.chain(&schema.primary_keys).cloned().collect()
    }

    /// The columns of [`Edit::rows`] that old rows must come with.
    pub fn needed_columns(&self) -> Vec<String> {
        let (context, identity) = (&self.write.context, self.identity());
        let EditRequest { updates, deletes } = &self.request;
        let needs_all = context.layout.has_key()
            && (*deletes || !updates.is_empty() && !context.merger.newest_wins());
        let is_needed = |name: &String| {
            needs_all || identity.contains(name) || updates.iter().any(|set| !set.contains(name))
        };
        self.rows.schema().fields().iter().map(|f| f.name().clone()).filter(is_needed).collect()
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
                self.unwritten += old.num_rows() as u64;
                return Ok(());
            }
            self.write.write_accepted(self.deleting.accept(old)?, old.num_rows()).await
        };
        deleted.await.map_err(|error| context.blame(error))
    }

    /// Commits everything as one snapshot. If another writer changed the partitions that were
    /// read, it fails with [`ErrorKind::Conflict`](crate::ErrorKind), and the edit must run again.
    pub async fn commit(mut self) -> Result<CommitSummary> {
        let context = self.write.context.clone();
        if !self.removed.is_empty() {
            let removal = thin_out::removal(&mut self.write, &self.rows, &self.removed).await;
            let removal = removal.map_err(|error| context.blame(error))?;
            self.write.replace = Replace::Rows(Arc::new(removal));
        }
        self.write.guard = Some(Guard {
            read: self.rows.snapshot.clone(),
            partitions: match self.guards_all {
                true => Selection::default(),
                false => self.rows.partitions_read(),
            },
        });
        let summary = self.write.commit().await?;
        Ok(CommitSummary { rows: summary.rows + self.unwritten, ..summary })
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
        let needed = self.needed_columns();
        let (mut before, mut after) = (Vec::new(), Vec::new());
        for field in &schema.fields {
            let assigned = |array| field.convert_with(array, Fit::Assignment);
            let was = || assigned(column(old, &field.name)?);
            let new = values.column_by_name(&field.name).map_or_else(was, assigned)?;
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
    old.column_by_name(name)
        .ok_or_else(|| Error::invalid(format!("the old rows lack column `{name}`")))
}

impl std::fmt::Debug for Edit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Edit").field("table", &self.write.context.name).finish_non_exhaustive()
    }
}
