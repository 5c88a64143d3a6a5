//! A session's catalogs, and what a name refers to among them.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::catalog::TableProvider;
use paimon_core::{Catalog, Controls, ErrorKind, Identifier, Table, View, open_catalog};

use super::error::{Failure, Result};
use super::table_options::{Access, TableOptions};
use super::temporary::Temporary;
use super::{Options, merge_schema};

const FIRST_CATALOG: &str = "paimon";
const DEFAULT_DATABASE: &str = "default";

pub(super) struct Catalogs {
    by_name: BTreeMap<String, Arc<dyn Catalog>>,
    pub(super) current: String,
    pub(super) current_database: String,
    /// Scripts written for Flink often create a catalog with the first one's name.
    first_is_replaceable: bool,
    /// What the program has registered. It hides the current database's table of that name.
    pub(super) registered: BTreeMap<String, Registered>,
    pub(super) table_options: TableOptions,
    /// The texts of the temporary SQL functions, by their names.
    pub(super) functions: BTreeMap<String, String>,
    /// Those of the statement that is running.
    controls: Controls,
}

pub(super) enum Registered {
    Table(Table),
    Provider(Arc<dyn TableProvider>),
    /// A temporary one, with the catalog and the database that were current when it was made.
    View(View, [String; 2]),
    Temporary(Box<Temporary>),
}

impl Catalogs {
    pub(super) fn new(first: Option<Arc<dyn Catalog>>) -> Self {
        Self {
            by_name: first.into_iter().map(|first| (FIRST_CATALOG.to_owned(), first)).collect(),
            current: FIRST_CATALOG.to_owned(),
            current_database: DEFAULT_DATABASE.to_owned(),
            first_is_replaceable: true,
            registered: BTreeMap::new(),
            table_options: TableOptions::default(),
            functions: BTreeMap::new(),
            controls: Controls::default(),
        }
    }

    /// Puts every table that is opened from now on under these controls.
    pub(super) fn control(&mut self, controls: Controls) {
        self.by_name.values_mut().for_each(|catalog| *catalog = catalog.with_controls(&controls));
        self.controls = controls;
    }

    pub(super) fn controls(&self) -> &Controls {
        &self.controls
    }

    pub(super) fn names(&self) -> Vec<String> {
        self.by_name.keys().cloned().collect()
    }

    pub(super) fn get(&self, name: &str) -> Result<&dyn Catalog> {
        self.by_name.get(name).map(Arc::as_ref).ok_or_else(|| {
            let message = match self.names().join(", ") {
                known if known.is_empty() => "the statement needs a catalog".to_owned(),
                known => format!("there is no catalog `{name}`, only {known}"),
            };
            Failure::new(ErrorKind::NotFound, message)
        })
    }

    pub(super) async fn create(
        &mut self,
        name: String,
        if_not_exists: bool,
        options: Options,
    ) -> Result<()> {
        let replaces_first = name == FIRST_CATALOG && self.first_is_replaceable;
        if self.by_name.contains_key(&name) && !replaces_first {
            let taken = format!("catalog `{name}` already exists");
            return if if_not_exists {
                Ok(())
            } else {
                Err(Failure::new(ErrorKind::AlreadyExists, taken))
            };
        }
        let catalog = open_catalog(options).await?;
        if name == self.current {
            DEFAULT_DATABASE.clone_into(&mut self.current_database);
        }
        self.first_is_replaceable &= !replaces_first;
        self.by_name.insert(name, catalog);
        Ok(())
    }

    pub(super) fn remove(&mut self, name: &str, if_exists: bool) -> Result<()> {
        if name == self.current {
            return Err(Failure::invalid(format!("catalog `{name}` is in use; USE another first")));
        }
        if !if_exists {
            self.get(name)?;
        }
        self.by_name.remove(name);
        Ok(())
    }

    pub(super) fn use_catalog(&mut self, name: String) -> Result<()> {
        self.get(&name)?;
        if name != self.current {
            (self.current, self.current_database) = (name, DEFAULT_DATABASE.to_owned());
        }
        Ok(())
    }

    pub(super) async fn use_database(&mut self, name: &[String]) -> Result<()> {
        let (catalog, database) = self.split_database(name)?;
        let known = match self.get(catalog)?.list_databases().await {
            // A warehouse that has yet to be started has this one too.
            Err(error)
                if error.kind() == ErrorKind::NotFound
                    && (database == DEFAULT_DATABASE || self.by_name.contains_key(database)) =>
            {
                vec![DEFAULT_DATABASE.to_owned()]
            }
            other => other?,
        };
        if !known.iter().any(|known| known == database) {
            // Spark's `USE` also takes the name of a catalog.
            if name.len() == 1 && self.by_name.contains_key(database) {
                return self.use_catalog(database.to_owned());
            }
            let hint = paimon_core::suggestion(database, known.iter().map(String::as_str));
            let message = format!("catalog `{catalog}` has no database `{database}`{hint}");
            return Err(Failure::new(ErrorKind::NotFound, message));
        }
        (self.current, self.current_database) = (catalog.to_owned(), database.to_owned());
        Ok(())
    }

