//! Cuts a column of numbers or strings into pages, with statistics and a column index.

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray};
use arrow::buffer::ScalarBuffer;
use arrow::compute::filter;
use arrow::datatypes::{DataType as ArrowType, Decimal128Type};
use parquet::basic::{BoundaryOrder, Encoding as PageEncoding, Type as Physical};
use parquet::file::metadata::ColumnIndexBuilder;
use parquet::schema::types::ColumnDescPtr;

use super::dictionary::Dictionary;
use super::pages::Pages;
use super::values::{Bounds, Values};
use super::{Chunk, Encoding, PAGE_ROWS, bits};
use crate::error::Result;
use crate::predicate::ColumnStats;
use crate::spec::truncate_bounds;
use crate::types::columns::{as_binary, fixed_width_values};
use crate::types::{Datum, TypeKind};

const PAGE_BYTES: usize = 1 << 20;
const LONGEST_BOUND: usize = 64;

pub(super) fn encode(
    array: &ArrayRef,
    kind: &TypeKind,
    leaf: &ColumnDescPtr,
    encoding: Encoding,
) -> Result<(Chunk, ColumnStats)> {
    let present = match array.nulls().filter(|nulls| nulls.null_count() > 0) {
        Some(nulls) => filter(array, &BooleanArray::new(nulls.inner().clone(), None))?,
        None => array.clone(),
    };
    let column = FlatColumn { array, kind, leaf, encoding };
    let decimals = || present.as_primitive::<Decimal128Type>().values().iter();
    let (chunk, extremes) = match (leaf.physical_type(), array.data_type()) {
        (Physical::INT32, ArrowType::Int8) => column.encode(&widened::<i8>(&present)),
        (Physical::INT32, ArrowType::Int16) => column.encode(&widened::<i16>(&present)),
        (Physical::INT32, ArrowType::Decimal128(..)) => {
            column.encode(&decimals().map(|value| *value as i32).collect::<ScalarBuffer<_>>())
        }
        (Physical::INT64, ArrowType::Decimal128(..)) => {
            column.encode(&decimals().map(|value| *value as i64).collect::<ScalarBuffer<_>>())
        }
        (Physical::INT32, _) => column.encode(&fixed_width_values::<i32>(&present)),
        (Physical::INT64, _) => column.encode(&fixed_width_values::<i64>(&present)),
        (Physical::FLOAT, _) => column.encode(&fixed_width_values::<f32>(&present)),
        (Physical::DOUBLE, _) => column.encode(&fixed_width_values::<f64>(&present)),
        _ => column.encode(&as_binary(&present)),
    }?;
    let mut stats = ColumnStats::UNKNOWN;
    if let Some((least, greatest)) = extremes {
        let signed = |index: usize, zero: f64| match Datum::at(&present, index) {
            Datum::Float(float) if float.0 == 0.0 => Datum::float(zero),
            other => other,
        };
        (stats.min, stats.max) = (signed(least, -0.0), signed(greatest, 0.0));
    }
    Ok((chunk, stats))
}

fn widened<T: arrow::datatypes::ArrowNativeType + Into<i32>>(
    array: &ArrayRef,
) -> ScalarBuffer<i32> {
    fixed_width_values::<T>(array).iter().map(|value| (*value).into()).collect()
}

struct FlatColumn<'a> {
    array: &'a ArrayRef,
    kind: &'a TypeKind,
    leaf: &'a ColumnDescPtr,
    encoding: Encoding,
}

