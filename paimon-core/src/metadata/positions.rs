//! How far each source of rows has been read, kept in the snapshot that holds the rows.
//!
//! Every commit of this library copies the positions of the snapshot before it, so expiry never
//! takes them. Java's commits do not, which is why a search goes on into older snapshots.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Context, history, snapshots, strays};
use crate::error::Result;
use crate::spec::SnapshotFile;

const PREFIX: &str = "source-position.";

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

/// Those of the last snapshot that has any.
pub(crate) async fn all(context: &Context) -> Result<BTreeMap<String, String>> {
    let Some(newest) = snapshots::latest(&context.storage).await? else {
        return Ok(BTreeMap::new());
    };
    let has_any = |snapshot: &SnapshotFile| after(Some(snapshot), None).next().is_some();
    let found = history::search_back(&context.storage, &newest, has_any).await?;
    let unprefixed = |(key, value): (String, _)| Some((key.strip_prefix(PREFIX)?.into(), value));
    Ok(after(found.as_ref(), None).filter_map(unprefixed).collect())
}

pub(crate) async fn find(
    context: &Context,
    newest: Option<&SnapshotFile>,
    source: &str,
) -> Result<Option<String>> {
    let Some(newest) = newest else { return Ok(None) };
    let key = format!("{PREFIX}{source}");
    let position = |snapshot: &SnapshotFile| snapshot.properties.as_ref()?.get(&key).cloned();
    let has_position = |snapshot: &SnapshotFile| position(snapshot).is_some();
    Ok(match history::search_back(&context.storage, newest, has_position).await? {
        // All that lies before a stray has expired.
        Some(found) if found.id < newest.id && strays::is_stray(context, &found).await? => None,
        found => found.as_ref().and_then(position),
    })
}
