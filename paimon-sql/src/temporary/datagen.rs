//! Flink's `datagen` connector: random values and sequences.

use std::ops::RangeInclusive;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use datafusion::arrow::array::{
    ArrayRef, BooleanArray, Float64Array, Int64Array, RecordBatch, StringArray,
    TimestampMillisecondArray,
};
use datafusion::arrow::compute::{CastOptions, cast_with_options, nullif};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::TableProvider;
use datafusion::catalog::streaming::StreamingTable;
use datafusion::error::DataFusionError;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::PartitionStream;
use futures::{StreamExt, stream};
use paimon_core::{Field, Schema, TypeKind, parse_duration};
use rand::Rng;

use super::Endless;
use crate::Options;
use crate::error::{Failure, Result};

const BATCH_ROWS: u64 = 4096;
const USUAL_LENGTH: u32 = 100;
const LONGEST: u32 = 1 << 16;

#[derive(Debug, Clone)]
pub(super) struct Generator {
    pub schema: SchemaRef,
    /// Each with its share of nulls.
    columns: Vec<(Values, f64)>,
    rows: Option<u64>,
    pub per_second: Option<u64>,
}

#[derive(Debug, Clone)]
enum Values {
    Sequence(RangeInclusive<i64>),
    Integers(RangeInclusive<i64>),
    Fractions {
        least: f64,
        most: f64,
    },
    Booleans,
    /// Hexadecimal digits, by their number.
    Text(RangeInclusive<u32>),
    /// The present, less up to so many milliseconds.
    Recent(i64),
}

impl Generator {
    /// Takes the `options` that it honours.
    pub(super) fn new(definition: &Schema, options: &mut Options) -> Result<Self> {
        let column = |field: &Field| {
            let key = format!("fields.{}.null-rate", field.name);
            let nulls = take(options, &key)?.unwrap_or(0.0);
            if !(0.0..=1.0).contains(&nulls) || nulls > 0.0 && !field.data_type.nullable {
                return Err(Failure::invalid(format!("'{key}' is from 0 to 1, and 0 if NOT NULL")));
            }
            let values = Values::new(field, options);
            Ok((values.map_err(|e| e.within(format_args!("column `{}`", field.name)))?, nulls))
        };
        let columns = definition.fields.iter().map(column).collect::<Result<Vec<_>>>()?;
        let lengths = columns.iter().filter_map(|(values, _)| match values {
            Values::Sequence(all) => Some(all.end().abs_diff(*all.start()).saturating_add(1)),
            _ => None,
        });
        let rows = lengths.chain(take::<u64>(options, "number-of-rows")?).min();
        let per_second = take::<std::num::NonZeroU64>(options, "rows-per-second")?.map(Into::into);
        Ok(Self { schema: definition.to_arrow(), columns, rows, per_second })
    }

    pub(super) fn table(self: &Arc<Self>) -> Result<Arc<dyn TableProvider>> {
        if self.rows.is_none() {
            return Ok(Arc::new(Endless(self.clone())));
        }
        Ok(Arc::new(StreamingTable::try_new(self.schema.clone(), vec![self.clone()])?))
    }

    pub(super) fn batch(&self, first: u64, rows: usize) -> Result<RecordBatch, DataFusionError> {
        let strict = CastOptions { safe: false, ..Default::default() };
        let (mut columns, mut random) = (Vec::new(), rand::rng());
        for ((values, nulls), field) in self.columns.iter().zip(self.schema.fields()) {
            let mut array =
                cast_with_options(&values.next(first, rows), field.data_type(), &strict)?;
            if *nulls > 0.0 {
                let are_null = Vec::from_iter((0..rows).map(|_| random.random_bool(*nulls)));
                array = nullif(&array, &BooleanArray::from(are_null))?;
            }
            columns.push(array);
        }
        Ok(RecordBatch::try_new(self.schema.clone(), columns)?)
    }
}

impl PartitionStream for Generator {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let (own, all) = (Arc::new(self.clone()), self.rows.unwrap_or(0));
        let step = self.per_second.map_or(BATCH_ROWS, |rate| rate.min(BATCH_ROWS));
        let start = tokio::time::Instant::now();
        let batches = stream::iter((0..all).step_by(step as usize)).then(move |first| {
            let own = own.clone();
            async move {
                if let Some(rate) = own.per_second {
                    let due = Duration::from_secs_f64(first as f64 / rate as f64);
                    tokio::time::sleep_until(start + due).await;
                }
                own.batch(first, step.min(all - first) as usize)
            }
        });
        Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), batches))
    }
}

