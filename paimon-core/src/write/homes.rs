//! Where the keys of a cross-partition table live, as far as one write needs to know.
//!
//! The table itself is the index from key to bucket, and a small write probes it. What a write has
//! found or placed it remembers, so that a load never reads its own files.

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::ToByteSlice;
use futures::TryStreamExt;
use twox_hash::XxHash64;

use super::Written;
use super::hash_index::HashIndex;
use super::router::Router;
use crate::error::Result;
use crate::lsm::sections;
use crate::merge::Column;
use crate::metadata::{Context, LiveBucket, Selection, Snapshot};
use crate::read::{Keys, Probe, Section, SectionReader};
use crate::types::binary_row::BinaryRows;
use crate::types::columns::Batch;

/// What remembering a key takes.
const KEY_BYTES: u64 = 22;
/// It remembers keys in at most this many times `write-buffer-size`, and past that probes its files.
const BUFFERS: u64 = 8;

/// Probing for a key takes at least as long as loading this many.
const PROBE_COST: u64 = 4;

/// 96 bits of hash, under a random seed, stand for a key.
pub(super) type Fingerprint = (u32, [u8; 8]);

pub(super) struct Homes {
    context: Arc<Context>,
    /// The first that was read.
    pub snapshot_id: i64,
    /// The table's.
    pub buckets: Vec<LiveBucket>,
    seed: u64,
    /// The slot of each key. One that this write retracted keeps it, and so returns to the same
    /// bucket: in another, its changelog would be a delete and an insert in no particular order.
    pub slots: HashIndex<[u8; 8], u32, 1024>,
    /// Whether `slots` has every key of the table.
    is_loaded: bool,
    /// Whether `slots` lacks some keys of this write, which are then in its files.
    has_forgotten: bool,
    /// What the probes have cost, in keys loaded.
    probed_rows: u64,
}

impl Homes {
    pub(super) async fn read(snapshot: Snapshot) -> Result<Self> {
        let (context, buckets) =
            (snapshot.context(), snapshot.buckets(&Selection::default()).await?);
        Ok(Self {
            context: context.clone(),
            snapshot_id: snapshot.id().unwrap_or(0),
            seed: context.storage.ambient().uuid().as_u64_pair().1,
            slots: HashIndex::default(),
            is_loaded: buckets.is_empty(),
            buckets,
            has_forgotten: false,
            probed_rows: 0,
        })
    }

    /// Whether it has to read files, which is cheapest for many keys at once.
    pub(super) fn probes(&self) -> bool {
        !self.is_loaded || self.has_forgotten
    }

    pub(super) fn is_full(&self) -> bool {
        self.slots.bytes() as u64 > self.most_bytes()
    }

    /// Only when all rows so far are in files.
    pub(super) fn forget(&mut self) {
        (self.slots, self.has_forgotten) = (HashIndex::default(), true);
        self.is_loaded = self.buckets.is_empty();
    }

    fn most_bytes(&self) -> u64 {
        self.context.options.write_buffer_size().saturating_mul(BUFFERS)
    }

    /// Gives the fingerprints of primary keys, after which `slots` has each that has a home.
    pub(super) async fn look_up(
        &mut self,
        router: &mut Router,
        written: &Written,
        keys: &Batch,
    ) -> Result<Vec<Fingerprint>> {
        let prints = self.fingerprints(&keys.columns, keys.rows)?;
        let stored: u64 = self.buckets.iter().flat_map(|b| &b.files).map(|f| f.meta.rows).sum();
        if !self.is_loaded
            && !self.has_forgotten
            && self.probed_rows + keys.rows as u64 * PROBE_COST > stored
            && stored.saturating_mul(KEY_BYTES) < self.most_bytes() / 2
        {
            self.load(router).await?;
        }
        if !self.probes() {
            return Ok(prints);
        }
        let is_unknown = |row: &u32| {
            let (hash, more) = prints[*row as usize];
            self.slots.get(hash, more).is_none()
        };
        let unknown = keys.take((0..keys.rows as u32).filter(is_unknown).collect())?;
        let keys = Arc::new(Keys::new(&self.context.layout.primary_key, unknown)?);
        let mut searches = vec![(self.buckets.clone(), None)];
        if self.has_forgotten {
            let mut own = LiveBucket::group(&self.context, written.data.clone())?;
            for bucket in &own {
                match searches[0].0.iter_mut().find(|stored| stored.id == bucket.id) {
                    Some(stored) => stored.files.extend(bucket.files.iter().cloned()),
                    None => searches[0].0.push(bucket.clone()),
                }
            }
            own.iter_mut().for_each(|b| b.files.retain(|file| file.meta.may_hold_retractions()));
            searches.push((own, Some(Column::Kind)));
        }
        // Nothing is noted before all is read, so that it can be tried again.
        let mut homes = Vec::new();
        for (buckets, kind) in searches {
            let probe = Probe::new(&self.context, keys.clone(), kind);
            for found in probe.read(&buckets).await? {
                homes.push((router.slot_of(&buckets[found.bucket].id)?, found.rows));
            }
            self.probed_rows +=
                probe.metrics.lock().rows_read + keys.batch.rows as u64 * PROBE_COST;
        }
        homes.into_iter().try_for_each(|(slot, rows)| self.note(&rows, slot))?;
        Ok(prints)
    }

    async fn load(&mut self, router: &mut Router) -> Result<()> {
        let reader = Arc::new(SectionReader::new(&self.context, &self.context.layout.primary_key));
        for bucket in self.buckets.clone() {
            let slot = router.slot_of(&bucket.id)?;
            let section = |files| Section::new(&bucket.folder, files);
            let mut batches =
                reader.read(sections(bucket.files.clone()).into_iter().map(section).collect());
            while let Some(batch) = batches.try_next().await? {
                self.note(&batch, slot)?;
            }
        }
        self.is_loaded = true;
        Ok(())
    }

    /// A key that has a slot already keeps it.
    fn note(&mut self, rows: &Batch, slot: u32) -> Result<()> {
        let keys = &rows.columns[..self.context.layout.primary_key.len()];
        for (hash, more) in self.fingerprints(keys, rows.rows)? {
            self.slots.get_or(hash, more, || slot);
        }
        Ok(())
    }

    fn fingerprints(&self, keys: &[ArrayRef], rows: usize) -> Result<Vec<Fingerprint>> {
        let encoded = BinaryRows::encode(keys, rows)?;
        let print = |row: usize| {
            let hash = |seed| XxHash64::oneshot(seed, encoded.row(row).to_byte_slice());
            (hash(self.seed) as u32, hash(!self.seed).to_ne_bytes())
        };
        Ok((0..rows).map(print).collect())
    }
}
