//! A catalog as one transaction sees it, with DuckDB's rules for names.

use std::sync::Arc;

use futures::{StreamExt, stream};
use paimon_core::{Catalog, Error, ErrorKind, Identifier, Result, Table};

use crate::bridge::ffi::{Alteration, Arguments, Definition, Entry, IfExists};
use crate::bridge::{Answer, Columns, awaited, guarded};
use crate::change::{Change, Target};
use crate::names::matching;
use crate::source::Source;
use crate::transaction::{Fate, Stored, Transaction};
use crate::{definition, invalid, unless_missing, unsupported};

pub(crate) const DEFAULT_DATABASE: &str = "default";
const SYSTEM_DATABASE: &str = "sys";
/// How many tables a listing opens at a time.
const OPENED_TOGETHER: usize = 16;

#[derive(Clone)]
pub(crate) struct Lake {
    /// Empty unless it is attached.
    pub(crate) name: String,
    pub(crate) catalog: Arc<dyn Catalog>,
    transaction: Transaction,
}

impl Lake {
    pub(crate) fn new(name: &str, catalog: Arc<dyn Catalog>, transaction: &Transaction) -> Self {
        Self { name: name.into(), catalog, transaction: transaction.clone() }
    }

    pub(crate) fn databases(&self) -> Answer<Vec<String>> {
        awaited(self.list_databases())
    }

    /// Its stored name, or else nothing.
    pub(crate) fn find_database(&self, name: &str) -> Answer<String> {
        awaited(self.database(name)).map(Option::unwrap_or_default)
    }

    pub(crate) fn table_names(&self, database: &str) -> Answer<Vec<String>> {
        awaited(self.list_tables(database))
    }

    pub(crate) fn tables(&self, database: &str) -> Answer<Vec<Entry>> {
        awaited(async {
            let open = async |name: String| {
                let table = self.open(&Identifier::new(database, &name)).await;
                self.entry(name, table)
            };
            let names = stream::iter(self.list_tables(database).await?);
            Ok(names.map(open).buffered(OPENED_TOGETHER).collect().await)
        })
    }

    /// One or none.
    pub(crate) fn find_table(
        &self,
        database: &str,
        name: &str,
        version: &Arguments,
    ) -> Answer<Vec<Entry>> {
        awaited(async {
            let Some((name, mut table)) = self.locate(database, name).await? else {
                return Ok(Vec::new());
            };
            if let Ok(newest) = &table {
                table = Ok(newest.at(&version.version()).await?);
            }
            Ok(vec![self.entry(name.table, table)])
        })
    }

    pub(crate) fn create_database(&self, name: &str, if_exists: IfExists) -> Answer<()> {
        awaited(async {
            match (self.database(name).await?, if_exists) {
                (None, _) => self.transaction.change_database(self, name, None).await,
                (_, IfExists::Keep) => Ok(()),
                (_, IfExists::Replace) => {
                    Err(unsupported("a Paimon database cannot be replaced; drop it first"))
                }
                (Some(name), _) => Err(taken(format_args!("database {name}"))),
            }
        })
    }

    pub(crate) fn drop_database(&self, name: &str, cascade: bool) -> Answer<()> {
        awaited(async {
            if !cascade && !self.list_tables(name).await?.is_empty() {
                return Err(invalid(format!(
                    "database {name} has tables; drop them, or add CASCADE"
                )));
            }
            self.transaction.change_database(self, name, Some(cascade)).await
        })
    }

    pub(crate) fn create(
        &self,
        database: &str,
        definition: &Definition,
        types: &Columns,
        if_exists: IfExists,
    ) -> Answer<Box<Change>> {
        guarded(|| {
            let name = Identifier::new(database, &definition.name);
            let schema = definition::to_schema(definition, &types.0)?;
            let target = Target::Create { lake: self.clone(), name, schema, if_exists };
            Ok(Change::new(&self.transaction, target))
        })
    }

    pub(crate) fn alter(
        &self,
        database: &str,
        table: &str,
        alteration: &Alteration,
        types: &Columns,
    ) -> Answer<()> {
        awaited(async {
            let name = Identifier::new(database, table);
            let changes =
                definition::to_changes(self.open(&name).await?.schema(), alteration, &types.0)?;
            match changes.is_empty() {
                true => Ok(()),
                false => self.transaction.alter(self, &name, changes).await,
            }
        })
    }

