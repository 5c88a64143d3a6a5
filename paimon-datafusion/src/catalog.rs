//! A Paimon catalog as a DataFusion catalog.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::{CatalogProvider, SchemaProvider, TableProvider};
use datafusion::datasource::ViewTable;
use datafusion::error::Result;
use paimon_core::{Catalog, ErrorKind, Identifier, block_on};

use crate::{PaimonTableProvider, SqlSession, external};

/// Shows each database of a Paimon catalog as a DataFusion schema.
///
/// Nothing is cached: a table that another process creates is there for the next query.
#[derive(Debug, Clone)]
pub struct PaimonCatalogProvider {
    catalog: Arc<dyn Catalog>,
}

impl PaimonCatalogProvider {
    /// Wraps a catalog, for `SessionContext::register_catalog`.
    pub fn new(catalog: Arc<dyn Catalog>) -> Self {
        Self { catalog }
    }
}

impl CatalogProvider for PaimonCatalogProvider {
    fn schema_names(&self) -> Vec<String> {
        names_or_warning(block_on(self.catalog.list_databases()))
    }

    fn schema(&self, name: &str) -> Option<Arc<dyn SchemaProvider>> {
        // This method cannot fail, so a storage failure is left for the table lookup to report.
        let missing = name != "sys"
            && block_on(self.catalog.list_databases())
                .is_ok_and(|names| !names.iter().any(|known| known == name));
        let database = Database { catalog: self.catalog.clone(), name: name.to_owned() };
        (!missing).then(|| Arc::new(database) as _)
    }
}

#[derive(Debug)]
struct Database {
    catalog: Arc<dyn Catalog>,
    name: String,
}

impl Database {
    async fn view(&self, name: &str) -> Result<Option<Arc<dyn TableProvider>>> {
        if !self
            .catalog
            .list_views(&self.name)
            .await
            .is_ok_and(|views| views.iter().any(|v| v == name))
        {
            return Ok(None);
        }
        let rows = SqlSession::new(self.catalog.clone()).view_rows(&self.name, name).await;
        Ok(Some(Arc::new(ViewTable::new(rows.map_err(external)?, None))))
    }
}

#[async_trait]
impl SchemaProvider for Database {
    fn table_names(&self) -> Vec<String> {
        let lists = [self.catalog.list_tables(&self.name), self.catalog.list_views(&self.name)];
        lists.into_iter().flat_map(|names| names_or_warning(block_on(names))).collect()
    }

    async fn table(&self, name: &str) -> Result<Option<Arc<dyn TableProvider>>> {
        match self.catalog.table(&Identifier::new(&self.name, name)).await {
            Ok(table) => Ok(Some(Arc::new(PaimonTableProvider::new(table)))),
            Err(error) if error.kind() == ErrorKind::NotFound => self.view(name).await,
            Err(error) => Err(external(error)),
        }
    }

    fn table_exist(&self, name: &str) -> bool {
        !matches!(block_on(self.table(name)), Ok(None))
    }
}

fn names_or_warning(listing: paimon_core::Result<Vec<String>>) -> Vec<String> {
    listing.inspect_err(|error| tracing::warn!("{error}")).unwrap_or_default()
}
