//! Reads the statistics of Parquet's chunks and pages as values of Paimon's types.

use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type as Physical};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::page_index::column_index::ColumnIndexMetaData as Index;
use parquet::file::statistics::Statistics;
use parquet::schema::types::ColumnDescriptor;

use crate::predicate::ColumnStats;
use crate::types::binary_row::decimal_from_bytes;
use crate::types::{Datum, TypeKind};

/// A bound in its physical type.
#[derive(Clone, Copy)]
enum Raw<'a> {
    Int(i64),
    Float(f64),
    Bytes(&'a [u8]),
}

type RawBounds<'a> = [Option<Raw<'a>>; 2];

pub(super) fn of_chunk(chunk: &ColumnChunkMetaData, kind: &TypeKind) -> ColumnStats {
    let Some(stats) = chunk.statistics() else { return ColumnStats::UNKNOWN };
    let bounds: RawBounds<'_> = match stats {
        Statistics::Boolean(s) => [s.min_opt(), s.max_opt()].map(int),
        Statistics::Int32(s) => [s.min_opt(), s.max_opt()].map(int),
        Statistics::Int64(s) => [s.min_opt(), s.max_opt()].map(int),
        Statistics::Float(s) => [s.min_opt(), s.max_opt()].map(float),
        Statistics::Double(s) => [s.min_opt(), s.max_opt()].map(float),
        // The deprecated fields compare bytes as signed.
        _ if stats.is_min_max_deprecated() => [None, None],
        _ => [stats.min_bytes_opt(), stats.max_bytes_opt()].map(|b| b.map(Raw::Bytes)),
    };
    let [min, max] = bounds.map(|bound| value(bound, chunk.column_descr(), kind));
    ColumnStats { min, max, nulls: stats.null_count_opt(), rows: chunk.num_values() as u64 }
}

pub(super) fn of_page(
    index: &Index,
    page: usize,
    rows: u64,
    column: &ColumnDescriptor,
    kind: &TypeKind,
) -> ColumnStats {
    let bounds: RawBounds<'_> = match index {
        Index::NONE | Index::INT96(_) => return ColumnStats::UNKNOWN,
        _ if page as u64 >= index.num_pages() => return ColumnStats::UNKNOWN,
        _ if index.is_null_page(page) => return ColumnStats::all_null(rows),
        Index::BOOLEAN(i) => [i.min_value(page), i.max_value(page)].map(int),
        Index::INT32(i) => [i.min_value(page), i.max_value(page)].map(int),
        Index::INT64(i) => [i.min_value(page), i.max_value(page)].map(int),
        Index::FLOAT(i) => [i.min_value(page), i.max_value(page)].map(float),
        Index::DOUBLE(i) => [i.min_value(page), i.max_value(page)].map(float),
        Index::BYTE_ARRAY(i) | Index::FIXED_LEN_BYTE_ARRAY(i) => {
            [i.min_value(page), i.max_value(page)].map(|bound| bound.map(Raw::Bytes))
        }
    };
    let [min, max] = bounds.map(|bound| value(bound, column, kind));
    let nulls = index.null_counts().and_then(|counts| u64::try_from(*counts.get(page)?).ok());
    ColumnStats { min, max, nulls, rows }
}

fn int<'a, T: Copy + Into<i64>>(bound: Option<&T>) -> Option<Raw<'a>> {
    bound.map(|bound| Raw::Int((*bound).into()))
}

fn float<'a, T: Copy + Into<f64>>(bound: Option<&T>) -> Option<Raw<'a>> {
    bound.map(|bound| Raw::Float((*bound).into()))
}

/// Units and scales come from the file, which need not follow the table's type.
fn value(bound: Option<Raw<'_>>, column: &ColumnDescriptor, kind: &TypeKind) -> Datum {
    let nanos = match (column.logical_type_ref(), column.converted_type()) {
        (Some(LogicalType::Timestamp(timestamp)), _) => Some(match timestamp.unit {
            TimeUnit::MILLIS => 1_000_000,
            TimeUnit::MICROS => 1_000,
            TimeUnit::NANOS => 1,
        }),
        (_, ConvertedType::TIMESTAMP_MILLIS) => Some(1_000_000),
        (_, ConvertedType::TIMESTAMP_MICROS) => Some(1_000),
        _ => None,
    };
    let known = match (bound, kind) {
        (_, TypeKind::Decimal(_, scale)) if column.type_scale() != i32::from(*scale) => None,
        (_, TypeKind::Time(_)) if column.physical_type() != Physical::INT32 => None,
        (Some(Raw::Bytes(bytes)), TypeKind::Decimal(..)) => {
            decimal_from_bytes(bytes).map(Datum::Int)
        }
        (Some(Raw::Bytes(bytes)), _) if kind.is_text() || kind.is_binary() => {
            Some(Datum::Bytes(bytes.to_vec()))
        }
        (Some(Raw::Int(steps)), TypeKind::Timestamp(_) | TypeKind::TimestampLtz(_)) => {
            nanos.map(|nanos| Datum::Int(i128::from(steps) * nanos))
        }
        (Some(Raw::Int(value)), _) => Some(Datum::Int(value.into())),
        (Some(Raw::Float(value)), _) if kind.is_float() => Some(Datum::float(value)),
        _ => None,
    };
    known.unwrap_or(Datum::Null)
}
