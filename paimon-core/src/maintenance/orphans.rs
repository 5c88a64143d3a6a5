//! Removal of files that failed writes and interrupted clean-ups left behind.

use std::time::Duration;

use super::expiry::ago;
use super::naming::{Naming, Role};
use super::retained::retained;
use crate::error::{Error, Result};
use crate::metadata::{Context, strays};
use crate::storage::DatedFile;

const DEFAULT_AGE: Duration = Duration::from_secs(24 * 3600);

/// Gives the orphans, sorted. Younger files may belong to a write that has yet to commit.
pub(crate) async fn remove_orphans(
    context: &Context,
    older_than: Option<i64>,
    is_dry_run: bool,
) -> Result<Vec<DatedFile>> {
    let older_than = older_than.unwrap_or(ago(context, DEFAULT_AGE));
    if older_than > ago(context, Duration::ZERO) {
        return Err(Error::invalid(
            "`older_than` is in the future, so it would take the files of writes in progress",
        ));
    }
    if !is_dry_run {
        strays::remove(context).await?;
    }
    let table = context.storage.on_branch(None);
    let mut files = table.list_dated("").await?;
    let naming = Naming::of(&context.schema);
    files.retain(|file| file.modified < older_than && naming.role(&file.path) == Some(Role::Part));
    let kept = retained(context).await?;
    files.retain(|file| file.path.rsplit('/').next().is_some_and(|name| !kept.contains(name)));
    files.sort_by(|left, right| left.path.cmp(&right.path));
    if !is_dry_run {
        table.delete(&files.iter().map(|file| file.path.clone()).collect::<Vec<_>>()).await?;
    }
    Ok(files)
}
