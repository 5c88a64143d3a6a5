//! Codecs for the metadata files of a table.

pub(crate) mod avro;
pub(crate) mod deletion_vector;
mod hashes;
pub(crate) mod iceberg;
mod index_manifest;
mod manifest;
mod manifest_list;
pub(crate) mod partition;
mod schema;
mod snapshot;
mod statistics;
mod stats;
mod tag;

pub(crate) use avro::Codec as AvroCodec;
pub(crate) use hashes::{Hashes, decode_hashes};
pub(crate) use index_manifest::{DeletionRange, IndexEntry, IndexKind};
pub(crate) use manifest::{BucketId, DataFile, FileSource, ManifestEntry};
pub(crate) use manifest_list::ManifestMeta;
pub(crate) use schema::TableSchema;
#[cfg(any(feature = "jdbc", feature = "rest"))]
pub(crate) use schema::{fields_from_json, fields_to_json};
pub(crate) use snapshot::{BATCH_IDENTIFIER, CommitKind, SnapshotFile};
pub(crate) use statistics::{ColumnStatistics, Statistics};
pub(crate) use stats::{Stats, truncate_bounds};
pub(crate) use tag::Tag;
