//! Reads numbers and truth values from text, as Flink's casts do.

use std::str::FromStr;

use super::exact::Rounding;

/// A fraction is dropped, and there is no exponent.
pub(super) fn integer(text: &str) -> Option<i64> {
    text.parse().ok().or_else(|| {
        let text = text.trim_matches(' ');
        let Some((whole, fraction)) = text.split_once('.') else { return text.parse().ok() };
        let whole = if matches!(whole, "" | "-" | "+") { "0" } else { whole };
        whole.parse().ok().filter(|_| is_digits(fraction))
    })
}

/// As Java reads it: `1.5f` and `Infinity` are numbers, but `inf` is not.
pub(super) fn real<T: FromStr>(text: &str) -> Option<T> {
    let text = trimmed(text);
    if matches!(text.strip_prefix(['-', '+']).unwrap_or(text), "Infinity" | "NaN") {
        return text.strip_prefix("-NaN").map_or(text, |_| "NaN").parse().ok();
    }
    let text = text.strip_suffix(['d', 'D', 'f', 'F']).unwrap_or(text);
    text.parse().ok().filter(|_| text.ends_with(|last: char| last.is_ascii_digit() || last == '.'))
}

pub(super) fn truth(text: &str) -> Option<bool> {
    let is_any = |words: [&str; 5]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    match is_any(["true", "t", "yes", "y", "1"]) {
        true => Some(true),
        false => is_any(["false", "f", "no", "n", "0"]).then_some(false),
    }
}

fn trimmed(text: &str) -> &str {
    text.trim_matches(|c| c <= ' ')
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// The parts of a number such as `-12.5e3`.
pub(super) struct Numeral<'a> {
    sign: i128,
    whole: &'a str,
    fraction: &'a str,
    exponent: i32,
}

impl<'a> Numeral<'a> {
    pub(super) fn parse(text: &'a str) -> Option<Self> {
        let text = trimmed(text);
        let sign = if text.starts_with('-') { -1 } else { 1 };
        let text = text.strip_prefix(['-', '+']).unwrap_or(text);
        let (text, exponent) = match text.split_once(['e', 'E']) {
            Some((text, exponent)) => (text, exponent.parse::<i16>().ok()?.into()),
            None => (text, 0),
        };
        let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
        (is_digits(whole) && is_digits(fraction) && whole.len() + fraction.len() > 0)
            .then_some(Self { sign, whole, fraction, exponent })
    }

    fn digits(&self) -> impl Iterator<Item = i128> {
        self.whole.bytes().chain(self.fraction.bytes()).map(|digit| (digit - b'0').into())
    }

    fn first_digits(&self, count: usize) -> Option<i128> {
        self.digits().take(count).try_fold(0_i128, |sum, it| sum.checked_mul(10)?.checked_add(it))
    }

    fn scale(&self) -> Option<i32> {
        i32::try_from(self.fraction.len()).ok()?.checked_sub(self.exponent)
    }

    /// All digits, and their scale.
    pub(super) fn exact(&self) -> Option<(i128, i32)> {
        Some((self.sign * self.first_digits(usize::MAX)?, self.scale()?))
    }

    /// The digits at a scale, with halves rounded away from zero.
    pub(super) fn at_scale(&self, scale: i32) -> Option<i128> {
        let Ok(dropped @ 1..) = usize::try_from(self.scale()? - scale) else {
            let (unscaled, own) = self.exact()?;
            return Rounding::HalfUp.rescale(unscaled, own, scale);
        };
        let Some(kept) = (self.whole.len() + self.fraction.len()).checked_sub(dropped) else {
            return Some(0);
        };
        let carry = self.digits().nth(kept).is_some_and(|next| next >= 5);
        Some(self.sign * self.first_digits(kept)?.checked_add(carry.into())?)
    }
}
