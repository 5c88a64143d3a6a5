//! Decompresses Zstandard pages with one context for each thread.
//!
//! The library makes two contexts for each chunk, which takes as long as decoding a page.

use std::borrow::Cow;
use std::cell::RefCell;
use std::io::Cursor;

use parquet::basic::Compression;
use parquet::column::page::Page;
use parquet::file::metadata::ColumnChunkMetaData;

use super::plain::short;
use crate::error::{Error, Result};
use crate::limits::check_available;

thread_local! {
    static ZSTD: RefCell<zstd::bulk::Decompressor<'static>> = RefCell::default();
}

/// The chunk as the library is to see it. If its pages then need [`decompress`], also the most bytes
/// that one can hold.
pub(super) fn for_library(
    chunk: &ColumnChunkMetaData,
) -> Result<(Cow<'_, ColumnChunkMetaData>, Option<usize>)> {
    let (Compression::ZSTD(_), Ok(most)) =
        (chunk.compression(), chunk.uncompressed_size().try_into())
    else {
        return Ok((Cow::Borrowed(chunk), None));
    };
    let plain = chunk.clone().into_builder().set_compression(Compression::UNCOMPRESSED).build()?;
    Ok((Cow::Owned(plain), Some(most)))
}

pub(super) fn decompress(mut page: Page, most: usize) -> Result<Page> {
    // The levels of a page of version 2 are never compressed.
    let (bytes, levels) = match &mut page {
        Page::DataPage { buf, .. } | Page::DictionaryPage { buf, .. } => (buf, 0),
        Page::DataPageV2 { is_compressed: false, .. } => return Ok(page),
        Page::DataPageV2 { buf, def_levels_byte_len, rep_levels_byte_len, .. } => {
            (buf, *def_levels_byte_len as usize + *rep_levels_byte_len as usize)
        }
    };
    let (levels, packed) = bytes.split_at_checked(levels).ok_or_else(short)?;
    // Not every writer's frames say how long they are.
    let is_one_frame = zstd::zstd_safe::find_frame_compressed_size(packed) == Ok(packed.len());
    let stated =
        zstd::zstd_safe::get_frame_content_size(packed).ok().flatten().filter(|_| is_one_frame);
    let room = stated.map_or(most, |stated| stated.min(most as u64) as usize);
    check_available(room)?;
    let mut plain = Vec::with_capacity(levels.len() + room);
    plain.extend_from_slice(levels);
    let mut end = Cursor::new(plain);
    end.set_position(levels.len() as u64);
    ZSTD.with_borrow_mut(|zstd| zstd.decompress_to_buffer(packed, &mut end))
        .map_err(|error| Error::corrupt(format!("a page cannot be decompressed: {error}")))?;
    let mut plain = end.into_inner();
    plain.shrink_to_fit();
    *bytes = plain.into();
    Ok(page)
}
