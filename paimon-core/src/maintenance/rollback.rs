//! Makes an earlier snapshot the newest, by removing all that came after it.

use super::delete_unreferenced;
use crate::error::{Error, Result};
use crate::metadata::{Context, changelogs, consumers, snapshots, tags};
use crate::read::TypeChanges;
use crate::spec::SnapshotFile;
use crate::storage::Storage;

/// Every step leaves a table that can be read, and running again finishes an interrupted one.
pub(crate) async fn roll_back(context: &Context, target: &SnapshotFile) -> Result<()> {
    // The table keeps its newest schema.
    let then = context.schema_at(target.schema_id).await?;
    let refusal = |column: &str, why| {
        format!("column `{column}` has changed since then: {why}; first give it its old type again")
    };
    let retyped = TypeChanges::between(&then.definition, &context.schema);
    retyped.check_snapshot(context, Some(target), &refusal).await?;
    if context.publisher.roll_back(context, target).await? {
        return Ok(());
    }
    let table = &context.storage;
    let mut later_tags = tags::list(table).await?;
    later_tags.retain(|tag| tag.snapshot.id > target.id);
    match snapshots::find(table, target.id).await? {
        Some(found) if found.is_same_commit(target) => {}
        Some(_) => {
            let refusal = format!("the tag is not of this history's snapshot {}", target.id);
            return Err(Error::invalid(refusal));
        }
        // Only a tag has kept it.
        None => drop(table.create(&snapshots::path(target.id), target.to_json()?.into()).await?),
    }
    let mut removed = remove_after(table, target.id).await?;
    snapshots::repair_hints(table).await?;
    crate::iceberg::follow(context).await;
    table.delete(&Vec::from_iter(later_tags.iter().map(|tag| tags::path(&tag.name)))).await?;
    removed.extend(later_tags.into_iter().map(|tag| tag.snapshot));
    delete_unreferenced(context, &removed).await
}

/// Removes the snapshots and changelogs after a number, newest first. Gives them oldest first.
pub(super) async fn remove_after(table: &Storage, last: i64) -> Result<Vec<SnapshotFile>> {
    // The numbers will be used again, and a consumer beyond them would skip those commits.
    for (id, next) in consumers::all(table).await? {
        if next > last + 1 {
            consumers::store(table, &id, last + 1).await?;
        }
    }
    let mut removed = Vec::new();
    // A commit that lands meanwhile counts as made before.
    while let later @ [_, ..] = after(&snapshots::ids(table).await?, last) {
        snapshots::forget_latest(table).await?;
        for id in later.iter().rev() {
            removed.extend(snapshots::find(table, *id).await?);
            table.delete(&[snapshots::path(*id)]).await?;
        }
    }
    for id in after(&changelogs::ids(table).await?, last).iter().rev() {
        table.delete(&changelogs::HINTS.map(str::to_owned)).await?;
        removed.extend(changelogs::find(table, *id).await?);
        table.delete(&[changelogs::path(*id)]).await?;
    }
    removed.reverse();
    Ok(removed)
}

fn after(ids: &[i64], last: i64) -> &[i64] {
    &ids[ids.partition_point(|id| *id <= last)..]
}
