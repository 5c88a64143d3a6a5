//! Java's legacy form of a zoned timestamp in ORC: its time in UTC, taken for a local time.
//!
//! The file does not say which zone that was, so as in Java it is this machine's.

use arrow::array::{Array, ArrayRef, Int64Array, make_array};
use arrow::datatypes::DataType as ArrowType;
use chrono::{DateTime, Local, NaiveDateTime, TimeZone};

use crate::error::Result;
use crate::types::columns::fixed_width_values;
use crate::types::nanos_per;

pub(super) fn from_stored(instants: &ArrayRef) -> Result<ArrayRef> {
    shifted(instants, |time| Local.offset_from_utc_datetime(time).local_minus_utc())
}

pub(super) fn to_stored(instants: &ArrayRef) -> Result<ArrayRef> {
    shifted(instants, |time| {
        let offset = Local.offset_from_local_datetime(time).latest();
        -offset.unwrap_or_else(|| Local.offset_from_utc_datetime(time)).local_minus_utc()
    })
}

fn shifted(instants: &ArrayRef, seconds: impl Fn(&NaiveDateTime) -> i32) -> Result<ArrayRef> {
    let ArrowType::Timestamp(unit, _) = instants.data_type() else { return Ok(instants.clone()) };
    let per_second = 1_000_000_000 / nanos_per(*unit);
    let shift = |steps: &i64| {
        let time = DateTime::from_timestamp(steps.div_euclid(per_second), 0);
        let seconds = time.map_or(0, |time| seconds(&time.naive_utc()));
        steps.saturating_add(i64::from(seconds) * per_second)
    };
    let values = fixed_width_values::<i64>(instants).iter().map(shift).collect();
    let data = Int64Array::new(values, instants.nulls().cloned()).into_data();
    Ok(make_array(data.into_builder().data_type(instants.data_type().clone()).build()?))
}
