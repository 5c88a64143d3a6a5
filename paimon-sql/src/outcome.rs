//! What a statement gives back.

use std::pin::Pin;
use std::task::{Context, Poll};

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::error::DataFusionError;
use datafusion::execution::SendableRecordBatchStream;
use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt, TryStreamExt};
use paimon_core::{Field, Fit, Result, Schema};

use super::error::Failure;

/// What a statement gives back.
#[non_exhaustive]
pub enum Outcome {
    /// The result of a query, `SHOW`, `DESCRIBE` or `EXPLAIN`. It is computed as it is read.
    Rows(Rows),
    /// What a procedure reports about its work.
    Report(RecordBatch),
    /// How many rows were inserted, updated or deleted. They are committed.
    Written(u64),
    /// A streaming `INSERT` is running, among the session's [`Jobs`](crate::Jobs).
    Started,
    /// Any other statement has taken effect.
    Done,
}

/// A stream of batches.
pub struct Rows {
    schema: SchemaRef,
    batches: BoxStream<'static, Result<RecordBatch>>,
    is_unbounded: bool,
}

impl Rows {
    /// The columns of every batch.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// Whether these are the changes of a streaming query, which go on until they are dropped.
    ///
    /// Deal with each batch before asking for the next: asking moves the query's consumer on.
    pub fn is_unbounded(&self) -> bool {
        self.is_unbounded
    }

    /// The function may change the types of the columns.
    pub(super) fn map_batches(
        self,
        change: impl Fn(RecordBatch) -> Result<RecordBatch, Failure> + Send + 'static,
    ) -> Result<Self> {
        let schema = change(RecordBatch::new_empty(self.schema))?.schema();
        let batches = self.batches.map(move |batch| Ok(change(batch?)?)).boxed();
        Ok(Self { schema, batches, is_unbounded: self.is_unbounded })
    }

    pub(super) fn unbounded(
        schema: SchemaRef,
        batches: BoxStream<'static, Result<RecordBatch>>,
    ) -> Self {
        Self { schema, batches, is_unbounded: true }
    }

    /// With the last columns in the types of the `fields`, as a write would store them.
    pub(super) fn fitted(self, fields: Vec<Field>) -> Self {
        let kept = self.schema.fields().len().saturating_sub(fields.len());
        let own = Schema::new(fields.clone()).to_arrow();
        let all = [&self.schema.fields()[..kept], &own.fields()[..]].concat();
        let schema = SchemaRef::new(datafusion::arrow::datatypes::Schema::new(all));
        let result = schema.clone();
        let batches = self.batches.map(move |batch| {
            let mut columns = batch?.columns().to_vec();
            for (column, field) in columns.iter_mut().skip(kept).zip(&fields) {
                *column = field.convert_with(column, Fit::Assignment)?;
            }
            Ok(RecordBatch::try_new(result.clone(), columns).map_err(Failure::from)?)
        });
        Self { schema, batches: batches.boxed(), is_unbounded: self.is_unbounded }
    }

    pub(super) fn from_stream(
        batches: SendableRecordBatchStream,
        explain: impl Fn(DataFusionError) -> Failure + Send + 'static,
    ) -> Self {
        Self {
            schema: batches.schema(),
            batches: batches.map_err(move |e| explain(e).0).boxed(),
            is_unbounded: false,
        }
    }
}

impl From<RecordBatch> for Rows {
    fn from(batch: RecordBatch) -> Self {
        Self {
            schema: batch.schema(),
            batches: stream::iter([Ok(batch)]).boxed(),
            is_unbounded: false,
        }
    }
}

impl Stream for Rows {
    type Item = Result<RecordBatch>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.batches.poll_next_unpin(context)
    }
}
