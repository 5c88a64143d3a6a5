//! Makes sure that no key of a cross-partition table ends up live in two places.

use std::sync::Arc;

use super::rivals::{Rivals, unless_expired};
use crate::error::{Error, Result};
use crate::merge::Projection;
use crate::metadata::{Selection, Snapshot};
use crate::read::{FileRead, Keys, Probe};
use crate::storage::Scratch;
use crate::types::columns::Batch;
use crate::write::{Picked, Sieve, Written};

/// Keys are looked up in other partitions this many at a time.
const PROBE_ROWS: usize = 1 << 20;

/// Routes again the rows whose keys a rival has put where the write does not reach them.
pub(super) async fn reconcile(
    written: &mut Written,
    scratch: &Arc<Scratch>,
    base: &Snapshot,
) -> Result<()> {
    let picked = match changed_keys(written.probed_snapshot, base).await? {
        Some(keys) => misplaced(written, keys, base).await?.map(Picked::Keys),
        None => Some(Picked::All),
    };
    if let Some(picked) = picked {
        *written = Sieve::new(base.context(), scratch, picked).reroute(written, base).await?;
    }
    written.probed_snapshot = base.id().unwrap_or(0);
    Ok(())
}

async fn changed_keys(since: i64, base: &Snapshot) -> Result<Option<Keys>> {
    let Some(rivals) = Rivals::since(since, base).await? else { return Ok(None) };
    match unless_expired(rivals.files(&Selection::default()).await)? {
        Some(files) => rivals.keys(&files).await,
        None => Ok(None),
    }
}

/// A record in the bucket where its key lives either replaces the row there or retracts it.
async fn misplaced(written: &Written, keys: Keys, base: &Snapshot) -> Result<Option<Arc<Keys>>> {
    if keys.is_empty() {
        return Ok(None);
    }
    let (context, keys) = (base.context(), Arc::new(keys));
    let held = written.find(context, &keys).await?;
    let shared = keys.only(held.iter().map(|(rank, _)| *rank).collect())?;
    if shared.is_empty() {
        return Ok(None);
    }
    let (buckets, mut wrong) = (base.buckets_for(&shared).await?, Vec::new());
    for found in Probe::new(context, shared, []).read(&buckets).await? {
        let ranks = keys.find(&found.rows.columns, found.rows.rows)?.into_iter().flatten();
        wrong.extend(
            ranks.filter(|rank| !held.contains(&(*rank, buckets[found.bucket].id.clone()))),
        );
    }
    Ok(Some(keys.only(wrong)?).filter(|keys| !keys.is_empty()).map(Arc::new))
}

/// An overwrite cannot move a key, because that would change a partition that it does not replace.
pub(super) async fn refuse_keys_outside(
    written: &Written,
    base: &Snapshot,
    replaced: &Selection,
) -> Result<()> {
    let (context, key) = (base.context(), &base.context().layout.primary_key);
    let mut others = Vec::new();
    for bucket in base.buckets(&Selection::default()).await? {
        if !replaced.contains(context, &bucket.id.partition)? {
            others.push(bucket);
        }
    }
    let keys = Arc::new(Projection::new(key, [], []));
    for entry in written.data.iter().filter(|_| !others.is_empty()) {
        let mut reader = FileRead::of_entry(context, entry, &keys)?.open().await?;
        while !reader.is_exhausted() {
            let mut batches: Vec<Batch> = Vec::new();
            while batches.iter().map(|batch| batch.rows).sum::<usize>() < PROBE_ROWS
                && let Some(batch) = reader.next().await?
            {
                batches.push(batch);
            }
            let probe = Probe::new(context, Keys::new(key, Batch::concat(&batches)?)?, []);
            if let Some(found) = probe.read(&others).await?.first() {
                return Err(Error::invalid(format!(
                    "a key being written is also in {}, which the overwrite keeps; delete it there first",
                    others[found.bucket].folder
                )));
            }
        }
    }
    Ok(())
}
