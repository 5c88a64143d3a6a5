//! The snapshot log. Nothing here is cached, because expiry and rollback free numbers for reuse.

use super::manifests;
use crate::error::{Error, ErrorKind, Result};
use crate::spec::SnapshotFile;
use crate::storage::Storage;

pub(crate) const FOLDER: &str = "snapshot";
const LATEST: &str = "snapshot/LATEST";
const EARLIEST: &str = "snapshot/EARLIEST";
/// How far past a stale hint to step before listing the folder instead.
const PROBES: i64 = 4;
const LISTS_SEARCHED: usize = 64;

pub(crate) fn path(id: i64) -> String {
    format!("snapshot/snapshot-{id}")
}

pub(crate) async fn ids(table: &Storage) -> Result<Vec<i64>> {
    table.numbered_files(FOLDER, "snapshot-").await
}

pub(crate) async fn find(table: &Storage, id: i64) -> Result<Option<SnapshotFile>> {
    let Some(json) = table.read_if_exists(&path(id)).await? else { return Ok(None) };
    let snapshot = SnapshotFile::from_json(&json).and_then(|snapshot| match snapshot.id {
        found if found == id => Ok(Some(snapshot)),
        found => Err(Error::corrupt(format!("it holds snapshot {found}"))),
    });
    snapshot.map_err(|error| error.in_file(table.locate(&path(id))))
}

/// The error for a missing one names those that remain.
pub(crate) async fn read(table: &Storage, id: i64) -> Result<SnapshotFile> {
    if let Some(snapshot) = find(table, id).await? {
        return Ok(snapshot);
    }
    Err(missing(id, &ids(table).await?))
}

pub(super) fn missing(id: i64, ids: &[i64]) -> Error {
    Error::not_found(match ids.first().zip(ids.last()) {
        Some((first, last)) => format!("there is no snapshot {id}; there are {first} to {last}"),
        None => format!("there is no snapshot {id}; nothing has been committed"),
    })
}

pub(crate) async fn latest(table: &Storage) -> Result<Option<SnapshotFile>> {
    let hinted = hint(table, LATEST).await?;
    if let Some(hinted) = hinted {
        for id in hinted..hinted.saturating_add(PROBES) {
            let [previous, next] = [id.saturating_sub(1), id.saturating_add(1)].map(path);
            let (snapshot, has_previous, has_next) =
                futures::join!(find(table, id), table.exists(&previous), table.exists(&next));
            if !has_next? {
                match snapshot? {
                    // One that stands alone may be a stray.
                    Some(snapshot) if has_previous? => return Ok(Some(snapshot)),
                    _ => break,
                }
            }
        }
    }
    let listed = latest_listed(table).await?;
    if let Some(hinted) = hinted.filter(|id| *id > listed.as_ref().map_or(0, |newest| newest.id))
        && has_lost_successor(table, listed.as_ref()).await?
        && hint(table, LATEST).await? == Some(hinted)
        && latest_listed(table).await? == listed
    {
        return Err(Error::corrupt(format!(
            "file {} is missing; restore it, or delete {} to go on without that commit",
            table.locate(&path(hinted)),
            table.locate(LATEST)
        )));
    }
    Ok(listed)
}

/// Tells a lost snapshot from a hint that is merely wrong, by the manifest list that it left.
async fn has_lost_successor(table: &Storage, newest: Option<&SnapshotFile>) -> Result<bool> {
    let mut lists = table.list_dated("manifest").await?;
    lists.retain(|file| file.path.starts_with("manifest-list-"));
    let Some(newest) = newest else { return Ok(!lists.is_empty()) };
    let own = [&newest.base_manifest_list, &newest.delta_manifest_list];
    lists.retain(|file| !own.contains(&&file.path));
    lists.sort_by_key(|file| std::cmp::Reverse(file.modified));
    let Ok(manifests) = manifests::of_snapshot(table, newest).await else { return Ok(false) };
    for file in lists.iter().take(LISTS_SEARCHED) {
        if manifests::read_list(table, &file.path, None).await.is_ok_and(|list| *list == manifests)
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Reads from the newest snapshot, and again if that one's files expire in the meantime.
pub(crate) async fn on_latest<T, F: Future<Output = Result<T>>>(
    table: &Storage,
    read: impl Fn(Option<SnapshotFile>) -> F,
) -> Result<T> {
    loop {
        let snapshot = latest(table).await?;
        match read(snapshot.clone()).await {
            Err(e) if e.kind() == ErrorKind::NotFound && latest(table).await? != snapshot => {}
            other => return other,
        }
    }
}

/// Goes by no hint, so it is never misled by a number that was claimed after it had expired.
pub(crate) async fn latest_listed(table: &Storage) -> Result<Option<SnapshotFile>> {
    // The newest in a listing can vanish only if the log changes, so a second listing differs.
    let mut vanished = None;
    loop {
        match ids(table).await?.last().copied() {
            None => return Ok(None),
            Some(id) if vanished == Some(id) => return read(table, id).await.map(Some),
            Some(id) => match find(table, id).await? {
                Some(snapshot) => return Ok(Some(snapshot)),
                None => vanished = Some(id),
            },
        }
    }
}

pub(crate) async fn earliest(table: &Storage) -> Result<Option<SnapshotFile>> {
    if let Some(hinted) = find(table, earliest_hint(table).await?.unwrap_or(1)).await? {
        return Ok(Some(hinted));
    }
    for id in ids(table).await? {
        if let Some(snapshot) = find(table, id).await? {
            return Ok(Some(snapshot));
        }
    }
    latest_listed(table).await
}

pub(crate) async fn earliest_hint(table: &Storage) -> Result<Option<i64>> {
    hint(table, EARLIEST).await
}

pub(crate) async fn note_latest(table: &Storage, id: i64) {
    note(table, LATEST, id).await;
}

pub(crate) async fn note_earliest(table: &Storage, id: i64) {
    note(table, EARLIEST, id).await;
}

/// Java trusts the hint even where its snapshot is gone, so it has to go first.
pub(crate) async fn forget_latest(table: &Storage) -> Result<()> {
    table.delete(&[LATEST.to_owned()]).await
}

/// Sets both hints from a listing, after the log has changed other than by a commit.
pub(crate) async fn repair_hints(table: &Storage) -> Result<()> {
    let ids = ids(table).await?;
    for (path, id) in [(EARLIEST, ids.first()), (LATEST, ids.last())] {
        let Some(id) = id else { continue };
        table.replace(path, id.to_string().into()).await?;
    }
    Ok(())
}

/// Hints only save a listing, so failing to write one fails nothing.
async fn note(table: &Storage, path: &str, id: i64) {
    if let Err(error) = table.write_hint(path, id.to_string().into()).await {
        tracing::warn!("{error}");
    }
}

async fn hint(table: &Storage, path: &str) -> Result<Option<i64>> {
    let text = table.read_if_exists(path).await?;
    Ok(text.and_then(|text| str::from_utf8(&text).ok()?.trim().parse().ok()))
}
