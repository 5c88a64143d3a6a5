//! A Paimon catalog as a DataFusion catalog.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::{CatalogProvider, SchemaProvider, TableProvider};
use datafusion::datasource::ViewTable;
use datafusion::error::Result;
use datafusion::logical_expr::LogicalPlan;
use futures::future::BoxFuture;
use paimon_core::{Catalog, Error, ErrorKind, Identifier, block_on};

use crate::{PaimonTableProvider, external};

/// Plans the stored query of a view, as `paimon_sql::plan_view` does.
pub type ViewPlanner =
    fn(Arc<dyn Catalog>, Identifier) -> BoxFuture<'static, paimon_core::Result<LogicalPlan>>;

/// Shows each database of a Paimon catalog as a DataFusion schema.
///
/// Nothing is cached: a table that another process creates is there for the next query.
#[derive(Debug, Clone)]
pub struct PaimonCatalogProvider {
    catalog: Arc<dyn Catalog>,
    views: Option<ViewPlanner>,
}

impl PaimonCatalogProvider {
    /// Wraps a catalog, for `SessionContext::register_catalog`.
    pub fn new(catalog: Arc<dyn Catalog>) -> Self {
        Self { catalog, views: None }
    }

    /// Lets queries read the catalog's views, which are stored in Flink's SQL.
    pub fn with_views(self, planner: ViewPlanner) -> Self {
        Self { views: Some(planner), ..self }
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
        let database =
            Database { catalog: self.catalog.clone(), views: self.views, name: name.to_owned() };
        (!missing).then(|| Arc::new(database) as _)
    }
}

#[derive(Debug)]
struct Database {
    catalog: Arc<dyn Catalog>,
    views: Option<ViewPlanner>,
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
        let name = Identifier::new(&self.name, name);
        let Some(plan) = self.views else {
            let advice = format!(
                "{name} is a view; to read it, register the catalog as \
                 PaimonCatalogProvider::new(catalog).with_views(paimon_sql::plan_view)"
            );
            return Err(external(Error::new(ErrorKind::Unsupported, advice)));
        };
        let rows = plan(self.catalog.clone(), name).await;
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
