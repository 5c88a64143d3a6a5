//! The casts on which Arrow differs from Flink, other than those of dates and times.

use std::fmt::Write;
use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Decimal128Array, Float32Array, Float64Array,
    Int64Array, ListArray, MapArray, StringViewArray, StructArray, new_null_array,
};
use datafusion::arrow::buffer::OffsetBuffer;
use datafusion::arrow::compute::{cast, concat};
use datafusion::arrow::datatypes::{DataType, Decimal128Type, Float64Type};
use datafusion::common::{exec_datafusion_err, exec_err};
use datafusion::config::ConfigOptions;
use datafusion::error::{DataFusionError, Result};
use paimon_core::{Field, Fit};

use super::exact::{Rounding, fits};
use super::parse::{self, Numeral};
use super::print::in_session;
use super::{Body, Declaration, declare};
use crate::functions::scalar::{Planned, TEXT, shown_type};
use crate::functions::time::{cast_times, is_time};

/// Stands for its first argument, and is taken out once the query is planned.
pub(crate) const NAMED_CAST: &str = "_named_cast";

pub(super) const FUNCTIONS: &[Declaration] = &[
    declare(
        &["cast"],
        "CAST(value AS type)",
        "The value in another type, or an error if it has none there.",
        Body::Syntax,
    ),
    declare(
        &["try_cast"],
        "TRY_CAST(value AS type)",
        "As `CAST`, but null in place of an error.",
        Body::Syntax,
    ),
    declare(
        &["string", "boolean", "tinyint", "smallint", "int", "bigint", "float", "double"],
        "STRING(value)",
        "A `CAST` to the type of the function's name.",
        Body::Syntax,
    ),
    declare(
        &["_cast"],
        "CAST(value AS type)",
        "Casts to the type of the second argument.",
        Body::scalar(takes, gives, |call| strictly(&call.array(0)?, &call.result, &call.config)),
    ),
    declare(
        &[NAMED_CAST],
        "CAST(value AS type)",
        "A cast, and the name of its type.",
        Body::scalar(takes, |(types, _)| Ok(types[0].clone()), |call| call.array(0)),
    ),
    declare(
        &["_try_cast"],
        "TRY_CAST(value AS type)",
        "Casts to the type of the second argument.",
        Body::scalar(takes, gives, |call| leniently(&call.array(0)?, &call.result, &call.config)),
    ),
];

fn takes(given: &[DataType]) -> Option<Vec<DataType>> {
    (given.len() == 2).then(|| given.to_vec())
}

fn gives((types, _): Planned<'_>) -> Result<DataType> {
    Ok(types[1].clone())
}

/// Whether Arrow's cast would give another value than Flink's, or none.
pub(crate) fn differs(from: &DataType, to: &DataType) -> bool {
    use DataType::*;
    match to {
        _ if from == to || from.is_null() => false,
        Utf8View => from.is_floating() || from.is_binary() || from.is_nested() || *from == Boolean,
        // Arrow rounds the digits to a float, and then their quotient.
        Float64 if matches!(from, Decimal128(19.., _)) => true,
        Boolean if from.is_decimal() => true,
        Boolean | Int8 | Int16 | Int32 | Int64 | Float32 | Float64 => from.is_string(),
        Decimal128(_, 0..) => from.is_string() || from.is_floating() || *from == Boolean,
        List(_) | Map(..) | Struct(_) => {
            paimon_core::DataType::from_arrow(to).is_ok_and(|known| known.to_arrow() == *to)
        }
        _ => false,
    }
}

pub(crate) fn strictly(
    values: &ArrayRef,
    to: &DataType,
    config: &ConfigOptions,
) -> Result<ArrayRef> {
    if values.data_type() == to || values.data_type().is_null() {
        return Ok(cast(values, to)?);
    }
    if to.is_nested() {
        return nested(values, to, config);
    }
    if is_time(to) {
        let from = values.data_type();
        return match from.is_string() || is_time(from) {
            true => cast_times(values, to, false, config),
            false => Err(mismatch(from, to)),
        };
    }
    let results = plain(values, to, config)?;
    if results.null_count() == values.logical_null_count() {
        return Ok(results);
    }
    let texts = in_session(values, config)?;
    let row = (0..texts.len()).find(|row| results.is_null(*row) && texts.is_valid(*row));
    let value = String::from_iter(row.map_or("", |row| texts.value(row)).chars().take(100));
    exec_err!("'{value}' cannot be cast to {}; TRY_CAST gives NULL for it", shown_type(to))
}

fn leniently(values: &ArrayRef, to: &DataType, config: &ConfigOptions) -> Result<ArrayRef> {
    if !to.is_nested() {
        return plain(values, to, config);
    }
    // Types that never go together are an error here too.
    strictly(&values.slice(0, 0), to, config)?;
    strictly(values, to, config).or_else(|_| {
        let one =
            |row| strictly(&values.slice(row, 1), to, config).unwrap_or(new_null_array(to, 1));
        let rows = Vec::from_iter((0..values.len()).map(one));
        Ok(concat(&Vec::from_iter(rows.iter().map(AsRef::as_ref)))?)
    })
}

