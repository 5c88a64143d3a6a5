//! Finds the values that SQL's assignment would round or cut, for the writes that must refuse them.

use arrow::array::timezone::Tz;
use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::compute::kernels::cmp::distinct;
use arrow::datatypes::{DataType as ArrowType, Float64Type, TimeUnit};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use chrono::{DateTime, Offset, TimeZone};

use super::digits::Digits;
use crate::error::Result;
use crate::types::columns::fixed_width_values;
use crate::types::{TypeKind, nanos_per};

const FRACTION: &str = "it has too many digits after the point";
const LAST_DIGITS: &str = "its last digits would be lost";
const TIME_OF_DAY: &str = "it has a time of day";
const ZONE: &str = "its time zone would be lost; convert it to UTC, or drop the zone";

/// A row, and what it would lose.
type Loss = Option<(usize, &'static str)>;

pub(super) fn first_loss(given: &ArrayRef, converted: &ArrayRef, kind: &TypeKind) -> Result<Loss> {
    Ok(match (given.data_type(), kind) {
        (source, TypeKind::Float | TypeKind::Double) if source != converted.data_type() => {
            lost_in_float(given, converted)?
        }
        (source, _) if source.is_string() && !kind.is_text() && !kind.is_binary() => {
            let texts = cast(given, &ArrowType::Utf8View)?;
            let mut rows = texts.as_string_view().iter().enumerate();
            rows.find_map(|(row, text)| Some((row, lost_from_text(text?, kind)?)))
        }
        (
            ArrowType::Decimal32(_, has)
            | ArrowType::Decimal64(_, has)
            | ArrowType::Decimal128(_, has)
            | ArrowType::Decimal256(_, has),
            TypeKind::Decimal(_, holds),
        ) if *has > *holds as i8 => first_changed(given, converted)?.map(|row| (row, FRACTION)),
        (ArrowType::Date64, TypeKind::Date) => {
            first_changed(given, converted)?.map(|row| (row, TIME_OF_DAY))
        }
        (ArrowType::Timestamp(..), TypeKind::Date) => {
            // In the timestamp's own zone, like the date.
            let times = cast(given, &ArrowType::Time64(TimeUnit::Nanosecond))?;
            let nanos = fixed_width_values::<i64>(&times);
            first_row(given, |row| nanos[row] != 0).map(|row| (row, TIME_OF_DAY))
        }
        (
            ArrowType::Timestamp(unit, zone),
            TypeKind::Timestamp(digits) | TypeKind::TimestampLtz(digits),
        ) => {
            let lost_zone = zone.as_deref().filter(|_| matches!(kind, TypeKind::Timestamp(_)));
            lost_in_timestamp(given, *unit, *digits, lost_zone)?
        }
        _ => None,
    })
}

/// The first row with a value for which `test` holds.
pub(super) fn first_row(array: &ArrayRef, test: impl Fn(usize) -> bool) -> Option<usize> {
    (0..array.len()).find(|row| test(*row) && array.is_valid(*row))
}

/// The first row that a cast back does not restore.
pub(super) fn first_changed(given: &ArrayRef, converted: &ArrayRef) -> Result<Option<usize>> {
    let back = cast(converted, given.data_type())?;
    Ok(distinct(&back, given)?.values().set_indices().next())
}

fn lost_in_timestamp(
    given: &ArrayRef,
    unit: TimeUnit,
    digits: u8,
    lost_zone: Option<&str>,
) -> Result<Loss> {
    let ticks = fixed_width_values::<i64>(given);
    let step = 10_i64.pow(9 - u32::from(digits.min(9))) / nanos_per(unit);
    if step > 1
        && let Some(row) = first_row(given, |row| ticks[row] % step != 0)
    {
        return Ok(Some((row, FRACTION)));
    }
    let Some(zone) = lost_zone.filter(|zone| !is_utc(zone)) else { return Ok(None) };
    let (zone, per_second) = (zone.parse::<Tz>()?, 1_000_000_000 / nanos_per(unit));
    let is_off_utc = |row: usize| {
        DateTime::from_timestamp(ticks[row].div_euclid(per_second), 0).is_none_or(|instant| {
            zone.offset_from_utc_datetime(&instant.naive_utc()).fix().local_minus_utc() != 0
        })
    };
    Ok(first_row(given, is_off_utc).map(|row| (row, ZONE)))
}

fn is_utc(zone: &str) -> bool {
    matches!(zone.trim_matches(['+', '-', '0', ':']), "" | "z" | "Z" | "UTC" | "Etc/UTC" | "GMT")
}

/// A float column takes the nearest float of any fraction. It must not lose digits before the
/// point, unless the value was a float already, nor all of them.
fn lost_in_float(given: &ArrayRef, converted: &ArrayRef) -> Result<Loss> {
    let is_single = *converted.data_type() == ArrowType::Float32;
    let floats = cast(converted, &ArrowType::Float64)?;
    let floats = floats.as_primitive::<Float64Type>().values();
    if given.data_type().is_floating() {
        let wide = cast(given, &ArrowType::Float64)?;
        let wide = wide.as_primitive::<Float64Type>().values();
        let vanishes = |row: usize| floats[row] == 0.0 && wide[row] != 0.0;
        return Ok(first_row(given, vanishes).map(|row| (row, LAST_DIGITS)));
    }
    let exact_below = (1_u64 << if is_single { 24 } else { 53 }) as f64;
    let options = FormatOptions::default();
    let texts = ArrayFormatter::try_new(given, &options)?;
    let is_text = given.data_type().is_string();
    let is_lost = |row: usize| {
        let (float, text) = (floats[row], || texts.value(row).to_string());
        if float.abs() < exact_below {
            return is_text
                && float == 0.0
                && Digits::parse(text().trim()).is_some_and(|digits| !digits.is_zero());
        }
        let text = text();
        let whole = text.trim().trim_start_matches('+').split('.').next().unwrap_or_default();
        let printed = if is_single { (float as f32).to_string() } else { float.to_string() };
        float.is_finite()
            && !text.contains(['e', 'E'])
            && whole != printed
            && whole != format!("{float:.0}")
    };
    Ok(first_row(given, is_lost).map(|row| (row, LAST_DIGITS)))
}

/// What a date, time, timestamp or decimal lacks of the text that it was parsed from.
pub(crate) fn lost_from_text(text: &str, kind: &TypeKind) -> Option<&'static str> {
    let has_digits = |text: &str| text.contains(|c| matches!(c, '1'..='9'));
    let after_date = text.trim().split_once([' ', 'T', 't']).map_or("", |(_, rest)| rest);
    let holds = match kind {
        TypeKind::Date => return has_digits(after_date).then_some(TIME_OF_DAY),
        TypeKind::Time(_) => 3,
        TypeKind::Decimal(_, digits)
        | TypeKind::Timestamp(digits)
        | TypeKind::TimestampLtz(digits) => *digits,
        _ => return None,
    };
    let fraction = text.split_once('.').map_or("", |(_, rest)| rest);
    let mut surplus = fraction.bytes().take_while(u8::is_ascii_digit).skip(holds.into());
    if surplus.any(|digit| digit != b'0') {
        return Some(FRACTION);
    }
    let zone = after_date.trim_start_matches(|c| matches!(c, '0'..='9' | ':' | '.' | ' '));
    (matches!(kind, TypeKind::Timestamp(_)) && !is_utc(zone)).then_some(ZONE)
}
