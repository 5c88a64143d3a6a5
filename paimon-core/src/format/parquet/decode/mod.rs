//! Decodes one chunk of a column of numbers, or of strings in a dictionary.
//!
//! Unlike the library's decoder, this one makes values only for the rows that are picked, and tests
//! a dictionary's entries in the place of the rows. The library still finds the pages.

mod hybrid;
mod page;
mod plain;
#[cfg(test)]
mod tests;
mod unpacking;

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanBufferBuilder, DictionaryArray, Int32Array, UInt32Array,
    new_empty_array, new_null_array,
};
use arrow::buffer::{BooleanBuffer, ScalarBuffer};
use arrow::compute::{cast, concat, take};
use arrow::datatypes::{DataType as ArrowType, UInt32Type};
use page::Values;
use parquet::basic::{Encoding, Type as Physical};
use parquet::column::page::{Page, PageReader};
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::ColumnDescPtr;

use super::ParquetFile;
use crate::error::{Error, Result};
use crate::format::RowTest;
use crate::format::fetched::Fetched;
use crate::types::picks::Picks;

/// A larger dictionary has too many values to spare an engine any work.
const LIGHT_ENTRIES: usize = 2048;

/// Rows are numbered within the row group. No call may start before the one before it did.
pub(super) struct FlatChunk {
    pages: SerializedPageReader<Fetched>,
    /// Set if the pages come still compressed, with the most bytes that one can hold.
    zstd_bytes: Option<usize>,
    column: ColumnDescPtr,
    data_type: ArrowType,
    rows: usize,
    /// The first row of the next of `pages`.
    next_row: usize,
    open: VecDeque<(Range<usize>, Values)>,
    dictionary: ArrayRef,
    light_dictionary: Option<ArrayRef>,
    /// Whether each entry passes the column's test, and then whether a null does.
    verdicts: Vec<bool>,
}

impl FlatChunk {
    /// `None` if the library must decode this top-level column.
    pub(super) fn new(
        file: &ParquetFile,
        group: usize,
        position: usize,
        fetched: &Arc<Fetched>,
    ) -> Result<Option<Self>> {
        use Encoding::{PLAIN, PLAIN_DICTIONARY, RLE, RLE_DICTIONARY};
        let [leaf] = file.leaves(&[position])[..] else { return Ok(None) };
        let (chunk, rows) = (file.metadata().row_group(group).column(leaf), &file.groups()[group]);
        let data_type = file.type_of(position).clone();
        // Java lists the encoding of levels even where there are none.
        #[allow(deprecated)]
        let known = [PLAIN, PLAIN_DICTIONARY, RLE, RLE_DICTIONARY, Encoding::BIT_PACKED];
        let has_levels = chunk.column_descr().max_def_level() > 0;
        let has_plain_pages = chunk.dictionary_page_offset().is_none()
            || chunk.page_encoding_stats_mask().is_some_and(|pages| pages.is_set(PLAIN));
        if !plain::can_decode(chunk.column_type(), &data_type)
            || !chunk.encodings().all(|encoding| known.contains(&encoding))
            || has_levels && !chunk.encodings_mask().is_set(RLE)
            || chunk.column_type() == Physical::BYTE_ARRAY && has_plain_pages
        {
            return Ok(None);
        }
        let index = file.metadata().offset_index().and_then(|all| all.get(group)?.get(leaf));
        let locations = index.map(|index| index.page_locations().clone()).filter(|l| !l.is_empty());
        let rows = (rows.end - rows.start) as usize;
        let (described, zstd_bytes) = unpacking::for_library(chunk)?;
        Ok(Some(Self {
            pages: SerializedPageReader::new(fetched.clone(), &described, rows, locations)?,
            zstd_bytes,
            column: chunk.column_descr_ptr(),
            dictionary: new_empty_array(&data_type),
            data_type,
            rows,
            next_row: 0,
            open: VecDeque::new(),
            light_dictionary: None,
            verdicts: Vec::new(),
        }))
    }

