//! Which columns are keys, and how rows are spread over buckets.

use arrow::array::ArrayRef;

use crate::error::{Error, Result};
use crate::options::{BucketFunction, TableOptions};
use crate::types::binary_row::slot_values;
use crate::types::hash::{hash_rows, hive_hash_rows};
use crate::types::{Schema, TypeKind};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum BucketMode {
    Fixed(i32),
    /// A hash index per partition remembers each key's bucket.
    Dynamic,
    /// Dynamic, and a key may move between partitions.
    CrossPartition,
    /// An append table with everything in bucket 0.
    Unaware,
    /// Rows wait in bucket -2 for a compaction.
    Postponed,
}

/// Columns are given by their positions.
#[derive(Debug, Clone)]
pub(crate) struct Layout {
    pub primary_key: Vec<usize>,
    /// The primary key less the partition columns; empty for an append table.
    pub keys: Vec<usize>,
    pub key_kinds: Vec<TypeKind>,
    pub partition: Vec<usize>,
    pub partition_kinds: Vec<TypeKind>,
    pub bucket_keys: Vec<usize>,
    pub mode: BucketMode,
    function: BucketFunction,
}

impl Layout {
    pub(crate) fn new(schema: &Schema, options: &TableOptions) -> Result<Self> {
        let primary_key = schema.indices_of(&schema.primary_keys)?;
        let keys = schema.indices_of(schema.trimmed_keys())?;
        let partition = schema.indices_of(&schema.partition_keys)?;
        let named = schema.indices_of(options.bucket_key())?;
        let mode = match options.bucket() as i32 {
            count @ 1.. => BucketMode::Fixed(count),
            _ if keys.is_empty() => BucketMode::Unaware,
            -2 => BucketMode::Postponed,
            _ if partition.iter().all(|column| primary_key.contains(column)) => BucketMode::Dynamic,
            _ => BucketMode::CrossPartition,
        };
        let kinds =
            |columns: &[usize]| columns.iter().map(|c| schema.fields[*c].kind().clone()).collect();
        Ok(Self {
            key_kinds: kinds(&keys),
            partition_kinds: kinds(&partition),
            bucket_keys: if named.is_empty() { keys.clone() } else { named },
            function: options.bucket_function_type(),
            primary_key,
            keys,
            partition,
            mode,
        })
    }

    pub(crate) fn has_key(&self) -> bool {
        !self.keys.is_empty()
    }

    /// As manifest entries record it.
    pub(crate) fn total_buckets(&self) -> i32 {
        match self.mode {
            BucketMode::Fixed(count) => count,
            _ => -1,
        }
    }