impl FlatColumn<'_> {
    /// Also gives the indices of the least and the greatest value.
    fn encode<V: Values>(&self, values: &V) -> Result<(Chunk, Option<(usize, usize)>)> {
        let total_rows = self.array.len();
        let dictionary = Dictionary::build(values);
        let bytes = dictionary.as_ref().map_or_else(|| values.plain_bytes(), |d| d.codes.len());
        let page_rows = (PAGE_BYTES * total_rows / bytes.max(1)).clamp(1, PAGE_ROWS);
        let mut pages = Pages::new(self.encoding.compression, bytes);
        if let Some(dictionary) = &dictionary {
            pages.dictionary(&dictionary.page, dictionary.len())?;
        }
        let mut index = PageIndex::new(self.leaf.physical_type(), values.has_order());
        let (mut body, mut next_value) = (Vec::new(), 0);
        for first_row in (0..total_rows).step_by(page_rows) {
            let rows = page_rows.min(total_rows - first_row);
            let nulls = self.array.nulls().map(|nulls| nulls.slice(first_row, rows));
            let null_count = nulls.as_ref().map_or(0, |nulls| nulls.null_count());
            let span = next_value..next_value + rows - null_count;
            next_value = span.end;
            body.clear();
            if self.leaf.max_def_level() > 0 {
                bits::definition_levels(nulls.as_ref(), rows, &mut body);
            }
            let encoding = if let Some(dictionary) = &dictionary {
                bits::codes(&dictionary.codes[span.clone()], dictionary.len(), &mut body);
                PageEncoding::RLE_DICTIONARY
            } else if self.uses_delta(values) && values.write_delta(span.clone(), &mut body) {
                PageEncoding::DELTA_BINARY_PACKED
            } else {
                values.write_plain(span.clone(), &mut body);
                PageEncoding::PLAIN
            };
            pages.data(&body, rows, encoding)?;
            let extremes = (!span.is_empty()).then(|| match &dictionary {
                Some(dictionary) => dictionary.extremes(span),
                None => values.extremes(span),
            });
            index.add(values, extremes, extremes.and_then(|e| self.bounds(values, e)), null_count);
        }
        let extremes = index.extremes.filter(|_| index.has_order);
        let bounds = extremes.and_then(|extremes| self.bounds(values, extremes));
        let statistics = V::statistics(bounds.as_ref(), self.array.null_count() as u64);
        let column_index = index.builder.valid().then(|| index.builder.build()).transpose()?;
        Ok((pages.finish(self.leaf, statistics, column_index)?, extremes))
    }

    /// Only for the types that Java is known to read in that form.
    fn uses_delta(&self, values: &impl Values) -> bool {
        self.encoding.delta_integers
            && values.len() > 1
            && matches!(self.kind, TypeKind::Int | TypeKind::BigInt | TypeKind::Timestamp(4..))
    }

    fn bounds(&self, values: &impl Values, (least, greatest): (usize, usize)) -> Option<Bounds> {
        let (min, max) = values.bounds(least, greatest);
        truncate_bounds(&min, &max, LONGEST_BOUND, self.kind.is_text())
    }
}

struct PageIndex {
    builder: ColumnIndexBuilder,
    has_order: bool,
    /// Of all pages so far.
    extremes: Option<(usize, usize)>,
}

impl PageIndex {
    fn new(physical: Physical, has_order: bool) -> Self {
        let mut builder = ColumnIndexBuilder::new(physical);
        builder.set_boundary_order(BoundaryOrder::UNORDERED);
        if !has_order {
            builder.to_invalid();
        }
        Self { builder, has_order, extremes: None }
    }

    fn add(
        &mut self,
        values: &impl Values,
        page: Option<(usize, usize)>,
        bounds: Option<Bounds>,
        nulls: usize,
    ) {
        if page.is_some() && bounds.is_none() {
            self.builder.to_invalid();
        }
        let (min, max) = bounds.unwrap_or_default();
        self.builder.append(page.is_none(), min, max, nulls as i64);
        self.extremes = match (self.extremes, page) {
            (Some((least, greatest)), Some((low, high))) => Some((
                if values.is_less(low, least) { low } else { least },
                if values.is_less(greatest, high) { high } else { greatest },
            )),
            (all, page) => all.or(page),
        };
    }
}
