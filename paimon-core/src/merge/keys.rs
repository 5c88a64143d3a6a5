//! Gives keys of any type a cheap, `Copy` form with Java's order, for the sort and merge kernels.

use std::hash::Hash;
use std::ops::{BitOrAssign, Shl};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray, UInt64Array};
use arrow::datatypes::{DataType as ArrowType, Decimal128Type, Float32Type, Float64Type};
use arrow::row::{RowConverter, SortField};

use crate::error::Result;
use crate::types::columns::{as_binary, fixed_width_values};

pub(super) trait Key: Ord + Hash + Copy + Default {
    /// Whether `rough` tells all keys apart.
    const IS_EXACT: bool = false;

    /// A number that never falls as keys rise.
    fn rough(self) -> u64;
}

impl Key for u64 {
    const IS_EXACT: bool = true;

    fn rough(self) -> u64 {
        self
    }
}

impl Key for u128 {
    fn rough(self) -> u64 {
        (self >> 64) as u64
    }
}

impl Key for (u64, &[u8]) {
    fn rough(self) -> u64 {
        self.0
    }
}

/// An algorithm that is compiled once for each form of key.
pub(super) trait Kernel {
    type Output;
    /// If not, it only asks whether keys are equal.
    const ORDERS: bool = true;

    fn run<K: Key>(self, parts: Vec<Vec<K>>) -> Self::Output;
}

/// Runs a kernel on the key columns of several parts. Keys are never null.
pub(super) fn with_keys<T: Kernel>(parts: &[&[ArrayRef]], kernel: T) -> Result<T::Output> {
    let Some(first) = parts.first() else { return Ok(kernel.run::<u64>(Vec::new())) };
    if matches!(first, [only] if is_number(only.data_type())) {
        return Ok(kernel.run(parts.iter().map(|part| unsigned(&part[0])).collect()));
    }
    let mut columns: Option<Vec<_>> =
        (0..first.len()).map(|column| Narrowed::of(parts, column)).collect();
    let total = |columns: &Vec<Narrowed>| columns.iter().map(|column| column.bits).sum::<u32>();
    if let Some(columns) = columns.as_mut().filter(|columns| total(columns) > 64) {
        columns.iter_mut().for_each(Narrowed::tighten);
    }
    let bits = columns.as_ref().map(total);
    Ok(match (columns.unwrap_or_default(), bits, first) {
        (columns, Some(bits @ ..=64), _) => kernel.run(packed::<u64>(parts, &columns, bits)),
        (columns, Some(..=128), _) => kernel.run(packed::<u128>(parts, &columns, 128)),
        (.., [only]) if matches!(only.data_type(), ArrowType::Utf8View | ArrowType::BinaryView) => {
            let arrays = Vec::from_iter(parts.iter().map(|part| as_binary(&part[0])));
            let keys = arrays
                .iter()
                .map(|array| (0..array.len()).map(|row| (0, array.value(row))).collect());
            kernel.run(prefixed::<T>(keys.collect()))
        }
        _ => {
            let parts: Vec<Vec<_>> =
                parts.iter().map(|part| part.iter().map(without_floats).collect()).collect();
            let fields = parts[0].iter().map(|column| SortField::new(column.data_type().clone()));
            let converter = RowConverter::new(fields.collect())?;
            let rows = parts.iter().map(|part| converter.convert_columns(part));
            let rows = rows.collect::<Result<Vec<_>, _>>()?;
            let keys = rows.iter().map(|rows| rows.iter().map(|row| (0, row.data())).collect());
            kernel.run(prefixed::<T>(keys.collect()))
        }
    })
}

/// One key column of all parts, as numbers in the same order that take as few bits as they can.
struct Narrowed {
    parts: Vec<Vec<u64>>,
    least: u64,
    bits: u32,
}

impl Narrowed {
    fn of(parts: &[&[ArrayRef]], column: usize) -> Option<Self> {
        let arrays = parts.iter().map(|part| &part[column]);
        let parts: Vec<Vec<u64>> = match parts[0][column].data_type() {
            ArrowType::Utf8View | ArrowType::BinaryView => {
                short_texts(arrays.map(|a| as_binary(a)).collect())?
            }
            other if is_number(other) => arrays.map(unsigned).collect(),
            _ => return None,
        };
        // The bits that differ are found far sooner than the least and the greatest value.
        let first = parts.iter().find_map(|part| part.first()).copied().unwrap_or(0);
        let differing = parts.iter().flatten().fold(0, |all, value| all | value ^ first);
        let bits = 64 - differing.leading_zeros();
        Some(Self { parts, least: first & u64::MAX.checked_shl(bits).unwrap_or(0), bits })
    }

    /// Saves bits where the values lie on both sides of a power of two.
    fn tighten(&mut self) {
        let widen = |(min, max): (u64, u64), value: &u64| (min.min(*value), max.max(*value));
        let (least, greatest) = self.parts.iter().flatten().fold((u64::MAX, 0), widen);
        (self.least, self.bits) = (least, 64 - greatest.saturating_sub(least).leading_zeros());
    }
}

