//! Asks the server what a table is like now.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result};
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Row};
use paimon_core::DataType;

use super::definition::{Cascade, Definition, Kind};
use super::errors::{Explained, NO_SUCH_TABLE, TABLE_DENIED, has_code};
use super::server::{Server, rows_of};
use super::sql::{ForeignKey, parse_create, qualified, quoted};
use super::values::Reader;
use crate::sync::{SourceColumn, SourceName, SourceTable};

/// The foreign keys of the tables that have been looked at.
pub(super) type Ancestry = HashMap<SourceName, Vec<ForeignKey>>;

/// A table as the server shows it now. `None` if there is no such table.
pub(super) async fn shown(
    connection: &mut Conn,
    name: &SourceName,
) -> Result<Option<(Definition, Vec<ForeignKey>)>> {
    let sql = format!("SHOW CREATE TABLE {}", qualified(name));
    let rows = match rows_of::<Row>(connection, &sql).await {
        Err(error) if has_code(&error, &NO_SUCH_TABLE) => return Ok(None),
        rows => rows?,
    };
    // A default value may be any bytes.
    let text = rows.first().and_then(|row| row.get_opt::<Vec<u8>, _>(1)?.ok());
    parse_create(&String::from_utf8_lossy(&text.context("it has no definition")?), &name.database)
}

impl Server {
    /// The table as it is shown, and with all that can be found out besides.
    pub(super) async fn describe(
        &mut self,
        name: &SourceName,
        ancestry: &mut Ancestry,
    ) -> Result<Option<(Definition, Definition)>> {
        let (plain, keys) = match shown(self.connection().await?, name).await {
            Err(error) if has_code(&error, &TABLE_DENIED) => {
                let grant =
                    format!("GRANT SELECT ON {} TO {};", qualified(name), self.account().await?);
                return Err(error.context(format!("it may not be read: run {grant}")));
            }
            Ok(None) => return Ok(None),
            found => found?.context("it has no definition")?,
        };
        ancestry.insert(name.clone(), keys);
        let mut whole =
            Definition { cascades: self.cascades(name, ancestry).await?, ..plain.clone() };
        for column in &mut whole.columns {
            self.spell_labels(name, &column.name, &mut column.kind).await?;
        }
        Ok(Some((plain, whole)))
    }

    /// Walks up the foreign keys, from what changes a table to what changes that.
    async fn cascades(
        &mut self,
        name: &SourceName,
        ancestry: &mut Ancestry,
    ) -> Result<Vec<Cascade>> {
        let mut found: Vec<Cascade> = Vec::new();
        // A table, and the changes of it that matter. `None` stands for all.
        let mut waiting = vec![(name.clone(), None::<Cascade>)];
        while let Some((table, matters)) = waiting.pop() {
            if !ancestry.contains_key(&table) {
                let keys = match shown(self.connection().await?, &table).await {
                    Err(error) if has_code(&error, &TABLE_DENIED) => None,
                    shown => shown?,
                };
                ancestry.insert(table.clone(), keys.map(|(_, keys)| keys).unwrap_or_default());
            }
            for key in ancestry.get(&table).into_iter().flatten() {
                let deletes_matter = matters.as_ref().is_none_or(|it| it.on_delete);
                let updates_matter = matters.as_ref().is_none_or(|it| {
                    key.columns.iter().any(|column| it.on_update_of.contains(column))
                });
                let updates = key.update_acts && updates_matter;
                let cascade = Cascade {
                    from: self.name(&key.parent.database, &key.parent.table),
                    on_delete: key.delete_cascades && deletes_matter
                        || key.delete_sets_null && updates_matter,
                    on_update_of: if updates { key.parent_columns.clone() } else { Vec::new() },
                };
                if (cascade.on_delete || updates) && !found.contains(&cascade) {
                    waiting.push((cascade.from.clone(), Some(cascade.clone())));
                    found.push(cascade);
                }
            }
        }
        Ok(found)
    }

    /// The server shows `?` for a character of four bytes, so such labels are learnt from the rows.
    async fn spell_labels(
        &mut self,
        table: &SourceName,
        column: &str,
        kind: &mut Kind,
    ) -> Result<()> {
        let is_set = matches!(kind, Kind::Set(_));
        let (Kind::Enum(labels) | Kind::Set(labels)) = kind else { return Ok(()) };
        let is_doubtful = |label: &Option<String>| label.as_ref().is_none_or(|it| it.contains('?'));
        let doubtful: HashSet<_> =
            (0..labels.len()).filter(|at| is_doubtful(&labels[*at])).collect();
        if doubtful.is_empty() {
            return Ok(());
        }
        doubtful.iter().for_each(|index| labels[*index] = None);
        let (column, table) = (quoted(column), qualified(table));
        let sql = format!(
            "SELECT DISTINCT CAST({column} AS UNSIGNED), CONVERT({column} USING utf8mb4) FROM {table} \
             WHERE {column} IS NOT NULL"
        );
        let values: Vec<(u64, Vec<u8>)> = self.connection().await?.query(sql).await.explained()?;
        for (number, text) in values {
            let text = String::from_utf8_lossy(&text);
            let spelled: Vec<(usize, &str)> = match is_set {
                true => (0..64).filter(|bit| number >> bit & 1 == 1).zip(text.split(',')).collect(),
                false => vec![((number as usize).wrapping_sub(1), &*text)],
            };
            for (index, label) in spelled.into_iter().filter(|(index, _)| doubtful.contains(index))
            {
                labels[index] = Some(label.into());
            }
        }
        Ok(())
    }
}

/// The definition as the pipeline takes it.
pub(super) fn source_table(definition: &Definition, readers: &[Reader]) -> Result<SourceTable> {
    let columns = definition.columns.iter().zip(readers).map(|(column, reader)| SourceColumn {
        id: Some(column.id),
        name: column.name.clone(),
        data_type: DataType::new(reader.lake_type.clone()).with_nullable(column.is_nullable),
        comment: column.comment.clone(),
    });
    let key =
        definition.key_indexes().into_iter().map(|index| definition.columns[index].name.clone());
    Ok(SourceTable {
        columns: columns.collect(),
        key: key.collect(),
        comment: definition.comment.clone(),
        note: serde_json::to_string(definition)?,
    })
}
