//! Conversions between types that are not nested.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, Decimal128Array, FixedSizeBinaryArray, Int64Array, make_array,
};
use arrow::compute::{can_cast_types, cast};
use arrow::datatypes::{
    DataType as ArrowType, Decimal128Type, Float32Type, Float64Type, Time32MillisecondType,
    TimeUnit,
};
use arrow::util::display::{ArrayFormatter, FormatOptions, array_value_to_string};

use super::digits::Digits;
use super::losses::{first_changed, first_loss, first_row, lost_from_text};
use super::{Fit, mismatch};
use crate::error::{Error, Result};
use crate::types::columns::{bytes_at, fixed_width_values};
use crate::types::data_type::MAX_LENGTH;
use crate::types::{TypeKind, nanos_per};

/// Parquet's INT96 crosses the Parquet library as binary of this width, because the library
/// cannot write it and wraps around when it reads a year outside 1677 to 2262.
pub(crate) const INT96_WIDTH: i32 = 12;
const JULIAN_DAY_OF_1970: i64 = 2_440_588;
const NANOS_PER_DAY: i64 = 86_400_000_000_000;

pub(super) fn for_writing(array: &ArrayRef, kind: &TypeKind, fit: Fit) -> Result<ArrayRef> {
    let given = array.data_type();
    let is_text = given.is_string();
    let is_binary = given.is_binary() || matches!(given, ArrowType::FixedSizeBinary(_));
    let is_instant =
        matches!(given, ArrowType::Timestamp(..) | ArrowType::Date32 | ArrowType::Date64);
    let is_related = match kind {
        TypeKind::Boolean => *given == ArrowType::Boolean,
        TypeKind::Date | TypeKind::Timestamp(_) | TypeKind::TimestampLtz(_) => is_instant,
        TypeKind::Time(_) => matches!(given, ArrowType::Time32(_) | ArrowType::Time64(_)),
        _ if kind.is_text() => true,
        _ if kind.is_binary() => is_binary,
        _ => given.is_numeric(),
    };
    if !is_related && !is_text {
        return Err(mismatch(given, kind));
    }
    let converted = match (given, kind) {
        // Arrow's cast rounds twice, which misses the nearest float once the digits exceed 2^53.
        (
            ArrowType::Decimal64(16.., _)
            | ArrowType::Decimal128(16.., _)
            | ArrowType::Decimal256(..),
            TypeKind::Float | TypeKind::Double,
        ) => cast_checked(&cast(array, &ArrowType::Utf8View)?, kind)?,
        (_, TypeKind::Decimal(precision, scale)) if given.is_floating() => {
            without_new_nulls(array, floats_as_decimals(array, *precision, *scale, fit)?, kind)?
        }
        _ => cast_checked(array, kind)?,
    };
    if let Some(row) = first_misfit(array, &converted, kind)? {
        return Err(misfit(array, row, kind));
    }
    if fit == Fit::Exact
        && let Some((row, loss)) = first_loss(array, &converted, kind)?
    {
        return Err(Error::invalid(format!("{}: {loss}", misfit(array, row, kind))));
    }
    Ok(converted)
}

/// A float stands for the digits that it prints as. Arrow's cast multiplies instead, which makes
/// 1.1 into 1.100000000000000128. What does not fit gives null.
fn floats_as_decimals(array: &ArrayRef, precision: u8, scale: u8, fit: Fit) -> Result<ArrayRef> {
    let is_double = *array.data_type() == ArrowType::Float64;
    // No two decimals with fewer digits than this limit share a float.
    let (limit, epsilon) =
        if is_double { (1e15, f64::EPSILON) } else { (1e6, f64::from(f32::EPSILON)) };
    let (power, is_power_exact) = (10_i128.pow(scale.into()) as f64, scale <= 22);
    let options = FormatOptions::default();
    let texts = ArrayFormatter::try_new(array, &options)?;
    let unscaled = |row: usize, float: f64| {
        let scaled = float * power;
        let nearest = scaled.round();
        if is_power_exact && nearest.abs() < limit {
            let back = nearest / power;
            let is_same = if is_double { back == float } else { back as f32 == float as f32 };
            let is_near_half = (scaled - nearest).abs() >= 0.5 - 2.0 * epsilon * scaled.abs();
            if is_same || fit == Fit::Assignment && !is_near_half {
                return Some(i128::from(nearest as i64));
            }
        }
        let fits = |digits: &Digits| fit == Fit::Assignment || digits.scale <= scale.into();
        Digits::parse(&texts.value(row).to_string()).filter(fits)?.unscaled(precision, scale)
    };
    let floats = cast(array, &ArrowType::Float64)?;
    let floats = floats.as_primitive::<Float64Type>().iter().enumerate();
    let decimals = Decimal128Array::from_iter(floats.map(|(row, float)| unscaled(row, float?)));
    Ok(Arc::new(decimals.with_data_type(ArrowType::Decimal128(precision, scale as i8))))
}