    /// The rows of the page that has this one. No data page is decompressed for it.
    pub(super) fn page_at(&mut self, row: usize) -> Result<Range<usize>> {
        self.open.retain(|(rows, _)| row < rows.end);
        match self.open.front() {
            Some((rows, _)) => Ok(rows.clone()),
            None => self.skip_to(row),
        }
    }

    /// With `is_light`, the array may be as [`ScanRequest::light_arrays`](crate::ScanRequest) allows.
    pub(super) fn read(
        &mut self,
        rows: Range<usize>,
        picks: &Picks,
        is_light: bool,
    ) -> Result<ArrayRef> {
        self.load(&rows)?;
        if self.open.len() > 1 {
            let whole = |(span, values): (Range<usize>, &Values)| {
                self.array(values, span.clone(), &Picks::all(span.len()), None)
            };
            let pieces = self.pieces(&rows).map(whole).collect::<Result<Vec<_>>>()?;
            return picks.apply(concat(&Vec::from_iter(pieces.iter().map(AsRef::as_ref)))?);
        }
        let light = self.light_type().filter(|_| is_light);
        if let (Some(light), None) = (&light, &self.light_dictionary) {
            self.light_dictionary = Some(cast(&self.dictionary, light)?);
        }
        let (span, values) = self.pieces(&rows).next().ok_or_else(plain::short)?;
        self.array(values, span, picks, light.as_ref())
    }

    /// Which rows pass. Every call must bring the same test.
    pub(super) fn test(&mut self, rows: Range<usize>, test: RowTest) -> Result<BooleanBuffer> {
        self.load(&rows)?;
        let is_coded = |(_, values): &(_, Values)| matches!(values, Values::Coded(_));
        // A few rows are tested sooner than a large dictionary.
        if self.verdicts.is_empty()
            && self.dictionary.len() <= rows.len() * 16
            && self.open.iter().any(is_coded)
        {
            self.verdicts.extend(&test(&self.dictionary)?);
            self.verdicts.extend(&test(&new_null_array(&self.data_type, 1))?);
        }
        let mut passing = BooleanBufferBuilder::new(rows.len());
        for (span, values) in self.pieces(&rows) {
            passing.append_buffer(&match (values, self.verdicts.split_last()) {
                (Values::Coded(codes), Some((of_null, _))) => {
                    let codes = codes.slice(span.start, span.len());
                    let found = looked_up(codes.values(), &self.verdicts);
                    match codes.nulls().map(|nulls| nulls.inner()) {
                        Some(is_present) if *of_null => &found | &!is_present,
                        Some(is_present) => &found & is_present,
                        None => found,
                    }
                }
                _ => test(&self.array(values, span.clone(), &Picks::all(span.len()), None)?)?,
            });
        }
        Ok(passing.finish())
    }

    fn light_type(&self) -> Option<ArrowType> {
        match (&self.data_type, self.column.physical_type()) {
            (ArrowType::Utf8View, _) if self.dictionary.len() <= LIGHT_ENTRIES => {
                Some(ArrowType::Utf8)
            }
            (ArrowType::Decimal128(digits @ ..=9, scale), Physical::INT32) => {
                Some(ArrowType::Decimal32(*digits, *scale))
            }
            (ArrowType::Decimal128(digits @ ..=18, scale), Physical::INT64) => {
                Some(ArrowType::Decimal64(*digits, *scale))
            }
            _ => None,
        }
    }

