//! An aggregate over a sliding frame, for functions that cannot take a value back.

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::compute::concat;
use datafusion::common::{ScalarValue, internal_err};
use datafusion::error::Result;
use datafusion::logical_expr::Accumulator;

use super::adapted::StockCall;

/// Keeps the frame's rows, and aggregates them anew for each result.
#[derive(Debug)]
pub(super) struct Recomputed {
    call: StockCall,
    columns: Vec<ArrayRef>,
}

impl Recomputed {
    pub(super) fn new(call: StockCall) -> Self {
        Self { call, columns: Vec::new() }
    }
}

impl Accumulator for Recomputed {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        if self.columns.is_empty() {
            self.columns = values.to_vec();
            return Ok(());
        }
        for (column, added) in self.columns.iter_mut().zip(values) {
            *column = concat(&[column.as_ref(), added.as_ref()])?;
        }
        Ok(())
    }

    /// Rows leave a frame in the order in which they came.
    fn retract_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        for (column, removed) in self.columns.iter_mut().zip(values) {
            let count = removed.len().min(column.len());
            *column = column.slice(count, column.len() - count);
        }
        Ok(())
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        let mut accumulator = self.call.accumulator()?;
        if !self.columns.is_empty() {
            accumulator.update_batch(&self.columns)?;
        }
        accumulator.evaluate()
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        internal_err!("a frame is not aggregated in parts")
    }

    fn merge_batch(&mut self, _: &[ArrayRef]) -> Result<()> {
        internal_err!("a frame is not aggregated in parts")
    }

    fn size(&self) -> usize {
        self.columns.iter().map(|column| column.get_array_memory_size()).sum()
    }
}
