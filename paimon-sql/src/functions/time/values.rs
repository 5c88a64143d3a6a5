//! Dates, times and timestamps of any unit as seconds and nanoseconds, and back.

use std::sync::Arc;

use chrono::NaiveDate;
use datafusion::arrow::array::{
    Array, ArrayRef, ArrowPrimitiveType, AsArray, Int64Array, PrimitiveArray, StringViewArray,
};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Date32Type, Int32Type, Int64Type, TimeUnit};
use datafusion::common::exec_datafusion_err;
use datafusion::config::ConfigOptions;
use datafusion::error::{DataFusionError, Result};

use super::zone::Zone;
use crate::functions::scalar::{Call, Planned};

pub(super) const DAY: i64 = 86_400;
pub(super) const BILLION: i64 = 1_000_000_000;
pub(super) const TIMESTAMP: DataType = DataType::Timestamp(TimeUnit::Millisecond, None);
/// The zone in the Arrow type of a `TIMESTAMP_LTZ`.
pub(crate) const INSTANT: &str = "UTC";

/// Since 1970.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Time {
    pub seconds: i64,
    /// From 0 to a billion.
    pub nanos: i64,
}

impl Time {
    pub(super) fn of_seconds(seconds: i64) -> Self {
        Self { seconds, nanos: 0 }
    }

    pub(super) fn of_date(date: NaiveDate) -> Self {
        Self::of_seconds(i64::from(date.to_epoch_days()) * DAY)
    }

    pub(super) fn of_nanos(nanos: i128) -> Option<Self> {
        let seconds = nanos.div_euclid(BILLION.into()).try_into().ok()?;
        Some(Self { seconds, nanos: nanos.rem_euclid(BILLION.into()) as i64 })
    }

    #[inline]
    pub(super) fn of_ticks(ticks: i64, unit: TimeUnit) -> Self {
        // Each arm divides by a constant, which is several times quicker.
        let split = |per_second: i64| Self {
            seconds: ticks.div_euclid(per_second),
            nanos: ticks.rem_euclid(per_second) * (BILLION / per_second),
        };
        match unit {
            TimeUnit::Second => split(1),
            TimeUnit::Millisecond => split(1_000),
            TimeUnit::Microsecond => split(1_000_000),
            TimeUnit::Nanosecond => split(BILLION),
        }
    }

    #[inline]
    pub(super) fn day(self) -> i64 {
        self.seconds.div_euclid(DAY)
    }

    #[inline]
    pub(super) fn second_of_day(self) -> i64 {
        self.seconds.rem_euclid(DAY)
    }

    #[inline]
    pub(super) fn date(self) -> Option<NaiveDate> {
        NaiveDate::from_epoch_days(self.day().try_into().ok()?)
    }

    pub(super) fn total_nanos(self) -> i128 {
        i128::from(self.seconds) * i128::from(BILLION) + i128::from(self.nanos)
    }

    #[inline]
    pub(super) fn shifted(self, seconds: i64) -> Self {
        Self { seconds: self.seconds.saturating_add(seconds), ..self }
    }

    #[inline]
    pub(super) fn ticks(self, unit: TimeUnit) -> Option<i64> {
        let join = |per_second: i64| {
            self.seconds.checked_mul(per_second)?.checked_add(self.nanos / (BILLION / per_second))
        };
        match unit {
            TimeUnit::Second => join(1),
            TimeUnit::Millisecond => join(1_000),
            TimeUnit::Microsecond => join(1_000_000),
            TimeUnit::Nanosecond => join(BILLION),
        }
    }

    /// As the type stores it. What is finer than the type is dropped.
    #[inline]
    pub(super) fn stored(self, data_type: &DataType) -> Option<i64> {
        match data_type {
            DataType::Timestamp(unit, _) => self.ticks(*unit),
            DataType::Time32(unit) | DataType::Time64(unit) => {
                Self { seconds: self.second_of_day(), ..self }.ticks(*unit)
            }
            _ => i32::try_from(self.day()).ok().map(i64::from),
        }
    }
}

/// An array of dates, times or timestamps.
pub(super) struct Times {
    pub ticks: Int64Array,
    pub unit: TimeUnit,
    /// The session's for instants, and UTC for the rest.
    pub zone: Zone,
}

impl Times {
    pub(super) fn new(array: &ArrayRef, config: &ConfigOptions) -> Result<Self> {
        let ticks = || cast(array, &DataType::Int64).map(|it| it.as_primitive().clone());
        let (ticks, unit) = match array.data_type() {
            DataType::Timestamp(unit, _) | DataType::Time32(unit) | DataType::Time64(unit) => {
                (ticks()?, *unit)
            }
            _ => {
                let days = cast(array, &DataType::Date32)?;
                let seconds = days.as_primitive::<Date32Type>().unary(|day| i64::from(day) * DAY);
                (seconds, TimeUnit::Second)
            }
        };
        let zone = if is_instant(array.data_type()) { Zone::of(config)? } else { Zone::UTC };
        Ok(Self { ticks, unit, zone })
    }

    pub(super) fn argument(call: &Call, position: usize) -> Result<Self> {
        Self::new(&call.array(position)?, &call.config)
    }

    /// The same values, read without regard to the session's zone.
    pub(super) fn in_utc(self) -> Self {
        Self { zone: Zone::UTC, ..self }
    }

