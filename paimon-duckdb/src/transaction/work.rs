//! What a transaction is to commit. It takes only what Paimon can do as one step, and the swap of a
//! new table for an old one, whose steps are undone if one fails.

use std::fmt::Display;
use std::sync::Arc;

use paimon_core::{
    Catalog, Error, Identifier, Pending, Replacement, Result, SchemaChange, Table, TableAddress,
};

use crate::lake::Lake;
use crate::unsupported;

#[derive(Default)]
pub(super) struct Work {
    /// The name and the catalog that the identifiers are in.
    lake: Option<(String, Arc<dyn Catalog>)>,
    pub database: Option<Database>,
    pub old: Option<Old>,
    /// The old table as the transaction found it, unless it could not be read.
    pub seen: Option<Table>,
    pub new: Option<New>,
    /// Of a new table that has no catalog.
    pub new_folder: Option<String>,
    /// Those of the new table, if there is one.
    pub rows: Option<Rows>,
}

pub(super) struct Database {
    pub name: String,
    /// Set if it is dropped, and not created.
    pub cascade: Option<bool>,
}

/// A table that was there before.
pub(super) struct Old {
    pub name: Identifier,
    pub fate: Fate,
}

pub(crate) enum Fate {
    Altered(Vec<SchemaChange>, Table),
    Renamed(Identifier),
    Dropped,
}

pub(super) struct New {
    pub name: Identifier,
    /// The name that it is created under.
    pub stored_as: Identifier,
    /// Whether its rows go into a rival's table of that name, if one comes first.
    pub may_join: bool,
    /// Set once it is created, which its files do not depend on.
    pub comments: Vec<SchemaChange>,
}

pub(super) struct Rows {
    pub table: Table,
    pub pending: Pending,
}

/// What a name in the transaction stands for.
pub(crate) enum Stored {
    As(Identifier),
    /// A table or a definition that only the transaction has.
    Only(Table),
    Gone,
}

/// What a statement adds to the transaction besides its rows, once it has succeeded.
#[derive(Default)]
pub(crate) struct Opening {
    lake: Option<(String, Arc<dyn Catalog>)>,
    pub(super) rows: Option<Rows>,
    pub(super) new: Option<New>,
    new_folder: Option<String>,
    pub(super) replaced: Option<(Identifier, Option<Table>)>,
}

impl Rows {
    pub(super) async fn begin(table: &Table) -> Result<Self> {
        let pending = table.begin_pending().await.map_err(|error| match error.kind() {
            paimon_core::ErrorKind::Unsupported => {
                unsupported(format!("{error}, and not in a transaction or by CREATE OR REPLACE"))
            }
            _ => error,
        })?;
        Ok(Self { table: table.clone(), pending })
    }
}

impl Opening {
    pub(crate) fn creates(&mut self, address: &TableAddress) {
        match address {
            TableAddress::Path(path, _) => self.new_folder = Some(path.clone()),
            TableAddress::Named(_, name) => {
                self.new = Some(New {
                    name: name.clone(),
                    stored_as: name.clone(),
                    may_join: true,
                    comments: Vec::new(),
                })
            }
            _ => {}
        }
    }

    pub(crate) fn is_in(&mut self, lake: &Lake) {
        self.lake = Some((lake.name.clone(), lake.catalog.clone()));
    }

    pub(crate) async fn abort(self) -> Result<()> {
        match self.rows {
            Some(rows) => rows.pending.abort().await,
            None => Ok(()),
        }
    }
}

impl Work {
    pub(super) fn enter(&mut self, lake: &Lake) {
        self.lake = Some((lake.name.clone(), lake.catalog.clone()));
    }

    pub(super) fn is_in(&self, lake: &Lake) -> bool {
        let is_same = |(name, catalog): &(String, _)| match name.is_empty() {
            true => Arc::ptr_eq(catalog, &lake.catalog),
            false => *name == lake.name,
        };
        self.lake.as_ref().is_some_and(is_same)
    }

