//! Expiry of tags.

use hashbrown::HashMap;

use super::holders::Holders;
use super::summary::Summary;
use super::tagging::delete_tags;
use crate::error::Result;
use crate::metadata::{Context, tags};
use crate::spec::Tag;
use crate::types::clock::wall_clock;

/// Deletes the tags whose time is up, and those made before an instant. Gives their names.
pub(crate) async fn expire_tags(context: &Context, older_than: Option<i64>) -> Result<Vec<String>> {
    let table = &context.storage;
    let (mut found, files) = match older_than {
        Some(_) => (tags::list(table).await?, table.list_dated(tags::FOLDER).await?),
        None => {
            let due = due_tags(context, &*Holders::tags(context).summary().await?);
            (tags::find_all(table, &due).await?, Vec::new())
        }
    };
    let written: HashMap<_, _> =
        files.iter().filter_map(|f| Some((tags::name_of(&f.path)?, f.modified))).collect();
    let now = table.ambient().wall_clock_millis();
    found.retain(|tag| {
        let created = tag.created.or(written.get(tag.name.as_str()).copied().map(wall_clock));
        let limit = older_than.map(wall_clock);
        Tag { created, ..tag.clone() }.expires().is_some_and(|expires| expires < now)
            || created.zip(limit).is_some_and(|(created, limit)| created < limit)
    });
    let names = found.iter().map(|tag| tag.name.clone()).collect();
    delete_tags(context, found).await?;
    Ok(names)
}

/// The names of those whose time is up.
pub(super) fn due_tags(context: &Context, summary: &Summary) -> Vec<String> {
    let now = context.storage.ambient().wall_clock_millis();
    let due = summary.records.iter().filter(|(_, tag)| tag.expires.is_some_and(|time| time < now));
    due.filter_map(|(file, _)| tags::name_of(file)).map(Into::into).collect()
}
