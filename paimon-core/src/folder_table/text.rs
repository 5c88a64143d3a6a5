//! Text files: their compression, and values as the text in them.

use std::io::{BufRead, BufReader, Cursor, Read};
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryArray, StringArray, StringViewArray, Time32MillisecondArray,
};
use arrow::compute::cast;
use arrow::datatypes::DataType as ArrowType;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;

use super::TextDialect;
use crate::error::{Error, Result};
use crate::types::columns::{Batch, as_binary};
use crate::types::convert::{Digits, for_writing, from_file, lost_from_text, misfit};
use crate::types::{DataType, TypeKind};

/// A batch ends with the row that takes its text past this.
pub(super) const BATCH_BYTES: u64 = 32 << 20;
/// As in Hadoop, the end of a file's name tells its codec.
pub(super) const CODECS: [&str; 7] = ["gz", "deflate", "bz2", "zst", "snappy", "lz4", "lzo"];

pub(super) type Text = Box<dyn BufRead + Send>;
pub(super) type TextBatches = Box<dyn Iterator<Item = Result<Batch>> + Send>;

pub(super) fn decompressed(path: &str, bytes: Bytes) -> Result<Text> {
    const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";
    let (bytes, damage) = (Cursor::new(bytes), |e: std::io::Error| Error::corrupt(e.to_string()));
    let mut text: Box<dyn Read + Send> = match path.rsplit('.').next() {
        Some("gz") => Box::new(flate2::read::MultiGzDecoder::new(bytes)),
        Some("deflate") => Box::new(flate2::read::ZlibDecoder::new(bytes)),
        Some("bz2") => Box::new(bzip2::read::MultiBzDecoder::new(bytes)),
        Some("zst") => Box::new(zstd::Decoder::new(bytes).map_err(damage)?),
        Some(codec) if CODECS.contains(&codec) => {
            return Err(Error::unsupported(format!(
                "text compressed with {codec} is not supported"
            )));
        }
        _ => Box::new(bytes),
    };
    let mut start = Vec::new();
    text.by_ref().take(BYTE_ORDER_MARK.len() as u64).read_to_end(&mut start).map_err(damage)?;
    if start == BYTE_ORDER_MARK {
        start.clear();
    }
    Ok(Box::new(BufReader::new(Cursor::new(start).chain(text))))
}

/// Bytes are in Base64, and all else is spelled as for Java. What does not fit exactly is refused.
pub(super) fn from_text(
    texts: StringViewArray,
    target: &DataType,
    dialect: TextDialect,
) -> Result<ArrayRef> {
    // Fields of a null row are null whatever their type says.
    let target = &target.clone().with_nullable(true);
    let values: ArrayRef = match &target.kind {
        kind if kind.is_binary() => {
            let decode = |text: &str| {
                let bytes = BASE64_STANDARD.decode(text);
                bytes.map_err(|_| Error::invalid(format!("'{text}' is not Base64")))
            };
            let bytes = texts.iter().map(|text| text.map(decode).transpose());
            Arc::new(bytes.collect::<Result<BinaryArray>>()?)
        }
        // pandas writes 1.0 in a column of integers that has nulls.
        kind if kind.is_integer() && texts.iter().flatten().any(|text| text.contains('.')) => {
            Arc::new(StringViewArray::from_iter(
                texts.iter().map(|text| text.map(without_zero_fraction)),
            ))
        }
        kind if kind.is_integer() || kind.is_float() || kind.is_text() => Arc::new(texts),
        TypeKind::TimestampLtz(_) if dialect != TextDialect::Paimon => Arc::new(texts),
        // Flink reads `1` and `yes` as false, where Java Paimon has true.
        TypeKind::Boolean
            if dialect == TextDialect::Flink
                && let Some(text) = texts.iter().flatten().find(|text| !is_true_or_false(text)) =>
        {
            return Err(Error::invalid(format!("the value '{text}' is neither true nor false")));
        }
        TypeKind::Date
            if let Some(text) = texts.iter().flatten().find(|text| is_compact_date(text)) =>
        {
            return Err(Error::invalid(format!(
                "the value '{text}' does not fit DATE, in which bare digits count days"
            )));
        }
        kind => cast_as_java(texts, kind)?,
    };
    for_writing(&values, target)
}

/// Java's cast takes more spellings than Arrow's, but it rounds, and gives null on overflow.
fn cast_as_java(texts: StringViewArray, kind: &TypeKind) -> Result<ArrayRef> {
    let array: ArrayRef = Arc::new(texts.clone());
    let values = from_file(&array, &DataType::new(TypeKind::STRING), &DataType::new(kind.clone()))?;
    let is_rounded = |text| match kind {
        TypeKind::Decimal(_, scale) => {
            Digits::parse(text).is_some_and(|has| has.scale > (*scale).into())
        }
        _ => lost_from_text(text, kind).is_some(),
    };
    let is_changed = |row: &usize| {
        texts.is_valid(*row) && (values.is_null(*row) || is_rounded(texts.value(*row)))
    };
    match (0..texts.len()).find(is_changed) {
        Some(row) => Err(misfit(&array, row, kind)),
        None => Ok(values),
    }
}

fn is_true_or_false(text: &str) -> bool {
    ["true", "false"].iter().any(|word| word.eq_ignore_ascii_case(text))
}

fn without_zero_fraction(number: &str) -> &str {
    number.trim_end_matches('0').strip_suffix('.').unwrap_or(number)
}

/// Such as `20260101`. As a count of days, it would be past the year 9999.
pub(super) fn is_compact_date(text: &str) -> bool {
    text.len() >= 8 && text.bytes().all(|byte| byte.is_ascii_digit())
}

pub(super) fn to_text(
    values: &ArrayRef,
    data_type: &DataType,
    dialect: TextDialect,
) -> Result<StringArray> {
    if data_type.kind.is_binary() {
        return Ok(as_binary(values)
            .iter()
            .map(|bytes| bytes.map(|b| BASE64_STANDARD.encode(b)))
            .collect());
    }
    // A time of any precision stores milliseconds, but is spelled with only the digits of its type.
    let has_fraction =
        |times: &Time32MillisecondArray| times.iter().flatten().any(|ms| ms % 1000 != 0);
    let millis = DataType::new(TypeKind::Time(3));
    let data_type =
        if values.as_primitive_opt().is_some_and(has_fraction) { &millis } else { data_type };
    let texts = from_file(values, data_type, &DataType::new(TypeKind::STRING))?;
    let texts: StringArray = cast(&texts, &ArrowType::Utf8)?.as_string().clone();
    Ok(match data_type.kind {
        TypeKind::TimestampLtz(_) if dialect != TextDialect::Paimon => {
            texts.iter().map(|text| Some(format!("{}Z", text?))).collect()
        }
        _ => texts,
    })
}
