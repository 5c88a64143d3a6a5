//! The non-null values of a column in one of Parquet's physical types.

use std::hash::Hash;
use std::ops::Range;

use arrow::array::BinaryViewArray;
use arrow::buffer::ScalarBuffer;
use arrow::datatypes::ArrowNativeType;
use parquet::data_type::ByteArray;
use parquet::file::statistics::{Statistics, ValueStatistics};

use super::bits;

/// The least and the greatest of some values, PLAIN-encoded without a length.
pub(super) type Bounds = (Vec<u8>, Vec<u8>);

pub(super) trait Values {
    /// Equal exactly when the values are.
    type Identity<'a>: Hash + Eq + Copy
    where
        Self: 'a;

    fn len(&self) -> usize;

    fn identity(&self, index: usize) -> Self::Identity<'_>;

    fn plain_bytes(&self) -> usize;

    fn write_plain(&self, span: Range<usize>, out: &mut Vec<u8>);

    /// False if the type has no delta encoding.
    fn write_delta(&self, _: Range<usize>, _: &mut Vec<u8>) -> bool {
        false
    }

    fn is_less(&self, left: usize, right: usize) -> bool;

    /// Bounds mean nothing beside a NaN.
    fn has_order(&self) -> bool {
        true
    }

    /// The indices of the least and the greatest value of a span that is not empty.
    fn extremes(&self, span: Range<usize>) -> (usize, usize);

    fn bounds(&self, least: usize, greatest: usize) -> Bounds;

    fn statistics(bounds: Option<&Bounds>, nulls: u64) -> Statistics;
}

pub(super) trait Number: ArrowNativeType {
    const IS_FLOAT: bool;

    fn bits(self) -> u64;

    fn from_plain(bytes: &[u8]) -> Option<Self>;

    fn delta(values: &[Self], out: &mut Vec<u8>) -> bool;

    fn statistics(statistics: ValueStatistics<Self>) -> Statistics;
}

macro_rules! number {
    ($native:ty, $variant:ident, $is_float:literal, $bits:expr, $delta:expr) => {
        impl Number for $native {
            const IS_FLOAT: bool = $is_float;

            fn bits(self) -> u64 {
                $bits(self)
            }

            fn from_plain(bytes: &[u8]) -> Option<Self> {
                bytes.try_into().ok().map(Self::from_le_bytes)
            }

            fn delta(values: &[Self], out: &mut Vec<u8>) -> bool {
                $delta(values, out);
                !$is_float
            }

            fn statistics(statistics: ValueStatistics<Self>) -> Statistics {
                Statistics::$variant(statistics)
            }
        }
    };
}

number!(i32, Int32, false, |value| u64::from(value as u32), bits::delta);
number!(i64, Int64, false, |value| value as u64, bits::delta);
number!(f32, Float, true, |value: f32| u64::from(value.to_bits()), |_, _| ());
number!(f64, Double, true, f64::to_bits, |_, _| ());

impl<T: Number> Values for ScalarBuffer<T> {
    type Identity<'a> = u64;

    fn len(&self) -> usize {
        self.as_ref().len()
    }

    fn identity(&self, index: usize) -> u64 {
        self[index].bits()
    }

    fn plain_bytes(&self) -> usize {
        self.inner().len()
    }

    fn write_plain(&self, span: Range<usize>, out: &mut Vec<u8>) {
        out.extend_from_slice(
            &self.inner()[span.start * size_of::<T>()..span.end * size_of::<T>()],
        );
    }

    fn write_delta(&self, span: Range<usize>, out: &mut Vec<u8>) -> bool {
        T::delta(&self[span], out)
    }

    fn is_less(&self, left: usize, right: usize) -> bool {
        self[left] < self[right]
    }

    fn has_order(&self) -> bool {
        !T::IS_FLOAT
            || self.iter().fold(true, |all, value| all & value.partial_cmp(value).is_some())
    }

    fn extremes(&self, span: Range<usize>) -> (usize, usize) {
        let (mut least, mut greatest) = (span.start, span.start);
        let (mut min, mut max) = (self[least], self[least]);
        for (index, value) in span.clone().zip(&self[span]) {
            if *value < min {
                (least, min) = (index, *value);
            }
            if *value > max {
                (greatest, max) = (index, *value);
            }
        }
        (least, greatest)
    }

