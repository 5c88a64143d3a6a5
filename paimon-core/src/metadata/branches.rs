//! The `branch` folder. See [`Storage::on_branch`] for what a branch has of its own.

use std::sync::Arc;

use super::{Context, Recipe, schemas, tags};
use crate::error::{Error, Result, suggestion};
use crate::storage::{BRANCH_FOLDER, BRANCH_PREFIX, Storage};

pub(crate) const MAIN: &str = "main";

/// `None` for the main branch.
pub(crate) fn named(name: &str) -> Result<Option<&str>> {
    tags::check_name(name)?;
    Ok(Some(name).filter(|name| *name != MAIN))
}

pub(crate) fn folder(name: &str) -> String {
    format!("{BRANCH_FOLDER}/{BRANCH_PREFIX}{name}")
}

/// Sorted, and without the main branch.
pub(crate) async fn names(table: &Storage) -> Result<Vec<String>> {
    let folders = table.list(BRANCH_FOLDER).await?.folders;
    let names = folders.iter().filter_map(|folder| folder.strip_prefix(BRANCH_PREFIX));
    Ok(names.map(str::to_owned).collect())
}

impl Context {
    /// A branch of the same table under its newest schema, with no dynamic options.
    pub(crate) async fn on_branch(&self, branch: Option<&str>) -> Result<Arc<Self>> {
        let storage = self.storage.on_branch(branch);
        let Some(stored) = schemas::latest(&storage).await? else {
            let name = branch.unwrap_or(MAIN);
            let hint = suggestion(name, names(&storage).await?.iter().map(String::as_str));
            return Err(Error::not_found(format!("there is no branch `{name}`{hint}")));
        };
        let suffix = |name: Option<&str>| name.map_or_else(String::new, |n| format!("$branch_{n}"));
        let table = self.name.strip_suffix(&suffix(self.storage.branch())).unwrap_or(&self.name);
        let name = format!("{table}{}", suffix(branch));
        let (stored, (dynamic_options, chosen)) = (Arc::new(stored), Default::default());
        Self::of(Recipe { name, storage, stored, dynamic_options, chosen, ..self.recipe() })
    }
}
