//! The narrowest type that holds every value of a column of text, losing nothing.

use datafusion::arrow::compute::kernels::cast_utils::Parser;
use datafusion::arrow::datatypes::{
    DataType, Date32Type, TimeUnit, TimestampMicrosecondType, TimestampNanosecondType,
};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Guess {
    #[default]
    Nothing,
    Boolean,
    /// The most digits before and after the point, and whether all fit in 64 bits.
    Exact {
        whole: usize,
        fraction: usize,
        is_long: bool,
    },
    Double,
    Date,
    Timestamp(TimeUnit),
    Text,
}

/// Every decimal of this many digits comes back from a double unchanged.
const DOUBLE_DIGITS: usize = 15;

impl Guess {
    pub(super) fn of(text: &str) -> Self {
        if text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false") {
            return Self::Boolean;
        }
        number(text).or_else(|| moment(text)).unwrap_or(Self::Text)
    }

    /// What holds the values of both.
    pub(super) fn or(self, other: Self) -> Self {
        use Guess::*;
        match (self, other) {
            (Nothing, guess) | (guess, Nothing) => guess,
            (Exact { whole, fraction, is_long }, Exact { whole: w, fraction: f, is_long: l }) => {
                Exact { whole: whole.max(w), fraction: fraction.max(f), is_long: is_long && l }
            }
            (Exact { whole, .. }, Double) | (Double, Exact { whole, .. })
                if whole <= DOUBLE_DIGITS =>
            {
                Double
            }
            (Timestamp(unit), Timestamp(other)) => Timestamp(unit.max(other)),
            _ if self == other => self,
            _ => Text,
        }
    }

    pub(super) fn data_type(self) -> DataType {
        match self {
            Self::Boolean => DataType::Boolean,
            Self::Exact { is_long: true, .. } => DataType::Int64,
            // The spare digits are for the rows that a table made from this file gets later.
            Self::Exact { whole, fraction, .. } if whole + fraction <= 38 => {
                DataType::Decimal128(if whole + fraction <= 12 { 18 } else { 38 }, fraction as i8)
            }
            Self::Double => DataType::Float64,
            Self::Date => DataType::Date32,
            Self::Timestamp(unit) => DataType::Timestamp(unit, None),
            _ => DataType::Utf8View,
        }
    }
}

/// A leading zero or plus sign makes a code, not a number.
fn number(text: &str) -> Option<Guess> {
    let (mantissa, exponent) = text.split_at(text.find(['e', 'E']).unwrap_or(text.len()));
    let unsigned = mantissa.strip_prefix('-').unwrap_or(mantissa);
    let (whole, fraction) =
        unsigned.split_once('.').map_or((unsigned, None), |(w, f)| (w, Some(f)));
    let are_digits = |part: &str| !part.is_empty() && part.bytes().all(|b| b.is_ascii_digit());
    if !are_digits(whole)
        || !fraction.is_none_or(are_digits)
        || (whole.len() > 1 && whole.starts_with('0'))
    {
        return None;
    }
    if !exponent.is_empty() {
        return text.parse().is_ok_and(f64::is_finite).then_some(Guess::Double);
    }
    let is_long = text.parse::<i64>().is_ok();
    Some(Guess::Exact { whole: whole.len(), fraction: fraction.map_or(0, str::len), is_long })
}

/// ISO dates and timestamps without a zone; any other spelling stays text.
fn moment(text: &str) -> Option<Guess> {
    const SHAPE: &[u8] = b"0000-00-00 00:00:00.000000000";
    let fits = text.bytes().zip(SHAPE).all(|(found, wanted)| match wanted {
        b'0' => found.is_ascii_digit(),
        b' ' => matches!(found, b' ' | b'T'),
        _ => found == *wanted,
    });
    match text.len() {
        10 if fits => Date32Type::parse(text).map(|_| Guess::Date),
        19 | 21..=26 if fits => {
            TimestampMicrosecondType::parse(text).map(|_| Guess::Timestamp(TimeUnit::Microsecond))
        }
        27..=29 if fits => {
            TimestampNanosecondType::parse(text).map(|_| Guess::Timestamp(TimeUnit::Nanosecond))
        }
        _ => None,
    }
}
