//! Replaces a table's history, from where a branch's begins, with the branch's.
//!
//! It is not atomic, but the branch retains every file meanwhile, and running again finishes it.

use std::collections::BTreeMap;

use bytes::Bytes;

use super::branching::{all_snapshots, require_other};
use super::delete_unreferenced;
use super::rollback::remove_after;
use crate::error::{Error, Result};
use crate::metadata::{BranchChange, Context, schemas, snapshots, tags};
use crate::spec::{SnapshotFile, Tag};
use crate::storage::Storage;

pub(crate) async fn fast_forward(context: &Context, name: &str) -> Result<()> {
    let table = &context.storage;
    require_other(table, name).await?;
    let branch = &context.on_branch(Some(name)).await?.storage.clone();
    let (own, new) = (all_snapshots(table).await?, all_snapshots(branch).await?);
    let Some(first) = new.first().map(|first| first.id) else {
        return Err(Error::invalid(format!("branch `{name}` has no snapshot to fast-forward to")));
    };
    let (own_schemas, new_schemas) = (schema_files(table).await?, schema_files(branch).await?);
    let new_tags = tags::list(branch).await?;
    let (kept_tags, mut replaced_tags): (Vec<_>, Vec<_>) =
        tags::list(table).await?.into_iter().partition(|tag| tag.snapshot.id < first);
    replaced_tags.retain(|tag| !new_tags.contains(tag));

    // The log may have no gap, so earlier snapshots stay only if they reach up to the branch's.
    let (mut kept, mut stranded) =
        (Vec::from_iter(own.iter().filter(|s| s.id < first)), Vec::new());
    if kept.last().is_some_and(|last| last.id + 1 < first) {
        stranded = std::mem::take(&mut kept);
    }
    let differing = own_schemas.iter().find(|(id, file)| new_schemas.get(id) != Some(file));
    kept.extend(kept_tags.iter().map(|tag| &tag.snapshot));
    check_schemas(&kept, differing.map(|(id, _)| *id))?;
    check_tag_names(&kept_tags, &new_tags)?;

    if context.publisher.change_branch(name, BranchChange::FastForward).await? {
        return Ok(());
    }

    let is_shared = |new: &&SnapshotFile| own.iter().any(|own| own.is_same_commit(new));
    let shared = new.iter().take_while(is_shared).count();
    let mut removed = remove_after(table, first + shared as i64 - 1).await?;
    let stale = replaced_tags.iter().map(|tag| tags::path(&tag.name));
    let stale = stale.chain(stranded.iter().map(|snapshot| snapshots::path(snapshot.id)));
    table.delete(&Vec::from_iter(stale)).await?;
    for id in own_schemas.keys().rev().filter(|id| !new_schemas.contains_key(id)) {
        table.delete(&[schemas::path(*id)]).await?;
    }
    for (id, file) in new_schemas.iter().filter(|(id, file)| own_schemas.get(id) != Some(file)) {
        table.replace(&schemas::path(*id), file.clone()).await?;
    }
    for path in new[shared..].iter().map(|snapshot| snapshots::path(snapshot.id)) {
        if !table.create(&path, branch.read(&path).await?).await? {
            return Err(Error::conflict(
                "a writer committed meanwhile; stop it and run this again",
            ));
        }
    }
    snapshots::repair_hints(table).await?;
    for path in new_tags.iter().map(|tag| tags::path(&tag.name)) {
        table.replace(&path, branch.read(&path).await?).await?;
    }
    removed.extend(stranded.into_iter().cloned());
    removed.extend(replaced_tags.into_iter().map(|tag| tag.snapshot));
    delete_unreferenced(context, &removed).await
}

async fn schema_files(table: &Storage) -> Result<BTreeMap<i64, Bytes>> {
    let mut files = BTreeMap::new();
    for id in schemas::ids(table).await? {
        files.insert(id, table.read(&schemas::path(id)).await?);
    }
    Ok(files)
}

/// A version that stays would be misread under the branch's schema of the same number.
fn check_schemas(kept: &[&SnapshotFile], first_replaced: Option<i64>) -> Result<()> {
    match kept.iter().find(|kept| first_replaced.is_some_and(|id| kept.schema_id >= id)) {
        Some(SnapshotFile { id, schema_id, .. }) => Err(Error::invalid(format!(
            "snapshot {id} would stay, but the branch lacks its schema {schema_id}; \
             expire it and delete its tags first"
        ))),
        None => Ok(()),
    }
}

fn check_tag_names(kept: &[Tag], new: &[Tag]) -> Result<()> {
    let is_overwritten = |kept: &&Tag| {
        new.iter().any(|new| new.name == kept.name && !new.snapshot.is_same_commit(&kept.snapshot))
    };
    match kept.iter().find(is_overwritten) {
        Some(tag) => Err(Error::already_exists(format!(
            "the branch has another tag `{}` than the table; rename one first",
            tag.name
        ))),
        None => Ok(()),
    }
}
