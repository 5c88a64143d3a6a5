//! The `tag` folder.

use crate::error::{Error, Result, suggestion};
use crate::runtime::in_waves;
use crate::spec::Tag;
use crate::storage::Storage;

pub(crate) const FOLDER: &str = "tag";
const PREFIX: &str = "tag-";

pub(crate) fn path(name: &str) -> String {
    format!("{FOLDER}/{PREFIX}{name}")
}

/// The name of a tag or a branch becomes part of a file's.
pub(crate) fn check_name(name: &str) -> Result<()> {
    if name.trim().is_empty() || name.contains(|c: char| c == '/' || c.is_control()) {
        return Err(Error::invalid(format!("{name:?} cannot name a tag or a branch")));
    }
    Ok(())
}

/// Sorted.
pub(crate) async fn names(table: &Storage) -> Result<Vec<String>> {
    let files = table.file_names(FOLDER).await?;
    let mut names: Vec<_> = files.iter().filter_map(|file| name_of(file)).map(Into::into).collect();
    names.sort();
    Ok(names)
}

/// Of a file in the folder.
pub(crate) fn name_of(file: &str) -> Option<&str> {
    file.strip_prefix(PREFIX)
}

pub(crate) async fn find(table: &Storage, name: &str) -> Result<Option<Tag>> {
    check_name(name)?;
    let json = table.read_if_exists(&path(name)).await?;
    let tag = json.map(|json| Tag::from_json(name, &json)).transpose();
    tag.map_err(|error| error.in_file(table.locate(&path(name))))
}

pub(crate) async fn read(table: &Storage, name: &str) -> Result<Tag> {
    if let Some(tag) = find(table, name).await? {
        return Ok(tag);
    }
    let hint = suggestion(name, names(table).await?.iter().map(String::as_str));
    Err(Error::not_found(format!("there is no tag `{name}`{hint}")))
}

/// Ordered by snapshot, and then by name.
pub(crate) async fn list(table: &Storage) -> Result<Vec<Tag>> {
    find_all(table, &names(table).await?).await
}

/// Those that exist, ordered by snapshot.
pub(crate) async fn find_all(table: &Storage, names: &[String]) -> Result<Vec<Tag>> {
    let found = in_waves(names.iter().map(|name| find(table, name)).collect()).await?;
    let mut tags: Vec<_> = found.into_iter().flatten().collect();
    tags.sort_by_key(|tag| tag.snapshot.id);
    Ok(tags)
}
