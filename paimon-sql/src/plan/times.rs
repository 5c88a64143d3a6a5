//! Gives the operands that meet a timestamp a type that holds the values of all.
//!
//! DataFusion turns to nanoseconds, which end in 2262, while 9999-12-31 is the usual "no end".

use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::{Expr, ExprSchemable, cast, lit};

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
    let Some(DataType::Timestamp(_, zone)) = finest(&given) else { return };
    for (operand, own) in operands.iter_mut().zip(&given) {
        let value = constant(operand);
        let text = value.as_ref().and_then(|value| value.try_as_str()?);
        let exact = match (text, own) {
            (Some(text), _) => Some(DataType::Timestamp(unit_of(text), zone.clone())),
            (_, DataType::Timestamp(TimeUnit::Nanosecond, zone)) if matches!(value, Some(ScalarValue::TimestampNanosecond(Some(n), _)) if n % 1000 == 0) => {
                Some(DataType::Timestamp(TimeUnit::Microsecond, zone.clone()))
            }
            _ => None,
        };
        if let Some(value) = value.zip(exact).and_then(|(value, exact)| value.cast_to(&exact).ok())
        {
            **operand = lit(value);
        } else if !(own.is_string() && meeting == Meeting::Arithmetic)
            && let Some(timestamp) = as_timestamp(own, &given)
        {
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
            if let Some(unit) = unit(own) {
                **operand = since_1970(operand.clone(), unit);
            }
        }
    }
}

/// The type for a date or a text that meets the `others`, if there is a timestamp among them.
pub(super) fn as_timestamp(own: &DataType, others: &[DataType]) -> Option<DataType> {
    let Some(DataType::Timestamp(finest, zone)) = finest(others) else { return None };
    let unit = match own {
        DataType::Date32 => TimeUnit::Millisecond,
        text if text.is_string() => TimeUnit::Microsecond.max(*finest),
        _ => return None,
    };
    Some(DataType::Timestamp(unit, zone.clone()))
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
pub(super) fn unit_of(text: &str) -> TimeUnit {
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
fn since_1970(timestamp: Expr, unit: TimeUnit) -> Expr {
    cast(cast(timestamp, DataType::Int64), DataType::Decimal128(19, 0))
        * lit(ScalarValue::Decimal128(Some(nanoseconds_in(unit).into()), 10, 0))
}

pub(super) fn nanoseconds_in(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => 1_000_000_000,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1_000,
        TimeUnit::Nanosecond => 1,
    }
}
