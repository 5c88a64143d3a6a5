//! The hashes that place rows in buckets.

use arrow::array::{Array, ArrayRef};
use arrow::datatypes::DataType as ArrowType;

use super::Datum;
use super::binary_row::{BinaryRows, slot_values};
use crate::error::{Error, Result};

/// Java's `BinaryRow.hashCode` of each row: Murmur3 x86 32 with seed 42.
pub(crate) fn hash_rows(columns: &[ArrayRef], rows: usize) -> Result<Vec<i32>> {
    if let [column] = columns
        && column.data_type().is_integer()
        && column.null_count() == 0
    {
        return Ok(slot_values(column)?.into_iter().map(|slot| murmur(&[0, slot])).collect());
    }
    let encoded = BinaryRows::encode(columns, rows)?;
    Ok((0..rows).map(|row| murmur(encoded.row(row))).collect())
}

/// Works on whole words, so that the loop over integer keys vectorises.
#[inline]
fn murmur(words: &[u64]) -> i32 {
    fn absorb(hash: u32, block: u32) -> u32 {
        let block = block.wrapping_mul(0xcc9e_2d51).rotate_left(15).wrapping_mul(0x1b87_3593);
        (hash ^ block).rotate_left(13).wrapping_mul(5).wrapping_add(0xe654_6b64)
    }
    let mut hash =
        words.iter().fold(42, |hash, word| absorb(absorb(hash, *word as u32), (word >> 32) as u32));
    hash ^= words.len() as u32 * 8;
    hash = (hash ^ hash >> 16).wrapping_mul(0x85eb_ca6b);
    hash = (hash ^ hash >> 13).wrapping_mul(0xc2b2_ae35);
    (hash ^ hash >> 16) as i32
}

/// Hive's bucketing hash of each row.
pub(crate) fn hive_hash_rows(columns: &[ArrayRef], rows: usize) -> Result<Vec<i32>> {
    let mut hashes = vec![0_i32; rows];
    for column in columns {
        for (row, hash) in hashes.iter_mut().enumerate() {
            *hash = times_31_plus(*hash, hive_hash(Datum::at(column, row), column.data_type())?);
        }
    }
    Ok(hashes)
}

fn hive_hash(value: Datum, arrow: &ArrowType) -> Result<i32> {
    let fold_halves = |bits: u64| (bits ^ bits >> 32) as i32;
    Ok(match (value, arrow) {
        (_, ArrowType::Timestamp(..)) => {
            return Err(Error::invalid("'bucket-function.type' = 'hive' cannot hash a timestamp"));
        }
        (Datum::Null, _) => 0,
        (Datum::Int(value), ArrowType::Int64) => fold_halves(value as u64),
        (Datum::Int(value), ArrowType::Decimal128(_, scale)) => big_decimal_hash(value, *scale),
        (Datum::Int(value), _) => value as i32,
        (Datum::Float(value), _) => {
            // Both zeros hash alike, and so do all NaNs.
            let value = if value.0.is_nan() { f64::NAN } else { value.0 + 0.0 };
            match arrow {
                ArrowType::Float32 => (value as f32).to_bits() as i32,
                _ => fold_halves(value.to_bits()),
            }
        }
        (Datum::Bytes(bytes), _) => {
            bytes.iter().fold(0, |hash, byte| times_31_plus(hash, (*byte as i8).into()))
        }
    })
}

/// `BigDecimal.hashCode` of the value without its trailing fractional zeros.
fn big_decimal_hash(mut unscaled: i128, mut scale: i8) -> i32 {
    while scale > 0 && unscaled % 10 == 0 {
        (unscaled, scale) = (unscaled / 10, scale - 1);
    }
    let limb = |index: u32| (unscaled.unsigned_abs() >> (32 * index)) as i32;
    let magnitude = (0..4).rev().map(limb).fold(0, times_31_plus);
    times_31_plus(magnitude.wrapping_mul(unscaled.signum() as i32), scale.into())
}

fn times_31_plus(hash: i32, next: i32) -> i32 {
    hash.wrapping_mul(31).wrapping_add(next)
}
