//! The tables' columns, and the values that go in them.

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::Arc;

use anyhow::Result;
use arrow::array::{
    ArrayRef, Float64Array, Int32Array, Int64Array, RecordBatch, StringViewBuilder,
    TimestampMicrosecondArray,
};
use arrow::datatypes::{Field, Schema, SchemaRef};
use serde::{Deserialize, Serialize};

use super::mix;
use crate::protocol::{BATCH_ROWS, Operation};

const STATUSES: [&str; 8] =
    ["new", "paid", "packed", "shipped", "delivered", "returned", "refunded", "cancelled"];
const NOTE_LETTERS: &[u8; 32] = b"abcdefghijklmnopqrstuvwxyz012345";
const WIDE_COLUMNS: u64 = 50;
/// Each upsert of a partial-update table fills one of this many groups of columns.
const STREAMS: u64 = 5;
/// In the shapes that changes are made to, the bits of a key that make its `id`.
pub(super) const ID_BITS: u32 = 40;

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Shape {
    /// `id`, `ts`, `user_id`, `amount`, `status`, `city`, `note`.
    Orders,
    /// Orders whose `id` is 36 characters of text.
    StringKey,
    /// Orders keyed by `tenant STRING, day INT, id BIGINT`.
    CompositeKey,
    /// Orders with a partition column `part` of this many values.
    Partitioned(u64),
    PartialUpdate,
    Aggregation,
    /// `id`, `part` of ten values, and `amount`.
    Narrow,
    /// The same partitioned by `part`, so that a key moves among partitions.
    CrossPartition,
    /// The same with more numbers, to make this many columns.
    Wide(u64),
}

/// Every value is first an integer *code*, which the column's [`Type`] renders.
pub(super) struct Column {
    pub(super) name: String,
    pub(super) data_type: Type,
    source: Source,
    pub(super) merge: Merge,
}

#[derive(Clone, Copy)]
pub(super) enum Type {
    Int,
    BigInt,
    /// The code counts microseconds from the start of 2025.
    Timestamp,
    /// The code is in hundredths.
    Double,
    Text(fn(u64, &mut Vec<u8>)),
}

#[derive(Clone, Copy)]
enum Source {
    /// `key / divisor % modulus`; such columns make up the primary key.
    Key { divisor: u64, modulus: u64 },
    /// Uniform below `bound`. With a `stream`, null in the upserts of the other streams.
    Random { bound: u64, stream: Option<u64> },
}

#[derive(Clone, Copy)]
pub(super) enum Merge {
    LastNonNull,
    Sum,
    Max,
}

impl Shape {
    pub(super) fn columns(self) -> Vec<Column> {
        let column = |name: &str, data_type, source| Column {
            name: name.into(),
            data_type,
            source,
            merge: Merge::LastNonNull,
        };
        let key = |name, data_type, divisor, modulus| {
            column(name, data_type, Source::Key { divisor, modulus })
        };
        let random = |name: &str, data_type, bound| {
            column(name, data_type, Source::Random { bound, stream: None })
        };
        let id = key("id", Type::BigInt, 1, u64::MAX);
        let mut columns = match self {
            Self::StringKey => vec![key("id", Type::Text(uuid), 1, u64::MAX)],
            Self::CompositeKey => vec![
                key("tenant", Type::Text(tenant), 1, 100),
                key("day", Type::Int, 100, 365),
                key("id", Type::BigInt, 36_500, u64::MAX),
            ],
            Self::Partitioned(count) => vec![key("part", Type::Int, 1, count), id],
            Self::Narrow | Self::CrossPartition | Self::Wide(_) => vec![
                key("id", Type::BigInt, 1, 1 << ID_BITS),
                random("part", Type::Int, 10),
                random("amount", Type::BigInt, 1_000_000_000),
            ],
            _ => vec![id],
        };
        match self {
            Self::PartialUpdate => columns.extend((0..WIDE_COLUMNS).map(|index| {
                let (data_type, bound) =
                    [(Type::BigInt, 1_000_000), (Type::Double, 100_000), (Type::Text(city), 1_000)]
                        [index as usize % 3];
                let source = Source::Random { bound, stream: Some(index % STREAMS) };
                column(&format!("c{index}"), data_type, source)
            })),
            Self::Aggregation => columns.extend((0..WIDE_COLUMNS).map(|index| Column {
                merge: if index % 5 == 0 { Merge::Max } else { Merge::Sum },
                ..column(
                    &format!("c{index}"),
                    Type::BigInt,
                    Source::Random { bound: 10_000, stream: None },
                )
            })),
            Self::Narrow | Self::CrossPartition => {}
            Self::Wide(width) => columns.extend(
                (3..width).map(|index| random(&format!("c{index}"), Type::BigInt, 1_000_000)),
            ),
            _ => columns.extend([
                random("ts", Type::Timestamp, 30 * 86_400 * 1_000_000),
                random("user_id", Type::Int, 1_000_000),
                random("amount", Type::Double, 100_000),
                random("status", Type::Text(status), STATUSES.len() as u64),
                random("city", Type::Text(city), 1_000),
                random("note", Type::Text(note), u64::MAX),
            ]),
        }
        columns
    }

    pub(super) fn arrow_schema(self) -> SchemaRef {
        let field = |column: &Column| {
            Field::new(
                &column.name,
                column.data_type.array([]).data_type().clone(),
                !column.is_key(),
            )
        };
        Arc::new(Schema::new(self.columns().iter().map(field).collect::<Vec<_>>()))
    }