/// Gives null for a value that the type lacks.
fn plain(values: &ArrayRef, to: &DataType, config: &ConfigOptions) -> Result<ArrayRef> {
    let from = values.data_type();
    Ok(match *to {
        _ if from.is_null() => new_null_array(to, values.len()),
        DataType::Utf8View => Arc::new(in_session(values, config)?),
        _ if from.is_string() => parsed(cast(values, &TEXT)?.as_string_view(), to)?,
        DataType::Decimal128(precision, scale) if from.is_floating() => {
            let (reals, mut text) = (cast(values, &DataType::Float64)?, String::new());
            let decimals = reals.as_primitive::<Float64Type>().iter().map(|real| {
                if let Some(unscaled) = Rounding::HalfUp.scale_real(real?, scale.into()) {
                    return Some(unscaled.into()).filter(|unscaled| fits(*unscaled, precision));
                }
                text.clear();
                write!(text, "{:e}", real?).ok()?;
                decimal(&text, precision, scale)
            });
            Arc::new(Decimal128Array::from_iter(decimals).with_data_type(to.clone()))
        }
        DataType::Float64 if let DataType::Decimal128(_, scale) = *from => {
            let mut text = String::new();
            let reals = values.as_primitive::<Decimal128Type>().iter().map(|unscaled| {
                text.clear();
                write!(text, "{}e{}", unscaled?, -i32::from(scale)).ok()?;
                text.parse::<f64>().ok()
            });
            Arc::new(Float64Array::from_iter(reals))
        }
        DataType::Boolean if from.is_decimal() => cast(&cast(values, &DataType::Float64)?, to)?,
        DataType::Decimal128(..) if *from == DataType::Boolean => {
            cast(&cast(values, &DataType::Int64)?, to)?
        }
        _ => cast(values, to).map_err(|_| mismatch(from, to))?,
    })
}

fn parsed(texts: &StringViewArray, to: &DataType) -> Result<ArrayRef> {
    let all = texts.iter();
    Ok(match *to {
        DataType::Boolean => Arc::new(BooleanArray::from_iter(all.map(|it| parse::truth(it?)))),
        DataType::Float32 => {
            Arc::new(Float32Array::from_iter(all.map(|it| parse::real::<f32>(it?))))
        }
        DataType::Float64 => {
            Arc::new(Float64Array::from_iter(all.map(|it| parse::real::<f64>(it?))))
        }
        DataType::Decimal128(precision, scale) => {
            let decimals = all.map(|text| decimal(text?, precision, scale));
            Arc::new(Decimal128Array::from_iter(decimals).with_data_type(to.clone()))
        }
        _ if to.is_integer() => {
            cast(&Int64Array::from_iter(all.map(|it| parse::integer(it?))), to)?
        }
        _ => cast(texts, to)?,
    })
}

fn decimal(text: &str, precision: u8, scale: i8) -> Option<i128> {
    Numeral::parse(text)?.at_scale(scale.into()).filter(|unscaled| fits(*unscaled, precision))
}

/// Casts each part. The fields of a row go by position.
fn nested(values: &ArrayRef, to: &DataType, config: &ConfigOptions) -> Result<ArrayRef> {
    let (from, nulls) = (values.data_type(), values.nulls().cloned());
    let has_null = |_| exec_datafusion_err!("a NULL cannot be cast into {}", shown_type(to));
    Ok(match (from, to) {
        (DataType::List(_), DataType::List(item)) => {
            let lists = values.as_list::<i32>();
            let (offsets, items) = parts(lists.offsets(), lists.values());
            let items = strictly(&items, item.data_type(), config)?;
            Arc::new(ListArray::try_new(item.clone(), offsets, items, nulls).map_err(has_null)?)
        }
        (DataType::Map(..), DataType::Map(entry, is_sorted)) => {
            let maps = values.as_map();
            let entries: ArrayRef = Arc::new(maps.entries().clone());
            let (offsets, entries) = parts(maps.offsets(), &entries);
            let entries = strictly(&entries, entry.data_type(), config)?.as_struct().clone();
            Arc::new(MapArray::try_new(entry.clone(), offsets, entries, nulls, *is_sorted)?)
        }
        (DataType::Struct(own), DataType::Struct(fields)) if own.len() == fields.len() => {
            let columns = values.as_struct().columns().iter().zip(fields);
            let columns =
                columns.map(|(column, field)| strictly(column, field.data_type(), config));
            let rows = StructArray::try_new(fields.clone(), columns.collect::<Result<_>>()?, nulls);
            Arc::new(rows.map_err(has_null)?)
        }
        (DataType::Struct(_), _) => return Err(mismatch(from, to)),
        _ => assigned(values, to)?,
    })
}

/// As a column of the type would take the values.
fn assigned(values: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let converted = paimon_core::DataType::from_arrow(to)
        .and_then(|known| Field::new("CAST", known).convert_with(values, Fit::Assignment));
    converted.map_err(|error| DataFusionError::External(error.into()))
}

/// The items that the offsets cover, and the offsets into those.
pub(super) fn parts(
    offsets: &OffsetBuffer<i32>,
    items: &ArrayRef,
) -> (OffsetBuffer<i32>, ArrayRef) {
    let (first, last) = (offsets[0] as usize, offsets[offsets.len() - 1] as usize);
    (OffsetBuffer::from_lengths(offsets.lengths()), items.slice(first, last - first))
}

fn mismatch(from: &DataType, to: &DataType) -> DataFusionError {
    exec_datafusion_err!("{} cannot be cast to {}", shown_type(from), shown_type(to))
}
