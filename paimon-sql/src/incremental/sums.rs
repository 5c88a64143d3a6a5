//! Sums and averages that come out the same each time that they are computed.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Decimal128Array, Float64Array,
};
use datafusion::arrow::compute::{binary, cast};
use datafusion::arrow::datatypes::{
    DataType, Decimal128Type, Field, FieldRef, Float64Type, Int64Type, i256,
};
use datafusion::common::ScalarValue;
use datafusion::common::utils::take_function_args;
use datafusion::error::Result;
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, ColumnarValue, EmitTo, Expr, GroupsAccumulator,
    ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};

use crate::overflow::overflow;

/// The sum of doubles, with each addition's rounding error carried along. A plain sum depends on
/// the order of the rows, so a group's old value could not be computed again to take it back.
pub(super) fn steady_sum() -> Arc<AggregateUDF> {
    let signature = Signature::exact(vec![DataType::Float64], Volatility::Immutable);
    Arc::new(AggregateUDF::new_from_impl(SteadySum(signature)))
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct SteadySum(Signature);

impl AggregateUDFImpl for SteadySum {
    fn name(&self) -> &str {
        "steady_sum"
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Float64)
    }

    fn state_fields(&self, call: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        let field = |part| Field::new(format!("{}[{part}]", call.name), DataType::Float64, true);
        Ok(["sum", "error"].map(field).map(Arc::new).into())
    }

    fn accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        Ok(Box::<Sum>::default())
    }

    fn groups_accumulator_supported(&self, _: AccumulatorArgs) -> bool {
        true
    }

    fn create_groups_accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn GroupsAccumulator>> {
        Ok(Box::<Sums>::default())
    }
}

#[derive(Debug, Default, Clone, Copy)]
struct Sum {
    rounded: Option<f64>,
    error: f64,
}

impl Sum {
    fn add(&mut self, value: f64) {
        let before = self.rounded.unwrap_or(0.0);
        let after = *self.rounded.insert(before + value);
        if after.is_finite() {
            let (large, small) =
                if before.abs() >= value.abs() { (before, value) } else { (value, before) };
            self.error += (large - after) + small;
        }
    }

    fn total(&self) -> Option<f64> {
        self.rounded.map(|rounded| rounded + self.error)
    }
}

fn doubles(values: &ArrayRef) -> impl Iterator<Item = Option<f64>> {
    values.as_primitive::<Float64Type>().iter()
}

impl Accumulator for Sum {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        values.iter().flat_map(doubles).flatten().for_each(|value| self.add(value));
        Ok(())
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        Ok(self.total().into())
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        Ok(vec![self.rounded.into(), self.rounded.map(|_| self.error).into()])
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        self.update_batch(states)
    }

    fn size(&self) -> usize {
        size_of::<Self>()
    }
}

#[derive(Default)]
struct Sums(Vec<Sum>);

fn passes(filter: Option<&BooleanArray>, row: usize) -> bool {
    filter.is_none_or(|filter| filter.is_valid(row) && filter.value(row))
}

impl GroupsAccumulator for Sums {
    fn update_batch(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        count: usize,
    ) -> Result<()> {
        self.0.resize(count, Sum::default());
        for (row, value) in values.iter().flat_map(|values| doubles(values).enumerate()) {
            if let Some(value) = value.filter(|_| passes(filter, row)) {
                self.0[groups[row]].add(value);
            }
        }
        Ok(())
    }

    fn convert_to_state(
        &self,
        values: &[ArrayRef],
        filter: Option<&BooleanArray>,
    ) -> Result<Vec<ArrayRef>> {
        let values = values.iter().flat_map(doubles).enumerate();
        let sums =
            Float64Array::from_iter(values.map(|(row, it)| it.filter(|_| passes(filter, row))));
        let errors = Float64Array::new_null(sums.len());
        Ok(vec![Arc::new(sums), Arc::new(errors)])
    }

    fn evaluate(&mut self, emit_to: EmitTo) -> Result<ArrayRef> {
        Ok(Arc::new(Float64Array::from_iter(
            emit_to.take_needed(&mut self.0).iter().map(Sum::total),
        )))
    }

    fn state(&mut self, emit_to: EmitTo) -> Result<Vec<ArrayRef>> {
        let sums = emit_to.take_needed(&mut self.0);
        let rounded = Float64Array::from_iter(sums.iter().map(|sum| sum.rounded));
        let errors = Float64Array::from_iter(sums.iter().map(|sum| sum.rounded.map(|_| sum.error)));
        Ok(vec![Arc::new(rounded), Arc::new(errors)])
    }

    fn merge_batch(&mut self, states: &[ArrayRef], groups: &[usize], count: usize) -> Result<()> {
        self.update_batch(states, groups, None, count)
    }

    fn size(&self) -> usize {
        self.0.capacity() * size_of::<Sum>()
    }
}

/// What `AVG` gives for values with this sum and count. The sum of no values is null.
pub(super) fn average(sum: Expr, count: Expr, result: DataType) -> Expr {
    let signature = Signature::any(2, Volatility::Immutable);
    ScalarUDF::new_from_impl(Average { result, signature }).call(vec![sum, count])
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Average {
    result: DataType,
    signature: Signature,
}

impl ScalarUDFImpl for Average {
    fn name(&self) -> &str {
        "average"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.result.clone())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let arrays = ColumnarValue::values_to_arrays(&call.args)?;
        let [sums, counts] = take_function_args(self.name(), arrays)?;
        let counts = counts.as_primitive::<Int64Type>();
        let (&DataType::Decimal128(_, scale), &DataType::Decimal128(digits, places)) =
            (sums.data_type(), &self.result)
        else {
            let sums = cast(&sums, &DataType::Float64)?;
            let sums = sums.as_primitive::<Float64Type>();
            let quotients: Float64Array = binary(sums, counts, |sum, count| sum / count as f64)?;
            return Ok(cast(&quotients, &self.result)?.into());
        };
        let shift = i256::from(10).wrapping_pow(u32::from(places.abs_diff(scale)));
        let rounded = |sum: i128, count: i64| {
            let half = i256::from(count / 2 * sum.signum() as i64);
            let shifted = i256::from_i128(sum).checked_mul(shift)?.checked_add(half)?;
            let quotient = shifted.checked_div(i256::from(count))?.to_i128()?;
            (quotient.unsigned_abs() < 10_u128.pow(digits.into())).then_some(quotient)
        };
        let pairs = sums.as_primitive::<Decimal128Type>().iter().zip(counts);
        let quotients = pairs.map(|(sum, count)| {
            let fitted =
                |(sum, count)| rounded(sum, count).ok_or_else(|| overflow("AVG", &self.result));
            sum.zip(count).map(fitted).transpose()
        });
        let quotients = quotients.collect::<Result<Decimal128Array>>()?;
        Ok(ColumnarValue::Array(Arc::new(quotients.with_data_type(self.result.clone()))))
    }
}
