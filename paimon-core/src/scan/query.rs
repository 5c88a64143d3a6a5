//! A request bound to a table's columns, and the way to its plan.

use std::sync::Arc;

use arrow::datatypes::{DataType as ArrowType, Field as ArrowField, Schema, SchemaRef};

use super::changes::plan_changes;
use super::fallback::plan_with_fallback;
use super::{EditedRows, Scan, ScanRequest, Top, chosen_snapshot, top};
use crate::error::Result;
use crate::merge::Column;
use crate::metadata::Context;
use crate::options::Reading;
use crate::predicate::Filter;
use crate::read::{KIND_COLUMN, SectionReader, SharedMetrics};
use crate::types::Datum;

#[derive(Debug, Clone, Default)]
pub(crate) struct Query {
    /// Table columns, and perhaps [`Column::Kind`], with which retractions are returned too.
    pub output: Vec<Column>,
    pub filter: Filter,
    /// See [`SectionReader::hint`].
    pub hint: Filter,
    pub limit: Option<usize>,
    pub target_splits: Option<usize>,
    /// Reads only what a full compaction has merged.
    pub top_level_only: bool,
    /// Keeps the changes of a bucket in one split, so that each `-U` stays next to its `+U`.
    pub whole_buckets: bool,
    /// See [`ScanRequest::light_arrays`].
    pub is_light: bool,
    pub metrics: SharedMetrics,
}

impl Query {
    pub(crate) fn bind(context: &Context, request: ScanRequest) -> Result<Self> {
        let (columns, filter) = request.bind(&context.schema)?;
        let mut hint = Filter::ALWAYS;
        if let (Some(values), Some(key)) = (&request.leading_keys, context.layout.keys.first()) {
            // Far quicker than sorting them as datums.
            let values = arrow::compute::sort(&context.schema.fields[*key].convert(values)?, None)?;
            hint = Filter::one_of(*key, (0..values.len()).map(|row| Datum::at(&values, row)));
        }
        Ok(Self {
            hint,
            output: columns.into_iter().map(Column::Table).collect(),
            filter,
            limit: request.limit,
            target_splits: request.target_splits,
            ..Self::default()
        })
    }

    /// Plans whatever the table's options choose to read.
    pub(crate) async fn plan(self, context: &Arc<Context>) -> Result<Scan> {
        self.plan_with(context, None, false).await
    }

    /// With what only a scan that goes straight to its caller can take.
    pub(crate) async fn plan_with(
        mut self,
        context: &Arc<Context>,
        top: Option<Top>,
        is_light: bool,
    ) -> Result<Scan> {
        context.options.check_readable()?;
        if let Reading::Changes(ends) = context.options.reading() {
            return plan_changes(context, ends, self).await;
        }
        let snapshot = chosen_snapshot(context).await?;
        let context = context.for_snapshot(snapshot.as_ref()).await?;
        if let Some(top) = top {
            self.filter = Box::pin(top::bounded(&context, snapshot.as_ref(), &self, &top)).await?;
        }
        self.is_light = is_light;
        plan_with_fallback(&context, snapshot.as_ref(), self).await
    }

    /// For sections that were chosen by the filter's partition conjuncts.
    pub(crate) fn reader(&self, context: &Arc<Context>) -> SectionReader {
        SectionReader {
            output: self.output.clone(),
            filter: self.filter.split(&context.layout.partition).1,
            hint: self.hint.clone(),
            is_light: self.is_light,
            metrics: self.metrics.clone(),
            ..SectionReader::new(context, &[])
        }
    }

    pub(super) fn schema(&self, context: &Context) -> SchemaRef {
        let field = |column: &Column| match column {
            Column::Table(position) => context.schema.fields[*position].to_arrow(),
            Column::Position => {
                Arc::new(ArrowField::new(EditedRows::ADDRESS, ArrowType::Int64, false))
            }
            Column::Sequence | Column::RowId => {
                Arc::new(ArrowField::new("", ArrowType::Int64, true))
            }
            Column::Kind => Arc::new(ArrowField::new(KIND_COLUMN, ArrowType::Int8, false)),
        };
        Arc::new(Schema::new(self.output.iter().map(field).collect::<Vec<_>>()))
    }
}
