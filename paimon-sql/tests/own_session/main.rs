//! The providers in a `SessionContext` that the user set up, and `SqlSession`.

mod declarations;
mod edits;
mod first_rows;
mod lookups;
mod manual;
mod materialized;
mod one_version;
mod plans;
mod pushdown;
mod random_queries;
mod spelling;
mod streaming;
mod views;
mod wide;
mod writes;

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::util::display::array_value_to_string;
use datafusion::error::Result;
use datafusion::prelude::{SessionConfig, SessionContext};
use paimon_core::Catalog;
use paimon_datafusion::PaimonCatalogProvider;
use paimon_sql::SqlSession;
use tempfile::TempDir;

struct Fixture {
    folder: TempDir,
    catalog: Arc<dyn Catalog>,
    context: SessionContext,
}

impl Fixture {
    /// Runs `setup` as Paimon's SQL, then opens the warehouse in a session with four partitions.
    async fn new(setup: &str) -> Self {
        let context =
            SessionContext::new_with_config(SessionConfig::new().with_target_partitions(4));
        Self::with_context(setup, context).await
    }

    async fn with_context(setup: &str, context: SessionContext) -> Self {
        let folder = TempDir::new().unwrap();
        let options = BTreeMap::from([("warehouse".into(), folder.path().display().to_string())]);
        let catalog = paimon_core::open_catalog(options).await.unwrap();
        SqlSession::new(catalog.clone()).run(setup).await.unwrap();
        context.register_catalog("paimon", Arc::new(PaimonCatalogProvider::new(catalog.clone())));
        Self { folder, catalog, context }
    }

    async fn batches(&self, sql: &str) -> Result<Vec<RecordBatch>> {
        self.context.sql(sql).await?.collect().await
    }

    async fn rows(&self, sql: &str) -> Vec<String> {
        lines(&self.batches(sql).await.unwrap_or_else(|error| panic!("{sql}: {error}")))
    }

    fn session(&self) -> SqlSession {
        SqlSession::new(self.catalog.clone())
    }

    /// The sorted rows of the last statement of a script in Paimon's SQL.
    async fn run(&self, script: &str) -> Vec<String> {
        let batches = self.session().run(script).await;
        let mut rows = lines(&batches.unwrap_or_else(|error| panic!("{script}: {error}")));
        rows.sort();
        rows
    }

    async fn refuses(&self, script: &str, reason: &str) {
        let message = self.session().run(script).await.expect_err(script).to_string();
        assert!(message.contains(reason), "{script}: {message}");
    }

    async fn error(&self, sql: &str) -> String {
        self.batches(sql).await.expect_err(sql).to_string()
    }
}

/// Each row as its values, separated by `|`.
fn lines(batches: &[RecordBatch]) -> Vec<String> {
    let row = |batch: &RecordBatch, row| {
        let cells = batch.columns().iter().map(|c| array_value_to_string(c, row).unwrap());
        cells.collect::<Vec<_>>().join("|")
    };
    batches.iter().flat_map(|b| (0..b.num_rows()).map(move |index| row(b, index))).collect()
}
