//! Gives the operands that meet a timestamp a type that holds the values of all.
//!
//! DataFusion turns to nanoseconds, which end in 2262, while 9999-12-31 is the usual "no end".

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::{Expr, ExprSchemable, cast, lit};

use crate::functions::time::{call, is_instant, is_time};

pub(super) const DAY: i64 = 86_400_000_000_000;

/// What is done with some operands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Meeting {
    Compared,
    /// Each may become the result.
    Merged,
    Arithmetic,
}

pub(super) fn unify_times(operands: &mut [&mut Expr], meeting: Meeting, schema: &DFSchema) {
    let types = |operands: &[&mut Expr]| -> Vec<_> {
        operands.iter().map(|it| it.get_type(schema).unwrap_or(DataType::Null)).collect()
    };
    let given = types(operands);
    if let Some(DataType::Duration(unit)) =
        given.iter().find(|it| matches!(it, DataType::Duration(_)))
    {
        for operand in operands.iter_mut().filter(|_| meeting == Meeting::Compared) {
            if let Some(duration) = as_duration(operand, *unit) {
                **operand = lit(duration);
            }
        }
    }
    if finest(&given).is_none() {
        return;
    }
    if meeting == Meeting::Compared {
        localize_constants(operands, &given);
    }
    let given = types(operands);
    for (operand, own) in operands.iter_mut().zip(&given) {
        let value = constant(operand);
        if let Some(ScalarValue::TimestampNanosecond(Some(nanos), zone)) = operand.as_literal()
            && nanos % 1000 == 0
        {
            **operand = lit(ScalarValue::TimestampMicrosecond(Some(nanos / 1000), zone.clone()));
        }
        let timestamp = match value.as_ref().and_then(|value| value.try_as_str()?) {
            Some(text) => Some(DataType::Timestamp(unit_of(text), common_zone(&given))),
            None if own.is_string() && meeting == Meeting::Arithmetic => None,
            None => operand.get_type(schema).ok().and_then(|own| as_timestamp(&own, &given)),
        };
        if let Some(timestamp) = timestamp {
            **operand = cast(operand.clone(), timestamp);
        }
    }
    let settled = types(operands);
    let nanoseconds = finest(&settled).filter(|finest| unit(finest) == Some(TimeUnit::Nanosecond));
    let Some(nanoseconds) = nanoseconds.filter(|_| meeting == Meeting::Compared) else { return };
    let may_not_fit = |(operand, own): (&&mut Expr, &DataType)| {
        unit(own).is_some_and(|unit| unit != TimeUnit::Nanosecond)
            && constant(operand).map_or_else(
                || operand.any_column_refs() || operand.contains_outer(),
                |value| value.cast_to(nanoseconds).is_err(),
            )
    };
    if operands.iter().zip(&settled).any(may_not_fit) {
        for (operand, own) in operands.iter_mut().zip(&settled) {
            if let Some(nanos) = unit(own).and_then(|unit| since_1970(operand.clone(), unit)) {
                **operand = nanos;
            }
        }
    }
}

/// Where instants such as `NOW()` meet columns without a zone, it is they that are converted, so
/// that the scan still gets its filter.
fn localize_constants(operands: &mut [&mut Expr], types: &[DataType]) {
    let varies = |operand: &Expr| operand.any_column_refs() || operand.contains_outer();
    let columns =
        operands.iter().zip(types).filter(|(operand, own)| is_time(own) && varies(operand));
    let are_instants = Vec::from_iter(columns.map(|(_, own)| is_instant(own)));
    if are_instants.is_empty() || are_instants.contains(&true) {
        return;
    }
    for (operand, own) in operands.iter_mut().zip(types) {
        if let DataType::Timestamp(unit, Some(_)) = own {
            **operand = cast(operand.clone(), DataType::Timestamp(*unit, None));
        }
    }
}

/// That of an instant, if there is one.
fn common_zone(types: &[DataType]) -> Option<Arc<str>> {
    types
        .iter()
        .find_map(|it| if let DataType::Timestamp(_, zone) = it { zone.clone() } else { None })
}

/// The type for a value that meets the `others`, if a timestamp among them makes it change.
pub(super) fn as_timestamp(own: &DataType, others: &[DataType]) -> Option<DataType> {
    let (finest, zone) = (unit(finest(others)?)?, common_zone(others));
    let unit = match own {
        DataType::Date32 => TimeUnit::Millisecond,
        DataType::Timestamp(unit, None) if zone.is_some() => *unit,
        text if text.is_string() => TimeUnit::Microsecond.max(finest),
        _ => return None,
    };
    Some(DataType::Timestamp(unit, zone))
}

/// For an interval that is compared with the difference of two timestamps.
fn as_duration(interval: &Expr, unit: TimeUnit) -> Option<ScalarValue> {
    let ScalarValue::IntervalMonthDayNano(Some(parts)) = interval.as_literal()? else {
        return None;
    };
    let step = nanoseconds_in(unit);
    let ticks =
        i64::from(parts.days).checked_mul(DAY / step)?.checked_add(parts.nanoseconds / step);
    let is_exact = parts.months == 0 && parts.nanoseconds % step == 0;
    ScalarValue::Int64(Some(ticks.filter(|_| is_exact)?)).cast_to(&DataType::Duration(unit)).ok()
}

fn unit(data_type: &DataType) -> Option<TimeUnit> {
    if let DataType::Timestamp(unit, _) = data_type { Some(*unit) } else { None }
}

fn finest(types: &[DataType]) -> Option<&DataType> {
    types.iter().filter(|it| unit(it).is_some()).max_by_key(|it| unit(it))
}

/// The unit that just holds the digits of a time.
fn unit_of(text: &str) -> TimeUnit {
    let fraction = text.rsplit_once('.').map_or("", |(_, fraction)| fraction);
    let digits = fraction.split(|c: char| !c.is_ascii_digit()).next().unwrap_or("");
    match digits.trim_end_matches('0').len() {
        0..=3 => TimeUnit::Millisecond,
        4..=6 => TimeUnit::Microsecond,
        _ => TimeUnit::Nanosecond,
    }
}

pub(super) fn constant(expr: &Expr) -> Option<ScalarValue> {
    match expr {
        Expr::Cast(cast) => constant(&cast.expr)?.cast_to(cast.field.data_type()).ok(),
        other => other.as_literal().cloned(),
    }
}

/// In nanoseconds, as a decimal. No timestamp holds both their digits and other units' years.
fn since_1970(timestamp: Expr, unit: TimeUnit) -> Option<Expr> {
    let ticks = cast(call("_ticks", vec![timestamp]).ok()?, DataType::Decimal128(19, 0));
    Some(ticks * lit(ScalarValue::Decimal128(Some(nanoseconds_in(unit).into()), 10, 0)))
}

pub(super) fn nanoseconds_in(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => 1_000_000_000,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1_000,
        TimeUnit::Nanosecond => 1,
    }
}
