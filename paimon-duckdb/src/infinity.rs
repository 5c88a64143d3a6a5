//! DuckDB spells `infinity` and `-infinity` as the outermost dates and timestamps, which to Paimon
//! are ordinary values. Neither may turn into the other.

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::buffer::{NullBuffer, ScalarBuffer};
use arrow::datatypes::{ArrowNativeType, DataType};
use paimon_core::Result;

use crate::invalid;

/// `problem` completes the sentence "column `x` has ...".
pub(crate) fn refuse_infinity(batch: &RecordBatch, problem: &str) -> Result<()> {
    let mut columns = batch.schema_ref().fields().iter().zip(batch.columns());
    match columns.find(|(_, array)| has_infinity(array, None)) {
        Some((field, _)) => Err(invalid(format!("column `{}` has {problem}", field.name()))),
        None => Ok(()),
    }
}

fn has_infinity(array: &dyn Array, parent: Option<&NullBuffer>) -> bool {
    let nulls = || NullBuffer::union(array.nulls(), parent);
    match array.data_type() {
        DataType::Date32 => any(array, nulls, |days: i32| days == i32::MAX || days <= -i32::MAX),
        DataType::Timestamp(..) => any(array, nulls, |at: i64| at == i64::MAX || at <= -i64::MAX),
        DataType::Struct(_) => {
            let nulls = nulls();
            array.as_struct().columns().iter().any(|child| has_infinity(child, nulls.as_ref()))
        }
        DataType::Map(..) => has_infinity(array.as_map().entries(), None),
        nested if nested.is_nested() => {
            let data = array.to_data();
            let mut children = data.child_data().iter().cloned().map(arrow::array::make_array);
            children.any(|child| has_infinity(&child, None))
        }
        _ => false,
    }
}

fn any<T: ArrowNativeType>(
    array: &dyn Array,
    nulls: impl FnOnce() -> Option<NullBuffer>,
    is_infinite: impl Fn(T) -> bool,
) -> bool {
    let data = array.to_data();
    let values = ScalarBuffer::<T>::new(data.buffers()[0].clone(), data.offset(), data.len());
    // Without an early exit, the usual case compiles to vector instructions.
    values.iter().fold(false, |found, value| found | is_infinite(*value))
        && nulls().is_none_or(|nulls| nulls.valid_indices().any(|row| is_infinite(values[row])))
}
