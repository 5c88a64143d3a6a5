//! ORC files as Java Paimon writes and reads them.

mod chunks;
mod encode;
mod flat;
mod prune;
mod reader;
mod statistics;
mod stripe;
#[cfg(test)]
mod tests;
mod types;
mod vetting;
mod writer;
mod zones;

use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use bytes::{Buf, Bytes};
use orc_rust::compression::CompressionType;
use orc_rust::reader::ChunkReader;
use orc_rust::reader::metadata::FileMetadata;
use orc_rust::stripe::StripeMetadata;
use parking_lot::Mutex;
pub(super) use types::can_hold;
pub(super) use writer::{OrcWriter, codec};

use super::avro::AvroWriter;
use super::fetched::Fetched;
use crate::error::{Error, Result, guarded};
use crate::limits;
use crate::spec::AvroCodec;
use crate::storage::Storage;
use crate::types::Field;

/// 2015 began at this second.
const ORC_EPOCH: i64 = 1_420_070_400;

#[derive(Debug, Clone)]
pub(crate) struct OrcFile {
    storage: Storage,
    path: Arc<str>,
    size: u64,
    metadata: Arc<FileMetadata>,
    has_local_instants: bool,
}

/// The library reads as it goes. Given this, it notes what it lacks, and is run again with that.
struct Rehearsal {
    held: Fetched,
    lacking: Mutex<Vec<Range<u64>>>,
}

impl ChunkReader for Rehearsal {
    type T = bytes::buf::Reader<Bytes>;

    fn len(&self) -> u64 {
        self.held.file_size
    }

    fn get_read(&self, start: u64) -> std::io::Result<Self::T> {
        self.get_bytes(start, self.len().saturating_sub(start)).map(Buf::reader)
    }

    fn get_bytes(&self, start: u64, length: u64) -> std::io::Result<Bytes> {
        let span = start..start.saturating_add(length);
        if span.end > self.len() {
            return Err(std::io::Error::other("its footer points outside it"));
        }
        if let Some(bytes) = self.held.get(&span).or(span.is_empty().then(Bytes::new)) {
            return Ok(bytes);
        }
        self.lacking.lock().push(span);
        Err(std::io::ErrorKind::WouldBlock.into())
    }
}

/// Also gives the bytes that were fetched.
async fn load_metadata(storage: &Storage, path: &str, size: u64) -> Result<(FileMetadata, u64)> {
    const MOST_ROUNDS: usize = 4;
    let held = Fetched { file_size: size, parts: Vec::new() };
    let mut file = Rehearsal { held, lacking: Mutex::default() };
    for _ in 0..MOST_ROUNDS {
        let spans = {
            let outcome = guarded(|| vetting::metadata(&mut file));
            let spans = std::mem::take(file.lacking.get_mut());
            if spans.is_empty() {
                let bytes = file.held.parts.iter().map(|(_, part)| part.len() as u64).sum();
                return Ok((outcome?, bytes));
            }
            spans.into_iter().collect::<super::RowRanges>().spans().to_vec()
        };
        let parts = storage.read_ranges(path, spans.clone()).await?;
        file.held.parts.extend(spans.iter().map(|span| span.start).zip(parts));
        file.held.parts.sort_by_key(|(start, _)| *start);
    }
    Err(Error::corrupt("its parts overlap"))
}

fn damage(error: impl std::fmt::Display) -> Error {
    Error::corrupt(error.to_string())
}

fn codec_of(metadata: &FileMetadata) -> Option<CompressionType> {
    metadata.compression().map(|compression| compression.compression_type())
}

fn footer_span(stripe: &StripeMetadata) -> Result<Range<u64>> {
    let start = guarded(|| Ok(stripe.footer_offset()))?;
    Ok(start..start.saturating_add(stripe.footer_length()))
}

impl OrcFile {
    pub(super) async fn open(
        storage: &Storage,
        path: &str,
        size: u64,
        has_local_instants: bool,
    ) -> Result<Self> {
        let location = storage.locate(path);
        let metadata = match storage.cache().get::<FileMetadata>(&location) {
            Some(metadata) => metadata,
            None => {
                let (metadata, bytes) = load_metadata(storage, path, size).await?;
                storage.cache().insert(location, metadata, bytes as usize * 4)
            }
        };
        Ok(Self { storage: storage.clone(), path: path.into(), size, metadata, has_local_instants })
    }

    pub(super) fn rows(&self) -> u64 {
        self.stripes().last().map_or(0, |rows| rows.end)
    }

    pub(super) fn schema(&self) -> Result<SchemaRef> {
        guarded(|| {
            Ok(Arc::new(self.metadata.root_data_type().create_arrow_schema(&Default::default())))
        })
    }

    pub(super) fn find(&self, name: &str) -> Option<usize> {
        self.metadata.root_data_type().children().iter().position(|column| column.name() == name)
    }

    async fn fetch(&self, spans: Vec<Range<u64>>) -> Result<Vec<Bytes>> {
        if spans.iter().any(|span| span.end > self.size) {
            return Err(damage("its footer points outside it"));
        }
        self.storage.read_ranges(&self.path, spans).await
    }

    /// The rows of each stripe.
    fn stripes(&self) -> impl Iterator<Item = Range<u64>> {
        self.metadata.stripe_metadatas().iter().scan(0_u64, |next, stripe| {
            let start = std::mem::replace(next, next.saturating_add(stripe.number_of_rows()));
            Some(start..*next)
        })
    }
}

/// The records of a manifest that is in ORC, for the decoders of the usual ones.
pub(crate) fn manifest_as_avro(file: Bytes) -> Result<Bytes> {
    guarded(|| {
        vetting::whole_file(&file)?;
        let builder = orc_rust::ArrowReaderBuilder::try_new(file).map_err(damage)?;
        let builder = builder.with_timestamp_precision(orc_rust::TimestampPrecision::Microsecond);
        let fields = builder.schema().fields().iter().map(|f| Field::from_arrow(f)).collect();
        let mut fields: Vec<Field> = Result::<_>::map_err(fields, damage)?;
        for field in &mut fields {
            field.data_type.visit_fields(&mut |inner| {
                if inner.kind().timestamp_precision().is_some() {
                    inner.data_type.kind = crate::types::TypeKind::Timestamp(3);
                }
            });
        }
        let mut writer = AvroWriter::new(&fields, AvroCodec::Null);
        let mut decoded_bytes = 0;
        for batch in builder.build() {
            let batch = batch?;
            decoded_bytes += batch.get_array_memory_size() as u64;
            limits::check_size(decoded_bytes, limits::DECODED_MANIFEST_BYTES as u64)?;
            let columns = fields
                .iter()
                .zip(batch.columns())
                .map(|(field, c)| field.convert_with(c, crate::types::Fit::Assignment));
            writer.write(&columns.collect::<Result<Vec<_>>>()?)?;
        }
        Ok(writer.take_bytes().into())
    })
}
