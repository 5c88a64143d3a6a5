//! Gives the lake a table's rows from the log.

use anyhow::{Context, Result};
use paimon_core::RowKind;
use paimon_core::foreign::{Misfit, Value};

use super::bytes::Bytes;
use super::definition::Definition;
use super::describe::source_table;
use super::follow::Follower;
use super::position::Position;
use super::rows::{Cells, Change, RowsEvent, next_row};
use super::values::Reader;
use super::watch::sets_off;
use crate::sync::{Lake, Outage, Rows, SourceName, TableId};

pub(super) struct Followed {
    pub id: TableId,
    pub definition: Definition,
    /// Its own position, until the log has been read up to there.
    pub ahead: Option<Position>,
    /// `None` until the definition has been declared to the lake.
    pub readers: Option<Vec<Reader>>,
}

impl Followed {
    pub(super) fn stored(lake: &Lake, id: TableId) -> Option<Self> {
        let definition = serde_json::from_str(lake.note(id)?).ok()?;
        Some(Self {
            id,
            definition,
            ahead: Some(lake.position_of(id)?.parse().ok()?),
            readers: None,
        })
    }

    /// Only the event is to blame for an error, and never the lake.
    fn add(&self, event: &RowsEvent, with_old_rows: bool, rows: &mut Rows) -> Result<()> {
        let (layouts, images) = (event.table.layouts(&self.definition)?, event.images()?);
        let (mut rest, mut old, mut new) = (Bytes(&images), Vec::new(), Vec::new());
        let key = self.definition.key_indexes();
        while !rest.0.is_empty() {
            if event.change == Change::Update {
                next_row(&mut rest, &layouts, &mut old)?;
            }
            next_row(&mut rest, &layouts, &mut new)?;
            let kind = match event.change {
                Change::Insert => RowKind::Insert,
                Change::Delete => RowKind::Delete,
                Change::Update => {
                    if with_old_rows || key.iter().any(|index| old[*index] != new[*index]) {
                        self.add_row(&old, RowKind::UpdateBefore, rows)?;
                    }
                    RowKind::UpdateAfter
                }
            };
            self.add_row(&new, kind, rows)?;
        }
        Ok(())
    }

    #[inline]
    fn add_row(&self, cells: &Cells<'_>, kind: RowKind, rows: &mut Rows) -> Result<()> {
        for (index, (reader, cell)) in self.readers.iter().flatten().zip(cells).enumerate() {
            let value = cell.map_or(Ok(Value::Null), |bytes| reader.logged(bytes));
            rows.push(
                index,
                &value
                    .with_context(|| format!("column `{}`", self.definition.columns[index].name))?,
            );
        }
        rows.end(kind);
        Ok(())
    }
}

impl Follower<'_> {
    pub(super) async fn take_rows(&mut self, event: &RowsEvent) -> Result<()> {
        let name = &event.table.name;
        let id = self.table(name).filter(|id| self.lake.is_following(*id));
        self.mind_foreign_keys(event, id.is_some());
        let Some(id) = id else { return Ok(()) };
        if self.tables.get(name).is_some_and(|table| table.readers.is_none()) {
            self.declare(name).await?;
            self.server.hang_up().await;
        }
        let Some(table) = self.tables.get(name).filter(|_| self.lake.is_following(id)) else {
            return Ok(());
        };
        let with_old_rows = table.definition.key.is_empty() || self.lake.wants_old_rows(id);
        let rows = self.lake.rows(id)?;
        rows.set_time(self.log.time());
        match table.add(event, with_old_rows, rows) {
            Ok(()) if rows.is_full() => self.lake.flush(id).await?,
            Ok(()) => {}
            Err(error) if error.is::<Misfit>() => self.lake.stop(id, format!("{error:#}")),
            Err(error) => self.lake.request_copy(id, format!("{error:#}")),
        }
        Ok(())
    }

    /// Gives the lake the table's present definition.
    pub(super) async fn declare(&mut self, name: &SourceName) -> Result<()> {
        let Some(table) = self.tables.get_mut(name) else { return Ok(()) };
        let readers = match self.server.readers(&table.definition, &self.request.type_mapping).await
        {
            Err(error) if !error.is::<Outage>() => {
                self.lake.request_copy(table.id, format!("{error:#}"));
                return Ok(());
            }
            readers => readers?,
        };
        let declared = source_table(&table.definition, &readers)?;
        table.readers = Some(readers);
        self.lake.declare(table.id, declared, &self.log.position.to_string()).await
    }

    /// `is_known` says that the definition of the event's table is that of the event's time.
    fn mind_foreign_keys(&mut self, event: &RowsEvent, is_known: bool) {
        let name = &event.table.name;
        let Some(dependents) = self.dependents.get(name) else { return };
        let parent = self.tables.get(name).filter(|_| is_known).map(|table| &table.definition);
        let is_reached = |dependent: &&SourceName| {
            let table = self.tables.get(dependent).filter(|table| self.lake.is_following(table.id));
            table.is_some_and(|it| {
                it.definition.cascades.iter().any(|it| sets_off(event, it, parent))
            })
        };
        for dependent in Vec::from_iter(dependents.iter().filter(is_reached).cloned()) {
            self.copy_again(
                &dependent,
                format!("a change of {name} may have reached it by a foreign key"),
            );
        }
    }
}
