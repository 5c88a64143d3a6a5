//! Each snapshot records the commit before it, and where snapshots expire soon, many before it.
//!
//! Expiry frees a number, and a writer that stalled can then claim it. Only this record
//! always tells such a stray from a snapshot that others built on: two compactions can be alike.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Context;
use crate::spec::SnapshotFile;

/// The snapshot's own number, a colon, and fingerprints, newest first. Java's compaction of manifests
/// copies the properties into the next snapshot, where the number shows that they do not apply.
const PROPERTY: &str = "recent-commits";
const LENGTH: usize = 64;
/// A number. This library made every snapshot after it, up to the one with the property.
const OWN_AFTER: &str = "own-commits-after";

pub(crate) fn reaches_far(context: &Context) -> bool {
    let options = &context.options;
    options.snapshot_num_retained_max() <= 100
        || options.snapshot_time_retained() <= Duration::from_secs(60)
}

/// The properties of the snapshot after `base`.
pub(crate) fn after(
    context: &Context,
    base: Option<&SnapshotFile>,
) -> Option<BTreeMap<String, String>> {
    let base = base?;
    let (own, length) = (fingerprint(base), if reaches_far(context) { LENGTH } else { 1 });
    let chain: Vec<_> = [own.as_str()].into_iter().chain(ancestors(base)).take(length).collect();
    Some(BTreeMap::from([
        (PROPERTY.to_owned(), format!("{}:{}", base.id + 1, chain.join(","))),
        (OWN_AFTER.to_owned(), own_after(base).to_string()),
    ]))
}

/// Whether this library made it. A table's first snapshot does not say.
pub(crate) fn is_own(snapshot: &SnapshotFile) -> bool {
    ancestors(snapshot).next().is_some()
}

/// The number after which this library made all snapshots up to this one.
pub(super) fn own_after(snapshot: &SnapshotFile) -> i64 {
    let properties = snapshot.properties.as_ref().filter(|_| is_own(snapshot));
    let recorded = properties.and_then(|all| all.get(OWN_AFTER)?.parse().ok());
    recorded.map_or(snapshot.id, |id: i64| id.min(snapshot.id))
}

/// Whether `later` was built on a snapshot with the number, author and kind of `earlier`, if its
/// record reaches that far.
pub(crate) fn descends(later: &SnapshotFile, earlier: &SnapshotFile) -> Option<bool> {
    let steps = usize::try_from(later.id.checked_sub(earlier.id)?).ok()?.checked_sub(1)?;
    ancestors(later).nth(steps).map(|recorded| recorded == fingerprint(earlier))
}

fn ancestors(snapshot: &SnapshotFile) -> impl Iterator<Item = &str> {
    let record = snapshot.properties.as_ref().and_then(|all| all.get(PROPERTY)?.split_once(':'));
    let own = record.filter(|(id, _)| id.parse() == Ok(snapshot.id));
    own.into_iter().flat_map(|(_, chain)| chain.split(','))
}

/// 64-bit FNV-1a.
fn fingerprint(snapshot: &SnapshotFile) -> String {
    let SnapshotFile { commit_user, commit_identifier, .. } = snapshot;
    let commit = format!("{commit_user} {commit_identifier} {}", snapshot.changes_rows());
    let step = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    format!("{:016x}", commit.bytes().fold(0xcbf2_9ce4_8422_2325, step))
}
