//! Creates, moves and deletes tags.

use std::time::Duration;

use super::holders::Holders;
use super::sweep::delete_untagged;
use crate::error::{Error, ErrorKind, Result};
use crate::metadata::{Context, history, snapshots, tags};
use crate::spec::{SnapshotFile, Tag};
use crate::storage::Storage;

/// The snapshot of a number, from the log or else from a tag.
pub(crate) async fn retained_snapshot(context: &Context, id: i64) -> Result<SnapshotFile> {
    match history::read(context, id).await {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            let mut tagged = tags::list(&context.storage).await?.into_iter();
            tagged.find(|tag| tag.snapshot.id == id).map(|tag| tag.snapshot).ok_or(error)
        }
        found => found,
    }
}

pub(crate) async fn create_tag(
    context: &Context,
    name: &str,
    snapshot: SnapshotFile,
    retained: Option<Duration>,
) -> Result<()> {
    let table = &context.storage;
    let tag =
        new_tag(context, name, snapshot, retained.or(context.options.tag_default_time_retained()))?;
    add(table, &tag).await?;
    let confirmed = confirm(table, &tag).await;
    match confirmed {
        Ok(()) => summarise(context).await,
        Err(_) => table.delete(&[tags::path(name)]).await?,
    }
    confirmed
}

pub(crate) async fn replace_tag(
    context: &Context,
    name: &str,
    snapshot: SnapshotFile,
    retained: Option<Duration>,
) -> Result<()> {
    let table = &context.storage;
    let (old, new) = (tags::read(table, name).await?, new_tag(context, name, snapshot, retained)?);
    table.replace(&tags::path(name), new.to_json()?.into()).await?;
    if old.snapshot.is_same_commit(&new.snapshot) {
        summarise(context).await;
        return Ok(());
    }
    if let Err(error) = confirm(table, &new).await {
        table.replace(&tags::path(name), old.to_json()?.into()).await?;
        return Err(error);
    }
    summarise(context).await;
    delete_untagged(context, vec![old.snapshot]).await
}

pub(crate) async fn rename_tag(table: &Storage, from: &str, to: &str) -> Result<()> {
    tags::check_name(to)?;
    add(table, &Tag { name: to.to_owned(), ..tags::read(table, from).await? }).await?;
    table.delete(&[tags::path(from)]).await
}

/// Deletes the files too that only these tags kept.
pub(crate) async fn delete_tags(context: &Context, doomed: Vec<Tag>) -> Result<()> {
    if doomed.is_empty() {
        return Ok(());
    }
    let paths: Vec<_> = doomed.iter().map(|tag| tags::path(&tag.name)).collect();
    context.storage.delete(&paths).await?;
    summarise(context).await;
    delete_untagged(context, doomed.into_iter().map(|tag| tag.snapshot).collect()).await
}

/// Whoever changes a tag brings the summary up to date, so that no commit has to.
async fn summarise(context: &Context) {
    if let Err(error) = Holders::tags(context).summary().await {
        tracing::warn!("{}", context.blame(error));
    }
}

fn new_tag(
    context: &Context,
    name: &str,
    snapshot: SnapshotFile,
    retained: Option<Duration>,
) -> Result<Tag> {
    tags::check_name(name)?;
    let created = retained.map(|_| context.storage.ambient().wall_clock_millis());
    Ok(Tag { name: name.to_owned(), snapshot, created, retained })
}

async fn add(table: &Storage, tag: &Tag) -> Result<()> {
    match table.create(&tags::path(&tag.name), tag.to_json()?.into()).await? {
        true => Ok(()),
        false => Err(Error::already_exists(format!("tag `{}` already exists", tag.name))),
    }
}

/// Clean-up removes a version first and looks for tags afterwards. So if something else still
/// retains the snapshot once the tag is written, none of its files can be on the way out.
async fn confirm(table: &Storage, tag: &Tag) -> Result<()> {
    let id = tag.snapshot.id;
    let is_twin =
        |other: &Tag| other.name != tag.name && other.snapshot.is_same_commit(&tag.snapshot);
    if snapshots::find(table, id).await?.is_some_and(|found| found.is_same_commit(&tag.snapshot))
        || tags::list(table).await?.iter().any(is_twin)
    {
        return Ok(());
    }
    Err(Error::conflict(format!("snapshot {id} was removed as it was being tagged")))
}
