//! `ALTER TABLE` of columns, which keeps the computed ones in their places and in working order.

use paimon_core::{ColumnPosition, SchemaChange, Table};

use super::{COMMENT, Column, Outline, Watermark};
use crate::SqlSession;
use crate::error::{Failure, Result, no_such_column};
use crate::syntax::ColumnChange;

impl SqlSession {
    /// The changes to the stored columns and to the options that have this effect.
    pub(crate) async fn stored_changes(
        &self,
        table: &Table,
        asked: Vec<ColumnChange>,
    ) -> Result<Vec<SchemaChange>> {
        let mut outline = Outline::of(table.schema());
        let (before, mut changes) = (outline.options(), Vec::new());
        let is_plain = |change: &ColumnChange| matches!(change, ColumnChange::Stored(_));
        let is_plain = before.is_empty() && asked.iter().all(is_plain);
        for change in asked {
            match change {
                ColumnChange::Stored(change) if is_plain => changes.push(change),
                other => changes.extend(outline.apply(other)?),
            }
        }
        if !outline.options().is_empty() {
            let mut schema = table.as_altered(&changes).await?.schema().clone();
            outline.store(&mut schema);
            self.complete_outline(&mut schema).await?;
            outline = Outline::of(&schema);
        }
        let after = outline.options();
        let gone = before.into_keys().filter(|key| !after.contains_key(key));
        changes.extend(gone.map(|key| SchemaChange::RemoveOption { key }));
        changes
            .extend(after.into_iter().map(|(key, value)| SchemaChange::SetOption { key, value }));
        Ok(changes)
    }
}

impl Outline {
    /// Gives what is left for the stored columns.
    fn apply(&mut self, change: ColumnChange) -> Result<Option<SchemaChange>> {
        match change {
            ColumnChange::Stored(change) => return self.follow(change),
            ColumnChange::Computed { column, position, is_new } => {
                let mut at = self.columns.len();
                if !is_new {
                    at = self.find(&column.name)?;
                    if self.columns.remove(at).is_stored() {
                        let name = &column.name;
                        return Err(Failure::invalid(format!(
                            "`{name}` is stored, and cannot become a computed column"
                        )));
                    }
                }
                let at = position.map_or(Ok(at), |position| self.slot(&position))?;
                self.columns.insert(at, column);
            }
            ColumnChange::Watermark { new, replaces } => {
                self.set_watermark(new, replaces)?;
            }
        }
        Ok(None)
    }

    fn set_watermark(&mut self, new: Watermark, replaces: bool) -> Result<()> {
        match (self.watermark.definition().is_some(), replaces) {
            (true, false) => Err(Failure::invalid("the table has a watermark; MODIFY or DROP it")),
            (false, true) => Err(Failure::invalid("the table has no watermark")),
            _ => {
                self.watermark = new;
                Ok(())
            }
        }
    }

    fn follow(&mut self, mut change: SchemaChange) -> Result<Option<SchemaChange>> {
        let mut is_stored = true;
        match &mut change {
            SchemaChange::AddColumn { parent, field, position } if parent.is_empty() => {
                let at = position.as_ref().map_or(Ok(self.columns.len()), |it| self.slot(it))?;
                self.columns.insert(at, Column::stored(&field.name));
                position.iter_mut().for_each(|position| *position = self.among_stored(at));
            }
            SchemaChange::MoveColumn { column, position }
                if *position != ColumnPosition::After(column.clone()) =>
            {
                let moved = self.columns.remove(self.find(column)?);
                let at = self.slot(position)?;
                (is_stored, *position) = (moved.is_stored(), self.among_stored(at));
                self.columns.insert(at, moved);
            }
            SchemaChange::DropColumn { path } if path.len() == 1 => {
                is_stored = self.columns.remove(self.find(&path[0])?).is_stored();
            }
            SchemaChange::RenameColumn { path, name } if path.len() == 1 => {
                let at = self.find(&path[0])?;
                self.columns[at].name.clone_from(name);
                is_stored = self.columns[at].is_stored();
            }
            SchemaChange::SetComment { path, comment: Some(comment) } if path.len() == 1 => {
                let at = self.find(&path[0])?;
                is_stored = self.columns[at].is_stored();
                if !is_stored {
                    self.columns[at].parts.insert(COMMENT.into(), comment.clone());
                }
            }
            _ => {}
        }
        Ok(is_stored.then_some(change))
    }

    fn find(&self, name: &str) -> Result<usize> {
        let names = || self.columns.iter().map(|column| column.name.as_str());
        names().position(|own| own == name).ok_or_else(|| no_such_column(name, name, names()))
    }

    fn slot(&self, position: &ColumnPosition) -> Result<usize> {
        match position {
            ColumnPosition::After(name) => Ok(self.find(name)? + 1),
            _ => Ok(0),
        }
    }

    fn among_stored(&self, at: usize) -> ColumnPosition {
        let before = self.columns[..at].iter().rfind(|column| column.is_stored());
        before.map_or(ColumnPosition::First, |column| ColumnPosition::After(column.name.clone()))
    }
}