    /// The rows that a commit writes for some keys.
    pub(super) fn batches(
        self,
        commit: u64,
        mut keys: impl Iterator<Item = u64>,
    ) -> impl Iterator<Item = Result<RecordBatch>> {
        let (schema, columns) = (self.arrow_schema(), self.columns());
        std::iter::from_fn(move || {
            let keys: Vec<u64> = keys.by_ref().take(BATCH_ROWS).collect();
            let array = |column: &Column| {
                column.data_type.array(keys.iter().copied().map(column.codes(commit)))
            };
            (!keys.is_empty()).then(|| {
                Ok(RecordBatch::try_new(schema.clone(), columns.iter().map(array).collect())?)
            })
        })
    }

    /// Creates a table of this shape. Parquet with zstd at level 1 is everyone's default.
    pub(crate) fn create(self, options: &[(&str, &str)]) -> Operation {
        let columns = self.columns();
        let mut options: BTreeMap<String, String> =
            options.iter().map(|&(key, value)| (key.into(), value.into())).collect();
        match self {
            Self::PartialUpdate => options.insert("merge-engine".into(), "partial-update".into()),
            Self::Aggregation => options.insert("merge-engine".into(), "aggregation".into()),
            _ => None,
        };
        for column in &columns {
            let function = match column.merge {
                Merge::LastNonNull => continue,
                Merge::Sum => "sum",
                Merge::Max => "max",
            };
            options.insert(format!("fields.{}.aggregate-function", column.name), function.into());
        }
        Operation::Create {
            columns: columns.iter().map(|c| (c.name.clone(), c.data_type.sql().into())).collect(),
            primary_keys: columns.iter().filter(|c| c.is_key()).map(|c| c.name.clone()).collect(),
            partition_keys: matches!(self, Self::Partitioned(_) | Self::CrossPartition)
                .then(|| "part".into())
                .into_iter()
                .collect(),
            options,
        }
    }
}

impl Column {
    fn is_key(&self) -> bool {
        matches!(self.source, Source::Key { .. })
    }

    /// The codes that a commit writes in this column, by key.
    pub(super) fn codes(&self, commit: u64) -> impl Fn(u64) -> Option<u64> {
        let seed = self.name.bytes().fold(commit, |seed, byte| mix(seed + u64::from(byte)) >> 1);
        let source = self.source;
        move |key| match source {
            Source::Key { divisor, modulus } => Some(key / divisor % modulus),
            Source::Random { stream: Some(own), .. } if commit > 0 && commit % STREAMS != own => {
                None
            }
            Source::Random { bound, .. } => Some(mix(seed + key) % bound),
        }
    }
}

impl Type {
    fn sql(self) -> &'static str {
        match self {
            Self::Int => "INT",
            Self::BigInt => "BIGINT",
            Self::Timestamp => "TIMESTAMP(6)",
            Self::Double => "DOUBLE",
            Self::Text(_) => "STRING",
        }
    }

    pub(super) fn array(self, codes: impl IntoIterator<Item = Option<u64>>) -> ArrayRef {
        const START_OF_2025: i64 = 1_735_689_600_000_000;
        let codes = codes.into_iter();
        match self {
            Self::Int => Arc::new(Int32Array::from_iter(codes.map(|code| Some(code? as i32)))),
            Self::BigInt => Arc::new(Int64Array::from_iter(codes.map(|code| Some(code? as i64)))),
            Self::Timestamp => Arc::new(TimestampMicrosecondArray::from_iter(
                codes.map(|code| Some(START_OF_2025 + code? as i64)),
            )),
            Self::Double => {
                Arc::new(Float64Array::from_iter(codes.map(|code| Some(code? as f64 / 100.0))))
            }
            Self::Text(render) => {
                let (mut builder, mut text) = (StringViewBuilder::new(), Vec::new());
                for code in codes {
                    text.clear();
                    builder.append_option(code.map(|code| {
                        render(code, &mut text);
                        str::from_utf8(&text).expect("the renderers write ASCII")
                    }));
                }
                Arc::new(builder.finish())
            }
        }
    }
}

pub(super) fn status_name(code: u64) -> &'static str {
    STATUSES[code as usize]
}

fn status(code: u64, text: &mut Vec<u8>) {
    text.extend(status_name(code).bytes());
}

fn city(code: u64, text: &mut Vec<u8>) {
    text.extend(b"city-");
    text.extend([code / 100, code / 10 % 10, code % 10].map(|digit| b'0' + digit as u8));
}

fn tenant(code: u64, text: &mut Vec<u8>) {
    let _ = write!(text, "tenant-{code}");
}

/// 8 to 40 random characters.
fn note(code: u64, text: &mut Vec<u8>) {
    for word in 1..=5 {
        let bytes = mix(code.wrapping_add(word)).to_le_bytes();
        text.extend(bytes.map(|byte| NOTE_LETTERS[usize::from(byte % 32)]));
    }
    text.truncate(8 + (code % 33) as usize);
}

/// Distinct for distinct codes, because `mix` is one-to-one.
fn uuid(code: u64, text: &mut Vec<u8>) {
    let high = mix(code + 1);
    let _ = write!(text, "{high:016x}{:016x}", mix(high));
    for position in [8, 13, 18, 23] {
        text.insert(position, b'-');
    }
}
