//! Decodes the common columns of a stripe: integers, floats, strings and timestamps.
//!
//! The library takes bits a byte at a time, which is slower. All else is left to it.

mod runs;
mod stream;

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, BinaryViewArray, Date32Array, Decimal128Array, Float32Array, Float64Array,
    Int16Array, Int32Array, Int64Array, LargeBinaryArray, LargeStringArray, StringViewArray,
    UInt32Array, new_null_array,
};
use arrow::buffer::{BooleanBuffer, OffsetBuffer};
use arrow::compute::{cast, take};
use arrow::datatypes::DataType as ArrowType;
use orc_rust::proto::StripeFooter;
use orc_rust::proto::column_encoding::Kind as Encoding;
use orc_rust::proto::stream::Kind;
use orc_rust::schema::DataType as OrcType;
use runs::Integers;
pub(super) use runs::total_length;
pub(super) use stream::Stream;

use super::{ORC_EPOCH, damage};
use crate::error::{Error, Result};
use crate::types::{TypeKind, nanos_per};

/// What a column that can be decoded here holds.
#[derive(Debug, Clone)]
pub(super) enum Shape {
    Integer(ArrowType),
    Float,
    Double,
    Bytes {
        is_text: bool,
        dictionary: Option<usize>,
    },
    /// As a decimal it has the nanoseconds of any year.
    Timestamp(ArrowType),
}

pub(super) struct Column {
    present: Option<BooleanBuffer>,
    values: Values,
}

enum Values {
    Integers(Integers, ArrowType),
    Floats(Stream),
    Doubles(Stream),
    Bytes { lengths: Integers, bytes: Stream, is_text: bool },
    Coded(Integers, ArrayRef),
    Timestamps { seconds: Integers, nanos: Integers, target: ArrowType },
}

impl Shape {
    pub(super) fn of(column: &OrcType, stored: &TypeKind, footer: &StripeFooter) -> Option<Self> {
        let encoding = footer.columns.get(column.column_index())?;
        let is_utc =
            matches!(footer.writer_timezone.as_deref(), None | Some("UTC" | "GMT" | "Etc/UTC"));
        let is_text = matches!(
            column,
            OrcType::String { .. } | OrcType::Varchar { .. } | OrcType::Char { .. }
        );
        let is_timestamp =
            stored.timestamp_precision().is_some() || *stored == TypeKind::Decimal(38, 9);
        let timestamp = || is_timestamp.then(|| Self::Timestamp(stored.to_arrow()));
        Some(match (column, encoding.kind()) {
            (OrcType::Float { .. }, _) => Self::Float,
            (OrcType::Double { .. }, _) => Self::Double,
            (_, Encoding::DictionaryV2) if is_text => {
                Self::Bytes { is_text, dictionary: Some(encoding.dictionary_size() as usize) }
            }
            (_, Encoding::Direct | Encoding::Dictionary | Encoding::DictionaryV2) => return None,
            (OrcType::Short { .. }, _) => Self::Integer(ArrowType::Int16),
            (OrcType::Int { .. }, _) => Self::Integer(ArrowType::Int32),
            (OrcType::Long { .. }, _) => Self::Integer(ArrowType::Int64),
            (OrcType::Date { .. }, _) => Self::Integer(ArrowType::Date32),
            (OrcType::Timestamp { .. }, _) if is_utc => timestamp()?,
            (OrcType::TimestampWithLocalTimezone { .. }, _) => timestamp()?,
            _ if is_text || matches!(column, OrcType::Binary { .. }) => {
                Self::Bytes { is_text, dictionary: None }
            }
            _ => return None,
        })
    }
}

impl Column {
    /// `find` gives the column's stream of a kind. One with nothing in it may be left out.
    pub(super) fn open(
        shape: Shape,
        rows: usize,
        find: impl Fn(Kind) -> Option<Stream>,
    ) -> Result<Self> {
        let stream = |kind| find(kind).unwrap_or_else(|| Stream::new(Default::default(), None));
        let unsigned = |kind| Integers::new(stream(kind), false);
        let signed = || Integers::new(stream(Kind::Data), true);
        let values = match shape {
            Shape::Integer(target) => Values::Integers(signed(), target),
            Shape::Float => Values::Floats(stream(Kind::Data)),
            Shape::Double => Values::Doubles(stream(Kind::Data)),
            Shape::Bytes { is_text, dictionary: None } => Values::Bytes {
                lengths: unsigned(Kind::Length),
                bytes: stream(Kind::Data),
                is_text,
            },
            Shape::Bytes { is_text, dictionary: Some(size) } => {
                let (lengths, bytes) = (unsigned(Kind::Length), stream(Kind::DictionaryData));
                Values::Coded(
                    unsigned(Kind::Data),
                    Values::Bytes { lengths, bytes, is_text }.take(size.min(rows))?,
                )
            }
            Shape::Timestamp(target) => {
                Values::Timestamps { seconds: signed(), nanos: unsigned(Kind::Secondary), target }
            }
        };
        Ok(Self {
            present: find(Kind::Present).map(|bits| runs::bits(bits, rows)).transpose()?,
            values,
        })
    }

