//! Which of the files in a table's folder are the table's.

use std::sync::Arc;

use super::files::Files;
use super::naming::{Naming, Role, UNFILLED};
use super::retained::retained;
use crate::error::{ErrorKind, Result};
use crate::metadata::{Context, FilePublisher, schemas};
use crate::options::TableKind;
use crate::spec::TableSchema;
use crate::storage::Storage;
use crate::types::Schema;

#[derive(Debug)]
pub(crate) struct Ownership {
    /// Those that the table's metadata or their names show to be the table's.
    pub own: Vec<String>,
    pub foreign: Vec<String>,
}

impl Ownership {
    /// `definition` is for a table that has no schema file.
    pub(crate) async fn of(folder: &Storage, definition: Option<&Schema>) -> Result<Self> {
        let stored = unless_damaged(schemas::latest(folder).await)?.flatten();
        let naming = match definition.or(stored.as_ref().map(|stored| &stored.definition)) {
            Some(definition) => Naming::of(definition),
            None => Naming::of(&Schema::default()).with_any_partitions(),
        };
        let (mut own, mut foreign): (Vec<_>, Vec<_>) =
            folder.all_files().await?.into_iter().partition(|path| naming.role(path).is_some());
        // Files that were migrated, or written under another prefix, have other names.
        if foreign.iter().any(|path| naming.is_among_parts(path))
            && let Some(stored) = stored
            && TableKind::of(&stored.definition.options).has_snapshots()
            && let Some(listed) = unless_damaged(listed_files(folder, stored).await)?
        {
            own.extend(foreign.extract_if(.., |path| {
                naming.is_among_parts(path)
                    && path.rsplit('/').next().is_some_and(|name| listed.contains(name))
            }));
        }
        Ok(Self { own, foreign })
    }

    /// Of a folder that is no table's, where only what a killed write has left is ours.
    pub(crate) async fn of_leftovers(folder: &Storage) -> Result<Self> {
        let naming = Naming::of(&Schema::default()).with_any_partitions();
        let is_left = |path: &String| naming.role(path) == Some(Role::Part) || path == UNFILLED;
        let (own, foreign) = folder.all_files().await?.into_iter().partition(is_left);
        Ok(Self { own, foreign })
    }
}

async fn listed_files(folder: &Storage, stored: TableSchema) -> Result<Files> {
    let (name, stored) = (folder.locate(""), Arc::new(stored));
    let context = Context::new(name, folder.clone(), Arc::new(FilePublisher), stored, [].into())?;
    retained(&context).await
}

/// A table that cannot be read can still be dropped.
fn unless_damaged<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind() != ErrorKind::Storage => Ok(None),
        other => other.map(Some),
    }
}