pub(super) fn from_file(array: &ArrayRef, stored: &TypeKind, kind: &TypeKind) -> Result<ArrayRef> {
    let array = match array.as_fixed_size_binary_opt() {
        Some(int96) if stored.timestamp_precision().is_some() => from_int96(int96, stored)?,
        _ if *array.data_type() == stored.to_arrow() => array.clone(),
        _ if array.data_type().is_decimal() && stored.timestamp_precision().is_some() => {
            let nanos = array.as_primitive_opt::<Decimal128Type>();
            from_nanos(nanos.ok_or_else(|| mismatch(array.data_type(), stored))?.iter(), stored)?
        }
        _ if matches!(stored, TypeKind::Time(_)) && array.data_type().is_integer() => {
            cast_checked(&cast_checked(array, &TypeKind::Int)?, stored)?
        }
        _ => cast_checked(array, stored)?,
    };
    if stored == kind { Ok(array) } else { super::evolved::cast(&array, stored, kind) }
}

/// A cast that fails, naming the value, where Arrow's gives null.
pub(super) fn cast_checked(array: &ArrayRef, kind: &TypeKind) -> Result<ArrayRef> {
    let target = kind.to_arrow();
    let converted = match (array.data_type(), &target, kind.timestamp_precision()) {
        (ArrowType::Timestamp(from, _), ArrowType::Timestamp(to, _), Some(precision)) => {
            relabel(&rescale(array, *from, *to, precision), target)?
        }
        (_, ArrowType::Timestamp(unit, _), Some(precision)) => {
            // Through microseconds, because Arrow's own cast of a date to nanoseconds wraps.
            let is_date = array.data_type().is_temporal();
            let via = if is_date { TimeUnit::Millisecond } else { *unit };
            let instants = cast(array, &ArrowType::Timestamp(via, None))?;
            relabel(&rescale(&instants, via, *unit, precision), target)?
        }
        (given, ..) if *given == target => return Ok(array.clone()),
        (ArrowType::FixedSizeBinary(_), ..) => cast(&cast(array, &ArrowType::Binary)?, &target)?,
        (given, ..) if can_cast_types(given, &target) => cast(array, &target)?,
        (given, ..) => return Err(mismatch(given, kind)),
    };
    without_new_nulls(array, converted, kind)
}

fn without_new_nulls(array: &ArrayRef, converted: ArrayRef, kind: &TypeKind) -> Result<ArrayRef> {
    if converted.null_count() > array.null_count()
        && let Some(row) = (0..array.len()).find(|r| converted.is_null(*r) && array.is_valid(*r))
    {
        return Err(misfit(array, row, kind));
    }
    Ok(converted)
}

/// Timestamps in another unit, cut down to a precision. Overflow gives null.
fn rescale(array: &ArrayRef, from: TimeUnit, to: TimeUnit, precision: u8) -> Int64Array {
    let values = Int64Array::new(fixed_width_values(array), array.nulls().cloned());
    let (from, to) = (nanos_per(from), nanos_per(to));
    let step = 10_i64.pow(9 - u32::from(precision.min(9))).max(from);
    if from == to && step == from {
        return values;
    }
    values.unary_opt(|value| value.div_euclid(step / from).checked_mul(step / to))
}

fn relabel(values: &Int64Array, target: ArrowType) -> Result<ArrayRef> {
    Ok(make_array(values.to_data().into_builder().data_type(target).build()?))
}

