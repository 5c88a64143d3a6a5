//! What a statement finds its tables through: its connection's settings, and attached catalogs.

use std::sync::Arc;

use paimon_core::{
    Catalog, Error, ErrorKind, Identifier, Result, TableAddress, block_on, open_catalog,
};
use parking_lot::Mutex;

use crate::arguments::{Arguments, Options};
use crate::invalid;

pub(crate) const STORAGE_SETTING: &str = "paimon_storage";
pub(crate) const CATALOG_SETTING: &str = "paimon_catalog";
pub(crate) const DEFAULT_DATABASE: &str = "default";

/// The catalogs of one DuckDB instance with their names, oldest first. All connections share them,
/// as they do attached databases.
#[derive(Clone, Default)]
pub(crate) struct Attached(Arc<Mutex<Vec<NamedCatalog>>>);

pub(crate) type NamedCatalog = (String, Arc<dyn Catalog>);

impl Attached {
    /// Takes the place of any catalog of the same name.
    pub(crate) fn add(&self, name: &str, catalog: Arc<dyn Catalog>) {
        let mut all = self.0.lock();
        all.retain(|(known, _)| !known.eq_ignore_ascii_case(name));
        all.push((name.to_owned(), catalog));
    }

    pub(crate) fn remove(&self, name: &str) -> Result<Arc<dyn Catalog>> {
        let mut all = self.0.lock();
        match all.iter().position(|(known, _)| known.eq_ignore_ascii_case(name)) {
            Some(position) => Ok(all.remove(position).1),
            None => Err(invalid(format!("no Paimon catalog is attached as `{name}`"))),
        }
    }

    pub(crate) fn all(&self) -> Vec<NamedCatalog> {
        self.0.lock().clone()
    }

    fn find(&self, name: &str) -> Option<Arc<dyn Catalog>> {
        let found = self.all().into_iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        found.map(|(_, catalog)| catalog)
    }
}

#[derive(Clone)]
pub(crate) struct Session {
    pub(crate) attached: Attached,
    pub(crate) storage: Options,
    pub(crate) catalog: Options,
}

impl Session {
    /// With the arguments `storage` and `catalog` in the place of the settings.
    pub(crate) fn with(&self, arguments: &Arguments) -> Self {
        let chosen = |name, setting| arguments.options(name).unwrap_or(setting).clone();
        Self {
            attached: self.attached.clone(),
            storage: chosen("storage", &self.storage),
            catalog: chosen("catalog", &self.catalog),
        }
    }

    /// Text with a dot and no slash is a name if there is a catalog to look in; the rest are paths.
    pub(crate) fn address(&self, table: &str, arguments: &Arguments) -> Result<TableAddress> {
        let session = self.with(arguments);
        let has_own_catalog = arguments.options("catalog").is_some();
        let named = |catalog, database, table| {
            Ok(TableAddress::Named(catalog, Identifier::new(database, table)))
        };
        let parts = table.split_once('.');
        match parts.filter(|(first, _)| !first.is_empty() && !table.contains('/')) {
            Some((database, name)) if has_own_catalog => {
                return named(session.open_catalog(None)?, database, name);
            }
            Some((first, rest)) => {
                if let Some((catalog, (database, name))) =
                    self.attached.find(first).zip(rest.split_once('.'))
                {
                    return named(catalog, database, name);
                }
                if let Some(catalog) = session.current_catalog()? {
                    return named(catalog, first, rest);
                }
            }
            None if has_own_catalog => {
                return Err(invalid(format!(
                    "with `catalog`, name the table as 'database.table', not '{table}'"
                )));
            }
            None => {}
        }
        Ok(TableAddress::Path(table.to_owned(), session.storage))
    }

    /// The argument of `paimon_scan` for a name that DuckDB does not know, if a catalog has it.
    pub(crate) fn claim(&self, name: &[String]) -> Result<Option<String>> {
        let (database, table) = match name {
            _ if name.iter().any(|part| part.contains('/')) => return Ok(None),
            [catalog, _, _] => return Ok(self.attached.find(catalog).map(|_| name.join("."))),
            [database, table] => (database.as_str(), table),
            [table] => (DEFAULT_DATABASE, table),
            _ => return Ok(None),
        };
        let Some(catalog) = self.current_catalog()? else { return Ok(None) };
        let found = unless_missing(block_on(catalog.table(&Identifier::new(database, table))))?;
        Ok(found.map(|_| format!("{database}.{table}")))
    }

    pub(crate) fn open_catalog(&self, warehouse: Option<&str>) -> Result<Arc<dyn Catalog>> {
        let mut options = self.storage.clone();
        options.extend(self.catalog.clone());
        options.extend(warehouse.map(|warehouse| ("warehouse".to_owned(), warehouse.to_owned())));
        block_on(open_catalog(options))
    }

    /// The catalog that the connection's setting describes, if that names a warehouse.
    pub(crate) fn own_catalog(&self) -> Result<Option<Arc<dyn Catalog>>> {
        self.catalog.contains_key("warehouse").then(|| self.open_catalog(None)).transpose()
    }

    /// For names that leave their catalog out.
    fn current_catalog(&self) -> Result<Option<Arc<dyn Catalog>>> {
        Ok(self.own_catalog()?.or_else(|| Some(self.attached.all().pop()?.1)))
    }
}

pub(crate) fn unless_missing<T>(result: Result<T, Error>) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