    /// The picked rows of a span of one page.
    fn array(
        &self,
        values: &Values,
        span: Range<usize>,
        picks: &Picks,
        light: Option<&ArrowType>,
    ) -> Result<ArrayRef> {
        let picked =
            |codes: &UInt32Array| picks.apply(Arc::new(codes.slice(span.start, span.len())));
        match (values, self.light_dictionary.as_ref().filter(|_| light.is_some())) {
            (Values::Numbers(bytes, width), _) => plain::numbers(
                &bytes[span.start * width..span.end * width],
                *width,
                picks.places().map(|places| &places.values()[..]),
                light.unwrap_or(&self.data_type),
            ),
            (Values::Listed(codes, own), _) => Ok(take(own, &picked(codes)?, None)?),
            (Values::Coded(codes), Some(texts)) if texts.data_type().is_string() => {
                let (_, codes, nulls) =
                    picked(codes)?.as_primitive::<UInt32Type>().clone().into_parts();
                let codes = Int32Array::new(ScalarBuffer::from(codes.into_inner()), nulls);
                Ok(Arc::new(DictionaryArray::try_new(codes, texts.clone())?))
            }
            (Values::Coded(codes), light) => {
                Ok(take(light.unwrap_or(&self.dictionary), &picked(codes)?, None)?)
            }
        }
    }

    /// Each open page, with its own numbers for those of the rows that it has.
    fn pieces(&self, rows: &Range<usize>) -> impl Iterator<Item = (Range<usize>, &Values)> {
        let Range { start, end } = rows.clone();
        self.open.iter().map(move |(own, values)| {
            (start.max(own.start) - own.start..end.min(own.end) - own.start, values)
        })
    }

    /// Leaves just the pages of these rows open.
    fn load(&mut self, rows: &Range<usize>) -> Result<()> {
        self.open.retain(|(own, _)| rows.start < own.end);
        while self.next_row < rows.end {
            let own = self.skip_to(rows.start.max(self.next_row))?;
            let page = self.next_page()?;
            let entries = self.dictionary.len();
            let values = page::open(page, own.len(), &self.column, &self.data_type, entries)?;
            self.next_row = own.end;
            self.open.push_back((own, values));
        }
        Ok(())
    }

    /// Passes over pages until the next has this row, and gives the rows of that page.
    fn skip_to(&mut self, row: usize) -> Result<Range<usize>> {
        let misplaced = || Error::corrupt("a column has other rows than its footer says");
        loop {
            let next = self.pages.peek_next_page()?.ok_or_else(misplaced)?;
            if next.is_dict {
                self.read_dictionary()?;
                continue;
            }
            let end = next.num_rows.or(next.num_levels).and_then(|n| n.checked_add(self.next_row));
            let end = end.filter(|end| *end <= self.rows).ok_or_else(misplaced)?;
            if row < end {
                return Ok(self.next_row..end);
            }
            self.pages.skip_next_page()?;
            self.next_row = end;
        }
    }

    fn next_page(&mut self) -> Result<Page> {
        let page = self.pages.get_next_page()?.ok_or_else(plain::short)?;
        match self.zstd_bytes {
            Some(most) => unpacking::decompress(page, most),
            None => Ok(page),
        }
    }

    fn read_dictionary(&mut self) -> Result<()> {
        match self.next_page()? {
            Page::DictionaryPage { buf, num_values, .. } if self.next_row == 0 => {
                let physical = self.column.physical_type();
                self.dictionary =
                    plain::values(&buf, num_values as usize, physical, &self.data_type)?;
                Ok(())
            }
            _ => Err(Error::corrupt("a dictionary is not where it belongs")),
        }
    }
}

fn looked_up(codes: &[u32], verdicts: &[bool]) -> BooleanBuffer {
    let byte = |codes: &[u32]| {
        codes.iter().rev().fold(0, |bits, code| bits << 1 | u8::from(verdicts[*code as usize]))
    };
    let (whole, rest) = codes.as_chunks::<8>();
    let mut bytes = Vec::with_capacity(whole.len() + 1);
    bytes.extend(whole.iter().map(|codes| byte(codes)));
    bytes.push(byte(rest));
    BooleanBuffer::new(bytes.into(), 0, codes.len())
}