/// The first row that a cast let through although the column cannot hold it.
fn first_misfit(given: &ArrayRef, converted: &ArrayRef, kind: &TypeKind) -> Result<Option<usize>> {
    Ok(match kind {
        TypeKind::Char(length @ ..MAX_LENGTH) | TypeKind::VarChar(length @ ..MAX_LENGTH) => {
            let (text, length) = (converted.as_string_view(), *length as usize);
            first_row(converted, |r| {
                text.value(r).len() > length && text.value(r).chars().count() > length
            })
        }
        TypeKind::Binary(length @ ..MAX_LENGTH) | TypeKind::VarBinary(length @ ..MAX_LENGTH) => {
            let bytes = bytes_at(converted);
            first_row(converted, |row| bytes(row).len() > *length as usize)
        }
        TypeKind::Decimal(precision, _) => {
            let values = converted.as_primitive::<Decimal128Type>().values();
            let limit = 10_u128.pow((*precision).into());
            first_row(converted, |row| values[row].unsigned_abs() >= limit)
        }
        TypeKind::Time(_) => {
            let millis = converted.as_primitive::<Time32MillisecondType>().values();
            // No precision stores more than milliseconds, so finer digits have nowhere to go.
            let finer = match given.data_type() {
                ArrowType::Time64(unit) => {
                    Some((fixed_width_values::<i64>(given), 1_000_000 / nanos_per(*unit)))
                }
                _ => None,
            };
            let is_cut =
                |row: usize| finer.as_ref().is_some_and(|(ticks, per)| ticks[row] % per != 0);
            // Arrow cuts text short too, and reads '0830' as a number of milliseconds.
            let texts = given.data_type().is_string().then(|| cast(given, &ArrowType::Utf8View));
            let texts = texts.transpose()?;
            let is_misread = |row| {
                let text = texts.as_ref().map(|texts| texts.as_string_view().value(row));
                text.is_some_and(|text| !text.contains(':') || lost_from_text(text, kind).is_some())
            };
            let is_in_day = |row: usize| (0..86_400_000).contains(&millis[row]);
            first_row(converted, |row| !is_in_day(row) || is_cut(row) || is_misread(row))
        }
        TypeKind::Float if *given.data_type() == ArrowType::Float64 => {
            let wide = given.as_primitive::<Float64Type>().values();
            let narrow = converted.as_primitive::<Float32Type>().values();
            first_row(converted, |row| wide[row].is_finite() && narrow[row].is_infinite())
        }
        _ if kind.is_float() && given.data_type().is_string() => {
            let floats = cast(converted, &ArrowType::Float64)?;
            let floats = floats.as_primitive::<Float64Type>().values();
            let has_digits = |row| {
                array_value_to_string(given, row).is_ok_and(|text| text.contains(char::is_numeric))
            };
            first_row(converted, |row| floats[row].is_infinite() && has_digits(row))
        }
        _ if kind.is_integer() && given.data_type().is_floating() => {
            let floats = cast(given, &ArrowType::Float64)?;
            let floats = floats.as_primitive::<Float64Type>().values();
            first_row(converted, |row| floats[row].fract() != 0.0)
        }
        _ if kind.is_integer() && given.data_type().is_decimal() => {
            first_changed(given, converted)?
        }
        _ => None,
    })
}

pub(crate) fn misfit(array: &ArrayRef, row: usize, kind: &TypeKind) -> Error {
    Error::invalid(format!("the value {} does not fit {kind}", quoted(array, row)))
}

/// A value for a message.
pub(super) fn quoted(array: &ArrayRef, row: usize) -> String {
    let text = array_value_to_string(array, row).unwrap_or_default();
    let shown: String = text.chars().take(80).collect();
    format!("'{shown}{}'", if shown.len() < text.len() { "..." } else { "" })
}

/// Nanosecond timestamps as the bytes of Parquet's INT96.
pub(crate) fn to_int96(array: &dyn Array) -> ArrayRef {
    let mut bytes = Vec::with_capacity(array.len() * INT96_WIDTH as usize);
    for nanos in fixed_width_values::<i64>(array).iter() {
        let day = nanos.div_euclid(NANOS_PER_DAY) + JULIAN_DAY_OF_1970;
        bytes.extend_from_slice(&nanos.rem_euclid(NANOS_PER_DAY).to_le_bytes());
        bytes.extend_from_slice(&(day as i32).to_le_bytes());
    }
    Arc::new(FixedSizeBinaryArray::new(INT96_WIDTH, bytes.into(), array.nulls().cloned()))
}

/// Since 1970.
pub(crate) fn int96_nanos(bytes: &[u8]) -> Option<i128> {
    // Before 1970 Java writes negative nanoseconds of the day.
    let nanos = i128::from(i64::from_le_bytes(*bytes.first_chunk()?));
    let day = i64::from(i32::from_le_bytes(*bytes.last_chunk()?)) - JULIAN_DAY_OF_1970;
    Some(i128::from(day) * i128::from(NANOS_PER_DAY) + nanos)
}

fn from_int96(array: &FixedSizeBinaryArray, kind: &TypeKind) -> Result<ArrayRef> {
    if array.value_length() != INT96_WIDTH {
        return Err(mismatch(array.data_type(), kind));
    }
    from_nanos(array.iter().map(|bytes| int96_nanos(bytes?)), kind)
}

/// Parquet's INT96 and ORC's timestamps have a wider range than any one unit of Arrow's.
fn from_nanos(nanos: impl Iterator<Item = Option<i128>>, kind: &TypeKind) -> Result<ArrayRef> {
    let target = kind.to_arrow();
    let ArrowType::Timestamp(unit, _) = target else { return Err(mismatch(&target, kind)) };
    let (step, mut overflows) = (nanos_per(unit), false);
    let mut steps = |nanos: i128| match i64::try_from(nanos) {
        Ok(narrow) => Some(narrow.div_euclid(step)),
        Err(_) => nanos.div_euclid(step.into()).try_into().inspect_err(|_| overflows = true).ok(),
    };
    let values: Int64Array = nanos.map(|nanos| steps(nanos?)).collect();
    if overflows {
        return Err(Error::unsupported(format!(
            "a {kind} value lies outside the years 1677 to 2262 that Arrow's nanoseconds hold"
        )));
    }
    relabel(&values, target)
}