/// Texts that lie inside their views and differ within seven bytes: those bytes, and the length.
fn short_texts(arrays: Vec<BinaryViewArray>) -> Option<Vec<Vec<u64>>> {
    let first = arrays.iter().find_map(|array| array.views().first()).copied().unwrap_or(0);
    let mut differing = 0;
    for views in arrays.iter().flat_map(|array| array.views().chunks(1024)) {
        let widen = |(all, longest): (u128, u32), view: &u128| {
            (all | view ^ first, longest.max(*view as u32))
        };
        let (more, longest) = views.iter().fold((0, 0), widen);
        differing |= (longest <= 12).then_some(more)?;
    }
    let text = differing >> 32;
    let start = text.trailing_zeros().min(88) / 8 * 8;
    let width = (128 - (text >> start).leading_zeros()).next_multiple_of(8).max(8);
    let number = |view: &u128| {
        ((view >> (32 + start)) as u64).swap_bytes() >> (64 - width) << 4 | u64::from(*view as u32)
    };
    (width <= 56)
        .then(|| arrays.iter().map(|array| array.views().iter().map(number).collect()).collect())
}

/// Puts the columns side by side in the lowest `bits` bits, from the top.
fn packed<K>(parts: &[&[ArrayRef]], columns: &[Narrowed], bits: u32) -> Vec<Vec<K>>
where
    K: Key + From<u64> + Shl<u32, Output = K> + BitOrAssign,
{
    let pack = |(index, part): (usize, &&[ArrayRef])| {
        let (mut keys, mut free) = (vec![K::default(); part.first().map_or(0, Array::len)], bits);
        for column in columns.iter().filter(|column| column.bits > 0) {
            free -= column.bits;
            for (key, value) in keys.iter_mut().zip(&column.parts[index]) {
                *key |= K::from(value - column.least) << free;
            }
        }
        keys
    };
    parts.iter().enumerate().map(pack).collect()
}

fn is_number(arrow: &ArrowType) -> bool {
    matches!(arrow, ArrowType::Boolean | ArrowType::Decimal128(..=18, _))
        || arrow.primitive_width().is_some_and(|width| width <= 8)
}

/// Values as unsigned integers, in the same order.
fn unsigned(column: &ArrayRef) -> Vec<u64> {
    fn flipped<T: arrow::datatypes::ArrowNativeType + Into<u64>>(column: &ArrayRef) -> Vec<u64> {
        let sign = 1 << (size_of::<T>() * 8 - 1);
        fixed_width_values::<T>(column).iter().map(|value| (*value).into() ^ sign).collect()
    }
    fn float(value: f64) -> u64 {
        let bits = if value.is_nan() { f64::NAN } else { value }.to_bits();
        bits ^ ((bits as i64 >> 63) as u64 | 1 << 63)
    }
    match (column.data_type(), column.data_type().primitive_width()) {
        (ArrowType::Boolean, _) => column.as_boolean().values().iter().map(u64::from).collect(),
        (ArrowType::Float32, _) => column
            .as_primitive::<Float32Type>()
            .values()
            .iter()
            .map(|v| float((*v).into()))
            .collect(),
        (ArrowType::Float64, _) => {
            column.as_primitive::<Float64Type>().values().iter().map(|v| float(*v)).collect()
        }
        (ArrowType::Decimal128(..), _) => {
            let values = column.as_primitive::<Decimal128Type>().values();
            values.iter().map(|value| *value as u64 ^ 1 << 63).collect()
        }
        (_, Some(1)) => flipped::<u8>(column),
        (_, Some(2)) => flipped::<u16>(column),
        (_, Some(4)) => flipped::<u32>(column),
        _ => flipped::<u64>(column),
    }
}

/// Arrow orders NaNs by their bits, and Java does not.
fn without_floats(column: &ArrayRef) -> ArrayRef {
    match column.data_type().is_floating() {
        true => Arc::new(UInt64Array::from(unsigned(column))),
        false => column.clone(),
    }
}

/// Puts in front of each key the first eight bytes that are not common to all, which settle most
/// comparisons without following the pointer.
fn prefixed<T: Kernel>(mut parts: Vec<Vec<(u64, &[u8])>>) -> Vec<Vec<(u64, &[u8])>> {
    if !T::ORDERS {
        return parts;
    }
    let mut keys = parts.iter().flatten().map(|(_, key)| key);
    let mut common = keys.next().copied().unwrap_or_default();
    for key in keys {
        if common.is_empty() {
            break;
        }
        if !key.starts_with(common) {
            common = &common[..common.iter().zip(*key).take_while(|(a, b)| a == b).count()];
        }
    }
    let skip = common.len();
    let prefix = |key: &[u8]| match key[skip..].first_chunk() {
        Some(word) => u64::from_be_bytes(*word),
        None => key[skip..].iter().zip((0..8).rev()).map(|(b, at)| u64::from(*b) << (at * 8)).sum(),
    };
    parts.iter_mut().flatten().for_each(|(rough, key)| *rough = prefix(key));
    parts
}
