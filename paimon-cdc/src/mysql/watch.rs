//! Notices the changes that set off a foreign key's action. The log has the cause but not the effect.

use anyhow::{Context, Result};

use super::bytes::Bytes;
use super::definition::{Cascade, Definition};
use super::rows::{Change, RowsEvent, next_row};

/// `parent` is the definition of the event's table. Without it, any update may be the cause.
pub(super) fn sets_off(event: &RowsEvent, cascade: &Cascade, parent: Option<&Definition>) -> bool {
    if event.table.name != cascade.from || !event.checks_foreign_keys() {
        return false;
    }
    match event.change {
        Change::Insert => false,
        Change::Delete => cascade.on_delete,
        Change::Update if cascade.on_update_of.is_empty() => false,
        Change::Update => parent
            .is_none_or(|parent| changes(event, parent, &cascade.on_update_of).unwrap_or(true)),
    }
}

fn changes(event: &RowsEvent, table: &Definition, columns: &[String]) -> Result<bool> {
    let index = |name: &String| table.columns.iter().position(|column| column.name == *name);
    let indexes: Vec<_> =
        columns.iter().map(index).collect::<Option<_>>().context("a column is gone")?;
    let (layouts, images) = (event.table.layouts(table)?, event.images()?);
    let (mut rest, mut old, mut new) = (Bytes(&images), Vec::new(), Vec::new());
    while !rest.0.is_empty() {
        next_row(&mut rest, &layouts, &mut old)?;
        next_row(&mut rest, &layouts, &mut new)?;
        if indexes.iter().any(|index| old[*index] != new[*index]) {
            return Ok(true);
        }
    }
    Ok(false)
}
