//! The start of the period that a timestamp lies in, for any year.

use std::sync::Arc;

use chrono::{Datelike, NaiveDate};
use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Int64Type, TimeUnit};
use datafusion::common::utils::take_function_args;
use datafusion::common::{ScalarValue, exec_datafusion_err, internal_err};
use datafusion::error::Result;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility, lit,
};

use super::times::{DAY, nanoseconds_in};

/// Periods are counted from 1970-01-01, in UTC.
#[derive(Clone, Copy)]
pub(super) enum Period {
    Months(i64),
    Nanoseconds(i64),
    /// From Monday.
    Week,
}

impl Period {
    /// `None` unless it is a whole number of the timestamp's unit.
    pub(super) fn start(self, timestamp: &Expr, unit: TimeUnit) -> Option<Expr> {
        let step = nanoseconds_in(unit);
        let (months, length, origin) = match self {
            Self::Months(months @ 1..) => (months, DAY, 0),
            Self::Nanoseconds(length @ 1..) if length % step == 0 => (0, length, 0),
            Self::Week => (0, 7 * DAY, 4 * DAY),
            _ => return None,
        };
        let arguments = [months, length / step, origin / step].map(lit);
        Some(
            PeriodStart::function()
                .call([timestamp.clone()].into_iter().chain(arguments).collect()),
        )
    }
}

/// Takes a timestamp, a number of months or else 0, and a length and an origin in the timestamp's
/// unit. With months, the length is that of a day.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct PeriodStart(Signature);

impl PeriodStart {
    /// Its name in a plan.
    pub const NAME: &str = "period_start";

    /// As a plan calls it.
    pub fn function() -> ScalarUDF {
        ScalarUDF::new_from_impl(Self(Signature::any(4, Volatility::Immutable)))
    }
}

impl ScalarUDFImpl for PeriodStart {
    fn name(&self) -> &str {
        Self::NAME
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        Ok(arguments[0].clone())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let [timestamps, constants @ ..] = take_function_args::<4, _>(Self::NAME, call.args)?;
        let integer = |argument| match argument {
            ColumnarValue::Scalar(ScalarValue::Int64(value)) => value,
            _ => None,
        };
        let [Some(months), Some(length), Some(origin)] = constants.map(integer) else {
            return internal_err!("a period must be constant");
        };
        let start = |time: i64| match months {
            0 => time.checked_sub(time.checked_sub(origin)?.rem_euclid(length)),
            _ => first_day(time.div_euclid(length), months)?.checked_mul(length),
        };
        let out_of_range = || exec_datafusion_err!("a timestamp is past the end of the calendar");
        let ticks = cast(&timestamps.to_array(call.number_rows)?, &DataType::Int64)?;
        let ticks = ticks.as_primitive::<Int64Type>();
        let starts: ArrayRef =
            Arc::new(ticks.try_unary::<_, Int64Type, _>(|t| start(t).ok_or_else(out_of_range))?);
        Ok(cast(&starts, call.return_field.data_type())?.into())
    }
}

fn first_day(day: i64, months: i64) -> Option<i64> {
    let date = NaiveDate::from_epoch_days(day.try_into().ok()?)?;
    if months == 1 {
        return Some(day - i64::from(date.day0()));
    }
    let month = (i64::from(date.year()) - 1970) * 12 + i64::from(date.month0());
    let month = month - month.rem_euclid(months);
    let year = (month.div_euclid(12) + 1970).try_into().ok()?;
    Some(NaiveDate::from_ymd_opt(year, month.rem_euclid(12) as u32 + 1, 1)?.to_epoch_days().into())
}
