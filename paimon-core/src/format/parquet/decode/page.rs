//! One data page, taken apart far enough that any row can be reached.

use arrow::array::{Array, ArrayRef, UInt32Array};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::datatypes::DataType as ArrowType;
use bytes::Bytes;
use parquet::basic::Encoding;
use parquet::column::page::Page;
use parquet::schema::types::ColumnDescriptor;

use super::plain::short;
use super::{hybrid, plain};
use crate::error::{Error, Result};
use crate::limits::check_available;

pub(super) enum Values {
    /// PLAIN numbers of this width, one for each row.
    Numbers(Bytes, usize),
    /// For each row, its place in the chunk's dictionary.
    Coded(UInt32Array),
    /// For each row, its place among the page's own values.
    Listed(UInt32Array, ArrayRef),
}

/// The page must hold `rows` rows. The chunk's dictionary has so many `entries`.
pub(super) fn open(
    page: Page,
    rows: usize,
    column: &ColumnDescriptor,
    wanted: &ArrowType,
    entries: usize,
) -> Result<Values> {
    if page.num_values() as usize != rows {
        return Err(Error::corrupt("a page has other rows than its index says"));
    }
    check_available(rows * 8)?;
    let encoding = page.encoding();
    let (levels, body) = split(page, column.max_def_level() > 0)?;
    let nulls = match levels.filter(|levels| !hybrid::are_all_ones(levels, rows)) {
        Some(levels) => {
            let levels = hybrid::decode(&levels, 1, rows).ok_or_else(short)?;
            Some(NullBuffer::new(BooleanBuffer::collect_bool(rows, |row| levels[row] == 1)))
        }
        None => None,
    };
    let nulls = nulls.filter(|nulls| nulls.null_count() > 0);
    let present = rows - nulls.as_ref().map_or(0, NullBuffer::null_count);
    match (encoding, plain::width(column.physical_type())) {
        (Encoding::PLAIN, Some(width)) if nulls.is_none() => match rows * width {
            length if length <= body.len() => Ok(Values::Numbers(body.slice(..length), width)),
            _ => Err(short()),
        },
        (Encoding::PLAIN, _) => {
            let values = plain::values(&body, present, column.physical_type(), wanted)?;
            Ok(Values::Listed(spread((0..values.len() as u32).collect(), nulls), values))
        }
        (Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY, _) => {
            let (width, packed) = body.split_first().unwrap_or((&0, &[]));
            let codes = hybrid::decode(packed, (*width).into(), present).ok_or_else(short)?;
            let entries = entries as u32;
            if codes.iter().fold(false, |any, code| any | (*code >= entries)) {
                return Err(Error::corrupt("a page points outside its dictionary"));
            }
            Ok(Values::Coded(spread(codes, nulls)))
        }
        _ => Err(Error::corrupt(format!("a page is {encoding}, which its footer does not list"))),
    }
}

/// The definition levels, if there are any, and the values.
fn split(page: Page, has_levels: bool) -> Result<(Option<Bytes>, Bytes)> {
    let (mut body, skipped, length) = match page {
        Page::DataPage { buf, .. } if !has_levels => (buf, 0, 0),
        Page::DataPage { buf, def_level_encoding: Encoding::RLE, .. } => {
            let length = u32::from_le_bytes(*buf.first_chunk().ok_or_else(short)?);
            (buf, 4, length as usize)
        }
        Page::DataPageV2 { buf, rep_levels_byte_len, def_levels_byte_len, .. } => {
            (buf, rep_levels_byte_len as usize, def_levels_byte_len as usize)
        }
        _ => return Err(Error::corrupt("a page is not of the kind that its place calls for")),
    };
    if skipped + length > body.len() {
        return Err(short());
    }
    let levels = body.split_to(skipped + length).slice(skipped..);
    Ok((has_levels.then_some(levels), body))
}

/// Moves the codes of the values that are present to their rows.
fn spread(codes: Vec<u32>, nulls: Option<NullBuffer>) -> UInt32Array {
    let Some(nulls) = nulls else { return codes.into() };
    let mut rows = vec![0; nulls.len()];
    nulls.valid_indices().zip(codes).for_each(|(row, code)| rows[row] = code);
    UInt32Array::new(rows.into(), Some(nulls))
}
