//! Whether each snapshot and tag has its files, at their recorded sizes.

use hashbrown::{HashMap, HashSet};

use super::{Faults, ensure};
use crate::error::{Error, ErrorKind, Result};
use crate::metadata::{Context, Selection, Snapshot, index, manifests, snapshots, tags};
use crate::spec::{ManifestEntry, SnapshotFile};

/// The paths that are needed, each with its size if that is recorded.
type Needed = HashSet<(String, Option<u64>)>;

pub(super) async fn check(context: &Context, ids: &[i64], faults: &mut Faults) -> Result<()> {
    let (table, mut needed) = (&context.storage, Needed::new());
    let mut previous = None;
    // A stray is no version of the table, and the next expiry removes it.
    let earliest = faults.note(snapshots::earliest(table).await)?.flatten();
    let ids =
        &ids[ids.partition_point(|id| earliest.as_ref().is_some_and(|first| *id < first.id))..];
    for id in ids.first().map_or(1, |first| *first)..=ids.last().map_or(0, |last| *last) {
        if ids.binary_search(&id).is_err() {
            let path = table.locate(&snapshots::path(id));
            faults.0.push(format!("file {path} is missing, and later snapshots are there"));
            break;
        }
    }
    for id in ids {
        let Some(Some(snapshot)) = faults.note(snapshots::find(table, *id).await)? else {
            continue;
        };
        let follows = previous == Some(id - 1);
        previous = faults.note(add(context, &snapshot, follows, &mut needed).await)?.map(|()| *id);
        if let Some(list) = &snapshot.changelog_manifest_list {
            match add_list(context, list, snapshot.changelog_manifest_list_size, &mut needed).await
            {
                // A branch, a rollback or a fast-forward may start from a tag, which keeps none.
                Err(error) if error.kind() == ErrorKind::NotFound && !follows => {}
                added => drop(faults.note(added)?),
            }
        }
    }
    for name in tags::names(table).await? {
        if let Some(Some(tag)) = faults.note(tags::find(table, &name).await)? {
            faults.note(add(context, &tag.snapshot, false, &mut needed).await)?;
        }
    }

    let listed = table.on_branch(None).list_dated("").await?;
    let sizes: HashMap<_, _> = listed.iter().map(|file| (file.path.as_str(), file.size)).collect();
    for (path, recorded) in needed {
        let (holder, inside) = table.holder(&path)?;
        let size = match sizes.get(path.as_str()) {
            Some(size) => Some(*size),
            None => holder.size(&inside).await?,
        };
        let location = holder.locate(&inside);
        faults.note(match size.map(|size| (size, recorded.unwrap_or(size))) {
            None => Err(Error::not_found(format!("file {location} is missing"))),
            Some((size, recorded)) => {
                ensure(size == recorded, || format!("it has {size} bytes, not {recorded}"))
                    .map_err(|error| error.in_file(location))
            }
        })?;
    }
    Ok(())
}

/// With `follows`, the files of the snapshot before are there already.
async fn add(
    context: &Context,
    snapshot: &SnapshotFile,
    follows: bool,
    needed: &mut Needed,
) -> Result<()> {
    let table = &context.storage;
    context.schema_at(snapshot.schema_id).await?;
    for entry in Snapshot::of(context, snapshot).index().await?.iter() {
        needed.insert((index::path(context, entry)?, Some(entry.size)));
    }
    if !follows {
        let live = Snapshot::of(context, snapshot).entries(&Selection::default()).await?;
        return live.iter().try_for_each(|entry| add_file(context, entry, needed));
    }
    let all = manifests::of_snapshot(table, snapshot).await?;
    needed
        .extend(all.iter().map(|manifest| (manifests::path(&manifest.name), Some(manifest.size))));
    add_list(context, &snapshot.delta_manifest_list, snapshot.delta_manifest_list_size, needed)
        .await
}

async fn add_list(
    context: &Context,
    list: &str,
    size: Option<u64>,
    needed: &mut Needed,
) -> Result<()> {
    let list = manifests::read_list(&context.storage, list, size).await?;
    let all = manifests::read_entries(&context.storage, &list).await?;
    let mut added = all.iter().flat_map(|entries| entries.iter()).filter(|entry| !entry.is_delete);
    added.try_for_each(|entry| add_file(context, entry, needed))
}

fn add_file(context: &Context, entry: &ManifestEntry, needed: &mut Needed) -> Result<()> {
    let file = &entry.file;
    let folder = match file.external_path.as_ref().and_then(|path| path.rsplit_once('/')) {
        Some((folder, _)) => folder.to_owned(),
        None => context.bucket_folder(&entry.bucket)?,
    };
    needed.insert((format!("{folder}/{}", file.name), Some(file.size)));
    needed.extend(file.extra_files.iter().map(|name| (format!("{folder}/{name}"), None)));
    Ok(())
}