    pub(super) fn require_nothing(&self, wanted: impl Display) -> Result<()> {
        match self.database.is_some() || self.old.is_some() || self.rows.is_some() {
            true => Err(self.refusal(wanted)),
            false => Ok(()),
        }
    }

    /// A new table may join the renaming or dropping of an old one, or take the place of the
    /// transaction's own.
    pub(super) fn require_room_for(&self, opening: &Opening) -> Result<()> {
        let Some(New { name, .. }) = &opening.new else { return Ok(()) };
        let replaced = opening.replaced.as_ref().map(|(name, _)| name);
        let replaces_own = self.new.as_ref().is_some_and(|own| Some(&own.name) == replaced);
        let old_is_in_way = self.old.as_ref().is_some_and(|old| {
            matches!(old.fate, Fate::Altered(..)) || opening.replaced.is_some() && !replaces_own
        });
        match self.database.is_some() || old_is_in_way || self.rows.is_some() && !replaces_own {
            true => Err(self.refusal(format_args!("create {name}"))),
            false => Ok(()),
        }
    }

    pub(super) async fn adopt(&mut self, opening: Opening) -> Result<()> {
        let Opening { lake, rows: Some(rows), new, new_folder, replaced } = opening else {
            return Ok(());
        };
        if let (Some((name, seen)), None) = (replaced, &self.new) {
            (self.old, self.seen) = (Some(Old { name, fate: Fate::Dropped }), seen);
        }
        (self.lake, self.new, self.new_folder) = (lake.or(self.lake.take()), new, new_folder);
        match self.rows.replace(rows) {
            Some(earlier) => earlier.pending.abort().await,
            None => Ok(()),
        }
    }

    pub(super) async fn decide(
        &mut self,
        lake: &Lake,
        name: &Identifier,
        fate: Fate,
    ) -> Result<()> {
        let verb = if matches!(fate, Fate::Dropped) { "drop" } else { "rename" };
        let is_in_way = self.database.is_some() || self.rows.is_some() && self.new.is_none();
        match (&mut self.new, &mut self.old, fate) {
            _ if is_in_way => return Err(self.refusal(format_args!("{verb} {name}"))),
            (Some(new), _, Fate::Renamed(to)) if new.name == *name => match new.may_join {
                true => return Err(self.refusal(format_args!("rename {name}"))),
                false => new.name = to,
            },
            (Some(new), ..) if new.name == *name => {
                self.new = None;
                return Opening { rows: self.rows.take(), ..Opening::default() }.abort().await;
            }
            (_, Some(old), fate) if matches!(&old.fate, Fate::Renamed(to) if to == name) => {
                old.fate = fate
            }
            (_, None, fate) => {
                self.seen = lake.catalog.table(name).await.ok();
                self.old = Some(Old { name: name.clone(), fate });
            }
            _ => return Err(self.refusal(format_args!("{verb} {name}"))),
        }
        self.enter(lake);
        Ok(())
    }

    pub(super) fn stored(&self, name: &Identifier) -> Stored {
        let (table, suffix) = name.table.split_at(name.table.find('$').unwrap_or(name.table.len()));
        let plain = Identifier::new(&name.database, table);
        match (&self.new, &self.old, &self.rows) {
            (Some(new), _, Some(rows)) if new.name == *name => Stored::Only(rows.table.clone()),
            (Some(new), ..) if new.name == plain || new.stored_as == plain => Stored::Gone,
            (_, Some(Old { name: own, fate: Fate::Renamed(to) }), _) if *to == plain => {
                Stored::As(Identifier::new(&own.database, format!("{}{suffix}", own.table)))
            }
            (_, Some(Old { name: own, fate: Fate::Altered(_, table) }), _) if own == name => {
                Stored::Only(table.clone())
            }
            (_, Some(Old { name: own, fate: Fate::Renamed(_) | Fate::Dropped }), _)
                if *own == plain =>
            {
                Stored::Gone
            }
            _ if self.database.as_ref().is_some_and(|own| own.name == name.database) => {
                Stored::Gone
            }
            _ => Stored::As(name.clone()),
        }
    }

