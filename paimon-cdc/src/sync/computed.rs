//! Java's `--computed_column`.

use std::fmt::Write;
use std::str::FromStr;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use arrow::array::{
    Array, ArrayRef, AsArray, Int32Array, StringViewArray, TimestampMillisecondArray, UInt32Array,
};
use arrow::compute::kernels::numeric::{add, rem, sub};
use arrow::compute::{CastOptions, cast_with_options, take};
use arrow::datatypes::{DataType as ArrowType, Int64Type, TimeUnit};
use chrono::format::{Item, StrftimeItems};
use chrono::{DateTime, Datelike, NaiveDateTime, Timelike};
use paimon_core::foreign::{Column, Moment, quoted};
use paimon_core::{DataType, TypeKind};

use super::SourceColumn;

/// A column that is computed from another, read from text such as `day=date_format(created,yyyy-MM-dd)`.
#[derive(Debug, Clone)]
pub struct ComputedColumn {
    pub(super) name: String,
    input: Option<String>,
    function: Function,
}

#[derive(Debug, Clone)]
enum Function {
    /// Each with the digits of a second that a number counts in, if they are given.
    Part(fn(&NaiveDateTime) -> i32, Option<u32>),
    Format(Vec<Item<'static>>, Option<u32>),
    Substring(usize, Option<usize>),
    Truncate(u32),
    Text(fn(&str) -> String),
    Constant(TypeKind, ArrayRef),
    Now,
}

impl FromStr for ComputedColumn {
    type Err = paimon_core::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::parse(text).map_err(crate::into_core)
    }
}

impl ComputedColumn {
    fn parse(text: &str) -> Result<Self> {
        let parts = text.split_once('=').and_then(|(name, call)| {
            let (function, arguments) = call.trim().strip_suffix(')')?.split_once('(')?;
            Some((name.trim(), function.trim().to_ascii_lowercase(), arguments))
        });
        let (name, function, listed) =
            parts.context("it needs the form NAME=FUNCTION(ARGUMENTS)")?;
        let arguments =
            Vec::from_iter(listed.split(',').map(str::trim).filter(|it| !it.is_empty()));
        let number = |text: &&str| {
            text.parse::<u32>().ok().with_context(|| format!("'{text}' is not a count"))
        };
        let digits = |given: &[&str]| match given {
            [] => Ok(None),
            [digits @ ("0" | "3" | "6" | "9")] => number(digits).map(Some),
            _ => bail!("the precision of a time is 0, 3, 6 or 9"),
        };
        let part =
            |part: fn(&NaiveDateTime) -> i32, rest| digits(rest).map(|it| Function::Part(part, it));
        let function = match (function.as_str(), &arguments[..]) {
            ("year", [_, rest @ ..]) => part(|time| time.year(), rest)?,
            ("month", [_, rest @ ..]) => part(|time| time.month() as i32, rest)?,
            ("day", [_, rest @ ..]) => part(|time| time.day() as i32, rest)?,
            ("hour", [_, rest @ ..]) => part(|time| time.hour() as i32, rest)?,
            ("minute", [_, rest @ ..]) => part(|time| time.minute() as i32, rest)?,
            ("second", [_, rest @ ..]) => part(|time| time.second() as i32, rest)?,
            ("date_format", [_, pattern, rest @ ..]) => {
                Function::Format(layout(pattern)?, digits(rest)?)
            }
            ("substring", [_, begin, end @ ..]) if end.len() < 2 => {
                let (begin, end) = (number(begin)?, end.first().map(number).transpose()?);
                ensure!(end.is_none_or(|end| end > begin), "a substring must end after it begins");
                Function::Substring(begin as usize, end.map(|end| end as usize))
            }
            ("truncate", [_, width]) if number(width)? > 0 => Function::Truncate(number(width)?),
            ("upper", [_]) => Function::Text(str::to_uppercase),
            ("lower", [_]) => Function::Text(str::to_lowercase),
            ("trim", [_]) => Function::Text(|text| text.trim_matches(|c| c <= ' ').into()),
            ("now", []) => Function::Now,
            ("cast", [value, kind @ ..]) => {
                let data_type: DataType =
                    if kind.is_empty() { "STRING".into() } else { kind.join(",") }.parse()?;
                let mut column = Column::new(&data_type);
                column.push(&paimon_files::value_of_text((*value).into(), &data_type.kind)?);
                Function::Constant(data_type.kind, column.finish()?)
            }
            _ => bail!(
                "the functions are year, month, day, hour, minute and second (COLUMN), date_format(COLUMN, \
                 PATTERN), substring(COLUMN, BEGIN, END), truncate(COLUMN, WIDTH), upper, lower and trim \
                 (COLUMN), cast(VALUE, TYPE) and now()"
            ),
        };
        let input = arguments.first().filter(|_| !matches!(function, Function::Constant(..)));
        Ok(Self { name: name.into(), input: input.map(|name| (*name).into()), function })
    }

