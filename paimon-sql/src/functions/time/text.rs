//! Times as text, and text as times.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, Int64Array, StringViewBuilder};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Field, IntervalMonthDayNanoType, TimeUnit};
use datafusion::common::exec_err;
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::functions::datetime::to_char;
use datafusion::logical_expr::{ColumnarValue, ScalarFunctionArgs};

use super::arithmetic::{INTERVAL, is_interval, nanos_in};
use super::assignment::labelled;
use super::casts::{cast_times, digits_of};
use super::epoch::{of_seconds, since_1970, some_seconds};
use super::fields::{Excess, Fields, plain_timestamp};
use super::pattern::{Pattern, Rules};
use super::values::{
    Compiled, TIMESTAMP, Time, Times, a_day, a_time, is_time, is_time_of_day, out_of_range,
};
use super::zone::{Zone, each_row};
use crate::functions::scalar::{Call, TEXT, as_types};
use crate::functions::{Body, Declaration};

const PLAIN: &str = "yyyy-MM-dd HH:mm:ss";

pub(super) const FUNCTIONS: &[Declaration] = &[
    Declaration {
        names: &["date_format"],
        usage: "DATE_FORMAT(timestamp, pattern)",
        about: "Writes a timestamp by a Java pattern such as `yyyy-MM-dd`.",
        body: Body::scalar(
            |given| match given {
                [time, _] if is_time(time) => Some(vec![a_time(time)?, TEXT]),
                [time, _] if !time.is_numeric() => as_types(given, &[TEXT, TEXT], 2),
                _ => None,
            },
            |_| Ok(TEXT),
            date_format,
        ),
    },
    Declaration {
        names: &["from_unixtime"],
        usage: "FROM_UNIXTIME(seconds[, pattern])",
        about: "Writes the time so many seconds after 1970, in the session's zone.",
        body: Body::scalar(
            |given| as_types(given, &[DataType::Int64, TEXT], 1).filter(|_| !is_time(&given[0])),
            |_| Ok(TEXT),
            |call| {
                let (ticks, zone) = (call.integers(0)?, Zone::of(&call.config)?);
                let patterns = Compiled::new(call, 1, PLAIN, lenient_writer)?;
                write_times(Times { ticks, unit: TimeUnit::Second, zone }, patterns)
            },
        ),
    },
    Declaration {
        names: &["unix_timestamp", "to_unix_timestamp"],
        usage: "UNIX_TIMESTAMP([time[, pattern]])",
        about: "The seconds since 1970 of a time in the session's zone. Text that does not fit the \
                pattern gives the least `BIGINT`.",
        body: Body::scalar(time_or_text, |_| Ok(DataType::Int64), unix_timestamp),
    },
    Declaration {
        names: &["to_timestamp"],
        usage: "TO_TIMESTAMP(text[, pattern])",
        about: "Reads a `TIMESTAMP(3)`, or gives null. A number is seconds since 1970.",
        body: Body::scalar(
            |given| match given {
                [number] if number.is_numeric() => Some(vec![some_seconds(number)?]),
                _ => time_or_text(given),
            },
            |(types, _)| match &types[0] {
                DataType::Timestamp(unit, _) => Ok(DataType::Timestamp(*unit, None)),
                DataType::Decimal128(..) => Ok(DataType::Timestamp(TimeUnit::Microsecond, None)),
                _ => Ok(TIMESTAMP),
            },
            to_timestamp,
        ),
    },
    Declaration {
        names: &["to_date", "date"],
        usage: "TO_DATE(text[, pattern])",
        about: "Reads a date, or gives null.",
        body: Body::scalar(time_or_text, |_| Ok(DataType::Date32), to_date),
    },
    Declaration {
        names: &["convert_tz"],
        usage: "CONVERT_TZ(text, from_zone, to_zone)",
        about: "Moves a time that is written `yyyy-MM-dd HH:mm:ss` to another zone, or gives null.",
        body: Body::scalar(
            |given| as_types(given, &[TEXT, TEXT, TEXT], 3),
            |_| Ok(TEXT),
            convert_tz,
        ),
    },
    Declaration {
        names: &["to_char"],
        usage: "TO_CHAR(time, pattern)",
        about: "Writes a time by a `strftime` pattern such as `%Y-%m-%d`.",
        body: Body::scalar(
            |given| match given {
                [length @ DataType::Duration(_), _] => Some(vec![length.clone(), DataType::Utf8]),
                [time, _] => Some(vec![a_time(time)?, DataType::Utf8]),
                _ => None,
            },
            |_| Ok(TEXT),
            strftime,
        ),
    },
];

/// Dates, times, timestamps or intervals as `CAST` spells them.
pub(crate) fn to_text(array: &ArrayRef, config: &ConfigOptions) -> Result<ArrayRef> {
    with_digits(array, digits_of(array.data_type()), config)
}

