//! Creates, renames and deletes branches.

use super::delete_unreferenced;
use crate::error::{Error, Result, suggestion};
use crate::metadata::{BranchChange, Context, branches, changelogs, schemas, snapshots, tags};
use crate::runtime::in_waves;
use crate::spec::SnapshotFile;
use crate::storage::Storage;

/// The branch starts as a copy of the tag, or else empty under the newest schema.
pub(crate) async fn create_branch(context: &Context, name: &str, tag: Option<&str>) -> Result<()> {
    let table = &context.storage;
    require_free(table, name).await?;
    let branch = table.on_branch(Some(name));
    let tag = match tag {
        Some(tag) => Some(tags::read(table, tag).await?),
        None => None,
    };
    let from_tag = tag.as_ref().map(|tag| tag.name.as_str());
    if context.publisher.change_branch(name, BranchChange::Create { from_tag }).await? {
        return Ok(());
    }
    // The schemas come last and the newest first, because they make the branch one that opens.
    let mut files = Vec::new();
    if let Some(tag) = &tag {
        files.push((tags::path(&tag.name), table.read(&tags::path(&tag.name)).await?));
        files.push((snapshots::path(tag.snapshot.id), tag.snapshot.to_json()?.into()));
    }
    let newest = tag.as_ref().map_or(context.stored.id, |tag| tag.snapshot.schema_id);
    for id in schemas::ids(table).await?.into_iter().rev().filter(|id| *id <= newest) {
        files.push((schemas::path(id), table.read(&schemas::path(id)).await?));
    }
    for (path, contents) in files {
        if !branch.create(&path, contents).await? {
            return Err(taken(name));
        }
    }
    // Had the tag gone before the copy was there, clean-up could have taken its files.
    if let Some(tag) = tag
        && tags::find(table, &tag.name).await?.as_ref() != Some(&tag)
    {
        table.child(&branches::folder(name)).remove_whole().await?;
        return Err(Error::conflict(format!("tag `{}` changed as it was being copied", tag.name)));
    }
    Ok(())
}

/// Deletes the files too that only these branches kept.
pub(crate) async fn delete_branches(context: &Context, names: &[&str]) -> Result<()> {
    let table = &context.storage;
    let mut removed = Vec::new();
    for name in names {
        require_unused(context, name).await?;
        let branch = table.on_branch(Some(name));
        for id in changelogs::ids(&branch).await? {
            removed.extend(changelogs::find(&branch, id).await?);
        }
        removed.extend(all_snapshots(&branch).await?);
        removed.extend(tags::list(&branch).await?.into_iter().map(|tag| tag.snapshot));
    }
    for name in names {
        if !context.publisher.change_branch(name, BranchChange::Delete).await? {
            table.child(&branches::folder(name)).remove_whole().await?;
        }
    }
    delete_unreferenced(context, &removed).await
}

pub(crate) async fn rename_branch(context: &Context, from: &str, to: &str) -> Result<()> {
    require_unused(context, from).await?;
    require_free(&context.storage, to).await?;
    context.publisher.change_branch(from, BranchChange::Rename).await?;
    let [from, to] = [from, to].map(|name| context.storage.child(&branches::folder(name)));
    from.move_to(&to).await
}

/// Oldest first.
pub(super) async fn all_snapshots(table: &Storage) -> Result<Vec<SnapshotFile>> {
    let reads = snapshots::ids(table).await?.into_iter().map(|id| snapshots::find(table, id));
    Ok(in_waves(reads.collect()).await?.into_iter().flatten().collect())
}

/// Fails unless it exists, and is neither the main branch nor the one that `table` is on.
pub(super) async fn require_other(table: &Storage, name: &str) -> Result<()> {
    if branches::named(name)?.is_none() || table.branch() == Some(name) {
        return Err(Error::invalid(format!("name a branch other than `{name}`")));
    }
    let names = branches::names(table).await?;
    if !names.iter().any(|known| known == name) {
        let hint = suggestion(name, names.iter().map(String::as_str));
        return Err(Error::not_found(format!("there is no branch `{name}`{hint}")));
    }
    Ok(())
}

async fn require_unused(context: &Context, name: &str) -> Result<()> {
    require_other(&context.storage, name).await?;
    let main = context.on_branch(None).await?;
    if [context, &main].iter().any(|user| user.options.scan_fallback_branch() == Some(name)) {
        return Err(Error::invalid(format!(
            "branch `{name}` is the table's 'scan.fallback-branch'; reset that option first"
        )));
    }
    Ok(())
}

async fn require_free(table: &Storage, name: &str) -> Result<()> {
    if name.contains('$') || name.chars().all(|c| c.is_ascii_digit()) {
        return Err(Error::invalid(format!(
            "`{name}` cannot name a branch: it is a number or holds `$`"
        )));
    }
    if branches::named(name)?.is_none() || branches::names(table).await?.iter().any(|n| n == name) {
        return Err(taken(name));
    }
    Ok(())
}

fn taken(name: &str) -> Error {
    Error::already_exists(format!("branch `{name}` already exists"))
}