    pub(super) fn input(&self) -> Option<&String> {
        self.input.as_ref()
    }

    pub(super) fn is_constant(&self) -> bool {
        matches!(self.function, Function::Constant(..))
    }

    /// `None` if its input is not among the columns.
    pub(super) fn kind(&self, columns: &[SourceColumn]) -> Result<Option<TypeKind>> {
        use TypeKind::*;
        let input = columns.iter().find(|column| Some(&column.name) == self.input());
        let input = input.map(|column| &column.data_type.kind);
        let is_text = matches!(input, Some(Char(_) | VarChar(_)));
        let is_integer = matches!(input, Some(TinyInt | SmallInt | Int | BigInt));
        let is_time =
            is_text || is_integer || matches!(input, Some(Date | Timestamp(_) | TimestampLtz(_)));
        Ok(Some(match (&self.function, input) {
            (Function::Constant(kind, _), _) => kind.clone(),
            (Function::Now, _) => TimestampLtz(3),
            (_, None) => return Ok(None),
            (Function::Part(..), _) if is_time => Int,
            (Function::Format(..), _) if is_time => TypeKind::STRING,
            (Function::Substring(..) | Function::Text(_), _) if is_text || is_integer => {
                TypeKind::STRING
            }
            (Function::Truncate(_), Some(kind))
                if is_text || is_integer || matches!(kind, Decimal(..)) =>
            {
                kind.clone()
            }
            (_, Some(kind)) => bail!("`{}` cannot be computed from {kind}", self.name),
        }))
    }

    /// `None` if its input is not among the columns.
    pub(super) fn evaluate(
        &self,
        columns: &[(String, ArrayRef)],
        rows: usize,
    ) -> Result<Option<ArrayRef>> {
        let input = columns.iter().find(|(name, _)| Some(name) == self.input());
        let texts = |input: &ArrayRef, change: &dyn Fn(&str) -> String| -> Result<ArrayRef> {
            let input = cast(input, &ArrowType::Utf8View)?;
            Ok(Arc::new(StringViewArray::from_iter(
                input.as_string_view().iter().map(|it| it.map(change)),
            )))
        };
        Ok(Some(match (&self.function, input.map(|(_, array)| array)) {
            (Function::Constant(_, value), _) => {
                take(value, &UInt32Array::from_value(0, rows), None)?
            }
            (Function::Now, _) => {
                let now = chrono::Utc::now().timestamp_millis();
                Arc::new(TimestampMillisecondArray::from_value(now, rows).with_timezone("UTC"))
            }
            (_, None) => return Ok(None),
            (Function::Part(part, digits), Some(input)) => Arc::new(Int32Array::from_iter(
                times(input, *digits)?.iter().map(|it| it.as_ref().map(part)),
            )),
            (Function::Format(items, digits), Some(input)) => {
                let spell = |time: NaiveDateTime| {
                    let mut text = String::new();
                    write!(text, "{}", time.format_with_items(items.iter())).ok().map(|()| text)
                };
                Arc::new(StringViewArray::from_iter(
                    times(input, *digits)?.into_iter().map(|it| spell(it?)),
                ))
            }
            (Function::Substring(begin, end), Some(input)) => texts(input, &|text| {
                text.chars().take(end.unwrap_or(usize::MAX)).skip(*begin).collect()
            })?,
            (Function::Text(change), Some(input)) => texts(input, change)?,
            (Function::Truncate(width), Some(input)) if input.data_type().is_numeric() => {
                truncated(input, *width)?
            }
            (Function::Truncate(width), Some(input)) => {
                texts(input, &|text| text.chars().take(*width as usize).collect())?
            }
        }))
    }
}

