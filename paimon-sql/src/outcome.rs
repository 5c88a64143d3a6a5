//! What a statement gives back.

use std::pin::Pin;
use std::task::{Context, Poll};

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::error::DataFusionError;
use datafusion::execution::SendableRecordBatchStream;
use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt, TryStreamExt};
use paimon_core::Result;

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

    pub(super) fn unbounded(
        schema: SchemaRef,
        batches: BoxStream<'static, Result<RecordBatch>>,
    ) -> Self {
        Self { schema, batches, is_unbounded: true }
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