    pub(super) fn adjust_tables(&self, database: &str, names: &mut Vec<String>) {
        let renamed = self.old.iter().filter_map(|old| match &old.fate {
            Fate::Renamed(to) => Some(to),
            _ => None,
        });
        let added = renamed.chain(self.new.iter().map(|new| &new.name));
        names.extend(added.filter(|name| name.database == database).map(|name| name.table.clone()));
        names.retain(|name| !matches!(self.stored(&Identifier::new(database, name)), Stored::Gone));
        names.sort();
        names.dedup();
    }

    pub(super) async fn abort(self) -> Result<()> {
        Opening { rows: self.rows, ..Opening::default() }.abort().await
    }

    pub(super) async fn commit(mut self) -> Result<()> {
        if let (Some(new), Some(old)) = (&self.new, &self.old)
            && !new.name.to_string().eq_ignore_ascii_case(&old.name.to_string())
        {
            let refusal = self.refusal(format_args!("create {}", new.name));
            return self.abort().await.and(Err(refusal));
        }
        if let Some(table) = &self.seen
            && let Err(error) = table.require_same_definition().await
        {
            return self.abort().await.and(Err(error));
        }
        if let Some(rows) = self.rows.take() {
            rows.pending.commit().await?;
        }
        let Some((_, catalog)) = self.lake else { return Ok(()) };
        match (self.database, self.old, self.new) {
            (Some(Database { name, cascade: None }), ..) => catalog.create_database(&name).await,
            (Some(Database { name, cascade: Some(cascade) }), ..) => {
                catalog.drop_database(&name, cascade).await
            }
            (_, old, Some(new)) => put_in_place(catalog.as_ref(), new, old).await,
            (_, Some(Old { name, fate }), None) => match fate {
                Fate::Altered(changes, _) => catalog.alter_table(&name, &changes).await,
                Fate::Renamed(to) if to == name => Ok(()),
                Fate::Renamed(to) => catalog.rename_table(&name, &to).await,
                Fate::Dropped => catalog.drop_table(&name).await,
            },
            (None, None, None) => Ok(()),
        }
    }

    fn refusal(&self, wanted: impl Display) -> Error {
        let done = match (&self.database, &self.old, &self.rows) {
            (Some(database), ..) => format!("changes database {}", database.name),
            (_, Some(Old { name, fate: Fate::Altered(..) }), _) => format!("alters {name}"),
            (_, Some(Old { name, fate: Fate::Renamed(_) }), _) => format!("renames {name}"),
            (_, Some(Old { name, fate: Fate::Dropped }), _) => format!("drops {name}"),
            (.., rows) => {
                format!("writes to {}", rows.as_ref().map_or("a table", |rows| rows.table.name()))
            }
        };
        unsupported(format!(
            "a transaction that {done} cannot also {wanted}: Paimon commits one table at a time, and \
             its rows apart from its definition"
        ))
    }
}

/// The new table is whole by now.
async fn put_in_place(catalog: &dyn Catalog, new: New, old: Option<Old>) -> Result<()> {
    let replacement = Replacement { name: new.name, stored_as: new.stored_as };
    if !new.comments.is_empty()
        && let Err(error) = catalog.alter_table(&replacement.stored_as, &new.comments).await
    {
        replacement.abandon(catalog).await;
        return Err(error);
    }
    let kept_as = match &old {
        Some(Old { fate: Fate::Renamed(to), .. }) => Some(to),
        _ => None,
    };
    replacement.finish(catalog, old.as_ref().map(|old| &old.name), kept_as).await
}
