//! Rounds whole numbers that stand for decimals.

use datafusion::arrow::datatypes::ArrowNativeTypeOp;

const POWERS_OF_TEN: [i128; 39] = {
    let (mut powers, mut exponent) = ([1; 39], 1);
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};

pub(super) const UNITS: [f64; 13] =
    [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12];

pub(super) fn power_of_ten(exponent: i32) -> Option<i128> {
    POWERS_OF_TEN.get(usize::try_from(exponent).ok()?).copied()
}

pub(super) fn fits(unscaled: i128, precision: u8) -> bool {
    power_of_ten(precision.into()).is_some_and(|limit| -limit < unscaled && unscaled < limit)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Rounding {
    /// Halves go away from zero.
    HalfUp,
    HalfEven,
    TowardZero,
    Floor,
    Ceiling,
}

impl Rounding {
    /// The `divisor` must not be zero.
    #[inline]
    pub(super) fn divide<T: ArrowNativeTypeOp>(self, dividend: T, divisor: T) -> T {
        let size = |value: T| if value < T::ZERO { value.neg_wrapping() } else { value };
        let quotient = dividend.div_wrapping(divisor);
        let past = size(dividend.sub_wrapping(quotient.mul_wrapping(divisor)));
        let short = size(divisor).sub_wrapping(past);
        let is_negative = (dividend < T::ZERO) != (divisor < T::ZERO);
        let is_odd = || !quotient.mod_wrapping(T::usize_as(2)).is_zero();
        let goes_on = match self {
            Self::HalfUp => past >= short,
            Self::HalfEven => past > short || (past == short && is_odd()),
            Self::TowardZero => false,
            Self::Floor => is_negative && !past.is_zero(),
            Self::Ceiling => !is_negative && !past.is_zero(),
        };
        match (goes_on, is_negative) {
            (false, _) => quotient,
            (true, false) => quotient.add_wrapping(T::ONE),
            (true, true) => quotient.sub_wrapping(T::ONE),
        }
    }

    /// The digits of a float at a scale, where it need not be printed to tell. For rounding to the
    /// nearest or toward zero.
    #[inline]
    pub(super) fn scale_real(self, number: f64, scale: i32) -> Option<i64> {
        let unit = UNITS.get(scale as usize)?;
        let shifted = number.abs() * unit + if self == Self::TowardZero { 0.0 } else { 0.5 };
        let whole = shifted as i64;
        // Far from where the result changes, the error of the product does not count.
        let is_clear = (0.001..0.999).contains(&(shifted - whole as f64))
            || whole as f64 / unit == number.abs();
        (is_clear && shifted < 1e12).then(|| if number < 0.0 { -whole } else { whole })
    }

    /// The digits of a number at another scale, unless they overflow.
    #[inline]
    pub(super) fn rescale(self, unscaled: i128, from: i32, to: i32) -> Option<i128> {
        if from == to || unscaled == 0 {
            return Some(unscaled);
        }
        if from < to {
            return unscaled.checked_mul(power_of_ten(to - from)?);
        }
        Some(match power_of_ten(from - to) {
            Some(divisor) => match (i64::try_from(unscaled), i64::try_from(divisor)) {
                (Ok(unscaled), Ok(divisor)) => self.divide(unscaled, divisor).into(),
                _ => self.divide(unscaled, divisor),
            },
            // It is less than a tenth of the last digit that stays.
            None => self.divide(unscaled.signum(), 10),
        })
    }
}