    /// The names of the catalog and the database in `[catalog.]database`; the current ones if empty.
    pub(super) fn split_database<'a>(&'a self, name: &'a [String]) -> Result<(&'a str, &'a str)> {
        match name {
            [] => Ok((&self.current, &self.current_database)),
            [database] => Ok((&self.current, database)),
            [catalog, database] => Ok((catalog, database)),
            _ => Err(Failure::invalid(format!("`{}` is not a [catalog.]database", name.join(".")))),
        }
    }

    pub(super) fn database<'a>(&'a self, name: &'a [String]) -> Result<(&'a dyn Catalog, &'a str)> {
        let (catalog, database) = self.split_database(name)?;
        Ok((self.get(catalog)?, database))
    }

    /// Resolves `[[catalog.]database.]table`.
    pub(super) fn locate<'a>(
        &'a self,
        name: &'a [String],
    ) -> Result<(&'a dyn Catalog, Identifier)> {
        let (table, database) =
            name.split_last().ok_or_else(|| Failure::invalid("an empty name"))?;
        let (catalog, database) = self.database(database)?;
        Ok((catalog, Identifier::new(database, table)))
    }

    /// The catalog and the database that hold `[[catalog.]database.]table`.
    pub(super) fn home_of(&self, name: &[String]) -> Result<[String; 2]> {
        let (catalog, database) = self.split_database(&name[..name.len().saturating_sub(1)])?;
        Ok([catalog, database].map(str::to_owned))
    }

    pub(super) fn registered(&self, name: &[String]) -> Option<&Registered> {
        let [name] = name else { return None };
        self.registered.get(name)
    }

    pub(super) fn temporary(&self, name: &[String]) -> Option<&Temporary> {
        match self.registered(name)? {
            Registered::Temporary(table) => Some(table),
            _ => None,
        }
    }

    pub(super) fn register(
        &mut self,
        name: String,
        new: Registered,
        replaces: bool,
        if_not_exists: bool,
    ) -> Result<()> {
        if replaces || !self.registered.contains_key(&name) {
            self.registered.insert(name, new);
        } else if !if_not_exists {
            let message = format!("the temporary `{name}` already exists");
            return Err(Failure::new(ErrorKind::AlreadyExists, message));
        }
        Ok(())
    }

    /// Files outside of any table are reached with the current catalog's.
    pub(super) fn storage_options(&self) -> Options {
        self.get(&self.current).map(Catalog::storage_options).unwrap_or_default()
    }

    pub(super) fn gate(&self) -> paimon_core::Gate {
        self.controls.gate.clone()
    }

    /// From here on, the running statement cannot be stopped.
    pub(super) fn pass_gate(&self) -> Result<()> {
        Ok(self.controls.gate.pass()?)
    }

    /// The options that are `given` for one mention of a table, over those of `SET`.
    pub(super) fn options_for(&self, name: &[String], given: Options, access: Access) -> Options {
        let (Ok([catalog, database]), Some(table), None) =
            (self.home_of(name), name.last(), self.temporary(name))
        else {
            return given;
        };
        let table = table.split('$').next().unwrap_or(table);
        self.table_options.under(given, [&catalog, &database, table], access)
    }

    pub(super) async fn table_to_write(&self, name: &[String], given: Options) -> Result<Table> {
        self.table(name, self.options_for(name, given, Access::Write)).await
    }

    /// The columns, keys and options of a table, which may be temporary.
    pub(super) async fn definition(&self, name: &[String]) -> Result<paimon_core::Schema> {
        match self.temporary(name) {
            Some(table) => Ok(table.definition.clone()),
            None => Ok(self.table(name, Options::new()).await?.schema().clone()),
        }
    }

    pub(super) async fn table(&self, name: &[String], mut options: Options) -> Result<Table> {
        // The statement has seen to these.
        options.retain(|key, _| !merge_schema::OPTIONS.contains(&key.as_str()));
        let table = match self.registered(name) {
            Some(Registered::Table(table)) => {
                table.refresh().await?.with_controls(&self.controls)?
            }
            Some(Registered::Temporary(table)) => table.table(&self.controls)?,
            Some(Registered::Provider(_) | Registered::View(..)) => {
                return Err(Failure::invalid(format!("`{}` is not a Paimon table", name[0])));
            }
            None if self.by_name.is_empty() => {
                let known = Vec::from_iter(self.registered.keys().cloned()).join(", ");
                let message = format!("there is no table `{}` among [{known}]", name.join("."));
                return Err(Failure::new(ErrorKind::NotFound, message));
            }
            None => {
                let (catalog, identifier) = self.locate(name)?;
                catalog.table(&identifier).await?
            }
        };
        Ok(if options.is_empty() { table } else { table.with_options(options).await? })
    }
}
