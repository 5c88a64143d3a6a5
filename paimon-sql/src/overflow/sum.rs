//! `SUM`, by DataFusion's accumulators over a type that is too wide to wrap around.
//!
//! Only the total has to fit, so the outcome does not depend on the order of the rows.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Decimal128Array};
use datafusion::arrow::compute::{CastOptions, cast, cast_with_options};
use datafusion::arrow::datatypes::{
    DataType, Decimal128Type, Decimal256Type, FieldRef, Int64Type, i256,
};
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::functions_aggregate::sum::Sum;
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::utils::AggregateOrderSensitivity;
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, EmitTo, GroupsAccumulator, ReversedUDAF, Signature,
};

use super::distinct_frame::DistinctFrame;
use super::{fits_its_digits, overflow};

/// `sum`, which fails where it would wrap around.
#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct CheckedSum(Sum);

impl CheckedSum {
    pub(crate) fn function() -> Arc<AggregateUDF> {
        Arc::new(AggregateUDF::new_from_impl(Self::default()))
    }
}

impl AggregateUDFImpl for CheckedSum {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn signature(&self) -> &Signature {
        self.0.signature()
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        self.0.return_type(arguments)
    }

    fn state_fields(&self, call: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        self.0.state_fields(StateFieldsArgs { return_field: widened(&call.return_field), ..call })
    }

    fn accumulator(&self, call: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        let needs_each_value = call.is_distinct;
        Ok(Box::new(Widened {
            needs_each_value,
            ..Widened::new(call, |call| self.0.accumulator(call))?
        }))
    }

    fn create_sliding_accumulator(&self, call: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        let is_distinct = call.is_distinct && *call.return_type() == DataType::Int64;
        Ok(Box::new(Widened::new(call, |call| match is_distinct {
            true => Ok(Box::<DistinctFrame>::default() as Box<dyn Accumulator>),
            false => self.0.create_sliding_accumulator(call),
        })?))
    }

    fn groups_accumulator_supported(&self, call: AccumulatorArgs) -> bool {
        self.0.groups_accumulator_supported(call)
    }

    fn create_groups_accumulator(
        &self,
        call: AccumulatorArgs,
    ) -> Result<Box<dyn GroupsAccumulator>> {
        Ok(Box::new(Widened::new(call, |call| self.0.create_groups_accumulator(call))?))
    }

    fn reverse_expr(&self) -> ReversedUDAF {
        self.0.reverse_expr()
    }

    fn order_sensitivity(&self) -> AggregateOrderSensitivity {
        self.0.order_sensitivity()
    }
}

/// A narrower decimal has ten digits more than its summands, and its bits hold more than that.
fn widened(total: &FieldRef) -> FieldRef {
    let wide = match *total.data_type() {
        DataType::Int64 | DataType::UInt64 => DataType::Decimal128(38, 0),
        DataType::Decimal128(38, scale) => DataType::Decimal256(76, scale),
        _ => return total.clone(),
    };
    Arc::new(total.as_ref().clone().with_data_type(wide))
}

#[derive(Debug)]
struct Widened<A> {
    inner: A,
    wide: DataType,
    total: DataType,
    /// To count them, or to tell them apart.
    needs_each_value: bool,
}

impl<A> Widened<A> {
    fn new(call: AccumulatorArgs, make: impl Fn(AccumulatorArgs) -> Result<A>) -> Result<Self> {
        let return_field = widened(&call.return_field);
        let (wide, total) = (return_field.data_type().clone(), call.return_type().clone());
        Ok(Self {
            inner: make(AccumulatorArgs { return_field, ..call })?,
            wide,
            total,
            needs_each_value: true,
        })
    }

    fn widen(&self, values: &[ArrayRef]) -> Result<[ArrayRef; 1]> {
        let (values, wide) = (&values[0], self.wide.clone());
        // Arrow's casts check each value, which takes longer than the sum.
        Ok([match values.data_type() {
            _ if self.wide == self.total => values.clone(),
            DataType::Int64 => {
                let values = values.as_primitive::<Int64Type>();
                Arc::new(values.unary::<_, Decimal128Type>(i128::from).with_data_type(wide))
            }
            DataType::Decimal128(..) => {
                let values = values.as_primitive::<Decimal128Type>();
                Arc::new(values.unary::<_, Decimal256Type>(i256::from_i128).with_data_type(wide))
            }
            _ => cast(values, &wide)?,
        }])
    }

    /// One value with the sum of all, where that is quicker to find than their wide copies.
    fn condense(&self, values: &[ArrayRef]) -> Result<[ArrayRef; 1]> {
        let integers = values[0].as_primitive_opt::<Int64Type>();
        let Some(integers) = integers.filter(|_| !self.needs_each_value) else {
            return self.widen(values);
        };
        let sum = match integers.null_count() {
            nulls if nulls == integers.len() => None,
            0 => Some(integers.values().iter().copied().map(i128::from).sum()),
            _ => Some(integers.iter().flatten().map(i128::from).sum()),
        };
        Ok([Arc::new(Decimal128Array::from(vec![sum]).with_data_type(self.wide.clone()))])
    }

    fn narrow(&self, totals: &dyn Array) -> Result<ArrayRef> {
        let strict = CastOptions { safe: false, ..CastOptions::default() };
        let totals = cast_with_options(totals, &self.total, &strict).ok();
        totals.filter(|totals| fits_its_digits(totals)).ok_or_else(|| overflow("SUM", &self.total))
    }
}

impl Accumulator for Widened<Box<dyn Accumulator>> {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.inner.update_batch(&self.condense(values)?)
    }

    fn retract_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.inner.retract_batch(&self.widen(values)?)
    }

    fn supports_retract_batch(&self) -> bool {
        self.inner.supports_retract_batch()
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        // A window asks once for each row, which is too often to go through an array.
        match (self.inner.evaluate()?, &self.total) {
            (ScalarValue::Decimal128(total, ..), DataType::Int64) => {
                let total = total.map(i64::try_from).transpose();
                total.map(ScalarValue::Int64).map_err(|_| overflow("SUM", &self.total))
            }
            (total @ ScalarValue::Float64(_), _) => Ok(total),
            (total, _) => ScalarValue::try_from_array(&self.narrow(&total.to_array()?)?, 0),
        }
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        self.inner.state()
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        self.inner.merge_batch(states)
    }

    fn size(&self) -> usize {
        self.inner.size()
    }
}

impl GroupsAccumulator for Widened<Box<dyn GroupsAccumulator>> {
    fn update_batch(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        count: usize,
    ) -> Result<()> {
        self.inner.update_batch(&self.widen(values)?, groups, filter, count)
    }

    fn convert_to_state(
        &self,
        values: &[ArrayRef],
        filter: Option<&BooleanArray>,
    ) -> Result<Vec<ArrayRef>> {
        self.inner.convert_to_state(&self.widen(values)?, filter)
    }

    fn evaluate(&mut self, emit_to: EmitTo) -> Result<ArrayRef> {
        let totals = self.inner.evaluate(emit_to)?;
        self.narrow(&totals)
    }

    fn state(&mut self, emit_to: EmitTo) -> Result<Vec<ArrayRef>> {
        self.inner.state(emit_to)
    }

    fn merge_batch(&mut self, states: &[ArrayRef], groups: &[usize], count: usize) -> Result<()> {
        self.inner.merge_batch(states, groups, count)
    }

    fn size(&self) -> usize {
        self.inner.size()
    }
}
