//! The narrowest type that holds every value of a column of text, losing nothing.

use paimon_core::TypeKind;
use paimon_core::foreign::Moment;

use crate::number::Number;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Guess {
    #[default]
    Nothing,
    Boolean,
    /// The most digits before and after the point, and whether all fit a long, and a double.
    Exact {
        whole: usize,
        fraction: usize,
        is_long: bool,
        is_double: bool,
    },
    Double,
    /// NaN and the infinities as JSON strings, which are numbers only beside other numbers.
    NotFinite,
    Date,
    Timestamp {
        digits: u8,
        is_zoned: bool,
    },
    Text,
}

/// Every decimal of this many digits comes back from a double unchanged.
const DOUBLE_DIGITS: usize = 15;
/// A double prints with no more digits than this.
const PRINTED_DIGITS: usize = 17;

impl Guess {
    /// A leading zero or plus sign makes a code, not a number. So does an exponent as in `12E3`.
    pub(crate) fn of_number(plain: &str) -> Self {
        let Some(number) = Number::parse(plain) else { return Self::Text };
        if number.has_leading_zero() || number.sign == Some(b'+') {
            return Self::Text;
        }
        if number.exponent.is_some() {
            let is_number = number.whole.len() <= 1 || !number.fraction.is_empty();
            let is_finite = plain.parse().is_ok_and(f64::is_finite);
            return if is_number && is_finite { Self::Double } else { Self::Text };
        }
        let is_long = plain.parse::<i64>().is_ok();
        let (whole, fraction) = (number.whole.len(), number.fraction.len());
        let is_double = whole + fraction <= DOUBLE_DIGITS || {
            let digits = [number.whole, number.fraction].concat();
            let is_exact = |whole: i64| whole as f64 as i128 == whole.into();
            digits.trim_matches('0').len() <= PRINTED_DIGITS
                && (whole <= DOUBLE_DIGITS || number.whole.parse().is_ok_and(is_exact))
        };
        Self::Exact { whole, fraction, is_long, is_double }
    }

    pub(crate) fn of_moment(moment: Moment) -> Self {
        moment.time.map_or(Self::Date, |time| Self::Timestamp {
            digits: if time.digits > 6 { 9 } else { 6 },
            is_zoned: moment.offset.is_some(),
        })
    }

    /// What holds the values of both.
    #[inline]
    pub(crate) fn or(self, other: Self) -> Self {
        use Guess::*;
        match (self, other) {
            (Nothing, guess) | (guess, Nothing) => guess,
            (
                Exact { whole, fraction, is_long, is_double },
                Exact { whole: w, fraction: f, is_long: l, is_double: d },
            ) => Exact {
                whole: whole.max(w),
                fraction: fraction.max(f),
                is_long: is_long && l,
                is_double: is_double && d,
            },
            (Exact { is_double: true, .. } | Double, Double | NotFinite)
            | (Double | NotFinite, Exact { is_double: true, .. } | Double) => Double,
            (Timestamp { digits, is_zoned }, Timestamp { digits: d, is_zoned: z })
                if is_zoned == z =>
            {
                Timestamp { digits: digits.max(d), is_zoned }
            }
            (Date, time @ Timestamp { is_zoned: false, .. })
            | (time @ Timestamp { is_zoned: false, .. }, Date) => time,
            _ if self == other => self,
            _ => Text,
        }
    }

    pub(crate) fn kind(self) -> Option<TypeKind> {
        Some(match self {
            Self::Nothing => return None,
            Self::Boolean => TypeKind::Boolean,
            Self::Exact { is_long: true, .. } => TypeKind::BigInt,
            // The spare digits are for the rows that a table made from this file gets later.
            Self::Exact { whole, fraction, .. } if whole + fraction <= 38 => {
                TypeKind::Decimal(if whole + fraction <= 12 { 18 } else { 38 }, fraction as u8)
            }
            Self::Double | Self::Exact { is_double: true, .. } => TypeKind::Double,
            Self::Date => TypeKind::Date,
            Self::Timestamp { digits, is_zoned: false } => TypeKind::Timestamp(digits),
            Self::Timestamp { digits, is_zoned: true } => TypeKind::TimestampLtz(digits),
            _ => TypeKind::STRING,
        })
    }
}
