//! The table that a streaming `INSERT` commits to, again and again.

use datafusion::arrow::array::{AsArray, BooleanArray, RecordBatch};
use datafusion::arrow::compute::filter_record_batch;
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::MemoryReservation;
use paimon_core::{MergeRules, Patience, RowKind, Table, Write, WriteMode};
use paimon_datafusion::internals::{begin_insert, reserve_buffer};

use crate::error::{Failure, Result};
use crate::incremental::digest;

pub(super) struct Sink {
    pub write: Write,
    rules: MergeRules,
    has_kind_column: bool,
    commits: i64,
    /// Since the start.
    pub rows: u64,
    _buffer: MemoryReservation,
}

/// The name of a job's position in its sink.
pub(super) fn job_name(sources: &[Table], text: &str) -> String {
    let names = Vec::from_iter(sources.iter().map(Table::name));
    format!("streaming-insert.{}", digest(&format!("{} {text}", names.join(" "))))
}

impl Sink {
    pub(super) async fn open(table: &Table, context: &TaskContext) -> Result<Self> {
        let mut write = begin_insert(table, WriteMode::Append).await?;
        write.set_patience(Patience::unlimited());
        write.retract_stored_rows();
        Ok(Self {
            _buffer: reserve_buffer(&mut write, context)?,
            write,
            rules: MergeRules::of(table.schema())?,
            has_kind_column: table.schema().fields.iter().any(|it| it.name == RowKind::COLUMN),
            commits: 0,
            rows: 0,
        })
    }

    /// Takes changes whose first column is their kind.
    pub(super) async fn write(&mut self, mut changes: RecordBatch) -> Result<()> {
        let kinds = changes.column(0).as_string_view();
        if self.has_kind_column {
            if kinds.iter().flatten().any(|kind| kind.starts_with('-')) {
                let feature =
                    format!("a retraction into a table with a column `{}`", RowKind::COLUMN);
                return Err(Failure::unsupported(feature));
            }
            changes.remove_column(0);
        } else if self.rules.skips_old_rows {
            let keep =
                BooleanArray::from_unary(kinds, |kind| kind != RowKind::UpdateBefore.as_str());
            changes = filter_record_batch(&changes, &keep)?;
        }
        self.rows += changes.num_rows() as u64;
        Ok(self.write.write(changes).await?)
    }

    /// Commits the rows so far. `advance` is a job, its position as stored, and its next.
    pub(super) async fn commit(
        &mut self,
        advance: Option<(&str, Option<&str>, &str)>,
    ) -> Result<()> {
        self.commits += 1;
        let mut message = self.write.prepare_commit(self.commits).await?;
        if let Some((job, from, to)) = advance {
            message = message.with_position(job, from, to);
        }
        self.write.commit_prepared(message).await?;
        Ok(())
    }
}
