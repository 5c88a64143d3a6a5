//! Tables over a plain folder: of data files (format tables), or of any files (object tables).

mod csv;
mod dialect;
mod files;
mod json;
pub(crate) mod objects;
pub(crate) mod partitions;
mod read;
mod text;
mod write;

use std::collections::BTreeMap;
use std::hash::Hasher;

pub use dialect::TextDialect;
pub(crate) use read::scan;
pub(crate) use write::FolderWriter;

#[cfg(feature = "hive")]
pub(crate) use csv::NO_QUOTE;

use crate::error::{Error, Result};
use crate::metadata::Context;
use crate::options::{OBJECT_LOCATION, TableKind};
use crate::spec::partition::PartitionNaming;
use crate::storage::{DatedFile, Storage};
use crate::types::Schema;
use crate::validate;

/// Checks a new table, and completes its definition.
pub(crate) fn normalize(kind: TableKind, mut schema: Schema) -> Result<Schema> {
    let has_keys = !schema.primary_keys.is_empty() || schema.options.contains_key("primary-key");
    // A later run may start in another folder.
    for (key, location) in &mut schema.options {
        if ["path", OBJECT_LOCATION].contains(&key.as_str()) && !location.contains(':') {
            *location = Storage::connect(location, &BTreeMap::new())?.locate("");
        }
    }
    if kind != TableKind::Format {
        if has_keys || !schema.fields.is_empty() || !schema.partition_keys.is_empty() {
            return Err(Error::invalid("an object table has its own columns, and takes none"));
        }
        schema.fields = objects::columns(kind)?;
        return validate::normalize(schema);
    }
    if has_keys || schema.options.get("bucket").is_some_and(|buckets| buckets != "-1") {
        return Err(Error::invalid("a format table has neither a primary key nor buckets"));
    }
    // The rules for a Paimon table's data files do not hold for these.
    let is_of_files =
        |key: &String, _: &mut String| matches!(key.as_str(), "file.format" | "file.compression");
    let of_files: Vec<_> = schema.options.extract_if(.., is_of_files).collect();
    let mut schema = validate::normalize(schema)?;
    schema.options.extend(of_files);
    files::Files::new(&schema).map(|_| schema)
}

/// The folder of a table with no snapshots, and the files in it.
async fn list(context: &Context) -> Result<(Storage, Vec<DatedFile>)> {
    let folder = folder(context)?;
    let mut files = folder.list_dated("").await?;
    if files.is_empty()
        && context.kind() == TableKind::Format
        && let Some((parent, file)) = folder.as_file().await?
    {
        return Ok((parent, vec![file]));
    }
    // A catalog of folders keeps the definition among them.
    files.retain(|file| !file.path.starts_with("schema/schema-"));
    files.sort_by(|left, right| left.path.cmp(&right.path));
    Ok((folder, files))
}

pub(crate) fn folder(context: &Context) -> Result<Storage> {
    match context.schema.options.get("path") {
        Some(path) => context.storage.at(path),
        None => Ok(context.storage.clone()),
    }
}

/// Hive spells a date as a date.
pub(crate) fn naming(context: &Context) -> PartitionNaming {
    let is_asked = context.schema.options.contains_key("partition.legacy-name");
    PartitionNaming {
        is_legacy: is_asked && context.partitions.is_legacy,
        ..context.partitions.clone()
    }
}

/// Changes when a file does.
pub(crate) async fn fingerprint(context: &Context) -> Result<String> {
    let mut hash = twox_hash::XxHash64::default();
    for DatedFile { path, size, modified } in list(context).await?.1 {
        hash.write(format!("{path}\n{size}\n{modified}\n").as_bytes());
    }
    Ok(format!("{:x}", hash.finish()))
}

/// A file that [`files_in`] found.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct FolderFile {
    /// Its name in the folder.
    pub name: String,
    /// Its whole path or URL.
    pub location: String,
    /// Differs once the file has been changed or moved.
    pub fingerprint: u64,
}

/// The files with data directly in a folder, sorted, or the one file of that name. Names that start
/// with `.` or `_` are passed over. `storage` is as for [`Table::open`](crate::Table::open).
pub async fn files_in(
    location: &str,
    storage: &BTreeMap<String, String>,
) -> Result<Vec<FolderFile>> {
    let place = Storage::connect(location, storage)?;
    let (folder, mut files) = match place.as_file().await? {
        Some((parent, file)) => (parent, vec![file]),
        None => (place.clone(), place.list_dated("").await?),
    };
    if files.is_empty() && !folder.is_folder().await? {
        return Err(Error::not_found(format!("{folder:?} is missing, or is an empty file")));
    }
    files.retain(|file| {
        file.size > 0 && !file.path.contains('/') && !file.path.starts_with(['.', '_'])
    });
    files.sort_by(|left, right| left.path.cmp(&right.path));
    let found = files.into_iter().map(|DatedFile { path, size, modified }| {
        let location = folder.locate(&path);
        let facts = format!("{location}\n{size}\n{modified}");
        let fingerprint = twox_hash::XxHash64::oneshot(0, facts.as_bytes());
        FolderFile { name: path, location, fingerprint }
    });
    Ok(found.collect())
}
