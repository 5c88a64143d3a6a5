//! `CREATE [OR REPLACE] TABLE [AS]`.

use paimon_core::{ErrorKind, Identifier, Replacement, Result, Schema, Table, Write, WriteMode};

use super::work::{New, Rows};
use super::{Opening, Stored, Transaction, open};
use crate::bridge::ffi::IfExists;
use crate::lake::{Lake, taken};

impl Transaction {
    pub(crate) async fn create_empty(
        &self,
        lake: &Lake,
        name: &Identifier,
        schema: &Schema,
        if_exists: IfExists,
    ) -> Result<()> {
        // A table that is only read, such as an object table, has no write that could create it.
        if !self.is_explicit && lake.locate(&name.database, &name.table).await?.is_none() {
            return match lake.catalog.create_table(name, schema.clone()).await {
                Err(e) if e.kind() == ErrorKind::AlreadyExists && if_exists == IfExists::Keep => {
                    Ok(())
                }
                other => other.map(drop),
            };
        }
        let mut opening = Opening::default();
        match self.create(lake, name, schema, if_exists, &mut opening).await {
            Ok(Some(write)) => self.take_write(opening, write).await.map(drop),
            other => opening.abort().await.and(other.map(drop)),
        }
    }

    /// The write of the table's first rows, unless the table is there and is to be kept.
    pub(crate) async fn create(
        &self,
        lake: &Lake,
        name: &Identifier,
        schema: &Schema,
        if_exists: IfExists,
        opening: &mut Opening,
    ) -> Result<Option<Write>> {
        let existing = lake.locate(&name.database, &name.table).await?;
        match (&existing, if_exists) {
            (Some(_), IfExists::Keep) => return Ok(None),
            (Some((name, _)), IfExists::Refuse) => return Err(taken(format_args!("table {name}"))),
            _ => {}
        }
        // Until the commit, the old table has the name and the folder.
        let is_free = existing.is_none() && matches!(self.stored(lake, name).await, Stored::As(_));
        let stored_as = if is_free { name.clone() } else { Replacement::of(name).stored_as };
        let draft = self.pinned(&lake.catalog.draft_table(&stored_as, schema.clone()).await?)?;
        if is_free && !self.is_explicit {
            return draft.begin_write(WriteMode::Append).await.map(Some);
        }
        let rows = Rows::begin(&draft).await?;
        if let Some((own, Ok(table))) = &existing
            && own == name
            && table.schema() == draft.schema()
        {
            rows.pending.abort().await?;
            return self.overwrite(table, opening).await.map(Some);
        }
        let table = draft.within(&opening.rows.insert(rows).pending)?;
        opening.new =
            Some(New { name: name.clone(), stored_as, may_join: false, comments: Vec::new() });
        opening.replaced = existing.map(|(name, table)| (name, table.ok()));
        opening.is_in(lake);
        open(&mut self.work.lock().await)?.require_room_for(opening)?;
        table.begin_write(WriteMode::Append).await.map(Some)
    }

    /// A replacement of the same definition is one snapshot, and keeps the table's history.
    async fn overwrite(&self, table: &Table, opening: &mut Opening) -> Result<Write> {
        let whole = [("dynamic-partition-overwrite".to_owned(), "false".to_owned())];
        let table = self.for_writing(table, opening).await?.with_options(whole.into()).await?;
        table.begin_write(WriteMode::Overwrite { partition: Vec::new() }).await
    }
}
