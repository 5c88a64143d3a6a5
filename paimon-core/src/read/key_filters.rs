//! Bloom filters of the keys in data files, which this process builds for files that it probes often.
//!
//! Where a key may be in any partition, its value rules out no file, and each would cost a page.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parquet::bloom_filter::Sbbf;

use super::{FileRead, Keys, Section};
use crate::error::Result;
use crate::lsm::TreeFile;
use crate::merge::Projection;
use crate::metadata::{BucketMode, Context};
use crate::types::hash::hash_rows;

/// With more keys, most pages are read whatever the filters say.
const MOST_KEYS: usize = 4096;
/// What looking for one key decodes.
const PAGE_ROWS: u64 = 8192;
/// Up to here a filter costs little more than one search.
const SMALL_FILE_ROWS: u64 = 8 * PAGE_ROWS;
const BYTES_PER_KEY: u64 = 2;

pub(super) struct KeyFilters {
    context: Arc<Context>,
    hashes: Vec<i32>,
}

/// The rows that searches have decoded in a file that has no filter.
struct Searched(AtomicU64);

impl KeyFilters {
    /// `None` where filters would not pay.
    pub(super) fn new(
        context: &Arc<Context>,
        keys: &Keys,
        sections: usize,
    ) -> Result<Option<Self>> {
        let rows = keys.batch.rows;
        let pays =
            context.layout.mode == BucketMode::CrossPartition && sections > 1 && rows <= MOST_KEYS;
        let Some(columns) = keys.select(&context.layout.keys).filter(|_| pays) else {
            return Ok(None);
        };
        Ok(Some(Self { context: context.clone(), hashes: hash_rows(&columns, rows)? }))
    }

    /// Drops the files that have none of the keys, and gives the rows of the keys that the others
    /// may have.
    pub(super) async fn narrow(&self, section: &mut Section) -> Result<Vec<u32>> {
        let mut rows = Vec::new();
        for file in std::mem::take(&mut section.files) {
            let (filter, before) = (self.filter(&section.folder, &file).await?, rows.len());
            let may_have = |hash: &i32| filter.as_ref().is_none_or(|filter| filter.check(hash));
            rows.extend((0..).zip(&self.hashes).filter(|(_, h)| may_have(h)).map(|(row, _)| row));
            section.files.extend((rows.len() > before).then_some(file));
        }
        Ok(rows)
    }

    /// Builds it once searching the file has cost about as much.
    async fn filter(&self, folder: &Arc<str>, file: &TreeFile) -> Result<Option<Arc<Sbbf>>> {
        let (context, meta) = (&self.context, &file.meta);
        let storage = context.storage.created_at(meta.creation_time);
        // A key's hash depends on its type.
        let path = storage.locate(&format!("{folder}/{}", meta.name));
        let (cache, name) = (storage.cache(), format!("{path} {:?}", context.layout.key_kinds));
        if let known @ Some(_) = cache.get(&name) {
            return Ok(known);
        }
        if meta.rows > SMALL_FILE_ROWS {
            let first = || cache.insert(name.clone(), Searched(AtomicU64::new(0)), 0);
            let cost = self.hashes.len() as u64 * PAGE_ROWS;
            let searched = cache.get(&name).unwrap_or_else(first);
            if searched.0.fetch_add(cost, Ordering::Relaxed) < meta.rows {
                return Ok(None);
            }
        }
        let projection = Arc::new(Projection::new(&context.layout.keys, [], []));
        let whole = TreeFile { deletions: None, ..file.clone() };
        let mut reader = FileRead::new(context, folder, whole, &projection).open().await?;
        let mut filter =
            Sbbf::new_with_num_of_bytes(meta.rows.saturating_mul(BYTES_PER_KEY) as usize);
        while let Some(batch) = reader.next().await? {
            hash_rows(&batch.columns, batch.rows)?.iter().for_each(|hash| filter.insert(hash));
        }
        let bytes = filter.num_blocks() * 32;
        Ok(Some(cache.insert(name, filter, bytes)))
    }
}
