//! The columns of `--metadata_column` that tell where in Kafka, and in the source, a row comes from.

use std::iter::repeat_n;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int32Array, Int64Array, StringViewArray, TimestampMillisecondArray};
use paimon_core::{DataType, TypeKind};

use super::client::Record;
use super::decoder::Decoded;
use crate::events::convert::Span;
use crate::sync::{SourceColumn, SyncRequest};

/// The events of all shards of a table share their batches, so its names are among them.
pub(super) const NAMES: [&str; 8] = [
    "topic",
    "partition",
    "offset",
    "timestamp",
    "timestamp_type",
    "database_name",
    "schema_name",
    "table_name",
];

fn asked(request: &SyncRequest) -> impl Iterator<Item = &str> {
    request.metadata_columns.iter().map(String::as_str).filter(|name| NAMES.contains(name))
}

pub(super) fn columns(request: &SyncRequest) -> impl Iterator<Item = SourceColumn> {
    asked(request).map(|what| {
        let kind = match what {
            "partition" => TypeKind::Int,
            "offset" => TypeKind::BigInt,
            "timestamp" => TypeKind::TimestampLtz(3),
            _ => TypeKind::STRING,
        };
        let name = format!("{}{what}", request.metadata_column_prefix);
        SourceColumn { id: None, name, data_type: DataType::new(kind), comment: None }
    })
}

/// In the order of [`columns`].
pub(super) fn arrays(request: &SyncRequest, decoded: &Decoded, events: &[Span]) -> Vec<ArrayRef> {
    let starts = std::iter::once(0).chain(events.iter().map(|event| event.row_end));
    let places =
        events.iter().zip(starts).flat_map(|(it, start)| repeat_n(it.place, it.row_end - start));
    let record = |place: usize| &decoded.messages[place].record;
    let lane = |place: usize| &decoded.decoder.lanes[decoded.messages[place].lane];
    let source = |place: usize| Some(&decoded.sources[decoded.outlines[place].source?].0);
    let array = |what| -> ArrayRef {
        let places = places.clone();
        let text = |place| match what {
            "topic" => Some(&*lane(place).topic),
            "timestamp_type" => Some(time_kind(record(place))),
            "database_name" => source(place).map(|name| &*name.database),
            "schema_name" => source(place).and_then(|name| name.schema.as_deref()),
            _ => source(place).map(|name| &*name.table),
        };
        match what {
            "partition" => Arc::new(Int32Array::from_iter(places.map(|it| lane(it).number as i32))),
            "offset" => Arc::new(Int64Array::from_iter(places.map(|it| record(it).offset))),
            "timestamp" => {
                let times = places.map(|it| Some(record(it).time).filter(|time| *time >= 0));
                Arc::new(TimestampMillisecondArray::from_iter(times).with_timezone("UTC"))
            }
            _ => Arc::new(StringViewArray::from_iter(places.map(text))),
        }
    };
    asked(request).map(array).collect()
}

fn time_kind(record: &Record) -> &'static str {
    match record {
        Record { time: ..0, .. } => "NoTimestampType",
        Record { has_append_time: true, .. } => "LogAppendTime",
        _ => "CreateTime",
    }
}
