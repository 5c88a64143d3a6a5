//! Streaming mode: a query that follows one table's changes until it is stopped.

mod plan;
mod steps;

use datafusion::arrow::array::{AsArray, BooleanArray, RecordBatch};
use datafusion::arrow::compute::filter_record_batch;
use datafusion::logical_expr::LogicalPlan;
use futures::{StreamExt, TryStreamExt};
use paimon_core::{ChangeForm, MergeRules, Patience, RowKind, Schema, Table, WriteMode};
use paimon_datafusion::internals::{begin_insert, reserve_buffer};

use super::error::{Failure, Result};
use super::plan::tables_in;
use super::syntax::unused_name;
use super::{Rows, SqlSession};
use plan::ChangePlan;
use steps::Step;

impl SqlSession {
    /// Whether the query never ends. One that reads no table runs once in either mode.
    pub(super) fn is_endless(&self, query: &LogicalPlan) -> Result<bool> {
        Ok(self.settings.is_streaming
            && !tables_in(query)?.iter().all(crate::temporary::is_bounded))
    }

    /// What would be run on each group of changes.
    pub(super) fn plan_changes(&self, query: &LogicalPlan) -> Result<LogicalPlan> {
        Ok(ChangePlan::new(query)?.plan)
    }

    /// A place is acknowledged when the rows after it are asked for.
    pub(super) async fn follow(&self, query: &LogicalPlan) -> Result<Rows> {
        let plan = ChangePlan::new(query)?;
        let mut taken = query.schema().fields().iter().map(|field| field.name().clone()).collect();
        let schema = plan.output_schema(&unused_name("op", &mut taken));
        let steps =
            steps::start(plan, schema.clone(), ChangeForm::Complete, self.state.clone()).await?;
        let rows = steps.map_err(Into::into).try_filter_map(|step| async move {
            match step {
                Step::Changes(batch) => Ok(Some(batch)),
                Step::Checkpoint(checkpoint) => checkpoint.acknowledge().await.map(|()| None),
            }
        });
        Ok(Rows::unbounded(schema, rows.boxed()))
    }

    /// Commits the changes of each snapshot as one, and then moves the consumer past it.
    pub(super) async fn follow_into(&self, sink: Table, query: &LogicalPlan) -> Result<u64> {
        let plan = ChangePlan::new(query)?;
        let schema = plan.output_schema(RowKind::COLUMN);
        let has_key = !sink.schema().primary_keys.is_empty();
        let form = if has_key { ChangeForm::RetractionsFirst } else { ChangeForm::Complete };
        let mut write = begin_insert(&sink, WriteMode::Append).await?;
        let rules = MergeRules::of(sink.schema())?;
        write.set_patience(Patience::unlimited());
        write.retract_stored_rows();
        let _buffer = reserve_buffer(&mut write, &self.state.task_ctx())?;
        let mut steps = steps::start(plan, schema, form, self.state.clone()).await?;
        let (mut rows, mut committed, mut commits) = (0, 0, 0);
        while let Some(step) = steps.try_next().await? {
            match step {
                Step::Changes(batch) => {
                    let batch = for_sink(batch, sink.schema(), &rules)?;
                    rows += batch.num_rows() as u64;
                    write.write(batch).await?;
                }
                Step::Checkpoint(checkpoint) if rows == committed => {
                    checkpoint.acknowledge().await?
                }
                Step::Checkpoint(checkpoint) => {
                    (committed, commits) = (rows, commits + 1);
                    let message = write.prepare_commit(commits).await?;
                    write.commit_prepared(message).await?;
                    checkpoint.acknowledge().await?;
                }
            }
        }
        write.commit().await?;
        Ok(rows)
    }
}

fn for_sink(mut changes: RecordBatch, sink: &Schema, rules: &MergeRules) -> Result<RecordBatch> {
    let kinds = changes.column(0).as_string_view();
    if sink.fields.iter().any(|field| field.name == RowKind::COLUMN) {
        if kinds.iter().flatten().any(|kind| kind.starts_with('-')) {
            let feature = format!("a retraction into a table with a column `{}`", RowKind::COLUMN);
            return Err(Failure::unsupported(feature));
        }
        changes.remove_column(0);
        return Ok(changes);
    }
    if rules.skips_old_rows {
        let keep = BooleanArray::from_unary(kinds, |kind| kind != RowKind::UpdateBefore.as_str());
        return Ok(filter_record_batch(&changes, &keep)?);
    }
    Ok(changes)
}
