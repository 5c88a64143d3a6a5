//! Lays a batch's columns out as DuckDB's vectors, sharing their memory where the layouts agree.
//! DuckDB's own importer takes what is left, which is mostly nested.

use arrow::array::{Array, ArrayRef, AsArray, DictionaryArray, RecordBatch, StringArray};
use arrow::buffer::{Buffer, ScalarBuffer};
use arrow::compute::cast;
use arrow::datatypes::{
    ArrowNativeType, DataType, Decimal32Type, Decimal64Type, Decimal128Type, Int32Type, TimeUnit,
};
use paimon_core::Result;

use crate::bridge::ffi::{Layout, Vector};

/// Both keep a string of up to this many bytes beside its length.
const INLINE_BYTES: u32 = 12;

#[derive(Default)]
pub(crate) struct Batch {
    rows: usize,
    arrays: Vec<ArrayRef>,
    vectors: Vec<Vector>,
    /// What the vectors point into, besides the arrays.
    buffers: Vec<Buffer>,
}

/// Each column's last dictionary. While it is held, no other can have its address.
#[derive(Default)]
pub(crate) struct Dictionaries(Vec<Option<StringArray>>);

impl Batch {
    pub(crate) fn of(batch: RecordBatch, dictionaries: &mut Dictionaries) -> Result<Self> {
        let (_, columns, rows) = batch.into_parts();
        dictionaries.0.resize(columns.len(), None);
        let mut batch = Self { rows, ..Self::default() };
        for (mut array, last) in columns.into_iter().zip(&mut dictionaries.0) {
            let vector = if let Some(coded) = array.as_dictionary_opt::<Int32Type>() {
                batch.dictionary(coded, last)
            } else if let Some((data, width)) = flat(&array) {
                let nulls = array.nulls().filter(|nulls| nulls.null_count() > 0);
                let validity = nulls.map_or(0, |nulls| batch.keep(nulls.inner().sliced()));
                Vector { data: batch.keep(data), width, validity, ..empty(Layout::Flat) }
            } else {
                if let DataType::Decimal32(digits, scale) | DataType::Decimal64(digits, scale) =
                    array.data_type()
                {
                    array = cast(&array, &DataType::Decimal128(*digits, *scale))?;
                }
                empty(Layout::Arrow)
            };
            batch.arrays.push(array);
            batch.vectors.push(vector);
        }
        Ok(batch)
    }

    pub(crate) fn rows(&self) -> usize {
        self.rows
    }

    pub(crate) fn vectors(&self) -> &[Vector] {
        &self.vectors
    }

    pub(crate) fn array(&self, column: usize) -> &ArrayRef {
        &self.arrays[column]
    }

    /// Of a column's dictionary.
    pub(crate) fn entry(&self, column: usize, number: usize) -> &str {
        self.arrays[column].as_dictionary::<Int32Type>().values().as_string::<i32>().value(number)
    }

    fn keep(&mut self, buffer: Buffer) -> usize {
        let address = buffer.as_ptr().expose_provenance();
        self.buffers.push(buffer);
        address
    }

    fn dictionary(
        &mut self,
        coded: &DictionaryArray<Int32Type>,
        last: &mut Option<StringArray>,
    ) -> Vector {
        let (keys, values) = (coded.keys(), coded.values().as_string::<i32>());
        let is_same = |last: &StringArray| last.offsets().ptr_eq(values.offsets());
        let has_new_entries = !last.as_ref().is_some_and(is_same);
        if has_new_entries {
            *last = Some(values.clone());
        }
        let numbers = match keys.null_count() {
            0 => keys.values().clone(),
            _ => keys.iter().map(|key| key.unwrap_or(values.len() as i32)).collect(),
        };
        let data = self.keep(numbers.into_inner());
        Vector {
            data,
            width: 4,
            entries: values.len(),
            has_new_entries,
            ..empty(Layout::Dictionary)
        }
    }
}

fn empty(layout: Layout) -> Vector {
    Vector { layout, data: 0, width: 0, validity: 0, entries: 0, has_new_entries: false }
}

/// The values as DuckDB holds them, and the bytes of each.
fn flat(array: &ArrayRef) -> Option<(Buffer, usize)> {
    match array.data_type() {
        DataType::Utf8View => {
            let strings = array.as_string_view();
            Some(strings_with_addresses(strings.views(), strings.data_buffers()))
        }
        DataType::BinaryView => {
            let strings = array.as_binary_view();
            Some(strings_with_addresses(strings.views(), strings.data_buffers()))
        }
        DataType::Decimal32(digits, _) => {
            decimals(array.as_primitive::<Decimal32Type>().values(), *digits)
        }
        DataType::Decimal64(digits, _) => {
            decimals(array.as_primitive::<Decimal64Type>().values(), *digits)
        }
        DataType::Decimal128(digits, _) => {
            decimals(array.as_primitive::<Decimal128Type>().values(), *digits)
        }
        // DuckDB counts these in other units.
        DataType::Time32(_) | DataType::Timestamp(TimeUnit::Millisecond, Some(_)) => None,
        other => {
            let (width, data) = (other.primitive_width()?, array.to_data());
            Some((data.buffers().first()?.slice(data.offset() * width), width))
        }
    }
}

/// A long string begins alike in both, and then has an address where Arrow's has two numbers.
fn strings_with_addresses(views: &ScalarBuffer<u128>, buffers: &[Buffer]) -> (Buffer, usize) {
    let with_address = |view: &u128| match buffers.get((view >> 64) as u32 as usize) {
        Some(buffer) if *view as u32 > INLINE_BYTES => {
            let address = buffer.as_ptr().expose_provenance() + (view >> 96) as usize;
            u128::from(*view as u64) | (address as u128) << 64
        }
        _ => *view,
    };
    let strings =
        if buffers.is_empty() { views.clone() } else { views.iter().map(with_address).collect() };
    (strings.into_inner(), size_of::<u128>())
}

/// In the narrowest integer that holds as many digits. `None` if a value has more.
fn decimals<T: ArrowNativeType + Into<i128>>(
    values: &ScalarBuffer<T>,
    digits: u8,
) -> Option<(Buffer, usize)> {
    fn resized<T: ArrowNativeType + Into<i128>, U: ArrowNativeType + TryFrom<i128>>(
        values: &ScalarBuffer<T>,
    ) -> Option<(Buffer, usize)> {
        if size_of::<T>() == size_of::<U>() {
            return Some((values.inner().clone(), size_of::<U>()));
        }
        let narrow = |value: &T| U::try_from((*value).into()).ok();
        let all_fit = values.iter().fold(true, |all, value| all & narrow(value).is_some());
        let narrowed = values.iter().map(|value| narrow(value).unwrap_or_default());
        all_fit.then(|| (Buffer::from_vec(narrowed.collect()), size_of::<U>()))
    }
    match digits {
        ..=4 => resized::<T, i16>(values),
        5..=9 => resized::<T, i32>(values),
        10..=18 => resized::<T, i64>(values),
        _ => resized::<T, i128>(values),
    }
}