    /// What the clocks showed.
    #[inline]
    pub(super) fn local(&self, ticks: i64) -> Time {
        self.zone.local(Time::of_ticks(ticks, self.unit))
    }

    #[inline]
    pub(super) fn get(&self, row: usize) -> Option<Time> {
        self.ticks.is_valid(row).then(|| self.local(self.ticks.value(row)))
    }

    /// `None` from the function stands for a time that is out of range.
    pub(super) fn map<T: ArrowPrimitiveType>(
        &self,
        function: impl Fn(Time) -> Option<T::Native>,
    ) -> Result<PrimitiveArray<T>> {
        let mapped = self.ticks.try_unary(|ticks| function(self.local(ticks)).ok_or(()));
        mapped.map_err(|()| out_of_range())
    }

    pub(super) fn map_to(
        &self,
        result: &DataType,
        function: impl Fn(Time) -> Option<Time>,
    ) -> Result<ArrayRef> {
        typed(self.map::<Int64Type>(|time| function(time)?.stored(result))?, result)
    }

    /// As [`Self::map`], with a second argument.
    pub(super) fn zip<T: ArrowPrimitiveType>(
        &self,
        others: &PrimitiveArray<T>,
        function: impl Fn(Time, T::Native) -> Option<i64>,
    ) -> Result<Int64Array> {
        let nulls =
            datafusion::arrow::buffer::NullBuffer::union(self.ticks.nulls(), others.nulls());
        let mut values = Vec::with_capacity(others.len());
        for (row, (ticks, other)) in self.ticks.values().iter().zip(others.values()).enumerate() {
            values.push(match function(self.local(*ticks), *other) {
                Some(value) => value,
                None if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) => 0,
                None => return Err(out_of_range()),
            });
        }
        Ok(Int64Array::new(values.into(), nulls))
    }
}

/// From the results of [`Time::stored`], or from numbers that fit an `INT`.
pub(super) fn typed(stored: Int64Array, data_type: &DataType) -> Result<ArrayRef> {
    let stored: ArrayRef = match data_type.primitive_width() {
        Some(4) => Arc::new(stored.unary::<_, Int32Type>(|value| value as i32)),
        _ => Arc::new(stored),
    };
    Ok(cast(&stored, data_type)?)
}

pub(super) fn out_of_range() -> DataFusionError {
    exec_datafusion_err!("a date or time is out of the range of its type")
}

pub(crate) fn is_time(data_type: &DataType) -> bool {
    use DataType::{Date32, Date64, Time32, Time64, Timestamp};
    matches!(data_type, Date32 | Date64 | Time32(_) | Time64(_) | Timestamp(..))
}

pub(super) fn is_time_of_day(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Time32(_) | DataType::Time64(_))
}

pub(crate) fn is_instant(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Timestamp(_, Some(_)))
}

pub(super) fn instant(unit: TimeUnit) -> DataType {
    DataType::Timestamp(unit, Some(INSTANT.into()))
}

/// The type in which an argument is taken for a date, a time or a timestamp.
pub(super) fn a_time(given: &DataType) -> Option<DataType> {
    match given {
        DataType::Date64 => Some(DataType::Date32),
        DataType::Dictionary(_, values) => a_time(values),
        _ if is_time(given) => Some(given.clone()),
        _ if given.is_string() || given.is_null() => {
            Some(DataType::Timestamp(TimeUnit::Microsecond, None))
        }
        _ => None,
    }
}

/// As [`a_time`], less the times of day.
pub(super) fn a_day(given: &DataType) -> Option<DataType> {
    a_time(given).filter(|taken| !is_time_of_day(taken))
}

pub(super) fn an_integer(given: &DataType) -> Option<DataType> {
    (given.is_integer() || given.is_null()).then_some(DataType::Int64)
}

pub(super) fn as_first((types, _): Planned<'_>) -> Result<DataType> {
    Ok(types[0].clone())
}

/// A text argument such as a pattern or a zone, which is read again only when it changes.
pub(super) struct Compiled<T> {
    /// Unless the argument is a constant.
    column: Option<(StringViewArray, Compile<T>)>,
    text: String,
    latest: Option<T>,
}

type Compile<T> = fn(&str) -> Result<T>;

impl<T> Compiled<T> {
    /// `default` stands for an argument that is left out.
    pub(super) fn new(
        call: &Call,
        position: usize,
        default: &str,
        compile: Compile<T>,
    ) -> Result<Self> {
        let (column, constant) = match call.constant(position) {
            Some(constant) => (None, constant.try_as_str().flatten()),
            None if position < call.arguments.len() => {
                (Some((call.text(position)?, compile)), None)
            }
            None => (None, Some(default)),
        };
        Ok(Self { column, text: String::new(), latest: constant.map(compile).transpose()? })
    }

    pub(super) fn fixed(value: T) -> Self {
        Self { column: None, text: String::new(), latest: Some(value) }
    }

    #[inline]
    pub(super) fn get(&mut self, row: usize) -> Result<Option<&T>> {
        if let Some((column, compile)) = &self.column {
            if column.is_null(row) {
                return Ok(None);
            }
            if self.latest.is_none() || self.text != column.value(row) {
                self.latest = Some(compile(column.value(row))?);
                column.value(row).clone_into(&mut self.text);
            }
        }
        Ok(self.latest.as_ref())
    }
}
