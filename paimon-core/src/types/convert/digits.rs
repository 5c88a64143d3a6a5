//! A number as it is written in decimal digits.

/// Equal numbers are equal, however they were spelled.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Digits {
    is_negative: bool,
    /// With no zero at either end.
    significant: String,
    /// The number is `significant × 10^-scale`.
    pub scale: i64,
}

impl Digits {
    /// Takes a sign, a point and an exponent.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (number, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let unsigned = number.strip_prefix(['+', '-']).unwrap_or(number);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let (all, exponent) = ([whole, fraction].concat(), exponent.parse::<i32>().ok()?);
        if all.is_empty() || !all.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let zeros = all.len() - all.trim_end_matches('0').len();
        Some(match all.trim_matches('0') {
            "" => Self::default(),
            significant => Self {
                is_negative: number.starts_with('-'),
                significant: significant.to_owned(),
                scale: fraction.len() as i64 - zeros as i64 - i64::from(exponent),
            },
        })
    }

    pub(super) fn is_zero(&self) -> bool {
        self.significant.is_empty()
    }

    /// As a decimal's stored integer, rounded half away from zero. `None` if it has too many digits.
    pub(super) fn unscaled(&self, precision: u8, scale: u8) -> Option<i128> {
        let digits = self.significant.as_bytes();
        let kept = digits.len() as i64 + i64::from(scale) - self.scale;
        if kept > precision.into() {
            return None;
        }
        let digit = |at: i64| digits.get(at as usize).map_or(0, |byte| i128::from(byte - b'0'));
        let size = (0..kept).fold(0, |sum, at| sum * 10 + digit(at)) + i128::from(digit(kept) >= 5);
        (size < 10_i128.pow(precision.into())).then_some(if self.is_negative {
            -size
        } else {
            size
        })
    }
}
