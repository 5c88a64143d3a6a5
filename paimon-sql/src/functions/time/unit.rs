//! The units of the calendar and the clock.

use datafusion::common::{ScalarValue, plan_datafusion_err};
use datafusion::error::Result;

use super::values::{BILLION, DAY};

pub(super) const DAY_NANOS: i64 = DAY * BILLION;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Unit {
    Months(i64),
    Nanos(i64),
}

pub(super) const WEEK: Unit = Unit::Nanos(7 * DAY_NANOS);

impl Unit {
    pub(super) fn named(name: &str) -> Option<Self> {
        Some(match singular(name).trim_start_matches("SQL_TSI_") {
            "MILLENNIUM" => Self::Months(12_000),
            "CENTURY" => Self::Months(1_200),
            "DECADE" => Self::Months(120),
            "YEAR" | "YYYY" | "YY" => Self::Months(12),
            "QUARTER" => Self::Months(3),
            "MONTH" | "MM" | "MON" => Self::Months(1),
            "WEEK" => WEEK,
            "DAY" => Self::Nanos(DAY_NANOS),
            "HOUR" => Self::Nanos(3_600 * BILLION),
            "MINUTE" => Self::Nanos(60 * BILLION),
            "SECOND" => Self::Nanos(BILLION),
            "MILLISECOND" => Self::Nanos(1_000_000),
            "MICROSECOND" => Self::Nanos(1_000),
            "NANOSECOND" => Self::Nanos(1),
            _ => return None,
        })
    }

    /// From an argument that must be a constant.
    pub(super) fn of(argument: Option<&ScalarValue>) -> Result<Self> {
        let name = name_in(argument);
        Self::named(name).ok_or_else(|| {
            plan_datafusion_err!("'{name}' is not a unit of time such as YEAR, DAY or SECOND")
        })
    }

    pub(super) fn is_within_a_day(self) -> bool {
        matches!(self, Self::Nanos(..DAY_NANOS))
    }
}

pub(super) fn name_in(argument: Option<&ScalarValue>) -> &str {
    argument.and_then(|name| name.try_as_str()?).unwrap_or_default()
}

/// In upper case.
pub(super) fn singular(name: &str) -> String {
    name.strip_suffix(['s', 'S']).unwrap_or(name).to_ascii_uppercase()
}