    pub(crate) fn rename(&self, database: &str, table: &str, name: &str) -> Answer<()> {
        awaited(async {
            let names = self.list_tables(database).await?;
            if let Some(other) = names.iter().find(|n| *n != table && n.eq_ignore_ascii_case(name))
            {
                return Err(taken(format_args!("table {database}.{other}")));
            }
            let fate = Fate::Renamed(Identifier::new(database, name));
            self.transaction.decide(self, &Identifier::new(database, table), fate).await
        })
    }

    pub(crate) fn drop_table(&self, database: &str, table: &str) -> Answer<()> {
        awaited(self.transaction.decide(self, &Identifier::new(database, table), Fate::Dropped))
    }

    /// A table's stored name, and the table or why it cannot be read.
    pub(crate) async fn locate(
        &self,
        database: &str,
        table: &str,
    ) -> Result<Option<(Identifier, Result<Table>)>> {
        let name = Identifier::new(database, table);
        if let Ok(found) = self.open(&name).await {
            return Ok(Some((name, Ok(found))));
        }
        match self.database(database).await? {
            Some(database) => self.search(&database, table).await,
            None => Ok(None),
        }
    }

    /// The name for a table that is missing.
    pub(crate) async fn unused(&self, name: &Identifier) -> Result<Identifier> {
        let database =
            self.database(&name.database).await?.unwrap_or_else(|| name.database.clone());
        let name = Identifier::new(database, &name.table);
        match self.transaction.stored(self, &name).await {
            Stored::Gone => Err(gone(&name)),
            _ => Ok(name),
        }
    }

    pub(crate) async fn list_databases(&self) -> Result<Vec<String>> {
        let mut names = unless_missing(self.catalog.list_databases().await)?.unwrap_or_default();
        if !names.iter().any(|name| name == DEFAULT_DATABASE) {
            names.push(DEFAULT_DATABASE.into());
        }
        self.transaction.adjust_databases(self, &mut names).await;
        names.sort();
        Ok(names)
    }

    pub(crate) async fn list_tables(&self, database: &str) -> Result<Vec<String>> {
        let mut names =
            unless_missing(self.catalog.list_tables(database).await)?.unwrap_or_default();
        self.transaction.adjust_tables(self, database, &mut names).await;
        names.sort();
        Ok(names)
    }

    async fn database(&self, name: &str) -> Result<Option<String>> {
        match name {
            DEFAULT_DATABASE => Ok(Some(name.into())),
            _ if name.eq_ignore_ascii_case(SYSTEM_DATABASE) => Ok(Some(SYSTEM_DATABASE.into())),
            _ => Ok(matching(name, &self.list_databases().await?)?.cloned()),
        }
    }

    /// For a name that does not open as it is spelled.
    async fn search(
        &self,
        database: &str,
        table: &str,
    ) -> Result<Option<(Identifier, Result<Table>)>> {
        if database == SYSTEM_DATABASE {
            let name = Identifier::new(database, table.to_ascii_lowercase());
            return Ok(unless_missing(self.open(&name).await)?.map(|table| (name, Ok(table))));
        }
        let (mut parts, names) = (table.split('$'), self.list_tables(database).await?);
        let Some(mut stored) = matching(parts.next().unwrap_or(table), &names)?.cloned() else {
            return Ok(None);
        };
        for suffix in parts {
            let is_branch = suffix.starts_with("branch_");
            stored += &format!(
                "${}",
                if is_branch { suffix.into() } else { suffix.to_ascii_lowercase() }
            );
        }
        let name = Identifier::new(database, stored);
        let table = self.open(&name).await;
        Ok(Some((name, table)))
    }

    async fn open(&self, name: &Identifier) -> Result<Table> {
        match self.transaction.stored(self, name).await {
            Stored::As(name) => self.transaction.pinned(&self.catalog.table(&name).await?),
            Stored::Only(table) => self.transaction.pinned(&table),
            Stored::Gone => Err(gone(name)),
        }
    }

    fn entry(&self, name: String, table: Result<Table>) -> Entry {
        Entry { name, source: Source::of_table(&self.transaction, table) }
    }
}

pub(crate) fn taken(what: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::AlreadyExists, format!("{what} already exists"))
}

fn gone(name: &Identifier) -> Error {
    Error::new(ErrorKind::NotFound, format!("table {name} does not exist in this transaction"))
}
