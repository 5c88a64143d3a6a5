//! Orders rows by several columns at once, so that each file is narrow in all of them.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryArray};
use arrow::buffer::OffsetBuffer;
use arrow::row::{OwnedRow, RowConverter, SortField};

use crate::error::Result;

/// Bits of each coordinate.
const BITS: u32 = 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Curve {
    /// By the first column, then the second, and so on.
    Lexical,
    ZOrder,
    Hilbert,
}

/// Gives each row bytes that sort along a curve.
pub(super) struct CurveKeys {
    curve: Curve,
    all: RowConverter,
    /// Of each column: its converter, and its distinct sampled values in order.
    scales: Vec<(RowConverter, Vec<OwnedRow>)>,
}

impl CurveKeys {
    /// A coordinate is a value's rank within the sample, so columns weigh alike whatever their
    /// types and ranges.
    pub(super) fn new(curve: Curve, sample: &[ArrayRef]) -> Result<Self> {
        let field = |column: &ArrayRef| SortField::new(column.data_type().clone());
        let scale = |column: &ArrayRef| {
            let converter = RowConverter::new(vec![field(column)])?;
            let rows = converter.convert_columns(std::slice::from_ref(column))?;
            let mut values: Vec<_> = rows.iter().map(|row| row.owned()).collect();
            values.sort();
            values.dedup();
            Ok((converter, values))
        };
        let scales = sample.iter().map(scale).collect::<Result<_>>()?;
        Ok(Self { curve, all: RowConverter::new(sample.iter().map(field).collect())?, scales })
    }

    /// Rows in one cell of the curve follow their values, which also orders a single column exactly.
    pub(super) fn keys(&self, columns: &[ArrayRef]) -> Result<ArrayRef> {
        let exact = self.all.convert_columns(columns)?;
        let mut coordinates: Vec<Vec<u16>> = Vec::new();
        for (column, (converter, values)) in
            columns.iter().zip(&self.scales).filter(|_| self.curve != Curve::Lexical)
        {
            let rows = converter.convert_columns(std::slice::from_ref(column))?;
            let rank = |row| values.partition_point(|value| value.row() <= row).saturating_sub(1);
            coordinates.push(
                rows.iter().map(|row| ((rank(row) << BITS) / values.len().max(1)) as u16).collect(),
            );
        }
        let (mut bytes, mut lengths, mut point) = (Vec::new(), Vec::new(), Vec::new());
        for (row, exact) in exact.iter().enumerate() {
            let start = bytes.len();
            point.clear();
            point.extend(coordinates.iter().map(|column| column[row]));
            if self.curve == Curve::Hilbert {
                to_hilbert(&mut point);
            }
            interleave(&point, &mut bytes);
            bytes.extend_from_slice(exact.data());
            lengths.push(bytes.len() - start);
        }
        let keys = BinaryArray::try_new(OffsetBuffer::from_lengths(lengths), bytes.into(), None)?;
        Ok(Arc::new(arrow::array::BinaryViewArray::from(&keys)))
    }
}

/// The coordinates' top bits, then their second bits, and so on.
fn interleave(point: &[u16], out: &mut Vec<u8>) {
    let start = out.len();
    out.resize(start + point.len() * BITS as usize / 8, 0);
    let bits =
        (0..BITS).rev().flat_map(|bit| point.iter().map(move |axis| (axis >> bit & 1) as u8));
    for (index, bit) in bits.enumerate() {
        out[start + index / 8] |= bit << (7 - index % 8);
    }
}

/// Skilling's transform: afterwards the interleaved bits count along the Hilbert curve.
fn to_hilbert(point: &mut [u16]) {
    for bit in (1..BITS).rev() {
        let lower = (1 << bit) - 1;
        for axis in 0..point.len() {
            let is_set = point[axis] >> bit & 1 == 1;
            let exchanged = if is_set { 0 } else { (point[0] ^ point[axis]) & lower };
            point[0] ^= if is_set { lower } else { exchanged };
            point[axis] ^= exchanged;
        }
    }
    for axis in 1..point.len() {
        point[axis] ^= point[axis - 1];
    }
    let last = point.last().copied().unwrap_or(0);
    let flips =
        (1..BITS).filter(|bit| last >> bit & 1 == 1).fold(0, |all, bit| all ^ ((1 << bit) - 1));
    point.iter_mut().for_each(|axis| *axis ^= flips);
}

#[cfg(test)]
mod tests {
    use arrow::array::{AsArray, Int32Array};

    use super::*;

    fn walk(curve: Curve) -> Vec<(i32, i32)> {
        let mut grid: Vec<_> = (0..8).flat_map(|x| (0..8).map(move |y| (x, y))).collect();
        let (xs, ys): (Vec<_>, Vec<_>) = grid.iter().map(|(x, y)| (x * 1000 - 5000, *y)).unzip();
        let columns: [ArrayRef; 2] =
            [Arc::new(Int32Array::from(xs)), Arc::new(Int32Array::from(ys))];
        let keys = CurveKeys::new(curve, &columns).unwrap().keys(&columns).unwrap();
        grid.sort_by_key(|(x, y)| keys.as_binary_view().value((x * 8 + y) as usize));
        grid
    }

    #[test]
    fn each_curve_has_its_shape() {
        assert!(walk(Curve::Lexical).is_sorted());
        assert_eq!(walk(Curve::ZOrder)[..5], [(0, 0), (0, 1), (1, 0), (1, 1), (0, 2)]);
        let is_step = |pair: &[(i32, i32)]| {
            pair[0].0.abs_diff(pair[1].0) + pair[0].1.abs_diff(pair[1].1) == 1
        };
        assert!(walk(Curve::Hilbert).windows(2).all(is_step));
    }
}