/// A timestamp gets so many `digits` of a second. As in Flink, a time of day gets none.
pub(super) fn with_digits(
    array: &ArrayRef,
    digits: u8,
    config: &ConfigOptions,
) -> Result<ArrayRef> {
    let pattern = match array.data_type() {
        interval if is_interval(interval) => return intervals_as_text(array),
        time if is_time_of_day(time) => "HH:mm:ss".into(),
        DataType::Timestamp(..) if digits == 0 => "uuuu-MM-dd HH:mm:ss".into(),
        DataType::Timestamp(..) => format!("uuuu-MM-dd HH:mm:ss.{}", "S".repeat(digits.into())),
        _ => "uuuu-MM-dd".into(),
    };
    let pattern = Compiled::fixed(Pattern::to_write(&pattern, Rules::Strict)?);
    write_times(Times::new(array, config)?, pattern)
}

fn intervals_as_text(array: &ArrayRef) -> Result<ArrayRef> {
    let intervals = cast(array, &INTERVAL)?;
    let intervals = intervals.as_primitive::<IntervalMonthDayNanoType>();
    write_rows(array.len(), |row, out| {
        let (months, millis) =
            (intervals.value(row).months, nanos_in(intervals.value(row)) / 1_000_000);
        let sign = |is_negative| if is_negative { '-' } else { '+' };
        let (years, all) = (months.unsigned_abs() / 12, millis.abs());
        let calendar = format!("{}{years}-{:02}", sign(months < 0), months.unsigned_abs() % 12);
        let (days, hours, minutes) = (all / 86_400_000, all / 3_600_000 % 24, all / 60_000 % 60);
        let (sign, seconds, fraction) = (sign(millis < 0), all / 1_000 % 60, all % 1_000);
        let clock = format!("{sign}{days} {hours:02}:{minutes:02}:{seconds:02}.{fraction:03}");
        *out = match (months, millis) {
            (0, _) => clock,
            (_, 0) => calendar,
            _ => format!("{calendar} {clock}"),
        };
        Ok(intervals.is_valid(row))
    })
}

fn time_or_text(given: &[DataType]) -> Option<Vec<DataType>> {
    match given {
        [time] if is_time(time) => Some(vec![a_day(time)?]),
        [time, _] if is_time(time) => Some(vec![a_day(time)?, TEXT]),
        _ => as_types(given, &[TEXT, TEXT], 1),
    }
}

fn lenient_writer(pattern: &str) -> Result<Pattern> {
    Pattern::to_write(pattern, Rules::Lenient)
}

fn lenient_reader(pattern: &str) -> Result<Pattern> {
    Pattern::to_read(pattern, Rules::Lenient)
}

/// The function appends a row's text, and says whether there is one.
pub(super) fn write_rows(
    rows: usize,
    mut write: impl FnMut(usize, &mut String) -> Result<bool>,
) -> Result<ArrayRef> {
    let (mut texts, mut text) = (StringViewBuilder::with_capacity(rows), String::new());
    for row in 0..rows {
        text.clear();
        if write(row, &mut text)? { texts.append_value(&text) } else { texts.append_null() }
    }
    Ok(Arc::new(texts.finish()))
}

fn write(
    pattern: Option<&Pattern>,
    time: Option<Time>,
    zone: &Zone,
    out: &mut String,
) -> Result<bool> {
    let Some((pattern, time)) = pattern.zip(time) else { return Ok(false) };
    pattern.write(time, zone, out).map(|()| true).ok_or_else(out_of_range)
}

fn write_times(times: Times, mut patterns: Compiled<Pattern>) -> Result<ArrayRef> {
    let (zone, times) = (times.zone, times.in_utc());
    write_rows(times.ticks.len(), |row, out| write(patterns.get(row)?, times.get(row), &zone, out))
}

/// By the lenient rules, which take the second of two hours that look alike.
fn read_instant(pattern: &Pattern, text: &str, zone: &Zone) -> Option<Time> {
    let fields = pattern.read(text)?;
    let local = fields.resolve(Excess::Carried)?;
    Some(fields.offset.map_or_else(|| zone.instants(local)[1], |offset| local.shifted(-offset)))
}

fn date_format(call: &Call) -> Result<ArrayRef> {
    if call.arguments[0].data_type() != TEXT {
        let patterns = Compiled::new(call, 1, "", |it| Pattern::to_write(it, Rules::Strict))?;
        return write_times(Times::argument(call, 0)?, patterns);
    }
    let (texts, plain) = (call.text(0)?, lenient_reader(PLAIN)?);
    let (mut texts, mut patterns) = (texts.iter(), Compiled::new(call, 1, "", lenient_writer)?);
    write_rows(call.rows, |row, out| {
        let time = texts.next().flatten().and_then(|text| read_instant(&plain, text, &Zone::UTC));
        write(patterns.get(row)?, time, &Zone::UTC, out)
    })
}

