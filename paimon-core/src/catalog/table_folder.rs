//! Taking, giving up and moving a table's folder, with no harm to files that are not the table's.

use super::Identifier;
use crate::error::{Error, Result};
use crate::maintenance::{Naming, Ownership, Role};
use crate::metadata::{schemas, snapshots};
use crate::options::TableKind;
use crate::storage::Storage;
use crate::types::Schema;

pub(super) const DATABASE_SUFFIX: &str = ".db";

pub(super) fn database_folder(warehouse: &Storage, name: &str) -> Storage {
    warehouse.child(&format!("{name}{DATABASE_SUFFIX}"))
}

pub(super) fn table_folder(warehouse: &Storage, name: &Identifier) -> Storage {
    database_folder(warehouse, &name.database).child(&name.table)
}

pub(super) async fn has_schema(folder: &Storage) -> Result<bool> {
    Ok(folder.exists(&schemas::path(0)).await? || !schemas::ids(folder).await?.is_empty())
}

/// Refuses a folder that holds no table, but other files than hidden ones and those of a write
/// that has yet to create its table.
pub(super) async fn check_unused(folder: &Storage, definition: &Schema) -> Result<()> {
    let (kind, naming) = (TableKind::of(&definition.options), Naming::of(definition));
    let has_path = definition.options.contains_key("path");
    if kind == TableKind::ListedObjects || kind == TableKind::Format && has_path {
        return Ok(());
    }
    let naming = naming.with_any_partitions();
    let of_any_table = naming.clone();
    let is_in_the_way = move |path: &str| !is_hidden(path) && naming.role(path) != Some(Role::Part);
    // In this order, a table that a rival is creating has its schema by the time that is looked for.
    let Some(file) = folder.find_file(is_in_the_way).await? else { return Ok(()) };
    if has_schema(folder).await? {
        return Ok(());
    }
    let advice = match kind {
        TableKind::Format => "to read the files that are there, give the folder as 'path'",
        _ if of_any_table.role(&file).is_some() => "it is what is left of a table; remove it first",
        _ => "a new table needs an empty folder",
    };
    Err(Error::invalid(format!("the folder {folder:?} already holds {file}; {advice}")))
}

/// For a folder under a name that the catalog lacks.
pub(super) async fn check_no_rows(folder: &Storage) -> Result<()> {
    match snapshots::ids(folder).await?.is_empty() {
        true => Ok(()),
        false => Err(holds_another_table(folder)),
    }
}

pub(super) fn holds_another_table(folder: &Storage) -> Error {
    Error::invalid(format!("{folder:?} holds another table, which the catalog does not list"))
}

/// `definition` is for a table that has no schema file.
pub(super) async fn delete_own_files(folder: &Storage, definition: Option<&Schema>) -> Result<()> {
    let Ownership { own, foreign } = Ownership::of(folder, definition).await?;
    folder.remove(&own).await?;
    if let Some(first) = foreign.first() {
        tracing::warn!(
            "{folder:?} stays, with the files that were not the table's, such as {first}"
        );
    }
    Ok(())
}

/// For an error in deleting the files of a table that the catalog has let go.
#[cfg(any(feature = "hive", feature = "jdbc"))]
pub(super) fn files_stay(name: &Identifier, error: Error) -> Error {
    error.within(format_args!("table {name} is dropped, but its files are not all deleted"))
}

/// Refuses a move that would take others' files along, or mix the table's with them.
pub(super) async fn check_movable(source: &Storage, target: &Storage) -> Result<()> {
    let Ownership { own, foreign } = Ownership::of(source, None).await?;
    let options = schemas::latest(source).await?.map(|stored| stored.definition.options);
    let shows_them = options.is_some_and(|options| {
        !TableKind::of(&options).has_snapshots() && !options.contains_key("path")
    });
    if let Some(file) = foreign.iter().find(|path| !shows_them && !is_hidden(path)) {
        return Err(Error::invalid(format!(
            "{source:?} also holds {file}, which is not the table's; move that out first"
        )));
    }
    // A rename that was killed on an object store has left a copy, or part of one.
    let first = schemas::path(0);
    let may_be_copy = target.is_object_store()
        && match target.read_if_exists(&first).await? {
            Some(found) => source.read_if_exists(&first).await? == Some(found),
            None => true,
        };
    let copied: hashbrown::HashSet<_> = own.iter().chain(&foreign).collect();
    match target.all_files().await?.iter().find(|path| !may_be_copy || !copied.contains(path)) {
        Some(file) => Err(Error::invalid(format!("the folder {target:?} already holds {file}"))),
        None => target.remove_if_empty().await,
    }
}

/// A catalog's record of where a table is.
#[cfg(any(feature = "hive", feature = "jdbc"))]
#[async_trait::async_trait]
pub(super) trait Pointer: Sync {
    async fn point_to_target(&self) -> Result<()>;

    async fn point_to_source(&self) -> Result<()>;

    async fn points_to_source(&self) -> Result<bool>;
}

/// No file leaves the source before the catalog has agreed, and a failure leaves the table there.
#[cfg(any(feature = "hive", feature = "jdbc"))]
pub(super) async fn move_with(
    pointer: &dyn Pointer,
    source: &Storage,
    target: &Storage,
) -> Result<()> {
    if !source.is_object_store() {
        pointer.point_to_target().await?;
        let moved = source.move_to(target).await;
        if moved.is_err() && has_schema(source).await? {
            pointer.point_to_source().await?;
        }
        return moved;
    }
    let files = source.copy_to(target).await?;
    if let Err(error) = pointer.point_to_target().await {
        // A request whose reply was lost may have landed, and then the copy is the table.
        if pointer.points_to_source().await.unwrap_or(false) {
            target.take_back(&files).await;
        }
        return Err(error);
    }
    source.remove_copied(&files).await
}

fn is_hidden(path: &str) -> bool {
    path.split('/').any(|name| name.starts_with('.'))
}
