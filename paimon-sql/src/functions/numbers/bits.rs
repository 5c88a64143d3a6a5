//! The bits and digits of whole numbers.

use std::fmt::Write;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, Int64Array, StringViewArray};
use datafusion::arrow::compute::{binary, cast, try_binary};
use datafusion::arrow::datatypes::{DataType, Int32Type};
use datafusion::arrow::error::ArrowError;
use datafusion::error::Result;

use super::print::written;
use super::{Body, Declaration, declare, is_whole};
use crate::functions::scalar::{Call, Planned, TEXT, as_types};

pub(super) const FUNCTIONS: &[Declaration] = &[
    declare(
        &["bin"],
        "BIN(integer)",
        "The integer in binary digits. A negative one has 64.",
        Body::scalar(integers::<1>, |_| Ok(TEXT), bin),
    ),
    declare(
        &["hex"],
        "HEX(value)",
        "An integer, text or bytes in hexadecimal digits.",
        Body::scalar(
            |given| match given {
                [bytes] if bytes.is_string() || bytes.is_binary() => {
                    Some(vec![DataType::BinaryView])
                }
                _ => integers::<1>(given),
            },
            |_| Ok(TEXT),
            hex,
        ),
    ),
    declare(
        &["conv"],
        "CONV(digits, from_base, to_base)",
        "A number of 64 bits in another base, from 2 to 36. A negative `to_base` keeps the sign.",
        Body::scalar(
            |given| as_types(given, &[TEXT, DataType::Int64, DataType::Int64], 3),
            |_| Ok(TEXT),
            conv,
        ),
    ),
    declare(
        &["shiftleft"],
        "SHIFTLEFT(integer, bits)",
        "Moves the bits of an `INT` or a `BIGINT` up.",
        Body::scalar(shifted, first, |call| shift(call, i32::wrapping_shl, i64::wrapping_shl)),
    ),
    declare(
        &["shiftright"],
        "SHIFTRIGHT(integer, bits)",
        "Moves the bits down, and keeps the sign.",
        Body::scalar(shifted, first, |call| shift(call, i32::wrapping_shr, i64::wrapping_shr)),
    ),
    declare(
        &["shiftrightunsigned"],
        "SHIFTRIGHTUNSIGNED(integer, bits)",
        "Moves the bits down, and fills up with zeros.",
        Body::scalar(shifted, first, |call| {
            shift(
                call,
                |int, bits| int.cast_unsigned().wrapping_shr(bits).cast_signed(),
                |long, bits| long.cast_unsigned().wrapping_shr(bits).cast_signed(),
            )
        }),
    ),
    declare(
        &["bit_count"],
        "BIT_COUNT(integer)",
        "How many of the integer's 64 bits are set.",
        Body::scalar(
            integers::<1>,
            |_| Ok(DataType::Int32),
            |call| {
                Ok(Arc::new(call.integers(0)?.unary::<_, Int32Type>(|it| it.count_ones() as i32)))
            },
        ),
    ),
    declare(
        &["bit_get", "getbit"],
        "BIT_GET(integer, position)",
        "The bit at a position, counted from 0 at the lowest.",
        Body::scalar(integers::<2>, |_| Ok(DataType::Int8), bit_get),
    ),
];

fn integers<const COUNT: usize>(given: &[DataType]) -> Option<Vec<DataType>> {
    (given.len() == COUNT && given.iter().all(is_whole)).then(|| vec![DataType::Int64; COUNT])
}

fn shifted(given: &[DataType]) -> Option<Vec<DataType>> {
    let mut types = integers::<2>(given)?;
    if matches!(given[0], DataType::Int8 | DataType::Int16 | DataType::Int32) {
        types[0] = DataType::Int32;
    }
    Some(types)
}

fn first((types, _): Planned<'_>) -> Result<DataType> {
    Ok(types[0].clone())
}

fn shift(
    call: &Call,
    of_int: impl Fn(i32, u32) -> i32,
    of_long: impl Fn(i64, u32) -> i64,
) -> Result<ArrayRef> {
    let bits = call.integers(1)?;
    if let Some(ints) = call.array(0)?.as_primitive_opt::<Int32Type>() {
        let shifted = binary::<_, _, _, Int32Type>(ints, &bits, |int, by| of_int(int, by as u32));
        return Ok(Arc::new(shifted?));
    }
    let longs: Int64Array = binary(&call.integers(0)?, &bits, |long, by| of_long(long, by as u32))?;
    Ok(Arc::new(longs))
}

fn bit_get(call: &Call) -> Result<ArrayRef> {
    let bits: Int64Array = try_binary(&call.integers(0)?, &call.integers(1)?, |integer, at| {
        let beyond = || ArrowError::InvalidArgumentError(format!("BIT_GET finds no bit {at}"));
        (0..64).contains(&at).then(|| (integer >> at) & 1).ok_or_else(beyond)
    })?;
    Ok(cast(&bits, &call.result)?)
}

fn bin(call: &Call) -> Result<ArrayRef> {
    let integers = call.integers(0)?;
    Ok(Arc::new(written(&integers, |row, text| {
        let _ = write!(text, "{:b}", integers.value(row));
    })))
}

fn hex(call: &Call) -> Result<ArrayRef> {
    if let Some(bytes) = call.array(0)?.as_binary_view_opt() {
        return Ok(Arc::new(written(bytes, |row, text| {
            let halves = bytes.value(row).iter().flat_map(|byte| [byte >> 4, byte & 15]);
            text.extend(halves.map(|half| char::from(b"0123456789ABCDEF"[usize::from(half)])));
        })));
    }
    let integers = call.integers(0)?;
    Ok(Arc::new(written(&integers, |row, text| {
        let _ = write!(text, "{:X}", integers.value(row));
    })))
}

fn conv(call: &Call) -> Result<ArrayRef> {
    let (texts, from, to) = (call.text(0)?, call.integers(1)?, call.integers(2)?);
    let rows = texts.iter().zip(from.iter().zip(&to));
    let converted = rows.map(|(text, (from, to))| in_base(text?.trim_matches(' '), from?, to?));
    Ok(Arc::new(StringViewArray::from_iter(converted)))
}

/// As in Spark, the digits end at the first other character, and too many give the largest number.
fn in_base(text: &str, from: i64, to: i64) -> Option<String> {
    let base = |base: u64| (2..=36).contains(&base).then_some(base);
    let (from, base) = (base(from.try_into().ok()?)?, base(to.unsigned_abs())?);
    let unsigned = text.strip_prefix('-');
    let digits = unsigned.unwrap_or(text).chars().map_while(|it| it.to_digit(from as u32));
    let size = digits.fold(0_u64, |sum, it| sum.saturating_mul(from).saturating_add(it.into()));
    let (is_negative, size) = match (unsigned.is_some(), to < 0) {
        (true, false) if size.cast_signed() < 0 => (false, u64::MAX),
        (true, false) => (false, size.wrapping_neg()),
        (_, true) if size.cast_signed() < 0 => (true, size.wrapping_neg()),
        (is_negative, _) => (is_negative, size),
    };
    let rests = std::iter::successors(Some(size), |rest| (*rest >= base).then(|| rest / base));
    let digits = rests.filter_map(|rest| char::from_digit((rest % base) as u32, base as u32));
    let reversed = String::from_iter(digits.chain(is_negative.then_some('-')));
    (!text.is_empty()).then(|| reversed.chars().rev().map(|it| it.to_ascii_uppercase()).collect())
}
