//! `.blob` files: the values of one column, each framed and checksummed, and then their lengths.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::BinaryViewBuilder;
use futures::StreamExt;

use super::RowRanges;
use super::reader::Decoded;
use crate::error::{Error, Result};
use crate::spec::avro::Decoder;
use crate::storage::Storage;
use crate::types::columns::Batch;
use crate::types::{DataType, TypeKind};

const VERSION: u8 = 1;
/// The length of the index, and the version.
const FOOTER: u64 = 5;
/// A magic number comes before a value; its length and checksum follow.
const BEFORE: usize = 4;
const AFTER: usize = 12;
const NULL: i64 = -1;
/// An update left the row alone, so an older file has its value.
const UNCHANGED: i64 = -2;
const BATCH_BYTES: u64 = 16 << 20;

#[derive(Debug, Clone)]
pub(crate) struct BlobFile {
    storage: Storage,
    path: Arc<str>,
    /// Empty for null.
    entries: Arc<[Range<u64>]>,
    unchanged: RowRanges,
}

impl BlobFile {
    pub(super) async fn open(storage: &Storage, path: &str, size: u64) -> Result<Self> {
        let read = async |span| storage.read_ranges(path, vec![span]).await.map(|p| p.concat());
        let misfit = || Error::corrupt("its index does not fit its size");
        let end = size.checked_sub(FOOTER).ok_or_else(misfit)?;
        let [a, b, c, d, VERSION] = read(end..size).await?[..] else {
            return Err(Error::unsupported("its version of the blob format is not supported"));
        };
        let start = end.checked_sub(u32::from_le_bytes([a, b, c, d]).into()).ok_or_else(misfit)?;
        // Each length is the difference from the one before, in Avro's encoding.
        let mut index = Decoder::new(read(start..end).await?.into());
        let (mut entries, mut unchanged, mut length, mut offset) =
            (Vec::new(), Vec::new(), 0_i64, 0);
        while index.remaining() > 0 {
            length = length.wrapping_add(index.raw_long()?);
            let row = entries.len() as u64;
            unchanged.extend((length == UNCHANGED).then_some(row..row + 1));
            let bytes = if matches!(length, NULL | UNCHANGED) { 0 } else { length as u64 };
            if bytes > start - offset || (1..(BEFORE + AFTER) as u64).contains(&bytes) {
                return Err(misfit());
            }
            entries.push(offset..offset + bytes);
            offset += bytes;
        }
        let (entries, unchanged) = (entries.into(), unchanged.into_iter().collect());
        Ok(Self { storage: storage.clone(), path: path.into(), entries, unchanged })
    }

    pub(super) fn rows(&self) -> u64 {
        self.entries.len() as u64
    }

    pub(crate) fn unchanged_rows(&self) -> &RowRanges {
        &self.unchanged
    }

    pub(super) fn read(
        &self,
        columns: Vec<(usize, DataType)>,
        rows: RowRanges,
        batch_rows: usize,
    ) -> Decoded {
        if let Some((_, nested)) = columns.iter().find(|(_, stored)| stored.kind != TypeKind::Blob)
        {
            let refusal = Error::unsupported(format!("{} values are not supported", nested.kind));
            return futures::stream::iter([Err(refusal)]).boxed();
        }
        let (mut batches, mut bytes) = (Vec::<Vec<Range<u64>>>::new(), 0);
        let wanted = rows.spans().iter().flat_map(Clone::clone);
        for entry in wanted.filter_map(|row| self.entries.get(row as usize)) {
            if bytes >= BATCH_BYTES || batches.last().is_none_or(|last| last.len() >= batch_rows) {
                batches.push(Vec::new());
                bytes = 0;
            }
            bytes += entry.end - entry.start;
            batches.last_mut().into_iter().for_each(|last| last.push(entry.clone()));
        }
        let file = self.clone();
        futures::stream::iter(batches).then(move |entries| file.clone().values(entries)).boxed()
    }

    async fn values(self, entries: Vec<Range<u64>>) -> Result<(Batch, u64)> {
        let stored = Vec::from_iter(entries.iter().filter(|span| !span.is_empty()).cloned());
        let bytes = stored.iter().map(|span| span.end - span.start).sum();
        let mut parts = self.storage.read_ranges(&self.path, stored).await?.into_iter();
        let mut values = BinaryViewBuilder::new();
        for entry in &entries {
            let Some(part) = (!entry.is_empty()).then(|| parts.next()).flatten() else {
                values.append_null();
                continue;
            };
            let (checked, checksum) = part.split_at(part.len() - 4);
            if crc32fast::hash(checked).to_le_bytes() != checksum {
                return Err(Error::corrupt("a value fails its checksum"));
            }
            values.try_append_value(&part[BEFORE..part.len() - AFTER])?;
        }
        Ok((Batch::new(vec![Arc::new(values.finish())], entries.len()), bytes))
    }
}