fn convert_tz(call: &Call) -> Result<ArrayRef> {
    let zone = |name: &str| match Zone::named(name)? {
        Zone::Fixed(offset) if offset != 0 && !name.starts_with("GMT") => exec_err!(
            "CONVERT_TZ takes an offset in the form GMT+08:00; Flink would read '{name}' as UTC"
        ),
        zone => Ok(zone),
    };
    let (mut from, mut to) = (Compiled::new(call, 1, "", zone)?, Compiled::new(call, 2, "", zone)?);
    let (texts, plain) = (call.text(0)?, lenient_reader(PLAIN)?);
    let mut texts = texts.iter();
    write_rows(call.rows, |row, out| {
        let given = texts.next().flatten().zip(from.get(row)?);
        let time = given.and_then(|(text, from)| read_instant(&plain, text, from));
        to.get(row)?.map_or(Ok(false), |to| write(Some(&plain), time, to, out))
    })
}

fn unix_timestamp(call: &Call) -> Result<ArrayRef> {
    if call.arguments[0].data_type() != TEXT {
        return since_1970(call, TimeUnit::Second);
    }
    let (texts, zone) = (call.text(0)?, Zone::of(&call.config)?);
    let mut patterns = Compiled::new(call, 1, PLAIN, lenient_reader)?;
    let seconds = texts.iter().enumerate().map(|(row, text)| {
        Ok(patterns.get(row)?.zip(text).map(|(pattern, text)| {
            let millis = read_instant(pattern, text, &zone).and_then(|it| it.stored(&TIMESTAMP));
            millis.map_or(i64::MIN, |millis| millis / 1_000)
        }))
    });
    Ok(Arc::new(seconds.collect::<Result<Int64Array>>()?))
}

/// Reads the first argument with or without the pattern that is the second.
fn read_rows(
    call: &Call,
    compile: fn(&str) -> Result<Pattern>,
    plain: impl Fn(&str) -> Option<Time>,
    by_pattern: impl Fn(&Pattern, &str) -> Option<Time>,
) -> Result<ArrayRef> {
    let given = call.array(0)?;
    let Some(texts) = given.as_string_view_opt() else {
        return cast_times(&given, &call.result, false, &call.config);
    };
    let (mut texts, mut patterns) = (texts.iter(), Compiled::new(call, 1, "", compile)?);
    each_row(call, |row| {
        Ok(match texts.next().flatten() {
            Some(text) if call.arguments.len() == 1 => plain(text),
            Some(text) => patterns.get(row)?.and_then(|pattern| by_pattern(pattern, text)),
            None => None,
        })
    })
}

fn to_timestamp(call: &Call) -> Result<ArrayRef> {
    if call.arguments[0].data_type().is_decimal() {
        let times = Times { zone: Zone::of(&call.config)?, ..of_seconds(call)? };
        return times.map_to(&call.result, Some);
    }
    // Where the pattern fails, Flink tries the plain layout.
    let fallback = |text: &str| {
        let is_near = |it: &Fields| (1..=12).contains(&it.month) && (1..=31).contains(&it.day);
        Fields::of_timestamp(text.trim()).filter(is_near)?.resolve(Excess::Carried)
    };
    let resolved = |fields: Option<Fields>, text: &str| {
        fields.and_then(|fields| fields.resolve(Excess::Clamped)).or_else(|| fallback(text))
    };
    read_rows(
        call,
        |pattern| Pattern::to_read(pattern, Rules::Strict),
        |text| plain_timestamp(text).or_else(|| resolved(Fields::of_timestamp(text), text)),
        |pattern, text| resolved(pattern.read(text), text),
    )
}

fn to_date(call: &Call) -> Result<ArrayRef> {
    read_rows(
        call,
        lenient_reader,
        |text| Fields::of_date(text)?.resolve(Excess::Refused),
        |pattern, text| read_instant(pattern, text, &Zone::UTC),
    )
}

fn strftime(call: &Call) -> Result<ArrayRef> {
    let times = labelled(&call.array(0)?, &Zone::of(&call.config)?)?;
    let pattern = call.constant(1).and_then(|pattern| pattern.try_as_str()?);
    if let Some(pattern) = pattern.filter(|it| !it.contains('%') && is_time(times.data_type())) {
        return exec_err!(
            "TO_CHAR takes a pattern such as %Y-%m; for '{pattern}', use DATE_FORMAT"
        );
    }
    let args = vec![ColumnarValue::Array(times), call.arguments[1].clone()];
    let field = |data_type| Arc::new(Field::new("", data_type, true));
    let texts = to_char().invoke_with_args(ScalarFunctionArgs {
        arg_fields: args.iter().map(|argument| field(argument.data_type())).collect(),
        args,
        number_rows: call.rows,
        return_field: field(DataType::Utf8),
        config_options: call.config.clone(),
    })?;
    Ok(cast(&texts.into_array(call.rows)?, &TEXT)?)
}
