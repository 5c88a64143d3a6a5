//! How far each source of rows has been read, kept in the snapshot that holds the rows.
//!
//! Every commit of this library copies the positions of the snapshot before it, so expiry never
//! takes them. Java's commits do not, which is why a search goes on into older snapshots.

use serde::{Deserialize, Serialize};

use super::{Context, snapshots, strays};
use crate::error::Result;
use crate::runtime::in_waves;
use crate::spec::SnapshotFile;

const PREFIX: &str = "source-position.";
const SNAPSHOTS_AT_ONCE: usize = 64;

/// The stretch of a source that one commit holds.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Advance {
    pub source: String,
    pub from: Option<String>,
    pub to: String,
}

/// The properties that the snapshot after `base` has for them.
pub(crate) fn after(
    base: Option<&SnapshotFile>,
    advance: Option<&Advance>,
) -> impl Iterator<Item = (String, String)> {
    let earlier = base.and_then(|base| base.properties.clone()).into_iter().flatten();
    let new = advance.map(|advance| (format!("{PREFIX}{}", advance.source), advance.to.clone()));
    earlier.filter(|(key, _)| key.starts_with(PREFIX)).chain(new)
}

pub(crate) async fn find(
    context: &Context,
    newest: Option<&SnapshotFile>,
    source: &str,
) -> Result<Option<String>> {
    let Some(newest) = newest else { return Ok(None) };
    let key = format!("{PREFIX}{source}");
    let position = |snapshot: &SnapshotFile| snapshot.properties.as_ref()?.get(&key).cloned();
    if let Some(found) = position(newest) {
        return Ok(Some(found));
    }
    let table = &context.storage;
    let mut older = snapshots::ids(table).await?;
    older.retain(|id| *id < newest.id);
    for ids in older.rchunks(SNAPSHOTS_AT_ONCE) {
        let read = in_waves(ids.iter().map(|id| snapshots::find(table, *id)).collect()).await?;
        for snapshot in read.iter().rev().flatten() {
            if let Some(found) = position(snapshot)
                && !strays::is_stray(context, snapshot).await?
            {
                return Ok(Some(found));
            }
        }
    }
    Ok(None)
}
