//! Where snapshots expire soon, each one records which commits came before it.
//!
//! Expiry frees a number, and a writer that stalled can then claim it. Once the neighbours have
//! expired too, only this record tells such a stray from a snapshot that others built on.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Context;
use crate::spec::Snapshot;

/// Fingerprints, newest first.
const PROPERTY: &str = "recent-commits";
const LENGTH: usize = 64;

pub(crate) fn is_recorded(context: &Context) -> bool {
    let options = &context.options;
    options.snapshot_num_retained_max() <= 100
        || options.snapshot_time_retained() <= Duration::from_secs(60)
}

/// The properties of the snapshot after `base`.
pub(crate) fn after(
    context: &Context,
    base: Option<&Snapshot>,
) -> Option<BTreeMap<String, String>> {
    let base = base.filter(|_| is_recorded(context))?;
    let own = fingerprint(base);
    let chain: Vec<_> = [own.as_str()].into_iter().chain(ancestors(base)).take(LENGTH).collect();
    Some(BTreeMap::from([(PROPERTY.to_owned(), chain.join(","))]))
}

/// Whether `later` was built on a snapshot with the number, author and kind of `earlier`, if its
/// record reaches that far.
pub(crate) fn descends(later: &Snapshot, earlier: &Snapshot) -> Option<bool> {
    let steps = usize::try_from(later.id.checked_sub(earlier.id)?).ok()?.checked_sub(1)?;
    ancestors(later).nth(steps).map(|recorded| recorded == fingerprint(earlier))
}

fn ancestors(snapshot: &Snapshot) -> impl Iterator<Item = &str> {
    let chain = snapshot.properties.as_ref().and_then(|properties| properties.get(PROPERTY));
    chain.into_iter().flat_map(|chain| chain.split(','))
}

/// 64-bit FNV-1a.
fn fingerprint(snapshot: &Snapshot) -> String {
    let Snapshot { commit_user, commit_identifier, .. } = snapshot;
    let commit = format!("{commit_user} {commit_identifier} {}", snapshot.changes_rows());
    let step = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    format!("{:016x}", commit.bytes().fold(0xcbf2_9ce4_8422_2325, step))
}
