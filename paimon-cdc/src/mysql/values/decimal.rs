//! Decimals, which the log keeps as groups of nine digits that are counted from the point.

use std::fmt::Write;

use anyhow::{Context, Result};

use crate::mysql::bytes::{Bytes, big_endian};

/// The number of digits in each group.
fn groups(precision: u8, scale: u8) -> impl Iterator<Item = u32> {
    let (whole, scale) = (u32::from(precision.saturating_sub(scale)), u32::from(scale));
    let full = std::iter::repeat_n(9, (whole / 9 + scale / 9) as usize);
    [whole % 9].into_iter().chain(full).chain([scale % 9]).filter(|digits| *digits > 0)
}

fn group_size(digits: u32) -> usize {
    digits.div_ceil(2).min(4) as usize
}

pub(in crate::mysql) fn size(precision: u8, scale: u8) -> usize {
    groups(precision, scale).map(group_size).sum()
}

/// Gives each group's value and digits to `take`, and says whether the number is negative.
fn read(bytes: &[u8], precision: u8, scale: u8, mut take: impl FnMut(u64, u32)) -> Result<bool> {
    // The first bit is set in a number that is not negative. In one that is, all are inverted.
    let is_negative = bytes.first().is_some_and(|first| first & 0x80 == 0);
    let mut rest = Bytes(bytes);
    for (index, digits) in groups(precision, scale).enumerate() {
        let bits = 8 * group_size(digits);
        let sign = if index == 0 { 1 << (bits - 1) } else { 0 };
        let inversion = if is_negative { (1 << bits) - 1 } else { 0 };
        take(big_endian(rest.take(bits / 8)?) ^ sign ^ inversion, digits);
    }
    Ok(is_negative)
}

pub(super) fn unscaled(bytes: &[u8], precision: u8, scale: u8) -> Result<i128> {
    let mut number = 0_i128;
    let is_negative = read(bytes, precision, scale, |group, digits| {
        number = number.wrapping_mul(10_i128.pow(digits)).wrapping_add(group.into());
    })?;
    Ok(if is_negative { number.wrapping_neg() } else { number })
}

pub(super) fn text(bytes: &[u8], precision: u8, scale: u8) -> Result<String> {
    let mut text = String::from("0");
    let is_negative = read(bytes, precision, scale, |group, digits| {
        // Writing to a string cannot fail.
        let _ = write!(text, "{group:0width$}", width = digits as usize);
    })?;
    if scale > 0 {
        text.insert(text.len().saturating_sub(scale.into()), '.');
    }
    Ok(format!("{}{}", if is_negative { "-" } else { "" }, without_zero_fill(&text)))
}

pub(super) fn without_zero_fill(mut text: &str) -> &str {
    while let [b'0', b'0'..=b'9', ..] = text.as_bytes() {
        text = &text[1..];
    }
    text
}

/// The server writes every digit of the column's scale.
pub(super) fn parse(text: &[u8]) -> Result<i128> {
    let number =
        text.iter().filter(|byte| byte.is_ascii_digit()).try_fold(0_i128, |number, digit| {
            number.checked_mul(10)?.checked_add((digit - b'0').into())
        });
    let number = number.context("a decimal has more digits than its column")?;
    Ok(if text.starts_with(b"-") { -number } else { number })
}
