//! Where index files are, and those that hold deletion vectors.

use std::collections::BTreeMap;
use std::sync::Arc;

use hashbrown::HashMap;

use super::Context;
use crate::error::{Error, Result};
use crate::lsm::Deletions;
use crate::spec::deletion_vector::{self, DeletionVector, FRAMING};
use crate::spec::{BucketId, IndexEntry, IndexKind};
use crate::storage::{Scratch, Storage};

/// For [`Storage::holder`].
pub(crate) fn path(context: &Context, entry: &IndexEntry) -> Result<String> {
    if let Some(external) = &entry.external_path {
        return Ok(external.clone());
    }
    Ok(format!("{}/{}", folder(context, &entry.bucket)?, entry.name))
}

fn folder(context: &Context, bucket: &BucketId) -> Result<String> {
    match context.options.index_file_in_data_file_dir() {
        true => context.bucket_folder(bucket),
        false => Ok("index".to_owned()),
    }
}

/// As [`read_vector`], through the cache.
pub(crate) async fn cached_vector(
    table: &Storage,
    deletions: &Deletions,
) -> Result<Arc<DeletionVector>> {
    type Vectors = HashMap<u32, Arc<DeletionVector>>;
    let (holder, path) = table.holder(&deletions.index_path)?;
    let (location, offset) = (holder.locate(&path), deletions.range.offset);
    // Under the file's own name, the cache notices if the file was changed.
    let known = table.cache().get::<Vectors>(&location).unwrap_or_default();
    if let Some(vector) = known.get(&offset) {
        return Ok(vector.clone());
    }
    let vector = Arc::new(read_vector(table, deletions).await?);
    let mut vectors = Arc::unwrap_or_clone(known);
    vectors.insert(offset, vector.clone());
    let bytes = vectors.values().map(|vector| vector.serialized_size() + 128).sum();
    table.cache().insert(location, vectors, bytes);
    Ok(vector)
}

pub(crate) async fn read_vector(table: &Storage, deletions: &Deletions) -> Result<DeletionVector> {
    let Deletions { index_path, index_size, range } = deletions;
    let (table, index_path) = &table.holder(index_path)?;
    let start = u64::from(range.offset);
    let end = (start + u64::from(range.length) + u64::from(FRAMING)).min(*index_size).max(start);
    let span = start..end;
    let vector = table.read_ranges(index_path, vec![span]).await;
    let vector = vector.and_then(|parts| deletion_vector::decode(&parts.concat()));
    let counted = |vector: DeletionVector| match range.cardinality.unwrap_or(vector.len()) {
        recorded if recorded == vector.len() => Ok(vector),
        recorded => {
            Err(Error::corrupt(format!("a vector has {} rows, not {recorded}", vector.len())))
        }
    };
    vector.and_then(counted).map_err(|error| error.in_file(table.locate(index_path)))
}

/// Writes all of a bucket's vectors, by the names of their data files.
pub(crate) async fn write_vectors(
    context: &Context,
    scratch: &Scratch,
    bucket: BucketId,
    vectors: BTreeMap<String, DeletionVector>,
) -> Result<IndexEntry> {
    let (file, ranges) =
        deletion_vector::encode(vectors, context.options.deletion_vectors_bitmap64())?;
    let entry = IndexEntry {
        bucket,
        kind: IndexKind::DeletionVectors,
        rows: ranges.len() as u64,
        deletion_ranges: Some(ranges),
        ..Default::default()
    };
    let (entry, path) = named(context, scratch, entry, &file)?;
    context.storage.write_new(&path, file).await.map(|()| entry)
}

/// The entry and the path of a new file.
pub(super) fn named(
    context: &Context,
    scratch: &Scratch,
    entry: IndexEntry,
    file: &[u8],
) -> Result<(IndexEntry, String)> {
    let (name, path) = scratch.new_file(&folder(context, &entry.bucket)?, "index-", "");
    Ok((IndexEntry { name, size: file.len() as u64, ..entry }, path))
}
