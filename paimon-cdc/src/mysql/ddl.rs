//! Follows the statements in the log that create, alter, rename and drop tables.

use anyhow::Result;

use super::follow::Follower;
use super::sql::{Altered, Effect, Statement, alter};
use crate::sync::SourceName;

impl Follower<'_> {
    pub(super) async fn take_statement(&mut self, statement: &Statement) -> Result<()> {
        for effect in statement.effects() {
            match &effect {
                Effect::Create { table, if_absent: true } if self.tables.contains_key(table) => {}
                Effect::Create { table, if_absent: true } => {
                    self.table(table);
                    self.doubt_dependents(table);
                }
                Effect::Create { table, .. } => self.rewrite(table, "it was created anew"),
                Effect::Rewrite(table) => self.rewrite(table, "a statement has rewritten it"),
                Effect::Alter(table) => self.alter(table, statement).await?,
                Effect::Rename(pairs) => self.rename(pairs).await?,
                Effect::Truncate(table) => {
                    if let Some(id) = self.table(table) {
                        self.lake.truncate(id).await?;
                    }
                }
                Effect::Drop(table) => self.forget(table),
                Effect::DropDatabase(_) => {
                    self.touched_by(&effect).iter().for_each(|it| self.forget(it))
                }
                Effect::Writes(_) => {
                    let why = "a session logged a statement and not its rows: its binlog_format is not ROW";
                    self.touched_by(&effect).iter().for_each(|name| self.copy_again(name, why));
                }
            }
        }
        Ok(())
    }

    fn touched_by(&self, effect: &Effect) -> Vec<SourceName> {
        let names = self.lake.tables().into_iter().map(|id| self.lake.name(id));
        names.filter(|name| effect.touches(name)).cloned().collect()
    }

    fn forget(&mut self, name: &SourceName) {
        if let Some(id) = self.table(name) {
            self.lake.forget(id);
            self.tables.remove(name);
        }
    }

    fn rewrite(&mut self, name: &SourceName, why: &str) {
        self.copy_again(name, why);
        self.doubt_dependents(name);
    }

    /// What they know of the foreign keys above them may be out of date.
    fn doubt_dependents(&mut self, name: &SourceName) {
        for dependent in self.dependents.get(name).cloned().unwrap_or_default() {
            if self.tables.contains_key(&dependent) {
                self.copy_again(
                    &dependent,
                    format!("its foreign keys reach {name}, which has changed"),
                );
            }
        }
    }

    async fn alter(&mut self, name: &SourceName, statement: &Statement) -> Result<()> {
        let why = "ALTER TABLE may have changed its values";
        let is_followed = self.table(name).is_some_and(|id| self.lake.is_following(id));
        let Some(table) = self.tables.get_mut(name).filter(|_| is_followed) else {
            self.rewrite(name, why);
            return Ok(());
        };
        match alter(&table.definition, statement, self.server.is_mariadb) {
            Altered::Unknown => self.rewrite(name, why),
            Altered::To(definition) if definition == table.definition => {}
            Altered::To(definition) => {
                let old = std::mem::replace(&mut table.definition, definition);
                let renames = old.columns.iter().any(|was| {
                    table.definition.columns.iter().any(|it| it.id == was.id && it.name != was.name)
                });
                let cascades = self.tables.values().flat_map(|table| &table.definition.cascades);
                if renames
                    && cascades
                        .into_iter()
                        .any(|it| it.from == *name && !it.on_update_of.is_empty())
                {
                    self.doubt_dependents(name);
                }
                self.declare(name).await?;
            }
        }
        Ok(())
    }

    async fn rename(&mut self, pairs: &[(SourceName, SourceName)]) -> Result<()> {
        for (from, to) in pairs {
            self.doubt_dependents(from);
            self.doubt_dependents(to);
            // When another table takes the name, as in an online schema change, the lake's stays.
            let is_replaced = pairs.iter().any(|(_, other)| other == from);
            let is_new = !self.tables.contains_key(to) && self.server.serves(&to.database);
            let id = self.table(from).filter(|id| self.lake.is_following(*id));
            let Some(id) = id.filter(|_| is_new && !is_replaced) else {
                self.forget(from);
                self.copy_again(to, format!("{from} has taken its name"));
                continue;
            };
            let renamed = self.lake.rename(id, to.clone(), &self.log.position.to_string()).await?;
            let table = self.tables.remove(from).filter(|_| renamed == Some(id));
            for cascade in table.iter().flat_map(|table| &table.definition.cascades) {
                self.dependents.entry(cascade.from.clone()).or_default().push(to.clone());
            }
            self.tables.extend(table.map(|table| (to.clone(), table)));
        }
        Ok(())
    }
}
