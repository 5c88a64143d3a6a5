//! A group's new aggregates, from its old ones and those of the rows that went and came.

use std::cmp::Ordering;
use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, Decimal128Array, Float64Array, Int64Array, RecordBatch, UInt32Array,
    make_comparator,
};
use datafusion::arrow::compute::kernels::zip::zip;
use datafusion::arrow::compute::{SortOptions, cast, take};
use datafusion::arrow::datatypes::{DataType, Decimal128Type, Float64Type, Int64Type};

use super::batches::{Changes, batch_of, chosen, joined, mask};
use super::keys::Keys;
use super::node::{Aggregate, Rule};
use crate::error::Result;

/// One aggregate of every group: as it was, over the rows that went, and over those that came.
type Values = [ArrayRef; 3];

/// What the aggregates so far say of each group.
struct Verdicts {
    is_sure: Vec<bool>,
    has_rows: Vec<bool>,
}

/// The groups that follow from `old` and the aggregates of the changes, and the keys of those that
/// do not. An old `COUNT(*)` is null where it is not known.
pub(super) fn fold(
    aggregate: &Aggregate,
    keys: &Keys,
    old: &RecordBatch,
    parts: &Changes,
    adds_floats: bool,
) -> Result<(RecordBatch, Keys)> {
    let (schema, first, count) = (old.schema_ref(), aggregate.groups.len(), keys.len());
    let batches = [old, &parts.removed, &parts.added];
    let [was, went, came] = batches.map(|rows| keys.rows_in(rows).map(UInt32Array::from));
    let places = [was?, went?, came?];
    let aligned = |at: usize| -> Result<Values> {
        let [was, went, came] = [0, 1, 2].map(|it| take(batches[it].column(at), &places[it], None));
        Ok([was?, went?, came?])
    };
    let has_rows = (0..count).map(|group| first == 0 || places[2].is_valid(group)).collect();
    let mut verdicts = Verdicts { is_sure: vec![true; count], has_rows };
    let (mut folded, mut fresh) = (keys.rows().columns().to_vec(), keys.rows().columns().to_vec());
    for (at, (_, rule)) in aggregate.calls.iter().enumerate() {
        let values = aligned(first + at)?;
        folded.push(match rule {
            Rule::Count => verdicts.count(&values),
            Rule::ExactSum => verdicts.sum(&values),
            Rule::FloatSum if adds_floats => float_sum(&values),
            Rule::Min => verdicts.extreme(&values, Ordering::Less)?,
            Rule::Max => verdicts.extreme(&values, Ordering::Greater)?,
            Rule::FloatSum | Rule::Recompute => {
                verdicts.is_sure.fill(false);
                values[0].clone()
            }
        });
        fresh.push(values[2].clone());
    }
    let [before, gone, _] = aligned(first)?.map(|counts| integers(&counts));
    let is_emptied = |group: usize| match places[0].is_valid(group) {
        true => before[group] == Some(gone[group].unwrap_or(0)),
        false => gone[group].is_none(),
    };
    let is_fresh = mask((0..count).map(|group| is_emptied(group) && places[2].is_valid(group)));
    let is_folded = mask((0..count).map(|group| {
        let is_known = places[0].is_valid(group) && !is_emptied(group);
        is_known && verdicts.is_sure[group] && verdicts.has_rows[group]
    }));
    // With no GROUP BY there is a row even for no rows.
    let is_settled =
        |group| is_fresh.value(group) || is_folded.value(group) || first > 0 && is_emptied(group);
    let unsure = keys.only(&mask((0..count).map(|group| !is_settled(group))))?;
    let folded = chosen(&batch_of(schema, folded, count)?, &is_folded)?;
    let fresh = chosen(&batch_of(schema, fresh, count)?, &is_fresh)?;
    Ok((joined(&[folded, fresh], schema)?, unsure))
}

fn integers(values: &ArrayRef) -> Vec<Option<i128>> {
    match values.as_primitive_opt::<Int64Type>() {
        Some(whole) => whole.iter().map(|value| value.map(i128::from)).collect(),
        None => values.as_primitive::<Decimal128Type>().iter().collect(),
    }
}

impl Verdicts {
    fn count(&mut self, values: &Values) -> ArrayRef {
        let [was, went, came] = values.each_ref().map(integers);
        Arc::new(Int64Array::from_iter((0..was.len()).map(|group| {
            let count = was[group]? - went[group].unwrap_or(0) + came[group].unwrap_or(0);
            self.has_rows[group] |= count > 0;
            Some(count as i64)
        })))
    }

    fn sum(&mut self, values: &Values) -> ArrayRef {
        let ([was, went, came], data_type) =
            (values.each_ref().map(integers), values[0].data_type());
        let fits = |sum: &i128| match data_type {
            DataType::Decimal128(digits, _) => sum.unsigned_abs() < 10_u128.pow((*digits).into()),
            _ => i64::try_from(*sum).is_ok(),
        };
        let sums = (0..was.len()).map(|group| {
            let (was, went, came) = (was[group], went[group], came[group]);
            was.or(went).or(came)?;
            let kept = was.unwrap_or(0).checked_sub(went.unwrap_or(0));
            let sum = kept.and_then(|kept| kept.checked_add(came.unwrap_or(0))).filter(fits);
            // Values that cancel cannot be told from none, whose sum is null.
            let may_be_null = sum == Some(0) && went.is_some() && came.is_none();
            self.is_sure[group] &= sum.is_some() && !may_be_null;
            self.has_rows[group] |= sum != Some(0);
            sum
        });
        match data_type {
            DataType::Int64 => Arc::new(Int64Array::from_iter(sums.map(|it| Some(it? as i64)))),
            _ => Arc::new(Decimal128Array::from_iter(sums).with_data_type(data_type.clone())),
        }
    }

    /// The value that is `best` beside the others.
    fn extreme(&mut self, [was, went, came]: &Values, best: Ordering) -> Result<ArrayRef> {
        let against_old = |other| make_comparator(other, was, SortOptions::default());
        let (of_went, of_came) = (against_old(went)?, against_old(came)?);
        let takes_new = mask((0..was.len()).map(|at| {
            let takes_new =
                came.is_valid(at) && (was.is_null(at) || of_came(at, at) != best.reverse());
            let has_left = went.is_valid(at) && of_went(at, at) != best.reverse();
            self.is_sure[at] &= takes_new || !has_left;
            self.has_rows[at] |= was.is_valid(at) && !has_left;
            takes_new
        }));
        for values in [was, went, came].into_iter().filter(|it| it.data_type().is_floating()) {
            let values = cast(values, &DataType::Float64)?;
            for (value, is_sure) in
                values.as_primitive::<Float64Type>().iter().zip(&mut self.is_sure)
            {
                *is_sure &= !value.is_some_and(f64::is_nan);
            }
        }
        Ok(zip(&takes_new, came, was)?)
    }
}

/// Only for rows that never leave.
fn float_sum([was, _, came]: &Values) -> ArrayRef {
    let pairs = was.as_primitive::<Float64Type>().iter().zip(came.as_primitive::<Float64Type>());
    let sums = pairs.map(|(was, came)| was.into_iter().chain(came).reduce(|was, came| was + came));
    Arc::new(Float64Array::from_iter(sums))
}
