//! `SUM(DISTINCT ...)` over a sliding frame, which DataFusion has for 64 bits alone.

use std::collections::HashMap;

use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::arrow::datatypes::Decimal128Type;
use datafusion::common::{ScalarValue, internal_err};
use datafusion::error::Result;
use datafusion::logical_expr::Accumulator;

/// Sums `BIGINT`s that have been widened to `DECIMAL(38, 0)`.
#[derive(Debug, Default)]
pub(super) struct DistinctFrame {
    copies: HashMap<i128, i64>,
    sum: i128,
}

impl DistinctFrame {
    fn count(&mut self, values: &[ArrayRef], step: i64) -> Result<()> {
        for value in values[0].as_primitive::<Decimal128Type>().iter().flatten() {
            let copies = self.copies.entry(value).or_default();
            let was_in = *copies > 0;
            *copies += step;
            self.sum += value * (i128::from(*copies > 0) - i128::from(was_in));
            if *copies == 0 {
                self.copies.remove(&value);
            }
        }
        Ok(())
    }
}

impl Accumulator for DistinctFrame {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.count(values, 1)
    }

    fn retract_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.count(values, -1)
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        Ok(ScalarValue::Decimal128((!self.copies.is_empty()).then_some(self.sum), 38, 0))
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        internal_err!("a frame is summed in one place")
    }

    fn merge_batch(&mut self, _: &[ArrayRef]) -> Result<()> {
        self.state().map(drop)
    }

    fn size(&self) -> usize {
        self.copies.capacity() * size_of::<(i128, i64)>()
    }
}