impl Values {
    fn new(field: &Field, options: &mut Options) -> Result<Self> {
        let key = |name: &str| format!("fields.{}.{name}", field.name);
        let kind = &field.data_type.kind;
        match options.remove(&key("kind")).as_deref() {
            None | Some("random") => {}
            Some("sequence") => {
                let ends = take(options, &key("start"))?.zip(take(options, &key("end"))?);
                let (start, end) = ends
                    .ok_or_else(|| Failure::invalid("a sequence needs a 'start' and an 'end'"))?;
                return ordered(start, end).map(Self::Sequence);
            }
            Some(other) => {
                return Err(Failure::invalid(format!(
                    "'kind' is random or sequence, not '{other}'"
                )));
            }
        }
        let (min, max) = (key("min"), key("max"));
        let integers = |options: &mut Options, most: i64| {
            ordered(take(options, &min)?.unwrap_or(-most - 1), take(options, &max)?.unwrap_or(most))
                .map(Self::Integers)
        };
        let fractions = |options: &mut Options, most: f64| {
            let (least, most) =
                (take(options, &min)?.unwrap_or(0.0), take(options, &max)?.unwrap_or(most));
            ordered(least, most).map(|_| Self::Fractions { least, most })
        };
        match *kind {
            TypeKind::Boolean => Ok(Self::Booleans),
            TypeKind::TinyInt => integers(options, i8::MAX.into()),
            TypeKind::SmallInt => integers(options, i16::MAX.into()),
            TypeKind::Int => integers(options, i32::MAX.into()),
            TypeKind::BigInt => integers(options, i64::MAX),
            TypeKind::Float => fractions(options, f32::MAX.into()),
            TypeKind::Double => fractions(options, f64::MAX),
            TypeKind::Decimal(digits, scale) => {
                // Short of the limit by more than rounding can add.
                let limit = 10_f64.powi(i32::from(digits) - i32::from(scale));
                fractions(options, (limit - 10_f64.powi(-i32::from(scale))).min(limit * 0.999_999))
            }
            TypeKind::Char(length) | TypeKind::Binary(length) if length <= LONGEST => {
                Ok(Self::Text(length..=length))
            }
            TypeKind::VarChar(limit) | TypeKind::VarBinary(limit) => {
                let usual = if limit > LONGEST { USUAL_LENGTH } else { limit };
                let length = take(options, &key("length"))?.unwrap_or(usual);
                let limit = limit.min(LONGEST);
                if length > limit {
                    return Err(Failure::invalid(format!("'length' is at most {limit}")));
                }
                let varies = take(options, &key("var-len"))?.unwrap_or(false);
                Ok(Self::Text(if varies { length.min(1)..=length } else { length..=length }))
            }
            TypeKind::Date | TypeKind::Time(_) => Ok(Self::Recent(0)),
            TypeKind::Timestamp(_) | TypeKind::TimestampLtz(_) => {
                let past = options.remove(&key("max-past"));
                let past = past.map_or(Some(Duration::ZERO), |text| parse_duration(&text));
                let past = past.and_then(|past| i64::try_from(past.as_millis()).ok());
                past.map(Self::Recent).ok_or_else(|| Failure::invalid("'max-past' is a duration"))
            }
            _ => Err(Failure::unsupported(format_args!("generating {kind}"))),
        }
    }

    fn next(&self, first: u64, rows: usize) -> ArrayRef {
        let (mut random, each) = (rand::rng(), 0..rows as u64);
        match self {
            Self::Sequence(all) => Arc::new(Int64Array::from_iter_values(
                each.map(|row| all.start().saturating_add_unsigned(first + row)),
            )),
            Self::Integers(range) => Arc::new(Int64Array::from_iter_values(
                each.map(|_| random.random_range(range.clone())),
            )),
            Self::Fractions { least, most } => {
                Arc::new(Float64Array::from_iter_values(each.map(|_| {
                    let share: f64 = random.random();
                    (least * (1.0 - share) + most * share).clamp(*least, *most)
                })))
            }
            Self::Booleans => {
                Arc::new(BooleanArray::from(Vec::from_iter(each.map(|_| random.random::<bool>()))))
            }
            Self::Text(lengths) => Arc::new(StringArray::from_iter_values(each.map(|_| {
                let digits = 0..random.random_range(lengths.clone());
                String::from_iter(
                    digits.filter_map(|_| char::from_digit(random.random_range(0..16), 16)),
                )
            }))),
            Self::Recent(past) => {
                let now = chrono::Utc::now().timestamp_millis();
                let times = each.map(|_| now - random.random_range(0..=*past));
                Arc::new(TimestampMillisecondArray::from_iter_values(times))
            }
        }
    }
}

fn ordered<T: PartialOrd + std::fmt::Display>(least: T, most: T) -> Result<RangeInclusive<T>> {
    match least <= most {
        true => Ok(least..=most),
        false => Err(Failure::invalid(format!("there are no values from {least} to {most}"))),
    }
}

fn take<T: FromStr>(options: &mut Options, key: &str) -> Result<Option<T>> {
    let parse = |text: String| {
        text.trim().parse().map_err(|_| Failure::invalid(format!("'{key}' cannot be '{text}'")))
    };
    options.remove(key).map(parse).transpose()
}
