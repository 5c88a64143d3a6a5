//! Avro data files. Having no index, they are read from the start, a few megabytes at a time.

mod columns;
mod writer;

use std::sync::Arc;

use bytes::Bytes;
use columns::Column;
use futures::StreamExt;
pub(super) use writer::{AvroWriter, can_hold};

use super::RowRanges;
use super::reader::{Decoded, only_wanted};
use crate::error::{Error, Result};
use crate::spec::avro::{Decoder, Header, SYNC_LENGTH, Shape};
use crate::storage::Storage;
use crate::types::DataType;
use crate::types::columns::Batch;

const FIRST_FETCH: u64 = 64 << 10;
const FETCH: u64 = 4 << 20;
/// A batch ends with the block that takes it past this, once decompressed.
const BATCH_BYTES: usize = 16 << 20;
const LONGEST_HEADER: usize = 16 << 20;
/// A block starts with its count and its length.
const TWO_LONGS: u64 = 20;

#[derive(Debug, Clone)]
pub(crate) struct AvroFile {
    header: Header,
    fields: Arc<[(String, Shape)]>,
    body: Input,
}

/// The part of a file that has yet to be decoded.
#[derive(Debug, Clone)]
struct Input {
    storage: Storage,
    path: Arc<str>,
    buffer: Bytes,
    /// Where `buffer` ends.
    fetched: u64,
    size: u64,
}

impl AvroFile {
    pub(super) async fn open(storage: &Storage, path: &str, size: u64) -> Result<Self> {
        let (storage, path) = (storage.clone(), path.into());
        let mut body = Input { storage, path, buffer: Bytes::new(), fetched: 0, size };
        let header = loop {
            body.fetch(FIRST_FETCH.max(body.fetched)).await?;
            let mut input = Decoder::new(body.buffer.clone());
            match Header::read(&mut input) {
                Ok(header) => {
                    body.buffer = body.buffer.slice(body.buffer.len() - input.remaining()..);
                    break header;
                }
                Err(_) if body.fetched < size && body.buffer.len() < LONGEST_HEADER => {}
                Err(error) => return Err(error),
            }
        };
        // Up to 1.0, Java made the record nullable.
        match columns::without_null(&header.shape)?.clone() {
            Shape::Record(fields) => Ok(Self { header, fields, body }),
            _ => Err(Error::corrupt("it does not hold records")),
        }
    }

    pub(super) fn find(&self, name: &str) -> Option<usize> {
        self.fields.iter().position(|(field, _)| field == name)
    }

    pub(super) fn read(
        &self,
        columns: Vec<(usize, DataType)>,
        rows: RowRanges,
        batch_rows: usize,
    ) -> Decoded {
        let reader = Reader { file: self.clone(), columns, rows, batch_rows, position: 0 };
        futures::stream::try_unfold(reader, |mut reader| async move {
            let before = reader.file.body.fetched;
            let batch = reader.next().await?;
            Ok(batch.map(|batch| ((batch, reader.file.body.fetched - before), reader)))
        })
        .boxed()
    }
}

impl Input {
    async fn fetch(&mut self, more: u64) -> Result<()> {
        let span = self.fetched..self.fetched.saturating_add(more).min(self.size);
        if !span.is_empty() {
            let parts = self.storage.read_ranges(&self.path, vec![span.clone()]).await?;
            self.buffer = [std::slice::from_ref(&self.buffer), &parts[..]].concat().concat().into();
            self.fetched = span.end;
        }
        Ok(())
    }

    async fn hold(&mut self, bytes: u64) -> Result<()> {
        match bytes.checked_sub(self.buffer.len() as u64) {
            Some(lacking @ 1..) => self.fetch(lacking.max(FETCH)).await,
            _ => Ok(()),
        }
    }

    /// The next block, with its number of records.
    async fn block(&mut self) -> Result<Option<(u64, Bytes)>> {
        self.hold(TWO_LONGS).await?;
        if self.buffer.is_empty() {
            return Ok(None);
        }
        let mut input = Decoder::new(self.buffer.clone());
        let (count, length) = (input.raw_long()?, input.raw_long()?);
        let framing = (self.buffer.len() - input.remaining() + SYNC_LENGTH) as u64;
        let whole = (length as u64).saturating_add(framing);
        if count < 0 || whole > self.buffer.len() as u64 + self.size - self.fetched {
            return Err(Error::corrupt("a block is longer than the file"));
        }
        self.hold(whole).await?;
        Ok(Some((count as u64, self.buffer.split_to(whole as usize))))
    }
}

struct Reader {
    file: AvroFile,
    columns: Vec<(usize, DataType)>,
    rows: RowRanges,
    batch_rows: usize,
    position: u64,
}

impl Reader {
    async fn next(&mut self) -> Result<Option<Batch>> {
        let AvroFile { header, fields, body } = &mut self.file;
        let mut columns: Vec<Option<Column>> = fields.iter().map(|_| None).collect();
        for (position, _) in &self.columns {
            columns[*position] = Some(Column::new(&fields[*position].1)?);
        }
        let (mut start, mut bytes) = (self.position, 0);
        while self.position < self.rows.end()
            && self.position - start < self.batch_rows as u64
            && bytes < BATCH_BYTES
            && let Some((count, block)) = body.block().await?
        {
            let end = self.position.saturating_add(count);
            if start == self.position && !self.rows.touches(&(start..end)) {
                (start, self.position) = (end, end);
                continue;
            }
            self.position = end;
            bytes += header.read_block(&mut Decoder::new(block), |input| {
                if !matches!(input.resolve(&header.shape)?, Shape::Record(_)) {
                    return Err(Error::corrupt("a row is null"));
                }
                fields.iter().zip(&mut columns).try_for_each(|((_, shape), column)| match column {
                    Some(column) => column.push(input, shape),
                    None => input.skip(shape).map(drop),
                })
            })?;
        }
        let arrays = columns.into_iter().flatten().zip(&self.columns);
        let arrays = arrays.map(|(column, (_, stored))| column.finish(&stored.kind));
        let batch = Batch::new(arrays.collect::<Result<_>>()?, (self.position - start) as usize);
        (batch.rows > 0).then(|| only_wanted(batch, start, &self.rows)).transpose()
    }
}