    /// The `rows` from `first` on. Calls must follow each other.
    pub(super) fn next(&mut self, first: usize, rows: usize) -> Result<ArrayRef> {
        let present = self.present.as_ref().map(|all| all.slice(first, rows));
        let values =
            self.values.take(present.as_ref().map_or(rows, BooleanBuffer::count_set_bits))?;
        let Some(present) = present.filter(|_| values.len() < rows) else { return Ok(values) };
        if values.is_empty() {
            return Ok(new_null_array(values.data_type(), rows));
        }
        let place = |next: &mut u32, is_present: bool| {
            *next += u32::from(is_present);
            Some(next.saturating_sub(1))
        };
        let places =
            UInt32Array::new(present.iter().scan(0, place).collect(), Some(present.into()));
        Ok(take(&values, &places, None)?)
    }
}

impl Values {
    fn take(&mut self, count: usize) -> Result<ArrayRef> {
        Ok(match self {
            Self::Integers(integers, target) => {
                let values = integers.take(count)?;
                let narrow = || values.iter().map(|value| *value as i32);
                match target {
                    ArrowType::Int16 => {
                        Arc::new(Int16Array::from_iter_values(narrow().map(|v| v as i16)))
                    }
                    ArrowType::Int32 => Arc::new(Int32Array::from_iter_values(narrow())),
                    ArrowType::Date32 => Arc::new(Date32Array::from_iter_values(narrow())),
                    _ => Arc::new(Int64Array::from(values)),
                }
            }
            Self::Floats(stream) => {
                Arc::new(Float32Array::from(fixed(stream, count, f32::from_le_bytes)?))
            }
            Self::Doubles(stream) => {
                Arc::new(Float64Array::from(fixed(stream, count, f64::from_le_bytes)?))
            }
            Self::Bytes { lengths, bytes, is_text } => {
                let lengths = lengths.take(count)?;
                if lengths.iter().fold(0, |all, length| all | length) >> 31 != 0 {
                    return Err(damage("a value is longer than the format allows"));
                }
                let offsets = OffsetBuffer::<i64>::from_lengths(
                    lengths.iter().map(|length| *length as usize),
                );
                let bytes = bytes.take(offsets[count] as usize)?.into();
                match is_text {
                    true => Arc::new(StringViewArray::from(&LargeStringArray::try_new(
                        offsets, bytes, None,
                    )?)),
                    false => Arc::new(BinaryViewArray::from(&LargeBinaryArray::try_new(
                        offsets, bytes, None,
                    )?)),
                }
            }
            Self::Coded(codes, dictionary) => {
                let codes = codes.take(count)?;
                if codes.iter().fold(false, |any, code| any | (*code as usize >= dictionary.len()))
                {
                    return Err(damage("a code is not in its dictionary"));
                }
                take(dictionary, &Int64Array::from(codes), None)?
            }
            Self::Timestamps { seconds, nanos, target: wide @ ArrowType::Decimal128(..) } => {
                let instants = seconds.take(count)?.into_iter().zip(nanos.take(count)?);
                let nanos = instants.map(|(seconds, fraction)| in_steps::<1>(seconds, fraction));
                Arc::new(Decimal128Array::from_iter_values(nanos).with_data_type(wide.clone()))
            }
            Self::Timestamps { seconds, nanos, target } => {
                let mut values = seconds.take(count)?;
                let step =
                    if let ArrowType::Timestamp(unit, _) = target { nanos_per(*unit) } else { 1 };
                let nanos = nanos.take(count)?;
                // A division by a constant is a multiplication.
                let fits = match step {
                    1 => add_fractions::<1>(&mut values, &nanos),
                    1_000 => add_fractions::<1_000>(&mut values, &nanos),
                    _ => add_fractions::<1_000_000>(&mut values, &nanos),
                };
                if !fits {
                    return Err(Error::unsupported(
                        "a timestamp lies outside the years 1677 to 2262 that Arrow's nanoseconds hold",
                    ));
                }
                cast(&Int64Array::from(values), target)?
            }
        })
    }
}

fn fixed<T, const N: usize>(
    stream: &mut Stream,
    count: usize,
    value: impl Fn([u8; N]) -> T,
) -> Result<Vec<T>> {
    stream.parse(count * N, |bytes| {
        Some(bytes.split_off(..count * N)?.as_chunks().0.iter().copied().map(value).collect())
    })
}

/// Turns seconds into steps of `STEP` nanoseconds since 1970, and says whether all fit.
fn add_fractions<const STEP: i64>(seconds: &mut [i64], fractions: &[i64]) -> bool {
    let mut fits = true;
    for (value, fraction) in seconds.iter_mut().zip(fractions) {
        let steps = in_steps::<STEP>(*value, *fraction);
        fits &= i64::try_from(steps).is_ok();
        *value = steps as i64;
    }
    fits
}

fn in_steps<const STEP: i64>(seconds: i64, fraction: i64) -> i128 {
    /// The low three bits of a fraction say how many zeros it ended in.
    const SCALES: [i64; 8] = [1, 100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];
    let nanos = (fraction >> 3).wrapping_mul(SCALES[fraction as usize % 8]);
    let whole = i128::from(seconds) + i128::from(ORC_EPOCH);
    // Java's writer rounds a time before 1970 up to its second.
    let whole = whole - i128::from(whole < 0 && nanos > 999_999);
    whole * i128::from(1_000_000_000 / STEP) + i128::from(nanos.div_euclid(STEP))
}