fn cast(array: &dyn Array, to: &ArrowType) -> Result<ArrayRef> {
    Ok(cast_with_options(array, to, &CastOptions { safe: false, ..CastOptions::default() })?)
}

/// Rounds down to a multiple of `width`, which for a decimal counts in its last digit.
fn truncated(numbers: &ArrayRef, width: u32) -> Result<ArrayRef> {
    if let Some(decimals) = numbers.as_primitive_opt::<arrow::datatypes::Decimal128Type>() {
        let cut = decimals
            .unary::<_, arrow::datatypes::Decimal128Type>(|it| it - it.rem_euclid(width.into()));
        return Ok(Arc::new(cut.with_data_type(numbers.data_type().clone())));
    }
    let (numbers, width) =
        (cast(numbers, &ArrowType::Int64)?, arrow::array::Int64Array::new_scalar(width.into()));
    Ok(sub(&numbers, &rem(&add(&rem(&numbers, &width)?, &width)?, &width)?)?)
}

/// Instants are read in UTC, so that a row's partition does not depend on the machine.
fn times(array: &ArrayRef, digits: Option<u32>) -> Result<Vec<Option<NaiveDateTime>>> {
    let time = |nanos: i128| {
        let seconds = i64::try_from(nanos.div_euclid(1_000_000_000)).ok();
        let time = seconds
            .and_then(|it| DateTime::from_timestamp(it, nanos.rem_euclid(1_000_000_000) as u32));
        time.map(|time| time.naive_utc()).context("a time is out of range")
    };
    let unit: i128 = match array.data_type() {
        ArrowType::Date32 => 86_400_000_000_000,
        ArrowType::Timestamp(TimeUnit::Second, _) => 1_000_000_000,
        ArrowType::Timestamp(TimeUnit::Millisecond, _) => 1_000_000,
        ArrowType::Timestamp(TimeUnit::Microsecond, _) => 1000,
        ArrowType::Timestamp(TimeUnit::Nanosecond, _) => 1,
        other if other.is_integer() || digits.is_some() => 10_i128.pow(9 - digits.unwrap_or(0)),
        _ => {
            let read = |text: &str| {
                time(
                    Moment::parse(text)
                        .ok_or_else(|| anyhow!("{} is not a time", quoted(text)))?
                        .nanos(),
                )
            };
            let texts = cast(array, &ArrowType::Utf8View)?;
            return texts.as_string_view().iter().map(|text| text.map(read).transpose()).collect();
        }
    };
    let counts = cast(array, &ArrowType::Int64)?;
    let counts = counts.as_primitive::<Int64Type>().iter();
    counts.map(|count| count.map(|count| time(i128::from(count) * unit)).transpose()).collect()
}

/// From a pattern of Java's, such as `yyyy-MM-dd'T'HH`.
fn layout(pattern: &str) -> Result<Vec<Item<'static>>> {
    let mut format = String::new();
    for (index, stretch) in pattern.split('\'').enumerate() {
        for run in Vec::from_iter(stretch.chars()).chunk_by(|one, other| one == other) {
            let run = String::from_iter(run);
            format += match run.as_str() {
                _ if index % 2 == 1 || !run.starts_with(|c: char| c.is_ascii_alphabetic()) => {
                    format += &run.replace('%', "%%");
                    continue;
                }
                "yyyy" | "uuuu" => "%Y",
                "yy" | "uu" => "%y",
                "MMMM" => "%B",
                "MMM" => "%b",
                "MM" => "%m",
                "M" => "%-m",
                "dd" => "%d",
                "d" => "%-d",
                "DDD" => "%j",
                "EEEE" => "%A",
                "E" | "EE" | "EEE" => "%a",
                "YYYY" => "%G",
                "ww" => "%V",
                "w" => "%-V",
                "HH" => "%H",
                "H" => "%-H",
                "hh" => "%I",
                "a" => "%p",
                "mm" => "%M",
                "ss" => "%S",
                "SSS" => "%3f",
                "SSSSSS" => "%6f",
                "SSSSSSSSS" => "%9f",
                _ => bail!("`{run}` is not supported in the pattern of date_format"),
            };
        }
    }
    Ok(StrftimeItems::new(&format).parse_to_owned()?)
}
