//! Makes a commit's rows the newest of their keys, whichever writer began first.

use std::sync::Arc;

use hashbrown::HashMap;

use crate::error::{Error, Result};
use crate::lsm::TreeFile;
use crate::metadata::{Selection, Snapshot};
use crate::runtime::in_waves;
use crate::spec::{BucketId, ManifestEntry};
use crate::storage::Scratch;
use crate::write::{Destination, renumber};

/// Renumbered files leave this much room, so that a busy rival does not reach them again.
const MARGIN: i64 = 1 << 20;

/// Raises the sequence numbers of each bucket in which a live file could beat `data` to a key.
pub(super) async fn outrank(
    data: &mut [ManifestEntry],
    scratch: &Arc<Scratch>,
    base: &Snapshot,
) -> Result<()> {
    let context = base.context();
    let mut ours: HashMap<BucketId, (i64, Vec<TreeFile>)> = HashMap::new();
    for entry in &*data {
        let (lowest, files) = ours.entry(entry.bucket.clone()).or_insert((i64::MAX, Vec::new()));
        *lowest = entry.file.min_sequence.min(*lowest);
        files.push(context.tree_file(entry.file.clone())?);
    }
    let newest = base.newest_entries(&Selection::of(context, ours.keys())?).await?;
    let count = data.first().map_or(-1, |entry| entry.total_buckets);
    newest.iter().try_for_each(|entry| context.check_bucket_count(entry, count))?;
    let reaches = |rival: &&ManifestEntry| {
        ours.get(&rival.bucket).is_some_and(|(lowest, _)| rival.file.max_sequence >= *lowest)
    };
    let contested = Vec::from_iter(newest.iter().filter(reaches).map(|entry| &entry.bucket));
    if contested.is_empty() {
        return Ok(());
    }

    let live = base.entries(&Selection::of_buckets(context, contested)?).await?;
    let mut raises: HashMap<&BucketId, i64> = HashMap::new();
    for rival in live.iter().filter(reaches) {
        let ((lowest, files), theirs) =
            (&ours[&rival.bucket], context.tree_file(rival.file.clone())?);
        if files.iter().any(|file| file.overlaps(&theirs)) {
            let needed = (rival.file.max_sequence.checked_add(2 * MARGIN))
                .map(|above| above - MARGIN - lowest)
                .ok_or_else(|| Error::corrupt("its sequence numbers have run out"))?;
            let raise = raises.entry(&rival.bucket).or_default();
            *raise = needed.max(*raise);
        }
    }
    let mut copies = Vec::new();
    for entry in data {
        if let Some(raise) = raises.get(&entry.bucket).copied() {
            let destination = Destination::for_flush(context, scratch, &entry.bucket)?;
            copies.push(async move {
                entry.file = Arc::new(renumber(&destination, &entry.file, raise).await?);
                Ok(())
            });
        }
    }
    in_waves(copies).await.map(drop)
}