    fn bounds(&self, least: usize, greatest: usize) -> Bounds {
        // Either zero may stand for the other, so a zero bound takes the outer sign.
        let plain = |index: usize, zero_sign: u8| {
            let mut bytes = self[index].bits().to_le_bytes()[..size_of::<T>()].to_vec();
            if T::IS_FLOAT && self[index] == T::default() {
                bytes[size_of::<T>() - 1] = zero_sign;
            }
            bytes
        };
        (plain(least, 0x80), plain(greatest, 0))
    }

    fn statistics(bounds: Option<&Bounds>, nulls: u64) -> Statistics {
        let (min, max) = bounds.map(|(min, max)| (T::from_plain(min), T::from_plain(max))).unzip();
        T::statistics(ValueStatistics::new(min.flatten(), max.flatten(), None, Some(nulls), false))
    }
}

const LONGEST_INLINE: usize = 12;

/// A short value is wholly inside its view, which is cheaper to hash and compare than a slice.
#[derive(Hash, PartialEq, Eq, Clone, Copy)]
pub(super) enum ViewIdentity<'a> {
    Short(u128),
    Long(&'a [u8]),
}

impl Values for BinaryViewArray {
    type Identity<'a> = ViewIdentity<'a>;

    fn len(&self) -> usize {
        self.views().as_ref().len()
    }

    #[inline]
    fn identity(&self, index: usize) -> ViewIdentity<'_> {
        match self.views()[index] {
            view if view as u32 as usize <= LONGEST_INLINE => ViewIdentity::Short(view),
            _ => ViewIdentity::Long(self.value(index)),
        }
    }

    fn plain_bytes(&self) -> usize {
        self.views().iter().map(|view| 4 + *view as u32 as usize).sum()
    }

    fn write_plain(&self, span: Range<usize>, out: &mut Vec<u8>) {
        /// Copying a fixed number of bytes and cutting back needs no call and no branch on length.
        const STRIDE: usize = 48;
        let buffers: Vec<&[u8]> =
            self.data_buffers().iter().map(|buffer| buffer.as_slice()).collect();
        for view in &self.views()[span] {
            let length = *view as u32 as usize;
            let end = out.len() + 4 + length;
            if length <= LONGEST_INLINE {
                // Such a view is the length followed by the bytes, just as PLAIN is.
                out.extend_from_slice(&view.to_le_bytes());
            } else {
                let rest = &buffers[(view >> 64) as u32 as usize][(view >> 96) as usize..];
                out.extend_from_slice(&(length as u32).to_le_bytes());
                match rest.first_chunk::<STRIDE>() {
                    Some(chunk) if length <= STRIDE => out.extend_from_slice(chunk),
                    _ => out.extend_from_slice(&rest[..length]),
                }
            }
            out.truncate(end);
        }
    }

    fn is_less(&self, left: usize, right: usize) -> bool {
        self.value(left) < self.value(right)
    }

    fn extremes(&self, span: Range<usize>) -> (usize, usize) {
        let prefix = |view: u128| ((view >> 32) as u32).swap_bytes();
        let (mut least, mut greatest) = (span.start, span.start);
        let (mut low, mut high) = (prefix(self.views()[least]), prefix(self.views()[least]));
        for (index, view) in span.clone().zip(&self.views()[span]) {
            let own = prefix(*view);
            if own < low || own == low && self.is_less(index, least) {
                (least, low) = (index, own);
            }
            if own > high || own == high && self.is_less(greatest, index) {
                (greatest, high) = (index, own);
            }
        }
        (least, greatest)
    }

    fn bounds(&self, least: usize, greatest: usize) -> Bounds {
        (self.value(least).to_vec(), self.value(greatest).to_vec())
    }

    fn statistics(bounds: Option<&Bounds>, nulls: u64) -> Statistics {
        let both = |(min, max): Bounds| (ByteArray::from(min), ByteArray::from(max));
        let (min, max) = bounds.cloned().map(both).unzip();
        let statistics = ValueStatistics::new(min, max, None, Some(nulls), false);
        Statistics::ByteArray(statistics.with_min_is_exact(false).with_max_is_exact(false))
    }
}
