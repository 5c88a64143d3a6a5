//! Numbers as they are written, with every digit kept.

use std::borrow::Cow;

/// What comes between a number's whole part and its fraction.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DecimalMark {
    /// `1,234.5`
    Point,
    /// `1.234,5`
    Comma,
}

/// Rewrites a number that may have groups of thousands in the way that [`Number::parse`] takes.
pub(crate) fn plain(text: &str, mark: DecimalMark) -> Option<Cow<'_, str>> {
    let (mark, other) = if mark == DecimalMark::Point { ('.', ',') } else { (',', '.') };
    if !text.contains(other) && Number::parse(text).is_some() {
        return Some(text.into());
    }
    let unsigned = text.strip_prefix(['-', '\u{2212}']);
    let (sign, unsigned) = unsigned.map_or(("", text), |rest| ("-", rest));
    let (whole, fraction) =
        unsigned.split_once(mark).map_or((unsigned, None), |(w, f)| (w, Some(f)));
    let mut digits = whole.to_owned();
    if let Some(separator) = whole.chars().find(|c| !c.is_ascii_digit()) {
        let groups: Vec<_> = whole.split(separator).collect();
        // Without a fraction, these could be a telephone number or an IP address.
        let is_doubtful = separator == ' ' || separator == '.' && groups.len() == 4;
        let is_grouped = [other, ' ', '\u{a0}', '\u{202f}', '\''].contains(&separator)
            && (1..=3).contains(&groups[0].len())
            && !groups[0].starts_with('0')
            && groups[1..].iter().all(|group| group.len() == 3);
        if !is_grouped || is_doubtful && fraction.is_none() {
            return None;
        }
        digits = groups.concat();
    }
    let number = match fraction {
        Some(fraction) => format!("{sign}{digits}.{fraction}"),
        None => format!("{sign}{digits}"),
    };
    Number::parse(&number).is_some().then(|| number.into())
}

/// The parts of a number such as `-12.50e3`.
#[derive(Clone, Copy)]
pub(crate) struct Number<'a> {
    pub sign: Option<u8>,
    pub whole: &'a str,
    pub fraction: &'a str,
    pub exponent: Option<i32>,
}

pub(crate) enum Inexact {
    TooLarge,
    TooFine,
}

impl<'a> Number<'a> {
    pub(crate) fn parse(text: &'a str) -> Option<Self> {
        let digits =
            |text: &'a str| text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
        let sign = text.bytes().next().filter(|first| matches!(first, b'-' | b'+'));
        let (whole, rest) = digits(&text[usize::from(sign.is_some())..]);
        let (fraction, rest) = match rest.strip_prefix('.').map(digits) {
            Some(("", _)) => return None,
            Some(parts) => parts,
            None => ("", rest),
        };
        let exponent = match rest {
            "" => None,
            _ => Some(rest.strip_prefix(['e', 'E'])?.parse().ok()?),
        };
        (whole.len() + fraction.len() > 0).then_some(Self { sign, whole, fraction, exponent })
    }

    pub(crate) fn has_leading_zero(&self) -> bool {
        self.whole.len() > 1 && self.whole.starts_with('0')
    }

    /// The digits after the point once the exponent is applied; negative if that adds zeros.
    pub(crate) fn scale(&self) -> i64 {
        self.fraction.len() as i64 - i64::from(self.exponent.unwrap_or(0))
    }

    /// The number times ten to the power of `scale`.
    pub(crate) fn unscaled(&self, scale: u8) -> Result<i128, Inexact> {
        let shift = i64::from(scale) - self.scale();
        let kept = (self.whole.len() + self.fraction.len()) as i64 + shift.min(0);
        let mut value = 0_i128;
        for (digit, index) in self.whole.bytes().chain(self.fraction.bytes()).zip(0..) {
            if index < kept {
                let next = value.checked_mul(10).and_then(|v| v.checked_add((digit - b'0').into()));
                value = next.ok_or(Inexact::TooLarge)?;
            } else if digit != b'0' {
                return Err(Inexact::TooFine);
            }
        }
        if shift > 0 && value != 0 {
            let factor = u32::try_from(shift).ok().and_then(|shift| 10_i128.checked_pow(shift));
            value = factor.and_then(|factor| value.checked_mul(factor)).ok_or(Inexact::TooLarge)?;
        }
        Ok(if self.sign == Some(b'-') { -value } else { value })
    }
}

/// NaN and the infinities, as programs print them.
pub(crate) fn is_special_float(text: &str) -> bool {
    let name = text.strip_prefix(['-', '+']).unwrap_or(text);
    matches!(name, "NaN" | "nan" | "Infinity" | "inf" | "Inf")
}
