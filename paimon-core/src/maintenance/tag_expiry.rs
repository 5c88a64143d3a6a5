//! Expiry of tags.

use super::delete_unreferenced;
use crate::error::Result;
use crate::metadata::{Context, tags};
use crate::spec::Tag;
use crate::types::clock::wall_clock;

/// Deletes the tags whose time is up, and those made before an instant. Gives their names.
pub(crate) async fn expire_tags(context: &Context, older_than: Option<i64>) -> Result<Vec<String>> {
    let table = &context.storage;
    let now = table.ambient().wall_clock_millis();
    let files = if older_than.is_some() { table.list_dated("tag").await? } else { Vec::new() };
    let is_due = |tag: &Tag| {
        let file = files.iter().find(|file| tags::path(&tag.name) == format!("tag/{}", file.path));
        let Some(created) = tag.created.or(file.map(|file| wall_clock(file.modified))) else {
            return false;
        };
        tag.retained.is_some_and(|time| i128::from(now - created) > time.as_millis() as i128)
            || older_than.is_some_and(|instant| created < wall_clock(instant))
    };
    let (names, released): (Vec<_>, Vec<_>) = tags::list(table)
        .await?
        .into_iter()
        .filter(is_due)
        .map(|tag| (tag.name, tag.snapshot))
        .unzip();
    if !names.is_empty() {
        table.delete(&names.iter().map(|name| tags::path(name)).collect::<Vec<_>>()).await?;
        delete_unreferenced(context, &released).await?;
    }
    Ok(names)
}