    /// The bucket, out of `count`, of each row of the bucket-key columns.
    pub(crate) fn buckets(
        &self,
        columns: &[ArrayRef],
        rows: usize,
        count: i32,
    ) -> Result<Vec<i32>> {
        let mut buckets = match (self.function, columns) {
            (BucketFunction::Default, _) => hash_rows(columns, rows)?,
            (BucketFunction::Hive, _) => {
                hive_hash_rows(columns, rows)?.into_iter().map(|hash| hash & i32::MAX).collect()
            }
            (BucketFunction::Mod, [column]) if column.data_type().is_integer() => {
                if column.null_count() > 0 {
                    return Err(Error::invalid("'bucket-function.type' = 'mod' cannot place NULL"));
                }
                let spare = 64 - 8 * column.data_type().primitive_width().unwrap_or(8);
                let bucket =
                    |slot| ((slot as i64) << spare >> spare).rem_euclid(count.into()) as i32;
                return Ok(slot_values(column)?.into_iter().map(bucket).collect());
            }
            (BucketFunction::Mod, _) => {
                return Err(Error::invalid("'bucket-function.type' = 'mod' needs one integer key"));
            }
        };
        // Lemire's remainder by multiplication, which is several times as fast as dividing.
        let inverse = (u64::MAX / count as u64).wrapping_add(1);
        for bucket in &mut buckets {
            let fraction = inverse.wrapping_mul(bucket.unsigned_abs().into());
            *bucket = ((u128::from(fraction) * count as u128) >> 64) as i32;
        }
        Ok(buckets)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{Int32Array, Int64Array, StringArray};
    use arrow::compute::cast;
    use serde_json::value::RawValue;

    use super::*;
    use crate::types::{Field, convert};

    const COMMON: &str = "BOOLEAN;TINYINT;SMALLINT;INT;BIGINT;FLOAT;DOUBLE;DATE;TIMESTAMP(9)";
    const TIMESTAMPS: &str = "TIMESTAMP(0);TIMESTAMP(3);TIMESTAMP(6);TIMESTAMP(9);\
        TIMESTAMP_LTZ(0);TIMESTAMP_LTZ(3);TIMESTAMP_LTZ(6);TIMESTAMP_LTZ(9)";

    /// Bare numbers in a date or timestamp column count days or nanoseconds.
    fn column(rows: &[Vec<&RawValue>], index: usize, field: &Field) -> ArrayRef {
        let cells = || rows.iter().map(|row| Some(row[index].get()).filter(|cell| *cell != "null"));
        let is_counted = cells().flatten().all(|cell| !cell.starts_with('"'));
        let array: ArrayRef = match field.kind() {
            TypeKind::Date => Arc::new(Int32Array::from_iter(cells().map(|c| c?.parse().ok()))),
            TypeKind::Timestamp(_) if is_counted => {
                Arc::new(Int64Array::from_iter(cells().map(|c| c?.parse().ok())))
            }
            _ => {
                // Java leaves out seconds that are zero.
                let is_minute =
                    |cell: &str| field.kind().timestamp_precision().is_some() && cell.len() == 16;
                let whole =
                    |cell: &str| format!("{cell}{}", if is_minute(cell) { ":00" } else { "" });
                let text =
                    StringArray::from_iter(cells().map(|c| Some(whole(c?.trim_matches('"')))));
                return convert::for_writing(&(Arc::new(text) as _), &field.data_type).unwrap();
            }
        };
        cast(&array, &field.data_type.to_arrow()).unwrap()
    }

    #[test]
    fn buckets_are_javas_for_the_shared_vectors() {
        let folder = std::path::Path::new("../../shared/tables/paimon-cpp/vectors");
        if !folder.exists() {
            use std::io::Write;
            // Past the test runner's capture, so that the skip is seen.
            writeln!(std::io::stderr(), "skipped: {} is absent", folder.display()).unwrap();
            return;
        }
        for (file, types) in [
            ("record_for", format!("{COMMON};DECIMAL(30, 20);STRING;BYTES")),
            ("record_with_null_for", format!("{COMMON};DECIMAL(5, 2);DECIMAL(30, 2);STRING;BYTES")),
            ("record_with_timestamp_for", TIMESTAMPS.to_owned()),
        ] {
            let text =
                std::fs::read_to_string(folder.join(format!("{file}_bucket_id.data"))).unwrap();
            let parse = |line| serde_json::from_str(str::trim_end_matches(line, ',')).unwrap();
            let rows: Vec<Vec<&RawValue>> = text.lines().map(parse).collect();
            let schema = Schema::new(types.split(';').map(|t| Field::new("", t.parse().unwrap())));
            let layout =
                Layout::new(&schema, &TableOptions::new(Default::default()).unwrap()).unwrap();
            let columns: Vec<_> =
                schema.fields.iter().enumerate().map(|(i, f)| column(&rows, i, f)).collect();
            let expected: Vec<i32> =
                rows.iter().map(|row| row[columns.len()].get().parse().unwrap()).collect();
            assert_eq!(expected.len(), 5_000);
            assert!(layout.buckets(&columns, rows.len(), 12_345).unwrap() == expected, "{file}");
        }
    }
}
